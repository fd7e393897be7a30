"""Finding identical rows, in an order that depends on their values alone."""

import numpy as np

from hullgap.arrays import Ints, Mask, Matrix
from hullgap.native.rows import RowData


def sort_identical(X: Matrix, chosen: Ints, labels: Ints, threads: int = 1) -> tuple[Ints, Mask]:
    """Order the ``chosen`` rows by label and then by content; mark each that differs from the one before.

    The order looks random, yet is the same for dense and sparse rows, however they were shuffled.
    """
    rows = RowData.of(X)
    keys = rows.hashes(chosen, threads)
    label_bits = np.uint64(max(int(labels.max()).bit_length(), 1))
    keys = (keys >> label_bits) | (labels[chosen].astype(np.uint64) << (np.uint64(64) - label_bits))
    order = keys.argsort()
    keys = keys[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = keys[1:] != keys[:-1]
    if is_new.all():
        return chosen[order], is_new
    # Equal rows keep the order they came in; a sort by run and position is faster than a stable one.
    ordered = np.sort(np.cumsum(is_new) * X.shape[0] + chosen[order]) % X.shape[0]
    rows.mark_different(ordered, is_new, threads)
    return ordered, is_new
