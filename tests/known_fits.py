"""Small problems with known answers, and fits that fail where they would otherwise never end.

The reference numbers in the tests come from an interior-point solver (Clarabel) or from a closed form.
"""

import warnings

import numpy as np

from hullgap import SVC
from tests.support import blobs

STEPS = 10**6  # as max_iter, so that a fit which would never end fails instead
MAX_STEPS = 200_000  # where scikit-learn takes many millions
LARGE = blobs(4000, 5)


def large_scores(*_):
    return SVC(n_threads=2).fit(*LARGE).decision_function(LARGE[0][:50])


def guarded_fit(model, X, y):
    assert model.fit(X, y).n_iter_.max() <= MAX_STEPS
    return model


def capped_fit(model, X, y):
    return model.set_params(max_iter=STEPS).fit(X, y)


def cloud(n=60, d=2):
    return blobs(n, d, shift=0)[0]


def slope(n=60, d=2):
    """The sum of the columns, plus noise."""
    X = cloud(n, d)
    return X, X.sum(axis=1) + 0.5 * np.random.RandomState(1).randn(n)


def ripple(n=60):
    X = cloud(n, 1)
    return X, np.sin(2 * X[:, 0]) + 0.2 * np.random.RandomState(1).randn(n)


def half_square(model):
    return 0.5 * (model.coef_**2).sum()


def fit_and_listen(model, *data):
    """The model, and the text of its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(*data)
    return model, " ".join(str(warning.message) for warning in caught)


def hinges(model, X, y):
    return np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))


def objective(model, X, y):
    return half_square(model) + model.C * hinges(model, X, y).sum()
