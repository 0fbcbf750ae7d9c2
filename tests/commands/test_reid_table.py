"""Re-ranking, protocols, lists and verification, through the commands."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import fastmetrics as fm
from tests.commands.conftest import write

SIDES = ("query", "gallery")


@pytest.fixture
def market(command, rng):
    """Both sides, with junk, clothes and images that are named as Market-1501's."""
    sides = {}
    for side, count in zip(SIDES, (12, 70), strict=True):
        ids, cams = rng.integers(-1 if side == "gallery" else 0, 6, count), rng.integers(1, 4, count)
        names = [
            f"{'-1' if id < 0 else f'{id:04}'}_c{cam}s1_{at:06}_00.png"
            for at, (id, cam) in enumerate(zip(ids, cams, strict=True))
        ]
        Path(side).mkdir()
        for name in names:
            Image.fromarray(rng.integers(0, 255, (16, 8, 3), np.uint8)).save(f"{side}/{name}")
        features = rng.standard_normal((count, 6)) + ids[:, None] % 3
        paths = [f"{side}/{name}" for name in names]
        sides[side] = {
            "features": features,
            "ids": ids,
            "cams": cams,
            "clothes": rng.integers(0, 3, count),
            "paths": paths,
        }
        np.savez(side, **sides[side])
        np.save(side, features)
        write(f"{side}.txt", " / ".join(names))
    return lambda *keys: [sides[side][key] for key in keys or ("features", "ids", "cams") for side in SIDES]


def rows_of(path):
    with open(path, newline="") as stream:
        return list(csv.DictReader(stream))


def test_omniglot(command, data, expected):
    wanted = expected["omniglot"]
    for side in SIDES:
        arrays = dict(np.load(data / f"omniglot/{side}.npz"))
        np.savez(side, **arrays, row=np.arange(len(arrays["ids"])) % 3)
    for flags, name in {
        "--rerank": "reranked",
        "--expand-queries": "expanded_k10_alpha3",
        "--exclude-same row": "exclude_same_row_mod_3",
        "--exclude-different row": "exclude_different_row_mod_3",
    }.items():
        assert command.json(f"reid query.npz gallery.npz {flags}")["map"] == pytest.approx(
            wanted[name]["map"], abs=2e-6
        )
    found = command.json("reid gallery.npz --leave-one-out --no-cams")
    assert all(
        found[name] == pytest.approx(value, abs=2e-6) for name, value in wanted["gallery_leave_one_out_no_cams"].items()
    )
    found = command.json("verify query.npz gallery.npz --far 1e-4 --far 1e-3 --far 1e-2")
    assert found["tar"] == pytest.approx(wanted["tar_at_far"], abs=1e-8)


def test_re_ranking_stands_beside_the_plain_values(command, market):
    line = "reid query.npz gallery.npz --rerank --k1 5 --mix 0.5"
    wanted = fm.reid.from_embeddings(*market(), rerank=fm.reid.KReciprocal(5, mix=0.5))
    assert command.json(line) == wanted.to_dict()
    header, _, first, *_ = command(line).out.splitlines()
    assert header.split() == ["metric", "plain", "re-ranked"]
    assert first.split() == ["mAP", f"{fm.reid.from_embeddings(*market()).map:.6f}", f"{wanted.map:.6f}"]


def test_expansion_leaves_junk_out_and_is_a_setting(command, market):
    query, gallery, query_ids, ids, query_cams, cams = market()
    expanded = fm.reid.expand_queries(query, gallery[ids != -1], k=4)
    wanted = fm.reid.from_embeddings(*expanded, query_ids, ids[ids != -1], query_cams, cams[ids != -1])
    found = command.json("reid query.npz gallery.npz --expand-queries --expand-k 4")
    assert (found["map"], found["settings"]["expand_queries"]) == (wanted.map, {"k": 4, "alpha": 3})
    assert command.json("reid gallery.npz --leave-one-out --expand-queries --rerank")["map"] > 0


def test_the_labels_of_an_exclusion_from_an_array_or_a_file(command, market):
    wanted = fm.reid.from_embeddings(*market(), exclude_same={"clothes": market("clothes")}).map
    assert command.json("reid query.npz gallery.npz --exclude-same Clothes")["map"] == wanted
    line = "reid query.npz gallery.npz --exclude-same outfit"
    assert "--keys query_outfit=..." in command.error(line)
    assert command.json(line, "--keys", "outfit=clothes")["map"] == wanted
    for side, labels in zip(SIDES, market("clothes"), strict=True):
        write(f"{side}.csv", " / ".join(["outfit", *map(str, labels)]))
    assert command.json(f"{line} --query-labels outfit=query.csv --gallery-labels outfit=gallery.csv")["map"] == wanted


def test_labels_come_from_names_only_where_no_guess_is_needed(command, market):
    wanted, without_cams = (
        fm.reid.from_embeddings(*market()).to_dict(),
        fm.reid.from_embeddings(*market()[:4]).to_dict(),
    )
    line = "reid query.npy gallery.npy --query-images query.txt --gallery-images gallery.txt"
    assert command.json(line) == wanted
    assert command.json(line, "--no-cams") == without_cams
    for side, features, ids, paths in zip(SIDES, market("features"), market("ids"), market("paths"), strict=True):
        np.savez(f"{side}_names", features=features, img_paths=[path.replace("/", "\\") for path in paths])
        np.savez(f"{side}_ids", features=features, ids=ids, paths=paths)
    assert command.json("reid query_names.npz gallery_names.npz") == wanted
    assert command.fixed("reid query_ids.npz gallery_ids.npz", "--labels-from-names") == wanted
    assert command.fixed("reid query_ids.npz gallery_ids.npz", "--no-cams") == without_cams
    write("query.txt", " / ".join(["0001_c1s1.jpg"] * 11 + ["Thumbs.db"]))
    assert "'Thumbs.db' does not start with an id and a camera" in command.error(line)


@pytest.mark.parametrize("flags", ["", "--rerank"])
def test_saved_lists_are_those_of_nearest(command, market, flags):
    assert command(f"reid query.npz gallery.npz --save-lists lists.csv --list-length 3 {flags}").status == 0
    best, scores = fm.reid.nearest(*market(), n=3, rerank=fm.reid.KReciprocal() if flags else None)
    rows, (query_ids, ids), (_, paths) = rows_of("lists.csv"), market("ids"), market("paths")
    assert [(int(row["item"]), float(row["score"])) for row in rows] == list(zip(best.flat, scores.flat, strict=True))
    assert [row["is_match"] == "1" for row in rows] == (ids[best] == query_ids[:, None]).ravel().tolist()
    assert [row["item_path"] for row in rows] == [paths[item] for item in best.flat]


def test_lists_of_a_matrix_and_of_one_set(command, market):
    query, gallery, query_ids, ids, *_ = market()
    np.savez("matrix", distances=np.rint(-query @ gallery.T), query_ids=query_ids, gallery_ids=ids)
    assert command("reid --distances matrix.npz --save-lists lists.csv").status == 0
    wanted = np.where(ids == -1, np.inf, np.rint(-query @ gallery.T)).argsort(axis=1, kind="stable")[:, :10]
    assert [int(row["item"]) for row in rows_of("lists.csv")] == wanted.ravel().tolist()
    assert command("reid gallery.npz --leave-one-out --no-cams --save-lists lists.csv").status == 0
    assert len(rows := rows_of("lists.csv")) == 700 and all(row["item"] != row["query"] for row in rows)


def test_the_worst_queries_are_drawn_with_their_frames(command, market, monkeypatch):
    drawn, draw = [], fm.plots.queries_and_nearest
    monkeypatch.setattr(fm.plots, "queries_and_nearest", lambda rows: drawn.extend(rows) or draw(rows))
    line = "reid query.npy gallery.npy --query-images query.txt --gallery-images gallery.txt --plot-worst worst.png"
    assert "--image-root" in command.error(line)
    assert command(f"{line} --image-root query --image-root gallery").status == 0
    worst = int(np.nanargmin(fm.reid.from_embeddings(*market()).ap))
    best, (query_ids, ids) = fm.reid.nearest(*market())[0][worst], market("ids")
    assert len(drawn) == 8 and drawn[0].is_match == (ids[best] == query_ids[worst]).tolist()
    np.testing.assert_array_equal(drawn[0].nearest[2], Image.open(market("paths")[1][best[2]]))
    assert Image.open("worst.png").width > 1000


def test_verify_takes_two_files_one_with_both_or_one_set(command, market):
    flags, far = "--far 1e-9 --far 0.1", [1e-9, 0.1]
    wanted = fm.verification.from_embeddings(*market(), far=far).to_dict()
    names = [f"{side}_{kind}" for kind in ("f", "label", "cam") for side in SIDES]
    np.savez("both", **dict(zip(names, market(), strict=True)))
    assert command.json(f"verify query.npz gallery.npz {flags} --plot tar.png") == wanted
    assert command.json(f"verify both.npz {flags}") == wanted
    assert command.json(f"verify gallery.npz {flags}") == fm.verification.all_pairs(*market()[1::2], far=far).to_dict()
    outcome = command(f"verify both.npz {flags}")
    assert "has no TAR" in outcome.err and f"{wanted['tar']['0.1']:.6f}" in outcome.out and Path("tar.png").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reid --distances query.npy --rerank", "among the queries and among the gallery"),
        ("reid --distances query.npy --expand-queries", "needs the embeddings"),
        ("reid query.npz gallery.npz --k1 5", "--k1 is a setting of --rerank"),
        ("reid query.npz gallery.npz --query-labels clothes=query.txt", "--exclude-same"),
        ("reid query.npz gallery.npz --exclude-same ids", "cannot be named"),
        ("reid query.npz gallery.npz --gallery-images query.txt --save-lists a.csv", "12 gallery images, but 70 ids"),
        ("reid query.npz gallery.npz --keys images=none --plot-worst a.png", "needs the path of each query image"),
        ("reid query.npz gallery.npz --save-lists query.npz", "it is also an input"),
        ("verify gallery.npz --far 2", "between 0 and 1"),
    ],
)
def test_refusals(command, market, line, message):
    assert message in command.error(line)
