"""Hull distances beside a conic solver on the whole problem; explicit maps and series kernels."""

import numpy as np
import scipy.sparse as sp

from benchmarks import data
from benchmarks.measuring import apart, heading, row, timed


def distances():
    heading("data", "norm", "seconds", "peak MB", "distance", "whole problem s", "its distance", "ratio", "nu = 0.1, s")
    for shape, p in (((5000, 256), 2), ((100_000, 20), 1), ((100_000, 20), 1.5), ((100_000, 20), np.inf)):
        (ours, [value]), (theirs, reached) = apart(_ours, shape, p, None), apart(_whole, shape, p)
        reduced = apart(_ours, shape, p, 2 / (0.1 * shape[0]))[0]
        size, memory = f"{shape[0]:,} x {shape[1]}", f"{ours.megabytes:.0f}"
        row(size, p, ours, memory, value, theirs, *reached or [""], theirs.over(ours), reduced)


def _ours(shape, p, mu):
    import hullgap
    from hullgap.geometry import Hull

    X, y = data.separable(*shape)
    hullgap.distance(X[y][:1500], X[~y][:1500], norm=p)
    yield "warm"
    result, timing = timed(lambda: hullgap.distance(Hull(X[y], mu=mu), Hull(X[~y], mu=mu), norm=p))
    yield from (timing, f"{result.value:.7g}")


def _whole(shape, p):
    X, y = data.separable(*shape)
    signed = np.column_stack([X, np.ones(len(y))]) * np.where(y, 1.0, -1.0)[:, None]
    yield "warm"
    w, timing = timed(lambda: (_by_highs if p in (1, np.inf) else _by_clarabel)(signed, p))
    q = np.inf if p == 1 else 1 if p == np.inf else p / (p - 1)
    yield from (timing, f"{((X[y] @ w).min() - (X[~y] @ w).max()) / np.linalg.norm(w, q):.7g}")


def _by_highs(signed, p):
    """The least dual norm with every margin at least 1. The unknowns are w, b, and bounds on the sizes of w."""
    from scipy.optimize import linprog

    count, width = signed.shape[0], signed.shape[1] - 1
    weights, bounds = sp.eye_array(width, width + 1), sp.csr_array(np.ones((width, 1)) if p == 1 else np.eye(width))
    matrix = sp.block_array([[sp.csr_array(-signed), None], [weights, -bounds], [-weights, -bounds]])
    cost = np.r_[np.zeros(width + 1), np.ones(bounds.shape[1])]
    return linprog(cost, matrix, np.r_[-np.ones(count), np.zeros(2 * width)], bounds=(None, None)).x[:width]


def _by_clarabel(signed, p):
    """The same. For a norm other than 2, each ``|w_j| ** q`` is bounded by a power cone."""
    import clarabel

    count, width = signed.shape[0], signed.shape[1] - 1
    extra = 0 if p == 2 else width
    size = width + 1 + extra
    limits = np.zeros((3 * extra, size))
    limits[3 * np.arange(extra), width + 1 + np.arange(extra)] = limits[3 * np.arange(extra) + 2, np.arange(extra)] = -1
    matrix = sp.csc_matrix(np.vstack([np.hstack([-signed, np.zeros((count, extra))]), limits]))
    square = sp.csc_matrix(np.diag(1.0 * (np.arange(size) < width) * (p == 2)))
    cost, right = 1.0 * (np.arange(size) > width), np.r_[-np.ones(count), np.tile([0.0, 1.0, 0.0], extra)]
    cones = [clarabel.NonnegativeConeT(count), *[clarabel.PowerConeT(1 - 1 / p)] * extra]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    return np.array(clarabel.DefaultSolver(square, cost, matrix, right, cones, settings).solve().x[:width])


def features():
    heading("work", "seconds", "peak MB", "scikit-learn s", "peak MB", "ratio")
    cases = [(f"map of {n:,} x {d}, degree {k}", _map, (n, d, k)) for n, d, k in ((20_000, 20, 3), (200_000, 5, 4))]
    for name, job, arguments in [*cases, ("Vovk kernel, 10,000 x 10", _series, ())]:
        ours, theirs = (apart(job, is_ours, *arguments)[0] for is_ours in (True, False))
        row(name, ours, f"{ours.megabytes:.0f}", theirs, f"{theirs.megabytes:.0f}", theirs.over(ours))


def _map(is_ours, rows, columns, degree):
    from sklearn.preprocessing import PolynomialFeatures

    import hullgap

    X = data.blobs(rows, columns)[0]
    transformer = hullgap.FeatureMap(hullgap.kernels.Polynomial(degree)) if is_ours else PolynomialFeatures(degree)
    transformer.fit_transform(X[:10])
    yield "warm"
    yield timed(lambda: transformer.fit_transform(X).shape)[1]


def _series(is_ours):
    from sklearn.svm import SVC

    import hullgap

    X, y = data.blobs(10_000, 10, 2)
    X *= 0.9 / np.linalg.norm(X, axis=1).max()
    model = hullgap.SVC(kernel=hullgap.kernels.Vovk()) if is_ours else SVC(kernel=lambda A, B: 1 / (1 - A @ B.T))
    model.fit(X[:3000], y[:3000])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
