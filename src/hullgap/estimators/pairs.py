"""One machine for each pair of classes: their order, their signs, and the layout of their weights.

Pairs run (0, 1), (0, 2), ..., (k-2, k-1). As in scikit-learn, a positive score means the first
class of a pair, except with two classes, where it means the second. Weights lie in ``k - 1`` lines:
line ``r`` holds a row's weight against the ``r``-th of the other classes.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, read_only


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
    lines, columns = np.nonzero(dual)
    pairs = pairs_of(len(lengths))
    owners = pairs.against[np.repeat(np.arange(len(lengths)), lengths)[columns], lines]
    return sp.csr_array((dual[lines, columns], (owners, columns)), shape=(len(pairs.sides), dual.shape[1]))


def votes(scores: Floats, classes: int, ties_to_positive: bool = False) -> Floats:
    wins = scores >= 0 if ties_to_positive else scores > 0
    return np.asarray(np.arange(classes) + _signed_totals(wins, classes))


def one_against_rest(scores: Floats, classes: int) -> Floats:
    """Votes, with ties broken by the summed scores."""
    totals = _signed_totals(scores, classes)
    return np.asarray(votes(scores, classes, True) + totals / (3 * (np.abs(totals) + 1)))


def _signed_totals(values: Floats | Mask, classes: int) -> Floats:
    """For each of three or more classes, its pairs' values, negated where it is the negative side."""
    return np.asarray(values @ _incidence(classes))


@lru_cache(16)
def _incidence(classes: int) -> Matrix:
    sides = pairs_of(classes).sides
    entries = np.tile([1.0, -1.0], len(sides)), sides.ravel(), 2 * np.arange(len(sides) + 1)
    matrix = sp.csr_array(entries, shape=(len(sides), classes))
    return matrix.toarray() if classes <= 64 else matrix
