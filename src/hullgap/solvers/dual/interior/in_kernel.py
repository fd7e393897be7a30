"""The interior-point method on the kernel's values, which factorises the whole matrix of the variables."""

from collections.abc import Iterator

import numpy as np

from hullgap.arrays import EPSILON, Floats, Mask
from hullgap.matrices.base import Expansion, KernelMatrix
from hullgap.native.threads import Team
from hullgap.solvers.dual.interior.barrier import PathStart
from hullgap.solvers.dual.interior.mehrotra import Iterate
from hullgap.solvers.dual.interior.paths import KernelPath
from hullgap.solvers.dual.interior.proposals import Proposal, best_along
from hullgap.solvers.dual.interior.starts import from_each_start
from hullgap.solvers.dual.interior.systems import BorderedSystem, membership
from hullgap.solvers.dual.optimality import Assessment, Snapshot, assess
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Settings

_RIDGE = 16 * EPSILON  # of a kernel value
_POLISHING_STEPS = 2  # a solve for the free variables, and one of iterative refinement


def solve_in_kernel(matrix: KernelMatrix, problem: Problem, settings: Settings, whole: bool = True) -> Solution:
    """Return the problem's solution. For a subproblem, which is not ``whole``, no duality gap is computed."""

    def solve_from(start: PathStart, typical_value: float, remaining: Settings) -> Solution:
        proposer = _KernelProposer(matrix, problem, start, remaining.team, whole)
        return best_along(proposer, problem, remaining, typical_value)

    return from_each_start(solve_from, problem, matrix.scales[problem.variables.rows], settings)


def assess_in_kernel(
    matrix: KernelMatrix, problem: Problem, dual: Floats, team: Team, whole: bool = True, is_last: bool = False
) -> Assessment:
    """Judge those variables by a gradient that is summed afresh."""
    variables = problem.variables
    gradient = variables.linear - matrix.times(variables.rows, dual, team)
    noise = matrix.noise_of(variables.rows, Expansion(matrix, variables.rows, dual).mass)
    snapshot = Snapshot(variables, dual, gradient, noise, offset=matrix.model_offset)
    return assess(problem, snapshot, definite=whole, is_last=is_last)


class _KernelProposer:
    """A `Proposer` in the kernel's values. Its path sees them centred; its proposals are judged on the matrix."""

    def __init__(self, matrix: KernelMatrix, problem: Problem, start: PathStart, team: Team, whole: bool) -> None:
        self._matrix, self._problem, self._team, self._whole = matrix, problem, team, whole
        variables = problem.variables
        self._scales = np.maximum(matrix.scales[variables.rows], matrix.typical_scale or 1.0)
        self._values = matrix.block(variables.rows, variables.rows, team)
        shifts = _centre(self._values, self._scales)
        self._linear = variables.linear - shifts * problem.totals.sum()
        shifted = variables._replace(linear=self._linear)
        self.path = KernelPath(self._values, shifted, problem.totals, start, self._scales)

    def basic_proposals(self, iterate: Iterate) -> Iterator[Proposal]:
        dual, is_free = self.path.barrier.destination()
        if is_free.any():
            self._polish(dual, is_free)
        yield self._proposal(dual, is_last=False)

    def interior_proposal(self) -> Proposal:
        return self._proposal(self.path.barrier.dual, is_last=True)

    def _polish(self, dual: Floats, is_free: Mask) -> None:
        """Solve for the free variables, in place, so that their gradients equal their groups' biases."""
        members = membership(self._problem.variables.groups, len(self._problem.totals))
        has_free = members[:, is_free].any(axis=1)
        members, totals = members[has_free], self._problem.totals[has_free]
        ridge = _RIDGE * self._scales[is_free] ** 2
        free_members, free_values = members[:, is_free], self._values[np.ix_(is_free, is_free)]
        if len(totals) > 1:
            # Each bias lets one more variable be free than the rank allows. Only the biases see these constants.
            free_values += self._scales.min() ** 2 * (free_members.T @ free_members)
        system = BorderedSystem(free_values, ridge, free_members)
        for _step in range(_POLISHING_STEPS):
            gradient = self._linear - self._values @ dual
            move, _ = system.solve(gradient[is_free], totals - members @ dual)
            dual[is_free] += move

    def _proposal(self, dual: Floats, is_last: bool) -> Proposal:
        dual = self._problem.feasible(dual)
        return Proposal(assess_in_kernel(self._matrix, self._problem, dual, self._team, self._whole, is_last), dual)


def _centre(values: Floats, scales: Floats) -> Floats:
    """Centre the images on a mean of theirs, in place, and return each row's shift as `Problem.shifted` takes it.

    That undoes any earlier shift, which may have left the matrix indefinite. A constant is then added, so that the
    centring does not leave it singular; only the biases see that.
    """
    shares = (scales.min() / scales) ** 2  # outliers get little weight in the centre
    shares /= shares.sum()
    with_centre = shares @ values
    shifts = with_centre - with_centre @ shares
    values -= with_centre
    values -= shifts[:, None]
    values += np.diagonal(values) @ shares
    return np.asarray(shifts)
