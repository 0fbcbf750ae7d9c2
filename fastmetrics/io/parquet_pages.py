"""The checksums of a Parquet file's pages, which DuckDB does not look at.

A page is a header in Thrift's compact encoding, and then its bytes.
"""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from fastmetrics.core.errors import InputError
from fastmetrics.io import storage
from fastmetrics.io.checksums import MISMATCH

STORED_SIZE, CRC = 3, 4
"""Fields of a page's header."""
TRUE, FALSE, INT16, INT32, INT64, BINARY, STRUCT = 1, 2, 4, 5, 6, 8, 12
"""The types that such a header has."""


def check_pages(path: Path, chunks: Iterable[tuple[int, int]]) -> None:
    """`chunks` has the offset and the size of each column chunk. Writers give every page a checksum, or none."""
    with storage.reading(path, "Parquet", LookupError), path.open("rb") as stream:
        for offset, size in chunks:
            stream.seek(offset)
            while stream.tell() < offset + size:
                header = _integers_of_struct(stream)
                if CRC not in header:
                    break
                if zlib.crc32(stream.read(header[STORED_SIZE])) != header[CRC] % 2**32:
                    raise InputError(MISMATCH)


def _integers_of_struct(stream: BinaryIO) -> dict[int, int]:
    """By field. The other fields are passed over."""
    found = {}
    field = 0
    while start := stream.read(1)[0]:
        step, kind = divmod(start, 16)
        field = field + step if step else _signed(stream)
        if kind in {INT16, INT32, INT64}:
            found[field] = _signed(stream)
        elif kind == BINARY:
            stream.seek(_unsigned(stream), 1)
        elif kind == STRUCT:
            _integers_of_struct(stream)
        elif kind not in {TRUE, FALSE}:
            raise InputError("it is damaged: a page has no header")
    return found


def _unsigned(stream: BinaryIO) -> int:
    """Seven bits a byte, the lowest first."""
    value = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _signed(stream: BinaryIO) -> int:
    half, is_negative = divmod(_unsigned(stream), 2)
    return -half - 1 if is_negative else half
