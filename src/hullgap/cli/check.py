"""``hullgap check``"""

from functools import partial
from typing import Annotated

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
    from hullgap.files.streams import check_writable
    from hullgap.views.fields import report_json
    from hullgap.views.wording import report_text
    from hullgap.workflows.check import check_file

    shared.one_of("--require", require, tuple(hullgap.Verdict))
    shared.one_of("--against", against, ("each", "rest"))
    if proof and proof == html:
        raise OptionError("--proof and --html name the same file. Give each its own.")
    for path in filter(None, (proof, html)):
        check_writable(path, file)
    if html:  # imported before the check runs, so that a missing extra costs no waiting
        from hullgap.workflows.page import write_page
    kernel_parameters = shared.kernel_of(kernel or "linear", gamma, degree, coef0)
    dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
    options = shared.row_options(
        missing or "drop",
        scale,
        label=label,
        drop=drop,
        keep=keep,
        categorical=categorical,
        classes=classes,
        exact_text=exact_text,
    )
    check_parameters = {
        "norm": shared.number("--norm", norm or "2"),
        "against": against,
        "removal": removal,
        "degree_time": degree_time,
        "max_time": max_time,
        "n_threads": threads,
    }

    progress = partial(progress_bar, "Checking")
    checked = check_file(file, dialect, options, kernel_parameters, check_parameters, note=note, progress=progress)
    report = checked.report
    if proof:
        hullgap.save(report.proof, proof)
        note(f"Wrote the proof to {proof}.")
    if html:
        write_page(html, checked)
        note(f"Wrote the page to {html}.")
    if json:
        show_json(report_json(report, checked.naming))
    else:
        print(report_text(report, checked.naming))
    if require and report.verdict != require:
        note(f"The verdict is {report.verdict}, not {require}.")
        raise typer.Exit(1)
