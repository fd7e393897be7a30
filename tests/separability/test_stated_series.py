"""Verdicts under a user's own series (S4, S5), against the built-in kernels and the rank of the Gram matrix."""

import copy
import math

import numpy as np
import pytest
import scipy.sparse as sp

import hullgap
from hullgap import check, verify
from hullgap.kernels import DotProduct, Exponential, Polynomial, Vovk
from tests.support import blobs

X, Y = blobs(14, 3, 0.5)
X = X / 5
EXP = DotProduct(np.exp, lambda n: 1 / math.factorial(n))
COSH = DotProduct(np.cosh, lambda n: (n % 2 == 0) / math.factorial(n))
SINH = DotProduct(np.sinh, lambda n: (n % 2 == 1) / math.factorial(n))
GEOMETRIC = DotProduct(lambda t: 1 / (1 - t), lambda n: 1.0, radius=1)
SQUARE = DotProduct(lambda t: (1 + t) ** 2, lambda n: math.comb(2, n))


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("own", "built_in"), [(EXP, Exponential()), (GEOMETRIC, Vovk())])
def test_a_series_of_both_parities_separates_distinct_rows(own, built_in, container, tmp_path):
    report = check(container(X), Y, kernel=own)
    assert report.verdict == "separable" and "infinitely many even and odd" in report.notes[0]
    expected = check(X, Y, kernel=built_in).pairs[0].distance.value
    assert report.pairs[0].distance.value == pytest.approx(expected, rel=0.01)
    hullgap.save(report.proof, tmp_path / "proof.json")
    result = verify(hullgap.load(tmp_path / "proof.json"), container(X), Y)
    assert result and "The verdict assumes" in str(result) and "holds no function" in str(result)


def test_a_shared_row_joins_the_classes_under_any_series():
    rows, labels = np.vstack([X, X[0]]), np.r_[Y, 1 - Y[0]]
    report = check(rows, labels, kernel=EXP)
    assert report.verdict == "touching" and verify(report.proof, rows, labels)


def test_an_even_series_joins_a_row_and_its_negative():
    assert check(X, Y, kernel=COSH).verdict == "separable" and np.linalg.matrix_rank(COSH(X)) == len(X)
    rows, labels = np.vstack([X, -X[0]]), np.r_[Y, 1 - Y[0]]
    report = check(rows, labels, kernel=COSH)
    assert report.verdict == "touching" and report.pairs[0].conflicts == [[0, len(X)]]
    assert verify(report.proof, rows, labels) and np.array_equal(COSH(rows)[0], COSH(rows)[-1])


def test_an_odd_series_is_undecided_on_opposite_rows():
    """The images of x and -x have the mean 0, so these hulls do meet, though no two rows are equal."""
    assert check(X, Y, kernel=SINH).verdict == "separable"
    rows, labels = [[0.5, 0], [-0.5, 0], [0, 0.5], [0, -0.5]], [0, 0, 1, 1]
    report = check(rows, labels, kernel=SINH)
    assert report.verdict == "undecided" and "each other's negatives" in str(report)

    forged = copy.deepcopy(report.proof)
    forged["claims"][0].update(verdict="separable", strength="exact")
    assert not verify(forged, rows, labels)


@pytest.mark.parametrize("rows", [8, 60])
def test_a_series_that_ends_is_decided_as_its_polynomial(rows):
    points, labels = blobs(rows, 2, 0.5)
    report = check(points, labels, kernel=SQUARE)
    assert report.verdict == check(points, labels, kernel=Polynomial(2)).verdict
    assert "none above degree 2" in report.notes[0] and verify(report.proof, points, labels)


@pytest.mark.parametrize("degree", [63, 64, 100, 122])
def test_a_long_polynomial_is_not_taken_for_an_endless_series(degree):
    kernel = DotProduct(lambda t: (1 + t) ** degree, lambda n: math.comb(degree, n))
    assert f"none above degree {degree} " in check(X[:4], [0, 1, 0, 1], kernel=kernel, degree_time=0).notes[0]


def test_terms_that_underflow_are_not_taken_for_an_end():
    flat = DotProduct(lambda t: np.exp(t / 1e6), lambda n: 1e-6**n / math.factorial(n))
    assert "infinitely many even and odd" in check(X, Y, kernel=flat).notes[0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda proof: proof["kernel"].update(coefficients=[1.0, 1.0]),
        lambda proof: proof["kernel"]["coefficients"].__setitem__(3, -1.0),
        lambda proof: proof["kernel"].update(radius=1e-3),
        lambda proof: proof["kernel"].update(function="exp"),
        lambda proof: proof.update(hullgap_proof=4),
        lambda proof: proof["claims"].__setitem__(0, check(X, Y, kernel=Exponential()).proof["claims"][0]),
    ],
)
def test_an_edited_proof_fails(edit):
    proof = copy.deepcopy(check(X, Y, kernel=EXP).proof)
    edit(proof)
    assert not verify(proof, X, Y)
