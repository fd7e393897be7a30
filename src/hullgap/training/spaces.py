"""From scikit-learn's kernel parameters to a kernel, and from that to the kernel matrix of the training rows."""

from typing import Any, NamedTuple

from hullgap.arrays import Floats, Ints
from hullgap.errors import OptionError, require_choice, require_number
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.given import function_values
from hullgap.kernels.naming import NAMED, kernel_named, kind_of
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.devices import matrix_on
from hullgap.matrices.given import PrecomputedMatrix, matrix_of_function, symmetric
from hullgap.matrices.stored import StoredRows
from hullgap.models.spaces import PRECOMPUTED, Space, is_compiled, is_precomputed, take
from hullgap.solvers.settings import Settings
from hullgap.training.rows import MergedRows

_DEFAULT_OPTIONS = ("scale", 3, 0)  # gamma, degree and coef0


class KernelOptions(NamedTuple):
    """The estimator's parameters that define its kernel."""

    kernel: Any
    gamma: Any
    degree: Any
    coef0: Any

    @property
    def ignored(self) -> tuple[str, ...]:
        """The parameters on which the kernel does not depend."""
        used = kind_of(self.kernel)._options if isinstance(self.kernel, str) else ()
        return tuple(name for name in self._fields[1:] if name not in used)

    def check(self) -> None:
        """Refuse a value that is invalid, or that would be ignored."""
        kernel, gamma, degree, coef0 = self
        if isinstance(kernel, type):
            raise OptionError(f"The 'kernel' parameter is a class. Pass an instance: {kernel.__name__}().")
        if not callable(kernel):
            require_choice("kernel", kernel, (*NAMED, PRECOMPUTED))
        if isinstance(gamma, str):
            require_choice("gamma", gamma, ("scale", "auto"))
        else:
            require_number("gamma", gamma, least=0)
            if isinstance(kernel, str) and "gamma" in (kind := kind_of(kernel))._options:
                kind(gamma=gamma)  # type: ignore[call-arg]  # some refuse zero
        require_number("degree", degree, least=0, whole=True)
        require_number("coef0", coef0)
        if isinstance(kernel, Kernel) and (gamma, degree, coef0) != _DEFAULT_OPTIONS:
            raise OptionError(
                f"gamma, degree and coef0 belong to the named kernels and would not reach {kernel!r}. "
                "Set the kernel's own parameters; a grid search calls them kernel__gamma and so on."
            )

    def space_for(self, X: Any, sample_weight: Floats | None) -> Any:
        """Return the `Space` that the parameters name. The weighted rows serve ``gamma="scale"``."""
        if is_precomputed(self.kernel):
            return PRECOMPUTED
        return kernel_named(self.kernel, X, sample_weight, self.gamma, self.degree, self.coef0)


def kernel_matrix(
    space: Space, training: MergedRows, settings: Settings, stored: StoredRows | None = None
) -> KernelMatrix:
    """Return the kernel's matrix on the merged rows."""
    X, rows = training.narrow_rows, training.merged.rows  # unless the kernel is ours, X is what the user gave
    device, memory = settings.device, settings.memory
    if is_compiled(space):
        # A model that is solved in explicit features keeps a coefficient for each monomial of all its columns. Wide
        # rows have too many of those, however few their narrowed form has.
        offers_features = not training.is_narrowed
        lacks_columns = training.is_narrowed and isinstance(space, Linear)  # on which the table's rows were centred
        if stored and not lacks_columns and (looked_up := stored.looked_up(space, rows, settings.team)):
            return looked_up.matrix(X, offers_features)
        return matrix_on(device, space, X, offers_features=offers_features, team=settings.team)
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
