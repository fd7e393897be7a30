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
from hullgap.backends.protocol import Backend, Variables
from hullgap.backends.rows import Frame
from hullgap.backends.threads import cluster_is_active, on_cluster, single_threaded_blas
from hullgap.geometry.reduced import lowest_weights
from hullgap.kernels import Kernel
from hullgap.results import Status
from hullgap.solvers import rescue
from hullgap.solvers.blocks import Decomposition, block_size, needs_float64
from hullgap.solvers.optimality import assess_batch
from hullgap.solvers.problem import Batch, Problem, Settings, Solution, Solutions

_SMALL = 2048  # weights in a problem that one compiled call can take whole
_BRIEF, _BRIEF_ROWS = 8192, 192
_LONGEST_CALL = 2e8  # work between two looks at Ctrl-C and the clock
FIRST_LOOK = 1e8  # work after which a block solve is first looked at
_LEAST_BLOCK_WORK = 8000  # per row, of a block solve that goes well
_SAMPLE_STEP = 6
SLOW = 10  # steps per row, beyond which a block solve is going badly
_STREAMS = 8  # problems side by side on a GPU, where the SMO of each keeps only one multiprocessor busy
ENDED = (Status.OPTIMAL, Status.OUT_OF_ITERATIONS, Status.OUT_OF_TIME)


def solve(gram: Gram, batch: Batch, settings: Settings, start: Floats | None = None) -> Solutions:
    """Solve every problem of the batch, from the weights ``start`` if there are any."""
    solutions = Solutions.unsolved(batch, batch.feasible(start))
    spent = np.zeros(len(batch))
    if isinstance(gram, TiledGram):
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
        if start is None and batch.scale_free and not steps:
            weights = _informed_start(gram, batch[index], own, weights)
        solution = solve_one(gram, batch[index], own.after(steps), weights, spent[index])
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
    largest, gradient = int(batch.sizes[chosen].max()), np.zeros(len(out.weights))
    rule = Rule(0.9 * settings.tol, settings.max_steps, budget, 0.0, gram.noise, batch.scale_free)
    likely_work = largest * rows * (gram.value_work() + 1) / 2
    is_shared = len(chosen) * likely_work > 3e5 and len(chosen) > 1
    per_call = -(-len(chosen) // (4 * settings.team.size)) if is_shared else len(chosen)
    per_call = min(per_call, int(2 * _LONGEST_CALL / budget))
    spare: list[Optimiser] = []

    def run(part: Ints) -> None:
        try:
            optimiser = spare.pop()
        except IndexError:
            optimiser = Optimiser(largest, batch.totals.shape[1], rows)
        own = rule._replace(max_steps=0) if settings.limit_reached(0) else rule
        optimiser.solve_each(gram, batch.variables, batch.starts, part, (out.weights, gradient, out.steps), own)
        spare.append(optimiser)

    threads = min(settings.team.size, max(int(settings.memory / (8 * largest * rows)), 1)) if is_shared else 1
    settings.team.part(threads).run(run, [chosen[part] for part in slices(len(chosen), per_call)])
    noise = gram.noise * np.add.reduceat(np.abs(out.weights), batch.starts[:-1])
    assessment = assess_batch(batch, out.weights, gradient, noise, gram.definite)
    out.levels[chosen], out.gap[chosen] = assessment.levels[chosen], assessment.gap[chosen]
    out.squared_norm[chosen] = assessment.squared_norm[chosen]
    converged = assessment.converged(settings.tol) & ~assessment.hulls_meet
    for index in chosen.tolist():
        out.statuses[index] = Status.OPTIMAL if converged[index] else settings.limit_reached(out.steps[index])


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
    rough = replace(settings, tol=0.05, watch=None, max_steps=min(settings.max_steps, SLOW * len(lower)))
    found = solve(gram, replace(problem, variables=sample).as_batch(), rough).weights
    scores = gram.sums(variables.rows, Expansion(gram, sample.rows[found != 0], found[found != 0]), settings.team)
    informed = np.zeros(problem.size)
    for group, total in enumerate(problem.totals):
        mine = variables.groups == group
        informed[mine] = total * lowest_weights(scores[mine] * np.sign(total), widths[mine] / abs(total))
    at_cap = np.abs(informed) > (1 - 1e-12) * widths
    return problem.feasible(np.where(at_cap, variables.lower + variables.upper, informed))


def solve_one(gram: Gram, problem: Problem, settings: Settings, weights: Floats, spent: float = 0.0) -> Solution:
    """Blocks while they go well, with help when they do not, until the interior-point method is cheaper.

    ``spent`` is the work that SMO has already put into ``weights``.
    """
    allowance = rescue.whole_work(gram, problem, settings) / 2
    if 2 * allowance <= max(spent, _LEAST_BLOCK_WORK * problem.size):
        return _solve_whole(gram, problem, settings, 0, lambda: _decomposition(gram, problem, settings, weights).stop())
    blocks, helpers = _decomposition(gram, problem, settings, weights), rescue.Helpers(gram, problem)
    steps, budget = 0, min(FIRST_LOOK, allowance - spent) if gram.definite else math.inf
    while True:
        ended = blocks.run(budget)
        taken, work = steps + blocks.steps, spent + blocks.work
        if ended and (ended.status in ENDED or not gram.definite):
            return replace(ended, steps=taken)
        if math.isfinite(allowance) and (ended or work >= allowance):
            return _solve_whole(gram, problem, settings, taken, blocks.stop, blocks.weights())
        budget, better = min(1.5 * blocks.work, allowance - spent), None
        if (ended.status == Status.STALLED) if ended else taken > SLOW * problem.size:
            better = helpers.improve(blocks, math.inf if ended else work, settings.after(taken))
        if better:
            steps, spent, budget = taken + better.steps, work, FIRST_LOOK
            blocks = _decomposition(gram, problem, settings.after(steps), better.weights, True)
        elif ended:
            return replace(ended, steps=taken)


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
        if first.status in (Status.OPTIMAL, Status.HULLS_MEET):
            best = first
        elif first.gap < second.gap:
            best = replace(first, status=second.status)
    return replace(best, steps=steps + second.steps)


def _decomposition(
    gram: Gram, problem: Problem, settings: Settings, weights: Floats, exact: bool = False
) -> Decomposition:
    exact |= needs_float64(gram.fast_noise * float(np.linalg.norm(weights)), problem.scale_free, settings)
    kind: Callable[..., Backend] = CpuBackend
    if gram.is_on_gpu:
        from hullgap.backends.cuda.backend import CudaBackend

        kind = CudaBackend
    backend = kind(gram, problem.variables, len(problem.totals), weights, exact, block_size(settings), settings.team)
    return Decomposition(backend, problem, settings, gram.definite)
