"""Prediction: what it votes for, and the memory that it takes."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import svm

import hullgap
from hullgap import SVC, HullClassifier, NuSVC
from hullgap.matrices.scoring import KernelSums
from hullgap.models.coupling import class_probabilities
from hullgap.models.planes import FactoredPlanes
from tests.support import assert_same_scores, blobs, peak_megabytes


def clusters(classes, width, queries):
    """Three training rows of each class, their labels, and other rows."""
    random = np.random.default_rng(0)
    centres, y = 3 * random.normal(size=(classes, width)), np.arange(3 * classes) % classes
    return centres[y] + random.normal(size=(len(y), width)), y, 3 * random.normal(size=(queries, width))


def rare_class():
    y = 1 * (np.arange(400) < 20)
    X = np.random.RandomState(0).randn(400, 2)
    X[:, 0] += 1.5 * y
    return X, y


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("break_ties", [False, True])
def test_probabilities_do_not_change_the_vote(kind, break_ties):
    X, y = rare_class()
    y[-30:] = 2
    options = {"class_weight": "balanced", "break_ties": break_ties, "random_state": 0}
    options |= {"nu": 0.8} if kind is NuSVC else {}
    model = kind(probability=True, **options).fit(X, y)
    assert_array_equal(model.predict(X), kind(**options).fit(X, y).predict(X))
    assert (model.predict(X) != model.predict_proba(X).argmax(axis=1)).any()


def test_the_command_line_votes_beside_its_probabilities(cli):
    X, y = rare_class()
    table = pd.DataFrame(X, columns=["a", "b"])
    options = {"class_weight": "balanced", "tol": 1e-6}
    hullgap.save(SVC(probability=True, random_state=0, **options).fit(table, y), "model")
    table.to_csv("rows.csv", index=False)
    assert cli("predict", "model", "rows.csv", "--probabilities", "-o", "out.csv").status == 0
    out = pd.read_csv("out.csv")
    assert_array_equal(out["prediction"], svm.SVC(**options).fit(X, y).predict(X))
    assert (out["probability 1"][out["prediction"] == 1] < 0.5).any()


@pytest.mark.parametrize("classes", [3, 40, 70])
@pytest.mark.parametrize(("kernel", "width"), [("rbf", 5), ("linear", 5), ("linear", 100), ("precomputed", 5)])
def test_chunks_agree_with_scikit_learn(classes, kernel, width):
    X, y, queries = clusters(classes, width, 150)
    if kernel == "precomputed":
        X, queries = X @ X.T, queries @ X.T
    options = {"kernel": kernel, "tol": 1e-8, "C": 0.1}
    ours, theirs = SVC(**options).fit(X, y).set_params(cache_size=1), svm.SVC(**options).fit(X, y)
    for changes in ({}, {"break_ties": True}):
        assert_array_equal(ours.set_params(**changes).predict(queries), theirs.set_params(**changes).predict(queries))
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        expected = theirs.decision_function(queries)
        assert_allclose(ours.decision_function(queries), expected, atol=1e-3)
        assert_allclose(ours.decision_function(queries[:1]), expected[:1], atol=1e-3)
        assert_allclose(ours.decision_function(sp.csr_array(queries)), expected, atol=1e-3)


def test_many_large_classes_score_alike_in_a_batch_and_alone():
    random = np.random.default_rng(0)
    X, y, queries = random.normal(size=(1400, 3)), np.arange(1400) % 70, random.normal(size=(20, 3))
    options = {"tol": 1e-8, "decision_function_shape": "ovo"}
    model, expected = SVC(**options).fit(X, y), svm.SVC(**options).fit(X, y).decision_function(queries)
    assert_allclose(model.decision_function(queries), expected, atol=1e-3)
    assert_allclose(model.decision_function(queries[:1]), model.decision_function(queries)[:1], atol=1e-12)


def test_a_kernel_function_gets_its_list_in_chunks():
    X, y, queries = clusters(30, 4, 200)
    model = SVC(kernel=lambda left, right: np.array(left) @ np.array(right).T, cache_size=1, tol=1e-8)
    expected = svm.SVC(kernel="linear", tol=1e-8).fit(X, y).predict(queries)
    assert_array_equal(model.fit(X.tolist(), y).predict(queries.tolist()), expected)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("classes", [20, 70])
def test_prediction_stays_within_the_cache(kernel, classes):
    """All the pair scores at once would take 8 MB."""
    X, y, queries = clusters(classes, 4, 2**21 // classes**2)
    model = SVC(kernel=kernel, probability=True, random_state=0).fit(X, y).set_params(cache_size=3)
    result = 8 * len(queries) * classes / 2**20
    for method in (model.predict, model.decision_function, model.predict_proba):
        method(queries[:1])
        assert peak_megabytes(lambda method=method: method(queries)) < 3 + result


def test_probabilities_are_fitted_alike_in_chunks():
    X, y, _ = clusters(50, 4, 0)
    whole, chunked = (SVC(probability=True, random_state=0, cache_size=size).fit(X, y) for size in (200, 1))
    assert_allclose(chunked.probA_, whole.probA_, rtol=1e-6)


@pytest.mark.parametrize("classes", [3, 32, 33, 60])
@pytest.mark.parametrize("noise", [0.0, 1.0, 1e4])
def test_coupling_minimises_the_disagreement_of_the_pairs(classes, noise):
    random = np.random.default_rng(0)
    pairs = np.array(list(itertools.combinations(range(classes), 2)))
    strengths = random.normal(size=(3, classes))
    scores = strengths[:, pairs[:, 0]] - strengths[:, pairs[:, 1]] + noise * random.normal(size=(3, len(pairs)))
    found = class_probabilities(scores, np.tile([-1.0, 0.0], (len(pairs), 1)), classes)
    for wins, probabilities in zip(expit(scores).clip(1e-7, 1 - 1e-7), found, strict=True):
        residuals = (1 - wins[:, None]) * np.eye(classes)[pairs[:, 0]] - wins[:, None] * np.eye(classes)[pairs[:, 1]]
        rest = np.linalg.lstsq(residuals[:, 1:] - residuals[:, :1], -residuals[:, 0])[0]
        assert_allclose(probabilities, [1 - rest.sum(), *rest], atol=1e-10)


def test_factored_planes_keep_the_weights_that_the_support_vectors_do_not_give():
    random = np.random.default_rng(0)
    vectors, queries = 100 + random.normal(size=(2, 6, 20))
    coefficients = sp.csr_array(np.eye(6)[:5] - np.eye(6)[1:])
    weights = coefficients @ vectors
    weights[3, 7] += 1e-7
    planes = FactoredPlanes(weights, coefficients, vectors)
    assert 1 <= planes.exception_count < 5
    assert_allclose(planes(queries), queries @ weights.T, rtol=0, atol=1e-10)


def test_boundary_distance_in_chunks(monkeypatch):
    X, y, queries = clusters(12, 3, 8000)
    model = HullClassifier().fit(X, y)
    monkeypatch.setattr("hullgap.estimators.options.DEFAULT_MEMORY", 2**20)
    assert peak_megabytes(lambda: model.boundary_distance(queries)) < 1.2
    scores = queries @ model.coef_.T + model.intercept_
    distances = np.abs(scores) / np.linalg.norm(model.coef_, axis=1)
    pairs = np.array(list(itertools.combinations(range(12), 2)))
    winners = np.where(scores > 0, *pairs.T)
    for label in range(12):
        is_own = (pairs == label).any(axis=1)
        distances[np.ix_((winners[:, is_own] == label).all(axis=1), ~is_own)] = np.inf
    assert_allclose(model.boundary_distance(queries), distances.min(axis=1), atol=1e-10)


@pytest.mark.parametrize("rows", [[[np.nan, 1.0]], [[1.0, 1.0, 1.0]], np.zeros((0, 2))])
def test_a_few_sparse_rows_are_still_checked(rows):
    model = SVC().fit(*rare_class())
    with pytest.raises(ValueError, match=r"NaN|features|sample"):
        model.predict(sp.csr_array(np.array(rows)))


def test_polynomial_weights_can_be_read_from_the_attributes():
    X, y = blobs()
    model = SVC(kernel="poly", degree=2, gamma=0.5, coef0=1.0).fit(X, y)
    a, S = model.dual_coef_[0], model.support_vectors_
    assert_array_equal(a > 0, y[model.support_] == 1)
    linear, quadratic = a @ S, 0.25 * (S.T * a) @ S
    by_hand = model.intercept_ + a.sum() + X @ linear + ((X @ quadratic) * X).sum(axis=1)
    assert_same_scores(model.decision_function(X), by_hand, atol=1e-6)


def test_break_ties_makes_predict_the_argmax():
    X, y = blobs(120, shift=0.3, classes=4)
    grid = 2 * np.random.RandomState(1).randn(2000, 2)
    model = SVC(break_ties=True).fit(X, y)
    scores = model.decision_function(grid)
    votes = np.sort(scores.round(), axis=1)
    assert (votes[:, -1] == votes[:, -2]).any()
    assert_array_equal(model.predict(grid), scores.argmax(axis=1))


def test_linear_predict_ignores_the_support_vectors(monkeypatch):
    queries, model = blobs(10_000, 20)[0], SVC(kernel="linear", C=0.01).fit(*blobs(1500, 20, 0))
    monkeypatch.setattr(KernelSums, "__call__", lambda *_: pytest.fail("kernel values were computed"))
    assert_allclose(model.decision_function(queries), queries @ model.coef_[0] + model.intercept_, atol=1e-12)


def test_policy_callable_kernel_sees_only_support_vectors_at_predict():
    widths = []

    def kernel(A, B):
        widths.append(len(B))
        return A @ B.T

    X, y = blobs(200, shift=5)
    model = SVC(kernel=kernel).fit(X, y)
    widths.clear()
    model.predict(X[:3])
    assert max(widths) <= len(model.support_)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix], ids=["dense", "sparse"])
def test_one_row_scores_as_it_does_in_a_batch(container):
    X, y = blobs(90, 6, classes=3)
    X = container(np.where(np.abs(X) < 0.7, 0, X))
    model = SVC(probability=True, random_state=0).fit(X, y)
    for method in (model.decision_function, model.predict_proba):
        assert_same_scores(np.vstack([method(X[i : i + 1]) for i in range(9)]), method(X)[:9], atol=1e-9)


@pytest.mark.filterwarnings("ignore:The model has learned little")
def test_predict_memory_with_many_classes():
    """The answer is 2,100 labels. The bound is the default cache_size."""
    X, y = blobs(300, 4, classes=150)
    model = SVC().fit(X, y)
    model.predict(X[:2])
    assert peak_megabytes(lambda: model.predict(np.tile(X, (7, 1)))) < 200


def test_predict_needs_little_memory_for_many_classes():
    random = np.random.default_rng(0)
    y = np.repeat(np.arange(100), 3)
    model, queries = hullgap.SVC().fit(random.normal(size=(300, 4)), y), random.normal(size=(8000, 4))
    tracemalloc.start()
    model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    assert peak < 200


@pytest.mark.parametrize(("copies", "terms"), [(63, 252), (64, 4)])
def test_many_identical_support_vectors_are_summed_as_one(copies, terms):
    X, y = np.repeat([[0.0], [1.0], [0.2], [1.2]], copies, axis=0), np.repeat([0, 0, 1, 1], copies)
    ours, theirs = (module.SVC(C=1e-3).fit(X, y) for module in (hullgap, svm))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-6)
    assert len(ours._model._kernel_sums.terms.sources) == terms
