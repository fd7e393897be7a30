"""The model file: a zip archive of ``model.json`` and NumPy arrays. Nothing in it is ever run."""

import json
import math
import warnings
import zipfile
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Matrix, as_matrix
from hullgap.errors import InputError
from hullgap.estimators.scorer import Scorer
from hullgap.estimators.spaces import PRECOMPUTED, is_function
from hullgap.files.consistency import parameters_fit_kernel, require_consistent
from hullgap.files.libsvm import MAX_INDEX
from hullgap.files.npy import read_array
from hullgap.files.streams import AnyPath, damage_reported, open_archive, replacing
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.dot_product import finite_map
from hullgap.kernels.naming import kernel_from_json, kernel_to_json

FORMAT = 1

_HOMES = {"SVC": "svc", "NuSVC": "svc", "HullClassifier": "hull_classifier"}
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def write_model(model: Any, path: AnyPath, format: str) -> None:
    estimator = getattr(model, "estimator_", model)
    estimator = getattr(estimator, "best_estimator_", estimator)
    kind = next(
        (
            base
            for base in type(estimator).__mro__
            if base.__name__ in _HOMES and base.__module__.startswith("hullgap.estimators")
        ),
        None,
    )
    if kind is None:
        raise InputError(
            f"save takes a fitted classifier of hullgap's, not {type(model).__name__}. Use pickle for others."
        )
    if is_function(estimator._fitted().space):
        raise InputError("A model file holds no code, so not a kernel function. Use hullgap.kernels, or pickle.")
    if format == "libsvm":
        from hullgap.files.libsvm_model import libsvm_text

        text = libsvm_text(estimator, getattr(model, "layout", None), getattr(model, "scaling", None))
        with replacing(path) as file:
            file.write(text.encode())
        return
    header, arrays = _contents(estimator, kind)
    if hasattr(model, "layout"):
        from hullgap.files.preparation import layout_to_json

        header["layout"] = layout_to_json(model.layout)
        if model.scaling is not None:
            header["scale"] = model.scaling.kind
            arrays |= {name: getattr(model.scaling, name) for name in ("fill", "centre", "spread")}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def _contents(estimator: Any, kind: Any) -> tuple[dict[str, Any], dict[str, Array]]:
    scorer, classes = estimator._scorer, estimator.classes_
    header = {
        "format": FORMAT,
        "estimator": kind.__name__,
        "parameters": {name: _to_json(getattr(estimator, name)) for name in kind().get_params(deep=False)},
        "kernel": _to_json(scorer.space),
        "parameters_changed": not parameters_fit_kernel(estimator),
        "shape": list(estimator.shape_fit_),
        "classes": [_to_json(label) for label in classes] if classes.dtype == object else None,
        "feature_names": list(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None,
        "index_base": getattr(estimator, "_index_base", None),
    }
    arrays = {name: getattr(scorer, name) for name in ("support", "lengths", "dual", "intercept")}
    arrays |= {} if classes.dtype == object else {"classes": classes}
    arrays |= {name.strip("_"): getattr(estimator, name) for name in estimator._stored_shapes()}
    for name in ("vectors", "weights"):
        matrix = getattr(scorer, name)
        if sp.issparse(matrix):
            arrays |= {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}
        elif matrix is not None:
            arrays[name] = matrix
    return header, arrays


def _to_json(value: Any) -> Any:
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
    if not isinstance(value, dict):
        return value
    if "kernel" in value:
        return kernel_from_json(value["kernel"])
    return dict(value["items"]) if "items" in value else float(value["number"])


def read_model(content: bytes, name: str) -> Any:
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
    except _MALFORMED as error:
        raise InputError(
            f"{name} is damaged ({type(error).__name__}: {error}). Get a whole copy, or train again."
        ) from None


def _check_parameters(estimator: Any, header: dict[str, Any], name: str) -> None:
    """Refuse parameters that contradict the stored kernel, unless ``set_params`` changed them after the fit.

    A file that does not record whether it did can only be warned of.
    """
    if header.get("parameters_changed") is True or parameters_fit_kernel(estimator):
        return
    contradiction = f"its parameters contradict its kernel, {estimator._scorer.space!r}"
    if "parameters_changed" in header:
        raise ValueError(contradiction)
    warnings.warn(
        f"{name} is damaged, or was changed between fitting and saving: {contradiction}. It predicts with that kernel.",
        stacklevel=5,
    )


def _checked(arrays: dict[str, Array], name: str, kind: str, *shape: int | None, finite: bool = True) -> Array:
    """Compiled code trusts these arrays, so nothing about them is taken on trust here."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        size in (None, actual) for size, actual in zip(shape, array.shape, strict=True)
    )
    if array.dtype.kind != kind or not fits or (finite and not np.isfinite(array).all()):
        raise ValueError(f"{name} has the wrong type, shape or values")
    return np.asarray(array, np.float64 if kind == "f" else np.int64, order="C")


def _matrix(arrays: dict[str, Array], name: str, rows: int, width: int) -> Matrix:
    if name in arrays:
        return _checked(arrays, name, "f", rows, width)
    data = _checked(arrays, f"{name}_data", "f", None)
    indices, ends = (
        _checked(arrays, f"{name}_indices", "i", len(data)),
        _checked(arrays, f"{name}_indptr", "i", rows + 1),
    )
    if ends[0] != 0 or ends[-1] != len(data) or (np.diff(ends) < 0).any() or ((indices < 0) | (indices >= width)).any():
        raise ValueError(f"{name} has indices out of range")
    return as_matrix(sp.csr_array((data, indices, ends), (rows, width)))


def _estimator(header: dict[str, Any], arrays: dict[str, Array]) -> Any:
    kind = getattr(import_module(f"hullgap.estimators.{_HOMES[header['estimator']]}"), header["estimator"])
    estimator = kind(**{name: _from_json(value) for name, value in header["parameters"].items()})
    estimator._settings()
    classes = arrays["classes"] if header["classes"] is None else np.array(header["classes"], object)
    rows, width = header["shape"]
    if (
        classes.ndim != 1
        or len(set(classes.tolist())) != len(classes)
        or len(classes) < 2
        or not 0 < width <= MAX_INDEX + 1
    ):
        raise ValueError("too few classes, or a column count out of range")
    pairs, space = len(classes) * (len(classes) - 1) // 2, _from_json(header["kernel"])
    lengths, support = _checked(arrays, "lengths", "i", len(classes)), _checked(arrays, "support", "i", None)
    if lengths.min() < 0 or sum(lengths.tolist()) != len(support) or ((support < 0) | (support >= rows)).any():
        raise ValueError("support vectors out of range")
    vectors = weights = None
    if isinstance(space, Kernel) and estimator.kernel != PRECOMPUTED:
        vectors = _matrix(arrays, "vectors", len(support), width)
        if isinstance(space, Linear):
            weights = _matrix(arrays, "weights", pairs, width)
        elif "weights" in arrays:
            weights = _checked(arrays, "weights", "f", pairs, getattr(finite_map(space, width), "count", -1))
    elif space != PRECOMPUTED or estimator.kernel != PRECOMPUTED or rows != width:
        raise ValueError("an unknown kernel")
    dual, intercept = (
        _checked(arrays, "dual", "f", len(classes) - 1, len(support)),
        _checked(arrays, "intercept", "f", pairs),
    )
    estimator._scorer = Scorer(space, support, lengths, vectors, dual, intercept, weights)
    estimator.classes_, estimator.shape_fit_, estimator.n_features_in_ = classes, (rows, width), range(width).stop
    if header["index_base"] is not None:
        estimator._index_base = (0, 1).index(header["index_base"])
    if header["feature_names"] is not None:
        estimator.feature_names_in_ = np.array([str(name) for name in header["feature_names"]], object).reshape(width)
    for name, (dtype, shape) in estimator._stored_shapes().items():
        array = _checked(arrays, name.strip("_"), np.dtype(dtype).kind, *shape, finite=False).astype(dtype)
        setattr(estimator, name, array if shape else array.item())
    estimator._settle_in()
    return estimator


def _with_preparation(estimator: Any, header: dict[str, Any], arrays: dict[str, Array]) -> Any:
    if "layout" not in header:
        return estimator
    from hullgap.files.preparation import SCALES, IndexLayout, Scaling, layout_from_json
    from hullgap.files.prepared_model import PreparedModel

    layout, width = layout_from_json(header["layout"]), estimator.n_features_in_
    if (layout.width if isinstance(layout, IndexLayout) else len(layout.features)) != width:
        raise ValueError("the preparation does not give the model's columns")
    if isinstance(layout, IndexLayout) and "scale" not in header:
        estimator._index_base = layout.base
        return estimator
    fill, centre, spread = (_checked(arrays, name, "f", width) for name in ("fill", "centre", "spread"))
    if header["scale"] not in SCALES or not (spread > 0).all():
        raise ValueError("an unknown scaling")
    return PreparedModel(estimator, layout, Scaling(header["scale"], fill, centre, spread))
