"""`save` with ``format="onnx"``, judged by onnxruntime on rows that saving never saw."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler

import hullgap
from hullgap import SVC, SVR, InputError, LinearSVC, TableEncoder, kernels
from tests.onnx.support import assert_saves_the_same, onnx, people, run
from tests.support import blobs, python, scores_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.ConvergenceWarning")

ESTIMATORS = [
    SVC(),
    SVC(probability=True, random_state=0),
    SVC(decision_function_shape="ovo"),
    hullgap.NuSVC(nu=0.7, break_ties=True),
    SVR(),
    hullgap.NuSVR(),
    hullgap.QuantileSVR(quantile=0.8),
    hullgap.OneClassSVM(nu=0.2),
    hullgap.LandmarkSVC(n_landmarks=20, probability=True),
    hullgap.LandmarkSVR(n_landmarks=20),
]
KERNELS = [
    *("linear", "poly", "rbf", "laplacian", "sigmoid", "tanimoto", "chi2"),
    *(kernels.Exponential(0.01), kernels.Series([1, 0.1, 0.01]), kernels.Geometric(2)),
]
PREPARATIONS = {
    "none": [],
    "standard": [StandardScaler()],
    "filled": [SimpleImputer(strategy="median", add_indicator=True), MinMaxScaler(clip=True)],
    "robust": [RobustScaler(), SimpleImputer(), Normalizer()],
    "coded": [SimpleImputer(missing_values=-9.9), MaxAbsScaler(), Normalizer("max")],
    "ball": [Normalizer("l1"), "passthrough", hullgap.UnitBallScaler()],
    "table": [TableEncoder()],
    "table as it is": [TableEncoder(scale="none"), MaxAbsScaler()],
    "table in a ball": [TableEncoder(scale="ball")],
}
CENTRED = ("standard", "robust", "table", "table in a ball")


def rows_for(preparation, seed):
    if preparation.startswith("table"):
        return people(90, seed)
    random = np.random.default_rng(seed)
    X = random.gamma(2, size=(90, 4)) * [1, 2, 1, 0.5]
    score = X[:, 0] - X[:, 1] / 2 + random.normal(size=90) / 2
    if preparation in ("filled", "robust", "coded"):
        X[::7, 1:3] = -9.9 if preparation == "coded" else np.nan
    return X, score


def is_possible(estimator, kernel, preparation):
    needs_definite = hasattr(estimator, "n_landmarks") or hasattr(estimator, "nu")
    if isinstance(estimator, hullgap.OneClassSVM) and kernel == "poly" and preparation in CENTRED:
        return False  # the origin is in the hull, so every score is rounding
    return not ((kernel == "chi2" and preparation in CENTRED) or (kernel == "sigmoid" and needs_definite))


CASES = [case for case in itertools.product(ESTIMATORS, KERNELS, PREPARATIONS) if is_possible(*case)]
CASES = [CASES[place] for place in np.random.default_rng(0).permutation(len(CASES))[:300]]
CASES += itertools.product([LinearSVC(), hullgap.LinearSVR(), hullgap.HullClassifier(nu=0.6)], [None], PREPARATIONS)


@pytest.mark.sweep(every=4)
@pytest.mark.parametrize(("seed", "case"), enumerate(CASES), ids=lambda case: " ".join(str(case).split()))
def test_a_graph_predicts_as_its_model(seed, case, tmp_path):
    estimator, kernel, preparation = case
    model = clone(make_pipeline(*PREPARATIONS[preparation], estimator))
    if kernel is not None:
        model[-1].set_params(kernel=kernel)
    X, y = rows_for(preparation, seed)
    if is_classifier(model):
        y = np.array(["low", "mid", "high", "côte"])[pd.qcut(y, 2 + seed % 3, labels=False)]
    model.fit(X, y)
    assert_saves_the_same(model if len(model) > 1 else model[0], rows_for(preparation, seed + 1000)[0], tmp_path)


@pytest.mark.parametrize("classes", [[3, -7, 12], [0.0, 1.0, 2.0], [False, True], np.array(["a", "b"], object)])
def test_labels_keep_their_kind(classes, tmp_path):
    X, y = blobs(60, 3, classes=len(classes))
    model = SVC().fit(X, np.asarray(classes)[y])
    assert_saves_the_same(model, X, tmp_path)
    notes = {each.key: each.value for each in onnx.load(tmp_path / "model.onnx").metadata_props}
    assert json.loads(notes["classes"]) == model.classes_.tolist()


@pytest.mark.parametrize(
    "model",
    [
        hullgap.SVCCV(Cs=[1, 10], cv=2),
        hullgap.GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 10]}, cv=2),
        make_pipeline(make_pipeline(StandardScaler()), hullgap.SVRCV(Cs=[1], cv=2)),
        SVC(class_weight={0: 1e-9}, probability=True),
        SVR(epsilon=100),
    ],
    ids=lambda model: type(model).__name__,
)
def test_searches_and_models_with_few_support_vectors(model, tmp_path):
    X, y = blobs(60, 3, classes=3)
    frame = pd.DataFrame(X, columns=["u", "v", "w"])
    assert_saves_the_same(clone(model).fit(frame, y), frame, tmp_path)


@pytest.mark.parametrize("model", [SVC(kernel="tanimoto"), SVC(kernel="linear"), LinearSVC()], ids=str)
def test_a_model_of_sparse_rows_takes_dense_ones(model, tmp_path):
    X = (np.random.default_rng(0).random((80, 30)) < 0.1).astype(float)
    X[:2] = 0
    assert_saves_the_same(clone(model).fit(sp.csr_array(X), X[:, :15].sum(axis=1).clip(0, 2)), X, tmp_path)


@pytest.mark.parametrize(("far", "goes_row_by_row"), [(900.0, False), (1100.0, True), (1e9, True)])
def test_a_far_support_vector_costs_no_digits(far, goes_row_by_row, tmp_path):
    X, y = blobs(2000, 2, shift=0.0)
    X[0] = far, 0
    assert_saves_the_same(SVC(gamma=1).fit(X, y), X[:100], tmp_path, "onnx64")
    assert ("Scan" in [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node]) == goes_row_by_row


@pytest.mark.parametrize("last", [SVC(), SVR(), LinearSVC(), hullgap.OneClassSVM()], ids=str)
@pytest.mark.parametrize("first", [StandardScaler(), TableEncoder(keep=["time"])], ids=lambda step: type(step).__name__)
def test_float32_is_refused_for_a_column_far_from_zero(first, last, tmp_path):
    X, y = blobs(80, 2)
    frame = pd.DataFrame(X + np.array([0, 1.7e9]), columns=["size", "time"])
    model = clone(make_pipeline(first, last)).fit(frame, y)
    with pytest.raises(InputError, match=r"float32 has too few digits .* 'time'. Use the format onnx64"):
        hullgap.save(model, tmp_path / "model.onnx", format="onnx")
    assert not list(tmp_path.iterdir())
    assert_saves_the_same(model, frame + 0.01, tmp_path, "onnx64")


def test_float32_is_refused_for_a_target_far_from_zero_and_for_a_far_plane(tmp_path):
    X, y = blobs(80, 2)
    for model in SVR().fit(X, y + 1e7), SVC(kernel="linear").fit(X + 1e6, y):
        with pytest.raises(InputError, match="float32 has too few digits"):
            hullgap.save(model, tmp_path / "model.onnx", format="onnx")


def test_a_sum_that_cancels_is_refused(tmp_path):
    X, y = blobs(80, 2)
    with pytest.raises(InputError, match="loses too many digits"):
        hullgap.save(SVC(kernel="poly", gamma=1, degree=2).fit(X + 1e4, y), tmp_path / "model.onnx", format="onnx64")


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (SVC(kernel=kernels.Periodic(3)), "no formula for the kernel Periodic"),
        (SVC(kernel=lambda A, B: A @ B.T), "no formula for a kernel function"),
        (SVC(kernel="precomputed"), "no formula for the kernel 'precomputed'"),
        (make_pipeline(PCA(), SVC()), "'pca' is a PCA.*skl2onnx"),
        (make_pipeline(StandardScaler(), TableEncoder(), SVC()), "TableEncoder must be the first step"),
        (sklearn.svm.SVC(), "from_sklearn"),
    ],
)
def test_what_has_no_graph_is_refused_by_name(model, words, tmp_path):
    X, y = blobs(12, 12)
    with pytest.raises(InputError, match=words):
        hullgap.save(clone(model).fit(X @ X.T, y), tmp_path / "model.onnx", format="onnx")


def test_other_refusals(tmp_path, monkeypatch):
    X, y = blobs(40, 2)
    path = tmp_path / "model.onnx"
    with pytest.raises(NotFittedError):
        hullgap.save(make_pipeline(StandardScaler(), SVC()), path, format="onnx")
    frame = pd.DataFrame({"size": X[:, 0], "born": pd.date_range("2020-01-01", periods=40)[y * 7]})
    with pytest.raises(InputError, match="cannot read dates, and the column 'born'"):
        hullgap.save(make_pipeline(TableEncoder(), SVC()).fit(frame, y), path, format="onnx")
    monkeypatch.setattr("hullgap.files.onnx.graph.MAX_BYTES", 200)
    with pytest.raises(InputError, match="an ONNX file holds under 2"):
        hullgap.save(SVC().fit(X, y), path, format="onnx")
    assert not path.exists()


@pytest.mark.parametrize(("kernel", "cell"), [("rbf", np.nan), ("linear", np.nan), ("tanimoto", np.nan), ("chi2", -1)])
def test_a_row_that_the_model_refuses_gets_no_label(kernel, cell, tmp_path):
    X, y = blobs(40, 2)
    hullgap.save(SVC(kernel=kernel).fit(np.abs(X), y), tmp_path / "model.onnx", format="onnx")
    with pytest.raises(Exception, match="A row has a missing or invalid value"):
        run(tmp_path / "model.onnx", [[1, 1], [cell, 1]])


@pytest.mark.parametrize("exact_text", [False, True])
def test_text_is_matched_as_the_model_matches_it(exact_text, tmp_path):
    levels = ["Yes", "no way", "1", "2.5", "007", "Na", "é", "a.c", "[x]\\", "Straße", "東京"]
    random = np.random.default_rng(0)
    table = pd.DataFrame({"label": random.choice(levels, 300), "scores": random.choice([1, 2, 3, -99], 300)})
    encoder = TableEncoder(exact_text=exact_text, na=[-99, "refused"])
    model = make_pipeline(encoder, SVC()).fit(table, random.integers(2, size=300))
    later = [
        *levels,
        " yES",
        "no\u00a0 way",
        "1.0",
        "2.50",
        "7",
        "NA",
        "e\u0301",
        "abc",
        "STRASSE",
        "refused",
        "",
        None,
    ]
    later = pd.DataFrame(itertools.product(later, [2, -99, np.nan]), columns=table.columns)
    hullgap.save(model, tmp_path / "model.onnx", format="onnx")
    found = run(tmp_path / "model.onnx", later)
    assert_array_equal(later[np.abs(found["scores_"] - model.decision_function(later)) > 1e-5], later[:0])


def test_an_encoder_of_an_array(tmp_path):
    table, score = people(60, 0)
    model = make_pipeline(TableEncoder(drop=["x2"]), SVR()).fit(table.to_numpy(), score)
    hullgap.save(model, tmp_path / "model.onnx", format="onnx")
    found = run(tmp_path / "model.onnx", table.set_axis([f"x{place}" for place in range(1, 6)], axis=1))
    assert np.abs(found["prediction"] - model.predict(table.to_numpy())).max() < 1e-5


def test_a_missing_extra_is_named():
    python("""
        import sys, pytest, hullgap
        sys.modules["onnx"] = None
        with pytest.raises(ImportError, match=r"hullgap\\[onnx\\]"):
            hullgap.save(hullgap.SVC().fit([[0], [1]], [0, 1]), "never.onnx", format="onnx")
    """)


@pytest.mark.parametrize("last", [SVC(probability=True, class_weight="balanced"), SVR(), LinearSVC()], ids=str)
def test_a_weighted_search_of_a_pipeline_is_the_same_in_every_form(last, tmp_path):
    (table, score), later = people(90, 0), people(90, 1)[0]
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 7], 90)
    pipeline = Pipeline([("table", TableEncoder()), ("scale", StandardScaler()), ("last", last)])
    search = hullgap.GridSearchCV(pipeline, {"last__C": [0.1, 10]}, cv=2)
    y = score > score.mean() if is_classifier(last) else score
    search.fit(table, y, **{f"{name}__sample_weight": weights for name in pipeline.named_steps})
    assert_saves_the_same(search, later, tmp_path)
    hullgap.save(search, tmp_path / "model")
    assert_array_equal(scores_of(hullgap.load(tmp_path / "model"), later), scores_of(search, later))
    assert_allclose(scores_of(hullgap.to_sklearn(search), later), scores_of(search, later), atol=1e-9)
