"""A span's design on a GPU. The rows are sent once, and each pass moves one or two numbers for each."""

import threading
from dataclasses import dataclass, field

import cupy as cp
import numpy as np

from hullgap.arrays import Floats, Matrix, slices
from hullgap.native.cuda.runtime import current_gpu, working_on
from hullgap.native.cuda.tiles import DeviceRows
from hullgap.solvers.primal.landmarks.design import SpanDesign
from hullgap.solvers.primal.landmarks.span import Span

_VALUES_AT_ONCE = 2**24


class SentRows:
    """All the rows of ``X`` and a span's landmarks, in each precision from its first use. Problems share them."""

    def __init__(self, span: Span, X: Matrix) -> None:
        self._span, self._X = span, X
        self.gpu = current_gpu()
        self._lock = threading.Lock()
        self._sent: dict[bool, tuple[DeviceRows, DeviceRows, Floats]] = {}

    def __getitem__(self, float32: bool) -> tuple[DeviceRows, DeviceRows, Floats]:
        """Return the rows, the landmarks, and the factor on each row's kernel values."""
        with self._lock:
            if float32 not in self._sent:
                rows, factors = self._span.prepared(self._X, float32)
                with working_on(self.gpu):
                    both = DeviceRows(rows), DeviceRows(self._span.rows[float32])
                self._sent[float32] = *both, np.ones(rows.count) if factors is None else factors
        return self._sent[float32]


@dataclass(frozen=True)
class CudaSpanDesign(SpanDesign):
    sent: SentRows = field(kw_only=True)

    def summed(self, factors: Floats) -> Floats:
        rows, landmarks, own_factors = self.sent[False]
        used = self.rows[factors != 0]
        sums = np.zeros(self.span.rank)
        if len(used):
            with working_on(self.sent.gpu):
                line = cp.asarray((factors[factors != 0] * own_factors[used])[None])
                sums = landmarks.sums(cp.arange(self.span.rank), rows, cp.asarray(used), line, self.team).get()[0]
        return np.append(self.span.whitening @ sums, factors.sum())

    def _scores(self, weights: Floats, float32: bool) -> Floats:
        rows, landmarks, own_factors = self.sent[float32]
        dual_coef = np.ascontiguousarray(self.span.dual_coef(np.atleast_2d(weights[:-1].T)), rows.dtype)
        self.team.check_time()
        with working_on(self.sent.gpu):
            sums = rows.sums(
                cp.asarray(self.rows), landmarks, cp.arange(self.span.rank), cp.asarray(dual_coef), self.team
            )
            scores: Floats = (sums.get() * own_factors[self.rows]).T + weights[-1]
        return scores if weights.ndim == 2 else scores[:, 0]

    def weighted_square(self, factors: Floats) -> Floats:
        """The kernel values may be float32. Their products are float64, since the whitening cancels many digits."""
        rows, landmarks, own_factors = self.sent[self._may_square_roughly(factors)]
        places, rank = np.flatnonzero(factors), self.span.rank
        with working_on(self.sent.gpu):
            whitening, square = cp.asarray(self.span.whitening), cp.zeros((self.width, self.width), np.float64)
            for part in slices(len(places), _VALUES_AT_ONCE // self.width):
                self.team.check_time()
                chosen = self.rows[places[part]]
                values = rows.values(cp.asarray(chosen), landmarks, cp.arange(rank))
                coordinates = cp.ones((len(chosen), self.width), np.float64)
                coordinates[:, :rank] = values @ whitening.T * cp.asarray(own_factors[chosen, None])
                square += coordinates.T @ (coordinates * cp.asarray(factors[places[part], None]))
            return np.asarray(square.get())
