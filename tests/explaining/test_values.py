"""`explain_rows`, held to the sum over all subsets of the columns, through the model's own methods."""

import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import compose, decomposition, impute, preprocessing, svm
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

import hullgap
from hullgap import SVC, SVR, InputError, explain_rows, kernels
from hullgap.models import shapley
from hullgap.native import shapley as loops
from tests.support import blobs

pytestmark = pytest.mark.filterwarnings(
    "ignore:The .* landmarks miss",
    "ignore:predict counts",
    "ignore:The intercept",
    "ignore:The model has learned little",
)

MODELS = [
    *(SVC(kernel=name) for name in ("rbf", "laplacian", "linear", "poly")),
    SVC(kernel="poly", degree=shapley.MAX_DEGREE, coef0=1, gamma=0.05),
    SVC(kernel="poly", degree=2, coef0=-1),
    SVC(kernel=kernels.Series([1, 0.5, 0, 0.01])),
    SVC(kernel=kernels.Exponential(0.1)),
    SVC(kernel=kernels.BSpline(3, width=2)),
    SVC(kernel=kernels.Dirichlet(1), C=0.01),
    SVC(kernel=kernels.Periodic(7)),
    make_pipeline(preprocessing.FunctionTransformer(np.abs), SVC(kernel="chi2")),
    SVC(gamma=1e-4, C=100),
    SVC(gamma=30),
    SVC(break_ties=True),
    hullgap.NuSVC(nu=0.3),
    SVR(),
    SVR(kernel="linear"),
    hullgap.NuSVR(kernel="laplacian"),
    hullgap.QuantileSVR(quantile=0.8),
    hullgap.OneClassSVM(),
    hullgap.OneClassSVM(kernel="poly", coef0=1),
    hullgap.LinearSVC(),
    hullgap.LinearSVC(multi_class="crammer_singer", fit_intercept=False),
    hullgap.LinearSVR(),
    hullgap.HullClassifier(nu=0.98, norm=1),
    hullgap.LandmarkSVC(n_landmarks=12),
    hullgap.LandmarkSVC(n_landmarks=30, kernel="poly", degree=2),
    hullgap.LandmarkSVR(n_landmarks=12),
    hullgap.SVCCV(Cs=[1, 10], gammas=[0.1], cv=2),
    hullgap.GridSearchCV(make_pipeline(preprocessing.StandardScaler(), SVC()), {"svc__C": [1, 3]}, cv=2),
    make_pipeline(preprocessing.MinMaxScaler(), hullgap.SVRCV(Cs=[1], gammas=[0.1, 1], cv=2)),
    compose.TransformedTargetRegressor(SVR(), transformer=preprocessing.StandardScaler()),
]


def score_function(model, classes):
    """The score of those two classes, from the model's public methods alone."""
    if not is_classifier(model):
        return model.predict if is_regressor(model) else model.decision_function
    if len(model.classes_) == 2:
        return model.decision_function
    first, second = np.searchsorted(model.classes_, classes)
    if isinstance(model, hullgap.LinearSVC):
        return lambda X: model.decision_function(X) @ (np.eye(len(model.classes_))[[first, second]].T @ [1, -1])
    best = getattr(model, "best_estimator_", model)
    (best[-1] if hasattr(best, "steps") else best).decision_function_shape = "ovo"
    pair = list(zip(*np.triu_indices(len(model.classes_), 1), strict=True)).index(tuple(sorted([first, second])))
    return lambda X: np.sign(second - first) * best.decision_function(X)[:, pair]


def by_all_subsets(score, row, background):
    """The base value and the Shapley values of a frame's only row."""
    width = row.shape[1]
    known = (np.arange(2**width)[:, None] >> np.arange(width) & 1).astype(bool)
    both = pd.concat([row, background], ignore_index=True)
    sources = np.where(known[:, None], 0, 1 + np.arange(len(background))[:, None]).reshape(-1, width)
    hybrids = pd.DataFrame({name: both[name].iloc[sources[:, j]].to_numpy() for j, name in enumerate(row)})
    worth = score(hybrids).reshape(2**width, -1).mean(axis=1)
    values = np.zeros(width)
    for subset, j in zip(*np.nonzero(~known), strict=True):
        values[j] += (worth[subset + 2**j] - worth[subset]) / width / math.comb(width - 1, known[subset].sum())
    return worth[0], values


def assert_exact(model, X, background):
    result = explain_rows(model, X, background)
    for row in range(len(X)):
        score = score_function(model, None if result.classes is None else result.classes[row])
        base, values = by_all_subsets(score, X.iloc[[row]], background)
        assert_allclose(result.values[row], values, rtol=0, atol=1e-9)
        assert_allclose([result.base_values[row], result.scores[row]], [base, base + values.sum()], rtol=0, atol=1e-9)
    return result


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("model", MODELS, ids=lambda model: " ".join(str(model).split())[:60])
def test_values_are_the_sum_over_all_subsets(model, seed):
    random = np.random.default_rng([seed, len(str(model))])
    width, classes = (8, int(random.integers(1, 8)))[seed % 2], (2, 3, 4, 2)[seed]
    X, y = blobs(60, width, 1.0, classes)
    X = np.where(random.random(X.shape) < 0.3, 0, X)  # so that some cells equal the background's
    X, y = pd.DataFrame(X, columns=list("abcdefgh"[:width])), 5 + np.sin(X[:, 0]) + y if is_regressor(model) else y
    model = clone(model).fit(X, y)
    predicted = model.predict(X[:3])
    result = assert_exact(model, X[:3], X[40 : 41 + 2 * seed])
    if is_classifier(model) and classes > 2:
        assert_array_equal(result.classes[:, 0], predicted)
        assert (result.classes[:, 0] != result.classes[:, 1]).all()


def test_the_runner_up_has_the_second_score():
    X, y = blobs(120, 3, 1.0, 5)
    for model in SVC(break_ties=True).fit(X, y), hullgap.LinearSVC().fit(X, y):
        assert_array_equal(explain_rows(model, X).classes, np.argsort(-model.decision_function(X), axis=1)[:, :2])


@pytest.mark.parametrize("gamma", [1e-3, "scale", 0.3])
def test_fewer_nodes_than_are_exact_reach_rounding(gamma, monkeypatch):
    X, y = blobs(100, 120)
    model = SVC(gamma=gamma).fit(X, y)
    X = np.vstack([X[:3] + 0.1, X[3:6]])
    quick = explain_rows(model, X[:3], X[3:]).values
    rule = loops._rule
    monkeypatch.setattr(loops, "_rule", lambda count: (*rule(count)[:2], -1.0))
    assert_allclose(quick, explain_rows(model, X[:3], X[3:]).values, rtol=0, atol=1e-14)


@pytest.mark.parametrize("nodes", [8, 12, 20, 40])
def test_a_rule_reaches_rounding_on_the_steepest_integrand(nodes):
    count = 4000
    change = loops.reach_of(nodes) / count
    places, weights, _ = loops._rule(nodes)
    integral = -np.expm1((count + 1) * np.log1p(-change)) / (count + 1) / change
    assert abs(weights @ np.exp(count * np.log1p(-change * places)) - integral) < 1e-14


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("far", [1e3, 1e200])
def test_far_rows_get_finite_values_that_sum_to_the_score(kernel, far):
    X, y = blobs(80, 4)
    X = pd.DataFrame(X, columns=list("abcd"))
    model = SVC(kernel=kernel).fit(X, y)
    rows = X[:2] + np.array([[far, 0, 0, 0], [far, -far, far, far]])
    assert_exact(model, rows, X[10:14])
    assert_exact(model, X[:1], pd.concat([rows, X[5:7]]))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "poly"])
def test_sparse_rows_and_any_resources_give_the_same(kernel):
    X = sp.random(300, 400, 0.02, "csr", random_state=0)
    y = np.arange(300) % 3
    model = SVC(kernel=kernel, coef0=1).fit(X, y)
    expected = explain_rows(model, X[:6].toarray(), X[50:70].toarray()).values
    assert_allclose(explain_rows(model, X[:6], X[50:70]).values, expected, atol=1e-12)
    assert_allclose(explain_rows(clone_with(model, cache_size=0.01), X[:6], X[50:70]).values, expected, atol=1e-12)
    one, two = (explain_rows(clone_with(model, n_threads=count), X[:6], X[50:70]).values for count in (1, 2))
    assert_array_equal(one, two)


def clone_with(model, **options):
    return pickle.loads(pickle.dumps(model)).set_params(**options)


def people(count=90):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": np.where(random.random(count) < 0.1, np.nan, random.integers(18, 80, count)),
            "town": random.choice(["Oslo", "Rome", "Bern"], count),
            "income": random.lognormal(10, 1, count),
            "smokes": random.choice(["yes", "no"], count),
        }
    )
    X.loc[count - 1, "town"] = "Riga"
    return X, np.where((X.age > 50) ^ (X.town == "Oslo"), "ill", "well")


def by_column():
    numbers = make_pipeline(impute.SimpleImputer(add_indicator=True), preprocessing.RobustScaler())
    return compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["town", "smokes"]),
        (numbers, ["age"]),
        (preprocessing.FunctionTransformer(np.log), ["income"]),
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(
    "steps",
    [
        [hullgap.TableEncoder()],
        [by_column()],
        [by_column().set_params(sparse_threshold=1), "passthrough", SelectKBest(k=5)],
        [by_column().set_output(transform="default"), preprocessing.SplineTransformer(n_knots=2, degree=2)],
    ],
    ids=["encoder", "by column", "selected", "splines"],
)
def test_a_pipeline_is_explained_in_the_users_columns(steps, kernel):
    X, y = people()
    model = clone(make_pipeline(*steps, SVC(kernel=kernel))).fit(X, y)
    result = assert_exact(model, X[-3:], X[:12])
    assert result.feature_names == list(X) and result.data[2, 1] == "Riga"
    assert_array_equal(explain_rows(model, X[-3:], X[:12][X.columns[::-1]]).values, result.values)


def test_a_sparse_pipeline_gives_what_its_last_step_does():
    X, y = sp.random(60, 50, 0.1, "csr", random_state=0), np.arange(60) % 2
    model = make_pipeline(preprocessing.MaxAbsScaler(), hullgap.LinearSVC()).fit(X, y)
    assert_allclose(explain_rows(model, X).values, explain_rows(model[-1], model[0].transform(X)).values)


@pytest.mark.parametrize(
    "step",
    [decomposition.PCA(), preprocessing.Normalizer(), preprocessing.PolynomialFeatures(), impute.KNNImputer()],
    ids=str,
)
def test_steps_that_mix_columns_are_refused(step):
    X, y = blobs(60, 5)
    if isinstance(step, impute.KNNImputer):
        X[::4, 1] = np.nan
    with pytest.raises(InputError, match=rf"step {type(step).__name__} mixes the columns.*model\[-1\].*shap"):
        explain_rows(
            make_pipeline(preprocessing.StandardScaler(), step, preprocessing.MinMaxScaler(), SVC()).fit(X, y), X
        )


@pytest.mark.parametrize(
    "kernel", ["sigmoid", "precomputed", np.inner, kernels.Vovk(), kernels.Polynomial(shapley.MAX_DEGREE + 1)], ids=str
)
def test_a_kernel_with_no_such_form_is_refused(kernel):
    X, y = blobs(20, 20)
    X = X @ X.T / 1000
    with pytest.raises(InputError, match=r"no exact contributions.*shap.KernelExplainer"):
        explain_rows(SVC(kernel=kernel).fit(X, y), X)


def test_bad_input_is_named():
    X, y = blobs(40, 3)
    model, frame = SVC().fit(X, y), pd.DataFrame(X, columns=list("abc"))
    scaled = make_pipeline(preprocessing.StandardScaler(), SVC()).fit(frame, y)
    texts = ["a cat", "a dog"] * 6
    for arguments, message in [
        ((model, X[:9]), "only 9: too few for a background.*background="),
        ((model, X[:, :2]), "has 2 features"),
        ((model, X, X[:, :2]), "has 2 features"),
        ((model, X, X[:0]), "0 sample"),
        ((model, X * np.nan), "NaN"),
        ((SVC().fit(frame, y), frame.rename(columns={"a": "z"})), "feature names"),
        ((scaled, frame, frame[["a", "b"]]), "lacks the column 'c'"),
        ((scaled, frame, X), "both be frames"),
        ((scaled, frame.iloc[0], frame), r"X\[:1\]"),
        ((svm.SVC().fit(X, y), X), "from_sklearn"),
        (
            (make_pipeline(TfidfVectorizer(), SVC()).fit(texts, y[:12]), texts),
            r"texts, which have no columns.*model\[-1\]",
        ),
        ((hullgap.GridSearchCV(SVC(), {"C": [1]}, refit=False).fit(X, y), X), "refit=True"),
        ((compose.TransformedTargetRegressor(SVR(), func=np.exp, inverse_func=np.log).fit(X, y), X), "regressor_"),
    ]:
        with pytest.raises(ValueError, match=message):
            explain_rows(*arguments)
    with pytest.raises(NotFittedError):
        explain_rows(SVC(), X)
    assert explain_rows(model, X[:10]).background_count == 10


def test_the_default_background_is_a_hundred_rows_of_all_classes():
    X, y = blobs(1000, 2, 6.0)
    order = np.argsort(y)
    result = explain_rows(SVC().fit(X, y), X[order])
    assert result.background_count == 100 and abs(result.base_values[0]) < 0.3
    assert_allclose(result.importances, np.abs(result.values).mean(axis=0))
    assert "x0" in repr(result).splitlines()[4]


def test_lost_digits_are_said(monkeypatch):
    X, y = blobs(40, 3)
    monkeypatch.setattr(shapley, "_fixed_factors", lambda *_: 1.001)
    with pytest.warns(UserWarning, match="away from their scores"):
        explain_rows(SVC().fit(X, y), X)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "poly"])
def test_training_rows_with_the_intercept_sum_to_the_score(kernel, classes):
    X, y = blobs(80, 3, 1.0, classes)
    X = pd.DataFrame(X, index=[f"case {place}" for place in range(80)]).rename(columns=str)
    model = SVC(kernel=kernel, gamma=0.4).fit(X, y)
    result = pickle.loads(pickle.dumps(explain_rows(model, X)))
    for row in (0, 7, -1):
        found, (first, second) = result.training_rows(row, top=100), result.classes[row]
        pair = list(zip(*np.triu_indices(classes, 1), strict=True)).index(tuple(sorted([first, second])))
        intercept = model.intercept_[pair] * (1 if classes == 2 or first < second else -1)
        assert sum(each.amount for each in found) + intercept == pytest.approx(result.scores[row], abs=1e-9)
        assert found[:5] == result.training_rows(row) == sorted(found, key=lambda each: -abs(each.amount))[:5]
        assert all(each.label == y[each.position] and each.id == f"case {each.position}" for each in found)
    assert {each.id for each in explain_rows(model, X + 1).training_rows(0)} == {None}


def test_a_far_rows_training_rows_keep_their_digits_and_their_order():
    X, y = blobs(40, 2)
    model = SVC(gamma=1.0).fit(X, y)
    [found] = explain_rows(model, X[:1] + 10, X).training_rows(0, 1)
    amounts = model.dual_coef_[0] * np.exp(-np.square(model.support_vectors_ - X[0] - 10).sum(axis=1))
    assert found.amount == pytest.approx(amounts[np.abs(amounts).argmax()], rel=1e-9, abs=0)


def test_training_rows_refuse_what_they_cannot_give():
    X, y = blobs(40, 2)
    with pytest.raises(InputError, match="keeps no training rows"):
        explain_rows(hullgap.LinearSVC().fit(X, y), X).training_rows(0)
    with pytest.raises(ValueError, match="'row'"):
        explain_rows(SVC().fit(X, y), X).training_rows(40)


@pytest.mark.filterwarnings("ignore:The targets span")
def test_a_model_with_no_support_vectors_has_zeros():
    X, y = blobs(40, 2)
    result = explain_rows(SVR(epsilon=5).fit(X, y), X)
    assert not result.values.any() and result.training_rows(0) == []


def test_a_later_fit_does_not_change_a_result():
    X, y = blobs(40, 2)
    model = SVC().fit(X, y)
    result = explain_rows(model, X)
    before = result.training_rows(0)
    model.fit(X[:9], 1 - y[:9])
    assert result.training_rows(0) == before


def test_many_rows_stay_within_the_cache():
    X, y = blobs(20_000, 5, 3.0, 3)
    model = SVC(cache_size=4).fit(X[:90], y[:90])
    explain_rows(model, X[:20])
    tracemalloc.start()
    result = explain_rows(model, X, X[:10])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.values.nbytes + 4 * 2**20


def test_shap_estimates_the_same_and_takes_the_result():
    shap = pytest.importorskip("shap")
    X, y = blobs(60, 5)
    model = SVC().fit(X, y)
    result = explain_rows(model, X[:2], X[20:30])
    theirs = shap.KernelExplainer(model.to_sklearn().decision_function, X[20:30])(X[:2], silent=True)
    ours = shap.Explanation(result.values, result.base_values, result.data, feature_names=result.feature_names)
    assert_allclose(ours.values, theirs.values, atol=1e-9)
    assert_allclose(ours.base_values, theirs.base_values, atol=1e-9)


def test_rows_and_background_may_have_other_types():
    X, y = blobs(40, 3)
    model = make_pipeline(preprocessing.StandardScaler(), SVC()).fit(X, y)
    assert_allclose(
        explain_rows(model, X[:1].tolist(), np.float32(X)).values, explain_rows(model, X[:1], X).values, atol=1e-6
    )


def test_a_pipeline_gets_polars_frames_as_they_are():
    polars = pytest.importorskip("polars")
    X = polars.DataFrame({"kind": [1, 2, 2] * 12, "word": ["a", None, "b", "a"] * 9})
    model = make_pipeline(preprocessing.OneHotEncoder(), SVC()).fit(X, X["word"].is_null().to_numpy())
    result = explain_rows(model, X[:4], X)
    assert_allclose(result.base_values + result.values.sum(axis=1), model.decision_function(X[:4]))
    assert result.feature_names == X.columns and result.importances.argmax() == 1 and result.data[0, 1] == "a"


def test_no_training_row_adds_to_a_very_far_row():
    X, y = blobs(40, 2)
    assert explain_rows(SVC().fit(X, y), X[:1] + 1e3, X).training_rows(0) == []
