"""Eight float32 values in one SIMD register, for use inside kernels.

numba does not vectorise short loops of unknown length, and sparse learners consist of little else.
`Lanes` support `+ - * /`; the functions below make, load, store and reduce them.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
AHEAD = 48  # How many lookups ahead to prefetch.
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


LANES = Lanes()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _VECTOR)


def padded(rows: int, columns: int) -> np.ndarray:
    """A flat matrix of zeros with room to load a whole register at its last value."""
    return np.zeros(rows * columns + WIDTH, np.float32)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return LANES(array, types.int64), build


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.none(array, types.int64, LANES), build


@intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    """Start fetching a cache line that will soon be needed. Any `start` is safe."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.none(array, types.int64), build


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)([0] * WIDTH))

    return LANES(types.float32), build


@intrinsic
def larger(_: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return LANES(LANES, LANES), build


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [builder.extract_element(arguments[0], _INDEX(lane)) for lane in range(WIDTH)]
        while len(values) > 1:
            values = [builder.fadd(*pair) for pair in zip(values[::2], values[1::2], strict=True)]
        return values[0]

    return types.float32(LANES), build


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return LANES(LANES, LANES), lambda _, builder, __, pair: getattr(builder, instruction)(
            *pair
        )

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Must match the lambda's signature.
        return (lambda left, right: apply(left, right)) if left == right == LANES else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
