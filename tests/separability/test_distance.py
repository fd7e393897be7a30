"""Norms, convex sets and `distance`: the theorems as properties."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap import distance, kernels
from hullgap.geometry import Ball, Ellipsoid, Hull, Hyperplane, Norm, Point
from tests.separability.references import RoundedBox
from tests.support import blobs, conic_minimum

NORMS = [1, 1.1, 1.5, 2, 3, 10, np.inf]
KINDS = [*NORMS, "weighted 1", "weighted 2", "weighted 3", "weighted inf", "ellipsoid", "polytope", "rounded box"]


def norm_of(kind, width):
    """Return a norm, and the same computed in another way."""
    random = np.random.default_rng(width)
    if kind == "ellipsoid":
        matrix = random.normal(size=(width, width + 1))
        return Norm.of(Ellipsoid(np.zeros(width), matrix)), lambda x: np.linalg.norm(np.linalg.pinv(matrix) @ x)
    if kind == "polytope":
        corners = np.kron([[1], [-1]], random.normal(size=(3 * width, width)))
        return Norm.of(corners), lambda x: linprog(np.ones(6 * width), A_eq=corners.T, b_eq=x).fun
    if kind == "rounded box":
        return Norm.of(RoundedBox(width)), RoundedBox(width).norm
    if isinstance(kind, str):
        p, weights = float(kind.split()[1]), np.exp(2 * random.normal(size=width))
        return Norm(p, weights), lambda x: np.linalg.norm(weights * x, p)
    return Norm(kind), lambda x: np.linalg.norm(x, kind)


def two_sets(seed, shift=6.0, count=60):
    X, y = blobs(count, 2 + seed % 4, shift, seed=seed)
    return X[y == 1], X[y == 0]


@pytest.mark.parametrize("kind", KINDS)
def test_aligned_vectors_and_nearest_points_on_planes(kind):
    w, x = np.random.default_rng(0).normal(size=(2, 5))
    (norm, reference), plane = norm_of(kind, 5), Hyperplane(w, 0.3)
    assert norm(x) == pytest.approx(reference(x))
    assert (norm(norm.aligned(w)), w @ norm.aligned(w)) == pytest.approx((1, norm.dual(w)))
    assert (norm.dual(norm.dual.aligned(x)), x @ norm.dual.aligned(x)) == pytest.approx((1, norm.dual.dual(x)))
    nearest = plane.nearest_point(x, norm=norm)
    assert (w @ nearest, norm(x - nearest)) == pytest.approx((0.3, plane.distance(x, norm=norm)))


@pytest.mark.parametrize("mu", [None, 0.06], ids=["full", "reduced"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_duality_alignment_and_invariance(seed, kind, mu):
    A, B = two_sets(seed, 2.5 if mu else 7.0)
    first, second, (norm, reference) = Hull(A, mu=mu), Hull(B, mu=mu), norm_of(kind, A.shape[1])
    d = distance(first, second, norm=norm)
    assert d.status == "optimal" and d.lower <= d.value <= d.upper <= d.lower * (1 + 1e-6)
    for rows, weights, point in zip((A, B), d.coefficients, d.points, strict=True):
        assert weights.min() >= 0 and weights.max() <= (mu or 1) + 1e-12 and weights.sum() == pytest.approx(1)
        assert_allclose(weights @ rows, point, atol=1e-12)
    z, w = d.points[0] - d.points[1], d.direction
    widths = [reference(z), w @ z, first.lower(w) - second.upper(w), d.planes[0].distance(d.planes[1], norm=norm)]
    assert norm.dual(w) == pytest.approx(1) and widths == pytest.approx([d.value] * 4, rel=2e-6)
    moved = Hull(A[::-1] + 1e4, mu=mu), Hull(sp.csr_array(np.roll(B, 7, axis=0) + 1e4), mu=mu)
    assert distance(*moved, norm=norm).value == pytest.approx(d.value, rel=2e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_bodies_and_planes_in_any_norm(kind):
    (norm, reference), centre = norm_of(kind, 3), np.array([30.0, -20.0, 10.0])
    radius = reference(centre) / 4
    first, second = Ball(centre, radius, norm=norm), Ball([0, 0, 0], radius, norm=norm)
    d = distance(first, second, norm=norm)
    assert [d.value, reference(np.subtract(*d.points))] == pytest.approx([2 * radius] * 2, rel=2e-6)
    for sets in ((first, d.planes[1]), (d.planes[0], second), d.planes):
        other = distance(*sets, norm=norm)
        assert [other.value, reference(np.subtract(*other.points))] == pytest.approx([d.value] * 2, rel=2e-6)
        assert other.status == "optimal" and other.direction == pytest.approx(d.direction)
    assert distance(first, Ball(centre / 2, 2 * radius, norm=norm), norm=norm).status == "hulls meet"


@pytest.mark.parametrize("seed", range(4))
def test_the_euclidean_plane_is_unique_and_that_of_a_conic_solver(seed):
    A, B = two_sets(seed, 7.0)
    signed, members = np.vstack([A, -B]), np.kron(np.eye(2), np.ones(len(A)))
    z = conic_minimum(signed @ signed.T, np.zeros(60), members, [1, 1], -np.eye(60), np.zeros(60)) @ signed
    for first in (A, A[::-1], np.vstack([A, (A + A[::-1]) / 2])):
        assert_allclose(distance(first, B).direction, z / np.linalg.norm(z), atol=1e-5)


def test_parallel_faces_have_many_nearest_points_and_one_plane():
    d = distance([[0, 1], [2, 1], [1, 3]], [[1, 0], [5, 0]])
    assert_allclose([d.value, *d.direction], [1, 0, 1], atol=1e-9)


@pytest.mark.parametrize("p", NORMS)
def test_balls_are_as_far_apart_as_their_centres_less_their_radii(p):
    centre = np.array([3.0, -2.0, 1.0])
    d = distance(Ball(centre, 1, norm=p), Ball([0, 0, 0], 0.5, norm=p), norm=p)
    assert d.value == pytest.approx(Norm(p)(centre) - 1.5, rel=1e-6)
    assert distance(Point(centre), Ball([0, 0, 0], 1, norm=p), norm=p).value == pytest.approx(Norm(p)(centre) - 1)


def test_a_users_own_set():
    class Box:
        dimension = 2

        def support_point(self, w):
            return np.where(w > 0, 1.0, -1.0)

    d = distance([[4, 5], [9, 9]], Box())
    assert_allclose([d.value, *d.points[1], *d.coefficients[0]], [5, 1, 1, 1, 0], atol=1e-9)


@pytest.mark.parametrize("p", [1, 2, 3])
def test_a_distance_of_zero_is_an_answer(p):
    for d in (distance(*two_sets(0, 0.5), norm=p), distance(Ellipsoid([0, 0], [2, 1]), Point([1, 0]), norm=p)):
        assert (d.value, d.lower, d.status) == (0, 0, "hulls meet")
        assert_allclose(*d.points, atol=1e-9)


def test_weights_act_as_copies():
    (A, B), counts = two_sets(1, 2.0), np.arange(30) % 3
    weighted = distance(Hull(A, mu=0.07, sample_weight=counts), Hull(B, mu=0.07))
    assert weighted.value == pytest.approx(distance(Hull(A.repeat(counts, axis=0), mu=0.07), Hull(B, mu=0.07)).value)


@pytest.mark.parametrize("p", [1, 1.5, 2, np.inf])
def test_many_rows_give_a_closed_bracket(p):
    X = np.random.default_rng(0).normal(size=(30_000, 6))
    X = X[np.abs(X.sum(axis=1)) > 0.05]
    A, B = X[X.sum(axis=1) > 0], X[X.sum(axis=1) < 0]
    d = distance(A, B, norm=p)
    gap, length = (A @ d.direction).min() - (B @ d.direction).max(), np.linalg.norm(d.points[0] - d.points[1], p)
    assert gap == pytest.approx(length, rel=1e-6) and len(d.coefficients[0]) == len(A)


def test_a_bracket_that_stays_wide_is_said_aloud():
    with pytest.warns(ConvergenceWarning, match="wider than tol"):
        d = distance(*two_sets(0, 7.0), tol=1e-17)
    assert 0 < d.lower < d.upper


def test_the_critical_nu_is_where_the_reduced_hulls_part():
    A, B = two_sets(2, 1.5)
    result = hullgap.critical_nu(A, B)
    assert_allclose(result.coefficients[0] @ A, result.coefficients[1] @ B, atol=1e-9)
    values = [distance(Hull(A, mu=result.mu * factor), Hull(B, mu=result.mu * factor)).value for factor in (0.99, 1.01)]
    assert values[0] > 0 == values[1]


def test_parameters_convert_both_ways():
    A, B = two_sets(3, 2.0)
    first = hullgap.equivalent_parameters(A, B, C=0.3)
    for again in (hullgap.equivalent_parameters(A, B, nu=first.nu), hullgap.equivalent_parameters(A, B, mu=first.mu)):
        assert (again.nu, again.mu, again.distance) == pytest.approx((first.nu, first.mu, first.distance), rel=1e-5)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: distance([[0]], [[1]], norm=0.5), "not convex"),
        (lambda: Hull(np.eye(4), mu=0.2), r"least feasible cap is 0\.25"),
        (lambda: distance([], [[1]]), "empty"),
        (lambda: distance([[0, 1]], [[1]]), "2 and 1 dimensions"),
        (lambda: distance([[0]], [[1]], norm=1, kernel="rbf"), "only the Euclidean norm"),
        (lambda: distance(Ball([0], 1), [[3]], kernel="rbf"), "solid body"),
        (lambda: distance([[0]], [[1]], kernel=kernels.Sigmoid()), "indefinite"),
        (lambda: Hyperplane([0, 0]), "cannot be zero"),
        (lambda: hullgap.leave_one_out_bound(*two_sets(0, 0.0)), "separable sets"),
    ],
)
def test_bad_input_is_refused_with_the_reason(call, words):
    with pytest.raises(hullgap.InputError, match=words):
        call()
