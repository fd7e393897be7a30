"""The options that several commands share, and their meaning."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hullgap.errors import InputError, OptionError

if TYPE_CHECKING:
    from hullgap.files.table import Dialect
    from hullgap.workflows.rows import RowOptions

File = Annotated[
    str,
    Argument(metavar="FILE", help="A table (CSV, xlsx, Parquet, ARFF, npz) or a LIBSVM file; - for standard input."),
]
Model = Annotated[str, Argument(metavar="MODEL", help="A model from hullgap train, or from LIBSVM's svm-train.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, Option("--force", help="Replace a file even if it is no earlier output of the same kind.")]
Threads = Annotated[int | None, Option(metavar="N", min=1, help="Threads to use.  [default: all usable cores]")]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda or auto.  [default: cpu]")]

Label = Annotated[str | None, Option(metavar="COLUMN", help="The column to predict: a name, or a number from 1.")]
Drop = Annotated[list[str] | None, Option(metavar="A,B", help="Columns to leave out.")]
Keep = Annotated[
    list[str] | None, Option(metavar="A,B", help="Columns to use as they are: ids, or with NA as a level.")
]
Categorical = Annotated[list[str] | None, Option(metavar="A,B", help="Columns to one-hot encode.")]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="The column that says how often each row counts.")]
Groups = Annotated[
    str | None,
    Option(
        metavar="COLUMN", help="Hold out rows that share its value together; or none.  [default: an id that repeats]"
    ),
]
Time = Annotated[str | None, Option(metavar="COLUMN", help="Predict held-out rows only from earlier ones.")]
Classes = Annotated[list[str] | None, Option(metavar="A,B", help="Use only the rows of these classes.")]
ExactText = Annotated[
    bool, Option("--exact-text", help="Keep apart labels and levels that differ only in case or inner spaces.")
]
Dates = Annotated[str | None, Option(metavar="ORDER", help="day-first or month-first, if the dates do not show it.")]
Na = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Further words and numbers that mean a missing value, as in --na=-999."),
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
        help="linear, rbf, laplacian, poly, sigmoid, tanimoto, chi2, or any other with its parameters, such as "
        "bspline:degree=3,width=2.",
    ),
]
Gamma = Annotated[str | None, Option(metavar="G", help="A number, scale or auto.  [default: scale]")]
Degree = Annotated[int | None, Option(metavar="N", help="Of the poly kernel.  [default: 3]")]
Coef0 = Annotated[float | None, Option(metavar="X", help="Of the poly and sigmoid kernels.  [default: 0]")]
NormName = Annotated[str | None, Option(metavar="P", help="Measure the margin in this norm, from 1 to inf.")]
Units = Annotated[
    list[str] | None, Option(metavar="A=X,B=Y", help="Each column's unit in that norm, such as its measurement error.")
]
TaskName = Annotated[
    str | None, Option(metavar="NAME", help="classify, regress or outliers.  [default: what the label suggests]")
]
Epsilon = Annotated[
    float | None,
    Option(metavar="X", help="The error that costs nothing, in the target's units.  [default: 0.1 of its deviation]"),
]

_EXACT_DIGITS = 15  # of a whole number in float64


def one_of(option: str, value: str | None, choices: tuple[str, ...]) -> None:
    """Refuse a value that is given and is none of the choices."""
    if value is not None and value not in choices:
        raise OptionError(f"{option} must be one of: {', '.join(choices)}. Got {value!r}.")


def refuse(reason: str, **options: Any) -> None:
    """Refuse any of these options that is given, so that none is accepted and ignored."""
    for name, value in options.items():
        if value is not None and value is not False:
            flag = "-C" if name == "C" else "--" + name.replace("_", "-")
            raise OptionError(f"{flag} does not go with {reason}. Leave one out.")


def number(option: str, text: str) -> float:
    """Return an option's text as a number, whole if it is written so and float64 can hold it."""
    try:
        return int(text) if text.isdecimal() and len(text) <= _EXACT_DIGITS else float(text)
    except ValueError:
        raise OptionError(f"{option} needs a number. Got {text!r}.") from None


def check_force(force: bool, *outputs: str | None) -> None:
    if force and not any(outputs):
        raise OptionError("--force is for replacing a file, and none is to be written. Leave it out.")


def dialect_of(
    separator: str | None, decimal: str | None, header: bool | None, encoding: str | None, sheet: str | None
) -> Dialect:
    """Return the checked options on how a file is read."""
    from hullgap.files.table import Dialect

    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(separator or "", separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n' or not separator.isascii()):
        raise OptionError(f"--separator must be one plain character, tab or space. Got {separator!r}.")
    one_of("--decimal", decimal, (".", ","))
    return Dialect(separator, decimal, header, encoding, sheet)


def row_options(missing: str, scale: str | None, kernel: Any = None, **columns: Any) -> RowOptions:
    """Return the checked options on rows. ``columns`` are the other fields of `RowOptions`."""
    from hullgap.files.quantities import DATE_ORDERS
    from hullgap.files.scaling import SCALES
    from hullgap.kernels.naming import kind_of
    from hullgap.workflows.rows import RowOptions

    one_of("--missing", missing, ("impute", "drop"))
    one_of("--scale", scale, SCALES)
    one_of("--dates", columns.get("dates"), DATE_ORDERS)
    if not (kind := kind_of(kernel))._may_be_standardised:
        refuse(f"the {kind._name} kernel, under which zero must stay zero", scale=scale not in (None, "none"))
        scale = "none"
    if columns.get("units"):
        refuse("--units, which sets the scale itself", scale=scale not in (None, "none"))
        scale = "none"
    if (columns.get("groups") or "").lower() == "none":
        columns |= {"groups": None, "has_groups": False}
    return RowOptions(imputes=missing == "impute", scale=scale, kernel=kernel, **columns)


def kernel_of(text: str, gamma: str | None, degree: int | None, coef0: float | None) -> dict[str, Any]:
    """Return the estimator's parameters for a kernel: ``name``, ``name:value,value`` or ``name:key=value,...``.

    Any gamma that is given is a parameter of its own, even beside a kernel object; `kernel_for_rows` joins the two.
    """
    from hullgap.kernels.naming import KERNELS, NAMED, kernel_from_json

    name, _, listed = text.strip().lower().replace("_", "-").partition(":")
    kind = (NAMED | KERNELS).get(name)
    given: dict[str, Any] = {
        "gamma": gamma if gamma in (None, "scale", "auto") else number("--gamma", gamma or ""),
        "degree": degree,
        "coef0": coef0,
    }
    given = {key: value for key, value in given.items() if value is not None}
    if kind and kind._short_name and not listed and name != "polynomial":  # which has its class's defaults
        refuse(f"the {kind._short_name} kernel", **{key: True for key in given if key not in kind._options})
        return {"kernel": kind._short_name, **given}
    name = kind._name if kind else name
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
    rule = given.pop("gamma") if given.get("gamma") in ("scale", "auto") else None
    kernel = kernel_from_json(given | {"name": name} | ({"gamma": 1.0} if rule else {}))
    parameters = kernel.get_params()
    chosen = {"gamma": rule or parameters["gamma"]} if rule or given.keys() & {"gamma", "sigma"} else {}
    if "gamma" not in kernel._options:
        return {"kernel": kernel} | chosen
    del parameters["gamma"]
    return {"kernel": kernel._short_name} | parameters | chosen
