"""From ``random_state`` to the seed of a fit."""

from functools import lru_cache
from typing import Any

import numpy as np

from hullgap.errors import require_number

_LARGEST_SEED = 2**32 - 1
_DRAWN_SEEDS = 2**31 - 1


def check_random_state_option(random_state: Any) -> None:
    """Refuse anything but None, a seed or a ``RandomState``."""
    if not isinstance(random_state, np.random.RandomState | None):
        require_number("random_state", random_state, least=0, most=_LARGEST_SEED, whole=True)


def seed_of(random_state: Any) -> int:
    """Return the seed of one fit. With no ``random_state`` it is always the same."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_DRAWN_SEEDS))
    return _first_draw(int(random_state or 0))


@lru_cache
def _first_draw(seed: int) -> int:
    """Seeding a generator takes a tenth of a small fit's time."""
    return int(np.random.RandomState(seed).randint(_DRAWN_SEEDS))
