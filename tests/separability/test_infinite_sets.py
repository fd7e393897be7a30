"""Covers, diameters and growing distances of solid bodies, against closed forms and dense samples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import hullgap
from hullgap import check_covered, diameter_test, distance, kernels
from hullgap.geometry import Ball, Ellipsoid, Hull
from hullgap.separability.cells import BodyCover
from tests.separability.references import RoundedBox

CIRCLE = np.column_stack([np.cos(np.arange(200) * np.pi / 100), np.sin(np.arange(200) * np.pi / 100)])
DISC = np.vstack([CIRCLE, *(radius * CIRCLE[::5] for radius in np.linspace(0, 0.9, 10))])
LEFT, RIGHT = Ellipsoid([-0.4, 0], [0.2, 0.4]), Ball([0.3, 0.1], 0.3)
SAMPLES = DISC * [0.2, 0.4] + [-0.4, 0], DISC * 0.3 + [0.3, 0.1]


@pytest.mark.parametrize("seed", range(6))
def test_a_cover_covers_with_members(seed):
    random, width = np.random.default_rng(seed), 1 + seed % 3
    matrix = random.normal(size=(width, width if seed < 4 else 1))
    cover = BodyCover(Ellipsoid(np.ones(width), matrix))
    for _ in range(9):
        cover.refine(random.random(len(cover.radii)) < 0.8)
    inside = random.normal(size=(2000, matrix.shape[1]))
    inside /= np.maximum(np.linalg.norm(inside, axis=1, keepdims=True), 1)
    assert (cdist(1 + inside @ matrix.T, cover.points) <= cover.radii).any(axis=1).all()
    assert np.linalg.norm((cover.points - 1) @ np.linalg.pinv(matrix).T, axis=1).max() <= 1
    assert np.median(cover.radii) < np.linalg.norm(matrix) / 2


@pytest.mark.parametrize(
    "kernel",
    [kernels.Linear(), kernels.Gaussian(2.0), kernels.Polynomial(2), kernels.Vovk(), kernels.Exponential(2.0)],
    ids=repr,
)
def test_bodies_that_are_apart(kernel):
    report, sampled = check_covered(LEFT, RIGHT, kernel=kernel), distance(*SAMPLES, kernel=kernel).value
    assert report.separable and 0.7 * sampled < report.lower <= sampled and report.upper >= 0.99 * sampled


@pytest.mark.parametrize("kernel", ["linear", kernels.Gaussian(1.0), kernels.Polynomial(2)], ids=repr)
def test_bodies_that_meet(kernel):
    square = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert check_covered(Ball([0, 0], 1), Ball([1.2, 1.5], 1), kernel=kernel).separable is False
    assert check_covered(Hull(square), Hull(square + np.array([1, 0.5])), kernel=kernel).separable is False
    assert check_covered([[9, 9], [0.7, 0.7]], Ball([0, 0], 1), radius_a=0, kernel=kernel).separable is False


@pytest.mark.parametrize("kernel", ["linear", kernels.Gaussian(1.0), kernels.Polynomial(2)], ids=repr)
def test_the_tangent_ellipses_touch_at_once(kernel, ticking_clock):
    ticking_clock(1.0)
    touching = check_covered(Ellipsoid([81, 12], [85, 17]), Ellipsoid([0, 0], [10, 5]), kernel=kernel, max_time=300)
    assert (touching.verdict, touching.separable, touching.lower) == ("touching", None, 0)
    assert_allclose(touching.point, [6, 4], atol=1e-3)
    assert "no continuous kernel" in touching.reason and "max_time" not in touching.reason


@pytest.mark.parametrize(
    ("gap", "verdict"), [(-1e-3, "not separable"), (0, "touching"), (1e-9, "separable"), (1e-3, "separable")]
)
@pytest.mark.parametrize("other", [lambda at: Ball(at * 2, 1), lambda at: [at, 5 * at]], ids=["ball", "rows"])
def test_both_sides_of_a_contact(gap, verdict, other, ticking_clock):
    """However near disjoint convex sets are, a kernel with a linear term parts them."""
    ticking_clock(1e-3)
    place = np.array([0.6, 0.8])
    second = other(place * (1 + gap))
    radius = {} if isinstance(second, Ball) else {"radius_b": 0}
    report = check_covered(Ball([0, 0], 1), second, kernel=kernels.Gaussian(1.0), max_time=0.3, **radius)
    assert report.verdict == verdict
    assert report.point is None if report.separable else np.allclose(report.point, place, atol=0.05)


def test_a_disc_within_a_ring_needs_a_kernel():
    sets = Ball([0, 0], 1), 2 * CIRCLE
    for radius in (0, 0.04):
        assert check_covered(*sets, radius_b=radius).separable is False
        assert check_covered(*sets, radius_b=radius, kernel=kernels.Polynomial(2)).lower > 1


def test_bodies_that_an_even_kernel_merges():
    assert check_covered(Ball([2, 0], 1), Ball([-2, 0.5], 1), kernel=kernels.Polynomial(2, coef0=0)).separable is False


def test_many_dimensions_are_left_to_the_theorem(ticking_clock):
    ticking_clock(1.0)
    report = check_covered(Ball(np.zeros(12), 1), Ball(np.ones(12), 1), kernel=kernels.Gaussian(1.0), max_time=100)
    assert report.separable and "no margin is proved" in report.reason


@pytest.mark.parametrize("seed", range(6))
def test_the_plane_is_the_best_between_the_balls(seed):
    class Balls:
        dimension = 2 + seed % 2

        def __init__(self, shift):
            self.centres, self.radii = random.normal(size=(12, self.dimension)) + shift, 2 * random.random(12)

        def support_point(self, w):
            best = (self.centres @ w + self.radii * np.linalg.norm(w)).argmax()
            return self.centres[best] + self.radii[best] * w / np.linalg.norm(w)

    random = np.random.default_rng(seed)
    A, B = Balls(0), Balls(6)
    report, best = check_covered(A.centres, B.centres, radius_a=A.radii, radius_b=B.radii), distance(A, B)
    assert 0.995 * best.lower <= report.lower <= best.upper


def test_the_same_under_a_kernel():
    rows = [[0, 0], [4, 3]], [[-0.1, 3], [-3, 0]]
    report = check_covered(*rows, radius_a=[0, 4], radius_b=0, kernel=kernels.Gaussian(1e-7))
    assert report.lower == pytest.approx(0.1 * 2e-7**0.5, rel=0.02)


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize(
    ("body", "diameter"),
    [
        (Ellipsoid([0, 0], [[1, 1], [0, 1]]), 1 + 5**0.5),
        (Ball([0, 0], 1, norm=np.inf), 8**0.5),
        (Ball([0, 0], 1, norm=1), 2),
        (RoundedBox(2), 8**0.5 + 2),
        (Hull([[0, 0], [2, 0], [4, 0]], mu=0.5), 2),
    ],
)
def test_the_diameter_test_on_bodies(body, diameter):
    far = Ball([30, 0], 2)
    test = diameter_test(body, far)
    assert test.verdict == "separable" and test.delta_finite == test.delta
    assert diameter * (1 - 1e-12) <= test.diameters[0] <= 1.01 * diameter and test.diameters[1] == 4
    assert test.gap == pytest.approx(distance(body, far).value)
    assert diameter_test(body, Ball([0, 0], 2)).verdict == "undecided"


def test_the_gap_from_a_body_to_rows_around_it():
    assert diameter_test(Ball([0, 0], 0.2), 2 * CIRCLE[::10]).gap == pytest.approx(1.8)


def test_growing_distances_of_bodies(ticking_clock):
    ticking_clock(1e-6)
    options = {"kernel": kernels.Gaussian(1.0), "degrees": [0, 1, 3]}
    solid, sampled = (hullgap.truncated_distances(*sets, **options) for sets in ((LEFT, RIGHT), SAMPLES))
    assert solid.distances[0] == 0 and (solid.lower_bounds <= sampled.distances).all()
    assert_allclose([solid.distances, solid.lower_bounds], [sampled.distances] * 2, rtol=0.05)
    assert (solid.limit_bounds >= distance(*SAMPLES, kernel=options["kernel"]).value).all()
    with pytest.warns(UserWarning, match="limit of size or time"):
        hullgap.truncated_distances(LEFT, RIGHT, kernel="rbf", degrees=[2], max_time=1e-9)


def test_radii_go_with_rows_alone():
    with pytest.raises(hullgap.InputError, match="Leave radius_a out"):
        check_covered(LEFT, RIGHT, radius_a=1)
    with pytest.raises(hullgap.InputError, match="Give radius_b"):
        check_covered(LEFT, CIRCLE)


def test_papers_covers_with_unequal_radii():
    """The gap is 0.1, though the best plane between the centres cuts the large ball."""
    assert (
        hullgap.check_covered([[0, 0], [4, 3]], [[-0.1, 3], [-3, 0]], radius_a=[0, 4], radius_b=0).verdict
        == "separable"
    )
