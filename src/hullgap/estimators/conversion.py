"""Fitted models to and from scikit-learn's. This is the one file that knows its private attributes."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from hullgap.arrays import Floats, Ints, Matrix, as_matrix, dense
from hullgap.errors import InputError
from hullgap.estimators.patching import SHARED, our_class, their_class
from hullgap.estimators.sparse_interface import for_the_user
from hullgap.kernels import Gaussian, Kernel, Linear, Polynomial, Sigmoid
from hullgap.kernels.naming import kernel_named
from hullgap.matrices.typical import spread_sample
from hullgap.models.landmarks import is_on_landmarks
from hullgap.models.model import Model, Sharing
from hullgap.models.pairs import is_pairwise, pairs_of, pairwise_sharing
from hullgap.models.planes import linear_planes
from hullgap.models.spaces import PRECOMPUTED, is_function, is_precomputed, take
from hullgap.native.threads import Team

_KERNEL_NAMES: dict[type, str] = {Linear: "linear", Polynomial: "poly", Gaussian: "rbf", Sigmoid: "sigmoid"}
_COLUMN_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
_PLANE_ATTRIBUTES = ("coef_", "intercept_", "classes_", "n_iter_", *_COLUMN_ATTRIBUTES)
_TRAINING_ROWS = "_BaseLibSVM__Xfit"  # which a kernel function is given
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

    model: Model = ours._model
    theirs.set_params(**_kernel_parameters(ours))
    _give_machines(theirs, ours)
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
    if name.startswith("Linear"):
        ours.duality_gap_ = np.full(1 if np.ndim(model.coef_) == 1 else model.coef_.shape[0], np.nan)
        ours.fit_status_ = int(model.n_iter_ >= model.max_iter)
        return _with_attributes_of(model, ours, _PLANE_ATTRIBUTES)
    _with_attributes_of(model, ours, ("classes_", "shape_fit_", *_COLUMN_ATTRIBUTES))
    ours._set_stored(_model_of(model), _stored_attributes_of(model).__getitem__)
    return ours


def _with_parameters_of(source: Any, target: Any) -> Any:
    """Give the target the parameters that both have. Each library says "no probabilities" by its own default."""
    shared = target.get_params(deep=False).keys() & source.get_params(deep=False).keys()
    parameters = {name: getattr(source, name) for name in shared}
    if parameters.get("probability") in (False, "deprecated"):
        del parameters["probability"]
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


def _give_machines(theirs: Any, ours: Any) -> None:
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
    theirs.intercept_, theirs._intercept_ = model.intercept.copy(), sign * model.intercept
    theirs.fit_status_, theirs.n_iter_ = ours.fit_status_, clone(ours.n_iter_, safe=False)
    theirs._num_iter = np.array(ours.n_iter_, np.int32, ndmin=1)
    theirs._probA, theirs._probB = (np.array(getattr(ours, name, ()), np.float64) for name in ("probA_", "probB_"))
    theirs._effective_probability = bool(len(theirs._probA))
    if is_classifier(ours):
        _require_their_options(theirs, ours)
        _with_attributes_of(ours, theirs, ("classes_", "class_weight_"))
    elif not is_regressor(ours):
        theirs.offset_ = ours.offset_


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
    error = np.abs(found - expected)
    if not (error <= _MOST_ERROR * np.maximum(np.abs(expected), unit)).all():
        is_euclidean = getattr(ours, "norm", 2) == 2
        cure = "Centre and scale the columns, or lower C." if is_euclidean else "Only the norm 2 gives such a plane."
        raise InputError(
            "scikit-learn scores a row by summing kernel values over the support vectors, and for this model that "
            f"sum is off by up to {error.max():.2g}. {cure}"
        )


# From scikit-learn


def _model_of(theirs: Any) -> Model:
    support = theirs.support_.astype(np.int64)
    space, vectors = theirs.kernel, None
    if is_function(space):
        vectors = take(getattr(theirs, _TRAINING_ROWS), support)
    elif is_precomputed(space):
        space = PRECOMPUTED
    else:
        space = kernel_named(space, None, None, theirs._gamma, theirs.degree, theirs.coef0)
        vectors = as_matrix(theirs.support_vectors_.copy())
    lengths = theirs.n_support_.astype(np.int64)
    sharing = pairwise_sharing(lengths) if is_classifier(theirs) else Sharing.of_one(len(support))
    dual_coef = np.array(dense(theirs.dual_coef_)).reshape(sharing.machines.shape[1], len(support))
    totals = np.zeros(len(theirs.intercept_)) if is_classifier(theirs) or is_regressor(theirs) else dual_coef.sum(1)
    coef = linear_planes(space, sharing.by_machine(dual_coef), vectors)
    return Model(space, support, vectors, dual_coef, theirs.intercept_.copy(), *sharing, totals, coef)


def _stored_attributes_of(theirs: Any) -> dict[str, Any]:
    unknown = np.full(len(theirs.intercept_), np.nan)
    attributes = {"duality_gap_": unknown, "_unit_caps": unknown, "fit_status_": theirs.fit_status_}
    attributes |= {"n_iter_": theirs.n_iter_, "_half_width": float(theirs.epsilon)}
    if is_classifier(theirs):
        sigmoids = (theirs._probA, theirs._probB) if len(getattr(theirs, "_probA", ())) else (unknown, unknown)
        attributes |= {"class_weight_": theirs.class_weight_, "_sigmoids": np.column_stack(sigmoids)}
        attributes["_tie_ranks"] = np.arange(len(theirs.classes_))
    return attributes
