"""Checks that the parts of a loaded model agree with one another. Each raises `ValueError` with the reason."""

from collections.abc import Collection

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.naming import kernel_named
from hullgap.models.fit import Fit
from hullgap.models.landmarks import is_on_landmarks
from hullgap.models.pairs import is_pairwise, pair_count, pairs_of
from hullgap.models.spaces import PRECOMPUTED, is_function, is_precomputed
from hullgap.storage.description import Description, Role

_NEGLIGIBLE = 1e-6  # a dual coefficient below this fraction of its pair's largest may have either sign

# The fields that a kernel machine cannot do without. Any other is optional, as each new one must be.
_ALWAYS_NEEDED = {"duality_gap", "n_iter", "fit_status", "unit_caps"}
_NEEDED_IN_ROLE = {Role.CLASSIFIER: {"classes", "class_weight", "tie_ranks"}, Role.REGRESSOR: {"half_width"}}
_NEEDED_WITH_PARAMETER = {
    "probability": {"sigmoids"},
    "if_hulls_meet": {"nu"},
    "norm": {"margin", "nu"},
    "n_landmarks": {"missed_share"},
}
_ONLY_WITH_KERNEL = {"model", "background", "own_help", "unit_caps", "factors", "shape_fit", "takes_any_width"}


def needed_fields(role: Role, parameters: Collection[str]) -> set[str]:
    """Return the fields that a kernel machine always has, given its role and the names of its parameters."""
    own = (names for parameter, names in _NEEDED_WITH_PARAMETER.items() if parameter in parameters)
    return _ALWAYS_NEEDED.union(_NEEDED_IN_ROLE.get(role, ()), *own)


def foreign_fields(role: Role, parameters: Collection[str]) -> set[str]:
    """Return the fields that only other kinds of estimator have. A subclass may use their names for its own ends."""
    special = set[str]().union(*_NEEDED_IN_ROLE.values(), *_NEEDED_WITH_PARAMETER.values())
    if "kernel" in parameters:
        return (special - needed_fields(role, parameters)) | {"coef", "intercept"}
    return (special - {"classes"} if role == Role.CLASSIFIER else special) | _ONLY_WITH_KERNEL


def checked_kernel_fit(description: Description, fit: Fit) -> Fit:
    """Return the `Fit` in its declared types, if it has all its fields and their shapes agree."""
    model = fit.kernel_model
    for name in sorted(needed_fields(description.role, description.parameters)):
        if getattr(fit, name) is None:
            raise ValueError(f"it has no {name}")
    if isinstance(model.space, Kernel) and model.vectors.shape[1] != fit.n_features_in:
        raise ValueError("its support vectors do not have its columns")
    if is_precomputed(model.space) and model.support.max(initial=0) >= fit.n_features_in:
        raise ValueError("support vectors out of range")
    if description.has_landmarks and not isinstance(model.space, Kernel):
        raise ValueError("its kernel has no formula")
    if description.role != Role.CLASSIFIER:
        if model.machines.shape != (1, 1):
            raise ValueError("it has more than one machine")
    elif not is_pairwise(model, fit.class_count) and not (
        description.has_landmarks and is_on_landmarks(model, pair_count(fit.class_count))
    ):
        raise ValueError("its machines are not those of its classes")
    return fit.checked()


def parameters_fit_kernel(description: Description, fit: Fit) -> bool:
    """Return whether a fit with these parameters could have given the kernel that it holds."""
    space, parameters = fit.kernel_model.space, description.parameters
    kernel, gamma, degree, coef0 = (parameters[name] for name in ("kernel", "gamma", "degree", "coef0"))
    if is_precomputed(kernel) or is_function(kernel):
        return bool(space == PRECOMPUTED)
    try:
        gamma = getattr(space, "gamma", 1.0) if gamma == "scale" else gamma
        named = kernel_named(kernel, sp.csr_array((1, fit.n_features_in)), None, gamma, degree, coef0)
        has_its_norm = isinstance(space, Linear) or Norm(parameters.get("norm", 2))._is_euclidean
    except (TypeError, ValueError):
        return False
    if not isinstance(space, Kernel) or type(named) is not type(space):
        return False
    stored = space.get_params()
    return has_its_norm and all(np.array_equal(value, stored[name]) for name, value in named.get_params().items())


def require_consistent(description: Description, fit: Fit) -> None:
    """Refuse values that no training could have given."""
    model = fit.kernel_model
    if len(np.unique(model.support)) < len(model.support):
        raise ValueError("it lists a support vector twice")
    fit.require_in_range()
    if fit.classes is not None:
        _require_consistent_pairs(fit)
    if description.has_landmarks:  # whose coefficients may have any signs and any total
        return
    total = model.totals[0]
    if fit.classes is not None:
        _require_signs(model.dual_coef, model.lengths, _may_be_reversed(description, fit))
    elif fit.is_regression:
        if total != 0:
            raise ValueError("its dual coefficients do not have a total of zero")
    elif model.dual_coef.min(initial=0.0) < 0 or not abs(model.dual_coef.sum() - total) <= _NEGLIGIBLE * total:
        raise ValueError("its dual coefficients are negative, or contradict their total")


def _require_consistent_pairs(fit: Fit) -> None:
    classes = np.asarray(fit.classes)
    if not (classes[:-1] < classes[1:]).all():
        raise ValueError("its classes are not in ascending order")
    if not np.array_equal(np.sort(fit.tie_ranks), np.arange(len(classes))):
        raise ValueError("its tie ranks are not an order of its classes")
    if fit.sigmoids is not None and not (np.isnan(fit.sigmoids).all() or np.isfinite(fit.sigmoids).all()):
        raise ValueError("only some of its probability parameters are there")


def _may_be_reversed(description: Description, fit: Fit) -> Mask:
    """Return the pairs whose coefficients may all have the opposite sign.

    A hull problem is divided by its margin. That can be negative under an indefinite kernel, and in LIBSVM,
    whose models record no caps, also when the reduced hulls meet.
    """
    space, caps = fit.kernel_model.space, fit.unit_caps
    if isinstance(space, Kernel) and space.positive_semidefinite:
        return np.asarray(np.isnan(caps) & ("nu" in description.parameters))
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
