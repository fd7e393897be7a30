"""What each piece of work costs, for every device. Methods are chosen by comparing these.

Work is counted, never timed, so that a fit repeats exactly. Its unit is about a nanosecond of one core, which
``python -m benchmarks prices`` checks by timing each main piece alone. A method gets as much work as the next would
cost, so a price that is off by a factor of two loses little.
"""

import math

# Kernel values
TERM_WORK = 1 / 40  # one product of a float32 inner product
PROFILE_TERMS = 12  # the exponential and the sum, in such products
SPARSE_TERM_FACTOR = 1.5
DIVISION_TERMS = 6  # a term that has a division, in such products
FLOAT64_FACTOR = 2.4
LOOKUP_WORK = 3.0  # one value of a precomputed matrix
FUNCTION_WORK = 20.0  # one value of a user's function
MIRROR_WORK = 2.5  # copying one value across the diagonal
MIN_TANGENT_VALUE_WORK = 2.0  # of a float32 value, from which a tighter bound costs less than float64 would
ENTRY_WORK = 1.0  # hashing, centring or copying one entry of a row
LINE_WORK = 0.05  # adding one value to one more sum
LINEAR_SUM_VALUES = 10  # a sum through the explicit vector, in kernel values
GPU_CORES = 64  # CPU cores that one GPU is assumed to equal; not measured

# SMO and its rounds
STEP_BASE_WORK = 60.0
STEP_WORK = 0.6  # more, for each variable of the problem or the block
ROUND_WORK = 1e5
SUMMARY_WORK = 6.0  # for each active variable, with the selection
TAKE_UP_WORK = 30.0  # copying a variable into a new active set, or back
GPU_STEP_WORK = 2e3  # not measured
GPU_ROUND_WORK = 3e5  # not measured
CLUSTER_ROUND_WORK = 3e6
ASSESSMENT_WORK = 15.0  # for each variable
MIN_BLOCK_WORK = 8000  # for each variable, of a block solve that goes well

_FACE_WORK = 2e6  # Newton's method on the free variables, however few
_FACE_ENTRY_WORK = 12  # more, for each entry of their matrix

# Threads and calls
MIN_PARALLEL_WORK = 3e5  # that is worth waking a thread for
MIN_PARALLEL_ROWS_WORK = 2e4  # the same within a round, where the threads are awake
LONGEST_CALL = 2e8  # for each thread, between two checks for Ctrl-C and of the clock

# The interior-point method
NEWTON_STEPS = 25  # of a typical solve
FLOPS = 35  # of dense linear algebra, in one unit of work
WIDEST_CLUSTER_FEATURES = 1000  # beyond which sending the normal equations outweighs the rounds that they save
_NEWTON_STEP_WORK = 3e5  # whatever the size
_BARRIER_WORK = 80  # for each variable in each step
_DENSE_ENTRY_WORK = 4  # for the few products with the features in each step
_SPARSE_ENTRY_WORK = 8
_MATRIX_ENTRY_WORK = 6  # for copying, scaling and multiplying a kernel matrix
_NORMAL_ENTRY_WORK = 10  # the same for the normal equations of sparse rows

# The linear machines
LINEAR_NEWTON_STEPS = 8  # that read all the rows, in a typical solve
KINKED_NEWTON_STEPS = 30  # of a small problem, to the last digits
SMOOTH_NEWTON_STEPS = 4
LINEAR_STEP_BASE_WORK = 7e4  # the Python of one step
SWEEP_PASSES = 4  # products with the rows that one sweep costs, since it reads them out of order and writes
_DESIGN_ROW_WORK = 4.0
_DESIGN_DENSE_WORK = 0.4  # for each entry
_DESIGN_SPARSE_WORK = 1.0

# Shapley values, for each row, background row, support vector and column
PRODUCT_GAME_WORK = 2.5
POWER_GAME_WORK = 12.0

# Landmarks, and forecasts
_LANDMARK_PASSES = 20  # over the rows and the landmarks, in float32's terms
_LANDMARK_ROWS_PER_SQUARE = 4  # one row in this many enters a Hessian
_ROUGH_FITS = 3  # a fit to the default tolerance costs this many rough ones
TYPICAL_PASSES = 4  # of an exact solve, over the rows and the support vectors
WORK_PER_SECOND = 1e9  # of one core


def value_work(terms: float, is_float32: bool) -> float:
    """Return the work of one kernel value whose measure has that many dense terms."""
    return (PROFILE_TERMS + terms) * TERM_WORK * (1.0 if is_float32 else FLOAT64_FACTOR)


def block_work(size: int, steps: int, rows_computed: int, value_work: float) -> float:
    """Return the work of solving a block of that size."""
    return steps * (STEP_BASE_WORK + size * STEP_WORK) + rows_computed * size * value_work


def cholesky_work(order: int) -> float:
    return order**3 / 3 / FLOPS


def face_work(free: int, value_work: float) -> float:
    """Return the work of Newton's method on that many free variables. An inverse costs three factorisations."""
    return _FACE_WORK + (value_work + _FACE_ENTRY_WORK) * free**2 + 3 * cholesky_work(free)


def interior_work_in_kernel(size: int) -> float:
    """Return the work of a whole interior-point solve that factorises the kernel matrix."""
    return NEWTON_STEPS * (_NEWTON_STEP_WORK + _MATRIX_ENTRY_WORK * size**2 + cholesky_work(size))


def interior_work_in_features(size: int, width: int) -> float:
    """Return the same in dense features. More columns than rows are first reduced to a basis of the rows."""
    reduction = size**2 * width if width > size else 0
    width = min(width, size)
    per_row = _BARRIER_WORK + _DENSE_ENTRY_WORK * width + width**2 / FLOPS
    return reduction + NEWTON_STEPS * (_NEWTON_STEP_WORK + size * per_row + cholesky_work(width))


def interior_work_in_sparse_features(size: int, width: int, entries_per_row: float) -> float:
    """Return the same in sparse features."""
    per_row = _BARRIER_WORK + _SPARSE_ENTRY_WORK * entries_per_row + entries_per_row**2 / 2
    return NEWTON_STEPS * (_NEWTON_STEP_WORK + size * per_row + normal_equations_work(width))


def normal_equations_work(width: int) -> float:
    """Return the work of copying, scaling and factorising a square matrix."""
    return cholesky_work(width) + _NORMAL_ENTRY_WORK * width**2


def design_pass_work(count: int, entries: int, is_sparse: bool) -> float:
    """Return the work of one product of a linear machine's rows with a vector."""
    return count * _DESIGN_ROW_WORK + entries * (_DESIGN_SPARSE_WORK if is_sparse else _DESIGN_DENSE_WORK)


def landmark_fit_work(count: float, rank: int, value_work: float) -> float:
    """Return the work of a fit of that many rows on the span of so many landmarks, to the default tolerance."""
    rough_fit = count * rank * (_LANDMARK_PASSES * value_work + 2 * rank / FLOPS / _LANDMARK_ROWS_PER_SQUARE)
    return _ROUGH_FITS * rough_fit + NEWTON_STEPS * normal_equations_work(rank)


def choosing_work(pool_size: int, rank: int) -> float:
    """Return the work of choosing so many landmarks from a pool of rows."""
    return 2 * pool_size * rank**2 / FLOPS


def affordable_rank(size: int, work: float) -> float:
    """Return about how many features an interior-point solve can have for that much work."""
    return math.sqrt(work * FLOPS / (NEWTON_STEPS * size))
