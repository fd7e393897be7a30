"""A way to give a subclass a plain attribute where its base class has a property."""

from typing import Any


class PlainAttribute:
    """Hides the property of the same name. It has no setter, so an instance's own value is read in its place."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
