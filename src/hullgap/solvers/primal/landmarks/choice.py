"""Choosing landmarks by randomly pivoted Cholesky, which draws each row in proportion to its residual diagonal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf, dtrtri

from hullgap.arrays import Floats, Ints, slices
from hullgap.kernels import Kernel, Linear
from hullgap.matrices.columns import columns_to_keep
from hullgap.matrices.formula import FormulaMatrix
from hullgap.native.threads import Team
from hullgap.results import Status
from hullgap.solvers.primal.landmarks.feature_span import FeatureSpan, feature_count, features_of, loses_columns
from hullgap.solvers.primal.landmarks.pool import Pool
from hullgap.solvers.primal.landmarks.span import Span, plain_transform
from hullgap.solvers.settings import Settings

_CANDIDATES = 4  # for each landmark
_MIN_CANDIDATES = 8192  # so that rare kinds of row are among them
_PROBES = 1024  # held-out rows, on which the approximation error is measured
_PROPOSALS = 96  # that are drawn at once, so that the work is done by products of matrices
_STILL_NEW = 0.5  # a proposal is accepted if those drawn with it leave this share of its residual
_IN_SPAN = 1e-10  # a residual below this share of a row's squared length counts as zero
_MAX_FEATURES = 8192  # that are made explicit, to keep small columns beside a large one
_ROWS_AT_ONCE = 1024
_SPREAD_ROWS = 256
_FLOAT32_PROBES = 512
_MIN_FLOAT32_ROWS = 10_000  # with fewer, float32 saves too little


class Goal(NamedTuple):
    """The values of `Landmarks.missed` and `Landmarks.missed_share` at which no more landmarks are added."""

    missed: float
    missed_share: float


class Landmarks(NamedTuple):
    span: Span | FeatureSpan
    positions: Ints  # among the training rows
    missed: float = 0.0  # the mean squared length of what a row's image has outside the span
    missed_share: float = 0.0  # that, over the rows' variance in the feature space
    suits_float32: bool = False
    is_cut_short: bool = False  # by the time limit
    loses_columns: bool = False  # to the rounding of kernel values


def pool_size(landmark_count: int) -> int:
    """Return how many rows to draw for so many landmarks."""
    return _candidate_count(landmark_count) + _PROBES


def choose_landmarks(
    kernel: Kernel, pool: Pool, count: int, row_count: int, seed: int, settings: Settings, goal: Goal | None = None
) -> Landmarks:
    """Return ``count`` landmarks for the pool's ``row_count`` rows.

    They are fewer if those span the pool or meet the goal, or if the time is up.
    """
    features = feature_count(kernel, pool.X.shape[1])
    is_lossy = loses_columns(kernel, pool.X)
    if features <= count or (is_lossy and features <= _MAX_FEATURES):
        return _in_features(kernel, pool, count, seed, settings)

    X = columns_to_keep(pool.X, kernel).narrowed(pool.X)
    matrix = FormulaMatrix(kernel, X, plain_transform(kernel, X), offers_features=False)
    drawn = len(pool.positions)
    is_whole = drawn < pool_size(count)
    candidates = drawn if is_whole else _candidate_count(count)
    factor, variance = _Factor(matrix, min(count, drawn), settings.team), _variance(matrix, settings.team)

    def missed() -> float:
        own = factor.missing[:candidates].mean()
        unseen = 0.0 if is_whole else (1 - candidates / row_count) * (factor.missing[candidates:].mean() - own)
        return float(own + unseen)

    def is_enough() -> bool:
        return goal is not None and missed() <= min(goal.missed, goal.missed_share * variance)

    is_cut_short = factor.fill(candidates, is_enough, seed, settings)
    if not factor.pivots:  # every image is zero, and so is its one coordinate
        return Landmarks(Span(kernel, pool.X[:1], np.zeros((1, 1))), pool.positions[:1])
    span = Span(kernel, pool.X[factor.pivots], factor.whitening())
    suits_float32 = row_count >= _MIN_FLOAT32_ROWS and span.suits_float32(pool.X[-_FLOAT32_PROBES:], settings.team)
    positions, share = pool.positions[factor.pivots], _share_of(missed(), variance)
    return Landmarks(span, positions, missed(), share, suits_float32, is_cut_short, is_lossy)


def _in_features(kernel: Kernel, pool: Pool, count: int, seed: int, settings: Settings) -> Landmarks:
    """Return landmarks that are chosen as if all features had one size, and their span in those features."""
    is_whole = feature_count(kernel, pool.X.shape[1]) <= count
    rows = pool.X[: _CANDIDATES * count]
    balanced = features_of(kernel, rows)
    peaks = np.abs(balanced).max(axis=0)
    balanced /= np.where(peaks > 0, peaks, 1.0)
    matrix = FormulaMatrix(Linear(), balanced, plain_transform(Linear(), balanced), offers_features=False)
    factor = _Factor(matrix, min(count, *balanced.shape), settings.team)
    is_cut_short = factor.fill(len(balanced), lambda: False, seed, settings)
    pivots = factor.pivots or [0]
    span = FeatureSpan.of(kernel, rows[pivots], pool.X, is_whole)
    if is_whole:
        return Landmarks(span, pool.positions[pivots])
    probes = features_of(kernel, pool.X[-_PROBES:])
    outside = probes - probes @ span.whitening.T @ span.whitening
    missed = float(np.square(outside).sum(axis=1).mean())
    share = _share_of(missed, float(probes.var(axis=0).sum()))
    return Landmarks(span, pool.positions[pivots], missed, share, is_cut_short=is_cut_short)


def _candidate_count(landmark_count: int) -> int:
    return max(_CANDIDATES * landmark_count, _MIN_CANDIDATES)


def _variance(matrix: FormulaMatrix, team: Team) -> float:
    """Return the variance of the rows' images. Their mean does not count, since the intercept makes up for it."""
    rows = np.arange(min(len(matrix.diagonal), _SPREAD_ROWS))
    return float(max(matrix.diagonal.mean(), 0.0) - matrix.block(np.arange(len(matrix.diagonal)), rows, team).mean())


def _share_of(missed: float, variance: float) -> float:
    return missed / max(variance, missed) if missed else 0.0


class _Factor:
    """The rows' coordinates in the span of the pivots so far, and the squared length that each has outside it."""

    def __init__(self, matrix: FormulaMatrix, max_pivots: int, team: Team) -> None:
        self._matrix, self._team = matrix, team
        self._coordinates = np.zeros((len(matrix.diagonal), max_pivots))
        self.missing = matrix.diagonal.copy()
        self.pivots: list[int] = []

    @property
    def room(self) -> int:
        return self._coordinates.shape[1] - len(self.pivots)

    def fill(self, candidates: int, is_enough: Callable[[], bool], seed: int, settings: Settings) -> bool:
        """Draw pivots among the first ``candidates`` rows, and return whether the time ran out."""
        random = np.random.default_rng(seed)
        while self.room and (chances := self.missing[:candidates]).any() and not (self.pivots and is_enough()):
            if self.pivots and settings.limit_reached(0) == Status.OUT_OF_TIME:
                return True
            self.extend(np.unique(random.choice(candidates, _PROPOSALS, p=chances / chances.sum())))
        return False

    def extend(self, proposals: Ints) -> None:
        """Take those of the proposed rows that are not near copies of one another."""
        rank = len(self.pivots)
        known, scales = self._coordinates[:, :rank], np.sqrt(self.missing[proposals])
        block = self._matrix.block(proposals, proposals, self._team) - known[proposals] @ known[proposals].T
        block /= np.outer(scales, scales)
        np.fill_diagonal(block, 1.0)
        triangle, order, accepted, _ = dpstrf(block, tol=_STILL_NEW, lower=True)
        order = order[: min(accepted, self.room)] - 1
        pivots = proposals[order]
        triangle = np.tril(triangle[: len(order), : len(order)]) * scales[order, None]
        inverse = solve_triangular(triangle, np.eye(len(order)), lower=True, check_finite=False)
        known_of_pivots = known[pivots]

        def fill(rows: slice) -> None:
            values = self._matrix.block(np.arange(rows.start, rows.stop), pivots, self._team.part())
            new = (values - known[rows] @ known_of_pivots.T) @ inverse.T
            self._coordinates[rows, rank : rank + len(pivots)] = new
            self.missing[rows] -= np.einsum("ij,ij->i", new, new)

        self._team.run(fill, slices(len(known), _ROWS_AT_ONCE))
        self.missing[self.missing <= _IN_SPAN * self._matrix.diagonal] = 0.0
        self.missing[pivots] = 0.0
        self.pivots += pivots.tolist()

    def whitening(self) -> Floats:
        """Return the inverse of the Cholesky factor of the pivots' own kernel matrix."""
        factor = np.tril(self._coordinates[self.pivots, : len(self.pivots)])
        return np.ascontiguousarray(dtrtri(factor, lower=True)[0])
