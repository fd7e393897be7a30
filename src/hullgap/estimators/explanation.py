"""`explain`: a model's scores as a sum of named monomials."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Matrix, as_points, centre_of, dense, translated
from hullgap.errors import InputError, require_number
from hullgap.estimators.records import fit_of
from hullgap.estimators.wrappers import Unwrapped, unwrapped
from hullgap.kernels import Gaussian, Kernel, Linear
from hullgap.kernels.dot_product import finite_map
from hullgap.kernels.expansion import TruncatedMap, is_expandable, require_expandable
from hullgap.models.pairs import pairs_of
from hullgap.models.shapley import has_shapley_values
from hullgap.models.terms import blocks_of, coef_of, spreads_of
from hullgap.text import plain

# By default an infinite series is cut at no more than this many monomials, and this degree.
_DEFAULT_MONOMIALS = 5000
_DEFAULT_DEGREE = 8

_MAX_WEIGHTS = 10**8
_PAIRS_SHOWN = 45
_TERMS_SHOWN = 10
_POOR_PAIRS_SHOWN = 3
_MUCH_LEFT_OUT = 0.25  # of a weight vector's length
_FOR_ROWS = "hullgap.explain_rows(model, X)"
_FOR_ROWS_ANYWHERE = f"{_FOR_ROWS}, or hullgap explain MODEL FILE"
_UNRANKED = (
    "The model does not record how its training rows vary, so the terms are not ranked. They come by the size of\n"
    "their weights, which depends on the columns' units. To rank the columns, use {}."
)


class Term(NamedTuple):
    """One weighted monomial. ``importance`` is its standard deviation over its pair's training rows, or NaN."""

    name: str
    weight: float
    importance: float


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Pair ``p`` scores ``intercept[p] + envelope * sum of weights[p] * monomials of (x - center)``.

    The envelope is ``exp(-gamma |x - center|^2)`` for a Gaussian kernel. Other kernels have none, and
    a centre of zero. A positive score means ``classes[p][0]``; a regression or a one-class model has
    one "pair", with no classes. ``left_out`` is, for each pair, the
    share of the weight vector's length that lies above ``degree``; it is 0 if ``exact``.

    A linear machine of many classes has a "pair" for each against the rest, which is None. A plane also has
    ``original_weights`` and an ``original_intercept``, for the columns as they were before any scaling.
    """

    kernel: Kernel
    degree: int
    exact: bool
    classes: list[tuple[Any, ...]]
    weights: Floats
    intercept: Floats
    center: Floats
    left_out: Floats
    _lengths: Floats = field(repr=False)
    _spreads: Floats = field(repr=False)  # like the weights, or one line for all pairs; NaN where unknown
    _columns: list[str] = field(repr=False)
    _has_sampled_spreads: bool = field(default=False, repr=False)
    original_weights: Floats | None = None
    original_intercept: Floats | None = None

    @property
    def names(self) -> list[str]:
        """The name of each column of ``weights``."""
        monomials = self._map.monomials
        return [monomials.name(index, self._columns) for index in range(monomials.count)]

    def terms(self, pair: int = 0, *, top: int | None = None) -> list[Term]:
        """Return one pair's terms, the most important first.

        A model that keeps no record of its training rows has no ranking. Each importance is then NaN, and the
        largest weight comes first.
        """
        require_number("pair", pair, least=0, most=len(self.classes) - 1, whole=True)
        if top is not None:
            require_number("top", top, least=1, whole=True)
        weights, monomials, spreads = self.weights[pair], self._map.monomials, self._spreads_of(pair)
        is_ranked = self._is_ranked(pair)
        return [
            Term(
                monomials.name(index, self._columns),
                float(weights[index]),
                float(abs(weights[index]) * spreads[index]) if is_ranked else math.nan,
            )
            for index in self._order(pair, top)
        ]

    def decision_function(self, X: Any) -> Floats:
        """Return the scores that the terms give: one for each row, or with more classes for each row and pair."""
        X = self._centred(X)
        cut = self._map
        ones = np.ones(cut.monomials.count)
        sums = [cut.monomials.of(X[part], ones) @ self.weights.T for part in blocks_of(X, cut)]
        return self._shaped(np.vstack(sums) * cut.envelope(X)[:, None] + self.intercept)

    def error_bound(self, X: Any) -> Floats:
        """Return how far the model's own scores can be from those, apart from rounding."""
        return self._shaped(np.outer(np.sqrt(self._map.tail(self._centred(X))), self.left_out * self._lengths))

    def __repr__(self) -> str:
        return explanation_text(self)

    @property
    def _map(self) -> TruncatedMap:
        return TruncatedMap(self.kernel, len(self.center), self.degree)

    def _order(self, pair: int, top: int | None) -> list[int]:
        """Return the places of a pair's first terms."""
        used = np.flatnonzero(self.weights[pair])
        sizes = np.abs(self.weights[pair, used]) * (self._spreads_of(pair)[used] if self._is_ranked(pair) else 1.0)
        return list(used[np.argsort(-sizes, kind="stable")][:top].tolist())

    def _spreads_of(self, pair: int) -> Floats:
        return np.asarray(np.broadcast_to(self._spreads, self.weights.shape)[pair])

    def _is_ranked(self, pair: int) -> bool:
        return not np.isnan(self._spreads_of(pair)[self.weights[pair] != 0]).any()

    def _centred(self, X: Any) -> Matrix:
        """Return a user's rows, checked and moved to the centre."""
        X = as_points(X, "X")
        if X.shape[1] != len(self.center):
            raise InputError(f"X has {X.shape[1]} columns, but the model takes {len(self.center)}.")
        self.kernel._check_domain(X)
        return translated(X, self.center)

    def _shaped(self, values: Floats) -> Floats:
        """Return values for each row and pair, without the second axis if there is one pair."""
        return values[:, 0] if len(self.classes) == 1 else values


def explanation_text(explanation: Explanation, top: int = _TERMS_SHOWN, for_rows: str = _FOR_ROWS) -> str:
    """Return the explanation as text, with each pair's ``top`` terms. ``for_rows`` says how to get contributions."""
    lines, shown = [], min(len(explanation.classes), _PAIRS_SHOWN)
    if (left_out := explanation.left_out.max()) > _MUCH_LEFT_OUT:
        shown = min(shown, _POOR_PAIRS_SHOWN)
        lines += [
            f"These terms leave out {'up to ' * (len(explanation.classes) > 1)}{left_out:.0%} of the model, so they "
            "may mislead."
        ]
        lines += [f"For exact contributions, use {for_rows}."] * has_shapley_values(explanation.kernel) + [""]
    extent = "exact" if explanation.exact else f"cut after degree {explanation.degree}"
    lines.append(f"{explanation.kernel!r}: {explanation.weights.shape[1]:,} monomials, {extent}")
    if isinstance(explanation.kernel, Gaussian):
        lines.append("The monomials are of x - center, and their sum is multiplied by exp(-gamma |x - center|^2).")
    if not all(map(explanation._is_ranked, range(shown))):
        lines.append(_UNRANKED.format(for_rows))
    elif explanation._has_sampled_spreads:
        lines.append("Importance is estimated from a sample of the training rows, so close terms may change places.")
    if explanation.exact and explanation.degree == 1 and explanation.original_weights is None:
        lines.append(
            "There are no unscaled weights, since a step does more than fill, encode, select and scale columns."
        )
    for pair in range(shown):
        lines += ["", *_pair_lines(explanation, pair, top)]
    if len(explanation.classes) > shown:
        lines += ["", f"{len(explanation.classes) - shown:,} more pairs are not shown."]
    return "\n".join(lines)


def _pair_lines(explanation: Explanation, pair: int, top: int) -> list[str]:
    is_ranked, order = explanation._is_ranked(pair), explanation._order(pair, top)
    terms = explanation.terms(pair, top=top)
    table = [
        ["weight", *(f"{term.weight:+.4g}" for term in terms), f"{explanation.intercept[pair]:+.4g}"],
        ["importance", *(f"{term.importance:.3g}" if is_ranked else "unknown" for term in terms), ""],
    ]
    weights, intercept = explanation.original_weights, explanation.original_intercept
    is_unscaled = np.array_equal(weights, explanation.weights) and np.array_equal(intercept, explanation.intercept)  # type: ignore[arg-type]
    if weights is not None and intercept is not None and not is_unscaled:
        table.append(["unscaled", *(f"{each:+.4g}" for each in (*weights[pair, order], intercept[pair]))])
    names = ["term", *(plain(term.name) for term in terms), "(intercept)"]
    lines = ["".join(f"{cell:>12}" for cell in cells) + f"  {name}" for name, *cells in zip(names, *table, strict=True)]
    if classes := explanation.classes[pair]:
        lines.insert(
            0, f"{plain(classes[0])} (+) against {'the rest' if classes[1] is None else plain(classes[1])} (-)"
        )
    if (hidden := np.count_nonzero(explanation.weights[pair]) - top) > 0:
        lines.append(f"{hidden:,} {'less important terms' if is_ranked else 'terms of smaller weight'} are not shown.")
    if not explanation.exact:
        lines.append(f"Higher degrees hold {explanation.left_out[pair]:.1%} of the weight vector's length.")
    return lines


def explain(model: Any, *, max_degree: int | None = None, feature_names: Any = None) -> Explanation:
    """Read a linear, polynomial, series or Gaussian model as ranked, named monomial weights.

    The monomials are of the columns that the estimator itself sees, after any scaling. A term's importance is its
    standard deviation over the training rows. It is NaN for a model that does not record how those vary, such as one
    from LIBSVM or scikit-learn.

    Parameters
    ----------
    model : estimator
        A fitted kernel machine or linear machine. It may be inside a pipeline or a search, or be a saved one.
    max_degree : int or None
        Where to cut the kernel's series. By default a polynomial is kept whole, and any other is cut where it has a few
        thousand terms at most.
    feature_names : list or None
        Of the columns. By default those that the model knows.

    Returns
    -------
    Explanation
        Print it, or read ``terms(pair, top)``. It has the monomials' ``names`` and ``weights``, the ``intercept``, and
        its own ``decision_function``. A plane has ``original_weights`` and an ``original_intercept`` too, in the units
        before any scaling. Unless it is ``exact``, ``left_out`` and ``error_bound(X)`` say how far that can
        be from the model's.

    Examples
    --------
    >>> import numpy as np
    >>> import hullgap
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> model = hullgap.SVC(kernel=hullgap.kernels.Polynomial(2)).fit(X, X[:, 0] * X[:, 1] > 0)
    >>> hullgap.explain(model, feature_names=["age", "dose"]).terms(top=1)[0].name
    'age dose'
    """
    inside = unwrapped(model)
    columns = _column_names(inside.estimator, inside.names if feature_names is None else feature_names)
    if max_degree is not None:
        require_number("max_degree", max_degree, least=1, whole=True)
    if fit_of(inside.estimator).model is None:
        explanation = _of_planes(inside.estimator, columns)
    else:
        explanation = _of_kernel_machine(inside.estimator, columns, max_degree)
    return _with_original_units(explanation, inside)


def _of_planes(estimator: Any, columns: list[str]) -> Explanation:
    """Return the explanation of a linear machine, which has a plane for each class against the rest."""
    fit = fit_of(estimator)
    coef = np.atleast_2d(dense(fit.coef))
    classes: list[tuple[Any, ...]] = [()]
    if fit.classes is not None:
        names = np.asarray(fit.classes).tolist()
        classes = [tuple(names[::-1])] if len(coef) == 1 else [(name, None) for name in names]
    zeros = np.zeros(len(coef))
    weights, centre = np.column_stack([zeros, coef]), np.zeros(len(columns))
    spreads = np.full(weights.shape[1], np.nan)
    return Explanation(
        Linear(), 1, True, classes, weights, zeros + fit.intercept, centre, zeros, zeros, spreads, columns
    )


def _with_original_units(explanation: Explanation, inside: Unwrapped) -> Explanation:
    """Add the planes of a linear model on the user's own columns and target, if those were only scaled."""
    if not (explanation.exact and explanation.degree == 1 and (units := inside.units)):
        return explanation
    weights = inside.target.spread * explanation.weights[:, 1:] / units.spread
    intercept = (
        inside.target.centre + inside.target.spread * explanation.intercept - (weights * units.centre).sum(axis=1)
    )
    return replace(
        explanation, original_weights=np.column_stack([np.zeros(len(weights)), weights]), original_intercept=intercept
    )


def _of_kernel_machine(estimator: Any, columns: list[str], max_degree: int | None) -> Explanation:
    fit = fit_of(estimator)
    fitted = fit.kernel_model
    kernel = fitted.space
    if not is_expandable(kernel) and has_shapley_values(kernel):
        raise InputError(f"{kernel!r} has no map into monomials. Explain its rows instead: {_FOR_ROWS_ANYWHERE}.")
    require_expandable(kernel)
    assert isinstance(kernel, Kernel)
    is_gaussian = isinstance(kernel, Gaussian)
    width = len(columns)
    finite = finite_map(kernel, width)
    highest_degree = finite.degree if finite else None
    cut = TruncatedMap(kernel, width, _degree(width, max_degree, highest_degree))
    if cut.monomials.count * fitted.machine_count > _MAX_WEIGHTS:
        raise InputError(
            f"{fitted.machine_count:,} pairs of {cut.monomials.count:,} monomials are too many. Lower max_degree."
        )

    centre = centre_of(fitted.vectors) if is_gaussian and len(fitted.support) else np.zeros(width)
    coef = coef_of(fitted, cut, centre)
    is_exact = cut.degree == highest_degree
    kept_squares = np.square(coef).sum(axis=1)
    whole_squares = kept_squares
    if not is_exact:
        whole_squares = np.array([estimator.as_function(pair).norm ** 2 for pair in range(len(coef))])
    lost_squares = np.maximum(whole_squares - kept_squares, 0)
    left_out = np.sqrt(np.divide(lost_squares, whole_squares, out=np.zeros(len(coef)), where=whole_squares > 0))

    weights = coef * cut.scales
    intercept = fitted.intercept
    if not is_gaussian:  # without an envelope, the constant monomial is part of the intercept
        intercept = intercept + weights[:, 0]
        weights[:, 0] = 0.0
    classes: list[tuple[Any, ...]] = [()]
    sides = np.zeros((1, 1), np.int64)
    if hasattr(estimator, "classes_"):
        sides = pairs_of(len(estimator.classes_)).sides
        classes = [tuple(pair) for pair in estimator.classes_[sides].tolist()]
    background, lengths = fit.background, np.sqrt(whole_squares)
    spreads = spreads_of(fitted, background, cut, centre, sides)
    is_sampled = background is not None and background.is_estimate(fitted)
    return Explanation(
        kernel,
        cut.degree,
        is_exact,
        classes,
        weights,
        intercept,
        centre,
        left_out,
        lengths,
        spreads,
        columns,
        is_sampled,
    )


def _column_names(estimator: Any, names: Any) -> list[str]:
    """Return the given names of the estimator's columns as text, or numbered ones if there are none."""
    width = getattr(estimator, "n_features_in_", None) or np.shape(estimator.coef_)[-1]
    if names is None:
        first = fit_of(estimator).index_base or 0
        return [f"x{index + first}" for index in range(width)]
    columns = [str(name) for name in names]
    if len(columns) != width:
        raise InputError(f"feature_names has {len(columns)} names, but the model has {width} columns.")
    return columns


def _degree(width: int, wanted: int | None, highest: int | None) -> int:
    """Return the degree after which to cut a series, whose ``highest`` is None if it is infinite."""
    if wanted is not None:
        return min(wanted, highest) if highest is not None else wanted
    if highest is not None:
        return highest
    affordable = (n for n in range(_DEFAULT_DEGREE, 1, -1) if math.comb(width + n, n) <= _DEFAULT_MONOMIALS)
    return next(affordable, 1)
