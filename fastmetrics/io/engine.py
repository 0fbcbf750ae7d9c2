"""DuckDB, which holds every table while it is read. No text from a file or an option ever enters a query."""

import glob
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import GROUPED, NUMBER
from fastmetrics.dispatch import default_threads
from fastmetrics.io import checksums, text

ODD_SPACES = "\u00a0\u2007\u202f"
UNSEEN = "\u200b\ufeff"
TRUE_WORDS = ("true", "yes", "y")
FALSE_WORDS = ("false", "no", "n")
_MACROS = rf"""
-- Accents are composed, since macOS splits them. Spreadsheets and web pages add the unseen characters.
CREATE MACRO clean_slowly(cell) AS trim(
    regexp_replace(
        regexp_replace(nfc_normalize(cell), '[{ODD_SPACES}]', ' ', 'g'),
        '[{UNSEEN}]', '', 'g'
    ),
    ' ' || chr(9) || chr(10) || chr(13)
);
CREATE MACRO is_clean(cell) AS
    strlen(cell) = length(cell) AND cell >= '!' AND NOT suffix(cell, ' ') AND NOT suffix(cell, chr(9));
CREATE MACRO clean(cell) AS CASE WHEN is_clean(cell) THEN cell ELSE nullif(clean_slowly(cell), '') END;
CREATE MACRO has_content(cell) AS regexp_matches(cell, '[^\s{ODD_SPACES}{UNSEEN}]');
CREATE MACRO with_point(cell) AS replace(replace(cell, ',', '.'), chr(8722), '-');
CREATE MACRO spelled_number(cell) AS CASE
    WHEN lower(cell) IN {TRUE_WORDS} THEN 1
    WHEN lower(cell) IN {FALSE_WORDS} THEN 0
    WHEN suffix(cell, '%') THEN try_cast(trim(with_point(cell), '% ') || 'e-2' AS DOUBLE)
    ELSE try_cast(with_point(cell) AS DOUBLE)
END;
CREATE MACRO number(cell) AS coalesce(try_cast(cell AS DOUBLE), spelled_number(clean(cell)));
CREATE MACRO is_numeric_id(id) AS id < ':' AND id ~ '{NUMBER.pattern}|{GROUPED.pattern}';
CREATE MACRO id_as_number(id) AS CASE
    WHEN id ~ '{GROUPED.pattern}' THEN replace(id, ',', '')
    WHEN is_numeric_id(id) THEN coalesce(rtrim(rtrim(try_cast(with_point(id) AS DECIMAL(38, 12))::TEXT, '0'), '.'), id)
    ELSE id
END;
"""


class Engine:
    """A database in memory, and the scratch files that its views read. It is a context manager."""

    def __init__(self, threads: int | None = None) -> None:
        import duckdb  # many readers import this module, and then meet no table

        config: Any = {
            "autoinstall_known_extensions": False,
            "temp_directory": "",
            "threads": threads or default_threads(),
        }
        self.threads: int = config["threads"]
        self._resources = ExitStack()
        self._database = self._resources.enter_context(duckdb.connect(config=config))
        self._worker = self._resources.enter_context(ThreadPoolExecutor(1))
        self._numbers = itertools.count()
        self.run("SET enable_progress_bar = false; SET python_enable_replacements = false")
        self.run(_MACROS)

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *error: Any) -> None:
        self._resources.close()

    def run(self, query: str, *parameters: Any) -> list[Any]:
        """The rows of the answer."""
        return self._wait_for(lambda: self._database.execute(query, parameters).fetchall())

    def row(self, query: str) -> Any:
        """The answer's one row, or None."""
        return next(iter(self.run(query)), None)

    def value(self, query: str) -> Any:
        """The first cell of that row, or None."""
        return next(iter(self.row(query) or ()), None)

    def arrays(self, query: str) -> list[NDArray[Any]]:
        columns = self._wait_for(lambda: self._database.sql(query).fetchnumpy())
        return [np.asarray(column) for column in columns.values()]

    def types(self, relation: str) -> dict[str, str]:
        return {name: kind for name, kind, *_ in self.run(f"DESCRIBE {relation}")}

    def create(self, kind: str, query: str) -> str:
        """The name of a new TABLE or VIEW."""
        name = self._new_name()
        self.run(f"CREATE {kind} {name} AS {query}")
        return name

    def register(self, frame: Any) -> str:
        """The name of a view of a frame, or of a dict of arrays."""
        name = self._new_name()
        self._database.register(name, frame)
        return name

    def file(self, path: Path) -> str:
        """An expression for a path. DuckDB unpacks gzip without its checksum, so Python reads such a file first."""
        if path.suffix.lower() == ".gz":
            with text.opened(path) as stream:
                checksums.read_to_end(stream.buffer)
        return self.text(glob.escape(str(path.resolve(strict=True))))

    def text(self, value: str) -> str:
        """An expression for any text."""
        name = self._new_name()
        self.run(f"SET VARIABLE {name} = ?", value)
        return f"getvariable('{name}')"

    def scratch_file(self) -> Path:
        folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="fastmetrics-"))
        return Path(folder, "table.csv")

    def _wait_for(self, query: Callable[[], Any]) -> Any:
        """DuckDB may not notice Ctrl-C, so it works on another thread while this one listens."""
        import duckdb

        answer = self._worker.submit(query)
        try:
            while not answer.done():  # on Windows, Ctrl-C does not end a wait that has no timeout
                wait([answer], timeout=0.1)
            return answer.result()
        except duckdb.OutOfMemoryException as error:
            raise MemoryError("the tables do not fit in memory") from error
        finally:
            while not answer.done():  # a query that has not begun would miss a single interrupt
                self._database.interrupt()
                wait([answer], timeout=0.05)

    def _new_name(self) -> str:
        return f"t{next(self._numbers)}"


@contextmanager
def reading(source: str | os.PathLike[str]) -> Iterator[None]:
    """Turn the engine's complaint about an input into an error that names it."""
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        if "Invalid unicode" in str(error):
            raise InputError(f"{source} is not UTF-8 text; save it with that encoding") from error
        reason = " ".join(str(error).partition("Possible")[0].split())[:400]
        if "Expected Number of Columns" in reason:
            reason += "; the row has more cells than the header, so quote text that holds the separator"
        raise InputError(f"cannot read {source} as a table. {reason}") from error
