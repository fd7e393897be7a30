"""`LinearSVC` on many classes, which train together, beside each class trained alone and beside scikit-learn."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from hullgap import LinearSVC
from hullgap.solvers.primal.linear import schedule, together
from hullgap.solvers.primal.linear.schedule import LinearMethod
from tests.judging import dirty_rows
from tests.linear_judging import forcing, least_objective, objective_at

CLASSES = together.MIN_CLASSES


def embeddings(count=900, width=300, classes=CLASSES):
    random = np.random.default_rng(0)
    y = np.arange(count) % classes
    X = random.normal(size=(count, width)) + 0.4 * random.normal(size=(classes, width))[y]
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


def objectives(model, X, y, weights=None):
    """Of each class against the rest."""
    signs = np.where(model.classes_[:, None] == y, 1.0, -1.0)
    losses = np.maximum(1 - signs * model.decision_function(X).T, 0) ** (1 + (model.loss == "squared_hinge"))
    penalties = (np.square(model.coef_).sum(axis=1) + np.square(model.intercept_ / model.intercept_scaling)) / 2
    return penalties + model.C * losses @ (np.ones(len(y)) if weights is None else weights)


@pytest.mark.parametrize(
    ("change", "is_together"),
    [
        ("none", True),
        ("fewer classes", False),
        ("sparse", False),
        ("narrow", False),
        ("l1", False),
        ("few steps", False),
    ],
)
def test_many_classes_of_wide_dense_rows_train_together(change, is_together, spy):
    X, y = embeddings(900, 20 if change == "narrow" else 300, CLASSES - (change == "fewer classes"))
    runs = spy(together.Together, "run")
    model = LinearSVC(penalty="l1" if change == "l1" else "l2")
    model.set_params(max_iter=2 * together.MIN_PASSES - (change == "few steps") if change != "l1" else 1000)
    model.fit(sp.csr_array(X) if change == "sparse" else X, y)
    assert bool(runs) == is_together and model.fit_status_ == 0


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize(
    "options", [{}, {"C": 10, "class_weight": {0: 5}}, {"fit_intercept": False}, {"intercept_scaling": 0.3}], ids=str
)
def test_the_planes_are_scikit_learns(loss, options):
    X, y = embeddings()
    ours = LinearSVC(loss=loss, **options).fit(X, y)
    theirs = svm.LinearSVC(loss=loss, tol=1e-8, max_iter=10**5, dual=True, **options).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)


@pytest.mark.parametrize("max_iter", [2, 10**5])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("dirt", ["clean", "code", "duplicated", "weighted"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_each_class_has_a_true_gap(dirt, loss, max_iter, monkeypatch, spy):
    monkeypatch.setattr(together, "MIN_ENTRANTS", 4)
    monkeypatch.setattr(together, "MIN_PASSES", 1)
    X, y, weights = dirty_rows(dirt, 96, 4, np.random.default_rng(3), 0.5, CLASSES)
    model, runs = (
        LinearSVC(loss=loss, C=0.1, max_iter=max_iter if dirt != "code" else 50),
        spy(together.Together, "run"),
    )
    with forcing(LinearMethod.COORDINATES):
        model.fit(X, y, weights)
    assert runs and model.n_iter_ <= model.max_iter and model.fit_status_ == (model.duality_gap_ > model.tol).any()
    assert model.fit_status_ == (max_iter == 2 or dirt == "code")
    for own in (0, 3):
        reached = objective_at(model, np.r_[model.coef_[own], model.intercept_[own]], X, 1 * (y == own), weights)
        least = least_objective(model, X, 1 * (y == own), weights)
        assert reached * (1 - model.duality_gap_[own]) <= least * (1 + 1e-9)


def test_a_class_that_descent_cannot_finish_goes_on_with_newton(spy):
    X, y = embeddings()
    X[:, :3] = 1000 * X[:, :3] + 50
    runs, alone, newtons = (
        spy(together.Together, "run"),
        spy(schedule, "descend_by_coordinates"),
        spy(schedule, "Newton"),
    )
    model = LinearSVC().fit(X, y)
    assert runs and newtons and not alone and model.fit_status_ == 0
    with forcing(LinearMethod.NEWTON):
        assert_allclose(objectives(model, X, y), objectives(LinearSVC().fit(X, y), X, y), rtol=model.tol)


def test_no_result_depends_on_the_threads_and_little_on_the_memory(spy, monkeypatch):
    X, y = embeddings(1100, 300, 20)
    one, three = (LinearSVC(n_threads=threads, random_state=0).fit(X, y) for threads in (1, 3))
    assert_array_equal(one.coef_, three.coef_)
    groups = spy(together.Together, "_run_group")
    monkeypatch.setattr(together, "_BYTES_PER_SCORE", 2**30)
    assert_allclose(LinearSVC(random_state=0).fit(X, y).coef_, one.coef_, atol=1e-3)
    assert [len(classes) for _, classes, _ in groups[:3]] == [8, 8, 4]


@pytest.mark.parametrize(("C", "most_rounds"), [(1e-4, 2), (10, 8)])
def test_a_working_set_that_keeps_all_its_rows_grows_at_once(C, most_rounds, spy):
    X, y = embeddings(4000)
    products = spy(together.Together, "_scores")
    assert LinearSVC(C=C, fit_intercept=False).fit(X, y).fit_status_ == 0
    assert most_rounds // 2 <= len(products) <= most_rounds


def test_a_warm_start_goes_on_from_the_last_fit():
    X, y = embeddings()
    model = LinearSVC(loss="hinge", warm_start=True).fit(X, y)
    first = model.n_iter_
    assert model.fit(X, y).n_iter_ < first and model.fit_status_ == 0
    cold = LinearSVC(loss="hinge", C=3).fit(X, y)
    assert_allclose(objectives(model.set_params(C=3).fit(X, y), X, y), objectives(cold, X, y), rtol=2 * model.tol)


def test_a_time_limit_leaves_every_class_a_useful_plane(ticking_clock):
    X, y = embeddings()
    ticking_clock(1.0)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = LinearSVC(C=10, max_time=60, n_threads=1).fit(X, y)
    assert model.coef_.any(axis=1).all() and model.score(X, y) > 0.9
