"""``hullgap explain``"""

import sys
from typing import Annotated, Any

from typer import Argument, Option

from hullgap.cli import options as shared
from hullgap.cli.console import note, show_json
from hullgap.errors import OptionError
from hullgap.text import counted, plain


def explain(
    model: shared.Model,
    file: Annotated[
        str | None, Argument(metavar="[FILE]", help="Rows to explain. Without them, the model's own weights are shown.")
    ] = None,
    row: Annotated[int | None, Option(metavar="N", min=1, help="Explain this row of FILE, counted from 1.")] = None,
    id: Annotated[str | None, Option("--id", metavar="ID", help="Explain the row that has this id.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT", help="Where to write every row's contributions.")
    ] = None,
    background: Annotated[
        str | None, Option(metavar="FILE", help="Usual rows to compare with; 100 are drawn.  [default: FILE]")
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="Columns to show, or terms for each pair of classes.")] = 10,
    max_degree: Annotated[int | None, Option(metavar="N", min=1, help="Where to cut an infinite series.")] = None,
    na: shared.Na = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    threads: shared.Threads = None,
    force: shared.Force = False,
    json: shared.Json = False,
) -> None:
    """Say what each column adds to the scores of FILE's rows; or show a model as ranked, named weights."""
    dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
    shared.check_force(force, None if output == "-" else output)
    if file is None:
        for_rows = {"row": row, "id": id, "output": output, "background": background, "na": na, "threads": threads}
        for name, value in (for_rows | vars(dialect)).items():
            if value is not None:
                raise OptionError(f"--{name} is for the rows of a file. Name it too: hullgap explain MODEL FILE.")
        return _show_weights(model, top, max_degree, json)
    shared.refuse("a FILE", max_degree=max_degree)
    if row is not None:
        shared.refuse("--row", id=id)
    if output == "-":
        shared.refuse("-o -, which fills standard output", row=row, id=id, json=json)

    from hullgap.files.earlier_outputs import Output, check_output
    from hullgap.files.results import check_format, delimited, write_table
    from hullgap.workflows.explain import Wanted, explain_file

    if output not in (None, "-"):
        assert output is not None
        check_format(output)
        check_output(output, Output.CONTRIBUTIONS, model, file, background or file, force=force)
    wanted = Wanted(row, id, output is not None, background)
    explained = explain_file(model, file, dialect, wanted, na=na, threads=threads, note=note)
    if output == "-":
        sys.stdout.buffer.write(delimited(explained.columns, with_header=True))
        return None
    if output is not None:
        write_table(output, explained.columns, with_header=True)
    return _show_contributions(explained, output, top, json)


def _show_contributions(explained: Any, output: str | None, top: int, json: bool) -> None:
    from hullgap.explaining.result import ranking_text
    from hullgap.views.contributions import ranking_json, row_json, row_text

    result, row, title, _ = explained
    if json:
        fields = ranking_json(result, top) if row is None else row_json(result, row, top)
        show_json(fields | {"output": output})
        return
    print(ranking_text(result, top) if row is None else row_text(result, row, plain(title), top))
    if output is not None:
        print(f"\nWrote the contributions of {counted(len(result.scores), 'row')} to {plain(output)}.")


def _show_weights(model: str, top: int, max_degree: int | None, json: bool) -> None:
    from hullgap.estimators import explanation
    from hullgap.files.documents import load_model
    from hullgap.proofs.statement import SCALES
    from hullgap.views.fields import explanation_json

    loaded = load_model(model)
    result = explanation.explain(loaded, max_degree=max_degree)
    scale = getattr(getattr(loaded, "scaling", None), "kind", "none")
    if scale != "none":
        note(f"The numeric columns are {SCALES[scale]}, as in training.")
    if json:
        show_json(explanation_json(result, top) | {"scale": scale})
    else:
        print(explanation.explanation_text(result, top, for_rows="hullgap explain MODEL FILE"))
