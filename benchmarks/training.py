"""Training and prediction on real data, beside scikit-learn and scikit-learn-intelex."""

import warnings
from importlib import import_module
from importlib.util import find_spec
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from benchmarks import data
from benchmarks.measuring import OPTIONS, Timing, apart, figure, heading, row, timed
from benchmarks.objectives import dual_objective, primal_objective

RBF = {
    "a9a": {"C": 1, "gamma": 0.05},
    "ijcnn1": {"C": 32, "gamma": 2},
    "w8a": {"C": 8, "gamma": 0.05},
    "cod-rna": {"C": 10},
    "magic": {"C": 10},
    "phishing": {"C": 10},
    "usps": {"C": 10},
    "letter": {"C": 16, "gamma": 4},
}
LARGE = {"covtype": {"C": 32, "gamma": 32}, "skin": {"C": 10}}
WIDE = {"fashion": {"C": 10}, "embeddings": {"C": 10}}
LARGEST = {"fashion-full": WIDE["fashion"], "covtype-full": LARGE["covtype"]}
_NU = {"magic": 0.35, "ijcnn1": 0.1, "cod-rna": 0.2}


class Run(NamedTuple):
    fit: Timing
    predict: Timing | None = None
    accuracy: float = np.nan
    objective: float = np.nan
    data_megabytes: float = np.nan


def rbf():
    results = _compare(list(RBF.items()))
    if OPTIONS.get("chart"):
        from benchmarks.chart import draw

        seconds = [{library: run.fit.seconds for library, run in runs.items()} for runs in results]
        draw(dict(zip(RBF, seconds, strict=True)), OPTIONS["chart"])
    if OPTIONS["alone"]:
        return
    for step in ("fit", "predict"):
        for peer in list(results[0])[1:]:
            pairs = [(getattr(runs[peer], step), getattr(runs["hullgap"], step)) for runs in results]
            ratios = [theirs.seconds / ours.seconds for theirs, ours in pairs if theirs]
            print(
                f"\n{step} against {peer}: geometric mean {figure(geometric_mean(ratios))}x, least {min(ratios):.2f}x"
            )


def wide():
    _compare(list(WIDE.items()))


def largest():
    heading("data", "rows", "fit s", "peak MB", "data MB", "support vectors", "accuracy", "duality gap")
    for name, parameters in LARGEST.items():
        timing, extras = apart(_fit_once, name, parameters)
        row(name, *extras[:1], timing, f"{timing.megabytes:.0f}", *extras[1:])


def _fit_once(name, parameters):
    import hullgap

    X, y, queries, answers = data.load(name)
    model = hullgap.SVC(**parameters, device=OPTIONS["device"]).fit(X[:3000], y[:3000])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield from (f"{len(y):,}", f"{data.megabytes(X):.0f}", f"{len(model.support_):,}")
    yield from (f"{model.score(queries, answers):.4f}", f"{model.duality_gap_.max():.0e}")


def large():
    _compare(list(LARGE.items()))


def kinds():
    cases = [(name, {"nu": nu}) for name, nu in _NU.items()]
    cases += [(name, {"kernel": "poly", "C": 1, "coef0": 1}) for name in _NU]
    _compare([*cases, ("sms", {"C": 10}), ("magic", {"C": 1000, "gamma": 0.3})])


def _compare(cases):
    columns = "fit s", "ratio", "predict s", "ratio", "peak MB", "accuracy", "dual objective", "against ours"
    heading("data", "library", *columns)
    results = []
    for name, parameters in cases:
        runs = {"hullgap": _run("hullgap", name, parameters)}
        if not OPTIONS["alone"]:
            runs["scikit-learn"] = _run("sklearn.svm", name, parameters)
            if find_spec("sklearnex"):
                runs["intelex"] = _best_of_intelex(name, parameters)
        ours = runs["hullgap"]
        settings = ", ".join(f"{key} {value}" for key, value in parameters.items())
        for library, run in runs.items():
            if run.fit.is_bound:
                row(name * (run is ours), library, run.fit, run.fit.over(ours.fit))
                continue
            predict = run.predict, run.predict.over(ours.predict) if ours.predict else ""
            accuracy = f"{run.accuracy:.4f}" + ("" if data.has_test_part(name) else " (train)")
            quality = accuracy, f"{run.objective:.8g}", f"{(run.objective - ours.objective) / abs(ours.objective):+.0e}"
            title = f"{name} ({settings}; {ours.data_megabytes:.0f} MB)" if run is ours else ""
            row(title, library, run.fit, run.fit.over(ours.fit), *predict, f"{run.fit.megabytes:.0f}", *quality)
        results.append(runs)
    return results


def _best_of_intelex(name, parameters):
    """The fastest fit and the fastest prediction, of either precision and either layout."""
    X = data.load(name)[0]
    layouts = (False, True) if sp.issparse(X) and X.shape[1] < 1000 else (False,)
    runs = [_run("sklearnex.svm", name, parameters, dtype, dense) for dtype in "fd" for dense in layouts]
    best = min(runs, key=lambda run: run.fit.seconds)
    return best._replace(predict=min((run.predict for run in runs if run.predict), default=None))


def _run(*arguments):
    timing, extras = apart(_fit_and_predict, *arguments)
    return Run(timing, *extras)


def _fit_and_predict(module, name, parameters, dtype="d", dense=False):
    exact, y, queries, answers = data.load(name)
    X, queries = ((rows.toarray() if dense else rows).astype(dtype) for rows in (exact, queries))
    own = {"device": OPTIONS["device"]} if module == "hullgap" else {"cache_size": 2000}
    model = getattr(import_module(module), "NuSVC" if "nu" in parameters else "SVC")(**parameters, **own)
    few = np.random.default_rng(0).permutation(len(y))[:3000]
    model.fit(X[few], y[few]).predict(queries[:100])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    predictions, timing = timed(lambda: model.predict(queries))
    yield from (timing, np.mean(predictions == answers), dual_objective(model, exact, parameters), data.megabytes(X))


def linear():
    heading("data", "hullgap s", "LinearSVC s", "ratio", "our objective", "its objective, above ours")
    for name, C in (("40,000 x 10", 1), ("ijcnn1", 1000), ("covtype", 100), ("a9a", 1), ("sms", 1)):
        (ours, least), (theirs, reached) = (apart(_fit_linear, is_ours, name, C) for is_ours in (True, False))
        objectives = (f"{least[0]:.8g}", f"{reached[0] / least[0] - 1:+.1e}") if least and reached else ()
        row(f"{name} (C {C})", ours, theirs, theirs.over(ours), *objectives)


def _fit_linear(is_ours, name, C):
    from sklearn.svm import LinearSVC

    import hullgap

    X, y = data.blobs(40_000, 10) if " x " in name else data.load(name)[:2]
    warnings.filterwarnings("ignore", "Liblinear failed")  # its objective tells
    model = hullgap.SVC(kernel="linear", C=C) if is_ours else LinearSVC(loss="hinge", C=C, random_state=0)
    model.fit(X[::9], y[::9])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield primal_objective(model, X, y, C)


def search():
    import hullgap

    heading("search", "seconds", "ratio", "best score", "best parameters")
    ours, (*best, scores) = apart(_search, "SVCCV")
    row("SVCCV", ours, "", *best)
    if hasattr(hullgap, "GridSearchCV"):
        timing, (*best, scores) = apart(_search, "hullgap")
        row("GridSearchCV, with scaling", timing, timing.over(ours), *best)
    if not OPTIONS["alone"]:
        theirs, best = apart(_search, "sklearn", limit=max(OPTIONS["limit"], 1800))  # its best score is wanted too
        row("scikit-learn's, with scaling", theirs, theirs.over(ours), *best[:-1])
        if best:
            print(
                f"\nThe two pipelines' mean scores differ by at most {np.abs(np.subtract(best[-1], scores)).max():.1e}."
            )


def _search(kind):
    from sklearn import model_selection, svm
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    import hullgap

    X, y = data.load("magic")[:2]
    X = StandardScaler().fit_transform(X)  # so that all three searches solve nearly the same problems
    model = hullgap.SVCCV(Cs=[0.1, 1, 10, 100, 1000], device=OPTIONS["device"])
    grid = {"svc__C": model.Cs, "svc__gamma": 4.0 ** np.arange(-2, 3) / X.shape[1]}
    if kind == "hullgap":
        model = hullgap.GridSearchCV(make_pipeline(StandardScaler(), hullgap.SVC(device=OPTIONS["device"])), grid)
    elif kind == "sklearn":
        model = model_selection.GridSearchCV(make_pipeline(StandardScaler(), svm.SVC(cache_size=2000)), grid, n_jobs=-1)
    model.fit(X[::40], y[::40])
    yield "warm"
    yield timed(lambda: model.fit(X, y))[1]
    yield from (f"{model.best_score_:.5f}", model.best_params_)
    yield model.cv_results_["mean_test_score"].tolist()
