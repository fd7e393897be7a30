"""An estimator's pickle: public classes under their public names, arrays, plain values, and a format number.

Format 0 is a pickle without the number. It holds an estimator's attributes as they were, internal classes included.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from hullgap.errors import InputError
from hullgap.exports import Exportable
from hullgap.models.validation import MALFORMED

PICKLE_FORMAT = 2

_FORMAT_KEY = "_hullgap_format"


class Estimator(BaseEstimator, metaclass=Exportable):  # type: ignore[misc]
    """The base of all our estimators. One that holds an internal object overrides `_store` and `_restore`."""

    # A subclass written for scikit-learn's class may extend this. Our own parameters are checked by `fit`.
    _parameter_constraints: ClassVar[dict[str, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), _FORMAT_KEY: PICKLE_FORMAT}
        self._store(state)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_FORMAT_KEY, 0)
        name = type(self).__name__
        if isinstance(version, int) and version > PICKLE_FORMAT:
            raise InputError(
                f"This {name} has pickle format {version}, and this hullgap reads up to {PICKLE_FORMAT}. "
                "Upgrade hullgap."
            )
        try:
            if version not in range(PICKLE_FORMAT + 1):
                raise ValueError("an unknown format")
            super().__setstate__(state)
            self._restore(version)
        except MALFORMED as error:
            raise InputError(
                f"The pickle of this {name} is damaged ({type(error).__name__}: {error}). "
                "Get a whole copy, or train again."
            ) from None

    def __copy__(self) -> Self:
        """Return an estimator that shares this one's attributes, with all that prediction has prepared."""
        copied = type(self).__new__(type(self))
        copied.__dict__.update(self.__dict__)
        return copied

    def _set_parameters(self, arguments: dict[str, Any]) -> None:
        """Keep the arguments of ``__init__`` unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """Leave the estimator as it was if the fit in this context fails or is interrupted."""
        before = self.__dict__.copy()
        self.__dict__.pop("_takes_any_width", None)  # a fit knows its columns
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _store(self, state: dict[str, Any]) -> None:
        """Replace the internal objects among these attributes with what a pickle may hold."""

    def _restore(self, version: int) -> None:
        """Rebuild and validate the internal objects, from the attributes of a pickle of that format."""
