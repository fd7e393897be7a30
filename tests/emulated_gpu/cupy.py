"""The part of CuPy that hullgap uses. Like the real one, it refuses to mix its arrays with NumPy's."""

import ctypes
import subprocess
import tempfile
import threading
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import numpy as np

free_memory = 2**30


class OutOfMemoryError(MemoryError):
    pass


class ndarray:
    __module__ = "cupy"
    __array_ufunc__ = None

    def __init__(self, values):
        self._values, self.dtype, self.shape = values, values.dtype, values.shape

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __len__(self):
        return len(self._values)

    def __getitem__(self, index):
        return ndarray(self._values[_inner(index)])

    def __setitem__(self, index, values):
        self._values[index] = _inner(values)

    def __iadd__(self, other):
        self._values += _inner(other)
        return self

    def sum(self, axis):
        return ndarray(self._values.sum(axis))

    def get(self):
        return self._values.copy()


def _inner(value):
    assert not isinstance(value, np.ndarray), "a host array is used on the GPU"
    return value._values if isinstance(value, ndarray) else value


def _allocated(values):
    if values.nbytes > free_memory:
        raise OutOfMemoryError(f"Out of memory allocating {values.nbytes:,} bytes")
    return ndarray(values)


def asarray(values):
    return _allocated(np.array(values, order="K"))


def empty(shape, dtype):
    return _allocated(np.full(shape, np.nan, dtype))


def zeros(shape, dtype):
    return _allocated(np.zeros(shape, dtype))


def subtract(left, right, out):
    np.subtract(_inner(left), _inner(right), out=_inner(out))


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


class Stream(nullcontext):
    def __init__(self, non_blocking=False):
        super().__init__()

    def synchronize(self):
        pass


cuda = SimpleNamespace(
    Device=nullcontext,
    Stream=Stream,
    get_current_stream=Stream,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(getDevice=lambda: 0, getDeviceCount=lambda: 1, memGetInfo=lambda: (free_memory, 2**30)),
)


class RawKernel:
    _lock = threading.Lock()

    def __init__(self, code, name, options):
        entry = (
            f"int run(unsigned x, unsigned y, void** v, int* c, int n) {{ return launch({name}, {{x, y}}, v, c, n); }}"
        )
        self._source, self._name, self._options = f'{code}\nextern "C" {entry}', name, options

    @cached_property
    def _library(self):
        with tempfile.TemporaryDirectory() as folder:
            prelude, built = Path(__file__).with_name("prelude.h"), f"{folder}/kernel.so"
            flags = "-shared", "-fPIC", "-fno-gnu-unique", "-U_FORTIFY_SOURCE", "-include", prelude, "-O1"
            subprocess.run(
                ["g++", *flags, *self._options, "-o", built, "-xc++", "-"], input=self._source.encode(), check=True
            )
            return ctypes.CDLL(built)

    def __call__(self, grid, block, arguments):
        assert block == (256,) and min(grid) > 0 and (*grid, 1)[1] < 2**16
        cells, codes = [], []
        for argument in arguments:
            is_array = isinstance(argument, ndarray)
            assert argument._values.flags.c_contiguous if is_array else isinstance(argument, np.generic)
            cells.append(np.array(argument._values.ctypes.data if is_array else argument))
            codes.append(100 * is_array + 10 * (argument.dtype.kind == "f") + argument.dtype.itemsize)
        values = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
        with self._lock:
            fault = self._library.run(*(*grid, 1)[:2], values, (ctypes.c_int * len(codes))(*codes), len(codes))
        assert not fault, f"{self._name}: {'wrong argument types' if fault == 1 else 'a barrier is not met by all'}"
