"""The rows most likely to be mislabelled: those that a model of the other rows gives little chance of their label.

The model is a multinomial logistic one which expects a share of the labels to be wrong, so that wrong ones do not bend
it. Unlike a plane between reduced hulls it knows how rare a class is.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit, softmax

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, centre_of, column_peaks, standard_spread, translated
from hullgap.kernels import Kernel, Linear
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
_RIDGE = 1.0
_WIDE_RIDGE = 10.0  # more, for each dense column to a row, up to one
_NOISE_RANGE = (1e-3, 0.05)  # of the share of wrong labels; a larger one would explain away honest overlap
_FIRST_NOISE = 0.02
_NEARLY = 0.9
_STEPS = 100

_DOUBTFUL_ODDS = 4.0  # of another label against its own, from which a row is always listed
_LISTED_PER_WRONG = 2.0  # rows for each label that the model takes to be wrong
_FEW_LISTED = 10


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
    with np.errstate(all="ignore"):
        features = _features(X, codes, kernel, settings)
        held_out = _held_out(features, codes, weights / weights.min(), settings)
    if held_out is None:
        return None
    probabilities, noise = held_out
    own, likelier = probabilities[np.arange(len(codes)), codes], probabilities.argmax(axis=1)
    rows = np.flatnonzero((likelier != codes) & (counts[codes] >= _MIN_CLASS_ROWS))
    rows = rows[np.argsort(own[rows], kind="stable")]
    is_doubtful = probabilities[rows, likelier[rows]] >= _DOUBTFUL_ODDS * own[rows]
    if noise < _NEARLY * _NOISE_RANGE[1]:  # otherwise there may be any number of wrong labels
        rows = rows[is_doubtful | (np.arange(len(rows)) < max(_LISTED_PER_WRONG * noise * len(codes), _FEW_LISTED))]
    return Suspects(rows, 1 - own[rows], likelier[rows])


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


def _held_out(X: Matrix, codes: Ints, counts: Floats, settings: Settings) -> tuple[Floats, float] | None:
    """Return each row's probabilities by a fit without it, and the share of labels that the fits take to be wrong.

    A row that stands for several cases loses only one.
    """
    order = np.random.default_rng(0).permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    fold_count = _FOLDS_OF_FEW if X.size * (codes.max() + 1) <= _FEW_ENTRIES else _FOLDS
    folds, turns = np.empty((2, len(codes)), np.int64)
    turns[order], folds[order] = np.divmod(np.arange(len(codes)), fold_count)
    step = len(codes) // _MAX_FITTED_ROWS + 1
    probabilities, noises = np.empty((len(codes), codes.max() + 1)), []
    for fold in range(min(fold_count, len(codes))):
        weights = (counts - (folds == fold)) * (turns % step == 0)
        rows = np.flatnonzero(weights)
        planes, noise = _fit(X[rows], codes[rows], weights[rows], probabilities.shape[1], settings)
        probabilities[folds == fold] = softmax(X[folds == fold] @ planes[:-1] + planes[-1], axis=1)
        noises.append(noise)
        if settings.limit_reached(0) or not np.isfinite(planes).all():
            return None
    return probabilities, float(np.mean(noises))


def _fit(X: Matrix, codes: Ints, weights: Floats, class_count: int, settings: Settings) -> tuple[Floats, float]:
    """Return each class's plane as a column, and the share of wrong labels, which are any other class alike."""
    own = np.arange(len(codes)), codes
    ridge = _RIDGE + (0.0 if sp.issparse(X) else _WIDE_RIDGE * min(X.shape[1] / len(codes), 1.0))

    def objective(variables: Floats) -> tuple[float, Floats]:
        planes, noise = variables[:-1].reshape(-1, class_count), expit(variables[-1])
        chances = softmax(X @ planes[:-1] + planes[-1], axis=1)
        right, stray = chances[own], noise / (class_count - 1)
        seen = (1 - noise - stray) * right + stray
        pulls = weights * (1 - noise - stray) * right / seen
        chances[own] -= 1
        chances *= pulls[:, None]
        by_noise = -(weights / seen) @ ((1 - right) / (class_count - 1) - right) * noise * (1 - noise)
        gradient = np.vstack([X.T @ chances + ridge * planes[:-1], chances.sum(axis=0)])
        loss = ridge * np.square(planes[:-1]).sum() / 2 - weights @ np.log(seen)
        return loss / weights.sum(), np.append(gradient, by_noise) / weights.sum()

    def heed_the_clock(_: Floats) -> None:
        if settings.limit_reached(0):
            raise StopIteration

    start = np.zeros((X.shape[1] + 1, class_count))
    start[-1] = np.log(np.bincount(codes, weights, class_count) + 1)
    limits = np.full((start.size + 1, 2), [-np.inf, np.inf])
    limits[-1] = logit(_NOISE_RANGE)
    variables = np.append(start, logit(_FIRST_NOISE))
    options = {"jac": True, "bounds": Bounds(*limits.T), "callback": heed_the_clock, "options": {"maxiter": _STEPS}}
    variables = minimize(objective, variables, method="L-BFGS-B", **options).x
    return variables[:-1].reshape(-1, class_count), float(expit(variables[-1]))
