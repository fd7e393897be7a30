"""Our estimators wherever skl2onnx meets them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingRegressor, StackingClassifier, VotingClassifier
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap import SVC, SVR, InputError, LinearSVC
from hullgap.storage.scikit_learn import SHARED
from tests.onnx.support import people, run
from tests.support import blobs, python

skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)  # it lags behind a new scikit-learn
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")


def outputs(model, X, **options):
    results = run(skl2onnx.to_onnx(model, X[:1], **options), X).values()
    return [np.array([list(row.values()) for row in each]) if isinstance(each, list) else each for each in results]


def innermost(model):
    model = getattr(model, "best_estimator_", model)
    return innermost(model[-1]) if hasattr(model, "steps") else model


def fitted(model, classes, dtype=np.float32):
    X, y = blobs(90, 3, classes=classes)
    return clone(model).fit(X := X.astype(dtype), y), X + dtype(0.01)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", [*(getattr(hullgap, name)() for name in SHARED), SVC(probability=True)], ids=str)
def test_outputs_are_those_of_scikit_learns_class(model, classes):
    ours, X = fitted(model, classes)
    converted = ours.to_sklearn()
    if hasattr(ours, "probability"):
        converted.probability = ours.probability  # skl2onnx takes its default, "deprecated", for True
    found, expected = (run(skl2onnx.to_onnx(each, X), X) for each in (ours, converted))
    assert list(found) == list(expected)
    for own, theirs in zip(outputs(ours, X), outputs(converted, X), strict=True):
        assert own.shape == theirs.shape and own.dtype == theirs.dtype
        assert_allclose(own, theirs, atol=5e-3 if hasattr(ours, "predict_proba") else 1e-4)  # LIBSVM couples roughly


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        SVC(kernel="laplacian", probability=True),
        hullgap.LandmarkSVC(n_landmarks=20),
        hullgap.HullClassifier(nu=0.9),
        hullgap.QuantileSVR(),
        hullgap.OneClassSVM(kernel="laplacian"),
        make_pipeline(StandardScaler(), PCA(), hullgap.UnitBallScaler(), SVC()),
        make_pipeline(StandardScaler(), hullgap.SVCCV(Cs=[1, 10], cv=2)),
        hullgap.SVRCV(Cs=[1], cv=2),
        hullgap.GridSearchCV(SVC(probability=True), {"C": [1, 10]}, cv=2),
        hullgap.GridSearchCV(make_pipeline(StandardScaler(), LinearSVC()), {"linearsvc__C": [1, 10]}, cv=2),
        model_selection.GridSearchCV(SVC(), {"C": [1, 10]}, cv=2),
        model_selection.GridSearchCV(make_pipeline(StandardScaler(), SVR()), {"svr__C": [1, 10]}, cv=2),
        CalibratedClassifierCV(SVC(kernel="laplacian"), cv=2),
        CalibratedClassifierCV(SVC(probability=True), ensemble=False, cv=2),
        CalibratedClassifierCV(LinearSVC(), cv=2),
        CalibratedClassifierCV(hullgap.SVCCV(Cs=[1], cv=2), cv=2),
        CalibratedClassifierCV(make_pipeline(StandardScaler(), SVC()), cv=2),
        CalibratedClassifierCV(make_pipeline(StandardScaler(), SVC(probability=True)), cv=2),
        VotingClassifier(
            [("a", SVC(probability=True)), ("b", SVC(probability=True, C=9))], voting="soft", flatten_transform=False
        ),
        StackingClassifier([("a", SVC(probability=True))], cv=2),
        BaggingRegressor(SVR(), n_estimators=2, random_state=0),
    ],
    ids=lambda model: " ".join(str(model).split())[:70],
)
def test_alone_and_inside_others(model, classes):
    model, X = fitted(model, classes)
    is_raw = is_classifier(model) and not hasattr(model, "predict_proba")
    predicted, *scores = outputs(model, X, options={id(innermost(model)): {"raw_scores": True}} if is_raw else None)
    assert_allclose(predicted.ravel(), model.predict(X), atol=1e-4)
    if hasattr(model, "predict_proba"):
        assert_allclose(scores[0], model.predict_proba(X), atol=1e-4)
    elif not is_regressor(model):
        expected = model.decision_function(X)
        assert_allclose(scores[0][:, -1] if expected.ndim == 1 else scores[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    "model", [OneVsRestClassifier(LinearSVC()), OneVsRestClassifier(SVC()), OneVsOneClassifier(SVC())], ids=str
)
def test_labels_of_reductions_to_two_classes(model):
    model, X = fitted(model, 3)
    options = {"raw_scores": True, "zipmap": False} if isinstance(model, OneVsRestClassifier) else None
    assert_array_equal(outputs(model, X, options=options)[0].ravel(), model.predict(X))


def test_options_and_float64():
    X, y = blobs(90, 3, classes=3)
    model = SVC(probability=True).fit(X, np.array(["c", "a", "b"])[y])
    labels, scores = outputs(model, X, options={"raw_scores": True, "zipmap": False}, target_opset=13)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(scores, model.decision_function(X), atol=1e-12)
    places, _ = outputs(model, X, options={"nocl": True, "zipmap": False})
    *_, classes = outputs(model, X, options={"zipmap": False, "output_class_labels": True})
    assert_array_equal(classes[places], labels)
    with pytest.raises(InputError, match="target_opset of 12"):
        outputs(model, X, target_opset=11)
    with pytest.raises(InputError, match="takes 3 columns, and gets 2"):
        outputs(model, X[:, :2])


def test_a_table_encoder_takes_a_frames_columns():
    table, score = people(90, 0)
    table = table.rename(columns={"age (years)": "age"}).astype({"town": object, "blood": object, "smokes": np.int64})
    model = make_pipeline(hullgap.TableEncoder(categorical=["visits"]), PCA(5), SVR()).fit(table, score)
    graph = skl2onnx.to_onnx(model, table.dropna()[:1])
    assert_allclose(run(graph, table)["variable"].ravel(), model.predict(table), atol=1e-4)


def test_named_columns_side_by_side():
    X, y = blobs(40, 2)
    frame = pd.DataFrame(X.astype(np.float32), columns=["u", "v"])
    model = SVC().fit(frame, y)
    assert_array_equal(outputs(model, frame)[0], model.predict(frame))


@pytest.mark.slow
@pytest.mark.parametrize(
    "start",
    [
        "import skl2onnx; from hullgap.kernels import Linear",
        "import hullgap, importlib.util; importlib.util.find_spec('skl2onnx'); from skl2onnx.common import data_types",
    ],
)
def test_any_order_of_imports(start):
    python(
        f"{start}\nimport hullgap, numpy, skl2onnx\nX = numpy.eye(2)\nskl2onnx.to_onnx(hullgap.SVC().fit(X, [0, 1]), X)"
    )


def test_a_table_encoder_inside_a_column_transformer():
    table, score = people(90, 0)
    table = table.rename(columns={"age (years)": "age"}).astype({"blood": object})[["age", "blood"]]
    model = make_pipeline(make_column_transformer((hullgap.TableEncoder(), list(table))), SVR()).fit(table, score)
    graph = skl2onnx.to_onnx(model, table.dropna()[:1])
    assert_allclose(run(graph, table)["variable"].ravel(), model.predict(table), atol=1e-4)
