"""Reading bytes and text, unpacked within limits."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import chardet

from hullgap.errors import InputError

MIB = 2**20
GIB = 2**30
MAX_BYTES = 4 * GIB
MAX_LINE = 64 * MIB
MAX_RATIO = 500  # of unpacked to packed size, for anything above _ALWAYS_ALLOWED

LOCKS_OPEN_FILES = os.name == "nt"
"""Whether a file that one program has open may be refused to another."""
CLOSE_IT = "If it is open in another program, such as a spreadsheet, close it there."

_ALWAYS_ALLOWED = 128 * MIB
_PIECE = 4 * MIB
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CELL_ENDS = re.compile(rb'[,;\t"]')
# What spreadsheets save in. A table has little text, so each rare encoding more would be taken for a common one.
_ENCODINGS = (
    *_UNICODE,
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "cp932", "cp949"),
    *("gb18030", "big5", "euc-jp", "koi8-r", "iso-8859-2", "mac-roman", "cp850"),
)
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {  # by the pattern with which a file starts
    rb"\x1f\x8b": gzip.open,
    rb"BZh.(?:1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
DAMAGE = (EOFError, OSError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
"""What the standard library raises on a damaged archive."""

AnyPath = str | os.PathLike[str]


def name_of(path: AnyPath) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def read_bytes(path: AnyPath) -> bytes:
    """Return the content of a file, or of standard input for ``-``, unpacked if it is gzip, bzip2 or xz."""
    name = name_of(path)
    try:
        if path == "-":
            content = _drain(sys.stdin.buffer, name, MAX_BYTES)
        else:
            with open(path, "rb") as file:
                _require_size(name, os.fstat(file.fileno()).st_size, MAX_BYTES)
                content = _drain(file, name, MAX_BYTES)
    except OSError as error:
        may_be_held = LOCKS_OPEN_FILES and isinstance(error, PermissionError) and os.path.isfile(path)
        cure = CLOSE_IT if may_be_held else "Check the path."
        raise InputError(f"Cannot read {name}: {error.strerror or error}. {cure}") from None
    for magic, opener in _OPENERS.items():
        if re.match(magic, content):
            with damage_reported(name), opener(io.BytesIO(content)) as stream:
                return _drain(stream, name, _allowance(len(content)))
    if content.startswith(_ZSTANDARD):
        raise InputError(
            f"{name} is compressed with Zstandard. Unpack it, or pipe it in: zstd -dc FILE | hullgap ... -"
        )
    return content


def open_archive(content: bytes, name: str) -> zipfile.ZipFile:
    """Return a zip archive whose members are within the limits. None can yield more than its stated size."""
    with damage_reported(name):
        archive = zipfile.ZipFile(io.BytesIO(content))
    _require_size(name, sum(member.file_size for member in archive.infolist()), _allowance(len(content)))
    return archive


@contextmanager
def damage_reported(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Get a whole copy of it.") from None


def decoded(content: bytes, name: str, encoding: str | None = None, usual: str | None = None) -> tuple[str, str]:
    """Return the text with its line ends made ``\\n``, and the encoding that was used.

    If an older encoding is ``usual``, the text is in that or in Unicode.
    """
    encoding = encoding or detected_encoding(_telling_part(content), usual)
    if encoding is None:
        raise InputError(f"{name} is not a text file. Save the table as CSV, or name its encoding with --encoding.")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f"There is no text encoding called {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise InputError(f"{name} is not whole text in {encoding}. Name its encoding with --encoding.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name}, line {line}: a zero byte; this is not a text file. Save the table as CSV.")
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a"), encoding


def detected_encoding(content: bytes, usual: str | None = None) -> str | None:
    allowed = _ENCODINGS if usual is None or is_unicode(usual) else (*_UNICODE, usual)
    return chardet.detect(content, max_bytes=len(content) + 1, include_encodings=allowed)["encoding"]


def is_unicode(encoding: str) -> bool:
    return encoding.lower().startswith(("ascii", "utf"))


def _telling_part(content: bytes) -> bytes:
    """Return the different cells that are not ASCII, since numbers and English would drown their few words."""
    if b"\0" in content or content.startswith(codecs.BOM_UTF8):  # such text tells its encoding by its whole shape
        return content
    lines = (line for line in content.splitlines() if not line.isascii())
    cells = dict.fromkeys(cell for line in lines for cell in _CELL_ENDS.split(line) if not cell.isascii())
    return b" ".join(cells) + b"\n"


def require_line_length(name: str, length: int) -> None:
    if length > MAX_LINE:
        raise InputError(f"{name} has a line longer than the limit of {MAX_LINE // MIB} MiB.")


def _allowance(packed: int) -> int:
    return min(max(MAX_RATIO * packed, _ALWAYS_ALLOWED), MAX_BYTES)


def _require_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name} holds more than {limit / MIB:,.0f} MiB. The limits are {MAX_BYTES // GIB} GiB, and "
            f"{MAX_RATIO} times the packed size. Unpack it first, or load it in Python and pass the arrays."
        )


def _drain(stream: IO[bytes], name: str, limit: int) -> bytes:
    buffer = io.BytesIO()
    while piece := stream.read(_PIECE):
        buffer.write(piece)
        _require_size(name, buffer.tell(), limit)
    return buffer.getvalue()
