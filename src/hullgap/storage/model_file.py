"""A `Fit` as the header and the arrays of a model file, and back again. Reading raises one of `MALFORMED`."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Array, Matrix, as_matrix
from hullgap.errors import InputError
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel
from hullgap.kernels.naming import kernel_from_json, kernel_to_json
from hullgap.models.background import Background
from hullgap.models.fit import NUMBERS, Fit
from hullgap.models.landmarks import landmark_model
from hullgap.models.model import Model, Sharing
from hullgap.models.p_values import LeftOutScores
from hullgap.models.pairs import pairwise_model
from hullgap.models.spaces import is_function, is_precomputed
from hullgap.models.validation import MALFORMED, checked_array, checked_matrix, checked_sparse
from hullgap.storage.consistency import checked_kernel_fit, foreign_fields, parameters_fit_kernel, require_consistent
from hullgap.storage.description import Description, Role
from hullgap.storage.norms import norm_from_json, norm_to_json
from hullgap.storage.sparse_interface import for_the_user

Header = dict[str, Any]
Arrays = dict[str, Array]

FORMAT = 3
STEP_ARRAYS = "step"  # with which the names of a pipeline's arrays begin
MAX_COLUMNS = 2**26 + 1  # as many as a LIBSVM file may have
_SPARSE_PARTS = ("data", "indices", "indptr")
_LINEAR_NUMBERS = ("duality_gap", "n_iter", "fit_status")


def contents_of(description: Description, fit: Fit) -> tuple[Header, Arrays]:
    """Return the header and the arrays of a file."""
    own_header, arrays = (_kernel_contents if description.has_kernel else _linear_contents)(description, fit)
    header = {
        "format": FORMAT,
        "estimator": description.name,
        "parameters": {name: _to_json(value) for name, value in description.parameters.items()},
        **own_header,
        "classes": None,
        "feature_names": None if fit.feature_names_in is None else list(fit.feature_names_in),
        "index_base": fit.index_base,
    }
    if fit.classes is not None:
        classes = np.asarray(fit.classes)
        if classes.dtype == object:
            header["classes"] = [_to_json(label) for label in classes]
        else:
            arrays["classes"] = classes
    return header, arrays | {name: np.asarray(value) for name, value in fit.numbers().items()}


def parameters_in(header: Header) -> dict[str, Any]:
    return {name: _from_json(value) for name, value in header["parameters"].items()}


def fit_in(header: Header, arrays: Arrays, description: Description, file_name: str) -> Fit:
    """Return the checked `Fit` that a model file holds."""
    width = header["shape"][1] if description.has_kernel else header["width"]
    if not (isinstance(width, int) and 0 < width <= MAX_COLUMNS):
        raise ValueError("a column count out of range")
    names = header["feature_names"]
    own_numbers = NUMBERS.keys() - foreign_fields(description.role, description.parameters)
    numbers: dict[str, Any] = {name: arrays[name] for name in own_numbers & arrays.keys()}
    fit = Fit(
        classes=_classes(header, arrays) if description.role == Role.CLASSIFIER else None,
        n_features_in=int(width),
        feature_names_in=None if names is None else np.array([str(name) for name in names], object).reshape(width),
        index_base=None if header["index_base"] is None else (0, 1).index(header["index_base"]),
        **numbers,
    )
    if not description.has_kernel:
        return _with_planes(fit, arrays)
    fit = _with_model(fit, header, arrays, description)
    require_consistent(description, fit)
    _check_parameters(description, fit, header["parameters_changed"], file_name)
    return fit


def _kernel_contents(description: Description, fit: Fit) -> tuple[Header, Arrays]:
    model = fit.kernel_model
    if is_function(model.space):
        raise InputError("A model file holds no code, so not a kernel function. Use hullgap.kernels, or pickle.")
    header = {
        "kernel": _to_json(model.space),
        "parameters_changed": not parameters_fit_kernel(description, fit),
        "shape": list(fit.shape_fit or ()),
    }
    if fit.takes_any_width:
        header["takes_any_width"] = True
    arrays = {"support": model.support, "lengths": model.lengths, "dual": model.dual_coef, "intercept": model.intercept}
    if fit.classes is None:
        arrays["totals"] = model.totals
    if fit.background is not None:
        background = fit.background.as_fields()
        arrays |= _parts_of("background", background["rows"])
        arrays |= {"background_weights": background["weights"], "background_labels": background["labels"]}
        header["background_rows"] = background["rows"].shape[0]
    if fit.own_help is not None:
        arrays |= {"left_out_scores": fit.own_help().scores, "left_out_weights": fit.own_help().weights}
    return header, arrays | _parts_of("vectors", model.vectors) | _parts_of("weights", model.coef)


def _linear_contents(description: Description, fit: Fit) -> tuple[Header, Arrays]:
    """Return a linear machine's header and arrays. A user may have assigned them, so they are checked as on loading."""
    try:
        arrays = _parts_of(
            "weights", as_matrix(fit.coef) if sp.issparse(fit.coef) else np.asarray(fit.coef, np.float64)
        )
        arrays["intercept"] = np.asarray(fit.intercept, np.float64)
        if description.role == Role.CLASSIFIER and fit.classes is None:
            raise ValueError("it has no classes")
        _with_planes(fit, arrays)
    except MALFORMED as error:
        raise InputError(
            f"The attributes of this {description.name} are not those of a fit ({error}). Use pickle."
        ) from None
    return {"width": fit.n_features_in}, arrays


def _parts_of(name: str, matrix: Matrix | None) -> Arrays:
    """Return the arrays that hold a dense or a sparse matrix."""
    if sp.issparse(matrix):
        return {f"{name}_{part}": getattr(matrix, part) for part in _SPARSE_PARTS}
    return {} if matrix is None else {name: matrix}


def _matrix(arrays: Arrays, name: str, shape: tuple[int, int]) -> Matrix | None:
    """Return the dense matrix of that name, or the sparse one of that shape, or None if the file has neither."""
    if f"{name}_data" not in arrays:
        return arrays.get(name)
    data, indices, indptr = (arrays[f"{name}_{part}"] for part in _SPARSE_PARTS)
    return checked_sparse(name, data, indices, indptr, shape)


def _to_json(value: Any) -> Any:
    """Return a parameter or a label as JSON. A random state becomes null."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Kernel):
        return {"kernel": kernel_to_json(value)}
    if isinstance(value, Norm):
        return norm_to_json(value)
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
    if "norm" in value:
        return norm_from_json(value)
    return dict(value["items"]) if "items" in value else float(value["number"])


def _classes(header: Header, arrays: Arrays) -> Array:
    classes = arrays["classes"] if header["classes"] is None else np.array(header["classes"], object)
    if classes.ndim != 1 or not len(set(classes.tolist())) == len(classes) > 1:
        raise ValueError("too few classes, or one twice")
    return classes


def _with_model(fit: Fit, header: Header, arrays: Arrays, description: Description) -> Fit:
    row_count, width = header["shape"]
    support, lengths, dual_coef, intercept = (arrays[name] for name in ("support", "lengths", "dual", "intercept"))
    vectors = _matrix(arrays, "vectors", (len(support), width))
    coef = _matrix(arrays, "weights", (len(intercept), width))
    space = _from_json(header["kernel"])
    if description.has_landmarks and len(lengths) == 1:  # an exact fit of classes has a length for each
        model = landmark_model(space, support, vectors, dual_coef, intercept, coef)
    elif fit.classes is not None:
        model = pairwise_model(space, support, lengths, vectors, dual_coef, intercept, coef)
    else:
        machines = Sharing.of_one(len(support)).machines
        model = Model(space, support, vectors, dual_coef, intercept, lengths, machines, arrays["totals"], coef)
    if (model.support >= row_count).any():
        raise ValueError("support vectors out of range")
    if is_precomputed(model.space) != is_precomputed(description.parameters["kernel"]):
        raise ValueError("an unknown kernel")
    if is_precomputed(model.space) and row_count != width:
        raise ValueError("a precomputed kernel that is not square")
    fit = checked_kernel_fit(description, replace(fit, model=model, shape_fit=(row_count, width)))
    if header.get("takes_any_width") is True and isinstance(model.space, Kernel):
        fit = replace(fit, takes_any_width=True)
    if "left_out_scores" in arrays:
        left_out = LeftOutScores.checked(arrays["left_out_scores"], arrays["left_out_weights"], support)
        fit = replace(fit, own_help=left_out)
    if "background_rows" in header:
        rows = _matrix(arrays, "background", (header["background_rows"], width))
        stored = {"rows": rows, "weights": arrays["background_weights"], "labels": arrays["background_labels"]}
        fit = replace(fit, background=Background.from_fields(stored, model, max(fit.class_count, 1)))
    return fit


def _check_parameters(description: Description, fit: Fit, were_changed: bool | None, file_name: str) -> None:
    """Refuse parameters that contradict the stored kernel, unless ``set_params`` changed them after the fit.

    If the file does not record whether they were changed, only warn.
    """
    if were_changed is True or parameters_fit_kernel(description, fit):
        return
    contradiction = f"its parameters contradict its kernel, {fit.kernel_model.space!r}"
    if were_changed is not None:
        raise ValueError(contradiction)
    warnings.warn(
        f"{file_name} is damaged, or was changed between fitting and saving: {contradiction}. "
        "It predicts with that kernel.",
        stacklevel=6,
    )


def _with_planes(fit: Fit, arrays: Arrays) -> Fit:
    """Return a linear machine's `Fit`, checked and with the coefficients and intercepts in ``arrays`` added."""
    for name in ("n_features_in", *_LINEAR_NUMBERS):
        if getattr(fit, name) is None:
            raise ValueError(f"it has no {name}")
    planes, width = fit.class_count if fit.class_count > 2 else 1, fit.n_features_in or 0
    coef = _matrix(arrays, "weights", (planes, width))
    if sp.issparse(coef):
        coef = for_the_user(coef)
    elif planes == arrays["weights"].ndim == 1:
        coef = checked_array("coef", coef, "f", width)
    else:
        coef = checked_matrix("coef", coef, planes, width)
    intercept = arrays["intercept"]
    intercept = checked_array("intercept", intercept, "f", *([planes] if intercept.ndim else []))
    fit = replace(fit, coef=coef, intercept=intercept if intercept.ndim else float(intercept)).checked()
    fit.require_in_range()
    return fit
