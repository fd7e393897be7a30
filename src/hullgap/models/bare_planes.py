"""A linear model that is kept as its planes alone, with none of its training rows."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Matrix, as_matrix, dense
from hullgap.errors import InputError
from hullgap.kernels import Linear
from hullgap.models.model import Model
from hullgap.models.pairs import pairs_of, pairwise_model


def without_support(model: Model) -> Model:
    """Return a linear model with no support vector. It predicts by its planes, as it did."""
    assert isinstance(model.space, Linear)
    return replace(
        model,
        support=model.support[:0].copy(),
        vectors=model.vectors[:0].copy(),
        dual_coef=model.dual_coef[:, :0].copy(),
        lengths=np.zeros_like(model.lengths),
        totals=np.zeros_like(model.totals),
    )


def is_bare(model: Model) -> bool:
    """Return whether the model has planes that no support vectors account for."""
    return isinstance(model.space, Linear) and not len(model.support) and bool(abs(_planes(model)).sum())


def require_support(model: Model, purpose: str) -> None:
    if is_bare(model):
        raise InputError(
            f"{purpose} needs the support vectors, and a linear model from hullgap train keeps no training row. "
            "Fit the model in Python."
        )


def with_planes_as_vectors(model: Model, class_count: int) -> Model:
    """Return a bare model as sums over vectors, which is all that LIBSVM can hold; and any other as it is.

    Each machine has one vector, its own plane, with the coefficient 1. In a pair it belongs to the positive class.
    """
    if not is_bare(model):
        return model
    count, planes = model.machine_count, _planes(model)
    vectors = as_matrix(sp.csr_array(planes)) if sp.issparse(model.vectors) else dense(planes)
    if not class_count:
        one = np.ones((1, 1))
        return replace(model, support=np.arange(1), vectors=vectors, dual_coef=one, lengths=np.ones(1, np.int64))
    pairs = pairs_of(class_count)  # which come in the order of their positive classes
    dual_coef = np.zeros((class_count - 1, count))
    dual_coef[pairs.lines[:, 0], np.arange(count)] = 1.0
    lengths = np.bincount(pairs.sides[:, 0], minlength=class_count)
    return pairwise_model(model.space, np.arange(count), lengths, vectors, dual_coef, model.intercept, planes)


def _planes(model: Model) -> Matrix:
    assert model.coef is not None
    return model.coef
