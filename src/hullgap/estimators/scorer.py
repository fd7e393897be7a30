"""A fitted model reduced to what prediction needs."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, dense, slices
from hullgap.backends.cpu.gram import Gram, LinearGram
from hullgap.backends.cpu.scoring import KernelSums
from hullgap.backends.devices import uses_gpu
from hullgap.backends.threads import Team
from hullgap.caching import cached_property
from hullgap.errors import InputError
from hullgap.estimators.pairs import by_pair, pairs_of
from hullgap.estimators.posing import Machines
from hullgap.estimators.spaces import Space, call, row_count, take
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import finite_features

_VALUES_AT_ONCE = 2**22
_DENSE_WEIGHTS = 2**23  # entries


@dataclass(frozen=True)
class Scorer:
    space: Space
    support: Ints  # rows of the training data, class by class
    lengths: Ints
    vectors: Any  # those rows; None for a precomputed kernel
    dual: Floats
    intercept: Floats
    weights: Matrix | None = None  # in explicit features, a row for each pair; used in place of the dual

    @classmethod
    def of(
        cls, space: Space, X: Any, gram: Gram, machines: Machines, support: Ints, lengths: Ints, dual: Floats
    ) -> "Scorer":
        vectors = None if isinstance(space, str) else take(X, support)
        weights, intercept = None, machines.intercept
        if isinstance(gram, LinearGram):
            weights = _with_primals(by_pair(dual, lengths), gram.frame.centred(vectors), machines)
            intercept = intercept if gram.frame.centre is None else intercept - weights @ gram.frame.centre
        elif machines.primals:
            assert isinstance(space, Kernel)
            weights = _with_primals(by_pair(dual, lengths), finite_features(space, dense(vectors)), machines)
        return cls(space, support, lengths, vectors, dual, intercept, weights)

    def __call__(self, X: Any, team: Team, device: str) -> Floats:
        """The score of each row under each pair."""
        with np.errstate(over="ignore", invalid="ignore"):
            scores = self._sums(X, team, uses_gpu(device, row_count(X) * len(self.support))) + self.intercept
        if not np.isfinite(scores).all():
            raise InputError("The scores of some rows overflow. They lie far outside the range of the training rows.")
        return scores

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, tuple(getattr(self, field.name) for field in fields(self))

    def _sums(self, X: Any, team: Team, on_gpu: bool) -> Floats:
        space, count = self.space, row_count(X)
        if isinstance(space, Kernel):
            space._check_domain(X)
        if self.weights is not None:
            if isinstance(space, Linear):
                return dense(X @ self.weights.T)
            assert isinstance(space, Kernel)
            parts = slices(count, _VALUES_AT_ONCE // self.weights.shape[1])
            return np.vstack([finite_features(space, dense(X[part])) @ self.weights.T for part in parts])
        if not len(self.support):
            return np.zeros((count, len(self.intercept)))
        if isinstance(space, Kernel):
            return self.kernel_sums(X, team, on_gpu)
        sums = []
        for part in slices(count, _VALUES_AT_ONCE // len(self.support)):
            rows = take(X, np.arange(part.start, part.stop)) if part.stop - part.start < count else X
            values = dense(rows[:, self.support]) if isinstance(space, str) else call(space, rows, self.vectors)
            sums.append(values @ self.pair_weights.T)
        return np.vstack(sums)

    @cached_property
    def pair_weights(self) -> Matrix:
        return by_pair(self.dual, self.lengths)

    @cached_property
    def kernel_sums(self) -> KernelSums:
        assert isinstance(self.space, Kernel)
        return KernelSums(self.space, self.vectors, self.dual, self.lengths, pairs_of(len(self.lengths)).against)


def _with_primals(dual: Matrix, features: Matrix, machines: Machines) -> Matrix:
    weights = dual @ features
    if sp.issparse(weights) and weights.shape[0] * weights.shape[1] > _DENSE_WEIGHTS and not machines.primals:
        return as_matrix(weights)
    weights = np.array(dense(weights), order="C")
    for pair, w in machines.primals.items():
        weights[pair] = w
    return weights
