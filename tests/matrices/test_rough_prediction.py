"""Classes from float32 scores are those of the float64 scores."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from hullgap import SVC, kernels
from hullgap.matrices import rough_scoring
from hullgap.matrices.scoring import KernelSums
from hullgap.models.model import MIN_ROUGH_ROWS
from hullgap.models.pairs import has_sure_winner, winners
from hullgap.native.threads import Team
from tests.judging import DIRT, dirty_rows, kernel_values
from tests.support import blobs


@pytest.fixture(autouse=True)
def small_models_count(monkeypatch):
    monkeypatch.setattr(rough_scoring, "MIN_FLOAT64_WORK", 1e5)


def exact_classes(model, X):
    scores = model.set_params(decision_function_shape="ovo").decision_function(X).reshape(X.shape[0], -1)
    return model.classes_[1 * winners(scores, np.arange(len(model.classes_)))]


def on_the_boundary(model, inside, outside):
    """Return points between these that lie as near to a change of class as float64 allows."""
    first = exact_classes(model, inside)
    for _ in range(45):
        middle = (inside + outside) / 2
        is_same = (exact_classes(model, middle) == first)[:, None]
        inside, outside = np.where(is_same, middle, inside), np.where(is_same, outside, middle)
    return np.vstack([inside, outside])


@pytest.mark.parametrize("classes", [2, 4])
def test_rows_on_the_boundary_are_scored_again(classes, spy):
    X, y = blobs(1200, 20, 3.0, classes)
    model = SVC(C=10).fit(X, y)
    X = np.vstack([X, on_the_boundary(model, X[y == 0][:50], X[y == 1][:50])])
    expected, rough, exact = exact_classes(model, X), spy(KernelSums, "rough"), spy(KernelSums, "__call__")
    assert_array_equal(model.predict(X), expected)
    assert rough[-1][1].shape[0] == len(X) and 50 < exact[0][1].shape[0] < 200


@pytest.mark.parametrize("density", [1.0, 0.1])
@pytest.mark.parametrize("dirt", DIRT)
def test_the_bounds_hold(dirt, density):
    random, kernel = np.random.default_rng(0), kernels.Gaussian(0.02 / density)
    vectors, X = (dirty_rows(dirt, 400, 120, random, density=density)[0] for _ in range(2))
    X[:20] = vectors[np.abs(vectors).max(axis=1).argsort()[-20:]] + 0.01 * (X[:20] != 0)
    coefficients = random.normal(size=(1, 400)) * 10 ** random.uniform(-3, 3, 400)
    sums = KernelSums(kernel, vectors, coefficients, np.array([400]), np.array([[0]]))
    rough, bounds = sums.rough(sp.csr_array(X) if density < 1 else X, Team(2))
    errors = np.abs(rough - kernel_values(kernel, X, vectors) @ coefficients.T)
    assert (np.isinf(bounds) | (errors <= bounds)).all()
    assert dirt != "clean" or bounds.max() < 1e-4 * np.abs(coefficients).sum()


@pytest.mark.parametrize("dirt", DIRT)
def test_dirty_rows_get_the_same_classes(dirt):
    X, y, weights = dirty_rows(dirt, 900, 30, np.random.default_rng(0), classes=3)
    model = SVC(gamma=0.03).fit(X, y, weights)
    X[::40] *= 1e60
    assert_array_equal(model.predict(X), exact_classes(model, X))


@pytest.mark.parametrize(
    ("options", "rows", "classes", "passes"),
    [
        ({}, MIN_ROUGH_ROWS, 2, 2),
        ({}, MIN_ROUGH_ROWS - 1, 2, 0),
        ({}, MIN_ROUGH_ROWS, 20, 0),
        ({"kernel": "poly"}, MIN_ROUGH_ROWS, 2, 0),
        ({"gamma": 1e-4}, MIN_ROUGH_ROWS, 2, 0),
        ({"C": 1e5, "gamma": 0.02}, MIN_ROUGH_ROWS, 2, 1),
    ],
    ids=["enough rows", "too few", "many lines", "no bounds", "a flat kernel", "the pilot is unsure"],
)
def test_rough_scores_are_used_only_where_they_pay(options, rows, classes, passes, spy):
    X, y = blobs(600, 5, 1.0, classes)
    model, rough = SVC(**options).fit(X, y), spy(KernelSums, "rough")
    assert_array_equal(model.predict(X[:rows]), exact_classes(model, X[:rows]))
    assert len(rough) == passes


def test_a_small_model_is_scored_only_in_float64(spy, monkeypatch):
    monkeypatch.undo()
    rough, (X, y) = spy(KernelSums, "rough"), blobs(600, 5)
    assert SVC().fit(X, y).score(X, y) > 0.6 and not rough


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_no_error_within_the_bounds_changes_a_sure_winner(classes):
    random, ranks = np.random.default_rng(0), np.arange(classes)
    scores = random.normal(size=(2000, classes * (classes - 1) // 2))
    errors = 0.3 * random.random(scores.shape)
    is_sure = has_sure_winner(scores, errors, classes)
    assert 0.2 < is_sure.mean() < 0.95
    for _ in range(50):
        moved = scores + errors * random.choice([-1, 1], scores.shape)
        assert_array_equal(winners(moved, ranks)[is_sure], winners(scores, ranks)[is_sure])
