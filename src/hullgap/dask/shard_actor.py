"""`ShardActor`: a worker's share of the rows. It lives there as a Dask actor, and each method is one round trip."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix, entries, stacked
from hullgap.dask.messages import Change, Facts, Failure, Plan, Reply, Request, Tally, VariablesMessage
from hullgap.dask.partitions import Part
from hullgap.matrices.base import Expansion, Features
from hullgap.matrices.devices import matrix_on
from hullgap.matrices.formula import LinearMatrix, cpu_matrix
from hullgap.matrices.merging import Merged
from hullgap.native.rounds import select_violators
from hullgap.native.threads import Team, single_threaded_blas
from hullgap.native.variables import Variables
from hullgap.solvers.dual.blocks.selection import neighbours
from hullgap.solvers.dual.blocks.shard import Shard, unsettled
from hullgap.solvers.dual.interior.barrier import PathStart
from hullgap.solvers.dual.interior.basic import purify
from hullgap.solvers.dual.interior.in_features import LocalShards
from hullgap.solvers.dual.interior.starts import BoxSums
from hullgap.solvers.dual.problem import Problem
from hullgap.training.machines import Machines
from hullgap.training.rows import MergedRows, Rows
from hullgap.training.tasks.base import DualPosing

_SIGNS = 2  # that a row's variables may have


class ShardActor:
    """Actor ``index`` of ``count``. It merges its own duplicate rows, and keeps one machine's gradient at a time."""

    def __init__(self, plan: Plan, index: int, count: int, threads: int, *parts: Part) -> None:
        self._plan = plan
        self._index, self._count = index, count
        self._team = Team(threads)
        rows, *columns = zip(*parts, strict=True)
        X = stacked(rows)
        y, sample_weight, self._positions = map(np.concatenate, columns)
        values, labels = np.unique(y, return_inverse=True)
        self._merged = merged = Merged.of(X, labels, sample_weight, len(values))
        classes = np.arange(len(plan.class_weight)) if len(plan.class_weight) > 1 else None
        self._rows = MergedRows(Rows(None, y, sample_weight, classes, plan.class_weight), merged, None)
        self._y, self._weights = y, self._rows.sample_weight
        self._matrix = matrix_on(plan.device, plan.transform.kernel, X[merged.rows], plan.transform)

    def do(self, method: str, arguments: tuple[Any, ...]) -> Any:
        """Return the method's result, or its `Failure`."""
        try:
            with single_threaded_blas():
                return getattr(self, method)(*arguments)
        except Exception as error:
            return Failure(error)

    def facts(self) -> Facts:
        matrix = self._matrix
        checksum = 0
        for array in (entries(matrix.X), self._weights, self._y):
            checksum = zlib.crc32(array.data, checksum)
        return Facts(matrix.typical_scale, matrix.noise, matrix.float32_noise, checksum)

    def pose(self, posing: DualPosing) -> BoxSums:
        """Set up one SVM problem on this actor's rows, and return their `BoxSums`."""
        self._problem = posing.dual(self._rows.y, self._weights)
        variables = self._problem.variables
        slots = _SIGNS * variables.rows + (variables.lower < 0)
        self._ids = slots * self._count + self._index
        self._places = np.full(_SIGNS * len(self._weights), -1)
        self._places[slots] = np.arange(len(slots))
        return BoxSums.of(self._problem)

    def proportional_start(self, all_sums: BoxSums) -> tuple[Ints, Floats]:
        """Return the ids and values of variables that carry this actor's share of the totals."""
        problem = self._problem
        share = Problem(problem.variables, problem.totals * BoxSums.of(problem).widths / all_sums.widths)
        return self._listed(share.feasible())

    def variables_at(self, positions: Ints, dual_coef: Floats) -> tuple[Variables, Floats]:
        """Return the variables, by their ids, that an earlier model's coefficients on those rows stand for."""
        places = np.searchsorted(self._positions, positions).clip(max=len(self._positions) - 1)
        is_mine = self._positions[places] == positions
        variables = self._problem.variables
        dual = self._merged.gather(places[is_mine], dual_coef[None, is_mine], len(self._y))[0, variables.rows]
        own = np.flatnonzero(dual * (variables.lower + variables.upper) > 0)  # those whose sign is the coefficient's
        return variables.take(own)._replace(rows=self._ids[own]), dual[own]

    def load(self, ids: Ints, dual: Floats, in_float64: bool) -> Change:
        """Start from these variables, and return their support vectors. `advance` must add those to the gradient."""
        problem = self._problem
        places, mine = self._mine(ids)
        own = np.zeros(problem.size)
        own[places] = dual[mine]
        self._shard = Shard(self._matrix, problem.variables, len(problem.totals), own, in_float64, self._team)
        return self._change(self._shard.support())

    def under_plane(self, ids: Ints, dual: Floats, w: Floats, request: Request) -> Reply:
        """Start afresh under the linear kernel, with the gradient of an explicit ``w``."""
        self.load(ids, dual, True)
        self._shard.gradient -= self._posed_features().coordinates @ w
        return self._reply(request)

    def advance(self, change: Change, ids: Ints, dual: Floats, request: Request) -> Reply:
        """Update the gradient for a change of variables, and store the new values of those that are here."""
        places, mine = self._mine(ids)
        self._shard.dual[places] = dual[mine]
        self._shard.subtract(self._expansion(change))
        return self._reply(request)

    def shrink(self, request: Request) -> Reply:
        self._shard.shrink(unsettled(*self._shard.sides(self._shard.active), request.highest, request.lowest))
        return self._reply(request)

    def change_since_shrink(self) -> Change:
        return self._change(self._shard.change_since_shrink())

    def restore(self, change: Change, request: Request) -> Reply:
        self._shard.restore(self._expansion(change))
        return self._reply(request)

    def support(self, mass: float) -> tuple[Change, float]:
        return self._change(self._shard.support()), self._shard.squared_move(mass)

    def refresh(self, support: Change, squared_move: float, clearance: float, request: Request) -> tuple[Reply, bool]:
        with np.errstate(invalid="ignore"):  # a side with no variable, and no limit to the clearance
            band = request.highest + clearance, request.lowest - clearance
        recomputed = self._shard.refresh(self._expansion(support), squared_move, *band)
        return self._reply(request), recomputed

    def resume(self, request: Request) -> Reply:
        self._shard.resume()
        return self._reply(request)

    def near(self, highest: Floats, lowest: Floats, clearance: float, most: int | None) -> VariablesMessage:
        """Return the support vectors, and the variables within ``clearance`` of violating.

        If ``most`` is given, return that many of the nearest instead, with their rows.
        """
        shard = self._shard
        idle = np.flatnonzero(shard.dual == 0)
        slack = shard.slack(highest, lowest)[idle] - (shard.error[idle] if shard.in_float64 else 0)
        near = np.flatnonzero(~(slack > clearance)) if most is None else np.argsort(slack, kind="stable")[:most]
        message = self._message(np.union1d(np.flatnonzero(shard.dual), idle[near]), most is not None)
        return (
            message if most is not None else VariablesMessage.joined([message, *self._stand_ins(np.delete(idle, near))])
        )

    def _stand_ins(self, places: Ints) -> Iterator[VariablesMessage]:
        """Yield a few variables that replace all these zero ones when the duality gap is bounded.

        For each sign it is the worst violator, with the sum of all their boxes. That adds at least as much to the gap
        as they do together, at any scale and biases. If their linear terms differ, the least is the worst at some
        scales and the greatest at others, so one variable is yielded for each.
        """
        shard, variables = self._shard, self._shard.variables
        for sign in (1.0, -1.0):
            mine = places[sign * (variables.lower + variables.upper)[places] > 0]
            if not len(mine):
                continue
            error = shard.error[mine] if shard.in_float64 else 0.0
            worst = self._message(mine[[(sign * shard.gradient[mine] + error).argmax()]], False)
            box = {name: getattr(variables, name)[mine].sum(keepdims=True) for name in ("lower", "upper")}
            for linear in sorted({variables.linear[mine].min(), variables.linear[mine].max()}):
                yield worst._replace(variables=worst.variables._replace(linear=np.array([linear]), **box))

    def start_path(self, start: PathStart) -> None:
        self._features = self._posed_features() if self._problem.size else None
        if self._features is not None:
            self._shards = LocalShards(self._features.coordinates, self._problem.variables, start, self._team)

    def along_path(self, method: str, *arguments: Any) -> Any:
        """Return this actor's part of an interior-point step; or None, if it has no row of the problem."""
        if self._features is None:
            return None
        return getattr(self._shards, method)(*arguments)

    def end_path(self) -> tuple[Ints, Floats]:
        """Return the ids and values of the variables that the path points to, with as few free as can be."""
        if self._features is None:
            return self._listed(np.zeros(0))
        dual = self._shards.destination()
        purify(self._features.coordinates, self._problem.variables, dual, self._team)
        del self._features, self._shards
        return self._listed(dual)

    def support_vectors(
        self, ids: Ints, lines: Ints, dual: Floats, unit_caps: Floats
    ) -> tuple[Ints, Ints, Floats, Matrix]:
        """Return the positions, classes, coefficients and rows of this actor's support vectors, over all machines."""
        variables = np.zeros((max(self._rows.class_count - 1, 1), len(self._weights)))
        merged_rows, mine = self._rows_of(ids)
        np.add.at(variables, (lines[mine], merged_rows), dual[mine])
        machines = replace(Machines.empty(len(unit_caps), variables), unit_caps=unit_caps)
        rows, _, dual_coef = machines.support_among(self._rows)
        return self._positions[rows], self._rows.given.labels[rows], dual_coef.T, self._coordinates_of(rows)

    def _coordinates_of(self, rows: Ints) -> Matrix:
        """Return some of the rows as they were before merging."""
        owners = np.zeros(len(self._y), np.int64)
        owners[self._merged.members] = self._merged.owners
        return self._matrix.X[owners[rows]]

    def _posed_features(self) -> Features:
        return cast(LinearMatrix, self._matrix).shared_features(self._problem.variables.rows)

    def _reply(self, request: Request) -> Reply:
        shard, places = self._shard, self._shard.active
        rising, falling = shard.sides(places)
        extremes = rising.max(axis=1, initial=-np.inf), falling.min(axis=1, initial=np.inf)
        is_unsettled = unsettled(rising, falling, request.highest, request.lowest)
        is_free = rising == falling
        tally = Tally._make([len(places), is_unsettled.sum(), is_free.sum(), *shard.sizes(), shard.work])
        shard.work = 0.0

        chosen = np.searchsorted(places, self._mine(request.carried)[0])
        if request.seeds is not None:
            rows = shard.variables.rows[shard.active]
            seeds = self._expansion(request.seeds)
            chosen = neighbours(shard, rows, rising, falling, seeds, request.neighbours)
        ids = self._ids[places[chosen]]
        if len(places) > request.size + len(chosen):
            places = places[select_violators(rising, falling, request.size + len(chosen), chosen)]
        return Reply(*extremes, tally, self._message(places, True), ids)

    def _message(self, places: Ints, with_rows: bool) -> VariablesMessage:
        shard = self._shard
        variables = shard.variables.take(places)
        X = self._matrix.X[variables.rows] if with_rows else None
        named = variables._replace(rows=self._ids[places])
        scales = self._matrix.scales[variables.rows]
        return VariablesMessage(named, shard.dual[places], shard.gradient[places], shard.error[places], scales, X)

    def _listed(self, dual: Floats) -> tuple[Ints, Floats]:
        return self._ids[dual != 0], dual[dual != 0]

    def _mine(self, ids: Ints) -> tuple[Ints, Ints]:
        """Return the local indices of the ids that are this actor's, and their positions in ``ids``."""
        mine = np.flatnonzero(ids % self._count == self._index)
        return self._places[ids[mine] // self._count], mine

    def _rows_of(self, ids: Ints) -> tuple[Ints, Ints]:
        """Return the merged rows of the ids that are this actor's, and their positions in ``ids``."""
        mine = np.flatnonzero(ids % self._count == self._index)
        return ids[mine] // self._count // _SIGNS, mine

    def _change(self, expansion: Expansion) -> Change:
        return Change(self._matrix.X[expansion.rows], expansion.coefficients)

    def _expansion(self, change: Change) -> Expansion:
        transform = self._plan.transform
        matrix = cpu_matrix(transform.kernel, change.X, transform) if len(change.coefficients) else self._matrix
        return Expansion(matrix, np.arange(len(change.coefficients)), change.coefficients)
