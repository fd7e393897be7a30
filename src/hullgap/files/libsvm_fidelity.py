"""Whether ``svm-predict`` would predict as a model does.

It sums float64 kernel values over the support vectors, where they stand. A model of ours may instead hold explicit
planes, or centre its rows, and so stay accurate where that sum cancels.
"""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from hullgap.arrays import EPSILON, Floats, Matrix
from hullgap.columns import Columns
from hullgap.kernels import Gaussian
from hullgap.models.model import Model
from hullgap.native.threads import Team

_TOLERANCE = 1e-3  # on a score, in units of the margin
_MOST_PROBES = 200  # support vectors at which the scores are compared
_FEWEST_PROBES = 4
_VALUES_AT_ONCE = 2**22


def warn_if_predictions_differ(estimator: Any) -> None:
    """Warn of each way in which the model's LIBSVM file would predict otherwise than the model."""
    reasons = []
    if not (error := _score_error(estimator)) <= _TOLERANCE:
        unit = "the margin" if is_classifier(estimator) else "their size"
        reasons.append(
            f"its scores are sums over the support vectors, which here can be off by {error:.2g} of {unit} "
            "(centre and scale the columns, or lower C)"
        )
    has_votes = len(getattr(estimator, "classes_", ())) > 2
    if has_votes and (estimator.break_ties or (np.diff(estimator._tie_ranks) < 0).any()):
        reasons.append("it gives a tied vote to the lowest label")
    for reason in reasons:
        warnings.warn(
            f"The LIBSVM file can predict otherwise than this model: {reason}. The default format keeps the model.",
            stacklevel=5,
        )


def _score_error(estimator: Any) -> float:
    """Estimate how far LIBSVM's scores can lie from the model's, in the scores' size or, if less, in margins."""
    model = estimator._model
    dual_coef = model.dual_coef_by_machine
    has_margin = is_classifier(estimator)
    count = dual_coef.shape[1]
    if isinstance(model.space, Gaussian) or not count:  # LIBSVM subtracts the rows first, so offsets do no harm
        return float(EPSILON * abs(dual_coef).sum(axis=1).max()) if has_margin else 0.0
    most = max(min(_VALUES_AT_ONCE // max(dual_coef.shape), _MOST_PROBES), _FEWEST_PROBES)
    probes = np.linspace(0, count - 1, min(count, most)).astype(np.int64)
    vectors = Columns.in_use(model.vectors).narrowed(model.vectors)
    with np.errstate(all="ignore"):
        values = model.space._values(vectors, vectors[probes])
        theirs = dual_coef @ values + model.intercept[:, None]
        errors = EPSILON * (abs(dual_coef) @ np.abs(values))  # the order of the sum decides this much
        ours = theirs if model.coef is None else _own_scores(model, model.vectors[probes])
        errors += np.abs(theirs - ours)
        units = np.abs(ours).max(axis=1).clip(np.finfo(np.float64).tiny, 1.0 if has_margin else np.inf)
        return float(np.nan_to_num(errors.max(axis=1) / units, nan=np.inf).max())


def _own_scores(model: Model, X: Matrix) -> Floats:
    """Return the model's own scores, with a row for each machine."""
    return model.evaluate(X, lambda scores, _: scores, Team.of(None), "cpu", _VALUES_AT_ONCE).T
