"""What one claim is about: the rows of two classes, under a kernel."""

from dataclasses import dataclass

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix, row_keys
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.coordinates import Coordinates
from hullgap.proofs.numbers import Numbers
from hullgap.proofs.reading import require


@dataclass(frozen=True)
class Subject:
    """Every row of two classes whose weight is positive. Neither class is empty.

    Claims and witnesses count rows within the subject. Their JSON gives positions in the data, which are ``rows``.
    """

    kernel: Kernel
    X: Matrix
    positive: Mask  # the rows of the first class
    rows: Ints
    weights: Floats
    numbers: Numbers = Numbers.BINARY

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @property
    def is_linear(self) -> bool:
        return isinstance(self.kernel, Linear)

    def coordinates(self, degrees: tuple[int, ...] | None) -> Coordinates:
        """Return the rows' monomials of those degrees."""
        require(degrees, "this kernel has no monomials")
        coordinates = Coordinates(self.X, degrees or (), self.numbers)
        require(coordinates.is_affordable, "it has more monomials than the limit")
        return coordinates

    def is_shared(self) -> Mask:
        """Return, for each row, whether the other class has an identical one."""
        keys = row_keys(self.X)
        in_first = {keys[row] for row in np.flatnonzero(self.positive)}
        in_second = {keys[row] for row in np.flatnonzero(~self.positive)}
        return np.array([key in in_first and key in in_second for key in keys])
