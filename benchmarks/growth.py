"""How time and memory grow, how near the machine's limit they are, and the fits that SMO never ends."""

import numpy as np
import scipy.sparse as sp

from benchmarks import data, training
from benchmarks.measuring import apart, figure, heading, row, timed


def growth():
    cases = training.RBF | training.LARGE
    whole = {name: apart(_fit, name, parameters, 1) for name, parameters in cases.items()}
    heading("data", "rows", "support vectors", "seconds", "peak MB")
    for name in ("covtype", "cod-rna"):
        for timing, (rows, vectors, _) in (apart(_fit, name, cases[name], 0.1), whole[name]):
            row(name, f"{rows:,}", f"{vectors:,}", timing, f"{timing.megabytes:.0f}")
    square = np.random.default_rng(0).random((3000, 3000), np.float32)
    rate = 2 * len(square) ** 3 / timed(lambda: square @ square)[1].seconds
    print(f"\nfloat32 matrix products run at {rate / 1e9:.0f} GFLOP/s")
    heading("data", "fit s", "one pass s", "ratio")
    for name, (timing, (rows, vectors, columns)) in whole.items():
        one_pass = 2 * rows * vectors * columns / rate
        row(name, timing, figure(one_pass), figure(timing.seconds / one_pass))


def _fit(name, parameters, share):
    import hullgap

    X, y = data.load(name)[:2]
    order = np.random.default_rng(0).permutation(len(y))[: int(share * len(y))]
    X, y = X[order], y[order]
    model = hullgap.SVC(**parameters).fit(X[:3000], y[:3000])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield from (len(y), len(model.support_), X.nnz / len(y) if sp.issparse(X) else X.shape[1])


def hard():
    heading("noisy rows", "C", "seconds", "duality gap")
    for rows, columns, C in ((2000, 2, 1e6), (2000, 10, 1e6), (20_000, 2, 1e4), (20_000, 10, 1e4)):
        timing, gap = apart(_fit_noise, rows, columns, C)
        row(f"{rows:,} x {columns}", f"{C:.0e}", timing, *gap)


def _fit_noise(rows, columns, C):
    import hullgap

    X, y = data.blobs(rows, columns)
    model = hullgap.SVC(C=C).fit(X[:300], y[:300])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield f"{model.duality_gap_[0]:.0e}"
