"""What regression and one-class models share: one machine, with a coefficient for each support vector."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats
from hullgap.estimators.base import MOST_ITERATIONS, KernelEstimator, StoredShapes
from hullgap.estimators.options import kernel_settings
from hullgap.estimators.rows import TrainingRows
from hullgap.estimators.spaces import Prepared
from hullgap.kernels.given import row_count
from hullgap.models.model import Model, Sharing
from hullgap.models.spaces import is_precomputed, take
from hullgap.results import Status
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.settings import Settings


class Machine(NamedTuple):
    """A solution, read as a machine on the merged rows."""

    solution: Solution
    dual_coef: Floats
    bias: float  # the intercept under the kernel matrix
    total: float  # of the coefficients
    unit_cap: float  # on a row of weight 1


def model_of_machine(prepared: Prepared, machine: Machine) -> Model:
    """Return the model of a machine that was solved on those rows."""
    data, space, matrix, _ = prepared
    rows, dual_coef = data.merged.share_out(machine.dual_coef[None], machine.unit_cap * data.merged.weights[None])
    order = np.argsort(rows)
    support = rows[order]
    return Model.solved_on(
        matrix,
        space=space,
        support=support,
        vectors=None if is_precomputed(space) else take(data.X, support),
        dual_coef=dual_coef[:, order],
        sharing=Sharing.of_one(len(support)),
        biases=np.array([machine.bias]),
        totals=np.array([machine.total]),
        coefs={} if machine.solution.coef is None else {0: machine.solution.coef},
        columns=data.columns,
    )


class SingleMachine(KernelEstimator):
    """An estimator with one machine."""

    degree: int
    gamma: float | str
    coef0: float
    shrinking: bool
    tol: float
    cache_size: float
    verbose: bool | int
    max_iter: int
    device: str
    max_time: float | None
    warm_start: bool

    def _check_own_parameters(self) -> None:
        """Refuse invalid values of the parameters that state the objective."""
        raise NotImplementedError

    def _settings(self) -> Settings:
        """Return the solver's settings, after checking every parameter. The clock of ``max_time`` starts here."""
        self._check_own_parameters()
        return kernel_settings(self)

    def _scores(self, X: Any) -> Floats:
        """Return each row's score."""
        return self._from_scores(X, lambda scores: scores[:, 0])

    def _warm_start(self, data: TrainingRows) -> Floats | None:
        """Return the last fit's coefficients on the merged rows, if they are wanted."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        count = row_count(data.X)
        is_kept = self._model.support < count
        dual_coef = data.merged.gather(self._model.support[is_kept], self._model.dual_coef[:, is_kept], count)
        return np.asarray(dual_coef[0])

    def _set_fitted(self, prepared: Prepared, machine: Machine) -> None:
        """Keep the model of a machine that was solved on those rows."""
        self._set_machine(prepared.data.X, model_of_machine(prepared, machine), machine.solution, machine.unit_cap)
        self._keep_background(prepared.data.X, prepared.data.merged)

    def _set_machine(self, X: Any, model: Model, solution: Solution, unit_cap: float) -> None:
        self._set_model(X, model, np.array([solution.gap]), np.array([unit_cap]))
        self.n_iter_ = min(solution.steps, MOST_ITERATIONS)
        self.fit_status_ = int(solution.status != Status.OPTIMAL)

    def _stored_shapes(self) -> StoredShapes:
        return super()._stored_shapes() | {"n_iter_": (int, ())}

    def _set_stored(self, model: Model, stored: Callable[[str], Any]) -> None:
        if model.machines.shape != (1, 1):
            raise ValueError("it has more than one machine")
        super()._set_stored(model, stored)
