"""What a verdict takes a user's `DotProduct` to be: a series that goes on as its first terms suggest (S4, S5).

Distinct rows have affinely independent images if infinitely many even and infinitely many odd terms are positive
(Pinkus 2004). With terms of one parity that still holds of rows of which none is another's negative. An even kernel
gives a row and its negative one image, so there either may stand for both.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, as_matrix, row_keys, squared_lengths
from hullgap.errors import InputError, require_number
from hullgap.kernels.base import Kernel
from hullgap.kernels.dot_product import Series, SeriesKernel
from hullgap.kernels.given import CHECKED_TERMS, DotProduct
from hullgap.kernels.recipe import Recipe

EVEN, ODD = 0, 1

_UNDERFLOW = 1e-300  # a coefficient that would be smaller than this may read as 0


@dataclass(repr=False)
class StatedSeries(SeriesKernel):
    """An endless series, known by its first ``coefficients``. Only the user's ``given`` kernel has its values."""

    coefficients: list[float]
    radius: float = math.inf
    given: DotProduct | None = field(default=None, compare=False)
    has_opposite_rows: bool = False
    _name = "stated-series"
    _is_compiled = False

    def __post_init__(self) -> None:
        Series(self.coefficients)
        require_number("radius", self.radius, above=0, infinite=True)
        if not _lasting_parities(np.array(self.coefficients)):
            raise InputError("These coefficients do not suggest an endless series.")

    def __repr__(self) -> str:
        return f"Series([{', '.join(f'{each:.3g}' for each in self.coefficients[:4])}, ...])"

    @property
    def parities(self) -> set[int]:
        """Those of which infinitely many terms are taken to be positive."""
        return _lasting_parities(np.array(self.coefficients))

    @property
    def merges_points(self) -> bool:
        return not any(self.coefficients[ODD::2])

    @property
    def separates_finite_sets(self) -> bool:
        """Of the rows that `on_rows` gave."""
        return self.parities == {EVEN, ODD} or not self.has_opposite_rows

    @property
    def assumption(self) -> str:
        kinds = " and ".join(name for parity, name in ((EVEN, "even"), (ODD, "odd")) if parity in self.parities)
        words = (
            f"Only the first {len(self.coefficients)} terms of the kernel's series were read. The verdict assumes that "
            f"no later term is negative, and that infinitely many {kinds} ones are positive"
        )
        if self.merges_points:
            return f"{words}, and no odd one. So a row counts as identical to its negative."
        return f"{words}."

    def on_rows(self, X: Matrix) -> tuple["StatedSeries", Matrix]:
        """Return the kernel as it is on these rows, and rows with the same images to which S5 can be applied."""
        self._check_domain(X)
        if self.parities == {EVEN, ODD}:
            return self, X
        folded = _with_first_entry_positive(X)
        if self.merges_points:
            return self, folded
        return replace(self, has_opposite_rows=_distinct_count(folded) < _distinct_count(X)), X

    def to_json(self) -> dict[str, Any]:
        radius = None if math.isinf(self.radius) else float(self.radius)
        return {"name": self._name, "coefficients": self.coefficients, "radius": radius}

    @classmethod
    def from_json(cls, fields: Any) -> "StatedSeries":
        return cls(fields["coefficients"], math.inf if fields["radius"] is None else fields["radius"])

    @property
    def _degree(self) -> None:
        return None

    @property
    def _radius(self) -> float:
        return self.radius

    def _coefficient(self, n: int) -> float:
        return self.coefficients[n]

    def _profile(self, t: Floats) -> Floats:
        if self.given is None:
            raise InputError("A stated series has no values.")
        return self.given._profile(t)

    def _check_domain(self, X: Matrix) -> None:
        if squared_lengths(X).max(initial=0.0) >= self.radius:
            raise InputError("A row lies outside the radius of the series.")

    def _recipe(self) -> Recipe:
        raise NotImplementedError


def stated(kernel: Kernel) -> tuple[Kernel, list[str]]:
    """Return a kernel that a proof can name in place of a `DotProduct`, and what that assumes. Others pass through."""
    if not isinstance(kernel, DotProduct):
        return kernel, []
    coefficients = kernel.series(CHECKED_TERMS - 1)
    if _lasting_parities(coefficients):
        series = StatedSeries(coefficients.tolist(), kernel.radius, kernel)
        return series, [series.assumption]
    degree = int(np.flatnonzero(coefficients).max(initial=0))
    note = (
        f"Of the first {CHECKED_TERMS} terms of the kernel's series, none above degree {degree} is positive. The "
        "verdict assumes that it ends there, and the proof is about that polynomial."
    )
    return Series(coefficients[: degree + 1].tolist()), [note]


def _lasting_parities(coefficients: Floats) -> set[int]:
    """Return those whose positive terms go on to the end at their own pace, or fall until they underflow."""
    lasting = set()
    for parity in (EVEN, ODD):
        degrees = [degree for degree in np.flatnonzero(coefficients) if degree % 2 == parity]
        sizes = np.log(coefficients[degrees[-2:]])
        next_underflows = len(sizes) == 2 and 2 * sizes[1] - sizes[0] < math.log(_UNDERFLOW)
        goes_on = len(degrees) > 2 and degrees[-1] + 2 * np.diff(degrees).max() >= CHECKED_TERMS
        if next_underflows or goes_on:
            lasting.add(parity)
    return lasting


def _with_first_entry_positive(X: Matrix) -> Matrix:
    rows = sp.csr_array(X)
    is_filled = np.diff(rows.indptr) > 0
    signs = np.ones(X.shape[0])
    signs[is_filled] = np.sign(rows.data[rows.indptr[:-1][is_filled]])
    return as_matrix(sp.diags_array(signs) @ X)


def _distinct_count(X: Matrix) -> int:
    return len(set(row_keys(X)))
