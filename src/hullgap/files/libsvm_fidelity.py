"""Whether ``svm-predict`` would predict as a model does.

It sums float64 kernel values over the support vectors, where they stand. A model of ours may instead hold explicit
weights, or centre its rows, and so stay accurate where that sum cancels.
"""

import copy
import warnings
from typing import Any

import numpy as np

from hullgap.arrays import EPSILON, Floats, Matrix
from hullgap.columns import Columns
from hullgap.estimators.pairs import by_pair
from hullgap.kernels import Gaussian

_TOLERANCE = 1e-3  # on a score, in units of the margin
_MOST_PROBES = 200  # support vectors at which the scores are compared
_FEWEST_PROBES = 4
_VALUES_AT_ONCE = 2**22


def warn_if_predictions_differ(model: Any) -> None:
    """Warn of each way in which the model's LIBSVM file would predict otherwise than the model."""
    reasons = []
    if not (error := _score_error(model)) <= _TOLERANCE:
        reasons.append(
            f"its scores are sums over the support vectors, which here can be off by {error:.2g} of the margin "
            "(centre and scale the columns, or lower C)"
        )
    has_own_ties = model.break_ties or (np.diff(model._tie_ranks) < 0).any()
    if len(model.classes_) > 2 and has_own_ties:
        reasons.append("it gives a tied vote to the lowest label")
    for reason in reasons:
        warnings.warn(
            f"The LIBSVM file can predict otherwise than this model: {reason}. The default format keeps the model.",
            stacklevel=5,
        )


def _score_error(model: Any) -> float:
    """Estimate how far LIBSVM's scores can lie from the model's, in margins or, if less, in the scores' size."""
    scorer = model._scorer
    dual = by_pair(scorer.dual, scorer.lengths)
    count = dual.shape[1]
    if isinstance(scorer.space, Gaussian) or not count:  # LIBSVM subtracts the rows first, so offsets do no harm
        return float(EPSILON * abs(dual).sum(axis=1).max())
    most = max(min(_VALUES_AT_ONCE // max(dual.shape), _MOST_PROBES), _FEWEST_PROBES)
    probes = np.linspace(0, count - 1, min(count, most)).astype(np.int64)
    vectors = Columns.in_use(scorer.vectors).narrowed(scorer.vectors)
    with np.errstate(all="ignore"):
        values = scorer.space._values(vectors, vectors[probes])
        theirs = dual @ values + scorer.intercept[:, None]
        errors = EPSILON * (abs(dual) @ np.abs(values))  # the order of the sum decides this much
        ours = theirs if scorer.weights is None else _pair_scores(model, scorer.vectors[probes])
        errors += np.abs(theirs - ours)
        units = np.abs(ours).max(axis=1).clip(np.finfo(np.float64).tiny, 1.0)
        return float(np.nan_to_num(errors.max(axis=1) / units, nan=np.inf).max())


def _pair_scores(model: Any, X: Matrix) -> Floats:
    """Return the model's own scores, with a row for each pair."""
    plain = copy.copy(model).set_params(decision_function_shape="ovo", device="cpu")
    vars(plain).pop("feature_names_in_", None)
    return np.asarray(plain.decision_function(X).reshape(X.shape[0], -1).T)
