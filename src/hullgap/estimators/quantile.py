"""`QuantileSVR`: a quantile of the target, from which a regression gets its error bars."""

from typing import Any, NoReturn

from sklearn.metrics import d2_pinball_score

from hullgap.arrays import on_host
from hullgap.docstrings import documented
from hullgap.errors import InputError
from hullgap.estimators.regressor import Regressor
from hullgap.exports import exported_from
from hullgap.training.tasks.quantile import Quantile


@exported_from("hullgap")
@documented
class QuantileSVR(Regressor):
    """Kernel quantile regression: the flattest function that has the share ``quantile`` of the targets below it.

    It minimises ``|w|^2 / 2`` plus C times the pinball loss. Two of them, at 0.05 and 0.95, bound 90% of the targets.

    Parameters
    ----------
    quantile : float
        Between 0 and 1. A target above the prediction costs this much for each unit, and one below it the rest of 1.
    C : float
        What a unit of that loss costs, beside a flat function. It is in the targets' units: if it is far above their
        spread, the model follows its rows too closely for its quantile to hold on new ones, and the fit warns.
    kernel, degree, gamma, coef0, shrinking
    tol : float
        As in `SVC`, but relative to the size of the targets.
    cache_size, verbose, max_iter, device, n_threads, max_time, warm_start

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, duality_gap_, fit_status_, n_iter_
    n_features_in_

    Examples
    --------
    >>> import numpy as np
    >>> import hullgap
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(0, 3, (1000, 1))
    >>> y = np.sin(X[:, 0]) + 0.2 * X[:, 0] * random.normal(size=1000)
    >>> low, high = (hullgap.QuantileSVR(quantile).fit(X, y).predict(X) for quantile in (0.05, 0.95))
    >>> float(np.mean((low <= y) & (y <= high)).round(1))
    0.9
    """

    def __init__(
        self,
        quantile: float = 0.5,
        *,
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

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the best constant's pinball loss that the predictions save.

        By R2, a search would choose whichever model lies nearest to the mean, and not to the quantile.
        """
        predictions, weights = self.predict(on_host(X)), on_host(sample_weight)
        return float(d2_pinball_score(on_host(y), predictions, sample_weight=weights, alpha=self.quantile))

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> NoReturn:
        """Refuse: `verify` has no claim about this loss."""
        raise InputError("There is no proof of a quantile regression. Its duality_gap_ bounds the same distance.")

    def _task(self) -> Quantile:
        return Quantile(self.C, self.quantile)
