"""The warning for a fit that ended before it reached its tolerance."""

import math
from collections.abc import Callable

import numpy as np

from hullgap.results import Status
from hullgap.training.rows import MergedRows
from hullgap.training.solved import Outcomes

Naming = Callable[[int, int], str]
"""Takes the worst unfinished machine and the number of other unfinished ones. Returns the warning's subject."""

_CURES = {
    Status.OUT_OF_ITERATIONS: "Raise max_iter, or scale the columns.",
    Status.OUT_OF_TIME: "Raise max_time, scale the columns, or {}.",
    Status.STALLED: "Rounding or conditioning prevents more progress. Scale the columns, raise tol, or {}.",
}


def endings_of(outcomes: Outcomes, name_of: Naming, tol: float, easier: str) -> tuple[str, ...]:
    """Return a warning about the worst unfinished machine, if any. ``easier`` is advice, such as "lower C"."""
    unfinished = [machine for machine, status in enumerate(outcomes.statuses) if status != Status.OPTIMAL]
    if not unfinished:
        return ()
    worst = unfinished[int(np.nan_to_num(outcomes.gaps[unfinished]).argmax())]
    status = outcomes.statuses[worst] or Status.STALLED
    return (
        f"{name_of(worst, len(unfinished) - 1)} ended {status} before reaching tol={tol:g}. "
        f"The model is the best so far; {_quality(outcomes.gaps[worst])}. {_CURES[status].format(easier)}",
    )


def kernel_machine_names(rows: MergedRows, what: str = "The fit") -> Naming:
    """Return the naming of a fit that has one machine, or one for each pair of classes."""

    def name_of(pair: int, other_count: int) -> str:
        if rows.given.classes is None:
            return what
        first, second = rows.names_of(pair)
        others = f" (and {other_count} more pairs)" if other_count else ""
        return f"{what} of classes {first!r} and {second!r}{others}"

    return name_of


def _quality(gap: float) -> str:
    """Return what the duality gap says of an unfinished model."""
    if math.isnan(gap):
        return "an indefinite kernel has no duality gap"
    if math.isinf(gap):
        return "its duality gap is not known"
    return f"its relative duality gap is {gap:.2g}"
