"""Fields of a frozen result that are built when first read, because they may be as long as the data is wide."""

import copy
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from hullgap.columns import Columns
from hullgap.separability.widening import widened


class Deferring:
    """A base for dataclasses. A field can be deferred only if it has no default."""

    def _widened(self, columns: Columns, *names: str) -> Self:
        """Return this result with the named vectors and planes over all the columns."""
        if columns.kept is None:
            return self
        return self._deferring(**{name: partial(widened, getattr(self, name), columns) for name in names})

    def _deferring(self, **builders: Callable[[], Any]) -> Self:
        """Return a copy in which each named field is its builder's result. The builders must survive pickling."""
        result = copy.copy(self)
        for name in builders:
            del vars(result)[name]
        vars(result)["_builders"] = vars(self).get("_builders", {}) | builders
        return result

    if not TYPE_CHECKING:  # a type checker would take every misspelt attribute for a deferred one

        def __getattr__(self, name: str) -> Any:
            builders = vars(self).get("_builders", {})
            if name not in builders:
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            return vars(self).setdefault(name, builders[name]())
