"""Statuses and verdicts that every layer shares."""

from enum import StrEnum


class Status(StrEnum):
    """How a solve ended."""

    OPTIMAL = "optimal"
    HULLS_MEET = "hulls meet"
    STALLED = "stalled"
    OUT_OF_ITERATIONS = "out of iterations"
    OUT_OF_TIME = "out of time"


class Verdict(StrEnum):
    """Whether two classes can be separated."""

    SEPARABLE = "separable"
    TOUCHING = "touching"
    OVERLAPPING = "overlapping"
    UNDECIDED = "undecided"


class Strength(StrEnum):
    """What a proof rests on, from the strongest down."""

    EXACT = "exact"
    ROUNDING_BOUNDED = "rounding-bounded"
    TOLERANCE = "tolerance"
    NONE = "none"
