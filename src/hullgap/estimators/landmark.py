"""`LandmarkSVC` and `LandmarkSVR`: `SVC` and `SVR` on the span of a few rows."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from hullgap.arrays import Matrix
from hullgap.docstrings import documented
from hullgap.errors import InputError
from hullgap.estimators.classifier import Classifier
from hullgap.estimators.options import kernel_options
from hullgap.estimators.regressor import Regressor
from hullgap.exports import exported_from
from hullgap.training.landmarks import LandmarkTrainer
from hullgap.training.seeds import seed_of
from hullgap.training.tasks.classes import Classes
from hullgap.training.tasks.tube import Tube

_NO_PROOF = (
    "A proof bounds the distance to the exact optimum, which a {} need not seek. "
    "Read its duality_gap_ and missed_share_, or certify an exact fit."
)


@exported_from("hullgap")
@documented
class LandmarkSVC(Classifier):
    """The objective of `SVC`, with ``w`` kept in the span of ``n_landmarks`` rows. Its time is linear in the rows.

    The rows may be sparse, of any numeric type, or memory-mapped.

    Parameters
    ----------
    C
    kernel : str or Kernel
        "linear", "poly", "rbf" or "laplacian"; or a definite, built-in one of `hullgap.kernels`.
    degree, gamma, coef0, n_landmarks, probability
    tol : float
        The relative duality gap at which a fit ends.
    cache_size, class_weight, verbose, max_iter, decision_function_shape, break_ties
    random_state : int, RandomState or None
        Seeds the choice of landmarks, and the folds of any probabilities. None always gives the same.
    device, n_threads, max_time

    Attributes
    ----------
    classes_
    support_ : array
        The positions of the landmarks among the training rows; after an exact fit, those of its support vectors.
    support_vectors_
    dual_coef_ : array
        A line of coefficients on them for each machine.
    duality_gap_ : array
        For each machine, how far its objective can be above the least value *on the landmarks' span*, relative to it.
    missed_share_, intercept_, fit_status_, n_iter_, n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = hullgap.LandmarkSVC(n_landmarks=20).fit(X, y)
    >>> len(model.support_), model.missed_share_ < 0.01
    (20, True)
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        n_landmarks: int | str = "auto",
        probability: bool = False,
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
    ) -> None:
        self._set_parameters(locals())

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> NoReturn:
        """Refuse: a proof is about the exact problem, which this model does not solve."""
        raise InputError(_NO_PROOF.format(type(self).__name__))

    @property
    def dual_coef_(self) -> Matrix:
        """A line of coefficients on the support vectors for each machine."""
        return self._as_attribute(self._model.dual_coef_by_machine)

    def _task(self) -> Classes:
        return Classes(self.class_weight, C=self.C)

    def _trainer(self) -> LandmarkTrainer:
        return LandmarkTrainer(kernel_options(self), self.n_landmarks, self.random_state)

    def _fold_random(self) -> Callable[[], np.random.RandomState] | None:
        """Like the landmarks, the folds are always the same if there is no ``random_state``."""
        random_state = self.random_state
        return (lambda: np.random.RandomState(seed_of(random_state))) if self._wants_probabilities else None


@exported_from("hullgap")
@documented
class LandmarkSVR(Regressor):
    """The objective of `SVR`, with ``w`` kept in the span of ``n_landmarks`` rows. Its time is linear in the rows.

    The rows may be sparse, of any numeric type, or memory-mapped.

    Parameters
    ----------
    C, epsilon
    kernel : str or Kernel
        "linear", "poly", "rbf" or "laplacian"; or a definite, built-in one of `hullgap.kernels`.
    degree, gamma, coef0, n_landmarks
    tol : float
        The relative duality gap at which a fit ends.
    cache_size, verbose, max_iter
    random_state : int, RandomState or None
        Seeds the choice of landmarks, and the folds of any probabilities. None always gives the same.
    device, n_threads, max_time

    Attributes
    ----------
    support_ : array
        The positions of the landmarks among the training rows; after an exact fit, those of its support vectors.
    support_vectors_
    dual_coef_ : array
        A line of coefficients on them for each machine.
    duality_gap_ : array
        For each machine, how far its objective can be above the least value *on the landmarks' span*, relative to it.
    missed_share_, intercept_, fit_status_, n_iter_, n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = hullgap.LandmarkSVR(n_landmarks=20).fit(X[:, :3], X[:, 3])
    >>> model.score(X[:, :3], X[:, 3]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        n_landmarks: int | str = "auto",
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        random_state: Any = None,
        device: str = "cpu",
        n_threads: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self._set_parameters(locals())

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> NoReturn:
        """Refuse: a proof is about the exact problem, which this model does not solve."""
        raise InputError(_NO_PROOF.format(type(self).__name__))

    def _task(self) -> Tube:
        return Tube(self.C, self.epsilon)

    def _trainer(self) -> LandmarkTrainer:
        return LandmarkTrainer(kernel_options(self), self.n_landmarks, self.random_state)
