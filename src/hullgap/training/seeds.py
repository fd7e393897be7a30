"""From ``random_state`` to the seed of a fit."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from hullgap.errors import require_number

_LARGEST_SEED = 2**32 - 1
_DRAWN_SEEDS = 2**31 - 1


def check_random_state_option(random_state: Any) -> None:
    """Refuse anything but None, a seed or a ``RandomState``."""
    if not isinstance(random_state, np.random.RandomState | None):
        require_number("random_state", random_state, least=0, most=_LARGEST_SEED, whole=True)


def seed_of(random_state: Any) -> int:
    """Return the seed of one fit. With no ``random_state`` it is always the same."""
    return int(check_random_state(0 if random_state is None else random_state).randint(_DRAWN_SEEDS))
