"""The kernels for fingerprints and histograms, from their formulas to the command line."""

import pickle
import tracemalloc
from fractions import Fraction

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics.pairwise import chi2_kernel

import hullgap
from hullgap import SVC, InputError
from hullgap.kernels import ChiSquared, Tanimoto
from hullgap.proofs.kernel_sums import bounded_sums
from tests.support import scores_of

NAMES = pytest.mark.parametrize("name", ["tanimoto", "chi2"])


def counts(rows=120, width=12, density=0.5, seed=0):
    """With two empty rows."""
    random = np.random.default_rng(seed)
    X = random.poisson(2, (rows, width)) * (random.random((rows, width)) < density)
    X[:2] = 0
    return X.astype(float), (X[:, : width // 2].sum(axis=1) > X[:, width // 2 :].sum(axis=1)).astype(int)


def matrix_of(model, X, Z):
    if model.kernel == "chi2":
        return chi2_kernel(X, Z, gamma=model._gamma)
    either = (X * X).sum(axis=1)[:, None] + (Z * Z).sum(axis=1) - X @ Z.T
    return np.where(either == 0, 1, X @ Z.T / np.maximum(either, 1e-300))


def test_the_formulas_are_scipys_and_scikit_learns():
    X = counts()[0]
    assert_allclose(Tanimoto()(X > 0), 1 - cdist(X > 0, X > 0, "jaccard"), atol=1e-15)
    assert_allclose(ChiSquared(0.3)(X), chi2_kernel(X, gamma=0.3), rtol=1e-13)
    for kernel in Tanimoto(), ChiSquared(0.3):
        assert_allclose(kernel(sp.csr_array(X)), kernel(X), rtol=1e-13)


@NAMES
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, pd.DataFrame, np.float32, np.uint8, np.asfortranarray])
@pytest.mark.parametrize(("width", "density"), [(12, 1), (400, 0.05)])
@pytest.mark.parametrize("kind", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.filterwarnings("ignore:predict counts")
def test_every_machine_has_scikit_learns_scores(kind, width, density, form, name):
    X, y = counts(120, width, density)
    ours = getattr(hullgap, kind)(kernel=name, tol=1e-7).fit(form(X[:100]), y[:100])
    theirs = getattr(svm, kind)(kernel="precomputed", tol=1e-7).fit(matrix_of(ours, X[:100], X[:100]), y[:100])
    assert_allclose(scores_of(ours, form(X)), scores_of(theirs, matrix_of(ours, X, X[:100])), atol=2e-4)
    assert ours.duality_gap_[0] <= 1e-6
    assert_array_equal(scores_of(pickle.loads(pickle.dumps(ours)), form(X)), scores_of(ours, form(X)))


@pytest.mark.parametrize("density", [0.02, 0.5])
@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_bits_are_counted_with_no_dense_copy(dtype, density):
    X = (np.random.default_rng(0).random((600, 4096)) < density).astype(dtype)
    y = X[:, :99].sum(axis=1) > 99 * density
    SVC(kernel="tanimoto").fit(X[:50], y[:50]).predict(X[:50])
    tracemalloc.start()
    model = SVC(kernel="tanimoto").fit(X, y)
    scores = model.decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.size / 2 or density > 0.1
    rows = model._model._kernel_sums.terms.rows
    assert rows.struct_against(rows).unit == 1 and isinstance(model.dual_coef_, np.ndarray)
    assert_allclose(scores, matrix_of(model, 1.0 * X, 1.0 * X[model.support_]) @ model.dual_coef_[0] + model.intercept_)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_scaled_gamma_follows_the_rows_distances_and_weights(form):
    X, y = counts()
    weights, mean = np.arange(120) % 3, np.repeat(X, np.arange(120) % 3, axis=0).mean(axis=0)
    expected = 1 / np.average(-np.log(chi2_kernel(X, mean[None])[:, 0]), weights=weights)
    for scale in (1, 1e-6):
        assert SVC(kernel="chi2").fit(form(scale * X), y, weights)._gamma == pytest.approx(expected / scale)
    assert SVC(kernel="chi2").fit(form(np.full((4, 3), 0.1)), [0, 1, 0, 1])._gamma == 1


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_negative_cell_is_refused_with_its_place(form):
    X, y = counts()
    model, bad = SVC(kernel="chi2").fit(X, y), X.copy()
    bad[17, 5] = -0.5
    for refused in [
        lambda X: SVC(kernel="chi2").fit(X, y),
        lambda X: hullgap.LandmarkSVR(kernel=ChiSquared(), n_landmarks=5).fit(X, y),
        lambda X: hullgap.SVCCV(kernel=["rbf", "chi2"]).fit(X, y),
        lambda X: hullgap.check(X, y, kernel="chi2"),
        model.predict,
        ChiSquared(),
    ]:
        with pytest.raises(InputError, match=r"row 17, column 5: -0\.5 is negative"):
            refused(form(bad))
    with pytest.raises(InputError, match="row 17, column 'f'"):
        SVC(kernel="chi2").fit(pd.DataFrame(bad, columns=list("abcdefghijkl")), y)


@pytest.mark.parametrize("scale", [1e-160, 1e160])
def test_tanimoto_refuses_lengths_that_leave_float64(scale):
    X, y = counts()
    with pytest.raises(InputError, match="one constant"):
        SVC(kernel="tanimoto").fit(scale * X, y)


@NAMES
@pytest.mark.parametrize("scale", [1e-100, 1e-25, 1e25, 1e100])
def test_the_scale_of_all_the_rows_changes_nothing(name, scale):
    X, y = counts(2300, 30)
    plain, scaled = (SVC(kernel=name).fit(each, y) for each in (X, scale * X))
    assert_allclose(scaled.decision_function(scale * X), plain.decision_function(X), atol=5e-3)


def test_an_unknown_name_lists_the_known_ones(cli):
    with pytest.raises(ValueError, match=r"'laplacian'.*'tanimoto', 'chi2'"):
        SVC(kernel="jaccard").fit(*counts())
    assert "tanimoto, chi2" in cli("train", "any.csv", "--kernel", "jaccard").err


def test_the_checkers_bound_on_tanimoto_holds_in_exact_arithmetic():
    X = np.random.default_rng(0).normal(size=(12, 7)) * 10.0 ** np.arange(-6, 6)[:, None]
    sums, errors = bounded_sums(Tanimoto(), X, X, np.ones(12))
    rows = np.vectorize(Fraction)(X)
    shared = rows @ rows.T
    exact = (shared / (shared.diagonal()[:, None] + shared.diagonal() - shared)).sum(axis=1)
    assert all(abs(Fraction(a) - b) <= error < 1e-11 for a, b, error in zip(sums, exact, errors, strict=True))


@NAMES
def test_proofs_distances_and_ranks(name, tmp_path):
    X, y = counts(60)
    model = SVC(kernel=name).fit(X.astype(np.uint8), y)
    kernel = model.as_function().kernel
    for proof in model.certify(X, y), hullgap.check(X, y, kernel=name).proof:
        hullgap.save(proof, tmp_path / "proof")
        assert hullgap.verify(hullgap.load(tmp_path / "proof"), X, y)
    hard = svm.SVC(kernel="precomputed", C=1e8, tol=1e-8).fit(kernel(X), y)
    squared_norm = hard.dual_coef_[0] @ kernel(X[hard.support_]) @ hard.dual_coef_[0]
    assert hullgap.distance(X[y == 0], X[y == 1], kernel=kernel).value == pytest.approx(2 / squared_norm**0.5, rel=1e-3)
    rank = hullgap.gram_rank(X, kernel=kernel)
    assert rank.value == rank.numerical == len(np.unique(X, axis=0))


@NAMES
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("width", [12, 250])
def test_a_search_has_the_scores_of_single_fits(name, width, form):
    X, y = counts(150, width, 0.8)
    search = hullgap.SVCCV(kernel=name, cv=3, tol=1e-6).fit(form(X), y)
    assert ("gamma" in search.best_params_) == (name == "chi2")
    from sklearn.model_selection import cross_val_score

    assert search.best_score_ == pytest.approx(cross_val_score(search.best_estimator_, X, y, cv=3).mean())


def test_a_picture_keeps_to_the_domain():
    X, y = counts(60, 2, 1)
    assert hullgap.plot.boundary(SVC(kernel="chi2").fit(X, y), X, y).collections
    plt.close("all")


@pytest.mark.parametrize("name", ["tanimoto", "chi2", "chi-squared:0.2"])
def test_the_command_line_leaves_the_columns_as_they_are(cli, name):
    X, y = counts()
    table = pd.DataFrame(X, columns=list("abcdefghijkl"))
    table.assign(y=y).to_csv("counts.csv", index=False)
    assert "Standardised" not in cli("train", "counts.csv", "--label", "y", "--kernel", name, "-o", "m").err
    expected = SVC(kernel=ChiSquared(0.2) if ":" in name else name).fit(X, y)
    assert_allclose(hullgap.load("m").decision_function(table), expected.decision_function(X))
    for command in ["train"], ["check"], ["plot", "-o", "p.png", "--columns", "a,b"]:
        words = *command, "counts.csv", "--label", "y", "--kernel", name
        assert cli(*words).status == 0 and "zero must stay zero" in cli(*words, "--scale", "standard").err
    table.assign(y=y, c=np.where(np.arange(120) == 8, -1, table.c)).to_csv("counts.csv", index=False)
    for words in ["train", "counts.csv", "--label", "y", "--kernel", name], ["predict", "m", "counts.csv"]:
        assert ("line 10, column 'c': -1 is negative" in cli(*words).err) == (name != "tanimoto")


@NAMES
def test_a_sparse_files_new_columns_count(cli, name):
    X, y = counts()
    narrow = X * (np.arange(12) < 9)
    dump_svmlight_file(narrow[2:], y[2:], "train.svm", zero_based=False)
    dump_svmlight_file(X[2:], y[2:], "test.svm", zero_based=False)
    gamma = ["--gamma", 0.1] if name == "chi2" else []
    cli("train", "train.svm", "--kernel", name, *gamma, "-o", "m")
    scores = cli("predict", "m", "test.svm", "--scores", "--json").json["predictions"]["score"]
    assert_allclose(scores, SVC(kernel=name, gamma=0.1).fit(narrow[2:], y[2:]).decision_function(X[2:]), atol=5e-3)


def test_a_sparse_frame_is_taken():
    X, y = np.random.default_rng(0).random((60, 40)) < 0.2, np.arange(60) % 2
    frame = pd.DataFrame(X).astype(pd.SparseDtype(bool, False))
    found, expected = (hullgap.SVC(kernel="tanimoto").fit(rows, y).decision_function(rows) for rows in (frame, X))
    assert_allclose(found, expected, atol=1e-9)


def test_a_negative_cell_is_placed_in_its_own_argument():
    X = np.random.default_rng(0).random((30, 4))
    model, bad = hullgap.SVC(kernel="chi2").fit(X, np.arange(30) % 2), X.copy()
    bad[7, 3] = -1
    for name, call in [
        ("Z", lambda: ChiSquared()(X, bad)),
        ("The second set", lambda: hullgap.distance(X, bad, kernel="chi2")),
        ("The background", lambda: hullgap.explain_rows(model, X[:2], bad)),
    ]:
        with pytest.raises(hullgap.InputError, match=f"{name}, row 7, column 3"):
            call()


@pytest.mark.parametrize("name", ["tanimoto", "chi2"])
@pytest.mark.filterwarnings("always::UserWarning")
def test_what_spoils_a_table_of_bits_is_named(cli, name):
    random = np.random.default_rng(0)
    bits = pd.DataFrame(random.random((60, 30)) < 0.2).astype(int).add_prefix("b").assign(rare=0)

    def remarks(table, *options):
        table.assign(y=bits.b0).to_csv("rows.csv", index=False)
        return cli("train", "rows.csv", "--label", "y", "--drop", "b0", "--kernel", name, "-o", "model", *options).err

    assert "mass is so large" in remarks(bits.assign(mass=random.uniform(100, 900, 60)))
    assert "a shared 'no'" in remarks(bits.assign(ring=np.where(bits.b1, "yes", "no")))
    assert "If a blank means none, write 0" in remarks(bits.where(bits > 0))
    assert ("gamma" in remarks(bits, "--landmarks", "3")) == (name == "chi2")
    assert "warning" not in remarks(bits.assign(rings=random.integers(4, size=60)).mask(random.random((60, 32)) < 0.02))
    bits.assign(rare=1, rings=1).to_csv("later.csv", index=False)
    assert "far outside" not in cli("predict", "model", "later.csv").err
