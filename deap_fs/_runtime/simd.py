"""SIMD vectors of float32 for Numba kernels.

Left to itself, LLVM keeps no block of sums in registers. These few operations say it outright;
LLVM still picks the instructions for the processor at hand. Offsets are not bounds-checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
TILE = 8  # vectors of sums that stay in registers together

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


intrinsic: Any = extending.intrinsic  # its own type hints keep the typing argument
_lanes = _LanesType()
_tile = types.UniTuple(_lanes, TILE)
_floats = types.float32[::1]


def _address(context: Any, builder: Any, place: Any, extra: int = 0) -> Any:
    array, offset = place
    data = context.make_array(_floats)(context, builder, array).data
    return builder.gep(data, [builder.add(offset, offset.type(extra))])


def _load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)


def _store(builder: Any, vector: Any, address: Any) -> None:
    builder.store(vector, builder.bitcast(address, _VECTOR.as_pointer()), align=4)


def _splat(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), LANES)(None))


def _plus_square(builder: Any, total: Any, vector: Any) -> Any:
    fused = ("contract",)
    return builder.fadd(total, builder.fmul(vector, vector, flags=fused), flags=fused)


def _lower(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _higher(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _lane_by_lane(build: Callable[..., Any]) -> Any:
    @intrinsic
    def combine(typing: Any, first: Any, second: Any) -> Any:
        return _lanes(_lanes, _lanes), lambda context, builder, _, args: build(builder, *args)

    return combine


def _define_operator(symbol: Any, build: Callable[..., Any]) -> None:
    combine = _lane_by_lane(build)

    @extending.overload(symbol)
    def for_lanes(first, second):  # type: ignore[no-untyped-def]  # Numba wants equal signatures
        return (lambda first, second: combine(first, second)) if first == second == _lanes else None


lower, higher, plus_square = map(_lane_by_lane, (_lower, _higher, _plus_square))
_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Read a vector from an array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(builder, _address(context, builder, args))

    return _lanes(_floats, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector to an array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _store(builder, args[2], _address(context, builder, args[:2]))

    return types.void(_floats, types.intp, _lanes), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """Return a vector with one value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _splat(builder, builder.fptrunc(args[0], ir.FloatType()))

    return _lanes(types.float64), emit


@intrinsic
def at_most(typing: Any, vector: Any, limit: Any) -> Any:
    """Return an integer with a bit set for each lane in which vector <= limit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *args), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_lanes, _lanes), emit


@intrinsic
def zero_tile(typing: Any) -> Any:
    """Return a tile of zeros."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_tuple(builder, _tile, [_VECTOR(None)] * TILE)

    return _tile(), emit


@intrinsic
def add_squared_gaps(typing: Any, tile: Any, vector: Any, array: Any, offset: Any) -> Any:
    """Return the tile whose i-th vector has grown by (vector - array[offset + i])²."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = []
        for i, total in enumerate(cgutils.unpack_tuple(builder, args[0])):
            other = _splat(builder, builder.load(_address(context, builder, args[2:], i)))
            sums.append(_plus_square(builder, total, builder.fsub(args[1], other)))
        return context.make_tuple(builder, _tile, sums)

    return _tile(_tile, _lanes, _floats, types.intp), emit


@intrinsic
def add_tile(typing: Any, tile: Any, array: Any, source: Any, target: Any) -> Any:
    """Write the tile plus the vectors at ``source`` to ``target``, and return the lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        tile, array, source, target = args
        sums = [
            builder.fadd(
                part, _load(builder, _address(context, builder, (array, source), i * LANES))
            )
            for i, part in enumerate(cgutils.unpack_tuple(builder, tile))
        ]
        for i, total in enumerate(sums):
            _store(builder, total, _address(context, builder, (array, target), i * LANES))
        while len(sums) > 1:
            sums = [_lower(builder, *pair) for pair in zip(sums[::2], sums[1::2])]
        return sums[0]

    return _lanes(_tile, _floats, types.intp, types.intp), emit


@intrinsic
def load_tile(typing: Any, array: Any, offset: Any) -> Any:
    """Read a tile of consecutive vectors."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [_load(builder, _address(context, builder, args, i * LANES)) for i in range(TILE)]
        return context.make_tuple(builder, _tile, parts)

    return _tile(_floats, types.intp), emit


@intrinsic
def sift(typing: Any, tile: Any, array: Any, offset: Any) -> Any:
    """Leave the lowest of the tile and the vector at ``offset`` there; return the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, args[1:])
        pool, others = cgutils.unpack_tuple(builder, args[0]), []
        pool.append(_load(builder, address))
        while len(pool) > 1:
            first, second, *pool = pool
            others.append(_higher(builder, first, second))
            pool.append(_lower(builder, first, second))
        _store(builder, pool[0], address)
        return context.make_tuple(builder, _tile, others)

    return _tile(_tile, _floats, types.intp), emit


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    """Return the number of set bits in a 64-bit integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit
