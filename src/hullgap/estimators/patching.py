"""Putting our classes in place of those of ``sklearn.svm``, and finding scikit-learn's own whether or not they are."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import sklearn.svm

from hullgap.storage.scikit_learn import SHARED, their_class

# These do not fit models with the classes that they import. They subclass them, or list them as the types they know.
_NEED_THE_ORIGINALS = ("skl2onnx", "sklearnex", "skops")

_replaced: dict[str, Any] = {}


def patch_sklearn() -> None:
    """Make the seven estimators of ``sklearn.svm`` hullgap's, in this process.

    Call it before importing the code that is to use them: a name that a module has already imported stays as it is.
    Pickles of scikit-learn's models still load as scikit-learn's, and skl2onnx, skops and scikit-learn-intelex still
    find scikit-learn's classes.

    Examples
    --------
    >>> import hullgap
    >>> import sklearn.svm
    >>> hullgap.patch_sklearn()
    >>> sklearn.svm.SVC is hullgap.SVC
    True
    >>> hullgap.unpatch_sklearn()
    """
    for name in SHARED:
        _replaced.setdefault(name, getattr(sklearn.svm, name))
        setattr(sklearn.svm, name, our_class(name))
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _FINDER)  # in whose place it acts


def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`, however often it was called.

    Examples
    --------
    >>> import hullgap
    >>> import sklearn.svm
    >>> hullgap.patch_sklearn()
    >>> hullgap.unpatch_sklearn()
    >>> sklearn.svm.SVC is hullgap.SVC
    False
    """
    while _replaced:
        setattr(sklearn.svm, *_replaced.popitem())
    if _FINDER in sys.meta_path:
        sys.meta_path.remove(_FINDER)


def our_class(name: str) -> Any:
    return getattr(import_module("hullgap"), name)


class _UnpatchedLoader(SourceFileLoader):
    """Runs a module with scikit-learn's own classes in ``sklearn.svm``."""

    def exec_module(self, module: ModuleType) -> None:
        before = {name: getattr(sklearn.svm, name) for name in SHARED}
        vars(sklearn.svm).update({name: their_class(name) for name in SHARED})
        try:
            super().exec_module(module)
        finally:
            vars(sklearn.svm).update(before)


class _Finder:
    """Gives that loader to the modules of the libraries that need it, and leaves every other import alone."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _NEED_THE_ORIGINALS:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _UnpatchedLoader(name, spec.loader.path)
        return spec


_FINDER = _Finder()
