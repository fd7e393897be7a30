"""A kernel in the form that back ends evaluate: a profile applied to a measure of two rows."""

from dataclasses import dataclass
from enum import IntEnum


class Measure(IntEnum):
    """A number ``m`` for a pair of rows, after both are multiplied by the recipe's scale."""

    DOT = 0  # <x, z> + offset
    SQUARED_DISTANCE = 1  # -|x - z|^2 / 2
    ABSOLUTE_DISTANCE = 2  # -|x - z|_1
    SPLINE = 3  # product over columns of: sum of parameters[i] * max(0, i + 1 - |x - z|)^degree
    DIRICHLET = 4  # product of Dirichlet factors of order parameters[0]; columns are (cos, sin) pairs
    LOOKUP = 5  # the two rows' own terms, plus the scale times an entry of a table


class Profile(IntEnum):
    """The kernel's value as a function of the measure ``m``."""

    IDENTITY = 0
    EXP2 = 1  # 2^m - parameters[0]
    RATIONAL = 2  # polynomial(m) / (1 - m)^parameters[0]; then its coefficients, highest power first
    TANH = 3


@dataclass(frozen=True)
class Recipe:
    measure: Measure
    profile: Profile = Profile.IDENTITY
    scale: float = 1.0
    offset: float = 0.0
    parameters: tuple[float, ...] = ()
