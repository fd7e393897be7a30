"""`OneClassSVM`, the drop-in for scikit-learn's: a reduced hull against the origin."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import EPSILON, Array, Floats, as_weights, on_host
from hullgap.docstrings import documented
from hullgap.errors import InputError, require_number
from hullgap.estimators import boundary_room, outcomes
from hullgap.estimators.base import same_kind
from hullgap.estimators.options import fitting
from hullgap.estimators.own_help import OwnHelp, kernel_sums_of, warn_of_self_support
from hullgap.estimators.rows import TrainingRows, checked_rows
from hullgap.estimators.single import Machine, SingleMachine
from hullgap.estimators.spaces import Prepared, prepare
from hullgap.exports import exported_from
from hullgap.kernels import Kernel
from hullgap.kernels.given import row_count
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.typical import typical_size
from hullgap.models.p_values import LeftOutScores, same_rows
from hullgap.native.threads import Team
from hullgap.results import Status
from hullgap.solvers.dual import formulations
from hullgap.solvers.dual.dispatch import solve_problem
from hullgap.solvers.settings import Settings

_ROUNDINGS = 32 * EPSILON  # of the offset, by which it is lowered so that rows on the boundary stay inside
_NO_MARGIN = 0.99  # a relative gap that shows no margin
_AT_ORIGIN = 1e-9  # an offset, over the score that a typical row would have against itself
_ENDED_BY_ITSELF = (Status.OPTIMAL, Status.STALLED)
_NO_P_VALUES = (
    "This model has no p-values, since it comes from LIBSVM, scikit-learn or a file that holds no scores of its "
    "training rows. Fit it again."
)


@exported_from("hullgap")
@documented
class OneClassSVM(OutlierMixin, SingleMachine):  # type: ignore[misc]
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

    nu: float
    C = 0.0
    epsilon = 0.0
    _own_help: OwnHelp | LeftOutScores | None = None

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
        with fitting(self) as settings:
            prepared = self._prepared(settings, X, y, sample_weight)
            self._fit_prepared(prepared, settings, self._warm_start(prepared.data))
        return self

    @same_kind
    def decision_function(self, X: Any) -> Floats:
        """Return each row's score less ``offset_``, which is negative for an outlier."""
        return self._scores(X)

    @same_kind
    def score_samples(self, X: Any) -> Floats:
        """Return each row's score. The lower it is, the less usual is the row."""
        return self._scores(X) + self.offset_

    @same_kind
    def predict(self, X: Any) -> Array:
        """Return -1 for an outlier, and 1 for any other row."""
        scores = self._scores(X)
        is_inside = scores > 0 if self._is_imported else scores >= 0  # LIBSVM puts its boundary outside
        return np.where(is_inside, 1, -1).astype(np.intp)

    @same_kind
    def p_values(self, X: Any) -> Floats:
        """Return the share of usual rows that would score as low as each row. About ``nu`` of them get at most ``nu``.

        A support vector, rounded or not, is judged without its own help, as in ``training_p_values_``.
        """
        left_out, model = self._left_out(), self._model
        X = checked_rows(self, X)
        p_values = left_out.of_new_rows(kernel_sums_of(model, X, Team.of(self.n_threads), self.device))
        if isinstance(model.space, Kernel):
            rows, vectors = same_rows(X, model.vectors)
            p_values[rows] = left_out.of_training_rows(model.support[vectors])
        return p_values

    @property
    def training_p_values_(self) -> Floats:
        """The p-value of each training row, judged without its own help."""
        if self.__sklearn_is_fitted__() and self._own_help is None:
            raise AttributeError(_NO_P_VALUES)
        return self._left_out().of_training_rows()

    def certify(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Return a proof, which `verify` accepts, of how near the model is to the optimum on its training rows."""
        from hullgap.estimators.single_certificate import one_class_certificate

        return one_class_certificate(self, X, sample_weight)

    @property
    def offset_(self) -> Floats:
        """The score of the boundary."""
        return -self.intercept_

    def _left_out(self) -> LeftOutScores:
        self._fitted_model()
        if self._own_help is None:
            raise InputError(_NO_P_VALUES)
        return self._own_help.left_out if isinstance(self._own_help, OwnHelp) else self._own_help

    def _store(self, state: dict[str, Any]) -> None:
        super()._store(state)
        if self._own_help is not None:
            state["_own_help"] = self._left_out().scores, self._left_out().weights

    def _restore(self, version: int) -> None:
        super()._restore(version)
        if (stored := vars(self).get("_own_help")) is not None:
            self._own_help = LeftOutScores.checked(stored[0], stored[1], self._model.support)

    def _check_own_parameters(self) -> None:
        require_number("nu", self.nu, above=0, most=1)

    def _prepared(self, settings: Settings, X: Any, y: Any = None, sample_weight: Any = None) -> Prepared:
        X = checked_rows(self, on_host(X), fitting=True)
        sample_weight = as_weights(sample_weight, row_count(X), "sample_weight")
        data = TrainingRows.of(X, self.kernel, np.zeros(len(sample_weight), np.int64), sample_weight, 1)
        return prepare(self, data, settings)

    def _fit_prepared(self, prepared: Prepared, settings: Settings, start: Floats | None) -> Floats:
        """Solve, keep the model, and return its coefficients on the merged rows."""
        machine = self._machine(prepared.data, prepared.matrix, settings, start)
        self._set_fitted(prepared, machine)
        self._keep_boundary_inside(prepared.matrix, machine)
        self._warn_if_unfinished(prepared.matrix, machine)
        self._own_help = OwnHelp(prepared, self._model, machine.dual_coef, self.tol, self.n_threads)
        if not self.fit_status_:
            warn_of_self_support(prepared, machine.dual_coef, float(self.offset_[0]))
        outcomes.print_summary(self, [machine.solution.status])
        return machine.dual_coef

    def _machine(self, data: TrainingRows, matrix: KernelMatrix, settings: Settings, start: Floats | None) -> Machine:
        """Return the solved machine. ``tol`` is relative to what one typical row can add to its own score."""
        weights = data.merged.weights
        total = self.nu * float(weights.sum())
        typical_value = typical_size(np.abs(matrix.diagonal)) or matrix.typical_scale**2 or 1.0
        problem = formulations.one_class(weights, float(self.nu), min(typical_size(weights), total) * typical_value)
        solution = solve_problem(matrix, problem, settings, start)
        return Machine(solution, solution.dual, float(solution.biases[0]), total, 1.0)

    def _keep_boundary_inside(self, matrix: KernelMatrix, machine: Machine) -> None:
        """Allow for the rounding of a prediction, which adds back the matrix's shift; and for that of float32."""
        model = self._model
        room = _ROUNDINGS * (abs(model.intercept[0]) + machine.total * matrix.constant_shift)
        gap = self.duality_gap_[0] + 2 * room / max(abs(model.intercept[0]), room, np.finfo(float).tiny)
        mean_score = boundary_room.mean_score_of(matrix, machine.dual_coef, machine.solution.squared_norm)
        float32_room = boundary_room.fitted_room(model, mean_score, self.tol, gap)
        self._model = replace(model, intercept=model.intercept + room + float32_room)
        self.duality_gap_ = np.array([boundary_room.gap_with_room(gap, float32_room, mean_score)])

    def _warn_if_unfinished(self, matrix: KernelMatrix, machine: Machine) -> None:
        """Warn of a fit that ended early, or of rows that no plane parts from the origin."""
        status, gap = machine.solution.status, float(self.duality_gap_[0])
        typical_score = machine.total * (matrix.typical_scale**2 + matrix.constant_shift)
        if gap > _NO_MARGIN and abs(self.offset_[0]) <= _AT_ORIGIN * typical_score and status in _ENDED_BY_ITSELF:
            self.fit_status_ = 1
            warnings.warn(
                f"At nu={self.nu:g} the origin lies in the reduced hull of the rows, as far as float64 can tell. No "
                "plane parts them from it, so the model's scores are only rounding. Use kernel='rbf', or do not centre "
                "the columns.",
                ConvergenceWarning,
                stacklevel=3,
            )
        elif self.fit_status_:
            outcomes.warn_of_ending("The fit", status, gap, self.tol, "raise nu")
