"""The widest plane between two covers in a feature space, and their refinement (I1)."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from hullgap.arrays import EPSILON, Floats, Mask, Matrix, squared_lengths
from hullgap.errors import InputError
from hullgap.geometry.norms import Norm
from hullgap.geometry.reduced import NO_CAP
from hullgap.kernels import Exponential, Gaussian, Kernel, Laplacian, Linear
from hullgap.kernels.dot_product import SeriesKernel
from hullgap.proofs.brackets import Bracket, HullPair, bounded_scores, least_gap, length_bound
from hullgap.proofs.kernel_sums import bounded_sums
from hullgap.separability.cells import Cover
from hullgap.separability.nearest import hull_gap, joined, matrix_of
from hullgap.solvers.dual.dispatch import solve
from hullgap.solvers.dual.formulations import Hulls, Sides
from hullgap.solvers.dual.problem import Form
from hullgap.solvers.settings import Settings

MAX_CELLS = 20_000

_ROUNDED_UP = 1 + 1e-12
_TOL = 1e-6
_LENGTH_TOL = 1e-3
_REFINED_SHARE = 0.5  # of the largest reach among the balls that matter, above which one is split


class CoverGap(NamedTuple):
    """The sets' distance lies in the ``bracket``. The balls that ``matter`` are those that keep its lower end down."""

    bracket: Bracket
    matter: Mask
    are_samples_apart: bool = True
    normal: Floats | None = None  # of the best plane, where the images have coordinates


def reaches_of(kernel: Kernel, X: Matrix, radii: Floats) -> Floats:
    """Return how far each row's image can move when the row moves by its radius: without limit, outside the domain."""
    if isinstance(kernel, Gaussian | Laplacian):
        exponents = radii**2 if isinstance(kernel, Gaussian) else radii * math.sqrt(X.shape[1])
        return np.asarray(np.sqrt(-2 * np.expm1(-kernel.gamma * exponents)) * _ROUNDED_UP)
    if not (isinstance(kernel, SeriesKernel) and kernel._is_compiled):
        raise InputError(
            f"No bound is known on how far {kernel!r} moves an image. Use a Gaussian, Laplacian or built-in series "
            "kernel."
        )
    squares = (np.sqrt(squared_lengths(X)) + radii) ** 2
    with np.errstate(all="ignore"):
        stretches = np.where(squares < kernel._radius, np.sqrt(_squared_stretch(kernel, squares)), np.inf)
        return np.where(radii > 0, radii * stretches * _ROUNDED_UP, 0.0)


def _squared_stretch(kernel: SeriesKernel, squares: Floats) -> Floats:
    """Return a bound on ``k'(t) + t k''(t)``."""
    if kernel._degree is not None:
        slopes = kernel.series(kernel._degree) * np.arange(kernel._degree + 1) ** 2
        return np.asarray(np.polyval(slopes[:0:-1], squares))
    if isinstance(kernel, Exponential):
        return np.asarray(kernel.gamma * (1 + kernel.gamma * squares) * kernel._profile(squares))
    power = getattr(kernel, "p", 1)  # no coefficient exceeds that of (1 - t)^-p
    return np.asarray(power * (1 + power * squares) / (1 - squares) ** (power + 2))


def cover_gap(pair: HullPair, reaches: Floats, kernel: Kernel, settings: Settings) -> CoverGap:
    """Return the gap between sets whose images lie within those reaches of the images of the pair's rows."""
    samples = hull_gap(pair, kernel, Norm(2), _TOL, settings)
    upper = samples.bracket.upper
    if not (samples.bracket.lower and np.isfinite(reaches).all()):
        return CoverGap(Bracket(0.0, upper), _largest(reaches, np.ones(len(reaches), bool)), samples.bracket.lower > 0)
    planes = [_Plane.of(pair, reaches, kernel, samples.coefficients, samples.w)]
    if any(np.ptp(reaches[side]) for side in pair.sides):
        planes += _planes_between_balls(pair, reaches, kernel, upper, settings)
    best = max(planes, key=lambda plane: plane.gap)
    return CoverGap(
        Bracket(max(best.gap, 0.0), upper), _largest(reaches, planes[0].crossed | best.crossed), True, best.normal
    )


def _largest(reaches: Floats, among: Mask) -> Mask:
    return np.asarray(among & (reaches >= _REFINED_SHARE * reaches[among].max(initial=0)))


class _Plane(NamedTuple):
    gap: float  # between the balls, proved
    crossed: Mask  # the balls that reach into the slab between the centres
    normal: Floats | None

    @classmethod
    def of(cls, pair: HullPair, reaches: Floats, kernel: Kernel, coefficients: Floats, w: Floats | None) -> "_Plane":
        """Return the plane whose normal is ``w``, or else the difference of the points that the coefficients give."""
        signed = coefficients * pair.signs
        if isinstance(kernel, Linear):
            moved, _ = pair.centred()
            w = moved.X.T @ signed if w is None else w
            (scores, errors), length = bounded_scores(moved.X, w, moved.slack), Norm(2)(w) * _ROUNDED_UP
        else:
            scores, errors = bounded_sums(kernel, pair.X, pair.X[signed != 0], signed[signed != 0])
            length = length_bound(signed, scores, errors, 1.0)
        gap = least_gap(pair, scores, errors + length * reaches, 1.0) / length * (1 - 4 * EPSILON)
        heights = scores * pair.signs
        walls = np.where(pair.positive, *(heights[side].min() for side in pair.sides))
        return cls(float(gap), heights - length * reaches < walls, w)


def _planes_between_balls(
    pair: HullPair, reaches: Floats, kernel: Kernel, least_length: float, settings: Settings
) -> list[_Plane]:
    """Return planes that come ever nearer to the best one.

    The balls' hulls are the least ``|z| - sum of coefficient * reach`` apart, where ``z`` is the difference of the two
    means of centres. For a trial length that is the usual problem of two hulls, with ``length * reaches`` as its linear
    term. The right length is the one that ``z`` then has.
    """
    order = np.argsort(~pair.positive, kind="stable")
    matrix, rows = matrix_of(kernel, pair.X[order], settings), np.arange(len(order))
    sides = Sides.of_one(np.array([side.sum() for side in pair.sides]))
    hulls = Hulls(np.ones(1)).pose(sides, np.full(len(order), NO_CAP))
    planes, dual = [], None

    def excess(length: float) -> float:
        nonlocal dual
        variables = hulls.variables._replace(linear=length * (reaches * pair.signs)[order])
        batch = replace(hulls, variables=variables, form=Form(unit=length * least_length))
        dual = solve(matrix, batch, replace(settings, tol=_TOL), dual).dual
        coefficients = np.empty(len(order))
        coefficients[order] = np.abs(dual)
        planes.append(_Plane.of(pair, reaches, kernel, coefficients, None))
        square = float(dual @ matrix.times(rows, dual, settings.team))
        return math.sqrt(max(square, 0.0)) / length - 1

    shortest, longest = least_length / 2, 4 * max(matrix.reach, least_length)
    brentq(lambda power: excess(2.0**power), math.log2(shortest), math.log2(longest), xtol=_LENGTH_TOL, disp=False)
    return planes


def refined_gap(
    covers: tuple[Cover, Cover],
    gap_of: Callable[[Matrix, Mask, Floats], CoverGap],
    is_enough: Callable[[Bracket, int], bool],
    settings: Settings,
) -> Bracket:
    """Refine the covers until the bracket is enough for their number of cells, or a limit is met. Return the best.

    ``gap_of`` takes the points of both, which are the first set's, and their radii.
    """
    best = Bracket(0.0, math.inf)
    while True:
        X, positive = joined(covers[0].points, covers[1].points)
        bracket, matter, *_ = gap_of(X, positive, np.r_[covers[0].radii, covers[1].radii])
        best = Bracket(max(best.lower, bracket.lower), min(best.upper, bracket.upper))
        if is_enough(best, len(positive)) or len(positive) > MAX_CELLS or settings.limit_reached(0):
            return best
        if not any([covers[0].refine(matter[positive]), covers[1].refine(matter[~positive])]):
            return best
