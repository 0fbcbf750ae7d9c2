"""pandas, Polars and Arrow frames, and ``{query: {doc: value}}`` as a dict or as JSON, each opened as a `Table`."""

import itertools
import numbers
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import arrays
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.io import text
from fastmetrics.io.engine import Engine, reading
from fastmetrics.io.table_files import typed_table
from fastmetrics.io.tables import Table

LARGEST_JSON = 2**32 - 1024
"""Bytes; DuckDB parses the object whole."""
NESTED_NAMES = ["key", "inner key", "value"]


class _Stream:
    """Shows DuckDB only Arrow's C interface, since it would ask pyarrow to convert a Polars frame."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._frame.__arrow_c_stream__(requested_schema)


def open_frame(engine: Engine, source: str, frame: Any) -> Table:
    """The named levels of a pandas index count as columns."""
    with reading(source):
        if arrays.is_pandas(frame):
            levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
            frame = frame.reset_index(levels) if levels else frame
            frame = _with_odd_columns_as_text(frame)
            return typed_table(engine, source, engine.register(frame), [*map(str, frame.columns)], in_memory=True)
        if hasattr(frame, "lazy"):  # Polars
            frame = frame.lazy().collect()
        if not hasattr(frame, "__arrow_c_stream__"):
            raise InputTypeError(f"{source} is a {type(frame).__name__}; convert it to a pandas, Polars or Arrow frame")
        copy = engine.create("TABLE", f"FROM {engine.register(_Stream(frame))}")  # a stream can be read only once
        return typed_table(engine, source, copy, in_memory=True)


def open_columns(engine: Engine, source: str, columns: Mapping[Any, Any]) -> Table:
    """A dict with a list or an array for each column."""
    cells = {f"c{number}": id_array(values) for number, values in enumerate(columns.values())}
    if len({len(values) for values in cells.values()}) > 1:
        raise InputError(f"the columns of {source} differ in length")
    return typed_table(engine, source, engine.register(cells), [str(name) for name in columns], in_memory=True)


def open_nested(engine: Engine, source: str, nested: Mapping[Any, Any]) -> Table:
    """A row for each inner key of ``{query: {doc: value}}``, or for each entry of ``{query: [doc, ...]}``."""
    lists = [inner if isinstance(inner, Mapping) else arrays.as_entries(inner) for inner in nested.values()]
    if source == "run" and any(isinstance(inner, set | frozenset) and len(inner) > 1 for inner in lists):
        raise InputTypeError("run has sets, which have no order; give lists, best first, or {id: score} dicts")
    kinds = {isinstance(inner, Mapping) for inner in lists if len(inner)}
    if len(kinds) != 1:
        raise InputError(f"{source} mixes dicts with lists; use one of them" if kinds else f"{source} is empty")
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    docs = list(itertools.chain.from_iterable(lists))
    if docs and isinstance(docs[0], list | tuple | dict) and kinds == {False}:
        raise InputError(f"{source} lists entries such as {docs[0]!r}; list ids alone, or give {{id: value}} dicts")
    cells = {"c0": id_array(list(nested)).repeat(lengths), "c1": id_array(docs)}
    if kinds == {True}:
        values = itertools.chain.from_iterable(inner.values() for inner in lists if len(inner))
        try:
            cells["c2"] = np.fromiter(values, np.float64, len(docs))
        except (TypeError, ValueError) as error:
            raise InputError(f"the inner values of {source} must be numbers: {error}") from error
    return typed_table(engine, source, engine.register(cells), NESTED_NAMES[: len(cells)], in_memory=True)


def open_nested_json(engine: Engine, path: Path, are_columns: Callable[[list[str]], bool]) -> Table | None:
    """As `open_nested`. None if the outer keys `are_columns`, and the file has one record a line."""
    packed = path.suffix.lower() == ".gz"
    with text.opened(path) as stream:
        size = stream.buffer.seek(0, os.SEEK_END)
    if size > LARGEST_JSON:
        raise InputError(f"{path} holds over 4 GiB of JSON; save it as a table")
    options = f"format = 'unstructured', maximum_object_size = {size + 512}, hive_partitioning = false"
    whole = f"read_json_objects({engine.file(path)}, {options}, compression = '{'gzip' if packed else 'uncompressed'}')"
    with reading(path):
        outer = engine.create(
            "TABLE", f"SELECT unnest(json_keys(json)) AS key, unnest(json_extract(json, '$.*')) AS held FROM {whole}"
        )
    if are_columns([key for (key,) in engine.run(f"SELECT key FROM {outer} LIMIT 1000")]):
        if engine.value(f"SELECT bool_or(json_type(held) = 'OBJECT') OR count(DISTINCT key) = count(*) FROM {outer}"):
            raise InputError(
                f"the keys of {path} are names of columns; save it as .jsonl, with one record on each line"
            )
        return None
    kinds = {kind for (kind,) in engine.run(f"SELECT DISTINCT held[1] FROM (SELECT held::TEXT AS held FROM {outer})")}
    if kinds == {"{"}:
        inner = "unnest(json_keys(held)), unnest(json_extract_string(held, '$.*'))"
    elif kinds == {"["}:
        inner = "unnest(json_extract_string(held, '$[*]'))"
        if engine.value(f"SELECT bool_or(json_type(held, '$[0]') IN ('ARRAY', 'OBJECT')) FROM {outer}"):
            raise InputError(f"{path} has lists of lists or of records; list ids alone, or give {{id: value}} objects")
    else:
        raise InputError(f"{path} must hold {{query: {{doc: value}}}} or {{query: [doc, ...]}}, and not be empty")
    rows = engine.create("VIEW", f"SELECT key, {inner} FROM {outer}")
    return typed_table(engine, str(path), rows, NESTED_NAMES[: 3 if kinds == {"{"} else 2])


def id_array(values: Any) -> NDArray[Any]:
    """Values of any type, as an array that the engine reads without changing one."""
    if hasattr(values, "shape"):
        array = arrays.to_host(arrays.view(values, "ids", host=True))
        if array.dtype.kind in "biuf":
            return array.astype(array.dtype.newbyteorder("="), copy=False)
        values = array.tolist()
    values = list(values)
    types = set(map(type, values))
    if all(issubclass(each, numbers.Integral) for each in types) and max(map(abs, values), default=0) < 2**63:
        return np.array(values, np.int64)
    if all(issubclass(each, float | np.floating) for each in types):
        return np.array(values)
    return np.fromiter(values if types == {str} else map(_as_text, values), object, len(values))


def _with_odd_columns_as_text(frame: Any) -> Any:
    """DuckDB gives a column of objects the type of a sample of them, and would round a later 2.5 to an integer.

    It takes no frame at all that has periods, intervals or complex numbers, even in a column that is not used.
    """
    frame = frame.copy(deep=False)
    for column, dtype in enumerate(frame.dtypes):
        held = str(dtype.categories.dtype if dtype == "category" else dtype)
        if held.startswith(("period", "interval", "complex")):
            frame.isetitem(column, frame.iloc[:, column].astype(str))
        elif held.startswith("Sparse"):
            frame.isetitem(column, frame.iloc[:, column].sparse.to_dense())
    for column in np.flatnonzero(frame.dtypes == np.dtype(object)).tolist():
        if sys.modules["pandas"].api.types.infer_dtype(frame.iloc[:, column]).startswith("mixed-integer"):
            frame.isetitem(column, id_array(frame.iloc[:, column].tolist()))
    return frame


def _as_text(value: Any) -> str | None:
    if arrays.is_tensor(value):
        value = value.tolist()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and not np.isnan(value):
        return str(int(value)) if value.is_integer() else str(value)
    return None if value is None or isinstance(value, float | np.floating) else str(value)
