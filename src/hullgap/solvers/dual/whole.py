"""SMO on whole problems: many in one compiled call, each with its kernel rows kept as they are needed."""

import math

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.typical import spread_sample
from hullgap.native.smo import Smo, StopRule
from hullgap.native.whole import Float32Solve, Problems, State
from hullgap.results import Status
from hullgap.solvers.dual.direct import least_direct_work
from hullgap.solvers.dual.float32_solves import MANY_PROBLEMS, float32_solve_for, has_expensive_values, squares_for
from hullgap.solvers.dual.optimality import Snapshot, assess_batch
from hullgap.solvers.dual.pace import run_paced
from hullgap.solvers.dual.problem import Batch
from hullgap.solvers.dual.solution import Solutions
from hullgap.solvers.settings import Method, Settings

SMALL = 2048  # variables in a problem whose whole matrix may be kept
SMALL_IF_EXPENSIVE = 4096  # the same, where kernel values cost far more than SMO's steps

# Classes that lie well apart need so few kernel rows that one round of blocks would cost more. So a larger problem
# gets a short trial with a few rows, if those are cheap and it starts from almost no variables.
TRIAL_SIZE = 8192
_TRIAL_ROWS = 192
_TRIAL_VALUE_WORK = 4.0
_TRIAL_SUPPORT = 2

_INNER_TOL = 0.9  # of the tolerance, which leaves room for the gradient to be summed afresh
_RETRIES = 3  # at a tighter tolerance, when the violation is small enough and the gap is not
_TIGHTER = 1 / 8
_QUICK_SIZE = 256  # variables whose first gradient is worth computing even when the time is up
_PILOTS = 8  # problems that are solved first, to see what sharing would save the others
_PILOT_TIME = 4  # times their share of the time, since the others will go faster
_BYTES = 8  # of a kernel value
_FLOAT32_BYTES = 4
_ALWAYS_SIDE_BY_SIDE = 2  # float32 solves, since few of them use all the memory that they may


def solve_small(matrix: KernelMatrix, batch: Batch, settings: Settings, out: Solutions) -> Floats:
    """Improve the problems that suit SMO, give a status to those that end, and return the work spent on each."""
    spent = np.zeros(len(batch))
    smo = matrix.smo()
    if smo is None or not settings.allows(Method.SMO):
        return spent
    sizes = batch.sizes
    small = SMALL_IF_EXPENSIVE if has_expensive_values(matrix) and math.isfinite(matrix.float32_noise) else SMALL
    is_small = (sizes <= min(small, math.sqrt(settings.memory / _BYTES))) | (settings.method == Method.SMO)
    if is_small.any():
        largest = int(sizes[is_small].max())
        spent[is_small] = work = min(least_direct_work(matrix, largest, settings), costs.LONGEST_CALL)
        squares = np.square(sizes, dtype=np.float64)
        own_settings = settings.with_share_of_time(squares[is_small].sum() / squares.sum())
        limits = StopRule(0.0, max_rows=largest, max_work=work)
        _solve(matrix, smo, batch, np.flatnonzero(is_small), limits, own_settings, out)

    if is_small.all():
        return spent

    gets_trial = ~is_small & (sizes <= TRIAL_SIZE)
    if gets_trial.any() and _trial_is_cheap(matrix, settings):
        gets_trial &= batch.for_each_problem(1.0 * (out.dual != 0)) <= _TRIAL_SUPPORT
        if gets_trial.any():
            work = _TRIAL_VALUE_WORK * _TRIAL_ROWS * float(sizes[gets_trial].max())
            _solve(
                matrix,
                smo,
                batch,
                np.flatnonzero(gets_trial),
                StopRule(0.0, max_rows=_TRIAL_ROWS, max_work=work),
                settings,
                out,
            )
    return spent


def _trial_is_cheap(matrix: KernelMatrix, settings: Settings) -> bool:
    offer = matrix.feature_offer
    rounds_are_cheaper = matrix.has_cheap_sums and offer is not None and offer.width > SMALL
    fits_in_memory = settings.memory >= 2 * _BYTES * TRIAL_SIZE * _TRIAL_ROWS
    return fits_in_memory and not rounds_are_cheaper and matrix.value_work() < _TRIAL_VALUE_WORK


def _solve(
    matrix: KernelMatrix, smo: Smo, batch: Batch, chosen: Ints, limits: StopRule, settings: Settings, out: Solutions
) -> None:
    """Run SMO on the chosen problems within the limits on rows and work, and store the results of those that end."""
    state = State(out.dual, np.zeros(len(out.dual)), np.zeros(len(out.dual)), out.steps)
    for retry in range(_RETRIES + 1):
        tolerance = _INNER_TOL * _TIGHTER**retry * settings.tol * batch.form.unit
        rule = limits._replace(
            tolerance=tolerance, noise=matrix.noise, scale_free=batch.form.scale_free, max_steps=settings.max_steps
        )
        float32_solve = float32_solve_for(matrix, batch, chosen, rule)
        if float32_solve and len(chosen) >= MANY_PROBLEMS and has_expensive_values(matrix):
            chosen = _run_sharing(smo, batch, chosen, rule, settings, state, float32_solve)
        else:
            chosen = _run(smo, batch, chosen, rule, settings, state, float32_solve)
        chosen = chosen[np.isfinite(state.error[batch.starts[chosen]])]
        if len(chosen):
            chosen = _conclude(matrix, batch, chosen, state, settings, out)
        if not len(chosen):
            return


def _run_sharing(
    smo: Smo, batch: Batch, chosen: Ints, rule: StopRule, settings: Settings, state: State, float32_solve: Float32Solve
) -> Ints:
    """Do as `_run`, after a few pilots have shown which kernel values are worth storing for the others."""
    pilots = spread_sample(chosen, _PILOTS).copy()
    others = np.setdiff1d(chosen, pilots)
    pilot_settings = settings.with_share_of_time(_PILOT_TIME * len(pilots) / len(chosen))
    pilots = _run(smo, batch, pilots, rule, pilot_settings, state, float32_solve)
    if pilot_settings.limit_reached(0) == Status.OUT_OF_TIME:  # then there is no time to store kernel blocks
        return _run(smo, batch, chosen, rule, settings, state, None)
    float32_solve = float32_solve._replace(
        squares=squares_for(float32_solve, batch, pilots, others, state.dual, settings)
    )
    return np.union1d(pilots, _run(smo, batch, others, rule, settings, state, float32_solve))


def _run(
    smo: Smo,
    batch: Batch,
    chosen: Ints,
    rule: StopRule,
    settings: Settings,
    state: State,
    float32_solve: Float32Solve | None,
) -> Ints:
    """Run SMO in calls that are short enough for Ctrl-C and the clock. Return the problems that there was time for."""
    largest = int(batch.sizes[chosen].max())
    values = largest * min(rule.max_rows, largest)
    likely_work = values * (smo.rows.value_work + costs.STEP_WORK) / 2
    threads = settings.team.threads_for(len(chosen) * likely_work)
    if len(chosen) == 1:
        threads = min(threads, smo.row_threads(largest, settings.team))
    else:
        threads = min(threads, _problems_in_memory(values, float32_solve, settings))

    problems, waiting = Problems(smo, batch.checked, state), chosen
    if math.isfinite(settings.deadline) and len(chosen) > 1:
        waiting = run_paced(problems, batch, chosen, rule, float32_solve, state, threads, settings)
    while len(waiting):
        settings.team.check_time()
        if settings.limit_reached(0) == Status.OUT_OF_TIME:
            if batch.form.scale_free and largest > _QUICK_SIZE:
                return np.setdiff1d(chosen, waiting)
            rule, float32_solve = rule._replace(max_steps=0), None
        waiting = problems.solve_some(waiting, rule, float32_solve, threads)
    return chosen


def _problems_in_memory(values: int, float32_solve: Float32Solve | None, settings: Settings) -> int:
    """Return how many problems have room at once, if each may compute that many kernel values."""
    if float32_solve is None:
        return max(int(settings.memory / (_BYTES * min(values, SMALL**2))), 1)
    room = settings.memory - (float32_solve.squares.byte_count if float32_solve.squares else 0)
    each = _FLOAT32_BYTES * values + _BYTES * min(values, SMALL**2)
    return max(int(room / each), min(_ALWAYS_SIDE_BY_SIDE, _problems_in_memory(values, None, settings)))


def _conclude(
    matrix: KernelMatrix, batch: Batch, chosen: Ints, state: State, settings: Settings, out: Solutions
) -> Ints:
    """Store the results of the chosen problems that have ended, and return those that need only a tighter tolerance."""
    part, places = batch.take(chosen)
    dual = out.dual[places]
    masses = part.for_each_problem(np.abs(dual) * matrix.scales[part.variables.rows])
    noise = matrix.noise_of(part.variables.rows, part.for_each_variable(masses))
    snapshot = Snapshot(part.variables, dual, state.gradient[places], noise, state.error[places], matrix.model_offset)

    assessment = assess_batch(part, snapshot, matrix.definite, settings.team)
    is_optimal = assessment.converged(settings.tol) & ~assessment.hulls_meet
    statuses = dict.fromkeys(chosen[is_optimal].tolist(), Status.OPTIMAL)
    has_ended = is_optimal
    if len(statuses) < len(chosen):
        limits = {index: settings.limit_reached(out.steps[index]) for index in chosen[~is_optimal].tolist()}
        statuses |= {index: limit for index, limit in limits.items() if limit}
        has_ended = np.isin(chosen, list(statuses))
        if (is_cut := has_ended & ~is_optimal).any():
            last = assess_batch(part, snapshot, matrix.definite, settings.team, is_last=True)
            assessment = last.where(is_cut, assessment)

    factors = np.where(has_ended, assessment.factor, 1.0)
    out.dual[places] = dual * part.for_each_variable(factors)
    out.factor[chosen] = factors
    out.biases[chosen] = assessment.biases
    out.gap[chosen] = assessment.gap
    out.squared_norm[chosen] = assessment.squared_norm
    for index, status in statuses.items():
        out.statuses[index] = status

    is_near = (assessment.violation <= 2 * settings.tol) & (assessment.violation > assessment.noise)
    return chosen[is_near & ~has_ended]
