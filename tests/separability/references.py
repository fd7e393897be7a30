"""Answers that share no code with the library."""

import itertools
from fractions import Fraction

import numpy as np
from scipy.optimize import brentq, linprog


def exact_verdict(X, y):
    """In the plane. Weakly separating normals form a cone, spanned by normals and directions of differences."""
    points = [tuple(map(Fraction, row)) for row in X.tolist()]
    steps = {(a[0] - b[0], a[1] - b[1]) for a, b in itertools.permutations(points, 2)}
    weak = []
    for u, v in steps | {(-v, u) for u, v in steps}:
        scores = np.array([u * a + v * b for a, b in points])
        if scores[y].min() >= scores[~y].max() and scores.min() < scores.max():
            weak.append((u, v))
    scores = np.array([sum(u * a + v * b for u, v in weak) for a, b in points])
    return "overlapping" if not weak else "separable" if scores[y].min() > scores[~y].max() else "touching"


def by_linear_programmes(X, y):
    """Returns the kind of separation, and each infinite coefficient's limit. The columns must be independent."""
    count, rows = y.max() + 1, np.column_stack([np.ones(len(y)), X])
    unit = np.eye(count)[:, 1:]
    A = np.array(
        [np.kron(unit[own] - unit[j], row) for row, own in zip(rows, y, strict=True) for j in range(count) if j != own]
    )

    def most(gain):
        return -linprog(-gain, A_ub=-A, b_ub=np.zeros(len(A)), bounds=(-1, 1)).fun

    if most(A.sum(axis=0)) < 1e-7:
        return "none", {}
    is_complete = linprog(np.zeros(A.shape[1]), A_ub=-A, b_ub=-np.ones(len(A)), bounds=(None, None)).status == 0
    limits = {}
    for place, coefficient in enumerate(np.eye(A.shape[1])):
        rises, falls = most(coefficient) > 1e-7, most(-coefficient) > 1e-7
        block, column = divmod(place, rows.shape[1])
        name = column - 1 if column else "(intercept)"
        if rises or falls:
            limits[name if count == 2 else (block + 1, name)] = (
                np.nan if rises and falls else np.inf if rises else -np.inf
            )
    return "complete" if is_complete else "quasi-complete", limits


class RoundedBox:
    """A cube plus a ball. Its norm is the size at which the ball's radius is a point's distance from the cube."""

    def __init__(self, dimension):
        self.dimension = dimension

    def support_point(self, w):
        return np.sign(w) + w / np.linalg.norm(w)

    def norm(self, x):
        return brentq(lambda size: np.linalg.norm(np.maximum(np.abs(x) - size, 0)) - size, 0, np.abs(x).max())
