"""Regression and one-class models on real data, beside scikit-learn and scikit-learn-intelex."""

from importlib import import_module
from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np

from benchmarks import data
from benchmarks.measuring import OPTIONS, apart, figure, heading, row, timed
from benchmarks.objectives import machine_objective


def regression():
    _compare("SVR", [(name, {"C": 10}) for name in ("california", "protein", "diamonds")])
    _compare("NuSVR", [("california", {"C": 10, "nu": 0.5})])


def outliers():
    _compare("OneClassSVM", [(name, {"nu": nu}) for name in ("cod-rna", "mammography") for nu in (0.5, 0.1)])


def _compare(kind, cases):
    heading(kind, "library", "fit s", "ratio", "peak MB", "dual objective", "against ours")
    ratios = {}
    for name, parameters in cases:
        runs = {"hullgap": apart(_fit, "hullgap", kind, name, parameters)}
        if not OPTIONS["alone"]:
            runs["scikit-learn"] = apart(_fit, "sklearn.svm", kind, name, parameters)
            if find_spec("sklearnex") and kind != "OneClassSVM":  # which it lacks
                precisions = [apart(_fit, "sklearnex.svm", kind, name, parameters, dtype) for dtype in "fd"]
                runs["intelex"] = min(precisions, key=lambda run: run[0].seconds)
        ours, (best,) = runs["hullgap"]
        title = f"{name} ({', '.join(f'{key} {value}' for key, value in parameters.items())})"
        for library, (timing, found) in runs.items():
            quality = (f"{found[0]:.9g}", f"{(found[0] - best) / abs(best):+.0e}") if found else ()
            row(title * (timing is ours), library, timing, timing.over(ours), f"{timing.megabytes:.0f}", *quality)
            ratios.setdefault(library, []).append(timing.seconds / ours.seconds)
    for peer in list(ratios)[1:]:
        print(f"\n{kind} against {peer}: geometric mean {figure(geometric_mean(ratios[peer]))}x")


def _fit(module, kind, name, parameters, dtype="d"):
    exact, y = data.regression(name)
    X = exact.astype(dtype)
    own = {"device": OPTIONS["device"]} if module == "hullgap" else {"cache_size": 2000}
    model = getattr(import_module(module), kind)(**parameters, **own)
    few = np.random.default_rng(0).permutation(len(y))[:3000]
    model.fit(X[few], y[few])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield machine_objective(model, exact, None if kind == "OneClassSVM" else y, parameters)
