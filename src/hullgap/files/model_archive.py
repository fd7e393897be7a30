"""The model file: a zip archive of ``model.json`` and NumPy arrays. Nothing in it is ever run."""

import json
import zipfile
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np

from hullgap.arrays import Matrix
from hullgap.errors import InputError
from hullgap.estimators.records import description_of, estimator_in, fit_of, is_pipeline, unfitted, with_fit
from hullgap.files.earlier_outputs import OUR_ONNX
from hullgap.files.index_layout import IndexLayout
from hullgap.files.libsvm import read_libsvm
from hullgap.files.npy import read_array
from hullgap.files.streams import AnyPath, damage_reported, decoded, open_archive
from hullgap.files.writing import replacing
from hullgap.models.validation import MALFORMED, checked_array
from hullgap.storage import libsvm
from hullgap.storage.description import Description
from hullgap.storage.migrations import upgrade_model_file
from hullgap.storage.model_file import FORMAT, STEP_ARRAYS, Arrays, Header, contents_of, fit_in, parameters_in

Preparation = dict[str, Any]
"""The fields of a `PreparedModel` besides its estimator. It is empty if the rows need no preparation."""

_SCALING_PARTS = ("fill", "centre", "spread")


def write_model(saved: Any, path: AnyPath, format: str) -> None:
    """Write an estimator, a pipeline, a search's best one of those, or an estimator with its preparation."""
    if format == "libsvm":
        text = _libsvm_text(saved)
        with replacing(path) as file:
            file.write(text.encode())
    else:
        contents = _contents(saved)  # which refuses what it cannot hold before a file is begun
        with replacing(path) as file:
            _write(*contents, file)


def _libsvm_text(saved: Any) -> str:
    if is_pipeline(saved):
        raise InputError("LIBSVM's format cannot hold a pipeline. Use the default format, or save its last step.")
    estimator = estimator_in(saved)
    description, fit = description_of(estimator), fit_of(estimator)
    libsvm.require_exportable(description, fit)
    layout, scaling = getattr(saved, "layout", None), getattr(saved, "scaling", None)
    if (scaling is not None and scaling.kind != "none") or (layout is not None and not layout.is_numeric.all()):
        raise InputError(
            "LIBSVM's format cannot hold scaling or text columns. Use --scale none and --drop, or the default format."
        )
    return libsvm.libsvm_text(
        description, fit, getattr(layout, "base", 1 if fit.index_base is None else fit.index_base)
    )


def write_archive(saved: Any, file: IO[bytes]) -> None:
    """Write the model file to a stream."""
    _write(*_contents(saved), file)


def _contents(saved: Any) -> tuple[Header, Arrays]:
    if is_pipeline(saved):
        from hullgap.files.pipelines import FlatPipeline  # which imports pandas
        from hullgap.files.stored_steps import stored_steps

        flat = FlatPipeline.of(saved, "Save such a pipeline with skops.")
        (header, arrays), (entries, step_arrays) = _contents(flat.estimator), stored_steps(flat)
        return header | {"pipeline": entries}, arrays | step_arrays
    estimator = estimator_in(saved)
    header, arrays = contents_of(description_of(estimator), fit_of(estimator))
    if hasattr(saved, "layout"):
        from hullgap.files.preparation import layout_to_json

        header["layout"] = layout_to_json(saved.layout)
        if saved.positive is not None:
            header["positive"] = saved.estimator_.classes_.tolist().index(saved.positive)
        if saved.weights_column is not None:
            header["weights_column"] = saved.weights_column
        if saved.support_lines is not None:
            arrays["support_lines"] = saved.support_lines
        if saved.scaling is not None:
            header["scale"] = saved.scaling.kind
            arrays |= {name: getattr(saved.scaling, name) for name in _SCALING_PARTS}
    return header, arrays


def _write(header: Header, arrays: Arrays, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_model(content: bytes, name: str) -> tuple[Any, Preparation]:
    """Return the estimator or the pipeline in a model file of ours or of LIBSVM's, and its preparation."""
    if content.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"svm_type"):
        text = decoded(content, name)[0]
        description, fit = libsvm.from_libsvm_text(text, name, _described, partial(_libsvm_rows, name))
        return with_fit(unfitted(description.name, description.parameters), fit), {}
    if OUR_ONNX.match(content):
        raise InputError(f"{name} is an ONNX graph. Run it with onnxruntime, or train again without --format.")
    if not content.startswith(b"PK"):
        raise InputError(
            f"{name} is not a model file. Make one with hullgap train, or check the order of the arguments."
        )
    archive = open_archive(content, name)
    if "model.json" not in archive.namelist():
        raise InputError(f"{name} is not a model file: it holds no model.json.")
    with damage_reported(name):
        header = json.loads(archive.read("model.json"))
    version = header.get("format") if isinstance(header, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{name} has model format {version}, and this hullgap reads up to {FORMAT}. Upgrade hullgap.")
    arrays = {
        member[:-4]: read_array(archive, member, name) for member in archive.namelist() if member.endswith(".npy")
    }
    try:
        if version not in range(1, FORMAT + 1):
            raise ValueError("no format version")
        upgrade_model_file(header, arrays)
        estimator = unfitted(header["estimator"], parameters_in(header))
        estimator = with_fit(estimator, fit_in(header, arrays, description_of(estimator), name))
        if "pipeline" in header or any(name.startswith(STEP_ARRAYS) for name in arrays):
            from hullgap.files.stored_steps import pipeline_in

            return pipeline_in(header["pipeline"], arrays, estimator), {}
        return _with_preparation(estimator, header, arrays)
    except MALFORMED as error:
        raise InputError(
            f"{name} is damaged ({type(error).__name__}: {error}). Get a whole copy, or train again."
        ) from None


def _described(name: str, parameters: dict[str, Any]) -> Description:
    return description_of(unfitted(name, parameters))


def _libsvm_rows(name: str, text: str, first_line: int) -> tuple[Matrix, int]:
    rows = read_libsvm(text.encode(), name, first_line)
    base = min(rows.least_index, 1)
    return IndexLayout(max(rows.X.shape[1] - base, 1), base).encode(rows), base


def _with_preparation(estimator: Any, header: Header, arrays: Arrays) -> tuple[Any, Preparation]:
    if "layout" not in header:
        return estimator, {}
    from hullgap.files.preparation import layout_from_json
    from hullgap.files.scaling import SCALES, Scaling
    from hullgap.files.sparse_rows import SparseLayout

    layout = layout_from_json(header["layout"])
    width = estimator.n_features_in_
    if len(layout.features) != width:
        raise ValueError("the preparation does not give the model's columns")
    choices = _choices_of_training(estimator, header)
    if "support_lines" in arrays:
        count = len(estimator.support_)
        choices["support_lines"] = checked_array("support_lines", arrays["support_lines"], "i", count)
    if isinstance(layout, SparseLayout) and "scale" not in header:
        return estimator, {"layout": layout, **choices}
    if isinstance(layout, IndexLayout) and "scale" not in header:
        fit = replace(fit_of(estimator), index_base=layout.base, positive=choices.get("positive"))
        return with_fit(estimator, fit), {}
    fill, centre, spread = (checked_array(name, arrays[name], "f", width) for name in _SCALING_PARTS)
    if header["scale"] not in SCALES or not (spread > 0).all():
        raise ValueError("an unknown scaling")
    return estimator, {"layout": layout, "scaling": Scaling(header["scale"], fill, centre, spread), **choices}


def _choices_of_training(estimator: Any, header: Header) -> dict[str, Any]:
    """Return the positive class and the name of the weights, where the file has them."""
    choices = {}
    if "positive" in header:
        classes = getattr(estimator, "classes_", np.empty(0)).tolist()
        if type(header["positive"]) is not int or header["positive"] not in range(len(classes)):
            raise ValueError("a positive class that is none of the classes")
        choices["positive"] = classes[header["positive"]]
    if "weights_column" in header:
        if not isinstance(header["weights_column"], str):
            raise ValueError("a bad name for the weights")
        choices["weights_column"] = header["weights_column"]
    return choices
