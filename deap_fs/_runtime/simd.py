"""SIMD vectors for Numba kernels.

LLVM's own vectoriser does not keep a block of running sums in registers. These operations state
the vectors explicitly, and LLVM still chooses the instructions for the target CPU. A vector holds
``LANES`` values of float32, and a tile holds ``TILE`` vectors. A *wide* vector holds as many values
of float64, in two registers. Both kinds support ``+``, ``-``, ``*`` and ``/``.

As with Numba's indexing, offsets are checked only under ``NUMBA_BOUNDSCHECK=1``.
"""

import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from deap_fs._runtime.jit import LANES, helper

TILE = 8  # with their operands, this many sums still fit the 16 vector registers of AVX2

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_WIDE = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    pass


_lanes, _wide = _LanesType("Lanes"), _LanesType("WideLanes")


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR if numba_type == _lanes else _WIDE)


_tile = types.UniTuple(_lanes, TILE)
_floats, _doubles, _offset = types.float32[::1], types.float64[::1], types.intp


class _Array(NamedTuple):
    """An array argument of an operation, with its Numba type."""

    kind: Any
    value: Any


class _Emitter(NamedTuple):
    """Writes LLVM instructions into the kernel that is being compiled."""

    context: Any
    builder: Any

    def address(self, array: Any, offset: Any, extra: int, length: int) -> Any:
        """Return a pointer to ``array[offset + extra]``, from which ``length`` values are used."""
        array = self.context.make_array(array.kind)(*self, array.value)
        start = self.builder.add(offset, offset.type(extra))
        if self.context.enable_boundscheck:
            for index in start, self.builder.add(start, start.type(length - 1)):
                cgutils.do_boundscheck(*self, index, array.nitems)
        return self.builder.gep(array.data, [start])

    def vector_at(self, array: Any, offset: Any, number: int) -> Any:
        address = self.address(array, offset, number * LANES, LANES)
        vector = _VECTOR if array.kind == _floats else _WIDE
        return self.builder.bitcast(address, vector.as_pointer())

    def load(self, array: Any, offset: Any, number: int = 0) -> Any:
        return self.builder.load(self.vector_at(array, offset, number), align=4)

    def store(self, array: Any, offset: Any, vector: Any, number: int = 0) -> None:
        self.builder.store(vector, self.vector_at(array, offset, number), align=4)

    def splat(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        vector = self.builder.insert_element(empty, scalar, ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), LANES)(None)
        return self.builder.shuffle_vector(vector, vector, zeros)

    def splat_at(self, array: Any, offset: Any, extra: int) -> Any:
        return self.splat(self.builder.load(self.address(array, offset, extra, 1)))

    def plus_product(self, total: Any, first: Any, second: Any) -> Any:
        # Unlike a product and a sum that may be fused, this rounds alike wherever it is used.
        kind = total.type
        is_vector = isinstance(kind, ir.VectorType)
        name = f"v{LANES}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(kind, [kind] * 3), f"llvm.fmuladd.{name}"
        )
        return self.builder.call(function, [first, second, total])

    def plus_square(self, total: Any, vector: Any) -> Any:
        return self.plus_product(total, vector, vector)

    def lower(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered("<", first, second), first, second)

    def higher(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)


def _operation(*signatures: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn ``emit(emitter, *arguments)`` into a function that kernels call with the arguments.

    ``emit`` receives a tile as a list of vectors, and may return one in that form.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = list(values)
            for i, kind in enumerate(signature.args):
                if kind == _tile:
                    arguments[i] = cgutils.unpack_tuple(builder, values[i])
                elif kind in (_floats, _doubles):
                    arguments[i] = _Array(kind, values[i])
            result = emit(_Emitter(context, builder), *arguments)
            return context.make_tuple(builder, _tile, result) if type(result) is list else result

        @wraps(emit)  # Numba reads the number of arguments from the wrapped function.
        def choose(typing: Any, *given: Any) -> Any:
            fitting = (s for s in signatures if all(map(typing.can_convert, given, s.args)))
            return next(((signature, generate) for signature in fitting), None)

        return extending.intrinsic(choose)

    return define


_lane_by_lane = _operation(_lanes(_lanes, _lanes), _wide(_wide, _wide))


def _define_operator(symbol: Any, instruction: Callable[..., Any]) -> None:
    extending.type_callable(symbol)(
        lambda context: lambda a, b: a if a == b and a in (_lanes, _wide) else None
    )
    extending.lower_builtin(symbol, _LanesType, _LanesType)(
        lambda context, builder, signature, values: instruction(builder, *values)
    )


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
lower = _lane_by_lane(_Emitter.lower)
higher = _lane_by_lane(_Emitter.higher)
plus_square = _lane_by_lane(_Emitter.plus_square)
plus_product = _operation(*(v(v, v, v) for v in (_lanes, _wide)))(_Emitter.plus_product)


@_operation(_lanes(_floats, _offset), _wide(_doubles, _offset))
def load(emitter: _Emitter, array: Any, offset: Any) -> Any:
    """Read a vector from an array."""
    return emitter.load(array, offset)


@_operation(types.void(_floats, _offset, _lanes), types.void(_doubles, _offset, _wide))
def store(emitter: _Emitter, array: Any, offset: Any, vector: Any) -> None:
    """Write a vector to an array."""
    emitter.store(array, offset, vector)


@_operation(_wide(types.float64))
def wide(emitter: _Emitter, value: Any) -> Any:
    """Return a wide vector with one value in every lane."""
    return emitter.splat(value)


@_operation(_wide(_doubles, _offset))
def wide_at(emitter: _Emitter, array: Any, offset: Any) -> Any:
    """Return a wide vector with ``array[offset]`` in every lane."""
    return emitter.splat_at(array, offset, 0)


@_operation(_lanes(_wide))
def narrow(emitter: _Emitter, vector: Any) -> Any:
    """Round a wide vector to float32."""
    return emitter.builder.fptrunc(vector, _VECTOR)


@_operation(_wide(_wide, _wide))
def where_positive(emitter: _Emitter, test: Any, vector: Any) -> Any:
    """Return the vector with 0 in the lanes in which ``test`` is not positive."""
    builder = emitter.builder
    return builder.select(builder.fcmp_ordered(">", test, _WIDE(None)), vector, _WIDE(None))


@_operation(types.float32(_lanes), types.float64(_wide))
def total(emitter: _Emitter, vector: Any) -> Any:
    """Return the sum of the lanes."""
    builder, index, size = emitter.builder, ir.IntType(32), LANES
    while size := size // 2:
        halves = (ir.VectorType(index, size)(list(range(i, i + size))) for i in (0, size))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, half) for half in halves))
    return builder.extract_element(vector, index(0))


def _split_exponential(emitter: _Emitter, x: Any) -> tuple[Any, Any]:
    """Return r and a function that multiplies by 2ⁿ, such that x = n·log(2) + r and |r| < 0.35."""
    builder, number = emitter.builder, x.type
    integer = ir.VectorType(ir.IntType(64), LANES) if number == _WIDE else ir.IntType(64)
    # Adding 1.5·2⁵² rounds to the whole number n, and leaves it in the last bits.
    shifted = emitter.plus_product(number(1.5 * 2**52), x, number(1 / math.log(2)))
    n, exponent = builder.fsub(shifted, number(1.5 * 2**52)), builder.bitcast(shifted, integer)
    # log(2) is split in two, so that n times the first part is exact.
    for part in 6.93147180369123816490e-01, 1.90821492927058770002e-10:
        x = emitter.plus_product(x, n, number(-part))
    exponent = builder.shl(exponent, integer(52))
    return x, lambda y: builder.bitcast(builder.add(builder.bitcast(y, integer), exponent), number)


@_operation(_wide(_wide), types.float64(types.float64))
def exp(emitter: _Emitter, x: Any) -> Any:
    """Return e to the power of x, within a few roundings, for x between -708 and 709.

    Unlike a call of the C library, it lets LLVM vectorise a loop over numbers.
    """
    r, scaled = _split_exponential(emitter, x)
    # Taylor's series is exact after 13 terms. Estrin's scheme sums them in pairs.
    terms = [x.type(1 / math.factorial(i)) for i in range(13)]
    while len(terms) > 1:
        pairs = [emitter.plus_product(a, b, r) for a, b in zip(terms[::2], terms[1::2])]
        terms, r = pairs + terms[2 * len(pairs) :], emitter.builder.fmul(r, r)
    return scaled(terms[0])


@_operation(_wide(_wide))
def sigmoid(emitter: _Emitter, x: Any) -> Any:
    """Return 1 / (1 + exp(-x)) within a share of 3e-12, for x between -700 and 700."""
    (r, scaled), builder = _split_exponential(emitter, x), emitter.builder
    # Padé's approximation of exp(r) is a ratio, whose division is shared with the sigmoid's.
    square = builder.fmul(r, r)
    even = emitter.plus_product(_WIDE(1680), square, builder.fadd(square, _WIDE(180)))
    odd = builder.fmul(r, emitter.plus_product(_WIDE(840), square, _WIDE(20)))
    above = scaled(builder.fadd(even, odd))
    return builder.fdiv(above, builder.fadd(above, builder.fsub(even, odd)))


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
    for i, partial in enumerate(tile):
        other = emitter.splat_at(array, offset, i)
        sums.append(emitter.plus_square(partial, emitter.builder.fsub(vector, other)))
    return sums


@_operation(_tile(_tile, _lanes, _floats, _offset))
def add_products(emitter: _Emitter, tile: Any, vector: Any, array: Any, offset: Any) -> Any:
    """Return the tile with ``vector * array[offset + i]`` added to its i-th vector."""
    others = [emitter.splat_at(array, offset, i) for i in range(TILE)]
    return [emitter.plus_product(partial, vector, other) for partial, other in zip(tile, others)]


@_operation(_lanes(_tile, _floats, _offset, _offset))
def add_tile(emitter: _Emitter, tile: Any, array: Any, source: Any, target: Any) -> Any:
    """Write the tile plus the tile at ``source`` to ``target``, and return each lane's minimum."""
    sums = [emitter.builder.fadd(tile[i], emitter.load(array, source, i)) for i in range(TILE)]
    for i, vector in enumerate(sums):
        emitter.store(array, target, vector, i)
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


@_operation(types.int64(types.int64))
def lowest_bit(emitter: _Emitter, word: Any) -> Any:
    """Return the position of the lowest set bit of a 64-bit integer, which must not be 0."""
    return emitter.builder.cttz(word, ir.IntType(1)(1))


@helper
def padded(count: int, multiple: int) -> int:
    """Round a count up to a multiple."""
    return (count + multiple - 1) // multiple * multiple


def aligned(dtype: Any, *counts: int, allocate: Any = np.zeros) -> list[np.ndarray]:
    """Allocate arrays that each start on a cache line, so that no vector straddles two lines."""
    room = allocate(sum(counts) + 16 * (len(counts) + 1), dtype)
    start, arrays = -room.ctypes.data % 64 // room.itemsize, []
    for count in counts:
        arrays.append(room[start : start + count])
        start += padded(count, 16)
    return arrays
