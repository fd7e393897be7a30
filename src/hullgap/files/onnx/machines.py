"""An estimator's scores, labels and probabilities as a graph. `hullgap.models` has the same rules in NumPy."""

import math
from typing import Any

import numpy as np

from hullgap.arrays import Array, Floats, Ints, dense, squared_lengths
from hullgap.errors import InputError
from hullgap.estimators.records import fit_of
from hullgap.files.onnx.graph import Value, require_room
from hullgap.files.onnx.kernel_values import kernel_values, require_formula
from hullgap.kernels import Linear
from hullgap.models.coupling import MIN_PAIR_PROBABILITY
from hullgap.models.fit import Fit
from hullgap.models.model import Model
from hullgap.models.p_values import outlier_marks, reach_of_rounding
from hullgap.models.pairs import TIE_BREAK_DIVISOR, pairs_of

_BYTES = 8
_NO_LABEL = "A row has a missing or invalid value, which this model cannot fill in"


class MachineGraph:
    """The results of a fitted estimator on float64 rows. Each method adds its nodes to their graph."""

    def __init__(self, estimator: Any, rows: Value) -> None:
        self._estimator, self._rows = estimator, rows
        self._fit = fit_of(estimator)
        sums, intercept = _sums(self._fit, rows)
        self._sums, self._machine_count = sums, len(intercept)
        self.machine_scores = sums + intercept

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self._estimator, "predict_proba") and self._fit.has_probabilities

    def scores(self) -> tuple[Value, int]:
        """Return ``decision_function``, or a regression's predictions, as a matrix; and its number of columns."""
        is_by_pair = getattr(self._estimator, "decision_function_shape", "ovr") == "ovo"
        if self._machine_count == 1 or self._fit.model is None or is_by_pair:
            return self.machine_scores, self._machine_count
        return self._class_scores(), self._fit.class_count

    def labels(self, classes: Array) -> Value:
        """Return a classifier's predictions, with one of ``classes`` for each of its own."""
        return self._chosen(classes, self._winners())

    def inside_or_not(self) -> Value:
        """Return a one-class model's predictions."""
        scores = self.machine_scores
        return self._marks(scores > 0.0 if self._fit.is_imported else ~(scores < 0.0))

    def marks_by_p_value(self) -> Value:
        """Return -1 where a row's p-value is at most nu, and otherwise 1, as the command line does."""
        assert self._fit.own_help is not None
        left_out, model, nu = self._fit.own_help(), self._fit.kernel_model, self._estimator.nu
        is_inside = ~(self._sums < left_out.threshold(nu))
        if not len(model.support):
            return self._marks(is_inside)
        # A support vector is judged without its own help.
        vectors = dense(model.vectors)
        centre = vectors.mean(axis=0)
        centred = self._rows - centre
        nearness = centred @ (2 * (vectors - centre).T) - squared_lengths(vectors - centre)
        nearest = nearness.then("ArgMax", axis=1)
        square = (centred * centred).row_sums(len(centre)) - nearness.then("GatherElements", nearest, axis=1)
        graph = square.graph
        is_same = ~(square > graph.apply("Gather", np.square(reach_of_rounding(vectors)), nearest))
        is_kept = graph.apply("Gather", outlier_marks(left_out.of_training_rows(model.support), nu) > 0, nearest)
        return self._marks(is_same.then("And", is_kept) | (~is_same).then("And", is_inside))

    def probabilities(self) -> Value:
        """Return ``predict_proba``, by Gauss-Jordan elimination on the system of `hullgap.models.coupling`."""
        count, graph = self._fit.class_count, self._rows.graph
        slopes, offsets = np.asarray(self._fit.sigmoids).T
        wins = 1.0 / ((self.machine_scores * (-slopes if count == 2 else slopes) + offsets).then("Exp") + 1.0)
        wins = wins.then("Max", MIN_PAIR_PROBABILITY).then("Min", 1 - MIN_PAIR_PROBABILITY)
        both = graph.side_by_side([wins, 1.0 - wins])
        if count == 2:
            return both
        first, second = pairs_of(count).sides.T
        places = np.zeros((count, count), np.int64)
        places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
        identity = np.eye(count)
        beats, is_beaten = (both.taken(each) * (1 - identity) for each in (places, places.T))
        system = 1.0 - beats * is_beaten + (is_beaten * is_beaten).row_sums(count) * identity
        # With the right side, all ones, as a further column:
        system = system @ np.eye(count, count + 1) + np.eye(count + 1)[-1]
        for step in range(count):  # the matrix is positive definite, and so needs no pivoting
            line = system.taken([step])
            system = system - (system.taken([step], 2) - identity[:, [step]]) * (line / line.taken([step], 2))
        solutions: Value = system.taken(count, 2).then("Max", 0.0)
        return solutions / solutions.row_sums(count)

    def _winners(self) -> Value:
        scores, fit = self.machine_scores, self._fit
        if self._machine_count == 1:
            takes_zero = fit.model is not None and fit.tie_ranks[0] < fit.tie_ranks[1]
            return (~(scores < 0.0) if takes_zero else scores > 0.0).cast(np.int64)
        if fit.model is not None and getattr(self._estimator, "break_ties", False):
            scores = self._class_scores()
        elif fit.model is not None:
            positive, negative = fit.tie_ranks[pairs_of(fit.class_count).sides.T]
            wins = scores.graph.where(scores.then("Equal", 0.0), (positive - negative).astype(float), scores) > 0.0
            scores = self._votes(wins) - fit.tie_ranks / fit.class_count
        return scores.then("ArgMax", axis=1)

    def _class_scores(self) -> Value:
        sums = self._signed_sums(self.machine_scores)
        return self._votes(~(self.machine_scores < 0.0)) + sums / ((sums.then("Abs") + 1.0) * float(TIE_BREAK_DIVISOR))

    def _votes(self, wins: Value) -> Value:
        return self._signed_sums(wins.cast(np.float64)) + np.arange(float(self._fit.class_count))

    def _signed_sums(self, values: Value) -> Value:
        count = self._fit.class_count
        signs = np.where(np.arange(count - 1) < np.arange(count)[:, None], -1.0, 1.0)
        return (values.taken(pairs_of(count).against) * signs).row_sums(count - 1).reshaped(-1, count)

    def _marks(self, is_inside: Value) -> Value:
        return self._chosen(np.array([-1, 1], np.int64), is_inside.cast(np.int64))

    def _chosen(self, labels: Array, places: Value) -> Value:
        """Return the labels at a column of places. ONNX has no assertion, so a NaN score asks for one too many."""
        is_invalid = self.machine_scores.row_sums(self._machine_count).is_nan().cast(np.int64)
        places = (places + is_invalid * np.int64(len(labels))).reshaped(-1)
        return places.graph.apply("Gather", labels, places, name=_NO_LABEL)


def onnx_classes(classes: Any) -> Array:
    """Return the classes in a type that ONNX has: text, truth values, int64 or float64."""
    labels = np.asarray(classes).tolist()
    if np.asarray(classes).dtype.kind not in "mM":
        if all(isinstance(label, str) for label in labels):
            return np.array(labels, object)
        if all(isinstance(label, bool) for label in labels):
            return np.array(labels)
        if all(isinstance(label, int | float) and abs(label) < 2**63 for label in labels):
            return np.array(labels, np.int64 if all(label == int(label) for label in labels) else np.float64)
    raise InputError(f"ONNX has labels of text or of numbers, and not such as {classes[0]!r}. Fit on one of those.")


def _sums(fit: Fit, rows: Value) -> tuple[Value, Floats]:
    """Return the machines' scores without their intercepts, and those."""
    model = fit.model
    if model is not None:
        require_formula(model.space)
        if not isinstance(model.space, Linear):
            return _kernel_sums(model, rows), model.intercept
    planes, intercept = fit.planes
    require_room(_BYTES * math.prod(np.shape(planes)))
    planes = np.atleast_2d(dense(planes)).astype(np.float64)
    return rows @ planes.T, np.zeros(len(planes)) + intercept


def _kernel_sums(model: Model, rows: Value) -> Value:
    count, width = model.vectors.shape
    if not count:
        return rows @ np.zeros((width, model.machine_count))
    require_room(_BYTES * count * width)
    values = kernel_values(model.space, rows, dense(model.vectors))
    if model.machine_count == 1:
        return values @ model.dual_coef.T
    # A vector serves few of the pairs, so each segment is multiplied by its own lines alone.
    segments = np.split(np.arange(count), np.cumsum(model.lengths)[:-1])
    parts = rows.graph.side_by_side([_segment_sums(values, model.dual_coef, segment) for segment in segments])
    places = np.argsort(model.machines.ravel()).reshape(model.machine_count, -1)
    return parts.taken(places).row_sums(places.shape[1]).reshaped(-1, model.machine_count)


def _segment_sums(values: Value, dual_coef: Floats, segment: Ints) -> Value:
    if not len(segment):
        return values.taken([0]) * np.zeros(len(dual_coef))
    return values.then("Slice", segment[:1], segment[-1:] + 1, np.ones(1, np.int64)) @ dual_coef[:, segment].T
