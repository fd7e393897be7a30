"""Keeping the rows on a one-class boundary inside it, when another program scores them in float32.

Some training rows lie on the boundary itself, so the least rounding would make outliers of them. A fit lowers its
offset by as much as its ``tol`` has to spare. If that is too little for float32, an export lowers it by the rest. The
amount by which it is lowered is the *room*.
"""

import math
from dataclasses import replace

import numpy as np

from hullgap.arrays import Floats, as_matrix
from hullgap.columns import Columns
from hullgap.kernels import Kernel
from hullgap.matrices.base import KernelMatrix
from hullgap.models.fit import Fit
from hullgap.models.model import Model
from hullgap.native.threads import Team
from hullgap.solvers.dual.optimality import GAP_PER_TOL

_FLOAT32_ROUNDING = 2.0**-24
_MAX_FITTED_ROOM = 256 * _FLOAT32_ROUNDING  # of the support vectors' mean score
_SHARE_OF_SPARE_GAP = 1 / 8  # a room adds about twice its relative size to the gap
_MAX_EXPORTED_ROOM = 1e-3  # of the scores' range

_PROBES = 64  # the support vectors nearest to the boundary, at which the rounding is estimated
_ROUNDINGS_IN_A_FORMULA = 4
_SAFETY = 3  # on the worst error that is seen there
_VALUES_AT_ONCE = 2**22
_SCORING_BYTES = 2**26


def mean_score_of(matrix: KernelMatrix, dual: Floats, shifted_square: float) -> float:
    """Return the mean of the support vectors' scores by their coefficients, which is ``|w|^2`` over their total."""
    total, shifts = float(dual.sum()), matrix.shifts()
    mean_shift = 0.0 if shifts is None else float(dual @ shifts)
    return shifted_square / total + 2 * mean_shift + total * matrix.constant_shift


def fitted_room(model: Model, mean_score: float, tol: float, gap: float) -> float:
    """Return how far a fit lowers its offset. That is below its accuracy, and keeps its gap within what it promises."""
    if not isinstance(model.space, Kernel):  # no format that computes in float32 holds such a kernel
        return 0.0
    spare_gap = max(GAP_PER_TOL * tol - (0.0 if math.isnan(gap) else gap), 0.0)
    share = min(_MAX_FITTED_ROOM, _SHARE_OF_SPARE_GAP * spare_gap)
    accuracy = tol * _spread(model, mean_score) / max(float(model.totals[0]), 1.0)
    return min(share * abs(mean_score), accuracy)


def gap_with_room(gap: float, room: float, mean_score: float) -> float:
    """Return a bound on the relative gap after the offset is lowered by ``room``.

    The objective, about ``-|w|^2 / 2``, rises by at most the room times the coefficients' total.
    """
    if not room:
        return gap
    rise = 2 * room / abs(mean_score) * (1 + gap)
    return math.inf if rise >= 1 else (gap + rise) / (1 - rise)


def exported_model(fit: Fit, tol: float) -> Model:
    """Return the model with room for float32. In float64 it still labels every training row as the fit does."""
    model = fit.kernel_model
    if fit.is_imported or not isinstance(model.space, Kernel) or not len(model.support):
        return model
    scores = model.evaluate(model.vectors, lambda scores, _: scores[:, 0], Team.of(None), "cpu", _SCORING_BYTES)
    mean_score = float(np.average(scores, weights=model.dual_coef[0]) - model.intercept[0])
    # The lowest row inside need not be a support vector, and a model from a file need not have the fit's room.
    lowest_inside = scores[scores >= 0].min(initial=np.inf)
    held = min(fitted_room(model, mean_score, tol, fit.duality_gap[0]), lowest_inside)
    halfway_to_outlier = -scores[scores < 0].max(initial=-np.inf) / 2
    score_range = abs(model.intercept[0])
    if len(scores) > 1:  # under a nearly flat kernel all the scores lie far nearer together
        score_range = min(score_range, max(_spread(model, mean_score), np.abs(scores).max()))
    lacking = _float32_error(model, scores) - held
    room = min(lacking, halfway_to_outlier, _MAX_EXPORTED_ROOM * score_range)
    return replace(model, intercept=model.intercept + room) if room > 0 else model


def _spread(model: Model, mean_score: float) -> float:
    """Return the variance of the support vectors' images, times the coefficients' total. Scores vary on that scale."""
    assert isinstance(model.space, Kernel)
    return abs(float(model.dual_coef[0] @ model.space._diagonal(model.vectors)) - mean_score)


def _float32_error(model: Model, scores: Floats) -> float:
    """Estimate how far float32 can move the score of a row near the boundary, in the rows' digits and in the sums."""
    assert isinstance(model.space, Kernel)
    dual_coef = model.dual_coef[0]
    probes = np.argsort(np.abs(scores))[: np.clip(_VALUES_AT_ONCE // len(scores), 1, _PROBES)]
    vectors = Columns.in_use(model.vectors).narrowed(model.vectors)
    with np.errstate(all="ignore"):
        rounded = as_matrix(vectors.astype(np.float32))
        values = model.space._values(vectors, vectors[probes])
        from_rows = np.abs(dual_coef @ (model.space._values(rounded, rounded[probes]) - values)).max()
        term_count = len(scores) + vectors.size / len(scores)  # in the score, and in one kernel value
        roundings = _ROUNDINGS_IN_A_FORMULA + math.sqrt(term_count)
        from_sums = _FLOAT32_ROUNDING * roundings * (dual_coef @ np.abs(values)).max()
        return float(np.nan_to_num(_SAFETY * (from_rows + from_sums), nan=np.inf))
