"""`Classifier`: a kernel machine for each pair of classes, and what their scores predict."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from hullgap.arrays import Array, Floats
from hullgap.errors import YES_OR_NO, InputError, require_choice
from hullgap.estimators.base import Estimator
from hullgap.estimators.places import wherever_rows_are
from hullgap.geometry.norms import Norm
from hullgap.models.pairs import class_scores, has_sure_winner, winners


def _has_probabilities(estimator: Any) -> bool:
    """Return True, or raise the `AttributeError` that hides the methods for probabilities."""
    if not estimator._wants_probabilities:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A one-against-one classifier.

    A subclass need not have ``probability``, ``break_ties`` or ``decision_function_shape``. Their defaults then apply.
    """

    classes_: Array
    _for_many_rows = "LandmarkSVC"

    @wherever_rows_are
    def decision_function(self, X: Any) -> Floats:
        """Return one score per row for two classes, positive for ``classes_[1]``; otherwise one per class or pair."""
        if self._shape_of_scores == "ovo" and self._model.machine_count > 1:
            return self._from_scores(X, lambda scores: scores)
        return self._from_scores(X, self._class_scores)

    @wherever_rows_are
    def predict(self, X: Any) -> Array:
        """Return the class that wins most pairs. It need not be the most probable one of `predict_proba`."""
        self._require_fitted()
        breaks_ties, count = getattr(self, "break_ties", False), len(self.classes_)
        if breaks_ties and self._shape_of_scores == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        if breaks_ties and count > 2:
            places = self._from_scores(X, lambda scores: self._class_scores(scores).argmax(axis=1))
        else:
            vote = partial(winners, tie_ranks=self._fit_record.tie_ranks)
            places = self._from_scores(X, vote, partial(has_sure_winner, class_count=count))
        return np.asarray(self.classes_.take(places))

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @wherever_rows_are
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class, in the order of ``classes_``."""
        self._require_fitted()
        if not self._fit_record.has_probabilities:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._from_scores(X, self._probabilities)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    @wherever_rows_are
    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows that are predicted rightly."""
        return self._place.score(super().score, self, X, y, sample_weight)

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return a proof, which `verify` accepts, of how near the model is to the optimum on its training data.

        Each pair's claim has its relative ``gap``, with all rounding bounded.
        """
        from hullgap.training.certificate import pairs_certificate

        fit, task = self._record(), self._task()
        if fit.nu is None:
            task.check()
        return pairs_certificate(fit, getattr(self, "C", 0.0), Norm(getattr(self, "norm", 2)), X, y, sample_weight)

    @property
    def probA_(self) -> Floats:
        """The slope ``A`` of each pair's sigmoid; empty without probabilities."""
        return self._sigmoid_part(0)

    @property
    def probB_(self) -> Floats:
        """The offset ``B`` of each pair's sigmoid; empty without probabilities."""
        return self._sigmoid_part(1)

    def _sigmoid_part(self, column: int) -> Floats:
        self._require_fitted()
        if self._fit_record.sigmoids is None:
            raise AttributeError(f"{type(self).__name__} has no probabilities")
        return np.array(self._fit_record.sigmoids)[:, column] if self._fit_record.has_probabilities else np.zeros(0)

    @property
    def _shape_of_scores(self) -> str:
        return getattr(self, "decision_function_shape", "ovr")

    @property
    def _wants_probabilities(self) -> bool:
        probability = getattr(self, "probability", False)
        return probability != "deprecated" and bool(probability)

    def _check_options(self) -> None:
        require_choice("break_ties", getattr(self, "break_ties", False), YES_OR_NO)
        require_choice("probability", getattr(self, "probability", False), (*YES_OR_NO, "deprecated"))
        require_choice("decision_function_shape", self._shape_of_scores, ("ovr", "ovo"))

    def _fold_random(self) -> Callable[[], np.random.RandomState] | None:
        return partial(check_random_state, self.random_state) if self._wants_probabilities else None

    def _class_scores(self, scores: Floats) -> Floats:
        """Return `decision_function` from the pairs' scores."""
        return class_scores(scores, len(self.classes_))

    def _probabilities(self, scores: Floats) -> Floats:
        """Return `predict_proba` from the pairs' scores."""
        from hullgap.models.coupling import class_probabilities

        class_count = len(self.classes_)
        for_first_class = -scores if class_count == 2 else scores
        return class_probabilities(for_first_class, np.asarray(self._fit_record.sigmoids), class_count)
