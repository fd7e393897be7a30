"""The command line: arguments in, a library call, a view out.

Each command imports the library when it runs, so that ``--help`` loads none of it.
"""

import errno
import os
import signal
import sys
import warnings
from typing import Annotated, Any, NoReturn

import typer

from hullgap import __version__
from hullgap.cli.check import check
from hullgap.cli.console import checked_output, note
from hullgap.cli.explain import explain
from hullgap.cli.plot import plot
from hullgap.cli.predict import predict
from hullgap.cli.train import train
from hullgap.cli.verify import verify
from hullgap.errors import HullgapError

_STDOUT = 1
_STDERR = 2

_BAD_INPUT = 2  # as an exit status; the others are those that shells give for the signals
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_TERMINATED = 143

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _command in (train, predict, check, verify, explain, plot):
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"hullgap {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Train support vector machines, and check whether classes can be separated.

    Exit status: 0 for an answer, 1 for a failed verify or --require, 2 for bad input or a failed write.
    """


def main(arguments: list[str] | None = None) -> NoReturn:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for position, word in enumerate(arguments[:-1]):
        if word == "--cv" and arguments[position + 1].isdecimal():  # as scikit-learn's users write it
            arguments[position + 1] = f"--folds={arguments[position + 1]}"
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))  # so that temporary files are removed
    try:
        with warnings.catch_warnings(), checked_output():
            warnings.showwarning = _show_warning
            try:
                app(arguments, prog_name="hullgap")
            except SystemExit as ended:
                if _is_closed_pipe(ended.__context__):  # Typer would exit with 1, a failed check
                    _leave(_PIPE_CLOSED)
                raise
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except (HullgapError, OSError, MemoryError) as error:
        if _is_closed_pipe(error):
            _leave(_PIPE_CLOSED)
        _report(error)
        if isinstance(error, OSError) and not error.filename:
            _leave(_BAD_INPUT)
        sys.exit(_BAD_INPUT)
    finally:
        signal.signal(signal.SIGTERM, previous)
    sys.exit(0)


def _is_closed_pipe(error: BaseException | None) -> bool:
    """Windows calls a write to a pipe that nobody reads an invalid argument."""
    if os.name == "nt" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _leave(status: int) -> NoReturn:
    """Exit without flushing standard output, which has itself failed."""
    _discard(_STDOUT)
    sys.exit(status)


def _discard(descriptor: int) -> None:
    """Send whatever is still to be written to this descriptor nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _report(error: Exception) -> None:
    """Name the error. If standard error is on the full disk too, the exit status alone must tell."""
    try:
        note(f"error: {_described(error)}")
    except OSError:
        _discard(_STDERR)


def _described(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns, or a machine with more."
    if isinstance(error, OSError):
        return f"Cannot write {error.filename or 'the output'}: {error.strerror or error}."
    return str(error)


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    note(f"warning: {message}")
