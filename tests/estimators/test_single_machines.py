"""`SVR`, `NuSVR` and `OneClassSVM`: scikit-learn's numbers, and all that `SVC` adds to them."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import hullgap
from hullgap import SVR, NuSVR, OneClassSVM, kernels, verify
from tests.judging import DIRT, dirty_rows, judge_machine, judged_machine
from tests.known_fits import ripple
from tests.support import KERNELS, NAMED_KERNELS, assert_same_scores, dense, in_ball, in_domain, scores_of, wave

NAMES = ["SVR", "NuSVR", "OneClassSVM"]
MODELS = [SVR(C=3), NuSVR(nu=0.3), OneClassSVM(nu=0.2), SVR(kernel="linear"), OneClassSVM(kernel="poly", degree=2)]


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("kernel", NAMED_KERNELS)
@pytest.mark.parametrize("name", NAMES)
def test_scores_and_attributes_agree_with_scikit_learn(name, kernel, weighted):
    X, y = wave(120, 4)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if weighted else None
    X = kernels.Gaussian(0.3)(X) if kernel == "precomputed" else X
    options = NAMED_KERNELS[kernel] | {"tol": 1e-8}
    ours, theirs = (getattr(module, name)(**options).fit(X, y, sample_weight=weights) for module in (hullgap, svm))
    assert_allclose(scores_of(ours, X), scores_of(theirs, X), atol=2e-3)
    for attribute in ("support_", "n_support_", "support_vectors_", "shape_fit_", "fit_status_"):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute), attribute, strict=True)
    for attribute in ("intercept_", "offset_", "coef_", "n_features_in_"):
        assert hasattr(ours, attribute) == hasattr(theirs, attribute)
        if hasattr(theirs, attribute):
            assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=2e-3, strict=True)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=0.02, strict=True)
    assert type(ours.n_iter_) is int and ours.get_params().items() >= theirs.get_params().items()


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", NAMES)
def test_blocks_agree_with_scikit_learn_at_the_default_tolerance(name, sparse):
    X, y = wave(4200, 20)
    X = sp.csr_matrix(X * (X > 2)) if sparse else X
    ours, theirs = (getattr(module, name)().fit(X, y) for module in (hullgap, svm))
    assert_allclose(scores_of(ours, X[:300]), scores_of(theirs, X[:300]), atol=1e-2)
    assert sp.issparse(ours.dual_coef_) == sp.issparse(ours.support_vectors_) == sparse


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_every_kernel_is_solved(name, kernel):
    X, y = wave(80, 3)
    X = in_domain(kernel, in_ball(X))
    assert judged_machine(getattr(hullgap, name)(kernel=kernel), kernel, X, y, np.ones(80)) == "optimal"


@pytest.mark.parametrize("seed", range(60))
def test_random_fits_say_what_they_reached(seed):
    random = np.random.default_rng(seed)
    width = random.choice([1, 3, 12])
    X, _, weights = dirty_rows(random.choice(DIRT), random.choice([9, 60, 400, 1100]), width, random)
    unit = 10.0 ** random.integers(-6, 7)
    y = unit * (np.tanh(X[:, 0]) + random.standard_t(2, len(X)) / 5 + random.choice([0, 1e4]))
    kernel = [kernels.Linear(), kernels.Gaussian(0.5 / width), kernels.Laplacian(1 / width)][random.integers(3)]
    C, nu = unit * 10 ** random.uniform(-2, 2), random.uniform(0.05, 1)
    models = SVR(C=C, epsilon=unit * random.choice([0, 0.1])), NuSVR(C=C, nu=nu), OneClassSVM(nu=nu)
    model = models[seed % 3].set_params(kernel=kernel, max_iter=10**6)
    ending = judged_machine(model, kernel, X + 3, y, weights)
    # Far cells can swamp a plane's digits, or bring the origin into a reduced hull.
    assert ending == "optimal" or (isinstance(kernel, kernels.Linear) and np.abs(X).max() > 100)
    if isinstance(model, OneClassSVM) and ending == "optimal":
        assert weights @ (model.predict(X + 3) < 0) <= nu * weights.sum() * (1 + 1e-9)


def test_the_judge_catches_a_model_that_is_off():
    X, y = wave()
    model = SVR(gamma=1.0).fit(X, y)
    assert judge_machine(model, kernels.Gaussian(1.0), X, y + 0.1, np.ones(len(y)))[0] > 10 * model.duality_gap_[0]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_warm_start_is_quicker_and_no_other(model):
    X, y = wave(300, 3)
    warm = clone(model).set_params(warm_start=True, tol=1e-6)
    first_steps, expected = warm.fit(X, y).n_iter_, scores_of(warm, X)
    assert warm.fit(X, y).n_iter_ < first_steps
    assert_allclose(scores_of(warm.fit(X[:50], y[:50]).fit(X, y), X), expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("name", NAMES)
def test_with_no_time_there_is_still_a_model(name, ticking_clock):
    ticking_clock(1e-6)
    X, y = wave(9000, 5)
    with pytest.warns(ConvergenceWarning, match="Raise max_time"):
        model = getattr(hullgap, name)(max_time=1e-9, gamma=3.0).fit(X, y)
    assert model.fit_status_ == 1 and np.isfinite(scores_of(model, X)).all()


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_explanation_gives_the_scores(model):
    X, y = wave(80, 2)
    explanation = hullgap.explain(model := clone(model).fit(X, y), max_degree=12)
    errors = np.abs(explanation.decision_function(X) - scores_of(model, X))
    assert (errors <= explanation.error_bound(X) + 1e-8).all() and "against" not in repr(explanation)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_pickle_keeps_the_scores(model):
    X, y = wave()
    model = clone(model).fit(X, y)
    assert_array_equal(scores_of(pickle.loads(pickle.dumps(model)), X), scores_of(model, X))


@pytest.mark.parametrize("model", [*MODELS, SVR(C=np.inf, gamma=30.0)], ids=str)
def test_a_certificate_brackets_the_optimum(model):
    (X, y), weights = wave(60, 2), np.arange(60) % 3
    proof = clone(model).fit(X, y, weights).certify(X, y, weights)
    exact = clone(model).set_params(tol=1e-7).fit(X, y, weights).certify(X, y, weights)
    (pair,), (best,) = verify(proof, X, y).pairs, verify(exact, X, y).pairs
    assert pair.lower <= best.upper and best.lower <= pair.upper
    assert proof["claims"][0]["gap"] < 10 * model.tol and exact["claims"][0]["gap"] < 1e-5
    assert not verify(proof, X + 1e-9, y) and bool(verify(proof, X, y + 1e-9)) == isinstance(model, OneClassSVM)


def test_a_certificate_holds_scikit_learns_objective():
    X, y = wave()
    (pair,) = verify(SVR(kernel="linear", C=2).fit(X, y).certify(X, y), X, y).pairs
    theirs = svm.SVR(kernel="linear", C=2, tol=1e-10).fit(X, y)
    objective = np.square(theirs.coef_).sum() / 2 + 2 * np.maximum(np.abs(y - theirs.predict(X)) - 0.1, 0).sum()
    assert pair.lower <= objective <= pair.upper * (1 + 1e-6)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_certificate_with_a_changed_number_is_refused(model):
    X, y = wave()
    proof = clone(model).set_params(tol=1e-6).fit(X, y).certify(X, y)
    machine = proof["claims"][0]["machine"]
    width = machine["upper"] - machine["lower"]
    changes = {
        "lower": machine["upper"] + width,
        "upper": machine["lower"] - width,
        "intercept": 2 * machine["intercept"] + 1,
    }
    changes |= {name: machine[name] * 0.5 for name in ("C", "nu", "epsilon") if name in machine}
    changes |= {"coefficients": [2 * value for value in machine["coefficients"]], "kind": "svc", "more": 1}
    for name, value in changes.items():
        forged = copy.deepcopy(dict(proof))
        forged["claims"][0]["machine"][name] = value
        assert not verify(forged, X, y), name
    assert not verify(proof | {"claims": [proof["claims"][0] | {"gap": 0.0}]}, X, y)
    assert not verify(proof | {"claims": proof["claims"] * 2}, X, y)


def test_a_hard_tube_holds_every_target():
    X, y = wave(40, 2)
    model = SVR(C=np.inf, gamma=5.0, tol=1e-6).fit(X, y)
    assert np.abs(model.predict(X) - y).max() == pytest.approx(0.1, abs=1e-5)
    with pytest.raises(hullgap.InputError, match="copies of row 0 have targets 1 apart"):
        model.fit(np.vstack([X, X[:1]]), np.r_[y, y[0] + 1])


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "LinearSVR"])
@pytest.mark.parametrize(
    ("y", "words"),
    [([0, np.nan, 1], "NaN.*row 1"), ([0, None, 1], "NaN"), (["a", "b", "c"], "classifier"), ([0, 1e200, 1], "Scale")],
)
def test_bad_targets_are_named_and_leave_the_model_whole(name, y, words):
    X, good = wave()
    model = getattr(hullgap, name)().fit(X, good)
    before = model.predict(X)
    with pytest.raises(hullgap.InputError, match=words):
        model.fit(np.eye(3), y)
    assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    "model", [SVR(epsilon=-1), SVR(C=0), NuSVR(nu=0), NuSVR(C=np.inf), OneClassSVM(nu=1.1), SVR(device="gpu")], ids=str
)
def test_bad_parameters_are_named(model):
    with pytest.raises(ValueError, match=f"'{repr(model).partition('(')[2].partition('=')[0]}'"):
        model.fit(*wave())


def test_wide_sparse_rows_keep_their_width():
    X, y = wave(50, 3)
    wide = sp.hstack([sp.csr_array(X), sp.csr_array((50, 10**7))], format="csr")
    model = SVR(kernel="linear", tol=1e-8).fit(wide, y)
    assert model.coef_.shape == (1, 10**7 + 3)
    assert_allclose(dense(model.coef_[:, :3]), SVR(kernel="linear", tol=1e-8).fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM"])
def test_weights_equal_repetition(name):
    (X, y), counts = ripple(), 1 + np.arange(60) % 3
    weighted = getattr(hullgap, name)(gamma=1.0).fit(X, y, sample_weight=counts)
    repeated = getattr(hullgap, name)(gamma=1.0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_scores(scores_of(weighted, X), scores_of(repeated, X))


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "OneClassSVM"])
def test_support_indexes_the_original_rows_with_zero_weights(name):
    X, y = ripple()
    model = getattr(hullgap, name)(gamma=1.0).fit(X, y, sample_weight=1.0 * (np.arange(60) >= 10))
    assert_allclose(X[model.support_], model.support_vectors_)
