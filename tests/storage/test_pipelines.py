"""Pipelines in model files, on the command line, and in scikit-learn's classes alone."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn import model_selection
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    RobustScaler,
    StandardScaler,
)

import hullgap
from hullgap import SVC, SVR, InputError, LinearSVC, TableEncoder
from tests.support import ROOT, blobs, scores_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")  # of the empty column


def gappy(seed=0):
    X, y = blobs(60, 4, classes=3, seed=seed)
    X[::5, 1], X[:, 3] = np.nan, np.nan
    return pd.DataFrame(X * [1, 10, 100, 1] + 3, columns=list("abcd")), y


def table(seed=0):
    X, y = gappy(seed)
    return X.drop(columns="d").assign(town=["Rome", "Oslo", None] * 20, ill=y == 1, floor=[1, 2, 10] * 20), y


def reloaded(model, tmp_path):
    hullgap.save(model, tmp_path / "model")
    return hullgap.load(tmp_path / "model")


@pytest.mark.parametrize("container", [lambda X: X, lambda X: X.to_numpy(), lambda X: X.astype(np.float32)])
@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(), StandardScaler()],
        [StandardScaler(with_mean=False), SimpleImputer(strategy="median", add_indicator=True)],
        [MinMaxScaler((-1, 2), clip=True), SimpleImputer(strategy="constant", fill_value=-1, keep_empty_features=True)],
        [
            RobustScaler(quantile_range=(5, 95)),
            "passthrough",
            SimpleImputer(strategy="most_frequent"),
            Normalizer("l1"),
        ],
        [SimpleImputer(missing_values=pd.NA).set_output(transform="pandas"), MaxAbsScaler(), hullgap.UnitBallScaler()],
        [TableEncoder(drop="a", na=[np.nan, -1], scale="range"), StandardScaler(with_std=False)],
    ],
    ids=lambda steps: "-".join(type(step).__name__ for step in steps),
)
def test_a_pipeline_comes_back_whole(steps, container, tmp_path):
    (X, y), later = gappy(), container(gappy(1)[0])
    model = clone(make_pipeline(*steps, SVC(probability=True)))
    if isinstance(model[0], TableEncoder) and not isinstance(later, pd.DataFrame):
        model[0].drop = "x1"
    loaded = reloaded(model.fit(container(X), y), tmp_path)
    assert type(loaded) is Pipeline and repr(loaded) == repr(model)
    assert_array_equal(loaded.predict_proba(later), model.predict_proba(later))
    for (_, own), (_, original) in zip(loaded.steps[:-1], model.steps, strict=False):
        for name in getattr(original, "__dict__", ()):
            if name.endswith("_") and name != "indicator_":
                assert_equal(np.asarray(getattr(own, name)).tolist(), np.asarray(getattr(original, name)).tolist())
    if hasattr(model[0], "get_feature_names_out") and "passthrough" not in steps:
        assert_array_equal(loaded[:-1].get_feature_names_out(), model[:-1].get_feature_names_out())


@pytest.mark.parametrize(
    "model",
    [
        hullgap.GridSearchCV(make_pipeline(TableEncoder(), SVR()), {"svr__C": [1, 10]}, cv=2),
        model_selection.RandomizedSearchCV(make_pipeline(TableEncoder(), LinearSVC()), {"linearsvc__C": [1]}, n_iter=1),
        make_pipeline(make_pipeline(TableEncoder(), MaxAbsScaler()), hullgap.SVCCV(Cs=[1], cv=2)),
        make_pipeline(SimpleImputer(strategy="constant", fill_value="0"), TableEncoder(), hullgap.OneClassSVM()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_searches_nested_pipelines_and_text(model, tmp_path):
    X, y = table()
    model = clone(model).fit(X, y)
    assert_array_equal(scores_of(reloaded(model, tmp_path), X), scores_of(model, X))


def test_sparse_rows_stay_sparse(tmp_path):
    X = sp.random_array((50, 2000), density=0.01, rng=0, format="csr")
    model = make_pipeline(MaxAbsScaler(), Normalizer(), LinearSVC()).fit(X, np.arange(50) % 2)
    assert_array_equal(reloaded(model, tmp_path).decision_function(X), model.decision_function(X))


class Shifted(StandardScaler):
    pass


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (make_pipeline(PCA(), SVC()), "'pca' is a PCA.*skops"),
        (make_pipeline(Shifted(), SVC()), "'shifted' is a Shifted.*skops"),
        (make_pipeline(SimpleImputer(strategy=np.max), SVC()), "holds no code.*SimpleImputer.*skops"),
        (make_pipeline(StandardScaler(), sklearn.svm.SVC()), "is a sklearn SVC"),
        (make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC())), "CalibratedClassifierCV.*skops"),
        (CalibratedClassifierCV(SVC()), "not CalibratedClassifierCV.*skops"),
        (hullgap.GridSearchCV(make_pipeline(StandardScaler(), SVC()), {}, refit=False), "refit=True"),
    ],
)
def test_other_steps_are_refused_by_name(model, words, tmp_path):
    with pytest.raises(InputError, match=words):
        hullgap.save(clone(model).fit(*blobs()), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_steps_must_have_been_fitted_together(tmp_path):
    for first in StandardScaler(), StandardScaler().fit(blobs(9, 3)[0]):
        with pytest.raises(NotFittedError):
            hullgap.save(make_pipeline(first, SVC().fit(*blobs())), tmp_path / "model")
    with pytest.raises(InputError, match="LIBSVM's format cannot hold a pipeline"):
        hullgap.save(make_pipeline(StandardScaler(), SVC()).fit(*blobs()), tmp_path / "model", format="libsvm")


SAMPLE = ROOT / "tests/formats/pipeline-3.model"


def test_the_stored_pipeline_still_opens():
    expected = json.loads(SAMPLE.with_suffix(".json").read_text())
    loaded = hullgap.load(SAMPLE)
    assert len(loaded) == 9
    assert_allclose(loaded.decision_function(pd.DataFrame(expected["table"])), expected["scores"], atol=1e-9)


def members():
    with zipfile.ZipFile(SAMPLE) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def loaded_from(contents):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return hullgap.load(file)


def places_in(value, path=()):
    if isinstance(value, dict | list) and len(path) < 4:
        for key in value if isinstance(value, dict) else range(min(len(value), 9 if len(path) < 2 else 1)):
            yield (*path, key)
            yield from places_in(value[key], (*path, key))


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("junk", ["delete", None, "eval", -1, 10**12, 2.5, [], {"number": "nan"}, [[1]]], ids=str)
def test_a_damaged_header_is_refused_or_still_predicts(junk):
    rows = pd.DataFrame(json.loads(SAMPLE.with_suffix(".json").read_text())["table"])
    refused = 0
    for *path, last in places_in({"pipeline": json.loads(members()["model.json"])["pipeline"]}):
        header = parent = json.loads(members()["model.json"])
        for key in path:
            parent = parent[key]
        parent.pop(last) if junk == "delete" else parent.__setitem__(last, junk)
        try:
            assert np.isfinite(
                loaded_from(members() | {"model.json": json.dumps(header)}).decision_function(rows)
            ).all()
        except InputError:
            refused += 1
    assert refused > 40


@pytest.mark.parametrize(
    "name", ["step2_mean", "step2_scale", "step3_min", "step4_scale", "step5_center", "step7_scale"]
)
def test_damaged_arrays_are_refused(name):
    whole = np.load(io.BytesIO(members()[f"{name}.npy"]))
    junk = [np.append(whole, 1.0), whole.astype(str), whole + np.inf, *([-whole, 0 * whole] * ("scale" in name))]
    with pytest.raises(InputError, match="damaged"):
        loaded_from({key: content for key, content in members().items() if key != f"{name}.npy"})
    for array in junk:
        np.save(content := io.BytesIO(), array)
        with pytest.raises(InputError, match="damaged"):
            loaded_from(members() | {f"{name}.npy": content.getvalue()})


@pytest.mark.parametrize(
    ("steps", "columns"),
    [
        ([TableEncoder(), MinMaxScaler()], ["a", "b", "town"]),
        ([TableEncoder(scale="ball")], ["a", "b", "town"]),
        ([StandardScaler(), SimpleImputer(strategy="median"), MaxAbsScaler()], ["a", "b"]),
    ],
)
def test_the_commands_take_a_pipeline(steps, columns, cli):
    X, y = table()
    model = clone(make_pipeline(*steps, SVR())).fit(X[columns], y)
    hullgap.save(model, "model")
    X[columns[::-1]].to_csv("rows.csv", index=False)
    assert cli("predict", "model", "rows.csv", "-o", "out.csv").status == 0
    assert_allclose(pd.read_csv("out.csv").prediction, model.predict(X[columns]), atol=1e-9)
    assert [cli("explain", "model", *file).err.count("rror") for file in ([], ["rows.csv"])] == [0, 0]


def test_the_commands_say_what_a_pipeline_cannot_do(cli):
    X, y = gappy()
    X[["a", "b"]].to_csv("rows.csv", index=False)
    for step, words in (StandardScaler(), "line 2: a value is missing"), (Normalizer(), "pipeline's Normalizer()"):
        hullgap.save(make_pipeline(step, SVC()).fit(X[["a", "b"]].fillna(0), y), "model")
        assert words in cli("predict", "model", "rows.csv").err


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(TableEncoder(categorical=["floor"]), PCA(), FunctionTransformer(np.tanh), SVC()),
        make_pipeline(TableEncoder(drop=["a"], scale="range"), hullgap.SVRCV(Cs=[1], kernel="rbf", cv=2)),
        hullgap.GridSearchCV(make_pipeline(TableEncoder(), LinearSVC()), {"linearsvc__C": [1, 2]}, cv=2),
        make_pipeline(TableEncoder(), CalibratedClassifierCV(hullgap.LandmarkSVC(), cv=2)),
    ],
    ids=lambda model: " ".join(str(model).split())[-40:],
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_whole_model_in_scikit_learns_classes(model):
    (X, y), later = table(), table(1)[0].replace("Oslo", "Bern")
    model = clone(model).fit(X, y)
    before = pickle.dumps(model)
    theirs = hullgap.to_sklearn(model)
    assert b"hullgap" not in pickle.dumps(theirs) and pickle.dumps(model) == before
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(model, name))
    assert_allclose(getattr(theirs, method)(later), getattr(model, method)(later), atol=1e-9)


@pytest.mark.parametrize("options", [[], ["--kernel", "linear", "--categorical", "floor"]])
def test_a_model_from_the_command_line_in_scikit_learns_classes(options, cli):
    X, _ = table()
    X.to_csv("rows.csv", index=False)
    assert cli("train", "rows.csv", "--label", "ill", *options, "-o", "model").status == 0
    model, rows = hullgap.load("model"), pd.read_csv("rows.csv")
    assert_allclose(model.to_sklearn().decision_function(rows), model.decision_function(rows), atol=1e-9)
    assert_array_equal(model.to_sklearn().predict(rows), model.predict(rows))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([TableEncoder(na=[-1])], "cannot take -1 for missing"),
        ([TableEncoder(scale="ball")], "unit ball"),
        ([TableEncoder(), hullgap.UnitBallScaler()], "nothing like this UnitBallScaler"),
    ],
)
def test_what_scikit_learn_lacks_is_named(steps, words):
    with pytest.raises(InputError, match=words):
        hullgap.to_sklearn(clone(make_pipeline(*steps, SVC())).fit(*table()))


@pytest.mark.filterwarnings("error")
def test_every_type_of_column_reaches_scikit_learns_classes():
    X, y = table()
    X = X.assign(
        digits=X.floor.astype(str),
        codes=X.floor.astype(str).astype("category"),
        mixed=pd.Series([1, "a", 2.5] * 20, dtype=object),
        words=pd.Series(["none", None, " NONE ", "a   b", "A b"] * 12, dtype=object),
        gappy=X.floor.where(X.a > 3),
        maybe=pd.array([True, False, None, True] * 15, "boolean"),
        count=pd.array([1, None, 7, 4, 5] * 12, "Int64"),
    )
    encoder = TableEncoder(categorical=["digits", "mixed", "gappy"])
    model = make_pipeline(encoder, SVC()).fit(X, y)
    later = X.assign(town=X.town.str.upper(), digits=X.floor)
    for rows in X, later:
        assert_allclose(hullgap.to_sklearn(model).decision_function(rows), model.decision_function(rows), atol=1e-9)


def test_durations_are_not_given_to_scikit_learn_as_ticks():
    X = pd.DataFrame({"wait": pd.to_timedelta(np.arange(40) % 13, "D")})
    with pytest.raises(InputError, match="'wait' is read in days"):
        hullgap.to_sklearn(make_pipeline(TableEncoder(), SVC()).fit(X, np.arange(40) % 2))


def test_a_spare_column_is_a_pipelines_label(cli):
    X, y = table()
    X = X[["a", "b"]]
    hullgap.save(make_pipeline(TableEncoder(), SVC()).fit(X, y), "model")
    X.assign(kind=y).to_csv("rows.csv", index=False)
    assert cli("predict", "model", "rows.csv", "--json").json["accuracy"] == hullgap.load("model").score(X, y)
    assert cli("plot", "model", "rows.csv", "-o", "picture.png").status == 0


def test_a_tuned_threshold_is_refused_by_name(tmp_path):
    X = np.arange(40.0)[:, None]
    model = TunedThresholdClassifierCV(hullgap.SVC(), cv=2).fit(X, np.arange(40) % 7 < 3)
    with pytest.raises(hullgap.InputError, match="TunedThresholdClassifierCV"):
        hullgap.save(model, tmp_path / "model")
