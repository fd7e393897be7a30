"""The contributions to a stored model's scores, for a file's rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hullgap import costs
from hullgap.arrays import Floats, Ints
from hullgap.errors import InputError, OptionError
from hullgap.estimators.wrappers import Unwrapped
from hullgap.explaining.result import Contributions, Seen
from hullgap.explaining.rows import BACKGROUND_ROWS, background_among, contributions_of, drawn, drawn_by_weight
from hullgap.explaining.scores import Scorer
from hullgap.files.documents import load_model
from hullgap.files.libsvm import IndexedRows
from hullgap.files.prepared_model import PreparedModel, seen_in
from hullgap.files.table import Dialect, Table
from hullgap.text import some
from hullgap.workflows.judging import weights_of
from hullgap.workflows.predict import NamedColumns, naming_columns, read_for_model, set_resources
from hullgap.workflows.rows import Note

RANKING_WORK = 10 * costs.WORK_PER_SECOND  # beyond which a sample of the rows ranks the columns

_MIN_RANKED_ROWS = 30
_MAX_RANKED_VALUES = 2**24
_MAX_WRITTEN_VALUES = 2**27
_LONG_SECONDS = 60
_ROWS_NAMED = 5


class Wanted(NamedTuple):
    """What the user asks for. With nothing, that is the ranking."""

    row: int | None = None  # from 1
    id: str | None = None
    every_row: bool = False
    background: str | None = None  # a file


class Explained(NamedTuple):
    result: Contributions
    row: int | None  # the chosen one, among those of the result
    title: str  # by which the user knows that row
    columns: NamedColumns  # to write out


def explain_file(
    model_file: str,
    file: str,
    dialect: Dialect,
    wanted: Wanted,
    *,
    na: Sequence[str] | None,
    threads: int | None,
    note: Note,
) -> Explained:
    """Return the contributions of every row, of the chosen one, or of enough rows to rank the columns."""
    model = PreparedModel.around(load_model(model_file))
    Scorer.require_exact_form(model.estimator_)
    set_resources(model.estimator_, None, threads)
    source, query, _ = read_for_model(model, file, dialect, na, note)
    seen = seen_in(query, source.lines)._replace(weights=_weights_of(model, source, note))
    count = seen.X.shape[0]
    if wanted.background is None:
        cure = "Name a file of usual rows, such as the training file, with --background."
        usual = background_among(count, source.name, cure)
        background = seen.X[usual if seen.weights is None else drawn_by_weight(seen.weights)]
    else:  # the options on reading are for FILE, and the model knows the training file's
        own_dialect = dialect if wanted.background == file else Dialect()
        others, own_query, _ = read_for_model(model, wanted.background, own_dialect, na, note)
        weights = _weights_of(model, others, note)
        background = own_query.X[
            drawn(len(others.lines), BACKGROUND_ROWS) if weights is None else drawn_by_weight(weights)
        ]

    chosen = _chosen_row(wanted, seen, source.name)
    row_work = Scorer(query.estimator, seen.X.shape[1]).row_work(background)
    if wanted.every_row:
        _check_size(seen, row_work, note)
        places = np.arange(count)
    else:
        places = _ranked_rows(seen, row_work, note) if chosen is None else np.array([chosen])
    result = contributions_of(Unwrapped(query.estimator, prepared=model), seen, background, places)
    columns = [*naming_columns(model, source, query), *_columns_of(result)] if wanted.every_row else []
    if chosen is None:
        return Explained(result, None, "", columns)
    own_id = "" if seen.ids is None else f", id {seen.ids[chosen]}"
    title = f"Row {chosen + 1} (line {source.lines[chosen]}{own_id})"
    return Explained(result, int(np.searchsorted(places, chosen)), title, columns)


def _weights_of(model: PreparedModel, source: Table | IndexedRows, note: Note) -> Floats | None:
    weights = weights_of(model, source, np.ones(len(source.lines), bool), note)
    return weights if weights is not None and weights.any() else None


def _chosen_row(wanted: Wanted, seen: Seen, name: str) -> int | None:
    if wanted.row is not None and wanted.row > seen.X.shape[0]:
        raise OptionError(f"--row counts the rows from 1, and {name} has {seen.X.shape[0]:,}. Got {wanted.row}.")
    if wanted.id is None:
        row = wanted.row or (1 if seen.X.shape[0] == 1 else None)
        return None if row is None else row - 1
    if seen.ids is None:
        raise OptionError(f"--id: {name} has no column that training took for ids. Use --row.")
    matches = np.flatnonzero(seen.ids == wanted.id.strip())
    if not len(matches):
        raise OptionError(f"--id: no row of {name} has the id {wanted.id!r}. They begin with {seen.ids[0]!r}.")
    if len(matches) > 1:
        rows = some((matches + 1).tolist(), _ROWS_NAMED)
        raise OptionError(f"--id: several rows of {name} have the id {wanted.id!r}. Choose by --row among {rows}.")
    return int(matches[0])


def _ranked_rows(seen: Seen, row_work: float, note: Note) -> Ints:
    count = seen.X.shape[0]
    most = max(int(min(RANKING_WORK / max(row_work, 1), _MAX_RANKED_VALUES / len(seen.names))), _MIN_RANKED_ROWS)
    if most < count:
        note(f"Ranking by a random {most:,} of the {count:,} rows, so close columns may change places. -o takes all.")
    counting = np.arange(count) if seen.weights is None else np.flatnonzero(seen.weights)
    return counting[drawn(len(counting), most)]


def _check_size(seen: Seen, row_work: float, note: Note) -> None:
    count, width = seen.X.shape[0], len(seen.names)
    if count * width > _MAX_WRITTEN_VALUES:
        raise InputError(f"{count:,} rows of {width:,} contributions are too many to write. Give fewer, or use --row.")
    if (seconds := count * row_work / costs.WORK_PER_SECOND) > _LONG_SECONDS:
        note(f"All {count:,} rows may take {math.ceil(seconds / 60):,} minutes of one core, by a rough estimate.")


def _columns_of(result: Contributions) -> NamedColumns:
    """A prefix keeps the user's names apart from ours."""
    classes = [] if result.classes is None else list(zip(("for", "against"), result.classes.T, strict=True))
    values = [(f"from {name}", column) for name, column in zip(result.feature_names, result.values.T, strict=True)]
    return [*classes, ("score", result.scores), ("base", result.base_values), *values]
