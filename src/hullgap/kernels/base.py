"""What every kernel knows about itself."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, as_points, entries, entry_rows
from hullgap.errors import InputError, OptionError
from hullgap.exports import Exportable
from hullgap.kernels.gammas import scaled_gamma
from hullgap.kernels.recipe import Recipe


@dataclasses.dataclass
class Kernel(metaclass=Exportable):
    """An inner product in a feature space: ``k(x, z) = <Phi(x), Phi(z)>`` (S.svm).

    Calling a kernel evaluates its plain formula, the reference for every back end.

    Attributes
    ----------
    domain : str
        Where it is defined.
    positive_semidefinite : bool
        Whether it has a feature space, and so hulls.
    merges_points : bool
        Whether two distinct points can have one image.
    separates_finite_sets : bool
        Whether it is known to separate any two finite sets with no common point.

    Examples
    --------
    >>> import hullgap
    >>> kernel = hullgap.kernels.Polynomial(2, coef0=0)
    >>> kernel([[1], [2]]).tolist(), kernel.merges_points
    ([[1.0, 4.0], [4.0, 16.0]], True)
    """

    # What the rest of hullgap needs to know of a kind of kernel
    _name: ClassVar[str]  # in files and proofs
    _short_name: ClassVar[str] = ""  # by which an estimator takes it, if any
    _options: ClassVar[tuple[str, ...]] = ()  # those of gamma, degree and coef0 that then reach it
    _is_compiled: ClassVar[bool] = True  # whether it has a recipe, and a name by which files and proofs can hold it
    _is_product: ClassVar[bool] = False  # of `_column_factors`
    _is_local: ClassVar[bool] = False  # whether its values fall as rows move apart
    _may_be_standardised: ClassVar[bool] = True  # its rows, without losing their meaning
    _takes_negative_cells: ClassVar[bool] = True
    _prefers_sparse_rows: ClassVar[bool] = False  # so that dense ones which are mostly zeros are made sparse

    def __call__(self, X: Any, Z: Any = None) -> Any:
        """Return the matrix of values between the rows of X and of Z; a number for two single points."""
        left = as_points(X, "X")
        right = left if Z is None else as_points(Z, "Z")
        if left.shape[1] != right.shape[1]:
            raise InputError(f"X has {left.shape[1]} columns and Z has {right.shape[1]}; they must agree.")
        self._check_cells(right, f"{'X' if Z is None else 'Z'}, row {{}}, column {{}}".format)
        self._check_domain(left)
        self._check_domain(right)
        values = self._values(left, right)
        return float(values[0, 0]) if np.ndim(X) == 1 and (Z is None or np.ndim(Z) == 1) else values

    @property
    def domain(self) -> str:
        """Where the kernel is defined: ``"all points"``, or an open ball such as ``"open unit ball"``."""
        return "all points"

    @property
    def positive_semidefinite(self) -> bool:
        """Whether a feature space is known to exist. Without one there are no hulls and no duality gap."""
        return True

    @property
    @abstractmethod
    def merges_points(self) -> bool:
        """Whether two distinct points can have the same image (S.ex1)."""

    @property
    @abstractmethod
    def separates_finite_sets(self) -> bool:
        """Whether any two finite sets with no common point are separable (S4, S5)."""

    def series(self, max_degree: int) -> Floats | None:
        """Return the coefficients of ``t^0`` to ``t^max_degree`` if the kernel is a power series in ``<x, z>``."""
        return None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name. A kernel holds no estimators, so ``deep`` changes nothing."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change parameters in place, as a grid search does. A bad value changes nothing."""
        current = self.get_params()
        if unknown := sorted(params.keys() - current.keys()):
            raise OptionError(f"{type(self).__name__} has no parameter {unknown[0]!r}; it has {list(current)}.")
        self.__dict__.update(type(self)(**current | params).__dict__)
        return self

    @abstractmethod
    def _values(self, X: Matrix, Z: Matrix) -> Floats: ...

    @abstractmethod
    def _diagonal(self, X: Matrix) -> Floats: ...

    @abstractmethod
    def _recipe(self) -> Recipe: ...

    @classmethod
    def _scaled_gamma(cls, X: Matrix, weights: Floats) -> float:
        """Return what ``gamma="scale"`` comes to for these weighted rows."""
        return scaled_gamma(X, weights)

    def _roundings(self, X: Matrix, Z: Matrix) -> float | None:
        """Return by how many roundings of 1 each of `_values` may be off; or None if the checker has its own bound."""
        return None

    def _column_factors(self, x: Floats, z: Floats) -> Floats:
        """Return the factor that each pair of cells gives, if the kernel is their product over the columns."""
        raise NotImplementedError

    def _sizes(self, X: Matrix) -> Floats:
        """Return a size for each row. No value exceeds the larger of its two rows' sizes."""
        return self._diagonal(X)

    def _largest(self, X: Matrix) -> float:
        """Return a bound on the size of the kernel's values among these rows."""
        return float(self._sizes(X).max(initial=0.0))

    def _embedded(self, X: Matrix) -> Matrix:
        """Return the rows that the recipe works on."""
        return X

    def _check_domain(self, X: Matrix) -> None:
        """Refuse rows outside the domain."""
        return None

    @classmethod
    def _check_cells(cls, X: Matrix, place: Callable[[int, int], str] = "X, row {}, column {}".format) -> None:
        """Refuse a cell that no kernel of this kind takes. ``place`` names a row and a column."""
        if cls._takes_negative_cells or not np.count_nonzero(is_negative := entries(X) < 0):
            return
        first = int(is_negative.argmax())
        row, column = (entry_rows(X)[first], X.indices[first]) if sp.issparse(X) else divmod(first, X.shape[1])
        raise InputError(
            f"{place(int(row), int(column))}: {entries(X)[first]:g} is negative, and the {cls._name} kernel takes only "
            "counts or shares. Mend the cell, and do not centre the columns; or use another kernel."
        )
