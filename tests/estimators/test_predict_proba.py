"""`predict_proba`: its columns, and small or extreme problems."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hullgap import SVC, NuSVC
from tests.known_fits import guarded_fit
from tests.support import blobs


def test_probability_columns_follow_sorted_classes():
    X, y = blobs(shift=6)
    labels = np.array(["pear", "apple"])[y]
    model = SVC(probability=True, random_state=0).fit(X, labels)
    assert_array_equal(model.classes_, ["apple", "pear"])
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], labels)


def test_policy_probability_is_not_deprecated():
    with warnings.catch_warnings():
        warnings.simplefilter("error", FutureWarning)
        SVC(probability=True, random_state=0).fit(*blobs())


def test_nu_probability_with_near_duplicates():
    X = np.random.RandomState(0).rand(8, 5)
    X[:2] = X[2:4] + 1e-4
    model = NuSVC(nu=0.3, kernel="poly", coef0=8.0, gamma=0.2, probability=True, random_state=0)
    assert np.isfinite(guarded_fit(model, X, np.arange(8) % 2).predict_proba(X)).all()


def test_policy_class_weight_still_acts_with_probabilities():
    """The optimal machine finds 19 of the 20 rare rows. Asking for probabilities must not lose them."""
    y = 1 * (np.arange(400) < 20)
    X = np.random.RandomState(0).randn(400, 2)
    X[:, 0] += 1.5 * y
    model = SVC(gamma=0.5, class_weight="balanced", probability=True, random_state=0).fit(X, y)
    assert model.predict(X[:20]).sum() >= 15


def test_policy_probabilities_do_not_unlearn_separable_rows():
    """Five texts with no word in common. Every score is at least 0.5 on the right side."""
    X, y = np.eye(5), [0, 0, 0, 1, 1]
    assert_array_equal(SVC(kernel="linear", probability=True, random_state=0).fit(X, y).predict(X), y)


@pytest.mark.parametrize("classes", [2, 10])
def test_probability_with_one_row_per_class(classes):
    X, y = np.random.RandomState(0).randn(classes, 16), np.arange(classes)
    model = SVC(kernel="linear", probability=True, random_state=0).fit(X, y)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), y)


@pytest.mark.parametrize("C, gamma", [(1e-6, 1e-5), (1e-6, 1e3), (10, 1e3)])
def test_probabilities_exist_at_the_corners_of_a_grid(C, gamma):
    X, y = blobs(61, classes=3)
    chances = SVC(C=C, gamma=gamma, probability=True, random_state=0).fit(X, y).predict_proba(X)
    assert (chances >= 0).all()
    assert_allclose(chances.sum(axis=1), 1)
