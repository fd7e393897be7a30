"""Fitting the sigmoid that turns each pair's score into a probability (Platt 1999)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hullgap.arrays import Floats, Ints
from hullgap.matrices.merging import Merged

FOLDS = 5

_MOST_COUNTED = 2**52  # total weight, up to which float64 counts copies exactly
_NEWTON_STEPS = 100
_RIDGE = 1e-12  # on the Hessian, for each copy of a row
_CONVERGED = 1e-12  # Newton decrement, relative to the loss
_STEP_LENGTHS = 0.5 ** np.arange(40)  # that the line search tries
_LEAST_SLOPE = 1e-3  # of the logit, in scores divided by the largest


class _HeldOut(NamedTuple):
    """One class's held-out scores in one pair, and how many copies of a row each stands for."""

    scores: Floats
    counts: Floats


def cross_validated_sigmoids(
    merged: Merged, random: np.random.RandomState, held_out_scores: Callable[[Floats, Ints], Floats]
) -> Floats:
    """Return each pair's ``(A, B)``, for which its first class has probability ``1 / (1 + exp(A s + B))``.

    ``held_out_scores(shares, rows)`` trains on those shares of the merged rows' weights. It returns
    the scores ``s`` of ``rows``, positive for the first class, against each of the other classes.
    """
    labels = merged.labels
    sample_weight = merged.weights
    is_counted = (sample_weight == np.round(sample_weight)).all() and sample_weight.sum() < _MOST_COUNTED
    copies = sample_weight if is_counted else np.bincount(merged.owners).astype(np.float64)
    folds = []
    for held in _fold_counts(labels, copies, random):
        if held.any():
            shares = 1 - held / copies
            shares[(np.bincount(labels, shares) == 0)[labels]] = 1.0  # a class of one row cannot be held out
            rows = np.flatnonzero(held)
            folds.append((labels[rows], held_out_scores(shares, rows), (held * sample_weight / copies)[rows]))
    held_labels, scores, counts = map(np.concatenate, zip(*folds, strict=True))
    counts *= copies.sum() / sample_weight.sum()

    class_count = len(merged.lengths)
    class_scores = [scores[held_labels == label] for label in range(class_count)]
    class_counts = [counts[held_labels == label] for label in range(class_count)]
    sigmoids = []
    for first, second in zip(*np.triu_indices(class_count, 1), strict=True):
        positives = _HeldOut(class_scores[first][:, second - 1], class_counts[first])
        negatives = _HeldOut(class_scores[second][:, first], class_counts[second])
        sigmoids.append(_sigmoid(positives, negatives))
    return np.array(sigmoids)


def _fold_counts(labels: Ints, copies: Floats, random: np.random.RandomState) -> Floats:
    """Return how many copies of each row each fold holds out.

    Each class's copies are dealt out to the folds like cards, so that a weight acts as repeated rows.
    """
    order = np.lexsort((random.random_sample(len(labels)), labels))
    ends = np.empty(len(labels))
    ends[order] = np.cumsum(copies[order])
    folds = np.arange(FOLDS)[:, None]
    return np.asarray((ends + folds) // FOLDS - (ends - copies + folds) // FOLDS)


def _sigmoid(positives: _HeldOut, negatives: _HeldOut) -> Floats:
    """Return ``(A, B)`` by Newton's method on Platt's smoothed likelihood. The slope may flatten, but not reverse."""
    scores = np.concatenate([positives.scores, negatives.scores])
    counts = np.concatenate([positives.counts, negatives.counts])
    positive_target = (positives.counts.sum() + 1) / (positives.counts.sum() + 2)
    negative_target = 1 / (negatives.counts.sum() + 2)
    targets = np.repeat([positive_target, negative_target], [len(positives.scores), len(negatives.scores)])
    largest_score = float(np.abs(scores).max()) or 1.0
    design = np.array([scores / largest_score, np.ones(len(scores))])
    ridge = _RIDGE * counts.sum() * np.eye(2)

    def loss(parameters: Floats) -> float:
        logits = parameters @ design
        return float(counts @ (np.logaddexp(0, logits) - targets * logits))

    prior = counts @ targets / counts.sum()
    prior_logit = np.log(prior / (1 - prior))
    parameters = np.array([0.0, prior_logit])  # the logit's slope and offset
    for _ in range(_NEWTON_STEPS):
        fitted = expit(parameters @ design)
        gradient = design @ (counts * (fitted - targets))
        hessian = (design * (counts * fitted * (1 - fitted))) @ design.T + ridge
        step = np.linalg.solve(hessian, gradient)
        current = loss(parameters)
        if step @ gradient < _CONVERGED * current:
            break
        length = next((length for length in _STEP_LENGTHS if loss(parameters - length * step) < current), 0.0)
        parameters = parameters - length * step
    if parameters[0] < _LEAST_SLOPE:
        parameters = np.array([_LEAST_SLOPE, prior_logit])
    slope, offset = parameters
    return np.array([-slope / largest_score, -offset])
