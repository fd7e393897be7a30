"""Noticing that the penalty on a linear machine's intercept has spoilt its fit.

The test is the cure itself: a fit on a sample, with the columns and any targets centred.
"""

import math
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hullgap.arrays import Matrix, centre_of, standard_spread, translated
from hullgap.solvers.primal.linear.schedule import LinearSolution, Preferences
from hullgap.solvers.settings import Settings

if TYPE_CHECKING:
    from hullgap.estimators.linear import LinearMachine, LinearRows

_SAMPLE_SIZE = 1000
_LEAST_SAVING = 0.05  # of the objective
_LEAST_GAIN = 0.05  # of the accuracy, or of the share of the variance that is explained
_MOST_SWAY = 3.0  # of a score, in units, that one spread of the columns is taken to cause
_ROUGH_TOL = 1e-2


def warn_if_intercept_spoils(
    machine: "LinearMachine",
    rows: "LinearRows",
    solutions: list[LinearSolution],
    preferences: Preferences,
    settings: Settings,
) -> None:
    """Warn if a fit on centred data has both a lower objective and a clearly better score, on all the rows."""
    count = len(rows.y)
    sample = rows.sample(np.sort(np.random.default_rng(0).choice(count, min(count, _SAMPLE_SIZE), replace=False)))
    middle, unit = machine._middle_and_unit(sample)
    coef, intercept = machine._planes_of(solutions, rows)
    objective = sum(solution.objective for solution in solutions)
    weights = np.abs(intercept) / machine.intercept_scaling
    pull = float(np.sum(1.0 if getattr(machine, "penalty", "l2") == "l1" else weights)) / machine.intercept_scaling
    with np.errstate(all="ignore"):
        if not _may_save_much(sample.X, abs(middle) + unit, unit, pull, objective):
            return
        centre = centre_of(sample.X)
        centred = sample._replace(X=translated(sample.X, centre), y=sample.y - middle)
        trials = machine._solve(centred, preferences, replace(settings, tol=_ROUGH_TOL, watch=None))
        new_coef, new_intercept = machine._planes_of(trials, centred)
        scores = rows.X @ new_coef.T + (new_intercept + middle - new_coef @ centre)
        quality, new_quality = machine._quality(rows.X @ coef.T + intercept, rows), machine._quality(scores, rows)
    if (
        new_quality > quality + _LEAST_GAIN
        and sum(trial.objective for trial in trials) < (1 - _LEAST_SAVING) * objective
    ):
        warnings.warn(
            f"The intercept is penalised like any weight, and here that spoils the fit: its training score is "
            f"{quality:.3g}, where centred data gives {new_quality:.3g}. Centre the columns"
            f"{' and the targets' if middle else ''}, or raise intercept_scaling.",
            stacklevel=5,
        )


def _may_save_much(X: Matrix, target_size: float, unit: float, pull: float, objective: float) -> bool:
    """Return whether a free intercept might. By duality it saves at most its size times the rows' pull on it."""
    mean = np.asarray(X.mean(axis=0)).ravel()

    def saves_much(score_of_mean: float) -> bool:
        return pull * (target_size + score_of_mean) > _LEAST_SAVING * objective

    longest_coef = math.sqrt(2 * objective)
    if not saves_much(longest_coef * float(np.linalg.norm(mean))):
        return False
    return saves_much(_MOST_SWAY * unit * float(np.linalg.norm(mean / standard_spread(X))))
