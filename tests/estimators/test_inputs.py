"""The containers that rows and labels come in: sparse matrices and pandas."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from hullgap import SVC
from tests.support import assert_same_scores, blobs, dense


def sparse_blobs():
    X, y = blobs(60, 6)
    X[np.abs(X) < 0.7] = 0
    return sp.csr_matrix(X), y


def assert_matches_dense(S, y):
    X = dense(S)
    assert_same_scores(SVC().fit(S, y).decision_function(S), SVC().fit(X, y).decision_function(X))


def test_sparse_equals_dense():
    assert_matches_dense(*sparse_blobs())


def test_sparse_with_int64_indices():
    S, y = sparse_blobs()
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    assert_matches_dense(S, y)


def test_matrix_straight_from_a_libsvm_file():
    text = b"+1 1:2 3:1\n+1 1:3\n-1 2:2\n-1 2:3 3:1\n"
    assert_matches_dense(*load_svmlight_file(io.BytesIO(text)))


def test_sparse_read_only_and_unsorted():
    S, y = sparse_blobs()
    S = sp.csr_matrix((S.data, 5 - S.indices, S.indptr), shape=S.shape)
    for part in (S.data, S.indices, S.indptr):
        part.flags.writeable = False
    assert_matches_dense(S, y)


def test_policy_dense_model_accepts_sparse_queries():
    S, y = sparse_blobs()
    model = SVC().fit(dense(S), y)
    assert_same_scores(model.decision_function(S), model.decision_function(dense(S)), atol=1e-6)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category"])
def test_pandas_label_types(dtype):
    X, y = blobs(shift=8)
    frame = pd.DataFrame(X).convert_dtypes()
    assert_array_equal(SVC().fit(frame, pd.Series(y).astype(dtype)).predict(frame), y)
