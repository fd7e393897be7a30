"""`SVCCV` and `SVRCV`: the commonest searches, over C, gamma and the kernel."""

from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from hullgap.docstrings import documented
from hullgap.errors import require_number
from hullgap.estimators.attributes import PlainAttribute
from hullgap.estimators.kernel_search import KernelSearch, is_listed, listed
from hullgap.estimators.svc import SVC
from hullgap.estimators.svr import SVR
from hullgap.exports import exported_from
from hullgap.training.rows import MergedRows
from hullgap.training.targets import deviation_of
from hullgap.tuning.lattice import Axis, GridPoint, epsilon_axis


@exported_from("hullgap")
@documented
class SVCCV(ClassifierMixin, KernelSearch):  # type: ignore[misc]
    """An `SVC` whose C, gamma and kernel are chosen by cross-validation.

    Given neither ``Cs`` nor ``gammas``, it walks from candidate to better candidate, and tries each on only as many
    folds as it takes to compare them. Up to 1,000 rows, or given either list, it tries every pair on every fold.

    To tune a pipeline, put the pipeline in `GridSearchCV`. Steps that come before a search have seen its held-out rows.

    Parameters
    ----------
    Cs : list of numbers or None
        The values of C to try. The default grid has 0.1, 1, 10, 100 and 1,000.
    gammas, cv, scoring, refit
    kernel : str, Kernel, or a list of them
        As in `SVC`, but not a function or "precomputed". ``["rbf", "laplacian"]`` suits most tables.
    degree, coef0, probability, tol, cache_size, class_weight, random_state, device, n_threads
    max_time : float or None
        Seconds for each fit, after which its best model so far counts.
    verbose : int
        1 shows the search's progress, and 2 also lists each fit.

    Attributes
    ----------
    cv_results_, best_params_, best_score_, best_index_, best_estimator_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> search = hullgap.SVCCV(Cs=[0.01, 1], gammas=[0.5]).fit(X, y)
    >>> search.best_params_
    {'C': 1, 'gamma': 0.5}
    """

    _searched = SVC
    score = vars(KernelSearch)["score"]  # which the mixin's would hide

    classes_ = PlainAttribute()  # it is set even without a refit

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        random_state: Any = None,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = 0,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})


@exported_from("hullgap")
@documented
class SVRCV(RegressorMixin, KernelSearch):  # type: ignore[misc]
    """An `SVR` whose C, gamma, epsilon and kernel are chosen by cross-validation, as those of `SVCCV` are.

    Its own candidates follow the scale of the targets, so these need not be standardised. Values that you give, and
    those in the results, are in the targets' units, as in `SVR`.

    Parameters
    ----------
    Cs : list of numbers or None
        The values of C to try. The default grid has 0.1, 1, 10, 100 and 1,000 standard deviations of the targets.
    gammas
    epsilon : float, list of floats or None
        Half the width of the tube. By default a tenth of that deviation, or less if a walk finds that better.
    cv, scoring, refit
    kernel : str, Kernel, or a list of them
        As in `SVR`, but not a function or "precomputed". ``["rbf", "laplacian"]`` suits most tables.
    degree, coef0, tol, cache_size, device, n_threads
    max_time : float or None
        Seconds for each fit, after which its best model so far counts.
    verbose : int
        1 shows the search's progress, and 2 also lists each fit.

    Attributes
    ----------
    cv_results_, best_params_, best_score_, best_index_, best_estimator_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> search = hullgap.SVRCV(cv=3).fit(X[:200], y[:200])
    >>> search.score(X[200:], y[200:]) > 0.45
    True
    """

    _searched = SVR
    score = vars(KernelSearch)["score"]  # which the mixin's would hide

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        epsilon: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str = True,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float = 200,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = 0,
    ) -> None:
        self.__dict__.update({name: value for name, value in locals().items() if name != "self"})

    def _unit_of_C(self, rows: MergedRows) -> float:
        return deviation_of(rows.y, rows.merged.weights)

    def _tubes(self, rows: MergedRows) -> list[tuple[GridPoint, Axis]]:
        if self.epsilon is None:
            return [({}, epsilon_axis(self._unit_of_C(rows)))]
        epsilons = listed("epsilon", self.epsilon) if is_listed(self.epsilon) else [self.epsilon]
        for epsilon in epsilons:
            require_number("epsilon", epsilon, least=0)
        return [({"epsilon": epsilon}, Axis()) for epsilon in epsilons]
