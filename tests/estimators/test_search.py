"""`SVCCV` and `SVRCV` on a whole grid. tests/tuning/test_walk.py has those that choose their own candidates."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ParameterGrid, StratifiedKFold, cross_val_score

from hullgap import SVC, SVCCV, SVR, SVRCV, kernels
from hullgap.tuning.lattice import SMALL_TABLE
from tests.support import blobs, wave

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


@pytest.mark.parametrize(("rows", "candidates"), [(SMALL_TABLE, 25), (SMALL_TABLE + 1, None)])
def test_a_small_table_gets_the_whole_grid(rows, candidates):
    X, y = blobs(rows, 2, 5.0)
    results = SVCCV(cv=2, refit=False).fit(X, y).cv_results_
    assert results["took_lead"].any() == (results["folds_tried"].min() == 1) == (candidates is None)
    if candidates:
        grid = {"C": [0.1, 1, 10, 100, 1000], "gamma": 4.0 ** np.arange(-2, 3) / (2 * X.var())}
        assert results["params"] == list(map(pytest.approx, ParameterGrid(grid)))


@pytest.mark.parametrize("fault", ["a large mean", "a far cell"])
def test_the_grid_reaches_the_gamma_that_suits_the_rows(fault):
    X, y = blobs(300, 3, 3.0)
    X[slice(None) if fault == "a large mean" else 5, 1] += 1e6
    assert SVCCV(Cs=[1], cv=2).fit(X, y).best_score_ > 0.9


@pytest.mark.parametrize(
    "options", [{"Cs": [1]}, {"gammas": [1]}, {"scoring": ["accuracy", "f1"]}, {"scoring": lambda *_: {"a": 1, "b": 2}}]
)
def test_a_list_or_the_lack_of_one_deciding_score_means_every_fold(options):
    results = SVCCV(cv=2, refit=False, **options).fit(*blobs(SMALL_TABLE + 1, 2, 5.0)).cv_results_
    assert len(results["params"]) == (25 if "scoring" in options else 5)
    assert np.isfinite([column for key, column in results.items() if key.startswith("split")]).all()


def test_a_list_of_kernels_may_mix_names_objects_and_those_without_a_gamma():
    X, y = blobs(120, 3, 2.0)
    listed = ["linear", "laplacian", kernels.Gaussian()]
    search = clone(SVCCV(kernel=listed, Cs=[1, 10], gammas=[0.1, 0.4], cv=3)).fit(X, y)
    results = search.cv_results_
    assert [len(point) for point in results["params"]] == [2] * 2 + [3] * 8
    assert results["param_gamma"].tolist() == [None] * 2 + [0.1, 0.4] * 4 and "param_kernel__gamma" not in results
    for point, score in zip(results["params"], results["mean_test_score"], strict=True):
        kernel = point["kernel"] if isinstance(point["kernel"], str) else "rbf"
        assert score == pytest.approx(cross_val_score(SVC(**point | {"kernel": kernel}), X, y, cv=3).mean())
    assert search.best_params_ == results["params"][search.best_index_]


def test_the_default_gammas_suit_each_kernel():
    X, y = blobs(60, 3, 2.0)
    results = SVCCV(kernel=("rbf", "laplacian"), Cs=[1], cv=2).fit(100 * X, y).cv_results_
    middles = [SVC(kernel=kernel).fit(100 * X, y)._gamma for kernel in ("rbf", "laplacian")]
    assert_allclose(results["param_gamma"][[2, 7]], middles)


def test_a_regressions_results_are_those_of_a_grid_search():
    X, y = wave(120, 2)
    ours = SVRCV(Cs=CS, gammas=GAMMAS, epsilon=[0.05, 0.3], tol=1e-7).fit(X, y)
    theirs = GridSearchCV(svm.SVR(tol=1e-7), {"C": CS, "gamma": GAMMAS, "epsilon": [0.05, 0.3]}).fit(X, y)
    scores = dict(zip(map(str, theirs.cv_results_["params"]), theirs.cv_results_["mean_test_score"], strict=True))
    assert_allclose(
        ours.cv_results_["mean_test_score"], [scores[str(p)] for p in ours.cv_results_["params"]], atol=1e-5
    )
    assert ours.best_params_ == theirs.best_params_ and ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize("rows", [100, SMALL_TABLE + 100])
@pytest.mark.parametrize(("unit", "offset"), [(1e6, 1e9), (1e-6, 0)])
def test_a_regression_ignores_the_units_of_its_targets(rows, unit, offset):
    X, y = wave(rows, 2)
    plain, scaled = (SVRCV(cv=2).fit(X, targets) for targets in (y, unit * y + offset))
    assert scaled.best_score_ == pytest.approx(plain.best_score_, abs=1e-3) and plain.best_score_ > 0.8
    for name in ("C", "epsilon"):
        assert scaled.best_params_[name] == pytest.approx(unit * plain.best_params_[name], rel=1e-5)
    assert_allclose(SVR(**scaled.best_params_).fit(X, unit * y + offset).predict(X), scaled.predict(X))


def test_a_code_among_the_targets_does_not_widen_the_tube():
    X, y = wave(200, 2)
    search = SVRCV(cv=2, scoring="neg_median_absolute_error").fit(X, np.where(np.arange(200) == 7, 999_999, y))
    assert r2_score(y, search.predict(X)) > 0.8


def test_constant_targets_give_that_constant():
    X, _ = wave(40, 2)
    assert_allclose(SVRCV(cv=2).fit(X, np.full(40, 3.0)).predict(X), 3.0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kernel": []}, "'kernel'"),
        ({"kernel": ["rbf", "laplace"]}, "laplacian"),
        ({"kernel": ["rbf", "precomputed"]}, r"GridSearchCV\(hullgap.SVR"),
        ({"kernel": ["linear"], "gammas": [1]}, "no gamma"),
        ({"kernel": ["rbf", "laplacian"], "gammas": [0]}, "'gamma'"),
        ({"epsilon": -1}, "'epsilon'"),
        ({"epsilon": []}, "'epsilon'"),
        ({"epsilon": [0.1, "a"]}, "'epsilon'"),
    ],
)
def test_bad_kernels_and_tubes_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        SVRCV(**options).fit(*wave())


@pytest.mark.parametrize("search", [SVCCV, SVRCV])
@pytest.mark.parametrize("by", ["copies", "groups"])
def test_a_search_does_not_score_by_remembering_rows(search, by):
    random = np.random.default_rng(0)
    subjects = random.permutation(np.arange(120).repeat(2))
    X, y = random.normal(size=(120, 6))[subjects], random.integers(2, size=120)[subjects]
    X += (by == "groups") * 1e-6 * random.normal(size=X.shape)
    fitted = search(Cs=[10], gammas=[3]).fit(X, y, groups=subjects if by == "groups" else None)
    assert fitted.best_score_ < 0.65 < search(Cs=[10], gammas=[3], cv=KFold(5)).fit(X, y).best_score_
    assert fitted.cv == 5


@pytest.mark.parametrize("repeats", ["few", "coarse", "mixed"])
def test_other_repeated_rows_keep_scikit_learns_folds(repeats):
    random = np.random.default_rng(0)
    X = random.integers(3, size=(200, 3)) * 1.0 if repeats == "coarse" else random.normal(size=(200, 6))
    y = X[:, 0] > 0.5
    count = {"few": 3, "coarse": 0, "mixed": 40}[repeats]
    X, y = np.vstack([X, X[:count]]), np.r_[y, y[:count] ^ (np.arange(count) % 4 == 3)]
    ours, plain = (SVCCV(Cs=[10], gammas=[3], cv=cv).fit(X, y) for cv in (5, StratifiedKFold(5)))
    assert ours.best_score_ == plain.best_score_


def test_a_class_of_a_few_rows_does_not_let_copies_part():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 6)), np.r_[2, random.integers(2, size=99)]
    with pytest.warns(UserWarning, match="least populated class"):
        assert SVCCV(Cs=[10], gammas=[3]).fit(np.vstack([X, X]), np.r_[y, y]).best_score_ < 0.65
