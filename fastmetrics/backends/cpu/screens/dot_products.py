"""What the integer screens need of an instruction set. Each set is one file that fills this in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

AddProducts = Callable[[Any, Any, Any, Any], Any]
"""Emits code for one register. It takes LLVM's builder, and vectors of int32: the sums, the items' words and the
query's word in every lane. It returns the sums plus the dot product of each lane's two words."""


@dataclass(frozen=True)
class DotProducts:
    needs: frozenset[str]
    """LLVM's names for the features that it takes."""
    lanes: int
    """The int32 lanes of a register."""
    panel: int
    """Items at once: a power of two of registers, of which seven times as many fit the processor."""
    query_int8_peak: int
    item_int8_zero: int
    """The byte of an item's code for 0: 128 where the instruction reads those as unsigned."""
    add_int8: AddProducts
    """Words of four codes."""
    add_int16: AddProducts
    """Words of two signed codes."""
    widen: Callable[[Any, Any], Any] | None = None
    """Where it is faster, `add_int8` keeps *short sums*: an int16 for each half of a word, which wraps. This then
    emits the int32 sum of each word's two."""


def as_codes(builder: Any, words: Any, bits: int) -> Any:
    return builder.bitcast(words, ir.VectorType(ir.IntType(bits), words.type.count * 32 // bits))
