"""`SVR` and `NuSVR`, the drop-ins for scikit-learn's."""

from typing import Any

from hullgap.docstrings import documented
from hullgap.estimators.regressor import Regressor
from hullgap.exports import exported_from
from hullgap.training.tasks.tube import NuTube, Tube


@exported_from("hullgap")
@documented
class SVR(Regressor):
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

    nu = 0.0  # scikit-learn's has this too
    _for_many_rows = "LandmarkSVR"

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

    def _task(self) -> Tube:
        return Tube(self.C, self.epsilon)


@exported_from("hullgap")
@documented
class NuSVR(Regressor):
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

    epsilon = 0.0  # scikit-learn's has this too
    _for_many_rows = "LandmarkSVR"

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

    def _task(self) -> NuTube:
        return NuTube(self.C, self.nu)
