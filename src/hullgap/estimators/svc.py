"""`SVC` and `NuSVC`, the drop-ins for scikit-learn's."""

from typing import Any

from hullgap.docstrings import documented
from hullgap.estimators.classifier import Classifier
from hullgap.exports import exported_from
from hullgap.training.tasks.classes import Classes, NuClasses


@exported_from("hullgap")
@documented
class SVC(Classifier):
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

    nu = 0.0  # scikit-learn's has these too
    epsilon = 0.0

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

    def _task(self) -> Classes:
        return Classes(self.class_weight, C=self.C)


@exported_from("hullgap")
@documented
class NuSVC(Classifier):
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

    C = 0.0  # scikit-learn's has these too
    epsilon = 0.0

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

    def _task(self) -> Classes:
        return NuClasses(self.class_weight, nu=self.nu, if_hulls_meet=self.if_hulls_meet)
