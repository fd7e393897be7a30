"""Compiling the CUDA source, and working on one GPU from several threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import cupy as cp

from hullgap.errors import GpuFull
from hullgap.native.threads import chosen_gpu

DeviceArray: TypeAlias = Any
THREADS = 256  # in a block, as the source assumes
_HEADERS = {"../formulas.hpp": "hullgap.native", "teamwork.hpp": "hullgap.native.cuda"}
_OLDEST_FOR_CUDA_13 = 75  # compute capability: Turing. A V100 has 70.
_LONGEST_REASON = 200  # letters
_FULL = "The GPU is out of memory ({}). Free some, use fewer rows, or device='cpu'."
_local = threading.local()


@cache
def function(source: str, name: str, *definitions: str) -> Any:
    """Return a kernel. CuPy compiles its source for each GPU on first use, and keeps the result on disk."""
    return _module(source, definitions).get_function(name)


@cache
def _module(source: str, definitions: tuple[str, ...]) -> Any:
    code = (files("hullgap.native.cuda") / source).read_text("utf-8")
    for name, package in _HEADERS.items():
        code = code.replace(f'#include "{name}"', (files(package) / name.removeprefix("../")).read_text("utf-8"))
    return cp.RawModule(code=code, options=("--std=c++17", *(f"-D{definition}" for definition in definitions)))


def current_gpu() -> int:
    """Return the GPU that was current for whoever started this work. A new thread's own would always be the first."""
    return int(cp.cuda.runtime.getDevice()) if (chosen := chosen_gpu()) is None else chosen


@cache
def compiler_fault(gpu: int) -> str | None:
    """Return why no kernel can be compiled for that GPU, with the cure; None if one can."""
    with working_on(gpu):
        try:
            cp.RawModule(code='extern "C" __global__ void probe() {}').get_function("probe")
        # A missing library, a refused option and an old driver each have a class of their own.
        except Exception as error:
            reason = " ".join(str(error).split())[:_LONGEST_REASON]
            if "out of memory" in reason:
                raise GpuFull(_FULL.format(reason)) from None
            if int(cp.cuda.Device(gpu).compute_capability) < _OLDEST_FOR_CUDA_13:
                cure = (
                    "CUDA 13 does not support a card this old. Remove cupy-cuda13x, and pip install 'hullgap[cuda12]'"
                )
            else:
                cure = "Install the extra that matches the driver, 'hullgap[cuda12]' or 'hullgap[cuda13]', with NVRTC"
            return f"CuPy cannot compile for this GPU ({reason}). {cure}"
    return None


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
        raise GpuFull(_FULL.format(error)) from None
    except RuntimeError as error:  # a GPU can be too full even for a context, a stream or a module
        if isinstance(error, GpuFull) or "out of memory" not in str(error):
            raise
        raise GpuFull(_FULL.format(error)) from None
