"""Choosing between the CPU and a GPU. CUDA is not touched until a GPU is asked for."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, TypeVar

from hullgap import costs
from hullgap.arrays import Matrix
from hullgap.errors import DeviceError, GpuFull, MissingExtraError, require_choice, warn_of_falling_back
from hullgap.kernels import Kernel, Linear
from hullgap.matrices.formula import FormulaMatrix, cpu_matrix
from hullgap.matrices.transform import RowTransform
from hullgap.native.threads import Team, gpu_chosen

Result = TypeVar("Result")

LARGE = "large"
"""What ``"auto"`` becomes for the pieces of a job that is worth a GPU as a whole, so that none decides otherwise."""

# Multiplications. They take two cores a few seconds, which is about what starting CUDA and compiling may cost.
_WORTH_A_GPU = 3e11
_PROFILE_WORK = 32  # of one kernel value, besides one for each entry of a row
_LONGEST_REASON = 200  # letters


def check_device(device: Any) -> None:
    require_choice("device", device, ("cpu", "cuda", "auto"))


def require_device(device: str) -> None:
    """Refuse ``"cuda"`` where there is no usable GPU."""
    if device != "cuda":
        return
    if (obstacle := _obstacle()) is not None:
        if not obstacle:
            raise MissingExtraError("device='cuda'", "cuda12", "cuda13")
        raise DeviceError(
            f"device='cuda' found no usable GPU ({obstacle}). Use device='cpu'; or check the driver, and match it "
            "with pip install 'hullgap[cuda12]' or pip install 'hullgap[cuda13]'. A V100 or older needs the first."
        )
    if fault := _compiler_fault():
        raise DeviceError(f"{fault}; or use device='cpu'.")


def has_gpu() -> bool:
    """Return whether CuPy finds one."""
    return _obstacle() is None


def is_worth_a_gpu(X: Matrix, values: float) -> bool:
    """Return whether that many kernel values of rows like these are."""
    return bool(values * (X.size / max(X.shape[0], 1) + _PROFILE_WORK) >= _WORTH_A_GPU)


def uses_gpu(device: str, X: Matrix, values: float) -> bool:
    """Return whether a job of about that many kernel values of rows like these goes to the GPU."""
    require_device(device)
    if device == "cuda":
        return True
    if device == "cpu" or not ((device == LARGE or is_worth_a_gpu(X, values)) and has_gpu()):
        return False
    try:
        fault = _compiler_fault()
    except GpuFull as error:
        fault = str(error).removesuffix(".")
    if fault:
        warn_of_falling_back(f"{fault}.")
    return not fault


def on_either(device: str, on_gpu: bool, work: Callable[[bool], Result]) -> Result:
    """Return the work's result on the GPU if it is to go there; and on the CPU if that is full, where it may."""
    try:
        return work(on_gpu)
    except GpuFull as error:
        if device == "cuda":
            raise
        warn_of_falling_back(error)
    return work(False)


def keeping_the_gpu() -> AbstractContextManager[None]:
    """Return a context whose helper threads use the caller's current GPU. Whoever chose one has imported CuPy."""
    if "cupy" not in sys.modules or not has_gpu():
        return nullcontext()
    from hullgap.native.cuda.runtime import current_gpu

    return gpu_chosen(current_gpu())


def matrix_on(
    device: str,
    kernel: Kernel,
    X: Matrix,
    transform: RowTransform | None = None,
    offers_features: bool = True,
    team: Team | None = None,
) -> FormulaMatrix:
    """Return the kernel's matrix on that device, where that pays.

    The linear kernel stays on the CPU: its sums cost one pass over the rows, no more than sending them.
    """
    require_device(device)
    if not isinstance(kernel, Linear) and uses_gpu(device, X, X.shape[0] ** 2):
        from hullgap.matrices.cuda import CudaMatrix

        return CudaMatrix(kernel, X, transform, offers_features, device)
    threads = 1 if team is None else team.threads_for(X.size * costs.ENTRY_WORK)
    return cpu_matrix(kernel, X, transform, offers_features, threads)


def _compiler_fault() -> str | None:
    from hullgap.native.cuda.runtime import compiler_fault, current_gpu

    return compiler_fault(current_gpu())


@cache
def _obstacle() -> str | None:
    """Return what keeps a GPU from being used: None if nothing does, and no words if CuPy is not installed."""
    try:
        import cupy

        return None if cupy.cuda.runtime.getDeviceCount() else "there is none"
    except (ImportError, RuntimeError) as error:
        if getattr(error, "name", None) == "cupy":
            return ""
        return " ".join(str(error).split())[:_LONGEST_REASON] or repr(error)
