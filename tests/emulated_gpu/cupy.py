"""The part of CuPy that hullgap uses. Like the real one, it refuses to mix its arrays with NumPy's.

``traffic`` lists all that would cross the bus or start on the GPU: ("up", bytes), ("down", bytes) or ("launch", name).
"""

import atexit
import ctypes
import operator
import re
import shutil
import subprocess
import tempfile
import threading
from contextlib import nullcontext
from functools import cache, cached_property, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

free_memory = 2**30
compute_capability = "90"
compiler_error = None
traffic = []
gpus_in_use = set()
_thread = threading.local()
_COMPILER = "g++", "-fPIC", "-fno-gnu-unique", "-U_FORTIFY_SOURCE", "-O1"


class OutOfMemoryError(MemoryError):
    pass


def _on_device(function):
    def call(*arguments, **options):
        traffic.append(("launch", function.__name__))
        return _allocated(np.asarray(function(*map(_inner, arguments), **options)))

    return call


class ndarray:
    __module__ = "cupy"
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, values):
        self._values, self.dtype, self.shape, self.ndim = values, values.dtype, values.shape, values.ndim

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __len__(self):
        return len(self._values)

    def __getitem__(self, index):
        if isinstance(index, ndarray):
            traffic.extend([("launch", "take"), *[("down", 8)] * (index.dtype == bool)])  # a mask's count is read
        return ndarray(np.asarray(self._values[_inner(index)]))

    def __setitem__(self, index, values):
        traffic.append(("launch", "put"))
        self._values[_inner(index)] = _inner(values)

    __add__, __sub__, __mul__, __matmul__, __ne__, __invert__, sum, astype = map(
        _on_device,
        (operator.add, operator.sub, operator.mul, operator.matmul, operator.ne, operator.invert, np.sum, np.astype),
    )

    @property
    def T(self):
        return ndarray(self._values.T)

    def get(self):
        traffic.append(("down", self._values.nbytes))
        return self._values.copy()


def _inner(value):
    assert not isinstance(value, np.ndarray), "a host array is used on the GPU"
    if isinstance(value, list):
        return list(map(_inner, value))
    return value._values if isinstance(value, ndarray) else value


def _allocated(values):
    gpus_in_use.add(_current_gpu())
    if values.nbytes > free_memory:
        raise OutOfMemoryError(f"Out of memory allocating {values.nbytes:,} bytes")
    return ndarray(values)


def asarray(values):
    traffic.append(("up", values.nbytes))
    return _allocated(np.array(values, order="K"))


def empty(shape, dtype):
    """Filled with what would spoil any result that read it."""
    return _allocated(np.full(shape, {"f": np.nan, "i": 2**30, "b": True}[np.dtype(dtype).kind], dtype))


zeros, ones, arange, stack, cumsum, abs = map(_on_device, (np.zeros, np.ones, np.arange, np.stack, np.cumsum, np.abs))


def _current_gpu():
    return getattr(_thread, "gpu", 0)


class Device:
    def __init__(self, gpu):
        self._gpu, self.compute_capability = gpu, compute_capability

    def __enter__(self):
        self._before, _thread.gpu = _current_gpu(), self._gpu

    def __exit__(self, *_):
        _thread.gpu = self._before


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


class Stream(nullcontext):
    def __init__(self, non_blocking=False):
        super().__init__()

    def synchronize(self):
        pass


cuda = SimpleNamespace(
    Device=Device,
    Stream=Stream,
    get_current_stream=Stream,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(getDevice=_current_gpu, getDeviceCount=lambda: 2, memGetInfo=lambda: (free_memory, 2**30)),
)


@cache
def _precompiled_prelude():
    """Its standard headers take longer to compile than any kernel."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    prelude = shutil.copy(Path(__file__).with_name("prelude.h"), folder)
    subprocess.run([*_COMPILER, "--std=c++17", "-xc++-header", prelude], check=True)
    return prelude


class RawModule:
    _lock = threading.Lock()

    def __init__(self, *, code, options=()):
        names = re.findall(r"__global__ void (?:__launch_bounds__\(.*?\))?\s*(\w+)\(", code)
        entries = [
            f'extern "C" int run_{name}(unsigned x, unsigned y, void** v, int* c, int n) '
            f"{{ return launch({name}, {{x, y}}, v, c, n); }}"
            for name in names
        ]
        self._source, self._options = "\n".join([code, *entries]), options

    def get_function(self, name):
        if compiler_error:
            raise compiler_error
        return partial(self._launch, name)

    @cached_property
    def _library(self):
        with tempfile.TemporaryDirectory() as folder:
            built = f"{folder}/kernel.so"
            command = [*_COMPILER, "-shared", "-include", _precompiled_prelude(), *self._options, "-o", built]
            subprocess.run([*command, "-xc++", "-"], input=self._source.encode(), check=True)
            return ctypes.CDLL(built)

    def _launch(self, name, grid, block, arguments):
        traffic.append(("launch", name))
        assert block == (256,) and min(grid) > 0 and (*grid, 1)[1] < 2**16
        cells, codes = [], []
        for argument in arguments:
            is_array = isinstance(argument, ndarray)
            assert argument._values.flags.c_contiguous if is_array else isinstance(argument, np.generic)
            cells.append(np.array(argument._values.ctypes.data if is_array else argument))
            codes.append(100 * is_array + 10 * (argument.dtype.kind == "f") + argument.dtype.itemsize)
        values = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
        with self._lock:
            fault = getattr(self._library, f"run_{name}")(
                *(*grid, 1)[:2], values, (ctypes.c_int * len(codes))(*codes), len(codes)
            )
        assert not fault, f"{name}: {'wrong argument types' if fault == 1 else 'a barrier is not met by all'}"
