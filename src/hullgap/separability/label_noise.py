"""Multinomial logistic models of labels of which some share, the noise, is wrong: any other class alike."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit, softmax

from hullgap.arrays import Floats, Ints, Matrix
from hullgap.solvers.settings import Settings

_RIDGE = 1.0
_WIDE_RIDGE = 10.0  # more, for each dense column that varies to a row, up to one
_NOISE_OF_PLANES = (1e-3, 0.05)  # the range; a larger share would let the planes explain away honest overlap
_NOISE_OF_SCORES = (1e-12, 0.3)
_FIRST_NOISE = 0.02
_LOG_SHARPNESS = (-2.0, 1.5)
_STEPS = 100


class _Loss(NamedTuple):
    """The labels' negative log-likelihood, with its gradients by the scores and by the logit of the noise."""

    value: float
    by_scores: Floats
    by_noise: float

    @classmethod
    def of(cls, scores: Floats, noise: float, codes: Ints, weights: Floats) -> "_Loss":
        own, others = (np.arange(len(codes)), codes), scores.shape[1] - 1
        chances = softmax(scores, axis=1)
        right, stray = chances[own], noise / others
        seen = (1 - noise - stray) * right + stray
        chances[own] -= 1
        chances *= (weights * (1 - noise - stray) * right / seen)[:, None]
        by_noise = -(weights / seen) @ ((1 - right) / others - right) * noise * (1 - noise)
        return cls(float(-weights @ np.log(seen)), chances, float(by_noise))


def fitted_planes(X: Matrix, codes: Ints, weights: Floats, class_count: int, settings: Settings) -> Floats:
    """Return each class's plane as a column, with its constant last. Wrong labels hardly bend them."""
    ridge = _RIDGE + (0.0 if sp.issparse(X) else _WIDE_RIDGE * min(X.any(axis=0).sum() / len(codes), 1.0))

    def objective(variables: Floats) -> tuple[float, Floats]:
        planes = variables[:-1].reshape(-1, class_count)
        loss = _Loss.of(X @ planes[:-1] + planes[-1], expit(variables[-1]), codes, weights)
        gradient = np.vstack([X.T @ loss.by_scores + ridge * planes[:-1], loss.by_scores.sum(axis=0)])
        value = loss.value + ridge * np.square(planes[:-1]).sum() / 2
        return value / weights.sum(), np.append(gradient, loss.by_noise) / weights.sum()

    start = np.zeros((X.shape[1] + 1, class_count))
    start[-1] = np.log(np.bincount(codes, weights, class_count) + 1)
    limits = np.full((start.size + 1, 2), [-np.inf, np.inf])
    limits[-1] = logit(_NOISE_OF_PLANES)
    return _least(objective, np.append(start, logit(_FIRST_NOISE)), limits, settings)[:-1].reshape(-1, class_count)


def noise_beyond_chance(scores: Floats, codes: Ints, weights: Floats, settings: Settings) -> tuple[float, float]:
    """Return the likeliest share of wrong labels by the held-out scores, and what it gains in log-likelihood.

    Where classes overlap, some rows lie among another class by chance. The share is next to zero unless there are
    more of them than that. The scores' sharpness and offsets are fitted too, since a ridge leaves them too timid.
    """

    def objective(variables: Floats) -> tuple[float, Floats]:
        sharpened = np.exp(variables[0]) * scores
        loss = _Loss.of(sharpened + variables[1:-1], expit(variables[-1]), codes, weights)
        return loss.value, np.r_[(loss.by_scores * sharpened).sum(), loss.by_scores.sum(axis=0), loss.by_noise]

    limits = np.array([_LOG_SHARPNESS, *[(-np.inf, np.inf)] * scores.shape[1], logit(_NOISE_OF_SCORES)])
    start = np.append(np.zeros(scores.shape[1] + 1), logit(_FIRST_NOISE))
    noisy = _least(objective, start, limits, settings)
    limits[-1] = start[-1] = limits[-1, 0]
    clean = _least(objective, start, limits, settings)
    return float(expit(noisy[-1])), objective(clean)[0] - objective(noisy)[0]


def _least(
    objective: Callable[[Floats], tuple[float, Floats]], start: Floats, limits: Floats, settings: Settings
) -> Floats:
    def heed_the_clock(_: Floats) -> None:
        if settings.limit_reached(0):
            raise StopIteration

    options = {"jac": True, "bounds": Bounds(*limits.T), "callback": heed_the_clock, "options": {"maxiter": _STEPS}}
    return np.asarray(minimize(objective, start, method="L-BFGS-B", **options).x)
