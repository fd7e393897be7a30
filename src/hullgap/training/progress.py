"""Showing how a fit or a search is getting on: as a bar in a terminal or a notebook, and otherwise as lines."""

import math
import sys
import time
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Self, TextIO

from hullgap.solvers.settings import Progress, Settings
from hullgap.text import plain

DISPLAY: ContextVar["Display | None"] = ContextVar("display", default=None)
"""The display to which every fit in this context reports."""

LONG_FIT = 180.0  # seconds

_SECONDS_BETWEEN_UPDATES = 0.5
_LOOSEST_GOAL = 0.1
_NEARLY_FULL = 0.99  # share of a bar, until the work has ended


class Display:
    """Prints notes, and no progress. It is the `DISPLAY` within its context.

    ``goal`` is the gap at which a fit ends, and ``way_out`` names what to use in place of a long exact fit.
    """

    shows_progress = False

    def __init__(self, name: str, goal: float, way_out: str | None, stream: TextIO | None, prefix: str = "") -> None:
        self._name, self._goal, self._way_out, self.stream, self._prefix = name, goal, way_out, stream, prefix
        self._began = self._updated = time.monotonic()
        self._has_forewarned = False

    @staticmethod
    def silent() -> "Display":
        """Return a display that prints nothing, for work that another display already covers."""
        return Display("", _LOOSEST_GOAL, None, None)

    def __enter__(self) -> Self:
        self._token = DISPLAY.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        DISPLAY.reset(self._token)

    def say(self, text: str) -> None:
        print(plain(self._prefix + text), file=self.stream, flush=True)

    def forewarn(self, seconds_left: float) -> None:
        """Say once that the fit is going to be long, if it is."""
        seconds = time.monotonic() - self._began + seconds_left
        if seconds > LONG_FIT and not self._has_forewarned:
            self._has_forewarned = True
            advice = f" {self._way_out} takes time in proportion to the rows, and is often as accurate."
            estimate = f"This exact fit may take {math.ceil(seconds / 60):,} minutes, by a rough estimate."
            self.say(estimate + advice if self._way_out else estimate)

    def watch(self, progress: Progress) -> None:
        """Show the progress, now and then. A fit's share is how far its gap has fallen, on a logarithmic scale."""
        if time.monotonic() < self._updated + _SECONDS_BETWEEN_UPDATES:
            return
        self._updated = time.monotonic()
        if progress.share is not None:
            share, figures = progress.share, f"{progress.steps:,} fits, {progress.share:.0%}"
        else:
            share = math.log(progress.gap, min(self._goal, _LOOSEST_GOAL)) if 0 < progress.gap < 1 else 0.0
            figures = f"{progress.steps:,} steps, gap {progress.gap:.2g}"
        self._show(min(share, _NEARLY_FULL), f"{self._updated - self._began:.1f} s, {figures}")

    def _show(self, share: float, figures: str) -> None:
        pass


class Lines(Display):
    shows_progress = True

    def _show(self, share: float, figures: str) -> None:
        self.say(figures)


class _Bar(Display):
    """A bar that rich draws. It is gone when the work has ended."""

    shows_progress = True

    def __enter__(self) -> Self:
        from rich import console, progress

        columns = progress.TextColumn(self._name), progress.BarColumn(), progress.TextColumn("{task.description}")
        self._bar = progress.Progress(
            *columns, console=console.Console(file=self.stream), transient=True, redirect_stdout=False
        )
        self._task = self._bar.add_task("", total=None)
        return super().__enter__()

    def _show(self, share: float, figures: str) -> None:
        self._bar.update(self._task, total=1, completed=share, description=figures)


class TerminalBar(_Bar):
    def __enter__(self) -> Self:
        super().__enter__()
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._bar.stop()

    def say(self, text: str) -> None:
        self._bar.console.out(plain(self._prefix + text), highlight=False)

    def _show(self, share: float, figures: str) -> None:
        super()._show(share, figures)
        self._bar.refresh()


class NotebookBar(_Bar):
    """It replaces one output of the cell, since rich's own live display would need ipywidgets."""

    def __enter__(self) -> Self:
        from IPython.display import display

        super().__enter__()
        self._output = display(self._bar.make_tasks_table(self._bar.tasks), display_id=True)
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._output.update({"text/html": "", "text/plain": ""}, raw=True)

    def _show(self, share: float, figures: str) -> None:
        super()._show(share, figures)
        self._output.update(self._bar.make_tasks_table(self._bar.tasks))


def verbose_display(estimator: Any, goal: float = _LOOSEST_GOAL, way_out: str | None = None) -> Display:
    """Return the display that suits standard output. Within another display it is lines, since two bars would clash."""
    kind: type[Display] = Lines
    if DISPLAY.get() is None and _is_in_notebook():
        kind = NotebookBar
    elif DISPLAY.get() is None and sys.stdout.isatty():
        kind = TerminalBar
    name = type(estimator).__name__
    return kind(name, goal, way_out, sys.stdout, f"[{name}] ")


def watched(settings: Settings) -> Settings:
    """Return the settings with which a solver tells the present display of its progress."""
    display = DISPLAY.get()
    if display and display.shows_progress:
        settings = replace(settings, watch=display.watch)
    if display and display.stream and settings.seconds_left() >= LONG_FIT:
        settings = replace(settings, forewarn=display.forewarn)
    return settings


def _is_in_notebook() -> bool:
    from rich.console import Console

    return Console().is_jupyter
