"""The folds that `SVCCV` and `SVRCV` make of a mere number. They part no group, and no row from its copies."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from hullgap.arrays import Array, Ints, Matrix
from hullgap.training.repeats import can_repeat_by_chance, points_of

_DEFAULT_FOLDS = 5
_FEW_COPIES = 0.02  # of the rows; fewer could hardly flatter a score, so the folds stay scikit-learn's
_MIXED = 0.02  # of the repeated rows; if more have several labels, they are separate observations


def safe_splits(cv: Any, X: Matrix, y: Array, groups: Any, is_classifier: bool) -> Any:
    """Return what to split by in place of ``cv``. A splitter, or a list of splits, is the user's own choice."""
    if not (cv is None or isinstance(cv, Integral)):
        return cv
    count = _DEFAULT_FOLDS if cv is None else int(cv)
    if groups is not None:
        return (StratifiedGroupKFold if is_classifier else GroupKFold)(count)
    firsts, points = points_of(X, np.arange(len(y)))
    if not _are_copies(X, y, firsts, points):
        return cv
    sizes = np.sort(np.unique(y[firsts], return_counts=True)[1]) if is_classifier else np.array([len(firsts)])
    if not 1 < count <= sizes[-1] or sizes[-2:].min() == 1:  # some fold would be empty, or be trained on one class
        return cv
    splits = (StratifiedKFold if is_classifier else KFold)(count).split(firsts, y[firsts])
    return [tuple(np.flatnonzero(np.isin(points, side)) for side in split) for split in splits]


def _are_copies(X: Matrix, y: Array, firsts: Ints, points: Ints) -> bool:
    """Rows of a few coarse columns repeat by chance, and new rows will repeat them too."""
    if len(firsts) > (1 - _FEW_COPIES) * len(y):
        return False
    is_repeated = np.bincount(points) > 1
    is_mixed = np.bincount(points, y != y[firsts][points]) > 0
    return is_mixed.sum() <= _MIXED * is_repeated.sum() and not can_repeat_by_chance(X[firsts], len(y))
