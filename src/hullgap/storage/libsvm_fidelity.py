"""Whether ``svm-predict`` would predict as a model does.

It sums float64 kernel values over the support vectors, without centring them. A model of ours may instead hold explicit
planes, or centre its rows, and so stay accurate where that sum cancels.
"""

import numpy as np

from hullgap.arrays import EPSILON, Array, Floats, Matrix
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.kernels import Gaussian
from hullgap.models.fit import Fit
from hullgap.models.model import Model, Reduction
from hullgap.native.threads import Team

_MAX_ERROR = 1e-3  # of a score, in margins or in the scores' range
_NEGLIGIBLE_ERROR = 1e-6  # of a margin; a row so near a boundary is a tie for any solver
_MAX_PROBES = 200  # support vectors at which the scores are compared
_MIN_PROBES = 4
_VALUES_AT_ONCE = 2**22


def require_same_predictions(fit: Fit, model: Model, break_ties: bool) -> None:
    """Raise if ``model``, written as a LIBSVM file, would predict differently from the fit."""
    if fit.class_count > 2 and break_ties:
        raise _refusal("it gives a tied vote to the first label, and not to the best score", "Set break_ties=False")
    if not len(model.support):
        return
    errors, scores = _errors_and_scores(model)
    units = _units(fit, model, scores)
    error = float(np.nan_to_num(errors / units, nan=np.inf).max())
    if error > _MAX_ERROR or _could_change_a_label(fit, model, errors, error):
        unit = "the margin" if fit.class_count else "their range"
        cause = f"its scores are sums over the support vectors, which here can be off by {error:.2g} of {unit}"
        raise _refusal(cause, "Use the rbf kernel" if fit.is_one_class else "Centre and scale the columns, or lower C")


def _refusal(cause: str, cure: str) -> InputError:
    return InputError(
        f"A LIBSVM file would predict otherwise than this model, so none was written: {cause}. "
        f"{cure}; or use the default format, which keeps the model as it is."
    )


def _errors_and_scores(model: Model) -> tuple[Floats, Floats]:
    """Return an estimate of each machine's error in LIBSVM, and our own scores at some support vectors."""
    dual_coef = model.dual_coef_by_machine
    count = dual_coef.shape[1]
    most = max(min(_VALUES_AT_ONCE // max(dual_coef.shape), _MAX_PROBES), _MIN_PROBES)
    probes = np.linspace(0, count - 1, min(count, most)).astype(np.int64)
    ours = _own_scores(model, model.vectors[probes], lambda scores, _: scores).T
    if isinstance(model.space, Gaussian):  # LIBSVM subtracts the rows first, so offsets do no harm
        return EPSILON * np.asarray(abs(dual_coef).sum(axis=1)), ours
    vectors = Columns.in_use(model.vectors).narrowed(model.vectors)
    with np.errstate(all="ignore"):
        values = model.space._values(vectors, vectors[probes])  # type: ignore[union-attr]
        errors = EPSILON * (abs(dual_coef) @ np.abs(values))  # the order of the sum decides this much
        errors += np.abs(dual_coef @ values + model.intercept[:, None] - ours)
    return errors.max(axis=1), ours


def _units(fit: Fit, model: Model, scores: Floats) -> Floats:
    """Return the size against which each machine's error counts. A constant added to the targets does not raise it."""
    if fit.class_count:
        units = np.abs(scores).max(axis=1).clip(max=1.0)
    elif fit.is_regression:
        units = np.ptp(scores, axis=1)
    else:  # all its support vectors may lie on the boundary, and the origin's score is the intercept
        units = np.maximum(np.abs(scores).max(axis=1), np.abs(model.intercept))
    rounding = EPSILON * abs(model.dual_coef_by_machine).sum(axis=1)
    is_constant = units <= rounding  # as where identical rows have different labels
    return np.where(is_constant, np.maximum(np.abs(model.intercept), 1.0), units)


def _could_change_a_label(fit: Fit, model: Model, errors: Floats, relative_error: float) -> bool:
    """Return whether a support vector lies within the error of a boundary. No other training row lies nearer."""
    if fit.is_regression or (fit.is_imported and fit.is_one_class):
        return False
    if fit.class_count and relative_error <= _NEGLIGIBLE_ERROR:
        return False
    is_near = _own_scores(model, model.vectors, lambda scores, _: np.asarray((np.abs(scores) < errors).any(axis=1)))
    return bool(is_near.any())


def _own_scores(model: Model, X: Matrix, reduction: Reduction) -> Array:
    return model.evaluate(X, reduction, Team.of(None), "cpu", _VALUES_AT_ONCE)
