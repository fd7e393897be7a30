"""Dirty problems, and a judge of fitted models that shares no code with the solver."""

import itertools
import warnings
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from hullgap import HullsMeetError, NuSVC, NuSVR, OneClassSVM, kernels
from hullgap.solvers.dual import whole
from hullgap.solvers.settings import FORCED_METHOD
from tests.support import conic_minimum, dense, scores_of

DIRT = ("clean", "code", "huge code", "far row", "many codes", "heavy tails", "duplicated", "weighted")
ROUNDING = 2.0**-52
ADVICE = "The model has learned little|predict counts these training rows|The targets have a standard deviation"


@contextmanager
def forcing(method):
    token = FORCED_METHOD.set(method)
    try:
        yield
    finally:
        FORCED_METHOD.reset(token)


def dirty_rows(dirt, count, width, random, shift=1.5, classes=2, density=1.0):
    """Return rows, labels and weights: overlapping Gaussian classes with that kind of dirt."""
    y = np.arange(count) % classes
    X = random.normal(size=(count, width)) * (random.random((count, width)) < density)
    X[:, 0] += shift * y
    weights, few = np.ones(count), random.choice(count, random.integers(1, 4), replace=False)
    if dirt in ("code", "huge code"):
        X[few, random.integers(width)] = 9999 if dirt == "code" else 999_999_999
    elif dirt == "far row":
        X[few[0]] = random.choice([-999, 1e6, 999_999_999])
    elif dirt == "many codes":
        X[random.random(count) < random.choice([0.03, 0.3]), -1] = random.choice([9999, 999_999_999])
    elif dirt == "heavy tails":
        X = np.sinh(random.uniform(1.5, 3) * X / X.std())
    elif dirt == "duplicated":
        copies = random.integers(0, count // 2, count // 2)
        X[-len(copies) :] = X[copies]
        y[-len(copies) :] = np.where(random.random(len(copies)) < 0.9, y[copies], y[-len(copies) :])
    elif dirt == "weighted":
        weights = 10 ** random.uniform(-3, 2, count) * (np.arange(count) % 7 != 6)
    return X, y, weights


def kernel_values(kernel, X, Z):
    if isinstance(kernel, kernels.Gaussian | kernels.Laplacian):
        metric = "sqeuclidean" if isinstance(kernel, kernels.Gaussian) else "cityblock"
        return np.exp(-kernel.gamma * cdist(X, Z, metric))
    return kernel(X, Z)


class Judgement(NamedTuple):
    """Of one pair's machine. Each figure comes with what this judge's own rounding could have added to it."""

    gap: float
    gap_rounding: float
    violation: float
    objective: float
    objective_of_zero: float


def judge_pair(model, kernel, X, y, weights, pair, first, second):
    """Recompute the figures from the published attributes and the model's own scores."""
    rows = np.flatnonzero(np.isin(y, (first, second)) & (weights > 0))
    positive = second if len(model.classes_) == 2 else first
    signs, dual = np.where(y[rows] == positive, 1.0, -1.0), np.zeros(len(y))
    for own, line in ((first, second - 1), (second, first)):
        mine = y[model.support_] == own
        dual[model.support_[mine]] = dense(model.dual_coef_)[line, mine]
    dual, used = dual[rows], np.flatnonzero(dual[rows])
    intercept, points = model.intercept_[pair], X[rows]
    unit_cap = model._fit_record.unit_caps[pair]
    caps = unit_cap * weights[rows]
    assert (signs * dual >= 0).all() and (signs * dual <= caps * (1 + 1e-9)).all()
    assert abs(dual.sum()) <= 1e-9 * np.abs(dual).sum()

    if isinstance(kernel, kernels.Linear) and hasattr(model, "coef_"):
        w = dense(model.coef_)[pair]
        centred = points - np.median(points, axis=0)
        scores, errors = points @ w + intercept, 4 * ROUNDING * (np.abs(points) @ np.abs(w))
        summed, summed_errors = centred.T @ dual, 4 * ROUNDING * (np.abs(centred).T @ np.abs(dual))
        own_square, square = w @ w, summed @ summed
        square_error = 2 * np.abs(summed) @ summed_errors + summed_errors @ summed_errors
    else:
        parts = [
            kernel_values(kernel, points[at : at + 500], points[used]) for at in range(0, len(rows), 500) if len(used)
        ]
        sums = np.concatenate([part @ dual[used] for part in parts]) if parts else np.zeros(len(rows))
        sizes = np.concatenate([np.abs(part) @ np.abs(dual[used]) for part in parts]) if parts else sums
        scores, errors = sums + intercept, 16 * ROUNDING * sizes
        own_square = square = dual @ sums
        square_error = np.abs(dual) @ errors
        if isinstance(kernel, kernels.Polynomial):  # it may score by explicit weights, which are more accurate
            scores = model.set_params(decision_function_shape="ovo").decision_function(points).reshape(len(rows), -1)
            scores, explicit = scores[:, pair], model._model.coef
            own_square = own_square if explicit is None else np.square(dense(explicit)[pair]).sum()

    margins, sizes = signs * scores, np.abs(dual)
    rises, falls = sizes < caps * (1 - 1e-9), sizes > 0
    gradient = signs - scores
    up, down = np.where(signs > 0, rises, falls), np.where(signs > 0, falls, rises)
    is_hull = isinstance(model, NuSVC) or np.isinf(unit_cap)
    groups = [signs > 0, signs < 0] if is_hull else [signs != 0]
    violation = max(
        (gradient - errors)[up & group].max(initial=-np.inf) - (gradient + errors)[down & group].min(initial=np.inf)
        for group in groups
    )
    if not kernel.positive_semidefinite:
        return Judgement(np.nan, 0.0, violation, np.nan, np.nan)
    if is_hull:
        # The nu objective with the margin at 1. It has no scale of its own, so the best is taken.
        box = np.minimum(caps, sizes.sum())
        gaps = [
            1 - max(sizes.sum() - box @ np.maximum(1 - margins - slack, 0), 0) ** 2 / (own_square * square or np.inf)
            for slack in (-errors, errors)
        ]
        return Judgement(
            gaps[0], gaps[0] - gaps[1] + 4 * square_error / abs(square or 1e-300), violation, np.nan, np.nan
        )
    objective = own_square / 2 + caps @ np.maximum(1 - margins, 0)
    rounding = square_error + caps @ (errors * (margins < 1 + errors))
    of_zero = 2 * min(caps[signs > 0].sum(), caps[signs < 0].sum())
    gap = (objective - sizes.sum() + square / 2) / objective
    return Judgement(gap, rounding / abs(objective), violation, objective - rounding, of_zero)


def float32_allowance(conclusions, pair):
    """What the bounds on its support vectors' gradients may add to a pair's gap; zero if float64 had the last word."""
    for _, batch, chosen, state, _, out, _ in (call.args for call in reversed(conclusions)):
        if pair in chosen:
            span = batch.span(pair)
            used = state.dual[span] != 0
            excess = (batch.variables.upper - batch.variables.lower)[span][used] @ state.error[span][used]
            return 2 * excess / (out.squared_norm[pair] / 2) if excess else 0.0
    return 0.0


def judged_fit(model, kernel, X, y, weights, given=None):
    """Fit on ``given`` (by default ``X``), and hold the model to all that it says. Return how the fit ended."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.filterwarnings("ignore", ADVICE)
        try:
            with mock.patch.object(whole, "_conclude", wraps=whole._conclude) as conclusions:
                model.fit(X if given is None else given, y, weights)
        except HullsMeetError as error:
            assert_is_witness(error, kernel, X, y, weights, getattr(model, "nu", 0))
            return "hulls meet"
    assert bool(said) >= bool(model.fit_status_)
    for pair, classes in enumerate(itertools.combinations(model.classes_, 2)):
        if model._fit_record.unit_caps[pair] < 0:  # an indefinite kernel's negative margin, of which it has warned
            assert said
            continue
        found, reported = judge_pair(model, kernel, X, y, weights, pair, *classes), model.duality_gap_[pair]
        assert np.isnan(reported) == np.isnan(found.gap)
        assert not reported * (1 + 1e-9) < found.gap - found.gap_rounding - 1e-12, (reported, found)
        assert not found.objective > found.objective_of_zero * (1 + 10 * model.tol) or np.isinf(reported), found
        if not model.fit_status_:
            assert found.violation <= 1.01 * model.tol and not reported > 10 * model.tol, (reported, found)
        if not model.fit_status_ and np.abs(X).max() < 1e3:  # beside far cells it must allow for more rounding
            most = 1.1 * (found.gap + 4 * found.gap_rounding) + model.tol
            assert not reported > most + float32_allowance(conclusions.call_args_list, pair), (reported, found)
    return "unfinished" if model.fit_status_ else "optimal"


def judge_machine(model, kernel, X, y, weights):
    """Return the relative gap of a regression or a one-class model, and what this judge's rounding could add to it."""
    dual = np.zeros(len(X))
    dual[model.support_] = dense(model.dual_coef_)[0]
    is_one_class = isinstance(model, OneClassSVM)
    caps = weights * (1.0 if is_one_class else model.C)
    assert (np.abs(dual) <= caps * (1 + 1e-9)).all() and (dual >= 0).all() >= is_one_class
    assert abs(dual.sum() - is_one_class * model.nu * caps.sum()) <= 1e-9 * np.abs(dual).sum()

    values = kernel_values(kernel, X, X[model.support_]) if len(model.support_) else np.zeros((len(X), 0))
    errors = 16 * ROUNDING * (np.abs(values) @ np.abs(dual[model.support_]))
    square = own_square = dual @ values @ dual[model.support_]
    if model._model.coef is not None:  # it scores by explicit weights
        own_square = np.square(dense(model._model.coef)).sum()
    if is_one_class:
        losses = np.maximum(-model.decision_function(X), 0)
        upper, lower = own_square / 2 - dual.sum() * model.offset_[0] + caps @ losses, -square / 2
    else:
        misses = np.abs(y - model.predict(X))
        width, lower = model._fit_record.half_width, dual @ (y - np.median(y)) - square / 2
        upper = own_square / 2 + caps @ np.maximum(misses - width, 0)
        if isinstance(model, NuSVR):
            assert np.abs(dual).sum() <= model.nu * caps.sum() * (1 + 1e-9)
            upper += model.nu * caps.sum() * width
        else:
            lower -= model.epsilon * np.abs(dual).sum()
    size = max(abs(upper), abs(lower)) or 1.0
    of_adding_the_intercept = ROUNDING / 2 * np.abs(model.intercept_[0]) * caps.sum()
    return (upper - lower) / size, ((2 * np.abs(dual) + caps) @ errors + of_adding_the_intercept) / size


def judged_machine(model, kernel, X, y, weights, given=None):
    """As `judged_fit`, for a regression or a one-class model."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always", ConvergenceWarning)
        warnings.filterwarnings("ignore", ADVICE)
        model.fit(X if given is None else given, y, weights)
    assert bool(said) == bool(model.fit_status_)
    (gap, rounding), reported = judge_machine(model, kernel, X, y, weights), model.duality_gap_[0]
    assert np.isnan(reported) != kernel.positive_semidefinite
    assert not reported * (1 + 1e-9) < gap - rounding - 1e-12, (reported, gap, rounding)
    assert model.fit_status_ or not reported > 10 * model.tol
    return "unfinished" if model.fit_status_ else "optimal"


def assert_is_witness(error, kernel, X, y, weights, nu):
    witness, (first, second) = error.witness, error.classes
    signed = witness * np.select([y == first, y == second], [1.0, -1.0])
    np.testing.assert_allclose([witness[y == first].sum(), witness[y == second].sum()], 1, rtol=1e-9)
    assert witness.min() >= 0
    if nu:
        assert (witness <= weights * 2 / (nu * weights[np.isin(y, error.classes)].sum()) * (1 + 1e-6)).all()
    points, signed = dense(X[witness > 0]), signed[witness > 0]
    if isinstance(kernel, kernels.Linear):
        points = points - np.median(points, axis=0)
        typical = np.array([np.median(np.abs(column[column != 0])) if column.any() else 0 for column in points.T])
        assert (np.abs(signed @ points) <= 1e-8 * (np.abs(signed) @ np.abs(points) + typical)).all()
    else:
        values = kernel_values(kernel, points, points)
        assert abs(signed @ values @ signed) <= 1e-11 * (np.abs(signed) @ np.abs(values) @ np.abs(signed) + 1e-3)


def span_objectives(model, X, y, weights):
    """Return a landmark model's objective, and the least on its span by a conic solver."""
    kernel, landmarks, dual_coef = model._model.space, dense(model.support_vectors_), dense(model.dual_coef_)[0]
    factor = np.linalg.cholesky(kernel_values(kernel, landmarks, landmarks))
    features = np.linalg.solve(factor, kernel_values(kernel, landmarks, X)).T
    rows, caps, rank = np.column_stack([features, np.ones(len(X))]), model.C * weights, len(factor)
    if hasattr(model, "classes_"):
        middle, pieces = 0.0, [(np.where(y == model.classes_[1], -1.0, 1.0), np.ones(len(y)))]
    else:
        middle = np.median(y)
        pieces = [(np.full(len(y), -sign), sign * (y - middle) - model.epsilon) for sign in (1, -1)]

    def objective(normal, scores):
        return normal @ normal / 2 + caps @ np.max([signs * scores + limits for signs, limits in pieces], 0).clip(0)

    pieces_and_zero = [*pieces, (np.zeros(len(y)), np.zeros(len(y)))]
    inequalities = np.vstack([np.hstack([signs[:, None] * rows, -np.eye(len(y))]) for signs, _ in pieces_and_zero])
    limits = -np.concatenate([limits for _, limits in pieces_and_zero])
    square, cost = np.diag(np.arange(rank + 1 + len(y)) < rank) * 1.0, np.r_[np.zeros(rank + 1), caps]
    best = conic_minimum(square, cost, np.zeros((0, len(cost))), [], inequalities, limits)[: rank + 1]
    return objective(factor.T @ dual_coef, scores_of(model, X) - middle), objective(best[:-1], rows @ best)
