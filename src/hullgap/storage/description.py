"""`Description`: all that a file format or a conversion needs to know of an estimator, besides its `Fit`."""

from enum import Enum, auto
from typing import Any, NamedTuple


class Role(Enum):
    CLASSIFIER = auto()
    REGRESSOR = auto()
    ONE_CLASS = auto()


class Description(NamedTuple):
    name: str  # of its class in `hullgap`, which a user's class or a cluster's may extend
    role: Role
    parameters: dict[str, Any]  # of that class

    @property
    def has_kernel(self) -> bool:
        return "kernel" in self.parameters

    @property
    def has_landmarks(self) -> bool:
        return "n_landmarks" in self.parameters
