"""``hullgap verify``"""

from typing import Annotated

import typer
from typer import Argument

from hullgap.cli import options as shared
from hullgap.cli.console import show_json


def verify(
    proof: Annotated[str, Argument(metavar="PROOF", help="From hullgap check --proof, or saved in Python.")],
    file: shared.File,
    label: shared.Label = None,
    drop: shared.Drop = None,
    classes: shared.Classes = None,
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    header: shared.Header = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    json: shared.Json = False,
) -> None:
    """Recheck a proof against FILE, with no solver. A proof from the command line knows its own columns."""
    from hullgap.views.fields import verification_json
    from hullgap.workflows.rows import RowOptions
    from hullgap.workflows.verify import verify_file

    dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
    result = verify_file(proof, file, dialect, RowOptions(label, drop=drop, classes=classes))
    if json:
        show_json(verification_json(result))
    else:
        print(result)
    raise typer.Exit(0 if result else 1)
