"""Infinite sets, known through samples that cover them (S8, I1)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from hullgap.arrays import EPSILON, Floats, Matrix, as_points, squared_lengths
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.geometry.norms import Norm
from hullgap.kernels import Gaussian, Kernel, Laplacian, Linear
from hullgap.kernels.dot_product import SeriesKernel
from hullgap.proofs.brackets import HullPair, bounded_scores, least_gap, length_bound
from hullgap.proofs.kernel_sums import bounded_sums
from hullgap.results import Strength, Verdict
from hullgap.separability.diameters import squared_extremes
from hullgap.separability.distance import settings_for
from hullgap.separability.nearest import checked_space, joined
from hullgap.separability.verdict import Finding, judge


@dataclass(frozen=True)
class CoverReport:
    """``separable`` is True, False, or None for undecided. The sets' distance lies from ``lower`` to ``upper``."""

    separable: bool | None
    lower: float
    upper: float
    reason: str

    @property
    def verdict(self) -> str:
        return "undecided" if self.separable is None else "separable" if self.separable else "not separable"


def check_covered(A: Any, B: Any, *, radius_a: Any, radius_b: Any, kernel: Any = "linear") -> CoverReport:
    """Whether two sets, finite or not, are separable, from samples ``A`` and ``B`` of them.

    Every point of the first set must lie within ``radius_a`` of a row of ``A``, and likewise for the
    second. A radius is one number, or one for each row. It has to be known: no sample can supply it.
    """
    first, second = as_points(A, "A"), as_points(B, "B")
    X, positive = joined(first, second)
    radii = np.r_[_radii(radius_a, first, "radius_a"), _radii(radius_b, second, "radius_b")]
    norm, space = checked_space(2, kernel, X)
    reaches = _reaches(space, X, radii) * (1 + 1e-12)
    finding = Finding(X, positive, np.arange(len(positive)), Columns(X.shape[1]))
    judge(finding, space, Norm(2), None, settings_for(120.0))
    if finding.verdict in (Verdict.TOUCHING, Verdict.OVERLAPPING) and finding.strength == Strength.EXACT:
        return CoverReport(False, 0.0, 0.0, "The hulls of the samples already meet.")
    gap, lower = finding.gap, 0.0
    if gap is not None and gap.bracket.lower > 0:
        pair = HullPair.full(X, positive)
        if isinstance(space, Linear) and gap.w is not None:
            moved, _ = pair.centred()
            (scores, errors), length = bounded_scores(moved.X, gap.w, moved.slack), norm(gap.w) * (1 + 1e-12)
        else:
            signed = gap.coefficients * pair.signs
            scores, errors = bounded_sums(space, X, X[signed != 0], signed[signed != 0])
            length = length_bound(signed, scores, errors, 1.0)
        lower = max(least_gap(pair, scores, errors + length * reaches, 1.0) / length * (1 - 4 * EPSILON), 0.0)
    upper = math.inf if gap is None else gap.bracket.upper
    if lower > 0:
        return CoverReport(True, float(lower), upper, "The samples' margin is wider than the covers can move it.")
    apart = math.sqrt(squared_extremes(first, second)[0]) * (1 - (X.shape[1] + 8) * EPSILON)
    if space.separates_finite_sets and apart > radii[positive].max() + radii[~positive].max():
        return CoverReport(
            True, 0.0, upper, "The closures are disjoint and the kernel is universal; no margin is proved."
        )
    return CoverReport(None, 0.0, upper, "The covers are too coarse for the samples' gap. Sample more finely.")


def _radii(radius: Any, points: Matrix, name: str) -> Floats:
    try:
        radii = np.broadcast_to(np.asarray(radius, np.float64), points.shape[0])
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, or one for each of the {points.shape[0]} rows.") from None
    if not (np.isfinite(radii).all() and (radii >= 0).all()):
        raise InputError(f"{name} must be finite and at least 0.")
    return radii


def _reaches(kernel: Kernel, X: Matrix, radii: Floats) -> Floats:
    """How far each row's image can move when the row moves by its radius."""
    if isinstance(kernel, Gaussian | Laplacian):
        exponents = radii**2 if isinstance(kernel, Gaussian) else radii * math.sqrt(X.shape[1])
        return np.asarray(np.sqrt(-2 * np.expm1(-kernel.gamma * exponents)))
    if not isinstance(kernel, SeriesKernel):
        raise InputError(
            f"No bound is known on how far {kernel!r} moves an image. Use a Gaussian, Laplacian or series kernel."
        )
    squares = (np.sqrt(squared_lengths(X)) + radii) ** 2
    if kernel._degree is not None:
        slopes = kernel.series(kernel._degree) * np.arange(kernel._degree + 1) ** 2
        return np.asarray(radii * np.sqrt(np.polyval(slopes[:0:-1], squares)))
    if squares.max() >= 1:
        raise InputError(
            f"The covers reach outside the open unit ball, where {kernel!r} is not defined. Scale the rows down."
        )
    power = getattr(kernel, "p", 1)  # no coefficient exceeds that of (1 - t)^-p
    return np.asarray(radii * np.sqrt(power * (1 + power * squares) / (1 - squares) ** (power + 2)))
