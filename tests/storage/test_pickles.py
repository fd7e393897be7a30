"""Pickles: those of earlier releases open, and new ones hold nothing internal."""

import copy
import io
import json
import pickle
import zipfile

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier

import hullgap
from hullgap import SVC, kernels
from tests.formats.write_pickles import HERE, X, Y, results_of, rows_for
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

RESULTS = ("as_function", "explanation", "certificate", "report", "proof")  # which are not estimators
ARRAY_PARTS = {"ndarray", "dtype", "_reconstruct", "_frombuffer", "scalar", "MaskedArray", "_mareconstruct"}
GIVEN_BY_THE_USER = {"laplacian_kernel", "Pipeline", "StandardScaler"}


def kept(version):
    """Returns each pickle of that format, with the results that it gave when it was written."""
    found = {}
    for path in sorted(HERE.glob(f"pickles-{version}*.zip")):
        with zipfile.ZipFile(path) as archive:
            results = json.loads(archive.read("results.json"))
            found |= {name: (archive.read(f"{name}.pickle"), expected) for name, expected in results.items()}
    return found


KEPT = {version: kept(version) for version in (0, 1, 2)}
OLDEST = KEPT[2] | KEPT[1] | KEPT[0]
ESTIMATORS = [name for name in OLDEST if name not in RESULTS]


def assert_gives(expected, name, loaded, version=0):
    if "unfitted" in name:
        assert (loaded.C, loaded.kernel) == (3.0, kernels.Gaussian(2.0))
        return
    found = results_of(name, loaded)
    assert found.keys() == expected.keys()
    if version == 0 and "predict_proba" in found:  # that release predicted the most probable class, not the vote's
        found["predict"] = loaded.classes_[np.argmax(found["predict_proba"], axis=1)].tolist()
    for key, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            assert_allclose(found[key], values, rtol=1e-10, atol=1e-10, err_msg=key)
        else:
            assert found[key] == values


def globals_in(content):
    found = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            found.add((module, name))
            return super().find_class(module, name)

    Listing(io.BytesIO(content)).load()
    return found


def is_allowed(module, name):
    if module.startswith("hullgap"):
        public = {"hullgap": hullgap, "hullgap.kernels": kernels, "hullgap.dask": hullgap.dask}
        public["hullgap.geometry"] = hullgap.geometry
        return module in public and name in public[module].__all__
    return name in {*ARRAY_PARTS, "csr_array", "BytesIO", *GIVEN_BY_THE_USER}


@pytest.mark.parametrize(("version", "name"), [(version, name) for version in KEPT for name in KEPT[version]])
def test_a_kept_pickle_gives_the_same_results(version, name):
    content, expected = KEPT[version][name]
    assert_gives(expected, name, pickle.loads(content), version)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_new_pickle_holds_only_public_classes_and_arrays(name):
    content, expected = OLDEST[name]
    used = pickle.loads(content)
    assert_gives(expected, name, used, int(name not in KEPT[0]))
    if name == "SVCCV":
        used.fit(X, Y)  # one of format 0 keeps the scorer that it came with
    content = pickle.dumps(used)
    assert [each for each in globals_in(content) if not is_allowed(*each)] == []
    assert_gives(expected if "unfitted" in name else results_of(name, used), name, pickle.loads(content), 1)


@pytest.mark.parametrize("estimator", [SVC(), KNeighborsClassifier(1, algorithm="brute")])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error", ["accuracy", "neg_mean_absolute_error"]])
def test_a_pickled_search_scores_as_it_was_fitted_to(estimator, scoring):
    labels = np.arange(len(X)) % 2
    refit = scoring[1] if isinstance(scoring, list) else True
    search = hullgap.GridSearchCV(estimator, {}, scoring=scoring, refit=refit, cv=2).fit(X, labels)
    content = pickle.dumps(search.set_params(scoring="f1"))
    assert not any(module.startswith("sklearn.metrics") for module, _ in globals_in(content))
    assert pickle.loads(content).score(X + 1, labels) == search.score(X + 1, labels)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_copies_and_memory_maps_give_the_same_results(name, tmp_path):
    content, expected = OLDEST[name]
    loaded = pickle.loads(content)
    joblib.dump(loaded, tmp_path / "dump")
    for other in (copy.copy(loaded), copy.deepcopy(loaded), joblib.load(tmp_path / "dump", mmap_mode="r")):
        assert type(other) is type(loaded)
        assert_gives(expected, name, other, int(name not in KEPT[0]))


def test_a_model_of_format_0_can_be_saved_cloned_and_fitted_on(tmp_path):
    model = pickle.loads(KEPT[0]["SVC-after-predict"][0])
    hullgap.save(model, tmp_path / "model")
    assert_array_equal(hullgap.load(tmp_path / "model").decision_function(X), model.decision_function(X))
    assert hullgap.verify(model.certify(X, Y), X, Y)
    assert_array_equal(clone(model).fit(X, Y).predict(X), model.set_params(warm_start=True).fit(X, Y).predict(X))


def test_a_search_keeps_the_score_that_it_was_fitted_with():
    search = hullgap.SVCCV(Cs=[1], gammas=[1], cv=2, scoring=["accuracy", "f1_macro"], refit="f1_macro").fit(X, Y)
    content = pickle.dumps(search.set_params(refit="accuracy"))
    assert all(is_allowed(*each) for each in globals_in(content))
    assert pickle.loads(content).score(X, Y) == search.score(X, Y) != search.best_estimator_.score(X, Y)


def restored(estimator, change):
    """Unpickles the estimator, with ``change`` applied to its state on the way."""
    state = copy.deepcopy(estimator.__getstate__())
    change(state)
    type(estimator).__new__(type(estimator)).__setstate__(state)


@pytest.mark.parametrize("name", ["SVC-dense", "HullClassifier", "SVCCV", "FeatureMap", "MercerMap", "UnitBallScaler"])
def test_a_newer_pickle_is_refused(name):
    with pytest.raises(hullgap.InputError, match="Upgrade hullgap"):
        restored(pickle.loads(KEPT[0][name][0]), lambda state: state.update(_hullgap_format=3))


def with_column_out_of_range(vectors):
    vectors.indices[0] = 10**6
    return vectors


@pytest.mark.parametrize(
    ("name", "field", "change"),
    [
        ("SVC-classes", "support", lambda support: support[1:]),
        ("SVC-classes", "lengths", lambda lengths: lengths + 1),
        ("SVC-classes", "machines", lambda machines: machines + 1),
        ("SVC-classes", "machines", lambda machines: machines[::-1]),
        ("SVC-classes", "totals", lambda totals: totals + 1),
        ("SVC-classes", "dual_coef", lambda dual_coef: dual_coef[:, 1:]),
        ("SVC-classes", "dual_coef", lambda dual_coef: dual_coef * np.nan),
        ("SVC-classes", "intercept", lambda intercept: intercept.astype(str)),
        ("SVC-classes", "vectors", lambda vectors: vectors[:, 1:]),
        ("SVC-classes", "vectors", lambda vectors: None),
        ("SVC-classes", "coef", lambda _: np.ones((3, 2))),
        ("SVC-classes", "space", lambda _: "rbf"),
        ("SVC-classes", "space", lambda kernel: vars(kernel).update(gamma=-1.0) or kernel),
        ("SVC-sparse", "vectors", with_column_out_of_range),
        ("SVC-sparse", "vectors", sp.csc_array),
        ("SVC-linear", "coef", lambda _: None),
        ("SVC-in-features", "coef", lambda coef: coef[:, 1:]),
        ("SVC-precomputed", "support", lambda support: support + len(rows_for("precomputed"))),
    ],
)
def test_a_damaged_model_is_refused(name, field, change):
    def damage(state):
        state["_model"][field] = change(state["_model"][field])

    with pytest.raises(hullgap.InputError, match="damaged"):
        restored(pickle.loads(KEPT[0][name][0]), damage)


@pytest.mark.parametrize("change", [{"classes_": np.arange(2)}, {"_sigmoids": np.ones(3)}, {"_hullgap_format": "1"}])
def test_attributes_that_do_not_fit_the_model_are_refused(change):
    with pytest.raises(hullgap.InputError, match="damaged"):
        restored(SVC().fit(X, Y), lambda state: state.update(change))


@pytest.mark.parametrize(
    ("name", "attribute", "change"),
    [
        ("LinearSVC", "coef_", lambda coef: coef[:, 1:]),
        ("LinearSVC", "coef_", lambda coef: coef[1:]),
        ("LinearSVC", "coef_", lambda coef: coef[None]),
        ("LinearSVC", "coef_", lambda coef: coef * np.nan),
        ("LinearSVC", "coef_", lambda coef: coef.astype(str)),
        ("LinearSVC", "coef_", lambda coef: None),
        ("LinearSVC", "coef_", lambda coef: with_column_out_of_range(sp.csr_array(coef))),
        ("LinearSVC", "intercept_", lambda intercept: intercept[:1]),
        ("LinearSVC", "intercept_", lambda intercept: intercept[:, None]),
        ("LinearSVC", "intercept_", lambda intercept: intercept * [1, np.nan, 1]),
        ("LinearSVC", "classes_", lambda classes: classes[:2]),
        ("LinearSVC", "classes_", lambda classes: classes[[0, 1, 1]]),
        ("LinearSVC", "duality_gap_", lambda gap: gap.astype(str)),
        ("LinearSVR", "coef_", lambda coef: np.stack([coef, coef])),
        ("LinearSVR", "coef_", lambda coef: coef[1:]),
        ("LinearSVR", "intercept_", lambda intercept: intercept.repeat(2)),
        ("LinearSVR", "intercept_", lambda intercept: intercept - np.inf),
    ],
)
def test_misshapen_planes_are_refused(name, attribute, change):
    model = getattr(hullgap, name)().fit(*blobs(60, 4, 1.0, 3))
    with pytest.raises(hullgap.InputError, match="damaged"):
        restored(model, lambda state: state.update({attribute: change(state[attribute])}))
    with pytest.raises(hullgap.InputError, match="has no intercept_"):
        restored(model, lambda state: state.pop("intercept_"))


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize(
    ("classes", "coef", "intercept"),
    [
        (2, [2, 0], -1),
        (2, np.float32([[2, 1]]), [0.5]),
        (2, sp.coo_array([2.0, 1.0]), 0.0),
        (2, [[1, 0], [0, 1]], [0, 1]),
        (3, sp.csc_matrix([[1.0, 0], [0, 1], [-1, -1]]), 0.0),
        (3, sp.lil_array([[1.0, 0], [0, 1], [-1, -1]]), [0, -np.inf, 0]),
    ],
)
def test_assigned_planes_are_pickled_as_they_are(classes, coef, intercept, is_fitted):
    rows, labels = blobs(30, 2, 1.0, classes)
    model = hullgap.LinearSVC().fit(rows, labels) if is_fitted else hullgap.LinearSVC()
    model.coef_ = coef
    if not is_fitted:
        model = pickle.loads(pickle.dumps(model))  # half put together
    model.intercept_, model.classes_ = intercept, list("abc")[:classes]
    loaded = pickle.loads(pickle.dumps(model))
    assert type(loaded.coef_) is type(coef)
    assert_array_equal(loaded.predict(rows), model.predict(rows))


def test_scores_survive_pickling():
    X, y = blobs(90, classes=3)
    model = SVC().fit(X, y)
    restored = pickle.loads(pickle.dumps(model))
    assert_allclose(restored.decision_function(X), model.decision_function(X))


def test_model_loaded_read_only(tmp_path):
    X, y = blobs(90, classes=3)
    model = SVC().fit(X, y)
    joblib.dump(model, tmp_path / "model")
    assert_array_equal(joblib.load(tmp_path / "model", mmap_mode="r").predict(X), model.predict(X))
