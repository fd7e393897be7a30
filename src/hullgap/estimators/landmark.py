"""What `LandmarkSVC` and `LandmarkSVR` share: their options, their landmarks, and saying what those miss."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, as_matrix
from hullgap.errors import InputError, OptionError, require_choice, require_number
from hullgap.estimators import outcomes
from hullgap.estimators.base import MEGABYTE, KernelEstimator, StoredShapes
from hullgap.estimators.exact_or_landmarks import AUTO, BUDGET, goal_for, may_be_copied
from hullgap.estimators.options import check_random_state_option, seed_of, solver_settings
from hullgap.estimators.rows import TrainingRows
from hullgap.estimators.spaces import check_kernel_options
from hullgap.kernels import Kernel
from hullgap.kernels.naming import kernel_named
from hullgap.matrices.devices import check_device
from hullgap.matrices.merging import Merged
from hullgap.models.landmarks import landmark_model
from hullgap.models.model import Model
from hullgap.models.planes import linear_planes
from hullgap.models.spaces import lacks_formula
from hullgap.native.threads import single_threaded_blas
from hullgap.solvers.primal.landmarks.choice import Goal, Landmarks, choose_landmarks, pool_size
from hullgap.solvers.primal.landmarks.feature_span import FeatureSpan
from hullgap.solvers.primal.landmarks.pool import Pool
from hullgap.solvers.primal.landmarks.schedule import FEW_ROWS
from hullgap.solvers.primal.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings

# A fit warns beyond either of these. docs/landmarks.md has the evidence.
_MOST_MISSED = 0.3  # share of the kernel
_MOST_DENIED = 0.25  # units by which a row at its cap could move its own score, through what is missed

_CHOOSING_TIME = 1 / 2  # of max_time, at most


class LandmarkMachine(KernelEstimator):
    """An estimator whose ``w`` lies in the span of a few training rows, which are its support vectors."""

    C: float
    degree: int
    gamma: float | str
    coef0: float
    n_landmarks: int | str
    tol: float
    cache_size: float
    device: str = "cpu"
    verbose: bool | int
    random_state: Any
    missed_share_: float
    warm_start = False

    def certify(self, X: Any, y: Any, sample_weight: Any = None) -> NoReturn:
        """Refuse: a proof is about the exact problem, which this model does not solve."""
        raise InputError(
            f"A proof bounds the distance to the exact optimum, which a {type(self).__name__} need not seek. "
            "Read its duality_gap_ and missed_share_, or certify an exact fit."
        )

    def _check_own_parameters(self) -> None:
        """Refuse invalid values of the parameters that only this estimator has."""
        raise NotImplementedError

    def _settings(self) -> Settings:
        """Return the solver's settings, after checking every parameter. The clock of ``max_time`` starts here."""
        self._check_own_parameters()
        require_number("C", self.C, above=0)
        if isinstance(self.n_landmarks, str):
            require_choice("n_landmarks", self.n_landmarks, (AUTO,))
        else:
            require_number("n_landmarks", self.n_landmarks, least=1, whole=True)
        require_number("cache_size", self.cache_size, above=0)
        check_random_state_option(self.random_state)
        check_kernel_options(self.kernel, self.gamma, self.degree, self.coef0)
        if lacks_formula(self.kernel):
            raise OptionError(
                "Landmarks need the kernel's formula, to compute its values afresh in each pass. Use a named kernel "
                "or one of hullgap.kernels; for a precomputed kernel or a function, use SVC or SVR."
            )
        kernel = kernel_named(self.kernel, np.zeros((1, 1)), None, 1.0, self.degree, self.coef0)
        if not kernel.positive_semidefinite:
            name = repr(self.kernel) + (f" with coef0={self.coef0:g}" if self.kernel == "poly" else "")
            raise OptionError(
                f"The kernel {name} is indefinite, so it has no feature space in which landmarks could span anything. "
                "Use a definite kernel, such as 'rbf'; or SVC or SVR."
            )
        check_device(self.device)
        return replace(solver_settings(self), memory=self.cache_size * MEGABYTE, device=self.device)

    def _kernel_and_rows(self, X: Matrix, labels: Ints, weights: Floats, label_count: int) -> tuple[Kernel, Merged]:
        """If the rows are few, identical ones of a label merge, so that a weight acts exactly as copies do."""
        if X.shape[0] > FEW_ROWS:
            merged = Merged.of(None, labels, weights, label_count)
        else:
            data = TrainingRows.of(as_matrix(X), self.kernel, labels, weights, label_count)
            merged, X, weights = data.merged, data.full_rows, data.merged.weights
        return kernel_named(self.kernel, X, weights, self.gamma, self.degree, self.coef0), merged

    @property
    def _most_landmarks(self) -> int:
        return BUDGET if self.n_landmarks == AUTO else int(self.n_landmarks)

    def _may_be_exact(self, X: Matrix) -> bool:
        return self.n_landmarks == AUTO and may_be_copied(X)

    def _goal(self, mean_weight: float, unit: float = 1.0) -> Goal:
        """Return when landmarks are enough, for rows of that weight and scores of that size."""
        return goal_for(self.C * mean_weight, unit)

    def _landmarks_among(
        self, kernel: Kernel, X: Matrix, rows: Ints, labels: Ints, goal: Goal, settings: Settings, most: int
    ) -> Landmarks:
        """Return at most so many landmarks from those rows, each of which has a label."""
        seed = seed_of(self.random_state)
        pool = Pool.drawn(X, rows, labels, seed, pool_size(most))
        return self._landmarks_from(kernel, pool, len(rows), seed, goal, settings, most)

    def _landmarks_from(
        self, kernel: Kernel, pool: Pool, row_count: int, seed: int, goal: Goal, settings: Settings, most: int
    ) -> Landmarks:
        """Return landmarks from the pool of so many rows. The goal counts only if their number is free."""
        own_goal = goal if self.n_landmarks == AUTO else None
        own_settings = settings.with_share_of_time(_CHOOSING_TIME)
        kernel._check_domain(pool.X)
        with single_threaded_blas():
            landmarks = choose_landmarks(kernel, pool, most, row_count, seed, own_settings, own_goal)
        self.missed_share_ = landmarks.missed_share
        return landmarks

    def _report(
        self, landmarks: Landmarks, solutions: Sequence[LinearSolution], mean_weight: float, unit: float = 1.0
    ) -> None:
        """Warn if the landmarks are too few, and print how the fit ended if that is wanted."""
        count = f"{landmarks.span.rank:,}"
        if landmarks.is_cut_short:
            warnings.warn(f"There was time to choose only {count} landmarks. Raise max_time.", stacklevel=3)
        if landmarks.loses_columns:
            warnings.warn(
                "Some columns are so much larger than the others that the kernel's values have no digits left for the "
                "small ones, which the model may ignore. Standardise the columns.",
                stacklevel=3,
            )
        is_narrow = self.missed_share_ > _MOST_MISSED
        if is_narrow or self.C * mean_weight * landmarks.missed > _MOST_DENIED * unit:
            cause, cure = ("", "") if is_narrow else (f", which is much at C={self.C:g}", "lower C, ")
            warnings.warn(
                f"The {count} landmarks miss {100 * self.missed_share_:.3g}% of the kernel{cause}, so the model may "
                f"be far from the exact one. Take more landmarks, {cure}widen the kernel (a smaller gamma), or fit "
                "the exact model.",
                stacklevel=3,
            )
        outcomes.print_summary(self, [solution.status for solution in solutions])

    def _stored_shapes(self) -> StoredShapes:
        return super()._stored_shapes() | {"missed_share_": (float, ())}

    def _set_stored(self, model: Model, stored: Callable[[str], Any]) -> None:
        if not isinstance(model.space, Kernel):
            raise ValueError("its kernel has no formula")
        super()._set_stored(model, stored)


def model_on(landmarks: Landmarks, solutions: Sequence[LinearSolution], offset: float = 0.0) -> Model:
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
