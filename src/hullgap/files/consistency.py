"""Checks that the parts of a loaded model agree with one another. Each raises `ValueError` with the reason."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier, is_regressor

from hullgap.arrays import Floats, Ints, Mask
from hullgap.estimators.landmark import LandmarkMachine
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.naming import kernel_named
from hullgap.models.pairs import pairs_of
from hullgap.models.spaces import PRECOMPUTED, is_function, is_precomputed

_NEGLIGIBLE = 1e-6  # a dual coefficient below this fraction of its pair's largest may have either sign


def parameters_fit_kernel(estimator: Any) -> bool:
    """Return whether a fit with the estimator's parameters could have given the kernel that it holds."""
    space = estimator._model.space
    if is_precomputed(estimator.kernel) or is_function(estimator.kernel):
        return bool(space == PRECOMPUTED)
    try:
        gamma = getattr(space, "gamma", 1.0) if estimator.gamma == "scale" else estimator.gamma
        row = sp.csr_array((1, estimator.n_features_in_))
        named = kernel_named(estimator.kernel, row, None, gamma, estimator.degree, estimator.coef0)
        has_its_norm = isinstance(space, Linear) or Norm(getattr(estimator, "norm", 2))._is_euclidean
    except (TypeError, ValueError):
        return False
    if type(named) is not type(space):
        return False
    stored = space.get_params()
    return has_its_norm and all(np.array_equal(value, stored[name]) for name, value in named.get_params().items())


def require_consistent(estimator: Any) -> None:
    """Refuse fitted attributes that no fit could have given."""
    model = estimator._model
    if len(np.unique(model.support)) < len(model.support):
        raise ValueError("it lists a support vector twice")
    if estimator.fit_status_ not in (0, 1) or np.min(estimator.n_iter_) < 0:
        raise ValueError("its fit status or its count of steps is out of range")
    if is_classifier(estimator):
        _require_consistent_pairs(estimator)
    if isinstance(estimator, LandmarkMachine):  # whose coefficients may have any signs and any total
        if not 0 <= estimator.missed_share_ <= 1:
            raise ValueError("the share that its landmarks miss is out of range")
    elif is_classifier(estimator):
        _require_signs(model.dual_coef, model.lengths, _may_be_reversed(estimator))
    else:
        _require_consistent_machine(estimator)


def _require_consistent_machine(estimator: Any) -> None:
    """A regression's coefficients sum to zero. Those of a one-class model are positive, and have a recorded sum."""
    dual_coef, total = estimator._model.dual_coef, estimator._model.totals[0]
    if is_regressor(estimator):
        if total != 0 or not estimator._half_width >= 0:
            raise ValueError("its total or the width of its tube is out of range")
    elif dual_coef.min(initial=0.0) < 0 or not abs(dual_coef.sum() - total) <= _NEGLIGIBLE * total:
        raise ValueError("its dual coefficients are negative, or contradict their total")


def _require_consistent_pairs(estimator: Any) -> None:
    classes = estimator.classes_
    if not (classes[:-1] < classes[1:]).all():
        raise ValueError("its classes are not in ascending order")
    if not np.array_equal(np.sort(estimator._tie_ranks), np.arange(len(classes))):
        raise ValueError("its tie ranks are not an order of its classes")
    if not (estimator.class_weight_ > 0).all():
        raise ValueError("a class weight is not positive")
    if not all(np.all(getattr(estimator, name, 0.0) >= 0) for name in ("margin_", "nu_")):
        raise ValueError("a margin or a nu is negative or missing")
    sigmoids = getattr(estimator, "_sigmoids", np.zeros(0))
    if not (np.isnan(sigmoids).all() or np.isfinite(sigmoids).all()):
        raise ValueError("only some of its probability parameters are there")


def _may_be_reversed(estimator: Any) -> Mask:
    """Return the pairs whose coefficients may all have the opposite sign.

    A hull problem is divided by its margin. That can be negative under an indefinite kernel, and in LIBSVM,
    whose models record no caps, also when the reduced hulls meet.
    """
    space = estimator._model.space
    caps = estimator._unit_caps
    if isinstance(space, Kernel) and space.positive_semidefinite:
        return np.asarray(np.isnan(caps) & ("nu" in estimator.get_params(deep=False)))
    return np.asarray(~(np.isfinite(caps) & (caps > 0)))


def _require_signs(dual_coef: Floats, lengths: Ints, may_be_reversed: Mask) -> None:
    """In each pair, the coefficients of the positive class must be positive, and the others negative."""
    pairs = pairs_of(len(lengths))
    right, wrong = np.zeros((2, len(pairs.sides)))
    for label, block in enumerate(np.split(dual_coef, np.cumsum(lengths)[:-1], axis=1)):
        own = pairs.against[label]
        signed = block * np.where(pairs.sides[own, 0] == label, 1.0, -1.0)[:, None]
        right[own] = np.maximum(right[own], signed.max(axis=1, initial=0.0))
        wrong[own] = np.maximum(wrong[own], -signed.min(axis=1, initial=0.0))
    is_straight = wrong <= _NEGLIGIBLE * right
    is_reversed = right <= _NEGLIGIBLE * wrong
    if not (is_straight | (is_reversed & may_be_reversed)).all():
        raise ValueError("the signs of its dual coefficients contradict their classes")
