"""`explain` ranks terms by how much they vary over the training rows, and says so when it cannot."""

import copy
import io
import itertools
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap import SVC, SVR, kernels
from hullgap.matrices.moments import Moments
from hullgap.models import background
from tests.support import ROOT, blobs

pytestmark = pytest.mark.filterwarnings("ignore:The .* landmarks miss")

KERNELS = {
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 1},
    "rbf": {"kernel": "rbf", "gamma": 0.1},
    "exponential": {"kernel": kernels.Exponential(0.1)},
}


def importances(model, pair=0):
    return {term.name: term.importance for term in hullgap.explain(model, max_degree=3).terms(pair)}


def true_importances(model, rows, weights=None, pair=0):
    """Evaluates each term from its name, on dense rows."""
    explanation = hullgap.explain(model, max_degree=3)
    rows = rows - explanation.center
    is_gaussian = isinstance(explanation.kernel, kernels.Gaussian)
    envelope = np.exp(-explanation.kernel.gamma * np.square(rows).sum(axis=1)) if is_gaussian else np.ones(len(rows))
    found = {}
    for name, weight, _ in explanation.terms(pair):
        values = weight * envelope
        for column, _, power in (word[1:].partition("^") for word in name.split() if word != "1"):
            values = values * rows[:, int(column)] ** int(power or 1)
        found[name] = float(np.sqrt(np.cov(values, aweights=weights, ddof=0)))
    return found


def assert_leaders_are_near(found, expected, nearness):
    leaders = sorted(expected, key=expected.get)[-5:]
    assert_allclose([found[name] for name in leaders], [expected[name] for name in leaders], rtol=nearness)


@pytest.mark.parametrize("seed", range(10))
def test_the_column_that_decides_most_comes_first(seed):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(200, 3)), columns=["strong", "weak", "noise"])
    model = SVC(kernel="linear", C=100).fit(X, X.strong + 0.3 * X.weak > 0)
    assert [term.name for term in hullgap.explain(model).terms()] == ["strong", "weak", "noise"]


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "model",
    [
        SVC(C=10),
        hullgap.NuSVC(nu=0.4),
        hullgap.HullClassifier(nu=0.5),
        SVR(epsilon=0.4),
        hullgap.NuSVR(nu=0.2),
        hullgap.OneClassSVM(nu=0.1),
        hullgap.LandmarkSVC(n_landmarks=20),
        hullgap.LandmarkSVR(n_landmarks=20),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore::UserWarning")  # of the models' quality
def test_importance_is_the_deviation_over_the_pairs_weighted_rows(model, kernel, form):
    X, y = blobs(120, 3, 3.0, 3)
    X[np.abs(X) < 0.3] = 0
    X, y = np.vstack([X, X[:30]]), np.r_[y, y[:30]]
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(y))
    model = clone(model).set_params(**KERNELS[kernel]).fit(form(X), y if is_classifier(model) else X[:, 0], weights)
    for pair, classes in enumerate(hullgap.explain(model).classes):
        own_weights = weights * np.isin(y, classes or y)
        assert importances(model, pair) == pytest.approx(true_importances(model, X, own_weights, pair), abs=1e-9)
    assert "estimated" not in repr(hullgap.explain(model))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
def test_a_linear_model_is_exact_for_many_rows_rare_columns_and_offsets(form):
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=3000), random.random(3000) < 0.002, 1e7 + random.normal(size=3000)])
    y = X[:, 0] + 5 * X[:, 1] + 0.3 * (X[:, 2] - 1e7) > 0
    model = SVC(kernel="linear").fit(form(X), y)
    assert importances(model) == pytest.approx(true_importances(model, X), rel=1e-6)
    assert model._fit_record.background.rows.shape[0] == 4


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("kernel", ["poly", "rbf"])
@pytest.mark.parametrize("pool_entries", [2**17, 6000])
def test_a_sample_stands_for_many_skewed_rows(kernel, form, pool_entries, monkeypatch):
    monkeypatch.setattr(background, "_POOL_ENTRIES", pool_entries)
    X = np.random.default_rng(1).gamma(3, 0.5, (3000, 4))
    model = SVC(C=10, **KERNELS[kernel]).fit(form(X), X[:, 0] * X[:, 1] + 0.3 * X[:, 2] > 2.5)
    assert_leaders_are_near(importances(model), true_importances(model, X), 0.2)
    assert model._fit_record.background.rows.shape[0] == 256 and "estimated from a sample" in repr(
        hullgap.explain(model)
    )


def test_far_rows_and_columns_that_go_together():
    X, y = load_breast_cancer(return_X_y=True)
    X = StandardScaler().fit_transform(X[:, 8:20])
    model = SVC(kernel="poly", C=10).fit(X, y)
    assert model._fit_record.background.is_estimate(model._model)
    assert_leaders_are_near(importances(model), true_importances(model, X), 0.02)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_rows_whose_fourth_powers_are_out_of_range_are_sampled_evenly(scale):
    X, y = blobs(900, 3, 4.0)
    model = pickle.loads(pickle.dumps(SVC().fit(X * scale, y)))
    assert model._fit_record.background.weights.sum() == pytest.approx(900, rel=0.1)


def test_every_one_of_many_classes_is_in_the_sample():
    X, y = blobs(2400, 3, 6.0, 12)
    counts = np.bincount(hullgap.LandmarkSVC(n_landmarks=10).fit(X, y)._fit_record.background.labels)
    assert counts.sum() == 10 + 12 * 32 and counts.min() > 10


def test_the_order_of_the_rows_and_copies_for_weights_change_nothing():
    X, y = blobs(900, 3, 4.0)
    counts = np.random.default_rng(0).integers(1, 4, 900)
    weighted, repeated = SVC().fit(X, y, counts), SVC().fit(X.repeat(counts, axis=0)[::-1], y.repeat(counts)[::-1])
    assert_array_equal(weighted._fit_record.background.rows, repeated._fit_record.background.rows)


@pytest.mark.parametrize("kernel", ["sigmoid", "precomputed", kernels.Laplacian()], ids=str)
def test_a_model_that_cannot_be_explained_keeps_no_more_rows(kernel):
    X, y = blobs(40, 40)
    model = SVC().fit(X, y).set_params(kernel=kernel).fit(X @ X.T / 40, y)
    assert model._fit_record.background is None


def saved(model, tmp_path):
    hullgap.save(model, tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("count", [2, 600], ids=["only support vectors", "many"])
def test_files_and_pickles_keep_the_ranking(kernel, form, count, tmp_path):
    X, y = blobs(count, 3, 4.0)
    model = SVC(kernel=kernel).fit(form(X), y)
    loaded = hullgap.load(saved(model, tmp_path))
    assert_leaders_are_near(importances(loaded), importances(model), 1e-12 if kernel == "linear" else 0.1)
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), hullgap.load(saved(loaded, tmp_path))):
        assert importances(other) == importances(loaded)
    assert ("estimated" in repr(hullgap.explain(loaded))) == (kernel == "rbf")


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("count", [16, 100, 900])
def test_files_and_pickles_hold_no_row_but_the_support_vectors(form, count, tmp_path):
    X, y = blobs(count, 8, 8.0)
    model = SVC(gamma=0.01, C=10).fit(form(X), y)
    assert model._fit_record.background.rows.shape[0] > 5
    for other in (hullgap.load(saved(model, tmp_path)), pickle.loads(pickle.dumps(model))):
        stored = sp.csr_array(other._fit_record.background.rows).toarray()
        assert not (stored[:, None] == X).all(axis=2).any()


def test_a_stored_model_still_knows_which_columns_go_together(tmp_path):
    X, y = load_breast_cancer(return_X_y=True)
    X = StandardScaler().fit_transform(X[:, :6])
    model = hullgap.load(saved(SVC(kernel="poly", degree=2, coef0=1).fit(X, y), tmp_path))
    assert_leaders_are_near(importances(model), true_importances(model, X), 0.2)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("background", lambda rows: rows[:, 1:]),
        ("background", lambda rows: rows[1:]),
        ("background", lambda rows: rows * np.nan),
        ("background_weights", np.negative),
        ("background_labels", lambda labels: labels + 1),
        ("background_labels", lambda labels: labels[1:]),
        ("background_labels", None),
    ],
)
def test_a_damaged_background_is_refused(name, change, tmp_path):
    with zipfile.ZipFile(saved(SVC().fit(*blobs()), tmp_path)) as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        for member in good.namelist():
            if member != f"{name}.npy":
                bad.writestr(member, good.read(member))
            elif change:
                np.save(content := io.BytesIO(), change(np.load(io.BytesIO(good.read(member)))))
                bad.writestr(member, content.getvalue())
    with pytest.raises(hullgap.InputError, match="damaged"):
        hullgap.load(tmp_path / "bad")


def test_a_model_with_no_record_of_its_rows_claims_no_ranking(tmp_path, cli):
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X @ [0.3, 1, 0] > 0
    hullgap.save(SVC(kernel="linear", C=100).fit(X, y.astype(int)), tmp_path / "libsvm", format="libsvm")
    converted = hullgap.from_sklearn(svm.SVC(kernel="linear", C=100).fit(X, y))
    old = hullgap.load(ROOT / "tests/formats/regress-2.model")
    for model in (converted, hullgap.load(tmp_path / "libsvm"), old, hullgap.load(saved(converted, tmp_path))):
        explanation = hullgap.explain(model)
        terms = explanation.terms()
        assert all(np.isnan(term.importance) for term in terms)
        assert all(abs(first.weight) >= abs(second.weight) for first, second in itertools.pairwise(terms))
        assert "not ranked" in repr(explanation) and "less important" not in repr(explanation)
    assert "importance is unknown" in hullgap.plot.weights(converted).get_title()
    assert cli("explain", "libsvm", "--json").json["pairs"][0]["terms"][0]["importance"] is None
    assert "not ranked" not in repr(hullgap.explain(converted.fit(X, y)))


def test_the_command_line_and_the_plot_rank_alike(cli):
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(200, 2)) * [1, 1000], columns=["weak", "strong"])
    table.assign(label=np.where(table.strong / 1000 + 0.3 * table.weak > 0, "yes", "no")).to_csv(
        "rows.csv", index=False
    )
    assert cli("train", "rows.csv", "--label", "label", "--kernel", "linear", "-C", "100", "-o", "model").status == 0
    first, second = cli("explain", "model", "--json").json["pairs"][0]["terms"]
    assert first["name"] == "strong" and first["importance"] / second["importance"] == pytest.approx(1 / 0.3, rel=0.2)
    assert hullgap.plot.weights(hullgap.load("model")).get_yticklabels()[-1].get_text() == "strong"


@pytest.mark.parametrize("name", ["SVC", "SVR", "LandmarkSVC", "LandmarkSVR"])
def test_a_fit_on_a_cluster_is_ranked_from_its_sample(name, client):
    import dask.array as da

    X = np.random.default_rng(0).normal(size=(300, 2))
    y = X[:, 0] + 0.3 * X[:, 1]
    model = getattr(hullgap.dask, name)(kernel="linear")
    model.fit(da.from_array(X, chunks=(150, 2)), da.from_array(y > 0 if is_classifier(model) else y, chunks=150))
    assert importances(model) == pytest.approx(true_importances(model, X))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
def test_moments_of_parts_join_into_those_of_the_whole(form):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(50, 4)) * (random.random((50, 4)) < [1, 0.5, 0.1, 0]), random.random(50)
    X[:, 0] += 1e8
    moments = Moments.joined(Moments.of(form(X[part]), weights[part]) for part in np.split(np.arange(50), [1, 20]))
    assert_allclose(moments.mean, np.average(X, axis=0, weights=weights))
    assert_allclose(moments.variance, np.cov(X.T, aweights=weights, ddof=0).diagonal(), rtol=1e-6)
