"""Choosing landmarks by randomly pivoted Cholesky: a row's chance is what those so far miss of its image."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf, dtrtri

from hullgap.arrays import Floats, Ints, slices
from hullgap.kernels import Kernel
from hullgap.matrices.columns import columns_to_keep
from hullgap.matrices.formula import FormulaMatrix
from hullgap.native.threads import Team
from hullgap.results import Status
from hullgap.solvers.landmarks.pool import Pool
from hullgap.solvers.landmarks.span import Span, plain_transform
from hullgap.solvers.settings import Settings

_CANDIDATES = 4  # for each landmark
_LEAST_CANDIDATES = 8192  # so that rare kinds of row are among them
_PROBES = 1024  # further rows, which show what the landmarks miss of rows that had no say in them
_PROPOSALS = 96  # that are drawn at once, so that the work is done by products of matrices
_STILL_NEW = 0.5  # share of what was missing of a proposal, that those drawn with it must leave
_IN_SPAN = 1e-10  # share of a row's squared length; the rounding of any less would be magnified too much
_ROWS_AT_ONCE = 1024
_SPREAD_ROWS = 256
_FLOAT32_PROBES = 512
_FEWEST_ROUNDED = 10_000  # rows, below which float32 saves too little


class Landmarks(NamedTuple):
    span: Span
    positions: Ints  # among the training rows
    missed: float = 0.0  # the mean squared length of what a row's image has outside the span
    missed_share: float = 0.0  # that, over the rows' variance in the feature space
    suits_float32: bool = False
    is_cut_short: bool = False  # by the time limit


def pool_size(landmark_count: int) -> int:
    """Return how many rows to draw for so many landmarks."""
    return _candidate_count(landmark_count) + _PROBES


def choose_landmarks(
    kernel: Kernel, pool: Pool, count: int, row_count: int, seed: int, settings: Settings
) -> Landmarks:
    """Return ``count`` landmarks for the pool's ``row_count`` rows; or fewer, if those span it or the time is up."""
    X = columns_to_keep(pool.X, kernel).narrowed(pool.X)
    matrix = FormulaMatrix(kernel, X, plain_transform(kernel, X), offers_features=False)
    drawn = len(pool.positions)
    is_whole = drawn < pool_size(count)
    candidates = drawn if is_whole else _candidate_count(count)
    factor = _Factor(matrix, min(count, drawn), settings.team)
    random = np.random.default_rng(seed)
    is_cut_short = False
    while factor.room and (chances := factor.missing[:candidates]).any():
        if is_cut_short := bool(factor.pivots) and settings.limit_reached(0) == Status.OUT_OF_TIME:
            break
        factor.extend(np.unique(random.choice(candidates, _PROPOSALS, p=chances / chances.sum())))
    if not factor.pivots:  # every image is zero, and so is its one coordinate
        return Landmarks(Span(kernel, pool.X[:1], np.zeros((1, 1))), pool.positions[:1])

    missed = factor.missing[:candidates].mean()
    if not is_whole:
        missed += (1 - candidates / row_count) * (factor.missing[candidates:].mean() - missed)
    span = Span(kernel, pool.X[factor.pivots], factor.whitening())
    missed_share = _share_of_variance(missed, matrix, settings.team)
    suits_float32 = row_count >= _FEWEST_ROUNDED and span.suits_float32(pool.X[-_FLOAT32_PROBES:], settings.team)
    return Landmarks(span, pool.positions[factor.pivots], float(missed), missed_share, suits_float32, is_cut_short)


def _candidate_count(landmark_count: int) -> int:
    return max(_CANDIDATES * landmark_count, _LEAST_CANDIDATES)


def _share_of_variance(missed: float, matrix: FormulaMatrix, team: Team) -> float:
    """The images' mean does not count, since the intercept makes up for it."""
    rows = np.arange(min(len(matrix.diagonal), _SPREAD_ROWS))
    variance = max(matrix.diagonal.mean(), 0.0) - matrix.block(np.arange(len(matrix.diagonal)), rows, team).mean()
    return float(missed / max(variance, missed)) if missed else 0.0


class _Factor:
    """The rows' coordinates in the span of the pivots so far, and the squared length that each has outside it."""

    def __init__(self, matrix: FormulaMatrix, most_pivots: int, team: Team) -> None:
        self._matrix, self._team = matrix, team
        self._coordinates = np.zeros((len(matrix.diagonal), most_pivots))
        self.missing = matrix.diagonal.copy()
        self.pivots: list[int] = []

    @property
    def room(self) -> int:
        return self._coordinates.shape[1] - len(self.pivots)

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
