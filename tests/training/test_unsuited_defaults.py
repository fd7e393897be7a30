"""scikit-learn's defaults on data that is not standardised: its numbers, and a warning with the cure."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import datasets, svm

import hullgap
from tests.support import scores_of

REGRESSORS = pytest.mark.parametrize("kind", [hullgap.SVR, hullgap.NuSVR, hullgap.LandmarkSVR, hullgap.LinearSVR])
MACHINES = pytest.mark.parametrize("kind", [hullgap.SVC, hullgap.LandmarkSVC, hullgap.SVR, hullgap.LandmarkSVR])


def line(count=300, width=4):
    random = np.random.default_rng(0)
    X = random.normal(size=(count, width))
    return X, X[:, -1] + 0.1 * random.normal(size=count)


@pytest.mark.parametrize("kind", [hullgap.SVR, hullgap.LandmarkSVR])
@pytest.mark.parametrize("has_code", [False, True])
def test_a_tube_about_as_wide_as_the_targets(kind, has_code):
    X, y = line()
    y[0] += 1e6 * has_code
    with pytest.warns(UserWarning, match="Lower epsilon"):
        kind().fit(X, 0.06 * y)
    assert kind().fit(X, 0.08 * y).score(X[1:], 0.08 * y[1:]) > 0.5


@REGRESSORS
def test_a_C_far_too_small_for_the_targets_units(kind):
    X, y = line()
    with pytest.warns(UserWarning, match=r"nearly constant\. C=1 is far too small.*try C=.e\+04"):
        assert kind().fit(X, 5e4 * y).score(X, 5e4 * y) < 0.05
    assert kind(C=3e4).fit(X, 5e4 * y).score(X, 5e4 * y) > 0.9


@REGRESSORS
def test_weights_that_sum_to_one_make_C_as_small(kind):
    X, y = line()
    with pytest.warns(UserWarning, match="times weights of about"):
        kind().fit(X, y, np.full(len(y), 0.01 / len(y)))


@REGRESSORS
def test_no_warning_of_a_small_C_that_was_chosen_or_of_large_targets_that_are_fitted(kind):
    X, y = line(3000, 1)
    assert kind(C=1e-5).fit(X, y).score(X, y) < 0.1 < 0.8 < kind().fit(X, 30 * y).score(X, 30 * y)


@MACHINES
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize("dirt", ["column", "two columns", "constant column", "cell"])
def test_a_gamma_that_one_column_or_cell_rules(kind, dirt, form):
    X, y = line()
    y = y > 0 if "SVC" in kind.__name__ else y
    assert kind().fit(X, y).score(X, y) > 0.9
    if dirt == "cell":
        X[5, 1] = 999_999
    else:
        X[:, 1] = 2024 if dirt == "constant column" else 4e4 + 1e4 * X[:, 1]
        X[:, 0] *= 5e3 if dirt == "two columns" else 1
    with pytest.warns(UserWarning, match=r"nearly constant\. gamma='scale'.*column 1 reaches.*StandardScaler"):
        kind().fit(form(X), y)


def test_the_numbers_stay_those_of_scikit_learn_and_the_column_is_named():
    X, y = line()
    frame = pd.DataFrame(X * [1, 1e4, 1, 1], columns=["age", "income", "a", "b"])
    with pytest.warns(UserWarning, match="column 'income'"):
        model = hullgap.SVR(tol=1e-6).fit(frame, y)
    assert_allclose(scores_of(model, frame), svm.SVR(tol=1e-6).fit(frame, y).predict(frame), atol=1e-3)


@MACHINES
def test_no_warning_where_the_large_column_decides_or_gamma_was_chosen(kind):
    X, y = line()
    y = y > 0 if "SVC" in kind.__name__ else y
    assert kind().fit(X * [1, 1, 1, 1e4], y).score(X * [1, 1, 1, 1e4], y) > 0.9
    assert kind(gamma=1e-9).fit(X * [1e4, 1, 1, 1], y).score(X * [1e4, 1, 1, 1], y) < 0.6


@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_breast_cancer, datasets.load_digits])
def test_no_warning_on_raw_tables_that_are_learned(load):
    assert hullgap.SVC().fit(*load(return_X_y=True)).score(*load(return_X_y=True)) > 0.9


def test_a_search_is_silent_about_candidates_that_do_not_suit():
    X, y = line()
    assert hullgap.GridSearchCV(hullgap.SVR(), {"C": [1, 1e5]}, cv=2).fit(X, 5e4 * y).best_params_ == {"C": 1e5}
