"""A SIMD vector of 64-bit words, as a value type in numba kernels.

Numba vectorizes only simple loops, whose results pass through memory. A `Vector` stays in registers
across branches and calls, and LLVM lowers it for the target processor. It supports
`& | ^ + - << >>` per lane, with a vector or an integer as the right operand.

A change here does not invalidate numba's cache, so delete this directory's `__pycache__`.
"""

import operator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from rclab_hw.arrays import Words
from rclab_hw.support.kernels import compile_kernel

LANES = 32

Vector: TypeAlias = Any

_CACHE_LINE_BYTES = 64
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_INSTRUCTIONS = {
    operator.and_: "and_", operator.or_: "or_", operator.xor: "xor",
    operator.add: "add", operator.sub: "sub", operator.lshift: "shl", operator.rshift: "lshr",
}  # fmt: skip


class _VectorType(types.Type):  # type: ignore[misc]
    """The numba type of a `Vector`."""


_VECTOR = _VectorType("Vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _WORDS))


@compile_kernel
def allocate_vectors(count: int) -> Words:
    """Allocate zeros (count, LANES), aligned so that no load straddles a cache line."""
    buffer = np.zeros((count + 1) * LANES, np.uint64)
    offset = -np.int64(buffer.ctypes.data) % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + count * LANES].reshape(count, LANES)


@intrinsic  # type: ignore[untyped-decorator]
def broadcast_word(typing_context: Any, word: Any) -> Any:
    """Return a vector with `word` in every lane."""
    return _VECTOR(types.uint64), lambda context, builder, _, arguments: _splat_word(
        builder, arguments[0]
    )


@intrinsic  # type: ignore[untyped-decorator]
def load(typing_context: Any, row: Any) -> Any:
    """Load the first LANES values of an unsigned, contiguous row, without a bounds check."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row_values = builder.load(_get_row_pointer(context, builder, row, arguments[0]), align=1)
        return builder.zext(row_values, _WORDS)

    return _VECTOR(row), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def store_vector(typing_context: Any, row: Any, vector: Any) -> Any:
    """Write a vector to a row from `allocate_vectors`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[1], _get_row_pointer(context, builder, row, arguments[0]), align=1)

    return types.none(row, vector), generate_code


def _get_row_pointer(context: Any, builder: Any, row_type: Any, row: Any) -> Any:
    vector_type = ir.VectorType(ir.IntType(row_type.dtype.bitwidth), LANES)
    data_pointer = context.make_array(row_type)(context, builder, row).data
    return builder.bitcast(data_pointer, vector_type.as_pointer())


def _splat_word(builder: Any, word: Any) -> Any:
    first_lane_vector = builder.insert_element(_WORDS(None), word, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first_lane_vector, first_lane_vector, ir.VectorType(ir.IntType(32), LANES)(None)
    )


def _register_operator(operation: Any, instruction: str) -> None:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        if signature.args[1] != _VECTOR:
            right = _splat_word(
                builder, context.cast(builder, right, signature.args[1], types.uint64)
            )
        return getattr(builder, instruction)(left, right)

    type_callable(operation)(lambda _: lambda left, right: _VECTOR if left == _VECTOR else None)
    for right_type in (_VectorType, types.Integer):
        lower_builtin(operation, _VectorType, right_type)(generate_code)


for _operation, _instruction in _INSTRUCTIONS.items():
    _register_operator(_operation, _instruction)
