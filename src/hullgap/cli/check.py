"""``hullgap check``"""

from typing import Annotated, Any

import typer
from typer import Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, progress_bar, show_json
from hullgap.errors import OptionError


def check(
    file: shared.File,
    proof: Annotated[str | None, Option(metavar="FILE", help="Write the proof here, for hullgap verify.")] = None,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Write a page with the verdicts, pictures and suspect rows.")
    ] = None,
    require: Annotated[
        str | None, Option(metavar="VERDICT", help="Exit with status 1 unless the verdict is this one.")
    ] = None,
    against: Annotated[
        str, Option(metavar="WHOM", help="Compare a class with each other one, or with the rest.")
    ] = "each",
    removal: Annotated[
        bool, Option("--removal", help="Find a small set of rows whose removal separates the classes.")
    ] = False,
    norm: shared.NormName = "2",
    kernel: shared.KernelName = "linear",
    gamma: shared.Gamma = None,
    degree: shared.Degree = None,
    coef0: shared.Coef0 = None,
    degree_time: Annotated[float, Option(metavar="SECONDS", min=0, help="Time to look for the least degree.")] = 1.0,
    max_time: Annotated[
        float, Option(metavar="SECONDS", help="Time after which what is open stays undecided.")
    ] = 120.0,
    label: shared.Label = None,
    drop: shared.Drop = None,
    keep: shared.Keep = None,
    categorical: shared.Categorical = None,
    classes: shared.Classes = None,
    exact_text: shared.ExactText = False,
    missing: shared.Missing = "drop",
    scale: shared.Scale = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    threads: shared.Threads = None,
    json: shared.Json = False,
) -> None:
    """Decide whether the classes in FILE can be separated, with a proof either way."""
    import hullgap
    from hullgap.files.proof_data import preparation_record
    from hullgap.files.reading import read_rows
    from hullgap.files.streams import check_writable
    from hullgap.separability.wording import Source, report_text
    from hullgap.views.fields import report_json

    shared.one_of("--require", require, tuple(hullgap.Verdict))
    shared.one_of("--against", against, ("each", "rest"))
    if proof and proof == html:
        raise OptionError("--proof and --html name the same file. Give each its own.")
    for path in filter(None, (proof, html)):
        check_writable(path, file)
    write_page = _page_writer() if html else None
    parameters = shared.kernel_of(kernel or "linear", gamma, degree, coef0)
    dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)

    source = read_rows(file, dialect)
    choices = shared.choices_of(
        source, label, exact_text, drop=drop, keep=keep, categorical=categorical, classes=classes
    )
    data, scale = shared.dataset_of(source, choices, missing or "drop", scale)
    X, space, scaling, metric = _prepared(data, parameters, scale, missing == "impute")
    with progress_bar("Checking"):
        report = hullgap.check(
            X,
            data.y,
            norm=shared.number("--norm", norm or "2"),
            kernel=space,
            scale=metric,
            against=against,
            removal=removal,
            degree_time=degree_time,
            max_time=max_time,
            n_threads=threads,
        )
    naming = Source(data.lines, data.layout.features if any(pair.columns for pair in report.pairs) else None, scale)
    if proof:
        report.proof["preparation"] = preparation_record(data, dialect, choices, scaling, missing == "impute")
        hullgap.save(report.proof, proof)
        note(f"Wrote the proof to {proof}.")
    if html and write_page:
        write_page(html, report, naming, source, data, X)
        note(f"Wrote the page to {html}.")
    show_json(report_json(report, naming)) if json else print(report_text(report, naming))
    if require and report.verdict != require:
        note(f"The verdict is {report.verdict}, not {require}.")
        raise typer.Exit(1)


def _prepared(data: Any, parameters: dict[str, Any], scale: str, impute: bool) -> tuple[Any, Any, Any, str]:
    """The rows, the kernel, any scaling applied to the rows, and that which only measures distances.

    A linear verdict is about the values as given, so there the rows are not rescaled.
    """
    from hullgap.files.preparation import IndexLayout, Scaling
    from hullgap.kernels.naming import kernel_named

    is_linear = parameters["kernel"] == "linear"
    if is_linear and scale not in ("standard", "none"):
        raise OptionError("A linear check measures distances with --scale standard or none; no verdict depends on it.")
    applied = "none" if is_linear else scale
    has_gaps_to_fill = impute and not isinstance(data.layout, IndexLayout)
    scaling = Scaling.fitted(data.X, data.layout.is_numeric, applied) if has_gaps_to_fill or applied != "none" else None
    X = data.X if scaling is None else scaling.apply(data.X)
    return X, kernel_named(X=X, **parameters), scaling, scale if is_linear else "none"


def _page_writer() -> Any:
    """Imported before the check runs, so that a missing extra costs no waiting."""
    import scipy.sparse as sp

    from hullgap.arrays import standard_spread
    from hullgap.columns import Columns
    from hullgap.files.streams import replacing
    from hullgap.plot.images import report_pictures
    from hullgap.views.page import report_page

    def write(path: str, report: Any, naming: Any, source: Any, data: Any, X: Any) -> None:
        columns = data.layout.features[:2]
        X = Columns.in_use(X).narrowed(X)
        if report.scale == "standard":
            X, columns = X @ sp.diags_array(1 / standard_spread(X)), [f"{name} / sd" for name in columns]
        page = report_page(report, naming, source, data, *report_pictures(report, X, data.y, columns))
        with replacing(path) as stream:
            stream.write(page.encode(errors="replace"))

    return write
