"""From each pair's probability to each class's, by the second method of Wu, Lin and Weng (2004).

Let ``r[i, j]`` be the probability that class ``i`` beats class ``j``. The class probabilities ``p`` sum to 1 and
minimise the sum of ``(r[j, i] p[i] - r[i, j] p[j])^2``, which is ``p Q p``. They are therefore proportional to the
solution of ``(Q + 1) p = 1``, where adding 1 to every entry makes the matrix positive definite.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from hullgap.arrays import Floats, slices
from hullgap.models.pairs import pairs_of
from hullgap.native.threads import single_threaded_blas

MIN_PAIR_PROBABILITY = 1e-7
_MIN_CLASS_PROBABILITY = 1e-300  # so that its logarithm is finite
_FEW_CLASSES = 32  # up to which one call for many rows is faster than a Cholesky factorisation for each
_ENTRIES_AT_ONCE = 2**15


def class_probabilities(scores: Floats, sigmoids: Floats, class_count: int) -> Floats:
    """Return each row's class probabilities, from pair scores that are positive for the first class."""
    if class_count == 2:
        wins = _pair_probabilities(scores, sigmoids)
        return np.hstack([wins, 1 - wins])
    solutions = np.empty((len(scores), class_count))
    if class_count <= _FEW_CLASSES:
        for part in slices(len(scores), _ENTRIES_AT_ONCE // class_count**2):
            solutions[part] = _solve_together(_pair_probabilities(scores[part], sigmoids), class_count)
    else:
        system = _System(class_count)
        with single_threaded_blas():  # on a busy machine, its threads wait for each other longer than they work
            for row, row_scores in enumerate(scores):
                solutions[row] = system.solve(_pair_probabilities(row_scores, sigmoids))
    solutions = np.maximum(solutions, _MIN_CLASS_PROBABILITY)
    return np.asarray(solutions / solutions.sum(axis=1, keepdims=True))


def _pair_probabilities(scores: Floats, sigmoids: Floats) -> Floats:
    """Return ``1 / (1 + exp(A s + B))``, the probability of each pair's first class, kept away from 0 and 1."""
    with np.errstate(over="ignore"):
        values = scores * sigmoids[:, 0]
        values += sigmoids[:, 1]
        np.exp(values, out=values)
    values += 1
    np.reciprocal(values, out=values)
    return np.asarray(values.clip(MIN_PAIR_PROBABILITY, 1 - MIN_PAIR_PROBABILITY, out=values))


def _solve_together(wins: Floats, class_count: int) -> Floats:
    """Return the solutions for several rows."""
    first, second = pairs_of(class_count).sides.T
    beats = np.zeros((len(wins), class_count, class_count))
    beats[:, first, second] = wins
    beats[:, second, first] = 1 - wins
    matrices = 1 - beats * beats.transpose(0, 2, 1)
    diagonal = np.arange(class_count)
    matrices[:, diagonal, diagonal] += np.square(beats).sum(axis=1)
    return np.asarray(np.linalg.solve(matrices, np.ones((len(wins), class_count, 1)))[..., 0])


class _System:
    """Solves for one row after another in the same matrix, of which only the upper triangle is ever used."""

    def __init__(self, class_count: int) -> None:
        pairs = pairs_of(class_count)
        self._matrix = np.zeros((class_count, class_count))
        self._is_pair = ~np.tri(class_count, dtype=bool)
        self._second_classes = pairs.sides[:, 1].copy()
        self._run_starts = pairs.against.diagonal()  # where the pairs with each first class begin
        self._ones = np.ones(class_count)

    def solve(self, wins: Floats) -> Floats:
        """Return the solution for one row."""
        losses = 1 - wins
        diagonal = 1 + np.bincount(self._second_classes, wins * wins)
        diagonal[:-1] += np.add.reduceat(losses * losses, self._run_starts)
        self._matrix[self._is_pair] = 1 - wins * losses
        np.fill_diagonal(self._matrix, diagonal)
        # LAPACK reads by columns, so it takes the transpose without a copy.
        return np.asarray(dposv(self._matrix.T, self._ones, lower=True, overwrite_a=True)[1])
