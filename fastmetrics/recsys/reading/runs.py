"""Where the judged items stand in a run. Ids stay inside the engine; only numbers come out.

Sorting millions of rows by user, score and text id is slow, and only the few judged rows need a rank. So: screen, then
settle. One pass turns each row into two integers: its user above its item's code, and its user above its score,
rounded to float32. Those sort quickly. Rounding never swaps two scores, so a judged row that shares its second integer
with no other has its exact rank. Only the rows that do share it are ordered in full.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.core.errors import InputError
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.core.messages import counted
from fastmetrics.io.engine import Engine
from fastmetrics.io.roles import report
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.recsys.reading import partners, sort_keys
from fastmetrics.recsys.reading.interaction_roles import BEST_FIRST
from fastmetrics.recsys.reading.interactions import InteractionTable
from fastmetrics.recsys.reading.partners import IdColumn
from fastmetrics.recsys.reading.sort_keys import Keys


class JudgedRanks(NamedTuple):
    """The judged items that the run lists, by user and then by rank."""

    entries: Ints
    """Their positions in `JudgedRun.judged`."""
    ranks: Ints
    before: Ints
    """Listed items that are strictly better."""
    equal: Ints
    """Listed items that are as good, this one included."""


class JudgedRun(NamedTuple):
    users: NDArray[Any]
    """The ids of both sides: numbers by value, then the others as text."""
    served: NDArray[np.bool_]
    """Whether each user is in the run."""
    items: NDArray[Any]
    """The ids of the test's items, by their codes."""
    judged: ItemLists
    """Each user's judged items, by their codes. A pair that the test repeats is there once."""
    grades: Floats
    """The highest of each pair."""
    standings: JudgedRanks
    dropped: int
    """Rows of the run that were left out, since their item has their user's id."""
    lengths: Ints
    """Of each user's list, if they were asked for, and else zeros."""


def judge(
    engine: Engine,
    run: InteractionTable,
    test: InteractionTable,
    compare: CompareIds,
    drops_identical: bool,
    with_lengths: bool,
) -> JudgedRun:
    for role in ("user", "item"):
        sides = partners.of_one_type(engine, run.side(role), test.side(role), compare)
        run, test = run._replace(rows=sides[0].rows), test._replace(rows=sides[1].rows)
    codes = _Codes(engine, run, test, compare)
    if compare == "auto":
        partners.refuse_misspelled(engine, *codes.user_sides)
        partners.refuse_misspelled(engine, run.side("item"), IdColumn(test.source, codes.items, "item"))
    if compare != "text":
        partners.require_common_id(engine, *codes.user_sides)

    is_identical = "user_id::TEXT = item_id::TEXT"
    dropped = engine.value(f"SELECT count(*) FROM {run.rows} WHERE {is_identical}") if drops_identical else 0
    if dropped:
        run = run._replace(rows=engine.create("TABLE", f"FROM {run.rows} WHERE NOT {is_identical}"))
        report(run.source, f"{counted(dropped, 'row')} left out, as in BEIR, for having the query's own id")

    grade = "grade" if test.values else "1.0::DOUBLE"
    judged, grades = sort_keys.highest_of_each(
        *engine.arrays(f"SELECT {codes.pair}, {grade} FROM {codes.joined(test.rows)}")
    )
    standings = _Ranker(engine, run, codes).standings(judged)
    if compare != "text" and not len(standings.entries):
        partners.require_common_id(engine, run.side("item"), test.side("item"), by_chance=True)

    ids, served = engine.arrays(f"SELECT user_id, served FROM {codes.users} ORDER BY owner")
    lengths = np.bincount(codes.owners(judged), minlength=len(ids))
    lists = ItemLists.of_lengths(lengths, (judged % 2**codes.item_bits).astype(np.int64))
    (items,) = engine.arrays(f"SELECT item_id FROM {codes.items} ORDER BY code")
    listed = np.zeros(len(ids), np.int64)
    if with_lengths:
        owners, counts = engine.arrays(f"SELECT owner, count(*) FROM {codes.joined(run.rows)} GROUP BY owner")
        listed[codes.owners(owners)] = counts
    return JudgedRun(ids, served, items, lists, grades, standings, dropped, listed)


class _Codes:
    """Numbers for all the users, and for the items of the test. Any other item's code is a hash, above all those."""

    def __init__(self, engine: Engine, run: InteractionTable, test: InteractionTable, compare: CompareIds) -> None:
        self.user_sides = partners.of_one_type(
            engine, IdColumn(run.source, run.users, "user"), IdColumn(test.source, test.users, "user"), compare
        )
        served, tested = (side.rows for side in self.user_sides)
        most_users = engine.value(f"SELECT (SELECT count(*) FROM {served}) + (SELECT count(*) FROM {tested})")
        self.item_bits = 63 - most_users.bit_length()
        both = f"SELECT user_id, true AS served FROM {served} UNION ALL SELECT user_id, false FROM {tested}"
        number = "row_number() OVER (ORDER BY try_cast(user_id AS BIGINT) NULLS LAST, user_id) - 1"
        columns = f"user_id, bool_or(served) AS served, (({number}) << {self.item_bits})::UBIGINT AS owner"
        self.users = engine.create("TABLE", f"SELECT {columns} FROM ({both}) GROUP BY user_id")
        distinct = f"SELECT DISTINCT item_id FROM {test.rows}"
        self.items = engine.create("TABLE", f"SELECT *, (row_number() OVER () - 1)::UBIGINT AS code FROM ({distinct})")
        first_hash = 2 ** (self.item_bits - 1)
        hashed = f"(hash(item_id) & {first_hash - 1}::UBIGINT) | {first_hash}::UBIGINT"
        self.pair = f"(owner | coalesce(code, {hashed}))"

    def joined(self, rows: str) -> str:
        """`rows` with what `pair` needs."""
        return f"{rows} JOIN {self.users} USING (user_id) LEFT JOIN {self.items} USING (item_id)"

    def owners(self, pairs: Keys) -> Ints:
        return (pairs >> self.item_bits).astype(np.int64)


class _Ranker:
    def __init__(self, engine: Engine, run: InteractionTable, codes: _Codes) -> None:
        self._engine = engine
        self._run = run
        self._codes = codes
        self._placed = f"(SELECT *, row_number() OVER () AS place FROM {run.rows})"
        self._keys = [BEST_FIRST[role] for role in run.values] or ["place"]
        self._rounded = f"coalesce(try_cast({self._keys[0]} AS FLOAT), sign({self._keys[0]}) * 'inf'::FLOAT)"

    def standings(self, judged: Keys) -> JudgedRanks:
        """`judged` has the pairs of the test, rising."""
        rows = self._codes.joined(self._run.rows if self._run.values else self._placed)
        pairs, rounded = self._engine.arrays(f"SELECT {self._codes.pair}, {self._rounded} FROM {rows}")
        item_bits = self._codes.item_bits
        with ThreadPoolExecutor(min(2, self._engine.threads)) as pool:
            rising = pool.submit(sort_keys.sorted_by_score, pairs, item_bits, rounded)
            found = pool.submit(sort_keys.find, pairs, judged, item_bits)
            repeats = pool.submit(sort_keys.repeated, pairs)
            hit_rows, entries = found.result()
            hits = pairs[hit_rows]
            rounded = rounded[hit_rows]
            before, equal = sort_keys.count_better(rising.result(), sort_keys.by_score(hits, item_bits, rounded))
        self._refuse_repeats(repeats.result())
        del pairs, rising

        ranks = before + 1
        if len(shared := np.flatnonzero(equal > 1)):
            hit, nth, first, size = self._settle(shared, hits[shared], rounded[shared])
            ranks[hit] += nth - 1
            before[hit] += first - 1
            equal[hit] = size
        order = np.argsort(self._codes.owners(hits) << 32 | ranks)
        return JudgedRanks(entries[order], ranks[order], before[order], equal[order])

    def _refuse_repeats(self, pairs: Keys) -> None:
        """Two items may share a hash, so the ids of these `pairs` are compared."""
        if not len(pairs):
            return
        suspects = self._engine.register({"pair": pairs})
        rows = f"{self._codes.joined(self._run.rows)} WHERE {self._codes.pair} IN (FROM {suspects})"
        repeats = f"SELECT user_id, item_id FROM {rows} GROUP BY ALL HAVING count(*) > 1 ORDER BY ALL LIMIT 1"
        if ids := self._engine.row(repeats):
            raise InputError(f"{self._run.source} repeats item {ids[1]!r} for user {ids[0]!r}; list each item once")

    def _settle(self, hits: Ints, pairs: Keys, rounded: NDArray[np.float32]) -> list[NDArray[Any]]:
        """Each hit with, among the rows of its rounded score: its place, that of its first equal, and their number."""
        owners = pairs >> self._codes.item_bits << self._codes.item_bits
        wanted = self._engine.register({"hit": hits, "pair": pairs, "owner": owners, "rounded": rounded})
        groups = f"(SELECT DISTINCT user_id, rounded FROM {wanted} JOIN {self._codes.users} USING (owner))"
        by_id = self._run.as_trec_eval and self._run.values
        rows = f"(SELECT *, {self._rounded} AS rounded FROM {self._run.rows if by_id else self._placed})"
        sharing = f"(FROM {rows} SEMI JOIN {groups} USING (user_id, rounded))"
        group = f"PARTITION BY owner, rounded ORDER BY {', '.join(self._keys)}"
        settled = f"""
            SELECT {self._codes.pair} AS pair,
                row_number() OVER ({group}, {"item_id::TEXT DESC" if by_id else "place"}) AS nth,
                rank() OVER ({group}) AS first,
                count(*) OVER ({group} RANGE BETWEEN CURRENT ROW AND CURRENT ROW) AS equal
            FROM {self._codes.joined(sharing)}
        """
        return self._engine.arrays(f"SELECT hit, nth, first, equal FROM ({settled}) JOIN {wanted} USING (pair)")
