"""Model files whose parts contradict one another."""

import io
import json
import re
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hullgap
from hullgap import SVC, HullClassifier, NuSVC, kernels
from tests.support import blobs

X, Y = blobs(60, 3, 2.0, 3)


def rewritten(path, change):
    """Applies ``change`` to the header and the arrays of a model file."""
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("model.json"))
        arrays = {name[:-4]: np.load(io.BytesIO(archive.read(name))) for name in archive.namelist()[1:]}
    change(header, arrays)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("classes", lambda classes: classes[::-1], "ascending"),
        ("classes", lambda classes: classes * np.array([1, 1, np.nan]), "ascending"),
        ("tie_ranks", lambda ranks: ranks * 0, "tie ranks"),
        ("tie_ranks", lambda ranks: ranks + 1, "tie ranks"),
        ("dual", lambda dual: -dual, "signs"),
        ("dual", np.abs, "signs"),
        ("lengths", lambda lengths: lengths + np.array([2, -2, 0]), "signs"),
        ("sigmoids", lambda sigmoids: sigmoids * [1, np.nan], "probability"),
        ("sigmoids", lambda sigmoids: sigmoids * [[1], [np.nan], [1]], "probability"),
        ("sigmoids", lambda sigmoids: sigmoids * np.inf, "probability"),
        ("support", lambda support: support * 0, "twice"),
        ("class_weight", lambda weights: -weights, "class weight"),
        ("fit_status", lambda status: status + 7, "status"),
    ],
)
def test_arrays_that_no_fit_gives_are_refused(name, change, words, path):
    hullgap.save(SVC(probability=True).fit(X, Y), path)
    with pytest.raises(hullgap.InputError, match=words):
        hullgap.load(rewritten(path, lambda _, arrays: arrays.update({name: change(arrays[name])})))


@pytest.mark.parametrize("change", [{"kernel": "rbf"}, {"degree": 3}, {"gamma": 9.0}, {"gamma": "auto"}, {"coef0": 1}])
def test_parameters_contradict_the_kernel_only_by_set_params(change, path):
    model = SVC(kernel="poly", degree=2).fit(X, Y)
    hullgap.save(model, path)
    with pytest.raises(hullgap.InputError, match="contradict its kernel"):
        hullgap.load(rewritten(path, lambda header, _: header["parameters"].update(change)))
    hullgap.save(model.set_params(**change), path)
    assert_array_equal(hullgap.load(path).decision_function(X), model.decision_function(X))
    with pytest.warns(UserWarning, match="contradict its kernel"):
        unrecorded = hullgap.load(rewritten(path, lambda header, _: header.pop("parameters_changed")))
    assert_array_equal(unrecorded.decision_function(X), model.decision_function(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        NuSVC(kernel="sigmoid", gamma=2.0, nu=0.2),
        NuSVC(kernel="poly", coef0=-2, degree=2, nu=0.1, max_iter=500),
        NuSVC(max_iter=2),
        SVC(kernel="linear", max_iter=1),
        SVC(kernel=kernels.Series([1, 2, 3])),
        SVC(gamma="auto"),
        HullClassifier(norm=3),
    ],
    ids=str,
)
def test_unusual_fits_are_not_taken_for_damage(model, path):
    hullgap.save(model.fit(X, Y), path)
    loaded = hullgap.load(rewritten(path, lambda header, _: header.pop("parameters_changed")))
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("pattern", "replacement", "words"),
    [
        *((f"{field} .*\n", "", f"no {field}") for field in ("degree", "gamma", "coef0", "probA", "probB", "nr_class")),
        ("degree 2", "degree 2 3", "one number"),
        ("degree 2", "degree 2\ndegree 3", "twice"),
        ("gamma .*", "gamma nan", "model .*gamma"),
        ("nr_class 3", "nr_class 4", "nr_class"),
        ("total_sv ", "total_sv 1", "total_sv"),
        ("SV\n.*? ", "SV\n-1 ", "signs"),
    ],
)
def test_a_libsvm_model_that_contradicts_itself_is_refused(pattern, replacement, words, path):
    hullgap.save(SVC(kernel="poly", degree=2, probability=True).fit(X, Y), path, format="libsvm")
    path.write_text(re.sub(pattern, replacement, path.read_text()))
    with pytest.raises(hullgap.InputError, match=words):
        hullgap.load(path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_export_without_support_vectors_comes_back(kernel, path):
    model = SVC(kernel=kernel, max_iter=0).fit(X[:, :1], Y)
    hullgap.save(model, path, format="libsvm")
    assert_array_equal(hullgap.load(path).predict(X[:, :1]), model.predict(X[:, :1]))
