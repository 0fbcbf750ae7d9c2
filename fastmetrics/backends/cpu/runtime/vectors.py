"""Explicit SIMD for kernels, as portable LLVM vectors.

A vector is an ordinary local value. It has ``+ - * & | ^`` and comparisons with another of its type, and nothing is
reassociated or fused unless written so. Lane counts are compile-time constants. Offsets count elements from the start
of a contiguous array, and ``NUMBA_BOUNDSCHECK=1`` checks them as it does indices.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from fastmetrics.backends.cpu.runtime.instruction_sets import HAS_AVX512

I32, I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def call_llvm(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    function_type = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def emit_splat(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.VectorType(scalar.type, lanes)(None)
    return builder.shuffle_vector(builder.insert_element(blank, scalar, I32(0)), blank, lane_indices([0] * lanes))


def emit_address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, count: Any) -> Any:
    """A pointer to element `at`, from which `count` elements will be touched."""
    fields = context.make_array(array_type)(context, builder, array)
    if config.BOUNDSCHECK:
        past_end = builder.icmp_signed(">", builder.add(at, count), fields.nitems)
        with builder.if_then(builder.or_(past_end, builder.icmp_signed("<", at, I64(0)))):
            context.call_conv.return_user_exc(builder, IndexError, ("vector access is out of bounds",))
    return builder.gep(fields.data, [at])


def emit_lanes(builder: Any, vector: Any, first: int, count: int) -> Any:
    return builder.shuffle_vector(vector, vector, lane_indices(range(first, first + count)))


def emit_joined(builder: Any, parts: list[Any]) -> Any:
    """A power of two of equal vectors, end to end."""
    while len(parts) > 1:
        both = lane_indices(range(2 * parts[0].type.count))
        parts = [builder.shuffle_vector(a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


@contextmanager
def emit_plain_loop(builder: Any, count: Any) -> Iterator[Any]:
    """The body of a loop from 0 to a `count` of at least 1, which LLVM is told not to unroll."""
    before = builder.basic_block
    body, after = (builder.append_basic_block() for _ in range(2))
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(I64)
    yield index
    following = builder.add(index, I64(1))
    index.add_incoming(I64(0), before)
    index.add_incoming(following, builder.basic_block)
    module = builder.module
    no_unrolling = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    loop = ir.values.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = (loop, no_unrolling)  # a loop's node names itself first
    builder.cbranch(builder.icmp_signed("<", following, count), body, after).set_metadata("llvm.loop", loop)
    builder.position_at_end(after)


def lane_indices(values: Any) -> Any:
    return ir.VectorType(I32, len(values))(list(values))


def suffix_of(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if isinstance(vector.dtype, types.Float) else 'i'}{vector.dtype.bitwidth}"


def _is_constant(lanes: Any) -> bool:
    return isinstance(lanes, types.IntegerLiteral)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """``array.flat[at : at + lanes]``."""
    if not _is_constant(lanes) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = emit_address(context, builder, array, args[0], args[1], I64(vector.lanes))
        return builder.load(address, typ=context.get_value_type(vector), align=1)

    return vector(array, types.int64, lanes), emit


@intrinsic(prefer_literal=True)
def load_up_to(typing: Any, array: Any, at: Any, count: Any, lanes: Any) -> Any:
    """`load`, but with zeros in the lanes past `count`. No memory outside the array is touched."""
    if not _is_constant(lanes) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zeros = context.get_value_type(vector)(None)
        loaded = cgutils.alloca_once(builder, zeros.type)
        with builder.if_else(builder.icmp_signed(">=", args[2], I64(vector.lanes)), likely=True) as (whole, part):
            with whole:
                address = emit_address(context, builder, array, args[0], args[1], I64(vector.lanes))
                builder.store(builder.load(address, typ=zeros.type, align=1), loaded)
            with part:
                address = emit_address(context, builder, array, *args[:3])
                limit = emit_splat(builder, builder.trunc(args[2], I32), vector.lanes)
                wanted = builder.icmp_signed("<", lane_indices(range(vector.lanes)), limit)
                size = context.make_array(array)(context, builder, args[0]).nitems
                is_inside = builder.icmp_signed("<=", builder.add(args[1], I64(vector.lanes)), size)
                builder.store(_emit_masked_load(builder, vector, address, wanted, zeros, is_inside), loaded)
        return builder.load(loaded)

    return vector(array, types.int64, types.int64, lanes), emit


def _emit_masked_load(builder: Any, vector: Vector, address: Any, wanted: Any, zeros: Any, is_inside: Any) -> Any:
    """Few processors can mask a load of lanes under 32 bits, so those are loaded whole where the array goes on."""
    masked = partial(
        call_llvm, builder, f"llvm.masked.load.{suffix_of(vector)}.p0", zeros.type, address, I32(1), wanted
    )
    if vector.dtype.bitwidth >= 32:
        return masked(zeros)
    loaded = cgutils.alloca_once(builder, zeros.type)
    with builder.if_else(is_inside, likely=True) as (inside, at_the_end):
        with inside:
            builder.store(builder.select(wanted, builder.load(address, typ=zeros.type, align=1), zeros), loaded)
        with at_the_end:
            builder.store(masked(zeros), loaded)
    return builder.load(loaded)


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """``array.flat[at : at + lanes] = vector``."""
    if array.dtype != vector.dtype or array.layout != "C" or not array.mutable:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = emit_address(context, builder, array, args[0], args[1], I64(vector.lanes))
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.void(array, types.int64, vector), emit


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start fetching the cache line of ``array.flat[at]``. This never faults, so `at` may be out of bounds."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        address = builder.bitcast(address, cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))

    return types.void(array, types.int64), emit


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""
    if not _is_constant(lanes):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(vector.dtype, lanes), lambda context, builder, _, args: emit_splat(builder, args[0], vector.lanes)


@intrinsic(prefer_literal=True)
def lane_numbers(typing: Any, lanes: Any) -> Any:
    """0, 1, 2, ... as int32."""
    if not _is_constant(lanes):
        return None
    return Vector(types.int32, lanes.literal_value)(lanes), lambda *_: lane_indices(range(lanes.literal_value))


@intrinsic
def convert(typing: Any, vector: Any, like: Any) -> Any:
    """Each lane cast as C does, to a NumPy scalar type or to the element type of an array. True becomes 1."""
    source = vector.dtype
    target = like.dtype

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        signed = getattr(source, "signed", False)
        narrows = getattr(source, "bitwidth", 1) > target.bitwidth
        if isinstance(source, types.Float) and isinstance(target, types.Float):
            cast = builder.fptrunc if narrows else builder.fpext
        elif isinstance(source, types.Float):
            cast = builder.fptosi if target.signed else builder.fptoui
        elif isinstance(target, types.Float):
            cast = builder.sitofp if signed else builder.uitofp
        else:
            cast = builder.trunc if narrows else builder.sext if signed else builder.zext
        return cast(args[0], context.get_value_type(signature.return_type))

    return Vector(target, vector.lanes)(vector, like), emit


@intrinsic
def as_int32(typing: Any, vector: Any) -> Any:
    """The bits of float32 lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.VectorType(I32, vector.lanes))

    return Vector(types.int32, vector.lanes)(vector), emit


@intrinsic
def decode(typing: Any, vector: Any) -> Any:
    """The numbers in a vector from `tiles.stored`, where uint16 lanes are float16 bits and int16 ones bfloat16."""
    if vector.dtype.bitwidth != 16:
        return vector(vector), lambda context, builder, _, args: args[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = context.get_value_type(signature.return_type)
        words = ir.VectorType(I32, vector.lanes)
        if vector.dtype.signed:
            return builder.bitcast(builder.shl(builder.zext(args[0], words), words([16] * vector.lanes)), floats)
        return builder.fpext(builder.bitcast(args[0], ir.VectorType(ir.HalfType(), vector.lanes)), floats)

    return Vector(types.float32, vector.lanes)(vector), emit


@intrinsic
def select(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """``np.where(mask, chosen, otherwise)``."""
    return chosen(mask, chosen, chosen), lambda context, builder, _, args: builder.select(*args)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``, with one rounding where the processor can and two where it cannot."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.fmuladd.{suffix_of(a)}", args[0].type, *args)

    return a(a, a, a), emit


@intrinsic
def round_even(typing: Any, vector: Any) -> Any:
    """``np.rint(vector)``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.rint.{suffix_of(vector)}", args[0].type, *args)

    return vector(vector), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of a power of two of lanes, in a fixed order: the upper half is added to the lower until one is left."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        add = builder.fadd if isinstance(vector.dtype, types.Float) else builder.add
        return _emit_halving(builder, args[0], add)

    return vector.dtype(vector), emit


@intrinsic
def totals(typing: Any, vectors: Any) -> Any:
    """The `total` of each in a tuple of a power of two of float vectors, with the same bits and fewer shuffles."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        joined = emit_joined(builder, cgutils.unpack_tuple(builder, args[0]))
        while half := joined.type.count // vectors.count // 2:
            lower = [2 * half * group + lane for group in range(vectors.count) for lane in range(half)]
            halves = lower, [lane + half for lane in lower]
            joined = builder.fadd(*(builder.shuffle_vector(joined, joined, lane_indices(each)) for each in halves))
        sums = [builder.extract_element(joined, I32(group)) for group in range(vectors.count)]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(vectors.dtype.dtype, vectors.count)(vectors), emit


def _emit_halving(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while half := value.type.count // 2:
        value = combine(emit_lanes(builder, value, 0, half), emit_lanes(builder, value, half, half))
    return builder.extract_element(value, I32(0))


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """Of signed integer lanes, or of floats without NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compare = builder.fcmp_ordered if isinstance(vector.dtype, types.Float) else builder.icmp_signed
        return _emit_halving(builder, args[0], lambda a, b: builder.select(compare(">", a, b), a, b))

    return vector.dtype(vector), emit


@intrinsic
def first_lane(typing: Any, vector: Any) -> Any:
    return vector.dtype(vector), lambda context, builder, _, args: builder.extract_element(args[0], I32(0))


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask of up to 64 lanes as an int64, with lane 0 lowest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), I64)

    return types.int64(mask), emit


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit; ``word &= word - 1`` then clears it."""
    return types.int64(types.int64), lambda context, builder, _, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def compress(typing: Any, vector: Any, mask: Any) -> Any:
    """The 32-bit lanes of `mask` moved to the front, where AVX-512 can do that; elsewhere `vector` as it is."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.x86.avx512.mask.compress.{suffix_of(vector)}"
        return call_llvm(builder, name, args[0].type, args[0], args[0], args[1]) if HAS_AVX512 else args[0]

    return vector(vector, mask), emit


@intrinsic
def choose(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """A choice between two integers that LLVM may not turn into a branch, for conditions that are coin tosses."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), emit


def _define(functions: tuple[Callable[..., Any], ...], emit: Callable[..., Any], *, compares: bool = False) -> None:
    """Give vectors an operator. Lowering it directly compiles far faster than an ``@overload`` would."""

    class Template(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            if len(args) == 2 and isinstance(args[0], Vector) and args[0] == args[1]:
                return (Vector(types.boolean, args[0].lanes) if compares else args[0])(*args)
            return None

    for function in functions:
        infer_global(function)(type("Template", (Template,), {}))
        lower_builtin(function, Vector, Vector)(
            lambda context, builder, signature, args: emit(builder, signature.args[0].dtype, *args)
        )


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, dtype, a, b: getattr(builder, f"f{name}" if isinstance(dtype, types.Float) else name)(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):  # as in NumPy, NaN satisfies != and nothing else
            return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, a, b)
        return (builder.icmp_signed if getattr(dtype, "signed", False) else builder.icmp_unsigned)(symbol, a, b)

    return emit


for _name in ("add", "sub", "mul", "and_", "or_", "xor"):
    _define((getattr(operator, _name), getattr(operator, f"i{_name.rstrip('_')}")), _arithmetic(_name))
for _name, _symbol in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define((getattr(operator, _name),), _comparison(_symbol), compares=True)
