"""What a logistic regression is fitted to: classes in some order, or shares of successes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hullgap.arrays import Floats, Ints
from hullgap.proofs.reading import require


class Responses(NamedTuple):
    """One entry for each row that takes part and each class that it has. Only a share gives a row two."""

    rows: Ints  # positions in the data
    codes: Ints  # places among the classes
    weights: Floats
    classes: list[Any]  # those that occur; the first is the reference

    @classmethod
    def of_classes(
        cls, classes: Sequence[Any], codes: Ints, weights: Floats, order: Sequence[Any] | None = None
    ) -> "Responses":
        """Return the responses of labelled rows. An ``order`` lists all the classes, and replaces their own."""
        if order is not None:
            require(len(order) == len(classes) and set(order) == set(classes), "its order is not one of the classes")
            places = np.array([order.index(name) for name in classes])
            classes, codes = [classes[own] for own in np.argsort(places)], places[codes]
        rows = np.flatnonzero(weights)
        present, codes = np.unique(codes[rows], return_inverse=True)
        return cls(rows, codes, weights[rows], [classes[place] for place in present])

    @classmethod
    def of_shares(cls, values: Sequence[Any], codes: Ints, trials: Floats) -> "Responses":
        """Return the failures, as class 0, and the successes of rows whose shares of successes are ``values[codes]``.

        Whether the fit is finite depends only on which rows have any of each, and not on how many.
        """
        used = np.flatnonzero(trials)
        present = [values[code] for code in codes[used].tolist()]
        require(all(isinstance(value, int | float) and 0 <= value <= 1 for value in present), "a label is no share")
        shares = np.array(present, np.float64)
        parts = np.column_stack([1 - shares, shares])
        places, outcomes = np.nonzero(parts)
        rows = used[places]
        occurring, own_codes = np.unique(outcomes, return_inverse=True)
        return cls(rows, own_codes, trials[rows] * parts[places, outcomes], occurring.tolist())
