"""The model file: a zip archive of ``model.json`` and NumPy arrays. Nothing in it is ever run."""

import json
import math
import warnings
import zipfile
from importlib import import_module
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Matrix
from hullgap.errors import InputError
from hullgap.files.consistency import parameters_fit_kernel, require_consistent
from hullgap.files.libsvm import MAX_INDEX
from hullgap.files.npy import read_array
from hullgap.files.streams import AnyPath, damage_reported, open_archive, replacing
from hullgap.kernels import Kernel
from hullgap.kernels.naming import kernel_from_json, kernel_to_json
from hullgap.models.model import Model
from hullgap.models.pairs import pairwise_model
from hullgap.models.spaces import is_function, is_precomputed
from hullgap.models.validation import MALFORMED, checked_array, checked_sparse

FORMAT = 1

_HOMES = {"SVC": "svc", "NuSVC": "svc", "HullClassifier": "hull_classifier"}  # modules in hullgap.estimators
_SPARSE_PARTS = ("data", "indices", "indptr")
_SCALING_PARTS = ("fill", "centre", "spread")


def write_model(saved: Any, path: AnyPath, format: str) -> None:
    """Write a classifier, a search's best one, or one with its preparation."""
    estimator, _ = _classifier_in(saved)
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
    header, arrays = _contents(*_classifier_in(saved))
    if hasattr(saved, "layout"):
        from hullgap.files.preparation import layout_to_json

        header["layout"] = layout_to_json(saved.layout)
        if saved.scaling is not None:
            header["scale"] = saved.scaling.kind
            arrays |= {name: getattr(saved.scaling, name) for name in _SCALING_PARTS}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def _classifier_in(saved: Any) -> tuple[Any, type]:
    """Return the fitted classifier that is to be saved, and the class of ours that it will be loaded as."""
    estimator = getattr(saved, "estimator_", saved)
    estimator = getattr(estimator, "best_estimator_", estimator)
    kinds = [base for base in type(estimator).__mro__ if base.__name__ in _HOMES and base.__module__ == "hullgap"]
    if not kinds:
        raise InputError(
            f"save takes a fitted classifier of hullgap's, not {type(saved).__name__}. Use pickle for others."
        )
    if is_function(estimator._fitted_model().space):
        raise InputError("A model file holds no code, so not a kernel function. Use hullgap.kernels, or pickle.")
    return estimator, kinds[0]


def _contents(estimator: Any, kind: Any) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return the header and the arrays of a classifier's file."""
    model: Model = estimator._model
    classes = estimator.classes_
    header = {
        "format": FORMAT,
        "estimator": kind.__name__,
        "parameters": {name: _to_json(getattr(estimator, name)) for name in kind().get_params(deep=False)},
        "kernel": _to_json(model.space),
        "parameters_changed": not parameters_fit_kernel(estimator),
        "shape": list(estimator.shape_fit_),
        "classes": None,
        "feature_names": list(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None,
        "index_base": getattr(estimator, "_index_base", None),
    }
    arrays = {"support": model.support, "lengths": model.lengths, "dual": model.dual_coef, "intercept": model.intercept}
    if classes.dtype == object:
        header["classes"] = [_to_json(label) for label in classes]
    else:
        arrays["classes"] = classes
    arrays |= {name.strip("_"): getattr(estimator, name) for name in estimator._stored_shapes()}
    for name, matrix in (("vectors", model.vectors), ("weights", model.coef)):
        if sp.issparse(matrix):
            arrays |= {f"{name}_{part}": getattr(matrix, part) for part in _SPARSE_PARTS}
        elif matrix is not None:
            arrays[name] = matrix
    return header, arrays


def _to_json(value: Any) -> Any:
    """Return a parameter or a label as JSON. A random state becomes null."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Kernel):
        return {"kernel": kernel_to_json(value)}
    if isinstance(value, dict):
        return {"items": [[_to_json(key), _to_json(entry)] for key, entry in value.items()]}
    if isinstance(value, float) and math.isinf(value):
        return {"number": "inf"}
    if isinstance(value, str | int | float | np.random.RandomState | None):
        return None if isinstance(value, np.random.RandomState) else value
    raise InputError(f"A model file cannot hold {value!r}. Use text or numbers as labels and parameters.")


def _from_json(value: Any) -> Any:
    """Return the value that `_to_json` wrote."""
    if not isinstance(value, dict):
        return value
    if "kernel" in value:
        return kernel_from_json(value["kernel"])
    return dict(value["items"]) if "items" in value else float(value["number"])


def read_model(content: bytes, name: str) -> Any:
    """Return the classifier in a model file of ours or of LIBSVM's, with its preparation if it has one."""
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
        if version != FORMAT:
            raise ValueError("no format version")
        estimator = _estimator(header, arrays)
        require_consistent(estimator)
        _check_parameters(estimator, header, name)
        return _with_preparation(estimator, header, arrays)
    except MALFORMED as error:
        raise InputError(
            f"{name} is damaged ({type(error).__name__}: {error}). Get a whole copy, or train again."
        ) from None


def _check_parameters(estimator: Any, header: dict[str, Any], name: str) -> None:
    """Refuse parameters that contradict the stored kernel, unless ``set_params`` changed them after the fit.

    A file that does not record whether it did can only be warned of.
    """
    if header.get("parameters_changed") is True or parameters_fit_kernel(estimator):
        return
    contradiction = f"its parameters contradict its kernel, {estimator._model.space!r}"
    if "parameters_changed" in header:
        raise ValueError(contradiction)
    warnings.warn(
        f"{name} is damaged, or was changed between fitting and saving: {contradiction}. It predicts with that kernel.",
        stacklevel=5,
    )


def _matrix(arrays: dict[str, Array], name: str, shape: tuple[int, int]) -> Matrix | None:
    """Return the dense matrix of that name, or the sparse one of that shape, or None if the file has neither."""
    if f"{name}_data" not in arrays:
        return arrays.get(name)
    data, indices, indptr = (arrays[f"{name}_{part}"] for part in _SPARSE_PARTS)
    return checked_sparse(name, data, indices, indptr, shape)


def _model(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    """Return the file's machines."""
    row_count, width = header["shape"]
    support = arrays["support"]
    intercept = arrays["intercept"]
    vectors = _matrix(arrays, "vectors", (len(support), width))
    coef = _matrix(arrays, "weights", (len(intercept), width))
    space = _from_json(header["kernel"])
    model = pairwise_model(space, support, arrays["lengths"], vectors, arrays["dual"], intercept, coef)
    if (model.support >= row_count).any():
        raise ValueError("support vectors out of range")
    return model


def _estimator(header: dict[str, Any], arrays: dict[str, Array]) -> Any:
    """Return the file's fitted classifier."""
    kind = getattr(import_module(f"hullgap.estimators.{_HOMES[header['estimator']]}"), header["estimator"])
    estimator = kind(**{name: _from_json(value) for name, value in header["parameters"].items()})
    estimator._settings()
    classes = arrays["classes"] if header["classes"] is None else np.array(header["classes"], object)
    if classes.ndim != 1 or not len(set(classes.tolist())) == len(classes) > 1:
        raise ValueError("too few classes, or one twice")
    row_count, width = header["shape"]
    if not (isinstance(width, int) and 0 < width <= MAX_INDEX + 1):
        raise ValueError("a column count out of range")
    model = _model(header, arrays)
    if is_precomputed(model.space) != is_precomputed(estimator.kernel):
        raise ValueError("an unknown kernel")
    if is_precomputed(model.space) and row_count != width:
        raise ValueError("a precomputed kernel that is not square")

    estimator.classes_ = classes
    estimator.shape_fit_ = row_count, width
    estimator.n_features_in_ = int(width)
    if header["index_base"] is not None:
        estimator._index_base = (0, 1).index(header["index_base"])
    if header["feature_names"] is not None:
        estimator.feature_names_in_ = np.array([str(name) for name in header["feature_names"]], object).reshape(width)
    estimator._set_stored(model, lambda name: arrays[name.strip("_")])
    return estimator


def _with_preparation(estimator: Any, header: dict[str, Any], arrays: dict[str, Array]) -> Any:
    """Return the estimator inside the file's preparation, or alone if the rows need none."""
    if "layout" not in header:
        return estimator
    from hullgap.files.preparation import SCALES, IndexLayout, Scaling, layout_from_json
    from hullgap.files.prepared_model import PreparedModel

    layout = layout_from_json(header["layout"])
    width = estimator.n_features_in_
    if len(layout.features) != width:
        raise ValueError("the preparation does not give the model's columns")
    if isinstance(layout, IndexLayout) and "scale" not in header:
        estimator._index_base = layout.base
        return estimator
    fill, centre, spread = (checked_array(name, arrays[name], "f", width) for name in _SCALING_PARTS)
    if header["scale"] not in SCALES or not (spread > 0).all():
        raise ValueError("an unknown scaling")
    return PreparedModel(estimator, layout, Scaling(header["scale"], fill, centre, spread))
