"""How well classes are predicted, as text."""

import math
from typing import Any

from hullgap.text import plain

_MAX_TABULATED_CLASSES = 12  # classes, of which the confusion matrix is shown
_MAX_LISTED_CLASSES = 40
_NAME_WIDTH = 20


def balance_text(figures: dict[str, Any], prefix: str = "") -> str:
    """Return the figures that are means over the classes."""
    means = {"balanced accuracy": figures[f"{prefix}balanced_accuracy"]}
    if figures["positive"] is None or len(figures["classes"]) == 2:  # the AUC of two classes is the same for either
        means["AUC"] = figures[f"{prefix}auc"]
    if figures["positive"] is None:
        means["average precision"] = figures[f"{prefix}average_precision"]
    return _listed(means)


def positive_text(figures: dict[str, Any], prefix: str = "") -> str:
    """Return the figures of the positive class."""
    place = figures["classes"].index(figures["positive"])
    own = {name: figures[prefix + name][place] for name in ("precision", "recall")}
    own["average precision"] = figures[f"{prefix}average_precision"]
    if len(figures["classes"]) > 2:
        own["AUC"] = figures[f"{prefix}auc"]
    return f"{plain(figures['positive'])}: {_listed(own) or 'no row has it, and none is predicted so'}"


def baseline_text(figures: dict[str, Any], prefix: str = "") -> str:
    """Return what always guessing the commonest class would score."""
    counts, classes = list(figures[f"{prefix}class_counts"]), figures["classes"]
    scores = {
        "majority share": figures.get(f"{prefix}majority_share", max(counts) / sum(counts)),
        "balanced accuracy": 1 / sum(count > 0 for count in counts),
    }
    if figures["positive"] is not None:
        scores["average precision"] = counts[classes.index(figures["positive"])] / sum(counts)
    return f"always guessing {plain(classes[counts.index(max(counts))])} scores the {_listed(scores)}"


def _listed(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.4f}" for name, value in figures.items() if not math.isnan(value))


def class_table(figures: dict[str, Any], prefix: str = "") -> list[str]:
    """Return a line for each class: its rows, precision and recall, and how many are predicted as each class."""
    names = [plain(name)[:_NAME_WIDTH] for name in figures["classes"]]
    columns = (figures[prefix + key] for key in ("class_counts", "precision", "recall", "confusion_matrix"))
    shown = len(names) if len(names) <= _MAX_TABULATED_CLASSES else 0
    rows = [["class", "rows", "precision", "recall", *(f"as {name}" for name in names[:shown])]]
    for name, count, precision, recall, line in zip(names[:_MAX_LISTED_CLASSES], *columns, strict=False):
        shares = ["" if math.isnan(share) else f"{share:.3f}" for share in (precision, recall)]
        rows.append([name, count_text(count), *shares, *map(count_text, line[:shown])])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
    return lines if shown else [*lines, "--json has all the classes, and the confusion matrix."]


def count_text(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) else f"{value:,.1f}"
