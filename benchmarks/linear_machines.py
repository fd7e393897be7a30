"""`LinearSVC` and `LinearSVR`, beside scikit-learn's, ReHLine and multi-core LIBLINEAR. All have default settings."""

import warnings
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import joblib
import numpy as np
import scipy.sparse as sp

from benchmarks import data
from benchmarks.measuring import OPTIONS, apart, heading, row, timed
from benchmarks.objectives import liblinear_objective

_LOSSES = ("squared_hinge", "hinge", "tube")
_CASES = [(name, loss) for name in ("covtype", "ijcnn1", "protein") for loss in _LOSSES]
_CASES += [(name, loss) for name in ("a9a", "sms", "text") for loss in _LOSSES[:2]]


def linear_machines():
    heading("data", "library", "fit s", "ratio", "peak MB", "objective", "against ours")
    for name, loss in _CASES:
        libraries = ["hullgap"] if OPTIONS["alone"] else ["hullgap", "sklearn.svm"]
        if loss == "hinge" and not OPTIONS["alone"]:
            libraries += [each for each in ("rehline", "liblinear") if find_spec(each)]
        runs = {library: apart(_fit, library, name, loss) for library in libraries if _can_take(library, name)}
        ours, (best,) = runs["hullgap"]
        for library, (timing, found) in runs.items():
            quality = (f"{found[0]:.9g}", f"{found[0] / best - 1:+.0e}") if found else ()
            title = f"{name}, {loss}" * (timing is ours)
            row(title, library, timing, timing.over(ours), f"{timing.megabytes:.0f}", *quality)


def _can_take(library, name):
    return library != "rehline" or name != "text"  # it takes no sparse rows


def _rows(name, loss):
    """A regression's target is split at its median to give classes, and classes serve as a target."""
    if name == "text":
        return data.text(100_000, 100_000, 20)
    if name == "protein":
        X, y = data.regression(name)
        return X, y if loss == "tube" else np.where(y > np.median(y), 1, -1)
    return data.load("covtype-full")[:2] if name == "covtype" else data.load(name)[:2]


def _fit(library, name, loss):
    warnings.simplefilter("ignore")  # the objective tells
    X, y = _rows(name, loss)
    prepare = {"rehline": _rehline, "liblinear": _liblinear}.get(library) or partial(_drop_in, library, loss)
    prepare(X[::9], y[::9])()
    fit = prepare(X, y)
    yield "warm"
    planes, timing = timed(fit)
    yield from (timing, liblinear_objective(*planes, X, y, loss))


def _drop_in(library, loss, X, y):
    module = import_module(library)
    model = module.LinearSVR(random_state=0) if loss == "tube" else module.LinearSVC(loss=loss, random_state=0)
    return lambda: (model.fit(X, y).coef_, model.intercept_)


def _rehline(X, y):
    """The copy with a constant column is not timed."""
    from rehline import plqERM_Ridge

    rows = np.column_stack([X.toarray() if sp.issparse(X) else X, np.ones(len(y))])

    def fit():
        model = plqERM_Ridge(loss={"name": "svm"}, C=1.0)
        model.fit(rows, y.astype(np.float64))
        return model.coef_[:-1], model.coef_[-1]

    return fit


def _liblinear(X, y):
    """The copy into its own format is not timed."""
    from liblinear.liblinearutil import parameter, problem, train

    rows = problem(y, sp.csr_matrix(X), bias=1)

    def fit():
        model = train(rows, parameter(f"-s 3 -c 1 -B 1 -m {joblib.cpu_count()} -q"))
        labels = np.array(model.get_labels())
        planes = np.ctypeslib.as_array(model.w, (X.shape[1] + 1, 1 if len(labels) == 2 else len(labels))).T
        planes = planes * np.sign(labels[0] - labels[1]) if len(labels) == 2 else planes[np.argsort(labels)]
        return planes[:, :-1], planes[:, -1]

    return fit
