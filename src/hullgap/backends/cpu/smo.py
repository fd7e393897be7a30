"""Sequential minimal optimisation of problems whose kernel matrix fits in memory.

Each step moves weight between two rows of a group: the one whose gradient is highest, and the
partner that gains most by a second-order estimate (Fan, Chen and Lin 2005). Groups take turns.
Rows of the matrix are computed, a few at a time, when they are first needed.
"""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import EPSILON, Floats, Ints
from hullgap.backends.compiling import compiled, helper
from hullgap.backends.cpu.gram import Gram, TiledGram
from hullgap.backends.cpu.lanes import at, if_greater, lane, larger, load, smaller, spread, store
from hullgap.backends.cpu.tiles import (
    CHUNK,
    Scratch,
    aligned_zeros,
    copy_tile,
    fill_tile,
    new_scratch,
    pack,
    unpack,
)
from hullgap.backends.protocol import Variables
from hullgap.backends.rows import TABLE_FORMULA, Formula, Rows, table_rows
from hullgap.backends.threads import Team

_LANES = 8
_MOST_AT_ONCE = 32  # rows of the matrix
_CRUMB = 1e-13  # a weight this near its bound, relative to the step, goes onto it
_BLOCK_FRACTION = 0.2  # of its first violation, at which a block's turn ends
_BLOCK_STEPS = 200_000  # between two looks at Ctrl-C
_NO_TILES = TABLE_FORMULA, table_rows(np.zeros((1, 1)), np.zeros(1, np.int64))


class Rule(NamedTuple):
    """Stop at a violation of ``tolerance``, ``fraction`` of the first one, or the rounding noise."""

    tolerance: float
    max_steps: int
    max_work: float = np.inf
    fraction: float = 0.0
    noise: float = 0.0  # per unit of the weights' mass
    scale_free: bool = False  # the tolerance is relative to half the distance between the groups' levels


class _Space(NamedTuple):
    """A problem's working copy, padded to whole vectors."""

    table: Floats
    slots: Ints  # where each row starts in the table, or -1
    gradient: Floats
    diagonal: Floats
    no_rise: Floats  # for each group in turn, 0 where a weight of that group can rise, else -inf
    no_fall: Floats  # likewise 0 or +inf
    levels: Floats
    urgency: Floats  # of the rows to be computed next
    wanted: Ints
    lane_numbers: Floats


def block_rule(goal: float, max_steps: int, is_whole: bool) -> Rule:
    """A block that is only part of the problem is not worth solving to the end."""
    return Rule(goal, min(max_steps, _BLOCK_STEPS), fraction=0.0 if is_whole else _BLOCK_FRACTION)


def step_work(size: int) -> float:
    return 60 + 0.6 * size


class Optimiser:
    """One thread's buffers, for problems of up to ``capacity`` weights. A solve ends if it needs more than ``rows``."""

    def __init__(self, capacity: int, groups: int, rows: int | None = None) -> None:
        stride = _padded(capacity)
        vectors = aligned_zeros((2 + 2 * groups) * stride, np.dtype(np.float64))
        table = np.empty((min(rows or capacity, capacity) + _MOST_AT_ONCE) * stride + _LANES)
        self._space = _Space(
            table[-table.__array_interface__["data"][0] % 64 // 8 :],
            np.empty(stride, np.int64),
            vectors[:stride],
            vectors[stride : 2 * stride],
            vectors[2 * stride : (2 + groups) * stride],
            vectors[(2 + groups) * stride :],
            np.zeros(groups),
            np.empty(_MOST_AT_ONCE),
            np.empty(_MOST_AT_ONCE, np.int64),
            np.arange(float(_LANES)),
        )

    def solve_each(
        self,
        gram: TiledGram,
        variables: Variables,
        starts: Ints,
        chosen: Ints,
        state: tuple[Floats, Floats, Ints],
        rule: Rule,
    ) -> None:
        """Improve the ``chosen`` problems. ``state`` is weights (in and out), gradient and steps (out)."""
        formula, rows = gram.tiles()
        costs = _Costs(least_curvature(gram), rows.value_work, _MOST_AT_ONCE // (1 if len(rows.starts) else 2))
        scratch = new_scratch(rows, formula)
        _solve_each(
            formula,
            rows,
            scratch,
            gram.diagonal,
            gram.scales,
            variables,
            starts,
            chosen,
            *state,
            rule,
            costs,
            self._space,
        )

    def solve_block(
        self, gram: Gram, block: Variables, weights: Floats, gradient: Floats, rule: Rule, team: Team, fast: bool
    ) -> int:
        """Improve ``weights`` in place from their known gradient, and return the number of steps."""
        size = len(weights)
        gram.fill(block.rows, block.rows, self._space.table[: size * _padded(size)].reshape(size, -1), team, fast)
        steps, costs = np.zeros(1, np.int64), _Costs(least_curvature(gram), 0.0, 0)
        state = weights, gradient.copy(), steps
        problem = block, np.array([0, size]), np.zeros(1, np.int64)
        formula, rows = _NO_TILES
        _solve_each(formula, rows, _NO_SCRATCH, gram.diagonal, gram.scales, *problem, *state, rule, costs, self._space)
        return int(steps[0])


class _Costs(NamedTuple):
    least_curvature: float
    value_work: float
    rows_at_once: int  # 0 if the table is already full and the gradient known


_NO_SCRATCH = new_scratch(_NO_TILES[1], TABLE_FORMULA)


def least_curvature(gram: Gram) -> float:
    return max(EPSILON * gram.typical_scale**2, 1e-290)


def _padded(size: int) -> int:
    """Whole vectors, and an odd number of them so that rows do not compete for cache sets."""
    return (-(-size // _LANES) | 1) * _LANES


@compiled
def _solve_each(
    formula: Formula,
    rows: Rows,
    scratch: Scratch,
    diagonal: Floats,
    scales: Floats,
    variables: Variables,
    starts: Ints,
    chosen: Ints,
    weights: Floats,
    gradient: Floats,
    steps: Ints,
    rule: Rule,
    costs: _Costs,
    space: _Space,
) -> None:
    lower, upper, table, groups = variables.lower, variables.upper, space.table, len(space.levels)
    for problem in chosen:
        first, size = starts[problem], starts[problem + 1] - starts[problem]
        stride = (-(-size // _LANES) | 1) * _LANES
        _load(space, diagonal, variables, weights, gradient, first, size, stride, costs.rows_at_once > 0)
        mass = 0.0
        for place in range(first, first + size):
            mass += abs(weights[place]) * scales[variables.rows[place]]
        unapplied = 0 if costs.rows_at_once else size  # starting weights from here on are not in the gradient
        filled = group = settled = taken = row_i = row_j = count = 0
        step = work = entry = 0.0
        while True:
            if count:  # compute the rows wanted
                for member in range(count):
                    scratch.members[member] = variables.rows[first + space.wanted[member]]
                    space.slots[space.wanted[member]] = (filled + member) * stride
                pack(rows, formula, count, scratch)
                for column in range(0, size, CHUNK):
                    length = CHUNK if column + CHUNK < size else size - column
                    fill_tile(rows, rows, formula, variables.rows, first + column, length, count, scratch)
                    copy_tile(scratch, count, length, table, filled * stride + column, stride)
                unpack(rows, count, scratch)
                for member in range(count):
                    weight = weights[first + space.wanted[member]]
                    if weight != 0:  # only a starting weight can be there before its row
                        for k in range(0, stride, _LANES):
                            row = load(table, (filled + member) * stride + k)
                            store(space.gradient, k, load(space.gradient, k) - row * weight)
                work += count * size * costs.value_work
                filled, count = filled + count, 0
            while unapplied < size and count < costs.rows_at_once:
                if weights[first + unapplied] != 0:
                    space.wanted[count] = unapplied
                    count += 1
                unapplied += 1
            if count:
                continue

            i, highest, lowest = _step_and_survey(space, stride, group, row_i, row_j, step)
            step, violation = 0.0, highest - lowest
            level = highest if lowest == np.inf else lowest if highest == -np.inf else (highest + lowest) / 2
            space.levels[group] = level
            if taken < groups and violation > entry:
                entry = violation
            unit = abs(space.levels[groups - 1] - space.levels[0]) / 2 if rule.scale_free else 1.0
            if not (violation > rule.tolerance * unit and violation > rule.noise * mass + rule.fraction * entry):
                settled, group = settled + 1, (group + 1) % groups
                if settled == 2 * groups - 1:  # a second look, once every level is known
                    break
                continue
            if (
                steps[problem] + taken >= rule.max_steps
                or work > rule.max_work
                or (filled + costs.rows_at_once) * stride > len(table)
            ):
                break
            j, curvature = i, 1.0
            if space.slots[i] >= 0:
                j, curvature = _best_partner(space, stride, group, i, costs.least_curvature)
            if space.slots[j] < 0:
                count = _most_urgent(space, variables.groups, first, size, stride, j, costs.rows_at_once)
                continue

            row_i, row_j = space.slots[i], space.slots[j]
            old_i, old_j = weights[first + i], weights[first + j]
            room_i, room_j = upper[first + i] - old_i, old_j - lower[first + j]
            step = (highest - space.gradient[j]) / curvature
            step = room_i if room_i < step else step
            step = room_j if room_j < step else step
            new_i = upper[first + i] if room_i - step <= _CRUMB * step else old_i + step
            new_j = lower[first + j] if room_j - step <= _CRUMB * step else old_j - step
            weights[first + i], weights[first + j] = new_i, new_j
            mass += (abs(new_i) - abs(old_i)) * scales[variables.rows[first + i]]
            mass += (abs(new_j) - abs(old_j)) * scales[variables.rows[first + j]]
            for k in (group * stride + i, group * stride + j):
                place = first + k - group * stride
                space.no_rise[k] = 0.0 if weights[place] < upper[place] else -np.inf
                space.no_fall[k] = 0.0 if weights[place] > lower[place] else np.inf
            settled, group, taken, work = 0, (group + 1) % groups, taken + 1, work + 60 + 0.6 * size
        steps[problem] += taken
        if costs.rows_at_once:  # afresh, since a weight that a far row once had leaves its rounding behind
            for k in range(size):
                gradient[first + k] = variables.linear[first + k]
            for source in range(size):
                weight, slot = weights[first + source], space.slots[source]
                for k in range(size if weight != 0 else 0):
                    gradient[np.uint64(first + k)] -= weight * at(table, slot + k)


@helper
def _load(
    space: _Space,
    diagonal: Floats,
    variables: Variables,
    weights: Floats,
    gradient: Floats,
    first: int,
    size: int,
    stride: int,
    afresh: bool,
) -> None:
    """Copy a problem into the working space."""
    for k in range(len(space.levels) * stride):
        space.no_rise[k], space.no_fall[k], space.levels[k // stride] = -np.inf, np.inf, 0.0
    for k in range(size):
        place, weight = first + k, weights[first + k]
        space.slots[k] = -1 if afresh else k * stride
        space.gradient[k] = variables.linear[place] if afresh else gradient[place]
        space.diagonal[k] = diagonal[variables.rows[place]]
        if weight < variables.upper[place]:
            space.no_rise[variables.groups[place] * stride + k] = 0.0
        if weight > variables.lower[place]:
            space.no_fall[variables.groups[place] * stride + k] = 0.0
        if afresh:
            space.table[k] = 0.0  # the first survey reads it, with a step of zero


@helper
def _step_and_survey(
    space: _Space, stride: int, group: int, row_i: int, row_j: int, step: float
) -> tuple[int, float, float]:
    """Apply the last step to the gradient; find the group's highest riser and lowest faller."""
    gradient, table = space.gradient, space.table
    highest, lowest = spread(gradient, -np.inf), spread(gradient, np.inf)
    where = places = load(space.lane_numbers, 0)
    for k in range(0, stride, _LANES):
        values = load(gradient, k) - (load(table, row_i + k) - load(table, row_j + k)) * step
        store(gradient, k, values)
        rising = values + load(space.no_rise, group * stride + k)
        where = if_greater(rising, highest, places, where)
        highest = larger(rising, highest)
        lowest = smaller(values + load(space.no_fall, group * stride + k), lowest)
        places += float(_LANES)
    best, least = 0, lane(lowest, 0)
    for k in range(1, _LANES):
        best = k if lane(highest, k) > lane(highest, best) else best
        least = lane(lowest, k) if lane(lowest, k) < least else least
    return int(lane(where, best)), lane(highest, best), least


@helper
def _best_partner(space: _Space, stride: int, group: int, i: int, least_curvature: float) -> tuple[int, float]:
    gradient, table, row = space.gradient, space.table, space.slots[i]
    zero, top = spread(gradient, 0.0), spread(gradient, at(gradient, i))
    own, gains = at(space.diagonal, i), zero
    where = places = load(space.lane_numbers, 0)
    for k in range(0, stride, _LANES):
        slope = larger(top - (load(gradient, k) + load(space.no_fall, group * stride + k)), zero)
        curvatures = larger(load(space.diagonal, k) + own + load(table, row + k) * -2.0, least_curvature)
        gain = slope / curvatures * slope
        where = if_greater(gain, gains, places, where)
        gains = larger(gain, gains)
        places += float(_LANES)
    best = 0
    for k in range(1, _LANES):
        best = k if lane(gains, k) > lane(gains, best) else best
    j = int(lane(where, best)) if lane(gains, best) > 0 else i
    curvature = own + at(space.diagonal, j) - 2 * at(table, row + j)
    return j, max(curvature, least_curvature, EPSILON * (abs(own) + abs(at(space.diagonal, j))))


@helper
def _most_urgent(space: _Space, groups: Ints, first: int, size: int, stride: int, needed: int, most: int) -> int:
    """List row ``needed``, then the worst violators that have no row yet. Return how many."""
    urgency, wanted = space.urgency, space.wanted
    urgency[0], wanted[0] = np.inf, needed
    count = 1
    for k in range(size):
        group = at(groups, first + k)
        excess = at(space.gradient, k) - at(space.levels, group)
        rising = excess + at(space.no_rise, group * stride + k)
        falling = -excess - at(space.no_fall, group * stride + k)
        score = rising if rising > falling else falling
        if (count < most or score > at(urgency, most - 1)) and at(space.slots, k) < 0 and k != needed:
            count += count < most
            place = count - 1
            while urgency[place - 1] < score:
                urgency[place], wanted[place] = urgency[place - 1], wanted[place - 1]
                place -= 1
            urgency[place], wanted[place] = score, k
    return count
