"""scikit-learn's options on how the pairs of classes decide: the shape of the scores, ties and probabilities."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from hullgap.arrays import Array, Floats
from hullgap.errors import InputError, require_choice
from hullgap.estimators.base import StoredShapes, same_kind
from hullgap.estimators.labelled import Labelled
from hullgap.estimators.options import YES_OR_NO
from hullgap.estimators.pairwise import PairwiseClassifier
from hullgap.estimators.posing import Machines
from hullgap.models.model import Model
from hullgap.solvers.settings import Settings

if TYPE_CHECKING:
    from hullgap.estimators.probability import FoldFit

_MODEL_TIME = 1 / 2  # of max_time, that the model itself may take if it needs probabilities


def _has_probabilities(estimator: Any) -> bool:
    """Return True, or raise the `AttributeError` that hides the methods for probabilities."""
    if estimator.probability == "deprecated" or not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class OneVsOne(PairwiseClassifier):
    """A classifier that has those options."""

    probability: bool | str
    decision_function_shape: str
    break_ties: bool
    tol: float
    _sigmoids: Floats  # each pair's (A, B); NaN without probabilities

    @same_kind
    def decision_function(self, X: Any) -> Floats:
        """Return one score per row for two classes, positive for ``classes_[1]``; otherwise one per class or pair."""
        if self.decision_function_shape == "ovo" and self._fitted_model().machine_count > 1:
            return self._from_scores(X, lambda scores: scores)
        return super().decision_function(X)

    @same_kind
    def predict(self, X: Any) -> Array:
        """Return the class that wins most pairs. It need not be the most probable one of `predict_proba`."""
        self._fitted_model()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(self.classes_) > 2:
            winners = self._from_scores(X, lambda scores: self._class_scores(scores).argmax(axis=1))
            return np.asarray(self.classes_.take(winners))
        return super().predict(X)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @same_kind
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, in the order of ``classes_``."""
        self._fitted_model()
        if np.isnan(self._sigmoids[0, 0]):
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._from_scores(X, self._probabilities)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @same_kind
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))

    @property
    def probA_(self) -> Floats:
        """The slope ``A`` of each pair's sigmoid; empty without probabilities."""
        self._fitted_model()
        return np.asarray(self._sigmoids[~np.isnan(self._sigmoids[:, 0]), 0])

    @property
    def probB_(self) -> Floats:
        """The offset ``B`` of each pair's sigmoid; empty without probabilities."""
        self._fitted_model()
        return np.asarray(self._sigmoids[~np.isnan(self._sigmoids[:, 0]), 1])

    def _probabilities(self, scores: Floats) -> Floats:
        """Return `predict_proba` from the pair scores."""
        from hullgap.models.coupling import class_probabilities

        class_count = len(self.classes_)
        for_first_class = -scores if class_count == 2 else scores
        return class_probabilities(for_first_class, self._sigmoids, class_count)

    def _model_settings(self, settings: Settings) -> Settings:
        """Return the settings of the fit on all the rows, which leave time for any probabilities."""
        return settings.with_share_of_time(_MODEL_TIME) if hasattr(self, "predict_proba") else settings

    def _fit_sigmoids(
        self,
        data: Labelled,
        random: np.random.RandomState,
        fit_fold: Callable[[Floats, Settings], "FoldFit"],
        settings: Settings,
    ) -> None:
        """Give the fitted model its probabilities, from the folds that ``fit_fold`` trains."""
        from hullgap.estimators.probability import calibrate

        calibration = calibrate(data, random, fit_fold, settings)
        self._sigmoids = calibration.sigmoids
        self.fit_status_ |= calibration.warn_if_unfinished(data, self.tol, not self.fit_status_)

    def _stored_shapes(self) -> StoredShapes:
        return super()._stored_shapes() | {"_sigmoids": (float, (self._model.machine_count, 2))}

    def _set_fitted(self, data: Labelled, model: Model, machines: Machines) -> None:
        super()._set_fitted(data, model, machines)
        self.fit_status_ = int(not machines.are_optimal)
        self._sigmoids = np.full((model.machine_count, 2), np.nan)

    def _check_decision_options(self) -> None:
        require_choice("break_ties", self.break_ties, YES_OR_NO)
        require_choice("probability", self.probability, (*YES_OR_NO, "deprecated"))
        require_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
