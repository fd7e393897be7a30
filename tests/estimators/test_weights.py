"""The weights of rows and of classes in `SVC`."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from hullgap import SVC
from tests.support import assert_same_scores, blobs


def test_support_indexes_the_original_rows_with_zero_weights():
    X, y = blobs()
    model = SVC().fit(X, y, sample_weight=1.0 * (np.arange(60) >= 10))
    assert_allclose(X[model.support_], model.support_vectors_)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix], ids=["dense", "sparse"])
def test_one_of_three_classes_has_zero_weight(container):
    X, y = blobs(90, shift=6, classes=3)
    model = SVC(gamma=0.1).fit(container(X), y, sample_weight=1.0 * (y > 0))
    assert_array_equal(model.predict(container(X[y > 0])), y[y > 0])
    assert model.decision_function(container(X)).shape[0] == 90


def weighted_and_repeated(**params):
    X, y = blobs()
    counts = 1 + 3 * (X[:, 0] > 1.5)
    weighted = SVC(**params).fit(X, y, sample_weight=counts)
    repeated = SVC(**params).fit(X.repeat(counts, axis=0), y.repeat(counts))
    return weighted.decision_function(X), repeated.decision_function(X)


def test_weights_equal_repetition():
    assert_same_scores(*weighted_and_repeated(gamma=0.5))


def test_policy_weights_equal_repetition_with_gamma_scale():
    assert_same_scores(*weighted_and_repeated(gamma="scale"))


def test_policy_weights_equal_repetition_with_balanced_classes():
    assert_same_scores(*weighted_and_repeated(gamma=0.5, class_weight="balanced"))


def test_all_zero_weights_are_refused():
    with pytest.raises(ValueError, match=r"(?i)weight"):
        SVC().fit(*blobs(), sample_weight=np.zeros(60))


def test_nan_weight_is_refused():
    with pytest.raises(ValueError, match=r"(?i)nan|finite"):
        SVC().fit(*blobs(), sample_weight=np.r_[np.nan, np.ones(59)])


def test_class_weights_with_three_classes():
    X, y = blobs(classes=3)
    model = SVC(gamma=0.5, class_weight={0: 0.2, 1: 8, 2: 1}, decision_function_shape="ovo").fit(X, y)
    assert_same_scores(model.decision_function(X[:1])[0], [-1.00177, -1.06478, 1.45842])
    assert_allclose(X[model.support_], model.support_vectors_)


def test_tiny_weights_join_the_class_means():
    """With classes of one size and every row at its cap, w is the signed sum of the rows."""
    X, y = blobs(shift=3)
    model = SVC(kernel="linear").fit(X, y, sample_weight=np.full(60, 1e-12))
    assert_allclose(model.coef_[0], 1e-12 * (2 * y - 1) @ X, rtol=1e-3)
