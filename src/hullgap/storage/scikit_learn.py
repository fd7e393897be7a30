"""Fitted models to and from scikit-learn's. This is the one file that knows its private attributes."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier, is_regressor

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, dense
from hullgap.errors import InputError
from hullgap.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from hullgap.kernels.naming import kernel_named
from hullgap.matrices.typical import spread_sample
from hullgap.models.assigned_planes import require_sound_planes
from hullgap.models.bare_planes import with_planes_as_vectors
from hullgap.models.fit import PUBLIC, Fit, no_sigmoids
from hullgap.models.landmarks import is_on_landmarks
from hullgap.models.model import Model, Sharing
from hullgap.models.pairs import is_pairwise, pairs_of, pairwise_sharing
from hullgap.models.planes import linear_planes
from hullgap.models.spaces import PRECOMPUTED, gamma_of, is_function, is_precomputed, take
from hullgap.models.validation import MALFORMED
from hullgap.native.threads import Team
from hullgap.storage.consistency import checked_kernel_fit
from hullgap.storage.description import Description, Role
from hullgap.storage.sparse_interface import for_the_user
from hullgap.training.boundary_room import exported_model

SHARED = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
"""The estimators that both libraries have."""

_KERNEL_NAMES: dict[type, str] = {Linear: "linear", Polynomial: "poly", Gaussian: "rbf", Sigmoid: "sigmoid"}
_COLUMN_FIELDS = ("n_features_in", "feature_names_in")
_PLANE_FIELDS = ("coef", "intercept", "classes", "n_iter", *_COLUMN_FIELDS)
_SIGMOID_PARTS = ("probA", "probB")  # private attributes, or public ones in the oldest pickles
_TRAINING_ROWS = "_BaseLibSVM__Xfit"  # which a kernel function is given
# Each library, and each version of scikit-learn, has its own words for these defaults.
_MEANING_THE_DEFAULT = {"probability": (False, "deprecated"), "dual": ("warn",)}
_INDEX_LIMIT = np.iinfo(np.int32).max

_COMPARED_ROWS = 256
_MAX_SCORE_ERROR = 1e-3  # of the margin, or of the scores' size
_COMPARING_BYTES = 2**24


def their_class(name: str) -> Any:
    """Return the class from the module that scikit-learn's pickles name, which no library's patch touches."""
    return getattr(import_module("sklearn.svm._classes"), name)


def with_shared_parameters(target: Any, source: dict[str, Any]) -> Any:
    """Give the estimator those of the parameters that it has. One that an older pickle lacks keeps its default."""
    parameters = {name: source[name] for name in target.get_params(deep=False).keys() & source.keys()}
    for name, values in _MEANING_THE_DEFAULT.items():
        if parameters.get(name, ...) in values:
            del parameters[name]
    return target.set_params(**clone(parameters, safe=False))


# To scikit-learn


def to_sklearn(description: Description, fit: Fit) -> Any:
    """Return scikit-learn's fitted estimator with the same scores."""
    nearest = "SVC" if description.role == Role.CLASSIFIER else "SVR"
    kind = their_class(description.name if description.name in SHARED else nearest)
    theirs = with_shared_parameters(kind(), description.parameters)
    if fit.model is None:
        return _with_fields(theirs, fit, _PLANE_FIELDS)
    intercept = _their_intercept(fit, description.parameters["tol"])
    model = with_planes_as_vectors(fit.model, fit.class_count)
    fit = replace(fit, model=model)
    theirs.set_params(**_kernel_parameters(model, description.parameters["kernel"]))
    _give_machines(theirs, fit, intercept)
    if isinstance(model.space, Kernel) and len(model.support):
        _require_same_scores(theirs, fit, is_euclidean=description.parameters.get("norm", 2) == 2)
    return _with_fields(theirs, fit, _COLUMN_FIELDS)


def _with_fields(theirs: Any, fit: Fit, names: tuple[str, ...]) -> Any:
    values = {PUBLIC[name]: getattr(fit, name) for name in names}
    vars(theirs).update({name: clone(value, safe=False) for name, value in values.items() if value is not None})
    return theirs


def _kernel_parameters(model: Model, given: Any) -> dict[str, Any]:
    """Return the parameters that name the fitted kernel, from which scikit-learn predicts."""
    space = model.space
    if not isinstance(space, Kernel):
        return {"kernel": space}
    if type(space) not in _KERNEL_NAMES:
        raise InputError(
            f"scikit-learn has no kernel like {space!r}: it has only the linear, poly, rbf and sigmoid ones. "
            "Fit with one of those, or keep the model with hullgap.save."
        )
    parameters = {"kernel": _KERNEL_NAMES[type(space)]} | space.get_params()
    if isinstance(given, str):  # whose gamma may be a rule, which a later fit should follow
        parameters.pop("gamma", None)
    return parameters


def _give_machines(theirs: Any, fit: Fit, intercept: Floats) -> None:
    """Set the attributes that scikit-learn's own ``fit`` would."""
    model = fit.kernel_model
    places, lengths, dual_coef = _in_their_layout(model, fit.class_count)
    sign = -1 if fit.class_count == 2 else 1  # the private attributes have LIBSVM's sign
    theirs._sparse = isinstance(model.space, Kernel) and sp.issparse(model.vectors)
    theirs._gamma = gamma_of(model.space)
    theirs.support_ = model.support[places].astype(np.int32)
    theirs.support_vectors_ = np.empty((0, 0))
    theirs.shape_fit_ = fit.shape_fit
    if isinstance(model.space, Kernel):
        theirs.support_vectors_ = _their_rows(model.vectors[places])
    elif is_function(model.space):  # only the support vectors are left of the training rows
        setattr(theirs, _TRAINING_ROWS, model.vectors)
        theirs.support_, theirs.shape_fit_ = places.astype(np.int32), (len(places),)
    theirs._n_support = lengths.astype(np.int32)
    theirs.dual_coef_, theirs._dual_coef_ = (_their_lines(factor * dual_coef, theirs._sparse) for factor in (1, sign))
    theirs.intercept_, theirs._intercept_ = intercept.copy(), sign * intercept
    theirs._num_iter = np.array(fit.n_iter, np.int32, ndmin=1)
    theirs._probA, theirs._probB = np.array(fit.sigmoids).T.copy() if fit.has_probabilities else np.zeros((2, 0))
    theirs._effective_probability = fit.has_probabilities
    _with_fields(theirs, fit, ("fit_status", "n_iter", "classes", "class_weight"))
    if fit.class_count:
        _require_their_options(theirs, fit)
    elif fit.is_one_class:
        theirs.offset_ = -intercept


def _their_intercept(fit: Fit, tol: float) -> Floats:
    """Return the intercepts with which scikit-learn gives a row on a boundary the label that we do."""
    if fit.is_one_class:
        return exported_model(fit, tol).intercept
    intercept = fit.kernel_model.intercept
    gives_zero_to_first = fit.class_count and fit.tie_ranks.tolist() == [1, 0]
    return np.nextafter(intercept, -np.inf) if gives_zero_to_first else intercept


def _in_their_layout(model: Model, count: int) -> tuple[Ints, Ints, Floats]:
    """Return which support vectors are listed, how many for each of ``count`` classes, and their coefficients."""
    places = np.arange(len(model.support))
    if not count:
        return places, model.lengths.repeat(2), model.dual_coef
    if is_pairwise(model, count):
        return places, model.lengths, model.dual_coef
    # Landmarks belong to no class. So each class but the last lists them all, for its pairs with the later ones.
    assert is_on_landmarks(model, len(pairs_of(count).sides))
    is_later = np.arange(count - 1) >= np.arange(count - 1)[:, None]
    blocks = model.dual_coef[pairs_of(count).against[:-1]] * is_later[:, :, None]
    return np.tile(places, count - 1), np.append(np.full(count - 1, len(places)), 0), np.hstack(list(blocks))


def _their_rows(rows: Matrix) -> Matrix:
    if not sp.issparse(rows):
        return rows
    if max(rows.shape[1], rows.nnz) > _INDEX_LIMIT:
        raise InputError("scikit-learn holds a sparse index in 32 bits, too few for these rows. Use fewer columns.")
    parts = rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return for_the_user(sp.csr_array(parts, rows.shape))


def _their_lines(lines: Floats, is_sparse: bool) -> Matrix:
    """Return a copy of ``dual_coef``. A sparse one stores its zeros too, since scikit-learn reads only its data."""
    if not is_sparse:
        return np.array(lines, order="C")
    count, width = lines.shape
    parts = lines.flatten(), np.tile(np.arange(width), count), width * np.arange(count + 1)
    return for_the_user(sp.csr_array(parts, lines.shape))


def _require_their_options(theirs: Any, fit: Fit) -> None:
    if (np.diff(fit.tie_ranks) < 0).any() and fit.class_count > 2:
        raise InputError(
            "This model came from a LIBSVM file whose labels are out of order, and it settles a tied vote in that "
            "order. scikit-learn always takes the lowest class. Fit the model again."
        )
    if len(theirs._probA) and "probability" not in theirs.get_params():
        raise InputError(
            "This version of scikit-learn has no SVC with probabilities. Fit with probability=False, and put the "
            "converted model in CalibratedClassifierCV."
        )


def _require_same_scores(theirs: Any, fit: Fit, is_euclidean: bool) -> None:
    """Refuse a model whose scores are not the sum over its support vectors, which is all that scikit-learn has."""
    model = fit.kernel_model
    rows = spread_sample(model.vectors, _COMPARED_ROWS)
    expected = model.evaluate(rows, lambda scores, _: scores, Team(), "cpu", _COMPARING_BYTES)
    found = theirs._decision_function(_their_rows(rows.copy())).reshape(expected.shape)
    unit = 1.0 if fit.class_count else np.abs(expected - model.intercept).max()
    error = np.abs(found - (theirs.intercept_ - model.intercept) - expected)  # less any room for float32
    if not (error <= _MAX_SCORE_ERROR * np.maximum(np.abs(expected), unit)).all():
        cure = "Centre and scale the columns, or lower C." if is_euclidean else "Only the norm 2 gives such a plane."
        raise InputError(
            "scikit-learn scores a row by summing kernel values over the support vectors, and for this model that "
            f"sum is off by up to {error.max():.2g}. {cure}"
        )


# From scikit-learn


def fit_of_theirs(theirs: Any, description: Description) -> Fit:
    """Return the `Fit` of a fitted scikit-learn estimator. ``description`` is that of our class of the same name."""
    try:
        return _kernel_fit(theirs, description) if description.has_kernel else _linear_fit(theirs, description)
    except MALFORMED as error:
        raise InputError(
            f"The parts of this {description.name} do not fit one another ({type(error).__name__}: {error}). "
            "scikit-learn leaves a model so if a class had no weight. Fit it again with hullgap."
        ) from None


def _fields_of(theirs: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: clone(getattr(theirs, PUBLIC[name]), safe=False) for name in names if hasattr(theirs, PUBLIC[name])}


def _linear_fit(theirs: Any, description: Description) -> Fit:
    fields = _fields_of(theirs, _PLANE_FIELDS)
    shape, steps = np.shape(fields["coef"]), int(fields.get("n_iter", 0))
    fields.setdefault("n_features_in", shape[-1])
    fields["n_iter"] = steps
    unknown = np.full(1 if len(shape) == 1 else shape[0], np.nan)
    fit = Fit(**fields, duality_gap=unknown, fit_status=int(steps >= description.parameters["max_iter"]))
    require_sound_planes(fit, description.role == Role.CLASSIFIER)
    return fit


def _kernel_fit(theirs: Any, description: Description) -> Fit:
    """Read what scikit-learn predicts from. An older pickle may lack any other attribute."""
    model = _model_of(theirs)
    unknown = np.full(model.machine_count, np.nan)
    fields: dict[str, Any] = {"duality_gap": unknown, "unit_caps": unknown, "fit_status": 0, "n_iter": 0}
    if description.role == Role.CLASSIFIER:
        fields |= _classifier_defaults(theirs, model.machine_count, description.parameters.get("nu"))
    elif description.role == Role.REGRESSOR:
        fields["half_width"] = float(getattr(theirs, "epsilon", 0.0))
    if isinstance(model.space, Kernel):
        fields["shape_fit"] = int(model.support.max(initial=0)) + 1, model.vectors.shape[1]
    of_classes = ("classes", "class_weight") if description.role == Role.CLASSIFIER else ()
    fields |= _fields_of(theirs, ("shape_fit", "fit_status", "n_iter", *of_classes, *_COLUMN_FIELDS))
    if not is_function(model.space):
        fields.setdefault("n_features_in", fields["shape_fit"][1])
    return checked_kernel_fit(description, Fit(model, **fields))


def _model_of(theirs: Any) -> Model:
    has_classes = is_classifier(theirs)
    lengths = theirs._n_support.astype(np.int64)
    support = np.array(getattr(theirs, "support_", range(theirs._dual_coef_.shape[1])), np.int64)
    space, vectors = theirs.kernel, None
    if is_function(space):
        vectors = take(getattr(theirs, _TRAINING_ROWS), support)
    elif is_precomputed(space):
        space = PRECOMPUTED
    else:
        space = kernel_named(space, None, None, theirs._gamma, theirs.degree, theirs.coef0)
        vectors = as_matrix(theirs.support_vectors_.copy())
    sharing = pairwise_sharing(lengths) if has_classes else Sharing.of_one(len(support))
    sign = -1.0 if has_classes and len(lengths) == 2 else 1.0  # the private attributes have LIBSVM's sign
    dual_coef = sign * dense(theirs._dual_coef_).reshape(sharing.machines.shape[1], len(support))
    intercept = sign * theirs._intercept_
    totals = np.zeros(len(intercept)) if has_classes or is_regressor(theirs) else dual_coef.sum(1)
    coef = linear_planes(space, sharing.by_machine(dual_coef), vectors)
    return Model(space, support, vectors, dual_coef, intercept, *sharing, totals, coef)


def _classifier_defaults(theirs: Any, pair_count: int, nu: float | None) -> dict[str, Any]:
    class_count = len(theirs.classes_)
    slopes, offsets = (vars(theirs).get(f"_{name}", vars(theirs).get(f"{name}_", ())) for name in _SIGMOID_PARTS)
    return {
        "n_iter": np.zeros(pair_count, np.int32),
        "class_weight": np.ones(class_count),
        "tie_ranks": np.arange(class_count),
        "sigmoids": np.column_stack((slopes, offsets)) if len(slopes) else no_sigmoids(pair_count),
        "nu": None if nu is None else float(nu),
    }
