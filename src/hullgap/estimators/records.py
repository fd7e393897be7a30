"""How code outside this package gets at an estimator's `Fit`, and makes an estimator from one."""

import copy
from typing import Any

import numpy as np

import hullgap
from hullgap.arrays import Floats
from hullgap.errors import InputError
from hullgap.estimators.base import Estimator
from hullgap.estimators.classifier import Classifier
from hullgap.models.fit import Fit
from hullgap.models.model import Model
from hullgap.storage.description import Description


def fit_of(estimator: Estimator) -> Fit:
    """Return the estimator's `Fit`, or raise `NotFittedError`."""
    return estimator._record()


def model_of(estimator: Any) -> Model | None:
    """Return the model of one of our kernel machines, and None for any other fitted estimator."""
    return fit_of(estimator).model if isinstance(estimator, Estimator) else None


def description_of(estimator: Estimator) -> Description:
    return estimator._description()


def with_fit(estimator: Any, fit: Fit) -> Any:
    """Return a copy of the estimator that has this `Fit`."""
    fitted = copy.copy(estimator)
    fitted._adopt(fit)
    return fitted


def check_parameters(estimator: Estimator) -> None:
    """Raise the error that ``fit`` would for an invalid parameter."""
    estimator._job()


def class_scores_of(classifier: Any, X: Any) -> Floats:
    """Return ``decision_function`` with a score for each class, whatever ``decision_function_shape`` says."""
    if isinstance(classifier, Classifier):
        return classifier._from_scores(X, classifier._class_scores)
    return np.asarray(classifier.decision_function(X))


def machine_scores(estimator: Estimator, X: Any) -> Floats:
    """Return each row's score under each of the kernel machines."""
    return estimator._from_scores(X, lambda scores: scores)


def unfitted(name: str, parameters: dict[str, Any]) -> Any:
    """Return our estimator of that name with those checked parameters. Both may come from a damaged file."""
    kind = getattr(hullgap, name) if name in vars(hullgap)["__all__"] else None
    if not (isinstance(kind, type) and issubclass(kind, Estimator)):
        raise ValueError("an unknown estimator")
    estimator = kind(**parameters)
    check_parameters(estimator)
    return estimator


def is_pipeline(model: Any) -> bool:
    """Return whether the model is a pipeline, or a search whose best model is one."""
    return is_pipeline(model.best_estimator_) if hasattr(model, "best_estimator_") else hasattr(model, "named_steps")


def estimator_in(saved: Any) -> Estimator:
    """Return the fitted estimator that is to be saved: itself, a search's best one, or that of a prepared model."""
    estimator = saved.estimator_ if hasattr(saved, "layout") else saved
    if hasattr(estimator, "refit") and hasattr(estimator, "error_score"):  # a search, which a tuned threshold is not
        from hullgap.estimators.wrappers import best_of

        estimator = best_of(estimator)
    if not isinstance(estimator, Estimator):
        is_theirs = type(estimator).__module__.startswith("sklearn.svm")
        raise InputError(
            "save takes a fitted classifier, regressor or one-class model of hullgap's, or a pipeline that ends in "
            f"one, not {type(estimator).__name__}. "
            + ("Convert it with hullgap.from_sklearn." if is_theirs else "For others, use skops or skl2onnx.")
        )
    estimator._require_fitted()
    return estimator
