"""What travels between the driver and the workers. A variable's *id* tells its holder, its row there and its sign."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints, Matrix, stacked
from hullgap.matrices.transform import RowTransform
from hullgap.native.variables import Variables
from hullgap.solvers.dual import formulations
from hullgap.solvers.dual.problem import Problem


class Plan(NamedTuple):
    """What every holder must agree on."""

    transform: RowTransform
    class_weight: Floats
    device: str
    threads: int | None  # by default its worker's


class PairPosing(NamedTuple):
    """Gives the problem of two classes, from merged rows' places among the classes, which ascend, and their weights."""

    sides: Ints
    cap: float  # on a row of weight 1
    formulation: formulations.Formulation

    def __call__(self, labels: Array, weights: Floats) -> Problem:
        firsts, ends = (np.searchsorted(labels, self.sides, side) for side in ("left", "right"))
        sides = formulations.Sides(np.arange(len(labels)), firsts[None], (ends - firsts)[None])
        return self.formulation.pose(sides, self.cap * weights)[0]


class TubePosing(NamedTuple):
    """Gives the problem of a regression, from merged rows' targets and their weights."""

    C: float
    epsilon: float
    middle: float  # which is taken from the targets
    unit: float

    def __call__(self, targets: Array, weights: Floats) -> Problem:
        return formulations.tube(targets - self.middle, self.C * weights, self.epsilon, self.unit)


Posing = PairPosing | TubePosing


class Facts(NamedTuple):
    """What `KernelMatrix` knows of a holder's rows. If the holder is rebuilt, it must come out the same."""

    typical_scale: float
    noise: float
    float32_noise: float
    checksum: int


@dataclass(frozen=True)
class Failure:
    """A holder's own error. It travels as an answer, so that it cannot be taken for a timeout or a broken link."""

    error: Exception


class Change(NamedTuple):
    """A weighted sum of rows."""

    X: Matrix
    coefficients: Floats

    @classmethod
    def joined(cls, changes: Sequence["Change"]) -> "Change":
        rows, coefficients = zip(*changes, strict=True)
        return cls(stacked(rows), np.concatenate(coefficients))


class Parcel(NamedTuple):
    """Some variables' state. ``variables.rows`` holds their ids, and ``X`` is None if it was not asked for."""

    variables: Variables
    dual: Floats
    gradient: Floats
    error: Floats
    scales: Floats
    X: Matrix | None

    @classmethod
    def joined(cls, parcels: Sequence["Parcel"]) -> "Parcel":
        variables, *figures, rows = zip(*parcels, strict=True)
        columns = Variables(*map(np.concatenate, zip(*variables, strict=True)))
        X = None if rows[0] is None else stacked(rows)
        dual, gradient, error, scales = map(np.concatenate, figures)
        return cls(columns, dual, gradient, error, scales, X)


class Request(NamedTuple):
    """What the driver wants of a holder: the rows that the next block must have, and its ``size`` worst violators.

    The block must have those ``carried`` over; or, if there are ``seeds``, that many ``neighbours`` of theirs.
    """

    size: int
    carried: Ints
    seeds: Change | None
    neighbours: int
    highest: Floats  # the last survey's; rows are counted as unsettled against them
    lowest: Floats


class Tally(NamedTuple):
    """A holder's figures that add up over the holders."""

    active: float  # variables, as are the next two
    unsettled: float
    free: float
    mass: float  # this and the next are `Shard.sizes`
    squares: float
    work: float


class Reply(NamedTuple):
    """A holder's answer to a `Request`."""

    highest: Floats
    lowest: Floats
    tally: Tally
    violators: Parcel
    chosen: Ints  # the ids of those that the block must have
