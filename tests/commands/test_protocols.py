"""Lists of pairs, open sets, hash codes and sampled negatives, from files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests.commands.conftest import write

_rng = np.random.default_rng(0)
PEOPLE = np.arange(40) % 8
ROWS = _rng.normal(size=(8, 6))[PEOPLE] + _rng.normal(size=(40, 6))
PAIRS = np.array([(first, (first + step) % 40) for first in range(40) for step in (8, 3)])
SAME = np.equal(*PEOPLE[PAIRS].T)
WANTED = fm.verification.from_pairs(ROWS, PAIRS, SAME, folds=2)
SCORES = WANTED.to_frame(per="sample")["score"].tolist()
NAMES = np.array([f"id{person}/clip/{row}.wav" for row, person in enumerate(PEOPLE)])


def listing(path, line, order=range(80), header=None):
    rows = [
        line.format(a=NAMES[a], b=NAMES[b], i=a, j=b, y=int(same), word="target" if same else "nontarget", s=score)
        for (a, b), same, score in zip(PAIRS, SAME, SCORES, strict=True)
    ]
    Path(path).write_text("\n".join([*filter(None, [header]), *(rows[at] for at in order)]) + "\n")


@pytest.mark.parametrize(
    ("line", "header"),
    [
        ("{y} {a} {b}", None),
        ("{a} {b} {word}", None),
        ("{a};{b};{y}", None),
        ("{a},{b},{word}", "Enroll,Test,Label"),
        ("{y}\t{a}\t{b}", "same\tpath1\tpath2"),
    ],
)
def test_a_list_with_embeddings_or_with_scores(command, line, header):
    listing("trials.txt", line, header=header)
    np.savez("rows.npz", features=ROWS[::-1], names=NAMES[::-1])
    listing("named.txt", "{a} {b} {s}", range(79, -1, -1))
    listing("first.txt", "{s} {a} {b}")
    listing("bare.txt", "{s}")
    np.save("bare.npy", SCORES)
    for source in ("rows.npz", "--scores named.txt", "--scores first.txt", "--scores bare.txt", "--scores bare.npy"):
        found = command.json(f"verify {source} --pairs trials.txt --folds 2")
        assert (found["eer"], found["accuracy"]) == (WANTED.eer, WANTED.accuracy)
        assert (found["pairing"]["units"], found["pairing"]["digest"]) == (8, WANTED.digest)


@pytest.mark.parametrize(
    "line", ["{y} {a} {b} {s}", "{a} {b} {word} {s}", "{a} {b} {s} {word}", "{s} {word}", "{y},{s}"]
)
def test_one_file_with_labels_and_scores(command, line):
    listing("all.txt", line)
    assert command.json("verify --scores all.txt --plot det.png")["eer"] == WANTED.eer and Path("det.png").exists()


def test_ijbs_numbers_are_rows_or_names(command):
    listing("pairs.txt", "{i} {j} {y}")
    np.save("rows.npy", ROWS)
    np.save("reversed.npy", ROWS[::-1])
    np.savetxt("templates.txt", np.arange(40)[::-1], "%d")
    for source in ("rows.npy", "reversed.npy --names templates.txt"):
        assert command.json(f"verify {source} --pairs pairs.txt")["eer"] == WANTED.eer
    write("unclear.txt", "1 5 0 / 0 6 1")
    assert (
        command.fixed("verify rows.npy --pairs unclear.txt", "--pair-columns label=1,first=2,second=3")["genuine"] == 1
    )


def test_lfws_list_brings_its_folds(command):
    names = [(f"Ann_{'ABCDEFGH'[person]}", row) for row, person in enumerate(PEOPLE)]
    cells = [(*names[a], *names[b][int(same) :]) for (a, b), same in zip(PAIRS, SAME, strict=True)]
    lines = ["\t".join(map(str, each)) for each in cells]
    write("pairs.txt", " / ".join(["2\t20", *lines]))
    np.savez("rows.npz", features=ROWS, paths=[f"lfw/{name}/{name}_{row:04}.jpg" for name, row in names])
    assert command.json("verify rows.npz --pairs pairs.txt")["accuracy"] == WANTED.accuracy
    write("pairs.txt", " / ".join(["2\t20", *lines[1:]]))
    assert "80 pairs, but it has 79" in command.error("verify rows.npz --pairs pairs.txt")


def test_asvspoof(command, data, expected):
    line = f"verify --scores {data / 'asvspoof/scores.txt.gz'} --p-target 0.01 --p-target 0.05"
    found = command.fixed(line, "--positive spoof")
    assert (found["eer"], *found["min_dcfs"].values()) == pytest.approx((0.02180583, 0.23592976, 0.10908195))


def test_lists_that_do_not_fit(command):
    listing("trials.txt", "{a} {b} {word}")
    listing("short.txt", "{a} {b} {s}", range(1, 80))
    assert "no score for 1 of the pairs" in command.error("verify --scores short.txt --pairs trials.txt")
    listing("twice.txt", "{a} {b} {s}", header=f"{NAMES[0]} {NAMES[8]} 0.5")
    assert "two scores" in command.error("verify --scores twice.txt --pairs trials.txt")
    listing("bare.txt", "{s}", range(79))
    assert "79 scores" in command.error("verify --scores bare.txt --pairs trials.txt")
    listing("odd.csv", "{a},{b},{s}", header="one,other,score")
    assert "unused column 'one'" in command.error("verify --scores odd.csv --pairs trials.txt")
    np.savez("rows.npz", features=ROWS[1:], names=NAMES[1:])
    assert NAMES[0] in command.error("verify rows.npz --pairs trials.txt")
    assert "--folds is not for all pairs" in command.error("verify rows.npz --folds 2")
    pd.DataFrame({"score": -np.array(SCORES) - 9 * SAME, "label": SAME}).to_parquet("distances.parquet")
    assert command.fixed("verify --scores distances.parquet", "--negate")["eer"] == 0


def test_an_open_set_and_the_eer_of_all_pairs(command):
    np.savez("probes.npz", features=ROWS[5:], ids=PEOPLE[5:])
    np.savez("gallery.npz", features=ROWS[:5], ids=PEOPLE[:5])
    wanted = fm.verification.open_set(ROWS[5:], ROWS[:5], PEOPLE[5:], PEOPLE[:5], fpir=0.2)
    assert command.json("verify probes.npz gallery.npz --open-set --fpir 0.2") == wanted.to_dict()
    assert (
        command.json("verify probes.npz --eer")["eer"] == fm.verification.all_pairs(ROWS[5:], PEOPLE[5:], eer=True).eer
    )


def test_packed_codes_with_multi_hot_labels(command, rng):
    codes, tags = rng.integers(0, 256, (40, 2), np.uint8), rng.random((40, 4)) < 0.4
    np.savez("codes.npz", q_features=codes[:9], g_features=codes[9:], q_labels=tags[:9], g_labels=tags[9:])
    found = command.fixed("reid codes.npz --metric hamming --map-at 5 --per-query each.csv", "--packed")
    wanted = fm.reid.from_embeddings(codes[:9], codes[9:], tags[:9], tags[9:], metric="hamming", packed=True, map_at=5)
    assert found == wanted.to_dict() and pd.read_csv("each.csv")["ap@5"].mean() == pytest.approx(wanted.map_at[5])


def test_ncfs_files(command):
    np.save("users.npy", [[1.0], [-1.0]])
    np.save("items.npy", np.arange(6.0)[:, None])
    write("test.rating", "0\t2\t5\t978824351 / 1\t3\t4\t978300174")
    write("test.negative", "(0,2)\t0\t4\t4\t5 / (1,3)\t0\t4\t5")
    line = "recsys --users users.npy --items items.npy --test test.rating"
    found = command.json(f"{line} --candidates test.negative")
    assert found["per_user"]["mrr"]["10"] == pytest.approx([1 / 3, 1 / 2])
    write("table.csv", "user,item / 0,0 / 0,4 / 0,5 / 1,0 / 1,4 / 1,5")
    assert command.json(f"{line} --candidates table.csv") == found
    assert command.json(f"{line} --negatives 5")["mrr"] == pytest.approx(command.json(line)["mrr"])
    write("other.negative", "(0,1)\t0\t4 / (1,3)\t0\t4")
    assert "another test item" in command.error(f"{line} --candidates other.negative")
