"""The training data in three stages: as it was given, with ``y`` encoded, and with identical rows merged."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import Array, Floats, Ints, Matrix
from hullgap.caching import cached_property
from hullgap.columns import Columns
from hullgap.matrices.columns import columns_to_keep
from hullgap.matrices.merging import Merged
from hullgap.matrices.stored import StoredRows
from hullgap.matrices.typical import typical_size
from hullgap.models.background import Background
from hullgap.models.model import Model
from hullgap.models.pairs import pairs_of
from hullgap.models.spaces import is_function, is_precomputed, take
from hullgap.native.threads import Team

_MAX_COMPARED_WIDTH = 2**32  # compiled code holds a column's number in 32 bits
_NO_CLASS_WEIGHT = np.ones(1)


@dataclass(frozen=True)
class Inputs:
    """The arguments of ``fit``, after scikit-learn's checks on ``X`` and on the length of ``y``."""

    X: Any
    y: Any
    sample_weight: Any
    n_features: int | None
    feature_names: Array | None
    _: KW_ONLY
    stored: StoredRows | None = None  # in a search
    is_only_scored: bool = False  # whether nothing but the model's predictions will be read, as in most searches


class Rows(NamedTuple):
    """All the user's rows, with ``y`` encoded and the weights checked."""

    X: Any
    y: Array  # each row's place among the classes, or its target; zeros in a one-class task
    sample_weight: Floats
    classes: Array | None = None  # the classes that have weight
    class_weight: Floats = _NO_CLASS_WEIGHT  # the factor on each

    @property
    def labels(self) -> Ints:
        """Each row's place among the classes. Without classes, all rows are in one."""
        return np.zeros(len(self.y), np.int64) if self.classes is None else self.y


@dataclass(frozen=True)
class MergedRows:
    """The rows that training sees: those that have weight, class by class. Identical ones may stand as one."""

    given: Rows
    merged: Merged  # weighted by the sample weights alone
    columns: Columns | None  # those of X that training sees; None if it sees all, or if X holds no coordinates

    is_sample = False  # whether these are only a sample of rows that lie on a cluster

    @classmethod
    def of(cls, given: Rows, kernel: Any, team: Team | None = None) -> "MergedRows":
        """Merge the rows that have the same values and the same ``y``."""
        columns = None if is_function(kernel) or is_precomputed(kernel) else columns_to_keep(given.X, kernel)
        labels, label_count = given.y, len(given.class_weight)
        if given.y.dtype.kind == "f":  # targets
            values, labels = np.unique(given.y, return_inverse=True)
            label_count = len(values)
        X = _comparable(given.X, columns)
        threads = 1 if team is None or X is None else team.threads_for(X.size * costs.ENTRY_WORK)
        return cls(given, Merged.of(X, labels, given.sample_weight, label_count, threads), columns)

    @classmethod
    def unmerged(cls, given: Rows) -> "MergedRows":
        """Keep each class's rows apart and in their order, in which a disk reads them fastest."""
        return cls(given, Merged.of(None, given.labels, given.sample_weight, len(given.class_weight)), None)

    @property
    def X(self) -> Any:
        """All the user's rows. ``merged.rows`` are positions in it."""
        return self.given.X

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.X.shape) if hasattr(self.X, "shape") else (len(self.X),)

    @property
    def class_count(self) -> int:
        """The number of classes; 1 for a task without classes."""
        return len(self.given.class_weight)

    @property
    def count(self) -> int:
        return len(self.merged.rows)

    @cached_property
    def y(self) -> Array:
        return np.asarray(self.given.y[self.merged.rows])

    @cached_property
    def labels(self) -> Ints:
        """Each merged row's place among the classes. They ascend."""
        return np.zeros(len(self.y), np.int64) if self.given.classes is None else self.y

    @cached_property
    def sample_weight(self) -> Floats:
        """The weight of each merged row, with that of its class."""
        return self.merged.weights * self.given.class_weight[self.labels]

    @property
    def class_totals(self) -> Floats:
        """The total weight of each class."""
        return np.asarray(np.bincount(self.labels, self.sample_weight), np.float64)

    @property
    def mean_weight(self) -> float:
        return float(self.sample_weight.mean())

    @property
    def typical_weight(self) -> float:
        return typical_size(self.sample_weight)

    @property
    def typical_targets(self) -> Floats:
        """Targets like those of all the rows, with the least and the greatest among them."""
        return self.y

    @property
    def is_narrowed(self) -> bool:
        """Whether training sets some empty columns aside."""
        return self.columns is not None and self.columns.drops_any

    @cached_property
    def full_rows(self) -> Matrix:
        """The merged rows with all their columns, on whose number ``gamma="scale"`` and ``"auto"`` depend."""
        return self.X if self.columns is None else take(self.X, self.merged.rows)

    @cached_property
    def narrow_rows(self) -> Matrix:
        """The merged rows as the solvers see them: if they are wide and sparse, without their empty columns."""
        return self.full_rows if self.columns is None else self.columns.narrowed(self.full_rows)

    def names_of(self, pair: int) -> tuple[Any, ...]:
        """Return the user's labels of a pair's classes, in their order."""
        assert self.given.classes is not None
        return tuple(self.given.classes[np.sort(pairs_of(self.class_count).sides[pair])].tolist())

    def background_of(self, model: Model) -> Background | None:
        """Return what `explain` needs to know of these rows."""
        support = np.zeros(0, np.int64) if self.is_sample else model.support
        return Background.of(model, self.X, self.merged, self.given.classes is not None, support)


def _comparable(X: Any, columns: Columns | None) -> Matrix | None:
    """Return the rows that merging compares: where possible the full ones, which sort as their dense form would."""
    if columns is None:
        return None
    return X if columns.width <= _MAX_COMPARED_WIDTH else columns.narrowed(X)
