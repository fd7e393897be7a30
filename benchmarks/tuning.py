"""Searches that choose their own candidates, beside the whole grid and beside gradient boosting.

With ``--release``, the whole grid is that installation's. Every search runs in a process of its own.
"""

import json
import sys
import time
import warnings
from statistics import geometric_mean

import numpy as np
import scipy.sparse as sp
from sklearn import datasets, ensemble, model_selection, svm

from benchmarks import data
from benchmarks.measuring import OPTIONS, figure, heading, in_another_python, release_python, row

CLASSES = ("magic", "cod-rna", "ijcnn1", "covtype", "a9a", "phishing", "letter")
TARGETS = ("california", "diamonds", "protein")
SMALL = ("iris", "wine", "breast_cancer", "digits", "diabetes", "friedman")
_SMALL_ROWS = 900
_TEST_ROWS = 10_000
_TRAINING_SHARE = 0.75  # at most
_CS = [0.1, 1, 10, 100, 1000]
_POINTS = 100  # of a score of 1


def tuning():
    _beside_the_grid(CLASSES + TARGETS, 4000)
    _beside_the_grid(SMALL, _SMALL_ROWS)


def large():
    _beside_the_grid(CLASSES + TARGETS, 20_000)


def beside_scikit_learn():
    """Classifiers only, and one split: scikit-learn's grid takes minutes on each, and far longer on a regression."""
    heading("data, 4,000 rows", "s", "scikit-learn's s", "ratio", "test score", "gain in points")
    ratios, gains = [], []
    for name in CLASSES:
        (seconds, score), (theirs, their_score) = (
            _apart(sys.executable, "fits", name, 4000, kind, 1)[0] for kind in ("default", "scikit-learn")
        )
        ratios.append(theirs / seconds)
        gains.append(_POINTS * (score - their_score))
        row(name, figure(seconds), figure(theirs), f"{figure(ratios[-1])}x", f"{score:.4f}", f"{gains[-1]:+.2f}")
    row("mean", "", "", f"{figure(geometric_mean(ratios))}x", "", f"{np.mean(gains):+.2f}")


def boosting():
    heading("data", "both kernels s", "boosting s", "ratio", "test score", "boosting's", "gain in points")
    ratios, gains = [], []
    for name in CLASSES + TARGETS:
        (seconds, score), (their_seconds, their_score) = _means(name, 4000, "kernels", "boosting")
        ratios.append(seconds / their_seconds)
        gains.append(_POINTS * (score - their_score))
        times = figure(seconds), figure(their_seconds), f"{figure(ratios[-1])}x"
        row(name, *times, f"{score:.4f}", f"{their_score:.4f}", f"{gains[-1]:+.2f}")
    row("mean", "", "", f"{figure(geometric_mean(ratios))}x", "", "", f"{np.mean(gains):+.2f}")


def shared():
    heading("search", "s", "the release's s", "ratio", "greatest difference of a mean score")
    for classes in (2, 10):
        runs = [[_apart(python, "wide", classes) for python in (sys.executable, release_python())] for _ in range(2)]
        ours, theirs = (min(each) for each in zip(*runs, strict=True))
        difference = np.abs(np.subtract(ours[1], theirs[1])).max()
        times = figure(ours[0]), figure(theirs[0]), f"{figure(theirs[0] / ours[0])}x"
        row(f"3,000 x 768, {classes} classes", *times, f"{difference:.1g}")
    heading("data", "share outside compiled calls", "the release's")
    for name in ("magic", "cod-rna", "a9a", "letter", "california"):
        row(name, *(f"{_apart(python, 'python_share', name):.0%}" for python in (sys.executable, release_python())))


def _beside_the_grid(names, rows):
    heading(f"data, up to {rows:,} rows", "s", "the grid's s", "ratio", "test score", "gain in points")
    ratios, gains = [], []
    for name in names:
        (seconds, score), (grid_seconds, grid_score) = _means(name, rows, "default", "grid")
        ratios.append(grid_seconds / seconds)
        gains.append(_POINTS * (score - grid_score))
        row(name, figure(seconds), figure(grid_seconds), f"{figure(ratios[-1])}x", f"{score:.4f}", f"{gains[-1]:+.2f}")
    row("mean", "", "", f"{figure(geometric_mean(ratios))}x", "", f"{np.mean(gains):+.2f}")


def _means(name, rows, *kinds):
    """Return the seconds and the test score of each kind of model, as means over the splits."""
    pythons = [release_python() if kind == "grid" else sys.executable for kind in kinds]
    runs = [
        _apart(python, "fits", name, rows, kind, OPTIONS["splits"]) for python, kind in zip(pythons, kinds, strict=True)
    ]
    return np.mean(runs, axis=1)


def _apart(python, *arguments):
    return in_another_python(python, "benchmarks.tuning", arguments)


def _whole(name):
    """Return the rows, and their labels or standardised targets."""
    if name == "friedman":
        X, y = datasets.make_friedman1(1200, noise=1, random_state=0)
    else:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True) if name in SMALL else data.load(name)[:2]
    return X, (y - y.mean()) / y.std() if _is_regression(name) else y


def _is_regression(name):
    return name in (*TARGETS, "diabetes", "friedman")


def _split(X, y, rows, seed):
    order, count = np.random.default_rng(seed).permutation(len(y)), min(rows, int(_TRAINING_SHARE * len(y)))
    train, test = order[:count], order[count : count + _TEST_ROWS]
    return X[train], y[train], X[test], y[test]


def _model(kind, is_regression, X, y):
    import hullgap

    if kind == "boosting":
        boosted = ensemble.HistGradientBoostingRegressor if is_regression else ensemble.HistGradientBoostingClassifier
        return boosted(random_state=0)
    if kind == "scikit-learn":
        return model_selection.GridSearchCV(svm.SVC(), {"C": _CS, "gamma": _gammas(X)}, n_jobs=-1)
    if kind != "grid":
        kernel = ["rbf", "laplacian"] if kind == "kernels" else "rbf"
        return (hullgap.SVRCV if is_regression else hullgap.SVCCV)(kernel=kernel)
    if not is_regression:
        return hullgap.SVCCV(Cs=_CS)
    grid = {"C": [C * y.std() for C in _CS], "gamma": _gammas(X)}
    return hullgap.GridSearchCV(hullgap.SVR(epsilon=0.1 * y.std()), grid)


def _gammas(X):
    return 4.0 ** np.arange(-2, 3) / (X.shape[1] * X.var())


def fits(name, rows, kind, splits):
    """Return the seconds and the test score on each split."""
    whole, labels = _whole(name)
    whole = whole.toarray() if kind in ("boosting", "scikit-learn") and sp.issparse(whole) else whole
    X, y = _split(whole, labels, 150, 0)[:2]
    _model(kind, _is_regression(name), X, y).set_params(**{} if kind == "boosting" else {"cv": 2}).fit(X, y)
    results = []
    for seed in range(splits):
        X, y, queries, answers = _split(whole, labels, rows, seed)
        model, began = _model(kind, _is_regression(name), X, y), time.perf_counter()
        model.fit(X, y)
        results.append((time.perf_counter() - began, model.score(queries, answers)))
    return results


def wide(classes):
    """Return the seconds of a search on embeddings, and its mean scores."""
    import hullgap

    X, y = data.embeddings(3000, classes=classes)[:2]
    search = hullgap.GridSearchCV(hullgap.SVC(), {"C": [1, 10, 100], "gamma": [0.25, 1, 4]})
    search.fit(X[:100], y[:100])
    began = time.perf_counter()
    search.fit(X, y)
    return time.perf_counter() - began, search.cv_results_["mean_test_score"].tolist()


def python_share(name):
    """Return the share of one thread's search that is spent outside compiled calls."""
    import hullgap
    from hullgap.native.library import Library

    call, compiled = Library.call, []

    def timed_call(*arguments):
        began = time.perf_counter()
        call(*arguments)
        compiled.append(time.perf_counter() - began)

    X, y = _split(*_whole(name), 4000, 0)[:2]
    estimator = (hullgap.SVR if _is_regression(name) else hullgap.SVC)(n_threads=1)
    mean = X.mean()
    scale = 1 / (X.shape[1] * ((X.multiply(X) if sp.issparse(X) else X * X).mean() - mean**2))
    search = hullgap.GridSearchCV(estimator, {"C": [1, 10, 100], "gamma": [scale, 4 * scale]})
    search.fit(X[:500], y[:500])
    Library.call, began = timed_call, time.perf_counter()
    search.fit(X, y)
    return 1 - sum(compiled) / (time.perf_counter() - began)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, *arguments = json.loads(sys.argv[1])
    print(json.dumps({"fits": fits, "wide": wide, "python_share": python_share}[job](*arguments)))
