"""Sparse rows with far more columns than entries: the answers are the same, and the width costs nothing."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone

import hullgap
from hullgap import SVC, SVCCV, HullClassifier, NuSVC, kernels
from hullgap.matrices.formula import _with_rows
from tests.support import KERNELS, dense, in_ball, in_domain, peak_megabytes

WIDE = 2**26
FILLED = 30  # columns; the last ten are filled only in the queries
MEGABYTES = 8  # one bit for each column


def compact(classes=3):
    """Training rows, labels and queries, in the filled columns alone."""
    random = np.random.default_rng(0)
    rows = in_ball(random.normal(size=(60, FILLED)) * (random.random((60, FILLED)) < 0.3))
    rows[:36, -10:] = 0
    return rows[:36], np.arange(36) % classes, rows[36:]


def spread_out(rows, width=WIDE):
    columns = np.random.default_rng(1).choice(width, FILLED, replace=False)
    entries = sp.coo_array(rows)
    wide = sp.csr_array((entries.data, (entries.row, columns[entries.col])), (len(rows), width))
    if width < 2**31:
        wide.indices, wide.indptr = sp.safely_cast_index_arrays(wide)
    return wide


def without_width(kernel):
    """The kernel, or one of its kind that empty columns leave as it is."""
    return {"bspline": kernels.BSpline(1), "dirichlet": kernels.Dirichlet(0)}.get(kernel._name, kernel)


@pytest.mark.parametrize("kernel", [without_width(kernel) for kernel in KERNELS], ids=repr)
def test_every_kernel_scores_as_on_the_filled_columns(kernel):
    X, y, queries = (in_domain(kernel, each) for each in compact())
    model = SVC(kernel=kernel, tol=1e-8, decision_function_shape="ovo").fit(spread_out(X), y)
    reference = svm.SVC(kernel="precomputed", tol=1e-8, decision_function_shape="ovo").fit(kernel(X), y)
    expected = reference.decision_function(kernel(queries, X))
    assert_allclose(model.decision_function(spread_out(queries)), expected, atol=1e-4)
    assert (model.support_vectors_ != spread_out(X)[model.support_]).nnz == 0


@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_gamma_counts_every_column(gamma):
    X, y, queries = compact()
    X, queries = spread_out(30 * X, 5000), spread_out(30 * queries, 5000)
    ours, theirs = SVC(gamma=gamma, tol=1e-8).fit(X, y), svm.SVC(gamma=gamma, tol=1e-8).fit(X, y)
    assert ours._gamma == pytest.approx(theirs._gamma, rel=1e-12)
    for rows in (queries, queries.toarray()):
        assert_allclose(ours.decision_function(rows), theirs.decision_function(queries), atol=1e-5)


def test_kernels_that_count_the_empty_columns():
    X, y, queries = compact(2)
    X, queries = spread_out(X), spread_out(queries)
    with pytest.raises(hullgap.InputError, match="overflow"):
        SVC(kernel=kernels.Dirichlet(1)).fit(X, y)
    model = SVC(kernel=kernels.BSpline(3)).fit(X, y)
    assert not kernels.BSpline(3)(queries, X).any()
    assert_allclose(model.decision_function(queries), model.intercept_[0], rtol=0, atol=1e-300)


MODELS = [
    SVC(kernel="linear", tol=1e-8),
    SVC(kernel="linear", C=1e9, tol=1e-8),
    SVC(gamma=2.0, tol=1e-8, probability=True, random_state=0),
    SVC(kernel="linear", tol=1e-8, probability=True, random_state=0),
    SVC(kernel=kernels.Polynomial(1), C=1e9, tol=1e-8),
    NuSVC(kernel="linear", nu=0.7, tol=1e-8),
    NuSVC(kernel=kernels.Laplacian(), tol=1e-8),
    SVCCV(gammas=[2.0], Cs=[1], cv=2, tol=1e-8),
    HullClassifier(nu=0.7, tol=1e-9),
    HullClassifier(nu=0.7, norm=3, tol=1e-9),
    HullClassifier(kernel=kernels.Polynomial(2), tol=1e-9),
    HullClassifier(kernel="rbf", gamma=2.0, tol=1e-9),
]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_width_costs_no_memory_and_changes_no_score(model, classes, tmp_path):
    X, y, queries = compact(classes)
    X = X + 0.5 * np.eye(FILLED)[y]  # so that a hard margin exists
    expected = clone(model).fit(X, y).decision_function(queries)
    X, queries, path, scores = spread_out(X), spread_out(queries), tmp_path / "model", []

    def life():
        fitted = clone(model).fit(X, y)
        hullgap.save(fitted, path)
        copies = fitted, pickle.loads(pickle.dumps(fitted)), hullgap.load(path)
        scores.extend(copy.decision_function(queries) for copy in copies)

    life()  # imports
    assert peak_megabytes(life) < MEGABYTES
    assert path.stat().st_size < 2**16
    assert_allclose(scores[0], expected, atol=1e-3)
    assert_array_equal(scores[1], scores[0])
    assert_array_equal(scores[2], scores[0])


@pytest.mark.parametrize("width", [WIDE, 2**40])
def test_linear_weights_keep_the_full_width(width):
    X, y, queries = compact()
    model = SVC(kernel="linear", tol=1e-8).fit(spread_out(X, width), y)
    weights = svm.SVC(kernel="linear", tol=1e-8).fit(X, y).coef_
    assert abs(model.coef_ - spread_out(weights, width)).data.max() < 1e-5
    assert_allclose(model.as_function(1)(spread_out(queries, width)), queries @ weights[1], atol=1e-5)


@pytest.mark.parametrize("norm", [1, 2, np.inf])
def test_boundary_distance_and_its_memory(norm):
    X, y, queries = compact(2)
    model, wide_queries = HullClassifier(norm=norm, nu=0.7).fit(spread_out(X), y), spread_out(queries)
    size = np.linalg.norm(model.coef_.data, {1: np.inf, 2: 2, np.inf: 1}[norm])
    assert_allclose(model.boundary_distance(wide_queries), np.abs(model.decision_function(wide_queries)) / size)
    assert peak_megabytes(lambda: model.boundary_distance(wide_queries)) < MEGABYTES


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_certificates_hold_for_the_full_rows(kernel):
    X, y, _ = compact()
    X = spread_out(X, 5000)
    proof = SVC(kernel=kernel).fit(X, y).certify(X, y)
    assert hullgap.verify(proof, X, y) and max(claim["gap"] for claim in proof["claims"]) < 0.01


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_rows_with_no_entries(kernel):
    X, y = sp.csr_array((5, WIDE)), [0, 0, 0, 1, 1]
    model = SVC(kernel=kernel).fit(X, y)
    assert not model.predict(X).any() and not model.predict(spread_out(compact()[2])).any()


def test_many_sparse_weights_take_their_primals_and_stay_sparse():
    weights = sp.eye_array(2**10, 2**14, format="csr")
    primals = {7: np.full(2**14, 2.0), 2: np.full(2**14, 3.0)}
    result = _with_rows(weights, primals)
    assert result.nnz == 2**10 - 2 + 2 * 2**14
    assert_array_equal(dense(result[[2, 3, 7]]), [primals[2], dense(weights[[3]])[0], primals[7]])


def test_one_text_does_not_copy_the_weights():
    X = sp.random_array((180, 20_000), density=0.01, rng=0, format="csr")
    model = SVC(kernel="linear").fit(X, np.arange(180) % 18)
    model.predict(X[:1])
    assert peak_megabytes(lambda: model.predict(X[:1])) < 0.1


def test_rows_stay_distinct_beyond_32_bits_of_columns():
    X, y = sp.csr_array((np.ones(4), [0, 2**32, 1, 2**32 + 1], np.arange(5)), (4, 2**33)), [0, 0, 1, 1]
    assert_allclose(SVC(kernel="linear", C=10, tol=1e-8).fit(X, y).decision_function(X), [-1, -1, 1, 1], atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_fit_memory_with_hashed_features(kernel):
    """The data are 20 numbers. The bound is the default cache_size."""
    columns = np.random.RandomState(0).randint(2**24, size=20)
    S = sp.csr_matrix((np.ones(20), columns, np.arange(21)), shape=(20, 2**24))
    assert peak_megabytes(lambda: SVC(kernel=kernel).fit(S, np.arange(20) % 2)) < 200


@pytest.mark.filterwarnings("ignore")
def test_wide_sparse_rows_stay_sparse_under_the_laplacian():
    X = sp.random_array((100, 2**18), density=10 / 2**18, rng=0, format="csr")
    tracemalloc.start()
    hullgap.SVC(kernel=hullgap.kernels.Laplacian(), cache_size=10, max_iter=1).fit(X, np.arange(100) % 2)
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    assert peak < 50
