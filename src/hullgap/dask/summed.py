"""A linear problem whose rows lie in parts. Each figure is a sum over them, by tasks that keep nothing.

So the driver holds nothing for a row. Where the solver expects residuals, it gets the weights that cause them. Where it
expects dual variables, it gets their *history*: a line for each smoothing that led to them, with its weights and then
its width. A task recomputes the duals from that, which costs little beside reading its rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats
from hullgap.dask.partitions import Part
from hullgap.dask.tasks import Tasks, combined, task
from hullgap.errors import DeviceError
from hullgap.native.threads import single_threaded_blas
from hullgap.solvers.primal.linear.penalties import Penalty
from hullgap.solvers.primal.linear.problem import LinearProblem, PrimalObjective, SmoothedLoss

Pose = Callable[[Part, Callable[[LinearProblem], Any]], Any]
"""Does some work on the problem of a part's rows alone, and returns its result."""

Terms = tuple[Any, ...]  # numbers or arrays, which add up over the parts


class Replay(NamedTuple):
    """One part's problem, with its residuals and its duals."""

    problem: LinearProblem
    residuals: Floats
    duals: Floats

    @classmethod
    def of(cls, problem: LinearProblem, weights: Floats, history: Floats) -> "Replay":
        *earlier, residuals = problem.residuals_of_each(np.vstack([history[:, :-1], weights]))
        duals = problem.zero_duals()
        for own_residuals, width in zip(earlier, history[:, -1], strict=True):
            duals = problem.smoothed(own_residuals, duals, width).duals
        return cls(problem, residuals, duals)

    def smoothed(self, width: float) -> SmoothedLoss:
        return self.problem.smoothed(self.residuals, self.duals, width)


class _Tally(NamedTuple):
    """Sums over all the rows, for some weights and duals."""

    loss: float
    excess: float
    neg_gradient: Floats
    masses: Floats


@dataclass
class SummedProblem(PrimalObjective):
    """``pose`` is a future of a `Pose`. ``sample`` is the problem of a few rows that stand for all."""

    tasks: Tasks
    parts: list[Any]
    pose: Any
    sample: LinearProblem
    has_hessian: bool  # whether it is small enough to send
    deadline: float

    def __post_init__(self) -> None:
        self.is_l1, self.unit = self.sample.is_l1, self.sample.unit
        self.has_free_intercept = self.sample.has_free_intercept
        self._last: tuple[Floats, Floats, _Tally] | None = None  # weights, a history, and their figures

    @property
    def size(self) -> int:
        return self.sample.size

    @property
    def has_kinks(self) -> bool:
        return self.sample.has_kinks

    def summed(self, terms_of: Callable[[Replay], Terms], weights: Floats, history: Floats) -> Terms:
        """Make one pass over the rows."""
        of_part = partial(_terms_of_part, terms_of, weights, history)
        total = combined(_added, [task(of_part, self.pose, part) for part in self.parts])
        try:
            terms: Terms = self.tasks.computed([total], self.deadline)[0]
        except np.linalg.LinAlgError as error:  # Newton's method would take it for its own, and report a stall
            raise DeviceError(f"A partition could not be computed again: {error!r}") from error
        return terms

    def remember(self, weights: Floats, history: Floats, tally: _Tally) -> None:
        self._last = weights, history, tally

    def residuals(self, weights: Floats) -> Floats:
        return weights

    def zero_duals(self) -> Floats:
        return np.zeros((0, self.size + 1))

    def duals_for(self, residuals: Floats, width: float) -> Floats:
        return np.append(residuals, width)[None]

    def neg_gradient(self, duals: Floats) -> Floats:
        return self._tally(None, duals).neg_gradient

    def masses(self, duals: Floats) -> Floats:
        return self._tally(None, duals).masses

    def loss_and_excess(self, residuals: Floats, duals: Floats, shrink: float = 1.0) -> tuple[float, float]:
        if shrink == 1:
            return self._tally(residuals, duals)[:2]
        loss, excess = self.summed(partial(_shrunk, shrink), residuals, duals)
        return loss, excess

    def smoothed(self, residuals: Floats, duals: Floats, width: float) -> SmoothedLoss:
        # A smooth loss's duals depend on the present weights alone.
        return _SummedLoss(self, residuals, duals if self.has_kinks else self.zero_duals(), width)

    def penalty(self, weights: Floats, width: float) -> Penalty:
        return self.sample.penalty(weights, width)

    def _tally(self, weights: Floats | None, history: Floats) -> _Tally:
        """Return the sums for those duals and weights. If the weights are None, any will do."""
        if self._last is not None:
            known_weights, known_history, tally = self._last
            if np.array_equal(history, known_history) and (weights is None or np.array_equal(weights, known_weights)):
                return tally
        weights = np.zeros(self.size) if weights is None else weights
        tally = _Tally(*self.summed(_tally_of, weights, history))
        self.remember(weights, history, tally)
        return tally


class _SummedLoss(SmoothedLoss):
    def __init__(self, problem: SummedProblem, weights: Floats, history: Floats, width: float) -> None:
        self._problem, self._history, self._width = problem, history, width
        self._respond(weights)

    def _respond(self, weights: Floats) -> None:
        self._weights = weights
        *figures, self.move, self._hessian = self._summed(_response, self._problem.has_hessian)
        self._tally = _Tally(*figures)
        self.loss, self.excess = self._tally[:2]
        self.duals = np.vstack([self._history, np.append(weights, self._width)])
        self._problem.remember(weights, self.duals, self._tally)

    def _summed(self, terms_of: Callable[..., Terms], *arguments: Any) -> Terms:
        return self._problem.summed(partial(terms_of, self._width, *arguments), self._weights, self._history)

    @property
    def neg_gradient(self) -> Floats:
        return self._tally.neg_gradient

    def hessian(self) -> Floats:
        return np.asarray(self._hessian)

    def hessian_diagonal(self) -> Floats:
        return np.asarray(self._hessian)

    def hessian_times(self, vector: Floats) -> Floats:
        return np.asarray(self._summed(_product, vector)[0])

    def aim(self, direction: Floats) -> None:
        self._direction = direction

    def slope_at(self, step: float) -> tuple[float, float]:
        fall, curvature = self._summed(_slope, self._direction, step)
        return fall, curvature

    def advance(self, step: float) -> None:
        self._respond(self._weights + step * self._direction)


# What the tasks run


def _terms_of_part(
    terms_of: Callable[[Replay], Terms], weights: Floats, history: Floats, pose: Pose, part: Part
) -> Terms:
    """A part that has none of the problem's rows has no terms."""

    def work(problem: LinearProblem) -> Terms:
        return terms_of(Replay.of(problem, weights, history)) if problem.design.count else ()

    with single_threaded_blas(), np.errstate(all="ignore"):
        terms: Terms = pose(part, work)
    return terms


def _added(terms: list[Terms]) -> Terms:
    return tuple(map(sum, zip(*filter(None, terms), strict=True)))


def _tally_of(replay: Replay) -> Terms:
    problem, residuals, duals = replay
    masses = problem.masses(duals) if problem.has_free_intercept else np.zeros(0)
    return *problem.loss_and_excess(residuals, duals), problem.neg_gradient(duals), masses


def _shrunk(shrink: float, replay: Replay) -> Terms:
    return replay.problem.loss_and_excess(replay.residuals, replay.duals, shrink)


def _response(width: float, has_hessian: bool, replay: Replay) -> Terms:
    """Return a smoothing's `_Tally`, its move, and its Hessian or else the diagonal of that."""
    loss = replay.smoothed(width)
    hessian = loss.hessian() if has_hessian else loss.hessian_diagonal()
    return *_tally_of(replay._replace(duals=loss.duals)), loss.move, hessian


def _product(width: float, vector: Floats, replay: Replay) -> Terms:
    return (replay.smoothed(width).hessian_times(vector),)


def _slope(width: float, direction: Floats, step: float, replay: Replay) -> Terms:
    loss = replay.smoothed(width)
    loss.aim(direction)
    return loss.slope_at(step)
