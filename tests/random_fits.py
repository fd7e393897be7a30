"""Seeded random fits on both sides of every size threshold. For a long run: ``python -m tests.random_fits 2000``."""

import collections
import faulthandler
import sys
import time
import traceback
import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import log_loss

from hullgap import SVC, SVR, LandmarkSVC, LandmarkSVR, NuSVC, kernels
from hullgap.solvers.settings import Method
from tests.judging import ADVICE, DIRT, dirty_rows, forcing, judged_fit
from tests.random_linear_fits import FAR_TARGETS, random_linear_fit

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


def random_landmark_fit(seed, large_share=0.3):
    """Do the same for a landmark machine, whose objective is held to that of the exact fit."""
    random = np.random.default_rng(seed)
    is_large = random.random() < large_share
    count, width = random.choice((4096, 4097) if is_large else SMALL_COUNTS[1:]), random.choice(WIDTHS[1:5])
    X, y, weights = dirty_rows(random.choice(["clean", "duplicated", "weighted"]), count, width, random)
    weights = random.integers(4, size=count) * 1.0 if random.random() < 0.4 else weights
    weights[:2] = 1.0
    kernel = [kernels.Gaussian(0.5 / width), kernels.Laplacian(0.5 / width), kernels.Linear()][random.integers(3)]
    X[:, -1] += random.choice([0, 0, 1e4, 1.7e9])
    options = {"kernel": kernel, "C": 10 ** random.uniform(-1.5, 1.5)}
    exact = SVC(**options, tol=1e-6)
    if random.random() < 0.5:
        y = np.tanh(X[:, 0]) + random.normal(size=count) / 3 + random.choice([0, 1e6])
        y[2:][random.random(count - 2) < 0.03] = random.choice(FAR_TARGETS)
        exact = SVR(**options, tol=1e-6)
    # Only a model that has all the rows in its span can be held to the exact optimum.
    landmarks = "auto" if random.random() < 0.3 or (is_large and kernel != kernels.Linear()) else 200
    model = (LandmarkSVC if isinstance(exact, SVC) else LandmarkSVR)(n_landmarks=landmarks, **options)
    description = f"seed {seed}: {count} x {width}, largest cell {X.max():.0g} and target {y.max():.0g}, {model}"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ADVICE)
        model.fit(X, y, weights)
        exact.fit(X, y if isinstance(exact, SVC) else y.clip(np.median(y) - 2e3, np.median(y) + 2e3), weights)
    ours, least = (_near_objective(each, X, y, weights) for each in (model, exact))
    assert model.fit_status_ == 0 and model.duality_gap_[0] <= model.tol, description
    # Far targets swell the objective of an exact fit, whose gap then says less than its violation does.
    assert ours[0] - least[0] <= (10 if landmarks == "auto" else 1.1) * model.tol * least[1], (description, ours, least)
    return description, "optimal"


def _near_objective(model, X, y, weights):
    """Return the objective less a constant for each far target, and the part of it that the other rows make."""
    half_square = np.square(model.coef_).sum() / 2 if hasattr(model, "coef_") else model.as_function().norm ** 2 / 2
    if hasattr(model, "classes_"):
        objective = half_square + model.C * weights @ np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0)
        return objective, objective
    middle = np.median(y)
    offsets, is_far = model.predict(X) - middle, np.abs(y - middle) > 1e3
    near = np.maximum(np.abs(y - middle - offsets) - model.epsilon, 0)
    own = half_square + model.C * weights[~is_far] @ near[~is_far]
    return own - model.C * weights[is_far] @ (np.sign(y - middle) * offsets)[is_far], own


def random_probability_fit(seed, large_share=0.3):
    """Fit probabilities on labels that are coin tosses. However rows repeat, new ones must get chances near a half."""
    random = np.random.default_rng(seed)
    count, width = 4200 if random.random() < large_share else random.choice([120, 300]), random.choice([3, 10, 40])
    X, y = random.normal(size=(count + 500, width)), random.integers(2, size=count + 500)
    X[:, 0] += random.choice([0, 1e4])
    copies = [np.full(count, 7), 1 + 4 * y[:count], random.integers(1, 30, count)][random.integers(3)]
    options = {"kernel": kernels.Gaussian(2 / width), "C": random.choice([1, 30]), "probability": True}
    kinds = SVC(**options), LandmarkSVC(n_landmarks=100, **options)
    model = kinds[1 if count > 1000 else random.integers(2)].set_params(random_state=seed)
    is_repeated = count < 1000 and random.random() < 0.5
    description = f"seed {seed}: {count} x {width}, {'repeated' if is_repeated else 'weighted'}, {model}"
    rows = np.arange(count).repeat(copies if is_repeated else 1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The .* landmarks miss")
        model.fit(X[rows], y[rows], None if is_repeated else copies)
    assert log_loss(y[count:], model.predict_proba(X[count:])) < np.log(2) + 0.08, description
    return description, "optimal"


FITS = (random_fit, random_fit, random_linear_fit, random_landmark_fit, random_probability_fit)


def main(count, first=0):
    endings = collections.Counter()
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        began = time.perf_counter()
        try:
            description, ending = FITS[seed % len(FITS)](seed)
        except Exception:
            description, ending = traceback.format_exc(limit=-1), "FAILED"
        endings[ending] += 1
        print(f"{ending} in {time.perf_counter() - began:.1f} s, {' '.join(description.split())}", flush=True)
    print(dict(endings))
    return endings["FAILED"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
