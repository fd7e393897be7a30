"""Explicit maps, explanations, least degrees, diameters and covers."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hullgap
from hullgap import SVC, FeatureMap, kernels
from tests.support import KERNELS, blobs, dense, in_ball, in_domain

FINITE, INFINITE = KERNELS[:5], [*KERNELS[5:7], kernels.Gaussian(0.8)]
X, Y = in_ball(blobs(90, 3, 2.0)[0]), blobs(90)[1]


def circle(radius, count):
    angles = 2 * np.pi * np.arange(count) / count
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_every_kernel_trains_as_its_formula_does_and_is_saved(kernel, tmp_path):
    rows = in_domain(kernel, X)
    model = SVC(kernel=kernel, C=20, tol=1e-6).fit(rows, Y)
    reference = svm.SVC(kernel="precomputed", C=20, tol=1e-6).fit(kernel(rows), Y)
    assert_allclose(model.decision_function(rows), reference.decision_function(kernel(rows)), atol=2e-3)
    hullgap.save(model, tmp_path / "model")
    assert_allclose(hullgap.load(tmp_path / "model").decision_function(rows), model.decision_function(rows), atol=1e-12)
    least = np.linalg.eigvalsh(kernel(rows))[0]
    assert (least > -1e-9) == kernel.positive_semidefinite


def test_kernels_know_what_they_separate():
    even, vovk = kernels.Polynomial(2, coef0=0), kernels.Vovk()
    assert even.merges_points and hullgap.distance([[1, -1]], [[-1, 1]], kernel=even).value == 0
    assert not (vovk.merges_points or even.separates_finite_sets) and vovk.separates_finite_sets
    assert kernels.InfinitePolynomial(2).series(3).tolist() == [1, 2, 2, 2]
    assert kernels.Gaussian(sigma=0.5) == kernels.Gaussian(2.0)


def test_a_grid_search_sets_a_kernels_parameters():
    rows = np.vstack([circle(1, 30), circle(2, 30)])[np.random.default_rng(0).permutation(60)]
    search = GridSearchCV(SVC(kernel=kernels.Polynomial()), {"kernel__degree": [1, 2]}, cv=3)
    assert search.fit(rows, np.linalg.norm(rows, axis=1) > 1.5).best_params_ == {"kernel__degree": 2}


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("kernel", FINITE + INFINITE, ids=str)
def test_maps_reproduce_their_kernels_within_the_bound(kernel, container):
    rows = container(X * (np.abs(X) > 0.1))
    for degree in (2, 5):
        transformer = FeatureMap(kernel, degree).fit(rows)
        features, tails = dense(transformer.transform(rows)), transformer.truncation_error(rows)
        assert features.shape[1] == transformer.n_output_features_
        errors = np.abs(features @ features.T - kernel(rows))
        assert (errors <= np.outer(tails, tails) + 1e-12).all()
        assert errors.max() == pytest.approx(transformer.error_bound_, abs=1e-12)
    assert kernel in INFINITE or transformer.error_bound_ == 0


def test_the_degree_follows_from_a_wanted_error():
    transformer = FeatureMap(kernels.Gaussian(1), max_error=1e-6).fit(X)
    assert (
        transformer.error_bound_ <= 1e-6 < FeatureMap(kernels.Gaussian(1), transformer.degree_ - 1).fit(X).error_bound_
    )


def test_features_are_named_from_the_columns():
    transformer = FeatureMap(kernels.Polynomial(3, coef0=0)).fit(pd.DataFrame({"age": [1.0], "income": [2.0]}))
    assert transformer.get_feature_names_out().tolist() == ["age^3", "age^2 income", "age income^2", "income^3"]


def test_the_mercer_map_and_the_function_of_a_model():
    kernel = kernels.Laplacian()
    features = hullgap.MercerMap(kernel).fit(X[:40]).transform(X)
    assert_allclose(features @ features[:40].T, kernel(X, X[:40]), atol=1e-9)
    model = SVC(kernel=kernel, C=np.inf, tol=1e-8).fit(X, Y)
    function = model.as_function()
    assert_allclose(function(X) + function.intercept, model.decision_function(X), atol=1e-9)
    assert 2 / function.norm == pytest.approx(hullgap.distance(X[Y == 0], X[Y == 1], kernel=kernel).value, rel=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", FINITE + INFINITE, ids=str)
def test_explanations_reproduce_the_scores_within_the_bound(kernel, classes):
    rows, labels = blobs(90, 3, 2.0, classes)
    model = SVC(kernel=kernel, C=30, decision_function_shape="ovo").fit(rows := in_ball(rows), labels)
    for degree in (1, None):
        explanation = hullgap.explain(model, max_degree=degree)
        errors = np.abs(explanation.decision_function(rows) - model.decision_function(rows))
        assert (errors <= explanation.error_bound(rows) + 1e-8).all()
    assert explanation.exact == (kernel in FINITE)
    assert np.median(explanation.error_bound(rows)) <= (0 if explanation.exact else 0.1)


def test_an_explanation_ranks_named_terms_through_a_pipeline():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "c"])
    model = make_pipeline(StandardScaler(), SVC(kernel="poly", degree=2, coef0=1)).fit(frame, frame.a * frame.c > 0)
    (term,) = hullgap.explain(model).terms(top=1)
    assert term.name == "a c" and term.weight > 0


@pytest.mark.parametrize("seed", range(8))
def test_the_least_degree_on_a_line_counts_the_changes_of_label(seed):
    labels = np.r_[True, False, np.random.default_rng(seed).random(12) < 0.5]
    points = 1e3 + np.arange(14.0)[:, None]
    result = hullgap.least_degree(points[labels], points[~labels])
    assert result.value == np.count_nonzero(np.diff(labels)) == result.monomials - 1
    assert result.strength != "tolerance"


def test_a_degree_search_ends_on_shared_points_and_limits():
    assert hullgap.least_degree([[0], [1]], [[1], [2]]).shared_points == [[1, 2]]
    rows, labels = blobs(400, 90, 0.0)
    assert str(hullgap.least_degree(rows[labels == 0], rows[labels == 1])).startswith("above 1 (degree 2 has 4,186")


def test_the_true_rank_is_not_the_numerical_one():
    rank = hullgap.gram_rank(np.linspace(0, 1, 30)[:, None], kernel=kernels.Gaussian(1))
    assert (rank.value, rank.method) == (30, "theorem") and rank.numerical < 13


@pytest.mark.parametrize(
    "kernel", [lambda X, Z: (X @ Z.T + 1) ** 2, kernels.DotProduct(lambda t: 1 + t, lambda n: float(n < 2))]
)
def test_no_true_rank_is_claimed_for_a_function(kernel):
    with pytest.raises(ValueError, match="cannot be proved"):
        hullgap.gram_rank(X[:10], kernel=kernel)


@pytest.mark.parametrize("seed", range(12))
def test_the_diameter_bound_never_exceeds_the_distance(seed):
    random = np.random.default_rng(seed)
    A, B = random.normal(size=(8, 2)) * random.uniform(0.05, 0.5), random.normal(size=(9, 2)) + np.array([4, 0])
    for gamma in (0.05, 1.0, None):
        test = hullgap.diameter_test(A, B, gamma=gamma)
        if test.gamma is not None:
            assert test.lower <= hullgap.distance(A, B, kernel=kernels.Gaussian(test.gamma)).upper
            assert test.delta <= (test.best_delta or 0) + 1e-12 and (test.verdict == "separable") == (test.lower > 0)


def test_covers_of_two_circles():
    def covered(count, kernel):
        chord = 2 * np.sin(np.pi / (2 * count))
        return hullgap.check_covered(
            circle(1, count), circle(2, count), radius_a=chord, radius_b=2 * chord, kernel=kernel
        )

    gaussian = kernels.Gaussian(sigma=1)
    fine = covered(32, gaussian)
    assert fine.verdict == "separable" and (fine.lower, fine.upper) == pytest.approx((0.253, 0.5464), abs=1e-3)
    assert (covered(16, gaussian).separable, covered(16, gaussian).lower) == (True, 0)  # by S8, with no margin
    assert covered(6, gaussian).verdict == "undecided" and covered(32, "linear").verdict == "not separable"
    assert covered(200, kernels.Polynomial(2)).lower > 0


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: SVC(kernel=kernels.Vovk()).fit(2 * X, Y), "UnitBallScaler"),
        (lambda: SVC(kernel=kernels.Vovk()).fit(X, Y).predict(2 * X), "open unit ball"),
        (lambda: kernels.Series([1, -1]), "negative"),
        (lambda: kernels.BSpline(2), "odd degree"),
        (lambda: FeatureMap(kernels.Polynomial(9)).fit(np.ones((2, 100))), "4,263,421,511,271 monomials"),
        (lambda: FeatureMap(kernels.Vovk()).fit(X), "max_degree or max_error"),
        (lambda: hullgap.explain(SVC(kernel=kernels.Laplacian()).fit(X, Y)), "explain_rows"),
    ],
)
def test_bad_input_is_refused_with_the_cure(call, words):
    with pytest.raises(hullgap.InputError, match=words):
        call()
