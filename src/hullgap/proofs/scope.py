"""What the claims of one proof have in common: one kind of claim, one metric, one way of pairing the classes."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hullgap.arrays import Floats, Matrix, entries, standard_spread
from hullgap.geometry.norms import Norm
from hullgap.proofs.bounds import DistanceBounds
from hullgap.proofs.reading import require
from hullgap.proofs.statement import ProvedPair, pair_name

_SPREAD_AGREEMENT = 1e-9  # standard deviations differ by less between machines
_MAX_NAMED_PAIRS = 10  # of the pairs that a proof leaves out


def shared_metric(distances: Sequence[DistanceBounds], X: Matrix) -> tuple[Norm | None, str]:
    """Return the norm and the name of the scaling in which all the distances are measured."""
    if not distances:
        return None, "none"
    norm = distances[0].norm
    spread = distances[0].spread
    for distance in distances:
        is_alike = distance.norm == norm and np.array_equal(distance.spread, spread)  # type: ignore[arg-type]
        require(is_alike, "its distances are measured in different norms or scales")
    if spread is None:
        return norm, "none"
    others = np.flatnonzero(~np.isclose(spread, standard_spread(X), rtol=_SPREAD_AGREEMENT, atol=0))
    are_one_hot = (spread[others] == 1).all() and np.isin(entries(X[:, others]), (0, 1)).all()
    return norm, "standard" if are_one_hot else "custom"


def coverage(pairs: Sequence[ProvedPair], classes: list[Any]) -> tuple[int, list[str]]:
    """Return how many pairs the data has, and a note that names any which the proof leaves out."""
    covered = {frozenset(pair.classes) for pair in pairs}
    require(len(covered) == len(pairs), "it has two claims about one pair")
    against_rest = {pair.classes[1] is None for pair in pairs}
    require(len(against_rest) == 1, "it sets some classes against each other, and some against the rest")
    every: Any = itertools.combinations(classes, 2)
    total = math.comb(len(classes), 2)
    if against_rest.pop():
        every = ((name, None) for name in classes)
        total = len(classes)
    if len(pairs) == total:
        return total, []
    left_out = (pair_name(pair) for pair in every if frozenset(pair) not in covered)
    names = list(itertools.islice(left_out, _MAX_NAMED_PAIRS))
    if unnamed := total - len(pairs) - len(names):
        names.append(f"and {unnamed:,} more")
    return total, [f"Nothing is claimed about: {', '.join(names)}."]


def weight_notes(weights: Floats) -> list[str]:
    """Return a note on the rows' weights, unless all are 1."""
    if (weights == 1).all():
        return []
    used = weights[weights > 0]
    notes = [f"The rows have the proof's weights, from {used.min():.6g} to {used.max():.6g}; total {used.sum():.6g}."]
    if len(used) < len(weights):
        notes.append(f"Only {len(used):,} of {len(weights):,} rows are used: the others have weight 0.")
    return notes
