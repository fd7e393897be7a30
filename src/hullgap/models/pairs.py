"""One machine for each pair of classes: their order, their signs, their coefficients' layout, and their votes.

Pairs run (0, 1), (0, 2), ..., (k-2, k-1). As in scikit-learn, a positive score means the first class of a pair, except
with two classes, where it means the second. Support vectors come class by class, and the dual coefficients lie in
``k - 1`` lines: line ``r`` holds a vector's coefficient against the ``r``-th of the other classes.
"""

from contextlib import nullcontext
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Mask, Matrix, read_only
from hullgap.models.model import Model, Sharing
from hullgap.models.spaces import Space
from hullgap.native.threads import single_threaded_blas

_FEW_CLASSES = 32  # up to which a dense product counts the votes faster than a sparse one
_FEW_SCORES = 10_000
_CACHED_CLASS_COUNTS = 16
TIE_BREAK_DIVISOR = 3  # keeps the difference of two classes' tie-breaks below one vote


class Pairs(NamedTuple):
    """The pairs of some number of classes."""

    sides: Ints  # for each pair, its positive and its negative class
    lines: Ints  # and the line of coefficients that each of those uses
    against: Ints  # for each class and line, the pair


def pair_count(class_count: int) -> int:
    """Return the number of pairs, without listing them."""
    return class_count * (class_count - 1) // 2


@lru_cache(_CACHED_CLASS_COUNTS)
def pairs_of(class_count: int) -> Pairs:
    """Return the pairs of that many classes. The arrays are shared between callers."""
    sides = np.array([[1, 0]]) if class_count == 2 else np.column_stack(np.triu_indices(class_count, 1))
    others = sides[:, ::-1]
    lines = others - (others > sides)
    against = np.empty((class_count, class_count - 1), np.int64)
    against[sides, lines] = np.arange(len(sides))[:, None]
    return Pairs(read_only(sides), read_only(lines), against)


def pairwise_sharing(lengths: Ints) -> Sharing:
    """Return how the pairs share support vectors, of which each class has ``lengths``."""
    return Sharing(lengths, pairs_of(len(lengths)).against)


def pairwise_model(
    space: Space, support: Ints, lengths: Ints, vectors: Any, dual_coef: Floats, intercept: Floats, coef: Matrix | None
) -> Model:
    """Return the model with a machine for each pair of classes. Each one's coefficients sum to zero."""
    count = pair_count(len(lengths))
    if not count or len(intercept) != count:  # before the pairs are listed, since a damaged file can claim very many
        raise ValueError("intercept does not have an entry for each pair of classes")
    return Model(space, support, vectors, dual_coef, intercept, *pairwise_sharing(lengths), np.zeros(count), coef)


def is_pairwise(model: Model, class_count: int) -> bool:
    """Return whether the model has a machine for each pair of that many classes, in their order."""
    if model.machines.shape != (class_count, class_count - 1):
        return False
    return np.array_equal(model.machines, pairs_of(class_count).against) and not model.totals.any()


def winners(scores: Floats, tie_ranks: Ints) -> Array:
    """Return, for each row, the class that wins most pairs. Of equals, the one of the lowest rank wins.

    As in LIBSVM, a score of exactly zero is a vote for the class of the higher rank.
    """
    class_count = len(tie_ranks)
    if class_count == 2:
        return scores[:, 0] >= 0 if tie_ranks[0] < tie_ranks[1] else scores[:, 0] > 0
    if (tie_ranks[1:] < tie_ranks[:-1]).any():
        positive, negative = tie_ranks[pairs_of(class_count).sides.T]
        scores = np.where(scores == 0, positive - negative, scores)
    return np.asarray((votes(scores, class_count) - tie_ranks / class_count).argmax(axis=1))


def has_sure_winner(scores: Floats, errors: Floats, class_count: int) -> Mask:
    """Return the rows whose winner stays the same under any errors up to these."""
    is_sure = np.abs(scores) > errors
    is_all_sure = np.asarray(is_sure.all(axis=1))
    if class_count == 2:
        return is_all_sure
    tally = votes(scores, class_count)
    winners_pairs = pairs_of(class_count).against[tally.argmax(axis=1)]
    wins_all = tally.max(axis=1) == class_count - 1
    return np.asarray(is_all_sure | (wins_all & np.take_along_axis(is_sure, winners_pairs, axis=1).all(axis=1)))


def class_scores(scores: Floats, class_count: int) -> Floats:
    """Return each class's votes, with ties broken by its summed scores. Two classes have just their pair's score."""
    if class_count == 2:
        return scores[:, 0]
    sums = _signed_sums(scores, class_count, np.float64)
    tie_breaks = sums / (TIE_BREAK_DIVISOR * (np.abs(sums) + 1))
    return np.asarray(votes(scores, class_count, ties_to_positive=True) + tie_breaks)


def votes(scores: Floats, class_count: int, ties_to_positive: bool = False) -> Floats:
    """Return how many of its pairs each of three or more classes wins, for each row."""
    wins = scores >= 0 if ties_to_positive else scores > 0
    # Class c is the negative side of c pairs. It starts with their votes, and loses one whenever the other side wins.
    return np.asarray(np.arange(class_count) + _signed_sums(wins, class_count, np.float32), np.float64)


def boundary_distances(scores: Floats, coef_norms: Floats, class_count: int) -> Floats:
    """Return each row's distance to the nearest plane whose vote could change the winner."""
    distances = np.divide(np.abs(scores), coef_norms, out=np.full_like(scores, np.inf), where=coef_norms > 0)
    to_any_plane = np.asarray(distances.min(axis=1))
    if class_count == 2:
        return to_any_plane
    tally = votes(scores, class_count)
    winners_pairs = pairs_of(class_count).against[tally.argmax(axis=1)]
    to_winners_planes = np.take_along_axis(distances, winners_pairs, axis=1).min(axis=1)
    # A class that wins all its pairs stays the winner until it loses one.
    return np.where(tally.max(axis=1) == class_count - 1, to_winners_planes, to_any_plane)


def _signed_sums(values: Floats | Mask, class_count: int, dtype: type) -> Array:
    """Return, for each of three or more classes, the sum of its pairs' values, negated where it is negative."""
    with single_threaded_blas() if values.size > _FEW_SCORES else nullcontext():  # its threads would hinder ours
        return np.asarray((_incidence(class_count, dtype) @ values.astype(dtype, copy=False).T).T)


@lru_cache(_CACHED_CLASS_COUNTS)
def _incidence(class_count: int, dtype: type) -> Matrix:
    """Return a matrix with a row for each class: 1 at the pairs whose positive side it is, and -1 at its others."""
    against = pairs_of(class_count).against
    signs: Array = np.where(np.arange(class_count - 1) < np.arange(class_count)[:, None], -1, 1).astype(dtype)
    index_type = sp.get_index_dtype(maxval=against.size)
    starts = (class_count - 1) * np.arange(class_count + 1, dtype=index_type)
    matrix = sp.csr_array((signs.ravel(), against.ravel().astype(index_type), starts))
    return matrix.toarray() if class_count <= _FEW_CLASSES else matrix
