"""`SVC(C=inf)`: the width of the gap, or a refusal with its witness."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hullgap import SVC, HullsMeetError
from tests.known_fits import STEPS, guarded_fit
from tests.support import assert_same_scores, blobs


def test_hard_margin_width_is_the_hull_distance():
    X, y = blobs(80, 5, shift=7)
    model = guarded_fit(SVC(kernel="linear", C=np.inf), X, y)
    assert 2 / np.linalg.norm(model.coef_) == pytest.approx(3.5029248, rel=2e-3)


def test_hard_margin_refuses_overlapping_classes():
    with pytest.raises(ValueError, match=r"(?i)separa|overlap|intersect"):
        guarded_fit(SVC(kernel="linear", C=np.inf), *blobs())


def test_hard_margin_refuses_touching_classes():
    X, y = np.array([[-2.0], [1.0], [1.0], [3.0]]), np.array([0, 0, 1, 1])
    with pytest.raises(ValueError, match=r"(?i)separa|overlap|intersect|touch"):
        guarded_fit(SVC(kernel="linear", C=np.inf), X, y)


def test_hard_margin_with_one_large_cell():
    """The first column is the label, so the hulls are 1 apart."""
    X, y = [[0, 1e8], [0, 0], [1, 0], [1, 1]], [0, 0, 1, 1]
    assert_same_scores(SVC(kernel="linear", C=np.inf, max_iter=STEPS).fit(X, y).decision_function(X[1:]), [-1, 1, 1])


def test_a_refused_hard_margin_carries_its_witness():
    X, y = blobs()
    with pytest.raises(HullsMeetError) as caught:
        SVC(kernel="linear", C=np.inf).fit(X, y)
    witness = caught.value.witness
    assert_allclose(np.bincount(y, witness), 1)
    assert witness.min() >= 0 and np.abs((witness * (2 * y - 1)) @ X).max() < 1e-9


@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-8])
def test_thin_gaps_have_their_hard_margin(gap):
    X, y = blobs(100, 3, 0.0)
    X[:, 0] = (np.abs(X[:, 0]) * (np.arange(100) >= 20) + gap / 2) * (2 * y - 1)
    assert 2 / np.linalg.norm(SVC(kernel="linear", C=np.inf).fit(X, y).coef_) == pytest.approx(gap, rel=2e-3)
