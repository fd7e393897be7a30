"""`HullClassifier`: the widest slab between two classes, in any norm (G3.ex2, G4.ex2)."""

from typing import Any

import numpy as np

from hullgap.arrays import Floats, dense
from hullgap.docstrings import documented
from hullgap.estimators.classifier import Classifier
from hullgap.estimators.options import kernel_options
from hullgap.estimators.places import wherever_rows_are
from hullgap.exports import exported_from
from hullgap.geometry.norms import any_norm
from hullgap.kernels import Linear
from hullgap.models.bare_planes import is_bare
from hullgap.models.pairs import boundary_distances
from hullgap.models.planes import row_norms
from hullgap.training.slab import SlabTrainer
from hullgap.training.tasks.classes import Classes


@exported_from("hullgap")
@documented
class HullClassifier(Classifier):
    """The plane with the widest margin in the chosen norm, between full or reduced hulls.

    Parameters
    ----------
    norm : float or Norm
        What the margin is measured in: p from 1 to infinity, a weighted norm, or `Norm.of` a unit ball. Infinity gives
        a sparse ``coef_``.
    nu : float or None
        How far the hulls are reduced, as in `NuSVC`. None takes the hard margin where there is one, and otherwise a nu
        a little above the critical one.
    kernel : str, Kernel or callable
        As in `SVC`. Any but the linear one needs norm 2, and must be definite. It cannot be precomputed.
    threshold : "bisector" or "kkt"
        Halfway between the nearest points, or where `NuSVC` puts it (R3).
    degree, gamma, coef0, class_weight
    tol : float
        The relative width of the bracket on each distance.
    max_time, n_threads

    Attributes
    ----------
    margin_ : array
        For each pair of classes, half the distance between their hulls.
    nu_ : array
        The nu that was used; 0 for a hard margin.
    duality_gap_ : array
        The relative width of the bracket on that distance.
    nearest_points_ : array of shape (pairs, 2, columns)
        Of the pair's positive class, then its negative one. Only for the linear kernel.
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, fit_status_
    n_iter_, n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = hullgap.HullClassifier(norm=float("inf")).fit(X[y < 2], y[y < 2])
    >>> model.margin_.round(2).tolist()
    [0.55]
    """

    def __init__(
        self,
        *,
        norm: Any = 2,
        nu: float | None = None,
        kernel: Any = "linear",
        threshold: str = "bisector",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        class_weight: Any = None,
        tol: float = 1e-5,
        max_time: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        self._set_parameters(locals())

    @wherever_rows_are
    def boundary_distance(self, X: Any) -> Floats:
        """Return, for each row, the least change, in the model's norm, that could flip its prediction.

        It is exact for two classes. For more, it is the distance to the nearest plane whose vote could
        change the winner, so no smaller change flips the prediction.
        """
        model = self._model
        if not isinstance(model.space, Linear):
            raise AttributeError("boundary_distance needs coef_, which is only available when using a linear kernel")
        coef_norms = row_norms(model.coef, any_norm(self.norm).dual)
        return self._from_scores(X, lambda scores: boundary_distances(scores, coef_norms, len(self.classes_)))

    @property
    def nearest_points_(self) -> Floats:
        """The nearest points of each pair's two hulls."""
        model = self._model
        if not isinstance(model.space, Linear):
            raise AttributeError("nearest_points_ is only available when using a linear kernel")
        if is_bare(model):
            raise AttributeError("nearest_points_ needs the support vectors, which hullgap train does not keep")
        dual_coef = dense(model.dual_coef_by_machine)
        sides = np.maximum(dual_coef, 0), np.maximum(-dual_coef, 0)
        return np.stack([(side / side.sum(axis=1, keepdims=True)) @ model.vectors for side in sides], axis=1)

    def _task(self) -> Classes:
        return Classes(self.class_weight, nu=self.nu)

    def _trainer(self) -> SlabTrainer:
        return SlabTrainer(kernel_options(self), self.norm, self.threshold)
