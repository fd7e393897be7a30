"""`TrialLog`: a search's trials so far, and what the display says of them."""

import math

from hullgap.solvers.settings import Progress
from hullgap.training.progress import DISPLAY
from hullgap.tuning.lattice import GridPoint
from hullgap.tuning.paths import Trial


class TrialLog:
    """Collects the trials, from any thread."""

    def __init__(self, verbose: int) -> None:
        self.all: list[Trial] = []
        self._verbose, self._display = verbose, DISPLAY.get()
        self._share = 0.0

    def announce(self, plan: str) -> None:
        if self._verbose and self._display:
            self._display.say(plan)

    def add(self, trial: Trial, point: GridPoint, left: int) -> None:
        """``left`` is how many trials are to follow. A walk only guesses that, so the bar is kept from going back."""
        self.all.append(trial)
        if self._display is None:
            return
        done = len(self.all)
        self._share = max(self._share, done / (done + left))
        self._display.watch(Progress(done, math.nan, self._share))
        if self._verbose > 1:
            parameters = ", ".join(f"{name}={value}" for name, value in point.items())
            outcome = "failed" if trial.failure or isinstance(trial.test, str) else f"score {trial.test}"
            self._display.say(f"fold {trial.split + 1}, {parameters}: {outcome}, {trial.fit_time:.2g} s")
