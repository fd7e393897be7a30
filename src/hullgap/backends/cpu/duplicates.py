"""Finding identical rows, in an order that depends on their values alone."""

import numpy as np

from hullgap.arrays import Array, Ints, Mask, Matrix, read_only
from hullgap.backends.compiling import compiled
from hullgap.backends.rows import plain_rows

_MIX_A, _MIX_B = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_HALF, _NEGATIVE_ZERO = np.uint64(32), np.uint64(1 << 63)


def sort_identical(X: Matrix, chosen: Ints, labels: Ints) -> tuple[Ints, Mask]:
    """Order the ``chosen`` rows by label and then by content; mark each that differs from the one before.

    The order looks random, yet is the same for dense and sparse rows, however they were shuffled.
    """
    rows = plain_rows(X)
    content = read_only(rows.values.view(np.uint64)), rows.columns, rows.starts, rows.width
    keys = np.empty(len(chosen), np.uint64)
    _hash(*content, chosen, keys)
    label_bits = np.uint64(max(int(labels.max()).bit_length(), 1))
    keys = (keys >> label_bits) | (labels[chosen].astype(np.uint64) << (np.uint64(64) - label_bits))
    order = np.argsort(keys)
    keys = keys[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = keys[1:] != keys[:-1]
    if is_new.all():
        return chosen[order], is_new
    # Equal rows keep the order they came in; a sort by run and position is faster than a stable one.
    ordered = np.sort(np.cumsum(is_new) * X.shape[0] + chosen[order]) % X.shape[0]
    _mark_collisions(rows.values, rows.columns, rows.starts, rows.width, ordered, is_new)
    return ordered, is_new


@compiled
def _hash(bits: Array, columns: Array, starts: Ints, width: int, chosen: Ints, keys: Array) -> None:
    sparse = len(starts) > 0
    for place in range(len(chosen)):
        row, key = chosen[place], np.uint64(0)
        first, end = (starts[row], starts[row + 1]) if sparse else (row * width, (row + 1) * width)
        for entry in range(first, end):
            value = bits[np.uint64(entry)]
            column = np.uint64(columns[np.uint64(entry)]) if sparse else np.uint64(entry - first)
            mixed = (value ^ (value >> _HALF)) * _MIX_A + column
            mixed = (mixed ^ (mixed >> _HALF)) * _MIX_B
            key += mixed ^ (mixed >> _HALF) if value | _NEGATIVE_ZERO != _NEGATIVE_ZERO else np.uint64(0)
        keys[place] = key * _MIX_A


@compiled
def _mark_collisions(values: Array, columns: Array, starts: Ints, width: int, ordered: Ints, is_new: Mask) -> None:
    sparse = len(starts) > 0
    for place in range(1, len(ordered)):
        if is_new[place]:
            continue
        row, other = ordered[place], ordered[place - 1]
        mine, theirs = (starts[row], starts[other]) if sparse else (row * width, other * width)
        length = starts[row + 1] - mine if sparse else width
        differs = sparse and length != starts[other + 1] - theirs
        for k in range(0 if differs else length):
            differs |= values[mine + k] != values[theirs + k]
            differs |= sparse and columns[mine + k] != columns[theirs + k]
        is_new[place] = differs
