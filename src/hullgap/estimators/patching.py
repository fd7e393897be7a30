"""Putting our classes in place of those of ``sklearn.svm``, and finding scikit-learn's own whether or not they are."""

from importlib import import_module
from typing import Any

import sklearn.svm

SHARED = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")

_replaced: dict[str, Any] = {}


def patch_sklearn() -> None:
    """Make the seven estimators of ``sklearn.svm`` hullgap's, in this process.

    Call it before importing the code that is to use them: a name that a module has already imported stays as it is.
    Pickles of scikit-learn's models still load as scikit-learn's.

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


def our_class(name: str) -> Any:
    return getattr(import_module("hullgap"), name)


def their_class(name: str) -> Any:
    return _replaced.get(name) or getattr(sklearn.svm, name)
