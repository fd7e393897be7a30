"""The candidates that a search chooses for itself: C, gamma and epsilon, each in equal steps of its logarithm."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Matrix, squared_lengths
from hullgap.kernels import Gaussian, Kernel, Laplacian
from hullgap.kernels.naming import kernel_named, kind_of
from hullgap.matrices.typical import typical_size

GridPoint = dict[str, Any]
"""A candidate's parameters."""

SMALL_TABLE = 1000
"""Up to so many rows the whole grid is cheap, and duels are too noisy to replace it."""

MEDIUM_TABLE = 5000
"""Up to so many, the whole grid is still worth its time if the scores turn out to be noisy."""

DEFAULT_EPSILON = 0.1
"""In standard deviations of the targets."""

_GAMMA_FACTOR = 4.0
_GAMMA_GRID = range(-2, 3)
_WIDEST_GAMMA = -6  # steps from the middle of the grid, or from the start
_NARROWEST_GAMMA = 8  # steps from the start
_COMPARED_PAIRS = 512  # of rows, whose distances place the start
_FAR = 100  # typical distances, beyond which one far cell would set the mean
_SEED = 0


class Axis(NamedTuple):
    """The values ``unit * factor ** step`` of one parameter. An axis without a name has one step, and sets nothing."""

    name: str = ""
    unit: float = 1.0
    factor: float = 1.0
    start: int = 0  # the step at which a walk begins
    reach: range = range(1)  # the steps to which it may go
    grid: Sequence[int] = range(1)  # those that a search of the whole grid tries

    def value(self, step: int) -> float:
        return self.unit * self.factor**step

    def clipped(self, step: int) -> int:
        return min(max(step, self.reach[0]), self.reach[-1])


class Steps(NamedTuple):
    """A step of each axis, or a move along them."""

    C: int = 0
    gamma: int = 0
    epsilon: int = 0


class Site(NamedTuple):
    """A candidate, by the place of its lattice in a list and its own place on that."""

    lattice: int
    steps: Steps


class Lattice(NamedTuple):
    """The candidates that have the same ``fixed`` parameters, such as their kernel."""

    fixed: GridPoint
    C: Axis
    gamma: Axis
    epsilon: Axis

    @property
    def axes(self) -> tuple[Axis, Axis, Axis]:
        return self.C, self.gamma, self.epsilon

    @property
    def start(self) -> Steps:
        return Steps(*(axis.start for axis in self.axes))

    @property
    def is_forgiving(self) -> bool:
        """Whether its start is likely to be near its best. Walked first, it then shortens the other walks."""
        return bool(self.fixed.get("kernel") == "laplacian")

    def moved(self, steps: Steps, move: Steps) -> Steps:
        """Return where the move ends, which is at the edge if it would go beyond that."""
        return Steps(*(axis.clipped(step + more) for axis, step, more in zip(self.axes, steps, move, strict=True)))

    def point(self, steps: Steps) -> GridPoint:
        values = {axis.name: axis.value(step) for axis, step in zip(self.axes, steps, strict=True) if axis.name}
        return dict(sorted((self.fixed | values).items()))

    def grid(self) -> dict[str, list[Any]]:
        """Return the whole grid, as `GridSearchCV` takes it."""
        values = {axis.name: [axis.value(step) for step in axis.grid] for axis in self.axes if axis.name}
        return {name: [value] for name, value in self.fixed.items()} | values


def point_at(lattices: Sequence[Lattice], site: Site) -> GridPoint:
    return lattices[site.lattice].point(site.steps)


def grid_sites(lattices: Sequence[Lattice]) -> list[Site]:
    """Return the sites of every lattice's whole grid."""
    grids = (product(*(axis.grid for axis in lattice.axes)) for lattice in lattices)
    return [Site(place, Steps(*steps)) for place, grid in enumerate(grids) for steps in grid]


def C_axis(unit: float = 1.0) -> Axis:
    """Return that of C: a grid from 0.1 to 1,000 units, and one more step at each end for a walk."""
    return Axis("C", unit, 10.0, start=1, reach=range(-2, 5), grid=range(-1, 4))


def epsilon_axis(deviation: float) -> Axis:
    """Return that of epsilon, for targets with that deviation. A walk narrows the tube if they have little noise."""
    return Axis("epsilon", DEFAULT_EPSILON * deviation, 4.0, reach=range(-3, 1))


def gamma_axis(kernel: Any, X: Matrix, weights: Floats) -> Axis:
    """Return that of gamma, around the scaled one of a named kernel or the own one of a kernel object."""
    if not has_gamma(kernel):
        return Axis()
    scaled = kernel_named(kernel, X, weights)
    middle = scaled.get_params()["gamma"]
    if scaled._is_local:
        may_be_off = isinstance(scaled, Gaussian | Laplacian) and not isinstance(kernel, Kernel)
        start = _typical_step(scaled, X) if may_be_off else 0
        reach = range(min(start, 0) + _WIDEST_GAMMA, start + _NARROWEST_GAMMA + 1)
    else:  # the values of other kernels grow with gamma until fits are slow, or overflow
        start, reach = 0, range(_WIDEST_GAMMA, _GAMMA_GRID.stop)
    around_start = [] if start in _GAMMA_GRID else [start + step for step in _GAMMA_GRID]
    return Axis(gamma_parameter(kernel), middle, _GAMMA_FACTOR, start, reach, sorted({*_GAMMA_GRID, *around_start}))


def has_gamma(kernel: Any) -> bool:
    return bool("gamma" in kernel.get_params() if isinstance(kernel, Kernel) else "gamma" in kind_of(kernel)._options)


def gamma_parameter(kernel: Any) -> str:
    """Return the name by which ``set_params`` sets the gamma of an estimator with that kernel."""
    return "kernel__gamma" if isinstance(kernel, Kernel) else "gamma"


def _typical_step(kernel: Gaussian | Laplacian, X: Matrix) -> int:
    """Return the step at which the kernel is as wide, beside the rows' distances, as it is on standardised columns.

    ``gamma="scale"`` counts the differences between the columns' means as spread, though no distance depends on them.
    And one far cell can make up all of it.
    """
    first, second = np.random.default_rng(_SEED).integers(X.shape[0], size=(2, _COMPARED_PAIRS))
    differences = X[first] - X[second]
    if isinstance(kernel, Gaussian):
        distances = squared_lengths(differences) / 2
    else:
        distances = np.asarray(abs(differences).sum(axis=1)).ravel() / math.sqrt(2)
    exponent = kernel.gamma * float(np.minimum(distances, _FAR * typical_size(distances)).mean())
    return round(-math.log(exponent, _GAMMA_FACTOR)) if 0 < exponent < math.inf else 0
