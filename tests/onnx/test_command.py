"""`train --format onnx`, and the graphs of models from the command line."""

import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hullgap
from tests.onnx.support import assert_same, people, run
from tests.support import python

pytestmark = pytest.mark.filterwarnings("always::UserWarning")  # which the command line shows


@pytest.fixture
def table(cli):
    table, score = people(150, 0)
    table.insert(0, "id", range(1001, 1151))
    table.assign(kind=np.array(["low", "mid", "high"])[pd.qcut(score, 3, labels=False)]).to_csv(
        "classes.csv", index=False
    )
    table.assign(ill=score > score.mean()).to_csv("truths.csv", index=False)
    table.assign(cost=1000 + 50 * score).to_csv("numbers.csv", index=False)
    table.to_csv("plain.csv", index=False)
    return table


@pytest.mark.parametrize(
    "line",
    [
        "classes.csv --label kind --probabilities",
        "classes.csv --label kind --kernel linear",
        "classes.csv --label kind --norm inf --nu 0.7",
        "classes.csv --label kind --tune --folds 2",
        "classes.csv --label kind --landmarks 20 --scale ball",
        "truths.csv --label ill --categorical visits --na 0",
        "numbers.csv --label cost --kernel laplacian --scale range",
        "numbers.csv --label cost --kernel linear",
        "plain.csv --task outliers --nu 0.1",
        "plain.csv --task outliers --nu 0.2 --kernel linear --scale none",
    ],
)
def test_the_graph_is_the_model_that_train_would_save(line, table, cli):
    assert cli("train", *line.split(), "-o", "own.model").status == 0
    for _ in range(2):  # the second replaces the first
        outcome = cli("train", *line.split(), "--format", "onnx", "-o", "model.onnx")
        assert outcome.status == 0, outcome.err
    with warnings.catch_warnings(action="ignore"):  # of levels that training never saw
        assert_same(hullgap.load("own.model"), "model.onnx", pd.concat([table, people(100, 1)[0]]))
    assert "is an ONNX graph" in cli("predict", "model.onnx", "plain.csv").err


def test_what_cannot_be_saved_is_refused_before_training(table, cli, monkeypatch):
    monkeypatch.setattr("hullgap.workflows.train.plain_fit", None)
    table.assign(born=[f"2020-01-{day % 28 + 1:02}" for day in range(150)], y=table.blood).to_csv(
        "dated.csv", index=False
    )
    causes = {"dated.csv --label y": "the column 'born'", "classes.csv --label kind --kernel vovk": "no formula for"}
    for line, words in causes.items():
        outcome = cli("train", *line.split(), "--format", "onnx", "-o", "model.onnx")
        assert outcome.status == 2 and words in outcome.err


def test_units_are_named(table, cli):
    shares = [f"{place % 90}%" for place in range(150)]
    table.assign(share=shares, mass=[f"{age} kg" for age in table.visits], y=table.blood).to_csv(
        "units.csv", index=False
    )
    outcome = cli("train", "units.csv", "--label", "y", "--format", "onnx", "-o", "model.onnx")
    assert "'share' as fractions" in outcome.err and "'mass' as plain numbers in kg" in outcome.err


def test_a_libsvm_file_gives_a_graph_of_a_matrix(cli):
    X = np.random.default_rng(0).normal(size=(40, 3)).round(2)
    Path("rows.txt").write_text("".join(f"{1 if u > 0 else -1} 1:{u} 2:{v} 3:{w}\n" for u, v, w in X))
    assert cli("train", "rows.txt", "-o", "own.model").status == 0
    assert cli("train", "rows.txt", "--format", "onnx64", "-o", "model.onnx").status == 0
    assert_same(hullgap.load("own.model"), "model.onnx", X)


def test_titanic_predicts_the_same_without_hullgap(cli):
    if "HULLGAP_DATA" not in os.environ:
        pytest.skip("needs HULLGAP_DATA")
    file = Path(os.environ["HULLGAP_DATA"]) / "tables/titanic.csv"
    for output in ("-o", "own.model"), ("--format", "onnx", "-o", "model.onnx"):
        assert cli("train", file, "--label", "survived", *output).status == 0
    assert cli("predict", "own.model", file, "-o", "expected.csv").status == 0
    expected = pd.read_csv("expected.csv").prediction
    assert_array_equal(
        run("model.onnx", pd.read_csv(file))["label"], hullgap.load("own.model").predict(pd.read_csv(file))
    )
    python(f"""
        import sys
        sys.modules["hullgap"] = sys.modules["sklearn"] = None
        import onnxruntime, pandas as pd
        table, session = pd.read_csv({str(file)!r}), onnxruntime.InferenceSession({os.path.abspath("model.onnx")!r})
        types = {{"tensor(string)": object, "tensor(float)": "float32"}}
        columns = {{each.name: table[[each.name]].to_numpy(types[each.type]) for each in session.get_inputs()}}
        assert session.run(["label"], columns)[0].tolist() == {expected.tolist()}
    """)


def test_of_nearly_equal_support_vectors_the_nearest_decides(cli):
    X = np.random.default_rng(0).normal(size=(200, 3))
    far = X[np.argsort(-np.abs(X).max(axis=1))[:30]]
    table = pd.DataFrame(np.vstack([X, far + 3e-6, far[::2] + 3e-6, far[::3] + 3e-6]), columns=["u", "v", "w"])
    table.to_csv("rows.csv", index=False)
    for output in ("-o", "own.model"), ("--format", "onnx64", "-o", "model.onnx"):
        assert cli("train", "rows.csv", "--task", "outliers", "--nu", "0.1", *output).status == 0
    assert_same(hullgap.load("own.model"), "model.onnx", table)
