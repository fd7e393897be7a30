"""The fit of one fold, from which an exact classifier gets its probabilities."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.estimators.pairwise import model_of
from hullgap.estimators.posing import Machines, Margin, fit_machines
from hullgap.estimators.probability import FoldFit
from hullgap.estimators.spaces import Prepared
from hullgap.models.pairs import pairs_of
from hullgap.models.spaces import take
from hullgap.results import Status
from hullgap.solvers.settings import Settings


def folds_of(prepared: Prepared, margin: Margin, whole: Machines) -> Callable[[Floats, Settings], FoldFit]:
    """Return the function that fits a fold, given the fit on all the rows."""
    # If there is no time to finish, a fold would keep what such a start has learned of its held-out rows.
    return partial(_fit_fold, prepared, margin, whole.dual_coef if whole.are_optimal else None)


def _fit_fold(prepared: Prepared, margin: Margin, start: Floats | None, shares: Floats, settings: Settings) -> FoldFit:
    """Train on those shares of the merged rows' weights, from the coefficients ``start`` if there are any."""
    data, space, matrix, _ = prepared
    against = pairs_of(len(data.classes)).against
    fold = fit_machines(matrix, data.merged_labels, data.sample_weight * shares, margin, settings, start)
    hulls_meet = np.array([status == Status.HULLS_MEET for status in fold.statuses])
    for pair in np.flatnonzero(hulls_meet):  # that is an answer, and no reason to warn
        fold.statuses[pair] = Status.OPTIMAL

    def scores_of(rows: Ints, settings: Settings) -> Floats:
        def own_pairs(scores: Floats, part: slice) -> Floats:
            settings.team.check_time()
            scores[:, hulls_meet] = 0.0  # such a fold has nothing to say
            return np.take_along_axis(scores, against[data.merged_labels[rows[part]]], axis=1)

        model = model_of(data, space, matrix, fold)
        held_out = take(data.X, data.merged.rows[rows])
        scores = model.evaluate(held_out, own_pairs, settings.team, settings.device, settings.memory)
        return -scores if len(data.classes) == 2 else scores

    return FoldFit(fold, scores_of)
