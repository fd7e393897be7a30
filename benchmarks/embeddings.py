"""Wide rows and many classes: beside the release and scikit-learn-intelex, and the kernel values that a fit computes.

Every fit runs in a process of its own, and the installations take turns.
"""

import itertools
import json
import math
import sys
import warnings
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from benchmarks import data
from benchmarks.measuring import figure, heading, in_another_python, release_python, row, timed
from benchmarks.objectives import liblinear_objective
from benchmarks.training import RBF

SEEDED = (20_000, 768, 20), (10_000, 768, 100), (12_000, 768, 4), (10_000, 768, 2), (6000, 768, 300)
REAL = "sentences", "fashion", "usps", "letter"
LINEAR = (6000, 768, 200), (8000, 256, 1000)
C = 10
_TURNS = 3
_MAX_PEER_CLASSES = 100  # intelex takes minutes on more


def embeddings():
    columns = "fit s", "the release", "intelex", "peak MB", "the release's", "objective, against the release's"
    heading("data", *columns, "values computed, millions", "of those, float64", "needed")
    for case in SEEDED + REAL:
        ours, theirs = _in_turns("SVC", case)
        has_peer = find_spec("sklearnex") and (isinstance(case, str) or case[2] <= _MAX_PEER_CLASSES)
        peer = (
            min(_apart(sys.executable, "fit", "sklearnex.svm", "SVC", case, dtype)[0] for dtype in "fd")
            if has_peer
            else 0
        )
        counts = [figure(count / 1e6) for count in _apart(sys.executable, "values", case)]
        row(_title(case), *_beside(ours, theirs, f"{figure(peer / ours[0])}x" if peer else ""), *counts)

    heading("LinearSVC", "fit s", "the release", "peak MB", "the release's", "objective, against the release's")
    for case in LINEAR:
        row(_title(case), *_beside(*_in_turns("LinearSVC", case)))


def _in_turns(kind, case):
    """Return the quickest fit of this installation, and that of the release."""
    pythons = dict.fromkeys([sys.executable, release_python()])  # with no release, this one stands for both
    runs = [[_apart(python, "fit", "hullgap", kind, case, "d") for python in pythons] for _ in range(_TURNS)]
    quickest = [min(each) for each in zip(*runs, strict=True)]
    return quickest[0], quickest[-1]


def _beside(ours, theirs, *peers):
    """A positive difference of the objectives is in our favour."""
    memory = f"{ours[1]:.0f}", f"{theirs[1]:.0f}"
    return (
        figure(ours[0]),
        f"{figure(theirs[0] / ours[0])}x",
        *peers,
        *memory,
        f"{(ours[2] - theirs[2]) / abs(ours[2]):+.0e}",
    )


def _title(case):
    return case if isinstance(case, str) else "{:,} x {} x {:,}".format(*case)


def _apart(python, *arguments):
    return in_another_python(python, "benchmarks.embeddings", arguments)


def _problem(case):
    if not isinstance(case, str):
        rows, width, classes = case
        return *data.embeddings(rows, 0, width, classes)[:2], {"C": C}
    return *data.load(case)[:2], RBF.get(case, {"C": C})


def fit(module, kind, case, dtype):
    """Return the seconds, the peak megabytes, and an objective of which more is better."""
    X, y, parameters = _problem(case)
    X = X.astype(dtype)
    model = getattr(import_module(module), kind)(**parameters, **{} if module == "hullgap" else {"cache_size": 2000})
    model.fit(X[:60, :8], np.arange(60) % 2)
    timing = timed(lambda: model.fit(X, y))[1]
    if module != "hullgap":
        return timing.seconds, timing.megabytes, math.nan
    if kind == "LinearSVC":
        objective = -liblinear_objective(model.coef_, model.intercept_, X, y, "squared_hinge", C)
    else:
        objective = _dual_objective(model, X, parameters.get("gamma", 1 / (X.shape[1] * X.var())))
    return timing.seconds, timing.megabytes, objective


def _classes_of(model):
    ends = np.r_[0, np.cumsum(model.n_support_)]
    return [slice(*pair) for pair in itertools.pairwise(ends)]


def _dual_objective(model, X, gamma):
    """Summed over the pairs, from one block of the Gaussian kernel for each class."""
    vectors, dual, classes = X[model.support_], model.dual_coef_, _classes_of(model)
    squares = gamma * np.square(vectors).sum(axis=1)
    total = np.abs(dual).sum()
    for i, own in enumerate(classes):
        values = np.exp(2 * gamma * vectors[own] @ vectors[own.start :].T - squares[own, None] - squares[own.start :])
        total -= np.sum(dual[:, own] @ values[:, : own.stop - own.start] * dual[:, own]) / 2
        for j, other in enumerate(classes[i + 1 :], i + 1):
            total -= dual[j - 1, own] @ values[:, other.start - own.start : other.stop - own.start] @ dual[i, other]
    return total


def values(case):
    """Return the kernel values that one thread computes, those of them in float64, and those that a check needs.

    A check needs each value of a pair's support vector with the pair's rows, once.
    """
    import hullgap
    from hullgap.native.sums import values_computed

    X, y, parameters = _problem(case)
    model = hullgap.SVC(**parameters, n_threads=1).fit(X, y)
    in_float32, in_float64 = values_computed()
    sizes, own_support = np.unique(y, return_counts=True)[1], model.n_support_
    needed = np.sum(own_support * (sizes - (own_support - 1) / 2))
    support = np.array([np.count_nonzero(model.dual_coef_[:, own], axis=1) for own in _classes_of(model)])
    for i, j in itertools.combinations(range(len(sizes)), 2):
        first, second = support[i, j - 1], support[j, i]
        needed += first * sizes[j] + second * sizes[i] - first * second
    return in_float32 + in_float64, in_float64, float(needed)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, *arguments = json.loads(sys.argv[1])
    print(json.dumps({"fit": fit, "values": values}[job](*arguments)))
