"""The parameters that say how hard a solver tries and what it may spend. An estimator need not have them all."""

import math
import time
from typing import Any

import numpy as np

from hullgap.errors import YES_OR_NO, require_choice, require_number
from hullgap.matrices.devices import check_device
from hullgap.native.threads import Team
from hullgap.solvers.settings import DEFAULT_MEMORY, MEGABYTE, NO_STEP_LIMIT, Settings
from hullgap.training.seeds import check_random_state_option
from hullgap.training.spaces import KernelOptions


def solver_settings(estimator: Any) -> Settings:
    """Return the settings, after checking those parameters. The clock of ``max_time`` starts here."""
    shrinking, device = getattr(estimator, "shrinking", True), getattr(estimator, "device", "cpu")
    max_iter, verbose = getattr(estimator, "max_iter", -1), getattr(estimator, "verbose", False)
    check_random_state_option(getattr(estimator, "random_state", None))
    require_choice("shrinking", shrinking, YES_OR_NO)
    check_device(device)
    require_number("cache_size", getattr(estimator, "cache_size", 1), above=0)
    require_choice("warm_start", getattr(estimator, "warm_start", False), YES_OR_NO)
    require_number("tol", estimator.tol, above=0)
    require_number("max_iter", max_iter, least=-1, whole=True)
    if not isinstance(verbose, np.bool_):
        require_number("verbose", verbose, least=0, whole=True)
    if estimator.max_time is not None:
        require_number("max_time", estimator.max_time, above=0, infinite=True)
    return Settings(
        tol=float(estimator.tol),
        max_steps=NO_STEP_LIMIT if max_iter == -1 else min(int(max_iter), NO_STEP_LIMIT),
        deadline=time.monotonic() + (estimator.max_time or math.inf),
        memory=memory_of(estimator),
        shrinking=bool(shrinking),
        device=device,
        team=Team.of(estimator.n_threads),
    )


def memory_of(estimator: Any) -> float:
    """Return the bytes of its ``cache_size``."""
    return float(estimator.cache_size * MEGABYTE) if hasattr(estimator, "cache_size") else DEFAULT_MEMORY


def kernel_options(estimator: Any) -> KernelOptions:
    return KernelOptions(estimator.kernel, estimator.gamma, estimator.degree, estimator.coef0)
