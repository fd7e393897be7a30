"""The figures of a fit as text."""

import math
from typing import Any

from hullgap.text import aligned, counted, plain, some
from hullgap.views.scores import balance_text, baseline_text, class_table, positive_text

_CLASSES_SHOWN = 10
_VALUES_SHOWN = 4  # of a figure that has one for each pair


def training_text(figures: dict[str, Any]) -> str:
    """Return the summary of the figures that ``train --json`` would print."""
    row_count, column_count = figures["shape"]
    rows = [
        ("Data", f"{counted(row_count, 'row')}, {counted(column_count, 'column')}"),
        _task_row(figures),
        ("Model", _model_text(figures)),
        _support_row(figures),
        ("Duality gap", _gap_text(figures)),
        ("Training time", f"{figures['seconds']:.2f} s"),
    ]
    if "margin" in figures:
        rows.append(("Margin", _brief(figures["margin"])))
    if "best_score" in figures:
        scoring = f"{figures['scoring']} " if "scoring" in figures else ""
        rows.append(
            (
                "Best tuning score",
                f"{scoring}{figures['best_score']:.4f}, optimistic as the best of many; do not quote it",
            )
        )
    if "folds" in figures:
        rows += _validation_rows(figures, "cv_", "CV", f" in {counted(figures['folds'], 'fold')}")
    rows += _validation_rows(figures, "held_out_", "Held-out", "")
    if figures["model"]:
        rows.append(("Saved to", plain(figures["model"])))
        rows.append(("The file holds", _stored_text(figures["stored_rows"])))
    return "\n".join(aligned(rows))


def _stored_text(count: int) -> str:
    return f"{counted(count, 'training row')}, which whoever has it can read" if count else "no training row"


def _validation_rows(figures: dict[str, Any], prefix: str, title: str, where: str) -> list[tuple[str, str]]:
    """Return the figures of held-out rows whose keys have that prefix."""
    own = {key.removeprefix(prefix): value for key, value in figures.items() if key.startswith(prefix)}
    rows = []
    if "accuracy" in own:
        error = f" +- {own['standard_error']:.4f}" if "standard_error" in own else ""
        rows.append((f"{title} accuracy", f"{own['accuracy']:.4f}{error}{where}"))
    if "recall" in own:
        rows.append((f"{title} baseline", baseline_text(figures, prefix)))
        if figures["positive"] is not None:
            rows.append((f"{title} positive", positive_text(figures, prefix)))
        rows.append((f"{title} by class", balance_text(figures, prefix)))
        rows += [("", line) for line in class_table(figures, prefix)]
    if "score" in own:
        rows.append((f"{title} score", f"{figures['scoring']} {own['score']:.4f}"))
    if "r2" in own:
        rows.append((f"{title} error", f"R2 {own['r2']:.4f}, RMSE {_brief(own['rmse'])}{where}"))
    if "outlier_share" in own:
        rows.append((f"{title} outliers", f"{own['outlier_share']:.2%} of held-out rows{where}"))
    return rows


def _task_row(figures: dict[str, Any]) -> tuple[str, str]:
    if "classes" in figures:
        return "Classes", some(figures["classes"], _CLASSES_SHOWN)
    if "target_deviation" in figures:
        return "Task", f"regression; the target's standard deviation is {_brief(figures['target_deviation'])}"
    return "Task", f"outliers; about {100 * figures['nu']:.4g}% of usual rows are marked (--nu)"


def _support_row(figures: dict[str, Any]) -> tuple[str, str]:
    count = f"{sum(figures['n_support']):,}"
    if figures.get("missed_share"):
        return "Landmarks", f"{count}, which miss {100 * figures['missed_share']:.3g}% of the kernel"
    return "Support vectors", count


def _model_text(figures: dict[str, Any]) -> str:
    """Return the estimator, the kernel and their parameters."""
    kernel = dict(figures["kernel"])
    words = [figures["estimator"], f"{kernel.pop('name')} kernel"]
    parameters = {name: figures[name] for name in ("C", "nu", "epsilon", "norm") if name in figures} | kernel
    return ", ".join(words + [f"{name} = {_brief(value)}" for name, value in parameters.items()])


def _gap_text(figures: dict[str, Any]) -> str:
    """Return the largest duality gap, and whether the fit stopped short."""
    gap = max(figures["duality_gap"])
    text = "none (indefinite kernel)" if math.isnan(gap) else f"{gap:.1e}"
    if figures.get("missed_share"):
        text += " on the span of the landmarks"
    return f"{text}, unfinished" if figures["fit_status"] else text


def _brief(value: Any) -> str:
    """Return a number in a few digits, or the first few of a list."""
    if isinstance(value, float):
        return f"{value:.4g}"
    if hasattr(value, "__len__"):
        return some([_brief(entry) for entry in value], _VALUES_SHOWN)
    return str(value)
