"""`OneClassSVM`: which rows are inside its boundary."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hullgap
from tests.judging import ADVICE
from tests.known_fits import cloud
from tests.support import assert_same_scores


@pytest.mark.parametrize("nu, gamma", [(0.001, 0.5), (0.05, 0.5), (0.1, 20.0)])
@pytest.mark.filterwarnings(f"ignore:{ADVICE}")
def test_nu_bounds_the_share_of_training_outliers(nu, gamma):
    """Only rows at their cap can be outside. Rows on the boundary, which are many, are inside."""
    X = cloud(100)
    assert (hullgap.OneClassSVM(nu=nu, gamma=gamma).fit(X).predict(X) == -1).sum() <= nu * 100


@pytest.mark.parametrize("n", [20, 21])
def test_identical_rows_are_inliers(n):
    X = np.tile([0.3, 1.7], (n, 1))
    assert_array_equal(hullgap.OneClassSVM(gamma=1.0).fit(X).predict([[0.3, 1.7], [5.0, 5.0]]), [1, -1])


def test_one_class_weights_sum_to_nu_times_the_rows():
    model = hullgap.OneClassSVM(nu=0.25, gamma=0.5).fit(cloud())
    assert model.dual_coef_.sum() == pytest.approx(15) and model.dual_coef_.max() <= 1 + 1e-6
    assert_same_scores(model.offset_, [2.855264])


def test_policy_linear_one_class_around_the_origin_is_not_silent():
    """The origin is the mean, so it is in every reduced hull, and the optimum is w = 0."""
    X = cloud() - cloud().mean(axis=0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises((ValueError, Warning), match=r"(?i)origin"):
            hullgap.OneClassSVM(kernel="linear", nu=0.1).fit(X)
