"""The jobs on which a fit's fixed costs count most, beside scikit-learn's. The two take turns in one process."""

import itertools
import statistics
import time
import warnings
from functools import partial

import numpy as np
from sklearn import svm
from sklearn.feature_selection import RFE
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import permutation_test_score

from benchmarks import data
from benchmarks.measuring import figure, heading, row
from benchmarks.objectives import liblinear_objective

_MIN_TURNS = 3
_TURN_SECONDS = 0.02
_MIN_SECONDS, _MAX_SECONDS = 0.5, 20  # for each job
_LEVEL = 1.1  # times scikit-learn's time, within which the noise of a shared machine hides a difference
_ESTIMATORS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")


def small_jobs():
    heading("job", "ms", "scikit-learn", "times its time")
    ratios = []
    for name, job in jobs().items():
        ours, theirs = in_turns(job)
        ratios.append(ours / theirs)
        row(name, figure(1e3 * ours), figure(1e3 * theirs), figure(ratios[-1]))
    row("**geometric mean**", "", "", figure(statistics.geometric_mean(ratios)))


def sizes():
    """Our time for a fit and a prediction over scikit-learn's, for each estimator and shape."""
    shapes = list(itertools.product((20, 200, 2000), (2, 20, 200, 2000, 20_000)))[:-2]  # the last two take minutes
    kinds = [(name, {}) for name in _ESTIMATORS] + [(name, {"kernel": "linear"}) for name in ("SVC", "SVR")]
    heading("rows x columns", *(", ".join([name, *options.values()]) for name, options in kinds))
    for rows, columns in shapes:
        times = (in_turns(_fit_and_predict(name, rows, columns, **options)) for name, options in kinds)
        ratios = (ours / theirs for ours, theirs in times)
        row(f"{rows:,} x {columns:,}", *(f"**{figure(each)}**" if each > _LEVEL else figure(each) for each in ratios))


def lasso():
    """``LinearSVC(penalty="l1")``, where scikit-learn stops early. ``max_time`` gives us as long as it took."""
    import hullgap

    heading("data", "optimum s", "scikit-learn s", "its objective, above ours", "ours in its time, above ours")
    for name, (X, y) in {"200 x 20,000": classes(200, 20_000), "300 x 1,500, unscaled": unscaled(300, 1500)}.items():
        runs = [_timed_lasso(module.LinearSVC(penalty="l1", random_state=0), X, y) for module in (hullgap, svm)]
        (ours, best), (theirs, their_objective) = runs
        _, in_its_time = _timed_lasso(hullgap.LinearSVC(penalty="l1", max_time=theirs), X, y)
        row(name, figure(ours), figure(theirs), *(f"{each / best - 1:+.0e}" for each in (their_objective, in_its_time)))


def _timed_lasso(model, X, y):
    began = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, y)
    return time.perf_counter() - began, liblinear_objective(
        model.coef_, model.intercept_, X, y, "squared_hinge", norm=1
    )


def jobs():
    """Each job is a function of the library's module."""
    tiny = {
        f"`SVC`, {kernel}, {rows} x {columns}": _fit_and_predict("SVC", rows, columns, kernel=kernel)
        for kernel in ("linear", "rbf")
        for rows, columns in ((30, 5), (100, 30), (200, 100))
    }
    wide = classes(100, 5000)
    return tiny | {
        "`SVC`, linear, 100 x 5,000": _fit_and_predict("SVC", 100, 5000, kernel="linear"),
        "`RFE`, 100 x 5,000": lambda module: RFE(module.SVC(kernel="linear"), step=0.1).fit(*wide),
        "`permutation_test_score`, 100 x 5,000": lambda module: permutation_test_score(
            module.SVC(kernel="linear"), *wide, n_permutations=5
        ),
        **{f"precomputed, {rows:,} rows": _precomputed(rows) for rows in (100, 500, 3000)},
        "`LinearSVC`, 120 x 3,000": _fit_and_predict("LinearSVC", 120, 3000),
        "`LinearSVC`, 100 x 10": _fit_and_predict("LinearSVC", 100, 10),
        "`LinearSVR`, 100 x 10": _fit_and_predict("LinearSVR", 100, 10),
        "`SVR`, 100 x 10": _fit_and_predict("SVR", 100, 10),
        "`OneClassSVM`, 100 x 10": _fit_and_predict("OneClassSVM", 100, 10),
        "`LinearSVC`, text, 5,000 rows, 20 classes": partial(_run, "LinearSVC", {}, *data.text(5000, 30_000, 20)),
        "`LinearSVC`, text, 10,000 rows, 100 classes": partial(_run, "LinearSVC", {}, *data.text(10_000, 30_000, 100)),
    }


def in_turns(job):
    """The median seconds of hullgap and of scikit-learn."""
    import hullgap

    turns, began = [], time.perf_counter()
    with warnings.catch_warnings(action="ignore"):  # scikit-learn often stops at its limit of passes
        while len(turns) < _MIN_TURNS or time.perf_counter() - began < _MIN_SECONDS:
            turns.append([_seconds(job, module) for module in (hullgap, svm)])
            if np.sum(turns) > _MAX_SECONDS:
                break
    return np.median(turns, axis=0)


def _seconds(job, module):
    """A short job is repeated, as it is by those to whom its time matters."""
    began, runs = time.perf_counter(), 0
    while (seconds := time.perf_counter() - began) < _TURN_SECONDS:
        job(module)
        runs += 1
    return seconds / runs


def classes(rows, columns):
    """Standardised columns, of which the first ten or fewer tell two classes apart."""
    X, y = np.random.default_rng(0).normal(size=(rows, columns)), np.arange(rows) % 2
    X[:, :10] += y[:, None] - 0.5
    return X, y


def unscaled(rows, columns):
    """As `classes`, with each column in a unit of its own, from 0.1 to 1,000, and away from zero."""
    X, y = classes(rows, columns)
    return (X + 3) * 10 ** np.random.default_rng(1).uniform(-1, 3, columns), y


def _fit_and_predict(name, rows, columns, **options):
    X, y = classes(rows, columns)
    if name.endswith("SVR"):
        y = X[:, :10].mean(axis=1) + np.random.default_rng(1).normal(scale=0.3, size=rows)
    return partial(_run, name, options, X, y)


def _precomputed(rows):
    X, y = classes(rows, 20)
    return partial(_run, "SVC", {"kernel": "precomputed"}, rbf_kernel(X), y)


def _run(name, options, X, y, module):
    """A fifth of the rows are predicted, as in a fold."""
    return getattr(module, name)(**options).fit(X, y).predict(X[: len(y) // 5])
