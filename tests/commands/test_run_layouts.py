"""Runs, tests and train sets in other tools' layouts, and the files that could be read in two ways."""

import gzip
import json
import os
import struct
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import pytest
from scipy import sparse

import fastmetrics as fm
from tests.commands.conftest import write

RUN = "recsys --run run.csv --test test.csv"
FACTORS = "recsys --users users.npy --items items.npy"


@pytest.fixture
def factors(command):
    """Every user ranks the items 7, 6, ..., 0."""
    np.save("users", np.ones((2, 1)))
    np.save("items", np.arange(8.0)[:, None])


def test_beir_scores_are_grades(command):
    write("test.tsv", "query-id\tcorpus-id\tscore / q\ta\t0 / q\tb\t0 / q\tc\t2 / q\td\t1 / none\ta\t0")
    write("run.json", '{"q": {"a": 4, "b": 3, "d": 2, "c": 1}}')
    result = command.json("recsys --run run.json --test test.tsv --gain linear")
    assert result["per_user"]["ndcg"]["10"] == [0, pytest.approx(0.517442, abs=1e-6)]
    assert result["per_user"]["mrr"]["10"] == [0, 1 / 3]


@pytest.mark.parametrize("flags", ["", "--no-header", "--no-header --rank-column 3", "--format msmarco"])
def test_ms_marco(command, flags):
    write("run.tsv", "1\t11\t2 / 1\t10\t1 / 2\t12\t1 / 2\t13\t2")
    write("qrels.tsv", "1\t0\t11\t1 / 2\t0\t12\t1")
    assert command.json(f"recsys --run run.tsv --test qrels.tsv {flags}")["mrr"] == {"10": 0.75}


@pytest.mark.parametrize(("role", "mrr"), [("score", 1), ("rank", 0.5)])
@pytest.mark.parametrize("values", [(1, 3), (0.1, 0.9)])
def test_three_columns_that_are_not_ms_marcos(command, values, role, mrr):
    write("run.tsv", "u\ta\t{} / u\tb\t{}".format(*values))
    write("test.csv", "user,item / u,b")
    fix = f"--run-format no-header --run-columns user=1,item=2,{role}=3"
    assert command.fixed("recsys --run run.tsv --test test.csv", fix)["mrr"] == {"10": mrr}


def test_ms_marco_with_gaps_in_its_ranks(command):
    write("run.tsv", "u\ta\t1 / u\tb\t3")
    write("test.csv", "user,item / u,b")
    assert command.fixed("recsys --run run.tsv --test test.csv", "--run-format msmarco")["mrr"] == {"10": 0.5}


@pytest.mark.parametrize(
    ("name", "recall"), [("similarity", 1), ("Predicted Rating", 1), ("distance", 0), ("position", 0)]
)
def test_usual_names_of_an_order(command, name, recall):
    write("run.csv", f"user,item,{name} / u,a,0.1 / u,b,0.9")
    write("test.csv", "user,item / u,b")
    assert command.json(f"{RUN} -k 1")["recall"] == {"1": recall}


@pytest.mark.parametrize(
    ("rows", "fix", "recall"),
    [
        ("affinity / u,a,0.1 / u,b,0.9", "--score-column affinity", 1),
        ("affinity / u,a,0.1 / u,b,0.9", "--rank-column affinity", 0),
        ("affinity / u,a,0.1 / u,b,0.9", "--score-column none", 0),
        ("rank_id / u,a,2 / u,b,1", "--rank-column rank_id", 1),
        ("my_loss / u,a,0.9 / u,b,0.1", "--rank-column my_loss", 1),
        ("score,prediction / u,a,2,1 / u,b,1,2", "--score-column prediction", 1),
    ],
)
def test_a_column_that_could_order_the_run(command, rows, fix, recall):
    write("run.csv", f"user,item,{rows}")
    write("test.csv", "user,item / u,b")
    assert command.fixed(f"{RUN} -k 1", fix)["recall"] == {"1": recall}


@pytest.mark.parametrize(
    "rows",
    ["timestamp / u,b,1 / u,a,2", "when / u,b,978300760 / u,a,978300761", "model / u,b,x / u,a,y"],
)
def test_columns_that_could_not_change_the_order(command, rows):
    write("run.csv", f"user,item,{rows}")
    write("test.csv", ",user,item,timestamp,plays / 0,u,b,0,3 / 1,v,b,1,4")
    assert command.json(f"{RUN} -k 1")["per_user"]["recall"]["1"] == [1, 0]


@pytest.mark.parametrize(
    ("rows", "flags", "fix", "ndcg"),
    [
        ("clicked / u,a,0 / u,b,1", "", "--grade-column clicked", 0),
        ("clicked / u,a,False / u,b,True", "", "--grade-column none", 1),
        ("is_click / u,a,N / u,b,Y", "", "--grade-column is_click", 0),
        ("plays / u,a,1 / u,b,4", "--gain linear", "--grade-column plays", 0.25),
        ("score,clicked / u,a,0.7,0 / u,b,0.2,1", "--score-column none", "--grade-column clicked", 0),
        ("rating,label / u,a,2,0 / u,b,5,1", "", "--grade-column label", 0),
    ],
)
def test_a_column_that_could_hold_the_grades(command, rows, flags, fix, ndcg):
    write("run.csv", "user,item / u,a / u,b")
    write("test.csv", f"user,item,{rows}")
    assert command.fixed(f"{RUN} -k 1 {flags}", fix)["ndcg"] == {"1": ndcg}


@pytest.mark.parametrize("spelled", ["101.0", "0101", "1.01e+02", "+101", '"101,0"'])
@pytest.mark.parametrize("side", ["run.csv", "test.csv"])
def test_one_number_in_two_spellings(command, side, spelled):
    for name in ("run.csv", "test.csv"):
        write(name, f"user,item / u,5 / v,{spelled if name == side else 101}")
    assert command.fixed(RUN, "--compare-ids number")["recall"] == {"10": 1}
    assert command.fixed(RUN, "--compare-ids text")["recall"] == {"10": 0.5}


@pytest.mark.parametrize(
    ("listed", "tested", "mrr"),
    [
        (["007", "7"], "7", 0.5),
        (["1e2", "x"], "100", 0),
        (["01234567890123456789", "x"], "1234567890123456788", 0),
        (["1.10", "1.1"], "1.1", 0.5),
    ],
)
def test_ids_that_stay_apart(command, listed, tested, mrr):
    write("run.csv", "user,item / u,{} / u,{}".format(*listed))
    write("test.csv", f"user,item / u,{tested}")
    assert command.json(RUN)["mrr"] == {"10": mrr}


def test_a_float_among_integers_is_no_other_id(command):
    write("run.csv", "user,item / u,7 / v,7.0")
    write("test.csv", "user,item / u,7 / v,7")
    assert command.fixed(RUN, "--compare-ids number")["recall"] == {"10": 1}


def test_ids_that_a_spreadsheet_has_changed(command):
    write("run.csv", 'user,item / u,1 / u,"1,000"')
    write("test.csv", "user,item / u,1000")
    assert command.fixed(RUN, "--compare-ids number")["mrr"] == {"10": 0.5}
    write("run.csv", "user,item / u,1.23457E+18 / u,1000")
    assert command.fixed(RUN, "--compare-ids text")["mrr"] == {"10": 0.5}


def test_files_that_were_joined_repeat_their_header(command):
    write("run.csv", "user,item / u,b / v,a")
    write("test.csv", "user,item / u,b / \ufeffuser,item / v,b")
    assert command.json(RUN)["per_user"]["mrr"]["10"] == [1, 0]


def test_a_list_in_a_cell_of_text(command):
    write("run.csv", 'user,items / u,"[a, b]"')
    write("test.csv", "user,item / u,b")
    assert "must hold one item" in command.error(RUN)
    assert "threads must be at least 1" in command.error(f"{RUN} --threads -3")


def test_colberts_runs_have_a_score_after_the_rank(command):
    write("run.tsv", "1\t11\t2\t3.5 / 1\t10\t1\t9.5")
    write("qrels.tsv", "1\t0\t11\t1")
    assert command.json("recsys --run run.tsv --test qrels.tsv")["mrr"] == {"10": 0.5}


def test_parquet_types_meet(command):
    for name, item in (("run", "101::DOUBLE"), ("test", "101::INTEGER"), ("huge", "2 ** 60")):
        duckdb.sql(f"SELECT 'u' AS user, {item} AS item").write_parquet(f"{name}.parquet")
    write("test.csv", "user,item / u,101")
    for test in ("test.parquet", "test.csv"):
        assert command.json(f"recsys --run run.parquet --test {test}")["recall"] == {"10": 1}
    assert "round ids this large" in command.error("recsys --run huge.parquet --test test.csv")


@pytest.mark.parametrize(("count", "prefix"), [(2000, "item"), (2, "D")])
def test_no_item_in_common(command, count, prefix):
    write("run.csv", " / ".join(["user,item", *(f"{n},{prefix}{n}" for n in range(count))]))
    write("test.csv", " / ".join(["user,item", *(f"{n},d{n}" for n in range(count))]))
    assert "no item in common" in command.error(RUN)
    assert command.fixed(RUN, "--compare-ids text")["recall"] == {"10": 0}


def test_trec_files_as_trec_eval_reads_them(command):
    write("run", "# by hand / q1 Q0 a 1 2 tag / q2 Q0 x 1 1 my tag, of words /   q2\tQ0  b 2 3 tag / q3 Q0 a 1 1 t")
    write("qrels", "# query iteration doc grade / q1 0 a 0 /  / q2 0 b 1 ")
    outcome, result = command("recsys --run run --test qrels"), command.json("recsys --run run --test qrels")
    assert (result["map"], result["unjudged"], result["users"]) == ({"10": 0.5}, 1, ["q1", "q2", "q3"])
    assert "unjudged" in outcome.out and "unjudged" in outcome.err
    assert command.json("recsys --run run --test qrels --no-match skip")["map"] == {"10": 1}


def test_qrels_with_rounds(command):
    write("run", "1 bm25 b 1 2 tag / 1 bm25 a 2 1 tag")
    write("qrels", "1 0.5 a 2 / 1 4 b 0")
    assert command.json("recsys --run run --test qrels")["mrr"] == {"10": 0.5}


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("ratings.dat", "1::10::5::978300760 / 1::11::0::978300761 / 2::10::0::978300762"),
        ("u.data", "1\t10\t5\t978300760 / 1\t11\t0\t978300761 / 2\t10\t0\t978300762"),
        ("ratings.csv", "userId,movieId,rating,timestamp / 1,10,4.5,978300760 / 1,11,0,9 / 2,10,0,9"),
        ("ml.inter", "user_id:token\titem_id:token\tlabel:float / 1\t10\t1.0 / 1\t11\t0.0 / 2\t10\t0"),
        ("saved.txt", "# user item / 1.000000000000000000e+00 1.000000000000000000e+01"),
        ("records.jsonl", '{"user": 1, "item": 10}'),
        ("records.json", '[{"user": 1, "item": 10}]'),
        ("lines.json", '{"user": 1, "item": 10} / {"user": 1, "item": 10}'),
        ("no-suffix", '{"1": {"10": 1}}'),
        ("lists.json", '{"1": [10]}'),
        ("lightgcn.txt", "1 10"),
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_tests_of_other_tools(command, name, lines, packed):
    write(name, lines)
    if packed:
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    Path("run.csv.gz").write_bytes(gzip.compress(b"user,item\n1,11\n1,10\n"))
    flags = "--compare-ids number" * (name == "saved.txt")
    assert command.json(f"recsys --run run.csv.gz --test {name}{'.gz' * packed} {flags}")["mrr"] == {"10": 0.5}


def test_mixed_line_ends_and_unseen_characters(command):
    Path("run.csv").write_bytes("user,item\r\nu,x\nu,a\u00a0b\rv,\u200bc\u00a0\r\n".encode())
    write("test.csv", "user,item / u,a b / v,c")
    assert command.json(RUN)["mrr"] == {"10": 0.75}


def test_columns_can_be_named_for_each_file(command):
    write("run.csv", "who,what,item / u,b,x")
    write("test.csv", "b;u")
    flags = "--run-columns user=who --run-columns item=what --test-format no-header --test-columns user=2,item=1"
    assert command.json(f"{RUN} {flags}")["recall"] == {"10": 1}
    write("test.csv", "user,item / u,b")
    assert command.json(f"{RUN} --user-column who --item-column what")["recall"] == {"10": 1}
    assert "has a column named 'typo'" in command.error(f"{RUN} --user-column who --grade-column typo")
    assert "takes only user, item, grade" in command.error(f"{RUN} --test-columns rank=1")


def test_each_file_gets_a_line(command):
    write("run.csv", "user,item,score,note / u,a,1,\x1b[2J / u,b,1,y")
    write("qrels", "u 0 b 1")
    assert command("recsys --run run.csv --test qrels").err.splitlines() == [
        "read run.csv: a table, 2 rows; user = user, item = item, score = score; ordered by score; unused: note",
        "read qrels: TREC qrels, 1 row; user = query, item = doc, grade = grade; "
        "a user with nothing relevant scores 0; unused: iteration",
        "note: the values of 1 user are averaged over all orders of tied scores; "
        "pass --ties pessimistic for the lowest values, or --ties optimistic for the highest",
    ]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no named pipes among its files")
def test_a_pipe_is_refused_before_it_is_read(command):
    os.mkfifo("run.csv")
    assert "save it to a file" in command.error(RUN)


@pytest.mark.parametrize(
    ("fix", "recall"),
    [("--test-format lists", 0.25), ("--test-format no-header --test-columns user=1,item=2,grade=3", 0.5)],
)
def test_lists_or_triples(command, factors, fix, recall):
    write("test.txt", "0 7 5 / 1 3 4")
    assert "triples" in command.error(f"{FACTORS} --test test.txt")
    assert command.fixed(f"{FACTORS} --test test.txt -k 1", fix)["recall"] == {"1": recall}


def test_many_lists_of_two_items_could_still_be_triples(command, rng):
    users, items, test = rng.random((500, 2)), rng.random((900, 2)), rng.permutation(900)[:, None].repeat(2, 1)[:500]
    test[:, 1] = (test[:, 1] + 400) % 900
    np.save("users", users)
    np.save("items", items)
    np.savetxt("test.txt", np.column_stack([np.arange(500), test]), "%d")
    assert (
        command.fixed(f"{FACTORS} --test test.txt", "--test-format lists")
        == fm.recsys.from_embeddings(users, items, test).to_dict()
    )


ITEM_IDS = list("abcdefgh")
ID_FILES = {
    "lines.txt": "\r\n".join(ITEM_IDS),
    "headed.csv": "\n".join(["item_id", *ITEM_IDS]),
    "quoted.csv": "\n".join(f'"{each}",' for each in ITEM_IDS),
    "pandas.csv": ",movieId,title\n" + "".join(f"{row},{each},x\n" for row, each in enumerate(ITEM_IDS)),
    "item_list.txt": "org_id remap_id\n" + "".join(f"{ITEM_IDS[row]} {row}\n" for row in (3, 1, 0, 2, 7, 6, 5, 4)),
    "list.json": json.dumps(ITEM_IDS),
    "rows.json": json.dumps({each: ITEM_IDS.index(each) for each in ITEM_IDS[::-1]}),
}


@pytest.mark.parametrize("name", [*ID_FILES, "array.npy"])
def test_ids_name_the_rows_of_factors(command, factors, name):
    np.save("array", ITEM_IDS)
    for each, content in ID_FILES.items():
        Path(each).write_text(content)
    write("users.txt", "zoe / al")
    write("test.csv", "user,item / al,g / zoe,f")
    write("train.csv", "user,item / al,h / gone,h / zoe,gone")
    result = command.json(f"{FACTORS} --user-ids users.txt --item-ids {name} --test test.csv --train train.csv")
    assert (result["users"], result["per_user"]["mrr"]["10"]) == (["zoe", "al"], [1 / 3, 1])


def test_ids_that_do_not_fit_the_factors(command, factors):
    write("users.txt", "1 / 2")
    write("test.csv", "user,item / 1,7 / 2,6")
    assert "--user-ids" in command.error(f"{FACTORS} --test test.csv")
    line = f"{FACTORS} --test test.csv --user-ids users.txt"
    assert command.json(line)["mrr"] == {"10": 0.75}
    write("test.csv", "user,item / 1,7 / 3,6")
    assert command.fixed(line, "--unknown-ids drop")["mrr"] == {"10": 1}
    write("test.csv", "user,item / 1.0,7.0 / 2,6")
    assert command.fixed(line, "--compare-ids number")["mrr"] == {"10": 0.75}
    for ids, message in (("1 / 1", "more than once"), ("1 / 2 / 3", "has 3 ids, but there are 2 users")):
        write("users.txt", ids)
        assert message in command.error(f"{line} --compare-ids number")


def test_two_columns_that_could_number_the_rows(command, factors):
    write("test.csv", "user_id,user_idx,item / 1,0,7")
    result = command.fixed(f"{FACTORS} --test test.csv", "--test-columns user=user_idx")
    assert result["per_user"]["mrr"]["10"] == [1, None]


BLOCKS = {"format": "bsr", "shape": [2, 8], "data": np.ones((2, 1, 2)), "indices": [0, 1], "indptr": [0, 1, 2]}


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (BLOCKS | {"indptr": [0, 10**9, 2]}, "damaged"),
        (BLOCKS | {"indices": [0, 4]}, "out of range"),
        (BLOCKS | {"indices": [0, -1]}, "out of range"),
        (BLOCKS | {"data": np.ones((2, 0, 2))}, "test"),
        (BLOCKS | {"format": "csc", "data": [1, 1], "indptr": [0, 9, 2, 2, 2, 2, 2, 2, 2]}, "damaged"),
        ({"format": "coo", "shape": [2, 8], "data": [1], "row": [0], "col": [8]}, "cannot read"),
        ({"format": "dia", "shape": [2, 8], "data": np.ones((1, 8)), "offsets": [2**31 - 1]}, "out of range"),
        *((BLOCKS | {"format": name}, "cannot read") for name in ("xyz", "lil", 3)),
    ],
)
def test_damaged_sparse_files(command, factors, arrays, message):
    np.savez("test", **arrays)
    assert message in command.error(f"{FACTORS} --test test.npz")


@pytest.mark.parametrize(("offset", "value"), [(8, 1), (10, 9)], ids=["encrypted", "deflate64"])
def test_archives_that_python_cannot_unpack(command, factors, offset, value):
    sparse.save_npz("test", sparse.csr_array(np.eye(2, 8)))
    np.savez("side", features=np.eye(2), ids=[0, 1])
    for name in ("test.npz", "side.npz"):
        content = bytearray(Path(name).read_bytes())
        place = -1
        while (place := content.find(zipfile.stringCentralDir, place + 1)) >= 0:
            struct.pack_into("<H", content, place + offset, value)
        Path(name).write_bytes(content)
    for line in (f"{FACTORS} --test test.npz", "reid side.npz side.npz", "roc side.npz --score-column features"):
        assert "cannot read" in command.error(line.replace("roc side.npz", "roc side.npz --target-column ids"))


def test_a_train_file_of_lists_or_triples(command, factors):
    write("test.csv", "user,item / 0,4 / 1,7")
    write("train.txt", "0 7 5 / 1 3 4")
    line = f"{FACTORS} --test test.csv --train train.txt -k 2"
    assert command.fixed(line, "--train-format lists")["recall"] == {"2": 1}
    assert command.fixed(line, "--train-format no-header --train-columns user=1,item=2")["recall"] == {"2": 0.5}


def test_qrels_without_their_signature(command):
    write("run.csv", "user,item,score / 1,10,2 / 1,11,1")
    write("qrels", "1 4 10 0 / 1 5 11 1")
    assert command.fixed("recsys --run run.csv --test qrels", "--test-format trec")["mrr"] == {"10": 0.5}
