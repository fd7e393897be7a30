"""The training rows in a model from the command line. A linear one needs none, and so keeps none."""

from dataclasses import replace

from hullgap.estimators.records import estimator_in, fit_of, with_fit
from hullgap.files.prepared_model import PreparedModel
from hullgap.kernels import Linear
from hullgap.models.bare_planes import without_support


def without_needless_rows(model: PreparedModel) -> PreparedModel:
    """Return the model as it is to be saved: of a search only the best, and with no row that it can predict without."""
    estimator = estimator_in(model)
    fit = fit_of(estimator)
    if isinstance(fit.kernel_model.space, Linear):
        left_out = None if fit.own_help is None else fit.own_help()  # which needs the rows once more
        fit = replace(fit, model=without_support(fit.kernel_model), own_help=left_out)
        model = replace(model, support_lines=None)
    if fit.background is not None:
        fit = replace(fit, background=fit.background.without_small_classes())
    return replace(model, estimator_=with_fit(estimator, fit))


def stored_row_count(model: PreparedModel, format: str) -> int:
    """Return how many training rows can be read from the model's file."""
    fit = fit_of(model.estimator_)
    has_scores = format == "hullgap" and fit.own_help is not None
    if has_scores and isinstance(fit.kernel_model.space, Linear) and fit.n_features_in == 1:
        return int(model.estimator_.shape_fit_[0])  # each row's score is a multiple of its only value
    return len(fit.kernel_model.support)
