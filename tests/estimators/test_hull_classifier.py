import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectFromModel

import hullgap
from hullgap import HullClassifier
from hullgap.geometry import Norm
from tests.support import blobs


@pytest.mark.parametrize("p", [1, 1.5, 2, np.inf])
def test_the_margin_is_half_the_distance_and_the_least_change_flips(p):
    X, y = blobs(80, 4, 7.0)
    model = HullClassifier(norm=p).fit(X, y)
    half = hullgap.distance(X[y == 1], X[y == 0], norm=p).value / 2
    reach, (first, second) = model.boundary_distance(X), model.nearest_points_[0]
    assert model.nu_[0] == 0
    assert [model.margin_[0], reach.min(), Norm(p)(first - second) / 2] == pytest.approx([half] * 3, rel=1e-4)
    steps = np.outer(reach * (1 - 2 * y), Norm(p).aligned(model.coef_[0]))
    assert (model.predict(X + 0.999 * steps) == y).all() and (model.predict(X + 1.001 * steps) != y).all()


def test_the_two_thresholds_of_the_worked_example():
    X, y = np.array([[1.0], [5], [6], [0], [-1], [-2]]), [1, 1, 1, 0, 0, 0]
    models = [HullClassifier(nu=4 / 9, threshold=name).fit(X, y) for name in ("bisector", "kkt")]
    assert_allclose([-model.intercept_[0] / model.coef_[0, 0] for model in models], [7 / 8, 2], atol=1e-6)


def test_each_pair_gets_a_hard_margin_or_a_nu_above_the_critical_one():
    X, y = load_iris(return_X_y=True)
    model = HullClassifier().fit(X, y)
    assert model.nu_[:2].tolist() == [0, 0] and 0.056 < model.nu_[2] < 0.2 and model.score(X, y) > 0.96
    assert hullgap.verify(model.certify(X, y), X, y)
    with pytest.raises(hullgap.HullsMeetError, match=r"above 0\.056"):
        HullClassifier(nu=0.03).fit(X, y)


def test_the_maximum_norm_selects_columns():
    X, y = blobs(100, 30, 9.0)
    selector = SelectFromModel(HullClassifier(norm=np.inf), threshold=1e-9).fit(X, y)
    assert selector.get_support()[0] and selector.get_support().sum() <= 5


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_with_a_kernel_it_is_the_nu_machine(kernel):
    X, y = blobs(90, 3, 2.0, 3)
    models = HullClassifier(kernel=kernel, nu=0.6, threshold="kkt"), hullgap.NuSVC(kernel=kernel, nu=0.6, tol=1e-6)
    assert_allclose(*(model.fit(X, y).decision_function(X) for model in models), atol=1e-3)
