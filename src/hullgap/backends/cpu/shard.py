"""The weights and gradient of a set of rows, kept up to date as rows here or elsewhere change."""

import math
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints, Mask
from hullgap.backends.cpu.gram import Expansion, Gram
from hullgap.backends.protocol import Snapshot, Variables
from hullgap.backends.threads import Team

_HEAVY_CHANGE = 4  # times the mass of the weights


class _Shrink(NamedTuple):
    before: Ints  # the rows that were active
    aside: Ints
    weights: Floats  # of the rows that stayed, at that moment


class Shard:
    def __init__(self, gram: Gram, variables: Variables, groups: int, weights: Floats, exact: bool, team: Team) -> None:
        self.gram, self.variables, self.groups, self.team = gram, variables, groups, team
        self.weights, self.gradient = weights.copy(), variables.linear.copy()
        self.error = np.zeros(len(weights))
        self.active = np.arange(len(weights))
        self.exact = exact or not math.isfinite(gram.fast_noise)
        self.work = 0.0
        self._anchor = np.zeros(len(weights))  # the weights whose gradient float32 has had no part in
        self._shrinks: list[_Shrink] = []
        self._scales = gram.scales[variables.rows]
        self._heaviest_change = 0.0  # the largest mass that has gone into a float64 gradient since it was computed
        self._refreshed: tuple[Floats, Floats] | None = None
        # Added to the gradient, these hide the weights that cannot move that way or are in another group.
        self._no_rise = np.full((groups, len(weights)), -np.inf)
        self._no_fall = np.full((groups, len(weights)), np.inf)
        self.assign(self.active, weights)

    def assign(self, places: Ints, weights: Floats) -> None:
        self.weights[places] = weights
        groups = self.variables.groups[places]
        self._no_rise[groups, places] = np.where(weights < self.variables.upper[places], 0, -np.inf)
        self._no_fall[groups, places] = np.where(weights > self.variables.lower[places], 0, np.inf)

    def expansion(self, places: Ints, coefficients: Floats) -> Expansion:
        used = np.flatnonzero(coefficients)
        return Expansion(self.gram, self.variables.rows[places[used]], coefficients[used])

    def support(self) -> Expansion:
        return self.expansion(np.arange(len(self.weights)), self.weights)

    def subtract(self, change: Expansion, places: Ints | None = None) -> None:
        """Bring the gradient up to date with a change of weights; by default that of the active rows."""
        places = self.active if places is None else places
        if self.exact:
            self.gradient[places] -= self._exact_sums(places, change)
            self.note_change(change)
        elif len(places) and len(change.rows):
            self.work += len(places) * self.gram.sum_work(len(change.rows), True)
            sums, bounds = self.gram.fast_sums(self.variables.rows[places], change, self.team)
            self.gradient[places] -= sums
            self.error[places] += bounds

    def note_change(self, change: Expansion) -> None:
        """Remember that the float64 gradient has taken in this change."""
        self._heaviest_change = max(self._heaviest_change, change.mass)

    def sides(self, places: Ints) -> tuple[Floats, Floats]:
        """For each group, the gradient where a weight can rise (else -inf), and can fall (else +inf)."""
        if len(places) == len(self.gradient):
            return self.gradient + self._no_rise, self.gradient + self._no_fall
        gradient = self.gradient[places]
        return gradient + self._no_rise.take(places, axis=1), gradient + self._no_fall.take(places, axis=1)

    def unsettled(self, highest: Floats, lowest: Floats) -> Mask:
        return unsettled(*self.sides(self.active), highest, lowest)

    def shrink(self, keep: Mask) -> None:
        kept = self.active[keep]
        self._shrinks.append(_Shrink(self.active, self.active[~keep], self.weights[kept]))
        self.active = kept

    def change_since_shrink(self) -> Expansion:
        return self.expansion(self.active, self.weights[self.active] - self._shrinks[-1].weights)

    def restore(self, change: Expansion) -> None:
        self.active, aside, _ = self._shrinks.pop()
        self.subtract(change, aside)

    def squared_move(self, mass: float) -> float:
        """This shard's part of the squared distance that ``w`` has moved since the last refresh."""
        if self._shrinks:
            return math.inf
        if not self.exact or self._refreshed is None:
            return 0.0  # every gradient is up to date, within its error
        weights, gradient = self._refreshed
        change = self.weights - weights
        if not self.gram.definite:  # there is no w, and so no bound on what a change does to the rows left aside
            return math.inf if change.any() else 0.0
        return float(change @ (gradient - self.gradient) + 2 * self._noise(mass) @ np.abs(change))

    def refresh(self, support: Expansion, squared_move: float, highest: Floats, lowest: Floats) -> bool:
        """Give a float64 gradient to every row not shown to lie below ``lowest`` or above ``highest``."""
        # A weight that a far row once had leaves its rounding behind in every gradient.
        if math.isinf(squared_move) or self._heaviest_change > _HEAVY_CHANGE * support.mass:
            self.error[:], self._heaviest_change = np.inf, 0.0
        elif squared_move > 0:
            asleep = self.error > 0
            self.error[asleep] += math.sqrt(squared_move) * self.gram.reach
        doubtful = np.flatnonzero(self.error > 0)
        doubtful = doubtful[~(self.slack(doubtful, highest, lowest) > self.error[doubtful])]
        recomputed = bool(len(doubtful))
        self.gradient[doubtful] = self.variables.linear[doubtful] - self._exact_sums(doubtful, support)
        self.error[doubtful] = 0.0
        self.active, self.exact, self._shrinks = np.flatnonzero(self.error == 0), True, []
        self._refreshed = self.weights.copy(), self.gradient.copy()
        return recomputed

    def resume(self) -> None:
        self.active, self.exact, self._anchor = np.arange(len(self.weights)), False, self.weights.copy()
        self._refreshed = None

    def sizes(self, places: Ints | slice = slice(None)) -> Floats:
        """What rounding errors grow with: the weights' mass, and their squared move in float32."""
        weights, scales = self.weights[places], self._scales[places]
        move = (weights - self._anchor[places]) * scales
        return np.array([np.abs(weights) @ scales, move @ move])

    def refresh_work(self, support_count: int) -> float:
        return len(self.weights) * self.gram.sum_work(support_count)

    def mass(self) -> float:
        return float(np.abs(self.weights) @ self._scales)

    def _noise(self, mass: float) -> Floats:
        return self.gram.noise_of(self.variables.rows, mass)

    def snapshot(self) -> Snapshot:
        error = self.error if self.exact else 0.0  # until then only estimates are wanted
        return Snapshot(self.variables, self.weights, self.gradient, self._noise(self.mass()), error, self.gram.offset)

    def slack(self, places: Ints, highest: Floats, lowest: Floats) -> Floats:
        """How far each row is from violating."""
        rising, falling = self.sides(places)
        with np.errstate(invalid="ignore"):  # infinity less infinity: that side has no such row
            slack = np.fmin(lowest[:, None] - rising, falling - highest[:, None])
        return np.asarray(np.fmin.reduce(slack, axis=0))

    def _exact_sums(self, places: Ints, terms: Expansion) -> Floats:
        if not (len(places) and len(terms.rows)):
            return np.zeros(len(places))
        self.work += len(places) * self.gram.sum_work(len(terms.rows))
        return self.gram.sums(self.variables.rows[places], terms, self.team)


def unsettled(rising: Floats, falling: Floats, highest: Floats, lowest: Floats) -> Mask:
    """The rows that are free, or could take part in a step."""
    return np.asarray(((rising >= lowest[:, None]) | (falling <= highest[:, None])).any(axis=0))


def drift(sizes: Floats, exact: bool, noise: float, fast_noise: float) -> float:
    """The likely error of the gradient, from `Shard.sizes`."""
    return noise * float(sizes[0]) if exact else fast_noise * math.sqrt(max(sizes[1], 0.0))
