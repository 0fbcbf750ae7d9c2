"""The labels by which users are grouped, from a table that has a column of users."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core import digests
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.io import table_files
from fastmetrics.io.engine import Engine
from fastmetrics.io.roles import Given, Reading
from fastmetrics.recsys.reading.interaction_roles import USER


class UserLabels:
    def __init__(self, path: Path, names: list[str], given: Given) -> None:
        """`given` may name the column of the users."""
        self._path = path
        with Engine() as engine:
            table = table_files.open_table(engine, path, [USER], given, Fix("to give a table of users", user_table=...))
            reading = Reading(table, [USER], given, lambda _, name: Fix(user_column=name))
            reading.require("user")
            ids = table.texts(reading.found["user"])
            self._first_id = str(ids[0])
            self._keys = digests.keys_of(ids)
            self._columns = {name: table.texts(reading.named(name)) for name in names}
        order = self._keys.argsort()
        self._keys = self._keys[order]
        self._columns = {name: values[order] for name, values in self._columns.items()}
        for name, values in self._columns.items():
            if ((self._keys[1:] == self._keys[:-1]) & (values[1:] != values[:-1])).any():
                raise InputError(
                    f"in {path}, a user has several values in the column {name!r}; `by` needs one for each"
                )

    def of(self, users: NDArray[Any], is_scored: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
        """A user who is not scored counts in no group, so gets the labels of one who is."""
        keys = digests.keys_of(users)
        places = self._keys[:-1].searchsorted(keys)
        if len(missing := users[is_scored & (self._keys[places] != keys)]):
            raise InputError(
                f"{self._path} lacks {len(missing):,} of the scored users, such as {missing.tolist()[0]!r}. "
                f"Its first is {self._first_id!r}; write the ids as in the test"
            )
        places = np.where(is_scored, places, places[is_scored.argmax()])
        return {name: values[places] for name, values in self._columns.items()}
