"""The rows of a linear machine on a span. Their coordinates are computed chunk by chunk, and never kept."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hullgap.arrays import Array, Floats, Ints, Matrix, chunks_of, slices
from hullgap.native.threads import Team
from hullgap.solvers.primal.landmarks.feature_span import FeatureSpan
from hullgap.solvers.primal.landmarks.span import Span
from hullgap.solvers.primal.linear.design import Products

_SQUARED_AT_ONCE = 1024  # rows
_SUMMED_AT_ONCE = 4096
_STIFFEST_ROUNDED = 1e3  # a row's curvature, above which float32 would lose the penalty's in the Hessian
_BYTES = 8


@dataclass(frozen=True)
class SpanDesign(Products):
    """Some ``rows`` of ``X``, which may be of any numeric type and may lie on disk. No result depends on the team."""

    span: Span | FeatureSpan
    X: Matrix
    rows: Ints
    team: Team
    memory: float  # bytes for the chunks that threads work on
    may_round: bool = False  # whether directions and Hessians may be computed in float32

    def __post_init__(self) -> None:
        vars(self).update(count=len(self.rows), width=self.span.rank + 1)

    def on_rows(self, rows: Ints) -> "SpanDesign":
        return replace(self, rows=self.rows[rows])

    def times(self, weights: Floats) -> Floats:
        return self._scores(weights, False)

    def roughly_times(self, direction: Floats) -> Floats:
        with np.errstate(over="ignore"):
            changes = self._scores(direction, self.may_round)
        return changes if np.isfinite(changes).all() else self.times(direction)

    def summed(self, factors: Floats) -> Floats:
        used = np.flatnonzero(factors)
        chunks = self._chunks(len(used))
        sums = np.zeros((len(chunks), self.span.whitening.shape[1]))

        def add(index: int) -> None:
            places = used[chunks[index]]
            sums[index] = self.span.sums(self.X[self.rows[places]], factors[places], self.team.part())

        self.team.run(add, range(len(chunks)))
        return np.append(self.span.whitening @ sums.sum(axis=0), factors.sum())

    def weighted_square(self, factors: Floats) -> Floats:
        float32 = self._may_square_roughly(factors)
        square = np.zeros((self.width, self.width))
        for combine, places in ((np.add, np.flatnonzero(factors > 0)), (np.subtract, np.flatnonzero(factors < 0))):
            chunks = [places[chunk] for chunk in self._chunks(len(places), _SQUARED_AT_ONCE)]
            for part in self._in_order(partial(self._square, factors, float32), chunks):
                combine(square, part, out=square)
        return square

    def coordinates(self) -> Floats:
        """Return all the rows, without the constant column."""
        chunks = self._chunks(self.count)
        return np.concatenate([self.span.coordinates(self.X[self.rows[chunk]], self.team) for chunk in chunks])

    def _may_square_roughly(self, factors: Floats) -> bool:
        return bool(self.may_round and np.abs(factors).max() <= _STIFFEST_ROUNDED)

    def _scores(self, weights: Floats, float32: bool) -> Floats:
        dual_coef = self.span.dual_coef(np.atleast_2d(weights[:-1].T))
        scores = np.empty((self.count, len(dual_coef)))

        def score(chunk: slice) -> None:
            scores[chunk] = self.span.scores(self.X[self.rows[chunk]], dual_coef, self.team.part(), float32)

        self.team.run(score, self._chunks(self.count))
        scores += weights[-1]
        return scores if weights.ndim == 2 else scores[:, 0]

    def _square(self, factors: Floats, float32: bool, places: Ints) -> Array:
        """Return the sum of those rows' outer products, times their factors' sizes."""
        with np.errstate(all="ignore"):
            coordinates = self.span.coordinates(self.X[self.rows[places]], self.team.part(), float32)
            scaled = np.empty((len(places), self.width), coordinates.dtype)
            scaled[:, -1] = np.sqrt(np.abs(factors[places]))
            np.multiply(coordinates, scaled[:, -1:], out=scaled[:, :-1])
            square = scaled.T @ scaled
        has_overflowed = float32 and not np.isfinite(np.trace(square))
        return self._square(factors, False, places) if has_overflowed else np.asarray(square)

    def _chunks(self, count: int, most: int = _SUMMED_AT_ONCE) -> list[slice]:
        return chunks_of(self.X, count, self.span.filled_width, most)

    def _in_order(self, square_of: Callable[[Ints], Array], chunks: Sequence[Ints]) -> Iterator[Array]:
        """Yield each chunk's square. As many are computed at once as there are threads and memory for."""
        chunk_bytes = _BYTES * self.width * (2 * _SQUARED_AT_ONCE + self.width)
        squares: dict[int, Array] = {}
        for wave in slices(len(chunks), min(self.team.size, int(self.memory // chunk_bytes))):
            indices = range(wave.start, wave.stop)
            self.team.run(lambda index: squares.update({index: square_of(chunks[index])}), indices)
            yield from map(squares.pop, indices)
