"""Re-ID arrays under other names, in other containers and with other spellings of their labels."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors.torch
import torch
from scipy import io

import fastmetrics as fm
from tests.commands.conftest import write

SIDES = ("query", "gallery")
LINE = "reid query.npz gallery.npz"


@pytest.fixture
def sides(command, rng):
    """Features that bfloat16 holds exactly. The cameras change the result."""
    return {
        side: {
            "features": rng.integers(-99, 99, (rows, 6)).astype(np.float32),
            "ids": np.arange(rows) % 5 - 1,
            "cams": np.arange(rows) % 3,
        }
        for side, rows in zip(SIDES, (10, 45), strict=True)
    }


def result_of(sides, keys=("features", "ids", "cams")):
    saved = fm.reid.from_embeddings(*(sides[side][key] for key in keys for side in SIDES)).to_dict()
    return saved | {"sample_names": list(map(int, saved["sample_names"]))}


def save_hdf5_mat(name, arrays):
    """As MATLAB's -v7.3 does: a text header, reversed axes, doubles."""
    with h5py.File(name, "w", userblock_size=512) as file:
        for key, array in arrays.items():
            file[key] = np.atleast_2d(array).astype(np.float64).T
    with open(name, "r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def tensors(arrays):
    return {key: torch.tensor(array) for key, array in arrays.items()}


def in_bfloat16(arrays):
    return {key: each.bfloat16() if each.ndim == 2 else each for key, each in tensors(arrays).items()}


def batches(arrays):
    return {key: list(each.split(4)) for key, each in tensors(arrays).items()}


SAVERS = {
    "a.npz": lambda name, arrays: np.savez(name, **arrays),
    "a.pt": lambda name, arrays: torch.save(in_bfloat16(arrays), name),
    "lists.pth": lambda name, arrays: torch.save({key: each.tolist() for key, each in arrays.items()}, name),
    "batches.pt": lambda name, arrays: torch.save(batches(arrays), name),
    "a.safetensors": lambda name, arrays: safetensors.torch.save_file(in_bfloat16(arrays), name),
    "v4.mat": lambda name, arrays: io.savemat(name, {key: 1.0 * each for key, each in arrays.items()}, format="4"),
    "v7.mat": lambda name, arrays: io.savemat(name, arrays, do_compression=True),
    "columns.mat": lambda name, arrays: io.savemat(name, {key: each.T for key, each in arrays.items()}),
    "v73.MAT": save_hdf5_mat,
}


@pytest.mark.parametrize("names", ["features ids camids", "Feats PIDs cameras", "embeddings labels cam_ids"])
@pytest.mark.parametrize("container", SAVERS)
def test_usual_names_in_every_container(command, sides, container, names):
    both = {}
    for side, arrays in sides.items():
        named = dict(zip(names.split(), arrays.values(), strict=True))
        SAVERS[container](f"{side}-{container}", named)
        both |= {f"{side[0]}_{name}": array for name, array in named.items()}
    SAVERS[container](container, both)
    for files in (f"query-{container} gallery-{container}", container):
        assert command.json(f"reid {files}") == result_of(sides)


def test_a_list_of_dicts_and_a_dict_of_sides(command, sides):
    for side, arrays in sides.items():
        parts = batches(arrays)
        torch.save([dict(zip(parts, batch, strict=True)) for batch in zip(*parts.values(), strict=True)], f"{side}.pt")
    torch.save({side: tensors(arrays) for side, arrays in sides.items()}, "both.pt")
    assert command.json("reid query.pt gallery.pt") == command.json("reid both.pt") == result_of(sides)


def test_lists_of_batches_in_python(sides):
    for cut in (4, 5):
        split = {side: {key: torch.tensor(each).split(cut) for key, each in sides[side].items()} for side in SIDES}
        assert result_of(split) == result_of(sides)
    split["query"]["features"] = [batch.tolist() for batch in split["query"]["features"]]
    split["query"]["ids"] = [list(map(str, batch.tolist())) for batch in split["query"]["ids"]]
    split["gallery"]["ids"] = sides["gallery"]["ids"].astype(str)
    assert result_of(split) == result_of(sides)


class Boom:
    def __reduce__(self):
        return Path("ran").touch, ()


def test_torch_files_that_are_refused(command):
    for stored, message in (({"features": Boom()}, "never loaded"), ([(torch.eye(2), torch.ones(2))], "have no names")):
        torch.save(stored, "a.pt")
        assert message in command.error("reid a.pt a.pt --query-ids a.pt --gallery-ids a.pt")
    for name in ("a.pt", "a.safetensors", "a.mat"):
        Path(name).write_bytes(b"PK nothing of the kind" * 20)
        assert f"cannot read {name}" in command.error(f"reid {name}")
    assert not Path("ran").exists()


def test_an_unused_array_that_could_be_the_cameras(command, sides):
    for side, arrays in sides.items():
        harmless = {"paths": [f"{side}{n}.jpg" for n in range(len(arrays["ids"]))], "gender": arrays["ids"] % 2}
        np.savez(side, features=arrays["features"], ids=arrays["ids"], **harmless, notes=np.array([{}]))
        np.savez(f"{side}-view", features=arrays["features"], ids=arrays["ids"], view=arrays["cams"], **harmless)
    line, without = "reid query-view.npz gallery-view.npz", result_of(sides, ("features", "ids"))
    assert command.fixed(line, "--keys query_cams=view,gallery_cams=view") == result_of(sides)
    assert command.json(f"{line} --keys cams=view") == result_of(sides)
    assert command.fixed(line, "--no-cams") == command.json(LINE) == without
    alone = command.fixed("reid gallery-view.npz --leave-one-out", "--keys query_cams=view")
    assert alone == fm.reid.leave_one_out(*sides["gallery"].values()).to_dict()


def test_two_arrays_that_could_be_the_ids(command, sides):
    np.savez("query", **sides["query"], labels=sides["query"]["ids"] + 100)
    np.savez("gallery", **sides["gallery"] | {"ids": np.arange(45), "labels": sides["gallery"]["ids"]})
    assert command.fixed(LINE, "--keys gallery_ids=labels") == result_of(sides)


@pytest.mark.parametrize("key", ["ids", "cams"])
@pytest.mark.parametrize("spelling", ["{:.1f}", "{:.18e}", "{:04d}"])
def test_labels_in_two_spellings(command, sides, key, spelling):
    for side, arrays in sides.items():
        np.savez(side, **arrays)
        write(f"{side}.txt", " / ".join(map((spelling if side == "gallery" else "{}").format, arrays[key])))
    for files in (f"--gallery-{key} gallery.txt", f"--query-{key} query.txt --gallery-{key} gallery.txt"):
        assert command.fixed(f"{LINE} {files}", "--compare-ids number") == result_of(sides)


def test_the_junk_id_in_another_spelling(command, sides):
    for side, arrays in sides.items():
        np.savez(side, **arrays | {"ids": arrays["ids"].astype(float).astype(str)})
    assert command.fixed(LINE, "--compare-ids number") == result_of(sides)
    assert command.fixed(LINE, "--compare-ids text")["skipped"] == 0


@pytest.mark.parametrize(("query_cams", "gallery_cams"), [(["C1"], ["c1", "c2", "c1"]), (["cam1"], ["1", "2", "1"])])
def test_cameras_that_cannot_meet(query_cams, gallery_cams):
    arguments = ([[1, 3, 2]], [7], [7, 7, 8], query_cams, gallery_cams)
    with pytest.raises(ValueError, match="compare_ids='text'"):
        fm.reid.from_distances(*arguments)
    assert fm.reid.from_distances(*arguments, compare_ids="text").cmc[0] == 1
    assert fm.reid.from_distances(*arguments[:3], ["a"], ["b", "c", "b"]).cmc[0] == 1


def test_a_camera_with_a_space_after_it():
    arguments = ([[1, 3, 2]], ["7"], ["7", "7", "8"], ["3"], ["3 ", "4", "4"])
    with pytest.raises(ValueError, match="compare_ids='number'"):
        fm.reid.from_distances(*arguments)
    assert fm.reid.from_distances(*arguments, compare_ids="number").map == 0.5


def test_labels_in_tables(command, sides):
    for side, arrays in sides.items():
        np.save(side, arrays["features"])
        rows = [
            f"{n}.jpg;{label};{cam}" for n, (label, cam) in enumerate(zip(arrays["ids"], arrays["cams"], strict=True))
        ]
        write(f"{side}.csv", " / ".join(["path;pid;camid", *rows]))
    files = " ".join(f"--{side}-{key} {side}.csv" for side in SIDES for key in ("ids", "cams"))
    assert command.json(f"reid query.npy gallery.npy {files}") == result_of(sides)
    write("bare.csv", " / ".join(rows))
    assert "looks like a table" in command.error(f"reid query.npy gallery.npy {files} --gallery-cams bare.csv")


def test_minus_one_as_a_class(command, rng):
    features, labels = rng.random((20, 3)), np.resize([-1, 1], 20)
    np.savez("items", features=features, labels=labels)
    result = command.fixed("reid items.npz --leave-one-out", "--junk-id none")
    assert result["map"] == fm.reid.leave_one_out(features, labels > 0).map < 1


def test_tied_queries_are_counted(command):
    np.savez("d", distmat=[[1, 1, 2], [1, 2, 3], [2, 1, 2]], q_pids=[7, 7, 7], g_pids=[7, 8, 7])
    assert command.json("reid --distances d.npz")["tied"] == 1
    assert "1 of the queries are averaged over all orders of tied scores" in command("reid --distances d.npz").err
