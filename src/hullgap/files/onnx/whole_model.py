"""A whole model as one graph, from a table's columns or a matrix to labels, scores and probabilities."""

import json
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor

import hullgap
from hullgap.errors import InputError
from hullgap.estimators.records import estimator_in, is_pipeline
from hullgap.estimators.wrappers import unwrapped
from hullgap.files.encoder import TableEncoder
from hullgap.files.onnx.graph import Graph, Value, helper, port
from hullgap.files.onnx.machines import MachineGraph, onnx_classes
from hullgap.files.onnx.steps import NumericStep, numeric_step
from hullgap.files.onnx.tables import TEXT_OPSET, Input, encoded, unit_of
from hullgap.files.pipelines import FlatPipeline
from hullgap.files.preparation import TableLayout
from hullgap.text import PROGRAM

MATRIX = "X"  # the name of the input, unless there is one for each column
_ROWS = "rows"


class Parts(NamedTuple):
    """A model in the order in which rows go through it."""

    model: Any  # which takes the rows that the graph does
    layout: TableLayout | None
    width: int  # after any encoding
    steps: list[NumericStep]
    estimator: Any

    @classmethod
    def of(cls, model: Any) -> "Parts":
        if is_pipeline(model):
            flat = FlatPipeline.of(model, "For other steps, use skl2onnx.to_onnx, which takes hullgap's estimators.")
            estimator, transformers, layout = flat.estimator, flat.transformers, None
            if transformers and isinstance(encoder := transformers[0], TableEncoder):
                layout, transformers = encoder._layout, [encoder._scaling, *transformers[1:]]
        else:
            estimator, scaling = estimator_in(model), getattr(model, "scaling", None)
            layout, transformers = getattr(model, "layout", None), [] if scaling is None else [scaling]
        widths = [getattr(estimator, "n_features_in_", 0)]
        for step in reversed(transformers):
            widths.insert(0, getattr(step, "n_features_in_", widths[0]))
        steps = [numeric_step(step, width) for step, width in zip(transformers, widths, strict=False)]
        return cls(model, layout if isinstance(layout, TableLayout) else None, widths[0], steps, estimator)

    def prepared(self, X: Any) -> Any:
        """Return the model's rows as the estimator sees them."""
        if hasattr(self.model, "layout"):
            return self.model.transform(X)
        for step in unwrapped(self.model).steps:
            X = step.transform(X)
        return X

    @property
    def marks_by_p_value(self) -> bool:
        """Whether it is a one-class model from the command line."""
        return hasattr(self.model, "layout") and hasattr(self.estimator, "training_p_values_")


class _Output(NamedTuple):
    value: Value
    dtype: Any
    shape: list[Any]


def graph_of(parts: Parts, precision: Any) -> Any:
    """Return the ONNX model, whose numbers come and go in that precision."""
    graph = Graph()
    rows, inputs = _inputs(parts, graph, precision)
    for step in parts.steps:
        rows = step.apply(rows)
    outputs = []
    taken = {each.name for each in inputs}
    for name, output in _outputs(parts, MachineGraph(parts.estimator, rows), precision).items():
        while name in taken:  # by a column
            name += "_"
        graph.output(output.value, name)
        outputs.append(port(name, output.dtype, output.shape))
    opsets = [helper.make_opsetid("", TEXT_OPSET)]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, type(parts.estimator).__name__, inputs, outputs, graph.constants),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name=PROGRAM,
        producer_version=hullgap.__version__,
    )
    helper.set_model_props(proto, _notes(parts))
    return proto


def _inputs(parts: Parts, graph: Graph, precision: Any) -> tuple[Value, list[Any]]:
    if parts.layout is None:
        return Value(graph, MATRIX).cast(np.float64), [port(MATRIX, precision, [_ROWS, parts.width])]
    inputs, ports = [], []
    for column in parts.layout.columns:
        if not column.name:
            raise InputError("An input of a graph needs a name, and one of these columns has none. Name it.")
        dtype = precision if column.levels is None else object
        inputs.append(Input(Value(graph, column.name), dtype))
        ports.append(port(column.name, dtype, [_ROWS, 1], unit_of(column) or ""))
    return encoded(parts.layout, inputs), ports


def _outputs(parts: Parts, machines: MachineGraph, precision: Any) -> dict[str, _Output]:
    scores, width = machines.scores()
    shape = [_ROWS] if width == 1 else [_ROWS, width]
    scored = _Output((scores.reshaped(-1) if width == 1 else scores).cast(precision), precision, shape)
    if is_regressor(parts.estimator):
        return {"prediction": scored}
    if not is_classifier(parts.estimator):
        marks = machines.marks_by_p_value() if parts.marks_by_p_value else machines.inside_or_not()
        return {"label": _Output(marks, np.int64, [_ROWS]), "scores": scored}
    classes = onnx_classes(parts.model.classes_)
    outputs = {"label": _Output(machines.labels(classes), classes.dtype, [_ROWS]), "scores": scored}
    if machines.has_probabilities:
        outputs["probabilities"] = _Output(machines.probabilities().cast(precision), precision, [_ROWS, len(classes)])
    return outputs


def _notes(parts: Parts) -> dict[str, str]:
    """Return what a user of the graph needs to know, as JSON: the order of the classes, and of a matrix's columns."""
    notes = {}
    if is_classifier(parts.estimator):
        notes["classes"] = onnx_classes(parts.model.classes_).tolist()
    if parts.layout is None and hasattr(parts.model, "feature_names_in_"):
        notes["columns"] = list(parts.model.feature_names_in_)
    return {name: json.dumps(values) for name, values in notes.items()}
