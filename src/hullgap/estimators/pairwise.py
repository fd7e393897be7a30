"""What every kernel classifier shares: a machine for each pair of classes, and prediction from their scores."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from hullgap.arrays import Array, Floats, Ints, on_host
from hullgap.estimators.base import MOST_ITERATIONS, KernelEstimator, StoredShapes, same_kind
from hullgap.estimators.labelled import Labelled
from hullgap.estimators.posing import Machines, Margin
from hullgap.matrices.base import KernelMatrix
from hullgap.models.model import Model
from hullgap.models.pairs import class_scores, has_sure_winner, is_pairwise, pairs_of, winners
from hullgap.models.spaces import Space, is_precomputed, take


class PairwiseClassifier(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """A classifier with a machine for each pair of classes."""

    classes_: Array
    _tie_ranks: Ints  # the lowest wins a tied vote; a model from LIBSVM has its own order

    @same_kind
    def decision_function(self, X: Any) -> Floats:
        """Return the scores: for two classes one per row, positive for ``classes_[1]``; otherwise one per class."""
        return self._from_scores(X, self._class_scores)

    @same_kind
    def predict(self, X: Any) -> Array:
        """Return the class that wins most pairs; of equals, the first."""
        places = self._from_scores(
            X,
            lambda scores: winners(scores, self._tie_ranks),
            lambda scores, errors: has_sure_winner(scores, errors, len(self.classes_)),
        )
        return np.asarray(self.classes_.take(places))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows that are predicted rightly."""
        return float(super().score(on_host(X), on_host(y), on_host(sample_weight)))

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return a proof, which `verify` accepts, of how near the model is to the optimum on its training data.

        Each pair's claim has its relative ``gap``, with all rounding bounded.
        """
        from hullgap.estimators.certificate import certificate

        return certificate(self, X, y, sample_weight)

    def _margin(self) -> Margin:
        """Return how soft the machines are, after checking the parameter that says so."""
        raise NotImplementedError

    def _fitted_margin(self) -> Margin:
        """Return how soft the fitted machines are."""
        return self._margin()

    def _class_scores(self, scores: Floats) -> Floats:
        """Return `decision_function` from the pair scores."""
        return class_scores(scores, len(self.classes_))

    def _set_fitted(self, data: Labelled, model: Model, machines: Machines) -> None:
        """Keep the model of a fit, with the attributes that every classifier has."""
        self._set_model(data.X, model, machines.gap, machines.unit_caps)
        self.classes_ = data.classes
        self.class_weight_ = data.class_weight
        self.n_iter_ = np.minimum(machines.steps, MOST_ITERATIONS).astype(np.int32)
        self._tie_ranks = np.arange(len(data.classes))
        if data.X is not None:  # or else the rows are on a cluster
            self._keep_background(data.X, data.merged)

    def _stored_shapes(self) -> StoredShapes:
        per_class = (len(self.classes_),)
        return super()._stored_shapes() | {
            "class_weight_": (float, per_class),
            "n_iter_": (np.int32, (self._model.machine_count,)),
            "_tie_ranks": (np.int64, per_class),
        }

    def _set_stored(self, model: Model, stored: Callable[[str], Any]) -> None:
        if not self._has_its_machines(model):
            raise ValueError("its machines are not those of its classes")
        super()._set_stored(model, stored)

    def _has_its_machines(self, model: Model) -> bool:
        return is_pairwise(model, len(self.classes_))


def model_of(data: Labelled, space: Space, matrix: KernelMatrix, machines: Machines) -> Model:
    """Return the model of machines that were solved on the merged rows of ``data``."""
    support, lengths, dual_coef = shared_out(data, machines)
    vectors = None if is_precomputed(space) else take(data.X, support)
    return machines.as_model(matrix, space, support, lengths, vectors, dual_coef, data.columns)


def shared_out(data: Labelled, machines: Machines) -> tuple[Ints, Ints, Floats]:
    """Return the user's rows that are support vectors, class by class; each class's count; and their coefficients."""
    class_count = len(data.classes)
    caps: Floats = np.zeros(0)
    if len(data.merged.rows) < len(data.merged.members):  # only identical rows have a coefficient to share
        used = np.flatnonzero(machines.dual_coef.any(axis=0))
        own_pairs = pairs_of(class_count).against[data.merged_labels[used]].T
        caps = np.zeros(machines.dual_coef.shape)
        caps[:, used] = np.abs(machines.unit_caps)[own_pairs] * data.sample_weight[used]
    rows, dual_coef = data.merged.share_out(machines.dual_coef, caps)
    labels = data.labels[rows]
    order = np.argsort(labels * len(data.labels) + rows)
    return rows[order], np.bincount(labels, minlength=class_count), np.ascontiguousarray(dual_coef[:, order])
