"""A search that chooses its own candidates: the fits that `Duels` asks for, on threads or on a cluster."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import is_classifier

from hullgap.matrices.devices import keeping_the_gpu
from hullgap.native.threads import Team, cluster_is_active, single_threaded_blas
from hullgap.solvers.sharing import most_in_memory
from hullgap.training.progress import DISPLAY, Display
from hullgap.tuning.duels import Duels, Turn
from hullgap.tuning.evidence import Evidence
from hullgap.tuning.fitter import least_memory
from hullgap.tuning.holdout import Criterion, Holdout, NeedsTheGrid, Outcome, Unscored, fitted_on
from hullgap.tuning.lattice import MEDIUM_TABLE, Lattice, Site, point_at
from hullgap.tuning.log import TrialLog
from hullgap.tuning.lookahead import ClusterBatches, Lookahead
from hullgap.tuning.paths import Trial

_STAGE_SHARE = 1 / 5  # of the rows, that a stage holds out at least
_MANY_ROWS = 10_000  # from which a fit makes good use of a few threads
_THREADS_FOR_MANY_ROWS = 4
_MAX_LANES = 8  # further guesses are seldom right
_MAX_GUESSES = 4 * _MAX_LANES
_KEPT_ENTRIES = 2**23  # of all the folds' rows; if they have more, each fit picks its own

_FitKey = tuple[Site, int]  # a candidate and a split


class Splits(NamedTuple):
    """The folds of a walk."""

    holdout: Callable[[int], Holdout]
    sizes: Sequence[tuple[int, int]]  # how many rows each trains on, and how many it holds out
    row_count: int
    entry_count: int  # of all the rows


class Walked(NamedTuple):
    sites: list[Site]  # in the order in which they were first tried, by which the trials number them
    trials: list[Trial]
    leaders: list[Site]
    winner: Site


def walk(estimator: Any, lattices: Sequence[Lattice], splits: Splits, criterion: Criterion, verbose: int = 0) -> Walked:
    """Return what the duels on those lattices tried and chose. Raises `NeedsTheGrid` if that would do better."""
    team, stages = Team.of(estimator.n_threads), _stages(splits)
    lanes = _lane_count(estimator, team, splits.row_count)
    is_by_row = criterion.scoring.is_by_row(estimator)
    # With a few rows of a rare class, duels would last through most folds, and cost more than the grid.
    may_give_up = is_classifier(estimator) and splits.row_count <= MEDIUM_TABLE
    fits = _Fits(splits, criterion, 1 / lanes, get_config())
    with ExitStack() as resources:
        resources.enter_context(keeping_the_gpu())
        runner: ClusterBatches[_FitKey, Outcome] | Lookahead[_FitKey, Outcome | Unscored]
        if cluster_is_active():
            runner = ClusterBatches(fits.scored)
        else:
            if lanes > 1:  # as in `run_paths`
                resources.enter_context(single_threaded_blas())
            runner = resources.enter_context(Lookahead(fits.fitted, team, lanes, is_by_row))
        resources.enter_context(team.child(team.size // lanes).lent())  # for a scorer's predictions
        referee = _Referee(runner.result, lattices, stages, criterion, is_by_row, may_give_up, TrialLog(verbose))
        referee.log.announce(f"choosing candidates by duels on {len(splits.sizes):,} folds")
        duels = Duels(lattices, len(stages), splits.row_count, referee.judge)
        winner = duels.winner()
    return Walked(list(referee.places), referee.log.all, duels.leaders, winner)


def _stages(splits: Splits) -> list[list[int]]:
    """Return the splits of each stage. Those with most to learn from come first, as they say most of the last fit."""
    trained, held = np.transpose(splits.sizes)
    each = max(round(_STAGE_SHARE * splits.row_count / max(held.mean(), 1)), 1)
    count = -(-len(held) // each)
    is_even = np.ptp(trained) <= 1
    order = np.arange(len(held)) if is_even else np.argsort(-trained, kind="stable")
    return [order[first::count].tolist() for first in range(count)]


def _lane_count(estimator: Any, team: Team, row_count: int) -> int:
    """Return how many fits run side by side."""
    if estimator.device == "cuda":
        return 1
    threads = _THREADS_FOR_MANY_ROWS if row_count > _MANY_ROWS else 1
    return max(min(team.size // threads, _MAX_LANES, most_in_memory(least_memory([estimator]))), 1)


@dataclass
class _Fits:
    """Makes any candidate's fit on any split, on any thread or worker."""

    splits: Splits
    criterion: Criterion
    memory_share: float
    config: dict[str, Any]  # scikit-learn's, which each thread has for itself
    _kept: dict[int, Holdout] = field(default_factory=dict)

    def fitted(self, key: _FitKey, team: Team) -> Outcome | Unscored:
        """Call it in a context of its own."""
        site, split = key
        DISPLAY.set(Display.silent())
        with config_context(**self.config), team.lent():
            return fitted_on(self._holdout(split), site, self.criterion, self.memory_share)

    def scored(self, key: _FitKey, team: Team) -> Outcome:
        """Score it too, as a worker must: a fit whose probabilities are put off cannot be sent back."""
        fit = self.fitted(key, team)
        with config_context(**self.config), team.lent():
            return fit.scored(self.criterion) if isinstance(fit, Unscored) else fit

    def _holdout(self, split: int) -> Holdout:
        holdout = self._kept.get(split) or self.splits.holdout(split)
        if self.splits.entry_count * len(self.splits.sizes) <= _KEPT_ENTRIES:
            self._kept[split] = holdout
        return holdout


@dataclass
class _Referee:
    """Answers the duels' questions, and keeps the trials that they asked for."""

    result: Callable[[_FitKey, Sequence[_FitKey]], Outcome | Unscored]
    lattices: Sequence[Lattice]
    stages: list[list[int]]
    criterion: Criterion
    is_by_row: bool  # or else the pieces of a score are those of a jackknife
    may_give_up: bool  # for the whole grid, if the first score is noisy
    log: TrialLog
    places: dict[Site, int] = field(default_factory=dict)
    with_pieces: dict[int, bool] = field(default_factory=dict)  # by split
    has_reliable_pieces: bool = False  # of the first candidate

    def judge(self, turn: Turn, likely: list[Turn]) -> Evidence:
        site, stage = turn
        own = [(site, split) for split in self.stages[stage]]
        keys = own + [(other, split) for other, its in likely if (other, its) != turn for split in self.stages[its]]
        is_first = not self.places
        evidence = Evidence.joined([self._evidence(keys, done) for done in range(len(own))])
        if is_first and self.may_give_up and evidence.is_noisy(1 / len(self.stages)):
            raise NeedsTheGrid
        return evidence

    def _evidence(self, keys: list[_FitKey], done: int) -> Evidence:
        """Return that of the next of these fits, of which so many are done."""
        site, split = keys[done]
        outcome = self.result((site, split), keys[done + 1 : done + _MAX_GUESSES])
        # A jackknife is dear, so later folds have none once a fold's is reliable. All candidates must have the same.
        needs_pieces = self.with_pieces.setdefault(split, self.is_by_row or not self.has_reliable_pieces)
        if isinstance(outcome, Unscored):
            outcome = outcome.scored(self.criterion, needs_pieces)
        if needs_pieces and self.places.get(site, len(self.places)) == 0:
            self.has_reliable_pieces |= (
                0 < outcome.evidence.row_deviation < math.inf and not outcome.evidence.is_noisy()
            )
        place = self.places.setdefault(site, len(self.places))
        times = outcome.fit_time, outcome.score_time
        trial = Trial(place, split, *times, outcome.scores, is_finished=outcome.is_finished)
        self.log.add(trial, point_at(self.lattices, site), left=len(keys) - done - 1)
        return outcome.evidence if needs_pieces else outcome.evidence._replace(pieces=np.zeros(0), shares=np.zeros(0))
