"""Seeded random fits of the linear machines, each held to the gap that it reports."""

import warnings

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from hullgap import LinearSVR
from hullgap.solvers.primal.linear.schedule import LinearMethod
from tests.judging import DIRT, ROUNDING, dirty_rows
from tests.linear_judging import PROBLEMS, forcing, least_objective, pieces_of, traits_of

SMALL_COUNTS = (8, 21, 64, 130)
LARGE_COUNTS = (2000, 15_999, 16_000)  # either side of the start from a sample; too many for the conic solver
WIDTHS = (1, 2, 5, 17, 40)
FAR_TARGETS = (9999, -999_999, 999_999_999, 1e20)


def random_data(random, problem, is_large):
    """Return a description, rows, labels or targets, and weights."""
    count, width = random.choice(LARGE_COUNTS if is_large else SMALL_COUNTS), random.choice(WIDTHS)
    density = random.choice([1.0, 0.2]) if width > 2 else 1.0
    dirt, classes = random.choice(DIRT), 3 if problem == "crammer-singer" or random.random() < 0.2 else 2
    X, y, weights = dirty_rows(dirt, count, width, random, random.choice([1.0, 3.0, 9.0]), classes, density)
    traits = [f"{count} x {width} at {density}", dirt]
    if "tube" in problem:
        y = (np.tanh(X[:, 0]) + random.normal(size=count) / 3) * random.choice([1, 1, 1e-3, 1e4])
        if random.random() < 0.4:
            y[random.choice(count, max(count // 50, 1))] = code = random.choice(FAR_TARGETS)
            traits.append(f"targets of {code}")
        if random.random() < 0.3:
            y += (offset := random.choice([100, 1e6]))
            traits.append(f"targets off by {offset:g}")
    else:
        traits.append(f"{classes} classes")
    if random.random() < 0.3:
        X[:, random.random(width) < 0.5] += (offset := random.choice([10, 2000, 1e6]))
        traits.append(f"columns off by {offset:g}")
    if random.random() < 0.5:
        weights = random.integers(0, 3 if is_large else 6, count).astype(float)
        weights[:classes] += 1  # so that every class keeps a row
        traits.append("whole weights")
    return ", ".join(traits), X, y, weights


def machines_of(model, y):
    """Yield each problem that the fit solved: its labels or targets, its weights with the intercept's, and its gap."""
    planes = np.atleast_2d(model.coef_)
    planes = np.column_stack([planes, np.broadcast_to(model.intercept_, len(planes)) / model.intercept_scaling])
    if len(planes) == 1 or model.multi_class != "ovr":
        yield y, planes.ravel(), model.duality_gap_[0]
    else:
        for label, plane, gap in zip(model.classes_, planes, model.duality_gap_, strict=True):
            yield 1 * (y == label), plane, gap


def objective_range(model, plane, X, y, weights):
    """Return the least and the most that the objective can be, given the rounding of the rows' scores."""
    (normals, limits), (is_l1, is_squared) = pieces_of(model, X, y), traits_of(model)
    residuals, errors = limits + normals @ plane, 4 * ROUNDING * (np.abs(limits) + np.abs(normals) @ np.abs(plane))
    penalty = np.abs(plane).sum() if is_l1 else plane @ plane / 2
    return [
        penalty + model.C * weights @ (residuals + slack).max(axis=0).clip(0) ** (1 + is_squared)
        for slack in (-errors, errors)
    ]


def fitted(model, X, y, weights):
    """Fit, and check that the status, the gap and the warning say the same."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        model.fit(X, y, weights)
    assert not [each for each in said if each.category is RuntimeWarning]
    has_warned = any(each.category is ConvergenceWarning for each in said)
    assert has_warned == bool(model.fit_status_) == (model.duality_gap_.max() > model.tol)
    return model


def judged_fits(models, X, y, weights):
    """Each model's gap claims a lower bound. No other model's objective, nor the conic solver's, may be below it."""
    for machines in zip(*(machines_of(model, y) for model in models), strict=True):
        labels = machines[0][0]
        ranges = [objective_range(models[0], plane, X, labels, weights) for _, plane, _ in machines]
        reached = min(most for _, most in ranges)
        if len(y) <= max(SMALL_COUNTS):
            reached = np.fmin(reached, least_objective(models[0], X, labels, weights))
        for (least, _), (_, _, gap) in zip(ranges, machines, strict=True):
            assert least * (1 - gap) <= reached * (1 + 1e-9), (least, reached, gap)


def random_linear_fit(seed, large_share=0.1):
    """Return a description of the fit, and how it ended."""
    random = np.random.default_rng(seed)
    problem, is_large = list(PROBLEMS)[seed % len(PROBLEMS)], random.random() < large_share
    traits, X, y, weights = random_data(random, problem, is_large)
    model = clone(PROBLEMS[problem]).set_params(
        C=10 ** random.uniform(-3, 3),
        tol=random.choice([1e-4, 1e-4, 1e-7]),
        fit_intercept=bool(random.random() < 0.85),
        intercept_scaling=random.choice([1, 1, 100]),
        max_iter=int(random.choice([2, 1000], p=[0.1, 0.9])),
    )
    if isinstance(model, LinearSVR):
        model.set_params(epsilon=random.choice([0.0, 0.1]))
    container = random.choice([np.asarray, sp.csr_array])
    method = None if is_large or random.random() < 0.7 else random.choice(list(LinearMethod))
    if (method, problem) == (LinearMethod.COORDINATES, "l1, hinge"):  # which it does not offer
        method = None
    with np.printoptions(legacy="1.25"):
        description = " ".join(f"seed {seed}: {traits}, {container.__name__}, {method}, {model}".split())
    try:
        with forcing(method):
            fitted(model, container(X), y, weights)
        # A second fit takes another road to the same optimum: on copies in place of weights, or on the rows reversed.
        are_whole = (weights == weights.round()).all()
        rows = np.arange(len(y)).repeat(weights.astype(int))[::-1] if are_whole else np.arange(len(y))[::-1]
        other = clone(model).set_params(max_iter=1000)
        judged_fits([model, fitted(other, X[rows], y[rows], None if are_whole else weights[rows])], X, y, weights)
    except Exception as error:
        error.add_note(description)
        raise
    return description, "unfinished" if model.fit_status_ else "optimal"
