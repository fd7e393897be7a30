"""A model's quality from its published attributes alone, in plain float64."""

import itertools

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels


def dual_objective(model, X, parameters):
    """Summed over the pairs of classes; higher is better. For nu, minus the squared hull distances."""
    dual = np.asarray(model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_, np.float64)
    support, ends = np.asarray(model.support_, int), np.r_[0, np.cumsum(model.n_support_)].astype(int)
    variance = X.multiply(X).mean() - X.mean() ** 2 if sp.issparse(X) else X.var()
    options = {"gamma": 1 / (X.shape[1] * variance), "degree": 3, "coef0": 0} | parameters
    total = 0.0
    for i, j in itertools.combinations(range(len(ends) - 1), 2):
        first, second = slice(*ends[i : i + 2]), slice(*ends[j : j + 2])
        weights, rows = np.r_[dual[j - 1, first], dual[i, second]], np.r_[support[first], support[second]]
        weights, vectors = weights[weights != 0], X[rows[weights != 0]]
        vectors = vectors.toarray() if sp.issparse(vectors) and X.shape[1] < 1000 else vectors
        square = 0.0
        for start in range(0, len(weights), 1000):
            part = slice(start, start + 1000)
            block = pairwise_kernels(
                vectors[part], vectors, metric=options.get("kernel", "rbf"), filter_params=True, **options
            )
            square += weights[part] @ block @ weights
        mass = np.abs(weights).sum()
        total += -square / (mass / 2) ** 2 if "nu" in options else mass - square / 2
    return total


def primal_objective(model, X, y, C):
    """Of a two-class linear model; lower is better."""
    w = np.ravel(model.coef_.toarray() if sp.issparse(model.coef_) else model.coef_)
    margins = np.where(y == model.classes_[1], 1, -1) * (X @ w + model.intercept_[0])
    return w @ w / 2 + C * np.maximum(1 - margins, 0).sum()
