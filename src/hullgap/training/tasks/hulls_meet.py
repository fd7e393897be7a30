"""The error for two classes whose hulls meet, with a common point as witness and advice on what to change."""

import math

import numpy as np

from hullgap.arrays import Floats, Mask, Matrix
from hullgap.errors import HullsMeetError
from hullgap.kernels import Kernel
from hullgap.models.pairs import pairs_of
from hullgap.models.spaces import Space
from hullgap.results import Status
from hullgap.solvers.settings import Settings
from hullgap.text import rounded_down
from hullgap.training.machines import Machines
from hullgap.training.pairs import largest_nu
from hullgap.training.rows import MergedRows

_CRITICAL_NU_SECONDS = 2.0  # that an error's message may spend on finding the critical nu

# Relative differences that are taken for rounding.
_BELOW_NU = 1e-6  # between the critical nu and one at which the hulls were found to meet
_BELOW_LARGEST = 1e-9  # between the critical nu and the largest feasible one


def witness_of(rows: MergedRows, machines: Machines, pair: int) -> Floats:
    """Return the size of the pair's coefficient on each of the user's rows."""
    pairs = pairs_of(rows.class_count)
    dual_coef = np.zeros(rows.count)
    for label, line in zip(pairs.sides[pair], pairs.lines[pair], strict=True):
        dual_coef += np.where(rows.labels == label, np.abs(machines.variables[line]), 0)
    positions, shared = rows.merged.share_out(dual_coef[None], rows.sample_weight[None] * machines.unit_caps[pair])
    witness = np.zeros(len(rows.given.y))
    witness[positions] = shared[0]
    return witness


def hulls_meet_error(
    rows: MergedRows,
    space: Space,
    machines: Machines,
    pair: int,
    witness: Floats,
    nu: float | None,
    settings: Settings,
    other_cure: str = "",
) -> HullsMeetError:
    """Return the error for a pair that has no margin at that ``nu``; if that is None, no hard margin."""
    first, second = names = rows.names_of(pair)
    if thinness := _thinness(rows, space, pair):
        cure = "Or use a finite C." if nu is None else f"Or raise nu.{other_cure}"
        message = f"Classes {first!r} and {second!r} are {thinness} {cure}"
    elif nu is None:
        message = (
            f"Classes {first!r} and {second!r} touch or overlap, as far as float64 can tell: a point lies in both "
            f"hulls (the error's witness, on {np.count_nonzero(witness)} rows), so no hard margin separates them. "
            "Use a finite C or a nu, or another kernel; hullgap.check tells which rows are at fault."
        )
    else:
        critical = critical_nu_of(rows, space, pair, settings.within(_CRITICAL_NU_SECONDS))
        cure = _advice_on_nu(float(nu), critical, largest_nu(rows.class_totals)[pair], other_cure)
        message = (
            f"At nu={nu:g} the reduced hulls of classes {first!r} and {second!r} meet, as far as float64 can "
            f"tell, so there is no margin. {cure}"
        )
    return HullsMeetError(message, names, witness, math.sqrt(abs(machines.squared_norm[pair])))


def critical_nu_of(rows: MergedRows, space: Space, pair: int, settings: Settings) -> float | None:
    """Return the nu at which the pair's hulls part, or None if it cannot be found."""
    if rows.is_sample or not (isinstance(space, Kernel) and space.positive_semidefinite):
        return None
    from hullgap.separability.critical import find_critical_nu

    result = find_critical_nu(*_rows_of_pair(rows, pair), space, settings, True)
    return result.value if result and result.status == Status.OPTIMAL else None


def _thinness(rows: MergedRows, space: Space, pair: int) -> str:
    """Return an explanation if a theorem shows that the hulls are apart, so that only rounding makes them meet."""
    if rows.is_sample or not isinstance(space, Kernel):
        return ""
    from hullgap.separability.nearest import are_apart_by_theorem, reduced, too_thin

    full_hulls = reduced(*_rows_of_pair(rows, pair), 0.0)
    return too_thin(space) if are_apart_by_theorem(full_hulls, space) else ""


def _rows_of_pair(rows: MergedRows, pair: int) -> tuple[Matrix, Mask, Floats]:
    """Return the pair's rows, which of them are positive, and their weights."""
    sides = pairs_of(rows.class_count).sides[pair]
    own = np.flatnonzero(np.isin(rows.labels, sides))
    return rows.narrow_rows[own], rows.labels[own] == sides[0], rows.sample_weight[own]


def _advice_on_nu(nu: float, critical_nu: float | None, limit: float, other_cure: str) -> str:
    """Return a sentence that says which nu to try instead, and then the other cure if any nu can help."""
    if critical_nu is None or critical_nu < nu * (1 - _BELOW_NU):  # then it was rounding that closed the gap
        return f"Raise nu (it can be at most {rounded_down(limit)}), or use another kernel.{other_cure}"
    if critical_nu >= limit * (1 - _BELOW_LARGEST):
        return "They meet for every nu; use another kernel."
    return f"Use a nu above {critical_nu:.6g} and at most {rounded_down(limit)}.{other_cure}"
