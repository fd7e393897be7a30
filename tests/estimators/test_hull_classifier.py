import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel

import hullgap
from hullgap import HullClassifier
from hullgap.geometry import Ball, Ellipsoid, Hull, Norm
from tests.separability.references import RoundedBox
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


CORNERS = np.random.default_rng(0).normal(size=(5, 3))
POLYTOPE = np.vstack([CORNERS, -CORNERS])
SHEAR = np.array([[2.0, 1, 0], [0, 0.5, 0], [1, 0, 3]])


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("seed", range(3))
def test_the_widest_margin_in_the_norm_of_a_polytope(seed, container):
    """The dual norm is the largest product with a corner, so the widest margin is a linear programme."""
    X, y = blobs(60, 3, 7.0, seed=seed)
    signs = 2 * y[:, None] - 1
    limits = np.vstack([np.c_[-signs * X, -signs, np.ones(len(y))], np.c_[POLYTOPE, np.zeros((10, 2))]])
    widest = -linprog([0, 0, 0, 0, -1], limits, np.r_[np.zeros(len(y)), np.ones(10)], bounds=(None, None)).fun
    model = HullClassifier(norm=Norm.of(POLYTOPE)).fit(container(X), y)
    assert [model.margin_[0], model.boundary_distance(X).min()] == pytest.approx([widest] * 2, rel=1e-3)
    assert model.score(X, y) == 1


def test_the_widest_margin_in_the_norm_of_a_users_own_body():
    X, y = blobs(60, 3, 7.0)
    box = RoundedBox(3)
    model = HullClassifier(norm=Norm.of(box)).fit(X, y)
    (first, second), w = model.nearest_points_[0], model.coef_[0]
    slab = ((X[y == 1] @ w).min() - (X[y == 0] @ w).max()) / (box.support_point(w) @ w)
    assert [slab, box.norm(first - second)] == pytest.approx([2 * model.margin_[0]] * 2, rel=1e-3)


def test_reduced_hulls_in_the_norm_of_an_ellipsoid_are_the_nu_machine_on_mapped_rows():
    X, y = blobs(120, 3, 2.0)
    model = HullClassifier(norm=Norm.of(Ellipsoid([0, 0, 0], SHEAR)), nu=0.61, threshold="kkt", tol=1e-8).fit(X, y)
    mapped = X @ np.linalg.inv(SHEAR).T
    reference = svm.NuSVC(kernel="linear", nu=0.61, tol=1e-9).fit(mapped, y)
    distances = np.abs(reference.decision_function(mapped)) / np.linalg.norm(reference.coef_)
    assert_allclose(model.boundary_distance(X), distances, atol=1e-3)


def test_reduced_hulls_in_the_norm_of_a_cube_are_those_of_the_maximum_norm():
    X, y = load_iris(return_X_y=True)
    cube = Norm.of(np.array(np.meshgrid(*[[-1.0, 1.0]] * 4)).reshape(4, -1).T)
    ours, lp = (HullClassifier(norm=norm).fit(X, y) for norm in (cube, np.inf))
    assert_allclose([ours.nu_, ours.margin_], [lp.nu_, lp.margin_], rtol=1e-3)


@pytest.mark.parametrize(
    "norm",
    [
        Norm.of(POLYTOPE),
        Norm.of(POLYTOPE).dual,
        Norm.of(Hull(POLYTOPE, mu=0.3)),
        Norm.of(Ellipsoid([0, 0, 0], SHEAR)),
        Norm.of(Ball([0, 0, 0], 2, norm=Norm.of(POLYTOPE))),
    ],
    ids=repr,
)
def test_a_model_keeps_the_norm_of_its_body(norm, tmp_path):
    X, y = blobs(30, 3, 7.0)
    model = clone(HullClassifier(norm=norm)).fit(X, y)
    hullgap.save(model, tmp_path / "model")
    for copied in (hullgap.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_allclose(copied.boundary_distance(X), model.boundary_distance(X), rtol=1e-6)


def test_a_file_cannot_hold_a_users_own_body(tmp_path):
    model = HullClassifier(norm=Norm.of(RoundedBox(3))).fit(*blobs(30, 3, 7.0))
    with pytest.raises(hullgap.InputError, match="pickle the model"):
        hullgap.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("norm", [1, 2])
def test_hulls_that_shrink_to_one_point_have_no_margin(norm):
    with pytest.warns(ConvergenceWarning, match="meet at every nu"):
        assert not HullClassifier(norm=norm).fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]).margin_[0]
