"""Platt's sigmoids, fitted for all pairs of classes at once by Newton's method on his smoothed likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hullgap.arrays import Floats, Ints, Mask
from hullgap.models.pairs import pair_count, pairs_of

_NEWTON_STEPS = 100
_MAX_HALVINGS = 40  # of a step
_RIDGE = 1e-12  # on the Hessian, for each observation
_CONVERGED = 1e-12  # Newton decrement, relative to the loss
_MIN_SLOPE = 1e-3  # of the logit, in scores divided by the largest


class _Observations(NamedTuple):
    """Held-out scores, each in one pair. Parameters have a column for each pair: the logit's slope and offset."""

    pair_count: int
    pairs: Ints
    scores: Floats
    counts: Floats
    targets: Floats  # the smoothed probability of the pair's first class

    def summed(self, values: Floats | float) -> Floats:
        return np.asarray(np.bincount(self.pairs, self.counts * values, self.pair_count), np.float64)

    def logits(self, parameters: Floats) -> Floats:
        return np.asarray(parameters[0, self.pairs] * self.scores + parameters[1, self.pairs])

    def losses(self, parameters: Floats) -> Floats:
        logits = self.logits(parameters)
        return self.summed(np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits))) - self.targets * logits)

    def newton_steps(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return each pair's step uphill, and its decrement."""
        fitted = expit(self.logits(parameters))
        errors, variances = fitted - self.targets, fitted * (1 - fitted)
        gradients = np.array([self.summed(errors * self.scores), self.summed(errors)])
        ridge = _RIDGE * np.maximum(self.summed(1.0), 1.0)
        cross = self.summed(variances * self.scores)
        hessians = np.array(
            [[self.summed(variances * self.scores**2) + ridge, cross], [cross, self.summed(variances) + ridge]]
        )
        steps = np.linalg.solve(hessians.T, gradients.T[:, :, None])[:, :, 0].T
        return steps, (steps * gradients).sum(axis=0)

    def of_pairs(self, is_kept: Mask) -> "_Observations":
        if is_kept.all():
            return self
        places = np.flatnonzero(is_kept[self.pairs])
        return _Observations(
            self.pair_count, self.pairs[places], self.scores[places], self.counts[places], self.targets[places]
        )


def uncalibrated_sigmoids(class_count: int) -> Floats:
    """Return the sigmoids whose logits are the scores themselves."""
    return np.tile([-1.0, 0.0], (pair_count(class_count), 1))


def fitted_sigmoids(labels: Ints, scores: Floats, counts: Floats) -> Floats:
    """Return each pair's ``(A, B)``, from each row's score against each other class, weighted by ``counts``.

    A slope may flatten, but not reverse. A pair that lacks rows of one of its classes stays uncalibrated.
    """
    class_count = scores.shape[1] + 1
    count, pairs = pair_count(class_count), pairs_of(class_count).against[labels].ravel()
    firsts, seconds = np.triu_indices(class_count, 1)
    totals = np.bincount(labels, counts, class_count)
    is_first = firsts[pairs] == labels.repeat(class_count - 1)
    targets = np.where(is_first, (1 - 1 / (totals[firsts] + 2))[pairs], (1 / (totals[seconds] + 2))[pairs])
    largest = np.zeros(count)
    np.maximum.at(largest, pairs, np.abs(scores).ravel())
    largest[largest == 0] = 1.0
    observations = _Observations(count, pairs, scores.ravel() / largest[pairs], counts.repeat(class_count - 1), targets)

    has_both = (totals[firsts] > 0) & (totals[seconds] > 0)
    prior = np.divide(observations.summed(targets), observations.summed(1.0), out=np.full(count, 0.5), where=has_both)
    prior_logit = np.log(prior / (1 - prior))
    slope, offset = _minimised(observations.of_pairs(has_both), np.array([np.zeros(count), prior_logit]))
    is_flat = slope < _MIN_SLOPE
    sigmoids = -np.column_stack([np.maximum(slope, _MIN_SLOPE) / largest, np.where(is_flat, prior_logit, offset)])
    return np.where(has_both[:, None], sigmoids, uncalibrated_sigmoids(class_count))


def _minimised(observations: _Observations, parameters: Floats) -> Floats:
    """Return the parameters of the least losses. A pair's observations are dropped once it has converged."""
    losses = observations.losses(parameters)
    for _ in range(_NEWTON_STEPS):
        steps, decrements = observations.newton_steps(parameters)
        is_open = decrements > _CONVERGED * losses
        if not is_open.any():
            break
        searching = observations = observations.of_pairs(is_open)
        for _ in range(_MAX_HALVINGS):
            tried = searching.losses(parameters - steps)
            is_better = is_open & (tried < losses)
            parameters, losses = np.where(is_better, parameters - steps, parameters), np.where(is_better, tried, losses)
            is_open &= ~is_better
            if not is_open.any():
                break
            searching, steps = searching.of_pairs(is_open), steps / 2
        observations = observations.of_pairs(~is_open)  # rounding hides any further gain of the others
    return parameters
