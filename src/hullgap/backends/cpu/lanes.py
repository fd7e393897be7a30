"""A 64-byte vector type for Numba: 16 float32 or 8 float64 lanes.

Numba's own vectoriser does not keep a block of sums in registers, nor vectorise ``exp`` or an
argmax. These operations are LLVM's portable ones, which it maps to whatever the CPU has.
Offsets count elements from the start of an array and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.polynomial import Chebyshev, Polynomial

VECTOR_BYTES = 64

# An instruction with flags of its own does not get the function's licence to reorder.
_IN_ORDER = ["contract"]


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(name=f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


register_model(Lanes)(_LanesModel)


def _operation(typer: Callable[..., Any]) -> Any:
    return intrinsic(typer)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _broadcast(builder: Any, vector_type: Any, scalar: Any) -> Any:
    first = builder.insert_element(vector_type(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector_type.count)(None))


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=_IN_ORDER), c, flags=_IN_ORDER)


@_operation
def lane_count(_: Any, array: Any) -> Any:
    """How many of this array's elements make a vector."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, Lanes(array.dtype).count)


@_operation
def at(_: Any, array: Any, offset: Any) -> Any:
    """``array[offset]``, without the test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args))

    return array.dtype(array, types.intp), emit


@_operation
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type = context.get_value_type(signature.return_type)
        address = builder.bitcast(_address(context, builder, array, *args), vector_type.as_pointer())
        return builder.load(address, align=1, typ=vector_type)

    return Lanes(array.dtype)(array, types.intp), emit


@_operation
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, array, *args[:2])
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, Lanes(array.dtype)), emit


@_operation
def spread(_: Any, like: Any, value: Any) -> Any:
    """``value`` in every lane, with the precision of the array or vector ``like``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(builder, context.get_value_type(signature.return_type), args[1])

    return Lanes(like.dtype)(like, like.dtype), emit


@_operation
def lane(_: Any, vector: Any, position: Any) -> Any:
    return vector.dtype(vector, types.intp), lambda _, builder, __, args: builder.extract_element(*args)


@_operation
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then if a > b else otherwise``, lane by lane."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return a(a, a, a, a), emit


def _define(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Give a two-argument builtin its meaning for two vectors, and for a vector and a number."""

    def typer(left: Any, right: Any) -> Any:
        return left if isinstance(left, Lanes) and (right == left or right in types.real_domain) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (left_type, right_type), (left, right) = signature.args, args
        if right_type != left_type:
            right = _broadcast(builder, left.type, context.cast(builder, right, right_type, left_type.dtype))
        return emit(builder, left, right)

    type_callable(function)(lambda _: typer)
    lower_builtin(function, Lanes, Lanes)(lower)
    lower_builtin(function, Lanes, types.Float)(lower)


def larger(a: Any, b: Any) -> Any:
    """The larger in each lane; ``b`` where either is NaN."""
    return np.where(a > b, a, b)


def smaller(a: Any, b: Any) -> Any:
    """The smaller in each lane; ``b`` where either is NaN."""
    return np.where(a < b, a, b)


for _add in (operator.add, operator.iadd):
    _define(_add, lambda builder, a, b: builder.fadd(a, b, flags=_IN_ORDER))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_IN_ORDER))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_IN_ORDER))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(smaller, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _exp2_coefficients(count: int) -> list[float]:
    """Of a polynomial close to ``(2**r - 1) / r`` for ``|r| <= 1/2``, highest power first."""
    taylor = Polynomial([math.log(2) ** n / math.factorial(n) for n in range(1, 18)])
    economised = taylor.convert(domain=[-0.5, 0.5], kind=Chebyshev).truncate(count)
    return [float(coefficient) for coefficient in economised.convert(kind=Polynomial).coef[::-1]]


@_operation
def exp2_minus(_: Any, x: Any, constant: Any) -> Any:
    """``2**x - constant`` for ``x < 100``. With a constant of 1 it stays accurate near ``x = 0``."""
    # The floor keeps every later product clear of subnormal numbers, which are slow.
    mantissa, bias, floor, terms = (23, 127, -80, 6) if x.dtype.bitwidth == 32 else (52, 1023, -500, 12)

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        floats = args[0].type
        integers = ir.VectorType(ir.IntType(x.dtype.bitwidth), x.count)

        def every(value: float, kind: Any = floats) -> Any:
            return kind([value] * x.count)

        power = builder.select(builder.fcmp_ordered(">", args[0], every(floor)), args[0], every(floor))
        rounder = every(1.5 * 2**mantissa + bias)  # adding it leaves round(x) + bias in the low bits
        rounded = builder.fadd(power, rounder, flags=_IN_ORDER)
        rest = builder.fsub(power, builder.fsub(rounded, rounder, flags=_IN_ORDER), flags=_IN_ORDER)
        whole = builder.shl(builder.bitcast(rounded, integers), every(mantissa, integers))
        whole = builder.bitcast(whole, floats)
        highest, *others = _exp2_coefficients(terms)
        series = every(highest)
        for coefficient in others:
            series = _multiply_add(builder, series, rest, every(coefficient))
        slope = builder.fmul(whole, rest, flags=_IN_ORDER)
        return _multiply_add(builder, slope, series, builder.fsub(whole, args[1], flags=_IN_ORDER))

    return x(x, x), emit
