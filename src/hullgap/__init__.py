"""Support vector machines as geometry: the gap between two convex hulls.

Only the names in ``__all__``, here and in `geometry`, `kernels`, `svm`, `plot` and `dask`, are public.
``__init__.pyi`` lists them. Each is imported when first used, so that the command line starts at once.
"""

import lazy_loader

from hullgap.import_hooks import import_after as _import_after

__version__ = "0.1.0"

_NEED_EXTRAS = {"dask", "plot"}  # so that tools which read every listed name do not fail on these
_PACKAGES = {"geometry", "kernels", "svm", *_NEED_EXTRAS}

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in _PACKAGES]


def __dir__() -> list[str]:
    return [*__all__, "__version__", *(_PACKAGES - _NEED_EXTRAS)]


_import_after("skl2onnx", "hullgap.files.onnx.converters")
