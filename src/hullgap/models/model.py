"""`Model`: the record that a fit gives, that predicts, and that is saved."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Mask, Matrix, dense, slices
from hullgap.caching import cached_property
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import finite_features, finite_map
from hullgap.kernels.given import function_values, row_count
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.devices import on_either, require_device, uses_gpu
from hullgap.matrices.scoring import MAX_FUSED_OUTPUTS, KernelSums, by_output
from hullgap.matrices.typical import spread_sample
from hullgap.models.planes import cheapest_planes
from hullgap.models.spaces import Space, is_compiled, is_precomputed, take
from hullgap.models.validation import checked_array, checked_matrix
from hullgap.native.threads import Team

# What one row of a chunk may take, in bytes.
_BYTES_PER_MACHINE = 40  # its score, and the temporaries of whatever reduces the scores
_BYTES_PER_VALUE = 24  # an entry, a feature or a kernel value, with its copies
_MIN_CHUNK_BYTES = 2**20  # for a chunk, however small the budget is

MIN_ROUGH_ROWS = 512
_PILOT_ROWS = 64
_MIN_SETTLED_SHARE = 0.7  # share of the pilot rows, for a rough pass over all to pay

Reduction = Callable[[Floats, slice], Array]
"""From the scores of some rows, and where those rows lie, to one result for each. It may change the scores."""

Settling = Callable[[Floats, Floats], Mask]
"""From rough scores and bounds on their errors, to the rows whose result no such error could change."""


class Sharing(NamedTuple):
    """How machines share support vectors, which come in consecutive segments of ``lengths``.

    In segment ``s``, line ``r`` of the dual coefficients belongs to the machine ``machines[s, r]``.
    """

    lengths: Ints
    machines: Ints

    @classmethod
    def of_one(cls, support_count: int) -> "Sharing":
        """Return the sharing of a model that has one machine."""
        return cls(np.array([support_count]), np.zeros((1, 1), np.int64))

    def by_machine(self, dual_coef: Floats) -> Matrix:
        """Return the coefficients with a row for each machine: sparse, unless there is only one."""
        if len(dual_coef) == 1 and not self.machines.any():
            return dual_coef
        return by_output(dual_coef, self.lengths, self.machines)


@dataclass(frozen=True, eq=False)
class Model:
    """One or more machines on shared support vectors. Machine ``m`` gives a row ``x`` the score::

        intercept[m] + sum over j of dual_coef_by_machine[m, j] * space(vectors[j], x)

    The model does not know what a score means: `hullgap.models.pairs` turns scores into classes.

    Every model is validated when it is built, whatever it is built from. Its arrays then have matching shapes, finite
    values and indices in range, and are in the form that the compiled loops take. Otherwise `ValueError` is raised.
    """

    space: Space
    support: Ints  # each support vector's position among the training rows
    vectors: Any  # those rows, at their full width; None for a precomputed kernel
    dual_coef: Floats  # lines of coefficients, with a column for each support vector
    intercept: Floats
    lengths: Ints  # with `machines`, the fields of `Sharing`
    machines: Ints
    totals: Floats  # what each machine's coefficients sum to, apart from rounding
    coef: Matrix | None = None  # each machine's w in explicit features; used in place of the dual coefficients

    def __post_init__(self) -> None:
        support = checked_array("support", self.support, "i", None)
        lengths = checked_array("lengths", self.lengths, "i", None)
        intercept = checked_array("intercept", self.intercept, "f", None)
        machines = checked_array("machines", self.machines, "i", len(lengths), None)
        sizes = lengths.tolist()
        if min(sizes, default=-1) < 0 or sum(sizes) != len(support) or np.count_nonzero(support < 0):
            raise ValueError("support vectors out of range")
        if not machines.size or machines.min() < 0 or machines.max() != len(intercept) - 1:
            raise ValueError("machines out of range")
        vectors = _checked_vectors(self.space, self.vectors, len(support))
        vars(self).update(
            support=support,
            vectors=vectors,
            dual_coef=checked_array("dual_coef", self.dual_coef, "f", machines.shape[1], len(support)),
            intercept=intercept,
            lengths=lengths,
            machines=machines,
            totals=checked_array("totals", self.totals, "f", len(intercept)),
            coef=_checked_coef(self.space, self.coef, vectors, len(intercept)),
        )

    @classmethod
    def solved_on(
        cls,
        matrix: KernelMatrix,
        *,
        space: Space,
        support: Ints,
        vectors: Any,
        dual_coef: Floats,
        sharing: Sharing,
        biases: Floats,
        totals: Floats,
        coefs: dict[int, Floats],
        columns: Columns | None = None,
    ) -> "Model":
        """Return the model of machines that were solved on ``matrix``, which may be shifted.

        ``biases`` are the intercepts under that matrix, and ``coefs`` the planes that a solver found directly.
        ``columns`` are those of the vectors that the matrix has; by default all.
        """
        coef = None
        if matrix.has_cheap_sums or coefs:
            columns = columns or Columns(vectors.shape[1])
            coef = matrix.planes(sharing.by_machine(dual_coef), columns.narrowed(vectors), coefs, totals)
        intercept = matrix.intercepts(biases, coef, totals)
        if columns is not None and coef is not None:
            coef = columns.widened(coef)
        return cls(space, support, vectors, dual_coef, intercept, *sharing, totals, coef)

    @classmethod
    def from_fields(cls, stored: dict[str, Any]) -> "Model":
        """Return the model whose `as_fields` these are. Unpickling does not check a kernel's parameters; this does."""
        space = stored["space"]
        if isinstance(space, Kernel):
            space = type(space)(**space.get_params())
        return cls(**stored | {"space": space})

    def as_fields(self) -> dict[str, Any]:
        """Return the fields by name, without anything that prediction has cached."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def with_support(self, support: Ints) -> "Model":
        """Return the same machines, with all that prediction has prepared, for training rows in other positions."""
        model = copy(self)
        vars(model)["support"] = checked_array("support", support, "i", len(self.support))
        return model

    @property
    def machine_count(self) -> int:
        return len(self.intercept)

    @cached_property
    def dual_coef_by_machine(self) -> Matrix:
        """The dual coefficients with a row for each machine."""
        return Sharing(self.lengths, self.machines).by_machine(self.dual_coef)

    def evaluate(
        self, X: Any, reduction: Reduction, team: Team, device: str, memory: float, settling: Settling | None = None
    ) -> Array:
        """Return the reduction of each row's scores, from chunks of rows that fit in ``memory`` bytes.

        With ``settling``, the scores of the rows that it marks may be rough.
        """
        require_device(device)
        has_sums = is_compiled(self.space) and self.coef is None
        on_gpu = has_sums and uses_gpu(device, X, row_count(X) * len(self.support))
        return on_either(device, on_gpu, partial(self._evaluated, X, reduction, team, memory, settling))

    def _evaluated(
        self, X: Any, reduction: Reduction, team: Team, memory: float, settling: Settling | None, on_gpu: bool
    ) -> Array:
        count = row_count(X)
        if isinstance(self.space, Kernel):
            self.space._check_domain(X)
        parts = slices(count, int(max(memory, _MIN_CHUNK_BYTES) // self._row_bytes(X)))
        if len(parts) <= 1:
            return np.ascontiguousarray(reduction(self._scores(X, team, on_gpu, settling), slice(0, count)))
        results = np.empty(0)
        for part in parts:
            rows = X[part] if isinstance(self.space, Kernel | str) else take(X, np.arange(part.start, part.stop))
            chunk = reduction(self._scores(rows, team, on_gpu, settling), part)
            if part.start == 0:
                results = np.empty((count, *chunk.shape[1:]), chunk.dtype)
            results[part] = chunk
        return results

    def _row_bytes(self, X: Any) -> float:
        """Return the memory that scoring one of these rows takes."""
        machine_count = len(self.intercept)
        support_count = len(self.support)
        if not is_compiled(self.space):
            return _BYTES_PER_MACHINE * machine_count + _BYTES_PER_VALUE * support_count
        values = X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1]
        if self.coef is None:
            if machine_count > MAX_FUSED_OUTPUTS:
                values += support_count
        elif not isinstance(self.space, Linear):
            values += self.coef.shape[1]
        elif support_count < machine_count:  # only then can it pay to go through the support vectors
            values += support_count
        return float(_BYTES_PER_MACHINE * machine_count + _BYTES_PER_VALUE * values)

    def _scores(self, X: Any, team: Team, on_gpu: bool, settling: Settling | None = None) -> Floats:
        """Return the score of each row under each machine."""
        if settling and not on_gpu and self._rough_scores_pay(X, team, settling):
            scores, is_settled = self._rough_scores(X, team, settling)
            if not is_settled.all():
                scores[~is_settled] = self._scores(X[~is_settled], team, on_gpu)
            return scores
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self._sums(X, team, on_gpu)
            scores += self.intercept
        if not np.isfinite(scores).all():
            raise InputError("The scores of some rows overflow. They lie far outside the range of the training rows.")
        return scores

    def _rough_scores_pay(self, X: Any, team: Team, settling: Settling) -> bool:
        has_kernel_sums = is_compiled(self.space) and self.coef is None and len(self.support) > 0
        if not (has_kernel_sums and X.shape[0] >= MIN_ROUGH_ROWS and self._kernel_sums.has_rough(X.shape[0])):
            return False
        return bool(self._rough_scores(spread_sample(X, _PILOT_ROWS), team, settling)[1].mean() >= _MIN_SETTLED_SHARE)

    def _rough_scores(self, X: Matrix, team: Team, settling: Settling) -> tuple[Floats, Mask]:
        with np.errstate(over="ignore", invalid="ignore"):
            scores, errors = self._kernel_sums.rough(X, team)
            scores += self.intercept
            return scores, settling(scores, errors)

    def _sums(self, X: Any, team: Team, on_gpu: bool) -> Floats:
        """Return the scores without their intercepts."""
        space = self.space
        if self.coef is not None:
            if isinstance(space, Linear):
                return self._planes(X)
            assert isinstance(space, Kernel)
            return np.asarray(finite_features(space, dense(X)) @ self.coef.T)
        if not len(self.support):
            return np.zeros((row_count(X), self.machine_count))
        if is_compiled(space):
            return self._kernel_sums(X, team, on_gpu)
        values = dense(X[:, self.support]) if isinstance(space, str) else function_values(space, X, self.vectors)
        return np.asarray(values @ self.dual_coef_by_machine.T)

    @cached_property
    def _kernel_sums(self) -> KernelSums:
        assert isinstance(self.space, Kernel)
        return KernelSums(self.space, self.vectors, self.dual_coef, self.lengths, self.machines, self.totals)

    @cached_property
    def _planes(self) -> Callable[[Matrix], Floats]:
        return cheapest_planes(self.coef, self.dual_coef_by_machine, self.vectors)


def _checked_vectors(space: Space, vectors: Any, count: int) -> Any:
    """Return the support vectors in the form that this kind of kernel takes."""
    if isinstance(space, Kernel):
        return checked_matrix("vectors", vectors, count)
    if is_precomputed(space):
        return None
    if not callable(space):
        raise ValueError("an unknown kernel")
    if row_count(vectors) != count:
        raise ValueError("vectors has the wrong length")
    return vectors


def _checked_coef(space: Space, coef: Matrix | None, vectors: Any, machine_count: int) -> Matrix | None:
    """Return the planes. A linear model must have them, and another may if its features are finitely many."""
    if isinstance(space, Linear):
        return checked_matrix("coef", coef, machine_count, vectors.shape[1])
    if coef is None:
        return None
    monomials = finite_map(space, vectors.shape[1]) if isinstance(space, Kernel) else None
    if monomials is None:
        raise ValueError("coef does not go with this kernel")
    return checked_array("coef", coef, "f", machine_count, monomials.count)
