"""`explain`: a model's scores as a sum of named monomials."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Matrix, as_points, centre_of, dense, slices, translated
from hullgap.errors import InputError, require_number
from hullgap.estimators.base import PairwiseClassifier
from hullgap.estimators.pairs import pairs_of
from hullgap.kernels import Gaussian, Kernel
from hullgap.kernels.dot_product import finite_map
from hullgap.kernels.expansion import TruncatedMap, require_expandable
from hullgap.text import plain

_DEFAULT_MONOMIALS, _DEFAULT_DEGREE = 5000, 8  # what an infinite series is cut to
_ENTRIES_AT_ONCE = 2**20
_MAX_WEIGHTS = 10**8
_PAIRS_SHOWN = 45


class Term(NamedTuple):
    """``importance`` is the standard deviation of the term over the support vectors."""

    name: str
    weight: float
    importance: float


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Pair ``p`` scores ``intercept[p] + envelope * sum of weights[p] * monomials of (x - center)``.

    The envelope is ``exp(-gamma |x - center|^2)`` for a Gaussian kernel. Other kernels have none, and
    a centre of zero. A positive score means ``classes[p][0]``. ``left_out`` is, for each pair, the
    share of the weight vector's length that lies above ``degree``; it is 0 if ``exact``.
    """

    kernel: Kernel
    degree: int
    exact: bool
    classes: list[tuple[Any, Any]]
    weights: Floats
    intercept: Floats
    center: Floats
    left_out: Floats
    _lengths: Floats = field(repr=False)
    _spreads: Floats = field(repr=False)
    _columns: list[str] = field(repr=False)

    @property
    def names(self) -> list[str]:
        """One for each column of ``weights``."""
        monomials = self._map.monomials
        return [monomials.name(index, self._columns) for index in range(monomials.count)]

    def terms(self, pair: int = 0, *, top: int | None = None) -> list[Term]:
        """One pair's terms, the most important first."""
        require_number("pair", pair, least=0, most=len(self.classes) - 1, whole=True)
        if top is not None:
            require_number("top", top, least=1, whole=True)
        weights, monomials = self.weights[pair], self._map.monomials
        importance, used = np.abs(weights) * self._spreads, np.flatnonzero(weights)
        order = used[np.argsort(-importance[used], kind="stable")][:top].tolist()
        return [
            Term(monomials.name(index, self._columns), float(weights[index]), float(importance[index]))
            for index in order
        ]

    def decision_function(self, X: Any) -> Floats:
        """The scores that the terms give: one for each row, or with more classes one for each row and pair."""
        X, cut = self._centred(X), self._map
        ones = np.ones(cut.monomials.count)
        sums = [cut.monomials.of(X[part], ones) @ self.weights.T for part in _blocks(X, cut)]
        return self._shaped(np.vstack(sums) * cut.envelope(X)[:, None] + self.intercept)

    def error_bound(self, X: Any) -> Floats:
        """How far the model's own scores can be from those, apart from rounding."""
        return self._shaped(np.outer(np.sqrt(self._map.tail(self._centred(X))), self.left_out * self._lengths))

    def __repr__(self) -> str:
        return explanation_text(self)

    @property
    def _map(self) -> TruncatedMap:
        return TruncatedMap(self.kernel, len(self.center), self.degree)

    def _centred(self, X: Any) -> Matrix:
        X = as_points(X, "X")
        if X.shape[1] != len(self.center):
            raise InputError(f"X has {X.shape[1]} columns, but the model takes {len(self.center)}.")
        self.kernel._check_domain(X)
        return translated(X, self.center)

    def _shaped(self, values: Floats) -> Floats:
        return values[:, 0] if len(self.classes) == 1 else values


def explanation_text(explanation: Explanation, top: int = 10) -> str:
    extent = "exact" if explanation.exact else f"cut after degree {explanation.degree}"
    lines = [f"{explanation.kernel!r}: {explanation.weights.shape[1]:,} monomials, {extent}"]
    if isinstance(explanation.kernel, Gaussian):
        lines.append("The monomials are of x - center, and their sum is multiplied by exp(-gamma |x - center|^2).")
    for pair, (positive, negative) in enumerate(explanation.classes[:_PAIRS_SHOWN]):
        lines += ["", f"{plain(positive)} (+) against {plain(negative)} (-)", f"{'weight':>12}{'importance':>12}  term"]
        lines += [
            f"{term.weight:>+12.4g}{term.importance:>12.3g}  {plain(term.name)}"
            for term in explanation.terms(pair, top=top)
        ]
        lines.append(f"{explanation.intercept[pair]:>+12.4g}{'':>12}  (intercept)")
        if (hidden := int((explanation.weights[pair] != 0).sum()) - top) > 0:
            lines.append(f"{hidden:,} less important terms are not shown.")
        if not explanation.exact:
            lines.append(f"Higher degrees hold {explanation.left_out[pair]:.1%} of the weight vector's length.")
    if len(explanation.classes) > _PAIRS_SHOWN:
        lines += ["", f"{len(explanation.classes) - _PAIRS_SHOWN:,} more pairs are not shown."]
    return "\n".join(lines)


def unwrapped(model: Any) -> tuple[Any, Any]:
    """The classifier inside a pipeline, a search or a loaded model, and its columns' names if known."""
    names = None
    while not isinstance(model, PairwiseClassifier):
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "layout"):
            names, model = model.get_feature_names_out(), model.estimator_
        elif hasattr(model, "steps"):
            has_names = len(model) > 1 and all(hasattr(step, "get_feature_names_out") for _, step in model.steps[:-1])
            names, model = model[:-1].get_feature_names_out() if has_names else names, model[-1]
        else:
            raise InputError(f"This takes a fitted classifier of hullgap's, not {type(model).__name__}.")
    return model, getattr(model, "feature_names_in_", None) if names is None else names


def explain(model: Any, *, max_degree: int | None = None, feature_names: Any = None) -> Explanation:
    """Read a linear, polynomial, series or Gaussian model as ranked, named monomial weights.

    The monomials are of the columns that the classifier itself sees, after any scaling.
    """
    model, names = unwrapped(model)
    scorer, kernel = model._fitted(), model._fitted().space
    require_expandable(kernel)
    width, names = model.n_features_in_, names if feature_names is None else feature_names
    first = getattr(model, "_index_base", 0)
    columns = [f"x{index + first}" for index in range(width)] if names is None else [str(name) for name in names]
    if len(columns) != width:
        raise InputError(f"feature_names has {len(columns)} names, but the model has {width} columns.")
    finite = finite_map(kernel, width)
    cut = TruncatedMap(kernel, width, _degree(width, max_degree, finite.degree if finite else None))
    if cut.monomials.count * len(scorer.intercept) > _MAX_WEIGHTS:
        raise InputError(
            f"{len(scorer.intercept):,} pairs of {cut.monomials.count:,} monomials are too many. Lower max_degree."
        )
    centre = centre_of(scorer.vectors) if isinstance(kernel, Gaussian) and len(scorer.support) else np.zeros(width)
    weights, spreads = _feature_weights(cut, translated(scorer.vectors, centre), scorer.pair_weights)
    if scorer.weights is not None:  # the model's own are more accurate than a sum over its support vectors
        own = dense(scorer.weights)
        weights = (np.column_stack([np.zeros(len(own)), own]) if own.shape[1] == width else own)[:, : weights.shape[1]]
    exact = finite is not None and finite.degree == cut.degree
    if not isinstance(kernel, Gaussian) and scorer.weights is None:
        weights[:, 0] = 0.0  # the coefficients sum to zero
    kept = np.square(weights).sum(axis=1)
    whole = kept if exact else np.array([model.as_function(pair).norm ** 2 for pair in range(len(kept))])
    left_out = np.sqrt(np.divide(np.maximum(whole - kept, 0), whole, out=np.zeros(len(kept)), where=whole > 0))
    weights, intercept = weights * cut.scales, scorer.intercept
    if not isinstance(kernel, Gaussian):
        intercept, weights[:, 0] = intercept + weights[:, 0], 0.0
    classes = [tuple(model.classes_[sides].tolist()) for sides in pairs_of(len(model.classes_)).sides]
    return Explanation(
        kernel, cut.degree, exact, classes, weights, intercept, centre, left_out, np.sqrt(whole), spreads, columns
    )


def _degree(width: int, wanted: int | None, highest: int | None) -> int:
    if wanted is not None:
        require_number("max_degree", wanted, least=1, whole=True)
        return wanted if highest is None else min(wanted, highest)
    affordable = (n for n in range(_DEFAULT_DEGREE, 1, -1) if math.comb(width + n, n) <= _DEFAULT_MONOMIALS)
    return next(affordable, 1) if highest is None else highest


def _blocks(X: Matrix, cut: TruncatedMap) -> list[slice]:
    filled = int(np.diff(X.indptr).max(initial=0)) if sp.issparse(X) else cut.width
    return slices(X.shape[0], _ENTRIES_AT_ONCE // math.comb(filled + cut.degree, cut.degree))


def _feature_weights(cut: TruncatedMap, vectors: Matrix, coefficients: Matrix) -> tuple[Floats, Floats]:
    """The weight vectors, and each monomial's standard deviation, from a block of rows at a time."""
    count, ones = cut.monomials.count, np.ones(cut.monomials.count)
    weights, sums, squares = np.zeros((coefficients.shape[0], count)), np.zeros(count), np.zeros(count)
    for part in _blocks(vectors, cut):
        values = sp.diags_array(cut.envelope(vectors[part])) @ cut.monomials.of(vectors[part], ones)
        weights += dense(coefficients[:, part] @ values)
        sums, squares = sums + values.sum(axis=0), squares + (values * values).sum(axis=0)
    rows = max(vectors.shape[0], 1)
    return weights * cut.scales, np.sqrt(np.maximum(squares / rows - (sums / rows) ** 2, 0))
