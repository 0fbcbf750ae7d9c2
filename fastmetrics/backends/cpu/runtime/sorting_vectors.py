"""The two steps of `quicksort` that happen in registers: splitting one vector, and sorting a few."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastmetrics.backends.cpu.runtime.instruction_sets import FEATURES, HAS_AVX2, HAS_AVX512
from fastmetrics.backends.cpu.runtime.vectors import I32, I64, call_llvm, emit_address, lane_indices, suffix_of

REGISTER_BYTES = 64 if HAS_AVX512 else 32 if HAS_AVX2 else 16
SHUFFLED_BYTES = 4 if HAS_AVX2 else 1
"""The unit in which the processor can shuffle a register by indices that it has loaded."""
SHUFFLES = {"avx2": "llvm.x86.avx2.permd", "neon": "llvm.aarch64.neon.tbl1.v16i8"}
WINDOW_REGISTERS = 16


def _lanes_of(array: Any) -> int:
    return REGISTER_BYTES * 8 // array.dtype.bitwidth


@intrinsic
def lanes_of(typing: Any, array: Any) -> Any:
    """How many of the array's elements fill a register, as a compile-time constant."""
    return types.IntegerLiteral(_lanes_of(array))(array), lambda *_: I64(_lanes_of(array))


@intrinsic
def split(typing: Any, vector: Any, word: Any) -> Any:
    """The lanes whose bits are set in `word`, and then all others. Either group may come in any order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return (_emit_compressions if HAS_AVX512 else _emit_shuffle)(builder, vector, *args)

    return vector(vector, types.int64), emit


def _emit_compressions(builder: Any, vector: Any, value: Any, word: Any) -> Any:
    name = f"llvm.x86.avx512.mask.compress.{suffix_of(vector)}"
    chosen = builder.bitcast(builder.trunc(word, ir.IntType(vector.lanes)), ir.VectorType(ir.IntType(1), vector.lanes))
    others = call_llvm(builder, name, value.type, value, value, builder.not_(chosen))
    others_last = builder.shuffle_vector(others, others, lane_indices(range(vector.lanes)[::-1]))
    return call_llvm(builder, name, value.type, value, others_last, chosen)


def _emit_shuffle(builder: Any, vector: Any, value: Any, word: Any) -> Any:
    """A table has the shuffle for each word."""
    units = ir.VectorType(ir.IntType(8 * SHUFFLED_BYTES), REGISTER_BYTES // SHUFFLED_BYTES)
    lane_units = units.count // vector.lanes

    def shuffle_of(mask: int) -> Any:
        return units(sorted(range(units.count), key=lambda unit: not mask >> (unit // lane_units) & 1))

    name = f"splits_of_{vector.lanes}"
    if name not in builder.module.globals:
        shuffles = [shuffle_of(mask) for mask in range(2**vector.lanes)]
        cgutils.global_constant(builder, name, ir.ArrayType(units, len(shuffles))(shuffles))
    row = builder.and_(word, I64(2**vector.lanes - 1))
    sources = builder.load(builder.gep(builder.module.globals[name], [I64(0), row]))
    return builder.bitcast(_emit_gathered(builder, builder.bitcast(value, units), sources), value.type)


def _emit_gathered(builder: Any, given: Any, sources: Any) -> Any:
    """``given[sources]``."""
    for feature, instruction in SHUFFLES.items():
        if feature in FEATURES:
            return call_llvm(builder, instruction, given.type, given, sources)
    gathered = given.type(None)
    for unit in map(I32, range(given.type.count)):
        taken = builder.extract_element(given, builder.extract_element(sources, unit))
        gathered = builder.insert_element(gathered, taken, unit)
    return gathered


@intrinsic
def sort_window(typing: Any, array: Any, at: Any) -> Any:
    """Sort the `WINDOW_REGISTERS` registers of elements from ``array[at]``, with a bitonic network.

    Place p of the network is lane ``p // WINDOW_REGISTERS`` of register ``p % WINDOW_REGISTERS``. So most of its steps
    compare whole registers, and shuffle nothing.
    """
    lanes = _lanes_of(array)
    places = WINDOW_REGISTERS * lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        register = ir.VectorType(context.get_value_type(array.dtype), lanes)
        first = builder.bitcast(
            emit_address(context, builder, array, args[0], args[1], I64(places)), register.as_pointer()
        )
        addresses = [builder.gep(first, [I64(number)]) for number in range(WINDOW_REGISTERS)]
        registers = [builder.load(address, typ=register, align=1) for address in addresses]
        for level in range(1, places.bit_length()):
            for distance in (2**level - 1, *(2**bit for bit in reversed(range(level - 1)))):
                registers = _emit_step(builder, array.dtype, registers, distance)
        for address, value in zip(addresses, _emit_interleaved(builder, registers), strict=True):
            builder.store(value, address, align=1)

    return types.void(array, types.int64), emit


def _emit_step(builder: Any, dtype: Any, registers: list[Any], distance: int) -> list[Any]:
    """Of the places p and ``p ^ distance``, the lower gets the lesser value."""
    lane_distance, register_distance = divmod(distance, WINDOW_REGISTERS)
    lanes = range(registers[0].type.count)
    partners = lane_indices([lane ^ lane_distance for lane in lanes])
    blend = lane_indices([lane if lane < lane ^ lane_distance else len(lanes) + lane for lane in lanes])
    stepped = []
    for number, own in enumerate(registers):
        other = registers[number ^ register_distance]
        if lane_distance:
            other = builder.shuffle_vector(other, other, partners)
            lesser, greater = (_emit_extreme(builder, dtype, symbol, own, other) for symbol in "<>")
            stepped.append(builder.shuffle_vector(lesser, greater, blend))
        else:
            symbol = "<" if number < number ^ register_distance else ">"
            stepped.append(_emit_extreme(builder, dtype, symbol, own, other))
    return stepped


def _emit_extreme(builder: Any, dtype: Any, symbol: str, own: Any, other: Any) -> Any:
    if isinstance(dtype, types.Float):
        return builder.select(builder.fcmp_ordered(symbol, own, other), own, other)
    compare = builder.icmp_signed if dtype.signed else builder.icmp_unsigned
    return builder.select(compare(symbol, own, other), own, other)


def _emit_interleaved(builder: Any, registers: list[Any]) -> list[Any]:
    """Lane 0 of every register, then lane 1 of every register, and so on."""
    lanes = registers[0].type.count
    zipped = [side + lane for lane in range(lanes) for side in (0, lanes)]
    halves = lane_indices(zipped[:lanes]), lane_indices(zipped[lanes:])
    middle = len(registers) // 2
    for _ in range(middle.bit_length()):
        pairs = zip(registers[:middle], registers[middle:], strict=True)
        registers = [builder.shuffle_vector(a, b, half) for a, b in pairs for half in halves]
    return registers
