"""How well classes are predicted, as text."""

import math
from typing import Any

from hullgap.text import plain

_MOST_TABULATED = 12  # classes, of which the confusion matrix is shown
_MOST_LISTED = 40
_NAME_WIDTH = 20


def balance_text(figures: dict[str, Any], prefix: str = "") -> str:
    area = figures[f"{prefix}auc"]
    return f"balanced accuracy {figures[f'{prefix}balanced_accuracy']:.4f}" + f", AUC {area:.4f}" * (
        not math.isnan(area)
    )


def class_table(figures: dict[str, Any], prefix: str = "") -> list[str]:
    """Return a line for each class: its rows, its recall, and how many of its rows are predicted as each class."""
    names = [plain(name)[:_NAME_WIDTH] for name in figures["classes"]]
    counts, recalls, confusion = (figures[prefix + key] for key in ("class_counts", "recall", "confusion_matrix"))
    shown = len(names) if len(names) <= _MOST_TABULATED else 0
    rows = [["class", "rows", "recall", *(f"as {name}" for name in names[:shown])]]
    for name, count, recall, line in zip(names[:_MOST_LISTED], counts, recalls, confusion, strict=False):
        rows.append([name, _count(count), "" if math.isnan(recall) else f"{recall:.3f}", *map(_count, line[:shown])])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return lines + ["--json has all the classes, and the confusion matrix."] * (not shown)


def _count(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) else f"{value:,.1f}"
