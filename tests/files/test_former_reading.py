"""Models and proofs whose layout records no edition, on files that today's rules read otherwise.

The files have percentages, `none` among counts, codes that differ in case, two-digit years and a row named average.
"""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hullgap
from tests.support import ROOT


@pytest.fixture(autouse=True)
def unpacked(cli):
    with zipfile.ZipFile(ROOT / "tests/formats/first-edition.zip") as archive:
        archive.extractall()


@pytest.mark.parametrize("name", ["cells", "encoding", "labels", "targets"])
def test_a_model_predicts_as_it_did(name, cli):
    expected, is_regression = json.loads(Path("results.json").read_text())[name], name == "targets"
    result = cli("predict", f"{name}.model", f"{name}.csv", "--json", *["--scores"] * (not is_regression)).json
    scores = result["predictions"]["prediction" if is_regression else "score"]
    assert_allclose(scores[:36], expected["scores"], atol=1e-9)
    assert name == "cells" or result["r2" if is_regression else "accuracy"] == pytest.approx(expected["figure"])


@pytest.mark.parametrize("name", ["cells", "encoding", "labels"])
@pytest.mark.parametrize("question", ["", "-logistic"])
def test_a_proof_holds(name, question, cli):
    assert cli("verify", f"{name}{question}.json", f"{name}.csv").status == 0


def test_so_does_that_of_a_frame():
    X = pd.read_csv("cells.csv", dtype=str, keep_default_na=False)[:36].astype({"day": int, "gene": "category"})
    y = X.pop("y").str.lower()
    assert hullgap.verify(hullgap.load("frame.json"), X, y)
