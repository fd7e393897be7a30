"""How whole problems share ``cache_size``.

A class's own kernel values lie on a *shelf*, and serve all its pairs. A problem's other values lie in the *room* of
the *lane* that is solving it. Both fill as SMO asks for rows. Only the number of lanes depends on the threads, and no
result depends on that.
"""

import math

import numpy as np

from hullgap import costs
from hullgap.arrays import Ints
from hullgap.native.smo import Smo
from hullgap.native.whole import Shelves, StorePlan
from hullgap.solvers.dual.problem import Batch
from hullgap.solvers.settings import Method, Settings

MIN_SHELVED_WORK = 1.5  # of a kernel value; a cheaper one is computed again as fast as it is read from a shelf

_LINE_PADDING = 32  # the most numbers by which a line is longer than its rows
_LEAST_CROSS_SHARE = 3 / 4  # of a pair's values across its classes, that the shelves must leave room for


def plan_store(smo: Smo, batch: Batch, chosen: Ints, most_rows: int, settings: Settings) -> StorePlan:
    """Return the plan for the chosen problems, none of which may have more than ``most_rows`` kernel rows."""
    memory = math.inf if settings.method == Method.SMO else settings.memory
    capacity = memory / smo.rows.data.values.itemsize
    largest = int(batch.row_counts[chosen].max())
    line = largest + _LINE_PADDING
    room = float(min(most_rows, largest) * line)
    shelves = None
    if batch.parts is not None and len(chosen) > 1 and smo.rows.value_work >= MIN_SHELVED_WORK:
        own_sizes = batch.parts[chosen]
        cross = float((2 * own_sizes.prod(axis=1) + _LINE_PADDING * own_sizes.sum(axis=1)).max())
        shelves = _shelves_within(math.inf, batch, chosen)
        if _entries_of(shelves.sizes).sum() + _LEAST_CROSS_SHARE * cross <= capacity:
            line, room = int(own_sizes.max()) + _LINE_PADDING, cross
        else:
            line += _LINE_PADDING
            room = float(min(most_rows, largest) * line)
            shelves = _shelves_within(capacity - max(room, capacity / 2), batch, chosen)
        capacity -= _entries_of(shelves.sizes).sum()
    if room > capacity:
        most_rows, room = min(most_rows, int(capacity // line)), capacity
    lanes, threads = _lanes_and_threads(smo, len(chosen), largest * min(most_rows, largest), capacity / room, settings)
    threads = min(threads, smo.row_threads(largest, settings.team)) if threads > 1 else 1
    return StorePlan(chosen, most_rows, batch.has_twins, shelves, lanes, threads)


def _shelves_within(capacity: float, batch: Batch, chosen: Ints) -> Shelves:
    """Return shelves of at most so many numbers, for the classes with most pairs and then for the smallest."""
    assert batch.parts is not None
    sizes = batch.parts[chosen]
    first_variables = batch.starts[chosen, None] + sizes.cumsum(axis=1) - sizes
    first_rows = batch.variables.rows[first_variables].ravel()  # which tell the classes apart
    _, places, classes, pairs = np.unique(first_rows, return_index=True, return_inverse=True, return_counts=True)
    class_sizes = sizes.ravel()[places]
    order = np.lexsort((class_sizes, -pairs))
    shelved = order[_entries_of(class_sizes[order]).cumsum() <= capacity]

    shelf_of_class = np.full(len(class_sizes), len(shelved))
    shelf_of_class[shelved] = np.arange(len(shelved))
    of_class = np.full(batch.parts.shape, len(shelved))
    of_class[chosen] = shelf_of_class[classes].reshape(sizes.shape)
    return Shelves(batch.parts, of_class, class_sizes[shelved])


def _entries_of(class_sizes: Ints) -> Ints:
    return class_sizes * (class_sizes + _LINE_PADDING)


def _lanes_and_threads(smo: Smo, count: int, values: int, rooms: float, settings: Settings) -> tuple[int, int]:
    """Return how many problems to solve side by side, and the threads of each. The memory holds so many rooms.

    A lane keeps a thread busy all the time, while a problem's threads share only its kernel values. So all the threads
    go to one problem only if half of them or more would otherwise be idle.
    """
    likely_work = count * values * (smo.rows.value_work + costs.STEP_WORK) / 2
    threads = settings.team.threads_for(likely_work)
    lanes = int(min(threads, count, max(rooms, 1)))
    values_cost_most = smo.rows.value_work >= MIN_SHELVED_WORK
    if lanes == 1 or (values_cost_most and 2 * lanes <= threads):
        return 1, threads
    return lanes, 1
