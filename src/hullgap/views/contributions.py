"""Contributions, for a terminal and as JSON."""

from typing import Any

import numpy as np

from hullgap.estimators.records import fit_of
from hullgap.explaining.result import Contributions, TrainingRow, ends_of, largest_of, subject_of
from hullgap.text import counted, plain

_TRAINING_ROWS_SHOWN = 3


def row_text(result: Contributions, row: int, title: str, top: int) -> str:
    """Return one row's way from its base to its score, and the training rows that add most."""
    largest, rest = largest_of(result, row, top)
    steps = [(f"{each.value:+.4g}", f"{plain(each.name)} = {plain(each.cell)}") for each in largest]
    if hidden := len(result._seen.names) - len(largest):
        steps.append((f"{rest:+.4g}", counted(hidden, "other column")))
    first, last = ends_of(result, row)
    base = first, f"the mean of {counted(result.background_count, 'background row')}"
    lines = [f"{title}{_verdict(result, row)}."]
    lines += [f"{figure:>12}  {text}" for figure, text in [base, *steps, (last, subject_of(result, row))]]
    if found := _training_rows(result, row):
        lines += ["", "The training rows that add most to it:"]
        lines += [f"{each.amount:>+12.4g}  {_name_of(each)}" for each in found]
    return "\n".join(lines)


def ranking_json(result: Contributions, top: int) -> dict[str, Any]:
    importances = result.importances
    order = np.argsort(-importances, kind="stable")[:top].tolist()
    return {
        "rows": len(result.scores),
        "background_rows": result.background_count,
        "columns": [{"name": result._seen.names[place], "importance": importances[place]} for place in order],
    }


def row_json(result: Contributions, row: int, top: int) -> dict[str, Any]:
    largest, rest = largest_of(result, row, top)
    return {
        "classes": None if result.classes is None else result.classes[row],
        "base": result.base_values[row],
        "score": result.scores[row],
        "columns": [each._asdict() for each in largest],
        "other_columns": rest,
        "training_rows": [each._asdict() for each in _training_rows(result, row)],
    }


def _verdict(result: Contributions, row: int) -> str:
    if result.classes is None:
        return ""
    is_for_second = len(result._estimator.classes_) == 2 and result.scores[row] < 0
    return f", predicted {plain(result.classes[row].tolist()[int(is_for_second)])}"


def _training_rows(result: Contributions, row: int) -> list[TrainingRow]:
    model = fit_of(result._estimator).model
    has_vectors = model is not None and len(model.support)
    return result.training_rows(row, _TRAINING_ROWS_SHOWN) if has_vectors else []


def _name_of(found: TrainingRow) -> str:
    if found.line is not None:
        place = f"line {found.line}"
    else:
        place = "a support vector" if found.position is None else f"row {found.position + 1}"
    details = [
        f"{name} {plain(value)}" for name, value in (("id", found.id), ("class", found.label)) if value is not None
    ]
    return ", ".join([place, *details])
