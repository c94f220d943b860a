"""A vector of sixteen 32-bit lanes for compiled code. LLVM lowers it to AVX-512, AVX2 or NEON.

Numba has no vector type of its own, so each operation here is written as LLVM's intermediate code (IR). They can be
called only from compiled functions, where vectors also take the operators + - * & | and ^. An index counts elements
of the flattened array, and nothing checks it.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
CACHE_LINE_BYTES = 64

_I32 = ir.IntType(32)
_VECTOR = ir.VectorType(_I32, LANES)
_VECTOR_AS_BYTES = ir.VectorType(ir.IntType(8), 4 * LANES)
_WORD_ALIGNMENT = 4
"""The alignment of a vector, in bytes. A vector may start at any word of an array."""


class _LanesType(types.Type):  # type: ignore[misc]
    """The vector as Numba's type inference knows it."""

    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _VECTOR))


def has_vector_popcount() -> bool:
    """Whether the CPU that Numba compiles for counts the bits of a whole vector in one instruction."""
    features = config.CPU_FEATURES if config.CPU_FEATURES is not None else binding.get_host_cpu_features().flatten()
    return "+avx512vpopcntdq" in features or "+neon" in features


def _operation(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *arguments)`, which writes IR, into a function of those arguments for compiled code.

    An array reaches `emit` as a pointer to its first element.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            result = emit(builder, *arguments)
            return context.get_dummy_value() if returns is types.none else result

        # Numba reads an intrinsic's parameters from its signature, and would pack *arguments into one tuple.
        typing_by_arity = {
            1: lambda _, a: (returns(a), generate),
            2: lambda _, a, b: (returns(a, b), generate),
            3: lambda _, a, b, c: (returns(a, b, c), generate),
            5: lambda _, a, b, c, d, e: (returns(a, b, c, d, e), generate),
        }
        return intrinsic(typing_by_arity[emit.__code__.co_argcount - 1])

    return decorate


def _call_llvm(builder: Any, name: str, returns: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _vector_at(builder: Any, array: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index], inbounds=True), _VECTOR.as_pointer())


def _in_every_lane(builder: Any, value: Any) -> Any:
    zeros = ir.Constant(_VECTOR, None)
    in_first_lane = builder.insert_element(zeros, builder.trunc(value, _I32), _I32(0))
    return builder.shuffle_vector(in_first_lane, in_first_lane, zeros)


@_operation(_lanes)
def load(builder: Any, array: Any, index: Any) -> Any:
    """The sixteen words from `index` on."""
    return builder.load(_vector_at(builder, array, index), align=_WORD_ALIGNMENT)


@_operation(types.none)
def store(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _vector_at(builder, array, index), align=_WORD_ALIGNMENT)


@_operation(_lanes)
def splat(builder: Any, value: Any) -> Any:
    """A number in every lane."""
    return _in_every_lane(builder, value)


@_operation(_lanes)
def broadcast(builder: Any, array: Any, index: Any) -> Any:
    """The word at `index` in every lane."""
    return _in_every_lane(builder, builder.load(builder.gep(array, [index], inbounds=True)))


@_operation(_lanes)
def minimum(builder: Any, first: Any, second: Any) -> Any:
    return _call_llvm(builder, "llvm.umin.v16i32", _VECTOR, first, second)


@_operation(types.int64)
def at_least(builder: Any, first: Any, second: Any) -> Any:
    """A bit for each lane in which the first vector is at least the second."""
    flags = builder.icmp_unsigned(">=", first, second)
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))


@_operation(_lanes)
def popcount(builder: Any, vector: Any) -> Any:
    """How many bits each lane sets."""
    return _call_llvm(builder, "llvm.ctpop.v16i32", _VECTOR, vector)


@_operation(_lanes)
def weighted_popcount(builder: Any, more_ones: Any, ones: Any, twos: Any, fours: Any, eights: Any) -> Any:
    """The sum of five vectors' bit counts, with the weights 1, 1, 2, 4 and 8."""

    # Counting in bytes and widening once is far cheaper than widening each count. A byte reaches at most 128.
    def count_by_byte(vector: Any) -> Any:
        return _call_llvm(builder, "llvm.ctpop.v64i8", _VECTOR_AS_BYTES, builder.bitcast(vector, _VECTOR_AS_BYTES))

    total = count_by_byte(eights)
    for vector in (fours, twos, ones):
        doubled = builder.add(total, total)
        total = builder.add(doubled, count_by_byte(vector))
    total = builder.add(total, count_by_byte(more_ones))

    # Add each lane's neighbouring bytes, and then its two halves.
    sums = builder.bitcast(total, _VECTOR)
    for shift, mask in ((8, 0x00FF00FF), (16, 0x0000FFFF)):
        masks = _VECTOR([mask] * LANES)
        upper = builder.lshr(sums, _VECTOR([shift] * LANES))
        sums = builder.add(builder.and_(sums, masks), builder.and_(upper, masks))
    return sums


@_operation(types.none)
def transpose(builder: Any, source: Any, starts: Any, offset: Any, target: Any, place: Any) -> None:
    """Read sixteen words at `offset` from each of sixteen `starts`, and write them word-major at `place`."""
    source = builder.gep(source, [offset])
    target = builder.gep(target, [place])
    rows = []
    for row in range(LANES):
        start = builder.load(builder.gep(starts, [_I32(row)]))
        rows.append(builder.load(_vector_at(builder, source, start), align=_WORD_ALIGNMENT))

    # One pattern interleaves the lower halves of two vectors, and the other their upper halves.
    half = LANES // 2
    patterns = [
        ir.Constant(_VECTOR, [first + lane // 2 + LANES * (lane % 2) for lane in range(LANES)]) for first in (0, half)
    ]
    for _ in range(4):  # four perfect shuffles transpose a 16 x 16 matrix
        rows = [
            builder.shuffle_vector(rows[row], rows[row + half], pattern) for row in range(half) for pattern in patterns
        ]
    for row, vector in enumerate(rows):
        builder.store(vector, _vector_at(builder, target, _I32(row * LANES)), align=_WORD_ALIGNMENT)


@_operation(types.none)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start to bring an element's cache line into the cache. An index past the end is harmless."""
    address = builder.bitcast(builder.gep(array, [index]), cgutils.voidptr_t)
    for_reading = _I32(0)
    into_every_level = _I32(3)
    as_data = _I32(1)
    _call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, into_every_level, as_data)


@_operation(types.int64)
def count_bits(builder: Any, word: Any) -> Any:
    """How many bits one 64-bit word sets."""
    return builder.ctpop(word)


@_operation(types.int64)
def lowest_bit(builder: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit word, which must not be zero."""
    return builder.cttz(word, cgutils.true_bit)


def _define_operator(name: str) -> None:
    """Let two vectors take an operator that has the same name in `operator` and in llvmlite's builder."""

    def result_type(left: Any, right: Any) -> Any:
        return _lanes if left == right == _lanes else None

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return getattr(builder, name)(*operands)

    symbol = getattr(operator, name)
    type_callable(symbol)(lambda context: result_type)
    lower_builtin(symbol, _lanes, _lanes)(emit)


for _name in ("add", "sub", "mul", "and_", "or_", "xor"):
    _define_operator(_name)
