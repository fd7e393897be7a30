"""Scaling the rows of a file, or of one of its folds."""

from hullgap.arrays import Matrix
from hullgap.files.dataset import Dataset
from hullgap.files.index_layout import IndexLayout
from hullgap.files.scaling import Scaling


def scaling_of(data: Dataset, scale: str) -> Scaling | None:
    if isinstance(data.layout, IndexLayout) and scale == "none":
        return None
    return Scaling.fitted(data.X, data.layout.is_numeric, scale, data.weights)


def scaled(X: Matrix, scaling: Scaling | None) -> Matrix:
    return X if scaling is None else scaling.apply(X)
