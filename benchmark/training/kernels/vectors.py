"""A numba type for SIMD vectors of 16 float32 lanes. Auto-vectorization uses narrower ones, and none in short loops."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from benchmark.storage.compilation import compile_cached

LANES = 16
JIT_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}
# Disables reference counting, whose atomic updates on array slices would make threads contend.
NO_ALLOCATION_OPTIONS: dict[str, Any] = JIT_OPTIONS | {"_nrt": False}
VECTOR_IR_TYPE = ir.VectorType(ir.FloatType(), LANES)


class Vector(types.Type):
    """The numba type of one SIMD vector."""


VECTOR = Vector("vector")
register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR_IR_TYPE))


def emit_address(context: Any, builder: Any, kind: Any, array: Any, *position: Any) -> Any:
    return cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), position)


def emit_load(builder: Any, pointer: Any) -> Any:
    return builder.load(builder.bitcast(pointer, VECTOR_IR_TYPE.as_pointer()), align=4, typ=VECTOR_IR_TYPE)


def emit_store(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, VECTOR_IR_TYPE.as_pointer()), align=4)


def emit_broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(VECTOR_IR_TYPE(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def _load_vector(typing: Any, array: Any, row: Any, column: Any) -> Any:
    def generate_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_load(builder, emit_address(context, builder, array, *arguments))

    return VECTOR(array, types.intp, types.intp), generate_ir


@intrinsic
def _store_vector(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    def generate_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit_store(builder, emit_address(context, builder, array, *arguments[:3]), arguments[3])

    return types.void(array, types.intp, types.intp, VECTOR), generate_ir


def _make_elementwise(build: Callable[..., Any]) -> Any:
    """Return an intrinsic that applies `build` to a tuple of operands, with scalars broadcast to all lanes."""

    @intrinsic
    def apply_elementwise(typing: Any, operands: Any) -> Any:
        def generate_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                value if kind == VECTOR else emit_broadcast(builder, context.cast(builder, value, kind, types.float32))
                for value, kind in zip(cgutils.unpack_tuple(builder, arguments[0]), operands)
            ]
            return build(builder, *values)

        return VECTOR(operands), generate_ir

    return apply_elementwise


def _register_operator(function: Callable[..., Any], instruction: str) -> None:
    apply_elementwise = _make_elementwise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    overload(function)(lambda a, b: (lambda a, b: apply_elementwise((a, b))) if VECTOR in (a, b) else None)


for _function, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _register_operator(_function, _name)

load_vector: Any = _load_vector  # (array, row, column): LANES values from `column` on; the row must be contiguous
store_vector: Any = _store_vector
_select = _make_elementwise(
    lambda builder, a, b, if_true, if_false: builder.select(builder.fcmp_ordered("<", a, b), if_true, if_false)
)


@compile_cached(**JIT_OPTIONS)
def select_if_less(a: Any, b: Any, if_true: Any, if_false: Any) -> Any:
    return _select((a, b, if_true, if_false))


@compile_cached(**JIT_OPTIONS)
def compute_tanh(x: Any) -> Any:
    """Lambert's continued fraction at x / 4, then the double-angle formula twice. The error is below 3e-7."""
    x = select_if_less(x, -9, -2.25, select_if_less(9, x, 2.25, x * 0.25))
    s = x * x
    p = x * (1 + s * (17_325 / 135_135 + s * (378 / 135_135 + s * (1 / 135_135))))
    q = 1 + s * (62_370 / 135_135 + s * (3150 / 135_135 + s * (28 / 135_135)))
    p, q = 2 * p * q, p * p + q * q
    return 2 * p * q / (p * p + q * q)


@compile_cached(**JIT_OPTIONS)
def compute_sigmoid(x: Any) -> Any:
    return 0.5 * compute_tanh(0.5 * x) + 0.5


@compile_cached(**JIT_OPTIONS)
def allocate_aligned(rows: int, columns: int) -> np.ndarray:
    """Return a zero matrix with `columns` rounded up to a multiple of LANES and rows aligned to cache lines."""
    columns = -(-columns // LANES) * LANES
    buffer = np.zeros(rows * columns + LANES, np.float32)
    start = -np.int64(buffer.ctypes.data // 4) % LANES
    return buffer[start : start + rows * columns].reshape(rows, columns)
