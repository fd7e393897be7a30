"""The preparation that a proof records, so that `verify` sees the very rows that `check` saw."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.files.columns import Choices
from hullgap.files.dataset import Dataset, labelled_rows
from hullgap.files.delimited import Dialect, Table
from hullgap.files.documents import DamagedProofError
from hullgap.files.libsvm import IndexedRows
from hullgap.files.preparation import SCALES, IndexLayout, Scaling, layout_from_json, layout_to_json

_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


def preparation_record(
    data: Dataset, dialect: Dialect, choices: Choices, scaling: Scaling | None, imputed: bool
) -> dict[str, Any]:
    record: dict[str, Any] = {
        "layout": layout_to_json(data.layout),
        "dialect": asdict(dialect),
        "classes": list(choices.classes),
    }
    record |= {"exact_text": choices.exact_text, "imputed": imputed}
    if scaling is not None:
        record["scaling"] = {name: np.asarray(value).tolist() for name, value in vars(scaling).items()}
    return record


def recorded_dialect(record: Any) -> Dialect:
    try:
        dialect = Dialect(**record["dialect"])
        is_text = all(isinstance(value, str | None) for value in (dialect.separator, dialect.encoding, dialect.sheet))
        if (
            is_text
            and len(dialect.separator or ",") == 1
            and dialect.separator not in ('"', "\n", "\r")
            and dialect.decimal in (None, ".", ",")
        ):
            return dialect
    except _MALFORMED:
        pass
    raise DamagedProofError("its record of how the file was read is damaged")


def recorded_rows(record: Any, source: Table | IndexedRows) -> Dataset:
    try:
        layout, scaling = layout_from_json(record["layout"]), None
        choices = Choices(classes=tuple(map(str, record["classes"])), exact_text=bool(record["exact_text"]))
        if "scaling" in record:
            width = layout.width if isinstance(layout, IndexLayout) else len(layout.features)
            fill, centre, spread = (
                np.array(record["scaling"][name], np.float64).reshape(width) for name in ("fill", "centre", "spread")
            )
            if not ((spread > 0).all() and np.isfinite([fill, centre, spread]).all()):
                raise ValueError("a bad scaling")
            scaling = Scaling(SCALES[SCALES.index(record["scaling"]["kind"])], fill, centre, spread)
        is_imputed = record["imputed"]
    except _MALFORMED as error:
        raise DamagedProofError(f"its record of the preparation is damaged ({error!r})") from None
    data = labelled_rows(source, choices, layout)
    if not (is_imputed or sp.issparse(data.X)):
        data = data.take(~np.isnan(data.X).any(axis=1))
    return data if scaling is None or data.X.shape[1] != len(scaling.fill) else replace(data, X=scaling.apply(data.X))
