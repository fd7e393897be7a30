"""Newton's method on a *face* of the box: the variables that are free, with all the others held still."""

import numpy as np

from hullgap.arrays import Floats
from hullgap.native.inverse import shifted_inverse
from hullgap.native.threads import Team
from hullgap.native.variables import Variables

_MIN_RIDGE = 1e-10  # of the mean diagonal entry, which keeps some digits in the inverse
_MAX_HELD_SHARE = 1 / 4  # share of the variables that one walk may bring to a bound


def walk_on_face(
    values: Floats, variables: Variables, dual: Floats, gradient: Floats, ridge: float, team: Team
) -> Floats:
    """Return variables of a lower objective, or the same ones. ``values`` is their kernel matrix.

    The walk heads for the face's optimum. Each variable that meets a bound is held there, and the walk goes on
    towards the optimum of the smaller face. ``ridge`` is added to every curvature, since some may be zero.
    """
    inverse = _inverse(values, ridge, team)
    if inverse is None:
        return dual
    members = [1.0 * (variables.groups == group) for group in np.bincount(variables.groups).nonzero()[0]]
    residual = _balanced(gradient, members)
    step = _Step(inverse, residual, members)

    moved = dual.copy()
    while True:
        bounds = np.where(step.move > 0, variables.upper, variables.lower)
        reach = np.divide(bounds - moved, step.move, out=np.full(len(dual), np.inf), where=step.move != 0)
        blocker = int(reach.argmin())
        moved += min(reach[blocker], 1.0) * step.move
        if not reach[blocker] < 1:
            break
        moved[blocker] = bounds[blocker]
        step.move *= 1 - reach[blocker]
        if not step.hold(blocker):
            break

    moved = _on_totals(variables, moved, dual, members)
    change = moved - dual
    is_better = change @ (residual - values @ change / 2) > 0
    return moved if is_better else dual


class _Step:
    """The Newton step that keeps each group's total. Each further constraint is a rank-one update of the inverse."""

    def __init__(self, inverse: Floats, gradient: Floats, members: list[Floats]) -> None:
        self._inverse = inverse
        self._taken_off = np.empty((len(members) + int(_MAX_HELD_SHARE * len(gradient)), len(gradient)))
        self._count = 0
        self._may_move = np.ones(len(gradient))
        self.move = inverse @ gradient
        for normal in members:
            column = self._less_taken_off(inverse @ normal, self._taken_off[: self._count] @ normal)
            self._constrain(column, float(column @ normal), float(self.move @ normal))

    def hold(self, place: int) -> bool:
        """Keep that variable where it is from now on. Return False if the walk can go no further."""
        column = self._less_taken_off(self._inverse[place], self._taken_off[: self._count, place])
        if self._count == len(self._taken_off) or not column[place] > 0:
            return False
        self._constrain(column, column[place], self.move[place])
        self._may_move[place] = self.move[place] = 0.0
        return True

    def _less_taken_off(self, column: Floats, weights: Floats) -> Floats:
        return np.asarray((column - weights @ self._taken_off[: self._count]) * self._may_move)

    def _constrain(self, column: Floats, pivot: float, breach: float) -> None:
        self.move -= column * (breach / pivot)
        self._taken_off[self._count] = column / np.sqrt(pivot)
        self._count += 1


def _inverse(values: Floats, ridge: float, team: Team) -> Floats | None:
    """Return the inverse of a definite matrix that has the same curvatures along every move that sums to zero."""
    to_first = values[0] - values[0, 0] / 2
    size = float(np.mean(values.diagonal() - 2 * to_first))  # of the images, as seen from the first
    return shifted_inverse(values, to_first - size / 2, max(ridge, _MIN_RIDGE * size), team)


def _balanced(values: Floats, members: list[Floats]) -> Floats:
    """Return the values less each group's mean."""
    return np.asarray(values - sum(member * (values @ member / member.sum()) for member in members))


def _on_totals(variables: Variables, moved: Floats, dual: Floats, members: list[Floats]) -> Floats:
    """Undo the rounding in each group's total, on its variable with most room. If that fails, return ``dual``."""
    moved = np.clip(moved, variables.lower, variables.upper)
    room = np.minimum(moved - variables.lower, variables.upper - moved)
    for member in members:
        place, excess = int((room * member).argmax()), (moved - dual) @ member
        if not abs(excess) <= room[place] * member[place]:
            return dual
        moved[place] -= excess
    return moved
