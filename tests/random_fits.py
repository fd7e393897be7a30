"""Seeded random fits on both sides of every size threshold. For a long run: ``python -m tests.random_fits 2000``."""

import collections
import faulthandler
import sys
import time
import traceback

import numpy as np
import scipy.sparse as sp

from hullgap import SVC, NuSVC, kernels
from hullgap.solvers.settings import Method
from tests.judging import DIRT, dirty_rows, forcing, judged_fit

# Either side of: the rows that a median is taken over, a block, a whole SMO problem and the sample of a frame,
# the largest factorisation at the default cache, and the brief first try.
LARGE_COUNTS = (255, 256, 1024, 1025, 2048, 2049, 3620, 3621, 8192, 8193)
SMALL_COUNTS = (8, 21, 64, 65, 130)
# Either side of: differences in place of inner products, and the widths at which rows may be kept sparse.
WIDTHS = (1, 2, 4, 5, 10, 16, 17, 256, 257)
HANG_SECONDS = 120


def random_kernel(random, width):
    gamma = float(10 ** random.uniform(-1.5, 0.5) / width)
    choices = [
        kernels.Linear(),
        kernels.Gaussian(gamma),
        kernels.Gaussian(gamma * 1e-3),
        kernels.Laplacian(gamma),
        kernels.Polynomial(2, gamma=gamma),
        kernels.Polynomial(3, gamma=gamma, coef0=-1),
        kernels.Sigmoid(gamma, coef0=-0.5),
    ]
    return choices[random.choice(len(choices), p=[0.3, 0.3, 0.06, 0.1, 0.12, 0.04, 0.08])]


def random_fit(seed, large_share=0.3):
    """Return a description of the fit, and how it ended."""
    random = np.random.default_rng(seed)
    is_large = random.random() < large_share
    count = random.choice(LARGE_COUNTS if is_large else SMALL_COUNTS)
    width = random.choice(WIDTHS if count < 3000 else WIDTHS[:-2])
    density = random.choice([1.0, 0.1]) if width > 10 else 1.0
    dirt, classes = random.choice(DIRT), 3 if random.random() < 0.15 else 2
    X, y, weights = dirty_rows(dirt, count, width, random, random.choice([1.0, 3.0, 9.0]), classes, density)
    kernel = random_kernel(random, width)
    options = {"kernel": kernel, "tol": random.choice([1e-3, 1e-3, 1e-6]), "shrinking": random.random() < 0.9}
    options["cache_size"] = random.choice([200, 200, 0.1 if count < 1000 else 8])
    # A limit on the steps keeps the slow corners short. A hang would not heed it.
    options["max_iter"] = int(random.choice([5, 100, 200_000], p=[0.05, 0.1, 0.85]))
    form = random.random()
    if form < 0.25:
        totals = np.bincount(y, weights)
        model = NuSVC(nu=random.uniform(0.05, 1) * 2 * totals.min() / (totals.min() + totals.max()), **options)
    else:
        model = SVC(C=np.inf if form < 0.35 else 10 ** random.uniform(-2, 2 if is_large else 7), **options)
    method = None if is_large or random.random() < 0.5 else list(Method)[random.integers(len(Method))]
    with np.printoptions(legacy="1.25"):
        description = f"seed {seed}: {count} x {width} at {density}, {dirt}, {classes} classes, {method}, {model}"
    with forcing(method):
        try:
            return description, judged_fit(model, kernel, X, y, weights, sp.csr_array(X) if density < 1 else X)
        except Exception as error:
            error.add_note(" ".join(description.split()))
            raise


def main(count, first=0):
    endings = collections.Counter()
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        began = time.perf_counter()
        try:
            description, ending = random_fit(seed)
        except Exception:
            description, ending = traceback.format_exc(limit=-1), "FAILED"
        endings[ending] += 1
        print(f"{ending} in {time.perf_counter() - began:.1f} s, {' '.join(description.split())}", flush=True)
    print(dict(endings))
    return endings["FAILED"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
