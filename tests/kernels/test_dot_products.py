"""Any kernel of the inner product, kernel functions, and hulls that a theorem parts."""

import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import svm

import hullgap
from hullgap import SVC, HullClassifier, distance, kernels
from hullgap.kernels import DotProduct, Exponential, Gaussian, Geometric, Polynomial, Vovk
from tests.support import alternating, assert_same_scores, blobs

X, Y = blobs(90, 3, 2.0)
X = X / 4


def reciprocal_factorial(n):
    return 1 / math.factorial(n)


def exponential(left, right):
    return np.exp(left @ right.T)


OWN = DotProduct(np.exp, reciprocal_factorial)


@pytest.mark.parametrize("kernel", [Exponential(), OWN], ids=repr)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_models_maps_and_explanations(kernel, form):
    expected = svm.SVC(kernel=exponential, tol=1e-8).fit(X, Y).decision_function(X)
    model = pickle.loads(pickle.dumps(SVC(kernel=kernel, tol=1e-8).fit(form(X), Y)))
    assert_allclose(model.decision_function(form(X)), expected, atol=1e-5)
    explanation = hullgap.explain(model, max_degree=14)
    assert_allclose(explanation.decision_function(X), expected, atol=1e-5)
    features = hullgap.FeatureMap(kernel, max_error=1e-9).fit_transform(X)
    assert_allclose(features @ features.T, exponential(X, X), rtol=0, atol=1e-9)


@pytest.mark.sweep(every=3)
@pytest.mark.parametrize("gamma", [1e-3, 0.3, 3])
def test_a_large_exponential_fit_is_optimal(gamma):
    rows, labels = blobs(6000, 6, 2.0)
    rows /= np.linalg.norm(rows, axis=1).max() / 3
    model = SVC(kernel=Exponential(gamma)).fit(rows, labels)
    assert hullgap.verify(proof := model.certify(rows, labels), rows, labels) and proof["claims"][0]["gap"] < 1e-2
    sums = np.exp(gamma * rows[:99] @ model.support_vectors_.T) @ model.dual_coef_[0] + model.intercept_
    assert_allclose(model.decision_function(rows[:99]), sums, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "coefficient", "radius"),
    [
        (np.cosh, lambda n: (1 - n % 2) / math.factorial(n), math.inf),
        (lambda t: np.exp(t) - 1, lambda n: (n > 0) / math.factorial(n), math.inf),
        (lambda t: np.exp(50 * t), lambda n: 50.0**n / math.factorial(n), math.inf),
        (lambda t: 1 / (1 - t / 9), lambda n: 9.0**-n, 9),
        (lambda t: -np.log(1 - t), lambda n: n and 1 / n, 1),
        (lambda t: (1 + t) ** 2, lambda n: math.comb(2, n), math.inf),
    ],
)
def test_series_that_match(function, coefficient, radius):
    kernel = DotProduct(function, coefficient, radius)
    assert kernel([0.1, 0.2], [0.3, 0.1]) == pytest.approx(function(0.05))
    assert kernel.merges_points == (function is np.cosh)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: DotProduct(np.exp, lambda n: 1.0), "does not match the function: at t ="),
        (lambda: DotProduct(np.exp, lambda n: (n < 6) / math.factorial(n)), "does not match"),
        (lambda: DotProduct(lambda t: np.exp(abs(t)), reciprocal_factorial), "does not match"),
        (lambda: DotProduct(np.cos, lambda n: [1, 0, -1, 0][n % 4] / math.factorial(n)), r"t\^2 is negative"),
        (lambda: DotProduct(math.exp, reciprocal_factorial), "must take an array"),
        (lambda: DotProduct(np.exp, lambda n: 1 / n), r"coefficient\(0\) failed"),
        (lambda: DotProduct(np.exp, [1, 1]), "use Series"),
        (lambda: DotProduct(np.exp, reciprocal_factorial, 0), "radius"),
        (lambda: DotProduct(lambda t: 1 / (1 - t), lambda n: 1, 1)([2.0]), "shorter than 1"),
        (lambda: DotProduct(lambda t: 1 / (1 - t), lambda n: 1)([2.0]), "true radius"),
        (lambda: SVC(kernel=Exponential()).fit(X, Y).predict(X * 100), "overflow"),
        (lambda: hullgap.check_covered(X, X, radius_a=0, radius_b=0, kernel=OWN), "verify runs no code"),
        (lambda: hullgap.check(X, Y, kernel=exponential), "rounding of a function"),
        (lambda: hullgap.check_covered(X, X, radius_a=0, radius_b=0, kernel=exponential), "A proof needs"),
        (lambda: SVC(kernel=OWN).fit(X, Y).certify(X, Y), "A proof needs"),
        (lambda: HullClassifier(kernel=exponential).fit(X, Y).certify(X, Y), "A proof needs"),
        (lambda: hullgap.save(SVC(kernel=OWN).fit(X, Y), "model"), "holds no code"),
        (lambda: hullgap.LandmarkSVC(kernel=OWN).fit(X, Y), "formula"),
        (lambda: distance(X, X + 1, kernel=lambda A, B: -A @ B.T), "indefinite"),
        (lambda: HullClassifier(kernel=lambda A, B: np.tanh(9 * A @ B.T)).fit(X, Y), "indefinite"),
        (lambda: hullgap.MercerMap(lambda A, B: -A @ B.T).fit(X), "indefinite"),
    ],
)
def test_refusals(make, words, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(hullgap.InputError, match=words):
        make()


@pytest.mark.parametrize("kernel", [exponential, OWN], ids=["function", "series"])
def test_a_function_gives_what_its_formula_does(kernel):
    A, B = X[Y == 1] + 0.5, X[Y == 0]
    assert distance(A, B, kernel=kernel).value == pytest.approx(distance(A, B, kernel=Exponential()).value)
    scores = [
        HullClassifier(kernel=each, nu=0.5, tol=1e-7).fit(X, Y).decision_function(X) for each in (kernel, Exponential())
    ]
    assert_allclose(*scores, atol=1e-3)
    features = hullgap.MercerMap(kernel).fit_transform(X)
    assert_allclose(features @ features.T, exponential(X, X), atol=1e-9)


def test_a_hull_classifier_of_words():
    def shared_letters(left, right):
        return np.array([[len(set(a) & set(b)) for b in right] for a in left], float)

    model = HullClassifier(kernel=shared_letters).fit(["abc", "abd", "xyz", "xyw", "mno", "mnp"], [0, 0, 1, 1, 2, 2])
    assert model.predict(["ab", "zyx", "pm"]).tolist() == [0, 1, 2]
    assert_allclose(model.margin_, 5**0.5 / 2, rtol=1e-5)


@pytest.mark.parametrize("kernel", [Gaussian(1.0), Vovk(), Exponential(), Geometric(36)], ids=repr)
def test_a_margin_that_is_too_thin_is_called_that(kernel):
    rows, labels = alternating(36)
    words = r"separable, since .* the margin is too thin for float64"
    with pytest.warns(UserWarning, match=words):
        d = distance(rows[labels == 0], rows[labels == 1], kernel=kernel)
    assert d.status == "stalled" and d.lower == 0 < d.upper < 1e-5
    with pytest.raises((hullgap.HullsMeetError, UserWarning), match=f"{words}|ended stalled"):
        SVC(kernel=kernel, C=np.inf).fit(rows, labels)
    report = hullgap.check(rows, labels, kernel=kernel, degree_time=0)
    assert (report.verdict, report.pairs[0].strength) == ("separable", "exact")
    assert hullgap.verify(report.proof, rows, labels)
    assert distance(rows[:19], rows[18:], kernel=kernel).status == "hulls meet"


def test_a_hard_margin_does_not_claim_a_point_in_both_hulls():
    with pytest.raises(hullgap.HullsMeetError, match=r"Classes 0 and 1 are separable.*larger gamma.*finite C"):
        SVC(gamma=1.0, C=np.inf).fit(*alternating(13))


@pytest.mark.parametrize(
    ("labels", "degree"), [([0, 1, 0, 1, 0, 1], 5), ([0, 0, 1, 0, 0, 0, 1, 0, 0], 4), ([1, 1, 0, 1, 1, 1], 2)]
)
def test_both_sides_of_the_degree_that_always_suffices(labels, degree):
    rows = np.arange(len(labels))[:, None] / 8
    enough, short = (hullgap.check(rows, labels, kernel=Polynomial(n), degree_time=0) for n in (degree, degree - 1))
    assert "so few rows" in str(enough) and enough.verdict == "separable" != short.verdict
    forged = copy.deepcopy(enough.proof)
    del forged["claims"][0]["distance"]
    assert hullgap.verify(forged, rows, labels)
    for change in ({"degree": degree - 1}, {"degree": degree, "coef0": 0.0}):
        assert not hullgap.verify({**forged, "kernel": forged["kernel"] | change}, rows, labels)


@pytest.mark.parametrize("container", [list, pd.Series])
def test_kernel_function_on_strings(container):
    """In letter counts, the nearest rows are (2, 1) and (1, 2)."""

    def kernel(A, B):
        return np.array([[sum(a.count(c) * b.count(c) for c in "xy") for b in B] for a in A], float)

    model = SVC(kernel=kernel, C=100).fit(container(["xxx", "xxy", "xyy", "yyy"]), [0, 0, 1, 1])
    assert_same_scores(model.decision_function(container(["xx", "y"])), [-2, 1])


def test_papers_gaussian_hulls_of_distinct_points_never_meet():
    X, y = alternating(13)
    with pytest.warns(UserWarning, match=r"separable, since .* too thin for float64. A larger gamma"):
        assert hullgap.distance(X[y == 0], X[y == 1], kernel=kernels.Gaussian(1.0)).status != "hulls meet"


def test_papers_geometric_kernel_separates_as_many_points_as_it_has_terms(ticking_clock):
    ticking_clock(1.0)
    assert hullgap.check(*alternating(36), kernel=kernels.Geometric(36), max_time=2000).verdict == "separable"


def test_papers_any_dot_product_kernel():
    """Under exp(<x, z>), the images of 0 and 1 are sqrt(e - 1) apart."""
    value = hullgap.distance([[0.0]], [[1.0]], kernel=lambda A, B: np.exp(A @ B.T)).value
    assert value == pytest.approx(np.sqrt(np.e - 1))
