"""`OneClassSVM`, the drop-in for scikit-learn's: a reduced hull against the origin."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from hullgap.arrays import Array, Floats
from hullgap.docstrings import documented
from hullgap.errors import InputError
from hullgap.estimators.base import Estimator
from hullgap.estimators.places import wherever_rows_are
from hullgap.estimators.validation import checked_rows
from hullgap.exports import exported_from
from hullgap.kernels import Kernel
from hullgap.models.p_values import same_rows
from hullgap.native.threads import Team
from hullgap.training.own_help import kernel_sums_of
from hullgap.training.tasks.one_class import OneClass

_NO_P_VALUES = (
    "This model has no p-values, since it comes from LIBSVM, scikit-learn or a file that holds no scores of its "
    "training rows. Fit it again."
)


@exported_from("hullgap")
@documented
class OneClassSVM(OutlierMixin, Estimator):  # type: ignore[misc]
    """Outlier detection by the plane that best parts the rows from the origin of the feature space.

    A drop-in for ``sklearn.svm.OneClassSVM``.

    Parameters
    ----------
    kernel, degree, gamma, coef0, tol
    nu : float
        An upper bound on the share of the training rows that are outliers. Rows on the boundary are inside.
    shrinking, cache_size, verbose, max_iter, device, n_threads, max_time, warm_start

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, duality_gap_, fit_status_, n_iter_
    n_features_in_
    offset_ : array
        What ``decision_function`` takes off ``score_samples``.
    training_p_values_ : array
        For each training row, the share of them that score as low without their own help. A far row can hold itself
        on the boundary, so this, and not ``predict``, finds the outliers among the training rows.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = hullgap.OneClassSVM(nu=0.05).fit(X)
    >>> model.predict([X.mean(axis=0), [9, 9, 9, 9]]).tolist()
    [1, -1]
    """

    C = 0.0  # scikit-learn's has these too
    epsilon = 0.0

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row. ``y`` is there for pipelines."""
        return super().fit(X, y, sample_weight)

    @wherever_rows_are
    def decision_function(self, X: Any) -> Floats:
        """Return each row's score less ``offset_``, which is negative for an outlier."""
        return self._scores(X)

    @wherever_rows_are
    def score_samples(self, X: Any) -> Floats:
        """Return each row's score. The lower it is, the less usual is the row."""
        return self._scores(X) + self.offset_

    @wherever_rows_are
    def predict(self, X: Any) -> Array:
        """Return -1 for an outlier, and 1 for any other row."""
        scores = self._scores(X)
        is_inside = scores > 0 if self._fit_record.is_imported else scores >= 0  # LIBSVM puts its boundary outside
        return np.where(is_inside, 1, -1).astype(np.intp)

    @wherever_rows_are
    def p_values(self, X: Any) -> Floats:
        """Return the share of usual rows that would score as low as each row. About ``nu`` of them get at most ``nu``.

        A support vector, rounded or not, is judged without its own help, as in ``training_p_values_``.
        """
        model = self._model
        if self._fit_record.own_help is None:
            raise InputError(_NO_P_VALUES)
        X, left_out = checked_rows(self, X), self._fit_record.own_help()
        p_values = left_out.of_new_rows(kernel_sums_of(model, X, Team.of(self.n_threads), self.device))
        if isinstance(model.space, Kernel):
            rows, vectors = same_rows(X, model.vectors)
            p_values[rows] = left_out.of_training_rows(model.support[vectors])
        return p_values

    @property
    def training_p_values_(self) -> Floats:
        """The p-value of each training row, judged without its own help."""
        self._require_fitted()
        if self._fit_record.own_help is None:
            raise AttributeError(_NO_P_VALUES)
        return self._fit_record.own_help().of_training_rows()

    def certify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Return a proof, which `verify` accepts, of how near the model is to the optimum on its training rows."""
        from hullgap.training.single_certificate import one_class_certificate

        return one_class_certificate(self._record(), self.nu, X, sample_weight)

    @property
    def offset_(self) -> Floats:
        """The score of the boundary."""
        return -self._model.intercept

    def _task(self) -> OneClass:
        return OneClass(self.nu)

    def _scores(self, X: Any) -> Floats:
        return self._from_scores(X, lambda scores: scores[:, 0])
