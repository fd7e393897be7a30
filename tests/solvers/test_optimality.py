"""Each fit is right to its reported gap, by an independent conic solver, or it warns."""

import warnings
from fractions import Fraction

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from hullgap import SVC, kernels
from tests.judging import ADVICE
from tests.support import blobs, conic_minimum

exactly = np.vectorize(Fraction, [object])


def awkward_problem(seed):
    random = np.random.default_rng(seed)
    X, y = blobs(random.integers(10, 70), random.integers(1, 6), random.choice([0.5, 2, 8]), seed=seed)
    X *= 10.0 ** random.uniform(-6, 6, X.shape[1]) if seed % 2 else 1.0
    X += random.choice([0, 0, 1e4]) * X.std(axis=0)
    copies = random.integers(0, len(y), random.choice([0, 10]))
    X, y = np.vstack([X, X[copies]]), np.r_[y, y[copies] ^ (random.random(len(copies)) < 0.2)]
    return X, y, 10.0 ** random.uniform(-6, 10), 10.0 ** random.uniform(-8, -3)


def fitted(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(X, y)
    assert bool(caught) == bool(model.fit_status_)
    assert caught or model.duality_gap_[0] <= 10 * model.tol
    return model


def linear_objective(X, signs, C, w, b):
    w = exactly(w)
    return float(w @ w / 2 + Fraction(C) * np.maximum(1 - signs * (exactly(X) @ w + Fraction(b)), 0).sum())


def conic_plane(X, signs, C):
    """The primal problem, in standardised columns."""
    (count, width), centre, spread = X.shape, X.mean(axis=0), X.std(axis=0)
    rows = signs[:, None] * np.column_stack([(X - centre) / spread, np.ones(count)])
    square, cost = np.diag(np.r_[1 / spread**2 / C, np.zeros(count + 1)]), np.r_[np.zeros(width + 1), np.ones(count)]
    limits = -np.block([[rows, np.eye(count)], [0 * rows, np.eye(count)]])
    x = conic_minimum(square, cost, limits[:0], [], limits, np.r_[-np.ones(count), np.zeros(count)])
    return x[:width] / spread, x[width] - x[:width] / spread @ centre


@pytest.mark.sweep(every=5)
@pytest.mark.parametrize("seed", range(120))
def test_no_plane_beats_the_linear_fit_by_more_than_its_gap(seed):
    X, y, C, tol = awkward_problem(seed)
    model, signs = fitted(SVC(kernel="linear", C=C, tol=tol), X, y), 2 * y - 1
    w, b = model.coef_[0], model.intercept_[0]
    # The gap is that of the best rescaling, which puts some row on the margin or lies near 1.
    margins = signs * (X @ w + b)
    scales = np.r_[
        1 + np.outer([-1, 1], np.logspace(-12, -2, 11)).ravel(), (1 + 1e-11) / margins[abs(margins - 1) < 0.1]
    ]
    ours = min(linear_objective(X, signs, C, scale * w, scale * b) for scale in [1.0, *scales])
    theirs = linear_objective(X, signs, C, *conic_plane(X, signs, C))
    assert ours - theirs <= (model.duality_gap_[0] + 1e-9) * ours


@pytest.mark.parametrize("seed", range(200, 280))
@pytest.mark.filterwarnings(f"ignore:{ADVICE}")
def test_no_multipliers_beat_the_kernel_fit_by_more_than_its_gap(seed):
    X, y, C, tol = awkward_problem(seed)
    model, signs = fitted(SVC(C=C, tol=tol), X, y), 2.0 * y - 1
    square, count = kernels.Gaussian(model._gamma)(X) * np.outer(signs, signs), len(y)

    def dual(multipliers):
        multipliers = multipliers.astype(np.longdouble)
        return float(multipliers.sum() - multipliers @ square @ multipliers / 2)

    ours, unit = np.zeros(count), np.abs(model.dual_coef_).max()
    ours[model.support_] = np.abs(model.dual_coef_[0])
    assert ours.max() <= C * (1 + 1e-12) and abs(ours @ signs) <= 1e-12 * ours.sum()
    box = np.vstack([-np.eye(count), np.eye(count)]), np.r_[np.zeros(count), np.full(count, min(C / unit, 1e4))]
    theirs = np.clip(unit * conic_minimum(square * unit, -np.ones(count), signs[None], [0.0], *box), 0, C)
    sums = theirs[y == 0].sum(), theirs[y == 1].sum()
    theirs *= min(sums) / np.where(y, sums[1], sums[0])
    rounding = 1e-16 * ours.sum() ** 2  # of the reference's kernel values
    assert dual(theirs) - dual(ours) <= (model.duality_gap_[0] + 1e-9) * dual(theirs) + rounding


def test_few_awkward_fits_need_to_warn():
    problems = [awkward_problem(seed) for seed in range(60)]
    statuses = [fitted(SVC(kernel="linear", C=C, tol=tol), X, y).fit_status_ for X, y, C, tol in problems]
    assert sum(statuses) <= 6
