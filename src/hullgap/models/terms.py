"""A model in the monomials of its kernel: the weight of each, and how much each varies."""

import math
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, dense, slices, translated
from hullgap.kernels import Gaussian
from hullgap.kernels.expansion import TruncatedMap
from hullgap.matrices.moments import Moments
from hullgap.models.background import Background
from hullgap.models.model import Model

_ENTRIES_AT_ONCE = 2**20
_HIGHEST_SPARSE_DEGREE = 3  # above it, scikit-learn expands sparse rows slowly, a monomial at a time


def blocks_of(X: Matrix, cut: TruncatedMap) -> list[slice]:
    """Return blocks of rows whose monomials take little memory."""
    filled = int(np.diff(X.indptr).max(initial=0)) if sp.issparse(X) else cut.width
    return slices(X.shape[0], _ENTRIES_AT_ONCE // math.comb(filled + cut.degree, cut.degree))


def coef_of(model: Model, cut: TruncatedMap, centre: Floats) -> Floats:
    """Return each machine's ``w`` in the map's features."""
    if model.coef is not None:  # the model's own is more accurate than a sum over its support vectors
        own = dense(model.coef)
        if own.shape[1] == cut.width:  # a linear model's has no constant monomial
            own = np.column_stack([np.zeros(len(own)), own])
        return own[:, : cut.monomials.count]
    coef = np.zeros((model.machine_count, cut.monomials.count))
    for part, values in _monomials(model.vectors, cut, centre):
        coef += dense(model.dual_coef_by_machine[:, part] @ values)
    if not isinstance(cut.kernel, Gaussian):
        coef[:, 0] = model.totals  # which the sum has only up to rounding
    return coef * cut.scales


def spreads_of(model: Model, background: Background | None, cut: TruncatedMap, centre: Floats, sides: Ints) -> Floats:
    """Return each monomial's deviation over the rows of each machine, whose classes are its line of ``sides``.

    It is NaN for a machine that has a class of which nothing is known.
    """
    by_class: dict[int, Moments] = {}
    spreads = np.full((len(sides), cut.monomials.count), np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        for rows, weights, labels, *_ in background.parts(model) if background else []:
            for label in np.unique(labels).tolist():
                own = np.flatnonzero(labels == label)
                for part, values in _monomials(rows[own], cut, centre):
                    moments = Moments.of(values, weights[own[part]])
                    by_class[label] = Moments.joined([by_class[label], moments]) if label in by_class else moments
        for machine, classes in enumerate(sides.tolist()):
            if by_class.keys() >= set(classes):
                spreads[machine] = np.sqrt(Moments.joined(by_class[label] for label in classes).variance)
    return spreads


def _monomials(X: Matrix, cut: TruncatedMap, centre: Floats) -> Iterator[tuple[slice, Matrix]]:
    """Yield blocks of the rows, each with its monomials about the centre, times their envelope."""
    X, ones = translated(X, centre), np.ones(cut.monomials.count)
    if cut.degree > _HIGHEST_SPARSE_DEGREE:  # so there are few columns
        X = dense(X)
    for part in blocks_of(X, cut):
        yield part, sp.diags_array(cut.envelope(X[part]), format="csr") @ cut.monomials.of(X[part], ones)
