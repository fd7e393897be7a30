"""`from_sklearn`: one of our estimators from a fitted one of scikit-learn's."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from hullgap.errors import InputError
from hullgap.estimators.patching import our_class
from hullgap.estimators.records import description_of, with_fit
from hullgap.storage.scikit_learn import SHARED, fit_of_theirs, their_class, with_shared_parameters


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
    ours = with_shared_parameters(our_class(name)(), vars(model))
    return with_fit(ours, fit_of_theirs(model, description_of(ours)))
