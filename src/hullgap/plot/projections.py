"""Rows of many columns on a page: across a plane, and up along one column or the widest direction."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, dense, slices, standard_spread
from hullgap.plot.points import LabelledPoints

SPREAD_NOTE = (
    "Rows that would hide one another are spread out, outwards from their true distance, one class after the other."
)

_POWER_STEPS = 30
_SAMPLE = 400  # rows from which a feature space's widest direction is found
_ROWS_AT_ONCE = 4096

_BINS = 200  # along an axis; places in one of them cannot be told apart
_MAX_PILES = 12
_MIN_ROWS_TO_A_PILE = 4
_PILE_WIDTH = 0.13  # of the axis, at most
_GAP_FILLED = 0.35  # of the least distance between two piles
_MAX_NAMED_PILES = 3
_DOTS_UPWARDS = 50  # that fit above one another
_CROWDED = 2  # rows to a dot

_MAX_TERMS = 6
_NEGLIGIBLE = 0.005  # of the largest term's spread
_DIGITS = 3
_MAX_DIGITS = 15


class Upwards(NamedTuple):
    """The second axis of a picture. It is linear in the rows, so that hulls stay hulls, unless they have one column."""

    values: Floats
    name: str


def upwards(classes: LabelledPoints, across: Floats, normal: Floats | None) -> Upwards:
    """Return the named column that adds most to what ``across`` says of the classes; or the widest other direction."""
    X = classes.X
    if X.shape[1] == 1:
        return Upwards(np.linspace(0, 1, len(across)), "row order")
    if classes.columns is None or sp.issparse(X):
        values = X @ widest_direction(X, np.zeros(X.shape[1]) if normal is None else normal)
        return Upwards(values - values.mean(), "widest other direction")
    roots = np.sqrt(classes.weights)
    line = np.column_stack([np.ones(len(across)), across - across.mean()]) * roots[:, None]
    unexplained = classes.codes * roots - line @ np.linalg.lstsq(line, classes.codes * roots)[0]
    gains = np.abs((unexplained * roots) @ (X - X.mean(axis=0))) / standard_spread(X)
    is_graded = ((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0)  # an indicator would give two bare lines
    column = int(np.lexsort([gains, np.ptp(X, axis=0) > 0, is_graded])[-1])
    return Upwards(X[:, column] * classes.spread[column] + classes.centre[column], classes.name_of(column))


def widest_direction(X: Matrix, normal: Floats) -> Floats:
    """Return the first principal direction at right angles to ``normal``, by power iteration."""
    unit = normal / (np.linalg.norm(normal) or 1.0)
    vector = np.random.default_rng(0).normal(size=len(normal))
    for _ in range(_POWER_STEPS):
        scores = X @ (vector - unit * (unit @ vector))
        vector = X.T @ (scores - scores.mean())
        vector /= np.linalg.norm(vector) or 1.0
    vector -= unit * (unit @ vector)
    return np.asarray(vector / (np.linalg.norm(vector) or 1.0))


def widest_image_direction(X: Matrix, kernel: Any, across: Floats) -> Floats:
    """Return the images' places along their first principal direction, once their places ``across`` are taken out."""
    sample = np.unique(np.linspace(0, len(across) - 1, _SAMPLE).astype(np.int64))

    def products(rows: Ints | slice) -> Floats:
        values = kernel(X[rows], X[sample]) - np.outer(across[rows], across[sample])
        return np.asarray(values - values.mean(axis=1, keepdims=True))

    square = products(sample)
    eigenvalues, eigenvectors = np.linalg.eigh(square - square.mean(axis=0))
    if eigenvalues[-1] <= 0:
        return np.zeros(len(across))
    up = np.concatenate([products(part) @ eigenvectors[:, -1] for part in slices(len(across), _ROWS_AT_ONCE)])
    return np.asarray((up - up.mean()) / np.sqrt(eigenvalues[-1]))


class Piles(NamedTuple):
    """The few places on an axis at which all the rows lie, as they do if a factor decides."""

    places: Floats
    of_rows: Ints
    width: float  # to which each may be spread

    @classmethod
    def of(cls, values: Floats, axis: float = 0.0) -> "Piles | None":
        """``axis`` is the length that the picture shows, if that is more than the values' own."""
        extent = float(np.ptp(values))
        if not extent:
            return None
        order = np.argsort(values)
        starts = np.r_[True, np.diff(values[order]) > extent / _BINS]
        places, of_rows = values[order][starts], np.empty(len(values), np.int64)
        of_rows[order] = np.cumsum(starts) - 1
        are_few = 1 < len(places) <= min(_MAX_PILES, len(values) // _MIN_ROWS_TO_A_PILE)
        if not are_few or (values - places[of_rows]).max() > extent / _BINS:
            return None
        room = _GAP_FILLED * float(np.diff(places).min())
        is_open = axis > 0 and len(places) == 2 and places[0] < 0 < places[1]  # each is spread away from the other
        return cls(places, of_rows, min(_PILE_WIDTH * max(extent, axis), math.inf if is_open else room))


def spread_out(across: Floats, up: Floats, codes: Ints, axis: float = 0.0) -> tuple[Floats, bool]:
    """Return the points with their piles spread, and whether there were any.

    Across, the classes go side by side, and away from the plane, so that no row changes its side or enters the slab.
    """
    shares = np.random.default_rng(0).random((2, len(codes)))
    sideways = Piles.of(across, axis)
    if sideways := sideways if sideways and _is_crowded(sideways, up) else None:
        outwards = np.where(across < 0, 1 - codes, codes) + 0.85 * shares[0]
        across = across + np.sign(across) * sideways.width * outwards / 2
    if upright := Piles.of(up):
        up = up + upright.width * (shares[1] - 0.5)
    return np.column_stack([across, up]), bool(sideways or upright)


def _is_crowded(piles: Piles, up: Floats) -> bool:
    heights = np.rint(_DOTS_UPWARDS * (up - up.min()) / (np.ptp(up) or 1.0))
    return len(up) > _CROWDED * len(np.unique(np.column_stack([piles.of_rows, heights]), axis=0))


def pile_captions(
    classes: LabelledPoints, across: Floats, w: Floats, axis: float = 0.0
) -> list[tuple[float, str, Floats]]:
    """Return the middle of each spread pile, what its rows share, and each class's weight there; if piles are few."""
    piles = Piles.of(across, axis)
    if piles is None or len(piles.places) > _MAX_NAMED_PILES:
        return []
    captions = []
    deciding = _terms(classes, w)[:_MAX_TERMS]
    for pile, place in enumerate(piles.places):
        rows = np.flatnonzero(piles.of_rows == pile)
        cells = dense(classes.X[rows][:, deciding]) * classes.spread[deciding] + classes.centre[deciding]
        shared = [
            _cell_words(classes.name_of(column), value)
            for column, value, extent in zip(deciding, cells[0], np.ptp(cells, axis=0), strict=True)
            if not extent
        ]
        totals = np.bincount(classes.codes[rows], classes.weights[rows], 2).astype(np.float64)
        captions.append((place + np.sign(place) * piles.width / 2, ", ".join(filter(None, shared)), totals))
    return captions


def _cell_words(name: str, value: float) -> str:
    """An indicator is named ``factor=level``, and says something only where it is 1."""
    if "=" in name and value in (0, 1):
        return name if value else ""
    return f"{name} = {value:.4g}"


def _terms(classes: LabelledPoints, w: Floats) -> Ints:
    """Return the columns that move the plane's score, the strongest first."""
    varies = np.asarray(dense(classes.X.max(axis=0)) > dense(classes.X.min(axis=0))).ravel()
    effects = np.abs(w) * standard_spread(classes.X) * varies
    order = np.argsort(-effects, kind="stable")
    return np.asarray(order[effects[order] > _NEGLIGIBLE * effects.max()])


def plane_words(classes: LabelledPoints, w: Floats, offset: float) -> str:
    """Return ``w @ x > offset`` in the columns' own units. Terms that are not shown are taken at their means."""
    terms = _terms(classes, w)
    if not len(terms):
        return ""
    shown, own_w = terms[:_MAX_TERMS], w / classes.spread
    means = np.asarray(classes.X.mean(axis=0)).ravel()
    at_means = own_w[shown] * (means * classes.spread + classes.centre)[shown]
    level = offset - w @ means + at_means.sum()
    # A column such as a year is large beside its spread, and its weight needs that many more digits.
    deviation = float(np.std(classes.X @ w)) or 1.0
    lost = math.log10(max(np.abs(at_means).max() / deviation, 1.0))
    level = level if abs(level) > _NEGLIGIBLE * deviation else 0.0
    digits, unit = min(_DIGITS + round(lost), _MAX_DIGITS), own_w[shown[0]]

    words = _term_name(classes, shown[0])
    for column in shown[1:]:
        size = own_w[column] / unit
        factor = f"{abs(size):.{digits}g}"
        words += f" {'+' if size > 0 else '-'} {'' if factor == '1' else factor + ' '}"
        words += _term_name(classes, column)
    words += f" {'>' if unit > 0 else '<'} {level / unit + 0.0:.{digits}g}"
    return f"{words}, with the other columns at their means" if len(terms) > len(shown) else words


def _term_name(classes: LabelledPoints, column: int) -> str:
    name = classes.name_of(column)
    name += ", in days since 1970" if name in classes.dates else ""
    return name if name.isidentifier() else f"[{name}]"
