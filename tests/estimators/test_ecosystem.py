"""Standing in for ``sklearn.svm``, and models on their way to and from it, to ONNX and to skops."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.pipeline import make_pipeline

import hullgap
from hullgap import kernels
from hullgap.estimators.patching import SHARED
from tests.support import blobs, dense

pytestmark = pytest.mark.filterwarnings("ignore:.*(`probability` parameter|Attribute `prob[AB]_`):FutureWarning")
METHODS = ("decision_function", "predict", "score_samples", "predict_proba")
CONTAINERS = {"dense": np.asarray, "sparse": sp.csr_array, "frame": lambda X: pd.DataFrame(X, columns=list("abc"))}
KERNEL_MACHINES = [name for name in SHARED if not name.startswith("Linear")]
MODELS = [(name, {"kernel": kernel}) for name in KERNEL_MACHINES for kernel in ("linear", "poly", "rbf")]
MODELS += [("LinearSVC", {}), ("LinearSVC", {"fit_intercept": False}), ("LinearSVR", {"max_iter": 10**5})]
MODELS += [("SVC", {"kernel": "sigmoid", "gamma": 0.01, "decision_function_shape": "ovo"}), ("SVR", {"epsilon": 0.9})]
MODELS += [(name, {"probability": True, "break_ties": True}) for name in ("SVC", "NuSVC")]


def fitted(model, classes=3, container=np.asarray):
    """Returns the model, and rows that it has not seen."""
    X, y = blobs(150, 3, 2.5, classes)
    X = (X + 1).clip(0)
    labels = np.array(list("cadb"))[y[:90]] if is_classifier(model) else y[:90] + X[:90, 1]
    return model.fit(container(X[:90]), labels), container(X[90:])


def assert_same_results(first, second, X):
    for method in METHODS:
        assert hasattr(first, method) == hasattr(second, method)
        if hasattr(first, method):
            found, expected = getattr(first, method)(X), getattr(second, method)(X)
            if expected.dtype.kind == "f":  # LIBSVM couples the pairs' probabilities only to 0.005
                assert_allclose(found, expected, atol=5e-3 if method == "predict_proba" else 1e-6, err_msg=method)
            else:
                assert_array_equal(found, expected)


def test_the_module_has_every_name():
    assert sorted(hullgap.svm.__all__) == sorted(sklearn.svm.__all__)
    assert all(getattr(hullgap.svm, name) is getattr(hullgap, name) for name in SHARED)
    X, y = blobs()
    least = hullgap.svm.l1_min_c(X, y)
    assert [hullgap.LinearSVC("l1", C=least * factor).fit(X, y).coef_.any() for factor in (0.99, 1.01)] == [False, True]


def test_patching_can_be_repeated_and_undone():
    originals = {name: getattr(sklearn.svm, name) for name in SHARED}
    content = pickle.dumps(fitted(sklearn.svm.SVC())[0])
    try:
        hullgap.patch_sklearn()
        hullgap.patch_sklearn()
        assert all(getattr(sklearn.svm, name) is getattr(hullgap, name) for name in SHARED)
        model, theirs = fitted(sklearn.svm.SVC())[0], pickle.loads(content)
        assert type(model.to_sklearn()) is type(theirs) is originals["SVC"]
        assert type(hullgap.from_sklearn(theirs)) is hullgap.SVC and hullgap.from_sklearn(model) is model
    finally:
        hullgap.unpatch_sklearn()
    hullgap.unpatch_sklearn()
    assert {name: getattr(sklearn.svm, name) for name in SHARED} == originals


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("name", "options"), MODELS, ids=str)
@pytest.mark.filterwarnings("ignore:The intercept is penalised")
def test_both_ways_keep_the_scores(name, options, classes, container, tmp_path):
    ours, X = fitted(getattr(hullgap, name)(**options), classes, CONTAINERS[container])
    converted = ours.to_sklearn()
    assert_same_results(pickle.loads(pickle.dumps(converted)), ours, X)
    assert_same_results(hullgap.from_sklearn(converted), ours, X)

    theirs, _ = fitted(getattr(sklearn.svm, name)(**options), classes, CONTAINERS[container])
    assert type(converted) is type(theirs) and vars(converted).keys() >= vars(theirs).keys()
    assert converted.get_params() == theirs.get_params()
    hullgap.save(hullgap.from_sklearn(theirs), tmp_path / "model")
    assert_same_results(hullgap.load(tmp_path / "model"), theirs, X)
    for attribute in ("support_", "n_support_", "dual_coef_", "intercept_", "coef_"):
        if hasattr(theirs, attribute):
            assert_allclose(dense(getattr(converted, attribute)), dense(getattr(ours, attribute)), atol=1e-6)


@pytest.mark.parametrize("name", KERNEL_MACHINES)
def test_kernel_functions_and_precomputed_kernels(name):
    (X, y), rows = blobs(60, 3, 2.0, 3), blobs(20, 3, seed=1)[0]
    for kernel, data, queries in (
        (laplacian_kernel, X, rows),
        ("precomputed", laplacian_kernel(X), laplacian_kernel(rows, X)),
    ):
        ours, theirs = (getattr(module, name)(kernel=kernel).fit(data, y) for module in (hullgap, sklearn.svm))
        assert_same_results(ours.to_sklearn(), ours, queries)
        assert_same_results(hullgap.from_sklearn(theirs), theirs, queries)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("container", ["dense", "sparse"])
@pytest.mark.parametrize(
    "model",
    [
        hullgap.SVC(kernel=kernels.Polynomial(2, gamma=0.3, coef0=2)),
        hullgap.LandmarkSVC(gamma=0.05, n_landmarks=20, probability=True),
        hullgap.LandmarkSVR(gamma=0.05, n_landmarks=20),
        hullgap.HullClassifier(),
        hullgap.SVR(epsilon=99),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The targets span")
def test_so_do_the_other_models_that_it_can_express(model, classes, container):
    ours, X = fitted(clone(model), classes, CONTAINERS[container])
    assert_same_results(ours.to_sklearn(), ours, X)


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("container", ["dense", "sparse"])
@pytest.mark.parametrize("name", SHARED)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_older_pickle_converts_whenever_scikit_learn_predicts_with_it(name, container, classes, tmp_path):
    """Attributes and parameters are taken away in turn, for as long as scikit-learn's predictions stand."""
    old, X = fitted(getattr(sklearn.svm, name)(), classes, CONTAINERS[container])
    expected, whole = old.predict(X), set(vars(old))
    for attribute in sorted(whole):
        older = copy.copy(old)
        delattr(older, attribute)
        try:
            older.predict(X)
        except (AttributeError, TypeError):
            continue
        old = older
        hullgap.save(ours := hullgap.from_sklearn(old), tmp_path / "model")
        for model in (hullgap.load(tmp_path / "model"), pickle.loads(pickle.dumps(ours)), ours.to_sklearn()):
            assert model.predict(X).tolist() == pytest.approx(expected.tolist())
    assert {"n_iter_", "n_features_in_", "max_iter"} <= whole - set(vars(old))


def test_older_names_and_defaults_convert(tmp_path):
    old, X = fitted(sklearn.svm.LinearSVC())
    hullgap.save(hullgap.from_sklearn(old.set_params(dual="warn")), tmp_path / "model")
    assert_same_results(hullgap.load(tmp_path / "model"), old, X)
    old, X = fitted(sklearn.svm.SVC(probability=True))
    expected = old.predict_proba(X)
    vars(old).update(probA_=vars(old).pop("_probA"), probB_=vars(old).pop("_probB"))
    assert_allclose(hullgap.from_sklearn(old).predict_proba(X), expected, atol=5e-3)


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_a_model_with_fewer_machines_than_classes_is_refused(name):
    theirs, _ = fitted(getattr(sklearn.svm, name)())
    theirs.classes_ = np.array(list("abcd"))
    with pytest.raises(hullgap.InputError, match="a class had no weight"):
        hullgap.from_sklearn(theirs)


def test_it_is_the_fitted_kernel_that_is_converted_and_nothing_is_shared():
    ours, X = fitted(hullgap.SVC(kernel="poly", degree=2))
    expected = ours.decision_function(X)
    theirs = ours.set_params(kernel="rbf", degree=5).to_sklearn()
    assert_allclose(theirs.decision_function(X), expected)
    theirs.support_vectors_[:], theirs._dual_coef_[:] = 0, 0
    assert_array_equal(ours.decision_function(X), expected)


def test_what_cannot_be_converted_is_refused_with_the_reason(tmp_path):
    X, y = blobs(90, 3, 1.0, 3)
    hullgap.save(hullgap.SVC().fit(X, y), path := tmp_path / "model", format="libsvm")
    path.write_text(path.read_text().replace("label 0 1 2", "label 2 0 1"))
    wide = sp.csr_array((X[:, 0], np.arange(90) % 2 * 2**33, np.arange(91)), (90, 2**34))
    for model, words in (
        (hullgap.SVC(kernel=kernels.Laplacian()).fit(X, y), "no kernel like Laplacian"),
        (hullgap.HullClassifier(norm=1).fit(X, y), "Only the norm 2"),
        (hullgap.SVC(kernel="linear").fit(X + 1e9, y), "Centre and scale"),
        (hullgap.SVC(gamma=1.0).fit(wide, y), "32 bits"),
        (hullgap.load(path), "tied vote"),
    ):
        with pytest.raises(hullgap.InputError, match=words):
            model.to_sklearn()
    with pytest.raises(hullgap.InputError, match="convert the last step"):
        hullgap.from_sklearn(make_pipeline(sklearn.svm.SVC()))
    for convert in (hullgap.SVC().to_sklearn, lambda: hullgap.from_sklearn(sklearn.svm.LinearSVC())):
        with pytest.raises(NotFittedError):
            convert()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [*(getattr(hullgap, name)() for name in SHARED), hullgap.SVC(probability=True), hullgap.LandmarkSVC(gamma=0.05)],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:The intercept", "ignore::DeprecationWarning", "ignore::FutureWarning")
def test_on_to_onnx(model, classes):
    onnxruntime = pytest.importorskip("onnxruntime")
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)  # it lags behind a new scikit-learn
    ours, X = fitted(clone(model), classes)
    theirs = ours.to_sklearn()
    options = {"zipmap": False} if hasattr(model, "break_ties") else None
    graph = skl2onnx.to_onnx(theirs, X := X.astype(np.float32), options=options, target_opset={"": 17, "ai.onnx.ml": 3})
    predicted, *scores = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})
    if not scores:
        assert_allclose(predicted.ravel(), ours.predict(X), atol=1e-4)
    elif hasattr(model, "predict_proba"):
        assert_allclose(scores[0], ours.predict_proba(X), atol=5e-3)
    else:
        assert_array_equal(predicted.ravel(), ours.predict(X))


@pytest.mark.parametrize("container", ["dense", "sparse"])
@pytest.mark.parametrize(
    "model",
    [*(getattr(hullgap, name)() for name in SHARED), hullgap.LandmarkSVC(), hullgap.SVCCV(Cs=[1], cv=2)],
    ids=str,
)
def test_skops_needs_to_trust_only_public_classes(model, container):
    skops = pytest.importorskip("skops.io")
    ours, X = fitted(clone(model), container=CONTAINERS[container])
    content = skops.dumps(ours)
    untrusted = skops.get_untrusted_types(data=content)
    public = {f"hullgap.{name}" for name in hullgap.__all__} | {f"hullgap.kernels.{name}" for name in kernels.__all__}
    assert untrusted and set(untrusted) <= public | {"scipy.sparse._csr.csr_array"}
    assert_same_results(skops.loads(content, trusted=untrusted), ours, X)


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="this scikit-learn has no such setting")
@pytest.mark.parametrize("interface", ["sparray", "spmatrix"])
def test_sparse_results_follow_the_setting(interface):
    with sklearn.config_context(sparse_interface=interface), warnings.catch_warnings():
        warnings.simplefilter("error" if interface == "sparray" else "ignore")
        model, _ = fitted(hullgap.SVC(kernel="linear"), container=sp.csr_array)
        results = [model.support_vectors_, model.dual_coef_, model.coef_, model.to_sklearn().support_vectors_]
        results.append(fitted(hullgap.LinearSVR())[0].sparsify().coef_)
    assert [isinstance(result, sp.sparray) for result in results] == [interface == "sparray"] * 5
