"""`Contributions`: each row's score as a sum over the columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Array, Floats, Ints, Matrix, dense
from hullgap.errors import InputError, require_number
from hullgap.estimators.records import fit_of
from hullgap.explaining.scores import Scorer
from hullgap.matrices.scoring import values_against
from hullgap.models.bare_planes import require_support
from hullgap.models.spaces import take
from hullgap.models.widths import with_columns
from hullgap.native.rows import FAR
from hullgap.native.threads import Team
from hullgap.text import counted, plain

COLUMNS_SHOWN = 10

_UNDERFLOWED = 2.0 ** (1 - FAR)  # the compiled exponential goes no lower
_DIGITS, _MAX_DIGITS = 4, 15
_CELL_DIGITS = 7
_MISSING = ("", "nan", "None", "<NA>", "NaT")  # as NumPy and pandas spell it


class TrainingRow(NamedTuple):
    """A support vector, and what it adds to a score. What is not known of it is None."""

    position: int | None  # among the training rows, from 0
    amount: float
    label: Any
    line: int | None  # in the training file
    id: Any


class ColumnPart(NamedTuple):
    """What one column adds to one row's score."""

    name: str
    cell: str
    value: float


class Seen(NamedTuple):
    """Rows as the estimator sees them, with what the user knows of them."""

    X: Matrix
    players: Ints  # for each of its columns, the place of the user's column that it comes from
    names: Sequence[str]  # of the user's columns
    cells: Any  # a frame or a matrix of those
    ids: Array | None = None
    lines: Ints | None = None
    weights: Floats | None = None

    def widened(self, width: int) -> "Seen":
        """Return sparse rows of numbered columns with further ones, which are zero."""
        first = int(self.names[0][1:])
        names = [f"x{first + place}" for place in range(width)]
        X = with_columns(self.X, width)
        return self._replace(X=X, players=np.arange(width), names=names, cells=X)


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """Row ``i`` has the score ``base_values[i] + values[i].sum()``, which is ``scores[i]``.

    A positive score speaks for ``classes[i, 0]`` against ``classes[i, 1]``. A regression or a one-class model has no
    ``classes``. ``data`` holds the rows' own cells, in the order of ``feature_names``.
    """

    values: Floats
    base_values: Floats
    scores: Floats
    classes: Array | None
    background_count: int
    _estimator: Any = field(repr=False)
    _seen: Seen = field(repr=False)
    _places: Ints = field(repr=False)  # of the explained rows, among those that were seen
    _sides: Ints = field(repr=False)
    _score_unit: float = field(default=1.0, repr=False)  # of the estimator's own scores
    _support_lines: Ints | None = field(default=None, repr=False)

    @property
    def feature_names(self) -> list[str]:
        return list(self._seen.names)

    @property
    def importances(self) -> Floats:
        """The mean size of each column's values."""
        weights = None if self._seen.weights is None else self._seen.weights[self._places]
        return np.array([np.average(np.abs(column), weights=weights) for column in self.values.T])

    @property
    def data(self) -> Array:
        return _as_array(take(self._seen.cells, self._places))

    def training_rows(self, row: int, top: int = 5) -> list[TrainingRow]:
        """Return the support vectors that add most to that row's score, of either sign, the largest first.

        The amounts of all, with the model's intercept, sum to the score.
        """
        row = self._checked(row)
        require_number("top", top, least=1, whole=True)
        scorer, fit = Scorer(self._estimator, self._seen.X.shape[1]), fit_of(self._estimator)
        if (model := scorer.model) is None:
            raise InputError(
                f"{type(self._estimator).__name__} keeps no training rows. Train with kernel='linear' in SVC or SVR."
            )
        require_support(model, "training_rows")
        (kernel, vectors, coefficients), places = scorer.machine_of(self._sides[row])
        if not len(places):
            return []
        values = values_against(kernel, vectors, self._seen.X[self._places[[row]]], Team(1))
        amounts = self._score_unit * coefficients * np.where(np.abs(values) > _UNDERFLOWED, values, 0.0)
        has_labels = fit.classes is not None and len(model.lengths) == fit.class_count
        labels = (
            np.repeat(np.asarray(fit.classes), model.lengths).tolist() if has_labels else [None] * len(model.support)
        )
        found = []
        for rank in np.argsort(-np.abs(amounts), kind="stable")[: min(top, np.count_nonzero(amounts))].tolist():
            place = places[rank]
            position = None if fit.takes_any_width else int(model.support[place])  # LIBSVM's file does not say
            line = None if self._support_lines is None else int(self._support_lines[place])
            name = self._id_of(vectors[[rank]], position, line)
            found.append(TrainingRow(position, float(amounts[rank]), labels[place], line, name))
        return found

    def __repr__(self) -> str:
        return ranking_text(self)

    def _checked(self, row: int) -> int:
        require_number("row", row, least=-len(self.scores), most=len(self.scores) - 1, whole=True)
        return int(row) % len(self.scores)

    def _id_of(self, vector: Matrix, position: int | None, line: int | None) -> Any:
        """Return a support vector's id, if the explained rows have that very row in its place."""
        X, ids, lines = self._seen.X, self._seen.ids, self._seen.lines
        place = position if line is None or lines is None else int(np.searchsorted(lines, line))
        if ids is None or place is None or place >= len(ids) or not np.array_equal(dense(X[[place]]), dense(vector)):
            return None
        return ids[place : place + 1].tolist()[0]


def subject_of(result: Contributions, row: int | None = None) -> str:
    """Return what the scores are, for all the rows or for one."""
    if result.classes is None:
        return "the prediction" if fit_of(result._estimator).is_regression else "the score, which is low for an outlier"
    if row is None and len(result._estimator.classes_) > 2:
        return "the score for each row's predicted class against its runner-up"
    return "the score for {} against {}".format(*map(plain, result.classes[row or 0].tolist()))


def largest_of(result: Contributions, row: int, top: int) -> tuple[list[ColumnPart], float]:
    """Return a row's largest contributions, and the sum of the others."""
    values, cells = result.values[row], _as_array(take(result._seen.cells, result._places[[row]]))[0]
    order = np.argsort(-np.abs(values), kind="stable")
    parts = [
        ColumnPart(result._seen.names[place], _spelt(cells[place]), float(values[place]))
        for place in order[:top].tolist()
    ]
    return parts, float(values[order[top:]].sum())


def ends_of(result: Contributions, row: int) -> tuple[str, str]:
    """Return a row's base and its score as text, with enough digits to show the contributions between them."""
    ends, reach = (result.base_values[row], result.scores[row]), np.abs(result.values[row]).sum()
    further = math.log10(max(*map(abs, ends), reach) / reach) if reach else 0
    digits = min(_DIGITS + int(further), _MAX_DIGITS)
    return f"{ends[0]:.{digits}g}", f"{ends[1]:.{digits}g}"


def _spelt(cell: Any) -> str:
    text = f"{cell:.{_CELL_DIGITS}g}" if isinstance(cell, float | np.floating) else str(cell).strip()
    return "missing" if text in _MISSING else text.removesuffix(" 00:00:00")


def ranking_text(result: Contributions, top: int = COLUMNS_SHOWN) -> str:
    """Return the columns by their importance, as text."""
    importances, names = result.importances, result._seen.names
    order = np.argsort(-importances, kind="stable")[:top].tolist()
    background = counted(result.background_count, "background row")
    lines = [
        f"Contributions to {subject_of(result)}.",
        f"Mean sizes over {counted(len(result.scores), 'row')}, against {background}.",
        "",
        f"{'importance':>12}  column",
        *(f"{importances[place]:>12.4g}  {plain(names[place])}" for place in order),
    ]
    if len(names) > top:
        lines.append(f"{len(names) - top:,} less important columns are not shown.")
    return "\n".join(lines)


def _as_array(cells: Any) -> Array:
    return np.asarray(cells.to_numpy() if hasattr(cells, "to_numpy") else dense(cells))
