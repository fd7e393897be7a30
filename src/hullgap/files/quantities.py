"""Columns of text that stand for numbers: dates, and amounts in one unit."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from hullgap.arrays import Floats, Mask
from hullgap.errors import InputError
from hullgap.files.cells import Cells, key_of, number_in, sign_of, unit_key

DATE_ORDERS = ("day-first", "month-first")
ANY_ORDER = "unambiguous"

_TIME = r"(?:[ t,]+\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[+-]\d\d:?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PLAIN_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|\d\d?[ -]{_MONTH},?[ -]\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}){_TIME}", re.ASCII
)
_YEAR_LAST = re.compile(
    rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{{4}}|\d\d)(?P<time>{_TIME})", re.ASCII
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_WHOLE_MONTH = re.compile(
    rf"(?P<name>{_MONTH})(?:[ -](?=\d{{4}})|-)(?P<year>\d\d(?:\d\d)?)|(?:19|20)\d\d-(?:0[1-9]|1[0-2])"
)
_CLOCK = re.compile(r"(?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d+)?")
_UNREAD = re.compile(
    rf"[\W\d_]*\d[\W\d_]*|\d\d?[ -]{_MONTH}|(?:[a-z]{{1,2}}\$ ?|(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud) ?)[\W\d]+"
)
_SHORT_YEAR = re.compile(rf"\d\d?(?:[-/.]\d\d?[-/.]|[ -]{_MONTH},?[ -])(?P<year>\d\d){_TIME}", re.ASCII)
_YEAR = re.compile(r"\d{4}")
_MIN_YEAR_GAP = 10  # years in a century that no date has, so that its first year is clear
_YEARS_AHEAD = 15  # of today, up to which the middle of some dates may lie
_MAX_UNITS = 3
_NEARLY_ALL = 0.9
_MONTHS = 12
_CENTURY = 100
_FIRST_SHORT_YEAR = 1969  # of the hundred that two digits stand for if training saw none, as in POSIX
_AMOUNT = re.compile(r"([^a-z\u00b0\u03bc]*\d\)?) ?((?:[^\W\d_]|\u00b0)\S{0,11})?")
_BOUND = re.compile(r"(?:[<>]=?|[\u2264\u2265]) ?(.+)")


@dataclass(frozen=True)
class Quantity:
    """How a column's text is read: as days since 1970, in one of the `DATE_ORDERS` or in none; or in a unit."""

    dates: str | None = None
    unit: str | None = None
    first_year: int | None = None  # of the hundred that two digits stand for, if training saw such years

    def __post_init__(self) -> None:
        if not isinstance(self.first_year, int | None):
            raise ValueError("an unknown century")
        is_of_dates = self.unit is None and self.dates in (*DATE_ORDERS, ANY_ORDER)
        if not (is_of_dates or (self.dates is None and isinstance(self.unit, str))):
            raise ValueError("an unknown way to read a column")

    def __str__(self) -> str:
        if self.unit is not None:
            return f"in {self.unit}"
        order = "" if self.dates == ANY_ORDER else f", {self.dates}"
        if self.first_year is None:
            return f"as days since 1970{order}"
        return f"as days since 1970{order}, with two-digit years from {self.first_year} to {self.first_year + 99}"

    def values(self, column: Any, decimal: str) -> tuple[Floats, Mask]:
        """Return the values, NaN where there is none, and which cells hold other text instead."""
        cells = Cells.of(column)
        keys = list(map(key_of, cells.spellings))
        if self.unit is None:
            keys = list(map(_as_a_day, keys))
            numbers = _days(keys, _order_shown(keys) or self.dates, self.first_year or _FIRST_SHORT_YEAR, column.name)
        else:
            numbers = [number_in(key.removesuffix(key_of(self.unit)), decimal) for key in keys]
        is_text = np.array([number is None for number in numbers])
        return np.array(numbers, np.float64)[cells.codes], is_text[cells.codes]


def quantity_of(column: Any, decimal: str, date_order: str | None, allows_bare: bool = False) -> Quantity | None:
    """Return how to read a column that is not plain numbers, if nearly all its cells are dates or all are amounts.

    A bare number among amounts may be in another unit, as years are among months.
    """
    texts = _present(column)
    keys = [_as_a_day(key_of(text)) for text in texts]
    if sum(map(_is_date, keys)) > _NEARLY_ALL * len(keys):
        return Quantity(dates=_order_shown(keys) or date_order or ANY_ORDER, first_year=_first_year(keys, column.name))
    units = _units(texts, decimal)
    return Quantity(unit=units[0]) if len(units) == 1 and (allows_bare or not _bare(texts, decimal)) else None


def why_not_numbers(column: Any, decimal: str) -> tuple[str, str] | None:
    """Return a cell that keeps a column of measurements from being read, and what is wrong with it."""
    texts = _present(column)
    others = [text for text in texts if number_in(text, decimal) is None]
    bounds = [match and number_in(match[1], decimal) is not None for match in map(_BOUND.fullmatch, others)]
    if others and all(bounds) and len(others) < len(texts):
        return others[0], "is a bound, not a value. Replace such cells with a number, such as half a detection limit"
    if len(units := _units(texts, decimal)) > 1:
        cell = next(text for text in others if _units([text], decimal) == units[1:2])
        return cell, f"is in another unit than {units[0]!r}. Convert the column to one unit"
    if units and (bare := _bare(texts, decimal)):
        return bare[0], f"has no unit. If it is in {units[0]!r} like the others, add --keep"
    return None


def are_unread_numbers(words: list[str]) -> bool:
    """Return whether most of these cells are numbers, dates or sums of money in a form that is not read."""
    return 2 * sum(bool(_UNREAD.fullmatch(key_of(word))) for word in words) > len(words)


def mixed_signs(texts: list[str], decimal: str) -> tuple[str, str] | None:
    """Do as `why_not_numbers`, for numbers in several currencies, or of which only some are percentages."""
    cells = {
        sign_of(text): text for text in reversed(texts) if (number := number_in(text, decimal)) and number == number
    }
    if "%" not in cells:
        cells.pop("", None)  # a bare amount is in the currency of the others
    if len(cells) < 2:
        return None
    first, second = list(cells.values())[:2]
    return second, f"is in another unit than {first!r}. Convert the column to one unit"


def _present(column: Any) -> list[str]:
    cells = Cells.of(column)
    return [text for text, count in zip(cells.spellings, cells.counts, strict=True) if count and not _is_gap(text)]


def _bare(texts: list[str], decimal: str) -> list[str]:
    """Return the numbers with no unit, apart from zero, which needs none."""
    return [text for text in texts if number_in(text, decimal)]


def _as_a_day(key: str) -> str:
    """Return a date without its weekday, a month as its first day, and a time of day on the first day of 1970."""
    if month := _WHOLE_MONTH.fullmatch(key):
        return f"1 {month['name']} {month['year']}" if month["name"] else f"{key}-01"
    return f"1970-01-01 {key}" if _CLOCK.fullmatch(key) else _WEEKDAY.sub("", key)


def _is_gap(text: str) -> bool:
    number = number_in(text, ".")
    return number is not None and np.isnan(number)


def _units(texts: list[str], decimal: str) -> list[str]:
    """Return the few units that follow the numbers; or none, if the cells are something else."""
    units: dict[str, str] = {}
    bare = 0
    for text in texts:
        match = _AMOUNT.fullmatch(key_of(text))
        if not match or number_in(match[1], decimal) is None:
            return []
        if unit := match[2]:
            units.setdefault(unit_key(text[-len(unit) :]), text[-len(unit) :])
        else:
            bare += 1
    # A letter after a few numbers, or many different ones, make slips or codes.
    return list(units.values()) if 2 * bare < len(texts) and len(units) <= _MAX_UNITS else []


def _is_date(key: str) -> bool:
    if match := _YEAR_LAST.fullmatch(key):
        return min(int(match["first"]), int(match["second"])) in range(1, _MONTHS + 1)
    return bool(_PLAIN_DATE.fullmatch(key))


def _order_shown(keys: list[str]) -> str | None:
    """Return the order that some date shows by a day above 12, or by its points."""
    for match in filter(None, map(_YEAR_LAST.fullmatch, keys)):
        if int(match["second"]) > _MONTHS:
            return "month-first"
        if int(match["first"]) > _MONTHS or match["mark"] == ".":
            return "day-first"
    return None


def _first_year(keys: list[str], name: Any) -> int | None:
    """Return the first of the hundred years that the column's two-digit years stand for, or None if it has none.

    They are taken to lie as close together as they can, and not mostly in the future.
    """
    short = sorted({int(match["year"]) for match in map(_SHORT_YEAR.fullmatch, keys) if match})
    if not short:
        return None
    if whole := [int(match[0]) for key in keys if not _SHORT_YEAR.fullmatch(key) and (match := _YEAR.search(key))]:
        return int(np.median(whole)) - _CENTURY // 2
    gaps = np.diff([*short, short[0] + _CENTURY])
    if gaps.max() < _MIN_YEAR_GAP:
        raise InputError(
            f"Column {name!r} has two-digit years from all over a century, so their order is unknown. Write the years "
            "with four digits, or use --drop."
        )
    middle = short[int(gaps.argmax())] + (int(gaps.max()) + _CENTURY) // 2
    latest_middle = date.today().year + _YEARS_AHEAD
    return latest_middle - (latest_middle - middle) % _CENTURY - _CENTURY // 2


def _days(keys: list[str], order: str | None, first_year: int, name: Any) -> list[float | None]:
    """Return the days since 1970: NaN for a missing value, and None for other text."""

    def with_year_first(key: str) -> str | None:
        if short := _SHORT_YEAR.fullmatch(key):
            year = first_year + (int(short["year"]) - first_year) % _CENTURY
            key = f"{key[: short.start('year')]}{year}{key[short.end('year') :]}"
        if not (match := _YEAR_LAST.fullmatch(key)):
            return key.upper() if _PLAIN_DATE.fullmatch(key) else None
        first, second, year = map(int, match.group("first", "second", "year"))
        if order == ANY_ORDER and first != second:
            raise InputError(
                f"Column {name!r}: {key!r} may have the day or the month first. Write the dates as 2024-01-31; or say "
                "which with --dates, in training."
            )
        day, month = (first, second) if order == "day-first" else (second, first)
        return f"{year:04}-{month:02}-{day:02}{match['time'].upper()}" if month <= _MONTHS else None

    times = pd.to_datetime(list(map(with_year_first, keys)), format="mixed", utc=True, errors="coerce")
    days = (times - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    return [None if np.isnan(day) and not _is_gap(key) else day for day, key in zip(days.tolist(), keys, strict=True)]
