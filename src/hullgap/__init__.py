"""Support vector machines as geometry: the gap between two convex hulls.

Only the names in ``__all__``, here and in `geometry`, `kernels`, `plot` and `dask`, are public.
Each is imported when first used, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hullgap.errors import HullgapError, HullsMeetError, InputError
    from hullgap.estimators.svc import SVC, NuSVC
    from hullgap.files.model_file import load, save
    from hullgap.separability.distance import distance

__version__ = "0.1.0"

__all__ = ["SVC", "HullgapError", "HullsMeetError", "InputError", "NuSVC", "distance", "load", "save"]

_HOMES = {
    "errors": ("HullgapError", "HullsMeetError", "InputError"),
    "estimators.svc": ("SVC", "NuSVC"),
    "files.model_file": ("load", "save"),
    "separability.distance": ("distance",),
}
_PACKAGES = ("dask", "geometry", "kernels", "plot")


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"hullgap.{name}")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"hullgap.{home}"), name)
            return globals()[name]
    raise AttributeError(f"module 'hullgap' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__", "geometry", "kernels"]
