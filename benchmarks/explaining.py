"""`explain_rows`, beside shap's estimate on scikit-learn's model."""

import statistics
import timeit

import numpy as np
from sklearn import datasets, svm
from sklearn.preprocessing import StandardScaler

from benchmarks.measuring import apart, figure, heading, row, timed

_BACKGROUND_ROWS = 50
_TURNS = 5


def explaining():
    heading("one row of", "ms", "shap, ms", "times as fast", "shap's largest error, over the largest value")
    for name in ("breast_cancer", "digits"):
        _one_row(name)
    heading("rows of breast cancer", "seconds", "peak MB", "of which the values")
    timing, (megabytes,) = apart(_many_rows, 100_000)
    row("100,000", timing, f"{timing.megabytes:.0f}", f"{megabytes:.0f}")


def _table(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X = StandardScaler().fit_transform(X)
    return X, y, X[np.random.default_rng(0).choice(len(X), _BACKGROUND_ROWS, replace=False)]


def _one_row(name):
    """shap gets only the pair that hullgap explains, and its explainer is built beforehand."""
    import shap

    import hullgap

    X, y, background = _table(name)
    ours, theirs = hullgap.SVC().fit(X, y), svm.SVC(decision_function_shape="ovo").fit(X, y)
    result = hullgap.explain_rows(ours, X[:1], background)
    first, second = result.classes[0]
    pair = list(zip(*np.triu_indices(len(ours.classes_), 1), strict=True)).index(tuple(sorted([first, second])))
    sign = 1 if len(ours.classes_) == 2 or first < second else -1
    explainer = shap.KernelExplainer(
        lambda X: sign * theirs.decision_function(X).reshape(len(X), -1)[:, pair], background
    )
    estimates = []
    runs = {
        lambda: hullgap.explain_rows(ours, X[:1], background): 20,
        lambda: estimates.append(explainer.shap_values(X[0], silent=True, l1_reg=False)): 1,
    }
    turns = [[timeit.timeit(run, number=count) / count for run, count in runs.items()] for _ in range(_TURNS)]
    quick, slow = map(statistics.median, zip(*turns, strict=True))
    error = np.abs(estimates[0] - result.values[0]).max() / np.abs(result.values[0]).max()
    row(name.replace("_", " "), figure(1e3 * quick), figure(1e3 * slow), figure(slow / quick), f"{error:.1%}")


def _many_rows(count):
    import hullgap

    X, y, background = _table("breast_cancer")
    model, random = hullgap.SVC().fit(X, y), np.random.default_rng(0)
    rows = X[random.integers(len(X), size=count)] + random.normal(scale=0.1, size=(count, X.shape[1]))
    hullgap.explain_rows(model, rows[:20])
    yield "warm"
    result, timing = timed(lambda: hullgap.explain_rows(model, rows, background))
    yield from (timing, result.values.nbytes / 2**20)
