"""Noticing that the penalty on a linear machine's intercept has spoilt its fit.

The test tries the remedy: a fit on a sample, with the columns and any targets centred.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Matrix, centre_of, standard_spread, translated
from hullgap.models.assigned_planes import winning_places
from hullgap.training.linear_rows import LinearRows
from hullgap.training.targets import middle_of, unit_of

_SAMPLE_SIZE = 1000
_MIN_SAVING = 0.05  # of the objective
_MIN_SCORE_GAIN = 0.05  # of the accuracy, or of the share of the variance that is explained
_MAX_SCORE_CHANGE = 3.0  # in units, that one standard deviation of the columns is assumed to cause
ROUGH_TOL = 1e-2  # of the fit on the sample


class SolvedPlanes(NamedTuple):
    """The planes of all a fit's problems, with a row for each, and the sum of their objectives."""

    coef: Floats  # on the columns that training sees
    intercept: Floats
    objective: float


def intercept_advice(
    rows: LinearRows,
    planes: SolvedPlanes,
    solve: Callable[[LinearRows], SolvedPlanes],
    intercept_scaling: float,
    is_l1: bool,
) -> str | None:
    """Return a warning if a fit on centred data has both a lower objective and a clearly better score."""
    count = len(rows.y)
    is_sampled = count > _SAMPLE_SIZE
    sample = rows.sample(np.sort(np.random.default_rng(0).choice(count, _SAMPLE_SIZE, False))) if is_sampled else rows
    middle, unit = (middle_of(sample.y), unit_of(sample.y, math.inf)) if rows.has_targets else (0, 1.0)
    weights = np.abs(planes.intercept) / intercept_scaling
    slope = float(np.sum(1.0 if is_l1 else weights)) / intercept_scaling  # of the penalty, in the intercepts
    with np.errstate(all="ignore"):
        may_save_much = partial(_may_save_much, sample.X, abs(middle) + unit, unit, slope, planes.objective)
        # The cheaper test comes first. Wide rows are mostly fitted perfectly, and their spreads cost much.
        is_wide = not is_sampled and count < rows.X.shape[1]
        if not (is_wide or may_save_much()):
            return None
        quality = _quality(rows.X @ planes.coef.T + planes.intercept, rows)
        if quality + _MIN_SCORE_GAIN >= 1 or (is_wide and not may_save_much()):  # no score is above 1
            return None
        centre = centre_of(sample.X)
        trial = solve(sample._replace(X=translated(sample.X, centre), y=sample.y - middle))
        new_quality = _quality(rows.X @ trial.coef.T + (trial.intercept + middle - trial.coef @ centre), rows)
    if not (new_quality > quality + _MIN_SCORE_GAIN and trial.objective < (1 - _MIN_SAVING) * planes.objective):
        return None
    return (
        f"The intercept is penalised like any weight, and here that spoils the fit: its training score is "
        f"{quality:.3g}, where centred data gives {new_quality:.3g}. Centre the columns"
        f"{' and the targets' if middle else ''}, or raise intercept_scaling."
    )


def _quality(scores: Floats, rows: LinearRows) -> float:
    """Return what the estimator's ``score`` would, for these scores of the training rows."""
    weights = rows.sample_weight
    if not rows.has_targets:
        return float(np.average(winning_places(scores) == rows.y, weights=weights * rows.class_weight[rows.y]))
    variance = np.average((rows.y - np.average(rows.y, weights=weights)) ** 2, weights=weights)
    return float(1 - np.average((rows.y - scores[:, 0]) ** 2, weights=weights) / variance) if variance else 0.0


def _may_save_much(X: Matrix, target_size: float, unit: float, slope: float, objective: float) -> bool:
    """Return whether a free intercept could lower the objective by 5%.

    By duality it saves at most its size times the slope of its penalty.
    """
    mean = np.asarray(X.mean(axis=0)).ravel()

    def saves_much(score_of_mean: float) -> bool:
        return slope * (target_size + score_of_mean) > _MIN_SAVING * objective

    longest_coef = math.sqrt(2 * objective)
    if not saves_much(longest_coef * float(np.linalg.norm(mean))):
        return False
    return saves_much(_MAX_SCORE_CHANGE * unit * float(np.linalg.norm(mean / standard_spread(X))))
