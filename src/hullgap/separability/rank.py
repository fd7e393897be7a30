"""The true rank of a Gram matrix, which rounding hides from an eigenvalue count (S6)."""

import random
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from hullgap.arrays import Floats, as_points, dense
from hullgap.docstrings import documented
from hullgap.errors import InputError, OptionError
from hullgap.kernels import Dirichlet, Gaussian, Kernel, Periodic
from hullgap.packages import flint
from hullgap.proofs.coordinates import Coordinates, degrees_of
from hullgap.separability.nearest import checked_space

MAX_NUMERICAL_ROWS = 3000
MAX_MODULAR_ROWS = 1000

# Past these the Gram matrix's integers grow too long, and its rank is taken modulo a prime.
_MAX_EXACT_ROWS = 120
_MAX_EXACT_DEGREE = 40
_PRIME = 2**61 - 1


@dataclass(frozen=True)
class GramRank:
    """``method`` is ``theorem``, ``exact``, or ``modular``: a proved lower bound that is the rank almost surely.

    ``numerical`` is what float64 sees, or None for too many rows.
    """

    value: int
    method: str
    numerical: int | None


@documented
def gram_rank(X: Any, *, kernel: Any) -> GramRank:
    """The dimension that the images of the rows span.

    Parameters
    ----------
    X
    kernel : str or Kernel
        One of `hullgap.kernels`; or "linear", "poly" or "rbf", with scikit-learn's default parameters.

    Returns
    -------
    GramRank
        The true ``value``, the ``method`` that found it, and the ``numerical`` rank that floating point would report.

    Examples
    --------
    >>> import numpy as np
    >>> import hullgap
    >>> rank = hullgap.gram_rank(np.linspace(0, 1, 30)[:, None], kernel=hullgap.kernels.Gaussian())
    >>> rank.value, rank.numerical < 15
    (30, True)
    """
    X = as_points(X, "X")
    _, space = checked_space(2, kernel, X)
    points = np.unique(dense(X) + 0.0, axis=0)
    value, method = _true_rank(points, space)
    numerical = int(np.linalg.matrix_rank(space(points), hermitian=True)) if len(points) <= MAX_NUMERICAL_ROWS else None
    return GramRank(value, method, numerical)


def _true_rank(points: Floats, kernel: Kernel) -> tuple[int, str]:
    count, width = points.shape
    if kernel.separates_finite_sets:
        return count, "theorem"
    if isinstance(kernel, Gaussian):
        return 1, "theorem"
    if isinstance(kernel, Periodic):
        period = Fraction(kernel.period)
        phases = {tuple(Fraction(x) % period for x in point) for point in points.tolist()}
        return len(phases), "theorem"
    degrees = degrees_of(kernel)
    if degrees is None and not isinstance(kernel, Dirichlet):
        raise OptionError(
            "The true rank cannot be proved from a function's rounded values. Use a kernel of hullgap.kernels, such as "
            "Series for a list of coefficients; or numpy.linalg.matrix_rank for what floating point sees."
        )
    has_constant = bool(kernel(np.zeros(width), np.zeros(width)))
    if degrees == ():
        return int(has_constant), "theorem"
    if degrees and has_constant and degrees[: count - 1] == tuple(range(1, count)):
        return count, "theorem"  # S2
    if isinstance(kernel, Dirichlet) and width == 1:
        return min(count, 2 * kernel.order + 1), "theorem"  # no two doubles are a multiple of 2 pi apart
    if count > MAX_MODULAR_ROWS:
        raise InputError(
            f"The exact rank of {count:,} distinct rows is past the limit of {MAX_MODULAR_ROWS:,}. Take a subset."
        )

    linear = Coordinates(points)
    whole = linear.integers(np.arange(count), np.arange(width)) << (linear.shifts.max() - linear.shifts).astype(object)
    if isinstance(kernel, Dirichlet):
        gram, most = _dirichlet_modular(whole, kernel.order), (2 * kernel.order + 1) ** width
    else:
        assert degrees
        rows = flint().fmpz_mat(whole.tolist())
        products = np.array((rows * rows.transpose()).tolist(), object)
        products = np.vectorize(int, [object])(products)
        is_exact = count <= _MAX_EXACT_ROWS and max(degrees) <= _MAX_EXACT_DEGREE
        gram, power = np.full((count, count), int(has_constant), object), 1
        for degree in range(1, max(degrees) + 1):  # the rank does not depend on the positive coefficients
            power = power * products if is_exact else power * products % _PRIME
            if degree in degrees:
                gram += power
        if is_exact:
            return int(flint().fmpz_mat(gram.tolist()).rank()), "exact"
        most = Coordinates(points, degrees).width + int(has_constant)
    rank = int(flint().nmod_mat((gram % _PRIME).tolist(), _PRIME).rank())
    return rank, "exact" if rank == min(count, most) else "modular"


def _dirichlet_modular(whole: Any, order: int) -> Any:
    """Every ``exp(i x)`` is a power of one transcendental number, for which a residue can stand in."""
    base, gram = random.Random(0).randrange(2, _PRIME), 1
    for column in whole.T:
        waves = flint().fmpz_mat(
            [[pow(base, x * n % (_PRIME - 1), _PRIME) for n in range(-order, order + 1)] for x in column]
        )
        mirrored = flint().fmpz_mat([line[::-1] for line in waves.tolist()])
        gram = gram * np.vectorize(int, [object])(np.array((waves * mirrored.transpose()).tolist(), object)) % _PRIME
    return gram
