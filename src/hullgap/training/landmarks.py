"""`LandmarkTrainer`: the exact objective, with ``w`` kept in the span of a few training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, as_matrix
from hullgap.errors import OptionError, require_choice, require_number
from hullgap.kernels import Kernel
from hullgap.models.landmarks import landmark_model
from hullgap.models.model import Model
from hullgap.models.pairs import pairs_of
from hullgap.models.planes import linear_planes
from hullgap.models.spaces import lacks_formula
from hullgap.native.threads import single_threaded_blas
from hullgap.results import Status
from hullgap.solvers.primal.landmarks.choice import Goal, Landmarks, choose_landmarks, pool_size
from hullgap.solvers.primal.landmarks.feature_span import FeatureSpan
from hullgap.solvers.primal.landmarks.pool import Pool
from hullgap.solvers.primal.landmarks.schedule import FEW_ROWS
from hullgap.solvers.primal.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings
from hullgap.training.endings import endings_of, kernel_machine_names
from hullgap.training.exact import KernelRows, exact_fit, first_variables
from hullgap.training.exact_or_landmarks import (
    AUTO,
    BUDGET,
    ExactOffer,
    finer,
    goal_for,
    may_be_copied,
    needs_features,
)
from hullgap.training.rows import Inputs, MergedRows
from hullgap.training.seeds import seed_of
from hullgap.training.solved import FoldFit, Folds, HeldRows, Outcomes, Solved, Start, kernel_fit
from hullgap.training.spaces import KernelOptions
from hullgap.training.span_rows import SpanRows, SpanSolver
from hullgap.training.tasks.base import LossPosing

# A fit warns beyond either of these. docs/landmarks.md has the evidence.
_MAX_MISSED_SHARE = 0.3  # of the kernel
_MAX_SCORE_ERROR = 0.25  # in units: the approximation error in the score of a row at its cap, from its own term

_CHOOSING_TIME = 1 / 2  # of the time left, at most
_EASIER = "lower C"


class LandmarkRows:
    """Rows in this process, with their kernel. It remembers the last landmarks, which the fits of a search share."""

    def __init__(self, inputs: Inputs, rows: MergedRows, kernel: Kernel) -> None:
        self.inputs, self.rows, self.kernel = inputs, rows, kernel
        self.exact: KernelRows | None = None  # while the exact fit is in use
        self._chosen: tuple[Any, Landmarks] | None = None
        self._solver: Any = None

    @property
    def may_be_exact(self) -> bool:
        return may_be_copied(self.rows.X)

    def landmarks(self, seed: int, goal: Goal | None, most: int, settings: Settings) -> Landmarks:
        """Return at most so many landmarks, and fewer if those meet the goal."""
        request = seed, goal, most
        if self._chosen is None or self._chosen[0] != request or self._chosen[1].is_cut_short:
            pool = self._pool(seed, pool_size(most))
            self.kernel._check_domain(pool.X)
            own_settings = settings.with_share_of_time(_CHOOSING_TIME)
            with single_threaded_blas():
                landmarks = choose_landmarks(self.kernel, pool, most, self.rows.count, seed, own_settings, goal)
            self._chosen = request, landmarks
        return self._chosen[1]

    def solver_on(self, landmarks: Landmarks) -> Any:
        """Return the `SpanSolver`, or its counterpart on a cluster."""
        if self._solver is None or self._solver.landmarks is not landmarks:
            self._solver = self._new_solver(landmarks)
        return self._solver

    def held_rows(self) -> HeldRows:
        return HeldRows.all_of(self.rows)

    def _pool(self, seed: int, size: int) -> Pool:
        return Pool.drawn(self.rows.X, self.rows.merged.rows, self.rows.labels, seed, size)

    def _new_solver(self, landmarks: Landmarks) -> Any:
        return SpanSolver(landmarks, SpanRows.of_merged(landmarks.span, self.rows))


@dataclass(frozen=True)
class LandmarkTrainer:
    """Under ``n_landmarks="auto"`` it makes the exact fit if that is cheaper. Only that fit can use a start."""

    kernel: KernelOptions
    n_landmarks: int | str
    random_state: Any

    reads_any_type = True

    def check(self, task: Any) -> None:
        require_number("C", task.C, above=0)
        if isinstance(self.n_landmarks, str):
            require_choice("n_landmarks", self.n_landmarks, (AUTO,))
        else:
            require_number("n_landmarks", self.n_landmarks, least=1, whole=True)
        self.kernel.check()
        given = self.kernel.kernel
        if lacks_formula(given):
            raise OptionError(
                "Landmarks need the kernel's formula, to compute its values afresh in each pass. Use a named kernel "
                "or one of hullgap.kernels; for a precomputed kernel or a function, use SVC or SVR."
            )
        if not self.kernel._replace(gamma=1.0).space_for(np.zeros((1, 1)), None).positive_semidefinite:
            name = repr(given) + (f" with coef0={self.kernel.coef0:g}" if given == "poly" else "")
            raise OptionError(
                f"The kernel {name} is indefinite, so it has no feature space in which landmarks could span anything. "
                "Use a definite kernel, such as 'rbf'; or SVC or SVR."
            )

    def prepare(self, task: Any, inputs: Inputs, settings: Settings) -> LandmarkRows:
        """If the rows are few, identical ones merge, so that a weight acts exactly as copies do."""
        given = task.encode(inputs)
        if given.X.shape[0] > FEW_ROWS:
            return LandmarkRows(inputs, MergedRows.unmerged(given), self.kernel.space_for(given.X, given.sample_weight))
        few = MergedRows.of(given._replace(X=as_matrix(given.X)), self.kernel.kernel)
        kernel = self.kernel.space_for(few.full_rows, few.merged.weights)
        return LandmarkRows(inputs, MergedRows(given, few.merged, None), kernel)

    def solve(self, task: Any, prepared: LandmarkRows, settings: Settings, start: Start | None) -> Solved:
        rows, is_free = prepared.rows, self.n_landmarks == AUTO
        posings = task.machines_on_span(rows)
        goal = goal_for(task.C * rows.mean_weight, posings[0].unit)

        def choose(most: int) -> Landmarks:
            return prepared.landmarks(seed_of(self.random_state), goal if is_free else None, most, settings)

        landmarks = None
        if is_free and prepared.may_be_exact:
            exact = self._exact_rows(task, prepared, settings)
            offer = ExactOffer(exact.matrix, *task.largest_problem(exact.rows))
            landmarks = offer.landmarks_instead(choose, goal, settings)
            if landmarks is None and (solved := _solved_exactly(task, exact, settings, start)):
                return solved
            prepared.exact = None
            del exact, offer  # which hold copies of all the rows
        landmarks = landmarks or choose(BUDGET if is_free else int(self.n_landmarks))
        return _solved_on(landmarks, task, posings, prepared, settings)

    def _exact_rows(self, task: Any, prepared: LandmarkRows, settings: Settings) -> KernelRows:
        if prepared.exact is None:
            given = prepared.rows.given._replace(X=as_matrix(prepared.rows.X))
            prepared.exact = KernelRows.of(task, prepared.inputs, given, self.kernel, settings)
        return prepared.exact


def _solved_exactly(task: Any, exact: KernelRows, settings: Settings, start: Start | None) -> Solved | None:
    """Return the exact fit, with a gap of at most ``tol``; or None if it stalls where landmarks would not."""
    settings = replace(settings, forewarn=None)  # the warning of a long fit would advise using landmarks
    variables = first_variables(task, exact, settings, start)
    machines = task.solve_dual(exact, settings, variables)
    if machines.are_optimal and machines.gap.max() > settings.tol:
        steps = machines.steps
        machines = task.solve_dual(exact, finer(settings), machines.variables)
        machines.steps[:] += steps
        for machine in np.flatnonzero(machines.gap <= settings.tol):
            machines.statuses[machine] = Status.OPTIMAL
    if Status.STALLED in machines.statuses and (needs_features(exact) or task.defeats_exact_fit(exact.rows)):
        return None
    machines.fields["missed_share"] = 0.0
    return exact_fit(task, exact, machines, settings, _EASIER, had_start=variables is not None)


def _solved_on(
    landmarks: Landmarks, task: Any, posings: Sequence[LossPosing], prepared: LandmarkRows, settings: Settings
) -> Solved:
    rows, solver = prepared.rows, prepared.solver_on(landmarks)
    solutions = task.solve_on_span(posings, solver, rows, settings)
    outcomes, count = Outcomes.of(solutions), len(solutions)
    model = _model_on(landmarks, solutions, posings[0].middle)
    fields = task.fields_on_span(count) | {"missed_share": landmarks.missed_share}
    return Solved(
        kernel_fit(model, rows, outcomes, np.full(count, float(task.C)), **fields),
        outcomes,
        endings=endings_of(outcomes, kernel_machine_names(rows), settings.tol, _EASIER),
        cautions=tuple(map(UserWarning, _shortfalls(landmarks, task.C, rows.mean_weight, posings[0].unit))),
        folds=Folds(prepared.held_rows, partial(_fit_fold, solver, posings, rows.class_count)),
    )


def _fit_fold(
    solver: SpanSolver, posings: Sequence[LossPosing], class_count: int, shares: Floats, settings: Settings
) -> FoldFit:
    """Fit one fold on the same landmarks. Held-out rows may be among them, but their labels are not used."""
    with solver.reweighted(shares) as fold:
        solutions = fold.solve_each(posings, settings)
    planes = np.array([solution.point.weights for solution in solutions])

    def scores_of(places: Ints, settings: Settings) -> Floats:
        held, scores = solver.held_on_span(), np.empty((len(places), class_count - 1))
        for label, own_pairs in enumerate(pairs_of(class_count).against):
            is_own = held.y[places] == label
            scores[is_own] = held.take(places[is_own]).design(solver.landmarks, settings).times(planes[own_pairs].T)
        return -scores if class_count == 2 else scores

    return FoldFit(Outcomes.of(solutions), scores_of)


def _model_on(landmarks: Landmarks, solutions: Sequence[LinearSolution], offset: float) -> Model:
    """Return the model that has a machine for each solution, and ``offset`` added to its scores."""
    planes: Floats = np.array([solution.point.weights for solution in solutions])
    span, order = landmarks.span, np.argsort(landmarks.positions)
    vectors, intercept = span.landmarks[order], planes[:, -1] + offset
    coef: Matrix
    if isinstance(span, FeatureSpan):
        coef = span.dual_coef(planes[:, :-1])
        dual_coef = span.landmark_coef(coef)[:, order]
        intercept -= coef @ span.centre
    else:
        dual_coef = span.dual_coef(planes[:, :-1])[:, order]
        coef = linear_planes(span.kernel, dual_coef, vectors)
    return landmark_model(span.kernel, landmarks.positions[order], vectors, dual_coef, intercept, coef)


def _shortfalls(landmarks: Landmarks, C: float, mean_weight: float, unit: float) -> Iterator[str]:
    """Yield a warning for each way in which the landmarks may not be enough."""
    count = f"{landmarks.span.rank:,}"
    if landmarks.is_cut_short:
        yield f"There was time to choose only {count} landmarks. Raise max_time."
    if landmarks.loses_columns:
        yield (
            "Some columns are so much larger than the others that the kernel's values have no digits left for the "
            "small ones, which the model may ignore. Standardise the columns."
        )
    is_narrow = landmarks.missed_share > _MAX_MISSED_SHARE
    if is_narrow or C * mean_weight * landmarks.missed > _MAX_SCORE_ERROR * unit:
        cause, cure = ("", "") if is_narrow else (f", which is much at C={C:g}", "lower C, ")
        if hasattr(landmarks.span.kernel, "gamma"):
            cure += "widen the kernel (a smaller gamma), "
        yield (
            f"The {count} landmarks miss {100 * landmarks.missed_share:.3g}% of the kernel{cause}, so the model may "
            f"be far from the exact one. Take more landmarks, {cure}or fit the exact model."
        )
