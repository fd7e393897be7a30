"""``hullgap check``"""

import os
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer
from typer import Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, progress_bar, show_json
from hullgap.errors import OptionError
from hullgap.text import counted

_FINITENESS = ("finite", "infinite")


def check(
    file: shared.File,
    proof: Annotated[str | None, Option(metavar="FILE", help="Write the proof here, for hullgap verify.")] = None,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Write a page with the verdicts, pictures and suspect rows.")
    ] = None,
    suspects: Annotated[
        str | None, Option(metavar="FILE", help="Write the rows that seem mislabelled here, as a table.")
    ] = None,
    logistic: Annotated[
        bool, Option("--logistic", help="Ask instead whether a logistic regression has a finite fit.")
    ] = False,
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
    units: shared.Units = None,
    kernel: shared.KernelName = "linear",
    gamma: shared.Gamma = None,
    degree: shared.Degree = None,
    coef0: shared.Coef0 = None,
    degree_time: Annotated[float, Option(metavar="SECONDS", min=0, help="Time to look for the least degree.")] = 1.0,
    max_time: Annotated[
        float, Option(metavar="SECONDS", help="Time after which what is open stays undecided.")
    ] = 120.0,
    label: shared.Label = None,
    columns: Annotated[list[str] | None, Option(metavar="A,B", help="Use only these columns.")] = None,
    interact: Annotated[list[str] | None, Option(metavar="A:B", help="Add the products of these columns.")] = None,
    weights: shared.Weights = None,
    drop: shared.Drop = None,
    keep: shared.Keep = None,
    categorical: shared.Categorical = None,
    classes: shared.Classes = None,
    exact_text: shared.ExactText = False,
    missing: shared.Missing = "drop",
    na: shared.Na = None,
    dates: shared.Dates = None,
    scale: shared.Scale = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    threads: shared.Threads = None,
    force: shared.Force = False,
    json: shared.Json = False,
) -> None:
    """Decide whether the classes in FILE can be separated, with a proof either way."""
    import hullgap
    from hullgap.files.earlier_outputs import Output, check_output
    from hullgap.files.results import check_format
    from hullgap.separability.check import Options
    from hullgap.workflows.check import FileQuestion

    shared.one_of("--require", require, _FINITENESS if logistic else tuple(hullgap.Verdict))
    shared.one_of("--against", against, ("each", "rest"))
    outputs = list(filter(None, (proof, html, suspects)))
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise OptionError("Two of --proof, --html and --suspects name the same file. Give each its own.")
    shared.check_force(force, *outputs)
    check_format(suspects or "")
    for path, kind in ((proof, Output.PROOF), (html, Output.PAGE), (suspects, Output.SUSPECTS)):
        if path:
            check_output(path, kind, file, force=force)
    if html:  # imported before the check runs, so that a missing extra costs no waiting
        import_module("hullgap.workflows.page")
    options = Options(shared.number("--norm", norm or "2"), against=against, removal=removal, degree_time=degree_time)
    kernel_parameters = shared.kernel_of(kernel or "linear", gamma, degree, coef0)
    chosen = {"columns": columns, "drop": drop, "keep": keep, "categorical": categorical, "classes": classes}
    rows = shared.row_options(
        missing or "drop",
        scale,
        kernel_parameters["kernel"],
        label=label,
        weights=weights,
        na=na,
        dates=dates,
        units=units,
        exact_text=exact_text,
        **chosen,
    )
    dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
    interactions = [name for entry in interact or () for name in entry.split(",")]
    question = FileQuestion(file, dialect, rows, interactions, note, partial(progress_bar, "Checking"))
    limits = {"max_time": max_time, "n_threads": threads}

    if logistic:
        changed = {name: value != getattr(Options(), name) for name, value in vars(options).items()}
        changed |= {"kernel": kernel != "linear", "scale": scale, "units": units, "html": html, "suspects": suspects}
        shared.refuse("--logistic", **changed)
        answer = _tell_of_logistic(*question.check_logistic(limits), proof, json)
    else:
        answer = _tell_of_verdicts(question.check(kernel_parameters, options, limits), proof, html, suspects, json)
    if require and answer != require:
        note(f"The verdict is {answer}, not {require}.")
        raise typer.Exit(1)


def _tell_of_verdicts(checked: Any, proof: str | None, html: str | None, suspects: str | None, json: bool) -> str:
    """Write the files and print the report. Return its verdict."""
    from hullgap.files.results import write_table
    from hullgap.separability.report import report_text
    from hullgap.views.fields import report_json
    from hullgap.workflows.check import suspect_columns

    report = checked.report
    _save(report.proof, proof)
    if html:
        from hullgap.workflows.page import write_page

        write_page(html, checked)
        note(f"Wrote the page to {html}.")
    if json:
        show_json(report_json(report, checked.naming))
    else:
        print(report_text(report, checked.naming))
    if suspects:
        write_table(suspects, suspect_columns(checked), True)
        note(f"Wrote {counted(len(report.suspects), 'suspect')} to {suspects}.")
    return str(report.verdict)


def _tell_of_logistic(report: Any, naming: Any, proof: str | None, json: bool) -> str:
    """Write the proof and print the report. Return what ``--require`` calls its answer."""
    from hullgap.separability.logistic_report import logistic_text
    from hullgap.views.fields import logistic_json

    _save(report.proof, proof)
    if json:
        show_json(logistic_json(report, naming))
    else:
        print(logistic_text(report, naming))
    return "undecided" if report.finite is None else _FINITENESS[not report.finite]


def _save(proof: Any, path: str | None) -> None:
    from hullgap.files.documents import save

    if path:
        save(proof, path)
        note(f"Wrote the proof to {path}.")
