"""What travels between the driver and the workers. A variable's *id* tells its actor, its row there and its sign."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, stacked
from hullgap.matrices.transform import RowTransform
from hullgap.native.variables import Variables


class Plan(NamedTuple):
    """What every actor must agree on."""

    transform: RowTransform
    class_weight: Floats
    device: str
    threads: int | None  # by default its worker's


class Facts(NamedTuple):
    """The scale, rounding and checksum of an actor's rows. If the actor is rebuilt, they must be the same."""

    typical_scale: float
    noise: float
    float32_noise: float
    checksum: int


@dataclass(frozen=True)
class Failure:
    """An actor's own error. It travels as an answer, so that it cannot be taken for a timeout or a broken link."""

    error: Exception


class Change(NamedTuple):
    """A weighted sum of rows."""

    X: Matrix
    coefficients: Floats

    @classmethod
    def joined(cls, changes: Sequence["Change"]) -> "Change":
        rows, coefficients = zip(*changes, strict=True)
        return cls(stacked(rows), np.concatenate(coefficients))


class VariablesMessage(NamedTuple):
    """Some variables' state. ``variables.rows`` holds their ids, and ``X`` is None if it was not asked for."""

    variables: Variables
    dual: Floats
    gradient: Floats
    error: Floats
    scales: Floats
    X: Matrix | None

    @classmethod
    def joined(cls, messages: Sequence["VariablesMessage"]) -> "VariablesMessage":
        variables, *figures, rows = zip(*messages, strict=True)
        columns = Variables(*map(np.concatenate, zip(*variables, strict=True)))
        X = None if rows[0] is None else stacked(rows)
        dual, gradient, error, scales = map(np.concatenate, figures)
        return cls(columns, dual, gradient, error, scales, X)


class Request(NamedTuple):
    """What the driver wants of an actor: the rows that the next block must have, and its ``size`` worst violators.

    The block must have those ``carried`` over; or, if there are ``seeds``, that many ``neighbours`` of theirs.
    """

    size: int
    carried: Ints
    seeds: Change | None
    neighbours: int
    highest: Floats  # from the last `KktSummary`; variables are counted as unsettled against these
    lowest: Floats


class Tally(NamedTuple):
    """An actor's counts and sums, which the driver adds up over all the actors."""

    active: float  # variables, as are the next two
    unsettled: float
    free: float
    mass: float  # this and the next are `Shard.sizes`
    squares: float
    work: float


class Reply(NamedTuple):
    """An actor's answer to a `Request`."""

    highest: Floats
    lowest: Floats
    tally: Tally
    violators: VariablesMessage
    chosen: Ints  # the ids of those that the block must have
