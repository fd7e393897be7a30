"""Between LIBSVM's order and signs for pairs of classes, and ours.

There a positive score always means the first of a pair, and the classes may come in any order. The change of
layout is the same in both directions, so each function serves reading and writing alike.
"""

import numpy as np

from hullgap.arrays import Floats, Ints


def score_sign(class_count: int) -> int:
    """Return the factor between LIBSVM's scores and ours, which with two classes are positive for the second."""
    return -1 if class_count == 2 else 1


def reordered_pairs(order: Ints) -> tuple[Ints, Floats]:
    """Return each new pair's place among the old ones, and -1 where the old has its classes the other way round.

    ``order`` has each new class's place among the old ones.
    """
    first, second = order[np.array(np.triu_indices(len(order), 1))]
    low = np.minimum(first, second)
    high = np.maximum(first, second)
    pairs_before_low = low * (2 * len(order) - low - 1) // 2
    return pairs_before_low + high - low - 1, np.where(first < second, 1.0, -1.0)


def reordered_dual_coef(old: Floats, lengths: Ints, order: Ints) -> tuple[Ints, Floats]:
    """Return the support vectors in the new order of the classes, and their coefficients in the new lines and signs."""
    labels = np.repeat(np.argsort(order), lengths)
    rows = np.argsort(labels, kind="stable")
    own = labels[rows]
    lines = np.arange(len(order) - 1)[:, None]
    other = lines + (lines >= own)  # the class that each line is against
    old_lines = order[other] - (order[other] > order[own])
    flips = np.where((order[own] < order[other]) == (own < other), 1.0, -1.0)
    return rows, np.ascontiguousarray(old[rows, old_lines] * flips * score_sign(len(order)))
