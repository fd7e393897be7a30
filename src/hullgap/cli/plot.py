"""``hullgap plot``"""

import math
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, show_json
from hullgap.errors import InputError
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
    from hullgap.files.reading import read_rows
    from hullgap.files.streams import check_writable, replacing
    from hullgap.plot.images import FORMATS, rendered

    format = Path(output).suffix[1:].lower()
    shared.one_of("The ending of --output", format, FORMATS)
    shared.one_of("--kind", kind, tuple(_TAKES))
    check_writable(output, file)
    wants_kernel = any(option is not None for option in (kernel, gamma, degree, coef0))
    given = {"norm": norm and shared.number("--norm", norm), "nu": nu, "C": C, "kernel": wants_kernel or None}
    if kind == "weights" or (kind is None and is_model_file(file)):
        reading = {
            "separator": separator,
            "decimal": decimal,
            "header": header,
            "encoding": encoding,
            "sheet": sheet,
        }
        table = {"label": label, "drop": drop, "keep": keep, "categorical": categorical, "exact_text": exact_text}
        shared.refuse("a model's weights", **given, **reading, **table, columns=columns, missing=missing, scale=scale)
        kind, draw = "weights", _weights(file, shared.names_in(classes))
    else:
        source = read_rows(file, shared.dialect_of(separator, decimal, header, encoding, sheet))
        if columns:
            drop, keep = (
                [*(drop or ()), *_other_columns(source, shared.names_in(columns, source), label)],
                [*(keep or ()), *columns],
            )
        choices = shared.choices_of(
            source, label, exact_text, drop=drop, keep=keep, categorical=categorical, classes=classes
        )
        X, y = _scaled(*shared.dataset_of(source, choices, missing or "drop", scale))
        kind = kind or _suitable(X.shape[1], len(set(y.tolist())), wants_kernel or C is not None)
        shared.refuse(f"--kind {kind}", **{name: value for name, value in given.items() if name not in _TAKES[kind]})
        usual = "rbf" if kind in ("boundary", "degree") or gamma else "linear"
        space = shared.kernel_of(kernel or usual, gamma, degree, coef0)
        draw = _picture(
            kind,
            X,
            y,
            space,
            {name: value for name, value in given.items() if value is not None and name != "kernel"},
        )
    content = rendered(draw, format)
    with replacing(output) as stream:
        stream.write(content)
    show_json({"kind": kind, "output": output}) if json else print(f"Drew the {kind} picture into {plain(output)}.")


def _suitable(width: int, classes: int, wants_model: bool) -> str:
    if width == 2 and (wants_model or classes > 2):
        return "boundary"
    return "pairs" if classes > 2 else "nu" if wants_model else "hulls" if width == 2 else "direction"


def _other_columns(source: Any, wanted: tuple[str, ...], label: str | None) -> list[str]:
    from hullgap.files.columns import find_column, label_column

    if not hasattr(source, "frame"):
        raise InputError(f"--columns is for tables, and {source.name} is a LIBSVM file. Leave it out.")
    kept = {find_column(source, name, "--columns") for name in wanted} | {label_column(source, label)}
    return [name for name in source.frame.columns if name not in kept]


def _scaled(data: Any, scale: str) -> tuple[Any, Any]:
    import pandas as pd

    from hullgap.arrays import dense
    from hullgap.files.preparation import Scaling
    from hullgap.proofs.statement import SCALES

    X = Scaling.fitted(data.X, data.layout.is_numeric, scale).apply(data.X)
    if X.shape[1] == 2:
        X = pd.DataFrame(
            dense(X),
            columns=[name if scale == "none" else f"{name} ({SCALES[scale]})" for name in data.layout.features],
        )
    return X, data.y


def _picture(kind: str, X: Any, y: Any, space: dict[str, Any], options: dict[str, Any]) -> Any:
    import hullgap
    from hullgap.arrays import as_points
    from hullgap.kernels.naming import kernel_named

    if kind in ("hulls", "direction"):
        return partial(getattr(hullgap.plot, kind), X, y, **options)
    if kind == "boundary":
        return partial(hullgap.plot.boundary, hullgap.SVC(**space, **options).fit(X, y), X, y)
    options["kernel"] = kernel_named(X=as_points(X, "X"), **space)
    if kind == "pairs":
        return partial(hullgap.plot.class_pairs, hullgap.check(X, y, degree_time=0, **options))
    if kind == "nu":
        return partial(hullgap.plot.distance_by_nu, X, y, **options)
    degrees = [n for n in range(1, 9) if n == 1 or math.comb(X.shape[1] + n, n) <= 1000]
    return partial(hullgap.plot.distance_by_degree, X, y, degrees=degrees, **options)


def _weights(path: str, classes: tuple[str, ...]) -> Any:
    import hullgap
    from hullgap.files.cells import key_of
    from hullgap.files.documents import load_model

    explanation = hullgap.explain(load_model(path))
    names = [{key_of(str(name)) for name in pair} for pair in explanation.classes]
    if classes and set(map(key_of, classes)) not in names:
        raise InputError(
            f"--classes must name two of the model's classes, such as {','.join(map(str, explanation.classes[0]))}."
        )
    if not classes and len(names) > 1:
        note(f"Drew the first of {len(names)} pairs of classes (--classes).")
    return partial(hullgap.plot.weights, explanation, pair=names.index(set(map(key_of, classes))) if classes else 0)
