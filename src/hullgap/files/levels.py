"""The levels of a column of text: which spellings are one level, and which level a later cell has."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from hullgap.files.cells import Cells, is_missing, key_of, number_in, number_key, tidied, unit_key

UNSEEN = -1  # in place of a level's position
MISSING = -2
MISSING_LEVEL = ""  # the key of the level that missing cells have, if they have one

_ONE_LETTER_ANSWERS = ({"y", "n", "yes", "no"}, {"m", "f", "male", "female"}, {"t", "f", "true", "false"})
_NAMES = ("Na", "Nan", "Nat", "Null")
_TWO_LETTER_WORDS = ("no", "ok")
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1+ ?)+")
_ABBREVIATION = re.compile(r"[A-Z]{2,5}")


class Levels(NamedTuple):
    """A column's levels, with a phrase for each thing about them that the user should know."""

    spellings: dict[str, str]  # by their keys, in their order
    keys: list[str | None]  # for each spelling of the cells; None if it is missing
    matched: list[str]
    kept_apart: list[str]
    missing_words: list[str]


def levels_of(
    column: Any, decimal: str, exact: bool, *, is_text: bool = False, kept: Collection[str] | None = ()
) -> Levels:
    """Return the levels of a column, which ``is_text`` if the file declares so.

    Words such as NA are missing cells, except those in ``kept``. If that is None, no word is.
    """
    cells = Cells.of(column)
    counts = cells.counts
    present = [text for text, count in zip(cells.spellings, counts, strict=True) if count and text]
    is_declared = getattr(column, "dtype", None) == "category"
    missing = [] if is_declared or kept is None else _missing_words(present, kept)
    texts = [text for text in present if text not in missing]
    key_of_text = {text: text for text in texts} if is_declared else _keys(texts, decimal, exact, is_text)

    spellings: dict[str, str] = {}
    matched = []
    for code in sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], cells.spellings[code])):
        if (text := cells.spellings[code]) in key_of_text:
            usual = spellings.setdefault(key_of_text[text], text)
            if text != usual:
                matched.append(f"{text!r} as {usual!r}")
    order = Cells.of(column.cat.categories).spellings if is_declared else sorted(spellings, key=_rank)
    alike = [] if is_declared or exact else _groups(spellings.values(), lambda text: _loose_key(text, decimal))
    return Levels(
        {key: spellings[key] for key in order if key in spellings},
        [key_of_text.get(text) for text in cells.spellings],
        matched,
        [" and ".join(map(repr, group)) for group in alike],
        missing,
    )


def _missing_words(texts: list[str], kept: Collection[str]) -> list[str]:
    """Among abbreviations, such as EU and APAC, NA is one more. Na is sodium."""
    kept_keys = set(map(key_of, kept))
    others = [text for text in texts if not is_missing(text)]
    if others and all(map(_ABBREVIATION.fullmatch, others)) and not {"YES", "NO", "TRUE", "FALSE"} & set(others):
        kept_keys |= {"na"} & {key_of(text) for text in texts if text == "NA"}
    return [text for text in texts if is_missing(text) and key_of(text) not in kept_keys and text not in _NAMES]


def _keys(texts: list[str], decimal: str, exact: bool, is_text: bool) -> dict[str, str]:
    """Return what each spelling is matched by.

    1.0 is 1 among whole numbers, but 250.10 and 250.1 may be two codes. Yes and YES are one word; AA and Aa are not.
    """
    numbers = {text: number_key(text, decimal) for text in texts}
    are_whole = all(key is not None and key.lstrip("-").isdecimal() for key in numbers.values())
    numbers_differ = len(set(numbers.values()) - {None}) < sum(key is not None for key in numbers.values())
    goes_by_value = not (exact and not are_whole) and not (numbers_differ and (is_text or not are_whole))
    words = [text for text in texts if numbers[text] is None]
    loosened = tidied if _case_matters(set(map(tidied, words))) else key_of
    words_keys = {text: text if exact or is_missing(text) else loosened(text) for text in texts}
    return {text: (goes_by_value and numbers[text]) or words_keys[text] for text in texts}


def _case_matters(words: set[str]) -> bool:
    """Return whether some words that differ only in case are codes: genotypes, symbols, units or single letters."""
    keys = set(map(key_of, words))
    if len(keys) > 1 and any(keys <= answers for answers in _ONE_LETTER_ANSWERS):
        return False
    for group in _groups(words, key_of):
        key = key_of(group[0])
        is_mixed = any(word not in (word.lower(), word.upper()) for word in group)
        if key[:1].isdecimal() and len({unit_key(word[-2:]) for word in group}) > 1:
            return True
        if len(key) == 1 or _GENOTYPE.fullmatch(key) or (len(key) == 2 and is_mixed and key not in _TWO_LETTER_WORDS):
            return True
    return False


def _groups(texts: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    """Return the groups of several texts that share a key."""
    groups = defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return [sorted(group) for group in groups.values() if len(group) > 1]


def _rank(key: str) -> tuple[float, str]:
    """Numbers come first, by their values."""
    number = number_in(key, ".")
    return math.inf if number is None or math.isnan(number) else number, key


def _loose_key(text: str, decimal: str) -> str:
    return number_key(text, decimal) or key_of(text)


class Matcher:
    """Finds the level of a cell: that with its very spelling, or else the only one that it resembles."""

    def __init__(self, keys: Iterable[str], exact: bool) -> None:
        listed = list(keys)
        self._loosenings: list[Callable[[str, str], str]] = [lambda text, _: text]
        if exact:
            self._loosenings.append(lambda text, decimal: number_key(text, decimal) or text)
        else:
            self._loosenings += [lambda text, _: tidied(text), _loose_key]
        self._places = [_sole_places([loosen(key, ".") for key in listed]) for loosen in self._loosenings]

    def place_of(self, text: str, decimal: str = ".", has_nulls: bool = False) -> int:
        """Return the position of the cell's level, `UNSEEN` or `MISSING`."""
        ways = zip(self._loosenings, self._places, strict=True)
        for loosen, places in islice(ways, 1 if text and is_missing(text) else None):  # NA only resembles Na
            if (place := places.get(loosen(text, decimal))) is not None:
                return place
        if text and (has_nulls or not is_missing(text)):
            return UNSEEN
        return self._places[0].get(MISSING_LEVEL, MISSING)


def _sole_places(keys: list[str]) -> dict[str, int]:
    counts = Counter(keys)
    return {key: place for place, key in enumerate(keys) if counts[key] == 1}
