"""`LinearSVC`, the drop-in for scikit-learn's."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from hullgap.arrays import Array, Floats, as_weights, on_host
from hullgap.docstrings import documented
from hullgap.errors import require_choice
from hullgap.estimators.base import same_kind
from hullgap.estimators.labelled import encoded_classes, lone_class, weighted_classes
from hullgap.estimators.linear import LinearMachine, LinearRows
from hullgap.estimators.options import fitting
from hullgap.estimators.rows import checked_rows_and_y
from hullgap.exports import exported_from
from hullgap.solvers.primal.linear.design import Design
from hullgap.solvers.primal.linear.joint_loss import JointProblem
from hullgap.solvers.primal.linear.problem import LinearProblem
from hullgap.solvers.primal.linear.row_loss import PlaneProblem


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

    penalty: str
    loss: str
    multi_class: str
    class_weight: Any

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row."""
        with fitting(self) as settings:
            X, y = checked_rows_and_y(self, X, y)
            names, labels = encoded_classes(y)
            sample_weight = as_weights(sample_weight, len(y), "sample_weight")
            if (place := lone_class(names, labels, sample_weight, self.class_weight)) is not None:
                self._set_constant(names, place)
                return self
            classes = weighted_classes(names, labels, sample_weight, self.class_weight)
            self.classes_ = classes.names
            self._class_factors = classes.class_weight
            self._fit(LinearRows.of(X, classes.labels, classes.sample_weight), settings)
        return self

    @same_kind
    def decision_function(self, X: Any) -> Floats:
        """Return each row's score for each class; of two classes, for the second alone."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @same_kind
    def predict(self, X: Any) -> Array:
        """Return the class of each row."""
        places = _places_of(self._scores(X))
        return np.asarray(self.classes_)[places]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows that are predicted rightly."""
        return float(super().score(on_host(X), on_host(y), on_host(sample_weight)))

    @property
    def _is_joint(self) -> bool:
        return self.multi_class == "crammer_singer"

    def _check_own_parameters(self) -> None:
        require_choice("penalty", self.penalty, ("l1", "l2"))
        require_choice("loss", self.loss, ("hinge", "squared_hinge"))
        require_choice("multi_class", self.multi_class, ("ovr", "crammer_singer"))

    def _problem_count(self) -> int:
        return 1 if self._is_joint or len(self.classes_) == 2 else len(self.classes_)

    def _problem(self, index: int, design: Design, rows: LinearRows) -> LinearProblem:
        class_count = len(self.classes_)
        positive = 1 if class_count == 2 else index
        factors = self._class_factors
        if self._problem_count() > 1:  # as in LIBLINEAR, the rest keep the plain C
            factors = np.where(np.arange(class_count) == positive, factors, 1.0)
        caps = (self.C * factors)[rows.y] * rows.sample_weight
        if self._is_joint:
            return JointProblem(design, caps, is_l1=False, unit=1.0, labels=rows.y, class_count=class_count)
        signs = 2.0 * (rows.y == positive) - 1
        is_l1, is_squared = self.penalty == "l1", self.loss == "squared_hinge"
        return PlaneProblem(
            design, caps, is_l1, unit=1.0, targets=signs, signs=signs, epsilon=0.0, is_squared=is_squared
        )

    def _set_planes(self, coef: Floats, intercept: Floats) -> None:
        if len(coef) == 2:  # Crammer and Singer's, of which only the difference counts
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self.coef_ = coef
        self.intercept_ = intercept if self.fit_intercept else 0.0

    def _set_constant(self, classes: Array, place: int) -> None:
        """Always predict that class. Bagging asks for this whenever its draw misses a rare one of two classes."""
        signs = np.where(np.arange(len(classes)) == place, 1.0, -1.0)
        self.classes_ = classes
        self.intercept_ = signs[1:] if len(classes) == 2 else signs
        self.coef_ = np.zeros((len(self.intercept_), self.n_features_in_))
        self.duality_gap_ = np.full(self._problem_count(), np.nan)
        self.n_iter_ = self.fit_status_ = 0
        self._last_shares = []

    def _name_of(self, index: int) -> str:
        if self._problem_count() == 1:
            return "The fit"
        return f"The fit of class {self.classes_.tolist()[index]!r} against the rest"

    def _quality(self, scores: Floats, rows: LinearRows) -> float:
        return float(np.average(_places_of(scores) == rows.y, weights=rows.sample_weight * self._class_factors[rows.y]))


def _places_of(scores: Floats) -> Array:
    """Return each row's place among the classes, from a column of scores for each plane."""
    return np.asarray(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1), np.intp)
