"""Splitting a sample into rows to train on and rows to hold out, so that the first tell nothing of the second."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from hullgap.arrays import Ints, Mask
from hullgap.errors import InputError
from hullgap.files.cells import FEW_LEVELS
from hullgap.files.dataset import Dataset
from hullgap.files.names import listed
from hullgap.files.preparation import TableLayout
from hullgap.files.tasks import TaskKind
from hullgap.text import counted
from hullgap.workflows.samples import Repetition, Sample

_BEYOND_CHANCE = 1e-6
_SEED = 0  # files often come sorted by class, so folds are shuffled, always in the same way


class Split(NamedTuple):
    """How many of each row's observations are trained on, and how many are held out."""

    train: Ints
    test: Ints


def splits_of(sample: Sample, folds: int) -> list[Split]:
    """Return up to so many splits. Those that leave nothing to learn from, or nothing to predict, are left out."""
    return [split for split in _all_splits(sample, folds) if _is_usable(sample, split)]


def require_folds(sample: Sample, folds: int) -> None:
    """Refuse a sample that is too small for so many folds."""
    data = sample.data
    if data.group_doubt:
        raise InputError(data.group_doubt)
    if data.task == TaskKind.CLASSIFY:
        largest, second = pd.Series(sample.observations).groupby(data.y).sum().nlargest(2)
        if largest < folds or second < 2:
            raise InputError(
                f"There are too few rows for {folds} folds: the two largest classes have {largest} and {second}. "
                "Lower --folds."
            )
    elif sample.observations.sum() < 2 * folds:
        raise InputError(f"There are too few rows for {folds} folds: {sample.observations.sum()}. Lower --folds.")

    usable = len(splits_of(sample, folds))
    cure = "" if data.groups is None else ", or choose other --groups (none for no groups)"
    if data.times is not None:
        if (times := len(np.unique(data.times))) <= folds:
            raise InputError(f"--time: {folds} folds need {folds + 1} different times, not {times}. Lower --folds.")
        if not usable:
            needed = ", of two classes or more" if data.task == TaskKind.CLASSIFY else ""
            raise InputError(f"--time: no rows have enough earlier ones to learn from{needed}. Give more rows{cure}.")
        return
    units = "different rows" if data.groups is None else f"groups of {data.group_column}"
    if sample.unit_count < folds:
        raise InputError(f"There are too few {units} for {folds} folds: {sample.unit_count}. Lower --folds{cure}.")
    if usable < folds:
        raise InputError(f"There are too few {units}: some fold leaves too little to learn from. Give more{cure}.")


def fold_notes(sample: Sample) -> list[str]:
    """Return what tells the user how rows are held out."""
    data, notes = sample.data, []
    if data.groups is not None:
        groups = counted(len(np.unique(data.groups)), "group")
        notes.append(f"Rows with the same {data.group_column} are held out together, in {groups} (--groups none).")
    elif suspects := _columns_like_groups(data):
        notes.append(
            f"warning: the rows that share a value of {listed(suspects)} always share their label. If that column "
            "names a subject, these scores are too high: give it to --groups."
        )
    if data.times is not None:
        whose = "" if data.groups is None else ", of other groups"
        notes.append(f"Held-out rows are predicted only from earlier rows{whose}, so the earliest are not scored.")
    if copies := len(sample.copies) - len(np.unique(sample.copies)):
        notes.append(f"Took {counted(copies, 'row')} for copies of others. No row is predicted from its own copy.")
    if sample.deals_observations:
        notes.append("This is a table of counts, so the observations that a row stands for are held out separately.")
    elif sample.repetition != Repetition.COUNTS and data.weights is not None:
        notes.append("A row is held out with all its weight.")
    if sample.repetition == Repetition.NATURAL and data.groups is None:
        notes.append("The columns have few values, so identical rows are taken for separate observations.")
    return notes


def _columns_like_groups(data: Dataset) -> list[str]:
    """Return the columns of many codes that repeat, and whose rows agree in their labels far beyond chance."""
    if not isinstance(data.layout, TableLayout) or data.task == TaskKind.OUTLIERS:
        return []
    labels = pd.factorize(data.y)[0]
    agreement = np.square(np.bincount(labels) / len(labels)).sum()
    names = []
    for column, first in zip(data.layout.columns, data.layout.firsts, strict=True):
        block = data.X[:, first : first + len(column.features)]
        values = block[:, 0] if column.levels is None else block.argmax(axis=1)
        if (values == np.round(values)).all() and (count := len(pd.unique(values))) > FEW_LEVELS:
            is_pure = len(pd.unique(pd.factorize(values)[0] * (labels.max() + 1) + labels)) == count
            if is_pure and agreement ** (len(labels) - count) < _BEYOND_CHANCE:
                names.append(column.name)
    return names


def _all_splits(sample: Sample, folds: int) -> list[Split]:
    if sample.data.times is not None:
        return _forward_splits(sample, folds)
    folds = min(folds, sample.unit_count)
    if folds < 2:
        return []
    if sample.deals_observations:
        return [Split(sample.observations - held, held) for held in _dealt_observations(sample, folds)]
    places = _dealt_units(sample, folds)
    return [_without_leaks(sample, places != fold, places == fold) for fold in range(folds)]


def _is_usable(sample: Sample, split: Split) -> bool:
    needed = 2 if sample.data.task == TaskKind.CLASSIFY else 1
    return bool(split.test.any()) and len(pd.unique(sample.data.y[split.train > 0])) >= needed


def _without_leaks(sample: Sample, is_training: Mask, is_held: Mask) -> Split:
    """Return the split, without any training row that is a copy of a held-out one or of the same unit."""
    for ties in (sample.copies, sample.units):
        is_training = is_training & ~np.isin(ties, ties[is_held])
    return Split(sample.observations * is_training, sample.observations * is_held)


def _strata(sample: Sample) -> Ints:
    """Return each row's class, counted from the rarest; or 0 if there are no classes."""
    if sample.data.task != TaskKind.CLASSIFY:
        return np.zeros(len(sample.units), np.int64)
    labels = pd.factorize(sample.data.y)[0]
    return np.asarray(np.argsort(np.argsort(np.bincount(labels), kind="stable"))[labels])


def _dealt_units(sample: Sample, folds: int) -> Ints:
    """Return each row's fold. A unit goes by its rarest class, so that every class is spread over the folds."""
    units = pd.factorize(sample.units)[0]
    return np.asarray(_dealt(pd.Series(_strata(sample)).groupby(units).min().to_numpy(), folds)[units])


def _dealt_observations(sample: Sample, folds: int) -> list[Ints]:
    """Return how many of each row's observations each fold gets, just as if they were written out.

    Equal shares would give the held-out rows the very proportions of the training rows, which is a leak.
    """
    count = len(sample.units)
    rows = np.repeat(np.arange(count), sample.observations)
    places = _dealt(_strata(sample)[rows], folds)
    return [np.bincount(rows[places == fold], minlength=count) for fold in range(folds)]


def _dealt(strata: Ints, folds: int) -> Ints:
    """Return a fold for each entry, with each stratum spread evenly where that can be done."""
    splitter = StratifiedKFold if strata.any() and np.bincount(strata).max() >= folds else KFold
    places = np.empty(len(strata), np.int64)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # such a class is simply absent from some folds
        for fold, (_, held) in enumerate(splitter(folds, shuffle=True, random_state=_SEED).split(strata, strata)):
            places[held] = fold
    return places


def _forward_splits(sample: Sample, folds: int) -> list[Split]:
    """Return splits that each hold out one period, and train on those before it.

    A unit that also has earlier rows is held out only in its turn, and is then left out of the training rows.
    Holding out all such units at once could leave nothing to train on.
    """
    periods = _periods(sample, folds + 1)
    folds = int(periods.max())
    units = pd.factorize(sample.units)[0]
    first_periods = pd.Series(periods).groupby(units).transform("min").to_numpy()
    turns = np.random.default_rng(_SEED).permutation(units.max() + 1)[units] % max(folds, 2)
    splits = []
    for period in range(1, folds + 1):
        is_held = (periods == period) & ((first_periods == period) | (turns == period - 1))
        splits.append(_without_leaks(sample, periods < period, is_held))
    return splits


def _periods(sample: Sample, count: int) -> Ints:
    """Return each row's period, of up to so many with about equally many observations. Equal times share one."""
    assert sample.data.times is not None
    moments = np.unique(sample.data.times, return_inverse=True)[1]
    ends = np.cumsum(np.bincount(moments, sample.observations))
    count = min(count, len(ends))
    steps = np.arange(1, count)
    starts = np.searchsorted(ends, ends[-1] * steps / count, "right")
    # Each period needs a moment of its own, however crowded the others are.
    starts = np.clip(np.maximum.accumulate(starts - steps), 0, len(ends) - count) + steps
    return np.asarray(np.searchsorted(starts, moments, "right"))
