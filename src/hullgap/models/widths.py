"""Giving a model more columns, in which its support vectors are zero."""

from dataclasses import replace

import scipy.sparse as sp

from hullgap.arrays import Matrix, as_matrix
from hullgap.kernels import Linear
from hullgap.models.model import Model


def with_columns(X: Matrix, width: int, before: int = 0) -> Matrix:
    """Return sparse rows of that width, with so many empty columns before their own."""
    rows = sp.csr_array(X)
    return as_matrix(sp.csr_array((rows.data, rows.indices + before, rows.indptr), (rows.shape[0], width)))


def widened_model(model: Model, width: int, before: int = 0) -> Model:
    """Return the same machines on more columns. Of explicit planes, only a linear kernel's can be kept."""
    coef = with_columns(model.coef, width, before) if isinstance(model.space, Linear) else None
    return replace(model, vectors=with_columns(model.vectors, width, before), coef=coef)
