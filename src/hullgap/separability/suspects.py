"""The rows most likely to be mislabelled: those that a model of the other rows gives little chance of their label.

The model is a multinomial logistic one which expects a share of the labels to be wrong, so that wrong ones do not bend
it. Unlike a plane between reduced hulls it knows how rare a class is. Only about as many rows are listed as there are
beyond those that the classes' overlap explains.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, centre_of, column_peaks, standard_spread, translated
from hullgap.kernels import Kernel, Linear
from hullgap.separability.label_noise import fitted_planes, noise_beyond_chance
from hullgap.solvers.primal.landmarks.choice import choose_landmarks, pool_size
from hullgap.solvers.primal.landmarks.design import SpanDesign
from hullgap.solvers.primal.landmarks.pool import Pool
from hullgap.solvers.settings import Settings

_FOLDS, _FOLDS_OF_FEW = 5, 10
_FEW_ENTRIES = 50_000  # of the rows times the classes
_MIN_CLASS_ROWS = 3  # of a class, below which none of them is suspected
_MAX_FITTED_ROWS = 20_000  # rows
_MAX_CELLS = 10**8  # rows times classes
_LANDMARKS = 256
_KERNEL_SPREAD = 10.0  # of the rows in a feature space, beside a penalty of 1

_FEWEST_WRONG = 0.5  # labels that the model must expect to be wrong, for any row to be listed
_CLEAR_EVIDENCE = 3.0  # in log-likelihood, which chance gives to under 1% of tables with no wrong label
_UNLIKELY = 0.1  # with less evidence, a row is listed only if its label has at most this probability
_LISTED_PER_WRONG = 1.2  # and one standard error more, since some right labels rank among the wrong ones


class Suspects(NamedTuple):
    """The likeliest first. A score is the probability, by the other rows, of any class but the row's own."""

    rows: Ints
    scores: Floats
    likelier: Ints  # each one's most probable class


@dataclass(frozen=True, eq=False)
class Removal:
    """Without ``rows`` the classes are proved separable. No set smaller than ``lower_bound`` can do that.

    The bound counts ``witnesses``: sets of rows, no two with a row in common, on each of which the hulls meet.
    """

    rows: list[int]
    lower_bound: int
    witnesses: list[list[int]] = field(repr=False)


def find_suspects(X: Matrix, codes: Ints, weights: Floats, kernel: Kernel, settings: Settings) -> Suspects | None:
    """Return None if the size or the time forbids it. ``codes`` count from 0, and every row has weight."""
    counts = np.bincount(codes)
    if len(codes) * len(counts) > _MAX_CELLS or settings.limit_reached(0):
        return None
    cases = weights / weights.min()
    with np.errstate(all="ignore"):
        scores = _held_out(_features(X, codes, kernel, settings), codes, cases, settings)
        if scores is None:
            return None
        probabilities, likelier = softmax(scores, axis=1), scores.argmax(axis=1)
        is_judged = counts[codes] >= _MIN_CLASS_ROWS
        wrong, evidence = _wrong_labels(scores, codes, cases * is_judged, settings)
    if settings.limit_reached(0):
        return None
    own = probabilities[np.arange(len(codes)), codes]
    rows = np.flatnonzero((likelier != codes) & is_judged & (wrong >= _FEWEST_WRONG))
    if evidence < _CLEAR_EVIDENCE:
        rows = rows[own[rows] <= _UNLIKELY]
    rows = rows[np.argsort(own[rows], kind="stable")]
    cases_before = np.cumsum(cases[rows]) - cases[rows]
    rows = rows[cases_before < _LISTED_PER_WRONG * wrong + math.sqrt(wrong)]
    return Suspects(rows, 1 - own[rows], likelier[rows])


def _wrong_labels(scores: Floats, codes: Ints, cases: Floats, settings: Settings) -> tuple[float, float]:
    """Return how many there seem to be, and the evidence for any."""
    is_right = scores.argmax(axis=1) == codes  # of many such rows, a sample will do
    step = np.count_nonzero(is_right) // _MAX_FITTED_ROWS + 1
    is_drawn = np.random.default_rng(0).integers(step, size=len(codes)) == 0
    weights = cases * np.where(is_right, step * is_drawn, 1)
    rows = np.flatnonzero(weights)
    noise, evidence = noise_beyond_chance(scores[rows], codes[rows], weights[rows], settings)
    return noise * float(cases.sum()), evidence


def _features(X: Matrix, codes: Ints, kernel: Kernel, settings: Settings) -> Matrix:
    """Return standardised columns; or under a kernel, coordinates on the span of some landmarks."""
    if not isinstance(kernel, Linear):
        every = np.arange(len(codes))
        pool = Pool.drawn(X, every, codes, 0, pool_size(_LANDMARKS))
        span = choose_landmarks(kernel, pool, _LANDMARKS, len(codes), 0, settings).span
        X = SpanDesign(span, X, every, settings.team, settings.memory).coordinates()
        X -= X.mean(axis=0)
        return X * (_KERNEL_SPREAD / (np.sqrt(X.var(axis=0).sum()) or 1.0))
    moved = translated(X, centre_of(X))
    if not sp.issparse(X):
        return moved / standard_spread(X)
    peaks = column_peaks(moved)  # a rare word's deviation is tiny, and dividing by it would let the word decide
    return as_matrix(moved @ sp.diags_array(1 / np.where(peaks > 0, peaks, 1.0)))


def _held_out(X: Matrix, codes: Ints, counts: Floats, settings: Settings) -> Floats | None:
    """Return each row's scores by a fit without it. A row that stands for several cases loses only one."""
    order = np.random.default_rng(0).permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    fold_count = _FOLDS_OF_FEW if X.size * (codes.max() + 1) <= _FEW_ENTRIES else _FOLDS
    folds, turns = np.empty((2, len(codes)), np.int64)
    turns[order], folds[order] = np.divmod(np.arange(len(codes)), fold_count)
    step = len(codes) // _MAX_FITTED_ROWS + 1
    scores = np.empty((len(codes), codes.max() + 1))
    for fold in range(min(fold_count, len(codes))):
        weights = (counts - (folds == fold)) * (turns % step == 0)
        rows = np.flatnonzero(weights)
        planes = fitted_planes(X[rows], codes[rows], weights[rows], scores.shape[1], settings)
        scores[folds == fold] = X[folds == fold] @ planes[:-1] + planes[-1]
        if settings.limit_reached(0) or not np.isfinite(planes).all():
            return None
    return scores
