"""`TableEncoder`, and a model from the command line among scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.metrics import ConfusionMatrixDisplay, PredictionErrorDisplay, RocCurveDisplay, get_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hullgap
from hullgap import TableEncoder


@pytest.fixture
def people():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"id": range(90), "age": random.normal(50, 9, 90).round(1), "town": random.choice(list("pqr"), 90)}
    )
    y = pd.Series(np.where(X.age + random.normal(0, 3, 90) > 50, "old", "young"))
    X.loc[::13, "age"] = np.nan
    return X, y


@parametrize_with_checks([TableEncoder()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_gives_what_scikit_learns_own_steps_do(people):
    X, _ = people
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    theirs = make_column_transformer((numbers, ["age"]), (OneHotEncoder(), ["town"]))
    encoder = TableEncoder().set_output(transform="pandas").fit(X)
    assert_allclose(encoder.transform(X[["town", "age"]]), theirs.fit_transform(X))
    assert list(encoder.transform(X)) == ["age", "town=p", "town=q", "town=r"]
    assert "Dropped as ids: id (keep=)." in encoder.notes_


def test_a_pipeline_is_the_command_lines_model(people, cli):
    X, y = people
    X.assign(y=y).to_csv("t.csv", index=False)
    cli("train", "t.csv", "--label", "y", "-o", "model")
    pipeline = make_pipeline(TableEncoder(), hullgap.SVC())
    assert_allclose(pipeline.fit(X, y).decision_function(X), hullgap.load("model").decision_function(X), atol=1e-9)
    assert cross_val_score(pipeline, X, y).mean() > 0.7


def test_declared_categories_keep_their_order_and_spelling():
    X = pd.DataFrame({"dose": pd.Categorical(["high", "NA", "low", "Low", None], ["low", "Low", "NA", "high"])})
    encoder = TableEncoder().fit(X)
    assert encoder.get_feature_names_out().tolist() == ["dose=low", "dose=Low", "dose=NA", "dose=high"]
    assert_array_equal(encoder.transform(X), np.eye(5, 4)[[3, 2, 0, 1, 4]])


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"drop": "a"}, ["b=x", "b=Yes"]),
        ({"categorical": ["a"], "na": [-9, "x"]}, ["a=1", "a=2", "b=Yes"]),
        ({"exact_text": True}, ["a", "b=Yes", "b=x", "b=yes"]),
    ],
)
def test_the_parameters_are_the_flags(options, names):
    X = pd.DataFrame({"a": [1, 2, -9, 1] * 3, "b": ["Yes", "yes", "x", "Yes"] * 3})
    assert clone(TableEncoder(**options)).fit(X).get_feature_names_out().tolist() == names


def test_a_weight_is_so_many_copies(people):
    X, copies = people[0], np.arange(90) % 3
    repeated = TableEncoder().fit(X.loc[X.index.repeat(copies)])
    assert_allclose(TableEncoder().fit(X, sample_weight=copies).transform(X), repeated.transform(X))


def test_messages_name_rows_and_parameters(people):
    X, _ = people
    encoder = TableEncoder().fit(X)
    with pytest.warns(UserWarning, match="training never saw: 's'"):
        assert not encoder.transform(X.assign(town="s"))[:, 1:].any()
    with pytest.raises(hullgap.InputError, match=r"X, row 0: 'old' in column 'age'.*na="):
        encoder.transform(X.assign(age="old"))
    with pytest.raises(hullgap.InputError, match="scale must be one of"):
        TableEncoder(scale="z").fit(X)


def test_its_pickle_names_no_internal_class(people):
    X, _ = people
    content = pickle.dumps(encoder := TableEncoder().fit(X))
    assert b"hullgap.files" not in content
    assert_array_equal(pickle.loads(content).transform(X), encoder.transform(X))


def test_a_classifier_from_the_command_line_works_in_scikit_learns_tools(people, cli):
    X, y = people
    X.assign(y=y).to_csv("t.csv", index=False)
    cli("train", "t.csv", "--label", "y", "--probabilities", "-o", "model")
    model = hullgap.load("model")
    auc = roc_auc_score(y, model.decision_function(X))
    assert get_scorer("roc_auc")(model, X, y) == pytest.approx(auc) and get_scorer("neg_log_loss")(model, X, y) < 0
    assert RocCurveDisplay.from_estimator(model, X, y).roc_auc == pytest.approx(auc)
    assert ConfusionMatrixDisplay.from_estimator(model, X, y).confusion_matrix.trace() == round(90 * model.score(X, y))
    importances = permutation_importance(model, X, y, random_state=0).importances_mean
    assert importances[0] == 0 and importances.argmax() == 1
    with pytest.raises(hullgap.InputError, match="TableEncoder"):
        model.fit(X, y)


def test_so_does_a_regression(people, cli):
    X = people[0].dropna().assign(y=lambda rows: 2 * rows.age + 0.01)
    X.to_csv("t.csv", index=False)
    cli("train", "t.csv", "--label", "y", "--kernel", "linear", "-o", "model")
    model, y = hullgap.load("model"), X.pop("y")
    assert get_scorer("r2")(model, X, y) > 0.99
    assert len(PredictionErrorDisplay.from_estimator(model, X, y).y_pred) == len(y)
    assert (np.diff(PartialDependenceDisplay.from_estimator(model, X, ["age"]).pd_results[0].average) > 0).all()


@pytest.mark.parametrize("spellings", [("False", "True"), ("FALSE", "TRUE")])
def test_classes_that_pandas_reads_as_truth_values_are_such(spellings, people, cli):
    X, y = people
    X.assign(y=np.array(spellings)[1 * (y == "old")]).to_csv("t.csv", index=False)
    cli("train", "t.csv", "--label", "y", "--probabilities", "-o", "model")
    model, truths = hullgap.load("model"), pd.read_csv("t.csv").y
    accuracy = cli("predict", "model", "t.csv", "--threshold", 0.5, "--json").json["accuracy"]
    assert get_scorer("accuracy")(model, X, truths) == model.score(X, truths) == pytest.approx(accuracy, abs=0.05)
