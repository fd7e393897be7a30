"""Other libraries, and scikit-learn's own models, in a process that has called `patch_sklearn`."""

import importlib
import pickle
import sys

import pytest
import sklearn.svm

import hullgap
from hullgap.estimators.patching import SHARED, their_class
from tests.support import blobs, python

TO_ONNX = """
import numpy as np, onnxruntime, sklearn.svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import _classes

X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
y = X.argmax(axis=1)

def outputs(model):
    results = onnxruntime.InferenceSession(skl2onnx.to_onnx(model, X).SerializeToString()).run(None, {"X": X})
    return [np.array([list(row.values()) for row in each]) if isinstance(each, list) else each for each in results]

for name in hullgap.estimators.patching.SHARED:
    model = getattr(sklearn.svm, name)().fit(X, y)
    assert type(model) is getattr(hullgap, name)
    converted = outputs(model.to_sklearn())
    np.testing.assert_allclose(converted[0].ravel(), model.predict(X), atol=1e-4)
    for ours, theirs in zip(outputs(model), converted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)  # ours sums in float64
for module in (sklearn.svm, _classes):
    model = OneVsRestClassifier(module.LinearSVC()).fit(X, y)
    np.testing.assert_array_equal(outputs(model)[0], model.predict(X))
    model = module.LinearSVC().fit(X, y)
    np.testing.assert_allclose(outputs(model)[1], model.decision_function(X), atol=1e-4)
    model = CalibratedClassifierCV(module.LinearSVC()).fit(X, y)
    np.testing.assert_allclose(outputs(model)[1], model.predict_proba(X), atol=1e-4)
"""


@pytest.fixture
def patched():
    finders = list(sys.meta_path)
    hullgap.patch_sklearn()
    yield
    hullgap.unpatch_sklearn()
    assert sys.meta_path == finders


@pytest.mark.slow
@pytest.mark.parametrize(
    "start", ["hullgap.patch_sklearn(); import skl2onnx", "import skl2onnx; hullgap.patch_sklearn()"]
)
def test_our_models_and_scikit_learns_both_go_to_onnx(start):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("skl2onnx", exc_type=ImportError)
    python(f"import hullgap; {start}\n{TO_ONNX}")


@pytest.mark.slow
def test_skops_still_trusts_a_converted_model():
    pytest.importorskip("skops")
    python("""
        import hullgap
        hullgap.patch_sklearn()
        import skops.io
        model = hullgap.SVC().fit([[0], [1]], [0, 1])
        assert skops.io.loads(skops.io.dumps(model.to_sklearn())).predict([[1]]) == [1]
    """)


@pytest.mark.slow
def test_intelex_imports_and_fits():
    if not importlib.util.find_spec("sklearnex"):
        pytest.skip("needs scikit-learn-intelex")
    python("""
        import hullgap
        hullgap.patch_sklearn()
        import sklearn.svm, sklearnex.cluster, sklearnex.svm
        assert sklearnex.svm.SVC().fit([[0], [1]], [0, 1]).predict([[1]]) == [1] and sklearn.svm.SVC is hullgap.SVC
    """)


def test_only_a_library_that_extends_them_imports_the_originals(patched, tmp_path, monkeypatch):
    (tmp_path / "sklearnex").mkdir()
    for name in ("sklearnex/__init__.py", "sklearnex/later.py", "users_script.py"):
        (tmp_path / name).write_text("from sklearn.svm import SVC\n")
    (tmp_path / "sklearnex/broken.py").write_text("raise KeyError\n")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        assert importlib.import_module("sklearnex.later").SVC is their_class("SVC")
        with pytest.raises(KeyError):
            importlib.import_module("sklearnex.broken")
        assert importlib.import_module("users_script").SVC is hullgap.SVC
    finally:
        for name in ("sklearnex", "sklearnex.later", "users_script"):
            sys.modules.pop(name, None)


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_subclasses_and_scikit_learns_own_models_work(name, patched):
    base = getattr(sklearn.svm, name)
    subclass = type("Own", (base,), {"_parameter_constraints": {**base._parameter_constraints, "tol": [int]}})
    X, y = blobs(40, 2, 6.0)
    assert type(subclass().fit(X, y).to_sklearn()) is their_class(name)
    with pytest.raises(ValueError, match="'tol' parameter"):
        subclass()._validate_params()
    theirs = pickle.loads(pickle.dumps(their_class(name)(max_iter=10**5).fit(X, y)))
    assert type(theirs) is their_class(name) and type(hullgap.from_sklearn(theirs)) is base


def test_conversion_sees_past_another_librarys_patch(monkeypatch):
    original = sklearn.svm.SVC
    monkeypatch.setattr(sklearn.svm, "SVC", type("SVC", (original,), {}))
    assert type(hullgap.from_sklearn(original().fit(*blobs())).to_sklearn()) is original
