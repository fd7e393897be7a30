"""Choosing the method. Each gets as much work as the next would cost, so no choice is far wrong."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, slices
from hullgap.backends.cpu.backend import CpuBackend
from hullgap.backends.cpu.gram import Expansion, Gram, KernelGram, LinearGram, TiledGram
from hullgap.backends.cpu.smo import Optimiser, Rule
from hullgap.backends.devices import gram_on
from hullgap.backends.protocol import Backend, Snapshot, Variables
from hullgap.backends.rows import Frame
from hullgap.backends.threads import OutOfTime, cluster_is_active, on_cluster, single_threaded_blas
from hullgap.backends.typical import spread_sample
from hullgap.geometry.reduced import lowest_weights
from hullgap.kernels import Kernel
from hullgap.results import Status
from hullgap.solvers import rescue
from hullgap.solvers.blocks import Decomposition, block_size, needs_float64
from hullgap.solvers.meeting import shows_a_shared_point
from hullgap.solvers.optimality import assess, assess_batch
from hullgap.solvers.problem import Batch, Method, Problem, Settings, Solution, Solutions

_SMALL = 2048  # weights in a problem that one compiled call can take whole
_BRIEF, _BRIEF_ROWS = 8192, 192
_LONGEST_CALL = 2e8  # work between two looks at Ctrl-C and the clock
FIRST_LOOK = 1e8  # work after which a block solve is first looked at
_LEAST_BLOCK_WORK = 8000  # per row, of a block solve that goes well
_SAMPLE_STEP = 6
SLOW = 10  # steps per row, beyond which a block solve is going badly
_STREAMS = 8  # problems side by side on a GPU, where the SMO of each keeps only one multiprocessor busy
_RETRIES = 3  # of SMO at a tighter tolerance, when the violation is small enough and the gap is not
_TIGHTER = 1 / 8
_LEAST_GRACE, _GRACE = 0.25, 0.25  # seconds, and share of the time allowed, that assessing a cut solve may take
_LEVEL_ROWS = 64  # of each group, from which the levels are estimated when there is no time for more
ENDED = (Status.OPTIMAL, Status.OUT_OF_ITERATIONS, Status.OUT_OF_TIME)


def solve(gram: Gram, batch: Batch, settings: Settings, start: Floats | None = None) -> Solutions:
    """Solve every problem of the batch, from the weights ``start`` if there are any."""
    solutions = Solutions.unsolved(batch, batch.feasible(start))
    spent = np.zeros(len(batch))
    if isinstance(gram, TiledGram) and settings.method == Method.SMO:
        largest = int(batch.sizes.max())
        _solve_small(gram, batch, np.arange(len(batch)), _LONGEST_CALL, largest, settings, solutions)
    elif isinstance(gram, TiledGram) and settings.method is None:
        is_small = batch.sizes <= min(_SMALL, math.sqrt(settings.memory / 8))
        if is_small.any():
            largest = int(batch.sizes[is_small].max())
            spent[is_small] = work = min(rescue.interior_work(gram, largest, settings), _LONGEST_CALL)
            _solve_small(gram, batch, np.flatnonzero(is_small), work, largest, settings, solutions)
        # Classes that lie well apart need so few kernel rows that one round of blocks would cost more.
        is_brief = ~is_small & (batch.sizes <= _BRIEF)
        is_wide = isinstance(gram, LinearGram) and gram.X.shape[1] > _SMALL  # its rounds need no kernel rows
        if is_brief.any() and not is_wide and gram.value_work() < 4 and settings.memory >= 16 * _BRIEF * _BRIEF_ROWS:
            is_brief &= np.add.reduceat(solutions.weights != 0, batch.starts[:-1]) <= 2
            if is_brief.any():
                work = 4 * _BRIEF_ROWS * float(batch.sizes[is_brief].max())
                _solve_small(gram, batch, np.flatnonzero(is_brief), work, _BRIEF_ROWS, settings, solutions)
    left = [index for index, status in enumerate(solutions.statuses) if status is None]
    if not left:
        return solutions

    if len(left) > 1 and isinstance(gram, KernelGram) and cluster_is_active():
        _solve_on_cluster(gram, batch, left, settings, solutions)
        return solutions

    team, own = settings.team.part(), settings
    if gram.is_on_gpu:
        team = settings.team.part(_STREAMS)
    elif len(left) >= 2 * settings.team.size > 2 and isinstance(gram, TiledGram):
        team = settings.team
        own = replace(settings, team=team.part(), memory=settings.memory / min(team.size, 4))

    def finish(index: int) -> None:
        steps, weights = int(solutions.steps[index]), solutions.weights[batch.span(index)]
        is_cold = start is None and not steps
        solution = solve_one(gram, batch[index], own.after(steps), weights, spent[index], is_cold)
        solutions.put(index, batch.span(index), replace(solution, steps=steps + solution.steps))

    left.sort(key=lambda index: -batch.sizes[index])
    with single_threaded_blas():
        team.run(finish, left)
    return solutions


def _solve_on_cluster(gram: KernelGram, batch: Batch, left: list[int], settings: Settings, out: Solutions) -> None:
    tasks = []
    for index in left:
        problem, own = batch[index], replace(settings.after(int(out.steps[index])), watch=None)
        tasks.append((gram.kernel, gram.X[problem.variables.rows], gram.frame, problem, own, settings.seconds_left()))
    for index, solution in zip(left, on_cluster(_solve_apart, tasks), strict=True):
        out.put(index, batch.span(index), replace(solution, steps=int(out.steps[index]) + solution.steps))


def _solve_apart(
    kernel: Kernel, X: Matrix, frame: Frame, problem: Problem, settings: Settings, seconds: float
) -> Solution:
    """``X`` holds the problem's own rows. Machines do not share a clock, so the time left comes along."""
    problem = replace(problem, variables=problem.variables._replace(rows=np.arange(problem.size)))
    with single_threaded_blas():
        settings = replace(settings, deadline=math.inf).within(seconds)
        return solve_one(gram_on(settings.device, kernel, X, frame), problem, settings, problem.feasible())


def _solve_small(
    gram: TiledGram, batch: Batch, chosen: Ints, budget: float, rows: int, settings: Settings, out: Solutions
) -> None:
    """SMO on whole problems, each with a ``budget`` of work and of kernel ``rows``."""
    gradient, tol = np.zeros(len(out.weights)), settings.tol
    for attempt in range(_RETRIES + 1):
        rule = Rule(0.9 * tol * _TIGHTER**attempt, settings.max_steps, budget, 0.0, gram.noise, batch.scale_free)
        chosen = _run_smo(gram, batch, chosen, rule, rows, settings, (out.weights, gradient, out.steps))
        if not len(chosen):
            return
        limits = [settings.limit_reached(steps) for steps in out.steps[chosen].tolist()]
        part, places = batch.take(chosen)
        weights = out.weights[places]
        masses = np.add.reduceat(np.abs(weights) * gram.scales[part.variables.rows], part.starts[:-1])
        noise = gram.noise_of(part.variables.rows, np.repeat(masses, part.sizes))
        snapshot = Snapshot(part.variables, weights, gradient[places], noise, offset=gram.offset)
        assessment = assess_batch(part, snapshot, gram.definite)
        converged = assessment.converged(tol) & ~assessment.hulls_meet
        if any(limits):
            assessment = assessment.where(converged, assess_batch(part, snapshot, gram.definite, is_last=True))
        is_over = converged | np.array([limit is not None for limit in limits])
        out.levels[chosen], out.gap[chosen] = assessment.levels, assessment.gap
        out.squared_norm[chosen] = assessment.squared_norm
        out.factor[chosen] = np.where(is_over, assessment.factor, 1.0)
        out.weights[places] = weights * np.repeat(out.factor[chosen], part.sizes)
        for index, is_optimal, limit in zip(chosen.tolist(), converged.tolist(), limits, strict=True):
            out.statuses[index] = Status.OPTIMAL if is_optimal else limit
        is_near = (assessment.violation <= 2 * tol) & (assessment.violation > assessment.noise)
        chosen = chosen[is_near & ~is_over]
        if not len(chosen):
            return


def _run_smo(
    gram: TiledGram,
    batch: Batch,
    chosen: Ints,
    rule: Rule,
    rows: int,
    settings: Settings,
    state: tuple[Floats, Floats, Ints],
) -> Ints:
    """Share the chosen problems out among the threads, and return those that there was time for."""
    largest = int(batch.sizes[chosen].max())
    likely_work = largest * rows * (gram.value_work() + 1) / 2
    is_shared = len(chosen) * likely_work > 3e5 and len(chosen) > 1
    per_call = -(-len(chosen) // (4 * settings.team.size)) if is_shared else len(chosen)
    per_call = min(per_call, int(2 * _LONGEST_CALL / rule.max_work))
    spare: list[Optimiser] = []
    was_run = np.zeros(len(batch), bool)

    def run(part: Ints) -> None:
        is_late = settings.limit_reached(0) == Status.OUT_OF_TIME
        if is_late and largest > 4 * _LEVEL_ROWS and batch.scale_free:  # even the first gradient would take long
            return
        try:
            optimiser = spare.pop()
        except IndexError:
            optimiser = Optimiser(largest, batch.totals.shape[1], rows)
        own = rule._replace(max_steps=0) if is_late else rule
        optimiser.solve_each(gram, batch.variables, batch.starts, part, state, own)
        was_run[part] = True
        spare.append(optimiser)

    threads = min(settings.team.size, max(int(settings.memory / (8 * largest * rows)), 1)) if is_shared else 1
    settings.team.part(threads).run(run, [chosen[part] for part in slices(len(chosen), per_call)])
    return np.flatnonzero(was_run)


def _informed_start(gram: Gram, problem: Problem, settings: Settings, weights: Floats) -> Floats:
    """Reduced hulls start with many weights at their caps. A sample's solution tells which rows should have them."""
    variables = problem.variables
    if np.count_nonzero(weights) < _SMALL // 2 or isinstance(gram, LinearGram):
        return weights
    sample, widths = variables.take(slice(None, None, _SAMPLE_STEP)), variables.upper - variables.lower
    shares = np.bincount(sample.groups, widths[::_SAMPLE_STEP], 2) / np.bincount(variables.groups, widths)
    if shares.min() < 0.5 / _SAMPLE_STEP:
        return weights
    lower, upper = sample.lower / shares[sample.groups], sample.upper / shares[sample.groups]
    sample = Variables(sample.rows.copy(), sample.linear.copy(), lower, upper, sample.groups.copy())
    rough = replace(settings, tol=0.05, method=None, watch=None, max_steps=min(settings.max_steps, SLOW * len(lower)))
    found = solve(gram, replace(problem, variables=sample).as_batch(), rough).weights
    scores = gram.sums(variables.rows, Expansion(gram, sample.rows[found != 0], found[found != 0]), settings.team)
    informed = np.zeros(problem.size)
    for group, total in enumerate(problem.totals):
        mine = variables.groups == group
        informed[mine] = total * lowest_weights(scores[mine] * np.sign(total), widths[mine] / abs(total))
    at_cap = np.abs(informed) > (1 - 1e-12) * widths
    return problem.feasible(np.where(at_cap, variables.lower + variables.upper, informed))


def solve_one(
    gram: Gram, problem: Problem, settings: Settings, weights: Floats, spent: float = 0.0, is_cold: bool = False
) -> Solution:
    """Solve from ``weights``, into which SMO has already put the work ``spent``, within the limits."""
    grace = max(_LEAST_GRACE, _GRACE * settings.seconds_left())
    attempt = _Attempt(gram, problem, replace(settings, team=settings.team.until(settings.deadline + grace)), weights)
    try:
        solution = attempt.run(spent, is_cold)
    except OutOfTime:
        return _unassessed(gram, problem, settings, attempt.latest_weights(), attempt.steps)
    if solution.status == Status.HULLS_MEET and not shows_a_shared_point(gram, problem, solution.weights):
        return replace(solution, status=Status.STALLED)
    return solution


class _Attempt:
    """Blocks while they go well, with help when they do not, until the interior-point method is cheaper."""

    def __init__(self, gram: Gram, problem: Problem, settings: Settings, weights: Floats) -> None:
        self._gram, self._problem, self._settings, self._weights = gram, problem, settings, weights
        self._blocks: Decomposition | None = None
        self._earlier_steps = 0  # before the present blocks

    @property
    def steps(self) -> int:
        return self._earlier_steps + (self._blocks.steps if self._blocks else 0)

    def latest_weights(self) -> Floats:
        return self._blocks.weights() if self._blocks else self._weights

    def run(self, spent: float, is_cold: bool) -> Solution:
        gram, problem, settings = self._gram, self._problem, self._settings
        wants_help = settings.method in (Method.LOW_RANK, Method.FREE_ROWS)
        allowance = math.inf if wants_help else rescue.whole_work(gram, problem, settings) / 2
        wants_whole = settings.method in (Method.INTERIOR_IN_FEATURES, Method.INTERIOR_IN_KERNEL)
        is_cheap = 2 * allowance <= max(spent, _LEAST_BLOCK_WORK * problem.size)
        if is_cheap or (wants_whole and math.isfinite(allowance)):
            whole = _solve_whole(gram, problem, settings, 0, lambda: self._start_blocks(self._weights).stop())
            return self._with_last_resort(whole)
        if is_cold and problem.scale_free:
            self._weights = _informed_start(gram, problem, settings, self._weights)
        blocks, helpers = self._start_blocks(self._weights), rescue.Helpers(gram, problem)
        budget = min(FIRST_LOOK, allowance - spent) if gram.definite else math.inf
        while True:
            ended = blocks.run(blocks.work if wants_help and gram.definite else budget)
            work = spent + blocks.work
            if ended and (ended.status in ENDED or not gram.definite):
                return replace(ended, steps=self.steps)
            if math.isfinite(allowance) and (ended or work >= allowance):
                whole = _solve_whole(gram, problem, settings, self.steps, blocks.stop, blocks.weights())
                return self._with_last_resort(whole)
            budget, better = min(1.5 * blocks.work, allowance - spent), None
            is_stalled = ended is not None and ended.status == Status.STALLED
            is_slow = ended is None and self.steps > SLOW * problem.size
            if (is_stalled or is_slow or wants_help) and settings.method != Method.BLOCKS:
                better = helpers.improve(blocks, math.inf if ended or wants_help else work, settings.after(self.steps))
            wants_help = False
            if better:
                self._earlier_steps, self._blocks = self.steps + better.steps, None
                spent, budget = work, FIRST_LOOK
                blocks = self._start_blocks(better.weights, exact=True)
            elif ended:
                return replace(ended, steps=self.steps)

    def _with_last_resort(self, whole: Solution) -> Solution:
        """A user's matrix can be indefinite by a little noise, which stops a factorisation but not SMO."""
        if whole.status != Status.STALLED or self._gram.kernel is not None:
            return whole
        weights = self.latest_weights()
        self._earlier_steps, self._blocks = whole.steps, None
        ended = self._start_blocks(weights).run()
        assert ended is not None
        is_better = ended.status == Status.OPTIMAL or ended.gap < whole.gap
        return replace(ended if is_better else whole, steps=self.steps, status=ended.status)

    def _start_blocks(self, weights: Floats, exact: bool = False) -> Decomposition:
        self._weights = weights
        self._blocks = _decomposition(self._gram, self._problem, self._settings.after(self.steps), weights, exact)
        return self._blocks


def _unassessed(gram: Gram, problem: Problem, settings: Settings, weights: Floats, steps: int) -> Solution:
    """Return weights that there is no time to assess, with the levels of a few rows and an infinite gap."""
    variables, used = problem.variables, np.flatnonzero(weights)
    sides = [np.flatnonzero(variables.groups == group) for group in range(len(problem.totals))]
    places = np.concatenate([spread_sample(side, _LEVEL_ROWS) for side in sides])
    sample = variables.take(places)
    scores = gram.sums(sample.rows, Expansion(gram, variables.rows[used], weights[used]), settings.team)
    estimate = assess(problem, Snapshot(sample, weights[places], sample.linear - scores, np.zeros(len(places))), False)
    squared_norm = float(estimate.squared_norm[0]) * problem.size / len(places)
    gap = math.inf if gram.definite else math.nan
    return Solution(weights.copy(), estimate.levels[0], squared_norm, gap, steps, Status.OUT_OF_TIME)


def _solve_whole(
    gram: Gram,
    problem: Problem,
    settings: Settings,
    steps: int,
    so_far: Callable[[], Solution],
    guess: Floats | None = None,
) -> Solution:
    """The interior-point method starts afresh, so if it is cut short the earlier weights may be better."""
    best = second = rescue.solve_whole(gram, problem, settings.after(steps), guess)
    if second.status not in (Status.OPTIMAL, Status.HULLS_MEET):
        first = so_far()
        is_witness = first.status == Status.HULLS_MEET and shows_a_shared_point(gram, problem, first.weights)
        if first.status == Status.OPTIMAL or is_witness:
            best = first
        elif first.gap < second.gap:
            best = replace(first, status=second.status)
    return replace(best, steps=steps + second.steps)


def _decomposition(
    gram: Gram, problem: Problem, settings: Settings, weights: Floats, exact: bool = False
) -> Decomposition:
    exact |= needs_float64(
        gram.fast_noise * float(np.linalg.norm(weights * gram.scales[problem.variables.rows])),
        problem.scale_free,
        settings,
    )
    kind: Callable[..., Backend] = CpuBackend
    if gram.is_on_gpu:
        from hullgap.backends.cuda.backend import CudaBackend

        kind = CudaBackend
    backend = kind(gram, problem.variables, len(problem.totals), weights, exact, block_size(settings), settings.team)
    return Decomposition(backend, problem, settings, gram.definite)
