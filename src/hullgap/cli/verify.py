"""``hullgap verify``"""

from dataclasses import asdict, replace
from typing import Annotated, Any

import typer
from typer import Argument

from hullgap.cli import options as shared
from hullgap.cli.console import show_json
from hullgap.errors import InputError
from hullgap.text import plain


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
    from hullgap.files.documents import DamagedProofError, load_proof
    from hullgap.files.proof_data import recorded_dialect
    from hullgap.files.reading import read_rows
    from hullgap.proofs.verification import Verification

    dialect = shared.dialect_of(separator, decimal, header, encoding, sheet)
    try:
        claims = load_proof(proof)
        if "preparation" in claims:
            given = {name: value for name, value in asdict(dialect).items() if value is not None}
            dialect = replace(recorded_dialect(claims["preparation"]), **given)
        source = read_rows(file, dialect)
        result = _verified(claims, source, shared.choices_of(source, label, False, drop=drop, classes=classes))
    except DamagedProofError as error:
        result = Verification(False, str(error).rstrip("."))
    show_json(asdict(result)) if json else print(*map(plain, str(result).split("\n")), sep="\n")
    raise typer.Exit(0 if result else 1)


def _verified(proof: Any, source: Any, choices: Any) -> Any:
    from hullgap.files.dataset import labelled_rows, without_gaps
    from hullgap.files.documents import DamagedProofError
    from hullgap.files.proof_data import recorded_rows
    from hullgap.proofs.verification import Verification, verify

    if "preparation" not in proof:
        data = without_gaps(labelled_rows(source, choices))
        return verify(proof, data.X, data.y)
    try:
        data = recorded_rows(proof["preparation"], source)
        result = verify(proof, data.X, data.y)
    except DamagedProofError:
        raise
    except InputError as error:
        return Verification(False, f"it is about other data ({str(error).rstrip('.')})")
    if result and (choices.label or choices.drop or choices.classes):
        asked = labelled_rows(source, choices)
        names = [{column.name for column in getattr(rows.layout, "columns", ())} for rows in (data, asked)]
        same_label = getattr(asked.layout, "label", None) == getattr(data.layout, "label", None)
        if not (same_label and names[0] <= names[1] and (not choices.classes or set(asked.y) == set(data.y))):
            return Verification(False, "it is about another label, other columns or other classes than those named")
    return result
