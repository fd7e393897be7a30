"""Statuses that every layer shares."""

from enum import StrEnum


class Status(StrEnum):
    """How a solve ended."""

    OPTIMAL = "optimal"
    HULLS_MEET = "hulls meet"
    STALLED = "stalled"
    OUT_OF_ITERATIONS = "out of iterations"
    OUT_OF_TIME = "out of time"
