"""Parameters and attributes that several public names share are described once, in the two files beside this one."""

import inspect
import re
from functools import cache
from importlib.resources import files
from typing import TypeVar

Documented = TypeVar("Documented")

_SECTION = re.compile(r"^(Parameters|Attributes)\n-+\n(.*?)(?=\n\n\w+\n-+\n|\Z)", re.MULTILINE | re.DOTALL)
_NAMES_ALONE = re.compile(r"^\w+(?:, \w+)*$", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+) : .*(?:\n    .*)+", re.MULTILINE)


def documented(public: Documented) -> Documented:
    """Fill in a numpydoc docstring. A line of names alone, under Parameters or Attributes, stands for their entries."""

    def filled(section: re.Match[str]) -> str:
        entries = _shared(section[1].lower())
        return _NAMES_ALONE.sub(lambda line: "\n".join(entries[name] for name in line[0].split(", ")), section[2])

    if public.__doc__:  # python -OO strips it
        text = inspect.cleandoc(public.__doc__)
        public.__doc__ = _SECTION.sub(lambda section: section[0].replace(section[2], filled(section)), text)
    return public


def documented_like_its_base(public: type[Documented]) -> type[Documented]:
    """Put the Parameters and Attributes of a class's last base before its own Examples."""
    if public.__doc__:
        sections = "".join(f"{section[0]}\n\n" for section in _SECTION.finditer(public.__bases__[-1].__doc__ or ""))
        public.__doc__ = inspect.cleandoc(public.__doc__).replace("Examples\n---", f"{sections}Examples\n---")
    return public


@cache
def _shared(section: str) -> dict[str, str]:
    return {entry[1]: entry[0] for entry in _ENTRY.finditer((files(__name__) / f"{section}.txt").read_text("utf-8"))}
