"""The model file: a zip archive of ``model.json`` and NumPy arrays. Nothing in it is ever run."""

import json
import zipfile
from typing import IO, Any

import numpy as np

from hullgap.errors import InputError
from hullgap.files.npy import read_array
from hullgap.files.stored_estimators import Arrays, Header, contents_of, estimator_from, estimator_in
from hullgap.files.streams import AnyPath, damage_reported, open_archive
from hullgap.files.writing import replacing
from hullgap.models.validation import MALFORMED, checked_array

FORMAT = 3

_SCALING_PARTS = ("fill", "centre", "spread")


def write_model(saved: Any, path: AnyPath, format: str) -> None:
    """Write an estimator, a search's best one, or one with its preparation."""
    estimator, _ = estimator_in(saved)
    if format == "libsvm":
        from hullgap.files.libsvm_model import libsvm_text

        text = libsvm_text(estimator, getattr(saved, "layout", None), getattr(saved, "scaling", None))
        with replacing(path) as file:
            file.write(text.encode())
    else:
        with replacing(path) as file:
            write_archive(saved, file)


def write_archive(saved: Any, file: IO[bytes]) -> None:
    """Write the model file to a stream."""
    header, arrays = contents_of(*estimator_in(saved))
    header = {"format": FORMAT} | header
    if hasattr(saved, "layout"):
        from hullgap.files.preparation import layout_to_json

        header["layout"] = layout_to_json(saved.layout)
        if saved.positive is not None:
            header["positive"] = saved.estimator_.classes_.tolist().index(saved.positive)
        if saved.weights_column is not None:
            header["weights_column"] = saved.weights_column
        if saved.scaling is not None:
            header["scale"] = saved.scaling.kind
            arrays |= {name: getattr(saved.scaling, name) for name in _SCALING_PARTS}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_model(content: bytes, name: str) -> Any:
    """Return the estimator in a model file of ours or of LIBSVM's, with its preparation if it has one."""
    if content.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"svm_type"):
        from hullgap.files.libsvm_model import from_libsvm_text

        return from_libsvm_text(content, name)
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
        return _with_preparation(estimator_from(header, arrays, name), header, arrays)
    except MALFORMED as error:
        raise InputError(
            f"{name} is damaged ({type(error).__name__}: {error}). Get a whole copy, or train again."
        ) from None


def _with_preparation(estimator: Any, header: Header, arrays: Arrays) -> Any:
    """Return the estimator inside the file's preparation, or alone if the rows need none."""
    if "layout" not in header:
        return estimator
    from hullgap.files.index_layout import IndexLayout
    from hullgap.files.preparation import layout_from_json
    from hullgap.files.prepared_model import PreparedModel
    from hullgap.files.scaling import SCALES, Scaling
    from hullgap.files.sparse_rows import SparseLayout

    layout = layout_from_json(header["layout"])
    width = estimator.n_features_in_
    if len(layout.features) != width:
        raise ValueError("the preparation does not give the model's columns")
    choices = _choices_of_training(estimator, header)
    if isinstance(layout, SparseLayout) and "scale" not in header:
        return PreparedModel(estimator, layout, **choices)
    if isinstance(layout, IndexLayout) and "scale" not in header:
        estimator._index_base = layout.base
        if "positive" in choices:
            estimator._positive = choices["positive"]
        return estimator
    fill, centre, spread = (checked_array(name, arrays[name], "f", width) for name in _SCALING_PARTS)
    if header["scale"] not in SCALES or not (spread > 0).all():
        raise ValueError("an unknown scaling")
    return PreparedModel(estimator, layout, Scaling(header["scale"], fill, centre, spread), **choices)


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
