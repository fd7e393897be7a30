"""A kernel in the form that back ends evaluate: a profile applied to a measure of two rows."""

from dataclasses import dataclass
from enum import IntEnum


class Measure(IntEnum):
    """A number ``m`` for a pair of rows, after both are multiplied by the recipe's scale."""

    DOT = 0  # <x, z> + offset
    SQUARED_DISTANCE = 1  # -|x - z|^2 / 2
    ABSOLUTE_DISTANCE = 2  # -|x - z|_1
    CHI_SQUARED = 3  # -sum of (x - z)^2 / (x + z)
    SPLINE = 4  # product over columns of: sum of parameters[i] * max(0, i + 1 - |x - z|)^degree
    DIRICHLET = 5  # product of Dirichlet factors of order parameters[0]; columns are (cos, sin) pairs
    LOOKUP = 6  # the two rows' own terms, plus the scale times an entry of a table

    @property
    def is_first_order(self) -> bool:
        """Whether it sums a term for each column that grows in proportion to the cells, and is ``|x|`` against zero."""
        return Measure.ABSOLUTE_DISTANCE <= self < Measure.SPLINE

    @property
    def ignores_origin(self) -> bool:
        return self in (Measure.SQUARED_DISTANCE, Measure.ABSOLUTE_DISTANCE, Measure.SPLINE)


class Profile(IntEnum):
    """The kernel's value as a function of the measure ``m``."""

    IDENTITY = 0
    EXP2 = 1  # 2^m - parameters[0]
    RATIONAL = 2  # polynomial(m) / (1 - m)^parameters[0]; then its coefficients, highest power first
    TANH = 3
    TANIMOTO = 4  # (s + m) / (s - m); a row adds minus half its squared length to m, and s takes both off again


@dataclass(frozen=True)
class Recipe:
    measure: Measure
    profile: Profile = Profile.IDENTITY
    scale: float = 1.0
    offset: float = 0.0
    parameters: tuple[float, ...] = ()
