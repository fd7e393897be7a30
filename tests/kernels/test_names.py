"""Estimators under the kernel "laplacian", which scikit-learn's SVMs lack."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.metrics.pairwise import laplacian_kernel

import hullgap
from hullgap.kernels import Laplacian
from hullgap.matrices.transform import RowTransform
from tests.support import blobs, scores_of


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("gamma", ["scale", "auto", 0.7])
def test_the_model_is_scikit_learns_on_the_laplacian_matrix(name, gamma):
    X, y = blobs(90, 4, 2.0)
    number = {"scale": 1 / (4 * np.abs(X - X.mean()).mean()), "auto": 1 / 4}.get(gamma, gamma)
    matrix = laplacian_kernel(X, gamma=number)
    ours = getattr(hullgap, name)(kernel="laplacian", gamma=gamma, tol=1e-7).fit(X, y)
    theirs = getattr(svm, name)(kernel="precomputed", tol=1e-7).fit(matrix, y)
    assert_allclose(scores_of(ours, X), scores_of(theirs, matrix), atol=1e-4)


def test_the_scale_counts_zeros_and_weights_and_ignores_the_units():
    X, y = blobs(60, 5, 2.0)
    X[X < 0] = 0
    weights = np.arange(60) % 3
    model = hullgap.SVC(kernel="laplacian")
    expected = model.fit(np.repeat(X, weights, axis=0), np.repeat(y, weights))._gamma
    assert model.fit(sp.csr_array(X), y, weights)._gamma == pytest.approx(expected)
    assert model.fit(1000 * X, y, weights)._gamma == pytest.approx(expected / 1000)


@pytest.mark.filterwarnings("ignore:The .* landmarks miss")
@pytest.mark.parametrize("model", [hullgap.SVC(), hullgap.LandmarkSVR(n_landmarks=20)], ids=str)
def test_files_and_pickles_keep_the_name(model, tmp_path):
    X, y = blobs(60, 3, 2.0)
    model.set_params(kernel="laplacian").fit(X, y)
    hullgap.save(model, tmp_path / "model")
    for back in (hullgap.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert back.kernel == "laplacian"
        assert_array_equal(scores_of(back, X), scores_of(model, X))


def test_what_has_no_such_kernel_refuses_it(tmp_path):
    model = hullgap.SVC(kernel="laplacian").fit(*blobs())
    with pytest.raises(hullgap.InputError, match="holds only"):
        hullgap.save(model, tmp_path / "model", format="libsvm")
    with pytest.raises(hullgap.InputError, match="no kernel like Laplacian"):
        model.to_sklearn()
    with pytest.raises(ValueError, match="'gamma'"):
        model.set_params(gamma=0).fit(*blobs())
    with pytest.raises(ValueError, match="laplacian"):
        model.set_params(kernel="laplace").fit(*blobs())


def test_a_column_that_swamps_the_scale_is_named():
    X, y = blobs(400, 4, 3.0)
    X[:, 2] = 1e5 * (np.arange(400) // 2 % 2)
    with pytest.warns(UserWarning, match="column 2"):
        hullgap.SVC(kernel="laplacian").fit(X, (y + (np.arange(400) % 4 == 1)) == 1)


@pytest.mark.parametrize(("far_rows", "has_sparse_tiles"), [(0, True), (40, True), (60, False)])
def test_dense_rows_of_mostly_zeros_get_sparse_tiles_unless_many_are_far(far_rows, has_sparse_tiles):
    random = np.random.default_rng(0)
    X = random.normal(size=(800, 50)) * (random.random((800, 50)) < 0.2)
    y = X[:, :10].sum(axis=1) > 0
    X[:far_rows, 20] += 1e7
    assert RowTransform.around(Laplacian(0.1), X).sparse == has_sparse_tiles
    ours, matrix = hullgap.SVC(kernel="laplacian", gamma=0.1, tol=1e-7).fit(X, y), laplacian_kernel(X, gamma=0.1)
    theirs = svm.SVC(kernel="precomputed", tol=1e-7).fit(matrix, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(matrix), atol=1e-5)
    assert ours.duality_gap_.max() < 1e-6
