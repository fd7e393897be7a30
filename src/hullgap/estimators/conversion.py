"""Fitted models to and from scikit-learn's. This is the one file that knows its private attributes."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, dense
from hullgap.errors import InputError
from hullgap.estimators.assigned_planes import require_sound_planes
from hullgap.estimators.boundary_room import exported_model
from hullgap.estimators.patching import SHARED, our_class, their_class
from hullgap.estimators.sparse_interface import for_the_user
from hullgap.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from hullgap.kernels.naming import kernel_named
from hullgap.matrices.typical import spread_sample
from hullgap.models.bare_planes import with_planes_as_vectors
from hullgap.models.landmarks import is_on_landmarks
from hullgap.models.model import Model, Sharing
from hullgap.models.pairs import is_pairwise, pairs_of, pairwise_sharing
from hullgap.models.planes import linear_planes
from hullgap.models.spaces import PRECOMPUTED, is_function, is_precomputed, take
from hullgap.models.validation import MALFORMED
from hullgap.native.threads import Team

_KERNEL_NAMES: dict[type, str] = {Linear: "linear", Polynomial: "poly", Gaussian: "rbf", Sigmoid: "sigmoid"}
_COLUMN_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
_PLANE_ATTRIBUTES = ("coef_", "intercept_", "classes_", "n_iter_", *_COLUMN_ATTRIBUTES)
_SIGMOID_PARTS = ("probA", "probB")  # private attributes, or public ones in the oldest pickles
_TRAINING_ROWS = "_BaseLibSVM__Xfit"  # which a kernel function is given
# Each library, and each version of scikit-learn, has its own words for these defaults.
_MEANING_THE_DEFAULT = {"probability": (False, "deprecated"), "dual": ("warn",)}
_INDEX_LIMIT = np.iinfo(np.int32).max

_COMPARED_ROWS = 256
_MOST_ERROR = 1e-3  # of the margin, or of the scores' size
_COMPARING_BYTES = 2**24


def to_sklearn(ours: Any) -> Any:
    """Return scikit-learn's fitted estimator with the same scores."""
    check_is_fitted(ours)
    own_names = [kind.__name__ for kind in type(ours).__mro__ if kind.__module__ == "hullgap"]
    name = next((name for name in own_names if name in SHARED), "SVC" if is_classifier(ours) else "SVR")
    theirs = _with_parameters_of(ours, their_class(name)())
    if name.startswith("Linear"):
        return _with_attributes_of(ours, theirs, _PLANE_ATTRIBUTES)

    intercept = _their_intercept(ours)
    ours = copy.copy(ours)
    model = ours._model = with_planes_as_vectors(ours._model, len(getattr(ours, "classes_", ())))
    theirs.set_params(**_kernel_parameters(ours))
    _give_machines(theirs, ours, intercept)
    if isinstance(model.space, Kernel) and len(model.support):
        _require_same_scores(theirs, ours)
    return _with_attributes_of(ours, theirs, _COLUMN_ATTRIBUTES)


def from_sklearn(model: Any) -> Any:
    """Return hullgap's estimator with the scores of a fitted one of ``sklearn.svm``.

    Its ``duality_gap_`` is NaN, since scikit-learn records none. One that is already hullgap's is returned as it is.

    Parameters
    ----------
    model : estimator
        Any of the seven of ``sklearn.svm``, fitted.

    Returns
    -------
    estimator
        hullgap's class of the same name.

    Examples
    --------
    >>> import numpy as np
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> from sklearn import svm
    >>> theirs = svm.SVC().fit(X, y)
    >>> np.allclose(hullgap.from_sklearn(theirs).decision_function(X), theirs.decision_function(X))
    True
    """
    if isinstance(model, tuple(map(our_class, SHARED))):
        return model
    name = next((name for name in SHARED if isinstance(model, their_class(name))), None)
    if name is None:
        raise InputError(
            f"from_sklearn takes one of sklearn.svm's {', '.join(SHARED)}, not {type(model).__name__}. "
            "Of a pipeline, convert the last step; of a search, its best_estimator_."
        )
    check_is_fitted(model)
    ours = _with_parameters_of(model, our_class(name)())
    try:
        (_take_planes if name.startswith("Linear") else _take_machines)(ours, model)
    except MALFORMED as error:
        raise InputError(
            f"The parts of this {name} do not fit one another ({type(error).__name__}: {error}). scikit-learn leaves "
            "a model so if a class had no weight. Fit it again with hullgap."
        ) from None
    return ours


def _with_parameters_of(source: Any, target: Any) -> Any:
    """Give the target the parameters that both have. One that an older pickle lacks keeps its default."""
    shared = target.get_params(deep=False).keys() & vars(source).keys()
    parameters = {name: getattr(source, name) for name in shared}
    for name, values in _MEANING_THE_DEFAULT.items():
        if parameters.get(name, ...) in values:
            del parameters[name]
    return target.set_params(**clone(parameters, safe=False))


def _with_attributes_of(source: Any, target: Any, names: tuple[str, ...]) -> Any:
    vars(target).update({name: clone(getattr(source, name), safe=False) for name in names if hasattr(source, name)})
    return target


# To scikit-learn


def _kernel_parameters(ours: Any) -> dict[str, Any]:
    """Return the parameters that name the fitted kernel, from which scikit-learn predicts."""
    space = ours._model.space
    if not isinstance(space, Kernel):
        return {"kernel": space}
    if type(space) not in _KERNEL_NAMES:
        raise InputError(
            f"scikit-learn has no kernel like {space!r}: it has only the linear, poly, rbf and sigmoid ones. "
            "Fit with one of those, or keep the model with hullgap.save."
        )
    parameters = {"kernel": _KERNEL_NAMES[type(space)]} | space.get_params()
    if isinstance(ours.kernel, str):  # whose gamma may be a rule, which a later fit should follow
        parameters.pop("gamma", None)
    return parameters


def _give_machines(theirs: Any, ours: Any, intercept: Floats) -> None:
    """Set what scikit-learn's fit would."""
    model: Model = ours._model
    places, lengths, dual_coef = _in_their_layout(ours)
    sign = -1 if len(getattr(ours, "classes_", ())) == 2 else 1  # LIBSVM's own, which the private attributes have
    theirs._sparse = isinstance(model.space, Kernel) and sp.issparse(model.vectors)
    theirs._gamma = ours._gamma
    theirs.support_ = model.support[places].astype(np.int32)
    theirs.support_vectors_ = np.empty((0, 0))
    theirs.shape_fit_ = ours.shape_fit_
    if isinstance(model.space, Kernel):
        theirs.support_vectors_ = _their_rows(model.vectors[places])
    elif is_function(model.space):  # only the support vectors are left of the training rows
        setattr(theirs, _TRAINING_ROWS, model.vectors)
        theirs.support_, theirs.shape_fit_ = places.astype(np.int32), (len(places),)
    theirs._n_support = lengths.astype(np.int32)
    theirs.dual_coef_, theirs._dual_coef_ = (_their_lines(factor * dual_coef, theirs._sparse) for factor in (1, sign))
    theirs.intercept_, theirs._intercept_ = intercept.copy(), sign * intercept
    theirs.fit_status_, theirs.n_iter_ = ours.fit_status_, clone(ours.n_iter_, safe=False)
    theirs._num_iter = np.array(ours.n_iter_, np.int32, ndmin=1)
    theirs._probA, theirs._probB = (np.array(getattr(ours, name, ()), np.float64) for name in ("probA_", "probB_"))
    theirs._effective_probability = bool(len(theirs._probA))
    if is_classifier(ours):
        _require_their_options(theirs, ours)
        _with_attributes_of(ours, theirs, ("classes_", "class_weight_"))
    elif not is_regressor(ours):
        theirs.offset_ = -intercept


def _their_intercept(ours: Any) -> Floats:
    """Return the intercepts with which scikit-learn gives a row on a boundary the label that we do."""
    if not (is_classifier(ours) or is_regressor(ours)):
        return exported_model(ours).intercept
    intercept: Floats = ours._model.intercept
    gives_zero_to_first = is_classifier(ours) and ours._tie_ranks.tolist() == [1, 0]
    return np.nextafter(intercept, -np.inf) if gives_zero_to_first else intercept


def _in_their_layout(ours: Any) -> tuple[Ints, Ints, Floats]:
    """Return which of the model's support vectors are listed, how many for each class, and their coefficients."""
    model: Model = ours._model
    places = np.arange(len(model.support))
    if not is_classifier(ours):
        return places, model.lengths.repeat(2), model.dual_coef
    count = len(ours.classes_)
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
    """Return a copy. Of a sparse one scikit-learn reads only the stored values, so even the zeros are stored."""
    if not is_sparse:
        return np.array(lines, order="C")
    count, width = lines.shape
    parts = lines.flatten(), np.tile(np.arange(width), count), width * np.arange(count + 1)
    return for_the_user(sp.csr_array(parts, lines.shape))


def _require_their_options(theirs: Any, ours: Any) -> None:
    if (np.diff(ours._tie_ranks) < 0).any() and len(ours.classes_) > 2:
        raise InputError(
            "This model came from a LIBSVM file whose labels are out of order, and it settles a tied vote in that "
            "order. scikit-learn always takes the lowest class. Fit the model again."
        )
    if len(theirs._probA) and "probability" not in theirs.get_params():
        raise InputError(
            "This version of scikit-learn has no SVC with probabilities. Fit with probability=False, and put the "
            "converted model in CalibratedClassifierCV."
        )


def _require_same_scores(theirs: Any, ours: Any) -> None:
    """Refuse a model whose scores are not the sum over its support vectors, which is all that scikit-learn has."""
    model: Model = ours._model
    rows = spread_sample(model.vectors, _COMPARED_ROWS)
    expected = model.evaluate(rows, lambda scores, _: scores, Team(), "cpu", _COMPARING_BYTES)
    found = theirs._decision_function(_their_rows(rows.copy())).reshape(expected.shape)
    unit = 1.0 if is_classifier(ours) else np.abs(expected - model.intercept).max()
    error = np.abs(found - (theirs.intercept_ - model.intercept) - expected)  # less any room for float32
    if not (error <= _MOST_ERROR * np.maximum(np.abs(expected), unit)).all():
        is_euclidean = getattr(ours, "norm", 2) == 2
        cure = "Centre and scale the columns, or lower C." if is_euclidean else "Only the norm 2 gives such a plane."
        raise InputError(
            "scikit-learn scores a row by summing kernel values over the support vectors, and for this model that "
            f"sum is off by up to {error.max():.2g}. {cure}"
        )


# From scikit-learn


def _take_planes(ours: Any, theirs: Any) -> None:
    _with_attributes_of(theirs, ours, _PLANE_ATTRIBUTES)
    shape = np.shape(ours.coef_)
    vars(ours).setdefault("n_features_in_", shape[-1])
    ours.n_iter_ = int(getattr(theirs, "n_iter_", 0))
    ours.duality_gap_ = np.full(1 if len(shape) == 1 else shape[0], np.nan)
    ours.fit_status_ = int(ours.n_iter_ >= ours.max_iter)
    require_sound_planes(vars(ours), is_classifier(ours))


def _take_machines(ours: Any, theirs: Any) -> None:
    """Read what scikit-learn predicts from. An older pickle may lack any other attribute."""
    model = _model_of(theirs)
    _with_attributes_of(theirs, ours, ("classes_", "shape_fit_", *_COLUMN_ATTRIBUTES))
    if isinstance(model.space, Kernel):
        vars(ours).setdefault("shape_fit_", (int(model.support.max(initial=0)) + 1, model.vectors.shape[1]))
    if not is_function(model.space):
        vars(ours).setdefault("n_features_in_", ours.shape_fit_[1])
    ours._set_stored(model, _stored_attributes_of(theirs).__getitem__)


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
    sign = -1.0 if has_classes and len(lengths) == 2 else 1.0  # the private attributes have LIBSVM's own
    dual_coef = sign * dense(theirs._dual_coef_).reshape(sharing.machines.shape[1], len(support))
    intercept = sign * theirs._intercept_
    totals = np.zeros(len(intercept)) if has_classes or is_regressor(theirs) else dual_coef.sum(1)
    coef = linear_planes(space, sharing.by_machine(dual_coef), vectors)
    return Model(space, support, vectors, dual_coef, intercept, *sharing, totals, coef)


def _stored_attributes_of(theirs: Any) -> dict[str, Any]:
    unknown = np.full(len(theirs._intercept_), np.nan)
    no_steps = np.zeros(len(unknown), np.int32) if is_classifier(theirs) else 0
    attributes = {
        "duality_gap_": unknown,
        "_unit_caps": unknown,
        "fit_status_": getattr(theirs, "fit_status_", 0),
        "n_iter_": getattr(theirs, "n_iter_", no_steps),
        "_half_width": float(getattr(theirs, "epsilon", 0.0)),
    }
    if is_classifier(theirs):
        class_count = len(theirs.classes_)
        slopes, offsets = (vars(theirs).get(f"_{name}", vars(theirs).get(f"{name}_", ())) for name in _SIGMOID_PARTS)
        attributes["_sigmoids"] = np.column_stack((slopes, offsets) if len(slopes) else (unknown, unknown))
        attributes["class_weight_"] = getattr(theirs, "class_weight_", np.ones(class_count))
        attributes["_tie_ranks"] = np.arange(class_count)
    return attributes
