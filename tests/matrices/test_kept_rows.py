"""A user's kernel function whose matrix does not fit in ``cache_size``: what it is asked for, and what is kept."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm

from hullgap import SVC, SVR
from hullgap.matrices.kept_rows import BYTES_PER_VALUE, KeptRows
from hullgap.native.threads import Team

COUNT = 40
ROWS = 3 * np.arange(COUNT)
TABLE = np.cov(np.random.default_rng(0).normal(size=(3 * COUNT, 5)))


def kept_rows(lines):
    """A store with room for so many lines, and the list of how many values each call has asked for."""
    asked = []

    def between(left, right):
        asked.append(len(left) * len(right))
        return TABLE[np.ix_(left, right)]

    return KeptRows(between, ROWS.repeat(2), lines * COUNT * BYTES_PER_VALUE), asked


@pytest.mark.parametrize("lines", [0, 1, 7, 39, 40, 100])
def test_any_order_of_requests_gets_the_functions_values(lines):
    (kept, _), random = kept_rows(lines), np.random.default_rng(lines)
    for _ in range(60):
        targets, sources = (random.choice(ROWS, random.integers(0, 30)) for _ in range(2))
        coefficients, expected = random.normal(size=len(sources)), TABLE[np.ix_(targets, sources)]
        assert_allclose(kept.block(targets, sources, Team(1)), expected, atol=1e-14)
        assert_allclose(kept.sums(targets, sources, coefficients, Team(1)), expected @ coefficients, atol=1e-13)


def test_with_room_for_all_only_a_batchs_own_square_is_asked_for_twice():
    kept, asked = kept_rows(COUNT)
    for sources in [*ROWS.reshape(-1, 4), ROWS]:
        kept.sums(ROWS, sources, np.ones(len(sources)), Team(1))
    assert sum(asked) == COUNT * (COUNT + 4) / 2


def test_rows_that_take_turns_keep_their_lines_and_stale_ones_lose_them():
    kept, asked = kept_rows(10)

    def cost_of(sources):
        asked.clear()
        kept.sums(ROWS, sources, np.ones(len(sources)), Team(1))
        return sum(asked)

    first, second = ROWS[:10], ROWS[10:20]
    assert [cost_of(each) for each in (first, second, first, second, first)] == [400, 300, 0, 300, 0]
    assert [cost_of(second) for _ in range(3)] == [300, 300, 0]


def fingerprints(count):
    random = np.random.default_rng(4)
    X = (random.random((count, 64)) < 0.25).astype(float)
    return X, X @ random.normal(size=64) / 3 + 0.3 * random.normal(size=count)


def tanimoto(A, B):
    shared = A @ B.T
    return shared / (A.sum(axis=1)[:, None] + B.sum(axis=1) - shared)


@pytest.mark.parametrize(
    ("count", "cache_size", "classes"),
    [(1500, 16, 0), (1500, 16, 5), pytest.param(5300, 200, 0, marks=pytest.mark.slow)],
)
def test_a_fit_asks_for_few_more_values_than_scikit_learn(count, cache_size, classes):
    """The matrix just fails to fit. scikit-learn asks for all of it, once."""
    (X, y), asked = fingerprints(count), []
    if classes:
        y = y.argsort().argsort() * classes // count
    ours, theirs = (SVC, svm.SVC) if classes else (SVR, svm.SVR)
    model = ours(kernel=lambda A, B: asked.append(len(A) * len(B)) or tanimoto(A, B), cache_size=cache_size).fit(X, y)
    assert sum(asked) <= 2 * count**2
    expected = theirs(kernel=tanimoto, tol=1e-5).fit(X, y)
    assert_allclose(model.intercept_, expected.intercept_, atol=5e-3)
    assert np.mean(np.abs(model.predict(X[:300]) - expected.predict(X[:300])) < 5e-3) > 0.99
