"""`LinearSVC` and `LinearSVR`, the drop-ins for scikit-learn's."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from hullgap.arrays import Array, Floats, dense
from hullgap.docstrings import documented
from hullgap.errors import require_choice
from hullgap.estimators.attributes import PlainAttribute
from hullgap.estimators.base import Estimator
from hullgap.estimators.places import wherever_rows_are
from hullgap.estimators.validation import checked_rows
from hullgap.exports import exported_from
from hullgap.models.assigned_planes import plane_scores, winning_places
from hullgap.storage.sparse_interface import for_the_user
from hullgap.training.linear import LinearTrainer
from hullgap.training.tasks.classes import Classes
from hullgap.training.tasks.tube import Tube


class LinearMachine(Estimator):
    """An estimator whose scores are ``X @ coef_.T + intercept_``, whatever has been assigned to those."""

    coef_: Any = PlainAttribute()
    intercept_: Any = PlainAttribute()

    def densify(self) -> Self:
        """Make ``coef_`` an array."""
        return self._with_coef(dense)

    def sparsify(self) -> Self:
        """Make ``coef_`` a sparse matrix, which saves memory if most of it is zero."""
        return self._with_coef(for_the_user)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _with_coef(self, convert: Any) -> Self:
        self._keep(replace(self._record(), coef=convert(self.coef_)))
        return self

    def _trainer(self) -> LinearTrainer:
        return LinearTrainer(
            is_l1=getattr(self, "penalty", "l2") == "l1",
            is_squared=str(self.loss).startswith("squared"),
            is_joint=getattr(self, "multi_class", "ovr") == "crammer_singer",
            fit_intercept=self.fit_intercept,
            intercept_scaling=self.intercept_scaling,
            dual=self.dual,
            random_state=self.random_state,
            keeps_duals=self.warm_start,
        )

    def _scores(self, X: Any) -> Floats:
        """Return each row's scores, with a column for each plane."""
        self._require_fitted()
        return np.asarray(plane_scores(checked_rows(self, X), self.coef_) + self.intercept_)


@exported_from("hullgap")
@documented
class LinearSVC(ClassifierMixin, LinearMachine):  # type: ignore[misc]
    """A linear classifier with LIBLINEAR's objective, in which the intercept is penalised like any weight.

    A drop-in for ``sklearn.svm.LinearSVC``.

    Parameters
    ----------
    penalty : "l2" or "l1"
        On the weights. "l1" sets many to zero. Each goes with either loss.
    loss : "squared_hinge" or "hinge"
        What a row on the wrong side of its margin costs.
    dual
    tol : float
        The relative duality gap at which a fit ends.
    C
    multi_class : "ovr" or "crammer_singer"
        Each class against the rest; or all at once, with a loss and a penalty of its own.
    fit_intercept, intercept_scaling, class_weight, verbose
    random_state : int, RandomState or None
        Seeds the order of coordinate descent. None always gives the same.
    max_iter : int
        The most Newton steps and passes over the rows, for each plane.
    n_threads, max_time, warm_start

    Attributes
    ----------
    classes_, coef_, intercept_, duality_gap_, fit_status_, n_iter_, n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> hullgap.LinearSVC().fit(X, y).coef_.shape
    (3, 4)
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_threads: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    @wherever_rows_are
    def decision_function(self, X: Any) -> Floats:
        """Return each row's score for each class; of two classes, for the second alone."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @wherever_rows_are
    def predict(self, X: Any) -> Array:
        """Return the class of each row."""
        places = winning_places(self._scores(X))
        return np.asarray(self.classes_)[places]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows that are predicted rightly."""
        return self._place.score(super().score, self, X, y, sample_weight)

    def _task(self) -> Classes:
        return Classes(self.class_weight, C=self.C)

    def _check_options(self) -> None:
        require_choice("penalty", self.penalty, ("l1", "l2"))
        require_choice("loss", self.loss, ("hinge", "squared_hinge"))
        require_choice("multi_class", self.multi_class, ("ovr", "crammer_singer"))


@exported_from("hullgap")
@documented
class LinearSVR(RegressorMixin, LinearMachine):  # type: ignore[misc]
    """Linear regression with LIBLINEAR's objective, in which the intercept is penalised like any weight.

    A drop-in for ``sklearn.svm.LinearSVR``.

    Parameters
    ----------
    epsilon
    tol : float
        The relative duality gap at which a fit ends.
    C
    loss : "epsilon_insensitive" or "squared_epsilon_insensitive"
        Whether an error beyond the tube costs its size, or the square of that.
    fit_intercept, intercept_scaling, dual, verbose
    random_state : int, RandomState or None
        Seeds the order of coordinate descent. None always gives the same.
    max_iter : int
        The most Newton steps and passes over the rows, for each plane.
    n_threads, max_time, warm_start

    Attributes
    ----------
    coef_, intercept_, duality_gap_, fit_status_, n_iter_, n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> model = hullgap.LinearSVR(C=100).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[10]]).round().tolist()
    [21.0]
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_threads: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    @wherever_rows_are
    def predict(self, X: Any) -> Floats:
        """Return the predicted target of each row."""
        return self._scores(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the targets' variance that the predictions explain."""
        return self._place.score(super().score, self, X, y, sample_weight)

    def _task(self) -> Tube:
        return Tube(self.C, self.epsilon)

    def _check_options(self) -> None:
        require_choice("loss", self.loss, ("epsilon_insensitive", "squared_epsilon_insensitive"))
