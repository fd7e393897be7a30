"""A start for a scale-free problem, from the solution of a sample of its variables."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats
from hullgap.geometry.reduced import lowest_weights
from hullgap.matrices.base import Expansion, KernelMatrix
from hullgap.native.threads import Team
from hullgap.solvers.dual.problem import Problem

_STRIDE = 6  # one variable in so many is in the sample
_MIN_SAMPLED_SHARE = 0.5 / _STRIDE  # of each group's box, below which the sample does not stand for it
_MIN_SUPPORT = 1024  # with fewer variables at their caps, SMO soon corrects a wrong start
_AT_CAP = 1 - 1e-12


def sampled_start(
    matrix: KernelMatrix, problem: Problem, plain: Floats, solve: Callable[[Problem], Floats], team: Team
) -> Floats:
    """Return a better start than the feasible ``plain``, if it has many variables at their caps.

    ``plain`` puts arbitrary variables at their caps. The sample's solution tells which should be there: those with the
    lowest margins in each group.
    """
    if np.count_nonzero(plain) < _MIN_SUPPORT or matrix.has_cheap_sums:
        return plain
    variables = problem.variables
    boxes = variables.upper - variables.lower
    places = np.arange(0, problem.size, _STRIDE)
    sample = variables.take(places)
    shares = np.bincount(sample.groups, boxes[places], len(problem.totals)) / np.bincount(variables.groups, boxes)
    if shares.min() < _MIN_SAMPLED_SHARE:
        return plain

    own_shares = shares[sample.groups]
    sample = sample._replace(lower=sample.lower / own_shares, upper=sample.upper / own_shares)
    plane = Expansion.of(matrix, sample.rows, solve(replace(problem, variables=sample)))
    scores = matrix.sums(variables.rows, plane, team)

    dual = np.zeros(problem.size)
    for group, total in enumerate(problem.totals):
        mine = variables.groups == group
        dual[mine] = total * lowest_weights(scores[mine] * np.sign(total), boxes[mine] / abs(total))
    return problem.feasible(np.where(np.abs(dual) > _AT_CAP * boxes, variables.lower + variables.upper, dual))
