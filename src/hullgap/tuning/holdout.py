"""One candidate of a walk on one fold: its fit, and the `Evidence` of its scores on the held-out rows."""

import math
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from hullgap.arrays import Floats, Ints
from hullgap.tuning.between_folds import BetweenFolds
from hullgap.tuning.evidence import MIN_PIECES, Evidence
from hullgap.tuning.fitter import Candidate, PathFitter, configured
from hullgap.tuning.folds import Call
from hullgap.tuning.lattice import Lattice, Site, point_at
from hullgap.tuning.results import number_of
from hullgap.tuning.scoring import Scores, Scoring, row_scores
from hullgap.tuning.stand_ins import remembering

_MIN_PART_ROWS = 10  # of a jackknife


class Holdout(NamedTuple):
    """A fold's rows, and the candidates as they are on that fold."""

    training: Call
    held: Call
    groups: Ints | None  # of the held-out rows
    estimator: Any
    lattices: Sequence[Lattice]
    shared: BetweenFolds = BetweenFolds.nothing()
    split: tuple[Any, Any] = ((), ())  # the positions of its training and held-out rows, among those that are shared


class Criterion(NamedTuple):
    """What a walk goes by."""

    scoring: Scoring
    metric: str | None = None  # if there are several


class NeedsTheGrid(Exception):
    """Ends a walk whose first scores show that it cannot, or should not, take the place of the whole grid."""


class Outcome(NamedTuple):
    """A scored fit."""

    scores: Scores
    evidence: Evidence
    fit_time: float
    score_time: float
    is_finished: bool


class Unscored(NamedTuple):
    """A fit that waits for a user's scorer, which is called only for the fits that the walk does ask for."""

    candidate: Candidate
    held: Call
    groups: Ints | None
    fit_time: float
    support_share: float

    def scored(self, criterion: Criterion, needs_pieces: bool = True) -> Outcome:
        candidate, began = self.candidate, time.perf_counter()
        scores = criterion.scoring.scores(candidate.estimator, self.held)
        score = _deciding(scores, criterion.metric)
        pieces = _jackknife(self, criterion, score) if needs_pieces else np.zeros(0)
        evidence = Evidence.of_fold(score, pieces, np.ones(len(pieces)) / len(pieces), len(self.held.y))
        evidence = evidence._replace(support_share=self.support_share)
        score_time = time.perf_counter() - began - candidate.deferred_seconds
        fit_time = self.fit_time + candidate.deferred_seconds
        return Outcome(scores, evidence, fit_time, score_time, candidate.is_finished)


def fitted_on(holdout: Holdout, site: Site, criterion: Criterion, memory_share: float) -> Outcome | Unscored:
    """Fit the candidate from scratch, so that its scores do not depend on the walk that led to it.

    Its cautions are dropped. The user did not ask for this candidate, and the refit repeats any that count.
    """
    began, held, shared, (train, test) = time.perf_counter(), holdout.held, holdout.shared, holdout.split
    template, memory_share = (
        configured(holdout.estimator, point_at(holdout.lattices, site)),
        memory_share * shared.memory_share,
    )
    with ExitStack() as resources:
        fitter = PathFitter(resources, memory_share, shared.stored(train), criterion.scoring.only_predicts)
        candidate = shared.without_a_fit(site, template, train, memory_share) or fitter.fitted(
            template, holdout.training
        )
    candidate = candidate._replace(estimator=shared.for_scoring(candidate.estimator, train, test, held.X))
    fit_time = time.perf_counter() - began
    support_share = len(candidate.estimator.support_) / len(holdout.training.y)
    rows = row_scores(candidate.estimator, held) if criterion.scoring.is_by_row(template) else None
    if rows is None:
        return Unscored(candidate, held, holdout.groups, fit_time, support_share)
    evidence = Evidence.of_rows(*rows, holdout.groups)._replace(support_share=support_share)
    score_time = time.perf_counter() - began - fit_time
    return Outcome(evidence.score, evidence, fit_time, score_time, candidate.is_finished)


def _deciding(scores: Scores, metric: str | None) -> float:
    if isinstance(scores, dict):
        if metric is None:
            raise NeedsTheGrid  # none of them decides
        return float(number_of(scores[metric]))
    return float(number_of(scores))


def _jackknife(fit: Unscored, criterion: Criterion, score: float) -> Floats:
    """Return the pieces of any scorer's score, by leaving out each part of the rows in turn.

    The scores of the parts themselves would not do: a part may lack a class, and a score may be a total.
    """
    parts = _parts(fit)
    count = int(parts.max()) + 1
    if count == 1:
        return np.array([score])
    estimator = fit.candidate.estimator
    machine_scores = estimator._from_scores(fit.held.X, lambda scores: scores)
    others = np.empty(count)
    for part in range(count):
        rows = np.flatnonzero(parts != part)
        rest = fit.held.on_rows(rows, None).copy()
        stand_in = remembering(estimator, rest.X, partial(machine_scores.take, rows, axis=0))
        others[part] = _score_or_nan(stand_in, rest, criterion)
    with np.errstate(invalid="ignore"):
        return np.asarray(score + (count - 1) * (others.mean() - others))


def _parts(fit: Unscored) -> Ints:
    """Return each held-out row's part. Groups stay together; without them, every part gets its share of a class."""
    y = np.asarray(fit.held.y)
    count = max(min(MIN_PIECES, len(y) // _MIN_PART_ROWS), 1)
    if fit.groups is not None:
        return np.unique(fit.groups, return_inverse=True)[1] % count
    order = np.argsort(y, kind="stable") if is_classifier(fit.candidate.estimator) else np.arange(len(y))
    return np.argsort(order) % count


def _score_or_nan(estimator: Any, rows: Call, criterion: Criterion) -> float:
    """The user has heard of any trouble with the whole fold. Trouble with a part only leaves the duel in doubt."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _deciding(criterion.scoring.deciding(estimator, rows, criterion.metric), None)
    except Exception:
        return math.nan
