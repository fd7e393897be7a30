"""`HullClassifier`: the widest slab between two classes, in any norm (G3.ex2, G4.ex2)."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import Floats, Ints, Matrix, dense
from hullgap.docstrings import documented
from hullgap.errors import OptionError, require_choice, require_number
from hullgap.estimators import outcomes
from hullgap.estimators.base import StoredShapes, same_kind
from hullgap.estimators.labelled import Labelled, checked_data
from hullgap.estimators.options import fitting
from hullgap.estimators.pairwise import PairwiseClassifier, shared_out
from hullgap.estimators.posing import Machines, Margin
from hullgap.estimators.spaces import check_kernel_options, space_of
from hullgap.exports import exported_from
from hullgap.geometry.norms import Norm
from hullgap.geometry.reduced import level
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.given import FunctionKernel
from hullgap.models.bare_planes import is_bare
from hullgap.models.pairs import boundary_distances, pairs_of, pairwise_model
from hullgap.models.planes import row_norms
from hullgap.models.spaces import Space, is_precomputed, take
from hullgap.proofs.brackets import HullPair
from hullgap.results import Status
from hullgap.separability.critical import find_critical_nu
from hullgap.separability.distance import settings_for
from hullgap.separability.nearest import (
    Gap,
    checked_space,
    has_few_features,
    hull_gap,
    in_features,
    largest_nu,
    reduced,
    support_levels,
)
from hullgap.solvers.settings import Settings
from hullgap.solvers.sharing import solve_in_turns

_ABOVE_CRITICAL = (0.05, 0.15, 0.4, 1.0)  # shares of the way from the critical nu to the largest


class _Slab(NamedTuple):
    """The hulls of one pair of classes, reduced by ``nu``, and the gap that was found between them."""

    hulls: HullPair
    gap: Gap
    nu: float


@exported_from("hullgap")
@documented
class HullClassifier(PairwiseClassifier):
    """The plane with the widest margin in the chosen norm, between full or reduced hulls.

    Parameters
    ----------
    norm : float or Norm
        What the margin is measured in: p from 1 to infinity, or a weighted norm. Infinity gives a sparse ``coef_``.
    nu : float or None
        How far the hulls are reduced, as in `NuSVC`. None takes the hard margin where there is one, and otherwise a nu
        a little above the critical one.
    kernel : str, Kernel or callable
        As in `SVC`. Any but the linear one needs norm 2, and must be definite. It cannot be precomputed.
    threshold : "bisector" or "kkt"
        Halfway between the nearest points, or where `NuSVC` puts it (R3).
    degree, gamma, coef0, class_weight
    tol : float
        The relative width of the bracket on each distance.
    max_time, n_threads

    Attributes
    ----------
    margin_ : array
        For each pair of classes, half the distance between their hulls.
    nu_ : array
        The nu that was used; 0 for a hard margin.
    duality_gap_ : array
        The relative width of the bracket on that distance.
    nearest_points_ : array of shape (pairs, 2, columns)
        Of the pair's positive class, then its negative one. Only for the linear kernel.
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, fit_status_
    n_iter_, n_features_in_

    Examples
    --------
    >>> import hullgap
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = hullgap.HullClassifier(norm=float("inf")).fit(X[y < 2], y[y < 2])
    >>> model.margin_.round(2).tolist()
    [0.55]
    """

    def __init__(
        self,
        *,
        norm: Any = 2,
        nu: float | None = None,
        kernel: Any = "linear",
        threshold: str = "bisector",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        class_weight: Any = None,
        tol: float = 1e-5,
        max_time: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.norm = norm
        self.nu = nu
        self.kernel = kernel
        self.threshold = threshold
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.class_weight = class_weight
        self.tol = tol
        self.max_time = max_time
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row."""
        with fitting(self) as settings:
            data = checked_data(self, X, y, sample_weight, self.class_weight)
            if self.nu is not None:
                outcomes.require_feasible(self.nu, data)
            space = space_of(self, data.full_rows, data.merged.weights)
            self._fit(data, space, settings)
        return self

    @same_kind
    def boundary_distance(self, X: Any) -> Floats:
        """Return, for each row, the least change, in the model's norm, that could flip its prediction.

        It is exact for two classes. For more, it is the distance to the nearest plane whose vote could
        change the winner, so no smaller change flips the prediction.
        """
        model = self._fitted_model()
        if not isinstance(model.space, Linear):
            raise AttributeError("boundary_distance needs coef_, which is only available when using a linear kernel")
        coef_norms = row_norms(model.coef, Norm(self.norm).dual)
        return self._from_scores(X, lambda scores: boundary_distances(scores, coef_norms, len(self.classes_)))

    @property
    def nearest_points_(self) -> Floats:
        """The nearest points of each pair's two hulls."""
        model = self._fitted_model()
        if not isinstance(model.space, Linear):
            raise AttributeError("nearest_points_ is only available when using a linear kernel")
        if is_bare(model):
            raise AttributeError("nearest_points_ needs the support vectors, which hullgap train does not keep")
        dual_coef = dense(model.dual_coef_by_machine)
        sides = np.maximum(dual_coef, 0), np.maximum(-dual_coef, 0)
        return np.stack([(side / side.sum(axis=1, keepdims=True)) @ model.vectors for side in sides], axis=1)

    def _settings(self) -> Settings:
        """Return the solver's settings, after checking every parameter. The clock of ``max_time`` starts here."""
        Norm(self.norm)
        check_kernel_options(self.kernel, self.gamma, self.degree, self.coef0)
        if is_precomputed(self.kernel):
            raise OptionError("HullClassifier needs the kernel's formula, or a function. For a table, use NuSVC.")
        if self.nu is not None:
            require_number("nu", self.nu, above=0, most=1)
        require_choice("threshold", self.threshold, ("bisector", "kkt"))
        require_number("tol", self.tol, above=0)
        return settings_for(self.max_time, self.n_threads)

    def _stored_shapes(self) -> StoredShapes:
        per_pair = float, (self._model.machine_count,)
        return super()._stored_shapes() | {"margin_": per_pair, "nu_": per_pair}

    def _fitted_margin(self) -> Margin:
        return Margin(nu=self.nu_)

    def _fit(self, data: Labelled, space: Space, settings: Settings) -> None:
        """Find the widest slab of every pair, and keep the model."""
        X, kernel = _rows_and_kernel(data, space)
        norm = checked_space(self.norm, kernel, X if data.columns is None else data.full_rows)[0]
        norm = norm._on_columns(None if data.columns is None else data.columns.kept)
        pairs = pairs_of(len(data.classes))
        labels = data.merged_labels
        points = HullPair.full(X, labels > 0)
        solved_in = kernel
        if not (isinstance(kernel, Linear) or data.is_narrowed) and has_few_features(kernel, X):
            points = in_features(points, kernel)
            solved_in = Linear()
        has_coef = isinstance(solved_in, Linear)
        as_row = sp.csr_array if data.is_narrowed else np.asarray
        coef_rows = [as_row(np.zeros((1, points.X.shape[1])))] * len(pairs.sides)
        machines = Machines.empty(len(data.classes), len(labels))
        self.margin_ = np.zeros(len(pairs.sides))
        self.nu_ = np.zeros(len(pairs.sides))

        def solve(pair: int, own_settings: Settings) -> Status:
            first, second = pairs.sides[pair]
            rows = np.flatnonzero((labels == first) | (labels == second))
            hulls = replace(HullPair.full(points.X[rows], labels[rows] == first), slack=points.slack)
            slab = self._widest(hulls, data.sample_weight[rows], solved_in, norm, own_settings)
            if slab.gap.status == Status.OUT_OF_TIME and machines.statuses[pair]:  # the first attempt stands
                return slab.gap.status
            scale = self._record(machines, pair, slab, data, rows)
            if slab.gap.status == Status.HULLS_MEET:
                self._without_margin(data, machines, pair, space, settings)
            elif has_coef and slab.gap.w is not None:
                coef_rows[pair] = as_row(slab.gap.w[None] * scale)
            return slab.gap.status

        solve_in_turns(solve, dict.fromkeys(range(len(pairs.sides)), 1.0), settings)
        coef = _stacked(coef_rows, data) if has_coef else None
        support, lengths, dual_coef = shared_out(data, machines)
        model = pairwise_model(space, support, lengths, take(data.X, support), dual_coef, machines.intercept, coef)
        self._set_fitted(data, model, machines)
        self.fit_status_ = int(outcomes.warn_if_unfinished(data, machines, self.tol) or not self.margin_.all())

    def _widest(self, full: HullPair, sample_weight: Floats, kernel: Kernel, norm: Norm, settings: Settings) -> _Slab:
        """Return one pair's slab: at the given nu, or else at the first of a few that parts the hulls."""
        X, positive = full.X, full.positive

        def attempt(nu: float) -> _Slab:
            hulls = replace(reduced(X, positive, sample_weight, nu), slack=full.slack)
            return _Slab(hulls, hull_gap(hulls, kernel, norm, self.tol, settings), nu)

        largest = largest_nu(positive, sample_weight)
        slab = attempt(min(self.nu or 0.0, largest))
        if self.nu is None and not slab.gap.bracket.lower and not settings.limit_reached(0):
            result = find_critical_nu(X, positive, sample_weight, kernel, settings, True)
            critical = result.value if result else 0.0
            for share in _ABOVE_CRITICAL:
                if not slab.gap.bracket.lower:
                    slab = attempt(critical + share * (largest - critical))
        return slab

    def _record(self, machines: Machines, pair: int, slab: _Slab, data: Labelled, rows: Ints) -> float:
        """Enter the slab between those rows as the pair's machine, and return the factor on its unit normal."""
        hulls, gap, nu = slab
        sample_weight = data.sample_weight[rows]
        scale, intercept = self._scale_and_intercept(hulls, gap, sample_weight)
        if gap.status == Status.HULLS_MEET:
            distance = 1.0  # so that each side's coefficients sum to 1
            machines.squared_norm[pair] = gap.bracket.upper**2
        else:
            distance = gap.bracket.upper
            machines.gap[pair] = 1 - gap.bracket.lower / distance
            self.margin_[pair] = distance / 2
        mu = 2 / (nu * sample_weight.sum()) if nu else np.inf
        lines = np.where(hulls.positive, *pairs_of(len(data.classes)).lines[pair])
        machines.dual_coef[lines, rows] = gap.coefficients * hulls.signs * (scale / distance)
        machines.intercept[pair] = intercept
        machines.unit_caps[pair] = mu * scale / distance
        machines.steps[pair] = gap.steps
        machines.statuses[pair] = gap.status
        self.nu_[pair] = nu
        return scale

    def _scale_and_intercept(self, hulls: HullPair, gap: Gap, sample_weight: Floats) -> tuple[float, float]:
        """Return the map of the gap's scores that puts the support planes, or the soft margin's, at +-1."""
        if gap.status == Status.HULLS_MEET:
            heavier_side = 1.0 if sample_weight @ hulls.signs > 0 else -1.0
            return 1.0, heavier_side
        if self.threshold == "kkt":
            high = level(gap.scores[hulls.positive], hulls.caps[hulls.positive])
            low = -level(-gap.scores[~hulls.positive], hulls.caps[~hulls.positive])
        else:
            high, low = support_levels(hulls, gap.scores)
        width = high - low if high > low else gap.bracket.upper
        return 2 / width, -(high + low) / width

    def _without_margin(self, data: Labelled, machines: Machines, pair: int, space: Space, settings: Settings) -> None:
        """Deal with a pair whose hulls meet: raise if the user chose the nu, and otherwise warn."""
        if self.nu is not None:
            raise outcomes.hulls_meet_error(data, machines, pair, Margin(nu=self.nu), space, settings)
        first, second = data.names(pairs_of(len(data.classes)).sides[pair])
        warnings.warn(
            f"The reduced hulls of classes {first!r} and {second!r} meet at every nu, so their machine always votes "
            "for the larger. Use class_weight='balanced', or another kernel.",
            ConvergenceWarning,
            stacklevel=4,
        )
        machines.statuses[pair] = Status.OPTIMAL


def _rows_and_kernel(data: Labelled, space: Space) -> tuple[Matrix, Kernel]:
    """Return what the hulls are made of. A function's rows may be anything, so their positions stand for them."""
    if isinstance(space, Kernel):
        return data.rows, space
    assert callable(space)

    def between(left: Floats, right: Floats) -> Any:
        return space(*(take(data.X, positions[:, 0].astype(np.int64)) for positions in (left, right)))

    return data.merged.rows[:, None].astype(np.float64), FunctionKernel(between)


def _stacked(coef_rows: list[Matrix], data: Labelled) -> Matrix:
    """Return the pairs' planes as one matrix, with the columns that training did not see put back."""
    if data.columns is not None and data.is_narrowed:
        return data.columns.widened(sp.vstack(coef_rows, format="csr"))
    return np.vstack(coef_rows)
