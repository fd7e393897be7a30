"""`Task`: what is learned. It encodes ``y``, poses its machines on any rows, and holds the rules that go with them.

A machine can be posed in two forms. The exact trainer takes the dual programme; the linear and the landmark trainers
take a loss for each row. A task needs only the forms of the trainers that it is used with.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from hullgap.arrays import Array, Floats, Ints, Mask
from hullgap.matrices.base import KernelMatrix
from hullgap.models.fit import Fit
from hullgap.models.spaces import Space
from hullgap.solvers.dual.problem import Problem
from hullgap.solvers.dual.solution import Solution
from hullgap.solvers.primal.linear.schedule import LinearSolution
from hullgap.solvers.settings import Settings
from hullgap.training.machines import Machines
from hullgap.training.pairs import Softness
from hullgap.training.rows import Inputs, MergedRows, Rows
from hullgap.training.solved import Solved
from hullgap.training.spaces import KernelOptions


class DualPosing(Protocol):
    """A recipe for one machine's dual problem. It holds no rows, so it can be sent to wherever they are."""

    @property
    def cap(self) -> float:
        """The cap on the variable of a row of weight 1."""

    def dual(self, y: Array, weights: Floats) -> Problem:
        """Return its dual programme on merged rows that have this ``y`` and these weights."""


class RowLoss(NamedTuple):
    """A row costs its cap times the amount by which its target less its score goes beyond ``epsilon``."""

    caps: Floats
    targets: Floats
    signs: Floats  # of the residuals that cost; 0 where both do
    epsilon: float = 0.0
    unit: float = 1.0  # the size of a typical residual


class LossPosing(Protocol):
    """A recipe for one machine's loss on each row. It holds no rows, so it can be sent to wherever they are."""

    @property
    def middle(self) -> float:
        """What is taken from the targets, and must be added to the solution's scores."""

    @property
    def unit(self) -> float:
        """The size of a typical residual."""

    def rows_of(self, y: Array, weights: Floats) -> Mask | None:
        """Return which rows take part, or None if all do."""

    def row_count(self, class_sizes: Ints) -> int:
        """Return how many rows take part."""

    def row_loss(self, y: Array, weights: Floats) -> RowLoss:
        """Return the loss of rows that take part."""


class DualSolver(Protocol):
    """What the exact trainer offers a task, in one process or on a cluster."""

    @property
    def rows(self) -> MergedRows: ...

    @property
    def space(self) -> Space: ...

    @property
    def matrix(self) -> KernelMatrix:
        """The kernel matrix of the rows; on a cluster, of a sample of them."""

    def solve_pairs(self, task: Softness, settings: Settings, start: Any) -> Machines:
        """Return the machines of all pairs of classes. ``start`` is None, or the ``variables`` of other machines."""

    def solve_one(self, posing: DualPosing, settings: Settings, start: Any) -> tuple[Solution, Any]:
        """Return the solution of the only machine, and its `Machines.variables`."""

    def zero_variables(self) -> Any:
        """Return the `Machines.variables` of a machine that has no support vector."""

    def witness(self, machines: Machines, pair: int) -> Floats:
        """Return the size of the pair's coefficient on each of the user's rows."""


class LossSolver(Protocol):
    """What the landmark trainer offers a task, in one process or on a cluster."""

    def solve_each(self, posings: Sequence[LossPosing], settings: Settings) -> list[LinearSolution]: ...

    def count_rows(self, posing: LossPosing, weights: Floats, test: Any, settings: Settings) -> int:
        """Return how many rows pass ``test(targets, residuals)`` under the plane that has these weights."""


class Task(ABC):
    """A frozen value that holds an estimator's parameters as they were given. `check` comes before any other use."""

    easier: ClassVar[str] = "lower C"  # how a user can make the problem an easier one

    @abstractmethod
    def check(self) -> None:
        """Refuse invalid parameters."""

    @abstractmethod
    def encode(self, inputs: Inputs) -> Rows:
        """Return the rows with ``y`` and the weights checked."""

    def require_feasible(self, rows: MergedRows) -> None:  # noqa: B027
        """Refuse parameters that are infeasible for these rows, such as too large a nu."""

    def advice(self, fit: Fit, rows: MergedRows, kernel: KernelOptions | None) -> Iterator[str | None]:
        """Yield a warning for each parameter that does not suit the units of the data."""
        yield from ()

    # As dual programmes

    @property
    def cap_shares(self) -> tuple[float, float]:
        """The share of its cap that a positive coefficient may reach, and a negative one."""
        return 1.0, 1.0

    @abstractmethod
    def solve_dual(self, solver: DualSolver, settings: Settings, start: Any) -> Machines:
        """Pose the machines, and have them solved."""

    def completed(self, solved: Solved, solver: DualSolver, machines: Machines, settings: Settings) -> Solved:
        """Return the exact fit, with whatever can be added only once its model is built."""
        return solved

    def has_one_optimum(self, machines: Machines, rows: MergedRows) -> bool:
        """Return whether a convex fit from any start would have ended at these optimal machines."""
        return True

    # As a loss on each row, for the landmark and linear trainers

    def machines_on_span(self, rows: MergedRows) -> Sequence[LossPosing]:
        """Return the machines of a model on landmarks, whose intercepts are free."""
        raise NotImplementedError

    def solve_on_span(
        self, posings: Sequence[LossPosing], solver: LossSolver, rows: MergedRows, settings: Settings
    ) -> list[LinearSolution]:
        """Solve the machines that `machines_on_span` gave."""
        return solver.solve_each(posings, settings)

    def fields_on_span(self, machine_count: int) -> dict[str, Any]:
        """Return the extra fields that this task adds to the `Fit` of a model on landmarks."""
        return {}

    def largest_problem(self, rows: MergedRows) -> tuple[Problem, Ints]:
        """Return the largest dual programme and each machine's number of rows, to forecast the exact fit's work."""
        raise NotImplementedError

    def defeats_exact_fit(self, rows: MergedRows) -> bool:
        """Return whether these rows can stall the exact fit but not one on landmarks, as very far targets can."""
        return False

    def linear_machines(self, y: Array, class_weight: Floats, is_joint: bool) -> Sequence[LossPosing]:
        """Return the machines of a linear model, whose intercepts are penalised."""
        raise NotImplementedError
