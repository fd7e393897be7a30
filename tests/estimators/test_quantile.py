"""`QuantileSVR`, against a conic solver, scikit-learn's linear programme, and the shares of new rows."""

import pickle
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

import hullgap
from hullgap import QuantileSVR, kernels
from hullgap.solvers.settings import Method
from tests.judging import forcing
from tests.support import conic_minimum, dense, wave

TOO_CLOSELY = "ignore:The model follows its training rows too closely"


def objective(model, K, y, weights):
    dual = np.zeros(len(y))
    dual[model.support_] = dense(model.dual_coef_)[0]
    residuals = y - K @ dual - model.intercept_[0]
    losses = np.maximum(model.quantile * residuals, (model.quantile - 1) * residuals)
    return dual @ K @ dual / 2 + model.C * weights @ losses


def least_objective(K, y, caps, quantile):
    """The value of the dual programme, which has one variable for each row."""
    eye = np.eye(len(y))
    limits = np.r_[quantile * caps, (1 - quantile) * caps]
    dual = conic_minimum(K, -y, np.ones((1, len(y))), [0.0], np.vstack([eye, -eye]), limits)
    return y @ dual - dual @ K @ dual / 2


def fanning(count, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(0, 3, (count, 1))
    return X, np.sin(2 * X[:, 0]) + 0.2 * X[:, 0] * random.normal(size=count)


@pytest.mark.parametrize("quantile", [0.03, 0.5, 0.8])
@pytest.mark.parametrize(
    ("kernel", "method"),
    [
        *((kernels.Gaussian(0.5), method) for method in (Method.SMO, Method.BLOCKS, Method.INTERIOR_IN_KERNEL)),
        (kernels.Laplacian(0.5), None),
        (kernels.Linear(), Method.INTERIOR_IN_FEATURES),
        (kernels.Polynomial(2, gamma=0.3), None),
    ],
    ids=str,
)
@pytest.mark.filterwarnings(TOO_CLOSELY)
def test_the_objective_is_a_conic_solvers_within_the_stated_gap(kernel, method, quantile):
    X, y = wave(70, 2)
    X, y, weights = np.vstack([X, X[:20]]), np.r_[y, y[:20]], np.random.default_rng(1).uniform(0.2, 3, 90)
    with forcing(method):
        model = QuantileSVR(quantile, C=4, kernel=kernel, tol=1e-5).fit(X, y, weights)
    found, least = objective(model, kernel(X), y, weights), least_objective(kernel(X), y, 4 * weights, quantile)
    assert -1e-8 < (found - least) / found <= model.duality_gap_[0] + 1e-8 <= 1e-4
    caps, dual = 4 * weights[model.support_] * (1 + 1e-12), model.dual_coef_[0]
    assert (dual <= quantile * caps).all() and (-dual <= (1 - quantile) * caps).all()  # also among identical rows


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings(TOO_CLOSELY)
def test_at_most_its_share_of_the_weight_lies_on_either_side(seed):
    random = np.random.default_rng(seed)
    count, quantile = random.integers(3, 200), random.uniform(0.02, 0.98)
    X, weights = random.normal(size=(count, 3)).round(seed % 3), random.integers(1, 5, count)
    y = 1e6 * (seed % 2) + X[:, 0] + random.standard_cauchy(count)
    residuals = y - QuantileSVR(quantile, C=10 ** random.uniform(0, 2), tol=1e-6).fit(X, y, weights).predict(X)
    assert np.average(residuals < -1e-4, weights=weights) <= quantile
    assert np.average(residuals > 1e-4, weights=weights) <= 1 - quantile


def test_two_quantiles_cover_their_share_of_new_rows_wherever_those_lie():
    (X, y), (new_X, new_y) = fanning(3000, 0), fanning(6000, 1)
    low, high = (QuantileSVR(quantile, C=3).fit(X, y).predict(new_X) for quantile in (0.1, 0.9))
    assert (new_y < low).mean() == pytest.approx(0.1, abs=0.02) == (new_y > high).mean()
    for part in (new_X[:, 0] < 1, new_X[:, 0] > 2):  # whose noise differs fivefold
        assert ((low <= new_y) & (new_y <= high))[part].mean() == pytest.approx(0.8, abs=0.04)


def test_with_hardly_any_penalty_a_linear_model_is_that_of_the_linear_programme():
    X, y = wave(201, 2)
    ours, theirs = QuantileSVR(0.8, C=1e5, kernel="linear", tol=1e-8), QuantileRegressor(quantile=0.8, alpha=0)
    assert_allclose(ours.fit(X, y).predict(X), theirs.fit(X, y).predict(X), atol=1e-4)


@pytest.mark.filterwarnings(TOO_CLOSELY)
def test_weights_are_copies_and_sparse_rows_are_dense_ones():
    (X, y), weights = wave(61, 2), np.arange(61) % 3 + 1
    expected = QuantileSVR(0.3, gamma=1, tol=1e-8).fit(X.repeat(weights, axis=0), y.repeat(weights)).predict(X)
    assert_allclose(
        QuantileSVR(0.3, gamma=1, tol=1e-8).fit(sp.csr_array(X), y, weights).predict(X), expected, atol=1e-6
    )


def test_a_search_goes_by_the_pinball_loss():
    X, y = fanning(400, 0)
    search = hullgap.GridSearchCV(QuantileSVR(0.9), {"C": [0.03, 1], "gamma": [1, 1000]}, cv=3).fit(X, y)
    assert search.best_params_ == {"C": 1, "gamma": 1}
    losses = (mean_pinball_loss(y, each, alpha=0.9) for each in (search.predict(X), 0 * y + np.quantile(y, 0.9)))
    assert search.score(X, y) == pytest.approx(1 - next(losses) / next(losses), abs=1e-3)


def test_where_the_intercept_is_not_unique_a_search_has_that_of_a_plain_fit():
    options = {"cv": [(np.arange(10), np.arange(10))], "scoring": lambda model, X, y: model.intercept_[0]}
    for seed in range(20):
        X, y = fanning(10, seed)
        found = [
            search(QuantileSVR(0.3), {"C": [0.11, 0.3, 0.7]}, refit=False, **options).fit(X, y).cv_results_
            for search in (hullgap.GridSearchCV, model_selection.GridSearchCV)
        ]
        assert_allclose(found[0]["mean_test_score"], found[1]["mean_test_score"], atol=5e-3, err_msg=str(seed))


def test_it_is_stored_converted_and_started_from_like_any_regressor(tmp_path):
    X, y = fanning(300, 0)
    model = QuantileSVR(0.2, warm_start=True).fit(X, y)
    hullgap.save(model, tmp_path / "model")
    for other in (hullgap.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(other) is QuantileSVR and other.quantile == 0.2
        assert_array_equal(other.predict(X), model.predict(X))
    assert_allclose(model.to_sklearn().predict(X), model.predict(X), atol=1e-9)
    cold_steps = model.n_iter_
    assert model.fit(X, y).n_iter_ < cold_steps / 10
    with pytest.raises(hullgap.InputError, match="duality_gap_"):
        model.certify(X, y)


def test_constant_targets_give_that_constant():
    assert_array_equal(QuantileSVR(0.9).fit(wave()[0], np.full(60, 7.5)).predict([[0.0]]), [7.5])


@pytest.mark.parametrize("options", [{"quantile": value} for value in (0, 1, 95, "top", [0.1, 0.9])] + [{"C": np.inf}])
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=f"'{next(iter(options))}' parameter"):
        QuantileSVR(**options).fit(*wave())


@pytest.mark.parametrize(("quantile", "side"), [(0.05, "below"), (0.9, "above")])
def test_a_C_too_large_for_the_targets_is_named_with_the_share_that_new_rows_would_show(quantile, side):
    X, y = np.random.default_rng(0).normal(size=(2, 5000, 5))
    y = 0.01 * y[:, 0]
    with pytest.warns(UserWarning, match=f"of them lie {side} it, in place of .*Lower C") as said:
        model = QuantileSVR(quantile).fit(X[:500], y[:500])
    share_below = (y[500:] < model.predict(X[500:])).mean()
    stated = int(str(said[0].message).split("in turn, ")[1].split("%")[0]) / 100
    assert stated == pytest.approx(share_below if side == "below" else 1 - share_below, abs=0.04)
    with warnings.catch_warnings(action="error"):
        cured = QuantileSVR(quantile, C=0.003).fit(X[:500], y[:500])
    assert (y[500:] < cured.predict(X[500:])).mean() == pytest.approx(quantile, abs=0.03)


def test_targets_that_are_mostly_zero_have_a_low_quantile_of_about_zero_and_no_warning():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(1000, 3)), random.exponential(size=1000) * (random.random(1000) < 0.15)
    assert np.abs(QuantileSVR(0.05).fit(X, y).predict(X + 0.1)).max() < 0.02


def test_the_advice_to_standardise_the_targets_names_the_scorer_that_keeps_the_quantile():
    X, y = fanning(300, 0)
    with pytest.warns(UserWarning, match=r"TransformedTargetRegressor.*d2_pinball_score, alpha=0.9\)"):
        QuantileSVR(0.9).fit(X, 1e4 * y)


def test_the_command_line_and_the_picture_go_by_the_quantile(cli):
    X, y = fanning(400, 0)
    hullgap.save(model := QuantileSVR(0.9).fit(X, y), "model")
    np.savez("rows.npz", X=X, y=y)
    figures = cli("predict", "model", "rows.npz", "--json").json
    assert "r2" not in figures and figures["share_below"] == (y < model.predict(X)).mean()
    assert figures["pinball_loss"] == pytest.approx(mean_pinball_loss(y, model.predict(X), alpha=0.9))
    said = cli("predict", "model", "rows.npz", "-o", "out.csv")
    assert "lie below the 0.9 quantile" in said.out + said.err
    ax = hullgap.plot.tube(model, X, y)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["prediction", "below", "above"]
