"""Public classes go by their public names, such as ``hullgap.SVC``, wherever they are defined.

Pickles and skops record a class by its ``__module__``, and users list those names as the ones that they trust. So the
names must not change when a file moves.
"""

import sys
from abc import ABCMeta
from collections.abc import Callable
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

_SOURCE_MODULE = "_source_module"


class _ModuleName(str):
    """The descriptor of a class's ``__module__``. It is text because it is also the metaclass's own ``__module__``."""

    def __get__(self, cls: type, _: object = None) -> Any:
        own = vars(cls)
        # inspect finds a class's file by this attribute alone, and offers no hook.
        is_for_inspect = sys._getframe(1).f_globals.get("__name__") == "inspect"
        return own[_SOURCE_MODULE if is_for_inspect and _SOURCE_MODULE in own else "__module__"]

    def __set__(self, cls: type, name: str) -> None:
        vars(type)["__module__"].__set__(cls, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # a pickle can name the metaclass only by plain text


class Exportable(ABCMeta):
    """The metaclass that lets ``inspect.getsource``, and so a notebook's ``??``, find an exported class."""

    __module__ = _ModuleName(__name__)


def exported_from(package: str) -> Callable[[Class], Class]:
    """Return a decorator that names a class by that package. Its metaclass should be `Exportable`."""

    def rename(cls: Class) -> Class:
        first_line = vars(cls).get("__firstlineno__")  # which Python 3.13 deletes when the module changes
        setattr(cls, _SOURCE_MODULE, cls.__module__)
        cls.__module__ = package
        if first_line is not None:
            cls.__firstlineno__ = first_line  # type: ignore[attr-defined]
        return cls

    return rename


def is_exported(cls: type) -> bool:
    """Return whether this very class, and not just a base of it, is one of ours."""
    return _SOURCE_MODULE in vars(cls)


def exported_base(cls: type) -> type:
    """Return the class in `hullgap` that this one is or extends; or, if there is none, the class itself."""
    return next((base for base in cls.__mro__ if is_exported(base) and base.__module__ == "hullgap"), cls)
