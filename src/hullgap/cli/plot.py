"""``hullgap plot``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, show_json
from hullgap.text import plain

_TAKES = {
    "hulls": ("norm", "nu"),
    "direction": ("norm", "nu"),
    "boundary": ("kernel", "C"),
    "nu": ("norm", "kernel"),
    "degree": ("kernel",),
    "pairs": ("norm", "kernel"),
    "weights": (),
}


def plot(
    file: Annotated[str, Argument(metavar="FILE", help="A table or LIBSVM file; or a model, to draw its weights.")],
    output: Annotated[str, Option("--output", "-o", metavar="PICTURE", help="A .png, .svg or .pdf file.")],
    kind: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(_TAKES)}.  [default: what suits the data]")
    ] = None,
    columns: Annotated[list[str] | None, Option(metavar="A,B", help="Use only these columns.")] = None,
    norm: shared.NormName = None,
    nu: Annotated[float | None, Option(metavar="X", help="How far to reduce the hulls.")] = None,
    C: Annotated[
        float | None, Option("-C", metavar="X", help="Of the model whose boundary is drawn.  [default: 1]")
    ] = None,
    kernel: shared.KernelName = None,
    gamma: shared.Gamma = None,
    degree: shared.Degree = None,
    coef0: shared.Coef0 = None,
    label: shared.Label = None,
    drop: shared.Drop = None,
    keep: shared.Keep = None,
    categorical: shared.Categorical = None,
    classes: shared.Classes = None,
    exact_text: shared.ExactText = False,
    missing: shared.Missing = None,
    scale: shared.Scale = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    json: shared.Json = False,
) -> None:
    """Draw the hulls and the gap between them, a kernel boundary, distances, verdicts or weights."""
    from hullgap.files.documents import is_model_file
    from hullgap.files.streams import check_writable, replacing
    from hullgap.plot.images import FORMATS, rendered
    from hullgap.workflows.plot import drawing_of_rows, drawing_of_weights, rows_to_draw, suitable_kind

    format = Path(output).suffix[1:].lower()
    shared.one_of("The ending of --output", format, FORMATS)
    shared.one_of("--kind", kind, tuple(_TAKES))
    check_writable(output, file)
    wants_kernel = any(option is not None for option in (kernel, gamma, degree, coef0))
    given = {"norm": norm and shared.number("--norm", norm), "nu": nu, "C": C, "kernel": wants_kernel or None}
    table = {"label": label, "drop": drop, "keep": keep, "categorical": categorical, "exact_text": exact_text}
    if kind == "weights" or (kind is None and is_model_file(file)):
        reading = {"separator": separator, "decimal": decimal, "header": header, "encoding": encoding, "sheet": sheet}
        shared.refuse("a model's weights", **given, **reading, **table, columns=columns, missing=missing, scale=scale)
        kind = "weights"
        drawing = drawing_of_weights(file, classes, note)
    else:
        dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
        options = shared.row_options(missing or "drop", scale, classes=classes, **table)
        X, y = rows_to_draw(file, dialect, options, columns, note)
        kind = kind or suitable_kind(X, y, wants_model=wants_kernel or C is not None)
        shared.refuse(f"--kind {kind}", **{name: value for name, value in given.items() if name not in _TAKES[kind]})
        usual_kernel = "rbf" if kind in ("boundary", "degree") or gamma else "linear"
        kernel_parameters = shared.kernel_of(kernel or usual_kernel, gamma, degree, coef0)
        numbers = {name: value for name, value in given.items() if value is not None and name != "kernel"}
        drawing = drawing_of_rows(kind, X, y, kernel_parameters, numbers)
    content = rendered(drawing, format)
    with replacing(output) as stream:
        stream.write(content)
    if json:
        show_json({"kind": kind, "output": output})
    else:
        print(f"Drew the {kind} picture into {plain(output)}.")
