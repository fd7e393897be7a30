"""``hullgap predict``"""

import sys
from typing import Annotated, Any

from typer import Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, show_json
from hullgap.text import counted, plain
from hullgap.views.scores import balance_text, baseline_text, class_table, count_text, positive_text


def predict(
    model: shared.Model,
    file: shared.File,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="OUT", help="Where to write the predictions.  [default: standard output]"),
    ] = None,
    scores: Annotated[
        bool, Option("--scores", help="Add the decision function, and for outliers the p-value.")
    ] = False,
    probabilities: Annotated[bool, Option("--probabilities", help="Add each class's probability.")] = False,
    threshold: Annotated[
        float | None,
        Option(
            metavar="P", help="Predict the positive class from this probability up; or outliers up to this p-value."
        ),
    ] = None,
    na: shared.Na = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    device: shared.Device = None,
    threads: shared.Threads = None,
    force: shared.Force = False,
    json: shared.Json = False,
) -> None:
    """Predict each row of FILE, and report how well if it has labels. An outlier is predicted as -1."""
    from hullgap.files.earlier_outputs import Output, check_output
    from hullgap.files.results import check_format, delimited, write_table
    from hullgap.workflows.predict import predict_file

    if output == "-":
        output = None
    shared.check_force(force, output)
    if output is not None:
        check_format(output)
        check_output(output, Output.PREDICTIONS, model, file, force=force)
    dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
    result = predict_file(
        model,
        file,
        dialect,
        na=na,
        scores=scores,
        probabilities=probabilities,
        threshold=threshold,
        device=device,
        threads=threads,
        note=note,
    )

    if output is not None:
        write_table(output, result.columns, result.wants_header)
    elif not json:
        sys.stdout.buffer.write(delimited(result.columns, result.wants_header))
        sys.stdout.flush()  # so that no summary follows a failed write

    fields = {"rows": len(result.lines), "output": output} | result.figures
    if json and output:
        show_json(fields)
    elif json:
        show_json(fields | {"predictions": {"line": result.lines} | dict(result.columns)})
    elif output:
        print(*_summary(fields), sep="\n")
    else:
        note(*_summary(fields))


def _summary(fields: dict[str, Any]) -> list[str]:
    """Return the lines that say how many rows were predicted, and how well."""
    where = f" into {plain(fields['output'])}" if fields["output"] else ""
    summary = f"Predicted {counted(fields['rows'], 'row')}{where}."
    if "accuracy" in fields:
        summary += (
            f" Accuracy {fields['accuracy']:.4f} ({count_text(fields['correct'])} of {count_text(fields['labelled'])})."
        )
    if "r2" in fields:
        summary += f" R2 {fields['r2']:.4f}, RMSE {fields['rmse']:.4g} on {counted(round(fields['labelled']), 'row')}."
    if "quantile" in fields:
        summary += (
            f" Of {counted(round(fields['labelled']), 'target')}, {fields['share_below']:.1%} lie below the "
            f"{fields['quantile']:g} quantile; pinball loss {fields['pinball_loss']:.4g}."
        )
    if "outliers" in fields:
        summary += f" Outliers: {fields['outliers']:,}, marked -1."
    if "recall" not in fields:
        return [summary]
    lines = [f"By class: {balance_text(fields)}", f"Baseline: {baseline_text(fields)}"]
    if fields["positive"] is not None:
        lines.insert(1, f"Positive class {positive_text(fields)}")
    return [summary, *(f"{line}." for line in lines), *class_table(fields)]
