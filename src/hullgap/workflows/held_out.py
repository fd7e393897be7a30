"""Scoring a trained model on a second file, and telling if its rows are not as new as they should be."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Mask, Matrix
from hullgap.errors import InputError
from hullgap.files.cells import Cells
from hullgap.files.dataset import Dataset
from hullgap.files.libsvm import IndexedRows
from hullgap.files.names import listed, named_like
from hullgap.files.preparation import TableLayout
from hullgap.files.prepared_model import PreparedModel
from hullgap.files.table import Dialect, Table
from hullgap.files.tasks import TaskKind
from hullgap.text import counted
from hullgap.training.repeats import can_repeat_by_chance, points_of
from hullgap.workflows.judging import figures_of, scored_rows, weights_of
from hullgap.workflows.recipes import TaskRecipe
from hullgap.workflows.rows import Note
from hullgap.workflows.scaled import scaled
from hullgap.workflows.scores import Figures, places_among


@dataclass(frozen=True)
class HeldOutFile:
    """The second file, beside the rows of the first."""

    source: Table | IndexedRows
    data: Dataset
    has_chosen_classes: bool

    @classmethod
    def read(cls, file: str, dialect: Dialect, data: Dataset, has_chosen_classes: bool) -> "HeldOutFile":
        """Read the file before the fit, so that a wrong name or a missing column costs no waiting."""
        source, layout = PreparedModel(None, data.layout).read(file, dialect), data.layout
        if isinstance(layout, TableLayout) and isinstance(source, Table):
            table = layout.read(source, [], has_target=data.task == TaskKind.REGRESS)[0]
            if data.task != TaskKind.OUTLIERS and layout.label not in table.frame:
                raise InputError(f"--held-out: {source.name} lacks the label column, {layout.label!r}. Add it.")
        return cls(source, data, has_chosen_classes)

    def figures(self, model: PreparedModel, recipe: TaskRecipe, note: Note) -> Figures:
        """Return how well the model predicts the file."""
        name, query = self.source.name, model.query(self.source)
        note(*(f"warning: in {name}, {line}" for line in query.notes))
        if query.gaps:
            note(f"Filled missing values in {name} as in training: {listed(query.gaps)}.")
        rows, labels = scored_rows(model, query), query.labels
        is_known = rows
        if self.data.task == TaskKind.CLASSIFY and labels is not None:
            places = places_among(model.keys_of(model.estimator_.classes_), labels)
            labels, is_known = model.estimator_.classes_[places], places >= 0
        rows = is_known if self.has_chosen_classes else rows
        if not is_known.any():
            raise InputError(f"--held-out: no row of {name} has a label like those of training. Check the file.")
        if not rows.all():
            note(f"Scored {rows.sum():,} of the {len(rows):,} rows of {name}; the others have no label in use.")
        if copies := int(self._are_copies(scaled(self.data.X, model.scaling), query.X)[rows].sum()):
            note(f"warning: {name} has {counted(copies, 'row')} that training also had, which flatters its figures.")

        weights = weights_of(model, self.source, rows, note)
        figures = figures_of(model, query, recipe.predictions(query.estimator, query.X), rows, weights, note)
        if not figures:
            raise InputError(f"--held-out: every labelled row of {name} has the weight 0. Check the file.")
        if recipe.scoring is not None and labels is not None:
            known = np.flatnonzero(is_known if weights is None else is_known & (weights > 0))
            own_weights = None if weights is None else weights[known]
            figures["score"] = recipe.scoring(query.estimator, query.X[known], labels[known], own_weights)
        return {key: value for key, value in figures.items() if key not in ("classes", "positive")}

    def shared_group_notes(self, training: Table | IndexedRows) -> list[str]:
        """Return a warning if some of the file's groups are among those of training."""
        column, layout = self.data.group_column, self.data.layout
        if column is None or not (isinstance(training, Table) and isinstance(self.source, Table)):
            return []
        table = layout.aligned(self.source) if isinstance(layout, TableLayout) else self.source
        if (found := named_like(column, list(table.frame.columns))) is None:
            return []
        trained_on = training.take(np.isin(training.lines, self.data.lines)).frame[column]
        shared = set(filter(None, Cells.of(trained_on).texts())) & set(Cells.of(table.frame[found]).texts())
        if not shared:
            return []
        values = counted(len(shared), "value")
        return [f"warning: {table.name} shares {values} of {column} with training, which may flatter its figures."]

    @staticmethod
    def _are_copies(training: Matrix, X: Matrix) -> Mask:
        """Return which rows of ``X`` are training rows too, unless the columns are so coarse that any might be."""
        count = training.shape[0]
        if X.shape[1] != training.shape[1]:
            return np.zeros(X.shape[0], bool)
        is_sparse = sp.issparse(training) or sp.issparse(X)
        both = sp.vstack([sp.csr_array(training), sp.csr_array(X)], "csr") if is_sparse else np.vstack([training, X])
        firsts, points = points_of(both, np.arange(both.shape[0]))
        is_copy = firsts[points[count:]] < count
        return np.asarray(is_copy & (is_copy.any() and not can_repeat_by_chance(both[firsts], both.shape[0])))
