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
from hullgap.plot.style import INK, axes, classes_of, colour, label
from hullgap.results import Verdict
from hullgap.separability.critical import critical_nu
from hullgap.separability.distance import distance
from hullgap.separability.nearest import checked_space, largest_nu
from hullgap.separability.report import Report
from hullgap.separability.truncation import truncated_distances

_SHADES = {
    Verdict.SEPARABLE: "#8fd3bd",
    Verdict.TOUCHING: "#f6d78b",
    Verdict.OVERLAPPING: "#eda882",
    Verdict.UNDECIDED: "#cccccc",
}
_STEPS = 24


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
    classes, ax = classes_of(X, y, two=True), axes(ax)
    sets, count = [classes.X[classes.codes == index] for index in range(2)], len(classes.codes)
    kernel, largest = checked_space(norm, kernel, classes.X)[1], largest_nu(classes.codes > 0, np.ones(count))
    critical = critical_nu(*sets).value if isinstance(kernel, Linear) else 0.0
    nus, distances = critical + (largest - critical) * np.linspace(0, 1, _STEPS + 1)[1:] ** 1.5, []
    for nu in nus:
        first, second = (Hull(rows, mu=2 / (nu * count)) for rows in sets)
        distances.append(distance(first, second, norm=norm, kernel=kernel, tol=1e-2).value)
    if critical:
        ax.axvspan(
            0,
            critical,
            color=_SHADES[Verdict.OVERLAPPING],
            alpha=0.35,
            linewidth=0,
            label=f"hulls meet up to {critical:.3g}",
        )
        nus, distances = np.r_[critical, nus], [0.0, *distances]
        ax.legend(frameon=False, loc="upper left")
    ax.plot(nus, distances, "-o", color=colour(0), markersize=3, clip_on=False)
    ax.set(
        xlim=(0, largest), ylim=(0, None), xlabel="nu", ylabel="distance", title="Distance between the reduced hulls"
    )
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
    classes, ax = classes_of(X, y, two=True), axes(ax)
    result = truncated_distances(
        *(classes.X[classes.codes == index] for index in range(2)), kernel=kernel, degrees=degrees
    )
    ax.plot(result.degrees, result.distances, "-o", color=colour(0), clip_on=False)
    ax.set(
        xticks=result.degrees,
        ylim=(0, None),
        xlabel="highest degree",
        ylabel="distance",
        title="Distance under the truncated map",
    )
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
    for pair in report.pairs:
        place = firsts.index(pair.classes[0]), seconds.index(pair.classes[1])
        ax.add_patch(
            Rectangle((place[0] - 0.48, place[1] - 0.48), 0.96, 0.96, color=_SHADES[pair.verdict], linewidth=0)
        )
        if pair.verdict == Verdict.SEPARABLE and pair.distance:
            text = f"gap\n{pair.distance.value:.2g}"
        else:
            text = "" if pair.critical_nu is None else f"nu\n{pair.critical_nu:.2g}"
        if len(firsts) <= 12:
            ax.text(
                *place, text, ha="center", va="center", fontsize="small" if len(firsts) < 8 else "x-small", color=INK
            )
    ax.set(xlim=(-0.5, len(firsts) - 0.5), ylim=(len(seconds) - 0.5, -0.5), title="Distance, or critical nu")
    is_long = max(len(str(name)) for name in firsts) * len(firsts) > 45
    ax.set_xticks(
        range(len(firsts)),
        [label(name, 20) for name in firsts],
        rotation=30 * is_long,
        ha="right" if is_long else "center",
    )
    ax.set_yticks(range(len(seconds)), ["the rest" if name is None else label(name, 20) for name in seconds])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    present = [
        Patch(color=shade, label=verdict)
        for verdict, shade in _SHADES.items()
        if any(pair.verdict == verdict for pair in report.pairs)
    ]
    ax.legend(handles=present, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize="small")
    return ax


@documented
def weights(model: Any, *, pair: int = 0, top: int = 15, ax: Axes | None = None) -> Axes:
    """The most important monomials of a fitted model, or of its explanation, signed by the class they favour.

    A bar is as long as its weight. The order is that of `Explanation.terms`, which allows for each monomial's spread.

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
    explanation, ax = model if isinstance(model, Explanation) else explain(model), axes(ax)
    terms = explanation.terms(pair, top=top)[::-1]
    sizes = [term.weight for term in terms]
    bars = ax.barh(range(len(terms)), sizes, color=[colour(size > 0) for size in sizes])
    ax.bar_label(bars, [f"{term.weight:+.3g}" for term in terms], padding=3, fontsize="x-small")
    ax.set_yticks(range(len(terms)), [label(term.name, 44) for term in terms])
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.18, y=0.02)
    positive, negative = (label(name, 20) for name in explanation.classes[pair] or ("higher", "lower"))
    extent = "" if explanation.exact else f", to degree {explanation.degree}"
    ax.set(
        title=f"Monomial weights{extent}\nthe most important first",
        xlabel=f"\u2190 {negative}      weight      {positive} \u2192",
    )
    return ax
