"""LIBSVM's files predict as the models do, both ways, or are refused. ``svm-predict`` itself is the judge."""

import pickle
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hullgap
from hullgap import SVC, SVR, OneClassSVM
from hullgap.storage import libsvm_fidelity
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
needs_libsvm = pytest.mark.skipif(not shutil.which("svm-predict"), reason="needs LIBSVM's tools")
KERNEL_LINES = {"linear": "", "polynomial": "degree 3\ngamma 1\ncoef0 0\n"}
GRID = np.indices((3, 3, 3)).reshape(3, -1).T - 1.0


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_rows(X, y=None):
    """Each number is written with the shortest digits that give it back in its own type."""
    cells = [" ".join(f"{column + 1}:{value!s}" for column, value in enumerate(row)) for row in X]
    labels = np.zeros(len(X)) if y is None else y
    Path("rows").write_text("".join(f"{label} {row}\n" for label, row in zip(labels, cells, strict=True)))


def svm_predict(X, path="model", *options):
    write_rows(X)
    subprocess.run(["svm-predict", "-q", *options, "rows", path, "theirs"], check=True)
    return np.loadtxt("theirs", skiprows=1 if options else 0)


def copies_of(model):
    """The model, and what each way of keeping it gives back."""
    hullgap.save(model, "own")
    hullgap.save(model, "again", format="libsvm")
    return [model, hullgap.load("own"), hullgap.load("again"), pickle.loads(pickle.dumps(model))]


@needs_libsvm
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("offset", [0, 10, 1e4, 1e6, 1e9])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM])
def test_an_export_predicts_alike_or_is_refused(kind, kernel, offset):
    X, y = blobs(200, 4, 2.0, 3)
    X, y = X + 3 + offset, y + 1e6 * (kind is SVR)
    model = kind(kernel=kernel, degree=2, max_iter=10**5).fit(X, y)
    try:
        hullgap.save(model, "model", format="libsvm")
    except hullgap.InputError as error:
        assert offset > 10 and kernel != "rbf" and "sums over the support vectors" in str(error)
        assert not list(Path().iterdir())
    else:
        assert_allclose(svm_predict(X), model.predict(X), rtol=0, atol=3e-3)


def test_the_command_line_refuses_too_and_keeps_the_old_file(cli):
    X, y = blobs(200, 4, 2.0)
    write_rows(X + 1e9, y)
    Path("model").write_text("older")
    outcome = cli("train", "rows", "--kernel", "poly", "--degree", "1", "--format", "libsvm", "-o", "model", "--force")
    assert outcome.status and "Centre and scale" in " ".join(outcome.err.split())
    assert Path("model").read_text() == "older"


@needs_libsvm
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("options", ["--classes 0,1", "", "--task regress"])
def test_svm_predict_reads_the_planes_of_a_linear_model(options, offset, cli):
    X, y = blobs(200, 4, 2.0, classes=4)
    write_rows(X + offset, y)
    command = f"train rows --kernel linear {options} -o".split()
    assert cli(*command, "ours").status == cli(*command, "model", "--format", "libsvm").status == 0
    assert_allclose(svm_predict(X + offset), hullgap.load("ours").predict(X + offset), rtol=0, atol=1e-5)


@pytest.mark.parametrize(("error", "is_refused"), [(1e-7, False), (1e-4, True)])
def test_a_small_error_counts_where_it_could_change_a_label(error, is_refused, monkeypatch):
    monkeypatch.setattr(libsvm_fidelity, "_errors_and_scores", lambda _: (np.array([error]), np.ones((1, 1))))
    X, y = [[-1], [1], [-2], [2], [1e-8], [1e-8]], [0, 1, 0, 1, 0, 1]
    hullgap.save(SVC(kernel="linear").fit(X[:4], y[:4]), "model", format="libsvm")
    with_a_tie = SVC(kernel="linear", tol=1e-9).fit(X, y)
    try:
        hullgap.save(with_a_tie, "tied", format="libsvm")
    except hullgap.InputError as refusal:
        assert "off by 0.0001 of the margin" in str(refusal)
    assert Path("tied").exists() != is_refused


@needs_libsvm
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", [SVC, SVR])
def test_a_constant_model_is_not_refused(kind, kernel):
    X, y = [[0.3], [0.3], [1.7], [1.7]], [0, 1, 0, 1]
    hullgap.save(model := kind(kernel=kernel).fit(X, y), "model", format="libsvm")
    assert_allclose(svm_predict(X), model.predict(X))


def test_ties_that_go_by_the_scores_are_refused():
    hullgap.save(SVC(break_ties=True).fit(*blobs()), "model", format="libsvm")
    with pytest.raises(hullgap.InputError, match="Set break_ties=False"):
        hullgap.save(SVC(break_ties=True).fit(*blobs(classes=3)), "tied", format="libsvm")
    assert not Path("tied").exists()


def test_a_score_of_zero_goes_to_the_second_label_of_the_file():
    header = "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 -1\nnr_sv 1 1\nSV\n"
    Path("model").write_text(header + "1 1:1\n-1 2:1\n")
    assert hullgap.load("model").predict(np.eye(3)).tolist() == [1, -1, -1]


@needs_libsvm
@pytest.mark.parametrize("kernel", KERNEL_LINES)
@pytest.mark.parametrize("labels", ["1 -1", "-1 1", "1 2 3", "3 1 2", "3 2 1", "2 4 1 3", "5 1 4 2 3"])
def test_scores_of_zero_and_tied_votes_go_as_in_libsvm(labels, kernel):
    count = len(labels.split())
    random = np.random.default_rng(count)
    rho = " ".join(map(str, random.integers(-1, 2, count * (count - 1) // 2)))
    text = f"svm_type c_svc\nkernel_type {kernel}\n{KERNEL_LINES[kernel]}nr_class {count}\ntotal_sv {count}\n"
    text += f"rho {rho}\nlabel {labels}\nnr_sv{' 1' * count}\nSV\n"
    for place, (u, v, w) in enumerate(random.permutation(GRID)[:count]):
        text += f"{'-1 ' * place}{'1 ' * (count - 1 - place)}1:{u} 2:{v} 3:{w}\n"
    Path("model").write_text(text)
    model, expected = hullgap.load("model"), svm_predict(GRID)
    assert (model.set_params(decision_function_shape="ovo").decision_function(GRID) == 0).any()
    for each in copies_of(model) + [model.to_sklearn() for _ in range(count == 2)]:
        assert_array_equal(each.predict(GRID), expected)
    assert_array_equal(svm_predict(GRID, "again"), expected)


@needs_libsvm
@pytest.mark.parametrize("rho", [0, 1])
@pytest.mark.parametrize("kernel", KERNEL_LINES)
def test_the_boundary_of_libsvms_one_class_model_is_outside(kernel, rho):
    header = f"svm_type one_class\nkernel_type {kernel}\n{KERNEL_LINES[kernel]}nr_class 2\ntotal_sv 2\nrho {rho}\nSV\n"
    Path("model").write_text(header + "1 1:1 3:0\n1 2:1\n")
    model, expected = hullgap.load("model"), svm_predict(GRID)
    assert (model.decision_function(GRID) == 0).any()
    for each in [*copies_of(model), model.to_sklearn(), hullgap.from_sklearn(model.to_sklearn())]:
        assert_array_equal(each.predict(GRID), expected)
    assert_array_equal(svm_predict(GRID, "again"), expected)


@needs_libsvm
@pytest.mark.parametrize("labels", [[7, -1], [7, -1, 9, 3]])
def test_a_model_of_libsvms_is_written_back_with_its_order_and_probabilities(labels):
    X, y = blobs(120, 3, 1.5, len(labels))
    write_rows(X, np.array(labels)[y])
    subprocess.run(["svm-train", "-q", "-b", "1", "rows", "model"], check=True)
    hullgap.save(hullgap.load("model"), "again", format="libsvm")
    assert_allclose(svm_predict(X, "again", "-b", "1"), svm_predict(X, "model", "-b", "1"), atol=1e-6)


@needs_libsvm
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
def test_rows_on_a_one_class_boundary_stay_inside_with_float32s_digits(kernel):
    X = np.random.default_rng(0).normal(size=(400, 5)) + 3
    model = OneClassSVM(kernel=kernel, gamma=0.01, nu=0.1, tol=1e-9).fit(X)
    hullgap.save(model, "model", format="libsvm")
    assert_array_equal(svm_predict(X.astype(np.float32)), model.predict(X))


@pytest.mark.parametrize("more", ["", "probA\nprobB\n"])
def test_a_model_of_one_label_is_refused_for_that_reason(more):
    header = f"svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 1\ntotal_sv 0\nrho\nlabel 1\n{more}nr_sv 0\nSV\n"
    Path("model").write_text(header)
    with pytest.raises(hullgap.InputError, match="rows of one label") as refusal:
        hullgap.load("model")
    assert "damaged" not in str(refusal.value)
