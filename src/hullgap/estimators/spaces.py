"""From scikit-learn's kernel parameters to a kernel, and from that to the kernel matrix of the training rows."""

from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.errors import OptionError, require_choice, require_number
from hullgap.estimators.rows import TrainingRows
from hullgap.kernels import Kernel
from hullgap.kernels.given import function_values
from hullgap.kernels.naming import NAMES, kernel_named
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.devices import matrix_on
from hullgap.matrices.given import PrecomputedMatrix, matrix_of_function, symmetric
from hullgap.models.spaces import PRECOMPUTED, Space, is_compiled, is_precomputed, take
from hullgap.solvers.settings import Settings

_DEFAULT_OPTIONS = ("scale", 3, 0)  # gamma, degree and coef0


class Prepared(NamedTuple):
    """The work of a kernel fit that no C, nu or epsilon changes."""

    data: Any  # `TrainingRows`; for a classifier, `Labelled` ones
    space: Space
    matrix: KernelMatrix  # on the merged rows
    targets: Floats  # of those, in a regression


def check_kernel_options(kernel: Any, gamma: Any, degree: Any, coef0: Any) -> None:
    """Refuse a kernel parameter that is invalid, or that would be ignored."""
    if isinstance(kernel, type):
        raise OptionError(f"The 'kernel' parameter is a class. Pass an instance: {kernel.__name__}().")
    if not callable(kernel):
        require_choice("kernel", kernel, (*NAMES, PRECOMPUTED))
    if isinstance(gamma, str):
        require_choice("gamma", gamma, ("scale", "auto"))
    else:
        require_number("gamma", gamma, least=0)
    require_number("degree", degree, least=0, whole=True)
    require_number("coef0", coef0)
    if isinstance(kernel, Kernel) and (gamma, degree, coef0) != _DEFAULT_OPTIONS:
        raise OptionError(
            f"gamma, degree and coef0 belong to the named kernels and would not reach {kernel!r}. "
            "Set the kernel's own parameters; a grid search calls them kernel__gamma and so on."
        )


def space_of(estimator: Any, X: Any, sample_weight: Floats) -> Space:
    """Return the kernel that an estimator's parameters name. The weighted rows serve ``gamma="scale"``."""
    if is_precomputed(estimator.kernel):
        return PRECOMPUTED
    space: Space = kernel_named(estimator.kernel, X, sample_weight, estimator.gamma, estimator.degree, estimator.coef0)
    return space


def prepare(estimator: Any, data: TrainingRows, settings: Settings, targets: Floats | None = None) -> Prepared:
    """Return the rows with the estimator's kernel and its matrix."""
    space = space_of(estimator, data.full_rows, data.merged.weights)
    # A model that is solved in explicit features keeps a coefficient for each monomial of all its columns. Wide
    # rows have too many of those, however few their narrowed form has.
    offers_features = not data.is_narrowed
    matrix = _matrix_for(space, data.rows, data.merged.rows, settings.memory, settings.device, offers_features)
    return Prepared(data, space, matrix, np.zeros(0) if targets is None else targets)


def _matrix_for(space: Space, X: Any, rows: Ints, memory: float, device: str, offers_features: bool) -> KernelMatrix:
    """Return the kernel matrix. ``X`` holds the merged rows for a kernel of ours, and otherwise what the user gave."""
    if is_compiled(space):
        return matrix_on(device, space, X, offers_features=offers_features)
    if device == "cuda":
        raise OptionError("device='cuda' needs the kernel's formula. Use a built-in kernel, or device='cpu'.")
    if isinstance(space, str):
        return PrecomputedMatrix(symmetric(X), rows)
    if isinstance(space, Kernel):
        space._check_domain(X)
        return matrix_of_function(lambda left, right: space._values(X[left], X[right]), len(rows), memory)

    def between(left: Ints, right: Ints) -> Floats:
        return function_values(space, take(X, rows[left]), take(X, rows[right]))

    return matrix_of_function(between, len(rows), memory)
