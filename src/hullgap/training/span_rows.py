"""Weighted rows on the span of some landmarks: their problems, and the solutions of those."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, chunks_of
from hullgap.matrices.devices import on_either, uses_gpu
from hullgap.matrices.transform import require_no_overflow
from hullgap.native.threads import single_threaded_blas
from hullgap.results import Status
from hullgap.solvers.primal.landmarks.choice import Landmarks
from hullgap.solvers.primal.landmarks.design import SpanDesign
from hullgap.solvers.primal.landmarks.feature_span import FeatureSpan
from hullgap.solvers.primal.landmarks.problem import SpanProblem
from hullgap.solvers.primal.landmarks.schedule import FEW_ROWS, solve_on_span
from hullgap.solvers.primal.landmarks.span import Span
from hullgap.solvers.primal.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings
from hullgap.solvers.sharing import problems_at_once, side_by_side, solve_in_turns
from hullgap.training.rows import MergedRows
from hullgap.training.tasks.base import LossPosing

Result = TypeVar("Result")

_PASSES = 50  # over all the rows, with the Hessians counted as the passes that they cost
_SQUARES = 5  # matrices of the landmarks' order that one problem holds: Hessians and their factors
_BYTES = 8


def values_of_a_fit(row_count: int, landmarks: Landmarks) -> float:
    """Return the cost of a fit of that many rows, as an equivalent number of kernel values."""
    return _PASSES * row_count * landmarks.span.rank


class SpanRows(NamedTuple):
    """The ``rows`` of ``X`` that have weight. The other fields have an entry for each of them."""

    X: Matrix  # of any numeric type
    rows: Ints
    y: Any  # targets, or places among the classes
    weights: Floats  # with those of the classes
    lengths: Floats  # of the rows' images
    sent: Any = None  # all of X on a GPU, if the passes are to run there

    @classmethod
    def of(cls, span: Span | FeatureSpan, X: Matrix, rows: Ints, y: Any, weights: Floats) -> "SpanRows":
        """Return the rows, after refusing any on which the kernel is not defined."""
        squares = np.empty(len(rows))
        for chunk in chunks_of(X, len(rows), span.filled_width):
            some = as_matrix(X[rows[chunk]])
            span.kernel._check_domain(some)
            with np.errstate(over="ignore", invalid="ignore"):
                squares[chunk] = span.squared_lengths(some)
        require_no_overflow(span.kernel, squares)
        return cls(X, rows, y, weights, np.sqrt(squares, out=squares))

    @classmethod
    def of_merged(cls, span: Span | FeatureSpan, rows: MergedRows) -> "SpanRows":
        return cls.of(span, rows.X, rows.merged.rows, rows.y, rows.sample_weight)

    def problem(self, posing: LossPosing, landmarks: Landmarks, settings: Settings) -> SpanProblem:
        """Return one machine's problem on these rows."""
        takes_part = posing.rows_of(self.y, self.weights)
        own = self if takes_part is None else self.take(np.flatnonzero(takes_part))
        return SpanProblem.of(own.design(landmarks, settings), own.lengths, *posing.row_loss(own.y, own.weights))

    def take(self, places: Ints | slice) -> "SpanRows":
        return self._replace(**{name: getattr(self, name)[places] for name in ("rows", "y", "weights", "lengths")})

    def design(self, landmarks: Landmarks, settings: Settings) -> SpanDesign:
        team = settings.team.until(settings.deadline)
        fields = landmarks.span, self.X, self.rows, team, settings.memory, landmarks.suits_float32
        if self.sent is None:
            return SpanDesign(*fields)
        from hullgap.solvers.primal.landmarks.cuda import CudaSpanDesign

        return CudaSpanDesign(*fields, sent=self.sent)

    def wherever(self, device: str, landmarks: Landmarks, work: Callable[["SpanRows"], Result]) -> Result:
        """Return the work's result on these rows, which are sent to a GPU if that device calls for one."""

        def attempt(on_gpu: bool) -> Result:
            if not (on_gpu and isinstance(landmarks.span, Span)):  # explicit features need no kernel values
                return work(self)
            from hullgap.solvers.primal.landmarks.cuda import SentRows

            return work(self._replace(sent=SentRows(landmarks.span, self.X)))

        return on_either(device, uses_gpu(device, self.X, values_of_a_fit(len(self.rows), landmarks)), attempt)


class SpanSolver(NamedTuple):
    """Solves machines on rows that are in this process."""

    landmarks: Landmarks
    rows: SpanRows

    def solve_each(self, posings: Sequence[LossPosing], settings: Settings) -> list[LinearSolution]:
        """Return each machine's solution, without its dual variables. Many machines are solved side by side."""

        def attempt(rows: SpanRows) -> list[LinearSolution]:
            team = settings.team.child(settings.team.size)  # so that a full GPU stops only this attempt
            return _solve_each(posings, self.landmarks, rows, replace(settings, team=team))

        return self.rows.wherever(settings.device, self.landmarks, attempt)

    def count_rows(self, posing: LossPosing, weights: Floats, test: Any, settings: Settings) -> int:
        problem = self.rows.problem(posing, self.landmarks, replace(settings, deadline=math.inf))
        return int(np.count_nonzero(test(problem.targets, problem.residuals(weights))))

    def held_on_span(self) -> SpanRows:
        """Return the rows that the folds of the probabilities hold out."""
        return self.rows

    @contextmanager
    def reweighted(self, shares: Floats) -> Iterator["SpanSolver"]:
        """Yield the solver of a fold, in which those rows keep these shares of their weights."""
        yield SpanSolver(self.landmarks, self.rows._replace(weights=self.rows.weights * shares))


def _solve_each(
    posings: Sequence[LossPosing], landmarks: Landmarks, rows: SpanRows, settings: Settings
) -> list[LinearSolution]:
    class_sizes = np.bincount(rows.y) if rows.y.dtype.kind == "i" else np.array([len(rows.y)])
    counts = [posing.row_count(class_sizes) for posing in posings]
    rank = landmarks.span.rank
    memory_of_one = _BYTES * rank * (_SQUARES * rank + 2 * min(max(counts), FEW_ROWS))
    at_once = problems_at_once(len(posings), settings, memory_of_one)
    solutions: dict[int, LinearSolution] = {}

    def solve(index: int, own: Settings) -> Status:
        earlier = solutions.get(index)
        solution = solve_on_span(rows.problem(posings[index], landmarks, own), own, earlier)
        solutions[index] = solution._replace(point=solution.point._replace(duals=np.zeros(0))).or_better(earlier)
        return solution.status

    with single_threaded_blas():
        solve_in_turns(solve, dict(enumerate(counts)), side_by_side(settings, at_once), at_once)
    return [solutions[index] for index in range(len(posings))]
