"""Searches that choose their own candidates, on real fits."""

import pickle
import threading
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics, svm
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, StratifiedKFold, TimeSeriesSplit

from hullgap import SVCCV, SVRCV
from hullgap.tuning import duels, holdout, walk
from hullgap.tuning.evidence import Evidence
from hullgap.tuning.folds import Call
from hullgap.tuning.scoring import Scoring
from tests.support import blobs, wave

ROWS = 1200
X, Y = make_classification(ROWS, 5, n_informative=4, n_redundant=0, class_sep=1.3, flip_y=0.03, random_state=0)
GROUPS = np.arange(ROWS) // 10
WEIGHTS = 0.5 + np.arange(ROWS) % 3


def fold_scores(search, metric="score"):
    return np.transpose([search.cv_results_[f"split{k}_test_{metric}"] for k in range(search.n_splits_)])


def assert_same_search(one, other):
    assert one.cv_results_["params"] == list(map(pytest.approx, other.cv_results_["params"]))
    assert_array_equal(fold_scores(one), fold_scores(other))
    assert one.best_index_ == other.best_index_


@pytest.fixture(scope="module")
def plain():
    return SVCCV(n_threads=1).fit(X, Y)


@pytest.fixture
def always_walking(monkeypatch):
    """A small loss is a noisy score, for which a table of this size would get the whole grid."""
    for module in (walk, duels):
        monkeypatch.setattr(module, "MEDIUM_TABLE", 0)


def test_the_results_show_what_was_tried_on_which_folds(plain):
    results, scores = plain.cv_results_, fold_scores(plain)
    assert_array_equal(results["folds_tried"], np.isfinite(scores).sum(axis=1))
    assert results["folds_tried"].min() == 1 and results["folds_tried"].sum() < 125 / 3
    assert_allclose(results["mean_test_score"], np.nanmean(scores, axis=1))
    assert_allclose(results["std_test_score"], np.nanstd(scores, axis=1))
    best = pd.DataFrame(results).iloc[plain.best_index_]
    assert (best["folds_tried"], best["rank_test_score"], best["params"]) == (5, 1, plain.best_params_)
    assert plain.best_score_ == results["mean_test_score"].max() and results["took_lead"][0]


@pytest.mark.parametrize(
    ("scoring", "cv", "keywords"),
    [
        (None, StratifiedKFold(3), {}),
        (None, GroupKFold(3), {"groups": GROUPS, "sample_weight": WEIGHTS}),
        ("roc_auc", KFold(3), {"sample_weight": WEIGHTS}),
        ("f1", GroupKFold(3), {"groups": GROUPS}),
        ("matthews_corrcoef", TimeSeriesSplit(3), {}),
        ("r2", KFold(3), {"sample_weight": WEIGHTS}),
        ("neg_mean_absolute_error", KFold(3), {}),
    ],
    ids=lambda value: str(list(value) if isinstance(value, dict) else value)[:12],
)
def test_each_score_is_that_of_scikit_learns_model(scoring, cv, keywords):
    is_regression = scoring in ("r2", "neg_mean_absolute_error")
    rows, y = wave(ROWS, 2) if is_regression else (X, Y)
    search = (SVRCV if is_regression else SVCCV)(scoring=scoring, cv=cv, tol=1e-6).fit(rows, y, **keywords)
    weights, scorer = keywords.get("sample_weight", np.ones(ROWS)), metrics.get_scorer(scoring or "accuracy")
    splits, scores = list(cv.split(rows, y, keywords.get("groups"))), fold_scores(search)
    assert np.isnan(scores).any()
    for candidate in {0, 1, search.best_index_}:
        for split in np.flatnonzero(np.isfinite(scores[candidate])):
            (train, test), point = splits[split], search.cv_results_["params"][candidate]
            model = (svm.SVR if is_regression else svm.SVC)(tol=1e-6, **point).fit(
                rows[train], y[train], weights[train]
            )
            expected = scorer(model, rows[test], y[test], sample_weight=weights[test])
            assert scores[candidate, split] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("threads", [2, 8])
def test_it_repeats_exactly_on_any_number_of_lanes(plain, threads):
    assert_same_search(SVCCV(n_threads=threads).fit(X, Y), plain)


def test_sparse_rows_frames_and_text_labels_give_the_same_search(plain):
    assert_same_search(SVCCV().fit(sp.csr_array(X), Y), plain)
    named = SVCCV().fit(pd.DataFrame(X, columns=list("abcde"), index=GROUPS), pd.Series(np.array(["n", "y"])[Y]))
    assert_same_search(named, plain)
    assert list(pickle.loads(pickle.dumps(named)).best_estimator_.feature_names_in_) == list("abcde")


def test_folds_that_are_too_large_to_keep_give_the_same_search(plain, monkeypatch):
    monkeypatch.setattr(walk, "_KEPT_ENTRIES", 0)
    assert_same_search(SVCCV().fit(X, Y), plain)


@pytest.mark.cluster
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_gives_the_same_search(plain, client, spy, always_walking):
    batches = spy(walk.ClusterBatches, "result")
    with joblib.parallel_config(backend="dask"):
        assert_same_search(SVCCV().fit(X, Y), plain)
        options = {"scoring": "neg_brier_score", "probability": True, "random_state": 0, "cv": 2, "refit": False}
        with_probabilities = SVCCV(**options).fit(*blobs(ROWS, 2, 4.0))
    assert batches and with_probabilities.cv_results_["took_lead"].any()
    assert_allclose(fold_scores(with_probabilities), fold_scores(SVCCV(**options).fit(*blobs(ROWS, 2, 4.0))))


def test_it_scores_about_as_the_whole_grid_does(plain):
    assert plain.best_score_ > SVCCV(Cs=[0.1, 1, 10, 100, 1000], refit=False).fit(X, Y).best_score_ - 0.01


def test_it_goes_beyond_the_grid_while_that_gains():
    rows = np.random.default_rng(0).random((ROWS, 1))
    search = SVCCV(cv=3).fit(rows, (20 * rows[:, 0]).astype(int) % 2)
    assert search.best_params_["gamma"] > 1.01 * 16 / rows.var() and search.best_score_ > 0.95


def test_the_columns_offsets_do_not_lead_it_astray(plain):
    """They make gamma="scale" a million times too small."""
    assert SVCCV().fit(X + 1000 * np.arange(5), Y).best_score_ > plain.best_score_ - 0.01


def test_it_chooses_the_kernel_that_suits():
    rows, kernels = np.random.default_rng(0).normal(size=(ROWS, 4)), ["rbf", "laplacian"]
    steps, smooth = np.sign(rows).sum(axis=1), np.sin(rows @ [1, 1, 0, 0])
    chosen = [SVRCV(kernel=kernels, cv=3, epsilon=0.02).fit(rows, y).best_params_["kernel"] for y in (smooth, steps)]
    assert chosen == kernels


def test_the_tube_narrows_for_targets_without_noise():
    rows = np.random.default_rng(0).normal(size=(ROWS, 2))
    y = np.sin(rows[:, 0]) + rows[:, 1]
    search = SVRCV(cv=3).fit(rows, y)
    assert search.best_params_["epsilon"] < 0.01 * y.std() and search.best_score_ > 0.999


@pytest.mark.parametrize(
    ("cv", "stage"), [(KFold(10), 2), (KFold(40), 8), (RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), 1)]
)
def test_small_folds_are_played_a_few_at_a_time(cv, stage):
    tried = SVCCV(cv=cv, refit=False).fit(*blobs(ROWS, 2, 4.0)).cv_results_["folds_tried"]
    assert tried.min() == stage and tried.max() == cv.get_n_splits() and not (tried % stage).any()


def test_a_duel_begins_on_the_fold_with_most_to_learn_from():
    assert np.isfinite(fold_scores(SVCCV(cv=TimeSeriesSplit(4)).fit(X, Y))[:, -1]).all()


@pytest.mark.parametrize(("most_rows", "takes_the_grid"), [(ROWS, True), (ROWS - 1, False)])
def test_a_noisy_score_of_a_rare_class_gets_the_whole_grid_while_that_is_cheap(most_rows, takes_the_grid, monkeypatch):
    monkeypatch.setattr(walk, "MEDIUM_TABLE", most_rows)
    monkeypatch.setattr(duels, "MEDIUM_TABLE", most_rows)
    rows, y = blobs(ROWS, 2, 0.0)
    y = np.arange(ROWS) % 40 == 0
    rows[y] += 1.5
    assert SVCCV(scoring="f1", cv=2, refit=False).fit(rows, y).cv_results_["took_lead"].any() != takes_the_grid


def test_several_scores_go_by_the_one_to_refit():
    several = SVCCV(scoring=["accuracy", "roc_auc"], refit="roc_auc", cv=3).fit(X, Y)
    assert_array_equal(fold_scores(several, "roc_auc"), fold_scores(SVCCV(scoring="roc_auc", cv=3).fit(X, Y)))
    assert_array_equal(np.isnan(fold_scores(several, "accuracy")), np.isnan(fold_scores(several, "roc_auc")))


@pytest.mark.slow
def test_a_scorer_may_read_probabilities(always_walking):
    search = SVCCV(scoring="neg_log_loss", probability=True, random_state=0, cv=3).fit(X, Y)
    assert -0.3 < search.best_score_ < 0 and search.cv_results_["folds_tried"].min() == 1


def test_a_users_scorer_runs_on_one_thread_and_only_for_the_fits_that_count():
    def calls_with(threads):
        calls = []

        def scorer(model, rows, y):
            calls.append((threading.get_ident(), model.C, model.gamma, len(y)))
            rows[:] = 0 * rows if len(calls) % 2 else rows  # which nothing later may see
            return -abs(np.log10(model.C) - 2)

        assert SVCCV(scoring=scorer, n_threads=threads).fit(X, Y).best_params_["C"] == 100
        return calls

    before = X.copy()
    assert calls_with(4) == calls_with(1) and (before == X).all()


@pytest.mark.parametrize("is_total", [False, True])
def test_the_jackknife_gives_the_standard_error_of_a_mean_or_a_total(is_total):
    """A total's is that of the seven eighths of the rows that are left."""

    def scorer(model, rows, y):
        return (np.sum if is_total else np.mean)(model.predict(rows) == y)

    model, criterion = SVCCV().estimator.fit(*blobs(200)), holdout.Criterion(Scoring(scorer, {}, True, scorer))
    variances, expected = [], []
    for seed in range(1, 61):
        rows, y = blobs(400, seed=seed)
        unscored = holdout.Unscored(holdout.Candidate(model), Call(rows, y, {}), None, 0.0, 0.0)
        variances.append(unscored.scored(criterion).evidence.row_deviation ** 2)
        expected.append(Evidence.of_rows(1.0 * (model.predict(rows) == y), np.ones(400), None).row_deviation ** 2)
    assert np.mean(variances) / (350**2 if is_total else 1) == pytest.approx(np.mean(expected), rel=0.2)


def test_a_fold_that_cannot_be_scored_is_warned_of():
    y = Y * (np.arange(ROWS) >= ROWS // 3)
    with warnings.catch_warnings(record=True, action="always") as caught:
        search = SVCCV(scoring="roc_auc", cv=KFold(3)).fit(X, y)
    assert np.isnan(search.best_score_) and any("non-finite" in str(each.message) for each in caught)
    assert search.cv_results_["folds_tried"][search.best_index_] == 3


def test_an_error_of_the_scorer_leaves_the_search_as_it_was():
    search = SVCCV(scoring=lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        search.fit(X, Y)
    assert vars(search).keys() == search.get_params().keys()


def test_unfinished_fits_are_counted():
    with pytest.warns(ConvergenceWarning, match=r"\d+ of \d+ fits ended before"):
        SVCCV(max_time=1e-6, refit=False).fit(X, Y)


def test_verbose_lists_the_fits_that_count(plain, capsys):
    SVCCV(verbose=2, n_threads=4).fit(X, Y)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "[SVCCV] choosing candidates by duels on 5 folds"
    assert sum(line.startswith("[SVCCV] fold ") for line in lines) == plain.cv_results_["folds_tried"].sum()


@pytest.mark.parametrize(("rows", "threads", "lanes"), [(10_000, 6, 6), (10_001, 8, 2), (10_001, 2, 1), (5000, 64, 8)])
def test_policy_many_rows_get_threads_in_place_of_lanes(rows, threads, lanes):
    assert walk._lane_count(SVCCV().estimator, walk.Team(threads), rows) == lanes
