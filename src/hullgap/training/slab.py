"""`SlabTrainer`: the widest slab between each pair's hulls, in any norm (G3.ex2, G4.ex2)."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from hullgap.arrays import Floats, Ints, Matrix
from hullgap.errors import OptionError, require_choice, require_number
from hullgap.geometry.norms import BodyNorm, Norm, any_norm
from hullgap.geometry.reduced import level
from hullgap.kernels import Kernel, Linear
from hullgap.kernels.given import FunctionKernel
from hullgap.models.pairs import pair_count, pairs_of, pairwise_model
from hullgap.models.spaces import Space, is_precomputed, take
from hullgap.proofs.brackets import HullPair
from hullgap.results import Status
from hullgap.separability.critical import find_critical_nu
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
from hullgap.training.endings import endings_of, kernel_machine_names
from hullgap.training.machines import Machines
from hullgap.training.rows import Inputs, MergedRows
from hullgap.training.solved import Outcomes, Solved, Start, kernel_fit
from hullgap.training.spaces import KernelOptions
from hullgap.training.tasks.classes import Classes
from hullgap.training.tasks.hulls_meet import hulls_meet_error, witness_of

_ABOVE_CRITICAL = (0.05, 0.15, 0.4, 1.0)  # shares of the way from the critical nu to the largest


class HullRows(NamedTuple):
    """The merged rows as the points of hulls."""

    inputs: Inputs
    rows: MergedRows
    space: Space
    points: HullPair  # of all the classes
    kernel: Kernel  # between those; the linear one if they are explicit features
    norm: Norm


class _Slab(NamedTuple):
    """The hulls of one pair of classes, reduced by ``nu``, and the gap that was found between them."""

    hulls: HullPair
    gap: Gap
    nu: float


@dataclass(frozen=True)
class SlabTrainer:
    """A task with no nu gets the hard margin if there is one, and otherwise a nu a little above the critical one.

    It cannot use a start.
    """

    kernel: KernelOptions
    norm: Any
    threshold: str

    reads_any_type = False

    def check(self, task: Classes) -> None:
        any_norm(self.norm)
        self.kernel.check()
        if is_precomputed(self.kernel.kernel):
            raise OptionError("HullClassifier needs the kernel's formula, or a function. For a table, use NuSVC.")
        if task.nu is not None:
            require_number("nu", task.nu, above=0, most=1)
        require_choice("threshold", self.threshold, ("bisector", "kkt"))

    def prepare(self, task: Classes, inputs: Inputs, settings: Settings) -> HullRows:
        rows = MergedRows.of(task.encode(inputs), self.kernel.kernel)
        space = self.kernel.space_for(rows.full_rows, rows.merged.weights)
        X, kernel = _points_and_kernel(rows, space)
        norm = self._norm_on(rows, X, kernel)
        points = HullPair.full(X, rows.labels > 0)
        if not (isinstance(kernel, Linear) or rows.is_narrowed) and has_few_features(kernel, X):
            points, kernel = in_features(points, kernel), Linear()
        return HullRows(inputs, rows, space, points, kernel, norm)

    def _norm_on(self, rows: MergedRows, X: Matrix, kernel: Kernel) -> Norm:
        """Return the norm of the columns that training sees, if it goes with the kernel."""
        if isinstance(self.norm, BodyNorm) and isinstance(kernel, Linear) and not rows.is_narrowed:
            self.norm._factors(X.shape[1])
            return self.norm
        if isinstance(self.norm, BodyNorm):
            raise OptionError("The norm of a body needs kernel='linear', and rows that are not both wide and sparse.")
        norm = checked_space(self.norm, kernel, X if rows.columns is None else rows.full_rows)[0]
        return norm._on_columns(None if rows.columns is None else rows.columns.kept)

    def solve(self, task: Classes, prepared: HullRows, settings: Settings, start: Start | None) -> Solved:
        task.require_feasible(prepared.rows)
        slabs = _Slabs(task, self.threshold, prepared, settings)
        solve_in_turns(slabs.solve, dict.fromkeys(range(pair_count(prepared.rows.class_count)), 1.0), slabs.settings)
        return slabs.solved()


class _Slabs:
    """The slabs of all pairs, filled in as they are found."""

    def __init__(self, task: Classes, threshold: str, prepared: HullRows, settings: Settings) -> None:
        self._task, self._threshold, self._prepared, self._rows = task, threshold, prepared, prepared.rows
        self._tol = settings.tol  # of each bracket, and not of the solves that lead to it
        self.settings = replace(settings, tol=Settings.tol)
        count = pair_count(self._rows.class_count)
        self._machines = Machines.empty(count, np.zeros((self._rows.class_count - 1, self._rows.count)))
        self._margins, self._nus = np.zeros(count), np.zeros(count)
        self._as_row = sp.csr_array if self._rows.is_narrowed else np.asarray
        self._planes = [self._as_row(np.zeros((1, prepared.points.X.shape[1])))] * count
        self._cautions: list[Warning] = []

    def solve(self, pair: int, settings: Settings) -> Status:
        points, labels = self._prepared.points, self._rows.labels
        first, second = pairs_of(self._rows.class_count).sides[pair]
        own = np.flatnonzero((labels == first) | (labels == second))
        hulls = replace(HullPair.full(points.X[own], labels[own] == first), slack=points.slack)
        slab = self._widest(hulls, self._rows.sample_weight[own], settings)
        status = slab.gap.status
        if status == Status.OUT_OF_TIME and self._machines.statuses[pair]:  # keep the first attempt's result
            return status
        scale = self._record(pair, slab, own)
        if status == Status.HULLS_MEET:
            self._without_margin(pair)
        elif isinstance(self._prepared.kernel, Linear) and slab.gap.w is not None:
            self._planes[pair] = self._as_row(slab.gap.w[None] * scale)
        return status

    def solved(self) -> Solved:
        rows, machines = self._rows, self._machines
        coef = self._stacked_planes() if isinstance(self._prepared.kernel, Linear) else None
        support, lengths, dual_coef = machines.support_among(rows)
        vectors = take(rows.X, support)
        model = pairwise_model(self._prepared.space, support, lengths, vectors, dual_coef, machines.intercept, coef)
        outcomes = Outcomes(machines.statuses, machines.gap, machines.steps)
        fit = kernel_fit(model, rows, outcomes, machines.unit_caps, margin=self._margins, nu=self._nus)
        if not self._margins.all():
            fit = replace(fit, fit_status=1)
        endings = endings_of(outcomes, kernel_machine_names(rows), self._tol, self._task.easier)
        return Solved(fit, outcomes, endings, tuple(self._cautions))

    def _widest(self, full: HullPair, sample_weight: Floats, settings: Settings) -> _Slab:
        """Return one pair's slab: at the given nu, or else at the first of a few that parts the hulls."""
        X, positive, kernel = full.X, full.positive, self._prepared.kernel

        def attempt(nu: float) -> _Slab:
            hulls = replace(reduced(X, positive, sample_weight, nu), slack=full.slack)
            return _Slab(hulls, hull_gap(hulls, kernel, self._prepared.norm, self._tol, settings), nu)

        largest = largest_nu(positive, sample_weight)
        slab = attempt(min(self._task.nu or 0.0, largest))
        if self._task.nu is None and not slab.gap.bracket.lower and not settings.limit_reached(0):
            result = find_critical_nu(X, positive, sample_weight, kernel, settings, True)
            critical = result.value if result else 0.0
            for share in _ABOVE_CRITICAL:
                if not slab.gap.bracket.lower:
                    slab = attempt(critical + share * (largest - critical))
        return slab

    def _record(self, pair: int, slab: _Slab, own: Ints) -> float:
        """Store the slab between those rows as the pair's machine, and return the factor on its unit normal."""
        (hulls, gap, nu), machines = slab, self._machines
        sample_weight = self._rows.sample_weight[own]
        scale, intercept = self._scale_and_intercept(hulls, gap, sample_weight)
        if gap.status == Status.HULLS_MEET:
            distance = 1.0  # so that each side's coefficients sum to 1
            machines.squared_norm[pair] = gap.bracket.upper**2
        else:
            distance = gap.bracket.upper
            machines.gap[pair] = 1 - gap.bracket.lower / distance
            self._margins[pair] = distance / 2
        mu = 2 / (nu * sample_weight.sum()) if nu else np.inf
        lines = np.where(hulls.positive, *pairs_of(self._rows.class_count).lines[pair])
        machines.variables[lines, own] = gap.coefficients * hulls.signs * (scale / distance)
        machines.intercept[pair] = intercept
        machines.unit_caps[pair] = mu * scale / distance
        machines.steps[pair] = gap.steps
        machines.statuses[pair] = gap.status
        self._nus[pair] = nu
        return scale

    def _scale_and_intercept(self, hulls: HullPair, gap: Gap, sample_weight: Floats) -> tuple[float, float]:
        """Return the map of the gap's scores that puts the support planes, or the soft margin's, at +-1."""
        if gap.status == Status.HULLS_MEET:
            heavier_side = 1.0 if sample_weight @ hulls.signs > 0 else -1.0
            return 1.0, heavier_side
        if self._threshold == "kkt":
            high = level(gap.scores[hulls.positive], hulls.caps[hulls.positive])
            low = -level(-gap.scores[~hulls.positive], hulls.caps[~hulls.positive])
        else:
            high, low = support_levels(hulls, gap.scores)
        width = high - low if high > low else gap.bracket.upper
        return 2 / width, -(high + low) / width

    def _without_margin(self, pair: int) -> None:
        """Deal with a pair whose hulls meet: raise if the user chose the nu, and otherwise warn."""
        rows, machines = self._rows, self._machines
        if self._task.nu is not None:
            witness = witness_of(rows, machines, pair)
            raise hulls_meet_error(rows, self._prepared.space, machines, pair, witness, self._task.nu, self.settings)
        first, second = rows.names_of(pair)
        self._cautions.append(
            ConvergenceWarning(
                f"The reduced hulls of classes {first!r} and {second!r} meet at every nu, so their machine always "
                "votes for the larger. Use class_weight='balanced', or another kernel."
            )
        )
        machines.statuses[pair] = Status.OPTIMAL

    def _stacked_planes(self) -> Matrix:
        """Return the pairs' planes as one matrix, with the columns that training did not see put back."""
        if self._rows.columns is not None and self._rows.is_narrowed:
            return self._rows.columns.widened(sp.vstack(self._planes, format="csr"))
        return np.vstack(self._planes)


def _points_and_kernel(rows: MergedRows, space: Space) -> tuple[Matrix, Kernel]:
    """Return the hulls' points and kernel. A kernel function's rows may be any objects, so their indices are used."""
    if isinstance(space, Kernel):
        return rows.narrow_rows, space
    assert callable(space)

    def between(left: Floats, right: Floats) -> Any:
        return space(*(take(rows.X, positions[:, 0].astype(np.int64)) for positions in (left, right)))

    return rows.merged.rows[:, None].astype(np.float64), FunctionKernel(between)
