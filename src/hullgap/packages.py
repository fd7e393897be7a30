"""The two compiled packages that some systems have no wheel for. No plain fit needs either.

They are installed with hullgap wherever they have a wheel, and imported here, when a function first needs one.
"""

from importlib import import_module
from typing import Any

from hullgap.errors import MissingPackageError


def flint() -> Any:
    """Return python-flint, which does the exact arithmetic."""
    return _imported("flint", "python-flint", "Exact arithmetic", "the FLINT library and a C compiler")


def clarabel() -> Any:
    """Return Clarabel, which solves conic programmes."""
    return _imported("clarabel", "clarabel", "A norm other than 1, 2 and infinity", "a Rust compiler")


def _imported(module: str, package: str, purpose: str, tools: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise MissingPackageError(
            f"{purpose} needs the package {package}, which is not installed. Run pip install {package}. "
            f"Where it has no wheel, as on Alpine Linux, that needs {tools}."
        ) from None
