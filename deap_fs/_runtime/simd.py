"""SIMD vectors of float32 for Numba kernels.

LLVM's own vectoriser does not keep a block of running sums in registers. These operations state
the vectors explicitly, and LLVM still chooses the instructions for the target CPU. A vector holds
``LANES`` values, and a tile holds ``TILE`` vectors. Vectors support ``+``, ``-`` and ``*``.

As with Numba's indexing, offsets are checked only under ``NUMBA_BOUNDSCHECK=1``.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from deap_fs._runtime.jit import LANES

TILE = 8  # with their operands, this many sums still fit the 16 vector registers of AVX2

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    pass


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _LanesType("Lanes")
_tile = types.UniTuple(_lanes, TILE)
_floats, _offset = types.float32[::1], types.intp


class _Emitter(NamedTuple):
    """Writes LLVM instructions into the kernel that is being compiled."""

    context: Any
    builder: Any

    def address(self, array: Any, offset: Any, extra: int, length: int) -> Any:
        """Return a pointer to ``array[offset + extra]``, from which ``length`` values are used."""
        array = self.context.make_array(_floats)(*self, array)
        start = self.builder.add(offset, offset.type(extra))
        if self.context.enable_boundscheck:
            for index in start, self.builder.add(start, start.type(length - 1)):
                cgutils.do_boundscheck(*self, index, array.nitems)
        return self.builder.gep(array.data, [start])

    def vector_at(self, array: Any, offset: Any, number: int) -> Any:
        address = self.address(array, offset, number * LANES, LANES)
        return self.builder.bitcast(address, _VECTOR.as_pointer())

    def load(self, array: Any, offset: Any, number: int = 0) -> Any:
        return self.builder.load(self.vector_at(array, offset, number), align=4)

    def store(self, array: Any, offset: Any, vector: Any, number: int = 0) -> None:
        self.builder.store(vector, self.vector_at(array, offset, number), align=4)

    def splat(self, scalar: Any) -> Any:
        vector = self.builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), LANES)(None)
        return self.builder.shuffle_vector(vector, vector, zeros)

    def plus_square(self, total: Any, vector: Any) -> Any:
        fused = ("contract",)
        return self.builder.fadd(total, self.builder.fmul(vector, vector, flags=fused), flags=fused)

    def lower(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered("<", first, second), first, second)

    def higher(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)


def _operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn ``emit(emitter, *arguments)`` into a function that kernels call with the arguments.

    ``emit`` receives a tile as a list of vectors, and may return one in that form.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            arguments = [
                cgutils.unpack_tuple(builder, value) if kind == _tile else value
                for kind, value in zip(signature.args, values)
            ]
            result = emit(_Emitter(context, builder), *arguments)
            return context.make_tuple(builder, _tile, result) if type(result) is list else result

        # Numba reads the number of arguments from the wrapped function.
        return extending.intrinsic(wraps(emit)(lambda *_: (signature, generate)))

    return define


_lane_by_lane = _operation(_lanes(_lanes, _lanes))


def _define_operator(symbol: Any, instruction: Callable[..., Any]) -> None:
    combine = _lane_by_lane(lambda emitter, a, b: instruction(emitter.builder, a, b))
    extending.overload(symbol)(
        lambda a, b: (lambda a, b: combine(a, b)) if a == b == _lanes else None
    )


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
lower = _lane_by_lane(_Emitter.lower)
higher = _lane_by_lane(_Emitter.higher)
plus_square = _lane_by_lane(_Emitter.plus_square)


@_operation(_lanes(_floats, _offset))
def load(emitter: _Emitter, array: Any, offset: Any) -> Any:
    """Read a vector from an array."""
    return emitter.load(array, offset)


@_operation(types.void(_floats, _offset, _lanes))
def store(emitter: _Emitter, array: Any, offset: Any, vector: Any) -> None:
    """Write a vector to an array."""
    emitter.store(array, offset, vector)


@_operation(_lanes(types.float64))
def splat(emitter: _Emitter, value: Any) -> Any:
    """Return a vector with one value in every lane."""
    return emitter.splat(emitter.builder.fptrunc(value, ir.FloatType()))


@_operation(types.int64(_lanes, _lanes))
def at_most(emitter: _Emitter, vector: Any, limit: Any) -> Any:
    """Return an integer with a bit set for each lane in which ``vector <= limit``."""
    builder = emitter.builder
    bits = builder.bitcast(builder.fcmp_ordered("<=", vector, limit), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@_operation(_tile())
def zero_tile(emitter: _Emitter) -> Any:
    """Return a tile of zeros."""
    return [_VECTOR(None)] * TILE


@_operation(_tile(_tile, _lanes, _floats, _offset))
def add_squared_diffs(emitter: _Emitter, tile: Any, vector: Any, array: Any, offset: Any) -> Any:
    """Return the tile with ``(vector - array[offset + i]) ** 2`` added to its i-th vector."""
    sums = []
    for i, total in enumerate(tile):
        other = emitter.splat(emitter.builder.load(emitter.address(array, offset, i, 1)))
        sums.append(emitter.plus_square(total, emitter.builder.fsub(vector, other)))
    return sums


@_operation(_lanes(_tile, _floats, _offset, _offset))
def add_tile(emitter: _Emitter, tile: Any, array: Any, source: Any, target: Any) -> Any:
    """Write the tile plus the tile at ``source`` to ``target``, and return each lane's minimum."""
    sums = [emitter.builder.fadd(tile[i], emitter.load(array, source, i)) for i in range(TILE)]
    for i, total in enumerate(sums):
        emitter.store(array, target, total, i)
    while len(sums) > 1:
        sums = [emitter.lower(*pair) for pair in zip(sums[::2], sums[1::2])]
    return sums[0]


@_operation(_tile(_floats, _offset))
def load_tile(emitter: _Emitter, array: Any, offset: Any) -> Any:
    """Read a tile of consecutive vectors."""
    return [emitter.load(array, offset, i) for i in range(TILE)]


@_operation(_tile(_tile, _floats, _offset))
def sift(emitter: _Emitter, tile: Any, array: Any, offset: Any) -> Any:
    """Store at ``offset`` each lane's minimum over the tile and that vector. Return the rest."""
    pool, others = [*tile, emitter.load(array, offset)], []
    while len(pool) > 1:
        first, second, *pool = pool
        others.append(emitter.higher(first, second))
        pool.append(emitter.lower(first, second))
    emitter.store(array, offset, pool[0])
    return others


@_operation(types.int64(types.int64))
def count_ones(emitter: _Emitter, word: Any) -> Any:
    """Return the number of set bits in a 64-bit integer."""
    return emitter.builder.ctpop(word)
