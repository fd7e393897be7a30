"""Writing a model as an ONNX file, if its graph predicts as it does."""

from typing import Any

import numpy as np

from hullgap.errors import InputError, warn_caller
from hullgap.files.onnx.rehearsal import MAX_ERROR, Rehearsal
from hullgap.files.onnx.tables import unit_of
from hullgap.files.onnx.whole_model import Parts, graph_of
from hullgap.files.streams import AnyPath
from hullgap.files.writing import replacing


def write_onnx(model: Any, path: AnyPath, format: str) -> None:
    """Write the graph, whose numbers come and go in float32; or, under the format ``onnx64``, in float64."""
    parts, precision = Parts.of(model), np.float64 if format == "onnx64" else np.float32
    proto = graph_of(parts, precision)
    rehearsal = Rehearsal.of(parts)
    if (error := rehearsal.error_of(proto, precision)) > MAX_ERROR:
        raise InputError(
            f"In ONNX this model would predict otherwise: its results are off by up to {error:.2g} of the margin. "
            f"{_cause(parts, rehearsal)}"
        )
    with replacing(path) as file:
        file.write(proto.SerializeToString())
    for column in () if parts.layout is None else parts.layout.columns:
        if unit := unit_of(column):
            warn_caller(f"The graph takes the column {column.name!r} {unit}.")


def _cause(parts: Parts, rehearsal: Rehearsal) -> str:
    if rehearsal.error_of(graph_of(parts, np.float64), np.float64) > MAX_ERROR:
        return (
            "Its sum over the support vectors loses too many digits. Scale the columns, lower C or change the kernel."
        )
    return (
        "float32 has too few digits for its columns or its results; for its spread, the column furthest from zero is "
        f"{rehearsal.furthest_column(parts)}. Use the format onnx64, whose graph takes and gives float64."
    )
