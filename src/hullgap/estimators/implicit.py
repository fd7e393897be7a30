"""A kernel that the solvers can use only through its values."""

from dataclasses import dataclass

from hullgap.arrays import Floats, Matrix
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import finite_map
from hullgap.kernels.recipe import Recipe


def for_narrowed_rows(kernel: Kernel) -> Kernel:
    """Return the kernel with which to train on rows whose empty columns were dropped.

    A model that is solved in explicit features keeps a weight for every monomial of all its columns. Wide rows have
    too many of those, however few their narrowed form has, so a polynomial kernel hides its features.
    """
    has_monomials = not isinstance(kernel, Linear) and finite_map(kernel, 1) is not None
    return _Implicit(kernel) if has_monomials else kernel


@dataclass(repr=False)
class _Implicit(Kernel):
    """A positive semidefinite polynomial kernel, without its map."""

    kernel: Kernel

    def __repr__(self) -> str:
        return repr(self.kernel)

    @property
    def merges_points(self) -> bool:
        return self.kernel.merges_points

    @property
    def separates_finite_sets(self) -> bool:
        return self.kernel.separates_finite_sets

    def _values(self, X: Matrix, Z: Matrix) -> Floats:
        return self.kernel._values(X, Z)

    def _diagonal(self, X: Matrix) -> Floats:
        return self.kernel._diagonal(X)

    def _recipe(self) -> Recipe:
        return self.kernel._recipe()
