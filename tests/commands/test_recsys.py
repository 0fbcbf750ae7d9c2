import csv
import json
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pytest
from scipy import sparse

import fastmetrics as fm

NAMES = ("precision", "recall", "ndcg", "map", "mrr", "hit_rate", "hit_ratio")
FACTORS = "recsys --users users.npy --items items.npy -k 2"
RUN = "user,item,score\n007,a,0.5\n007,b,0.25\n007,c,0.75\n7,b,2.5\n7,a,1\n"
TEST = "user,item\n007,a\n7,b\n7,c\n"
SAVED_AS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "pipes": lambda text: text.replace(",", "|"),
    "a byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "a title": lambda text: "Results for March\n\n" + text,
    "a padded title": lambda text: "Results,,\n,,\n" + text,
    "empty rows": lambda text: text.replace("\n7,b", "\n\n,\n7,b") + "\n\n",
    "other header spellings": lambda text: text.replace("user", "User ID").replace("item", "ITEM_ID"),
    "spaces": lambda text: text.replace(",", ", "),
    "quotes": lambda text: "".join(f'"{line}"\n'.replace(",", '","') for line in text.splitlines()),
}


@pytest.fixture
def factors(command, rng):
    made = rng.standard_normal((3, 4)), rng.standard_normal((6, 4))
    np.save("users", made[0])
    np.save("items", made[1])
    return made


def test_every_interaction_format_gives_the_librarys_result(command, factors):
    Path("test.csv").write_text("item,user,when\n1,0,x\n4,0,x\n4,0,y\n5,2,z\n")
    Path("test.txt").write_text("0 1 4\n1\n\n2\t5 \n")
    Path("named.txt").write_text("who\twhat\n0\t1\n0\t4\n2\t5\n")
    Path("bare [1].tsv").write_text("0\t1\n0\t4\n2\t5\n")
    Path("train.txt").write_text("0 0\n0 2\n")
    duckdb.sql("COPY (FROM 'test.csv') TO 'test.parquet'")
    sparse.save_npz("test", sparse.coo_matrix(([1, 1, 1], ([0, 0, 2], [1, 4, 5])), shape=(3, 6)))
    wanted = fm.recsys.from_embeddings(*factors, [[1, 4], [], [5]], [[0, 2], [], []], k=2, auc=True).to_dict()
    for name in ("test.csv", "test.txt", "test.parquet", "test.npz"):
        assert command.json(f"{FACTORS} --auc --train train.txt --test {name}") == wanted
    wanted = command.json(f"{FACTORS} --test test.csv")
    assert command.json(f"{FACTORS} --test named.txt --format table --user-column Who --item-column what") == wanted
    assert command.json(f"{FACTORS} --no-header --test", "bare [1].tsv") == wanted


@pytest.mark.parametrize("saved_as", [lambda text: text, *SAVED_AS.values()], ids=["clean", *SAVED_AS])
def test_tables_as_people_save_them(command, saved_as):
    Path("run.csv").write_bytes(saved_as(RUN).encode())
    Path("test.csv").write_bytes(saved_as(TEST).encode())
    command.json("recsys --run run.csv --test test.csv -k 2 --per-user users.csv")
    rows = csv.DictReader(Path("users.csv").read_text().splitlines())
    assert [(row["user"], row["mrr@2"], row["recall@2"]) for row in rows] == [
        ("007", "0.5", "1.0"),
        ("7", "1.0", "0.5"),
    ]


def test_unserved_users_score_zero(command):
    Path("run.csv").write_text("user,item,rank,score\n7,a,10,1\n7,b,9,9\nnew,a,1,1\n")
    Path("test.csv").write_text(TEST)
    outcome = command("recsys --run run.csv --test test.csv -k 1 --plot k.svg")
    assert "1 of the users with test items have no recommendations" in outcome.err and Path("k.svg").stat().st_size
    assert command.json("recsys --run run.csv --test test.csv -k 1")["per_user"]["hit_rate"]["1"] == [0, 1, None]


@pytest.mark.parametrize("users", [61, 1000, 20_000])
def test_a_run_of_many_users_does_not_crash(command, users):
    Path("r.csv").write_text("user,item\n" + "".join(f"{user},7\n" for user in range(users)))
    line = [sys.executable, "-m", "fastmetrics", "recsys", "--run", "r.csv", "--test", "r.csv", "--json"]
    assert json.loads(subprocess.run(line, capture_output=True, check=True).stdout)["recall"] == {"10": 1}


def test_an_accent_is_the_same_composed_or_split(command):
    Path("run.csv").write_bytes("user,item\n7,cafe\u0301\n".encode())
    Path("test.csv").write_bytes("user,item\n7,caf\u00e9\n".encode())
    assert command.json("recsys --run run.csv --test test.csv")["recall"] == {"10": 1}


def test_equal_trec_scores_go_by_falling_id(command):
    Path("run").write_text("q Q0 d1 1 5 tag\nq\tQ0  d2 2 5 tag\n")
    Path("qrels").write_text("q 0 d1 1\r\nq 0 d2 0\r\n")
    assert command.json("recsys --run run --test qrels")["mrr"] == {"10": 0.5}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run.csv", RUN + "7,a,0\n", "repeats item 'a' for user '7'"),
        ("run.csv", RUN + "7,c,high\n", "'7 | c | high', but column 'score' must be a number"),
        ("run.csv", RUN + "7,c,nan\n", "must be a number"),
        ("run.csv", RUN + "7,,1\n", "column 'item' is empty"),
        ("run.csv", RUN + "7,c,0,5\n", "more cells than the header"),
        ("run.csv", "user;item;score\n7;a;1,000\n7;b;5\n", "decimals or thousands"),
        ("run.csv", "user,item\n", "a header but no rows"),
        ("run.csv", "", "no header row"),
        ("run.csv", "7,a\n7,b\n", "no header row"),
        ("run.csv", "user,item\n07,a\n", "no user in common"),
        ("run.csv", (RUN + "7,é,1\n").encode("cp1252"), "UTF-8"),
        ("run.csv", RUN.encode("utf-16"), "UTF-8"),
        ("run.csv", RUN + '7,"c,1\n7,d,2\n', "unterminated quote"),
        ("run.csv", 'user,item,title\n7,a,"Heroes\n7,b,x\n', "unterminated quote"),
        ("run.txt", "q Q0 a 1 2.5\n", "a line of a TREC run"),
        ("run.txt", "".join(f"7 Q0 d{n} 1 2.5 tag\n" for n in range(60)) + "7 Q0 a 1", "a line of a TREC run"),
        ("run.parquet", RUN, "cannot read run.parquet"),
    ],
)
def test_bad_runs(command, name, content, message):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    Path("test.csv").write_text(TEST)
    assert message in command.error(f"recsys --run {name} --test test.csv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("test.csv", "user,item\n0,005\n", "plain digits"),
        ("test.csv", "user,item\n3,1\n", "user 3, which is out of range for 3 users"),
        ("test.txt", "0 1 5\n0 2 4\n", "several lines for user 0"),
        ("test.txt", "who what\n0 1\n", "no header row"),
        ("test.npz", "no archive", "cannot read test.npz"),
    ],
)
def test_bad_interactions(command, factors, name, content, message):
    Path(name).write_text(content)
    assert message in command.error(f"{FACTORS} --test {name}")


def test_gowalla(command, data, expected):
    files = [
        each
        for name in ("users.npy", "items.npy", "test.npz", "train.npz")
        for each in (f"--{name[:-4]}", data / "gowalla" / name)
    ]
    result, wanted = (
        command.json("recsys -k 20", *files),
        {name: value for name, value in expected["gowalla"].items() if name.partition("@")[0] in NAMES},
    )
    assert {name: result[name.partition("@")[0]]["20"] for name in wanted} == pytest.approx(wanted, abs=1e-8)


def test_trec_evals_own_per_query_values(command, data):
    cutoffs = (5, 10, 15, 20, 30, 100, 200, 500, 1000)
    flags = f"recsys --gain linear --per-user out.csv {' '.join(f'-k {k}' for k in cutoffs)}"
    command.json(flags, "--run", data / "trec/results.test", "--test", data / "trec/qrels.test")
    theirs = {tuple(line.split()[:2]): line.split()[2] for line in (data / "trec/out.test.aq").read_text().splitlines()}
    names = {"precision": "P", "recall": "recall", "ndcg": "ndcg_cut", "map": "map_cut"}
    measures = {f"{ours}@{k}": f"{name}_{k}" for ours, name in names.items() for k in cutoffs} | {
        "mrr@1000": "recip_rank"
    }
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert len(rows) == 3
    for row in rows:
        wanted = {ours: float(theirs[measure, row["user"]]) for ours, measure in measures.items()}
        assert {ours: float(row[ours]) for ours in measures} == pytest.approx(wanted, abs=5.1e-5)
