"""Writing a file whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hullgap.errors import InputError
from hullgap.files.streams import AnyPath


def check_writable(path: AnyPath, *inputs: AnyPath) -> None:
    """Refuse a hopeless output path before any long work."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if target.is_file() and any(os.path.isfile(other) and target.samefile(other) for other in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")


@contextmanager
def replacing(path: AnyPath) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of ``path`` only once it is complete."""
    check_writable(path)
    if os.path.exists(path) and not os.path.isfile(path):  # a device or pipe cannot be replaced
        with _failure_named(path), open(path, "wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".hullgap-{secrets.token_hex(6)}.tmp")
    try:
        with _failure_named(path):
            with open(draft, "xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _failure_named(path: AnyPath) -> Iterator[None]:
    """Put ``path`` on any `OSError`, which would otherwise name a draft, or no file at all."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
