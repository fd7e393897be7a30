"""Users' names in a picture: short, still told apart, and never read as anything but text."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix
from typing import Any

from hullgap.text import plain

SHORT_LABEL = 20  # characters
LABEL = 32

_ELLIPSIS = "\u2026"
_CONTEXT = 3  # characters that are shown after the first one in which two names differ


def label(value: Any, most: int = LABEL) -> str:
    return _for_matplotlib(shortened(plain(value), most))


def labels(values: Sequence[Any], most: int = LABEL) -> list[str]:
    return list(map(_for_matplotlib, distinct(values, most)))


def spoken(classes: Sequence[Any]) -> list[str]:
    """Return names that can stand beside a count or in a sentence, which bare numbers cannot."""
    return [f"class {name}" if str(name).lstrip("+-").replace(".", "").isdigit() else str(name) for name in classes]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + _ELLIPSIS


def distinct(values: Sequence[Any], most: int) -> list[str]:
    """Return short names. Of long ones that begin alike, each shows where it first differs from the nearest other."""
    texts = list(map(plain, values))
    shared = dict.fromkeys(texts, 0)
    for neighbours in pairwise(sorted(shared)):
        for text in neighbours:
            shared[text] = max(shared[text], len(commonprefix(neighbours)))  # noqa: RUF071
    names = [_showing(text, shared[text], most) for text in texts]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({place + 1})" for place, name in enumerate(names)]


def _showing(text: str, place: int, most: int) -> str:
    if len(text) <= most or place + _CONTEXT < most - 1:
        return shortened(text, most)
    head = text[: most // 3] + _ELLIPSIS
    room = most - len(head)
    start_of_word = text.rfind(" ", 0, place) + 1
    start = start_of_word if place - start_of_word < room - _CONTEXT else min(place - _CONTEXT, len(text) - room)
    return head + shortened(text[start:], room)


def _for_matplotlib(text: str) -> str:
    """It reads dollars as mathematics, and hides from a legend what starts with an underscore."""
    return (f" {text}" if text.startswith("_") else text).replace("$", r"\$")
