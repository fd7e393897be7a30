"""Saying how a fit ended: its summary, its errors and its warnings."""

import math
import warnings
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import Floats
from hullgap.errors import HullsMeetError, InputError
from hullgap.estimators.labelled import Labelled
from hullgap.estimators.posing import Machines, Margin, largest_nu
from hullgap.estimators.progress import DISPLAY
from hullgap.kernels import Kernel
from hullgap.models.pairs import pairs_of
from hullgap.models.spaces import Space
from hullgap.results import Status
from hullgap.solvers.settings import Settings
from hullgap.text import rounded_down

ENDINGS_ARE_COUNTED: ContextVar[bool] = ContextVar("endings_are_counted", default=False)
"""Whether a search counts the unfinished fits in this context, so that they need not warn one by one."""

_CRITICAL_NU_SECONDS = 2.0  # that an error's message may spend on finding the critical nu

# Relative differences that are taken for rounding.
_NU_ROUNDING = 1e-12  # between a nu and the largest feasible one
_BELOW_NU = 1e-6  # between the critical nu and one at which the hulls were found to meet
_BELOW_LARGEST = 1e-9  # between the critical nu and the largest feasible one

_SOFTER = "soften the margin (a smaller C, a larger nu)"
_CURES = {
    Status.OUT_OF_ITERATIONS: "Raise max_iter, or scale the columns.",
    Status.OUT_OF_TIME: "Raise max_time, scale the columns, or {}.",
    Status.STALLED: "Rounding or conditioning prevents more progress. Scale the columns, raise tol, or {}.",
}


def print_summary(estimator: Any, statuses: Sequence[Status | None]) -> None:
    """Print how the estimator's fit ended, if it is verbose."""
    display = DISPLAY.get()
    if not (estimator.verbose and display):
        return
    figures = [f"{np.sum(estimator.n_iter_):,} steps", f"gap {estimator.duality_gap_.max():.2g}"]
    if hasattr(estimator, "missed_share_"):
        figures.insert(1, f"{len(estimator.support_):,} landmarks that miss {estimator.missed_share_:.2%}")
    elif hasattr(estimator, "support_"):
        figures.insert(1, f"{len(estimator.support_):,} support vectors")
    endings = ", ".join(sorted(set(map(str, statuses))))
    display.say(f"{endings}: {', '.join(figures)}")


def require_feasible(nu: float, data: Labelled) -> None:
    """Refuse a nu that is too large for some pair of classes."""
    limits = largest_nu(data.class_totals)
    pair = int(limits.argmin())
    if nu > limits[pair] * (1 + _NU_ROUNDING):
        first, second = data.names(pairs_of(len(data.classes)).sides[pair])
        raise InputError(
            f"The specified nu is infeasible: for classes {first!r} and {second!r} it can be at most "
            f"{rounded_down(limits[pair])}, twice the smaller class's share of their weight. Got {nu:g}. "
            "Lower nu, or use class_weight='balanced'."
        )


def hulls_meet_error(
    data: Labelled,
    machines: Machines,
    pair: int,
    margin: Margin,
    space: Space,
    settings: Settings,
    other_cure: str = "",
) -> HullsMeetError:
    """Return the error for a pair whose hulls meet, with its witness on the user's rows."""
    pairs = pairs_of(len(data.classes))
    dual_coef = np.zeros(len(data.merged.rows))
    for label, line in zip(pairs.sides[pair], pairs.lines[pair], strict=True):
        dual_coef += np.where(data.merged_labels == label, np.abs(machines.dual_coef[line]), 0)
    rows, shared = data.merged.share_out(dual_coef[None], data.sample_weight[None] * machines.unit_caps[pair])
    witness = np.zeros(len(data.labels))
    witness[rows] = shared[0]
    if isinstance(space, Kernel) and (thinness := _thinness(data, pair, space)):
        names = data.names(pairs.sides[pair])
        softer = "Or use a finite C." if margin.nu is None else f"Or raise nu.{other_cure}"
        message = f"Classes {names[0]!r} and {names[1]!r} are {thinness} {softer}"
        return HullsMeetError(message, names, witness, math.sqrt(abs(machines.squared_norm[pair])))
    quickly = settings.within(_CRITICAL_NU_SECONDS)
    critical = None if margin.nu is None else critical_nu_of(data, pair, space, quickly)
    return meeting_error(data, machines, pair, margin, witness, critical, other_cure)


def _thinness(data: Labelled, pair: int, kernel: Kernel) -> str:
    """Return words for hulls that only seem to meet, if a theorem shows that they do not."""
    from hullgap.separability.nearest import are_apart_by_theorem, reduced, too_thin

    sides = pairs_of(len(data.classes)).sides[pair]
    rows = np.flatnonzero(np.isin(data.merged_labels, sides))
    full_hulls = reduced(data.rows[rows], data.merged_labels[rows] == sides[0], data.sample_weight[rows], 0.0)
    return too_thin(kernel) if are_apart_by_theorem(full_hulls, kernel) else ""


def meeting_error(
    data: Labelled,
    machines: Machines,
    pair: int,
    margin: Margin,
    witness: Floats,
    critical_nu: float | None,
    other_cure: str = "",
) -> HullsMeetError:
    """Return the error for a pair whose hulls meet, from a witness that is already known."""
    first, second = names = data.names(pairs_of(len(data.classes)).sides[pair])
    if margin.nu is None:
        message = (
            f"Classes {first!r} and {second!r} touch or overlap, as far as float64 can tell: a point lies in both "
            f"hulls (the error's witness, on {np.count_nonzero(witness)} rows), so no hard margin separates them. "
            "Use a finite C or a nu, or another kernel; hullgap.check tells which rows are at fault."
        )
    else:
        cure = _advice_on_nu(float(margin.nu), critical_nu, largest_nu(data.class_totals)[pair], other_cure)
        message = (
            f"At nu={margin.nu:g} the reduced hulls of classes {first!r} and {second!r} meet, as far as float64 can "
            f"tell, so there is no margin. {cure}"
        )
    return HullsMeetError(message, names, witness, math.sqrt(abs(machines.squared_norm[pair])))


def critical_nu_of(data: Labelled, pair: int, space: Space, settings: Settings) -> float | None:
    """Return the nu at which the pair's hulls part, or None if it cannot be found."""
    if not (isinstance(space, Kernel) and space.positive_semidefinite):
        return None
    from hullgap.separability.critical import find_critical_nu

    sides = pairs_of(len(data.classes)).sides[pair]
    rows = np.flatnonzero(np.isin(data.merged_labels, sides))
    positive = data.merged_labels[rows] == sides[0]
    result = find_critical_nu(data.rows[rows], positive, data.sample_weight[rows], space, settings, True)
    if result and result.status == Status.OPTIMAL:
        return result.value
    return None


def _advice_on_nu(nu: float, critical_nu: float | None, limit: float, other_cure: str) -> str:
    """Return a sentence that says which nu to try instead, and then the other cure if any nu can help."""
    if critical_nu is None or critical_nu < nu * (1 - _BELOW_NU):  # then it was rounding that closed the gap
        return f"Raise nu (it can be at most {rounded_down(limit)}), or use another kernel.{other_cure}"
    if critical_nu >= limit * (1 - _BELOW_LARGEST):
        return "They meet for every nu; use another kernel."
    return f"Use a nu above {critical_nu:.6g} and at most {rounded_down(limit)}.{other_cure}"


def warn_if_unfinished(
    data: Labelled, machines: Machines, tol: float, what: str = "The fit", softer: str = _SOFTER
) -> bool:
    """Warn of a negative margin and of the worst unfinished pair, and return whether any pair is unfinished."""
    if (machines.unit_caps < 0).any():
        warnings.warn(
            "This kernel is indefinite and gives a negative margin here, so the model is of doubtful use. "
            "Soften the margin (a finite C, a larger nu), or use another kernel.",
            ConvergenceWarning,
            stacklevel=3,
        )
    unfinished = [pair for pair, status in enumerate(machines.statuses) if status != Status.OPTIMAL]
    if not unfinished:
        return False
    gaps: Floats = machines.gap[unfinished]
    pair = unfinished[int(np.nan_to_num(gaps).argmax())]
    status = machines.statuses[pair] or Status.STALLED
    first, second = data.names(pairs_of(len(data.classes)).sides[pair])
    others = f" (and {len(unfinished) - 1} more pairs)" if len(unfinished) > 1 else ""
    warn_of_ending(f"{what} of classes {first!r} and {second!r}{others}", status, machines.gap[pair], tol, softer)
    return True


def warn_of_ending(what: str, status: Status, gap: float, tol: float, softer: str) -> None:
    """Warn that a fit is unfinished. ``softer`` says how to make its problem an easier one."""
    if ENDINGS_ARE_COUNTED.get():
        return
    warnings.warn(
        f"{what} ended {status} before reaching tol={tol:g}. "
        f"The model is the best so far; {_quality(gap)}. {_CURES[status].format(softer)}",
        ConvergenceWarning,
        stacklevel=4,
    )


def _quality(gap: float) -> str:
    """Return what the duality gap says of an unfinished model."""
    if math.isnan(gap):
        return "an indefinite kernel has no duality gap"
    if math.isinf(gap):
        return "its duality gap is not known"
    return f"its relative duality gap is {gap:.2g}"
