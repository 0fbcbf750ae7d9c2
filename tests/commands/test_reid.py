import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import io

import fastmetrics as fm


@pytest.fixture
def sides(command, rng):
    made = {}
    for side, rows in (("query", 8), ("gallery", 40)):
        made[side] = {
            "features": rng.standard_normal((rows, 6)),
            "ids": np.arange(rows) % 5 - 1,
            "cams": np.arange(rows) % 3,
        }
        np.savez(side, **made[side])
        for key, values in made[side].items():
            np.save(f"{side}_{key}", values)
    return [made[side][key] for key in ("features", "ids", "cams") for side in made]


def test_every_file_layout_gives_the_librarys_result(command, sides):
    labels = " ".join(f"--{side}-{key} {side}_{key}.npy" for side in ("query", "gallery") for key in ("ids", "cams"))
    names = (f"{side}_{key}" for key in ("f", "label", "cam") for side in ("query", "gallery"))
    io.savemat("result.mat", dict(zip(names, sides, strict=True)))
    for files in ("query.npz gallery.npz", f"query_features.npy gallery_features.npy {labels}", "result.mat"):
        assert command.json(f"reid {files}") == fm.reid.from_embeddings(*sides).to_dict()
    np.save("distances", -sides[0] @ sides[1].T)
    assert (
        command.json(f"reid --distances distances.npy {labels}")["ap"]
        == command.json("reid result.mat --metric dot")["ap"]
    )
    assert command.json("reid gallery.npz --leave-one-out") == fm.reid.leave_one_out(*sides[1::2]).to_dict()


def test_every_option_has_a_flag(command, sides):
    flags = "--metric euclidean --max-rank 3 --ap trapezoid --junk-id none --no-match zero --ties optimistic --no-cams"
    options = {
        "metric": "euclidean",
        "max_rank": 3,
        "ap": "trapezoid",
        "junk_id": None,
        "no_match": "zero",
        "ties": "optimistic",
    }
    found = command.json(f"reid query.npz gallery.npz {flags} --single-gallery-shot --threads 1 --memory-limit 1.5M")
    assert found == fm.reid.from_embeddings(*sides[:4], **options, single_gallery_shot=True).to_dict()


def test_ids_in_text_files_stay_text_in_the_csv(command, sides):
    Path("q.txt").write_bytes("\ufeff=1+1\r\n\r\n007\r\n-1\r\n".encode() + b"7\r\n" * 5)
    Path("g.txt").write_text("=1+1\n7\n-1\nx\n" * 10)
    command.json("reid query.npz gallery.npz --query-ids q.txt --gallery-ids g.txt --per-query out.csv --plot cmc.PNG")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["id"], bool(row["ap"])) for row in rows[:4]] == [
        ("'=1+1", True),
        ("007", False),
        ("-1", False),
        ("7", True),
    ]
    with Image.open("cmc.PNG") as picture:
        assert picture.format == "PNG"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a query file"),
        ("query.npz absent.npz", "absent.npz: No such file"),
        ("query.npz cut.npz", "cannot read cut.npz"),
        ("query.npz objects.npz", "never loaded"),
        ("query.npz other.npz", "no array named features; it has: x"),
        ("query.npz gallery_features.npy", "pass --gallery-ids ..."),
        ("cut.mat", "cannot read cut.mat as a MATLAB file"),
        ("query.npz gallery.npz --per-query query.npz", "it is also an input"),
        ("query.npz gallery.npz --per-query nowhere/out.csv", "folder that exists"),
        ("query.npz gallery.npz --plot cmc.doc", "must end in .png"),
        ("query.npz gallery.npz --memory-limit lots", "such as 500M"),
    ],
)
def test_bad_input(command, sides, arguments, message):
    for name in ("cut.npz", "cut.mat"):
        Path(name).write_bytes(Path("gallery.npz").read_bytes()[:300])
    np.savez("objects", features=np.array([print], object), ids=[1])
    np.savez("other", x=[1])
    assert message in command.error(f"reid {arguments}")


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_omniglot(command, data, expected, metric):
    out = command(f"reid --metric {metric}", data / "omniglot/query.npz", data / "omniglot/gallery.npz").out
    printed = {line.split()[0].lower().replace("-", ""): float(line.split()[1]) for line in out.splitlines()[2:-1]}
    assert out.split()[-3:] == ["camera", "rule", "on"]
    assert {name: printed[name] for name in expected["omniglot"][metric]} == pytest.approx(
        expected["omniglot"][metric], abs=2e-6
    )
