"""Fitting the sigmoid that turns each pair's score into a probability (Platt 1999)."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from hullgap.arrays import Floats, Ints
from hullgap.matrices.merging import Merged

FOLDS = 5


def cross_validated_sigmoids(
    merged: Merged, random: np.random.RandomState, held_out_scores: Callable[[Floats, Ints], Floats]
) -> Floats:
    """Return each pair's ``(A, B)``, for which its first class has probability ``1 / (1 + exp(A s + B))``.

    ``held_out_scores(shares, rows)`` trains on those shares of the merged rows' weights. It returns
    the scores ``s`` of ``rows``, positive for the first class, against each of the other classes.
    """
    labels, classes = merged.labels, len(merged.lengths)
    is_counted = (merged.weights == np.round(merged.weights)).all() and merged.weights.sum() < 2**52
    copies = merged.weights if is_counted else np.bincount(merged.owners).astype(np.float64)
    rows, scores, counts = [], [], []
    for held in _fold_counts(labels, copies, random):
        if held.any():
            shares = 1 - held / copies
            shares[(np.bincount(labels, shares) == 0)[labels]] = 1.0  # a class of one row cannot be held out
            rows.append(np.flatnonzero(held))
            scores.append(held_out_scores(shares, rows[-1]))
            counts.append((held * merged.weights / copies)[rows[-1]])
    of_class = [labels[np.concatenate(rows)] == label for label in range(classes)]
    all_scores = np.concatenate(scores)
    all_counts = np.concatenate(counts) * (copies.sum() / merged.weights.sum())
    sides = [(all_scores[chosen], all_counts[chosen]) for chosen in of_class]
    return np.array(
        [
            _sigmoid(sides[i][0][:, j - 1], sides[i][1], sides[j][0][:, i], sides[j][1])
            for i, j in zip(*np.triu_indices(classes, 1), strict=True)
        ]
    )


def _fold_counts(labels: Ints, copies: Floats, random: np.random.RandomState) -> Floats:
    """Deal each class's copies out to the folds like cards, so that a weight acts as repeated rows."""
    order = np.lexsort((random.random_sample(len(labels)), labels))
    ends = np.empty(len(labels))
    ends[order] = np.cumsum(copies[order])
    folds = np.arange(FOLDS)[:, None]
    return np.asarray((ends + folds) // FOLDS - (ends - copies + folds) // FOLDS)


def _sigmoid(first: Floats, first_counts: Floats, second: Floats, second_counts: Floats) -> Floats:
    """Newton's method on Platt's smoothed likelihood. The slope may flatten, but never reverse."""
    scores, counts = np.concatenate([first, second]), np.concatenate([first_counts, second_counts])
    positives, negatives = first_counts.sum(), second_counts.sum()
    targets = np.repeat([(positives + 1) / (positives + 2), 1 / (negatives + 2)], [len(first), len(second)])
    size = float(np.abs(scores).max()) or 1.0
    design = np.array([scores / size, np.ones(len(scores))])

    def loss(line: Floats) -> float:
        logits = line @ design
        return float(counts @ (np.logaddexp(0, logits) - targets * logits))

    prior = counts @ targets / counts.sum()
    line = flat = np.array([0.0, np.log(prior / (1 - prior))])
    for _ in range(100):
        fitted = expit(line @ design)
        slope = design @ (counts * (fitted - targets))
        curvature = (design * (counts * fitted * (1 - fitted))) @ design.T + 1e-12 * counts.sum() * np.eye(2)
        move, before = np.linalg.solve(curvature, slope), loss(line)
        if move @ slope < 1e-12 * before:
            break
        step = next((step for step in 0.5 ** np.arange(40) if loss(line - step * move) < before), 0.0)
        line = line - step * move
    if line[0] < 1e-3:
        line = np.array([1e-3, flat[1]])
    return np.array([-line[0] / size, -line[1]])
