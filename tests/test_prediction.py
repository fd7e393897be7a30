"""Prediction: what it votes for, and the memory that it takes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import svm

import hullgap
from hullgap import SVC, NuSVC


def rare_class():
    y = 1 * (np.arange(400) < 20)
    X = np.random.RandomState(0).randn(400, 2)
    X[:, 0] += 1.5 * y
    return X, y


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("break_ties", [False, True])
def test_probabilities_do_not_change_the_vote(kind, break_ties):
    X, y = rare_class()
    y[-30:] = 2
    options = {"class_weight": "balanced", "break_ties": break_ties, "random_state": 0}
    options |= {"nu": 0.8} if kind is NuSVC else {}
    model = kind(probability=True, **options).fit(X, y)
    assert_array_equal(model.predict(X), kind(**options).fit(X, y).predict(X))
    assert (model.predict(X) != model.predict_proba(X).argmax(axis=1)).any()


def test_the_command_line_votes_beside_its_probabilities(cli):
    X, y = rare_class()
    table = pd.DataFrame(X, columns=["a", "b"])
    options = {"class_weight": "balanced", "tol": 1e-6}
    hullgap.save(SVC(probability=True, random_state=0, **options).fit(table, y), "model")
    table.to_csv("rows.csv", index=False)
    assert cli("predict", "model", "rows.csv", "--probabilities", "-o", "out.csv").status == 0
    out = pd.read_csv("out.csv")
    assert_array_equal(out["prediction"], svm.SVC(**options).fit(X, y).predict(X))
    assert (out["probability 1"][out["prediction"] == 1] < 0.5).any()
