"""Real gloo processes on loopback. Each rank runs all of `distributed_cases`, and this file checks their reports."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import sparse

from tests.distributed_cases import CASES, FAILURES

ROOT = Path(__file__).parents[1]


def torchrun(ranks, *arguments, cwd=ROOT, **variables):
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        f"--nproc-per-node={ranks}",
    ]
    env = (
        os.environ
        | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0", "CUDA_VISIBLE_DEVICES": ""}
        | variables
    )
    return subprocess.run(
        [*launcher, *map(str, arguments)], cwd=cwd, env=env, capture_output=True, text=True, timeout=900
    )


@pytest.fixture(scope="module", params=[2, 3])
def reports(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    done = torchrun(request.param, "-m", "tests.distributed_cases", folder)
    assert done.returncode == 0, done.stderr[-4000:]
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(request.param)]


@pytest.mark.parametrize("case", CASES)
def test_every_rank_gets_the_single_process_result(reports, case):
    assert [report[case] for report in reports] == ["ok"] * len(reports)


@pytest.mark.parametrize("case", FAILURES)
def test_every_rank_raises_the_same_error(reports, case):
    (message,) = {report[case] for report in reports}
    assert FAILURES[case][1] in message


@pytest.fixture
def files(tmp_path, rng):
    for side, rows in (("query", 7), ("gallery", 50)):
        np.savez(
            tmp_path / side, features=rng.standard_normal((rows, 8)), ids=np.arange(rows) % 5, cams=np.arange(rows) % 3
        )
        np.save(tmp_path / side, rng.standard_normal((rows, 8)))
    np.savez(
        tmp_path / "distances", distances=rng.random((7, 50)), query_ids=np.arange(7), gallery_ids=np.arange(50) % 5
    )
    sparse.save_npz(tmp_path / "test", sparse.coo_array(rng.random((7, 50)) < 0.1))
    for name in (f"{side}/{number}.png" for side in ("target", "pred") for number in range(5)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(0, 3, (6, 6), np.uint8)).save(tmp_path / name)
    (tmp_path / "map.json").write_text('{"0": 1, "1": 0, "2": 2}')
    (tmp_path / "regions.json").write_text('{"both": [1, 2], "one": [1]}')
    return tmp_path


def alone(line, cwd):
    return subprocess.run(
        [sys.executable, "-m", "fastmetrics", *line.split()], cwd=cwd, capture_output=True, text=True
    ).stdout


@pytest.mark.parametrize(
    "line",
    [
        "reid query.npz gallery.npz --per-query out.csv",
        "reid query.npz gallery.npz --rerank --expand-queries --save-lists out.csv",
        "reid --distances distances.npz --per-query out.csv",
        "recsys --users query.npy --items gallery.npy --test test.npz --per-user out.csv",
        "confusion --target target --pred pred --num-classes 3 --per-image out.csv",
        "confusion --target target --pred pred --label-map map.json --regions regions.json --per-image out.csv",
        "segmentation --target target --pred pred --metrics surface,objects --per-case out.csv",
    ],
)
def test_commands_print_and_write_once(files, line):
    done = torchrun(2, "-m", "fastmetrics", *line.split(), "--json", cwd=files)
    written = (files / "out.csv").read_text()
    assert (
        json.loads(done.stdout) == json.loads(alone(f"{line} --json", files))
        and written == (files / "out.csv").read_text()
    )


@pytest.mark.parametrize(
    "line",
    [
        "verify gallery.npz --far 0.1 --json",
        "roc --scores pred --target target --positive 2 --regions --best-f1 --json",
    ],
)
def test_commands_that_share_pairs_and_pixels(files, line):
    assert json.loads(torchrun(2, "-m", "fastmetrics", *line.split(), cwd=files).stdout) == json.loads(
        alone(line, files)
    )


def test_the_generative_command_shares_folders_and_archives(files, rng):
    from transformers import Dinov2Config, Dinov2Model

    Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)).save_pretrained(files / "net")
    np.savez_compressed(files / "samples", rng.integers(0, 256, (7, 6, 6, 3), np.uint8))
    shutil.make_archive(files / "pred", "zip", files / "pred")
    line = "generative target samples.npz pred.zip -k 2 --kid-subset-size 3 --encoder dinov2 --weights net --json"
    together = json.loads(torchrun(2, "-m", "fastmetrics", *line.split(), "--save-features", "kept", cwd=files).stdout)
    for name, wanted in json.loads(alone(line, files)).items():
        assert together[name].pop("settings") == wanted.pop("settings")
        assert together[name] == pytest.approx(wanted, rel=1e-3)
    assert len(list((files / "kept").iterdir())) == 3


def test_the_fid_command_shares_images_and_features(files):
    import torch

    from tests import networks

    torch.save(networks.inception().state_dict(), files / "weights.pth")
    np.save(files / "features", np.random.default_rng(0).random((9, 64)))
    line = "fid target features.npy --dims 64 --weights weights.pth --json"
    together = torchrun(2, "-m", "fastmetrics", *line.split(), cwd=files).stdout
    assert json.loads(together)["value"] == pytest.approx(json.loads(alone(line, files))["value"], rel=1e-6)


def test_one_ranks_bad_file_is_one_message_and_an_empty_cache_is_safe(files):
    (files / "pred/4.png").write_text("damaged")
    line = "confusion --target target --pred pred --num-classes 3 --backend cpu"
    done = torchrun(3, "-m", "fastmetrics", *line.split(), cwd=files, NUMBA_CACHE_DIR=str(files / "cache"))
    (message,) = [each for each in done.stderr.splitlines() if each.startswith("error: ")]
    assert done.returncode and not done.stdout and "on rank 2: cannot read the image pred/4.png" in message
    assert {path.suffix for path in (files / "cache").rglob("*.*") if path.is_file()} == {".nbc"}
