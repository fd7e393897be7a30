"""The rows that a picture shows: their classes, the names of their columns, and their own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, as_weights, dense
from hullgap.columns import Columns
from hullgap.errors import InputError
from hullgap.files.given_rows import given_rows
from hullgap.files.index_layout import IndexLayout
from hullgap.files.prepared_model import PreparedModel
from hullgap.files.scaling import Scaling
from hullgap.proofs.proof import encoded_labels
from hullgap.separability.design import Design


@dataclass(frozen=True)
class LabelledPoints:
    """Checked rows, each with its place among the ``names``.

    ``X`` is what the geometry is measured on. If it was made by a ``scaling``, the axes undo that.
    """

    X: Matrix
    names: list[Any]
    codes: Ints
    weights: Floats
    positions: Ints  # among the rows that the user gave
    columns: Sequence[Any] | None = None
    scaling: Scaling | None = None
    left_out: str = ""
    dates: frozenset[str] = frozenset()  # the columns that hold days since 1970

    @property
    def spread(self) -> Floats:
        return np.ones(self.X.shape[1]) if self.scaling is None else self.scaling.spread

    @property
    def centre(self) -> Floats:
        return np.zeros(self.X.shape[1]) if self.scaling is None else self.scaling.centre

    @property
    def is_scaled(self) -> bool:
        return bool((self.spread != 1).any())

    def name_of(self, column: int) -> str:
        return f"x{column}" if self.columns is None else str(self.columns[column])

    def in_own_units(self, points: Matrix) -> Floats:
        return dense(points) * self.spread + self.centre

    def model_in_own_units(self, model: Any) -> Any:
        """Return a model of ``X`` as one of the rows before their scaling."""
        return model if self.scaling is None else PreparedModel(model, IndexLayout(self.X.shape[1], 0), self.scaling)

    def taken(self, rows: Ints) -> "LabelledPoints":
        return replace(
            self, X=self.X[rows], codes=self.codes[rows], weights=self.weights[rows], positions=self.positions[rows]
        )

    def pair(self, first: int, second: int | None) -> "LabelledPoints":
        """Return two classes, by their places; or one and the rest."""
        both = self.taken(np.flatnonzero((self.codes == first) | (self.codes == second) | (second is None)))
        names = [self.names[first], "the rest" if second is None else self.names[second]]
        return replace(both, names=names, codes=(both.codes != first).astype(np.int64))

    def places_of(self, positions: Any) -> Ints:
        """Return where those of the user's rows are, as far as they are here."""
        return np.flatnonzero(np.isin(self.positions, positions))

    def sampled(self, most: int, keep: Any = ()) -> "LabelledPoints":
        """Return about that many rows, among them the user's rows ``keep``. Each class keeps its total weight."""
        if len(self.codes) <= most:
            return self
        is_kept, weights = np.isin(self.positions, keep), self.weights.copy()
        for code in range(len(self.names)):
            others = np.flatnonzero((self.codes == code) & ~is_kept)
            quota = max(most * len(others) // len(self.codes), most // (4 * len(self.names)))  # so a rare class shows
            drawn, dropped = np.split(np.random.default_rng(code).permutation(others), [quota])
            if len(dropped):
                weights[drawn] *= weights[others].sum() / weights[drawn].sum()
                weights[dropped] = 0
        return replace(self, weights=weights).taken(np.flatnonzero(weights))


def classes_of(
    X: Any, y: Any, sample_weight: Any = None, *, scale: str = "none", two: bool = False, flat: bool = False
) -> LabelledPoints:
    """Return a user's rows, prepared as `check` prepares them. A command passes those that it has prepared."""
    if isinstance(X, LabelledPoints):
        classes = X
    else:
        given = given_rows(X, y, sample_weight)
        classes = labelled(given.design.X, given.y, given.sample_weight)
        classes = replace(classes, columns=given.design.names, left_out=given.left_out, dates=given.design.dates)
        if scale == "standard":
            classes = standardised(classes, given.design)
    if two and len(classes.names) != 2:
        raise InputError(f"This picture shows two classes, but there are {len(classes.names)}. Select two (--classes).")
    if flat:
        require_two_columns(classes.X, ", or draw the direction")
    return classes


def labelled(X: Matrix, y: Any, sample_weight: Any = None) -> LabelledPoints:
    """Return the rows that have weight, and the classes that they have."""
    names, codes = encoded_labels(y, X.shape[0])
    weights = as_weights(sample_weight, X.shape[0], "sample_weight")
    rows = np.flatnonzero(weights)
    present, codes = np.unique(codes[rows], return_inverse=True)
    used = X if len(rows) == X.shape[0] else X[rows]
    return LabelledPoints(used, [names[code] for code in present], codes, weights[rows], rows)


def standardised(classes: LabelledPoints, design: Design) -> LabelledPoints:
    """Return the rows in the scale of `check`. Indicators stay 0 or 1, and sparse rows stay sparse."""
    used, X = Columns.in_use(classes.X), classes.X
    centre, spread = np.zeros(X.shape[1]), np.ones(X.shape[1])
    spread[slice(None) if used.kept is None else used.kept] = design.spread(used.narrowed(X))
    if not sp.issparse(X):
        centre = X.mean(axis=0) * [not design.term_of(column).is_factor for column in range(X.shape[1])]
    scaled = as_matrix(X @ sp.diags_array(1 / spread)) if sp.issparse(X) else (X - centre) / spread
    return replace(classes, X=scaled, scaling=Scaling("standard", centre, centre, spread))


def require_two_columns(points: Matrix, other_cure: str = "") -> None:
    if points.shape[1] != 2:
        raise InputError(
            f"This picture needs two columns, but there are {points.shape[1]}. Select two (--columns){other_cure}."
        )
