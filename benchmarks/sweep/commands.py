"""Points for whole commands, each beside a script. Both start Python, and read the same files."""

import json
import subprocess
import sys
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.report import ROOT
from benchmarks.sweep.points import Draw, Point
from benchmarks.sweep.tables import K, run_and_test
from fastmetrics.cli import synthetic

CLASSIFY = """
import pandas as pd
from sklearn import metrics
table = pd.read_csv("table.csv")
target, scores = table.pop("label"), table.to_numpy()
metrics.classification_report(target, scores.argmax(axis=1))
metrics.confusion_matrix(target, scores.argmax(axis=1))
if target.nunique() == scores.shape[1]:
    metrics.roc_auc_score(target, scores, multi_class="ovr")
print(metrics.accuracy_score(target, scores.argmax(axis=1)))
"""
REID = """
import numpy as np
from benchmarks import plain
query, gallery = np.load("query.npz"), np.load("gallery.npz")
print(plain.average_precisions(query["features"], gallery["features"], query["ids"], gallery["ids"]).mean())
"""
MASKS = """
import numpy as np, pathlib
from PIL import Image
from benchmarks import plain
pairs = ((np.asarray(Image.open(side / path.name)) for side in (path.parent, pathlib.Path("pred")))
         for path in pathlib.Path("target").iterdir())
matrix = sum(plain.confusion(target.ravel(), pred.ravel(), 19) for target, pred in pairs)
print(matrix.trace() / matrix.sum())
"""
RUN = f"""
import pandas as pd
from benchmarks import plain
print(plain.recall_of_run(pd.read_csv("run.csv"), pd.read_csv("test.csv"), {K}))
"""


def commands(draw: Draw) -> Point:
    return draw.one_of([classify, reid, masks, run])(draw)


def classify(draw: Draw, shape: tuple[int, int] | None = None) -> Point:
    import pandas as pd

    classes = draw.size(3, 300)
    rows, classes = shape or (draw.size(1000, 3e6 / classes), classes)
    target = draw.rng.permutation(rows) % classes
    scores = draw.rng.random((rows, classes))
    scores[np.arange(rows), target] += 0.7
    table = pd.DataFrame(scores / scores.sum(axis=1, keepdims=True)).add_prefix("prob_").assign(label=target)
    table.to_csv(draw.folder / "table.csv", index=False)
    return _point(draw, f"{rows:,} x {classes:,} scores", "classify table.csv", ["accuracy"], CLASSIFY)


def reid(draw: Draw) -> Point:
    queries, items, width = draw.size(50, 3000), draw.size(500, 30_000), draw.size(64, 2048)
    ids = draw.rng.integers(1, items // 20 + 1, queries), draw.rng.permutation(items) % (items // 20) + 1
    sides = synthetic.clustered_embeddings(draw.rng, *ids, width=width)
    for name, rows, labels in zip(("query", "gallery"), sides, ids, strict=True):
        np.savez(draw.folder / name, features=rows, ids=labels)
    return _point(draw, f"{queries:,} x {items:,} x {width:,}", "reid query.npz gallery.npz", ["map"], REID)


def masks(draw: Draw) -> Point:
    images, side = draw.size(5, 300), draw.size(128, 1024)
    regions = draw.rng.integers(0, 19, (images, side // 32, side // 32), np.uint8)
    for folder, shift in (("target", 0), ("pred", 3)):
        (draw.folder / folder).mkdir()
        for number, small in enumerate(regions):
            mask = np.roll(small.repeat(32, axis=0).repeat(32, axis=1), shift)
            Image.fromarray(mask).save(draw.folder / folder / f"{number}.png")
    arguments = "confusion --target target --pred pred --num-classes 19"
    return _point(draw, f"{images} pairs of {side} x {side} masks", arguments, ["accuracy"], MASKS)


def run(draw: Draw) -> Point:
    *frames, described = run_and_test(draw, 3e6)
    for frame, name in zip(frames, ("run.csv", "test.csv"), strict=True):
        frame.to_csv(draw.folder / name, index=False)
    return _point(draw, described, f"recsys --run run.csv --test test.csv -k {K}", ["recall", str(K)], RUN)


def _point(draw: Draw, described: str, arguments: str, keys: list[str], script: str) -> Point:
    def output_of(*command: str) -> Any:
        done = subprocess.run([sys.executable, *command], cwd=draw.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    with_plain = f"import sys; sys.path.append({str(ROOT)!r}){script}"
    return Point(
        f"`{arguments.split()[0]}`, {described}",
        lambda: reduce(getitem, keys, output_of("-m", "fastmetrics", *arguments.split(), "--json")),
        lambda: output_of("-c", with_plain),
        1e-4,
    )
