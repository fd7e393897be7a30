"""A model's quality from its published attributes alone, in plain float64."""

import itertools

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels


def dual_objective(model, X, parameters):
    """Summed over the pairs of classes; higher is better. For nu, minus the squared hull distances."""
    dual = np.asarray(model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_, np.float64)
    support, ends = np.asarray(model.support_, int), np.r_[0, np.cumsum(model.n_support_)].astype(int)
    total = 0.0
    for i, j in itertools.combinations(range(len(ends) - 1), 2):
        first, second = slice(*ends[i : i + 2]), slice(*ends[j : j + 2])
        weights, rows = np.r_[dual[j - 1, first], dual[i, second]], np.r_[support[first], support[second]]
        square = _squared_length(weights[weights != 0], rows[weights != 0], X, parameters)
        mass = np.abs(weights).sum()
        total += -square / (mass / 2) ** 2 if "nu" in parameters else mass - square / 2
    return total


def machine_objective(model, X, y, parameters):
    """The dual objective of a regression or, with no ``y``, of a one-class model; higher is better."""
    dual, support = np.asarray(model.dual_coef_, np.float64).ravel(), np.asarray(model.support_, int)
    square = _squared_length(dual, support, X, parameters)
    if y is None:
        return -square / 2
    epsilon = 0.0 if "nu" in parameters else parameters.get("epsilon", 0.1)
    return dual @ y[support] - epsilon * np.abs(dual).sum() - square / 2


def _squared_length(weights, rows, X, parameters):
    """Of the weighted sum of these rows' images."""
    variance = X.multiply(X).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    options = {"gamma": 1 / (X.shape[1] * variance), "degree": 3, "coef0": 0} | parameters
    vectors = X[rows].toarray() if sp.issparse(X) and X.shape[1] < 1000 else X[rows]
    square = 0.0
    for start in range(0, len(weights), 1000):
        part = slice(start, start + 1000)
        block = pairwise_kernels(
            vectors[part], vectors, metric=options.get("kernel", "rbf"), filter_params=True, **options
        )
        square += weights[part] @ block @ weights
    return square


def liblinear_objective(coef, intercept, X, y, loss, C=1, norm=2):
    """At epsilon = 0, summed over the planes, with the intercept penalised; lower is better."""
    scores = X @ np.atleast_2d(coef).T + intercept
    if loss == "tube":
        losses = np.abs(y - scores[:, 0])
    else:
        classes = np.unique(y)[-scores.shape[1] :]
        losses = np.maximum(1 - np.where(y[:, None] == classes, scores, -scores), 0) ** (1 + (loss == "squared_hinge"))
    weights = np.append(coef, intercept)
    return (np.abs(weights).sum() if norm == 1 else weights @ weights / 2) + C * losses.sum()


def primal_objective(model, X, y, C):
    """Of a two-class linear model; lower is better."""
    w = np.ravel(model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_)
    margins = np.where(y == model.classes_[1], 1, -1) * (X @ w + model.intercept_[0])
    return w @ w / 2 + C * np.maximum(1 - margins, 0).sum()
