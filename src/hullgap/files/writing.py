"""Writing a file whole or not at all."""

import io
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hullgap.errors import InputError
from hullgap.files.streams import CLOSE_IT, LOCKS_OPEN_FILES, AnyPath

_OWN_DESCRIPTOR = re.compile(r"/dev/(stdout|stderr)|/(?:dev|proc/self)/fd/(\d+)")
_DESCRIPTORS = {"stdout": 1, "stderr": 2}


def is_stream(path: AnyPath) -> bool:
    """Return whether the path is written into and not replaced: a device, a pipe, or a file that the shell opened."""
    return _descriptor_of(path) is not None or (os.path.exists(path) and not os.path.isfile(path))


def _descriptor_of(path: AnyPath) -> int | None:
    found = _OWN_DESCRIPTOR.fullmatch(os.path.abspath(path))
    return None if found is None else _DESCRIPTORS.get(found[1]) or int(found[2])


def check_writable(path: AnyPath, *inputs: AnyPath) -> None:
    """Refuse a hopeless output path before any long work."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if target.is_file() and any(_is_same_file(target, other) for other in inputs):
        raise InputError(f"{path} is also an input, and would be overwritten. Choose another name.")
    if LOCKS_OPEN_FILES and target.is_file():
        _require_replaceable(target)


def _require_replaceable(target: Path) -> None:
    """Windows replaces no file that is read-only, or that is open. It refuses to rename the latter, even to itself."""
    if not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {target}: it is read-only. Allow changes to it, or choose another name.")
    try:
        target.rename(target)
    except PermissionError:
        raise InputError(f"Cannot write {target}: it cannot be replaced. {CLOSE_IT} Or choose another name.") from None


def _is_same_file(target: Path, other: AnyPath) -> bool:
    """The other may be standard input, which the shell can take from a file."""
    try:
        return os.path.samestat(target.stat(), os.fstat(sys.stdin.fileno()) if other == "-" else os.stat(other))
    except OSError:
        return False


@contextmanager
def replacing(path: AnyPath) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of ``path`` only once it is complete."""
    check_writable(path)
    if is_stream(path):
        content = io.BytesIO()  # since an archive's writer goes back, which a file opened for appending ignores
        yield content
        descriptor = _descriptor_of(path)
        sys.stdout.flush()
        with _failure_named(path), open(path if descriptor is None else os.dup(descriptor), "wb") as file:
            file.write(content.getbuffer())
        return
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".hullgap-{secrets.token_hex(6)}.tmp")
    try:
        with _failure_named(path):
            with open(temporary, "xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                check_writable(path)  # again, since it may have been opened meanwhile
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def _failure_named(path: AnyPath) -> Iterator[None]:
    """Put ``path`` on any `OSError`, which would otherwise name a temporary file, or no file at all."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
