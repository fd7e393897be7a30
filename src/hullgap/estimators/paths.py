"""The fits of a search. Those of one fold and gamma form a path along C, on which each starts from the one before."""

import math
import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.estimators.labelled import checked_data
from hullgap.estimators.svc import SVC
from hullgap.native.threads import cluster_is_active, on_cluster
from hullgap.solvers.settings import Progress, Settings

_MOSTLY_AT_CAPS = 0.5  # share of the coefficients' total size


class Path(NamedTuple):
    """The work of one fold at one gamma."""

    template: SVC
    Cs: list[float]
    X: Matrix
    y: Array
    sample_weight: Floats | None
    train: Ints
    test: Ints
    scorer: Any


class Trial(NamedTuple):
    """The outcome of one fit on one fold."""

    scores: dict[str, float]
    fit_time: float
    score_time: float
    is_finished: bool


def run_paths(paths: list[Path], settings: Settings) -> list[list[Trial]]:
    """Return each path's trials. Paths run side by side on a cluster, or on the threads if there are enough."""
    quiet = replace(settings, watch=None, forewarn=None)
    if cluster_is_active():
        return on_cluster(_follow_fields, [(quiet, *path) for path in paths])
    if len(paths) >= settings.team.size:
        team = settings.team
        quiet = replace(quiet, team=settings.team.part())
    else:
        team = settings.team.part()
    trials: dict[int, list[Trial]] = {}

    def run(index: int) -> None:
        trials[index] = _follow(paths[index], quiet)
        if settings.watch:
            settings.watch(Progress(len(trials), math.nan, len(trials) / len(paths)))

    team.run(run, range(len(paths))[::-1])
    return [trials[index] for index in range(len(paths))]


def _follow_fields(settings: Settings, *fields: Any) -> list[Trial]:
    """Follow a path that comes field by field, so that a cluster is sent the shared arrays only once."""
    return _follow(Path(*fields), settings)


def _follow(path: Path, settings: Settings) -> list[Trial]:
    """Return a trial for each of the path's Cs. They are fitted from the smallest up, on one kernel matrix."""
    estimator: SVC = clone(path.template)
    train_weight = None
    weighting = {}
    if path.sample_weight is not None:
        train_weight = path.sample_weight[path.train]
        weighting = {"sample_weight": path.sample_weight[path.test]}
    data = checked_data(estimator, path.X[path.train], path.y[path.train], train_weight, estimator.class_weight)
    space, matrix = estimator._space_and_matrix(data, settings)
    held_out = path.X[path.test]

    trials = {}
    start = None
    for C in sorted(set(path.Cs)):
        began = time.monotonic()
        own_settings = replace(settings, deadline=math.inf).within(estimator.max_time or math.inf)
        if start is not None:
            start = _carried_over(start, data.sample_weight, estimator.C, C)
        estimator.set_params(C=C)
        machines = estimator._fit(data, space, matrix, own_settings, start)
        start = machines.dual_coef
        if estimator.probability:
            estimator._calibrate(data, space, matrix, own_settings, machines)
        fitted = time.monotonic()
        estimator.n_threads = settings.team.size
        scores = path.scorer(estimator, held_out, path.y[path.test], **weighting)
        if not isinstance(scores, dict):
            scores = {"score": scores}
        trials[C] = Trial(scores, fitted - began, time.monotonic() - fitted, not estimator.fit_status_)
    return [trials[C] for C in path.Cs]


def _carried_over(dual_coef: Floats, sample_weight: Floats, old_C: float, new_C: float) -> Floats:
    """Return a start for the new C. Coefficients at their caps mostly stay there; if few are, they stay as they are."""
    sizes = np.abs(dual_coef)
    at_cap = sizes == old_C * sample_weight
    if sizes[at_cap].sum() < _MOSTLY_AT_CAPS * sizes.sum():
        return dual_coef
    return np.where(at_cap, np.sign(dual_coef) * (new_C * sample_weight), dual_coef * (new_C / old_C))
