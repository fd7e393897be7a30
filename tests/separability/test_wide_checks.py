"""Sparse rows of great width cost memory by their entries, and give the answers of their columns in use."""

import json
import pickle
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import hullgap
from hullgap import kernels
from tests.support import blobs

HUGE = 2**26
WIDE = 2**15
KERNELS = [kernels.Linear(), kernels.Gaussian(0.5), kernels.Laplacian(0.5), kernels.Polynomial(2)]


def places(width):
    return np.array([5, width // 3, width - 1])


def spread_out(X, width):
    rows = sp.csr_array(X)
    return sp.csr_array((rows.data, places(width)[rows.indices].astype(np.int32), rows.indptr), (len(X), width))


def rows_that_are(verdict):
    X, y = blobs(30, 3, 9.0 if verdict == "separable" else 0.5)
    if verdict == "touching":
        X[:, 1] = np.isin(np.arange(30), [1, 3])
    return X, y


@contextmanager
def less_than_a_byte_a_column(width):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < width
    finally:
        tracemalloc.stop()


def figures(X, y, kernel):
    report = hullgap.check(X, y, kernel=kernel, removal=True, degree_time=0)
    assert report.shape == X.shape and str(report)
    gap = hullgap.distance(X[y == 0], X[y == 1], kernel=kernel, tol=1e-4)
    nu = hullgap.critical_nu(X[y == 0], X[y == 1], kernel=kernel)
    return report.verdict == "separable", gap.value, nu.value


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("verdict", ["separable", "touching", "overlapping"])
def test_the_width_costs_no_memory_and_changes_no_figure(verdict, kernel):
    X, y = rows_that_are(verdict)
    expected = figures(X, y, kernel)
    figures(sp.csr_array(X), y, kernel)  # imports cost memory too
    with less_than_a_byte_a_column(HUGE):
        found = figures(spread_out(X, HUGE), y, kernel)
    assert_allclose(found, expected, rtol=1e-3)


@pytest.mark.parametrize(
    "options", [{}, {"scale": "standard", "norm": 1}, *({"kernel": k} for k in KERNELS[1:])], ids=str
)
@pytest.mark.parametrize("verdict", ["separable", "touching", "overlapping"])
def test_a_proof_holds_for_the_sparse_and_the_dense_rows(verdict, options):
    X, y = rows_that_are(verdict)
    wide = spread_out(X, WIDE)
    report = pickle.loads(pickle.dumps(hullgap.check(wide, y, **options)))
    assert report.pairs[0].proof == report.proof
    assert hullgap.verify(report.proof, wide, y)
    assert hullgap.verify(report.proof, wide.toarray(), y)


def test_planes_and_points_are_in_the_columns_as_given():
    X, y = rows_that_are("separable")
    wide = spread_out(X, WIDE)
    pair = hullgap.check(wide, y, degree_time=60).pairs[0]
    expected = hullgap.distance(X[y == 0], X[y == 1])
    for found in (pair.distance, hullgap.distance(wide[y == 0], wide[y == 1])):
        assert_array_equal(np.flatnonzero(found.direction), places(WIDE))
        assert_allclose(found.points[1][places(WIDE)], expected.points[1], atol=1e-4)
        assert_allclose(found.planes[0].signed_distance(wide), expected.planes[0].signed_distance(X), atol=1e-4)
    for plane in (pair.plane, hullgap.critical_nu(wide[y == 0], wide[y == 1]).plane):
        assert_array_equal(plane.signed_distance(wide) > 0, y == 0)
    least = hullgap.least_degree(wide[y == 0], wide[y == 1])
    assert hullgap.verify(least.proof, sp.vstack([wide[y == 0], wide[y == 1]]), np.repeat([1, 0], 15))
    for degree in (least, pair.least_degree):
        assert_array_equal(degree.polynomial(wide) > 0, y == 0)
        assert degree.monomials == WIDE + 1
    X, y = rows_that_are("touching")
    assert hullgap.check(spread_out(X, WIDE), y).pairs[0].columns == [WIDE // 3]


def test_a_proof_cannot_leave_out_a_column_that_matters():
    X, y = rows_that_are("touching")
    wide = spread_out(X, WIDE)
    proof = hullgap.check(wide, y, kernel="rbf", degree_time=0).proof
    first, second, third = proof["columns_in_use"]
    assert hullgap.verify(proof, wide, y).shape == wide.shape
    assert "leaves out a column" in hullgap.verify(proof | {"columns_in_use": [first, third]}, wide, y).reason
    for listed in ([second, first, third], [-1, first, second, third], [first, second, third, WIDE], []):
        assert "out of order or out of range" in hullgap.verify(proof | {"columns_in_use": listed}, wide, y).reason
    spline = {"name": "bspline", "degree": 3, "width": 1}
    assert "no column may be left out" in hullgap.verify(proof | {"kernel": spline}, wide, y).reason
    assert "does not belong" in hullgap.verify(proof | {"hullgap_proof": 1}, wide, y).reason


@pytest.mark.parametrize(
    ("verdict", "kernel"), [("separable", "linear"), ("touching", "linear"), ("overlapping", "rbf")]
)
def test_a_proof_costs_no_memory_or_space_by_the_width(verdict, kernel):
    X, y = rows_that_are(verdict)
    wide = spread_out(X, HUGE)
    report = hullgap.check(wide, y, kernel=kernel)
    with less_than_a_byte_a_column(2**19):
        assert hullgap.verify(report.proof, wide, y)
        assert len(json.dumps(report.proof)) < 10**4


@pytest.mark.parametrize(
    "model", [hullgap.SVC(kernel="linear"), hullgap.NuSVC(kernel="linear"), hullgap.SVC()], ids=str
)
def test_certifying_costs_no_memory_by_the_width(model):
    X, y = rows_that_are("separable")
    wide = spread_out(X, HUGE)
    model.fit(wide, y).certify(wide, y)  # importing costs memory too
    with less_than_a_byte_a_column(2**19):
        assert hullgap.verify(model.certify(wide, y), wide, y)


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("options", ["", "--missing impute", "--scale standard", "--kernel rbf"])
@pytest.mark.parametrize("verdict", ["separable", "touching"])
def test_the_command_checks_a_file_with_huge_indices(verdict, options, cli):
    X, y = rows_that_are(verdict)
    dump_svmlight_file(X, y, "narrow", zero_based=False)
    dump_svmlight_file(spread_out(X, HUGE), y, "wide", zero_based=False)
    expected = cli("check", "narrow", *options.split())
    with less_than_a_byte_a_column(HUGE):
        found = cli("check", "wide", *options.split())
    assert found.out.splitlines()[1] == expected.out.splitlines()[1]
    assert (f"x{HUGE // 3 + 1}" in found.out) == ("TOUCHING" in expected.out)


def test_a_libsvm_model_with_huge_indices_is_read_by_its_entries(tmp_path, cli):
    header = "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 2\nnr_sv 1 1\nSV\n"
    (tmp_path / "narrow").write_text(f"{header}1 1:1\n-1 2:1\n")
    (tmp_path / "wide").write_text(f"{header}1 1:1\n-1 {HUGE}:1\n")
    hullgap.load(tmp_path / "narrow")
    with less_than_a_byte_a_column(HUGE):
        hullgap.save(hullgap.load(tmp_path / "wide"), tmp_path / "ours")
        model = hullgap.load(tmp_path / "ours")
        refusal = cli("predict", "ours", "-", stdin=b"a,b\n1,2\n3,4\n")
    assert "Give a LIBSVM file" in refusal.err
    assert (tmp_path / "ours").stat().st_size < 10**4
    assert model.coef_[0, HUGE - 1] == 1
