"""Faults that people meet when they train classifiers or check separability, each asserting the right behaviour.

Reference numbers come from an interior-point solver (Clarabel) or from a closed form.
Tests named ``test_policy_*`` assert a design choice, not a mathematical fact or a
documented promise.
"""

import os
import subprocess
import sys
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.multiclass import OneVsRestClassifier

import hullgap
from hullgap import SVC
from tests.support import blobs

STEPS = 10**6  # as max_iter, so that a fit which would never end fails instead


def heavy_tails(n, spread, seed):
    """Log-normal columns, like incomes or counts."""
    y = np.arange(n) % 2
    X = np.random.RandomState(seed).randn(n, 2)
    X[:, 0] += y
    return np.exp(spread * X), y


def objective(model, X, y):
    return 0.5 * (model.coef_**2).sum() + model.C * np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X)).sum()


def dual_objective(model, K):
    a, rows = model.dual_coef_[0], model.support_
    return np.abs(a).sum() - 0.5 * a @ K[np.ix_(rows, rows)] @ a


def peak_megabytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def assert_same_scores(a, b, atol=0.01):
    assert_allclose(a, b, rtol=0, atol=atol, equal_nan=False)


# Probabilities


def test_policy_class_weight_still_acts_with_probabilities():
    """The optimal machine finds 19 of the 20 rare rows. Asking for probabilities must not lose them."""
    y = 1 * (np.arange(400) < 20)
    X = np.random.RandomState(0).randn(400, 2)
    X[:, 0] += 1.5 * y
    model = SVC(gamma=0.5, class_weight="balanced", probability=True, random_state=0).fit(X, y)
    assert model.predict(X[:20]).sum() >= 15


def test_policy_probabilities_do_not_unlearn_separable_rows():
    """Five texts with no word in common. Every score is at least 0.5 on the right side."""
    X, y = np.eye(5), [0, 0, 0, 1, 1]
    assert_array_equal(SVC(kernel="linear", probability=True, random_state=0).fit(X, y).predict(X), y)


@pytest.mark.parametrize("classes", [2, 10])
def test_probability_with_one_row_per_class(classes):
    X, y = np.random.RandomState(0).randn(classes, 16), np.arange(classes)
    model = SVC(kernel="linear", probability=True, random_state=0).fit(X, y)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), y)


@pytest.mark.parametrize("C, gamma", [(1e-6, 1e-5), (1e-6, 1e3), (10, 1e3)])
def test_probabilities_exist_at_the_corners_of_a_grid(C, gamma):
    X, y = blobs(61, classes=3)
    chances = SVC(C=C, gamma=gamma, probability=True, random_state=0).fit(X, y).predict_proba(X)
    assert (chances >= 0).all()
    assert_allclose(chances.sum(axis=1), 1)


# Columns of very different sizes


def test_linear_with_a_map_coordinate_column():
    X, y = blobs()
    X[:, 1] = 4e7 + 1e7 * X[:, 1]
    assert objective(SVC(kernel="linear", max_iter=STEPS).fit(X, y), X, y) == pytest.approx(45.67023, rel=2e-3)


def wild_cell():
    X, y = blobs(shift=2)
    X[:, 1] += y
    X[0, 1] = 999_999_999_999
    return X, y


def test_linear_with_one_missing_value_code():
    X, y = wild_cell()
    assert objective(SVC(kernel="linear", max_iter=STEPS).fit(X, y), X, y) == pytest.approx(27.84524, rel=2e-3)


def test_hard_margin_with_one_large_cell():
    """The first column is the label, so the hulls are 1 apart."""
    X, y = [[0, 1e8], [0, 0], [1, 0], [1, 1]], [0, 0, 1, 1]
    assert_same_scores(SVC(kernel="linear", C=np.inf, max_iter=STEPS).fit(X, y).decision_function(X[1:]), [-1, 1, 1])


def test_unfinished_fit_is_no_worse_than_the_zero_model():
    """w = 0 and b = 0 cost C for each row."""
    X, y = wild_cell()
    assert objective(SVC(kernel="linear", max_iter=STEPS).fit(X, y), X, y) <= 60 * 1.001


def test_duality_gap_covers_the_distance_to_the_optimum():
    X, y = heavy_tails(200, 4, seed=46)
    model = SVC(kernel="linear", C=1000, max_iter=STEPS).fit(X, y)
    assert model.duality_gap_[0] >= 1 - 144316.9 / objective(model, X, y) - 2e-3


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_constant_features_give_the_larger_class(kernel):
    """The variance of many 0.1s is not quite zero in floating point."""
    X = np.full((7, 3), 0.1)
    assert_same_scores(SVC(kernel=kernel).fit(X, [0, 0, 0, 0, 1, 1, 1]).decision_function(X), np.full(7, -1.0))


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_gamma_scale_ignores_the_units(unit):
    X, y = blobs()
    assert_same_scores(
        SVC().fit(unit * X, y).decision_function(unit * X[:5]), [0.99056, -0.44329, 0.36963, 1.0, 0.15137]
    )


# Kernels that are not positive definite, or not on vectors


def test_sigmoid_with_negative_coef0_on_two_rows():
    X, K = np.array([[-1.0], [1.0]]), np.tanh([1 - 0.5, -1 - 0.5])
    model = SVC(kernel="sigmoid", gamma=1.0, coef0=-0.5, C=100).fit(X, [0, 1])
    assert_same_scores(model.dual_coef_[0], np.array([-1, 1]) / (K[0] - K[1]))


@pytest.mark.parametrize("C, least", [(1e3, 17532.85), (1e6, 846089.5)])
def test_precomputed_kernel_with_a_little_noise(C, least):
    """``least`` is the dual objective, on the noisy matrix, of the weights that are optimal without the noise."""
    X, y = blobs(80, shift=2)
    noise = np.random.RandomState(1).randn(80, 80)
    K = np.exp(-0.5 * cdist(X, X, "sqeuclidean")) + 1e-6 * (noise + noise.T)
    assert dual_objective(SVC(kernel="precomputed", C=C, max_iter=5 * STEPS).fit(K, y), K) >= 0.99 * least


@pytest.mark.parametrize("container", [list, pd.Series])
def test_kernel_function_on_strings(container):
    """In letter counts, the nearest rows are (2, 1) and (1, 2)."""

    def kernel(A, B):
        return np.array([[sum(a.count(c) * b.count(c) for c in "xy") for b in B] for a in A], float)

    model = SVC(kernel=kernel, C=100).fit(container(["xxx", "xxy", "xyy", "yyy"]), [0, 0, 1, 1])
    assert_same_scores(model.decision_function(container(["xx", "y"])), [-2, 1])


# Weights


def test_class_weights_with_three_classes():
    X, y = blobs(classes=3)
    model = SVC(gamma=0.5, class_weight={0: 0.2, 1: 8, 2: 1}, decision_function_shape="ovo").fit(X, y)
    assert_same_scores(model.decision_function(X[:1])[0], [-1.00177, -1.06478, 1.45842])
    assert_allclose(X[model.support_], model.support_vectors_)


def test_tiny_weights_join_the_class_means():
    """With classes of one size and every row at its cap, w is the signed sum of the rows."""
    X, y = blobs(shift=3)
    model = SVC(kernel="linear").fit(X, y, sample_weight=np.full(60, 1e-12))
    assert_allclose(model.coef_[0], 1e-12 * (2 * y - 1) @ X, rtol=1e-3)


def test_one_against_rest_wrapper():
    X, y = blobs(90, shift=8, classes=3)
    assert OneVsRestClassifier(SVC(gamma=0.1)).fit(X, 2 - y).score(X, 2 - y) == 1


# Inputs, memory and processes


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category"])
def test_pandas_label_types(dtype):
    X, y = blobs(shift=8)
    frame = pd.DataFrame(X).convert_dtypes()
    assert_array_equal(SVC().fit(frame, pd.Series(y).astype(dtype)).predict(frame), y)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix], ids=["dense", "sparse"])
def test_one_row_scores_as_it_does_in_a_batch(container):
    X, y = blobs(90, 6, classes=3)
    X = container(np.where(np.abs(X) < 0.7, 0, X))
    model = SVC(probability=True, random_state=0).fit(X, y)
    for method in (model.decision_function, model.predict_proba):
        assert_same_scores(np.vstack([method(X[i : i + 1]) for i in range(9)]), method(X)[:9], atol=1e-9)


def test_model_loaded_read_only(tmp_path):
    X, y = blobs(90, classes=3)
    model = SVC().fit(X, y)
    joblib.dump(model, tmp_path / "model")
    assert_array_equal(joblib.load(tmp_path / "model", mmap_mode="r").predict(X), model.predict(X))


@pytest.mark.filterwarnings("ignore:The model has learned little")
def test_predict_memory_with_many_classes():
    """The answer is 2,100 labels. The bound is the default cache_size."""
    X, y = blobs(300, 4, classes=150)
    model = SVC().fit(X, y)
    model.predict(X[:2])
    assert peak_megabytes(lambda: model.predict(np.tile(X, (7, 1)))) < 200


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_fit_memory_with_hashed_features(kernel):
    """The data are 20 numbers. The bound is the default cache_size."""
    columns = np.random.RandomState(0).randint(2**24, size=20)
    S = sp.csr_matrix((np.ones(20), columns, np.arange(21)), shape=(20, 2**24))
    assert peak_megabytes(lambda: SVC(kernel=kernel).fit(S, np.arange(20) % 2)) < 200


@pytest.mark.skipif(os.name != "posix", reason="forks")
def test_fit_in_a_forked_child_after_a_threaded_fit():
    code = """
import os, signal, numpy as np, hullgap as svm
X, y = np.random.RandomState(0).randn(3000, 10), np.arange(3000) % 2
svm.SVC().fit(X, y).predict(X)
if not (child := os.fork()):
    signal.alarm(200)
    svm.SVC().fit(X, y).predict(X)
    os._exit(0)
raise SystemExit(os.waitpid(child, 0)[1] != 0)
"""
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"OMP_NUM_THREADS": "2"}, timeout=280, check=True)


# Separability


def with_a_rare_flag():
    """Overlapping classes, and a flag that is set in rows 1, 3 and 5, all of class 1."""
    X, y = blobs(120, 1)
    return pd.DataFrame({"x": X[:, 0], "flag": np.isin(np.arange(120), [1, 3, 5])}), y


@pytest.mark.parametrize("extra", ["none", "read_depth", "constant_and_copy"])
def test_rare_flag_is_named(extra):
    X, y = with_a_rare_flag()
    depth = np.random.RandomState(1).randint(10**6, 10**8, 120)
    X = X.assign(**{"none": {}, "read_depth": {"depth": depth}, "constant_and_copy": {"one": 1.0, "again": X.x}}[extra])
    pair = hullgap.check(X, y).pairs[0]
    assert (pair.verdict, pair.columns, pair.separated_rows) == ("touching", ["flag"], [1, 3, 5])


def test_one_of_three_classes_is_separated():
    X, y = blobs(90, shift=0.5, classes=3)
    X[y == 0, 1] += 20
    assert [pair.verdict for pair in hullgap.check(X, y).pairs] == ["separable", "separable", "overlapping"]


def test_few_rows_are_called_out():
    pair = hullgap.check(*blobs(8, 500, shift=0)).pairs[0]
    assert pair.verdict == "separable" and any("few rows" in note.lower() for note in pair.notes)


TIED = np.array([[1, 9], [3, 7], [4, 6], [0, 0], [10, 10]]), [0, 1, 0, 0, 1]  # the first three lie on a + b = 10


def test_sum_of_two_columns_separates_but_for_ties():
    pair = hullgap.check(*TIED).pairs[0]
    assert (pair.verdict, pair.separated_rows) == ("touching", [3, 4])
