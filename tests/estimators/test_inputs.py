"""Faults that users of SVM libraries meet in practice, each asserting the right behaviour.

Reference numbers come from an interior-point solver (Clarabel) or from a closed form.
Tests named ``test_policy_*`` assert a design choice, not a mathematical fact or a
documented promise.
"""

import io
import os
import pickle
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_svmlight_file
from sklearn.exceptions import ConvergenceWarning

from hullgap import SVC, NuSVC
from hullgap.matrices.scoring import KernelSums
from tests.support import blobs, dense

MAX_STEPS = 200_000  # where scikit-learn takes many millions


def guarded_fit(model, X, y):
    assert model.fit(X, y).n_iter_.max() <= MAX_STEPS
    return model


def hinge(model, X, y):
    return np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X)).sum()


def objective(model, X, y):
    return 0.5 * (model.coef_**2).sum() + model.C * hinge(model, X, y)


def unit(v):
    return np.ravel(v) / np.linalg.norm(v)


def assert_same_scores(a, b, atol=0.01):
    assert_allclose(a, b, rtol=0, atol=atol, equal_nan=False)


# Fits that never end


def test_unscaled_column_linear():
    X, y = blobs()
    X[:, 1] *= 1e4
    model = guarded_fit(SVC(kernel="linear"), X, y)
    assert objective(model, X, y) == pytest.approx(45.670230, rel=2e-3)


def test_quartic_kernel_on_one_feature():
    X, y = blobs(40, 1)
    model = guarded_fit(SVC(kernel="poly", degree=4, gamma=1.0, coef0=1.0, C=100), 4 * X, y)
    assert hinge(model, 4 * X, y) == pytest.approx(33.8804, rel=5e-3)


def test_linear_kernel_on_many_rows():
    X, y = blobs(40_000, 10)
    model = guarded_fit(SVC(kernel="linear"), X, y)
    w, b = model.coef_[0], model.intercept_[0]
    value = 0.5 * w @ w + np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)).sum()
    assert value == pytest.approx(27986.920, rel=2e-3)


def test_nu_probability_with_near_duplicates():
    X = np.random.RandomState(0).rand(8, 5)
    X[:2] = X[2:4] + 1e-4
    model = NuSVC(nu=0.3, kernel="poly", coef0=8.0, gamma=0.2, probability=True, random_state=0)
    assert np.isfinite(guarded_fit(model, X, np.arange(8) % 2).predict_proba(X)).all()


def test_max_iter_is_reported():
    X, y = blobs(1500, 5)
    with pytest.warns(ConvergenceWarning):
        model = SVC(C=100, max_iter=1).fit(X, y)
    assert model.fit_status_ == 1


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_a_long_fit():
    """The signal is sent during the third turn. It must be heard before the next, and no turn may be long."""
    code = """
import signal, sys, numpy as np, hullgap as svm
from hullgap import costs
from hullgap.solvers.dual.blocks.driver import Decomposition
signal.signal(signal.SIGINT, signal.default_int_handler)
X, y = np.random.RandomState(0).randn(30_000, 10), np.arange(30_000) % 2
turn, works = Decomposition._turn, []
def watched(blocks):
    if len(blocks.dual()) == len(y):
        works.append(blocks.work)
        if len(works) == 3:
            print(flush=True)
        if len(works) == 4:
            sys.stdin.read()  # until the signal has been sent
    return turn(blocks)
Decomposition._turn = watched
try:
    svm.SVC(C=1e3).fit(X, y)
except KeyboardInterrupt:
    assert len(works) in (3, 4) and np.diff(works).max() < costs.WORK_PER_SECOND, works
    raise SystemExit(7)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            child.stdin.close()
            assert child.wait() == 7
        finally:
            child.kill()


# Hard margin


def test_hard_margin_width_is_the_hull_distance():
    X, y = blobs(80, 5, shift=7)
    model = guarded_fit(SVC(kernel="linear", C=np.inf), X, y)
    assert 2 / np.linalg.norm(model.coef_) == pytest.approx(3.5029248, rel=2e-3)


def test_hard_margin_refuses_overlapping_classes():
    with pytest.raises(ValueError, match=r"(?i)separa|overlap|intersect"):
        guarded_fit(SVC(kernel="linear", C=np.inf), *blobs())


def test_hard_margin_refuses_touching_classes():
    X, y = np.array([[-2.0], [1.0], [1.0], [3.0]]), np.array([0, 0, 1, 1])
    with pytest.raises(ValueError, match=r"(?i)separa|overlap|intersect|touch"):
        guarded_fit(SVC(kernel="linear", C=np.inf), X, y)


# Precision


def test_rbf_ignores_a_timestamp_sized_offset():
    X, y = blobs()
    far = guarded_fit(SVC(gamma=0.5), X + 1.7e9, y)
    near = SVC(gamma=0.5).fit(X, y)
    assert_same_scores(far.decision_function(X + 1.7e9), near.decision_function(X))


def test_large_C_with_small_gamma():
    X, y = blobs()
    model = guarded_fit(SVC(C=1e7, gamma=1e-4), X, y)
    expected = [1.19303, 0.44293, 0.81132, 1.09244, 0.27652]
    assert_same_scores(model.decision_function(X[:5]), expected, atol=0.05)


# NuSVC


def test_policy_infeasible_nu_names_the_limit():
    X, y = blobs(50)[0], np.repeat([0, 1], [44, 6])
    with pytest.raises(ValueError, match=r"(?s)(?=.*infeasible).*0\.24"):  # 2 * 6 / 50
        NuSVC(nu=0.5).fit(X, y)


def test_policy_infeasible_nu_is_found_before_any_kernel_call():
    def kernel(A, B):
        pytest.fail("the kernel was evaluated")

    with pytest.raises(ValueError, match="infeasible"):
        NuSVC(nu=0.5, kernel=kernel).fit(blobs(50)[0], np.repeat([0, 1], [44, 6]))


def test_largest_feasible_nu_joins_the_class_means():
    X, y = blobs()
    model = NuSVC(nu=1.0, kernel="linear").fit(X, y)
    assert np.isfinite(model.intercept_).all()
    assert_same_scores(unit(model.coef_), unit(X[y == 1].mean(0) - X[y == 0].mean(0)))


def test_too_small_nu_is_not_silent():
    """Below nu = 0.7555 these reduced hulls intersect, so the optimum is w = 0."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises((ValueError, Warning), match=r"(?i)\bnu\b"):
            NuSVC(nu=0.3, kernel="linear").fit(*blobs())


def test_nu_ignores_the_row_order():
    """The reduced hulls are 0.00116 apart: close, but the optimal w is unique and not zero."""
    X, y = blobs(200, shift=0.5)
    order = np.random.RandomState(1).permutation(200)
    a, b = (NuSVC(nu=0.3, gamma=2.0).fit(X[i], y[i]).predict(X) for i in (slice(None), order))
    assert np.mean(a != b) <= 0.02


def test_policy_nu_class_weight_acts_or_warns():
    X, y = blobs(shift=2)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        weighted = NuSVC(class_weight={0: 1, 1: 2}).fit(X, y).decision_function(X)
    change = np.abs(weighted - NuSVC().fit(X, y).decision_function(X)).max()
    assert change > 0.05 or any("class_weight" in str(w.message) for w in caught)


# Sample weights


def test_support_indexes_the_original_rows_with_zero_weights():
    X, y = blobs()
    model = SVC().fit(X, y, sample_weight=1.0 * (np.arange(60) >= 10))
    assert_allclose(X[model.support_], model.support_vectors_)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix], ids=["dense", "sparse"])
def test_one_of_three_classes_has_zero_weight(container):
    X, y = blobs(90, shift=6, classes=3)
    model = SVC(gamma=0.1).fit(container(X), y, sample_weight=1.0 * (y > 0))
    assert_array_equal(model.predict(container(X[y > 0])), y[y > 0])
    assert model.decision_function(container(X)).shape[0] == 90


def weighted_and_repeated(**params):
    X, y = blobs()
    counts = 1 + 3 * (X[:, 0] > 1.5)
    weighted = SVC(**params).fit(X, y, sample_weight=counts)
    repeated = SVC(**params).fit(X.repeat(counts, axis=0), y.repeat(counts))
    return weighted.decision_function(X), repeated.decision_function(X)


def test_weights_equal_repetition():
    assert_same_scores(*weighted_and_repeated(gamma=0.5))


def test_policy_weights_equal_repetition_with_gamma_scale():
    assert_same_scores(*weighted_and_repeated(gamma="scale"))


def test_policy_weights_equal_repetition_with_balanced_classes():
    assert_same_scores(*weighted_and_repeated(gamma=0.5, class_weight="balanced"))


def test_all_zero_weights_are_refused():
    with pytest.raises(ValueError, match=r"(?i)weight"):
        SVC().fit(*blobs(), sample_weight=np.zeros(60))


def test_nan_weight_is_refused():
    with pytest.raises(ValueError, match=r"(?i)nan|finite"):
        SVC().fit(*blobs(), sample_weight=np.r_[np.nan, np.ones(59)])


# Probabilities


def test_probability_columns_follow_sorted_classes():
    X, y = blobs(shift=6)
    labels = np.array(["pear", "apple"])[y]
    model = SVC(probability=True, random_state=0).fit(X, labels)
    assert_array_equal(model.classes_, ["apple", "pear"])
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], labels)


def test_seeded_probabilities_repeat_across_threads():
    X, y = blobs(500)

    def fit(_):
        return SVC(probability=True, random_state=0).fit(X, y).predict_proba(X)

    expected = fit(None)
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(fit, range(6)):
            assert_same_scores(result, expected, atol=1e-6)


def test_policy_probability_is_not_deprecated():
    with warnings.catch_warnings():
        warnings.simplefilter("error", FutureWarning)
        SVC(probability=True, random_state=0).fit(*blobs())


def test_works_inside_calibrated_classifier():
    X, y = blobs(90, shift=6, classes=3)
    assert CalibratedClassifierCV(SVC(), ensemble=False).fit(X, y).score(X, y) > 0.95


# Scores and prediction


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


def test_scores_survive_pickling():
    X, y = blobs(90, classes=3)
    model = SVC().fit(X, y)
    restored = pickle.loads(pickle.dumps(model))
    assert_allclose(restored.decision_function(X), model.decision_function(X))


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


def test_verbose_is_per_model(capfd):
    for verbose in (False, True, False):
        SVC(verbose=verbose).fit(*blobs())
        assert bool("".join(capfd.readouterr())) == verbose


# Sparse input


def sparse_blobs():
    X, y = blobs(60, 6)
    X[np.abs(X) < 0.7] = 0
    return sp.csr_matrix(X), y


def assert_matches_dense(S, y):
    X = dense(S)
    assert_same_scores(SVC().fit(S, y).decision_function(S), SVC().fit(X, y).decision_function(X))


def test_sparse_equals_dense():
    assert_matches_dense(*sparse_blobs())


def test_sparse_with_int64_indices():
    S, y = sparse_blobs()
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    assert_matches_dense(S, y)


def test_matrix_straight_from_a_libsvm_file():
    text = b"+1 1:2 3:1\n+1 1:3\n-1 2:2\n-1 2:3 3:1\n"
    assert_matches_dense(*load_svmlight_file(io.BytesIO(text)))


def test_sparse_read_only_and_unsorted():
    S, y = sparse_blobs()
    S = sp.csr_matrix((S.data, 5 - S.indices, S.indptr), shape=S.shape)
    for part in (S.data, S.indices, S.indptr):
        part.flags.writeable = False
    assert_matches_dense(S, y)


def test_policy_dense_model_accepts_sparse_queries():
    S, y = sparse_blobs()
    model = SVC().fit(dense(S), y)
    assert_same_scores(model.decision_function(S), model.decision_function(dense(S)), atol=1e-6)
