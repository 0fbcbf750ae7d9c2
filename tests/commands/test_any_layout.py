"""One data set, written in every layout, separator, column order, header spelling, line end and number format."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import fastmetrics as fm
from tests import generators as gen

USERS, ITEMS, LISTED = 12, 40, 8
HEADERS = {
    "user": ["user", "User ID", "USER_ID", "userId", "qid", "query-id", "user_id:token", "who"],
    "item": ["item", "Item ID", "movieId", "docno", "corpus-id", "item_id:token", "what"],
    "score": ["score", "Score", "prediction", "similarity", "score:float", "affinity"],
    "rank": ["rank", "Position", "nth"],
    "grade": ["grade", "Relevance", "rating", "label:float", "score", "clicked"],
    "time": ["timestamp", "when"],
}
UNUSUAL = {"who", "what", "affinity", "nth", "clicked"}
NUMBERS = ["{:g}", "{:.4f}", "{:.18e}", "{:+g}"]


def data_set(rng):
    """No tied scores, and something relevant for every user."""
    ranked = rng.permuted(np.tile(np.arange(ITEMS), (USERS, 1)), axis=1)[:, :LISTED]
    scores = -np.sort(-rng.permuted(np.tile(np.arange(-20, 20) / 8, (USERS, 1)), axis=1)[:, :LISTED])
    grades = np.where(rng.random((USERS, ITEMS)) < 0.2, rng.integers(0, 4, (USERS, ITEMS)), -1)
    grades[np.arange(USERS), ranked[:, 3]] = 2
    run = [
        {"user": user, "item": ranked[user, place], "score": scores[user, place], "rank": place + 1}
        for user in range(USERS)
        for place in range(LISTED)
    ]
    test = [{"user": user, "item": item, "grade": grades[user, item]} for user, item in np.argwhere(grades >= 0)]
    result = fm.recsys.from_lists(ranked, sparse.csr_array(grades.clip(0)), k=5, gain="linear")
    return run, test, result


def written(draw, rng, part, rows, spell_id):
    """A file's name, and whether it has one sensible reading."""
    layout = draw(st.sampled_from(["table"] * 4 + ["trec", "json", "msmarco" if part == "run" else "movielens"]))
    separator, number = draw(st.sampled_from([",", ";", "\t", "|", " "])), draw(st.sampled_from(NUMBERS))
    is_plain, header = True, []
    value = "grade" if part == "test" else draw(st.sampled_from(["score", "rank"]))
    fields = {
        "table": draw(st.permutations(["user", "item", value, *["time"] * draw(st.booleans())])),
        "trec": ["user", "Q0", "item", "rank", "score", "tag"] if part == "run" else ["user", "0", "item", "grade"],
        "msmarco": ["user", "item", "rank"],
        "movielens": ["user", "item", "grade", "time"],
        "json": [],
    }[layout]
    if layout == "table":
        header = [draw(st.sampled_from(HEADERS[field])) for field in fields]
        header = [name.replace(" ", "_") if separator == " " else name for name in header]
        is_plain = not UNUSUAL & set(header)
        if "score" in header and part == "test" and "when" in header:
            is_plain = False
    if layout == "movielens" and draw(st.booleans()):
        separator = "::"
    comma = separator == ";" and number == "{:.4f}" and draw(st.booleans())

    def cell(row, field):
        if field in {"user", "item"}:
            return spell_id(field, row[field])
        if field in row:
            return number.format(row[field]).replace(".", "," if comma else ".")
        return str(978300760 + row["item"]) if field == "time" else field

    rows = [rows[at] for at in rng.permutation(len(rows))]
    if layout == "msmarco":  # ranks that fall down every list could be scores
        rows.sort(key=lambda row: row["rank"] != 1)
    lines = [separator.join(header)] * bool(header) + [
        separator.join(cell(row, each) for each in fields) for row in rows
    ]
    if layout == "json":
        nested = {}
        for row in rows:
            inner = nested.setdefault(cell(row, "user"), {})
            inner[cell(row, "item")] = float(row["score" if part == "run" else "grade"])
        lines = json.dumps(nested, indent=1).split("\n")
    elif draw(st.booleans()):
        lines.insert(rng.integers(len(lines)), "")
    if header and draw(st.booleans()):
        lines = ["Results of March, by user and item", "", *lines]
    ends = draw(st.sampled_from([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]]))
    content = (draw(st.sampled_from(["", "\ufeff"])) + "".join(line + rng.choice(ends) for line in lines)).encode()
    name = part + (".json" if layout == "json" else draw(st.sampled_from([".csv", ".TSV", ".txt", ""])))
    name += ".gz" * draw(st.booleans())
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return name, is_plain


@settings(max_examples=2 * settings.default.max_examples)
@given(st.data(), gen.rngs, st.sampled_from(["{1}", "{0}-{1}", "{1:04d}", "é{1}"]))
def test_the_same_result_or_a_refusal(command, data, rng, ids):
    run, test, wanted = data_set(rng)
    names, are_plain = zip(
        *(written(data.draw, rng, part, rows, ids.format) for part, rows in (("run", run), ("test", test))), strict=True
    )
    line = "recsys -k 5 --gain linear --run {} --test {}".format(*names)
    outcome = command(f"{line} --json")
    if outcome.status:
        assert not all(are_plain), outcome.err
        assert command.error(line)
        return
    found = json.loads(outcome.out)
    for name in ("precision", "recall", "ndcg", "map", "mrr"):
        assert found[name]["5"] == pytest.approx(getattr(wanted, name)[5], abs=1e-12)
