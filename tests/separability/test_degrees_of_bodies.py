"""The least degree between bodies, and under a cut map (S9), against counts of sign changes and dense samples."""

import numpy as np
import pytest

import hullgap
from hullgap import kernels, least_degree
from hullgap.geometry import Ball, Ellipsoid, Hull
from hullgap.separability import least_degree as search

CIRCLE = np.column_stack([np.cos(np.arange(200) * np.pi / 100), np.sin(np.arange(200) * np.pi / 100)])
DISC = np.vstack([radius * CIRCLE for radius in np.linspace(0, 1, 11)])


@pytest.fixture(autouse=True)
def steady_clock(ticking_clock):
    ticking_clock(1e-4)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_the_degree_between_intervals_counts_their_changes_of_label(count):
    intervals = [Ball([3.0 * place + 100], 0.8) for place in range(count)]
    result = least_degree(intervals[::2], intervals[1::2])
    assert (result.value, result.above, result.at_most) == (count - 1, count - 2, count - 1)
    for place, interval in enumerate(intervals):
        values = result.polynomial(interval.center + np.linspace(-0.8, 0.8, 200)[:, None])
        assert (values * (-1) ** place > 0).all()


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_a_disc_between_two_needs_the_second_degree_in_any_units(size):
    centres = size * np.array([[0.0, 0], [-3, 0], [3, 0]])
    result = least_degree(Ball(centres[0], size), [Ball(centre, size) for centre in centres[1:]])
    assert (result.value, result.monomials, result.strength, result.proof) == (2, 6, "rounding-bounded", None)
    values = [result.polynomial(size * DISC + centre) for centre in centres]
    assert values[0].min() > 0 > np.max(values[1:])


def test_a_body_among_rows():
    assert least_degree(Ball([0, 0], 1), 2 * CIRCLE[::20]).value == 2
    assert least_degree(Hull([[0, 0], [2, 0], [4, 0]], mu=0.5), [[0, 0], [-1, 0]]).value == 1


@pytest.mark.parametrize("kernel", [kernels.Gaussian(0.5), kernels.Exponential(), kernels.Vovk()], ids=repr)
def test_the_first_degree_of_a_cut_map_has_its_bounds(kernel):
    centres = np.array([[0.5, 0.5], [0.1, 0.1], [0.3, 0.3]]) - 0.05
    outer, inner = [Ball(centre, 0.05) for centre in centres[:2]], Ball(centres[2], 0.05)
    samples = np.vstack([0.05 * DISC[::7] + centre for centre in centres[:2]]), 0.05 * DISC[::7] + centres[2]
    result = least_degree(outer, inner, kernel=kernel)
    sampled = hullgap.truncated_distances(*samples, kernel=kernel, degrees=result.distances.degrees).distances
    assert result.value == result.distances.degrees[np.flatnonzero(sampled > 1e-6)[0]] == result.distances.degrees[-1]
    assert 0 < result.distances.lower_bounds[-1] <= sampled[-1] <= 1.2 * result.distances.distances[-1]
    assert result.distances.limit_bounds[-1] >= hullgap.distance(*samples, kernel=kernel).value


def test_off_a_sphere_the_gaussian_may_need_no_degree():
    assert least_degree(Ball([0, 0], 0.5), 2 * CIRCLE[::20], kernel=kernels.Gaussian(0.5)).value == 0


@pytest.mark.slow
@pytest.mark.parametrize("offset", [5, 100])
def test_far_from_the_origin_the_gaussians_images_underflow_but_its_degree_stays(offset):
    gaussian, ring = kernels.Gaussian(1.0), CIRCLE[::7]
    rings = least_degree(ring + offset, 2 * ring + offset, kernel=gaussian)
    assert rings.at_most == 2 and rings.value == (2 if offset < 100 else None)
    assert least_degree([[offset]], [[offset + 1]], kernel=gaussian).value == 0
    balls = least_degree(Ball([offset, 0], 1), Ball([offset + 4, 0], 1), kernel=gaussian)
    assert balls.above == -1 and balls.at_most <= 1


def test_no_degree_parts_sets_that_meet_or_touch():
    meeting = least_degree(Ball([0, 0], 1), [Ball([9, 9], 1), Ball([1, 1], 1)])
    touching = least_degree(Ellipsoid([81, 12], [85, 17]), Ellipsoid([0, 0], [10, 5]))
    sharing = least_degree([[0.0], [1.0]], [[1.0]], kernel="rbf")
    assert [result.strength for result in (meeting, touching, sharing)] == ["exact", "tolerance", "exact"]
    assert all(str(result).startswith("none: ") and result.value is None for result in (meeting, touching, sharing))
    assert "(6" in touching.reason or "(5.99" in touching.reason


def test_a_search_that_ends_early_says_what_it_ruled_out(monkeypatch):
    sets = Ball([0, 0], 1), [Ball([-3, 0], 1), Ball([3, 0], 1)]
    assert str(least_degree(*sets, max_degree=1)) == "above 1 (the highest degree is reached)"
    assert "out of time" in str(least_degree(*sets, max_time=1e-9))
    monkeypatch.setattr(search, "MAX_COVERED_MONOMIALS", 5)
    assert str(least_degree(*sets)) == "above 1 (degree 2 has 6 monomials, past the size limit)"


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: least_degree(Ball([0, 0], 1), [Ball([3, 0], 1), Ball([5], 1)]), "dimensions"),
        (lambda: least_degree(Ball([0, 0], 1), Ball([3, 0], 1), kernel="laplacian"), "monomials|series"),
    ],
)
def test_refusals(make, words):
    with pytest.raises(hullgap.InputError, match=words):
        make()
