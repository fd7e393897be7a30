"""A search's scores over C and gamma, with its walk and its winner."""

from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle

from hullgap.docstrings import documented
from hullgap.errors import InputError, OptionError
from hullgap.plot.names import label
from hullgap.plot.style import INK, axes, colour

_TILE = 0.92  # of a cell's side
_SHADES = colormaps["Blues"]
_PALEST = 0.25  # share of the tiles, the worst, that get the palest colour; their scores may lie far below the others
_DARK = 0.6  # share of the colour scale from which text is white
_MAX_TILES_WITH_FIGURES = 9  # along an axis
_ARROW_GAP = 0.37  # of a cell's side, which keeps an arrow's ends off the figures
_MAX_LEVEL_TICKS = 7
_SLANT = 45
_WHOLE_SCORES = 1e3, 1e6  # the sizes that are shown without a fraction or an exponent
_UNTRIED = "#f2f2f2"


class _Tile(NamedTuple):
    candidate: int
    column: int
    row: int


@documented
def search(search: Any, *, kernel: Any = None, ax: Axes | None = None) -> Axes:
    """A search's mean held-out scores over C and gamma, with the winner framed and arrows along any walk.

    If candidates differ in other parameters too, a tile shows the best of those that have its C and gamma.

    Parameters
    ----------
    search : SVCCV, SVRCV or GridSearchCV
        A fitted search that tried values of C.
    kernel : str, Kernel or None
        Whose candidates to show, if it tried several kernels. By default the winner's.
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
    >>> ax = hullgap.plot.search(hullgap.SVCCV(cv=3).fit(X, y))
    """
    metric, points = _deciding_metric(search), [_by_short_name(point) for point in search.cv_results_["params"]]
    results, best = search.cv_results_, search.best_index_
    kernel = points[best].get("kernel") if kernel is None else kernel
    shown = _candidates_of(points, kernel)
    Cs, gammas = (_in_order([points[index].get(name) for index in shown]) for name in ("C", "gamma"))
    tiles = [_Tile(i, gammas.index(points[i].get("gamma")), Cs.index(points[i]["C"])) for i in shown]
    scores = np.asarray(results[f"mean_test_{metric}"], np.float64)
    merits = np.nan_to_num(scores, nan=-np.inf)
    by_merit = sorted(tiles, key=lambda tile: (tile.candidate == best, merits[tile.candidate]))
    on_top = list({tile[1:]: tile for tile in by_merit}.values())
    finite = [score for tile in on_top if np.isfinite(score := scores[tile.candidate])]
    scale = Normalize(*np.quantile(finite or [0], [_PALEST, 1]))

    ax = axes(ax)
    for candidate, column, row in on_top:
        shade, corner = float(scale(scores[candidate])), (column - _TILE / 2, row - _TILE / 2)
        frame: dict[str, Any] = {"edgecolor": colour(1), "linewidth": 3} if candidate == best and finite else {}
        ax.add_patch(Rectangle(corner, _TILE, _TILE, facecolor=_SHADES(shade), **frame))
        if max(len(Cs), len(gammas)) <= _MAX_TILES_WITH_FIGURES:
            text, ink = _figures(search, candidate, scores[candidate]), "white" if shade > _DARK else INK
            ax.text(column, row, text, ha="center", va="center", fontsize="small", color=ink)
    _draw_walk(ax, [tile[1:] for tile in tiles if "took_lead" in results and results["took_lead"][tile.candidate]])

    ax.set(xlim=(-0.5, len(gammas) - 0.5), ylim=(-0.5, len(Cs) - 0.5), ylabel="C", facecolor=_UNTRIED)
    ax.set_yticks(range(len(Cs)), map(_tick, Cs))
    if gammas == [None]:
        ax.set_xticks([])
    else:
        slant: dict[str, Any] = {"rotation": _SLANT, "ha": "right"} if len(gammas) > _MAX_LEVEL_TICKS else {}
        ax.set_xticks(range(len(gammas)), map(_tick, gammas), **slant)
        ax.set_xlabel("gamma")
    ax.set_title("Held-out scores" + ("" if kernel is None else f", {label(kernel)} kernel"))
    name = metric if search.multimetric_ else search.scoring if isinstance(search.scoring, str) else "score"
    if len(set(finite)) > 1:
        ax.figure.colorbar(ScalarMappable(scale, _SHADES), ax=ax, label=f"mean {label(name)}", extend="min")
    return ax


def _deciding_metric(search: Any) -> str:
    if not hasattr(search, "cv_results_"):
        raise InputError(
            f"This picture needs a fitted search, and this {type(search).__name__} is none. Fit one first."
        )
    if search.multimetric_ and not isinstance(search.refit, str):
        raise InputError("This search has several scores, and none that decides. Name one as refit.")
    return str(search.refit) if search.multimetric_ else "score"


def _by_short_name(point: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters of the pipeline's step that has C, without their prefix."""
    prefix = next((name.removesuffix("C") for name in point if name.rpartition("__")[2] == "C"), "")
    return {name.rpartition("__")[2]: value for name, value in point.items() if name.startswith(prefix)}


def _candidates_of(points: list[dict[str, Any]], kernel: Any) -> list[int]:
    with_C = [index for index, point in enumerate(points) if "C" in point]
    if not with_C:
        raise InputError("This picture needs a search over C. Look at this one's cv_results_ instead.")
    if shown := [index for index in with_C if points[index].get("kernel") == kernel]:
        return shown
    tried = dict.fromkeys(repr(point["kernel"]) for point in points if "kernel" in point)
    raise OptionError(
        f"The search did not choose among kernels such as {kernel!r}. It tried: {', '.join(tried) or 'one'}."
    )


def _in_order(values: list[Any]) -> list[Any]:
    """Return the distinct values: numbers ascending, and then any others, such as "scale"."""
    return sorted(dict.fromkeys(values), key=lambda value: value if isinstance(value, Real) else np.inf)


def _figures(search: Any, candidate: int, score: float) -> str:
    tried = search.cv_results_["folds_tried"][candidate] if "folds_tried" in search.cv_results_ else search.n_splits_
    return _score_text(score) + (f"\n{tried} of {search.n_splits_} folds" if tried < search.n_splits_ else "")


def _score_text(score: float) -> str:
    return f"{score:,.0f}" if _WHOLE_SCORES[0] <= abs(score) < _WHOLE_SCORES[1] else f"{score:#.4g}"


def _draw_walk(ax: Axes, places: list[tuple[int, ...]]) -> None:
    style = {"arrowstyle": "-|>", "color": colour(1), "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
    for start, end in pairwise(np.array(places)):
        if cells := np.abs(end - start).max():  # none after a step of epsilon
            gap = _ARROW_GAP * (end - start) / cells
            ax.annotate("", tuple(end - gap), tuple(start + gap), arrowprops=style)


def _tick(value: Any) -> str:
    if isinstance(value, Real):
        return f"{float(f'{value:.3g}'):,.12g}"
    return "" if value is None else label(value)
