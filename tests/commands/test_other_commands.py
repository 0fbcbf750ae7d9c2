"""``topk``, ``roc``, ``compare`` and ``info``, and what all commands share."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics import cli
from fastmetrics.io import storage
from tests.commands.conftest import unnamed

SCORES, TARGET = [[0.5, 0.25, 0.25], [0.5, 0.125, 0.375], [0.25, 0.125, 0.625]], [0, 1, 2]


@pytest.mark.parametrize("family", ["topk", "roc"])
def test_scores_in_every_format(command, family):
    np.save("scores", SCORES)
    np.save("target", TARGET)
    np.savez("both", Scores=SCORES, labels=TARGET)
    Path("numbered.csv").write_text("fold,p2,p0,p1,label\n9,.25,.5,.25,0\n9,.375,.5,.125,1\n9,.625,.25,.125,2\n")
    Path("named.tsv").write_text(
        "\tcat\tdog\teel\tLabel\n5\t.5\t.25\t.25\tcat\n6\t.5\t.125\t.375\tDog\n7\t.25\t.125\t.625\teel\n"
    )
    wanted = getattr(fm, family).from_scores(SCORES, TARGET).to_dict()
    for files in ("scores.npy target.npy", "both.npz", "numbered.csv", "named.tsv"):
        assert unnamed(command.json(f"{family} {files} --plot out.png")) == wanted
    assert command(f"{family} named.tsv").status == 0
    assert "holds no labels" in command.error(f"{family} scores.npy")


def test_a_binary_table(command):
    Path("clicks.csv").write_text("age,p_click,clicked\n30,.1,FALSE\n20,.5,false\n50,.5,True\n40,.9,TRUE\n")
    assert "0.875000" in command("roc clicks.csv --target-column clicked --score-column p_click").out
    assert "no header row with columns for target" in command.error("roc clicks.csv")


def saved(name, result):
    Path(name).write_text(json.dumps(result.to_dict()))
    return name


def test_compare_knows_which_way_is_worse(command):
    good, bad = (
        saved(f"top{name}.json", fm.topk.from_scores(scores, TARGET, k=1))
        for name, scores in (("good", np.eye(3)[TARGET]), ("bad", SCORES))
    )
    near, far = (saved(f"fid{mean}.json", fm.fid.from_stats((0, 1), (mean, 1))) for mean in (1, 2))
    for better, worse, gap in ((good, bad, 0.34), (near, far, 3)):
        outcome = command(f"compare {better} {worse}")
        assert outcome.status == 1 and "WORSE" in outcome.out
        assert (
            command(f"compare {worse} {better}").status
            == command(f"compare {better} {worse} --tolerance {gap}").status
            == 0
        )
    assert "cannot compare a topk result with a fid result" in command.error(f"compare {good} {near}")
    other_k = saved("k.json", fm.topk.from_scores(SCORES, TARGET, k=2))
    assert "different settings: k is [1] in one and [2] in the other" in command.error(f"compare {good} {other_k}")
    Path("odd.json").write_text("[1]")
    assert "odd.json is not a saved result" in command.error(f"compare {good} odd.json")


def test_the_same_check_in_a_test(command):
    results = [
        fm.reid.from_distances([[1, 2]], [1], [1, 2]),
        fm.recsys.from_scores([[2, 1]], [[0]], auc=True),
        fm.rprecision.from_candidates([[1, 0]], np.eye(2), [[0, 1]], folds=1),
        fm.confusion.from_scores(SCORES, TARGET),
        fm.roc.from_scores(SCORES, TARGET),
        fm.lanes.from_scores(SCORES, TARGET),
    ]
    for result in results:
        changes = fm.compare(saved("baseline.json", result), result)
        assert changes and all(change.baseline == change.new and not change.worse for change in changes)
    with pytest.raises(AssertionError, match=r"(?s)rank-1 +1\.0+ +0\.0+ .*map +1\.0+ +0\.50+ "):
        fm.assert_no_regression(results[0], fm.reid.from_distances([[2, 1]], [1], [1, 2]))
    with pytest.raises(AssertionError, match=r"auc +1\.0+ +- "):
        fm.assert_no_regression(results[1], results[1].to_dict() | {"auc": None})


def test_info(command):
    assert {"cpu backend", "cuda backend", "threads", "vector instructions"} <= command.json("info").keys()
    assert command.json("info")["default backend"] == "auto"


def test_the_backend_variable_is_shown_and_gives_way_to_the_flag(command, monkeypatch):
    monkeypatch.setenv("FASTMETRICS_BACKEND", "cuda")
    monkeypatch.setitem(sys.modules, "cupy", None)
    np.savez("scores.npz", scores=np.eye(3), target=range(3))
    assert command.json("info")["default backend"] == "cuda (from FASTMETRICS_BACKEND)"
    assert "The cuda backend needs" in command.error("topk scores.npz")
    assert command.json("topk scores.npz --backend cpu")["accuracy"]["1"] == 1


@pytest.mark.parametrize("name", [each.name for each in cli.COMMANDS])
def test_help_has_an_example(command, name):
    assert f"  fastmetrics {name}" in command(f"{name} --help").out.partition("Example")[2]


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("matplotlib", "roc both.npz --plot out.png", "plot"),
        ("cupy", "roc both.npz --backend cuda", "cuda1[23]"),
        ("transformers", "rprecision --images . --encoder clip --folds 1 --candidates 2", "clip"),
    ],
)
def test_a_missing_extra_is_named(command, monkeypatch, module, arguments, extra):
    np.savez("both", scores=SCORES, target=TARGET)
    Path("0.png").touch()
    Path("0.txt").write_text("a\nb\n")
    monkeypatch.setitem(sys.modules, module, None)
    assert re.search(rf'pip install "\.\[{extra}\]"', command.error(arguments))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), storage.whole_file(tmp_path / "out") as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
