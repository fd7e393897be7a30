"""`SVC` and `NuSVC`, the drop-ins for scikit-learn's."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from hullgap.arrays import Floats
from hullgap.docstrings import documented
from hullgap.errors import require_choice, require_number
from hullgap.estimators import outcomes
from hullgap.estimators.labelled import Labelled, checked_data
from hullgap.estimators.nearly_constant import warn_if_nearly_constant
from hullgap.estimators.one_vs_one import OneVsOne
from hullgap.estimators.options import check_random_state_option, fitting, kernel_settings
from hullgap.estimators.pairwise import model_of
from hullgap.estimators.posing import Machines, Margin, fit_machines, largest_nu
from hullgap.estimators.spaces import Prepared, prepare
from hullgap.estimators.widening import widened
from hullgap.exports import exported_from
from hullgap.models.model import Model
from hullgap.models.pairs import pairs_of
from hullgap.models.validation import checked_array
from hullgap.results import Status
from hullgap.solvers.settings import Settings

_WIDENING = " NuSVC(if_hulls_meet='widen') finds such a nu by itself."


class SupportVectorClassifier(OneVsOne):
    """The work of both classifiers. They differ only in how they state the margin."""

    degree: int
    gamma: float | str
    coef0: float
    shrinking: bool
    tol: float
    cache_size: float
    class_weight: Any
    verbose: bool | int
    max_iter: int
    random_state: Any
    device: str
    max_time: float | None
    warm_start: bool
    epsilon = 0.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row."""
        with fitting(self) as settings:
            prepared = self._prepared(settings, X, y, sample_weight)
            self._fit_prepared(prepared, settings, self._warm_start(prepared.data))
        return self

    def _set_fitted(self, data: Labelled, model: Model, machines: Machines) -> None:
        super()._set_fitted(data, model, machines)
        is_scaled_down = (machines.factors > 0) & (machines.factors < 1)
        self._factors = np.where(is_scaled_down, machines.factors, 1.0)

    def _settings(self) -> Settings:
        """Return the solver's settings, after checking every parameter. The clock of ``max_time`` starts here."""
        self._margin()
        self._check_decision_options()
        check_random_state_option(self.random_state)
        return kernel_settings(self)

    def _prepared(self, settings: Settings, X: Any, y: Any, sample_weight: Any = None) -> Prepared:
        """Return the checked rows with their kernel matrix. An infeasible nu is refused before that work."""
        data = checked_data(self, X, y, sample_weight, self.class_weight)
        self._require_feasible(data)
        return prepare(self, data, settings)

    def _require_feasible(self, data: Labelled) -> None:
        """Refuse a margin that these classes cannot have."""

    def _fit_prepared(self, prepared: Prepared, settings: Settings, start: Floats | None) -> Floats:
        """Solve every pair, keep the model, and return its coefficients on the merged rows."""
        data, space, matrix, _ = prepared
        machines = self._machines(prepared, self._model_settings(settings), start)
        self._set_fitted(data, model_of(data, space, matrix, machines), machines)
        outcomes.warn_if_unfinished(data, machines, self.tol)
        if hasattr(self, "predict_proba"):
            self._calibrate(prepared, settings, machines)
        if machines.are_optimal:
            warn_if_nearly_constant(self, data.X, data.merged.rows, data.merged_labels)
        outcomes.print_summary(self, machines.statuses)
        return machines.dual_coef

    def _machines(self, prepared: Prepared, settings: Settings, start: Floats | None) -> Machines:
        """Return the solved pairs, or raise `HullsMeetError`."""
        machines = _solved(prepared, self._margin(), settings, start)
        _require_margins(prepared, machines, self._margin(), settings)
        return machines

    def _warm_start(self, data: Labelled) -> Floats | None:
        """Return the last fit's coefficients, on the rows that are still there with the same class, if it is wanted."""
        if not (self.warm_start and self.__sklearn_is_fitted__() and np.array_equal(self.classes_, data.classes)):
            return None
        old = self._model
        old_labels = np.repeat(np.arange(len(old.lengths)), old.lengths)
        is_kept = old.support < len(data.labels)
        is_kept[is_kept] = data.labels[old.support[is_kept]] == old_labels[is_kept]
        # A model that was scaled down to beat w = 0 is a worse start than the variables that it came from.
        factors = getattr(self, "_factors", np.ones(old.machine_count))
        own_pairs = pairs_of(len(old.lengths)).against[old_labels[is_kept]].T
        dual_coef = old.dual_coef[:, is_kept] / factors[own_pairs]
        return data.merged.gather(old.support[is_kept], dual_coef, len(data.labels))

    def _calibrate(self, prepared: Prepared, settings: Settings, whole: Machines) -> None:
        """Fit the sigmoids of `predict_proba`. ``whole`` is the fit on all the rows."""
        from hullgap.estimators.calibration import folds_of

        fit_fold = folds_of(prepared, self._fitted_margin(), whole)
        self._fit_sigmoids(prepared.data, check_random_state(self.random_state), fit_fold, settings)


def _solved(prepared: Prepared, margin: Margin, settings: Settings, start: Floats | None = None) -> Machines:
    data = prepared.data
    return fit_machines(prepared.matrix, data.merged_labels, data.sample_weight, margin, settings, start)


def _require_margins(
    prepared: Prepared, machines: Machines, margin: Margin, settings: Settings, other_cure: str = ""
) -> None:
    if Status.HULLS_MEET in machines.statuses:
        pair = machines.statuses.index(Status.HULLS_MEET)
        raise outcomes.hulls_meet_error(prepared.data, machines, pair, margin, prepared.space, settings, other_cure)


@exported_from("hullgap")
@documented
class SVC(SupportVectorClassifier):
    """C-support vector classification: a drop-in for ``sklearn.svm.SVC``.

    It finds the widest margin between each pair of classes, at a cost for each row inside it. The pairs then vote.

    Parameters
    ----------
    C : float
        What an error costs, beside a wide margin. A larger C follows the training rows more closely, and ``inf`` asks
        for the hard margin.
    kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size, class_weight, verbose, max_iter
    decision_function_shape, break_ties, random_state, device, n_threads, max_time, warm_start

    Attributes
    ----------
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, duality_gap_
    fit_status_, n_iter_, n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = hullgap.SVC(C=10).fit(X, y)
    >>> model.predict([[5.0, 3.4, 1.5, 0.2]]).tolist()
    [0]
    >>> bool(model.duality_gap_.max() < 0.01)
    True
    """

    C: float
    nu = 0.0

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _margin(self) -> Margin:
        require_number("C", self.C, above=0, infinite=True)
        return Margin(C=float(self.C))


@exported_from("hullgap")
@documented
class NuSVC(SupportVectorClassifier):
    """nu-support vector classification: the widest slab between two reduced hulls.

    A drop-in for ``sklearn.svm.NuSVC``.

    Parameters
    ----------
    nu : float
        An upper bound on the share of rows that stray into the margin, and a lower one on that of support vectors.
    kernel, degree, gamma, coef0, shrinking, probability, tol, cache_size, class_weight, verbose, max_iter
    decision_function_shape, break_ties, random_state, device, n_threads, max_time, warm_start
    if_hulls_meet : "raise" or "widen"
        What to do if ``nu`` is so small that there is no margin: raise `HullsMeetError`, or warn and take a nu just
        above the critical one.

    Attributes
    ----------
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, duality_gap_
    fit_status_, n_iter_, n_features_in_
    nu_ : float
        The nu of the fit.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> round(hullgap.NuSVC(nu=0.2).fit(X, y).score(X, y), 1)
    1.0
    """

    nu: float
    nu_: float
    if_hulls_meet = "raise"  # also of a pickle that lacks the parameter
    C = 0.0

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool | str = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        if_hulls_meet: str = "raise",
    ) -> None:
        self._set_parameters(locals())

    def _margin(self) -> Margin:
        require_number("nu", self.nu, above=0, most=1)
        require_choice("if_hulls_meet", self.if_hulls_meet, ("raise", "widen"))
        return Margin(nu=float(self.nu))

    def _fitted_margin(self) -> Margin:
        return Margin(nu=self.nu_)

    def _require_feasible(self, data: Labelled) -> None:
        outcomes.require_feasible(float(self.nu), data)

    def _machines(self, prepared: Prepared, settings: Settings, start: Floats | None) -> Machines:
        data, self.nu_ = prepared.data, float(self.nu)
        self._require_feasible(data)
        machines = _solved(prepared, self._margin(), settings, start)
        meeting = [pair for pair, status in enumerate(machines.statuses) if status == Status.HULLS_MEET]
        if not meeting or self.if_hulls_meet == "raise":
            _require_margins(prepared, machines, self._margin(), settings, _WIDENING)
            return machines

        critical = max(outcomes.critical_nu_of(data, pair, prepared.space, settings) or 0.0 for pair in meeting)
        largest = float(largest_nu(data.class_totals).min())
        self.nu_, machines = widened(lambda nu: _solved(prepared, Margin(nu=nu), settings), self.nu, critical, largest)
        _require_margins(prepared, machines, self._fitted_margin(), settings)
        warnings.warn(
            f"At nu={self.nu:g} the reduced hulls meet, so the fit took nu_={self.nu_:.6g}, at which they just part.",
            stacklevel=4,
        )
        return machines

    def _set_stored(self, model: Model, stored: Callable[[str], Any]) -> None:
        super()._set_stored(model, stored)
        try:
            self.nu_ = float(checked_array("nu_", stored("nu_"), "f"))
        except KeyError:  # a format without it has no widening
            self.nu_ = float(self.nu)
