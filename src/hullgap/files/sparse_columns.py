"""Choosing among the attributes of sparse rows. The few with a part of their own are read as a table."""

from typing import NamedTuple

from hullgap.errors import InputError
from hullgap.files.arff_syntax import NUMBERS
from hullgap.files.columns import DROPPED, Choices
from hullgap.files.sparse_rows import SparseLayout, SparseRows
from hullgap.files.tasks import TaskKind

_PARTS = ("weights", "groups", "time")
_FOR_TABLES = ("categorical", "dates", "na")


class SparseColumns(NamedTuple):
    layout: SparseLayout
    parts: dict[str, str]  # the attribute that each of --weights, --groups and --time names
    left_out: dict[str, str]  # the reason for each


def choose_attributes(rows: SparseRows, choices: Choices, layout: SparseLayout | None) -> SparseColumns:
    """Return which attributes are used, and for what. With a ``layout``, repeat its decisions."""
    for option in _FOR_TABLES:
        if getattr(choices, option):
            raise InputError(f"--{option} is for tables, and {rows.name} has sparse rows. Declare that in its header.")
    parts = {part: rows.column(wanted, f"--{part}") for part in _PARTS if (wanted := getattr(choices, part))}
    if layout is not None:
        if layout.label not in rows.places:
            raise InputError(f"{rows.name} lacks the label column, {layout.label!r}.")
        return SparseColumns(layout, parts, {})

    has_label = choices.task != TaskKind.OUTLIERS or choices.label is not None
    label = rows.column(choices.label, "--label") if has_label else None
    drop, keep, only = (
        {rows.column(name, f"--{option}") for name in getattr(choices, option)}
        for option in ("drop", "keep", "columns")
    )
    if label in {*drop, *parts.values()}:
        raise InputError(f"{label!r} is the label column, and so can have no other part. Name the label with --label.")
    others = [own for own in rows.attributes if own.name not in (label, parts.get("weights"))]
    left_out = {own.name: "not among the chosen columns" for own in others if only and own.name not in only}
    left_out |= {own.name: DROPPED for own in others if own.name in drop}
    if "groups" in parts and parts["groups"] not in keep | only:
        left_out[parts["groups"]] = "the groups"
    used = [own for own in others if own.name not in left_out]
    for own in used:
        if own.kind not in (*NUMBERS, "nominal"):
            raise InputError(f"{rows.name}: sparse rows cannot use the {own.kind} attribute {own.name!r}. Use --drop.")
    layout = SparseLayout.of(used, label)
    if not layout.width:
        raise InputError(f"{rows.name} has no usable column besides the label.")
    return SparseColumns(layout, parts, left_out)
