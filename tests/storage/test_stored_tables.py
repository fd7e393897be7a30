"""Models of format 3, pickles of format 2 and proofs of format 5 about tables, as they were first written."""

import json
import pickle
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hullgap
from tests.support import ROOT


@pytest.fixture(autouse=True)
def results(cli):
    with zipfile.ZipFile(ROOT / "tests/formats/second-edition.zip") as archive:
        archive.extractall()
    return json.loads(Path("results.json").read_text())


@pytest.mark.parametrize("name", ["linear", "kernel", "outliers", "sparse"])
def test_a_model_predicts_as_it_did(name, results, cli):
    expected = results["models"][name]
    found = cli("predict", f"{name}.model", expected["file"], "--scores", "--json").json
    assert (
        found.get("accuracy") == pytest.approx(expected["accuracy"]) and found.get("positive") == expected["positive"]
    )
    for column, values in expected["predictions"].items():
        assert found["predictions"][column] == pytest.approx(values, abs=1e-9), column


def test_the_pickles_do_too(results):
    table = pd.read_csv("table.csv")
    encoder, model = (pickle.loads(Path(f"{name}.pickle").read_bytes()) for name in ("encoder", "linear"))
    assert_allclose(encoder.transform(table), results["encoded"], atol=1e-12)
    assert model.predict(table).tolist() == results["models"]["linear"]["predictions"]["prediction"]


@pytest.mark.parametrize("name", ["table-verdicts", "table-logistic", "shares-logistic"])
def test_a_proof_about_a_file_holds(name, cli):
    assert cli("verify", f"{name}.json", f"{name.partition('-')[0]}.csv").status == 0


def test_so_do_those_about_a_frame():
    X = pd.DataFrame({"x": [0, 0, 0, 1, 1], "arm": list("abaab")})
    ordered = pd.Categorical(["low", "high", "low", "high", "high"], ["low", "high"])
    assert hullgap.verify(hullgap.load("order.json"), X, ordered)
    assert hullgap.verify(hullgap.load("shares.json"), X, [0, 0.5, 0.25, 1, 1])
