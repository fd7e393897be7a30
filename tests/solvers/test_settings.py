"""Warm starts, fallbacks, shrinking and the cache change the work of a fit, and not its result."""

import pytest
from numpy.testing import assert_allclose

from hullgap import SVC, NuSVC
from tests.known_fits import LARGE, large_scores
from tests.support import blobs


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_a_warm_start_saves_steps(kind):
    model = kind(warm_start=True, gamma=1.0).fit(*blobs(3000, 5, 2.0))
    steps, before = model.n_iter_[0], model.decision_function(LARGE[0])
    assert model.fit(*blobs(3000, 5, 2.0)).n_iter_[0] < steps / 10
    assert_allclose(model.decision_function(LARGE[0]), before, atol=5e-3)
    other = blobs(500, 5, 3.0, seed=1)
    assert_allclose(*(each.fit(*other).decision_function(LARGE[0]) for each in (model, kind(gamma=1.0))), atol=1e-2)


def test_a_large_C_on_noise_gets_a_fallback():
    model = SVC(C=1e6).fit(*blobs(1000))
    assert model.duality_gap_[0] < 1e-2 and model.n_iter_[0] < 2e6


def test_shrinking_and_a_small_cache_change_nothing():
    for options in ({"shrinking": False}, {"cache_size": 0.5}, {"n_threads": 1}):
        assert_allclose(SVC(**options).fit(*LARGE).decision_function(LARGE[0][:50]), large_scores(), atol=5e-3)
