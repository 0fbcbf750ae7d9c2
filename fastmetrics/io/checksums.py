"""The checksums that the libraries which read these formats pass over. Each function raises ValueError on damage."""

import zipfile
import zlib
from collections.abc import Iterable
from typing import Any, BinaryIO

from fastmetrics.core.errors import InputError

PART_BYTES = 2**20
PNG_SIGNATURE_BYTES = 8
MISMATCH = "it is damaged: a checksum does not match the bytes"


def check_png(content: bytes) -> None:
    """A chunk is its length, its name, its data, and the CRC of the last two."""
    view = memoryview(content)
    start = PNG_SIGNATURE_BYTES
    while start + 12 <= len(view):
        end = start + 8 + int.from_bytes(view[start : start + 4])
        if zlib.crc32(view[start + 4 : end]).to_bytes(4) != view[end : end + 4]:
            raise InputError(MISMATCH)
        if view[start + 4 : start + 8] == b"IEND":
            return
        start = end + 4
    raise InputError("it is damaged: its end is missing")


def check_deflated(stream: BinaryIO, spans: Iterable[tuple[int, int]]) -> None:
    """Zlib streams, by their offsets and sizes. libtiff stops as soon as it has enough pixels."""
    for offset, size in spans:
        stream.seek(offset)
        inflater = zlib.decompressobj()
        try:
            part = inflater.decompress(stream.read(size), PART_BYTES)
            while part and not inflater.eof:
                part = inflater.decompress(inflater.unconsumed_tail, PART_BYTES)
        except zlib.error as error:
            raise InputError(MISMATCH) from error
        if size and not inflater.eof:
            raise InputError(MISMATCH)


def check_zip(stream: BinaryIO) -> None:
    """torch can be told to write no checksums, and then writes 0."""
    with zipfile.ZipFile(stream) as archive:
        for entry in archive.infolist():
            if entry.CRC:
                with archive.open(entry) as member:
                    read_to_end(member)


def read_to_end(stream: Any) -> None:
    """Python's readers of gzip and zip check once they get there."""
    while stream.read(PART_BYTES):
        pass
