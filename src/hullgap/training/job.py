"""`Job`: a task, a trainer and their settings. Every fit and every search runs one, wherever the rows are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hullgap.errors import warn_caller
from hullgap.solvers.settings import Settings
from hullgap.training.probabilities import with_probabilities
from hullgap.training.rows import Inputs, MergedRows
from hullgap.training.solved import Solved, Start
from hullgap.training.spaces import KernelOptions
from hullgap.training.tasks.base import Task

_MODEL_TIME = 1 / 2  # of max_time, that the model itself may take if it needs probabilities


class Prepared(Protocol):
    """The part of a fit that does not depend on C, nu or epsilon. Each trainer has its own class for it."""

    @property
    def inputs(self) -> Inputs: ...

    @property
    def rows(self) -> MergedRows: ...


class Trainer(Protocol):
    """How a task is solved: a frozen value that holds an estimator's parameters as they were given."""

    @property
    def kernel(self) -> KernelOptions | None: ...

    @property
    def reads_any_type(self) -> bool:
        """Whether it takes an array of any numeric type and order, so that ``X`` need not be copied."""

    def check(self, task: Any) -> None:
        """Refuse invalid parameters, and a task that it cannot solve."""

    def prepare(self, task: Any, inputs: Any, settings: Settings) -> Prepared:
        """Encode the rows, and do all the work that fits with another C, nu or epsilon can share."""

    def solve(self, task: Any, prepared: Any, settings: Settings, start: Start | None) -> Solved:
        """Solve every machine. A trainer that cannot use the start ignores it."""


@dataclass(frozen=True)
class Job:
    """One call of ``fit``. Its parameters have been checked, and the clock of ``max_time`` is running."""

    task: Task
    trainer: Trainer
    settings: Settings
    fold_random: Callable[[], np.random.RandomState] | None  # splits the rows into folds, if probabilities are wanted

    def prepare(self, inputs: Inputs) -> Prepared:
        return self.trainer.prepare(self.task, inputs, self.settings)

    def solve(self, prepared: Prepared, start: Start | None) -> Solved:
        """Return the fit without its probabilities, for which it leaves time."""
        settings = self.settings if self.fold_random is None else self.settings.with_share_of_time(_MODEL_TIME)
        solved = self.trainer.solve(self.task, prepared, settings, start)
        inputs = prepared.inputs
        return solved._replace(
            fit=replace(solved.fit, n_features_in=inputs.n_features, feature_names_in=inputs.feature_names)
        )

    def calibrated(self, solved: Solved, prepared: Prepared) -> Solved:
        """Return the fit with its probabilities, if they are wanted."""
        if self.fold_random is None:
            return solved
        return with_probabilities(solved, prepared.rows, self.fold_random(), self.task.easier, self.settings)

    def warn(self, solved: Solved, prepared: Prepared) -> None:
        """Emit all the warnings of a fit that is not part of a search."""
        for warning in (*solved.cautions, *map(ConvergenceWarning, solved.endings)):
            warn_caller(warning)
        advice = [check() for check in solved.advice]
        if self.trainer.kernel is not None or solved.fit.classes is None:  # only these have parameters with units
            advice += self.task.advice(solved.fit, prepared.rows, self.trainer.kernel)
        for message in filter(None, advice):
            warn_caller(message)


def summary_of(solved: Solved) -> str:
    """Return the line that a verbose fit prints at its end."""
    fit = solved.fit
    figures = [f"{np.sum(fit.n_iter):,} steps", f"gap {fit.duality_gap.max():.2g}"]
    if fit.model is not None:
        what = "support vectors" if fit.missed_share is None else f"landmarks that miss {fit.missed_share:.2%}"
        figures.insert(1, f"{len(fit.model.support):,} {what}")
    endings = ", ".join(sorted(set(map(str, solved.outcomes.statuses))))
    return f"{endings or 'one class'}: {', '.join(figures)}"
