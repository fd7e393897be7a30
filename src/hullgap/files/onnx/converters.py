"""Our estimators' converters for skl2onnx. Importing this module registers them, and `hullgap` does so when needed.

They have the outputs and the options of skl2onnx's own converters for scikit-learn's classes of the same names.
"""

from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx._parse import _parse_sklearn, _parse_sklearn_classifier
from skl2onnx.common import data_types
from skl2onnx.operator_converters.grid_search_cv import convert_sklearn_grid_search_cv
from sklearn.base import ClassifierMixin, is_classifier, is_regressor

import hullgap
from hullgap.errors import InputError
from hullgap.estimators.base import Estimator
from hullgap.estimators.feature_maps import UnitBallScaler
from hullgap.estimators.wrappers import best_of
from hullgap.files.encoder import TableEncoder
from hullgap.files.onnx.graph import Graph, Value, helper
from hullgap.files.onnx.machines import MachineGraph, onnx_classes
from hullgap.files.onnx.steps import numeric_step
from hullgap.files.onnx.tables import TEXT_OPSET, Input, encoded

_LEAST_OPSET = 12  # from which these operators take float64
_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}
_DTYPES = {data_types.StringTensorType: object, data_types.FloatTensorType: np.float32}


def _is_double(operator: Any) -> bool:
    return any(isinstance(each.type, data_types.DoubleTensorType) for each in operator.inputs)


def _precision(operator: Any) -> Any:
    return np.float64 if _is_double(operator) else np.float32


def _matrix_type(operator: Any, width: int) -> Any:
    kind = data_types.DoubleTensorType if _is_double(operator) else data_types.FloatTensorType
    return kind([operator.inputs[0].get_first_dimension(), width])


def _rows(scope: Any, operator: Any) -> Value:
    """Return the inputs side by side, in float64, in a new graph."""
    graph = Graph(scope.get_unique_variable_name)
    widths = [each.type.shape[-1] if len(each.type.shape or ()) > 1 else 0 for each in operator.inputs]
    needed = getattr(operator.raw_operator, "n_features_in_", None)
    if needed and all(widths) and sum(widths) != needed:
        raise InputError(f"This {type(operator.raw_operator).__name__} takes {needed} columns, and gets {sum(widths)}.")
    return graph.side_by_side([Value(graph, each.onnx_name).cast(np.float64) for each in operator.inputs])


def _hand_over(results: list[Value], scope: Any, operator: Any, container: Any, opset: int = _LEAST_OPSET) -> None:
    """Add the graph to skl2onnx's, with its results as the operator's outputs."""
    if container.target_opset < opset:
        raise InputError(f"A {type(operator.raw_operator).__name__} needs a target_opset of {opset} or more.")
    graph = results[0].graph
    for result, output in zip(results, operator.outputs, strict=True):
        graph.output(result, output.onnx_name)
    for constant in graph.constants:
        values = list(constant.string_data) or constant  # it would write a tensor of text as raw bytes
        container.add_initializer(constant.name, constant.data_type, list(constant.dims), values)
    for node in graph.nodes:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        name = scope.get_unique_operator_name(node.name)
        container.add_node(node.op_type, list(node.input), list(node.output), name=name, **attributes)


# Estimators


def _classes(scope: Any, model: Any) -> Any:
    if scope.get_options(model, {"nocl": False})["nocl"]:
        return np.arange(len(model.classes_))
    classes = onnx_classes(model.classes_)
    if classes.dtype.kind == "f":
        raise InputError("skl2onnx takes labels of text or of whole numbers. Use hullgap.save, with format='onnx'.")
    return classes if classes.dtype == object else classes.astype(np.int64)


def _wants_raw_scores(scope: Any, model: Any) -> bool:
    return bool(scope.get_options(model, {"raw_scores": False})["raw_scores"]) or _is_calibrated(scope, model)


def _gives_probabilities(scope: Any, model: Any) -> bool:
    return hasattr(model, "predict_proba") and not _wants_raw_scores(scope, model)


def _signs_of_two_classes(scope: Any, model: Any) -> tuple[float, ...]:
    """Return the factor on ``decision_function`` in each column of the scores."""
    is_in_ensemble = any(hasattr(each.raw_operator, "estimators_") for each in scope.operators.values())
    if is_in_ensemble or _is_calibrated(scope, model):  # which read a column for each class
        return -1.0, 1.0
    if isinstance(model, hullgap.LinearSVC):
        return (1.0,)
    return (-1.0, 1.0) if _wants_raw_scores(scope, model) else (1.0, -1.0)  # the latter is LIBSVM's sign


def _is_calibrated(scope: Any, model: Any) -> bool:
    """A calibrator asks for raw scores, but skl2onnx does not pass that on to the end of a pipeline."""
    calibrators = (getattr(each.raw_operator, "calibrated_classifiers_", ()) for each in scope.operators.values())
    return any(_innermost(own.estimator) is model for calibrator in calibrators for own in calibrator)


def _innermost(model: Any) -> Any:
    if hasattr(model, "best_estimator_"):
        return _innermost(model.best_estimator_)
    return _innermost(model.steps[-1][1]) if hasattr(model, "steps") else model


def _shape_estimator(operator: Any) -> None:
    model, row_count = operator.raw_operator, operator.inputs[0].get_first_dimension()
    model._require_fitted()
    width = 1
    if is_classifier(model):
        has_text = _classes(operator.scope_inst, model).dtype == object
        label_type = data_types.StringTensorType if has_text else data_types.Int64TensorType
        operator.outputs[0].type = label_type([row_count])
        width = len(model.classes_)
        is_by_pair = getattr(model, "decision_function_shape", "ovr") == "ovo"
        if not _gives_probabilities(operator.scope_inst, model) and (is_by_pair or width == 2):
            width = len(_signs_of_two_classes(operator.scope_inst, model) if width == 2 else model.intercept_)
    elif not is_regressor(model):
        operator.outputs[0].type = data_types.Int64TensorType([row_count, 1])
    operator.outputs[-1].type = _matrix_type(operator, width)


def _convert_estimator(scope: Any, operator: Any, container: Any) -> None:
    model = operator.raw_operator
    machines = MachineGraph(model, _rows(scope, operator))
    labels = []
    if is_classifier(model) and _gives_probabilities(scope, model):
        scores = machines.probabilities()
    else:
        scores, width = machines.scores()
        if is_classifier(model) and width == 1:
            scores = scores * np.array(_signs_of_two_classes(scope, model))
    if is_classifier(model):
        labels = [machines.labels(_classes(scope, model))]
    elif not is_regressor(model):
        labels = [machines.inside_or_not().reshaped(-1, 1)]
    _hand_over([*labels, scores.cast(_precision(operator))], scope, operator, container)


def _parse_classifier(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """The scores are a map by class just where skl2onnx makes them one for scikit-learn's support vector machines."""
    is_by_pair = getattr(model, "decision_function_shape", "ovr") == "ovo" and not hasattr(model, "predict_proba")
    if is_by_pair or not getattr(model, "probability", False):
        scope.add_options(id(model), scope.get_options(model, {}) | {"zipmap": False})
    return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)


# Searches


def _parse_search(scope: Any, search: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    best = best_of(search)
    if options := scope.get_options(search):
        scope.add_options(id(best), options)
    return _parse_sklearn(scope, best, inputs, custom_parsers)


def _shape_search(operator: Any) -> None:
    """Only a calibrator or an ensemble gets here, which has declared the outputs' types and takes any shape."""
    operator.outputs[-1].type = _matrix_type(operator, len(getattr(operator.raw_operator, "classes_", [None])))


# Transformers


def _shape_transformer(operator: Any) -> None:
    operator.outputs[0].type = _matrix_type(operator, len(operator.raw_operator.get_feature_names_out()))


def _convert_ball(scope: Any, operator: Any, container: Any) -> None:
    scaler = operator.raw_operator
    rows = numeric_step(scaler, scaler.n_features_in_).apply(_rows(scope, operator))
    _hand_over([rows.cast(_precision(operator))], scope, operator, container)


def _parse_encoder(scope: Any, encoder: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    operator = scope.declare_local_operator(_alias(TableEncoder), encoder)
    operator.inputs = inputs
    operator.outputs.append(scope.declare_local_variable("encoded", _matrix_type(operator, 0).__class__()))
    return operator.outputs


def _convert_encoder(scope: Any, operator: Any, container: Any) -> None:
    encoder, graph = operator.raw_operator, Graph(scope.get_unique_variable_name)
    layout = encoder._layout
    columns = [
        (each.raw_name, Input(Value(graph, each.onnx_name).taken([place]), _DTYPES.get(type(each.type), np.float64)))
        for each in operator.inputs
        for place in range(each.type.shape[-1] or 1)
    ]
    by_name = dict(columns)
    if not all(column.name in by_name for column in layout.columns):
        if len(columns) != len(layout.source):
            raise InputError(f"This TableEncoder takes the columns {', '.join(layout.source)}. Declare each of them.")
        by_name = {name: cells for name, (_, cells) in zip(layout.source, columns, strict=True)}
    inputs = [by_name[column.name] for column in layout.columns]
    rows = numeric_step(encoder._scaling, len(layout.features)).apply(encoded(layout, inputs))
    opset = TEXT_OPSET if any(cells.dtype is object for cells in inputs) else _LEAST_OPSET
    _hand_over([rows.cast(_precision(operator))], scope, operator, container, opset)


def _alias(kind: type) -> str:
    return f"Hullgap{kind.__name__}"


def _register() -> None:
    for name in vars(hullgap)["__all__"]:
        if not (name[0].isupper() and isinstance(kind := getattr(hullgap, name), type)):
            continue
        if issubclass(kind, Estimator):
            has_classes = issubclass(kind, ClassifierMixin)
            extras = {"options": _CLASSIFIER_OPTIONS, "parser": _parse_classifier} if has_classes else {}
            update_registered_converter(kind, _alias(kind), _shape_estimator, _convert_estimator, **extras)
        elif issubclass(kind, hullgap.GridSearchCV):
            extras = {"options": _CLASSIFIER_OPTIONS, "parser": _parse_search}
            update_registered_converter(kind, _alias(kind), _shape_search, convert_sklearn_grid_search_cv, **extras)
    update_registered_converter(UnitBallScaler, _alias(UnitBallScaler), _shape_transformer, _convert_ball)
    update_registered_converter(
        TableEncoder, _alias(TableEncoder), _shape_transformer, _convert_encoder, parser=_parse_encoder
    )


_register()
