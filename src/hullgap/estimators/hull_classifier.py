"""`HullClassifier`: the widest slab between two classes, in any norm (G3.ex2, G4.ex2)."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import Floats, Mask, Matrix, dense
from hullgap.errors import OptionError, require_choice, require_number
from hullgap.estimators import outcomes
from hullgap.estimators.base import PairwiseClassifier, shared_out
from hullgap.estimators.labelled import Labelled, checked_data
from hullgap.estimators.pairs import pairs_of, votes
from hullgap.estimators.planes import row_norms
from hullgap.estimators.posing import Machines, Margin
from hullgap.estimators.scorer import Scorer
from hullgap.estimators.spaces import check_kernel_options, is_function, is_table, resolve
from hullgap.geometry.norms import Norm
from hullgap.geometry.reduced import level
from hullgap.kernels import Kernel, Linear
from hullgap.proofs.brackets import HullPair
from hullgap.results import Status
from hullgap.separability.critical import find_critical_nu
from hullgap.separability.distance import settings_for, support_levels
from hullgap.separability.nearest import (
    Gap,
    checked_space,
    has_few_features,
    hull_gap,
    in_features,
    largest_nu,
    reduced,
)
from hullgap.solvers.settings import Settings

_ABOVE_CRITICAL = (0.05, 0.15, 0.4, 1.0)  # shares of the way from the critical nu to the largest


class HullClassifier(PairwiseClassifier):
    """The plane with the widest margin in the chosen norm, between full or reduced hulls.

    Parameters
    ----------
    norm : number from 1 to infinity
        The norm that measures the margin. Infinity gives sparse weights.
    nu : float or None
        How far the hulls are reduced, as in `NuSVC`. None takes the hard margin where there is one, and
        otherwise a nu a little above the critical one.
    kernel, degree, gamma, coef0, class_weight, max_time, n_threads
        As in `SVC`. A kernel other than linear needs norm 2 and a formula.
    threshold : "bisector" or "kkt"
        Halfway between the nearest points, or where `NuSVC` puts it (R3).
    tol : float
        The relative width of the bracket on each distance.

    Attributes
    ----------
    margin_, nu_, duality_gap_ : array with an entry for each pair of classes
        Half the distance between the hulls; the nu used, 0 for a hard margin; the bracket's width.
    nearest_points_ : array of shape (pairs, 2, columns)
        Of the pair's positive class, then its negative one. Only for the linear kernel.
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
        self.norm, self.nu, self.kernel, self.threshold = norm, nu, kernel, threshold
        self.degree, self.gamma, self.coef0, self.class_weight = degree, gamma, coef0, class_weight
        self.tol, self.max_time, self.n_threads = tol, max_time, n_threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of ``X``. A weight acts as that many copies of its row."""
        settings = self._settings()
        with self._all_or_nothing():
            data = checked_data(self, X, y, sample_weight, self.class_weight)
            if self.nu is not None:
                outcomes.require_feasible(self.nu, data)
            space = resolve(self.kernel, self.gamma, self.degree, self.coef0, data.full_rows, data.merged.weights)
            self._fit(data, checked_space(self.norm, space, data.rows)[1], settings)
        return self

    def boundary_distance(self, X: Any) -> Floats:
        """For each row, the least change, in the model's norm, that could flip its prediction.

        It is exact for two classes. For more, it is the distance to the nearest plane whose vote could
        change the winner, so no smaller change flips the prediction.
        """
        scorer = self._fitted()
        if not isinstance(scorer.space, Linear):
            raise AttributeError("boundary_distance needs coef_, which is only available when using a linear kernel")
        sizes = row_norms(scorer.weights, Norm(self.norm).dual)
        return self._from_scores(X, lambda scores: _least_distances(scores, sizes, len(self.classes_)))

    @property
    def nearest_points_(self) -> Floats:
        scorer = self._fitted()
        if not isinstance(scorer.space, Linear):
            raise AttributeError("nearest_points_ is only available when using a linear kernel")
        weights = dense(scorer.pair_weights)
        sides = np.maximum(weights, 0), np.maximum(-weights, 0)
        return np.stack([(side / side.sum(axis=1, keepdims=True)) @ scorer.vectors for side in sides], axis=1)

    def _settings(self) -> Settings:
        Norm(self.norm)
        check_kernel_options(self.kernel, self.gamma, self.degree, self.coef0)
        if is_function(self.kernel) or is_table(self.kernel):
            raise OptionError("HullClassifier needs the kernel's formula. For a function or a table, use NuSVC.")
        if self.nu is not None:
            require_number("nu", self.nu, above=0, most=1)
        require_choice("threshold", self.threshold, ("bisector", "kkt"))
        require_number("tol", self.tol, above=0)
        return replace(settings_for(self.max_time, self.n_threads), watch=outcomes.WATCHER.get())

    def _stored_shapes(self) -> dict[str, tuple[type, tuple[int, ...]]]:
        per_pair = float, (len(self._scorer.intercept),)
        return super()._stored_shapes() | {"margin_": per_pair, "nu_": per_pair}

    def _margin(self) -> Margin:
        return Margin(nu=self.nu_)

    def _fit(self, data: Labelled, kernel: Kernel, settings: Settings) -> None:
        pairs, rows = pairs_of(len(data.classes)), HullPair.full(data.rows, data.merged_labels > 0)
        space = kernel
        if not (isinstance(kernel, Linear) or data.is_narrowed) and has_few_features(kernel, data.rows):
            rows, space = in_features(rows, kernel), Linear()
        machines = Machines.empty(len(data.classes), len(data.merged.rows))
        self.margin_, self.nu_ = np.zeros((2, len(pairs.sides)))
        as_row = sp.csr_array if data.is_narrowed else np.asarray
        normals = [as_row(np.zeros((1, rows.X.shape[1])))] * len(pairs.sides)
        for index, (first, second) in enumerate(pairs.sides):
            places = np.flatnonzero((data.merged_labels == first) | (data.merged_labels == second))
            positive = data.merged_labels[places] == first
            pair, gap, self.nu_[index] = self._widest(
                rows.X[places], rows.slack, positive, data.weights[places], space, settings
            )
            scale, machines.intercept[index] = self._scale_and_intercept(pair, gap, data.weights[places])
            length = gap.bracket.upper if gap.status != Status.HULLS_MEET else 1.0
            lines = np.where(positive, *pairs.lines[index])
            machines.dual[lines, places] = gap.coefficients * pair.signs * (scale / length)
            mu = 2 / (self.nu_[index] * data.weights[places].sum()) if self.nu_[index] else np.inf
            machines.unit_caps[index], machines.steps[index] = mu * scale / length, gap.steps
            machines.statuses[index] = gap.status
            if gap.status == Status.HULLS_MEET:
                machines.squared_norm[index] = gap.bracket.upper**2
                self._without_margin(data, machines, index, kernel, settings)
                continue
            self.margin_[index], machines.gap[index] = length / 2, 1 - gap.bracket.lower / length
            if isinstance(space, Linear) and gap.w is not None:
                normals[index] = as_row(gap.w[None] * scale)
        weights = _stacked(normals, data) if isinstance(space, Linear) else None
        support, lengths, dual = shared_out(data, machines)
        self._adopt(
            data, Scorer(kernel, support, lengths, data.X[support], dual, machines.intercept, weights), machines
        )
        self.fit_status_ = int(outcomes.warn_if_unfinished(data, machines, self.tol) or not self.margin_.all())

    def _widest(
        self, X: Matrix, slack: float, positive: Mask, weights: Floats, kernel: Kernel, settings: Settings
    ) -> tuple[HullPair, Gap, float]:
        def attempt(nu: float) -> tuple[HullPair, Gap, float]:
            pair = replace(reduced(X, positive, weights, nu), slack=slack)
            return pair, hull_gap(pair, kernel, Norm(self.norm), self.tol, settings), nu

        largest = largest_nu(positive, weights)
        found = attempt(min(self.nu or 0.0, largest))
        if self.nu is None and not found[1].bracket.lower and not settings.limit_reached(0):
            result = find_critical_nu(X, positive, weights, kernel, settings, True)
            critical = result.value if result else 0.0
            for share in _ABOVE_CRITICAL:
                if not found[1].bracket.lower:
                    found = attempt(critical + share * (largest - critical))
        return found

    def _scale_and_intercept(self, pair: HullPair, gap: Gap, weights: Floats) -> tuple[float, float]:
        """So that the scores are +-1 on the support planes, or at the levels of the soft margin."""
        if gap.status == Status.HULLS_MEET:
            return 1.0, 1.0 if weights @ pair.signs > 0 else -1.0
        high, low = support_levels(pair, gap.scores)
        if self.threshold == "kkt":
            high, low = (
                level(gap.scores[pair.positive], pair.caps[pair.positive]),
                -level(-gap.scores[~pair.positive], pair.caps[~pair.positive]),
            )
        width = high - low if high > low else gap.bracket.upper
        return 2 / width, -(high + low) / width

    def _without_margin(
        self, data: Labelled, machines: Machines, index: int, kernel: Kernel, settings: Settings
    ) -> None:
        if self.nu is not None:
            raise outcomes.hulls_meet_error(data, machines, index, Margin(nu=self.nu), kernel, settings)
        first, second = data.names(pairs_of(len(data.classes)).sides[index])
        warnings.warn(
            f"The reduced hulls of classes {first!r} and {second!r} meet at every nu, so their machine always votes "
            "for the larger. Use class_weight='balanced', or another kernel.",
            ConvergenceWarning,
            stacklevel=4,
        )
        machines.statuses[index] = Status.OPTIMAL


def _stacked(normals: list[Matrix], data: Labelled) -> Matrix:
    """Return the pairs' weight vectors as one matrix, with the columns that training did not see put back."""
    if data.columns is not None and data.is_narrowed:
        return data.columns.widened(sp.vstack(normals, format="csr"))
    return np.vstack(normals)


def _least_distances(scores: Floats, sizes: Floats, classes: int) -> Floats:
    """Return each row's distance to the nearest plane that matters. ``sizes`` are the dual norms of the weights."""
    distances = np.divide(np.abs(scores), sizes, out=np.full_like(scores, np.inf), where=sizes > 0)
    to_any_plane = np.asarray(distances.min(axis=1))
    if classes == 2:
        return to_any_plane
    tally = votes(scores, classes)
    winners_pairs = pairs_of(classes).against[tally.argmax(axis=1)]
    to_winners_planes = np.take_along_axis(distances, winners_pairs, axis=1).min(axis=1)
    # A class that wins all its pairs stays the winner until it loses one.
    return np.where(tally.max(axis=1) == classes - 1, to_winners_planes, to_any_plane)
