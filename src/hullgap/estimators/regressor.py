"""`Regressor`: one kernel machine, whose score is the prediction."""

from typing import Any

from sklearn.base import RegressorMixin

from hullgap.arrays import Floats
from hullgap.estimators.base import Estimator
from hullgap.estimators.places import wherever_rows_are


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    @wherever_rows_are
    def predict(self, X: Any) -> Floats:
        """Return the predicted target of each row."""
        return self._from_scores(X, lambda scores: scores[:, 0])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the targets' variance that the predictions explain."""
        return self._place.score(super().score, self, X, y, sample_weight)

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return a proof, which `verify` accepts, of how near the model is to the optimum on its training data."""
        from hullgap.training.single_certificate import tube_certificate

        return tube_certificate(self._record(), self.nu, X, y, sample_weight)
