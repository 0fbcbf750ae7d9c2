"""Labels are the stored numbers, and every checksum is checked."""

import gzip
import zlib
from pathlib import Path

import nibabel
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image

import fastmetrics as fm
from tests.commands.conftest import save

MASKS = "confusion --target target --pred pred"


def save_png(name, rows, width, depth, colour_type):
    """Pillow writes neither grey of 2 or 4 bits nor colour of 16."""

    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    header = width.to_bytes(4) + len(rows).to_bytes(4) + bytes([depth, colour_type, 0, 0, 0])
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b""))


def save_deep_colours(name, values):
    save_png(name, [np.repeat(values, 3).astype(">u2").tobytes()], len(values), 16, 2)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16])
@pytest.mark.parametrize("photometric", ["miniswhite", "minisblack"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_tiff_whose_zero_is_white(command, dtype, photometric, compression):
    mask = np.array([[0, 1, 1, 0, 0]] * 2)
    save("pred/a.png", mask.astype(np.uint8))
    Path("target").mkdir()
    tifffile.imwrite("target/a.tif", mask.astype(dtype), photometric=photometric, compression=compression)
    assert command.json(f"{MASKS} --num-classes 2")["mean_iou"] == 1


def test_three_equal_channels_of_16_bits(command):
    save_deep_colours("target/a.png", [0, 1, 2, 2])
    save_deep_colours("pred/a.png", [0, 1, 2, 1])
    assert command.json(f"{MASKS} --num-classes 3")["mean_iou"] == pytest.approx(2 / 3)
    Path("pred/a.png").unlink()
    tifffile.imwrite("pred/a.tif", np.ones((1, 4, 3), np.uint16), photometric="rgb")
    assert "channels of 16 bits" in command.error(f"{MASKS} --num-classes 3")


def test_grey_with_few_levels(command):
    save("pred/a.png", [[0, 1, 2, 3]])
    for depth, row in ((2, b"\x1b"), (4, b"\x01\x23")):
        save_png("target/a.png", [row], 4, depth, 0)
        assert command.json(f"{MASKS} --num-classes 4")["accuracy"] == 1
    Path("target/a.png").unlink()
    for content in (b"P5 4 1 3\n\0\1\2\3", b"P2 4 1 1000\n0 1 2 3\n", b"P5 4 1 255\n\0\1\2\3"):
        Path("target/a.pgm").write_bytes(content)
        assert command.json(f"{MASKS} --num-classes 4")["accuracy"] == 1


@pytest.mark.parametrize(
    "write",
    [
        lambda name, level: save(name, np.full((1, 1), level, np.uint16)),
        lambda name, level: save_deep_colours(name, [level]),
    ],
)
def test_images_of_16_bits_that_hold_8(command, write):
    def distance(scale):
        for level in (10, 20, 30):
            write(f"dark/{level}.png", level * scale)
            write(f"light/{level}.png", (level + 200) * scale)
        return fm.fid.from_images("dark", "light", extractor=lambda images: [[each.mean()] for each in images]).value

    assert distance(257) == pytest.approx(40_000)
    with pytest.raises(ValueError, match="save it with 8 bits"):
        distance(1)


def test_a_score_map_with_a_grey_palette(command):
    save("target/a.png", [[0, 0, 1, 1]])
    save("maps/a.png", [[3, 2, 1, 0]], palette=np.repeat([200, 150, 100, 50], 3))
    assert command.json("roc --scores maps --target target")["auc"] == 1
    assert command.json("confusion --pred maps --target target --threshold 0.5")["accuracy"] == 1


def write_mask(name, rng):
    mask = rng.integers(0, 2, (40, 40), np.uint8)
    for side in ("target", "pred"):
        Path(side).mkdir()
        path = Path(side, Path(name).name)
        if name.endswith(".tif"):
            tifffile.imwrite(path, mask, compression="zlib")
        elif name.endswith(".gz"):
            nibabel.save(nibabel.Nifti1Image(mask[..., None], np.eye(4)), path)
        else:
            Image.fromarray(mask).save(path)
    return MASKS


def write_scores(name, rng):
    table = pa.table({"label": rng.integers(0, 2, 300), "score": rng.random(300)})
    if name.endswith(".parquet"):
        pq.write_table(table, name, write_page_checksum=True, data_page_size=200, write_batch_size=50)
    elif name.endswith(".pt"):
        torch = pytest.importorskip("torch")
        torch.save({key: torch.tensor(values) for key, values in table.to_pydict().items()}, name)
    elif name.endswith(".npz"):
        np.savez(name, **table.to_pydict())
    else:
        frame = table.to_pandas()
        content = frame.to_json(orient="records", lines=True) if "json" in name else frame.to_csv(index=False)
        Path(name).write_bytes(gzip.compress(content.encode(), 0))
    return f"roc {name}"


def write_qrels(name, rng):
    lines = "".join(f"{query} 0 {doc} {rng.integers(2)}\n" for query in range(60) for doc in range(100, 130))
    Path(name).write_bytes(gzip.compress(lines.encode(), 0))
    Path("run.csv").write_text("user,item\n" + "".join(f"{query},100\n" for query in range(60)))
    return f"recsys --run run.csv --test {name}"


FILES = {
    **dict.fromkeys(["pred/a.png", "pred/a.tif", "pred/a.nii.gz"], write_mask),
    **dict.fromkeys(["t.parquet", "t.pt", "t.npz", "t.jsonl.gz", "t.csv.gz"], write_scores),
    "qrels.gz": write_qrels,
}


@pytest.mark.parametrize("name", FILES)
def test_a_flipped_bit_never_gives_another_number(command, rng, name):
    line = f"{FILES[name](name, rng)} --json"
    sound, content = command(line), Path(name).read_bytes()
    assert sound.status == 0, sound.err
    outcomes = []
    for place in np.linspace(0.55 if name.endswith(".tif") else 0.3, 0.7, 9) * len(content):
        damaged = bytearray(content)
        damaged[int(place)] ^= 1
        Path(name).write_bytes(damaged)
        outcomes.append(command(line)[:2])
    assert (2, "") in outcomes and set(outcomes) <= {(2, ""), sound[:2]}


def test_a_png_whose_second_half_is_zeros(command, rng):
    write_mask("a.png", rng)
    content = Path("pred/a.png").read_bytes()
    Path("pred/a.png").write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert "damaged" in command.error(MASKS)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_sound_parquet_pages_of_every_kind(command, version):
    table = pa.table({"label": [0, 1] * 500, "score": np.arange(1000.0), "note": [None, "x" * 300] * 500})
    options = {"data_page_size": 99, "write_batch_size": 64, "row_group_size": 400, "data_page_version": version}
    pq.write_table(table, "t.parquet", write_page_checksum=True, **options)
    assert command.json("roc t.parquet")["auc"] == pytest.approx(0.501)
