"""Rechecking a stored proof against a file, with no solver."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from hullgap.errors import InputError, OptionError
from hullgap.files.cells import spelling
from hullgap.files.columns import Choices
from hullgap.files.dataset import Dataset
from hullgap.files.decimals import AS_CUSTOMARY
from hullgap.files.designs import design_of
from hullgap.files.documents import DamagedProofError, load_proof
from hullgap.files.labels import label_keys
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import find_column
from hullgap.files.reading import read_rows
from hullgap.files.sparse_rows import SparseRows
from hullgap.files.table import Dialect, Table
from hullgap.files.tasks import TaskKind
from hullgap.kernels import Linear
from hullgap.proofs.machine_claim import ONE_CLASS, machine_kind
from hullgap.proofs.numbers import Numbers
from hullgap.proofs.proof import Proof, is_logistic
from hullgap.proofs.statement import Verification, interaction_notes
from hullgap.proofs.verification import verify_rows
from hullgap.separability.design import named_interactions
from hullgap.workflows.proof_data import (
    PreparedRows,
    long_number_notes,
    recorded_dialect,
    recorded_knowledge,
    recorded_rows,
    rows_without_record,
)
from hullgap.workflows.rows import RowOptions


def verify_file(proof_file: str, file: str, dialect: Dialect, options: RowOptions) -> Verification:
    """Return whether the proof holds for the file. What ``dialect`` gives overrides what the proof records."""
    try:
        proof = load_proof(proof_file)
        if "preparation" in proof:
            dialect = replace(recorded_dialect(proof["preparation"]), **_given(dialect))
            source = read_rows(file, dialect, AS_CUSTOMARY, recorded_knowledge(proof["preparation"]))
        else:
            source = options.read(file, dialect)
        result = _verified(proof, source, replace(options, task=_task_of(proof, options)).choices_for(source))
    except DamagedProofError as error:
        return Verification(False, str(error).rstrip("."))
    reading = [f"{name} {value!r}" for name, value in _given(dialect).items()]
    if result and reading:
        return replace(result, notes=[*result.notes, f"The file is read with {', '.join(reading)}."])
    return result


def _task_of(proof: Proof, options: RowOptions) -> TaskKind:
    kind = machine_kind(proof)
    if kind is None:
        return TaskKind.REGRESS if "shares" in proof else TaskKind.CLASSIFY
    if kind != ONE_CLASS and options.classes:
        raise OptionError("--classes does not go with the proof of a regression. Leave it out.")
    return TaskKind.OUTLIERS if kind == ONE_CLASS else TaskKind.REGRESS


def _given(dialect: Dialect) -> dict[str, Any]:
    """Return the parts of the dialect that are not left to be guessed."""
    return {name: value for name, value in asdict(dialect).items() if value is not None}


def _verified(proof: Proof, source: Table | IndexedRows, choices: Choices) -> Verification:
    """Check the proof on the rows that it makes of the file, and add to the result how they were made."""
    if "preparation" not in proof:
        rows = rows_without_record(source, choices)
        result = verify_rows(proof, rows.data.X, rows.data.y, rows.data.layout.features)
    else:
        claims = {key: value for key, value in proof.items() if key != "preparation"}
        try:
            rows = recorded_rows(
                proof["preparation"], source, TaskKind.REGRESS if "shares" in proof else TaskKind.CLASSIFY
            )
            result = _verified_on_design(claims, proof["preparation"].get("interactions"), rows.data)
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
    notes = long_number_notes(source, rows.data.X) if "numbers" in proof else []
    return replace(result, notes=result.notes + rows.notes + notes)


def _verified_on_design(proof: dict[str, Any], named: Any, data: Dataset) -> Verification:
    """Check the proof on the rows with their interactions; for a logistic fit, with their reference levels."""
    design = design_of(data.X, data.layout, Numbers.DECIMAL if "numbers" in proof else Numbers.BINARY)
    interactions = named_interactions(named, design, "Its interactions")
    design = design.completed(interactions, np.arange(len(data.y)) if is_logistic(proof) else None)
    result = verify_rows(proof, design.X, data.y, design.names)
    return replace(result, notes=result.notes + interaction_notes(interactions)) if result else result


def _is_as_named(rows: PreparedRows, source: Table | IndexedRows, choices: Choices) -> bool:
    """Return whether the recorded rows agree with any --label, --drop and --classes."""
    layout = rows.data.layout
    if choices.classes:
        classes = sorted(set(rows.data.y.tolist()))
        named = label_keys(choices.classes, classes, getattr(layout, "exact_text", False))
        if set(named) != set(map(spelling, classes)):
            return False
    if isinstance(source, SparseRows):
        source = source.heading
    if not isinstance(source, Table):
        if choices.label or choices.drop:
            raise OptionError(f"--label and --drop are for tables, and {source.name} is a LIBSVM file. Leave them out.")
        return True
    has_label = choices.label is None or find_column(source, choices.label, "--label") == rows.label
    return has_label and not {find_column(source, name, "--drop") for name in choices.drop} & set(rows.columns)
