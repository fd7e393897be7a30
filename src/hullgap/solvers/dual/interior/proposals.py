"""Crossover: leaving the central path for a basic solution.

Near its end, each step proposes a basic solution. The assessment that judges every other method judges these too,
and the first that passes, or else the best, is the answer.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, Protocol

import numpy as np

from hullgap.arrays import Floats
from hullgap.results import Status
from hullgap.solvers.dual.interior.mehrotra import CentralPath, Iterate, follow
from hullgap.solvers.dual.optimality import Assessment
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Progress, Settings

_LOOSEST_TOL = 1e-3  # a looser tolerance does not leave the path any earlier
_CROSSOVER_SHARE = 1e-3  # of the tolerance
_PATIENCE = 8  # proposals in a row that are no better than the best
_VANISHED = 1e-14  # of a typical squared length: a squared distance that is rounding
_STEPS_BETWEEN_CHECKS = 3  # for a shared point, once the distance has vanished

# When no proposal passes, the best basic solution is weighed against the interior point.
_BASIC_WORTH = 1e3  # times the gap: a basic solution has fewer support vectors, which is worth some accuracy
_GOOD_ENOUGH = 1e-3  # a gap at which a stalled solve always takes the basic solution
_USEFUL = 1e-2  # a gap above which it takes the interior point, which is never worse than w = 0


class Proposal(NamedTuple):
    """Feasible variables with their assessment, and with their plane if they are solved in features."""

    assessment: Assessment
    dual: Floats
    coef: Floats | None = None

    @property
    def flaw(self) -> float:
        """The gap, or the violation if there is no gap. It is infinite unless everything is finite."""
        flaw = float(self.assessment.gap[0])
        if math.isnan(flaw):
            flaw = float(self.assessment.violation[0])
        is_finite = math.isfinite(flaw) and np.isfinite(self.dual).all()
        return flaw if is_finite else math.inf

    def solution(self, steps: int, status: Status) -> Solution:
        return self.assessment.solution(self.dual, steps, status, self.coef)


class Proposer(Protocol):
    """A path, and the answers that can be read from where it stands."""

    @property
    def path(self) -> CentralPath: ...

    def basic_proposals(self, iterate: Iterate) -> Iterator[Proposal]:
        """Yield the basic solutions that the last prediction points to, the likeliest first."""

    def interior_proposal(self) -> Proposal:
        """Return the interior point itself, assessed as a model that no step will follow."""


def crossover_gap(settings: Settings) -> float:
    """Return the gap from which a path is worth leaving for a basic solution."""
    return min(settings.tol, _LOOSEST_TOL) * _CROSSOVER_SHARE


def has_vanished(iterate: Iterate, problem: Problem, typical_value: float) -> bool:
    """Return whether the distance between two hulls is down to rounding. The start, ``w = 0``, does not count."""
    rounding = _VANISHED * typical_value * float(np.abs(problem.totals).sum()) ** 2
    return problem.scale_free and iterate.steps > 0 and iterate.objective <= rounding


def report(settings: Settings, steps: int, iterate: Iterate) -> None:
    """Tell whoever watches the solve how far the path has come."""
    if settings.watch:
        settings.watch(Progress(steps, min(iterate.gap, 1.0)))


def best_along(proposer: Proposer, problem: Problem, settings: Settings, typical_value: float) -> Solution:
    """Follow the path, and return the first proposal that ends the solve, or else the best."""
    best: Proposal | None = None
    limit: Status | None = None
    steps = failures = 0
    for iterate in follow(proposer.path):
        steps = iterate.steps
        report(settings, steps, iterate)
        is_near_end = iterate.gap < crossover_gap(settings)
        may_meet = steps % _STEPS_BETWEEN_CHECKS == 0 and has_vanished(iterate, problem, typical_value)
        if is_near_end:
            failures += 1
        if is_near_end or may_meet or iterate.is_last:
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                for proposal in proposer.basic_proposals(iterate):
                    verdict = proposal.assessment.verdict(settings.tol)
                    if verdict in (Status.OPTIMAL, Status.HULLS_MEET):
                        return proposal.solution(steps, verdict)
                    if best is None or proposal.flaw < best.flaw:
                        best = proposal
                        failures = 0
        limit = settings.limit_reached(steps)
        if limit or failures > _PATIENCE:
            break

    with np.errstate(all="ignore"):
        interior = proposer.interior_proposal()
    if interior.assessment.hulls_meet[0]:
        return interior.solution(steps, Status.HULLS_MEET)
    return _basic_or_interior(best, interior, has_stalled=limit is None).solution(steps, limit or Status.STALLED)


def _basic_or_interior(basic: Proposal | None, interior: Proposal, has_stalled: bool) -> Proposal:
    """Return the answer of a solve that is not optimal."""
    acceptable_flaw = _BASIC_WORTH * interior.flaw
    if has_stalled:
        acceptable_flaw = max(acceptable_flaw, _GOOD_ENOUGH)
    if basic is not None and basic.flaw < min(acceptable_flaw, _USEFUL):
        return basic
    return interior
