"""Each machine as the one programme of `hullgap.solvers.dual.problem`: how it is posed, and how its solution is read.

A variable carries its side's sign, so the weighted sum of the images is the normal ``w`` of the plane.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints, spans
from hullgap.native.variables import Variables
from hullgap.results import Status
from hullgap.solvers.dual.problem import Batch, Form, Problem
from hullgap.solvers.dual.solution import Solutions

_SIGNS = np.array([1.0, -1.0])  # of a problem's two sides
_UNBINDING = 2.0  # times a side's mass: a cap that no variable can reach
_SNAP = 1e-12  # relative distance from a bound that is the rounding of a rescaling


class Sides(NamedTuple):
    """Each problem's positive and negative range of ``rows``. ``firsts`` and ``lengths`` have a column for each."""

    rows: Ints
    firsts: Ints
    lengths: Ints

    @classmethod
    def of_one(cls, lengths: Ints) -> "Sides":
        """Return the sides of one problem whose rows are the positive ones and then the negative ones."""
        return cls(np.arange(lengths.sum()), np.array([[0, lengths[0]]]), lengths[None])

    def lay_out(self, caps: Floats) -> tuple[Ints, Ints, Floats, Floats]:
        """Return where each problem's variables start, and each variable's row, sign and cap."""
        lengths = self.lengths.ravel()
        places = spans(self.firsts.ravel(), lengths)
        starts = np.zeros(len(self.lengths) + 1, np.int64)
        np.cumsum(self.lengths.sum(axis=1), out=starts[1:])
        signs = _SIGNS[np.arange(len(lengths)) % 2].repeat(lengths)
        return starts, self.rows[places], signs, caps[places]


@dataclass(frozen=True)
class SoftMargin:
    """C-SVC: the linear term is each row's sign, and all the variables sum to zero (R5)."""

    def pose(self, sides: Sides, caps: Floats) -> Batch:
        """Return the problems. ``caps`` goes with ``sides.rows``: C times each row's weight."""
        starts, rows, signs, caps = sides.lay_out(caps)
        count = len(sides.lengths)
        variables = Variables(rows, signs, *_box(signs, caps), np.zeros(len(rows), np.int64))
        form = Form(without_caps=_full_hulls)
        return Batch(variables, starts, np.zeros((count, 1)), form, np.zeros(count), sides.lengths)

    def start_from(self, batch: Batch, dual_coef: Floats) -> Floats:
        """Return the variables that an earlier model's coefficients stand for."""
        return dual_coef

    def margin_factors(self, solutions: Solutions, definite: bool) -> Floats:
        """Return what each solution is multiplied by to have its margins at 1 and -1."""
        return np.ones(len(solutions.gap))


@dataclass(frozen=True)
class Hulls:
    """The nearest points of two reduced hulls, and so nu-SVC and the hard margin (G4.ex2).

    There is no linear term, and each side is a group. In each problem, either side's variables sum to its mass.
    """

    masses: Floats

    def pose(self, sides: Sides, caps: Floats) -> Batch:
        """Return the problems. ``caps`` goes with ``sides.rows``, and may be infinite."""
        starts, rows, signs, caps = sides.lay_out(caps)
        caps = np.minimum(caps, np.repeat(_UNBINDING * self.masses, np.diff(starts)))
        variables = Variables(rows, np.zeros(len(rows)), *_box(signs, caps), (signs < 0).astype(np.int64))
        totals = self.masses[:, None] * _SIGNS
        return Batch(variables, starts, totals, Form(scale_free=True), np.zeros(len(totals)), sides.lengths)

    def start_from(self, batch: Batch, dual_coef: Floats) -> Floats:
        """Return an earlier model's coefficients, scaled to these masses."""
        earlier = batch.for_each_problem(np.abs(dual_coef)) / 2
        factors = np.divide(self.masses, earlier, out=np.zeros(len(earlier)), where=earlier > 0)
        dual = dual_coef * batch.for_each_variable(factors)
        for bound in (batch.variables.lower, batch.variables.upper):
            dual = np.where(np.abs(dual - bound) < _SNAP * np.abs(bound), bound, dual)
        return dual

    def margin_factors(self, solutions: Solutions, definite: bool) -> Floats:
        """Return what each solution is multiplied by to have its margins at 1 and -1.

        That is one over half the distance between the biases. Before the optimum that distance can be negative, and
        the one between the two points stands in. Where the hulls meet, the factor makes each side sum to 1.
        """
        units = (solutions.biases[:, 1] - solutions.biases[:, 0]) / 2
        if definite:
            units = np.where(units > 0, units, np.abs(solutions.squared_norm) / (2 * self.masses))
        meet = np.array([status == Status.HULLS_MEET for status in solutions.statuses])
        return 1 / np.where(meet | (units == 0), self.masses, units)


Formulation = SoftMargin | Hulls


def tube(targets: Floats, caps: Floats, epsilon: float, unit: float) -> Problem:
    """Return epsilon-SVR: the rows with their targets shifted down, against the rows with them shifted up."""
    rows, signs, box = _twins(caps)
    variables = Variables(rows, targets[rows] - epsilon * signs, *box, np.zeros(len(rows), np.int64))
    return Problem(variables, np.zeros(1), Form(unit))


def nu_tube(targets: Floats, caps: Floats, nu: float, unit: float) -> Problem:
    """Return nu-SVR. Each side is a group with a fixed mass, and the two biases are the edges of the tube."""
    rows, signs, box = _twins(caps)
    variables = Variables(rows, targets[rows], *box, (signs < 0).astype(np.int64))
    return Problem(variables, _SIGNS * nu * caps.sum() / 2, Form(unit))


def one_class(caps: Floats, nu: float, unit: float) -> Problem:
    """Return the point of a reduced hull that is nearest to the origin. Only a row at its cap may lie outside."""
    zeros = np.zeros(len(caps))
    variables = Variables(np.arange(len(caps)), zeros, zeros, caps, np.zeros(len(caps), np.int64))
    return Problem(variables, np.array([nu * caps.sum()]), Form(unit, leaves_none_rising=True))


def _twins(caps: Floats) -> tuple[Ints, Floats, tuple[Floats, Floats]]:
    """Return the rows, signs and boxes of two variables for each row. Side by side, they share its kernel sums."""
    signs = np.tile(_SIGNS, len(caps))
    return np.arange(len(caps)).repeat(2), signs, _box(signs, caps.repeat(2))


def _box(signs: Floats, caps: Floats) -> tuple[Floats, Floats]:
    signed = signs * caps
    return np.minimum(signed, 0), np.maximum(signed, 0)


def _full_hulls(soft_margin: Problem) -> Problem:
    """Return the hull problem of the hard margin."""
    rows, signs = soft_margin.variables.rows, soft_margin.variables.linear
    box = _box(signs, np.full(len(rows), _UNBINDING))
    variables = Variables(rows, np.zeros(len(rows)), *box, (signs < 0).astype(np.int64))
    return Problem(variables, _SIGNS, Form(scale_free=True))
