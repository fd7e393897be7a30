"""Choosing between the CPU and a GPU. CUDA is not touched until a GPU is asked for."""

from functools import cache
from typing import Any

from hullgap.arrays import Matrix
from hullgap.errors import DeviceError, MissingExtraError, require_choice
from hullgap.kernels import Kernel, Linear
from hullgap.matrices.formula import FormulaMatrix, cpu_matrix
from hullgap.matrices.transform import RowTransform

_WORTH_A_GPU = 10**8  # kernel values
_LONGEST_REASON = 200  # letters


def check_device(device: Any) -> None:
    require_choice("device", device, ("cpu", "cuda", "auto"))


def require_device(device: str) -> None:
    """Refuse ``"cuda"`` where there is no usable GPU."""
    if device == "cuda" and (obstacle := _obstacle()) is not None:
        if not obstacle:
            raise MissingExtraError("device='cuda'", "cuda12", "cuda13")
        raise DeviceError(
            f"device='cuda' found no usable GPU ({obstacle}). Use device='cpu'; or check the driver, and match it "
            "with pip install 'hullgap[cuda12]' or pip install 'hullgap[cuda13]'."
        )


def has_gpu() -> bool:
    return _obstacle() is None


def uses_gpu(device: str, values: float) -> bool:
    """Return whether a job of about that many kernel values goes to the GPU."""
    require_device(device)
    return device == "cuda" or (device == "auto" and values >= _WORTH_A_GPU and has_gpu())


def matrix_on(
    device: str, kernel: Kernel, X: Matrix, transform: RowTransform | None = None, offers_features: bool = True
) -> FormulaMatrix:
    """Return the kernel's matrix on that device, where that pays.

    The linear kernel stays on the CPU: its sums cost one pass over the rows, no more than sending them.
    """
    if uses_gpu(device, X.shape[0] ** 2) and not isinstance(kernel, Linear):
        from hullgap.matrices.cuda import CudaMatrix

        return CudaMatrix(kernel, X, transform, offers_features)
    return cpu_matrix(kernel, X, transform, offers_features)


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
