"""One machine for each pair of classes: their order, their signs, and the layout of their weights.

Pairs run (0, 1), (0, 2), ..., (k-2, k-1). As in scikit-learn, a positive score means the first
class of a pair, except with two classes, where it means the second. Weights lie in ``k - 1`` lines:
line ``r`` holds a row's weight against the ``r``-th of the other classes.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Mask, Matrix, read_only
from hullgap.matrices.scoring import by_output

_FEW_CLASSES = 32  # up to which a dense product counts the votes faster than a sparse one


class Pairs(NamedTuple):
    sides: Ints  # for each pair, its positive and its negative class
    lines: Ints  # and the line of weights that each of those uses
    against: Ints  # for each class and line, the pair


@lru_cache(16)
def pairs_of(classes: int) -> Pairs:
    sides = np.array([[1, 0]]) if classes == 2 else np.column_stack(np.triu_indices(classes, 1))
    others = sides[:, ::-1]
    lines = others - (others > sides)
    against = np.empty((classes, classes - 1), np.int64)
    against[sides, lines] = np.arange(len(sides))[:, None]
    return Pairs(read_only(sides), read_only(lines), against)


def by_pair(dual: Floats, lengths: Ints) -> Matrix:
    """The weights with a row for each pair; sparse, unless there is only one."""
    if len(dual) == 1:
        return dual
    return by_output(dual, lengths, pairs_of(len(lengths)).against)


def votes(scores: Floats, classes: int, ties_to_positive: bool = False) -> Floats:
    """Return how many of its pairs each of three or more classes wins, for each row."""
    wins = scores >= 0 if ties_to_positive else scores > 0
    # Class c is the negative side of c pairs. It starts with their votes, and loses one whenever the other side wins.
    return np.asarray(np.arange(classes) + _signed_totals(wins, classes, np.float32), np.float64)


def one_against_rest(scores: Floats, classes: int) -> Floats:
    """Votes, with ties broken by the summed scores."""
    totals = _signed_totals(scores, classes, np.float64)
    return np.asarray(votes(scores, classes, True) + totals / (3 * (np.abs(totals) + 1)))


def _signed_totals(values: Floats | Mask, classes: int, dtype: type) -> Array:
    """For each of three or more classes, its pairs' values, negated where it is the negative side."""
    return np.asarray((_incidence(classes, dtype) @ values.T).T)


@lru_cache(16)
def _incidence(classes: int, dtype: type) -> Matrix:
    """Return a matrix with a row for each class: 1 at the pairs whose positive side it is, and -1 at its others."""
    against = pairs_of(classes).against
    signs: Array = np.where(np.arange(classes - 1) < np.arange(classes)[:, None], -1, 1).astype(dtype)
    index_type = sp.get_index_dtype(maxval=against.size)
    starts = (classes - 1) * np.arange(classes + 1, dtype=index_type)
    matrix = sp.csr_array((signs.ravel(), against.ravel().astype(index_type), starts))
    return matrix.toarray() if classes <= _FEW_CLASSES else matrix
