"""The rows of a linear machine."""

from typing import NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.columns import Columns
from hullgap.matrices.columns import columns_to_keep
from hullgap.training.rows import Rows


class LinearRows(NamedTuple):
    """The training rows that have weight, without their empty columns if they are wide and sparse."""

    X: Matrix
    y: Array  # targets, or places among the classes
    sample_weight: Floats
    class_weight: Floats
    columns: Columns

    @classmethod
    def of(cls, given: Rows) -> "LinearRows":
        X, y, sample_weight, _, class_weight = given
        if not sample_weight.all():
            kept = np.flatnonzero(sample_weight)
            X, y, sample_weight = X[kept], y[kept], sample_weight[kept]
        columns = columns_to_keep(X)
        return cls(columns.narrowed(X), y, sample_weight, class_weight, columns)

    @property
    def has_targets(self) -> bool:
        return len(self.class_weight) == 1

    def sample(self, rows: Ints) -> "LinearRows":
        """Return these rows, so weighted that they stand for all."""
        weights = self.sample_weight[rows]
        weights = weights * self.sample_weight.sum() / weights.sum()
        return self._replace(X=self.X[rows], y=self.y[rows], sample_weight=weights)
