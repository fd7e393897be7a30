"""Whether a table's numbers have decimal points or decimal commas."""

from collections.abc import Iterable
from typing import NamedTuple

from hullgap.errors import InputError
from hullgap.files.cells import amount_in, is_number

AS_CUSTOMARY = "customary"  # the usual decimal mark of a model or a proof that records none

_COLUMNS_LOOKED_AT = 500
_FIRST_CELLS = 50  # which tell whether a column holds numbers


class _Evidence(NamedTuple):
    points: int  # cells that are numbers only with a decimal point
    commas: int
    doubtful: str | None  # a cell such as 1,234, which is a different number with each


def decimal_mark(
    columns: list[list[str]], separator: str, name: str, usual: str | None, notes: list[str], is_former: bool = False
) -> str:
    """Return the mark that the cells show; or else the ``usual`` one, or the one that goes with the separator."""
    columns = columns[:_COLUMNS_LOOKED_AT]
    numeric = [cells for cells in columns if _are_mostly_numbers(cells[:_FIRST_CELLS])]
    points, commas, doubtful = _evidence(text for cells in numeric or columns for text in sorted(set(cells)))
    if points >= max(commas, 1) and separator == ";" and not is_former:
        _refuse_doubtful_commas(numeric, name)
    if points or commas:
        return "." if points >= commas else ","
    if doubtful is None:
        return "," if usual == "," else "."

    mark, word = (",", "comma") if "," in doubtful else (".", "point")
    doubt = f"the {word} in {doubtful!r} may mark decimals or thousands"
    customary = _customary(separator, mark)
    if customary and usual in (None, AS_CUSTOMARY, customary):
        return customary
    if usual == AS_CUSTOMARY and mark == ".":
        notes.append(f"warning: {doubt}, and is taken for decimals (--decimal).")
        return mark
    if usual in (".", ",") and separator != "," and (is_former or not customary):
        return usual
    raise InputError(f"{name}: {doubt}. Say which with --decimal.")


def _refuse_doubtful_commas(columns: list[list[str]], name: str) -> None:
    """Semicolons suggest decimal commas, so points in other columns, which may be codes, do not settle 1,234."""
    for points, _, doubtful in map(_evidence, columns):
        if not points and "," in (doubtful or ""):
            raise InputError(
                f"{name}: the comma in {doubtful!r} may mark decimals or thousands. Say which with --decimal."
            )


def _customary(separator: str, mark: str) -> str | None:
    """Return the decimal mark of files with that separator, unless a doubtful cell's ``mark`` speaks against it."""
    if separator == ",":
        return "."
    expected = "," if separator == ";" else "."
    return mark if mark == expected else None


def _are_mostly_numbers(cells: list[str]) -> bool:
    return 2 * sum(map(is_number, cells)) > len(cells)


def _evidence(texts: Iterable[str]) -> _Evidence:
    points = commas = 0
    doubtful = None
    for text in texts:
        if "," not in text and "." not in text:
            continue
        with_point = amount_in(text, ".")
        with_comma = amount_in(text, ",")
        if with_point is None or with_comma is None:
            points += with_point is not None
            commas += with_comma is not None
        elif abs(with_point - with_comma) > 0 and "," not in (doubtful or ""):  # a doubtful comma comes first
            doubtful = text
    return _Evidence(points, commas, doubtful)
