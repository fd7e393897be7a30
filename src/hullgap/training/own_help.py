"""Leave-one-out scores of a one-class model: what each training row would score without its own term.

A support vector raises the model around itself, so far that a lone row can hold itself on the boundary. Were it left
out, the free support vectors would take over its coefficient, in the shares that give the point of their affine hull
nearest to its image (Vapnik and Chapelle 2000). That estimate is too low where support vectors are few, since other
rows would become support vectors. There the model is refitted without each in turn.

A score here is the kernel sum alone. Under a narrow kernel it is tiny, and an intercept would round it away.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Ints, Mask, Matrix, slices
from hullgap.caching import cached_property
from hullgap.kernels import Kernel
from hullgap.kernels.given import row_count
from hullgap.matrices.base import Expansion, KernelMatrix
from hullgap.matrices.columns import columns_to_keep
from hullgap.matrices.formula import cpu_matrix
from hullgap.matrices.given import PrecomputedMatrix
from hullgap.matrices.merging import Merged
from hullgap.matrices.typical import spread_sample, typical_size
from hullgap.models.model import Model
from hullgap.models.p_values import LeftOutScores
from hullgap.models.spaces import is_compiled, take
from hullgap.native.threads import Team, single_threaded_blas
from hullgap.solvers.dual import formulations
from hullgap.solvers.dual.dispatch import solve_problem
from hullgap.solvers.settings import DEFAULT_MEMORY, Settings
from hullgap.text import some
from hullgap.training.repeats import Repeats, are_whole
from hullgap.training.rows import MergedRows

P_VALUES_DECIDE: ContextVar[bool] = ContextVar("p_values_decide", default=False)
"""Whether the caller finds outliers by their p-values. If so, `self_support_advice` does not warn about `predict`."""

_MOSTLY_OWN = 0.9  # share of a row's score that its own term must make up for a warning
_ROWS_NAMED = 5
_AT_CAP = 1 - 1e-9
_MAX_COPIED_ROWS = 512  # of a given kernel matrix
_MAX_REFITS = 64
_MAX_REFITTED_ROWS = 2**17  # over all the refits
_MAX_REFIT_STEPS = 10_000  # of a refit, which starts near its optimum
_MAX_FREE_VECTORS = (
    1024  # support vectors in the affine hull; with only some of them, the p-values of new rows err upwards
)
_RIDGE = 1e-8  # of a typical kernel value, so that free support vectors that nearly coincide stay apart
_ALL_BUT_ROUNDING = 1e-6  # of a score; if a row's own term leaves less, the others are summed afresh
_ROWS_AT_ONCE = 2048
_VALUES_AT_ONCE = 2**22


class OwnHelp:
    """Computes the `LeftOutScores` of a fit when they are first needed, since that takes about as long as the fit.

    Until then it holds a copy of the distinct training rows.
    """

    def __init__(
        self, rows: MergedRows, matrix: KernelMatrix, model: Model, dual_coef: Floats, tol: float, team: Team
    ) -> None:
        self._model, self._merged, self._dual_coef = model, rows.merged, dual_coef
        self._tol, self._team, self._count = tol, team, row_count(rows.X)
        self._unweighted = (np.bincount(rows.merged.members, minlength=self._count) == 0).nonzero()[0]
        self._compute: Callable[[], LeftOutScores] | None = None
        if is_compiled(model.space):
            self._compute = partial(self._of_formula, rows.full_rows, rows.X[self._unweighted])
            return
        # A user's matrix or function may have changed by then. So a small one is copied, and a large one used now.
        of_unweighted, places = self._scores(take(rows.X, self._unweighted)), np.arange(len(dual_coef))
        if len(places) <= _MAX_COPIED_ROWS:
            self._compute = partial(self._of_values, matrix.block(places, places, team), of_unweighted)
        else:
            vars(self)["left_out"] = self._of_given_kernel(matrix, of_unweighted)

    def __call__(self) -> LeftOutScores:
        return self.left_out

    @cached_property
    def left_out(self) -> LeftOutScores:
        if (compute := self._compute) is None:  # another thread has just finished
            return self.left_out
        vars(self)["left_out"] = left_out = compute()
        self._compute = None
        return left_out

    def _of_formula(self, rows: Matrix, unweighted: Matrix) -> LeftOutScores:
        kernel = self._model.space
        assert isinstance(kernel, Kernel)
        used = np.arange(rows.shape[0]) if self._refits() else np.flatnonzero(self._dual_coef)
        some = rows[used]
        matrix = cpu_matrix(kernel, columns_to_keep(some, kernel).narrowed(some), offers_features=False)
        repeats = _repeats_of(rows, np.arange(rows.shape[0]), self._merged)
        scores = self._without_own_help(self._scores(rows), matrix, np.flatnonzero(self._dual_coef[used]), repeats)
        return self._for_each_row(scores, self._scores(unweighted), repeats)

    def _of_values(self, values: Floats, of_unweighted: Floats) -> LeftOutScores:
        return self._of_given_kernel(PrecomputedMatrix(values, np.arange(len(values))), of_unweighted)

    def _of_given_kernel(self, matrix: KernelMatrix, of_unweighted: Floats) -> LeftOutScores:
        scores = matrix.times(np.arange(len(self._dual_coef)), self._dual_coef, self._team.fresh())
        repeats = Repeats.none(len(scores))
        scores = self._without_own_help(scores, matrix, np.flatnonzero(self._dual_coef), repeats)
        return self._for_each_row(scores, of_unweighted, repeats)

    def _scores(self, X: Any) -> Floats:
        return kernel_sums_of(self._model, X, self._team.fresh(), "cpu") if row_count(X) else np.zeros(0)

    def _without_own_help(self, scores: Floats, matrix: KernelMatrix, places: Ints, repeats: Repeats) -> Floats:
        """Return the merged rows' scores, corrected. The support vectors have those ``places`` in the matrix."""
        support = np.flatnonzero(self._dual_coef)
        dual_coef, caps = self._dual_coef[support], self._merged.weights[support]
        unit = min(typical_size(caps), dual_coef.sum()) * (matrix.typical_scale**2 or 1.0)
        own_parts = _own_part(dual_coef, caps, repeats, support)
        # The scores of counts (see `Repeats`) on the boundary differ only by the solver's error, so they are made
        # equal.
        offset = -float(self._model.intercept[0])
        is_tied = repeats.is_count & (np.abs(scores - offset) <= self._tol * unit)
        is_tied[support[own_parts > 0]] = False
        if self._refits():
            for row in support[own_parts > 0].tolist():
                scores[row] = self._refitted_score(row, matrix, repeats, unit)
        else:
            is_free = dual_coef < _AT_CAP * caps
            is_free[scores[support].argmax()] = True  # if all are at their caps, this one would be the first to move
            with single_threaded_blas():
                others = _less_own_terms(matrix, places, dual_coef, own_parts, scores[support], self._team.fresh())
                scores[support] = others + own_parts * _taken_over(matrix, places, is_free, self._team.fresh())
        return np.where(is_tied, offset, scores)

    def _refits(self) -> bool:
        """Return whether the support vectors are so few that the model is fitted again without each."""
        count, support_count = len(self._dual_coef), np.count_nonzero(self._dual_coef)
        return bool(count > 1 and support_count <= _MAX_REFITS and count * support_count <= _MAX_REFITTED_ROWS)

    def _refitted_score(self, row: int, matrix: KernelMatrix, repeats: Repeats, unit: float) -> float:
        """Return a merged row's score after a refit without it. Of a count, only one observation is left out."""
        caps = self._merged.weights.copy()
        nu = min(self._dual_coef.sum() / caps.sum(), 1.0)
        caps[row] *= 1 - 1 / repeats.observations[row]
        kept = np.flatnonzero(caps)
        problem = formulations.one_class(caps[kept], nu, unit)
        problem = replace(problem, variables=problem.variables._replace(rows=kept))
        settings = Settings(self._tol, _MAX_REFIT_STEPS, team=Team(1))
        solution = solve_problem(matrix, problem, settings, self._dual_coef[kept])
        shares = solution.dual / problem.totals[0]
        mean = matrix.sums(np.array([row]), Expansion.of(matrix, kept, shares), settings.team)[0]
        if (shifts := matrix.shifts()) is not None:
            mean += shifts[row] + shares @ shifts[kept]
        return float(self._dual_coef.sum() * (mean + matrix.constant_shift))

    def _for_each_row(self, scores: Floats, of_unweighted: Floats, repeats: Repeats) -> LeftOutScores:
        merged, (row_scores, weights) = self._merged, np.zeros((2, self._count))
        row_scores[merged.members], row_scores[self._unweighted] = scores[merged.owners], of_unweighted
        weights[merged.members] = merged.member_weights * (repeats.observations.sum() / merged.weights.sum())
        return LeftOutScores(row_scores, weights)


def kernel_sums_of(model: Model, X: Any, team: Team, device: str) -> Floats:
    """Return the scores of some checked rows, with no intercept to round them."""
    plain = replace(model, intercept=np.zeros(1))
    return plain.evaluate(X, lambda scores, _: scores[:, 0], team, device, DEFAULT_MEMORY)


def self_support_advice(training: MergedRows, matrix: KernelMatrix, dual_coef: Floats, offset: float) -> str | None:
    """Return a warning if some rows reach the boundary's score, ``offset``, almost only by their own term."""
    if P_VALUES_DECIDE.get() or (matrix.has_formula and not matrix.is_local):
        return None
    caps, own_values = training.merged.weights, matrix.diagonal + matrix.constant_shift
    rows = np.flatnonzero((dual_coef < _AT_CAP * caps) & (dual_coef * own_values >= _MOSTLY_OWN * offset))
    if len(rows) and matrix.has_formula:
        repeats = _repeats_of(training.X, training.merged.rows, training.merged)
        rows = rows[_own_part(dual_coef[rows], caps[rows], repeats, rows) * own_values[rows] >= _MOSTLY_OWN * offset]
    if not (len(rows) and offset > 0 and len(caps) > 1):
        return None
    positions = sorted(training.merged.rows[rows].tolist())
    return (
        f"predict counts these training rows as inside, though they are far from all others and nearly all of "
        f"their score is their own term: {some(positions, _ROWS_NAMED)}. To find outliers among the training "
        "rows, use training_p_values_ <= nu, which leaves a row's own help out."
    )


def _repeats_of(X: Any, rows: Ints, merged: Merged) -> Repeats:
    """Return the `Repeats` of unlabelled rows. A whole-number weight is taken as that many copies."""
    multiples = merged.weights.astype(np.int64) if are_whole(merged.weights) else np.bincount(merged.owners)
    return Repeats.of(X, rows, np.zeros(len(rows), np.int64), merged.weights, multiples)


def _own_part(dual_coef: Floats, caps: Floats, repeats: Repeats, rows: Ints) -> Floats:
    """Return the part of each coefficient that other rows must take over if its row is left out.

    Of a count only one observation is left out, and its other observations take over first, up to their caps.
    """
    return np.maximum(dual_coef - caps * (1 - 1 / repeats.observations[rows]), 0.0)


def _less_own_terms(
    matrix: KernelMatrix, rows: Ints, dual_coef: Floats, own_parts: Floats, scores: Floats, team: Team
) -> Floats:
    """Return the support vectors' scores less those parts of their own terms, as the matrix has them."""
    others = scores - own_parts * matrix.diagonal[rows]
    if matrix.shifts() is None and not matrix.constant_shift:
        lost = np.flatnonzero(np.abs(others) < _ALL_BUT_ROUNDING * scores)
        for part in slices(len(lost), max(_VALUES_AT_ONCE // len(rows), 1)):
            values = matrix.block(rows[lost[part]], rows, team)
            values[np.arange(len(values)), lost[part]] = 0.0
            others[lost[part]] = values @ dual_coef
    return np.asarray(others)


def _taken_over(matrix: KernelMatrix, rows: Ints, is_free: Mask, team: Team) -> Floats:
    """Return each row's kernel value with the nearest point in the affine hull of the other free support vectors."""
    free = spread_sample(np.flatnonzero(is_free), _MAX_FREE_VECTORS)
    count, size = len(free), matrix.typical_scale**2 or 1.0
    shifts = np.zeros(len(rows)) if (all_shifts := matrix.shifts()) is None else all_shifts[rows]
    bordered = np.ones((count + 1, count + 1))  # the last line makes a combination affine
    bordered[:count, :count] = matrix.block(rows[free], rows[free], team) / size + _RIDGE * np.eye(count)
    bordered[count, count] = 0.0
    inverse = np.linalg.inv(bordered)
    means = np.empty(len(rows))
    for part in slices(len(rows), _ROWS_AT_ONCE):
        values = matrix.block(rows[part], rows[free], team)
        shares = values @ inverse[:count, :count] / size + inverse[count, :count]
        means[part] = np.einsum("ij,ij->i", shares, values + shifts[free])
    if count > 1:
        shares = np.eye(count) - inverse[:count, :count] / np.diagonal(inverse)[:count, None]
        means[free] = np.einsum("ij,ij->i", shares, matrix.block(rows[free], rows[free], team) + shifts[free])
    elif len(rows) > 1:  # a lone free row would hand its coefficient to the one that is most like it
        means[free] = np.delete(matrix.block(rows[free], rows, team)[0] + shifts, free).max()
    return means - shifts
