"""Probabilities from held-out scores: the folds, and the sigmoid of each pair of classes (Platt 1999)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.native.threads import OutOfTime
from hullgap.results import Status
from hullgap.solvers.settings import Settings
from hullgap.training.endings import endings_of, kernel_machine_names
from hullgap.training.repeats import Repeats
from hullgap.training.rows import MergedRows
from hullgap.training.sigmoids import fitted_sigmoids, uncalibrated_sigmoids
from hullgap.training.solved import Folds, Outcomes, Solved

FOLDS = 5

_SEEDS = 2**31 - 1
_SOLVING_TIME = 3 / 4  # of the time left, that a fold may take before it scores its held-out rows


class _Calibration(NamedTuple):
    """Each pair's ``(A, B)``, for which its first class has probability ``1 / (1 + exp(A s + B))`` at the score s."""

    sigmoids: Floats
    fold_count: int  # that there was time for
    is_cut_short: bool
    unfinished: Outcomes | None  # those of a fold that stopped short of the optimum


def with_probabilities(
    solved: Solved, rows: MergedRows, random: np.random.RandomState, easier: str, settings: Settings
) -> Solved:
    """Return a classifier's fit with its sigmoids, and with a warning if any fold was skipped or unfinished."""
    assert solved.folds is not None
    sigmoids, fold_count, is_cut_short, unfinished = _calibrate(solved.folds, rows.class_count, random, settings)
    endings: tuple[str, ...] = ()
    if not fold_count:
        endings = ("No time was left to calibrate the probabilities, so they only rank the rows. Raise max_time.",)
    elif solved.fit.fit_status:  # an unfinished model has its own warning already
        pass
    elif unfinished is not None:
        endings = endings_of(unfinished, kernel_machine_names(rows, "A probability fold"), settings.tol, easier)
    elif is_cut_short:
        endings = (f"There was time for only {fold_count} of the probabilities' {FOLDS} folds. Raise max_time.",)
    fit_status = int(solved.fit.fit_status or is_cut_short or unfinished is not None)
    fit = replace(solved.fit, sigmoids=sigmoids, fit_status=fit_status)
    return solved._replace(fit=fit, endings=solved.endings + endings)


def _calibrate(training: Folds, class_count: int, random: np.random.RandomState, settings: Settings) -> _Calibration:
    """Fit the sigmoids on as many folds as there is time for."""
    data, multiples, class_worth = training.held()
    merged, labels = data.merged, data.labels
    repeats = Repeats.of(data.X, merged.rows, labels, merged.weights, multiples)
    evidence = repeats.evidence(merged.weights) * class_worth[labels]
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
            fold = training.fit(shares, strict.with_share_of_time(_SOLVING_TIME))
            is_late = Status.OUT_OF_TIME in fold.outcomes.statuses
            if is_late and done:  # its scores would only blur those of the finished folds
                break
            done.append((labels[rows], fold.scores_of(rows, strict), (held * evidence)[rows]))
        except OutOfTime:
            break
        if unfinished is None and not fold.outcomes.are_optimal:
            unfinished = fold.outcomes
        if is_late:
            break
    if not done:
        return _Calibration(uncalibrated_sigmoids(class_count), 0, True, None)
    sigmoids = fitted_sigmoids(*map(np.concatenate, zip(*done, strict=True)))
    return _Calibration(sigmoids, len(done), len(done) < len(folds), unfinished)


def _held_shares(repeats: Repeats, labels: Ints, random: np.random.RandomState) -> Floats:
    """Return the share of each row that each fold holds out. Each class's points are dealt to the folds like cards."""
    first_rows = np.unique(repeats.points, return_index=True)[1]
    places = np.argsort(np.lexsort((random.random_sample(len(first_rows)), labels[first_rows])))
    shares = 1.0 * (places[repeats.points] % FOLDS == np.arange(FOLDS)[:, None])
    # A count's observations go to the folds at random. An even split would leak the held-out class frequencies.
    counts = repeats.observations[repeats.is_count].astype(np.int64)
    falls = np.random.default_rng(random.randint(_SEEDS)).multinomial(counts, np.full(FOLDS, 1 / FOLDS))
    shares[:, repeats.is_count] = falls.T / counts
    return np.asarray(shares)
