"""A model whose machines all have a coefficient for every one of its support vectors, the landmarks."""

import numpy as np

from hullgap.arrays import Floats, Ints, Matrix
from hullgap.models.model import Model
from hullgap.models.spaces import Space


def landmark_model(
    space: Space, support: Ints, landmarks: Matrix, dual_coef: Floats, intercept: Floats, coef: Matrix | None
) -> Model:
    """Return the model. ``dual_coef`` has a line for each machine."""
    lengths, machines = np.array([len(support)]), np.arange(len(intercept))[None]
    return Model(space, support, landmarks, dual_coef, intercept, lengths, machines, dual_coef.sum(axis=1), coef)


def is_on_landmarks(model: Model, machine_count: int) -> bool:
    """Return whether the model has so many machines, in that form."""
    return np.array_equal(model.machines, np.arange(machine_count)[None])
