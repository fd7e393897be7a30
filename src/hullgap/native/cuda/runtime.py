"""Compiling the CUDA source, and working on one GPU from several threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import cupy as cp

from hullgap.errors import DeviceError

DeviceArray: TypeAlias = Any
THREADS = 256  # in a block, as the source assumes
_local = threading.local()


@cache
def function(source: str, name: str, *definitions: str) -> Any:
    """CuPy compiles it for each GPU on first use, and keeps the result on disk."""
    formulas = (files("hullgap.native") / "formulas.hpp").read_text("utf-8")
    code = (files("hullgap.native.cuda") / source).read_text("utf-8").replace('#include "../formulas.hpp"', formulas)
    return cp.RawKernel(code, name, options=("--std=c++17", *(f"-D{definition}" for definition in definitions)))


def current_gpu() -> int:
    return int(cp.cuda.runtime.getDevice())


def free_bytes() -> int:
    return int(cp.cuda.runtime.memGetInfo()[0] + cp.get_default_memory_pool().free_bytes())


@contextmanager
def working_on(gpu: int) -> Iterator[None]:
    """Each thread has its own stream, so that pairs of classes run side by side. On exit its work is done."""
    try:
        with cp.cuda.Device(gpu):
            streams = vars(_local).setdefault("streams", {})
            if gpu not in streams:
                streams[gpu] = cp.cuda.Stream(non_blocking=True)
            with streams[gpu]:
                yield
                streams[gpu].synchronize()
    except cp.cuda.memory.OutOfMemoryError as error:
        raise DeviceError(f"The GPU is out of memory ({error}). Free some, use fewer rows, or device='cpu'.") from None
