"""cases/separability.json, and the command line on real files."""

import lzma

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_svmlight_file

import hullgap
from tests.support import cases, dense

CASES = cases("separability")
TABLES = {
    "data_banknote_authentication.txt": ([], "overlapping", 0.99),
    "endometrial.csv": (["--label", "HG"], "touching", 0.7),
    "heart_scale": ([], "overlapping", 0.78),
    "penguins.csv": (["--label", "species"], "separable", 0.97),
    "penguins_raw.csv": (["--label", "species"], "separable", 0.97),
    "sonar.all-data": ([], "separable", 0.78),
    "titanic.csv": (["--label", "survived"], "overlapping", 0.81),
    "wdbc.data": (["--label", "2"], "separable", 0.96),
    "winequality-red.csv": (["--label", "quality"], "overlapping", 0.58),
    "winequality-white.csv": (["--label", "quality"], "overlapping", 0.54),
}


def rows_of(case, request):
    """The rows, whether each is positive, and its position in the file. None of it is read by hullgap."""
    name = case["id"]
    if name.startswith("iris"):
        X, y = load_iris(return_X_y=True)
    elif "LIBSVM" in case["label_column"]:
        path = request.getfixturevalue("data") / case["file"]
        with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
            X, y = load_svmlight_file(file)
    elif "no header" in case["label_column"]:
        frame = pd.read_csv(request.getfixturevalue("data") / case["file"], header=None)
        y = frame.pop(int(case["label_column"].split()[1])).to_numpy()
        X = frame.to_numpy()[:, name.startswith("wdbc") :]
        X = (X - X.mean(axis=0)) / X.std(axis=0) if name == "wdbc_std" else X
    else:
        frame = pd.read_csv(request.getfixturevalue("data") / case["file"])
        if name.startswith("titanic"):
            frame["Age"] = frame.Age.fillna(28) if "imputed" in name else frame.Age.where(frame.Embarked.notna())
            frame = pd.get_dummies(frame, columns=["Sex", "Embarked"])
        X, y = frame[case["columns"]].to_numpy(float), frame[case["label_column"]].to_numpy()
    kept = np.flatnonzero(np.isin(y, list(case["classes"].values())) & ~np.isnan(dense(X)).any(axis=1))
    assert len(kept) == case["n"]
    return X[kept], y[kept] == case["classes"]["positive"], kept


@pytest.mark.parametrize("case", CASES["cases"], ids=lambda case: case["id"])
def test_separability_case(case, request):
    X, y, positions = rows_of(case, request)
    report = hullgap.check(X, y, degree_time=0)
    (pair,) = report.pairs
    # The two passengers with no port, all zeros there, both survived: the sum of the ports' columns tells them apart.
    inseparable = "touching" if case["id"] in ("endometrial", "titanic_imputed") else "overlapping"
    assert pair.verdict == ("separable" if case["separable"] else inseparable)
    assert pair.strength in ("exact", "rounding-bounded") and hullgap.verify(report.proof, X, y)
    assert [positions[group].tolist() for group in pair.conflicts] == case["conflict_groups"]
    assert hullgap.least_degree(X[y], X[~y]).value == case["least_degree"]
    for p, expected in case.get("distance", {}).items():
        assert hullgap.distance(X[y], X[~y], norm=float(p)).value == pytest.approx(expected, rel=2e-6)
    for found in (pair.critical_nu, hullgap.critical_nu(X[y], X[~y]).value):
        assert found == pytest.approx(case.get("critical_nu", 0), rel=2e-6)


def test_endometrial_touches_by_one_column(data):
    (case,), frame = CASES["touching"], pd.read_csv(data / "tables/endometrial.csv")
    (pair,) = hullgap.check(frame[case["columns"]], frame.HG).pairs
    assert (pair.verdict, pair.columns) == ("touching", case["offending_columns"])
    assert pair.separated_rows == case["perfectly_predicted_rows"]


def test_svmguide1_gets_the_published_accuracy(data, cli):
    assert cli("train", data / "bench/svmguide1.libsvm.xz", "-C", 2, "--gamma", 2, "-o", "model").status == 0
    result = cli("predict", "model", data / "bench/svmguide1.test.libsvm.xz", "-o", "out", "--json").json
    assert abs(result["accuracy"] * 4000 - 3875) <= 2


@pytest.mark.parametrize("name", TABLES)
def test_table_works_as_it_is(name, data, cli):
    path, (label, verdict, accuracy) = data / "tables" / name, TABLES[name]
    assert cli("check", path, *label, "--proof", "proof.json", "--json").json["verdict"] == verdict
    assert cli("verify", "proof.json", path).status == 0
    assert cli("train", path, *label, "--cv", "-o", "model", "--json").json["cv_accuracy"] >= accuracy
    assert cli("predict", "model", path, "--json").json["accuracy"] >= accuracy
