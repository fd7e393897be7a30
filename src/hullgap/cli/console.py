"""The standard streams: results on standard output, and notes and progress on standard error."""

import io
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from hullgap.text import plain


def note(*lines: str) -> None:
    for line in lines:
        print(plain(line), file=sys.stderr)


def show_json(fields: dict[str, Any]) -> None:
    from hullgap.views.fields import as_json

    print(as_json(fields))


@contextmanager
def checked_output() -> Iterator[None]:
    """Raise `OSError`, at the latest on leaving, unless all that is printed reaches standard output.

    An unbuffered stream, as under ``python -u``, ignores a write that the system cuts short. A buffered one
    writes the rest, and so meets the error.
    """
    stream = sys.stdout
    if isinstance(getattr(stream, "buffer", None), io.FileIO):
        buffer = io.BufferedWriter(io.FileIO(stream.fileno(), "w", closefd=False))
        stream = io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
    with redirect_stdout(stream):
        try:
            yield
        finally:
            stream.flush()


@contextmanager
def forewarning(way_out: str | None) -> Iterator[None]:
    """Say early if an exact fit is going to take many minutes, and name the way out if there is one."""
    from hullgap.estimators.outcomes import FOREWARNER, forewarner

    token = FOREWARNER.set(forewarner(note, way_out))
    try:
        yield
    finally:
        FOREWARNER.reset(token)


@contextmanager
def progress_bar(what: str, goal: float = 1e-3) -> Iterator[None]:
    """On a terminal, a bar that fills as the gap falls towards ``goal``."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from hullgap.estimators.outcomes import WATCHER

    columns = TextColumn(what), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)

        def watch(progress: Any) -> None:
            if progress.share is not None:
                bar.update(task, total=1, completed=min(progress.share, 0.99), description=f"{progress.share:.0%}")
            elif progress.gap > 0:
                share = math.log(min(progress.gap, 1.0)) / math.log(min(goal, 0.1))
                bar.update(task, total=1, completed=min(share, 0.99), description=f"gap {progress.gap:.1e}")

        token = WATCHER.set(watch)
        try:
            yield
        finally:
            WATCHER.reset(token)
