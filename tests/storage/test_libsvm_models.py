"""LIBSVM's model format, read and written."""

import contextlib
import shutil
import subprocess
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import hullgap
from tests.support import blobs, wave

needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs LIBSVM's tools")


@pytest.fixture(params=[2, 4], ids=["two classes", "four classes"])
def libsvm_rows(request, tmp_path):
    X, y = blobs(200, 4, 1.5, request.param)
    dump_svmlight_file(X := X.round(4), np.array([7, -1, 9, 3])[y], str(tmp_path / "rows"), zero_based=False)
    return X


def svm_predict(*options):
    subprocess.run(["svm-predict", "-q", *options, "rows", "model", "theirs"], check=True)
    return np.loadtxt("theirs", skiprows=1 if options else 0)


@needs_libsvm
@pytest.mark.parametrize("options", ["", "--kernel linear", "--kernel poly --coef0 1", "--nu 0.6", "--probabilities"])
def test_libsvm_reads_our_models(options, libsvm_rows, cli):
    assert cli("train", "rows", "--format", "libsvm", "-o", "model", *options.split()).status == 0
    cli("train", "rows", "-o", "own", *options.split())
    if options == "--probabilities":
        assert_allclose(svm_predict("-b", "1")[:, 1:], hullgap.load("own").predict_proba(libsvm_rows), atol=5e-3)
    else:
        assert_array_equal(svm_predict(), hullgap.load("own").predict(libsvm_rows))


@needs_libsvm
@pytest.mark.parametrize("options", ["", "-t 0", "-t 1 -r 1", "-t 3 -g 0.01", "-s 1 -n 0.6", "-b 1"])
def test_we_read_libsvms_models(options, libsvm_rows, cli):
    subprocess.run(["svm-train", "-q", *options.split(), "rows", "model"], check=True)
    if options == "-b 1":
        theirs = svm_predict("-b", "1")[:, 1:]
        order = np.argsort([7, -1, 9, 3][: theirs.shape[1]])
        assert_allclose(hullgap.load("model").predict_proba(libsvm_rows), theirs[:, order], atol=5e-3)
    else:
        assert cli("predict", "model", "rows", "-o", "ours").status == 0
        assert_array_equal(np.loadtxt("ours"), svm_predict())


@pytest.fixture
def libsvm_targets(tmp_path):
    X, y = wave(150, 3)
    dump_svmlight_file(X := X.round(4), 100 * y, str(tmp_path / "rows"), zero_based=False)
    return X


@needs_libsvm
@pytest.mark.parametrize("options", ["", "--kernel linear", "--nu 0.3 -C 5", "--task outliers", "--epsilon 1e6"])
@pytest.mark.filterwarnings("ignore:The targets span")
def test_libsvm_reads_our_regressions_and_one_class_models(options, libsvm_targets, cli):
    assert cli("train", "rows", "--format", "libsvm", "-o", "model", *options.split()).status == 0
    cli("train", "rows", "-o", "own", *options.split())
    assert_allclose(svm_predict(), hullgap.load("own").predict(libsvm_targets), rtol=1e-9)
    assert cli("predict", "model", "rows", "-o", "ours").status == 0
    assert_allclose(np.loadtxt("ours"), svm_predict(), rtol=1e-9)


@needs_libsvm
@pytest.mark.parametrize("options", ["-s 3 -c 50", "-s 3 -t 0 -b 1", "-s 4 -t 1 -r 1", "-s 2 -n 0.2", "-s 2 -t 0"])
def test_we_read_libsvms_regressions_and_one_class_models(options, libsvm_targets, cli):
    subprocess.run(["svm-train", "-q", *options.split(), "rows", "model"], check=True, capture_output=True)
    assert cli("predict", "model", "rows", "-o", "ours").status == 0
    assert_allclose(np.loadtxt("ours"), svm_predict(), rtol=1e-9)
    hullgap.save(hullgap.load("model"), "own")
    assert_allclose(hullgap.load("own").predict(libsvm_targets), svm_predict(), rtol=1e-9)


def test_a_libsvm_export_predicts_alike_or_says_so(tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4))
    y = 1 * (X[:, 0] + 0.3 * random.normal(size=300) > 0)
    X += 1e6
    model = hullgap.SVC(kernel="poly", degree=2).fit(X, y)
    assert model.fit_status_ == 0
    with warnings.catch_warnings(record=True) as said, contextlib.suppress(hullgap.InputError):
        warnings.simplefilter("always")
        hullgap.save(model, tmp_path / "m", format="libsvm")
        assert said or np.mean(hullgap.load(tmp_path / "m").predict(X) == model.predict(X)) > 0.99


def test_a_libsvm_model_without_its_degree_is_refused(tmp_path):
    model = hullgap.SVC(kernel="poly", degree=2).fit([[0.0], [1.0], [8.0], [9.0]], [0, 0, 1, 1])
    hullgap.save(model, tmp_path / "m", format="libsvm")
    (tmp_path / "m").write_text((tmp_path / "m").read_text().replace("degree 2\n", ""))
    with pytest.raises(hullgap.InputError):
        hullgap.load(tmp_path / "m")


def test_table_libsvm_model_whose_last_column_is_zero(tmp_path):
    X, y = [[0, 0], [1, 0], [2, 0], [3, 0]], [0, 0, 1, 1]
    hullgap.save(hullgap.SVC().fit(X, y), tmp_path / "m", format="libsvm")
    assert hullgap.load(tmp_path / "m").predict(X).tolist() == y
