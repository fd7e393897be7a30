"""What a trainer returns: the `Fit`, its warnings, and what a later fit may start from."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.models.fit import MAX_ITERATIONS, Fit
from hullgap.models.model import Model
from hullgap.results import Status
from hullgap.solvers.settings import Settings
from hullgap.training.rows import MergedRows


class Outcomes(NamedTuple):
    """How the solve of each machine ended."""

    statuses: Sequence[Status | None] = ()
    gaps: Floats = np.zeros(0)
    steps: Ints = np.zeros(0, np.int64)

    @classmethod
    def of(cls, solutions: Sequence[Any]) -> "Outcomes":
        """Return those of solutions that each have a ``status``, a ``gap`` and ``steps``."""
        statuses, gaps, steps = zip(*((each.status, each.gap, each.steps) for each in solutions), strict=True)
        return cls(statuses, np.array(gaps), np.array(steps))

    @property
    def are_optimal(self) -> bool:
        return set(self.statuses) <= {Status.OPTIMAL}


class FoldFit(NamedTuple):
    """How the machines of a fold ended, and the function that scores some held-out rows with them.

    It gives each row's score against each of the other classes, positive for the first class of the pair.
    """

    outcomes: Outcomes
    scores_of: Callable[[Ints, Settings], Floats]


class HeldRows(NamedTuple):
    """The rows that the folds of the probabilities hold out in turn: all the training rows, or a sample of them."""

    rows: MergedRows
    multiples: Ints  # how often each merged row was given
    class_worth: Floats  # of an observation of each class; above 1 if the sample has less than its share of it

    @classmethod
    def all_of(cls, rows: MergedRows) -> "HeldRows":
        return cls(rows, np.bincount(rows.merged.owners), np.ones(rows.class_count))


class Folds(NamedTuple):
    """How to train a classifier again without some rows."""

    held: Callable[[], HeldRows]
    fit: Callable[[Floats, Settings], FoldFit]  # trains on those shares of the held rows' weights


class Start(NamedTuple):
    """An earlier fit to start from. In a search it was on the same prepared rows, and differed only in ``C``."""

    fit: Fit
    C: float | None = None  # this and `variables` are known only in a search
    variables: Any = None

    @property
    def is_in_search(self) -> bool:
        """In a search, a trainer may use the start only if it leads to the same model as a fit from scratch."""
        return self.C is not None


class Solved(NamedTuple):
    """A trainer's result. Warnings are returned and not emitted, since a search shows fewer than a single fit does."""

    fit: Fit
    outcomes: Outcomes
    endings: tuple[str, ...] = ()  # convergence warnings; a search only counts the fits that have any
    cautions: tuple[Warning, ...] = ()  # warnings that a search emits too
    advice: tuple[Callable[[], str | None], ...] = ()  # checks that the parameters suit the data; a search skips them
    folds: Folds | None = None
    variables: Any = None  # the solver's own, for a `Start`
    depends_on_start: bool = False  # whether a fit without the start might have ended at another model


def kernel_fit(
    model: Model, rows: MergedRows, outcomes: Outcomes, unit_caps: Floats, is_only_scored: bool = False, **fields: Any
) -> Fit:
    """Return the `Fit` of a kernel machine that was trained on those rows."""
    steps = np.minimum(outcomes.steps, MAX_ITERATIONS).astype(np.int32)
    if rows.given.classes is None:
        fields["n_iter"] = int(steps[0])
    else:
        fields |= {"n_iter": steps, "class_weight": rows.given.class_weight, "tie_ranks": np.arange(rows.class_count)}
    return Fit(
        model,
        classes=rows.given.classes,
        shape_fit=rows.shape,
        background=None if is_only_scored else rows.background_of(model),
        duality_gap=outcomes.gaps,
        fit_status=int(not outcomes.are_optimal),
        unit_caps=unit_caps,
        **fields,
    )
