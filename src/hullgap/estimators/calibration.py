"""The fits on folds that give a classifier its probabilities."""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.estimators.labelled import Labelled
from hullgap.estimators.pairwise import model_of
from hullgap.estimators.posing import Machines, Margin, fit_machines
from hullgap.estimators.probability import cross_validated_sigmoids
from hullgap.matrices.base import KernelMatrix
from hullgap.models.pairs import pairs_of
from hullgap.models.spaces import Space, take
from hullgap.results import Status
from hullgap.solvers.settings import Settings


class Calibration(NamedTuple):
    """Each pair's sigmoid, and the machines of the folds that stopped short of the optimum."""

    sigmoids: Floats
    unfinished: list[Machines]


def calibrate(
    data: Labelled,
    space: Space,
    matrix: KernelMatrix,
    margin: Margin,
    settings: Settings,
    start: Floats,
    random: np.random.RandomState,
) -> Calibration:
    """Return the sigmoids of held-out scores. Each fold starts from ``start``, the coefficients of the whole fit."""
    against = pairs_of(len(data.classes)).against
    unfinished = []

    def held_out_scores(shares: Floats, rows: Ints) -> Floats:
        fold = fit_machines(matrix, data.merged_labels, data.sample_weight * shares, margin, settings, start)
        hulls_meet = np.array([status == Status.HULLS_MEET for status in fold.statuses])
        for pair in np.flatnonzero(hulls_meet):  # that is an answer, and no reason to warn
            fold.statuses[pair] = Status.OPTIMAL
        if not fold.are_optimal:
            unfinished.append(fold)

        def own_pairs(scores: Floats, part: slice) -> Floats:
            scores[:, hulls_meet] = 0.0  # such a fold has nothing to say
            return np.take_along_axis(scores, against[data.merged_labels[rows[part]]], axis=1)

        model = model_of(data, space, matrix, fold)
        held_out = take(data.X, data.merged.rows[rows])
        scores = model.evaluate(held_out, own_pairs, settings.team, settings.device, settings.memory)
        return -scores if len(data.classes) == 2 else scores

    return Calibration(cross_validated_sigmoids(data.merged, random, held_out_scores), unfinished)
