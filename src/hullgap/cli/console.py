"""The standard streams: results on standard output, and notes and progress on standard error."""

import io
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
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


def progress_bar(what: str, goal: float = 1e-3, way_out: str | None = None) -> AbstractContextManager[Any]:
    """On a terminal, a bar that fills as the gap falls towards ``goal``. Anywhere, early word of a long exact fit."""
    from hullgap.training.progress import Display, TerminalBar

    return (TerminalBar if sys.stderr.isatty() else Display)(what, goal, way_out, sys.stderr)
