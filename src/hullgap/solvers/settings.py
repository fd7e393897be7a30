"""What a solve must reach, and what it may spend."""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple

from hullgap.native.smo import NO_LIMIT
from hullgap.native.threads import Team
from hullgap.results import Status

NO_STEP_LIMIT = NO_LIMIT
MEGABYTE = 2**20
DEFAULT_MEMORY = 200 * MEGABYTE

_MIN_SECONDS = 0.01  # the least time limit to give a library, which may take zero to mean no limit

# Assessing a solve that has run out of time may take this share of the time allowed, or this many seconds.
_GRACE = 0.25
_MIN_GRACE_SECONDS = 0.25


class Method(Enum):
    """The ways to solve a problem. The last two improve the variables of a block solve, which then goes on."""

    SMO = auto()
    BLOCKS = auto()
    INTERIOR_IN_FEATURES = auto()
    INTERIOR_IN_KERNEL = auto()
    LOW_RANK = auto()
    FREE_ROWS = auto()


FORCED_METHOD: ContextVar[Method | None] = ContextVar("forced_method", default=None)
"""Set by tests: the method for every fit that starts in this context, whatever it costs."""


class Progress(NamedTuple):
    steps: int
    gap: float  # relative and estimated; the KKT violation if the kernel is indefinite
    share: float | None = None  # of a search's fits, in place of a gap


@dataclass(frozen=True)
class Settings:
    """A solve ends when its KKT violation is at most ``tol`` units, or at a limit."""

    tol: float = 1e-3
    max_steps: int = NO_STEP_LIMIT
    deadline: float = math.inf  # on the monotonic clock
    memory: float = DEFAULT_MEMORY  # bytes for kernel values and factorisations
    shrinking: bool = True
    device: str = "cpu"
    team: Team = field(default_factory=Team)
    watch: Callable[[Progress], None] | None = None
    forewarn: Callable[[float], None] | None = None  # is called with an estimate of the seconds left
    method: Method | None = field(default_factory=FORCED_METHOD.get)

    def after(self, steps: int) -> "Settings":
        """Return the settings for what is left when that many steps have been taken."""
        return replace(self, max_steps=self.max_steps - steps)

    def within(self, seconds: float) -> "Settings":
        """Return the settings with at most that long to go."""
        return replace(self, deadline=min(self.deadline, time.monotonic() + seconds))

    def with_share_of_time(self, share: float) -> "Settings":
        """Return the settings with that share of the time left."""
        if math.isinf(self.deadline) or share >= 1:
            return self
        return self.within(share * max(self.deadline - time.monotonic(), 0.0))

    def grace(self) -> float:
        """Return the seconds past the deadline that may go into assessing an unfinished model."""
        return max(_MIN_GRACE_SECONDS, _GRACE * self.seconds_left())

    def allows(self, method: Method) -> bool:
        """Return whether no other method is forced."""
        return self.method in (None, method)

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), _MIN_SECONDS)

    def limit_reached(self, steps: int, reserve: float = 0.0) -> Status | None:
        """Return the status to stop with, if fewer than ``reserve`` seconds or no steps are left."""
        self.team.check()
        if steps >= self.max_steps:
            return Status.OUT_OF_ITERATIONS
        if time.monotonic() + reserve >= self.deadline:
            return Status.OUT_OF_TIME
        return None
