"""A fitted estimator as the header and the arrays of a model file, and back again."""

import math
import warnings
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from hullgap.arrays import Array, Matrix, as_matrix
from hullgap.errors import InputError
from hullgap.estimators.base import KernelEstimator
from hullgap.estimators.landmark import LandmarkMachine
from hullgap.estimators.sparse_interface import for_the_user
from hullgap.files.consistency import parameters_fit_kernel, require_consistent
from hullgap.files.libsvm import MAX_INDEX
from hullgap.geometry.norms import Norm
from hullgap.kernels import Kernel
from hullgap.kernels.naming import kernel_from_json, kernel_to_json
from hullgap.models.landmarks import landmark_model
from hullgap.models.model import Model, Sharing
from hullgap.models.p_values import LeftOutScores
from hullgap.models.pairs import pairwise_model
from hullgap.models.spaces import is_function, is_precomputed
from hullgap.models.validation import MALFORMED, checked_array, checked_matrix, checked_sparse

Header = dict[str, Any]
Arrays = dict[str, Array]


class _Kind(NamedTuple):
    module: str  # in hullgap.estimators
    format: int  # the first that could hold it


_KINDS = {
    "SVC": _Kind("svc", 1),
    "NuSVC": _Kind("svc", 1),
    "HullClassifier": _Kind("hull_classifier", 1),
    "SVR": _Kind("svr", 2),
    "NuSVR": _Kind("svr", 2),
    "OneClassSVM": _Kind("one_class", 2),
    "LinearSVC": _Kind("linear_svc", 2),
    "LinearSVR": _Kind("linear_svr", 2),
    "LandmarkSVC": _Kind("landmark_svc", 2),
    "LandmarkSVR": _Kind("landmark_svr", 2),
}
_SPARSE_PARTS = ("data", "indices", "indptr")


def estimator_in(saved: Any) -> tuple[Any, type]:
    """Return the fitted estimator that is to be saved, and the class of ours that it will be loaded as."""
    estimator = getattr(saved, "estimator_", saved)
    estimator = getattr(estimator, "best_estimator_", estimator)
    kinds = [base for base in type(estimator).__mro__ if base.__name__ in _KINDS and base.__module__ == "hullgap"]
    if not kinds:
        raise InputError(
            f"save takes a fitted classifier, regressor or one-class model of hullgap's, not {type(saved).__name__}. "
            "Use pickle for others."
        )
    if not isinstance(estimator, KernelEstimator):
        estimator._require_fitted()
    elif is_function(estimator._fitted_model().space):
        raise InputError("A model file holds no code, so not a kernel function. Use hullgap.kernels, or pickle.")
    return estimator, kinds[0]


def contents_of(estimator: Any, kind: Any) -> tuple[Header, Arrays]:
    """Return the header and the arrays of an estimator's file."""
    has_kernel = isinstance(estimator, KernelEstimator)
    own_header, arrays = _kernel_contents(estimator) if has_kernel else _linear_contents(estimator)
    header = {
        "estimator": kind.__name__,
        "parameters": {name: _to_json(getattr(estimator, name)) for name in kind().get_params(deep=False)},
        **own_header,
        "classes": None,
        "feature_names": list(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None,
        "index_base": getattr(estimator, "_index_base", None),
    }
    if kind.__name__ == "NuSVC":
        arrays["nu"] = np.array(estimator.nu_)
    if is_classifier(estimator):
        classes = np.asarray(estimator.classes_)
        if classes.dtype == object:
            header["classes"] = [_to_json(label) for label in classes]
        else:
            arrays["classes"] = classes
    return header, arrays


def estimator_from(header: Header, arrays: Arrays, name: str) -> Any:
    """Return the fitted estimator of the file of that name. Raises one of `MALFORMED` if the parts do not fit."""
    module, first_format = _KINDS[header["estimator"]]
    if header["format"] < first_format:
        raise ValueError("an estimator that its format cannot hold")
    kind = getattr(import_module(f"hullgap.estimators.{module}"), header["estimator"])
    estimator = kind(**{key: _from_json(value) for key, value in header["parameters"].items()})
    estimator._settings()
    if is_classifier(estimator):
        estimator.classes_ = _classes(header, arrays)
    if isinstance(estimator, KernelEstimator):
        _set_columns(estimator, header, header["shape"][1])
        _set_kernel_machines(estimator, header, arrays)
        require_consistent(estimator)
        _check_parameters(estimator, header, name)
    else:
        _set_columns(estimator, header, header["width"])
        vars(estimator).update(_checked_planes(estimator, arrays))
    return estimator


def _kernel_contents(estimator: Any) -> tuple[Header, Arrays]:
    model: Model = estimator._model
    header = {
        "kernel": _to_json(model.space),
        "parameters_changed": not parameters_fit_kernel(estimator),
        "shape": list(estimator.shape_fit_),
    }
    if estimator._takes_any_width:
        header["takes_any_width"] = True
    arrays = {"support": model.support, "lengths": model.lengths, "dual": model.dual_coef, "intercept": model.intercept}
    if not is_classifier(estimator):
        arrays["totals"] = model.totals
    arrays |= {name.strip("_"): getattr(estimator, name) for name in estimator._stored_shapes()}
    if estimator._background is not None:
        background = estimator._background.as_fields()
        arrays |= _parts_of("background", background["rows"])
        arrays |= {"background_weights": background["weights"], "background_labels": background["labels"]}
        header["background_rows"] = background["rows"].shape[0]
    if getattr(estimator, "_own_help", None) is not None:
        left_out = estimator._left_out()
        arrays |= {"left_out_scores": left_out.scores, "left_out_weights": left_out.weights}
    return header, arrays | _parts_of("vectors", model.vectors) | _parts_of("weights", model.coef)


def _linear_contents(estimator: Any) -> tuple[Header, Arrays]:
    """A user may have assigned any of the attributes, so they are checked as they will be on loading."""
    try:
        coef = estimator.coef_
        arrays = _parts_of("weights", as_matrix(coef) if sp.issparse(coef) else np.asarray(coef, np.float64))
        arrays["intercept"] = np.asarray(estimator.intercept_, np.float64)
        arrays |= {name: np.asarray(getattr(estimator, f"{name}_")) for name in ("duality_gap", "n_iter", "fit_status")}
        _checked_planes(estimator, arrays)
    except MALFORMED as error:
        raise InputError(
            f"The attributes of this {type(estimator).__name__} are not those of a fit ({error}). Use pickle."
        ) from None
    return {"width": estimator.n_features_in_}, arrays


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
        return {"norm": _to_json(Norm(value).p), "weights": value.weights}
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
        return Norm(_from_json(value["norm"]), value["weights"])
    return dict(value["items"]) if "items" in value else float(value["number"])


def _classes(header: Header, arrays: Arrays) -> Array:
    classes = arrays["classes"] if header["classes"] is None else np.array(header["classes"], object)
    if classes.ndim != 1 or not len(set(classes.tolist())) == len(classes) > 1:
        raise ValueError("too few classes, or one twice")
    return classes


def _set_columns(estimator: Any, header: Header, width: Any) -> None:
    """Give the estimator the number of its columns, and their names."""
    if not (isinstance(width, int) and 0 < width <= MAX_INDEX + 1):
        raise ValueError("a column count out of range")
    estimator.n_features_in_ = int(width)
    if header["index_base"] is not None:
        estimator._index_base = (0, 1).index(header["index_base"])
    if header["feature_names"] is not None:
        estimator.feature_names_in_ = np.array([str(name) for name in header["feature_names"]], object).reshape(width)


def _set_kernel_machines(estimator: Any, header: Header, arrays: Arrays) -> None:
    row_count, width = header["shape"]
    support, lengths, dual_coef, intercept = (arrays[name] for name in ("support", "lengths", "dual", "intercept"))
    vectors = _matrix(arrays, "vectors", (len(support), width))
    coef = _matrix(arrays, "weights", (len(intercept), width))
    space = _from_json(header["kernel"])
    if isinstance(estimator, LandmarkMachine) and len(lengths) == 1:  # an exact fit has a length for each class
        model = landmark_model(space, support, vectors, dual_coef, intercept, coef)
    elif is_classifier(estimator):
        model = pairwise_model(space, support, lengths, vectors, dual_coef, intercept, coef)
    else:
        machines = Sharing.of_one(len(support)).machines
        model = Model(space, support, vectors, dual_coef, intercept, lengths, machines, arrays["totals"], coef)
    if (model.support >= row_count).any():
        raise ValueError("support vectors out of range")
    if is_precomputed(model.space) != is_precomputed(estimator.kernel):
        raise ValueError("an unknown kernel")
    if is_precomputed(model.space) and row_count != width:
        raise ValueError("a precomputed kernel that is not square")
    estimator.shape_fit_ = row_count, width
    if header.get("takes_any_width") is True and isinstance(model.space, Kernel):
        estimator._takes_any_width = True
    estimator._set_stored(model, lambda name: arrays[name.strip("_")])
    if "left_out_scores" in arrays:
        estimator._own_help = LeftOutScores.checked(arrays["left_out_scores"], arrays["left_out_weights"], support)
    if "background_rows" in header:
        rows = _matrix(arrays, "background", (header["background_rows"], width))
        weights, labels = arrays["background_weights"], arrays["background_labels"]
        estimator._set_stored_background({"rows": rows, "weights": weights, "labels": labels})


def _check_parameters(estimator: Any, header: Header, name: str) -> None:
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
        stacklevel=6,
    )


def _checked_planes(estimator: Any, arrays: Arrays) -> dict[str, Any]:
    """Return the fitted attributes of a linear machine that already has its columns and any classes."""
    class_count = len(getattr(estimator, "classes_", ()))
    planes, width = class_count if class_count > 2 else 1, estimator.n_features_in_
    coef = _matrix(arrays, "weights", (planes, width))
    if sp.issparse(coef):
        coef = for_the_user(coef)
    elif planes == arrays["weights"].ndim == 1:
        coef = checked_array("coef", coef, "f", width)
    else:
        coef = checked_matrix("coef", coef, planes, width)
    intercept = arrays["intercept"]
    intercept = checked_array("intercept", intercept, "f", *[planes] * bool(intercept.ndim))
    steps, status = (int(checked_array(name, arrays[name], "i")) for name in ("n_iter", "fit_status"))
    if status not in (0, 1) or steps < 0:
        raise ValueError("its fit status or its count of steps is out of range")
    return {
        "coef_": coef,
        "intercept_": intercept if intercept.ndim else float(intercept),
        "duality_gap_": checked_array("duality_gap", arrays["duality_gap"], "f", None, finite=False),
        "n_iter_": steps,
        "fit_status_": status,
    }
