"""Finding a column that alone decides the class, which is often the label in another form."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Mask, Matrix, dense
from hullgap.files.dataset import Dataset
from hullgap.files.preparation import TableLayout


def deciding_columns(data: Dataset) -> list[str]:
    """Return the columns whose thresholds, levels or gaps give every row its class. It takes one pass over the rows."""
    labels = pd.factorize(data.y)[0]
    X, places = _without_hopeless_columns(data.X, labels)
    if not len(places):
        return []
    lows, highs, gaps = _by_class(X, labels)
    sizes = np.bincount(labels)[:, None]
    is_known = np.asarray((2 * gaps < sizes).all(axis=0))  # a few values may lie apart by chance
    are_apart = is_known & _are_disjoint(lows, highs)
    if len(sizes) == 2:
        are_apart |= ((gaps == sizes) & (gaps[::-1] == 0)).any(axis=0)
    if not isinstance(data.layout, TableLayout) or sp.issparse(X):
        features = data.layout.features if are_apart.any() else []
        return [features[place] for place in places[are_apart]]

    found = []
    for column, first in zip(data.layout.columns, data.layout.firsts, strict=True):
        part = slice(first, first + len(column.features))
        has_pure_levels = column.levels is not None and ((highs[:, part] > 0).sum(axis=0) <= 1).all()
        are_shared = 2 * len(column.features) <= len(labels)  # a level of one row is always pure
        if are_apart[part].any() or (has_pure_levels and are_shared and is_known[first]):
            found.append(column.name)
    return found


def _without_hopeless_columns(X: Matrix, labels: Ints) -> tuple[Matrix, Ints]:
    """Return the columns that may decide, and their places. Only one class can have zeros in such a column."""
    if not sp.issparse(X):
        return X, np.arange(X.shape[1])
    used, columns, counts = np.unique(X.indices, return_inverse=True, return_counts=True)
    is_full = counts >= len(labels) - np.bincount(labels).max()
    narrow = sp.csr_array((X.data, columns, X.indptr), (X.shape[0], max(len(used), 1)))
    return narrow[:, np.flatnonzero(is_full)], used[is_full]


def _by_class(X: Matrix, labels: Ints) -> tuple[Floats, Floats, Floats]:
    """Return each class's least and greatest value in each column, and its number of missing ones."""
    lows, highs, gaps = np.zeros((3, labels.max() + 1, X.shape[1]))
    for label, rows in pd.Series(labels).groupby(labels).indices.items():
        own = X[rows]
        if sp.issparse(own):
            lows[label], highs[label] = dense(own.min(axis=0)).ravel(), dense(own.max(axis=0)).ravel()
        else:
            lows[label], highs[label], gaps[label] = np.fmin.reduce(own), np.fmax.reduce(own), np.isnan(own).sum(axis=0)
    return lows, highs, gaps


def _are_disjoint(lows: Floats, highs: Floats) -> Mask:
    """Return the columns in which no two classes' ranges meet."""
    return np.asarray((np.sort(highs, axis=0)[:-1] < np.sort(lows, axis=0)[1:]).all(axis=0))
