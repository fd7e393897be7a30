"""The words of an ARFF file, and the attributes that its header declares."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hullgap.errors import InputError
from hullgap.files.names import quoted

NUMBERS = ("numeric", "real", "integer")
MARKS = ("{", "}", ",")

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WORD = re.compile(rf"""{_QUOTED}|%.*|[{{}},'"]|[^\s{{}},%]+""", re.ASCII)
_WORD_WITH_PERCENT = re.compile(rf"""{_QUOTED}|%.*|[{{}},'"]|[^\s{{}},]+""", re.ASCII)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([0-7]{1,3})|(.))")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_TYPE = re.compile(r"[a-z]*")
_ISO_DATE = "yyyy-MM-dd'T'HH:mm:ss"
_DATE_PART = re.compile(r"'((?:[^']|'')+)'|([a-zA-Z])\2*|''|.")
# SimpleDateFormat's fields for strptime: by the whole run of letters, or else by its letter.
_DATE_RUNS = {"yy": "%y", "M": "%m", "MM": "%m", "MMM": "%b", "E": "%a", "EE": "%a", "EEE": "%a"}
_DATE_LETTERS = {letter: f"%{field}" for letter, field in zip("yMEdDHhmsSazZX", "YBAdjHIMSfpZzz", strict=True)}


class Attribute(NamedTuple):
    name: str
    kind: str  # one of `NUMBERS`, or nominal, string or date
    levels: tuple[str, ...] = ()  # that the values of any but numbers are codes of
    date_format: str = ""  # for strptime


class ArffError(Exception):
    """What is wrong with a line, and its cure."""

    def at(self, name: str, line: int) -> InputError:
        return InputError(f"{name}, line {line} cannot be read as ARFF: {self}.")


def words_in(line: str, allows_percent: bool) -> list[str]:
    """Return the words and marks before any comment. Where words may hold a %, only one before a word starts that."""
    words = (_WORD_WITH_PERCENT if allows_percent else _WORD).findall(line)
    if words and words[-1][0] == "%":
        words.pop()
    if "'" in words or '"' in words:
        raise ArffError("a quote is never closed. Close it, and write one inside a value as \\'")
    return words


def unquoted(word: str) -> str:
    return _ESCAPE.sub(_unescaped, word[1:-1]) if word[0] in "'\"" else word


def _unescaped(match: re.Match[str]) -> str:
    unicode, octal, other = match.groups()
    return _CONTROLS.get(other, other) if other else chr(int(unicode, 16) if unicode else int(octal, 8))


def declared_attributes(lines: Iterator[tuple[int, str]], name: str, is_former: bool) -> list[Attribute]:
    """Return the attributes, and leave the numbered lines at the first after ``@data``."""
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.lstrip().lower().startswith("@relation"):
            continue
        try:
            words = words_in(line, allows_percent=True)
            keyword = words[0].lower().partition("%")[0] if words else None
            if keyword == "@data" and attributes and (len(words) == 1 or "%" in words[0]):
                return attributes
            if keyword == "@attribute":
                attributes.append(_attribute([word for word in words[1:] if word != ","], is_former))
            elif words:
                raise ArffError("it is no declaration. Put the rows below a line of @data, and a % before a comment")
        except ArffError as error:
            raise error.at(name, number) from None
    raise InputError(f"{name} has no line of @data. Get a whole copy of it.")


def _attribute(words: list[str], is_former: bool) -> Attribute:
    if len(words) < 2:
        raise ArffError("the attribute has no type. Add one, such as numeric")
    written, rest = words[0].strip("'\""), words[2:]
    name = written if is_former else unquoted(words[0])  # such a model or proof has the name with its escapes
    if words[1] == "{":
        if "}" not in rest:
            raise ArffError("the list of values is never closed. End it with } on the same line")
        return Attribute(name, "nominal", tuple(dict.fromkeys(map(unquoted, rest[: rest.index("}")]))))
    kind = _TYPE.findall(words[1].lower())[0]  # a range may follow, which Weka does not use either
    if kind == "date":
        return Attribute(name, kind, date_format=_for_strptime(" ".join(map(unquoted, rest)) or _ISO_DATE))
    if kind == "relational":
        raise ArffError(f"{name!r} is relational, and so holds a table in each row. Flatten it to one row for each")
    if kind not in (*NUMBERS, "string"):
        raise ArffError(
            f"{quoted(words[1])} is no type. Use numeric, string, date or {{a,b}}; quote a name with spaces"
        )
    return Attribute(name, kind)


def _for_strptime(pattern: str) -> str:
    def translated(part: re.Match[str]) -> str:
        if not (letter := part[2]):
            return (part[1] or part[0]).replace("''", "'").replace("%", "%%")
        if not (field := _DATE_RUNS.get(part[0], _DATE_LETTERS.get(letter))):
            raise ArffError(f"dates with {part[0]} in their format are not read. Write them as {_ISO_DATE}")
        return field

    return _DATE_PART.sub(translated, pattern)
