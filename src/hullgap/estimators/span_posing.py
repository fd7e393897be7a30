"""From weighted rows to problems on the span of some landmarks, and their solutions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, chunks_of
from hullgap.kernels import Kernel
from hullgap.matrices.devices import on_either, uses_gpu
from hullgap.matrices.transform import require_no_overflow
from hullgap.native.threads import single_threaded_blas
from hullgap.solvers.landmarks.choice import Landmarks
from hullgap.solvers.landmarks.design import SpanDesign
from hullgap.solvers.landmarks.problem import SpanProblem
from hullgap.solvers.landmarks.schedule import solve_on_span
from hullgap.solvers.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings

Result = TypeVar("Result")

_PASSES = 50  # over all the rows, with the Hessians counted as the passes that they cost
_PROBLEMS_PER_THREAD = 2  # from which each thread takes whole problems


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
    def of(cls, kernel: Kernel, X: Matrix, rows: Ints, y: Any, weights: Floats) -> "SpanRows":
        """Return the rows, after refusing any on which the kernel is not defined."""
        diagonal = np.empty(len(rows))
        for chunk in chunks_of(X, len(rows)):
            some = as_matrix(X[rows[chunk]])
            kernel._check_domain(some)
            diagonal[chunk] = kernel._diagonal(some)
        require_no_overflow(kernel, diagonal)
        return cls(X, rows, y, weights, np.sqrt(diagonal, out=diagonal))

    def take(self, places: Ints | slice) -> "SpanRows":
        return self._replace(**{name: getattr(self, name)[places] for name in ("rows", "y", "weights", "lengths")})

    def design(self, landmarks: Landmarks, settings: Settings) -> SpanDesign:
        team = settings.team.until(settings.deadline)
        fields = landmarks.span, self.X, self.rows, team, settings.memory, landmarks.suits_float32
        if self.sent is None:
            return SpanDesign(*fields)
        from hullgap.solvers.landmarks.cuda import CudaSpanDesign

        return CudaSpanDesign(*fields, sent=self.sent)

    def wherever(self, device: str, landmarks: Landmarks, work: Callable[["SpanRows"], Result]) -> Result:
        """Return the work's result on these rows, which are sent to a GPU if that device calls for one."""

        def attempt(on_gpu: bool) -> Result:
            if not on_gpu:
                return work(self)
            from hullgap.solvers.landmarks.cuda import SentRows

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


class TubePosing(NamedTuple):
    """The problem of a regression, on targets less their ``middle``."""

    C: float
    epsilon: float
    middle: float
    unit: float

    def __call__(self, landmarks: Landmarks, rows: SpanRows, settings: Settings) -> SpanProblem:
        design, caps, targets = rows.design(landmarks, settings), self.C * rows.weights, rows.y - self.middle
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
    team, own_settings = settings.team.part(), settings
    if len(posings) >= _PROBLEMS_PER_THREAD * settings.team.size:
        team, own_settings = settings.team, replace(settings, team=team)
    solutions = {}

    def solve(index: int) -> None:
        solution = solve_on_span(posings[index](landmarks, rows, own_settings), own_settings)
        solutions[index] = solution._replace(point=solution.point._replace(shares=np.zeros(0)))

    with single_threaded_blas():
        team.run(solve, range(len(posings)))
    return [solutions[index] for index in range(len(posings))]
