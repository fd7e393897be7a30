"""Checking the parameters that several estimators share, and turning them into a solver's settings."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_random_state

from hullgap.errors import require_choice, require_number
from hullgap.estimators.base import MEGABYTE
from hullgap.estimators.progress import DISPLAY, LONG_FIT, verbose_display
from hullgap.estimators.spaces import check_kernel_options
from hullgap.matrices.devices import check_device, keeping_the_gpu
from hullgap.native.threads import Team
from hullgap.solvers.settings import NO_STEP_LIMIT, Settings
from hullgap.solvers.sharing import MEMORY_SHARE

YES_OR_NO = (True, False)

_LARGEST_SEED = 2**32 - 1
_DRAWN_SEEDS = 2**31 - 1


def check_random_state_option(random_state: Any) -> None:
    """Refuse anything but None, a seed or a ``RandomState``."""
    if not isinstance(random_state, np.random.RandomState | None):
        require_number("random_state", random_state, least=0, most=_LARGEST_SEED, whole=True)


def seed_of(random_state: Any) -> int:
    """Return the seed of one fit. With no ``random_state`` it is always the same."""
    return int(check_random_state(0 if random_state is None else random_state).randint(_DRAWN_SEEDS))


def solver_settings(estimator: Any) -> Settings:
    """Return the settings that every solver takes. The clock of ``max_time`` starts here."""
    require_choice("warm_start", estimator.warm_start, YES_OR_NO)
    require_number("tol", estimator.tol, above=0)
    require_number("max_iter", estimator.max_iter, least=-1, whole=True)
    if not isinstance(estimator.verbose, np.bool_):
        require_number("verbose", estimator.verbose, least=0, whole=True)
    if estimator.max_time is not None:
        require_number("max_time", estimator.max_time, above=0, infinite=True)
    return Settings(
        tol=float(estimator.tol),
        max_steps=NO_STEP_LIMIT if estimator.max_iter == -1 else min(int(estimator.max_iter), NO_STEP_LIMIT),
        deadline=time.monotonic() + (estimator.max_time or math.inf),
        team=Team.of(estimator.n_threads),
    )


def kernel_settings(estimator: Any) -> Settings:
    """Return the settings of an estimator that has LIBSVM's parameters."""
    check_kernel_options(estimator.kernel, estimator.gamma, estimator.degree, estimator.coef0)
    require_choice("shrinking", estimator.shrinking, YES_OR_NO)
    check_device(estimator.device)
    require_number("cache_size", estimator.cache_size, above=0)
    return replace(
        solver_settings(estimator),
        memory=estimator.cache_size * MEGABYTE,
        shrinking=bool(estimator.shrinking),
        device=estimator.device,
    )


@contextmanager
def fitting(estimator: Any) -> Iterator[Settings]:
    """Check the parameters, and yield the settings of a fit that shows its progress and is all or nothing."""
    settings = estimator._settings()
    settings = replace(settings, memory=MEMORY_SHARE.get() * settings.memory)
    own_display: AbstractContextManager[Any] = nullcontext()
    if getattr(estimator, "verbose", False):
        way_out = "LandmarkSVC" if is_classifier(estimator) else "LandmarkSVR" if is_regressor(estimator) else None
        own_display = verbose_display(estimator, estimator.tol, way_out)
    same_gpu = nullcontext() if settings.device == "cpu" else keeping_the_gpu()
    with estimator._all_or_nothing(), own_display, same_gpu:
        display = DISPLAY.get()
        if display and display.shows_progress:
            settings = replace(settings, watch=display.watch)
        if display and display.stream and settings.seconds_left() >= LONG_FIT:
            settings = replace(settings, forewarn=display.forewarn)
        yield settings
