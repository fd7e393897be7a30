import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold

from hullgap import SVCCV, kernels
from tests.support import blobs

CS, GAMMAS = [10, 0.1, 1], [0.05, 0.5]


@pytest.mark.parametrize(
    ("classes", "options", "groups"),
    [
        (2, {}, None),
        (3, {"scoring": "f1_macro", "cv": 3}, None),
        (2, {"scoring": "roc_auc", "cv": GroupKFold(3)}, np.arange(300) // 25),
        (2, {"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"}, None),
    ],
)
def test_results_are_those_of_a_grid_search(classes, options, groups):
    X, y = blobs(300, 4, 1.5, classes)
    ours = SVCCV(Cs=CS, gammas=GAMMAS, tol=1e-6, **options).fit(X, y, groups=groups)
    theirs = GridSearchCV(svm.SVC(tol=1e-6), {"C": CS, "gamma": GAMMAS}, **options).fit(X, y, groups=groups)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, expected in theirs.cv_results_.items():
        if "_test_" in key or key.startswith("param_"):
            assert_allclose(ours.cv_results_[key], expected, atol=1e-9, err_msg=key)
    assert (ours.best_params_, ours.best_index_, ours.n_splits_) == (
        theirs.best_params_,
        theirs.best_index_,
        theirs.n_splits_,
    )
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize("kernel", ["linear", "poly", kernels.Laplacian(), kernels.BSpline()], ids=str)
def test_other_kernels_sparse_rows_and_weights(kernel):
    X, y = blobs(120, 3, 4.0)
    search = clone(SVCCV(kernel=kernel, Cs=[1, 10], cv=3, probability=True)).fit(sp.csr_array(X), y, 1 + y)
    assert search.best_score_ > 0.85 and search.predict_proba(X).shape == (120, 2)


def test_without_a_refit_there_is_no_model():
    search = SVCCV(Cs=[1], gammas=["scale"], refit=False).fit(*blobs())
    assert search.best_params_ == {"C": 1, "gamma": "scale"} and not hasattr(search, "predict")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"Cs": []}, "'Cs'"),
        ({"Cs": [-1]}, "'Cs'"),
        ({"kernel": "linear", "gammas": [1]}, "no gamma"),
        ({"verbose": -1}, "verbose"),
    ],
)
def test_bad_grids_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        SVCCV(**options).fit(*blobs())
