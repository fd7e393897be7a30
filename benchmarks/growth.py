"""How time and memory grow, and the fits that SMO never ends."""

import numpy as np

from benchmarks import data, training
from benchmarks.measuring import apart, heading, row, timed


def growth():
    cases = training.RBF | training.LARGE
    heading("data", "rows", "support vectors", "seconds", "peak MB")
    for name in ("covtype", "cod-rna"):
        for share in (0.1, 1):
            timing, (rows, vectors) = apart(_fit, name, cases[name], share)
            row(name, f"{rows:,}", f"{vectors:,}", timing, f"{timing.megabytes:.0f}")


def _fit(name, parameters, share):
    import hullgap

    X, y = data.load(name)[:2]
    order = np.random.default_rng(0).permutation(len(y))[: int(share * len(y))]
    X, y = X[order], y[order]
    model = hullgap.SVC(**parameters).fit(X[:3000], y[:3000])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield from (len(y), len(model.support_))


def hard():
    heading("noisy rows", "C", "seconds", "duality gap")
    for rows, columns, C in ((2000, 2, 1e6), (2000, 10, 1e6), (20_000, 2, 1e4), (20_000, 10, 1e3), (20_000, 10, 1e4)):
        timing, gap = apart(_fit_noise, rows, columns, C)
        row(f"{rows:,} x {columns}", f"{C:.0e}", timing, *gap)


def _fit_noise(rows, columns, C):
    import hullgap

    X, y = data.blobs(rows, columns)
    model = hullgap.SVC(C=C).fit(X[:300], y[:300])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield f"{model.duality_gap_[0]:.0e}"
