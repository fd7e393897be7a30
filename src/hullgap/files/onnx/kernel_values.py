"""Each kernel's values between rows and the support vectors, in ONNX's standard operators."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hullgap import kernels
from hullgap.arrays import Floats, centre_of, squared_lengths
from hullgap.errors import InputError
from hullgap.files.onnx.graph import Value

MAX_EXPANDED_SQUARE = 1e6  # gamma times a centred vector's squared length, up to which inner products give distances
_NEGATIVE_BY_ROUNDING = 1e-6  # of the largest cell; float32 can turn a scaled zero into this
_TINY = np.finfo(float).tiny


def require_formula(kernel: Any) -> None:
    """Refuse a kernel, or an estimator's parameter, that has no graph."""
    if type(kernel) not in _FORMULAS:
        is_named = isinstance(kernel, kernels.Kernel | str)
        raise InputError(
            f"ONNX export has no formula for {f'the kernel {kernel!r}' if is_named else 'a kernel function'}. It has "
            f"these: {', '.join(kind.__name__ for kind in _FORMULAS)}. Fit with one of them, or use the default format."
        )


def kernel_values(kernel: Any, rows: Value, vectors: Floats) -> Value:
    """Return a matrix with a column for each vector."""
    return _FORMULAS[type(kernel)](kernel, rows, vectors)


def _linear(kernel: kernels.Linear, rows: Value, vectors: Floats) -> Value:
    return rows @ vectors.T


# Gamma is multiplied into the vectors: onnxruntime fuses a factor with the product before it, and rounds it to float32.


def _polynomial(kernel: kernels.Polynomial, rows: Value, vectors: Floats) -> Value:
    return (rows @ (kernel.gamma * vectors.T) + float(kernel.coef0)).then("Pow", float(kernel.degree))


def _series(kernel: kernels.Series | kernels.Geometric, rows: Value, vectors: Floats) -> Value:
    products = rows @ vectors.T
    values = products * np.zeros(len(vectors))
    for coefficient in kernel.series(kernel._degree)[::-1]:
        values = values * products + float(coefficient)
    return values


def _exponential(kernel: kernels.Exponential, rows: Value, vectors: Floats) -> Value:
    return (rows @ (kernel.gamma * vectors.T)).then("Exp")


def _sigmoid(kernel: kernels.Sigmoid, rows: Value, vectors: Floats) -> Value:
    return (rows @ (kernel.gamma * vectors.T) + float(kernel.coef0)).then("Tanh")


def _tanimoto(kernel: kernels.Tanimoto, rows: Value, vectors: Floats) -> Value:
    shared = rows @ vectors.T
    either = (rows * rows).row_sums(vectors.shape[1]) + squared_lengths(vectors) - shared
    return rows.graph.where(either < _TINY, 1.0, shared / either)


def _gaussian(kernel: kernels.Gaussian, rows: Value, vectors: Floats) -> Value:
    centre, root = centre_of(vectors), math.sqrt(kernel.gamma)
    scaled = (vectors - centre) * root
    squares = squared_lengths(scaled)
    if squares.max() > MAX_EXPANDED_SQUARE:
        return _of_terms(kernel.gamma, rows, vectors, lambda row, vectors: (step := row - vectors) * step)
    centred = rows - centre
    own_squares = (centred * centred) @ np.full((len(centre), 1), kernel.gamma)
    return (centred @ (2 * root * scaled.T) - squares - own_squares).then("Exp")


def _laplacian(kernel: kernels.Laplacian, rows: Value, vectors: Floats) -> Value:
    return _of_terms(kernel.gamma, rows, vectors, lambda row, vectors: (row - vectors).then("Abs"))


def _chi_squared(kernel: kernels.ChiSquared, rows: Value, vectors: Floats) -> Value:
    def terms(row: Value, vectors: Value) -> Value:
        step = row - vectors  # below, onnxruntime would drop a sum with `_TINY` as one with zero
        return step * (step / (row + vectors).then("Max", _TINY))

    is_negative = rows < -_NEGATIVE_BY_ROUNDING * vectors.max()
    return _of_terms(kernel.gamma, rows.graph.where(is_negative, np.nan, rows.then("Abs")), vectors, terms)


def _of_terms(gamma: float, rows: Value, vectors: Floats, terms_of: Callable[[Value, Value], Value]) -> Value:
    """Return ``exp(-gamma * distance)``, for a distance that is a sum of terms over the columns."""
    count, width = vectors.shape

    def exponents(row: Value) -> Value:
        return (terms_of(row, row.graph.constant(vectors)) @ np.full((width, 1), -float(gamma))).reshaped(count)

    return rows.graph.row_by_row(rows, width, exponents, count).then("Exp")


_FORMULAS: dict[type, Callable[[Any, Value, Floats], Value]] = {
    kernels.Linear: _linear,
    kernels.Polynomial: _polynomial,
    kernels.Gaussian: _gaussian,
    kernels.Laplacian: _laplacian,
    kernels.Sigmoid: _sigmoid,
    kernels.Tanimoto: _tanimoto,
    kernels.ChiSquared: _chi_squared,
    kernels.Exponential: _exponential,
    kernels.Series: _series,
    kernels.Geometric: _series,
}
