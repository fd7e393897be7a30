"""``hullgap plot``"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, show_json
from hullgap.errors import OptionError
from hullgap.text import plain

# For each task, its kinds of picture and the options that each takes.
_TAKES: dict[str, dict[str, tuple[str, ...]]] = {
    "classify": {
        "hulls": ("norm", "units", "nu"),
        "direction": ("norm", "units", "nu", "kernel"),
        "boundary": ("kernel", "C"),
        "nu": ("norm", "units", "kernel"),
        "degree": ("kernel",),
        "pairs": ("norm", "units", "kernel"),
        "sliders": ("norm", "units", "nu", "kernel", "C"),
    },
    "regress": {
        "tube": ("kernel", "C", "nu", "epsilon"),
        "predictions": ("kernel", "C", "nu", "epsilon", "groups", "time"),
    },
    "outliers": {"boundary": ("kernel", "nu")},
}
_KINDS = (*_TAKES["classify"], *_TAKES["regress"], "weights")
_OF_A_MODEL = ("boundary", "tube", "predictions")


def plot(
    file: Annotated[str, Argument(metavar="FILE", help="A table or LIBSVM file; or a model.")],
    output: Annotated[
        str,
        Option(
            "--output", "-o", metavar="PICTURE", help="A .png, .svg or .pdf file; or .html, for a page with sliders."
        ),
    ],
    rows_file: Annotated[
        str | None,
        Argument(metavar="[ROWS]", help="After a model: rows to draw it on. Without, its weights are drawn."),
    ] = None,
    kind: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(_KINDS)}.  [default: what suits the data]")
    ] = None,
    task: shared.TaskName = None,
    columns: Annotated[list[str] | None, Option(metavar="A,B", help="Use only these columns.")] = None,
    norm: shared.NormName = None,
    units: shared.Units = None,
    nu: Annotated[float | None, Option(metavar="X", help="How far to reduce the hulls; or as in train.")] = None,
    C: Annotated[float | None, Option("-C", metavar="X", help="Of the model that is drawn.  [default: 1]")] = None,
    epsilon: shared.Epsilon = None,
    kernel: shared.KernelName = None,
    gamma: shared.Gamma = None,
    degree: shared.Degree = None,
    coef0: shared.Coef0 = None,
    groups: shared.Groups = None,
    time: shared.Time = None,
    label: shared.Label = None,
    drop: shared.Drop = None,
    keep: shared.Keep = None,
    categorical: shared.Categorical = None,
    classes: shared.Classes = None,
    exact_text: shared.ExactText = False,
    missing: shared.Missing = None,
    na: shared.Na = None,
    dates: shared.Dates = None,
    scale: shared.Scale = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    force: shared.Force = False,
    json: shared.Json = False,
) -> None:
    """Draw the hulls and the gap between them, a boundary, a regression, distances, verdicts or weights."""
    from hullgap.cli.recipes import ModelOptions
    from hullgap.files.documents import is_model_file
    from hullgap.files.earlier_outputs import Output, check_output
    from hullgap.files.writing import replacing
    from hullgap.plot.images import FORMATS, rendered
    from hullgap.workflows.plot import (
        drawing_of_model,
        drawing_of_rows,
        drawing_of_saved_model,
        drawing_of_weights,
        page_of_rows,
        rows_to_draw,
        suitable_kind,
    )

    format = Path(output).suffix[1:].lower()
    shared.one_of("The ending of --output", format, (*FORMATS, "html"))
    shared.one_of("--kind", kind, _KINDS)
    if format == "html" or kind == "sliders":
        if format != "html" or kind not in (None, "sliders") or task not in (None, "classify") or is_model_file(file):
            raise OptionError(
                "An .html file has the sliders, which are for the classes of a table. "
                "Other pictures go into .png, .svg or .pdf."
            )
        kind = "sliders"
    check_output(output, Output.PICTURE, file, rows_file or file, force=force)
    wants_kernel = any(option is not None for option in (kernel, gamma, degree, coef0))
    given = {
        "norm": norm and shared.number("--norm", norm),
        "units": units,
        "nu": nu,
        "C": C,
        "epsilon": epsilon,
        "kernel": wants_kernel or None,
        "groups": groups,
        "time": time,
    }
    table: dict[str, Any] = {
        "label": label,
        "drop": drop,
        "keep": keep,
        "categorical": categorical,
        "exact_text": exact_text,
        "na": na,
        "dates": dates,
    }
    of_rows = {"columns": columns, "missing": missing, "scale": scale, "task": task}
    if rows_file is not None:
        shared.one_of("With a model and its rows, --kind", kind, _OF_A_MODEL)
        shared.refuse("a saved model", **given, **table, **of_rows, classes=classes)
        dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
        kind, drawing = drawing_of_saved_model(kind, file, rows_file, dialect, note)
    elif kind == "weights" or (kind is None and is_model_file(file)):
        reading = {"separator": separator, "decimal": decimal, "header": header, "encoding": encoding, "sheet": sheet}
        shared.refuse("a model's weights", **given, **reading, **table, **of_rows)
        kind = "weights"
        drawing = drawing_of_weights(file, classes, note)
    else:
        dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
        model = ModelOptions({}, C, nu, epsilon, norm)
        known_task = model.task_of(task or _task_of(kind), classes)
        named = shared.kernel_of(kernel, gamma, degree, coef0)["kernel"] if kernel else None
        options = shared.row_options(
            missing or "drop",
            scale,
            named,
            classes=classes,
            task=known_task,
            units=units,
            groups=groups,
            time=time,
            **table,
        )
        rows = rows_to_draw(file, dialect, options, columns, note)
        kind = kind or suitable_kind(rows, wants_model=wants_kernel or C is not None)
        _require_taken(rows.data.task, kind, given)
        is_of_a_kernel = kind in (*_OF_A_MODEL, "degree") or gamma or (kind == "sliders" and C is not None)
        parameters = shared.kernel_of(kernel or ("rbf" if is_of_a_kernel else "linear"), gamma, degree, coef0)
        chosen = {name: given[name] for name in ("norm", "nu", "units", "C") if given[name] is not None}
        if kind == "sliders":
            page = page_of_rows(file, rows, parameters, chosen)
        elif kind in _OF_A_MODEL:
            drawing = drawing_of_model(
                kind, rows, replace(model, parameters=parameters).recipe_for(rows.data.task), note
            )
        else:
            drawing = drawing_of_rows(kind, rows, parameters, chosen)
    content = page.encode(errors="replace") if kind == "sliders" else rendered(drawing, format)
    with replacing(output) as stream:
        stream.write(content)
    if json:
        show_json({"kind": kind, "output": output})
    else:
        print(f"Drew the {kind} picture into {plain(output)}.")


def _task_of(kind: str | None) -> str | None:
    """Return the usual task of a kind of picture."""
    return next((task for task, kinds in _TAKES.items() if kind in kinds), None)


def _require_taken(task: str, kind: str, given: dict[str, Any]) -> None:
    """Refuse a picture that the task lacks, and any option that the picture does not take."""
    shared.one_of(f"With --task {task}, --kind", kind, tuple(_TAKES[task]))
    shared.refuse(f"--kind {kind}", **{name: value for name, value in given.items() if name not in _TAKES[task][kind]})
