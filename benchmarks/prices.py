"""The nanoseconds of one core that a unit of `hullgap.costs` takes, piece by piece. Each should be near 1."""

import timeit
from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp

from benchmarks import data
from benchmarks.measuring import figure, heading, row


def prices():
    if not find_spec("hullgap.costs"):
        return
    heading("piece", "ns for a unit of work")
    for name, work, run in (*_sums(), *_solves()):
        row(name, figure(1e9 * min(timeit.repeat(run, number=1, repeat=3)) / work))


def _sums():
    from hullgap.kernels import Gaussian
    from hullgap.matrices.base import Expansion
    from hullgap.matrices.formula import cpu_matrix
    from hullgap.native.threads import Team

    sets = {f"{width} columns": data.blobs(4000, width)[0] for width in (10, 300)}
    sets["20 entries in 400 columns"] = sp.random_array((4000, 400), density=0.05, rng=0, format="csr")
    for name, X in sets.items():
        matrix, rows = cpu_matrix(Gaussian(1 / X.shape[1]), X), np.arange(4000)
        terms = Expansion(matrix, rows, np.ones(4000))
        for precision, sums in (("float32", matrix.float32_sums), ("float64", matrix.sums)):
            work = len(rows) * matrix.sum_work(len(rows), precision == "float32")
            yield (
                f"sums, {name}, {precision}",
                work,
                lambda sums=sums, rows=rows, terms=terms: sums(rows, terms, Team(1)),
            )


def _solves():
    from hullgap import SVC, costs
    from hullgap.solvers.settings import FORCED_METHOD, Method

    def fit(method, rows, **options):
        token = FORCED_METHOD.set(method)
        model = SVC(n_threads=1, **options).fit(*rows)
        FORCED_METHOD.reset(token)
        return model

    few, many = data.blobs(1000, 10), data.blobs(20_000, 50)
    steps = fit(Method.SMO, few, C=100).n_iter_[0]
    yield "SMO, 1,000 rows", costs.block_work(1000, steps, 0, 0), lambda: fit(Method.SMO, few, C=100)
    yield "interior point, 1,000 rows", costs.interior_work_in_kernel(1000), lambda: fit(Method.INTERIOR_IN_KERNEL, few)
    work = costs.interior_work_in_features(20_000, 50)
    yield "interior point, 20,000 x 50", work, lambda: fit(Method.INTERIOR_IN_FEATURES, many, kernel="linear")
