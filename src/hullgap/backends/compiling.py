"""The two decorators behind every compiled function."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk if possible."""
    # Numba's cache misses changes to helpers in other files, so their digest goes into its file name.
    function.__qualname__ += f"_{_helpers_digest():08x}"
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Mark a function that only compiled code calls."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


@cache
def _helpers_digest() -> int:
    folder = Path(__file__).parent
    names = ["compiling.py", "protocol.py", "rows.py", "cpu/lanes.py", "cpu/tiles.py", "../kernels/recipe.py"]
    sources = [folder / name for name in names]
    return zlib.crc32(b"".join(path.read_bytes() for path in sources if path.exists()))
