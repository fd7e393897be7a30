"""The same scores, attributes and errors as scikit-learn's estimators."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import hullgap
from hullgap import SVC, NuSVC, kernels
from tests.support import NAMED_KERNELS, blobs


def both(name, X, y, weights=None, **options):
    options = {"tol": 1e-7, "decision_function_shape": "ovo"} | options
    return [getattr(module, name)(**options).fit(X, y, sample_weight=weights) for module in (hullgap, svm)]


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", NAMED_KERNELS)
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_scores_and_attributes_agree(name, kernel, classes, weighted):
    X, y = blobs(160, 4, 2.0, classes)
    X -= X.mean(axis=0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighted else None
    options = NAMED_KERNELS[kernel] | ({"class_weight": {0: 2.0}} if weighted and name == "SVC" else {})
    X = kernels.Gaussian(0.3)(X) if kernel == "precomputed" else X
    ours, theirs = both(name, X, np.array(list("dcba"))[y] if not weighted else y, weights, **options)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for attribute in ("classes_", "class_weight_", "support_", "n_support_", "support_vectors_", "shape_fit_"):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute), strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-3)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=0.02 * np.abs(theirs.dual_coef_).max())
    assert (ours.n_iter_.shape, ours.n_iter_.dtype, ours.fit_status_) == (theirs.n_iter_.shape, np.int32, 0)
    assert np.isnan(ours.duality_gap_).all() if kernel == "sigmoid" else ours.duality_gap_.max() <= 1e-6


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_block_solver_agrees_at_the_default_tolerance(name, sparse):
    X, y = blobs(5000, 30, 2.0)
    X = sp.csr_matrix(X * (np.abs(X) > 1.3)) if sparse else X
    ours, theirs = both(name, X, y, tol=1e-3)
    assert_allclose(ours.decision_function(X[:500]), theirs.decision_function(X[:500]), atol=1e-2)
    assert ours._gamma == pytest.approx(theirs._gamma) and ours.duality_gap_[0] <= 1e-2


def test_scores_against_the_rest_and_linear_weights():
    X, y = load_iris(return_X_y=True)
    ours, theirs = both("SVC", X, y, kernel="linear", decision_function_shape="ovr")
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert not hasattr(SVC().fit(X, y), "coef_")


def test_a_sparse_fit_has_sparse_attributes():
    X, y = load_iris(return_X_y=True)
    model = SVC(kernel="linear").fit(sp.csr_array(X), y)
    assert all(isinstance(part, sp.csr_matrix) for part in (model.coef_, model.dual_coef_, model.support_vectors_))


def test_frames_keep_their_column_names():
    X, y = blobs()
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = SVC().fit(frame, pd.Series(y).map({0: "no", 1: "yes"}).astype("category"))
    assert model.feature_names_in_.tolist() == ["a", "b"] and set(model.predict(frame)) == {"no", "yes"}
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[["b", "a"]])


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_parameters_and_defaults_are_a_superset(name):
    theirs = getattr(svm, name)().get_params()
    assert getattr(hullgap, name)().get_params().items() >= (theirs | {"probability": False}).items()
    assert not hasattr(getattr(hullgap, name)(**theirs).fit(*blobs(shift=3)), "predict_proba")


def test_probabilities_are_calibrated_and_rise_with_the_score():
    (X, y), (queries, _) = blobs(1500, 1, 2.0), blobs(500, 1, 2.0, seed=1)
    model = SVC(kernel="linear", probability=True, random_state=0).fit(X, y)
    probabilities = model.predict_proba(queries)[:, 1]
    assert_allclose(probabilities, 1 / (1 + np.exp(2 - 2 * queries[:, 0])), atol=0.05)
    for seed in range(10):  # with no signal, held-out scores tend to point the wrong way
        X, y = blobs(20, 5, 0.0, seed=seed)
        model = SVC(probability=True, random_state=0).fit(X, y)
        assert (np.diff(model.predict_proba(X)[np.argsort(model.decision_function(X)), 1]) >= 0).all()


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (SVC(C=0), "'C'"),
        (SVC(C="1"), "'C'"),
        (NuSVC(nu=1.5), "'nu'"),
        (SVC(kernel="gauss"), "'rbf'"),
        (SVC(gamma=-1), "'gamma'"),
        (SVC(tol=0), "'tol'"),
        (SVC(device="gpu"), "'cuda'"),
        (SVC(n_threads=0), "'n_threads'"),
        (SVC(max_time=-1), "'max_time'"),
        (SVC(class_weight={5: 1}), "class_weight"),
        (SVC(kernel=kernels.Vovk(), gamma=2), "kernel__gamma"),
        (SVC(kernel="precomputed"), "square"),
    ],
)
def test_bad_parameters_are_named(model, words):
    with pytest.raises(ValueError, match=words):
        model.fit(*blobs())


@pytest.mark.parametrize(
    ("X", "y", "words"),
    [
        ([[0], [np.nan]], [0, 1], "NaN"),
        ([[0], [np.inf]], [0, 1], "infinity"),
        ([[0], [1]], [1, 1], "two classes"),
        (np.zeros((0, 2)), [], "0 sample"),
        ([[0], [1]], [0, 1, 1], "inconsistent"),
        ([[0], [1]], [0, np.nan], "no label"),
    ],
)
def test_bad_data_is_named_and_leaves_the_model_whole(X, y, words):
    model = SVC().fit(*blobs())
    before = model.decision_function(blobs()[0])
    with pytest.raises(ValueError, match=words):
        model.fit(X, y)
    assert_array_equal(model.decision_function(blobs()[0]), before)


def _infeasible(estimator):
    return {"check_class_weight_classifiers": "its weights make nu infeasible"} if isinstance(estimator, NuSVC) else {}


# The data of the sample-weight checks allow no nu above 0.353.
@pytest.mark.sweep(every=3)
@parametrize_with_checks(
    [
        SVC(),
        SVC(kernel="linear"),
        SVC(kernel="precomputed"),
        NuSVC(nu=0.3),
        hullgap.SVR(),
        hullgap.SVR(kernel="precomputed"),
        hullgap.NuSVR(),
        hullgap.QuantileSVR(),
        hullgap.OneClassSVM(),
        hullgap.LinearSVC(),
        hullgap.LinearSVC(loss="hinge"),
        hullgap.LinearSVR(),
        hullgap.LandmarkSVC(),
        hullgap.LandmarkSVR(),
        hullgap.HullClassifier(),
        hullgap.FeatureMap(kernels.Polynomial(2)),
        hullgap.MercerMap(kernels.Gaussian(0.5)),
        hullgap.UnitBallScaler(),
    ],
    expected_failed_checks=_infeasible,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator, check):
    check(clone(estimator))


def test_works_inside_calibrated_classifier():
    X, y = blobs(90, shift=6, classes=3)
    assert CalibratedClassifierCV(SVC(), ensemble=False).fit(X, y).score(X, y) > 0.95


def test_one_against_rest_wrapper():
    X, y = blobs(90, shift=8, classes=3)
    assert OneVsRestClassifier(SVC(gamma=0.1)).fit(X, 2 - y).score(X, 2 - y) == 1
