"""Pictures of `Contributions`."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from hullgap.docstrings import documented
from hullgap.errors import InputError, require_number
from hullgap.explaining.result import Contributions, ends_of, largest_of, subject_of
from hullgap.plot.names import SHORT_LABEL, label, labels
from hullgap.plot.style import INK, axes, colour
from hullgap.text import counted

_LONGEST_LINE = 40  # characters
_MAX_LINES = 4
_BAR = 0.7  # of the distance between two


@documented
def contributions(result: Contributions, row: int | None = None, *, top: int = 12, ax: Axes | None = None) -> Axes:
    """The columns by their importance; or one row's way from its base value to its score.

    Parameters
    ----------
    result : Contributions
        From `hullgap.explain_rows`.
    row : int or None
        Its place among the explained rows. By default the columns are ranked, unless there is only one row.
    top : int
        How many columns.
    ax

    Returns
    -------
    Axes
        The picture's.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> ax = hullgap.plot.contributions(hullgap.explain_rows(hullgap.SVC().fit(X, y), X), row=70)
    """
    if not isinstance(result, Contributions):
        raise InputError(f"contributions draws the result of hullgap.explain_rows, not {type(result).__name__}.")
    require_number("top", top, least=1, whole=True)
    if row is None and len(result.scores) > 1:
        return _ranking(result, top, axes(ax))
    row = result._checked(0 if row is None else row)
    return _way_to_score(result, row, top, axes(ax))


def _wrapped(text: str) -> str:
    return "\n".join(label(line, _LONGEST_LINE) for line in textwrap.wrap(text, _LONGEST_LINE, max_lines=_MAX_LINES))


def _ranking(result: Contributions, top: int, ax: Axes) -> Axes:
    importances, names = result.importances, result.feature_names
    order = np.argsort(-importances, kind="stable")[:top][::-1]
    bars = ax.barh(range(len(order)), importances[order], _BAR, color=colour(0))
    ax.bar_label(bars, [f"{size:.3g}" for size in importances[order]], padding=3, fontsize="x-small")
    ax.set_yticks(range(len(order)), labels([names[place] for place in order]))
    ax.margins(x=0.12, y=0.02)
    shown = f"The first {len(order)} of {len(names):,} columns" if len(names) > top else "The columns"
    subject = _wrapped(subject_of(result))
    ax.set(
        title=f"{shown}, over {counted(len(result.scores), 'row')}",
        xlabel=f"mean size of the contribution to\n{subject}",
    )
    return ax


def _way_to_score(result: Contributions, row: int, top: int, ax: Axes) -> Axes:
    largest, rest = largest_of(result, row, top)
    names = labels([each.name for each in largest])
    steps = [
        (f"{name} = {label(each.cell, SHORT_LABEL)}", each.value) for name, each in zip(names, largest, strict=True)
    ]
    if hidden := result.values.shape[1] - len(largest):
        steps.append((counted(hidden, "other column"), rest))
    sizes = np.array([size for _, size in steps])
    base, score = result.base_values[row], result.scores[row]
    ends, places = base + sizes.cumsum(), np.arange(len(steps))
    bars = ax.barh(places, sizes, _BAR, left=ends - sizes, color=[colour(size > 0) for size in sizes.tolist()])
    ax.bar_label(bars, [f"{size:+.3g}" for size in sizes], padding=3, fontsize="x-small")
    ax.vlines([base, *ends], np.r_[-1, places] + _BAR / 2, np.r_[places, len(steps)] - _BAR / 2, INK, linewidth=0.8)
    first, last = ends_of(result, row)
    for value, place, text in ((base, -1, f"base {first}"), (score, len(steps), f"score {last}")):
        ax.annotate(text, (value, place), ha="center", va="center", fontsize="small")
    ax.set_yticks(places, [name for name, _ in steps])
    ax.use_sticky_edges = False
    ax.margins(x=0.18)
    ax.set(ylim=(len(steps) + 0.6, -1.6), title=f"Row {row}", xlabel=_wrapped(subject_of(result, row)))
    return ax
