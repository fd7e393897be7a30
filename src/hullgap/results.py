"""Statuses and verdicts that every layer shares."""

from enum import StrEnum


class Status(StrEnum):
    """How a solve ended.

    Attributes
    ----------
    OPTIMAL : str
        The tolerance was reached.
    HULLS_MEET : str
        There is no gap, as far as float64 can tell.
    STALLED : str
        Rounding or conditioning prevents more progress.
    OUT_OF_ITERATIONS : str
        ``max_iter`` was reached.
    OUT_OF_TIME : str
        ``max_time`` was reached.

    Examples
    --------
    >>> import hullgap
    >>> hullgap.distance([[0]], [[1]]).status == hullgap.Status.OPTIMAL == "optimal"
    True
    """

    OPTIMAL = "optimal"
    HULLS_MEET = "hulls meet"
    STALLED = "stalled"
    OUT_OF_ITERATIONS = "out of iterations"
    OUT_OF_TIME = "out of time"


class Verdict(StrEnum):
    """Whether two classes can be separated.

    Attributes
    ----------
    SEPARABLE : str
        A plane has every row strictly on its own side.
    TOUCHING : str
        There is no margin, but a plane has no row on its wrong side, and some strictly on their own.
    OVERLAPPING : str
        The hulls meet, and there is no such plane.
    UNDECIDED : str
        Time or precision ran out.

    Examples
    --------
    >>> import hullgap
    >>> print(hullgap.check([[0], [1], [1], [2]], [0, 0, 1, 1]).verdict)
    touching
    """

    SEPARABLE = "separable"
    TOUCHING = "touching"
    OVERLAPPING = "overlapping"
    UNDECIDED = "undecided"


class Strength(StrEnum):
    """What a proof rests on, from the strongest down.

    Attributes
    ----------
    EXACT : str
        Rational arithmetic, or a theorem.
    ROUNDING_BOUNDED : str
        Floating point, with every rounding error bounded.
    TOLERANCE : str
        Only that the hulls are within a stated distance.
    NONE : str
        Nothing is proved.

    Examples
    --------
    >>> import hullgap
    >>> print(hullgap.check([[0], [1], [2]], [0, 1, 0]).pairs[0].strength)
    exact
    """

    EXACT = "exact"
    ROUNDING_BOUNDED = "rounding-bounded"
    TOLERANCE = "tolerance"
    NONE = "none"
