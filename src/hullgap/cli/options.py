"""The options that several commands share, and their meaning."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hullgap.errors import InputError, OptionError

if TYPE_CHECKING:
    from hullgap.files.columns import Choices
    from hullgap.files.dataset import Dataset
    from hullgap.files.delimited import Dialect, Table
    from hullgap.files.libsvm import IndexedRows

File = Annotated[
    str, Argument(metavar="FILE", help="A table (CSV, xlsx, Parquet, npz) or a LIBSVM file; - for standard input.")
]
Model = Annotated[str, Argument(metavar="MODEL", help="A model from hullgap train, or from LIBSVM's svm-train.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Threads = Annotated[int | None, Option(metavar="N", min=1, help="Threads to use.  [default: all usable cores]")]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda or auto.  [default: cpu]")]

Label = Annotated[str | None, Option(metavar="COLUMN", help="The class column: a name, or a number from 1.")]
Drop = Annotated[list[str] | None, Option(metavar="A,B", help="Columns to leave out.")]
Keep = Annotated[list[str] | None, Option(metavar="A,B", help="Columns to use although they look like ids.")]
Categorical = Annotated[list[str] | None, Option(metavar="A,B", help="Columns to one-hot encode.")]
Classes = Annotated[list[str] | None, Option(metavar="A,B", help="Use only the rows of these classes.")]
ExactText = Annotated[
    bool, Option("--exact-text", help="Keep apart labels and levels that differ only in case or inner spaces.")
]
Missing = Annotated[str | None, Option(metavar="HOW", help="For missing values: impute or drop.")]
Scale = Annotated[
    str | None, Option(metavar="HOW", help="standard, range, ball or none.  [default: standard; none for LIBSVM]")
]

Separator = Annotated[str | None, Option(metavar="CHAR", help="Between cells: a character, tab or space.")]
Decimal = Annotated[str | None, Option(metavar="CHAR", help="The decimal mark: . or ,")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row names the columns.", show_default=False)
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of an xlsx file.")]

KernelName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="linear, rbf, poly, sigmoid, or any other with its parameters, such as bspline:degree=3,width=2.",
    ),
]
Gamma = Annotated[str | None, Option(metavar="G", help="A number, scale or auto.  [default: scale]")]
Degree = Annotated[int | None, Option(metavar="N", help="Of the poly kernel.  [default: 3]")]
Coef0 = Annotated[float | None, Option(metavar="X", help="Of the poly and sigmoid kernels.  [default: 0]")]
NormName = Annotated[str | None, Option(metavar="P", help="Measure the margin in this norm, from 1 to inf.")]

_TAKES = {"linear": (), "rbf": ("gamma",), "poly": ("gamma", "degree", "coef0"), "sigmoid": ("gamma", "coef0")}


def one_of(option: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise OptionError(f"{option} must be one of: {', '.join(choices)}. Got {value!r}.")


def refuse(reason: str, **options: Any) -> None:
    """No option is accepted and ignored."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise OptionError(
                f"{'-C' if name == 'C' else '--' + name.replace('_', '-')} does not go with {reason}. Leave one out."
            )


def number(option: str, text: str) -> float:
    try:
        return int(text) if text.isdecimal() and len(text) < 16 else float(text)
    except ValueError:
        raise OptionError(f"{option} needs a number. Got {text!r}.") from None


def dialect_of(
    separator: str | None, decimal: str | None, header: bool | None, encoding: str | None, sheet: str | None
) -> Dialect:
    from hullgap.files.delimited import Dialect

    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n' or not separator.isascii()):
        raise OptionError(f"--separator must be one plain character, tab or space. Got {separator!r}.")
    one_of("--decimal", decimal, (".", ","))
    return Dialect(separator, decimal, header, encoding, sheet)


def names_in(values: list[str] | None, source: Table | IndexedRows | None = None) -> tuple[str, ...]:
    """Names are separated by commas, unless the whole is a column's name or the comma is in quotes."""
    import csv

    known = list(getattr(source, "frame", ()))
    split = (
        [value] if value in known else next(csv.reader([" ".join(value.splitlines())]), []) for value in values or ()
    )
    return tuple(name.strip() for names in split for name in names if name.strip())


def choices_of(source: Table | IndexedRows, label: str | None, exact_text: bool, **lists: list[str] | None) -> Choices:
    from hullgap.files.columns import Choices

    return Choices(
        label, exact_text=exact_text, **{option: names_in(values, source) for option, values in lists.items()}
    )


def dataset_of(source: Table | IndexedRows, choices: Choices, missing: str, scale: str | None) -> tuple[Dataset, str]:
    """The labelled rows and how they are to be scaled. Every decision is echoed."""
    from hullgap.cli.console import note
    from hullgap.files.dataset import labelled_rows, note_gaps, without_gaps
    from hullgap.files.delimited import Table
    from hullgap.files.preparation import SCALES

    one_of("--missing", missing, ("impute", "drop"))
    one_of("--scale", scale, SCALES)
    data = labelled_rows(source, choices)
    data = without_gaps(data) if missing == "drop" else data
    note_gaps(data)
    if scale is None and isinstance(source, Table):
        data.notes.append("Standardised the numeric columns (--scale).")
    note(*data.notes)
    return data, scale or ("standard" if isinstance(source, Table) else "none")


def kernel_of(text: str, gamma: str | None, degree: int | None, coef0: float | None) -> dict[str, Any]:
    """The estimator's parameters for a kernel: ``name``, ``name:value,value`` or ``name:key=value,key=value``."""
    name, _, listed = text.strip().lower().replace("_", "-").partition(":")
    given: dict[str, Any] = {
        "gamma": gamma if gamma in (None, "scale", "auto") else number("--gamma", gamma or ""),
        "degree": degree,
        "coef0": coef0,
    }
    given = {key: value for key, value in given.items() if value is not None}
    if name in _TAKES and not listed:
        refuse(f"the {name} kernel", **{key: True for key in given if key not in _TAKES[name]})
        return {"kernel": name, **given}
    from hullgap.kernels.naming import KERNELS, kernel_from_json

    name = {"rbf": "gaussian", "poly": "polynomial"}.get(name, name)
    pieces = [piece.rpartition("=") for piece in listed.split(",") if piece]
    if name == "series":
        given["coefficients"] = [number("--kernel", value) for _, _, value in pieces]
    elif name in KERNELS:
        order = list(KERNELS[name]().get_params())
        if len(pieces) > len(order):
            raise InputError(f"The {name} kernel has {len(order)} parameters: {', '.join(order) or 'none'}.")
        given |= {
            key or usual: number("--kernel", value) for usual, (key, _, value) in zip(order, pieces, strict=False)
        }
    return {"kernel": kernel_from_json(given | {"name": name})}
