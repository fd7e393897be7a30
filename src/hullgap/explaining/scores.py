"""The score that is explained for each row, and its Shapley values."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap.arrays import Floats, Ints, Matrix, chunks_of, dense, slices
from hullgap.errors import InputError
from hullgap.estimators.options import memory_of
from hullgap.estimators.records import fit_of
from hullgap.kernels import Kernel, Linear
from hullgap.models.assigned_planes import plane_scores
from hullgap.models.model import Model
from hullgap.models.pairs import class_scores, pairs_of, winners
from hullgap.models.shapley import MAX_DEGREE, Machine, add_kernel_values, has_shapley_values, row_work, rows_at_once
from hullgap.models.widths import widened_model
from hullgap.native.threads import Team

_TWO_CLASSES = (1, 0)  # the class that a positive score speaks for, and the other


class Contests(NamedTuple):
    """Each row's score, and the two classes between which it decides. Without classes, ``sides`` are all alike."""

    scores: Floats
    sides: Ints  # places among the classes: the one that a positive score speaks for, and the other


class Scorer:
    """An estimator's scores on rows of that width, in the forms that explaining needs."""

    def __init__(self, estimator: Any, width: int) -> None:
        self._estimator, self._fit = estimator, fit_of(estimator)
        self._team, self._memory = Team.of(estimator.n_threads), memory_of(estimator)
        self.model: Model | None = self._fit.model
        if self.model is not None and self.model.vectors.shape[1] < width:  # LIBSVM's models take any
            self.model = widened_model(self.model, width)

    @staticmethod
    def require_exact_form(estimator: Any) -> None:
        model = fit_of(estimator).model
        if model is not None and not has_shapley_values(model.space):
            name = repr(model.space) if isinstance(model.space, Kernel | str) else "given as a function"
            raise InputError(
                f"The kernel {name} has no exact contributions. They need a product over the columns, as rbf and "
                f"laplacian are, or a polynomial up to degree {MAX_DEGREE}. shap.KernelExplainer can estimate them."
            )

    def row_work(self, background: Matrix) -> float:
        """Return the work of one row's values."""
        if self._is_plane:
            return float(background.shape[1])
        assert self.model is not None and isinstance(self.model.space, Kernel)
        vectors = np.count_nonzero(self.model.dual_coef) / self.model.machine_count
        return row_work(
            self.model.space, int(vectors * background.shape[0] * min(background.shape[1], background.size))
        )

    def contests(self, X: Matrix) -> Contests:
        table = self._reduced(X, self._contests_of)
        return Contests(table[:, 0].copy(), table[:, 1:].astype(np.int64))

    def base_values(self, background: Matrix, sides: Ints) -> Floats:
        """Return the background's mean score in each of these contests."""
        means = self._reduced(background, lambda scores: scores).mean(axis=0)
        bases = np.empty(len(sides))
        for own_sides, rows in _groups(sides):
            machines, signs = self._machines_of(own_sides)
            bases[rows] = signs @ means[machines]
        return bases

    def values(self, X: Matrix, background: Matrix, sides: Ints, players: Ints, player_count: int) -> Floats:
        """Return each row's Shapley values. ``players`` has the one of each column."""
        values = np.zeros((X.shape[0], player_count))
        for own_sides, rows in _groups(sides):
            if self._is_plane:
                weights, mean = self._plane_of(own_sides), np.asarray(background.mean(axis=0)).ravel()
                by_player = sp.csr_array((weights, players, np.arange(len(players) + 1)), (len(players), player_count))
                for part in chunks_of(X, len(rows), X.shape[1]):
                    values[rows[part]] = (dense(X[rows[part]]) - mean) @ by_player
                continue
            machine = self.machine_of(own_sides)[0]
            for part in slices(len(rows), rows_at_once(X, background, self._memory)):
                own = values[rows[part]]
                add_kernel_values(machine, X[rows[part]], background, players, self._team, self._memory, own)
                values[rows[part]] = own
        return values

    def machine_of(self, sides: Ints) -> tuple[Machine, Ints]:
        """Return a kernel model's machine for that contest, and the places of its vectors among the model's."""
        assert self.model is not None and isinstance(self.model.space, Kernel)
        [index], [sign] = self._machines_of(sides)
        segments, lines = np.nonzero(self.model.machines == index)
        ends = self.model.lengths.cumsum()
        coefficients = np.zeros(len(self.model.support))
        for end, length, line in zip(ends[segments], self.model.lengths[segments], lines, strict=True):
            coefficients[end - length : end] = sign * self.model.dual_coef[line, end - length : end]
        used = np.flatnonzero(coefficients)
        return Machine(self.model.space, self.model.vectors[used], coefficients[used]), used

    @property
    def _is_plane(self) -> bool:
        return self.model is None or isinstance(self.model.space, Linear)

    def _plane_of(self, sides: Ints) -> Floats:
        planes: Any = self._fit.coef if self.model is None else self.model.coef
        planes = planes.tocsr() if sp.issparse(planes) else np.atleast_2d(planes)
        machines, signs = self._machines_of(sides)
        return np.asarray(signs @ dense(planes[machines]))

    def _machines_of(self, sides: Ints) -> tuple[Ints, Floats]:
        """Return the machines whose scores, with these signs, sum to that of the contest."""
        count = self._fit.class_count
        if count <= 2:
            return np.zeros(1, np.int64), np.ones(1)
        if self.model is None:
            return sides, np.array([1.0, -1.0])
        winner, other = sides.tolist()
        return pairs_of(count).against[winner, [other - (other > winner)]], np.array([1.0 if winner < other else -1.0])

    def _reduced(self, X: Matrix, reduction: Callable[[Floats], Floats]) -> Floats:
        """Return the reduction of the machines' scores, from chunks of the rows."""
        if self.model is not None:
            return self.model.evaluate(X, lambda scores, _: reduction(scores), self._team, "cpu", self._memory / 4)
        parts = chunks_of(X, X.shape[0], self._fit.class_count)
        return np.concatenate(
            [reduction(plane_scores(X[part], self._fit.coef) + self._fit.intercept) for part in parts]
        )

    def _contests_of(self, scores: Floats) -> Floats:
        """Return a line for each row: its score, the predicted class and the runner-up."""
        count, rows = self._fit.class_count, np.arange(len(scores))
        if count <= 2:
            return np.column_stack([scores[:, 0], np.tile(_TWO_CLASSES, (len(scores), 1))])
        ranks = scores.copy() if self.model is None else class_scores(scores, count)
        is_by_vote = self.model is not None and not getattr(self._estimator, "break_ties", False)
        winner = winners(scores, self._fit.tie_ranks) if is_by_vote else ranks.argmax(axis=1)
        ranks[rows, winner] = -np.inf
        other = ranks.argmax(axis=1)
        if self.model is None:
            return np.column_stack([scores[rows, winner] - scores[rows, other], winner, other])
        pair_scores = scores[rows, pairs_of(count).against[winner, other - (other > winner)]]
        return np.column_stack([np.where(winner < other, pair_scores, -pair_scores), winner, other])


def _groups(sides: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yield each contest that occurs, with its rows."""
    keys = sides[:, 0] * (sides.max() + 1) + sides[:, 1]
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        yield sides[rows[0]], rows
