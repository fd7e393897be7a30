"""Data and independent references that several test files share."""

import json
import os
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose

from hullgap import kernels, packages

ROOT = Path(__file__).parent.parent
TABLES = ROOT / "tests/cases/tables"
KERNELS = [
    kernels.Linear(),
    kernels.Polynomial(3, gamma=0.7),
    kernels.Polynomial(2, coef0=0),
    kernels.Geometric(4),
    kernels.Series([0.5, 0, 2, 1]),
    kernels.Vovk(),
    kernels.Exponential(1.5),
    kernels.InfinitePolynomial(3),
    kernels.Sigmoid(0.5, coef0=-0.2),
    kernels.Gaussian(3.0),
    kernels.Gaussian(1e-3),
    kernels.Laplacian(0.7),
    kernels.BSpline(3, width=0.8),
    kernels.Dirichlet(2),
    kernels.Periodic(1.5, length=0.8),
    kernels.Tanimoto(),
    kernels.ChiSquared(0.9),
]
NAMED_KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "gamma": 0.3, "coef0": 1.0},
    "rbf": {"gamma": 0.4},
    "auto": {"gamma": "auto"},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.02},
    "callable": {"kernel": lambda A, B: (1 + dense(A @ B.T) / 4) ** 2},
    "precomputed": {"kernel": "precomputed"},
}


def cases(name):
    return json.loads((ROOT / f"tests/cases/{name}.json").read_text())


def blobs(n=60, d=2, shift=1.0, classes=2, seed=0):
    """Unit Gaussians ``shift`` apart on the first axis; labels cycle 0, 1, ..."""
    y = np.arange(n) % classes
    X = np.random.RandomState(seed).randn(n, d)
    X[:, 0] += shift * y
    return X, y


def in_ball(X):
    return X * (0.9 / np.linalg.norm(X, axis=1).max())


def in_domain(kernel, X):
    return X if kernel._takes_negative_cells else abs(X)


def dense(a):
    return a.toarray() if sp.issparse(a) else np.asarray(a)


def conic_minimum(square, cost, equalities, targets, inequalities, limits):
    """Clarabel's minimiser of ``x @ square @ x / 2 + cost @ x``."""
    clarabel = packages.clarabel()
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-12
    matrix = sp.csc_matrix(np.vstack([equalities, inequalities]))
    cones = [clarabel.ZeroConeT(len(targets)), clarabel.NonnegativeConeT(len(limits))]
    solver = clarabel.DefaultSolver(
        sp.csc_matrix(np.triu(square)), cost, matrix, np.r_[targets, limits], cones, settings
    )
    return np.array(solver.solve().x)


def wave(n=60, d=1):
    """Rows off the origin, and a smooth function of them with noise."""
    random = np.random.RandomState(0)
    X = random.randn(n, d)
    return X + 1.5, np.sin(2 * X[:, 0]) + X[:, -1] / 2 + 0.2 * random.randn(n)


def scores_of(model, X):
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict(X)


def assert_same_scores(a, b, atol=0.01):
    assert_allclose(a, b, rtol=0, atol=atol, equal_nan=False)


def peak_megabytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def alternating(count):
    return np.linspace(-0.9, 0.9, count)[:, None], np.arange(count) % 2


def python(code, **environment):
    """Returns what the code prints in a process of its own, where no folder of the tests can shadow a library."""
    command = [sys.executable, "-P", "-c", textwrap.dedent(code)]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=240)
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()
