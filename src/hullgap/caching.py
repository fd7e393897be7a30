"""A cached property that is safe across ``fork``."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """Computes an attribute on first use, without a lock.

    Python 3.11's own holds one lock for all instances of a class. A child that is forked while another thread
    holds it waits for ever. Here two threads may both compute the value, and the first to finish is kept.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value: Value = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value
