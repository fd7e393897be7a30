"""Our model file, and the files of earlier releases."""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

import hullgap
from hullgap import SVC, SVR, HullClassifier, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, kernels
from tests.formats.write_pickles import results_of
from tests.support import ROOT, blobs, dense, scores_of, wave

FORMATS = ROOT / "tests/formats"


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array, lambda X: pd.DataFrame(X, columns=list("abc"))])
@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True, class_weight={"x": 2}),
        SVC(kernel="linear", C=np.inf),
        SVC(kernel="poly", degree=2, C=1e8),
        NuSVC(kernel=kernels.BSpline(width=3), decision_function_shape="ovo"),
        HullClassifier(norm=np.inf),
        SVR(C=3),
        SVR(kernel="linear"),
        NuSVR(kernel="poly", degree=2, coef0=1, C=1e3),
        OneClassSVM(nu=0.2),
        OneClassSVM(kernel="linear"),
        LinearSVC(class_weight={"x": 2}),
        LinearSVC(penalty="l1", fit_intercept=False),
        LinearSVR(),
        hullgap.LandmarkSVC(n_landmarks=60, probability=True),
        hullgap.LandmarkSVC(kernel="linear"),
        hullgap.LandmarkSVR(kernel="poly", degree=2, coef0=1),
    ],
    ids=str,
)
def test_a_model_comes_back_whole(model, container, tmp_path):
    X, y = blobs(90, 3, 8.0, 3)
    X, y = container(X), np.array(["x", "y", "z"], object)[y] if is_classifier(model) else y
    hullgap.save(model.fit(X, y), tmp_path / "model")
    loaded = hullgap.load(tmp_path / "model")
    assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
    for name in dir(model):
        if name.endswith("_") and not name.startswith("_") and hasattr(model, name):
            assert_array_equal(dense(getattr(loaded, name)), dense(getattr(model, name)), name, strict=True)
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))


def test_files_of_format_1_still_open(cli):
    table, expected = pd.read_csv(FORMATS / "table.csv"), json.loads((FORMATS / "scores-1.json").read_text())
    assert_allclose(hullgap.load(FORMATS / "table-1.model").decision_function(table), expected["table"], atol=1e-9)
    X, y = table[["length", "width"]].dropna().to_numpy(), table.dropna(subset=["length"]).kind
    for name in ("nu", "hull"):
        assert_allclose(hullgap.load(FORMATS / f"{name}-1.model").decision_function(X), expected[name], atol=1e-9)
    assert cli("verify", FORMATS / "check-1.json", FORMATS / "table.csv").status == 0
    assert hullgap.verify(hullgap.load(FORMATS / "certificate-1.json"), X, y)


def test_files_of_format_2_and_proofs_of_format_3_still_open(cli):
    table, expected = pd.read_csv(FORMATS / "table.csv"), json.loads((FORMATS / "scores-2.json").read_text())
    complete = table.dropna(subset=["length"])
    X, y = complete[["length"]].to_numpy(), complete.width.to_numpy()
    on_arrays = ("nu-svr", "linear-svc", "linear-svr", "landmark-svc", "landmark-svr")
    for name, rows in ({"regress": table, "outliers": table} | dict.fromkeys(on_arrays, X)).items():
        assert_allclose(scores_of(hullgap.load(FORMATS / f"{name}-2.model"), rows), expected[name], atol=1e-9)
    for name in ("svr-3", "nu-svr-3", "one-class-3", "svr-5", "one-class-5"):
        proof = hullgap.load(FORMATS / f"{name}.json")
        assert proof["hullgap_proof"] == int(name[-1]) and hullgap.verify(proof, X, y)


def test_the_norm_of_a_body_and_a_stated_series_still_open():
    table = pd.read_csv(FORMATS / "table.csv").dropna(subset=["length"])
    X = table[["length", "width"]].to_numpy()
    assert_allclose(hullgap.load(FORMATS / "body-norm-3.model").boundary_distance(X[:3]), [0.3, 0.04, 0.59982407843])
    assert hullgap.verify(hullgap.load(FORMATS / "stated-series-5.json"), X / 10, table.kind)


@pytest.mark.parametrize("name", ["svr", "nu-svr", "one-class"])
def test_only_formats_3_and_5_hold_a_machine_and_nothing_beside_it(name):
    complete = pd.read_csv(FORMATS / "table.csv").dropna(subset=["length"])
    X, y = complete[["length"]].to_numpy(), complete.width.to_numpy()
    proof = hullgap.load(FORMATS / f"{name}-3.json")
    assert [version for version in range(7) if hullgap.verify(proof | {"hullgap_proof": version}, X, y)] == [3, 5]
    for version in (3, 5):
        for extra in ({"numbers": "decimal"}, {"shares": True}, {"preparation": {}}, {"design": {"interactions": []}}):
            assert not hullgap.verify(proof | extra | {"hullgap_proof": version}, X, y)
        claims = [claim | {"machine": claim["machine"] | {"kind": "other"}} for claim in proof["claims"]]
        assert "no known kind" in hullgap.verify(proof | {"hullgap_proof": version, "claims": claims}, X, y).reason


def test_norms_dates_units_and_decimal_commas_of_format_2_still_open(cli):
    expected = json.loads((FORMATS / "scores-2.json").read_text())
    X = pd.read_csv(FORMATS / "table.csv")[["length", "width"]].dropna().to_numpy()
    for name in ("weighted-norm", "widening", "exponential"):
        assert_allclose(hullgap.load(FORMATS / f"{name}-2.model").decision_function(X), expected[name], atol=1e-9)
    outcome = cli("predict", FORMATS / "quantities-2.model", FORMATS / "quantities.csv", "--scores", "-o", "out.csv")
    assert outcome.status == 0
    assert_allclose(pd.read_csv("out.csv").iloc[:, -1], expected["quantities"], atol=1e-9)


def test_files_of_format_3_still_open():
    for name, expected in json.loads((FORMATS / "results-3.json").read_text()).items():
        found = results_of(name, hullgap.load(FORMATS / f"{name}-3.model"))
        assert found.keys() == expected.keys()
        for key, values in expected.items():
            assert found[key] == values or np.allclose(found[key], values, rtol=0, atol=1e-9), (name, key)


def test_proofs_of_format_4_still_verify(cli):
    for name in ("quantities-4.json", "units-4.json"):
        assert cli("verify", FORMATS / name, FORMATS / "quantities.csv").status == 0
    assert hullgap.verify(hullgap.load(FORMATS / "degree-4.json"), [[0], [1], [2], [3]], [0, 1, 0, 1])
    table = pd.read_csv(FORMATS / "table.csv")
    for name in ("check-4.json", "logistic-4.json"):
        assert cli("verify", FORMATS / name, FORMATS / "table.csv").status == 0
    assert hullgap.verify(hullgap.load(FORMATS / "frame-4.json"), table.drop(columns="kind"), table.kind)


def test_a_kernel_that_the_first_formats_lack_is_stored(tmp_path):
    X, y = np.array([[0.0], [1.0], [2.0], [3.0]]), [0, 1, 1, 0]
    model = hullgap.SVC(kernel=hullgap.kernels.Exponential(0.5)).fit(X, y)
    hullgap.save(model, tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert json.loads(archive.read("model.json"))["format"] == 3
    for proof in (model.certify(X, y), hullgap.check(X, y, kernel=model.kernel).proof):
        assert proof["hullgap_proof"] == 5 and hullgap.verify(proof, X, y)


def test_assigned_planes_are_saved_if_they_fit(tmp_path):
    X, y = blobs()
    model = LinearSVC().fit(X, y)
    model.coef_, model.intercept_ = [[2, 0]], -1
    hullgap.save(model.sparsify(), tmp_path / "model")
    assert_array_equal(hullgap.load(tmp_path / "model").decision_function(X), 2 * X[:, 0] - 1)
    model.coef_ = np.ones((2, 2))
    with pytest.raises(hullgap.InputError, match="not those of a fit"):
        hullgap.save(model, tmp_path / "model")


@pytest.mark.parametrize(
    ("model", "part", "change"),
    [
        (SVR(), "totals", lambda totals: totals + 1),
        (SVR(), "half_width", lambda width: -width),
        (NuSVR(), "intercept", lambda intercept: intercept.repeat(2)),
        (OneClassSVM(), "dual", lambda dual: -dual),
        (OneClassSVM(), "totals", lambda totals: 2 * totals),
        (LinearSVR(), "weights", lambda weights: weights[:-1]),
        (LinearSVR(), "intercept", lambda intercept: intercept * np.nan),
        (LinearSVR(), "fit_status", lambda status: status + 2),
    ],
)
def test_parts_that_contradict_each_other_are_refused(model, part, change, tmp_path):
    hullgap.save(model.fit(*wave(40, 2)), tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as old, zipfile.ZipFile(tmp_path / "changed", "w") as new:
        for name in old.namelist():
            with old.open(name) as source, new.open(name, "w") as member:
                np.save(member, change(np.load(source))) if name == f"{part}.npy" else member.write(source.read())
    with pytest.raises(hullgap.InputError, match="is damaged"):
        hullgap.load(tmp_path / "changed")


def test_newer_cut_and_missing_files_are_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("model.json", '{"format": 4}')
    (tmp_path / "cut").write_bytes((FORMATS / "nu-1.model").read_bytes()[:-40])
    for name, words in (("newer", "Upgrade hullgap"), ("cut", "cut short"), ("missing", "Check the path")):
        with pytest.raises(hullgap.InputError, match=words):
            hullgap.load(tmp_path / name)


def test_a_model_file_holds_no_code(tmp_path):
    with pytest.raises(hullgap.InputError, match="no code"):
        hullgap.save(SVC(kernel=lambda A, B: A @ B.T).fit(*blobs()), tmp_path / "model")
    shutil.copy(FORMATS / "nu-1.model", tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model", "a") as archive, archive.open("more.npy", "w") as member:
        np.save(member, np.array([print], object))
    with pytest.raises(hullgap.InputError, match="could run code"):
        hullgap.load(tmp_path / "model")
