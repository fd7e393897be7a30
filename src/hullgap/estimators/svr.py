"""`SVR` and `NuSVR`, the drop-ins for scikit-learn's."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from hullgap.arrays import Floats, as_targets, as_weights, on_host
from hullgap.docstrings import documented
from hullgap.errors import require_number
from hullgap.estimators import outcomes
from hullgap.estimators.base import StoredShapes, same_kind
from hullgap.estimators.hard_tube import require_consistent_copies, solve_hard_tube
from hullgap.estimators.nearly_constant import warn_if_nearly_constant
from hullgap.estimators.options import fitting
from hullgap.estimators.rows import TrainingRows, checked_rows_and_y
from hullgap.estimators.single import Machine, SingleMachine
from hullgap.estimators.spaces import Prepared, prepare
from hullgap.estimators.targets import middle_of, unit_of, warn_if_inside_tube
from hullgap.exports import exported_from
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.typical import typical_size
from hullgap.results import Status
from hullgap.solvers.dual import formulations
from hullgap.solvers.dual.dispatch import solve_problem
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Settings


class SupportVectorRegressor(RegressorMixin, SingleMachine):  # type: ignore[misc]
    """The work of both regressors. They differ only in how they state the tube."""

    C: float
    epsilon: float
    _half_width: float  # of the fitted tube

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row."""
        with fitting(self) as settings:
            prepared = self._prepared(settings, X, y, sample_weight)
            self._fit_prepared(prepared, settings, self._warm_start(prepared.data))
        return self

    @same_kind
    def predict(self, X: Any) -> Floats:
        """Return the predicted target of each row."""
        return self._scores(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the targets' variance that the predictions explain."""
        return float(super().score(on_host(X), on_host(y), on_host(sample_weight)))

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return a proof, which `verify` accepts, of how near the model is to the optimum on its training data."""
        from hullgap.estimators.single_certificate import tube_certificate

        return tube_certificate(self, X, y, sample_weight)

    def _problem(self, targets: Floats, caps: Floats, unit: float) -> Problem:
        """Return the programme of this regressor."""
        raise NotImplementedError

    def _half_width_of(self, solution: Solution) -> float:
        """Return half the width of the solution's tube."""
        raise NotImplementedError

    def _prepared(self, settings: Settings, X: Any, y: Any, sample_weight: Any = None) -> Prepared:
        X, y = checked_rows_and_y(self, X, y)
        values, labels = np.unique(as_targets(y), return_inverse=True)
        sample_weight = as_weights(sample_weight, len(y), "sample_weight")
        data = TrainingRows.of(X, self.kernel, labels, sample_weight, len(values))
        return prepare(self, data, settings, values[data.merged.labels])

    def _fit_prepared(self, prepared: Prepared, settings: Settings, start: Floats | None) -> Floats:
        """Solve, keep the model, and return its coefficients on the merged rows."""
        machine = self._machine(prepared, settings, start)
        self._set_fitted(prepared, machine)
        self._keep_tube(machine.solution, prepared.targets)
        if not self.fit_status_:
            merged = prepared.data.merged
            warn_if_nearly_constant(self, prepared.data.X, merged.rows, prepared.targets, merged.weights.mean())
        return machine.dual_coef

    def _keep_tube(self, solution: Solution, targets: Floats) -> None:
        """Keep the width of the tube around targets like these, and say how the fit ended."""
        self._half_width = self._half_width_of(solution)
        warn_if_inside_tube(targets, self.epsilon)
        if self.fit_status_:
            outcomes.warn_of_ending("The fit", solution.status, solution.gap, self.tol, "lower C")
        outcomes.print_summary(self, [solution.status])

    def _stored_shapes(self) -> StoredShapes:
        return super()._stored_shapes() | {"_half_width": (float, ())}

    def _machine(self, prepared: Prepared, settings: Settings, start: Floats | None) -> Machine:
        """Return the solved machine. The targets are centred for the solver, so an offset costs them no digits."""
        data, _, matrix, targets = prepared
        weights = data.merged.weights
        middle = middle_of(targets)
        centred = targets - middle
        reach_per_C = typical_size(weights) * matrix.typical_scale**2 or 1.0

        def solve_at(C: float, start: Floats | None, settings: Settings) -> Machine:
            problem = self._problem(centred, C * weights, unit_of(centred, C * reach_per_C))
            solution = _solved(matrix, problem, start, settings)
            dual_coef = np.bincount(problem.variables.rows, solution.dual).astype(np.float64)
            return Machine(solution, dual_coef, middle + float(solution.biases.mean()), 0.0, C)

        if math.isfinite(self.C):
            return solve_at(float(self.C), start, settings)
        require_consistent_copies(data, targets, self.epsilon)
        natural_C = unit_of(centred, math.inf) / reach_per_C
        return solve_hard_tube(solve_at, natural_C, weights, self.epsilon, start, settings)


def _solved(matrix: KernelMatrix, problem: Problem, start: Floats | None, settings: Settings) -> Solution:
    """Return the solution, from the coefficients ``start`` if there are any."""
    if not problem.variables.linear.any():  # an objective of zero, to which no gap could be relative
        zeros = np.zeros(problem.size)
        return Solution(zeros, np.zeros(len(problem.totals)), 0.0, 0.0, 0, Status.OPTIMAL)
    return solve_problem(matrix, problem, settings, None if start is None else start[problem.variables.rows])


@exported_from("hullgap")
@documented
class SVR(SupportVectorRegressor):
    """Support vector regression: the flattest function that keeps the targets in a tube, at a cost for each miss.

    A drop-in for ``sklearn.svm.SVR``.

    Parameters
    ----------
    kernel, degree, gamma, coef0
    tol : float
        As in `SVC`, but relative to the size of the targets.
    C : float
        What a unit of error costs. ``inf`` asks for a tube that holds every target, and is an error if there is none.
    epsilon, shrinking, cache_size, verbose, max_iter, device, n_threads, max_time, warm_start

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, duality_gap_, fit_status_, n_iter_
    n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> hullgap.SVR(C=100, epsilon=10).fit(X, y).score(X, y) > 0.6
    True
    """

    nu = 0.0

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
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

    def _check_own_parameters(self) -> None:
        require_number("C", self.C, above=0, infinite=True)
        require_number("epsilon", self.epsilon, least=0)

    def _problem(self, targets: Floats, caps: Floats, unit: float) -> Problem:
        return formulations.tube(targets, caps, float(self.epsilon), unit)

    def _half_width_of(self, solution: Solution) -> float:
        return float(self.epsilon)


@exported_from("hullgap")
@documented
class NuSVR(SupportVectorRegressor):
    """Support vector regression that finds the width of its tube.

    A drop-in for ``sklearn.svm.NuSVR``.

    Parameters
    ----------
    nu : float
        An upper bound on the share of targets outside the tube, and a lower one on that of support vectors.
    C, kernel, degree, gamma, coef0, shrinking
    tol : float
        As in `SVC`, but relative to the size of the targets.
    cache_size, verbose, max_iter, device, n_threads, max_time, warm_start

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, duality_gap_, fit_status_, n_iter_
    n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = hullgap.NuSVR(nu=0.3, C=100).fit(X, y)
    >>> len(model.support_) >= 0.3 * len(y)
    True
    """

    nu: float
    epsilon = 0.0

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _check_own_parameters(self) -> None:
        require_number("C", self.C, above=0)
        require_number("nu", self.nu, above=0, most=1)

    def _problem(self, targets: Floats, caps: Floats, unit: float) -> Problem:
        return formulations.nu_tube(targets, caps, float(self.nu), unit)

    def _half_width_of(self, solution: Solution) -> float:
        upper_edge, lower_edge = solution.biases
        return max(float(upper_edge - lower_edge) / 2, 0.0)
