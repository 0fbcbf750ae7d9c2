"""Each command is one public function: the same table, the same JSON, and the same error in other words."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import fastmetrics as fm
from fastmetrics import cli
from fastmetrics.cli.spelling import as_flags
from tests.commands.conftest import save, write


@pytest.fixture
def files(command, rng):
    features, ids = rng.standard_normal((60, 8)), np.arange(60) % 10
    np.savez("query.npz", features=features[:20], ids=ids[:20])
    np.savez("gallery.npz", features=features[20:], ids=ids[20:])
    np.savez("one_camera.npz", features=features, ids=ids, cams=0 * ids)
    np.savez("captions.npz", images=features, texts=features + 1)
    for name, rows in (("a", features), ("b", features + 1), ("c", features[:, ::-1])):
        np.save(name, rows)
    write("test.csv", "user,item / 0,1 / 1,5 / 2,2")
    table = pd.DataFrame(rng.dirichlet([1, 1, 1], 60), columns=["cat", "dog", "fox"])
    table.assign(label=table.columns[ids % 3]).to_csv("table.csv", index=False)
    pd.DataFrame({"label": ids % 2, "score": 0.9 - 0.8 * (ids % 2) + features[:, 0] / 100}).to_csv(
        "back.csv", index=False
    )
    for name in ("x", "y", "z"):
        mask = rng.integers(0, 2, (6, 6), np.uint8)
        save(f"target/{name}.png", mask)
        save(f"pred/{name}.png", mask | (rng.random((6, 6)) < 0.2))
        save(f"void/{name}.png", np.where(np.eye(6), 255, mask).astype(np.uint8))


CALLS = {
    "reid query.npz gallery.npz --rerank --k1 5": lambda: fm.reid.from_files(
        "query.npz", "gallery.npz", rerank=True, k1=5
    ),
    "verify gallery.npz --far 0.1": lambda: fm.verification.from_files(Path("gallery.npz"), far=0.1),
    "recsys --users a.npy --items c.npy --test test.csv -k 5": lambda: fm.recsys.from_files(
        users="a.npy", items="c.npy", test="test.csv", k=5
    ),
    "rprecision captions.npz --candidates 9": lambda: fm.rprecision.from_files("captions.npz", candidates=9),
    "confusion --target target --pred pred --class-names sky,road": lambda: fm.confusion.from_folders(
        target="target", pred="pred", class_names=["sky", "road"]
    ),
    "classify table.csv -k 2": lambda: fm.classification.from_table("table.csv", k=2),
    "classify table.csv": lambda: fm.classification.from_table(pd.read_csv("table.csv")),
    "topk table.csv": lambda: fm.topk.from_files("table.csv"),
    "roc back.csv --negate --best-f1": lambda: fm.roc.from_files("back.csv", negate=True, best_f1=True),
    "roc --scores pred --target target": lambda: fm.roc.from_folders(scores="pred", target="target"),
    "fid a.npy b.npy": lambda: fm.fid.from_images("a.npy", "b.npy"),
    "generative a.npy b.npy c.npy": lambda: fm.generative.from_checkpoints("a.npy", ["b.npy", "c.npy"]),
}


@pytest.mark.parametrize("line", CALLS)
def test_a_command_prints_what_its_function_returns(command, files, line):
    result = CALLS[line]()
    result.save("saved.json")
    assert command(line).out == f"{result}\n"
    assert command(line, "--json").out == Path("saved.json").read_text()


REFUSED = [
    ("roc back.csv", fm.roc.from_files, {"scores": "back.csv"}),
    ("classify back.csv", fm.classification.from_table, {"table": "back.csv"}),
    ("verify one_camera.npz", fm.verification.from_files, {"query": "one_camera.npz"}),
    ("reid one_camera.npz --leave-one-out", fm.reid.from_files, {"query": "one_camera.npz", "leave_one_out": True}),
    ("reid query.npz query.npz", fm.reid.from_files, {"query": "query.npz", "gallery": "query.npz"}),
    ("confusion --target void --pred pred", fm.confusion.from_folders, {"target": "void", "pred": "pred"}),
]


@pytest.mark.parametrize(("line", "function", "keywords"), REFUSED, ids=[line for line, *_ in REFUSED])
def test_an_error_names_keywords_in_python_and_flags_in_a_shell(command, files, line, function, keywords):
    with pytest.raises(fm.InputError) as refusal:
        function(**keywords)
    fix = refusal.value.fix
    assert "--" not in str(refusal.value) and all(
        f"{name}={value!r}" in str(refusal.value) for name, value in fix.items()
    )
    assert command.fixed(line, as_flags(fix)) == function(**keywords, **fix).to_dict()
    assert not re.search(r"`|\w=", command.error(line))


def test_no_module_but_the_commands_words_a_flag():
    package = Path(fm.__file__).parent
    for path in (
        each
        for each in package.rglob("*.py")
        if not {"cli", "backends", "pytest_plugin.py"} & set(each.relative_to(package).parts)
    ):
        assert not re.findall(r"[ (\"']--[a-z][a-z-]+", re.sub(r"``.*?``", "", path.read_text())), path


def test_folders_keep_each_images_values_without_saving_them(command, files):
    result = fm.confusion.from_folders(target="target", pred="pred")
    asked = fm.confusion.from_folders(target="target", pred="pred", per_image=True)
    pd.testing.assert_frame_equal(result.to_frame(per="sample"), asked.to_frame(per="sample"))
    assert result.to_frame(per="sample").index.tolist() == ["x", "y", "z"]
    assert result.interval("iou/1") == asked.interval("iou/1") and result.to_dict()["per_image"] is None


def test_one_class_in_the_compare_command(command, files):
    for name in ("target", "pred"):
        Path(f"{name}.json").write_text(command(f"confusion --target target --pred {name} --json").out)
    assert command("compare target.json pred.json --tolerance 0.9").status == 0
    status, out, _ = command("compare target.json pred.json --tolerance 0.9 --tolerance iou/0=0.01")
    assert status == 1 and [line.split()[0] for line in out.splitlines() if "WORSE" in line] == ["iou/0"]
    assert list(command.json("compare target.json pred.json --metric dice/1")["value"]["pred"]) == ["dice/1"]


def test_a_result_outlives_a_file_that_cannot_be_written(files, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="No space") as failure:
        fm.reid.from_files("query.npz", "gallery.npz", per_query="out.csv")
    assert failure.value.result.map == fm.reid.from_files("query.npz", "gallery.npz").map


def test_every_option_of_re_id_reaches_every_way_in():
    options = set(fm.reid.options.Keywords.__annotations__)
    flags = {each.name for each in typer.main.get_command(cli.make_app()).commands["reid"].params}
    ways = fm.reid.from_embeddings, fm.reid.from_files, fm.reid.Accumulator, fm.distributed.reid
    assert options <= flags and all(options <= inspect.signature(way).parameters.keys() for way in ways)


def test_every_flag_has_help():
    commands = typer.main.get_command(cli.make_app()).commands
    assert not [(name, each.name) for name, own in commands.items() for each in own.params if len(each.help or "") < 10]


@pytest.mark.parametrize(
    "call",
    [
        lambda: fm.reid.from_files("query.npz", "gallery.npz", max_ranks=5),
        lambda: fm.reid.from_distances([[1.0]], [1], [1], metric="dot"),
        lambda: fm.confusion.from_folders(target="target", pred="pred", classes=2),
        lambda: fm.recsys.from_lists([[0]], [[0]], auc=True),
        lambda: fm.fid.from_images("a.npy", "b.npy", dim=64),
        lambda: fm.generative.features_of_images("a.npy", k=3),
        lambda: fm.roc.from_folders(scores="pred", target="target", softmax=True),
        lambda: fm.compare({}, {}, tolerances=1),
    ],
)
def test_a_keyword_that_a_function_lacks_is_refused(files, call):
    with pytest.raises(TypeError, match="unexpected keyword"):
        call()


def test_a_table_compares_with_its_own_columns(files):
    table = pd.read_csv("table.csv")
    of_arrays = fm.classification.from_scores(table.drop(columns="label"), table["label"])
    changes = fm.compare(fm.classification.from_table("table.csv"), of_arrays)
    assert [change.new for change in changes] == pytest.approx([change.baseline for change in changes])
    assert of_arrays.roc.best_f1("dog") == of_arrays.roc.best_f1(1)


def test_a_last_row_of_totals_is_no_class(command):
    write("totals.csv", "label,pred / cat,cat / dog,dog / dog,cat / Total,3")
    assert command.fixed("classify totals.csv", "--as-given")["accuracy"] == 0.5
    write("receipts.csv", "label,pred / total,total / date,date / date,total / total,total")
    assert command.json("classify receipts.csv")["accuracy"] == 0.75
