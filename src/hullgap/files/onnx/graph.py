"""Building an ONNX graph by arithmetic on its values."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from hullgap.errors import InputError, MissingExtraError

try:
    from onnx import helper as helper
    from onnx import numpy_helper
except ImportError:
    raise MissingExtraError("Writing ONNX", "onnx") from None

MAX_BYTES = 2**31 - 2**24  # of the constants, since a protocol buffer holds under 2 GiB


class Value:
    """A tensor in a graph. Its operators add nodes, and take numbers and arrays as constants."""

    __array_ufunc__ = None  # so that an array on the left leaves the operation to us

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def __add__(self, other: Any) -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.then("Sub", other)

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.apply("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.then("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.then("Div", other)

    def __rtruediv__(self, other: Any) -> "Value":
        return self.graph.apply("Div", other, self)

    def __matmul__(self, other: Any) -> "Value":
        return self.then("MatMul", other)

    def __gt__(self, other: Any) -> "Value":
        return self.then("Greater", other)

    def __lt__(self, other: Any) -> "Value":
        return self.then("Less", other)

    def __or__(self, other: Any) -> "Value":
        return self.then("Or", other)

    def __invert__(self) -> "Value":
        return self.then("Not")

    def then(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.apply(operator, self, *others, **attributes)

    def cast(self, dtype: Any) -> "Value":
        return self.then("Cast", to=element_type(dtype))

    def reshaped(self, *shape: int) -> "Value":
        return self.then("Reshape", np.array(shape, np.int64))

    def taken(self, places: Any, axis: int = 1) -> "Value":
        return self.then("Gather", places if isinstance(places, Value) else np.asarray(places, np.int64), axis=axis)

    def row_sums(self, width: int) -> "Value":
        """Return a column of sums. Unlike ``ReduceSum``, a product is written alike in every version of ONNX."""
        return self @ np.ones((width, 1))

    def is_nan(self) -> "Value":
        return ~self.then("Equal", self)


class Graph:
    """Nodes in the order in which they run, and their constants."""

    def __init__(self, unique_name: Callable[[str], str] | None = None) -> None:
        numbers = count(1)
        self._unique_name = unique_name or (lambda stem: f"hullgap/{stem}{next(numbers)}")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._bytes = 0

    def apply(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> Value:
        """Add a node, and return its result. A runtime's errors quote its ``name``."""
        names = [(each if isinstance(each, Value) else self.constant(each)).name for each in inputs]
        result = self._unique_name(operator)
        title = result if name is None else f"{name} ({result})"
        self.nodes.append(helper.make_node(operator, names, [result], title, **attributes))
        return Value(self, result)

    def constant(self, values: Any) -> Value:
        array = np.asarray(values)
        self._bytes += array.nbytes
        require_room(self._bytes)
        self.constants.append(numpy_helper.from_array(array, self._unique_name("constant")))
        return Value(self, self.constants[-1].name)

    def where(self, condition: Value, chosen: Any, otherwise: Any) -> Value:
        return self.apply("Where", condition, chosen, otherwise)

    def side_by_side(self, parts: list[Value]) -> Value:
        return parts[0] if len(parts) == 1 else self.apply("Concat", *parts, axis=1)

    def row_by_row(self, rows: Value, width: int, result_of: Callable[[Value], Value], length: int) -> Value:
        """Return a row of ``length`` results for each row, with only one row's temporaries in memory at a time."""
        body = Graph(self._unique_name)
        row = Value(body, self._unique_name("row"))
        result = result_of(row)
        self._bytes += body._bytes
        require_room(self._bytes)
        ends = [port(row.name, np.float64, [width])], [port(result.name, np.float64, [length])]
        proto = helper.make_graph(body.nodes, self._unique_name("each_row"), *ends, body.constants)
        return rows.then("Scan", body=proto, num_scan_inputs=1)

    def output(self, value: Value, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value.name], [name], self._unique_name("output")))


def element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def port(name: str, dtype: Any, shape: list[Any], description: str = "") -> Any:
    """Return the declaration of an input or an output."""
    return helper.make_tensor_value_info(name, element_type(dtype), shape, description)


def require_room(size: float) -> None:
    """Refuse constants of so many bytes."""
    if size > MAX_BYTES:
        raise InputError(
            f"As dense arrays this model takes {size / 2**30:.1f} GiB or more, and an ONNX file holds under 2. "
            "Use fewer columns, a linear model or landmarks."
        )
