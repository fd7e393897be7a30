"""Linear regression where a few targets lie very far from the rest, as codes for a missing value do.

Beside their loss any model has a small relative gap, and the other rows' loss may be lost in rounding. But under the
plain loss a target's gradient is the same however far off it is. So it can be moved nearer without changing the
optimum, as long as the model does not come near it.
"""

from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.results import Status
from hullgap.solvers.primal.linear.problem import PrimalDual
from hullgap.solvers.primal.linear.row_loss import PlaneProblem
from hullgap.solvers.primal.linear.schedule import LinearSolution, Preferences, solve_linear
from hullgap.solvers.settings import Settings

_FAR = 1e4  # times the size of a typical target


def solve_with_targets_in_reach(
    problem: PlaneProblem, start: PrimalDual | None, preferences: Preferences, settings: Settings
) -> LinearSolution:
    """Return the solution of a regression. Its objective and its gap hold for the targets where they really lie."""
    sizes = np.abs(problem.targets)
    reach, steps = first_reach(problem.targets, problem.unit, problem.epsilon), 0
    while problem.has_kinks and sizes.max() > reach:
        moved = replace(problem, targets=problem.targets.clip(-reach, reach))
        solution = solve_linear(moved, start, preferences, settings.after(steps))
        steps += solution.steps
        unclocked = replace(problem, design=problem.stored.with_team(settings.team.until(np.inf)))
        judged, stays_clear = _judged(unclocked, moved, solution._replace(steps=steps))
        is_cut_short = solution.status in (Status.OUT_OF_TIME, Status.OUT_OF_ITERATIONS)
        if is_cut_short or (stays_clear and (judged.gap <= settings.tol or solution.status == Status.STALLED)):
            return judged
        reach *= _FAR
    solution = solve_linear(problem, start, preferences, settings.after(steps))
    return solution._replace(steps=steps + solution.steps)


def first_reach(targets: Floats, unit: float, epsilon: float) -> float:
    """Return the size beyond which a target is moved, to begin with."""
    return _FAR * (float(np.median(np.abs(targets))) + unit + epsilon)


def _judged(problem: PlaneProblem, moved: PlaneProblem, solution: LinearSolution) -> tuple[LinearSolution, bool]:
    """Return the solution with the worse of its two gaps, and whether it keeps far from every moved target."""
    weights, duals = solution.point
    scores = problem.design.times(weights)
    objective, excess = problem.evaluate(solution.point, problem.targets - scores, problem.neg_gradient(duals))
    is_moved = moved.targets != problem.targets
    stays_clear = bool((scores[is_moved] / moved.targets[is_moved] < 1 / 2).all())
    return solution._replace(objective=objective, gap=max(solution.gap, min(excess / objective, 1.0))), stays_clear
