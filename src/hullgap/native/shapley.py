"""The loop that sums the Shapley values of product games, and the rules by which it integrates."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.special import roots_legendre

from hullgap.arrays import Floats, Mask
from hullgap.native.library import CProductGames, CQuadrature, library, pointer, starts_pointer

VECTORS_AT_ONCE = 8  # the lanes of the widest instruction set; a call's support vectors are a multiple of it

_NODES_AT_ONCE = 4  # as in cpu/shapley.cpp
_GROWTH = 1.2  # of the nodes, from one rule to the next
_ERROR = 1e-15  # of an integral, over the largest value that its integrand could have
_ELLIPSES = np.geomspace(1.001, 1e4, 400)


def reach_of(node_count: int) -> float:
    """Return the sum of relative changes up to which Gauss-Legendre's rule of so many nodes reaches rounding.

    On the Bernstein ellipse ``rho``, whose longer half axis is ``a``, a product of factors is at most
    ``exp((a - 1) sum / 2)`` times that of their largest sizes. The rule's error is at most ``32 / 15`` of that, over
    ``rho^(2 n - 2) (rho^2 - 1)`` (Trefethen 2013). Every ellipse gives a true bound, so the best of some is taken.
    """
    rho = _ELLIPSES
    room = math.log(_ERROR * 15 / 32) + (2 * node_count - 2) * np.log(rho) + np.log(rho * rho - 1)
    return float((2 * room / ((rho + 1 / rho) / 2 - 1)).max())


@cache
def _rule(node_count: int) -> tuple[Floats, Floats, float]:
    nodes, weights = roots_legendre(node_count)
    return (nodes + 1) / 2, weights / 2, reach_of(node_count)


class Quadrature:
    """Rules on the unit interval with ever more nodes. The last suffices for any game of so many players."""

    def __init__(self, player_count: int) -> None:
        counts = [_NODES_AT_ONCE]
        while 2 * counts[-1] < player_count and _rule(counts[-1])[2] < 2 * player_count:  # no change is above 2
            counts.append(_NODES_AT_ONCE * math.ceil(_GROWTH * counts[-1] / _NODES_AT_ONCE))
        nodes, weights, reaches = zip(*map(_rule, counts), strict=True)
        self._numbers = np.concatenate(nodes), np.concatenate(weights), np.array(reaches)
        self._starts = np.cumsum([0, *counts])
        addresses = [pointer(array, np.float64, len(array)) for array in self._numbers]
        self.struct: Any = CQuadrature(*addresses, starts_pointer(self._starts, sum(counts)), len(counts))


def add_shapley_values(
    factors: tuple[Floats, Floats], coefficients: Floats, differs: Mask, rules: Quadrature, threads: int, values: Floats
) -> None:
    """Add the games' values to ``values``, which has a line for each row. ``cpu/interface.hpp`` defines the rest."""
    present, absent = factors
    (rows, background, players), vectors = differs.shape, len(coefficients)
    assert vectors % VECTORS_AT_ONCE == 0
    games = CProductGames(
        pointer(present, np.float64, rows, players, vectors),
        pointer(absent, np.float64, background, players, vectors),
        pointer(coefficients, np.float64, vectors),
        pointer(differs, np.bool_, rows, background, players),
        *differs.shape,
        vectors,
    )
    out = pointer(values, np.float64, rows, players, is_written=True)
    library().call("add_shapley_values", games, rules.struct, threads, out)
