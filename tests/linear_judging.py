"""The linear machines' problems, and their objectives by a judge that shares no code with the solver."""

import warnings
from contextlib import contextmanager

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap import LinearSVC, LinearSVR
from hullgap.solvers.primal.linear.schedule import FORCED_LINEAR_METHOD
from tests.judging import dirty_rows
from tests.support import conic_minimum, dense

PROBLEMS = {
    "hinge": LinearSVC(loss="hinge"),
    "squared hinge": LinearSVC(),
    "l1, squared hinge": LinearSVC(penalty="l1"),
    "l1, hinge": LinearSVC(penalty="l1", loss="hinge"),
    "crammer-singer": LinearSVC(multi_class="crammer_singer"),
    "tube": LinearSVR(epsilon=0.1),
    "squared tube": LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive"),
}


@contextmanager
def forcing(method):
    token = FORCED_LINEAR_METHOD.set(method)
    try:
        yield
    finally:
        FORCED_LINEAR_METHOD.reset(token)


def pieces_of(model, X, y):
    """Each row's loss is the largest of zero and of its ``limits + normals @ weights``, or the square of that."""
    rows = np.column_stack([dense(X), np.full(len(y), model.intercept_scaling * model.fit_intercept)])
    if isinstance(model, LinearSVR):
        return np.stack([-rows, rows]), np.stack([y, -y]) - model.epsilon
    if model.multi_class == "ovr":
        return -((2 * y - 1)[:, None] * rows)[None], np.ones((1, len(y)))
    own = np.eye(y.max() + 1)[y]
    normals = [((other - own)[:, :, None] * rows[:, None]).reshape(len(y), -1) for other in np.eye(own.shape[1])]
    return np.stack(normals), 1 - own.T


def traits_of(model):
    """Whether the penalty is the 1-norm, and whether the loss is squared."""
    if getattr(model, "multi_class", "ovr") != "ovr":
        return False, False
    return getattr(model, "penalty", "l2") == "l1", model.loss.startswith("squared")


def objective_at(model, weights, X, y, sample_weight):
    (normals, limits), (is_l1, is_squared) = pieces_of(model, X, y), traits_of(model)
    losses = np.maximum((limits + normals @ weights).max(axis=0), 0) ** (1 + is_squared)
    return (np.abs(weights).sum() if is_l1 else weights @ weights / 2) + model.C * sample_weight @ losses


def objective_of(model, *data):
    planes = np.atleast_2d(model.coef_)
    intercepts = np.broadcast_to(model.intercept_, len(planes)) / model.intercept_scaling
    return objective_at(model, np.column_stack([planes, intercepts]).ravel(), *data)


def least_objective(model, X, y, sample_weight):
    """The objective at Clarabel's minimiser. Its variables are the weights, their sizes, and the rows' losses."""
    (normals, limits), (is_l1, is_squared) = pieces_of(model, X, y), traits_of(model)
    size, count, caps = normals.shape[2], len(y), model.C * sample_weight
    blank, unit = np.zeros((count, size)), np.eye(size)
    inequalities = [np.hstack([each, blank, -np.eye(count)]) for each in (*normals, blank)]
    inequalities += [np.hstack([sign * unit, -unit, blank.T]) for sign in (1, -1)]
    square = np.diag(np.r_[np.full(size, 1.0 - is_l1), np.zeros(size), 2 * caps * is_squared])
    cost = np.r_[np.zeros(size), np.full(size, 1.0 * is_l1), caps * (not is_squared)]
    bounds = np.r_[-limits.ravel(), np.zeros(count + 2 * size)]
    best = conic_minimum(square, cost, np.zeros((0, len(cost))), [], np.vstack(inequalities), bounds)
    return objective_at(model, best[:size], X, y, sample_weight)


def rows_for(problem, dirt, count=90, width=4, seed=3, density=1.0):
    random = np.random.default_rng(seed)
    X, y, weights = dirty_rows(dirt, count, width, random, 1.5, 3 if problem == "crammer-singer" else 2, density)
    return X, np.tanh(X[:, 0]) + random.normal(size=count) / 3 if "tube" in problem else y, weights


def judged(model, X, y, weights, least=None):
    """Fit, and hold the model to the gap that it reports. Return whether it reached ``tol``."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        model.fit(X, y, weights)
    objective = objective_of(model, X, y, weights)
    least = least_objective(model, X, y, weights) if least is None else least
    (gap,) = model.duality_gap_
    assert objective * (1 - gap) <= least * (1 + 1e-9), (objective, least, gap)
    assert any(each.category is ConvergenceWarning for each in said) == bool(model.fit_status_) == (gap > model.tol)
    return not model.fit_status_
