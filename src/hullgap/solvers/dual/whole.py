"""SMO on whole problems: many in one compiled call, each with its kernel rows kept as they are needed.

Wide rows and many pairs begin in float32. Most are then proved by the bounds on that gradient. Float64 goes on with
the others, and takes up only the variables that those bounds leave in doubt.
"""

import math
from contextlib import closing
from typing import NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints, Mask
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.typical import spread_sample
from hullgap.native.smo import NO_LIMIT, StopRule
from hullgap.native.threads import cluster_is_active
from hullgap.native.whole import Float32Solve, Problems, Stage, State
from hullgap.results import Status
from hullgap.solvers.dual.direct import least_direct_work
from hullgap.solvers.dual.float32_solves import float32_solve_for, has_expensive_values, in_doubt
from hullgap.solvers.dual.optimality import GAP_PER_TOL, Snapshot, assess_batch
from hullgap.solvers.dual.pace import run_paced
from hullgap.solvers.dual.problem import Batch
from hullgap.solvers.dual.solution import Solutions
from hullgap.solvers.dual.store import plan_store
from hullgap.solvers.settings import Method, Settings

SMALL = 2048  # variables in a problem whose whole matrix may be kept
SMALL_IF_EXPENSIVE = 4096  # the same, where kernel values cost far more than SMO's steps
LEAST_KEPT_SHARE = 1 / 12  # of a larger one's expensive kernel rows, for which there must be room
LEAST_FLOAT64_SHARE = 1 / 3  # the same in float64, where running out of room wastes far more

# Classes that lie well apart need so few kernel rows that one round of blocks would cost more. So a larger problem
# gets a short trial with a few rows, if those are cheap and it starts from almost no variables.
TRIAL_SIZE = 8192
_TRIAL_ROWS = 192
_TRIAL_VALUE_WORK = 4.0
_TRIAL_SUPPORT = 2

LEAST_FREE_SHARE = 0.25  # of a large problem's first support vectors; with fewer, blocks compute each row about once
DENSE_SUPPORT = 0.35  # share of support vectors, from which a pair computes all its kernel values at once
MOSTLY_IN_DOUBT = 0.7  # share of the variables, from which float64 takes up all, so that pairs can share values again

_INNER_TOL = 0.9  # of the tolerance, which leaves room for the gradient to be summed afresh
_FLOAT32_TOL = 0.3  # the same in float32, which leaves room for the bounds
_LEAST_FLOAT32_TOL = 1e-5  # the values' own errors are about that large, so further steps would gain nothing
_RETRIES = 3  # at a tighter tolerance, when the violation is small enough and the gap is not
_TIGHTER, _TIGHTEST = 1 / 8, 1e-3
_GAP_ROOM = 1 / 4  # of the gap allowed, at which a retry aims
_PATIENCE = 1.0  # times the work of its kernel values, after which a problem's steps are better left to blocks
_LARGE_STEP_SHARE = 0.1  # of a call's work, that the steps of a large problem may cost in any case
_QUICK_SIZE = 256  # variables whose first gradient is worth computing even when the time is up
_MAX_PILOTS = 8  # problems that are solved first, to see how many kernel rows the others will need
_PROBLEMS_PER_TWO_PILOTS = 64
_MAX_PILOT_SHARE = 1 / 4
_PILOT_TIME = 4  # times their share of the time, since the others will go faster
_BYTES = 8  # of a kernel value
_FLOAT32_BYTES = 4


class _Limits(NamedTuple):
    """What SMO may spend on one problem."""

    most_rows: int
    max_work: float
    free_step_work: float = math.inf  # beyond this, the steps must not cost much more than the kernel values
    least_free_share: float = 0.0


def solve_small(matrix: KernelMatrix, batch: Batch, settings: Settings, out: Solutions) -> Floats:
    """Improve the problems that suit SMO, give a status to those that end, and return the work spent on each."""
    spent = np.zeros(len(batch))
    if not (matrix.has_smo and settings.allows(Method.SMO)):
        return spent
    sizes, is_expensive = batch.sizes, has_expensive_values(matrix)
    small: float = SMALL_IF_EXPENSIVE if is_expensive or matrix.is_looked_up else SMALL
    if not is_expensive:
        small = min(small, math.sqrt(settings.memory / _BYTES))
    is_tried = _has_room(matrix, batch, settings) if is_expensive else sizes <= small
    is_tried |= settings.method == Method.SMO
    squares = np.square(sizes, dtype=np.float64)
    unsolved = squares.sum()
    for group in (is_tried & (sizes <= small), is_tried & (sizes > small)):  # apart, so that the small share threads
        if not group.any():
            continue
        limits = _limits_for(matrix, sizes[group], small, settings)
        own_settings = settings.with_share_of_time(squares[group].sum() / unsolved)
        unsolved -= squares[group].sum()
        _solve(matrix, batch, np.flatnonzero(group), limits, own_settings, out)
        step_work = out.steps[group] * (costs.STEP_BASE_WORK + sizes[group] * costs.STEP_WORK)
        spent[group] = step_work if is_expensive else limits.max_work

    if is_tried.all():
        return spent

    gets_trial = ~is_tried & (sizes <= TRIAL_SIZE)
    if gets_trial.any() and _trial_is_cheap(matrix, settings):
        gets_trial &= batch.for_each_problem(1.0 * (out.dual != 0)) <= _TRIAL_SUPPORT
        if gets_trial.any():
            work = _TRIAL_VALUE_WORK * _TRIAL_ROWS * float(sizes[gets_trial].max())
            _solve(matrix, batch, np.flatnonzero(gets_trial), _Limits(_TRIAL_ROWS, work), settings, out)
    return spent


def _limits_for(matrix: KernelMatrix, sizes: Ints, small: float, settings: Settings) -> _Limits:
    """Return the limits for problems of these sizes, which are all above ``small`` or all within it."""
    largest = int(sizes.max())
    direct_work = least_direct_work(matrix, largest, settings)
    work = min(direct_work, costs.LONGEST_CALL)
    if not has_expensive_values(matrix):
        return _Limits(NO_LIMIT, work)
    max_work = direct_work + largest**2 * matrix.value_work()  # every other method would compute the values too
    if largest <= small:
        return _Limits(NO_LIMIT, max_work, work)
    shares_nothing = len(sizes) == 1
    return _Limits(NO_LIMIT, max_work, _LARGE_STEP_SHARE * work, LEAST_FREE_SHARE if shares_nothing else 0.0)


def _has_room(matrix: KernelMatrix, batch: Batch, settings: Settings) -> Mask:
    """Return which problems of expensive values have room for enough kernel rows, and no faster place to go."""
    counts = batch.row_counts
    is_float64 = counts.max() > SMALL and matrix.float32_bounds is None
    least_bytes = LEAST_FLOAT64_SHARE * _BYTES if is_float64 else LEAST_KEPT_SHARE * _FLOAT32_BYTES
    has_room = least_bytes * np.square(counts, dtype=np.float64) <= settings.memory
    if counts.max() > SMALL_IF_EXPENSIVE and (matrix.is_on_gpu or cluster_is_active()):
        has_room &= counts <= SMALL_IF_EXPENSIVE
    return np.asarray(has_room)


def _trial_is_cheap(matrix: KernelMatrix, settings: Settings) -> bool:
    offer = matrix.feature_offer
    rounds_are_cheaper = matrix.has_cheap_sums and offer is not None and offer.width > SMALL
    fits_in_memory = settings.memory >= 2 * _BYTES * TRIAL_SIZE * _TRIAL_ROWS
    return fits_in_memory and not rounds_are_cheaper and matrix.value_work() < _TRIAL_VALUE_WORK


def _solve(
    matrix: KernelMatrix, batch: Batch, chosen: Ints, limits: _Limits, settings: Settings, out: Solutions
) -> None:
    """Run SMO on the chosen problems within the limits, and store the results of those that end."""
    state = State.starting_at(out.dual, out.steps)
    is_trial = limits.most_rows < NO_LIMIT
    float32_solve = None if is_trial else float32_solve_for(matrix, batch, chosen, settings.tol)
    tol = settings.tol * _INNER_TOL
    for retry in range(_RETRIES + 1):
        if float32_solve is None:
            _run(matrix, batch, chosen, limits, tol, settings, state)
        elif retry == 0:
            _run(
                matrix,
                batch,
                chosen,
                limits,
                max(_FLOAT32_TOL * settings.tol, _LEAST_FLOAT32_TOL),
                settings,
                state,
                float32_solve,
            )
        else:
            _run_where_in_doubt(matrix, batch, chosen, limits, tol, settings, state, out)
        chosen = chosen[state.stages[chosen] == Stage.SOLVED.value]
        if len(chosen):
            chosen = _conclude(matrix, batch, chosen, state, settings, out, float32_solve is not None and retry == 0)
        if not len(chosen):
            return
        is_rough = float32_solve is not None and retry == 0
        tol *= _TIGHTER if is_rough else _tightening(out.gap[chosen], settings.tol)


def _tightening(gaps: Floats, tol: float) -> float:
    """Return the factor on SMO's tolerance that should close these gaps. Under a high cap they go as the violation."""
    return min(_TIGHTER, max(_TIGHTEST, _GAP_ROOM * GAP_PER_TOL * tol / np.fmax.reduce(gaps, initial=tol)))


def _run(
    matrix: KernelMatrix,
    batch: Batch,
    chosen: Ints,
    limits: _Limits,
    tol: float,
    settings: Settings,
    state: State,
    float32_solve: Float32Solve | None = None,
) -> None:
    """Run SMO to that tolerance, in calls that are short enough for Ctrl-C and the clock."""
    smo, is_expensive = float32_solve.smo if float32_solve else matrix.smo(), has_expensive_values(matrix)
    assert smo is not None
    largest = int(batch.sizes[chosen].max())
    rule = StopRule(
        tol * batch.form.unit,
        # So that it stops where rounding hides any progress.
        noise=matrix.float32_value_noise / math.sqrt(largest) if float32_solve else matrix.noise,
        scale_free=batch.form.scale_free,
        max_steps=settings.max_steps,
        max_work=limits.max_work,
        free_step_work=limits.free_step_work,
        patience=_PATIENCE,
        least_free_share=limits.least_free_share,
        is_sparing=is_expensive or float32_solve is not None,
    )
    plan = plan_store(smo, batch, chosen, limits.most_rows, settings)
    state.stages[chosen] = Stage.WAITING
    with closing(Problems(float32_solve or smo, batch.checked, state, plan)) as problems:
        waiting = chosen
        if plan.shelves is not None:
            waiting, rule = _after_pilots(problems, batch, rule, settings)
        if math.isfinite(settings.deadline) and len(waiting) > 1:
            waiting = run_paced(problems, batch, waiting, rule, settings)
        while len(waiting):
            settings.team.check_time()
            if settings.limit_reached(0) == Status.OUT_OF_TIME:
                if batch.form.scale_free and largest > _QUICK_SIZE:
                    return
                rule = rule._replace(max_steps=0, needs_most_rows=False)
            waiting = problems.solve_some(waiting, rule)


def _after_pilots(problems: Problems, batch: Batch, rule: StopRule, settings: Settings) -> tuple[Ints, StopRule]:
    """Solve a few problems, and return the others with their rule.

    Where many rows are support vectors, it is cheaper to compute all the values across two classes, once for both.
    """
    chosen, dual = problems.plan.problems, problems.state.dual
    count = 2 * (len(chosen) // _PROBLEMS_PER_TWO_PILOTS + 1)  # even, so that two lanes end together
    waiting = pilots = spread_sample(chosen, min(count, _MAX_PILOTS, math.ceil(_MAX_PILOT_SHARE * len(chosen)))).copy()
    pilot_settings = settings.with_share_of_time(_PILOT_TIME * len(pilots) / len(chosen))
    while len(waiting) and not pilot_settings.limit_reached(0):
        waiting = problems.solve_some(waiting, rule)
    support = sum(np.count_nonzero(dual[batch.span(pilot)]) for pilot in pilots.tolist())
    needs_most_rows = bool(support > DENSE_SUPPORT * batch.sizes[pilots].sum())
    others = np.setdiff1d(chosen, pilots, assume_unique=True)
    return np.concatenate([waiting, others]), rule._replace(needs_most_rows=needs_most_rows)


def _run_where_in_doubt(
    matrix: KernelMatrix,
    batch: Batch,
    chosen: Ints,
    limits: _Limits,
    tol: float,
    settings: Settings,
    state: State,
    out: Solutions,
) -> None:
    """Do as `_run` in float64, without the variables that are zero and far from violating.

    Those add nothing to any gradient. Their own stays as it is, and its bound grows with how far the others move.
    """
    part, places = batch.take(chosen)
    places = np.arange(len(state.dual))[places]
    own = State(state.dual[places], state.gradient[places], state.error[places], *state[3:])
    is_kept = in_doubt(part, own, out.biases[chosen])
    counts = part.for_each_problem(is_kept.astype(np.int64))
    if np.mean(is_kept) > MOSTLY_IN_DOUBT or not counts.all():
        _run(matrix, batch, chosen, limits, tol, settings, state)
        return

    kept = places[is_kept]
    smaller = Batch(batch.variables.take(kept), np.r_[0, counts.cumsum()], part.totals, part.form, part.constants)
    solved = State.starting_at(state.dual[kept], state.steps[chosen])
    _run(matrix, smaller, np.arange(len(chosen)), limits, tol, settings, solved)

    noise = _noise_of(matrix, smaller, np.abs(solved.dual) + np.abs(state.dual[kept]))
    rounding = 2 * smaller.for_each_problem(noise * np.abs(solved.dual - state.dual[kept]))
    moves = np.sqrt(np.abs(solved.squared_moves) + rounding)
    state.error[places] += matrix.reach * part.for_each_variable(moves)
    state.dual[kept], state.gradient[kept], state.error[kept] = solved.dual, solved.gradient, 0.0
    state.steps[chosen], state.stages[chosen] = solved.steps, solved.stages


def _noise_of(matrix: KernelMatrix, batch: Batch, dual: Floats) -> Floats:
    """Return the likely rounding error of each float64 gradient."""
    masses = batch.for_each_problem(np.abs(dual) * matrix.scales[batch.variables.rows])
    return matrix.noise_of(batch.variables.rows, batch.for_each_variable(masses))


def _conclude(
    matrix: KernelMatrix, batch: Batch, chosen: Ints, state: State, settings: Settings, out: Solutions, is_rough: bool
) -> Ints:
    """Store the results of the chosen problems that have ended, and return those that are worth another run.

    If ``is_rough``, their last run was in float32.
    """
    part, places = batch.take(chosen)
    dual, error = out.dual[places], state.error[places]
    noise = _noise_of(matrix, part, dual)
    if matrix.has_cheap_sums and has_expensive_values(matrix):
        # A plane is summed row after row, and a value column after column, so their roundings add up at random.
        noise *= part.for_each_variable(np.sqrt(part.sizes, dtype=np.float64))
    snapshot = Snapshot(part.variables, dual, state.gradient[places], noise, error, matrix.model_offset)

    assessment = assess_batch(part, snapshot, matrix.definite, settings.team)
    is_optimal = assessment.converged(settings.tol) & ~assessment.hulls_meet
    statuses = dict.fromkeys(chosen[is_optimal].tolist(), Status.OPTIMAL)
    has_ended, may_gain = is_optimal, ~is_optimal
    if len(statuses) < len(chosen):
        largest_errors = np.maximum.reduceat(error, part.starts[:-1])
        is_stretched = assessment.factor != 1  # which trades the gap for a violation
        is_near = (is_stretched | (assessment.violation <= 2 * settings.tol)) & (
            assessment.violation > assessment.noise
        )
        may_gain &= is_near | is_rough | (largest_errors != 0)
        can_be_cut = ~is_optimal & np.isfinite(largest_errors)
        limits = {index: settings.limit_reached(out.steps[index]) for index in chosen[can_be_cut].tolist()}
        statuses |= {index: limit for index, limit in limits.items() if limit}
        has_ended = np.isin(chosen, list(statuses))
        if (is_cut := has_ended & ~is_optimal).any():
            last = assess_batch(part, snapshot, matrix.definite, settings.team, is_last=True)
            assessment = last.where(is_cut, assessment)

    factors = np.where(has_ended, assessment.factor, 1.0)
    if np.count_nonzero(factors != 1):
        out.dual[places] = dual * part.for_each_variable(factors)
    out.factor[chosen] = factors
    out.biases[chosen] = assessment.biases / np.where(has_ended, 1.0, assessment.factor)[:, None]
    out.gap[chosen] = assessment.gap
    out.squared_norm[chosen] = assessment.squared_norm
    for index, status in statuses.items():
        out.statuses[index] = status
    return chosen[may_gain & ~has_ended]
