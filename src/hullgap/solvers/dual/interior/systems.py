"""The symmetric linear systems of the interior-point method."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from hullgap.arrays import Floats, Ints

_RIDGES = (1e-15, 1e-13, 1e-11, 1e-8)  # beside a unit diagonal, in the order in which they are tried
_MIN_DIAGONAL = 1e-300


def membership(groups: Ints, group_count: int) -> Floats:
    """Return a row for each group, with 1 at its variables and 0 elsewhere."""
    return np.asarray(groups == np.arange(group_count)[:, None], np.float64)


class Cholesky:
    """The factor of ``matrix + diag(extra_diagonal)``, with the least ridge that rounding allows.

    It is scaled to a unit diagonal, so the ridge is in proportion to each row. If none helps, it raises LinAlgError.
    """

    def __init__(self, matrix: Floats, extra_diagonal: Floats) -> None:
        diagonal = np.diagonal(matrix) + extra_diagonal
        self._scale = 1 / np.sqrt(np.maximum(diagonal, _MIN_DIAGONAL))
        for ridge in _RIDGES:
            scaled = matrix * self._scale
            scaled *= self._scale[:, None]
            np.fill_diagonal(scaled, 1 + ridge)
            self._factor, has_failed = dpotrf(scaled.T, overwrite_a=True, clean=False)
            if not has_failed:
                return
        raise np.linalg.LinAlgError("not positive definite")

    @property
    def least_pivot(self) -> float:
        """The least share of its diagonal entry that any row keeps, once the rows before it are taken out."""
        return float(np.diagonal(self._factor).min() ** 2)

    def solve(self, right_side: Floats) -> Floats:
        """Return the solution for a vector, or for several that are given as rows."""
        solution, _ = dpotrs(self._factor, (right_side * self._scale).T)
        return np.asarray(solution.T * self._scale)


class BorderedSystem:
    """The equations ``(values + diag(curvature)) @ move + bias_move = right_side``, with given sums of the move."""

    def __init__(self, values: Floats, curvature: Floats, members: Floats) -> None:
        self._members = members
        self._factor = Cholesky(values, curvature)
        self._move_per_bias = self._factor.solve(members)

    def solve(self, right_side: Floats, group_sums: Floats) -> tuple[Floats, Floats]:
        """Return the move of the variables, and that of each group's bias."""
        move = self._factor.solve(right_side)
        schur_complement = self._members @ self._move_per_bias.T
        bias_move = np.linalg.solve(schur_complement, self._members @ move - group_sums)
        return move - bias_move @ self._move_per_bias, np.asarray(bias_move, np.float64)
