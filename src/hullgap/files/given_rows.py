"""A user's rows in Python as a design. A DataFrame with text or gaps is prepared as the command line would a file.

Every row keeps its position. One that the command line would drop gets the weight zero.
"""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Mask, as_points, as_weights, on_host
from hullgap.errors import InputError
from hullgap.proofs.numbers import Numbers
from hullgap.proofs.proof import encoded_labels
from hullgap.separability.design import Design
from hullgap.separability.responses import Meaning, are_shares

_WHOLE_LIMIT = 2**53  # up to which a double holds every whole number
_ADVICE = re.compile(r" \(--[a-z -]+\)\.$|\. If that means missing, add --na.*")  # on flags, which a function lacks
_CURE = " Those are the parameters of hullgap.TableEncoder; use it first, or change the column's type."


class GivenRows(NamedTuple):
    design: Design
    y: Any
    sample_weight: Any
    notes: list[str]
    record: dict[str, Any]  # of a frame's preparation, for a proof
    left_out: str = ""


def meaning_of(y: Any, sample_weight: Any) -> Meaning:
    """Return how a logistic check is to take these labels. Categories are classes, whatever they look like."""
    import pandas as pd

    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        categories = np.asarray(pd.Categorical(y).remove_unused_categories().categories)
        names, places = encoded_labels(categories, len(categories))
        return Meaning(class_order=[names[place] for place in places])
    labels = pd.Series(np.asarray(on_host(y), object).reshape(-1))
    if pd.api.types.infer_dtype(labels) not in ("floating", "mixed-integer-float"):
        return Meaning()
    values = labels.astype("Float64").to_numpy(np.float64, na_value=np.nan)
    used = values[as_weights(sample_weight, len(values), "sample_weight") > 0]
    return Meaning(are_shares(used, sample_weight is not None, "sample_weight", "pass them as text or as categories"))


def given_rows(X: Any, y: Any, sample_weight: Any, has_shares: bool = False) -> GivenRows:
    X = X.to_frame() if hasattr(X, "iloc") and X.ndim == 1 else X
    notes = _rounding_notes(X)
    if not (hasattr(X, "iloc") and X.ndim == 2 and _needs_preparing(X, y)):
        names = getattr(X, "columns", None)
        return GivenRows(
            Design(as_points(X, "X"), names=None if names is None else list(names)), y, sample_weight, notes, {}
        )

    from hullgap.files.columns import Choices
    from hullgap.files.dataset import encoded, without_gaps
    from hullgap.files.frames import python_errors
    from hullgap.files.preparation import TableLayout, layout_to_json
    from hullgap.files.tasks import TaskKind

    table, (y, has_label) = _table_of(X), _filled_labels(y, len(X))
    if not has_label.all():
        notes.append(f"Dropped {np.count_nonzero(~has_label):,} rows with no label.")
    with python_errors(_CURE):
        data = encoded(table.take(has_label), None, Choices(), [])
        account = data.account.without_rows(table.lines[~has_label], "no label")
        task = TaskKind.REGRESS if has_shares else TaskKind.CLASSIFY
        data = without_gaps(replace(data, y=y[has_label], account=account, task=task))
    assert isinstance(data.layout, TableLayout)
    notes += [_ADVICE.sub(".", note) for note in data.notes]
    weights = as_weights(sample_weight, len(y), "sample_weight") * np.isin(table.lines, data.lines)
    record = {"layout": layout_to_json(data.layout.for_a_proof())}
    return GivenRows(_encoded(table, data.layout, weights), y, weights, notes, record, data.account.summary)


def recorded_rows(record: Any, X: Any, y: Any, weights: Floats) -> tuple[Design, Any]:
    """Return the design and the labels that a proof's record makes of a user's rows."""
    X = X.to_frame() if hasattr(X, "iloc") and X.ndim == 1 else X
    if "layout" not in record:
        names = getattr(X, "columns", None)
        return Design(as_points(X, "X"), names=None if names is None else list(names)), y
    from hullgap.files.preparation import TableLayout, layout_from_json

    layout = layout_from_json(record["layout"])
    if not (hasattr(X, "iloc") and isinstance(layout, TableLayout)):
        raise InputError("it is about a DataFrame")
    y, has_label = _filled_labels(y, len(X))
    if len(weights) != len(X) or weights[~has_label].any():
        raise InputError("the rows that have a label differ")
    return _encoded(layout.cleaned(layout.aligned(_table_of(X))), layout, weights), y


def _needs_preparing(frame: Any, y: Any) -> bool:
    import pandas as pd

    has_text = any(pd.api.types.infer_dtype(cells) in ("string", "categorical") for _, cells in frame.items())
    if has_text or (np.shape(y) == (len(frame),) and pd.isna(np.asarray(on_host(y), object)).any()):
        return True
    try:
        return bool(np.isnan(frame.to_numpy(np.float64)).any()) or any(kind.kind in "mM" for kind in frame.dtypes)
    except (TypeError, ValueError):
        return True


def _table_of(frame: Any) -> Any:
    from hullgap.files.table import Table

    return Table.of_frame(frame, "X", list(map(str, frame.columns)), first_line=0)


def _filled_labels(y: Any, count: int) -> tuple[Any, Mask]:
    """Return the labels with any one of them in each gap, and which are not gaps."""
    import pandas as pd

    labels = np.asarray(on_host(y), object).reshape(-1)
    if len(labels) != count:
        raise InputError(f"X has {count} rows, but y has the shape {np.shape(y)}. Give one label for each row.")
    has_label = ~pd.isna(labels)
    if not has_label.any():
        raise InputError("Every label in y is missing.")
    return np.where(has_label, labels, labels[[has_label.argmax()]]), has_label


def _encoded(table: Any, layout: Any, weights: Floats) -> Design:
    """Return the design of all the rows. Those that take part must be complete, and have only the layout's levels."""
    from hullgap.files.designs import design_of

    used = weights > 0
    unseen: list[str] = []
    X = np.zeros((len(weights), len(layout.features)))
    X[used] = layout.encode(table.take(used), unseen)
    if unseen or np.isnan(X).any():
        raise InputError("a row that takes part has a gap, or a level that is not recorded")
    return design_of(X, layout, Numbers.BINARY)


def _rounding_notes(X: Any) -> list[str]:
    """Return a note if some whole number does not fit in a double."""
    if hasattr(X, "iloc") and X.ndim == 2:
        arrays = [cells.to_numpy() for _, cells in X.items()]
    else:
        arrays = [X] if isinstance(X, np.ndarray | list) else []
    for values in arrays:
        try:
            values = np.asarray(values, object if isinstance(values, list) else None)
        except ValueError:
            return []
        if values.dtype.kind in "iu":
            lowest = -_WHOLE_LIMIT if values.dtype.kind == "i" else 0
            values = values[(values > _WHOLE_LIMIT) | (values < lowest)]
        for value in values.ravel().tolist() if values.dtype.kind in "iuO" else ():
            if isinstance(value, int) and _WHOLE_LIMIT < abs(value) < 1e308 and int(float(value)) != value:
                return [
                    f"Some whole numbers, such as {value}, do not fit in a double. The verdict is about them rounded."
                ]
    return []
