"""The p-values of `OneClassSVM`, and the command line's marks."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.preprocessing import scale

import hullgap
from hullgap import OneClassSVM, kernels
from hullgap.training import own_help

SELF_SUPPORT = "ignore:predict counts these training rows"


def usual(count, width=4, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width))


def with_far_row(count, width=4, seed=0):
    X = usual(count, width, seed)
    X[7, 0] = 50
    return scale(X)


@pytest.fixture(params=["refits", "spans"])
def method(request, monkeypatch):
    monkeypatch.setattr(own_help, "_MAX_REFITS", 10**6 if request.param == "refits" else 0)
    return request.param


@pytest.mark.parametrize("seed", range(6))
def test_a_far_row_that_holds_itself_on_the_boundary_is_named_and_has_the_least_p_value(seed, method):
    X = with_far_row(100 + 20 * seed, 4 + seed, seed)
    with pytest.warns(UserWarning, match=r"their own term: .*7.*training_p_values_"):
        model = OneClassSVM(nu=0.05).fit(X)
    assert model.predict(X)[7] == 1
    assert model.training_p_values_[7] <= 0.02 and model.p_values(X)[7] == model.training_p_values_[7]
    assert np.count_nonzero(model.training_p_values_ <= 0.05) == len(X) // 20


def test_usual_rows_get_no_warning():
    assert OneClassSVM(nu=0.05).fit(usual(300)).fit_status_ == 0


@pytest.mark.filterwarnings(SELF_SUPPORT)
@pytest.mark.parametrize(
    ("count", "width", "options"),
    [
        (100, 2, {"nu": 0.05}),
        (200, 30, {"nu": 0.05}),
        (300, 4, {"nu": 0.5}),
        (300, 4, {"nu": 0.1, "gamma": 2}),
        (300, 4, {"nu": 0.05, "gamma": 1e-3}),
        (200, 3, {"nu": 0.1, "kernel": "linear"}),
    ],
)
def test_about_the_share_nu_of_usual_new_rows_are_false_alarms(count, width, options):
    fits = (OneClassSVM(**options).fit(5 + usual(count, width, seed)) for seed in range(12))
    alarms = np.mean([model.p_values(5 + usual(500, width, 99)) <= model.nu for model in fits])
    assert 0.7 * options["nu"] < alarms < 1.3 * options["nu"]


@pytest.mark.filterwarnings(SELF_SUPPORT)
@pytest.mark.parametrize("options", [{"gamma": 0.2}, {"gamma": 1e-3}, {"kernel": "linear"}])
def test_the_scores_are_those_of_scikit_learn_without_each_row(options, method):
    X, options = 3 + usual(80, 6), options | {"nu": 0.2, "tol": 1e-9}
    expected = np.array(
        [svm.OneClassSVM(**options).fit(np.delete(X, row, 0)).score_samples(X[[row]])[0] for row in range(80)]
    ) * (80 / 79)
    model = OneClassSVM(**options).fit(X)
    scores, support = model._fit_record.own_help().scores, model.support_
    if method == "refits":
        assert_allclose(scores[support], expected[support], atol=1e-3 * np.ptp(expected))
    assert np.corrcoef(scores, expected)[0, 1] > 0.98


@pytest.mark.parametrize(("count", "nu", "refits"), [(300, 0.05, True), (300, 0.3, False), (5000, 0.008, False)])
@pytest.mark.filterwarnings(SELF_SUPPORT)
def test_few_support_vectors_are_left_out_in_turn_and_only_when_asked(count, nu, refits, spy):
    solves = spy(own_help, "solve_problem")
    model = OneClassSVM(nu=nu).fit(usual(count, 2))
    assert not solves and len(model.training_p_values_) == count and bool(solves) == refits


@pytest.mark.filterwarnings(SELF_SUPPORT)
def test_some_of_many_free_support_vectors_give_no_more_false_alarms(monkeypatch):
    X, new = usual(400, 8), usual(3000, 8, 1)
    whole = OneClassSVM(nu=0.1, gamma=0.4).fit(X).p_values(new)
    monkeypatch.setattr(own_help, "_MAX_FREE_VECTORS", 40)
    partial = OneClassSVM(nu=0.1, gamma=0.4).fit(X).p_values(new)
    assert 0 < (partial <= 0.1).mean() <= (whole <= 0.1).mean()


@pytest.mark.filterwarnings(SELF_SUPPORT)
@pytest.mark.parametrize("form", ["sparse", "precomputed", "function"])
def test_every_form_of_kernel_gives_the_same_p_values(form, method):
    X, new, kernel = with_far_row(100), usual(50, seed=1), kernels.Gaussian(0.25)
    expected = OneClassSVM(kernel=kernel, nu=0.1, tol=1e-9).fit(X)
    own, rows, queries = {
        "sparse": (kernel, sp.csr_array(X), sp.csr_array(new)),
        "precomputed": ("precomputed", kernel(X, X), kernel(new, X)),
        "function": (lambda A, B: kernel(A, B), X, new),
    }[form]
    model = OneClassSVM(kernel=own, nu=0.1, tol=1e-9).fit(rows)
    assert_allclose(model.training_p_values_, expected.training_p_values_, atol=0.011)
    assert_allclose(model.p_values(queries), expected.p_values(new), atol=0.011)


@pytest.mark.filterwarnings(SELF_SUPPORT)
def test_a_weight_is_so_many_copies_which_do_not_help_each_other(method):
    X, copies, new = with_far_row(120), (np.arange(120) + 1) % 3, usual(50, seed=1)
    weighted = OneClassSVM(nu=0.05, tol=1e-9).fit(X, sample_weight=copies)
    repeated = OneClassSVM(nu=0.05, tol=1e-9).fit(X.repeat(copies, axis=0))
    assert_allclose(weighted.training_p_values_.repeat(copies), repeated.training_p_values_)
    assert_allclose(weighted.training_p_values_[copies == 0], repeated.p_values(X[copies == 0]))
    assert_allclose(weighted.p_values(new), repeated.p_values(new))
    assert copies[7] == 2 and weighted.training_p_values_[7] <= 0.05


@pytest.mark.filterwarnings(SELF_SUPPORT)
@pytest.mark.parametrize(("width", "gamma"), [(10, 1.0), (10, 2.0), (20, 0.5)])
def test_a_narrow_kernel_still_ranks_a_far_row_last(width, gamma):
    model = OneClassSVM(nu=0.05, gamma=gamma).fit(usual(200, width))
    assert model.p_values(np.full((1, width), 1e6)) == 1 / 201
    assert 0.02 < (model.p_values(usual(1000, width, 1)) <= 0.05).mean() < 0.08


@pytest.mark.filterwarnings(SELF_SUPPORT)
@pytest.mark.parametrize("form", [np.float32, lambda X: X.round(6), lambda X: sp.csr_array(X.astype(np.float32))])
def test_a_rounded_training_row_is_known_and_its_neighbour_is_not(form):
    X = usual(150, 6)
    X[0] += 50
    model = OneClassSVM(nu=0.05, gamma=0.2).fit(X)
    assert_array_equal(model.p_values(form(X))[model.support_], model.training_p_values_[model.support_])
    assert model.training_p_values_[0] == 1 / 150 < model.p_values(form(X[:1] + 0.01))


def test_among_counts_the_rare_and_the_unseen_category_are_outliers(method):
    rows = np.eye(6)[np.repeat(np.arange(5), [300, 300, 200, 200, 1])]
    model = OneClassSVM(nu=0.05).fit(rows)
    assert (model.p_values(np.eye(6)) <= 0.05).tolist() == [False] * 4 + [True] * 2


def test_the_p_values_are_stored_and_do_not_follow_the_callers_rows(tmp_path):
    X, new = usual(200), usual(20, seed=1)
    expected = OneClassSVM(nu=0.1).fit(X).p_values(new)
    model = OneClassSVM(nu=0.1).fit(X)
    X[:] = 0
    hullgap.save(model, tmp_path / "model")
    for copy in (model, hullgap.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.p_values(new), expected)
        assert_array_equal(copy.training_p_values_, model.training_p_values_)


def test_a_model_from_elsewhere_says_that_it_has_none(cli):
    model = hullgap.from_sklearn(svm.OneClassSVM().fit(usual(50)))
    assert not hasattr(model, "training_p_values_")
    with pytest.raises(hullgap.InputError, match="Fit it again"):
        model.p_values(usual(5))
    hullgap.save(model, "model")
    pd.DataFrame(usual(5)).to_csv("rows.csv", index=False, header=False)
    assert "no p-values" in cli("predict", "model", "rows.csv").err


@pytest.mark.parametrize("seed", range(3))
def test_the_command_line_marks_the_far_row_and_about_nu_of_new_ones(seed, cli):
    X = usual(150, seed=seed)
    X[7, 0] = 50
    for name, rows in (("rows.csv", X), ("new.csv", usual(2000, seed=9))):
        pd.DataFrame(rows, columns=list("abcd")).to_csv(name, index=False)
    trained = cli("train", "rows.csv", "--task", "outliers", "--cv", "-o", "model", "--json")
    assert "own term" not in trained.err and 0.01 < trained.json["cv_outlier_share"] < 0.1
    marked = cli("predict", "model", "rows.csv", "--scores", "--json").json
    assert marked["predictions"]["prediction"][7] == -1 and marked["outliers"] == 7
    assert_array_equal(
        np.array(marked["predictions"]["p-value"]) <= 0.05, np.array(marked["predictions"]["prediction"]) < 0
    )
    assert 0.015 < cli("predict", "model", "new.csv", "--json").json["outliers"] / 2000 < 0.1


def test_too_few_rows_for_nu_are_said_aloud(cli):
    pd.DataFrame(usual(12), columns=list("abcd")).to_csv("rows.csv", index=False)
    assert "Raise --nu" in cli("train", "rows.csv", "--task", "outliers").err
