"""A fitted model reduced to what prediction needs."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Floats, Ints, Matrix, dense, slices
from hullgap.caching import cached_property
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.estimators.pairs import by_pair, pairs_of
from hullgap.estimators.planes import cheapest_planes
from hullgap.estimators.posing import Machines
from hullgap.estimators.spaces import Space, call, row_count, take
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import finite_features
from hullgap.matrices.base import KernelMatrix
from hullgap.matrices.devices import uses_gpu
from hullgap.matrices.scoring import MOST_FUSED_OUTPUTS, KernelSums
from hullgap.native.threads import Team

# What one row of a chunk may take, in bytes.
_BYTES_PER_PAIR = 40  # its score, and the temporaries of whatever reduces the scores
_BYTES_PER_VALUE = 24  # an entry, a feature or a kernel value, with its copies
_LEAST_MEMORY = 2**20  # for a chunk, however small the budget is

Reduction = Callable[[Floats, slice], Array]
"""From the pair scores of some rows, and where those rows lie, to one result for each. It may change the scores."""


@dataclass(frozen=True)
class Scorer:
    """The machines of all pairs. Its fields are what a model file and a pickle hold, at the rows' full width."""

    space: Space
    support: Ints  # rows of the training data, class by class
    lengths: Ints
    vectors: Any  # those rows; None for a precomputed kernel
    dual: Floats
    intercept: Floats
    weights: Matrix | None = None  # in explicit features, a row for each pair; used in place of the dual

    @classmethod
    def of(
        cls,
        space: Space,
        X: Any,
        matrix: KernelMatrix,
        machines: Machines,
        support: Ints,
        lengths: Ints,
        dual: Floats,
        columns: Columns | None = None,
    ) -> "Scorer":
        """Return the scorer of solved machines. ``columns`` are those of ``X`` that ``matrix`` has; by default all."""
        vectors: Any = None if isinstance(space, str) else take(X, support)
        weights, totals = None, np.zeros(len(machines.intercept))
        if matrix.has_cheap_sums or machines.coefs:
            columns = columns or Columns(X.shape[1])
            weights = matrix.planes(by_pair(dual, lengths), columns.narrowed(vectors), machines.coefs, totals)
        intercept = matrix.intercepts(machines.intercept, weights, totals)
        if columns is not None and weights is not None:
            weights = columns.widened(weights)
        return cls(space, support, lengths, vectors, dual, intercept, weights)

    def reduced(self, X: Any, reduction: Reduction, team: Team, device: str, memory: float) -> Array:
        """Return the reduction of each row's pair scores, from chunks of rows that fit in ``memory`` bytes."""
        count = row_count(X)
        on_gpu = uses_gpu(device, count * len(self.support))
        if isinstance(self.space, Kernel):
            self.space._check_domain(X)
        parts = slices(count, int(max(memory, _LEAST_MEMORY) // self._row_bytes(X)))
        if len(parts) <= 1:
            return np.ascontiguousarray(reduction(self._scores(X, team, on_gpu), slice(0, count)))
        results = np.empty(0)
        for part in parts:
            rows = X[part] if isinstance(self.space, Kernel | str) else take(X, np.arange(part.start, part.stop))
            chunk = reduction(self._scores(rows, team, on_gpu), part)
            if part.start == 0:
                results = np.empty((count, *chunk.shape[1:]), chunk.dtype)
            results[part] = chunk
        return results

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, tuple(getattr(self, field.name) for field in fields(self))

    def _row_bytes(self, X: Any) -> float:
        """Return the memory that scoring one of these rows takes."""
        pairs = len(self.intercept)
        if not isinstance(self.space, Kernel):
            return _BYTES_PER_PAIR * pairs + _BYTES_PER_VALUE * len(self.support)
        values = X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1]
        if self.weights is None:
            values += len(self.support) if pairs > MOST_FUSED_OUTPUTS else 0
        elif not isinstance(self.space, Linear):
            values += self.weights.shape[1]
        elif len(self.support) < pairs:  # only then can it pay to go through the support vectors
            values += len(self.support)
        return float(_BYTES_PER_PAIR * pairs + _BYTES_PER_VALUE * values)

    def _scores(self, X: Any, team: Team, on_gpu: bool) -> Floats:
        """Return the score of each row under each pair."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self._sums(X, team, on_gpu)
            scores += self.intercept
        if not np.isfinite(scores).all():
            raise InputError("The scores of some rows overflow. They lie far outside the range of the training rows.")
        return scores

    def _sums(self, X: Any, team: Team, on_gpu: bool) -> Floats:
        space = self.space
        if self.weights is not None:
            if isinstance(space, Linear):
                return self._planes(X)
            assert isinstance(space, Kernel)
            return np.asarray(finite_features(space, dense(X)) @ self.weights.T)
        if not len(self.support):
            return np.zeros((row_count(X), len(self.intercept)))
        if isinstance(space, Kernel):
            return self.kernel_sums(X, team, on_gpu)
        values = dense(X[:, self.support]) if isinstance(space, str) else call(space, X, self.vectors)
        return np.asarray(values @ self.pair_weights.T)

    @cached_property
    def pair_weights(self) -> Matrix:
        return by_pair(self.dual, self.lengths)

    @cached_property
    def kernel_sums(self) -> KernelSums:
        assert isinstance(self.space, Kernel)
        return KernelSums(self.space, self.vectors, self.dual, self.lengths, pairs_of(len(self.lengths)).against)

    @cached_property
    def _planes(self) -> Callable[[Matrix], Floats]:
        return cheapest_planes(self.weights, self.pair_weights, self.vectors)
