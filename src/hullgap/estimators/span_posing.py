"""From weighted rows to problems on the span of some landmarks, and their solutions."""

import math
from collections.abc import Callable, Sequence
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

Result = TypeVar("Result")

_PASSES = 50  # over all the rows, with the Hessians counted as the passes that they cost
_SQUARES = 5  # of the landmarks' order, that one problem holds: Hessians and their factors
_BYTES = 8


def values_of_a_fit(row_count: int, landmarks: Landmarks) -> float:
    """Return about how many kernel values a fit of so many rows is worth."""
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


class PairPosing(NamedTuple):
    """The problem of two classes."""

    C: float
    positive: int
    negative: int

    def __call__(self, landmarks: Landmarks, rows: SpanRows, settings: Settings) -> SpanProblem:
        is_own = ((rows.y == self.positive) | (rows.y == self.negative)) & (rows.weights > 0)
        own = rows if is_own.all() else rows.take(np.flatnonzero(is_own))
        signs = np.where(own.y == self.positive, 1.0, -1.0)
        return SpanProblem.of(own.design(landmarks, settings), own.lengths, self.C * own.weights, signs, signs)

    def row_count(self, class_sizes: Ints) -> int:
        return int(class_sizes[self.positive] + class_sizes[self.negative])


class TubePosing(NamedTuple):
    """The problem of a regression, on targets less their ``middle`` and at most ``reach`` from it."""

    C: float
    epsilon: float
    middle: float
    unit: float
    reach: float = math.inf

    def __call__(self, landmarks: Landmarks, rows: SpanRows, settings: Settings) -> SpanProblem:
        design, caps = rows.design(landmarks, settings), self.C * rows.weights
        targets = np.clip(rows.y - self.middle, -self.reach, self.reach)
        return SpanProblem.of(design, rows.lengths, caps, targets, np.zeros(design.count), self.epsilon, self.unit)


Posing = PairPosing | TubePosing


def solve_each(
    posings: Sequence[Posing], landmarks: Landmarks, rows: SpanRows, settings: Settings
) -> list[LinearSolution]:
    """Return each problem's solution, without its shares. Many problems are solved side by side."""

    def attempt(own: SpanRows) -> list[LinearSolution]:
        team = settings.team.child(settings.team.size)  # so that a full GPU stops only this attempt
        return _solve_each(posings, landmarks, own, replace(settings, team=team))

    return rows.wherever(settings.device, landmarks, attempt)


def _solve_each(
    posings: Sequence[Posing], landmarks: Landmarks, rows: SpanRows, settings: Settings
) -> list[LinearSolution]:
    class_sizes = np.bincount(rows.y) if isinstance(posings[0], PairPosing) else np.zeros(0, np.int64)
    counts = [posing.row_count(class_sizes) if isinstance(posing, PairPosing) else len(rows.y) for posing in posings]
    rank = landmarks.span.rank
    memory_of_one = _BYTES * rank * (_SQUARES * rank + 2 * min(max(counts), FEW_ROWS))
    at_once = problems_at_once(len(posings), settings, memory_of_one)
    solutions: dict[int, LinearSolution] = {}

    def solve(index: int, own: Settings) -> Status:
        earlier = solutions.get(index)
        solution = solve_on_span(posings[index](landmarks, rows, own), own, earlier)
        solutions[index] = solution._replace(point=solution.point._replace(shares=np.zeros(0))).or_better(earlier)
        return solution.status

    with single_threaded_blas():
        solve_in_turns(solve, dict(enumerate(counts)), side_by_side(settings, at_once), at_once)
    return [solutions[index] for index in range(len(posings))]
