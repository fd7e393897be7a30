"""Charts of results: distances, verdicts and weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from hullgap.docstrings import documented
from hullgap.errors import InputError
from hullgap.estimators.explanation import Explanation, explain
from hullgap.geometry import Hull
from hullgap.kernels import Linear
from hullgap.plot.names import SHORT_LABEL, labels
from hullgap.plot.points import classes_of
from hullgap.plot.style import INK, axes, colour, footnote, legend
from hullgap.results import Verdict
from hullgap.separability.critical import critical_nu
from hullgap.separability.distance import distance
from hullgap.separability.nearest import checked_space, largest_nu
from hullgap.separability.report import PairReport, Report, has_critical_nu
from hullgap.separability.truncation import truncated_distances

_SHADES = {
    Verdict.SEPARABLE: "#8fd3bd",
    Verdict.TOUCHING: "#f6d78b",
    Verdict.OVERLAPPING: "#eda882",
    Verdict.UNDECIDED: "#cccccc",
}
_STEPS = 24
_CROWDING = 1.5  # the power that crowds the steps near the critical nu, where the curve bends
_TOL = 1e-2

_TILE = 0.96  # of a cell's side
_MAX_CLASSES_WITH_FIGURES = 12  # classes along an axis
_MAX_CLASSES_WITH_LARGE_FIGURES = 7
_LEVEL_CHARACTERS = 45  # that fit along an axis without a slant
_SLANT = 30
_LONGEST_TERM = 44  # characters


@documented
def distance_by_nu(X: Any, y: Any, *, norm: Any = 2, kernel: Any = "linear", ax: Axes | None = None) -> Axes:
    """How the distance between two classes' reduced hulls grows from the critical nu to the largest.

    Parameters
    ----------
    X, y, norm
    kernel : str, Kernel or callable
        One of `hullgap.kernels`; "linear", "poly" or "rbf", with scikit-learn's default parameters; or a definite
        function of two matrices of rows.
    ax

    Returns
    -------
    Axes
        The picture's.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ax = hullgap.plot.distance_by_nu(X[y > 0], y[y > 0])
    """
    classes = classes_of(X, y, two=True)
    sets = [classes.X[classes.codes == index] for index in range(2)]
    count = len(classes.codes)
    _, kernel = checked_space(norm, kernel, classes.X)
    largest = largest_nu(classes.codes > 0, np.ones(count))
    critical = critical_nu(*sets).value if isinstance(kernel, Linear) else 0.0
    nus = critical + (largest - critical) * np.linspace(0, 1, _STEPS + 1)[1:] ** _CROWDING
    distances = []
    for nu in nus:
        first, second = (Hull(rows, mu=2 / (nu * count)) for rows in sets)
        distances.append(distance(first, second, norm=norm, kernel=kernel, tol=_TOL).value)

    ax = axes(ax)
    if critical:
        text = f"hulls meet up to {critical:.3g}"
        ax.axvspan(0, critical, color=_SHADES[Verdict.OVERLAPPING], alpha=0.35, linewidth=0, label=text)
        nus = np.r_[critical, nus]
        distances.insert(0, 0.0)
        ax.legend(frameon=False, loc="upper left")
    ax.plot(nus, distances, "-o", color=colour(0), markersize=3, clip_on=False)
    ax.set(
        xlim=(0, largest), ylim=(0, None), xlabel="nu", ylabel="distance", title="Distance between the reduced hulls"
    )
    footnote(ax, left_out=classes.left_out)
    return ax


@documented
def distance_by_degree(
    X: Any, y: Any, *, kernel: Any = "rbf", degrees: Iterable[int] = range(1, 7), ax: Axes | None = None
) -> Axes:
    """How the distance between two classes grows as a Gaussian or series kernel's map takes in more degrees.

    Parameters
    ----------
    X, y
    kernel : str or Kernel
        One of `hullgap.kernels`; or "linear", "poly" or "rbf", with scikit-learn's default parameters.
    degrees : iterable of int
        After which the map is cut, in turn.
    ax

    Returns
    -------
    Axes
        The picture's.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ax = hullgap.plot.distance_by_degree(X[y > 0, 2:], y[y > 0], degrees=[1, 2])
    """
    classes = classes_of(X, y, two=True)
    first, second = (classes.X[classes.codes == index] for index in range(2))
    result = truncated_distances(first, second, kernel=kernel, degrees=degrees)
    ax = axes(ax)
    ax.plot(result.degrees, result.distances, "-o", color=colour(0), clip_on=False)
    ax.set(
        xticks=result.degrees,
        ylim=(0, None),
        xlabel="highest degree",
        ylabel="distance",
        title="Distance under the truncated map",
    )
    footnote(ax, left_out=classes.left_out)
    return ax


@documented
def class_pairs(report: Report, *, ax: Axes | None = None) -> Axes:
    """A matrix of the verdicts from `check`, with each pair's distance or critical nu.

    Parameters
    ----------
    report : Report
        From `hullgap.check`.
    ax

    Returns
    -------
    Axes
        The picture's.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ax = hullgap.plot.class_pairs(hullgap.check(X, y))
    """
    if not isinstance(report, Report):
        raise InputError(f"class_pairs draws the report from hullgap.check(X, y), not {type(report).__name__}.")
    ax = axes(ax)
    firsts, seconds = (list(dict.fromkeys(pair.classes[side] for pair in report.pairs)) for side in range(2))
    size = "small" if len(firsts) <= _MAX_CLASSES_WITH_LARGE_FIGURES else "x-small"
    for pair in report.pairs:
        across = firsts.index(pair.classes[0])
        down = seconds.index(pair.classes[1])
        corner = across - _TILE / 2, down - _TILE / 2
        ax.add_patch(Rectangle(corner, _TILE, _TILE, color=_SHADES[pair.verdict], linewidth=0))
        if len(firsts) <= _MAX_CLASSES_WITH_FIGURES:
            ax.text(across, down, _figure_of(pair), ha="center", va="center", fontsize=size, color=INK)
    ax.set(xlim=(-0.5, len(firsts) - 0.5), ylim=(len(seconds) - 0.5, -0.5), title="Distance, or critical nu")

    short = _short_names(dict.fromkeys([*firsts, *seconds]))
    ax.set_xticks(range(len(firsts)), [short[name] for name in firsts])
    if max(len(str(name)) for name in firsts) * len(firsts) > _LEVEL_CHARACTERS:
        for name in ax.get_xticklabels():
            name.set(rotation=_SLANT, ha="right")
    ax.set_yticks(range(len(seconds)), [short[name] for name in seconds])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    footnote(ax, left_out=report.left_out)
    verdicts = {pair.verdict for pair in report.pairs}
    legend(ax, [Patch(color=shade, label=verdict) for verdict, shade in _SHADES.items() if verdict in verdicts])
    return ax


def _short_names(classes: Iterable[Any]) -> dict[Any, str]:
    names = list(classes)
    return dict(zip(names, labels(["the rest" if name is None else name for name in names], SHORT_LABEL), strict=True))


def _figure_of(pair: PairReport) -> str:
    if pair.verdict == Verdict.SEPARABLE and pair.distance:
        return f"gap\n{pair.distance.value:.2g}"
    return f"nu\n{pair.critical_nu:.2g}" if has_critical_nu(pair) else ""


@documented
def weights(model: Any, *, pair: int = 0, top: int = 15, ax: Axes | None = None) -> Axes:
    """The most important monomials of a fitted model, or of its explanation, signed by the class they favour.

    A bar is as long as its weight. The order is that of `Explanation.terms`, which allows for each monomial's spread
    over the training rows if the model records it.

    Parameters
    ----------
    model : estimator or Explanation
        What `hullgap.explain` takes, or what it gives.
    pair : int
        Which pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
    top : int
        How many monomials.
    ax

    Returns
    -------
    Axes
        The picture's.

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> ax = hullgap.plot.weights(hullgap.SVC(kernel="linear").fit(X, y), pair=2)
    """
    explanation = model if isinstance(model, Explanation) else explain(model)
    terms = explanation.terms(pair, top=top)[::-1]
    sizes = [term.weight for term in terms]
    ax = axes(ax)
    bars = ax.barh(range(len(terms)), sizes, color=[colour(size > 0) for size in sizes])
    ax.bar_label(bars, [f"{term.weight:+.3g}" for term in terms], padding=3, fontsize="x-small")
    ax.set_yticks(range(len(terms)), labels([term.name for term in terms], _LONGEST_TERM))
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.18, y=0.02)
    positive, negative = _short_names(explanation.classes[pair] or ("higher", "lower")).values()
    extent = "" if explanation.exact else f", to degree {explanation.degree}"
    order = "ordered by weight times spread" if explanation._is_ranked(pair) else "by size; importance is unknown"
    ax.set(
        title=f"Monomial weights{extent}\n{order}",
        xlabel=f"\u2190 {negative}      weight      {positive} \u2192",
    )
    return ax
