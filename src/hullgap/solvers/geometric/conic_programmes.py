"""The nearest points of two small hulls as a conic programme: for HiGHS in the norms 1 and infinity, else for Clarabel.

Its unknowns are the rows' coefficients and the ``difference`` of the two points, whose norm is minimised.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hullgap import packages
from hullgap.arrays import Floats, Matrix, column_peaks, dense
from hullgap.geometry.norms import Norm
from hullgap.proofs.brackets import HullPair
from hullgap.solvers.settings import Settings

_THIN = 1e-3  # a gap, relative to the spread of the rows, that solvers' tolerances begin to blur
_WIDENED = 30 * _THIN  # the relative width to which a change of coordinates stretches such a gap
_DENSE_WIDTH = 600  # columns, up to which the stretch is affordable
_SIMPLEX_TOL = 1e-10
_CONIC_TOL = 1e-11

_REPAIRS = 2
_MIN_ROOM = 1e-7  # a repair moves only coefficients this far from their bounds, relative to the farthest
_MAX_REPAIRED_ENTRIES = 2e6
_MIN_SINGULAR_VALUE = 1e-14
_LONGEST_MOVE = 0.5  # of a coefficient's room


class ConicAnswer(NamedTuple):
    coefficients: Floats
    direction: Floats  # the multipliers of the equations that define the difference
    difference: Floats


class _Constraints(NamedTuple):
    """``points @ coefficients = links @ difference`` and ``members @ coefficients = 1``, within the caps."""

    points: Matrix
    links: Matrix
    members: Matrix
    caps: Floats


def solve_programme(pair: HullPair, norm: Norm, guess: Floats, unit: float, settings: Settings) -> ConicAnswer | None:
    """Return the solver's answer, whatever its status. ``guess`` and ``unit`` are a rough ``w`` and distance."""
    signed = sp.diags_array(pair.signs) @ pair.X
    frame = _frame(pair, guess, unit)
    if sp.issparse(frame):
        points = (signed @ frame).T
    else:  # the far-off position of the slab would swamp its width
        origin = pair.X[(pair.X @ guess * pair.signs).argmin()]
        points = ((pair.X - origin) @ frame).T * pair.signs
    members = 1.0 * np.array(pair.sides)
    constraints = _Constraints(sp.csc_array(points), sp.csc_array(frame.T * unit), sp.csc_array(members), pair.caps)
    solver = _linear_programme if norm.p in (1, math.inf) else _power_cones
    answer = solver(constraints, norm.p, settings.seconds_left())
    if answer is None or not all(np.isfinite(part).all() for part in answer):
        return None
    difference = answer.difference * unit
    direction = frame @ answer.direction
    coefficients = _repaired(pair, signed, answer.coefficients, difference)
    return ConicAnswer(coefficients, direction * np.sign(direction @ answer.difference), difference)


def _frame(pair: HullPair, guess: Floats, unit: float) -> Matrix:
    """Return new coordinates in which the columns are alike in size and the gap is not thin."""
    peaks = np.maximum(column_peaks(pair.X), unit)
    normal = guess * peaks
    gap = unit * min(np.abs(guess).max(), np.linalg.norm(guess)) / np.linalg.norm(normal)
    if gap > _THIN or len(peaks) > _DENSE_WIDTH or sp.issparse(pair.X):
        return sp.diags_array(1 / peaks).tocsr()
    normal /= np.linalg.norm(normal)
    return (np.eye(len(peaks)) + np.outer(normal, normal) * (_WIDENED / gap - 1)) / peaks[:, None]


def _repaired(pair: HullPair, signed: Matrix, coefficients: Floats, difference: Floats) -> Floats:
    """Return coefficients that meet the equations to rounding, where a solver meets them to 1e-9 or so.

    On each side, the one with most room takes up the others' moves, which come from least squares.
    """
    coefficients = np.clip(coefficients, 0, pair.caps)
    for _ in range(_REPAIRS):
        room = np.minimum(coefficients, pair.caps - coefficients)
        anchors = [int(np.where(side, room, -1).argmax()) for side in pair.sides]
        coefficients[anchors] += [1 - coefficients[side].sum() for side in pair.sides]
        free = np.setdiff1d(np.flatnonzero(room > _MIN_ROOM * room.max()), anchors)
        if not len(free) or len(free) * signed.shape[1] > _MAX_REPAIRED_ENTRIES:
            break
        partners = np.where(pair.positive[free], *anchors)
        edges = (dense(signed[free]) - dense(signed[partners])) * room[free, None]
        miss = difference - signed.T @ coefficients
        move = room[free] * np.linalg.lstsq(edges.T, miss, rcond=_MIN_SINGULAR_VALUE)[0]
        if (np.abs(move) < _LONGEST_MOVE * room[free]).all():
            coefficients[free] += move
            np.subtract.at(coefficients, partners, move)
    return np.clip(coefficients, 0, pair.caps)


def _linear_programme(constraints: _Constraints, p: float, seconds: float) -> ConicAnswer | None:
    from scipy.optimize import linprog

    points, links, members, caps = constraints
    width, count = points.shape
    bounds: list[tuple[float | None, float | None]] = [(0, cap if cap < 1 else None) for cap in caps]
    inequalities: dict[str, Any] = {}
    if p == 1:  # the difference is a positive part less a negative part
        own_columns = sp.hstack([-links, links])
        cost = np.ones(2 * width)
        bounds += [(0, None)] * (2 * width)
    else:  # one more unknown bounds each entry of the difference from both sides
        own_columns = sp.hstack([-links, sp.csc_array((width, 1))])
        cost = np.r_[np.zeros(width), 1.0]
        bounds += [(None, None)] * (width + 1)
        both_signs = sp.vstack([sp.eye_array(width), -sp.eye_array(width)])
        box = sp.hstack([sp.csc_array((2 * width, count)), both_signs, -np.ones((2 * width, 1))])
        inequalities = {"A_ub": box, "b_ub": np.zeros(2 * width)}
    tolerances = dict.fromkeys(("primal_feasibility_tolerance", "dual_feasibility_tolerance"), _SIMPLEX_TOL)
    result = linprog(
        np.r_[np.zeros(count), cost],
        A_eq=sp.block_array([[points, own_columns], [members, None]]),
        b_eq=np.r_[np.zeros(width), 1.0, 1.0],
        bounds=bounds,
        options=tolerances | {"time_limit": seconds},
        **inequalities,
    )
    if result.x is None or result.eqlin.marginals is None:
        return None
    coefficients, difference, rest = np.split(result.x, [count, count + width])
    return ConicAnswer(coefficients, result.eqlin.marginals[:width], difference - rest if p == 1 else difference)


def _power_cones(constraints: _Constraints, p: float, seconds: float) -> ConicAnswer | None:
    """Solve for the coefficients, the difference ``z``, and ``r`` with its sum ``t``.

    ``|z_j| <= r_j^(1/p) t^(1 - 1/p)`` bounds the norm of ``z`` by ``t``.
    """
    clarabel = packages.clarabel()
    points, links, members, caps = constraints
    width, count = points.shape
    size = count + 2 * width + 1
    capped = np.flatnonzero(caps < 1)
    unknowns = sp.eye_array(size, format="csr")
    z_places = count + np.arange(width)
    triples = np.column_stack([z_places + width, np.full(width, size - 1), z_places])  # r_j, t and z_j
    rows = [
        sp.hstack([points, -links, sp.csc_array((width, width + 1))]),
        sp.hstack([members, sp.csc_array((2, size - count))]),
        sp.csr_array(np.r_[np.zeros(count + width), np.ones(width), -1.0][None]),
        -unknowns[:count],
        unknowns[capped],
        -unknowns[triples.ravel()],
    ]
    right_side = np.r_[np.zeros(width), 1.0, 1.0, np.zeros(1 + count), caps[capped], np.zeros(triples.size)]
    cones = [clarabel.ZeroConeT(width + 3), clarabel.NonnegativeConeT(count + len(capped))]
    cones += [clarabel.PowerConeT(1 / p)] * width

    options = clarabel.DefaultSettings()
    options.verbose = False
    options.time_limit = seconds
    options.max_threads = 1
    options.tol_gap_abs = options.tol_gap_rel = options.tol_feas = _CONIC_TOL
    cost = np.r_[np.zeros(size - 1), 1.0]
    matrix = sp.csc_matrix(sp.vstack(rows))
    solution = clarabel.DefaultSolver(sp.csc_matrix((size, size)), cost, matrix, right_side, cones, options).solve()
    values = np.array(solution.x)
    return ConicAnswer(values[:count], np.array(solution.z[:width]), values[z_places])
