"""Probabilities from held-out scores: the folds, and the sigmoid of each pair of classes (Platt 1999)."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import Floats, Ints
from hullgap.estimators import outcomes
from hullgap.estimators.labelled import Labelled
from hullgap.estimators.posing import Machines
from hullgap.estimators.repeats import Repeats
from hullgap.estimators.sigmoids import fitted_sigmoids, uncalibrated_sigmoids
from hullgap.native.threads import OutOfTime
from hullgap.results import Status
from hullgap.solvers.settings import Settings

FOLDS = 5

_SEEDS = 2**31 - 1
_SOLVING_TIME = 3 / 4  # of the time left, that a fold may take before it scores its held-out rows


class FoldFit(NamedTuple):
    """A fold's machines, and the function that scores some merged rows with them.

    It gives each row's score against each of the other classes, positive for the first class of the pair.
    """

    machines: Machines
    scores_of: Callable[[Ints, Settings], Floats]


class Calibration(NamedTuple):
    """Each pair's ``(A, B)``, for which its first class has probability ``1 / (1 + exp(A s + B))`` at the score s."""

    sigmoids: Floats
    fold_count: int  # that there was time for
    is_cut_short: bool
    unfinished: Machines | None  # those of a fold that stopped short of the optimum

    def warn_if_unfinished(self, data: Labelled, tol: float, is_model_finished: bool) -> bool:
        """Warn of what the folds left undone, and return whether there was any. An unfinished model has said enough."""
        if not self.fold_count:
            _warn("No time was left to calibrate the probabilities, so they only rank the rows. Raise max_time.")
        elif self.unfinished is not None and is_model_finished:
            outcomes.warn_if_unfinished(data, self.unfinished, tol, "A probability fold")
        elif self.is_cut_short and is_model_finished:
            _warn(f"There was time for only {self.fold_count} of the probabilities' {FOLDS} folds. Raise max_time.")
        return self.is_cut_short or self.unfinished is not None


def calibrate(
    data: Labelled, random: np.random.RandomState, fit_fold: Callable[[Floats, Settings], FoldFit], settings: Settings
) -> Calibration:
    """Fit the sigmoids on as many folds as there is time for.

    ``fit_fold(shares, settings)`` trains on those shares of the merged rows' weights.
    """
    merged, labels = data.merged, data.merged_labels
    repeats = Repeats.of(data.X, merged.rows, labels, merged.weights, np.bincount(merged.owners))
    evidence = repeats.evidence(merged.weights)
    folds = [held for held in _held_shares(repeats, labels, random) if held.any()]
    strict = replace(settings, team=settings.team.until(settings.deadline + settings.grace() / 2))
    done: list[tuple[Ints, Floats, Floats]] = []
    unfinished = None
    for held in folds:
        if settings.limit_reached(0) == Status.OUT_OF_TIME:
            break
        shares, rows = 1 - held, np.flatnonzero(held)
        shares[(np.bincount(labels, shares) == 0)[labels]] = 1.0  # a class of one row cannot be held out
        try:
            fold = fit_fold(shares, strict.with_share_of_time(_SOLVING_TIME))
            is_late = Status.OUT_OF_TIME in fold.machines.statuses
            if is_late and done:  # its scores would only blur those of the finished folds
                break
            done.append((labels[rows], fold.scores_of(rows, strict), (held * evidence)[rows]))
        except OutOfTime:
            break
        if unfinished is None and not fold.machines.are_optimal:
            unfinished = fold.machines
        if is_late:
            break
    if not done:
        return Calibration(uncalibrated_sigmoids(len(data.classes)), 0, True, None)
    sigmoids = fitted_sigmoids(*map(np.concatenate, zip(*done, strict=True)))
    return Calibration(sigmoids, len(done), len(done) < len(folds), unfinished)


def _held_shares(repeats: Repeats, labels: Ints, random: np.random.RandomState) -> Floats:
    """Return the share of each row that each fold holds out. Each class's points are dealt to the folds like cards."""
    first_rows = np.unique(repeats.points, return_index=True)[1]
    places = np.argsort(np.lexsort((random.random_sample(len(first_rows)), labels[first_rows])))
    shares = 1.0 * (places[repeats.points] % FOLDS == np.arange(FOLDS)[:, None])
    # A count's observations fall at random. In equal shares, each fold would know the rates of those that it holds out.
    counts = repeats.observations[repeats.is_count].astype(np.int64)
    falls = np.random.default_rng(random.randint(_SEEDS)).multinomial(counts, np.full(FOLDS, 1 / FOLDS))
    shares[:, repeats.is_count] = falls.T / counts
    return np.asarray(shares)


def _warn(message: str) -> None:
    if not outcomes.ENDINGS_ARE_COUNTED.get():
        warnings.warn(message, ConvergenceWarning, stacklevel=6)
