"""Some variables and their gradient, kept up to date as variables here or elsewhere change."""

import math
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints, Mask
from hullgap.matrices.base import Expansion, KernelMatrix
from hullgap.native.active import HeldVariables
from hullgap.native.threads import Team
from hullgap.native.variables import Variables
from hullgap.solvers.dual.optimality import Snapshot

_HEAVY_CHANGE = 4  # times the variables' mass; after a larger change, a refresh recomputes every gradient


class _Shrink(NamedTuple):
    before: Ints  # the variables that were active
    aside: Ints
    dual: Floats  # of those that stayed, at that moment


class Shard:
    """All of a problem's variables on one machine, or one worker's share of them on a cluster.

    The gradient of the ``active`` variables is up to date. That of any other is as it was when it was set aside.
    ``error`` bounds each gradient that has had float32 terms, or that was left aside at a refresh, and is otherwise 0.
    A new shard has the gradient of zero variables: subtract the support, of every shard, to begin. The active variables
    stand in the given ``order``, which must keep *twins* side by side. Those are two variables on the same row, as in a
    regression.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        variables: Variables,
        group_count: int,
        dual: Floats,
        in_float64: bool,
        team: Team,
        order: Ints | None = None,
    ) -> None:
        self.matrix, self.variables, self.group_count, self.team = matrix, variables, group_count, team
        self.held = held = HeldVariables(variables, group_count, len(matrix.diagonal), dual)
        self.dual, self.gradient, self.error, self.anchor = held.dual, held.gradient, held.error, held.anchor
        self.active = self._order = np.arange(len(dual)) if order is None else order
        self.in_float64 = in_float64 or not math.isfinite(matrix.float32_noise)
        self.work = 0.0
        self._scales = matrix.scales[variables.rows]
        self._shrinks: list[_Shrink] = []
        self._refreshed: tuple[Floats, Floats] | None = None  # the variables and their gradient at the last refresh
        self._heaviest_change = 0.0  # the largest mass that has gone into a float64 gradient since it was computed

    def expansion(self, places: Ints, coefficients: Floats) -> Expansion:
        return Expansion.of(self.matrix, self.variables.rows[places], coefficients)

    def support(self) -> Expansion:
        return Expansion.of(self.matrix, self.variables.rows, self.dual)

    def subtract(self, change: Expansion, places: Ints | None = None) -> None:
        """Bring the gradient up to date with a change of variables; by default that of the active ones."""
        places = self.active if places is None else places
        if not (len(places) and len(change.rows)):
            return
        if self.in_float64:
            self.gradient[places] -= self._float64_sums(places, change)
            self.note_change(change.mass)
        else:
            rows, owners = self._distinct_rows(places)
            self.work += len(rows) * self.matrix.sum_work(len(change.rows), float32=True)
            sums, bounds = self.matrix.float32_sums(rows, change, self.team)
            self.gradient[places] -= sums[owners]
            self.error[places] += bounds[owners]

    def extrapolate(self, change: Floats) -> None:
        """Add an extrapolated change to the active gradients. Its error has no bound, so a refresh must follow."""
        self.gradient[self.active] += change
        if self.in_float64:
            self.note_change(math.inf)
        else:
            self.error[self.active] = math.inf

    def note_change(self, mass: float) -> None:
        """Note an update of the float64 gradient. Its ``mass`` is the sum of its coefficients' sizes times scales."""
        self._heaviest_change = max(self._heaviest_change, mass)

    def sides(self, places: Ints) -> tuple[Floats, Floats]:
        """Return for each group the gradient where a variable can rise, else -inf; and where it can fall, else inf."""
        variables, dual, gradient = self.variables, self.dual[places], self.gradient[places]
        is_member = variables.groups[places] == np.arange(self.group_count)[:, None]
        rising = np.where(is_member & (dual < variables.upper[places]), gradient, -np.inf)
        falling = np.where(is_member & (dual > variables.lower[places]), gradient, np.inf)
        return rising, falling

    def slack(self, highest: Floats, lowest: Floats) -> Floats:
        """Return how far each variable is from violating, against those extremes."""
        return self.held.slack(highest, lowest, self.team)

    def shrink(self, keep: Mask) -> None:
        """Set aside the active variables that are not to be kept."""
        if self.held.has_twins:  # the second costs no kernel sum while the first is active
            rows, keep = self.variables.rows[self.active], keep.copy()
            is_kept_pair = (rows[1:] == rows[:-1]) & (keep[1:] | keep[:-1])
            keep[1:] |= is_kept_pair
            keep[:-1] |= is_kept_pair
        kept = self.active.compress(keep)
        self._shrinks.append(_Shrink(self.active, self.active.compress(~keep), self.dual[kept]))
        self.active = kept

    def change_since_shrink(self) -> Expansion:
        return self.expansion(self.active, self.dual[self.active] - self._shrinks[-1].dual)

    def restore(self, change: Expansion) -> None:
        """Undo the last shrink, given every shard's change since then."""
        self.active, aside, _ = self._shrinks.pop()
        self.subtract(change, aside)

    def squared_move(self, mass: float) -> float:
        """Return this shard's part of the squared distance that ``w`` has moved since the last refresh."""
        if self._shrinks:
            return math.inf
        if not self.in_float64 or self._refreshed is None:
            return 0.0  # every gradient is up to date, within its error
        dual, gradient = self._refreshed
        change = self.dual - dual
        if not self.matrix.definite:  # there is no w, and so no bound on what a change does to those left aside
            return math.inf if change.any() else 0.0
        return float(change @ (gradient - self.gradient) + 2 * self._noise(mass) @ np.abs(change))

    def refresh(self, support: Expansion, squared_move: float, highest: Floats, lowest: Floats) -> bool:
        """Recompute each gradient in float64, unless its error bound shows that it cannot violate those extremes.

        ``support`` and ``squared_move`` are those of all shards. Return whether any gradient was recomputed.
        """
        # A large coefficient on an outlier leaves its rounding error in every gradient, even after it is gone.
        if math.isinf(squared_move) or self._heaviest_change > _HEAVY_CHANGE * support.mass:
            self.error[:] = np.inf
            self._heaviest_change = 0.0
        elif squared_move > 0:
            self.error[self.error > 0] += math.sqrt(squared_move) * self.matrix.reach
        doubtful = ((self.error > 0) & ~(self.slack(highest, lowest) > self.error)).nonzero()[0]
        self.gradient[doubtful] = self.variables.linear[doubtful] - self._float64_sums(doubtful, support)
        self.error[doubtful] = 0.0
        self.active = self._order.compress((self.error == 0)[self._order])
        self.in_float64 = True
        self._shrinks = []
        self._refreshed = self.dual.copy(), self.gradient.copy()
        return len(doubtful) > 0

    def resume(self) -> None:
        """Make every variable active again, in float32."""
        self.active = self._order
        self.in_float64 = False
        self.anchor[:] = self.dual
        self._refreshed = None

    def sizes(self, places: Ints | slice = slice(None)) -> Floats:
        """Return what rounding errors grow with: the variables' mass, and their squared move in float32."""
        dual, scales = self.dual[places], self._scales[places]
        move = (dual - self.anchor[places]) * scales
        return np.array([np.abs(dual) @ scales, move @ move])

    def mass(self) -> float:
        return float(np.abs(self.dual) @ self._scales)

    def snapshot(self) -> Snapshot:
        error = self.error if self.in_float64 else None  # until then only estimates are wanted
        noise = self._noise(self.mass())
        return Snapshot(self.variables, self.dual, self.gradient, noise, error, self.matrix.model_offset)

    def _noise(self, mass: float) -> Floats:
        return self.matrix.noise_of(self.variables.rows, mass)

    def _float64_sums(self, places: Ints, terms: Expansion) -> Floats:
        if not (len(places) and len(terms.rows)):
            return np.zeros(len(places))
        rows, owners = self._distinct_rows(places)
        self.work += len(rows) * self.matrix.sum_work(len(terms.rows))
        return self.matrix.sums(rows, terms, self.team)[owners]

    def _distinct_rows(self, places: Ints) -> tuple[Ints, Ints | slice]:
        """Return the distinct rows of those variables, and each variable's index among them."""
        rows = self.variables.rows[places]
        if not self.held.has_twins:
            return rows, slice(None)
        is_first = np.concatenate([[True], rows[1:] != rows[:-1]])
        return rows.compress(is_first), is_first.cumsum() - 1


def unsettled(rising: Floats, falling: Floats, highest: Floats, lowest: Floats) -> Mask:
    """Return which variables are free, or could take part in a step."""
    return np.asarray(((rising >= lowest[:, None]) | (falling <= highest[:, None])).any(axis=0))


def drift(sizes: Floats, in_float64: bool, noise: float, float32_noise: float) -> float:
    """Return the likely error of a typical gradient, from `Shard.sizes` and the matrix's two noises."""
    mass, squared_move = sizes.tolist()
    return float(noise * mass if in_float64 else float32_noise * math.sqrt(max(squared_move, 0.0)))
