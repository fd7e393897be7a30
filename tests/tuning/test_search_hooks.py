"""Subclasses that choose a search's candidates, and tools that watch scikit-learn's search."""

import importlib.util
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection, svm
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hullgap import SVC, SVCCV, GridSearchCV
from hullgap.training import exact
from tests.support import blobs

X, Y = blobs(120, 4, 1.5)


def search_by(hook, base=GridSearchCV, estimator=None, **options):
    kind = type("Own", (base,), {"_run_search": hook})
    return kind(estimator or SVC(tol=1e-7), {"C": [7]}, **{"cv": 3} | options)


def zooming(search, evaluate_candidates):
    first = evaluate_candidates(({"C": C} for C in (1e-3, 1)), more_results={"round": [0, 0]})
    best = first["params"][first["mean_test_score"].argmax()]["C"]
    finer = [{"C": best / 3}, {"C": best * 3, "gamma": 0.1}]
    second = evaluate_candidates(finer, KFold(search.n_splits_, shuffle=True, random_state=0), {"round": [1, 1]})
    evaluate_candidates(finer[:1], cv=search._checked_cv_orig, more_results={"round": [2]})
    search.sizes_ = len(first["params"]), len(second["params"])


def test_a_subclass_chooses_its_candidates_as_in_scikit_learn(spy):
    matrices = spy(exact, "kernel_matrix")
    options = {"scoring": "roc_auc", "return_train_score": True}
    ours = search_by(zooming, **options).fit(X, Y)
    theirs = search_by(zooming, model_selection.GridSearchCV, svm.SVC(tol=1e-7), **options).fit(X, Y)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        if "_test_" in name or "_train_" in name or name == "round":
            assert_allclose(ours.cv_results_[name], expected, atol=1e-9, err_msg=name)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert (ours.best_params_, ours.sizes_) == (theirs.best_params_, (2, 4))
    assert len(matrices) == 3 * (1 + 2 + 1) + 1  # the first batch is one path


def test_a_subclass_may_add_to_the_grid():
    def hook(search, evaluate_candidates):
        GridSearchCV._run_search(search, evaluate_candidates)
        evaluate_candidates([{"C": 2}])

    for estimator in (SVC(), svm.SVC()):
        assert search_by(hook, estimator=estimator).fit(X, Y).cv_results_["params"] == [{"C": 7}, {"C": 2}]


def test_each_batch_asks_the_splitter_anew():
    def twice(_, evaluate_candidates):
        evaluate_candidates([{}])
        evaluate_candidates([{}])

    ours, theirs = (
        search_by(twice, base, scoring="roc_auc", cv=ShuffleSplit(2, random_state=np.random.RandomState(0))).fit(X, Y)
        for base in (GridSearchCV, model_selection.GridSearchCV)
    )
    assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert len(set(ours.cv_results_["mean_test_score"])) == 2


def test_the_troubles_of_all_batches_are_told_once():
    def hook(_, evaluate_candidates):
        for C in (1, -1, -2):
            evaluate_candidates([{"C": C}])

    with pytest.warns(FitFailedWarning, match="6 fits failed out of a total of 9") as said:
        assert search_by(hook, error_score=0).fit(X, Y).best_params_ == {"C": 1}
    assert [each.filename for each in said] == [__file__]


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        (lambda _, evaluate: None, "must call evaluate_candidates"),
        (lambda _, evaluate: evaluate([]), "no candidates"),
        (lambda _, evaluate: evaluate([{}], KFold(2)), "gave 2 splits, and the search's own gave 3"),
    ],
)
def test_a_hooks_mistakes_are_named_and_leave_nothing_behind(hook, words):
    search = search_by(hook)
    with pytest.raises(ValueError, match=words):
        search.fit(X, Y)
    assert vars(search).keys() == search.get_params(deep=False).keys()


def test_a_fit_keeps_nothing_of_the_one_before():
    search = GridSearchCV(SVC(), {"C": [1]}, cv=2).fit(X, Y).set_params(scoring=["f1", "recall"], refit=False)
    assert not [name for name in vars(search.fit(X, Y)) if name.startswith(("best_", "refit_"))]


@pytest.mark.skipif(not importlib.util.find_spec("sklearn.callback"), reason="this scikit-learn has no callbacks")
def test_a_hook_that_takes_a_callback_context_gets_one():
    def hook(search, evaluate_candidates, *, callback_ctx):
        assert callback_ctx is not None
        GridSearchCV._run_search(search, evaluate_candidates, callback_ctx=callback_ctx)

    assert search_by(hook).fit(X, Y).best_params_ == {"C": 7}


def test_a_subclass_may_choose_the_best():
    class Last(GridSearchCV):
        @staticmethod
        def _select_best_index(refit, refit_metric, results):
            return len(results["params"]) - 1

    assert Last(SVC(), {"C": [1, 1e-3]}, scoring="f1", cv=2).fit(X, Y).best_index_ == 1


def test_a_wrapper_of_scikit_learns_fit_sees_the_whole_search(monkeypatch):
    fit, steps_fit, events, kept = model_selection.GridSearchCV.fit, StandardScaler.fit, [], []

    def watched(search, *arguments, **keywords):
        events.append("began")
        fit(search, *arguments, **keywords)
        events.append(search.best_params_)
        kept.append(pickle.dumps(search))
        return search

    monkeypatch.setattr(model_selection.GridSearchCV, "fit", watched)
    monkeypatch.setattr(StandardScaler, "fit", lambda *arguments: events.append("step") or steps_fit(*arguments))
    search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1e-3, 5]}, cv=7).fit(X, Y)
    assert events[:2] == ["began", "step"] and events[-2:] == ["step", {"svc__C": 5}]
    assert pickle.loads(kept[0]).score(X, Y) == search.score(X, Y)
    assert SVCCV(Cs=[1e-3, 5], gammas=[0.2], cv=7).fit(X, Y).best_params_ == events[-1] == {"C": 5, "gamma": 0.2}


WITH_MLFLOW = """
import json, pathlib, hullgap, mlflow, mlflow.sklearn, numpy as np
from sklearn import model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

mlflow.set_tracking_uri(pathlib.Path("runs").absolute().as_uri())
mlflow.sklearn.autolog(log_models=False, log_datasets=False, silent=True)
X = np.random.default_rng(7).normal(size=(120, 3))
arguments = make_pipeline(StandardScaler(), hullgap.SVC()), {"svc__C": [0.001, 5]}
searches = [kind(*arguments, cv=2) for kind in (hullgap.GridSearchCV, model_selection.GridSearchCV)]
records = []
for search in (*searches, hullgap.SVCCV(Cs=[0.001, 5], gammas=[0.3], cv=2)):
    with mlflow.start_run() as run:
        search.fit(X, (X[:, 0] > 0.5).astype(int))
    data = mlflow.get_run(run.info.run_id).data
    children = mlflow.search_runs(filter_string=f"tags.mlflow.parentRunId = '{run.info.run_id}'", output_format="list")
    records.append({"parameters": data.params, "metrics": data.metrics, "children": len(children)})
mlflow.sklearn.autolog(disable=True)
print(json.dumps([*records, searches[0]._needs_their_loop()]))
"""


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("mlflow"), reason="needs mlflow")
def test_mlflow_records_what_it_does_for_scikit_learns_search(tmp_path):
    environment = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}
    run = subprocess.run([sys.executable, "-c", WITH_MLFLOW], cwd=tmp_path, env=environment, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    ours, theirs, short_form, is_still_watched = json.loads(run.stdout.splitlines()[-1])
    assert ours == theirs and (ours["parameters"]["best_svc__C"], ours["children"]) == ("5", 2)
    assert (short_form["parameters"]["best_C"], short_form["children"]) == ("5", 2)
    assert not is_still_watched
