"""A linear model from the command line holds no training row, and any other says how many it holds."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import hullgap
from hullgap.files import stored_rows
from tests.support import blobs, dense, scores_of

LINEAR = [
    "--label two",
    "--label three --probabilities",
    "--label three --nu 0.8",
    "--label two --tune --folds 2 --probabilities",
    "--label three --norm 1 --nu 0.8",
    "--label two --norm 2 --nu 0.6",
    "--label three --landmarks 3",
    "--label two --landmarks auto",
    "--label two --landmarks 3 --tune --folds 2 -C 1",
    "--label target",
    "--label target --nu 0.5",
    "--label target --landmarks 3",
    "--label target --tune --folds 2",
    "--task outliers --nu 0.3",
]


@pytest.fixture
def X():
    return blobs(60, 3, shift=1.5, classes=3)[0] + 4


def train(cli, X, options, labels=None, more="--kernel linear -o m"):
    """Writes a table with the label that the options name, and trains on it."""
    three = np.arange(len(X)) % 3
    columns = labels or {"two": np.minimum(three, 1), "three": three, "target": X @ [1.0, 2.0, 0.5] + three}
    table = pd.DataFrame(X, columns=list("abc")).assign(**{k: v for k, v in columns.items() if k in options.split()})
    table.to_csv("t.csv", index=False)
    return cli(*f"train t.csv --scale none --json {options} {more}".split()).json


def rows_within(content, X):
    """Counts the rows that have more than one cell among the bytes, and so more than a column's median."""
    return sum(sum(value.tobytes() in content for value in row) > 1 for row in X)


@pytest.mark.parametrize("options", LINEAR)
def test_a_linear_model_holds_no_row_and_works_as_if_it_did(options, X, cli, monkeypatch):
    assert train(cli, X, options)["stored_rows"] == 0
    model = hullgap.load("m")
    for content in (Path("m").read_bytes(), pickle.dumps(model), pickle.dumps(model.estimator_)):
        assert rows_within(content, X) == 0
    assert cli("predict", "m", "t.csv").status == cli("explain", "m").status == 0

    monkeypatch.setattr(stored_rows, "without_support", lambda model: model)
    train(cli, X, options, more="--kernel linear -o whole")
    assert rows_within(Path("whole").read_bytes(), X) > 0
    bare, whole, new = model.estimator_, hullgap.load("whole").estimator_, X + 0.25
    for method in ("predict", "decision_function", "predict_proba", "p_values"):
        if hasattr(whole, method):
            np.testing.assert_array_equal(getattr(bare, method)(new), getattr(whole, method)(new))
    assert hullgap.explain(bare).terms() == hullgap.explain(whole).terms()
    np.testing.assert_allclose(scores_of(bare.to_sklearn(), new), scores_of(whole, new), atol=1e-9)
    if "--norm 1" not in options:
        np.testing.assert_allclose(bare.as_function()(new), new @ whole.coef_[0], atol=1e-9)


@pytest.mark.parametrize("options", ["--label two --drop c", "--label target --drop b,c", "--task outliers --drop c"])
def test_a_linear_model_is_drawn(options, X, cli):
    train(cli, X, options)
    assert cli("plot", "m", "-o", "m.png").status == cli("plot", "m", "t.csv", "-o", "m.png").status == 0


@pytest.mark.parametrize(
    "options", ["--label two", "--label three --probabilities", "--label target", "--task outliers"]
)
def test_a_linear_libsvm_file_holds_planes_in_place_of_rows(options, X, cli):
    train(cli, X, options)
    assert train(cli, X, options, more="--kernel linear --format libsvm -o text")["stored_rows"] == 0
    ours, theirs = hullgap.load("m").estimator_, hullgap.load("text")
    np.testing.assert_array_equal(abs(dense(theirs.support_vectors_)), abs(ours.coef_))
    np.testing.assert_allclose(scores_of(theirs, X + 0.25), scores_of(ours, X + 0.25), atol=1e-9)


def test_sparse_rows_are_not_kept_either(X, cli):
    dump_svmlight_file(X, np.arange(60) % 3, "rows.svm", zero_based=False)
    assert cli(*["train", "rows.svm", "--kernel", "linear", "-o", "m", "--json"]).json["stored_rows"] == 0
    model = hullgap.load("m")
    assert model.support_vectors_.shape == (0, 3)
    np.testing.assert_allclose(model.to_sklearn().decision_function(X), model.decision_function(X), atol=1e-9)
    assert cli("predict", "m", "rows.svm", "--json").json["accuracy"] > 0.6


@pytest.mark.parametrize("kernel", ["linear", "poly --degree 1"])
@pytest.mark.parametrize(("small", "classes"), [(1, 2), (2, 2), (4, 2), (5, 2), (1, 3), (4, 3), (5, 3)])
def test_the_moments_of_a_small_class_are_not_kept(small, classes, kernel, X, cli):
    y = np.r_[[classes - 1] * small, np.arange(60 - small) % (classes - 1)]
    train(cli, X, "--label y", {"y": y}, f"--kernel {kernel} -o m")
    with zipfile.ZipFile("m") as archive:
        means = np.load(archive.open("background.npy")).reshape(-1, 2, 3).mean(axis=1)
    assert np.isclose(means, X[:small].mean(axis=0)).all(axis=1).any() == (small == 5)
    for term in hullgap.explain(hullgap.load("m")).terms(0):  # the first pair is still ranked exactly
        assert term.importance == pytest.approx(abs(term.weight) * X[y < 2, "abc".index(term.name)].std())


def test_a_handful_of_rows_leaves_no_background(X, cli):
    train(cli, X[:4], "--label two")
    assert "background.npy" not in zipfile.ZipFile("m").namelist()
    assert "not ranked" in cli("explain", "m").out


@pytest.mark.filterwarnings("ignore:The 7 landmarks miss")
@pytest.mark.parametrize("options", ["--label three", "--label target --landmarks 7", "--task outliers"])
def test_a_kernel_model_says_how_many_rows_it_holds(options, X, cli):
    count = train(cli, X, options, more="-o m")["stored_rows"]
    with zipfile.ZipFile("m") as archive:
        assert 0 < count == rows_within(archive.read("vectors.npy"), X)
    assert f"{count} training rows" in cli(*f"train t.csv --scale none {options} -o m".split()).out
    assert train(cli, X, options, more="")["stored_rows"] is None


def test_a_libsvm_file_with_a_kernel_holds_its_support_vectors(X, cli):
    count = train(cli, X, "--label three", more="--format libsvm -o m")["stored_rows"]
    assert 0 < count == len(Path("m").read_text().partition("\nSV\n")[2].splitlines())


def test_scores_that_give_away_a_single_column_are_counted(X, cli):
    assert train(cli, X, "--task outliers --drop b,c")["stored_rows"] == 60


def test_what_needs_the_support_vectors_says_so(X, cli):
    for options in ("--label target", "--label two --norm 2 --nu 0.6"):
        train(cli, X, options)
        model = hullgap.load("m").estimator_
        with pytest.raises(hullgap.InputError, match="keeps no training row"):
            model.certify(X, np.minimum(np.arange(60) % 3, 1))
    with pytest.raises(AttributeError, match="does not keep"):
        _ = model.nearest_points_
