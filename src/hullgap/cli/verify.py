"""``hullgap verify``"""

from dataclasses import asdict, replace
from typing import Annotated, Any

import typer
from typer import Argument

from hullgap.cli import options as shared
from hullgap.cli.console import show_json
from hullgap.errors import InputError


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
    from hullgap.proofs.statement import Verification
    from hullgap.views.fields import verification_json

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
    if result and (options := [f"{name} {value!r}" for name, value in asdict(dialect).items() if value is not None]):
        result = replace(result, notes=[*result.notes, f"The file is read with {', '.join(options)}."])
    if json:
        show_json(verification_json(result))
    else:
        print(result)
    raise typer.Exit(0 if result else 1)


def _verified(proof: Any, source: Any, choices: Any) -> Any:
    """Check the proof on the rows that it makes of the file, and add to the result how they were made."""
    from hullgap.files.documents import DamagedProofError
    from hullgap.files.proof_data import chosen_rows, recorded_rows
    from hullgap.kernels import Linear
    from hullgap.proofs.statement import Verification
    from hullgap.proofs.verification import verify

    if "preparation" not in proof:
        rows = chosen_rows(source, choices)
        result = verify(proof, rows.data.X, rows.data.y)
    else:
        claims = {key: value for key, value in proof.items() if key != "preparation"}
        try:
            rows = recorded_rows(proof["preparation"], source)
            result = verify(claims, rows.data.X, rows.data.y)
        except DamagedProofError:
            raise
        except InputError as error:
            return Verification(False, f"it is about other data ({str(error).rstrip('.')})")
        if result and not _is_as_named(rows, source, choices):
            return Verification(False, "it is about another label, other columns or other classes than those named")
    if not result:
        return result
    if rows.scale != "none":
        if isinstance(result.kernel, Linear):
            return Verification(False, "a linear verdict is about the values as given, but it rescales them")
        result = replace(result, scale=rows.scale)
    return replace(result, notes=result.notes + rows.notes)


def _is_as_named(rows: Any, source: Any, choices: Any) -> bool:
    """Return whether the recorded rows agree with any --label, --drop and --classes."""
    from hullgap.files.dataset import labelled_rows

    if not (choices.label or choices.drop or choices.classes):
        return True
    asked = labelled_rows(source, choices)
    allowed = {column.name for column in getattr(asked.layout, "columns", ())}
    has_label = getattr(asked.layout, "label", None) == rows.label
    has_classes = not choices.classes or set(asked.y) == set(rows.data.y)
    return has_label and has_classes and set(rows.columns) <= allowed
