"""Exceptions that every layer shares, and the checks on options that raise them."""

import math
import sys
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

YES_OR_NO = (True, False)
"""The choices of an option that is a truth value."""


class HullgapError(Exception):
    """Base of every error that hullgap raises on purpose.

    Examples
    --------
    >>> import hullgap
    >>> issubclass(hullgap.InputError, hullgap.HullgapError)
    True
    """


class InputError(HullgapError, ValueError):
    """Data, a file or an option cannot be used. The message names the cause and the cure.

    Examples
    --------
    >>> import hullgap
    >>> try:
    ...     hullgap.check([[0], [1]], ["a", "a"])
    ... except hullgap.InputError as error:
    ...     print(str(error).split(".")[0])
    y has only one class
    """


class OptionError(InputError, TypeError):
    """An option has a wrong type or value. Like scikit-learn's, it is both kinds of error."""


class MissingPackageError(HullgapError, ImportError):
    """A function needs a package that is not installed. The message says how to get it."""


class MissingExtraError(MissingPackageError):
    def __init__(self, purpose: str, *extras: str) -> None:
        super().__init__(purpose, *extras)

    def __str__(self) -> str:
        purpose, *extras = self.args
        lines = " or ".join(f"pip install 'hullgap[{extra}]'" for extra in extras)
        return f"{purpose} needs a package that is not installed. Run {lines}."


class DeviceError(HullgapError, RuntimeError):
    """A GPU or a cluster cannot do the work."""


class GpuFull(DeviceError):
    """The one failure after which ``device="auto"`` goes on with the CPU."""


def warn_of_falling_back(reason: object) -> None:
    warnings.warn(f"device='auto' goes on with the CPU. {reason}", stacklevel=2)


class HullsMeetError(InputError):
    """The hulls of two classes meet, as far as float64 can tell, so no slab lies between them.

    All but the message are kept as attributes.

    Parameters
    ----------
    message : str
        The cause and the cure.
    classes : tuple
        The two labels.
    witness : array or None
        A weight for each training row. Those of either class sum to 1.
    distance : float
        How near the two weighted means lie, in the kernel's feature space.

    Examples
    --------
    >>> import hullgap
    >>> try:
    ...     hullgap.SVC(kernel="linear", C=float("inf")).fit([[0], [1], [2]], [0, 1, 0])
    ... except hullgap.HullsMeetError as error:
    ...     print(error.witness.round(3).tolist())
    [0.5, 1.0, 0.5]
    """

    def __init__(
        self, message: str, classes: tuple[Any, ...] = (), witness: Any = None, distance: float = math.nan
    ) -> None:
        super().__init__(message)
        self.classes, self.witness, self.distance = classes, witness, distance


def warn_caller(warning: Warning | str) -> None:
    """Warn, and point to the line that called into hullgap, however many of our functions lie between."""
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and frame.f_globals.get("__name__", "").startswith("hullgap."):
        level, frame = level + 1, frame.f_back
    warnings.warn(warning, stacklevel=level)


def require_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    least: float | None = None,
    most: float | None = None,
    below: float | None = None,
    whole: bool = False,
    infinite: bool = False,
) -> None:
    if (
        (type(value) is int or isinstance(value, Integral if whole else (float, Real)))  # plain types are quicker
        and (math.isfinite(value) or (infinite and float(value) > 0))
        and (above is None or float(value) > above)
        and (least is None or float(value) >= least)
        and (most is None or float(value) <= most)
        and (below is None or float(value) < below)
    ):
        return
    limits = {"above": above, "of at least": least, "at most": most, "below": below}
    wanted = " and ".join(f"{words} {limit:g}" for words, limit in limits.items() if limit is not None)
    kind = "a whole number" if whole else "a number" if infinite or (most, below) != (None, None) else "a finite number"
    raise OptionError(f"The {name!r} parameter must be {f'{kind} {wanted}'.strip()}. Got {value!r} instead.")


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if hasattr(value, "__array_function__") or value not in tuple(choices):
        wanted = ", ".join(map(repr, choices))
        raise OptionError(f"The {name!r} parameter must be one of {wanted}. Got {value!r} instead.")
