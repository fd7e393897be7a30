"""What every classifier shares: a fit that is all or nothing, and prediction from pair scores."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from hullgap.arrays import Array, Floats, Ints, Matrix, dense, is_on_gpu, on_host, read_only
from hullgap.errors import InputError, require_number
from hullgap.estimators.function import KernelFunction
from hullgap.estimators.labelled import Labelled, checked_rows
from hullgap.estimators.pairs import one_against_rest, pairs_of, votes
from hullgap.estimators.posing import Machines, Margin
from hullgap.estimators.scorer import Scorer
from hullgap.estimators.spaces import is_table
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.matrices.devices import has_gpu
from hullgap.native.threads import Team
from hullgap.proofs.kernel_sums import require_definite

Method = TypeVar("Method", bound=Callable[..., Any])

_MEGABYTE = 2.0**20
_DEFAULT_CACHE_SIZE = 200  # for a classifier that has no such parameter


def same_kind(method: Method) -> Method:
    """CuPy arrays in, CuPy arrays out; unless the result is text, which CuPy cannot hold."""

    @wraps(method)
    def wrapper(self: Any, X: Any) -> Any:
        if not is_on_gpu(X):
            return method(self, X)
        import cupy

        result = method(self, on_host(X))
        return cupy.asarray(result) if result.dtype.kind in "biuf" else result

    return cast(Method, wrapper)


class PairwiseClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    kernel: Any
    n_threads: int | None
    classes_: Array
    _scorer: Scorer
    _tie_ranks: Ints  # the lowest wins a tied vote; a model from LIBSVM has its own order

    @same_kind
    def decision_function(self, X: Any) -> Floats:
        """Scores: for two classes one per row, positive for ``classes_[1]``; otherwise one per class."""
        return self._from_scores(X, self._class_scores)

    @same_kind
    def predict(self, X: Any) -> Array:
        """The class that wins most pairs; of equals, the first."""
        winners = self._from_scores(X, self._winners)
        return np.asarray(self.classes_.take(winners))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows that are predicted rightly."""
        return float(super().score(on_host(X), on_host(y), on_host(sample_weight)))

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """A proof, which `verify` accepts, of how near the model is to the optimum on its training data.

        Each pair's claim has its relative ``gap``, with all rounding bounded.
        """
        from hullgap.estimators.certificate import certificate

        return certificate(self, X, y, sample_weight)

    def as_function(self, pair: int = 0) -> KernelFunction:
        """One pair's machine as a function in the kernel's space, with its ``norm``."""
        scorer = self._fitted()
        require_number("pair", pair, least=0, most=len(scorer.intercept) - 1, whole=True)
        if Norm(getattr(self, "norm", 2)).p != 2:
            raise InputError("Only a model of norm 2 is a sum of kernel functions. Read coef_ instead.")
        coefficients = dense(scorer.pair_weights[[pair]])[0]
        kernel, used = require_definite(scorer.space), np.flatnonzero(coefficients)
        return KernelFunction(kernel, scorer.vectors[used], coefficients[used], float(scorer.intercept[pair]))

    @property
    def support_(self) -> Array:
        return self._fitted().support.astype(np.int32)

    @property
    def n_support_(self) -> Array:
        return self._fitted().lengths.astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        scorer = self._fitted()
        return self._as_fitted(scorer.vectors) if isinstance(scorer.space, Kernel) else np.empty((0, 0))

    @property
    def dual_coef_(self) -> Matrix:
        return self._as_fitted(self._fitted().dual)

    @property
    def intercept_(self) -> Floats:
        return self._fitted().intercept

    @property
    def coef_(self) -> Matrix:
        scorer = self._fitted()
        if not isinstance(scorer.space, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._as_fitted(scorer.weights)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._settle_in()

    def __sklearn_is_fitted__(self) -> bool:
        return "_scorer" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_table(self.kernel)
        tags.input_tags.sparse = not is_table(self.kernel)
        return tags

    def _settle_in(self) -> None:
        """A model that was trained on a GPU still predicts where there is none."""
        if self.__sklearn_is_fitted__() and vars(self).get("device") == "cuda" and not has_gpu():
            self.set_params(device="auto")

    def _scoring_device(self) -> str:
        return str(getattr(self, "device", "cpu"))

    def _margin(self) -> Margin:
        raise NotImplementedError

    def _stored_shapes(self) -> dict[str, tuple[type, tuple[int, ...]]]:
        """The type and shape of each attribute that a model file holds, besides the scorer and the classes."""
        pairs = (len(self._scorer.intercept),)
        return {
            "class_weight_": (float, (len(self.classes_),)),
            "duality_gap_": (float, pairs),
            "n_iter_": (np.int32, pairs),
            "fit_status_": (int, ()),
            "_unit_caps": (float, pairs),
            "_tie_ranks": (np.int64, (len(self.classes_),)),
        }

    def _fitted(self) -> Scorer:
        if "_scorer" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        return self._scorer

    def _as_fitted(self, matrix: Matrix) -> Matrix:
        """Sparse if the training rows were; read-only, since prediction keeps its own arrangement of it."""
        scorer = self._scorer
        is_sparse = isinstance(scorer.space, Kernel) and sp.issparse(scorer.vectors)
        return sp.csr_matrix(matrix, copy=True) if is_sparse else read_only(dense(matrix))

    def _from_scores(self, X: Any, reduction: Callable[[Floats], Array]) -> Array:
        """Return the reduction of each row's pair scores. Only a chunk of rows has its scores at any one time."""
        scorer = self._fitted()
        rows = checked_rows(self, X)
        memory = getattr(self, "cache_size", _DEFAULT_CACHE_SIZE) * _MEGABYTE
        team = Team.of(self.n_threads)
        return scorer.reduced(rows, lambda scores, _: reduction(scores), team, self._scoring_device(), memory)

    def _class_scores(self, scores: Floats) -> Floats:
        """Return `decision_function` from the pair scores."""
        classes = len(self.classes_)
        return scores[:, 0] if classes == 2 else one_against_rest(scores, classes)

    def _winners(self, scores: Floats) -> Array:
        """Return the place in ``classes_`` of the class that wins each row's vote."""
        classes = len(self.classes_)
        if classes == 2:
            return scores[:, 0] >= 0
        return np.asarray((votes(scores, classes) - self._tie_ranks / classes).argmax(axis=1))

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails or is interrupted leaves the model as it was."""
        before = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _adopt(self, data: Labelled, scorer: Scorer, machines: Machines) -> None:
        self.classes_, self.class_weight_, self._scorer = data.classes, data.class_weight, scorer
        self.duality_gap_, self._unit_caps, self._tie_ranks = (
            machines.gap,
            machines.unit_caps,
            np.arange(len(data.classes)),
        )
        self.n_iter_ = np.minimum(machines.steps, 2**31 - 1).astype(np.int32)
        self.shape_fit_ = tuple(data.X.shape) if hasattr(data.X, "shape") else (len(data.labels),)


def shared_out(data: Labelled, machines: Machines) -> tuple[Ints, Ints, Floats]:
    """The user's rows that have weight, class by class; how many each class has; and their weights."""
    classes = len(data.classes)
    used = np.flatnonzero(machines.dual.any(axis=0))
    caps = np.zeros(machines.dual.shape if len(data.merged.rows) < len(data.merged.members) else 0)
    if len(caps):
        caps[:, used] = (
            np.abs(machines.unit_caps)[pairs_of(classes).against[data.merged_labels[used]].T] * data.weights[used]
        )
    rows, dual = data.merged.share_out(machines.dual, caps)
    order = np.argsort(data.labels[rows] * len(data.labels) + rows)
    lengths = np.bincount(data.labels[rows], minlength=classes)
    return rows[order], lengths, np.ascontiguousarray(dual[:, order])
