"""What `test_memory` runs, each in a process of its own: it prints how far one call raises the resident memory.

Most jobs have ten times the rows of a usual one, and are narrow, so that they are quick.
"""

import gc
import json
import re
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

import fastmetrics as fm

LIMIT = 16 * 2**20
ROW_BYTES = 100
"""What the docs allow for each row of input."""
HOW = {"memory_limit": LIMIT, "threads": 2}
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def train_set(users, items, each):
    listed = np.arange(each, dtype=np.int32) * (items // each) + rng.integers(1, items // each, (users, 1), np.int32)
    starts = np.arange(users + 1, dtype=np.int32) * each
    return sparse.csr_array((np.ones(listed.size, np.float32), listed.ravel(), starts), (users, items))


def reid_embeddings(scale):
    query, gallery = normal(2000 // scale, 128), normal(160_000 // scale, 128)
    ids = [rng.integers(0, 750, len(side)) for side in (query, gallery)]
    return lambda: fm.reid.from_embeddings(query, gallery, *ids, **HOW), ROW_BYTES * (len(query) + len(gallery))


def reid_distances(scale):
    distances = normal(400, 160_000 // scale)
    ids = [rng.integers(0, 20, count) for count in distances.shape]
    return lambda: fm.reid.from_distances(distances, *ids, **HOW), ROW_BYTES * sum(distances.shape)


def few_classes(scale, values=normal):
    query, gallery = values(300 // scale, 64), values(200_000 // scale, 64)
    ids = [rng.integers(0, 2, len(side)) for side in (query, gallery)]
    return lambda: fm.reid.from_embeddings(query, gallery, *ids, **HOW), ROW_BYTES * (len(query) + len(gallery))


def hash_codes(scale):
    return few_classes(scale, lambda *shape: np.where(normal(*shape) > 0, 1, -1).astype(np.int8))


def verification(scale):
    rows = normal(60_000 // scale, 64)
    ids = rng.integers(0, 750, len(rows))
    return lambda: fm.verification.all_pairs(rows, ids, **HOW), ROW_BYTES * len(rows)


def few_queries(scale):
    users, items = normal(4, 128), normal(400_000 // scale, 128)
    return lambda: fm.recsys.top_k(users, items, 20, **HOW), ROW_BYTES * len(items)


def recsys(scale, **options):
    users, items = normal(20_000 // scale, 16), normal(20_000, 16)
    train = train_set(len(users), len(items), 1000)
    train.data[0] = 0
    test = np.zeros(len(users), np.int64) + options.pop("test_item", 0)
    result_bytes = 2 * 80 * len(users)
    allowed = ROW_BYTES * (2 * len(users) + len(items)) + result_bytes
    return lambda: fm.recsys.from_embeddings(users, items, test, train, **options, **HOW), allowed


def recsys_auc_with_overlap(scale):
    return recsys(scale, auc=True, overlap="keep", test_item=1)


def large_catalogue(scale):
    users, items = normal(200, 128), normal(400_000 // scale, 128)
    return lambda: fm.recsys.top_k(users, items, 20, **HOW), ROW_BYTES * len(items)


def long_lists(scale):
    users, items, k = normal(64 // scale + 1, 16), normal(100_000 // scale, 16), 50_000 // scale
    allowed = ROW_BYTES * len(items) + 16 * len(users) * k + 600 * k
    return lambda: fm.recsys.top_k(users, items, k, **HOW | {"threads": 16}), allowed


def recsys_with_a_mask(scale):
    scores = normal(2000 // scale, 40_000)
    test, mask = rng.integers(0, 40_000, len(scores)), rng.random(len(scores)) < 0.9
    return lambda: fm.recsys.Accumulator(**HOW).update(scores, test, mask=mask), ROW_BYTES * sum(scores.shape)


def confusion_with_a_mask(scale):
    scores, target = normal(8, 19, 512, 1024 // scale), rng.integers(0, 19, (8, 512, 1024 // scale), np.uint8)
    return lambda: fm.confusion.Accumulator(19, **HOW).update(target=target, scores=scores, mask=np.arange(8) != 2), 0


def confusion_one_hot(scale):
    target = np.eye(8, dtype=np.uint8)[rng.integers(0, 8, (16, 512, 1024 // scale))]
    allowed = 3 * target.size // 8  # the class numbers of both sides, and one of them in the making
    keywords = {"num_classes": 8, "one_hot": True, "class_axis": -1}
    return lambda: fm.confusion.from_labels(target=target, pred=target, **keywords, **HOW), allowed


def labelled(make, samples, classes, scale):
    scores = normal(samples // scale, classes)
    target, mask = rng.integers(0, classes, len(scores)), rng.random(len(scores)) < 0.9
    return lambda: make(**HOW).update(scores, target, mask=mask), ROW_BYTES * len(scores)


def topk_with_a_mask(scale):
    return labelled(fm.topk.Accumulator, 500_000, 100, scale)


def lanes_with_a_mask(scale):
    return labelled(fm.lanes.Accumulator, 300_000, 200, scale)


def roc_with_float_labels(scale):
    scores = normal(20_000_000 // scale)
    target = (normal(len(scores)) > 0).astype(np.float32)
    return lambda: fm.roc.from_scores(scores, target, **HOW), scores.nbytes + 2 * len(scores)


def rprecision(scale):
    images = normal(300_000 // scale, 64)
    return lambda: fm.rprecision.from_embeddings(images, images, **HOW), ROW_BYTES * 2 * len(images)


def fid_with_a_mask(scale):
    features = normal(500_000 // scale, 128)
    mask = rng.random(len(features)) < 0.9
    return lambda: fm.fid.Accumulator(**HOW).update(features, mask=mask), ROW_BYTES * len(features)


def generative(scale):
    real, generated = normal(2, 30_000 // scale, 64)
    options = {"metrics": ("kid", "prdc"), "kid_subsets": None}
    return lambda: fm.generative.from_features(real, generated, **options, **HOW), 2 * (ROW_BYTES + 32 * 5) * len(real)


def pixel_roc(scale):
    scores = normal(1000, 1000)
    target = scores > 2.33
    maps = 60 // scale
    return lambda: fm.roc.from_batches(lambda: [(scores, target)] * maps, **HOW), 24 * int(target.sum()) * maps


def multilabel(scale):
    scores = normal(50_000 // scale, 1000).astype(np.float16)
    target = scores > 1
    return lambda: fm.confusion.from_scores(scores, target, multilabel=True, threshold=0, **HOW), 0


def segmentation(scale):
    """Thirty cases with 64 classes take less than one volume."""
    target = np.pad(np.arange(1, 65, dtype=np.uint8).reshape(4, 4, 4).repeat(16, 0).repeat(16, 1).repeat(16, 2), 96)
    cases = {"target": [target] * (30 // scale), "pred": [np.roll(target, 2)] * (30 // scale)}
    return lambda: fm.segmentation.from_masks(**cases, **HOW), target.nbytes


CASES = [
    segmentation,
    pixel_roc,
    multilabel,
    generative,
    reid_embeddings,
    reid_distances,
    few_classes,
    hash_codes,
    verification,
    few_queries,
    recsys,
    recsys_auc_with_overlap,
    large_catalogue,
    long_lists,
    recsys_with_a_mask,
    confusion_with_a_mask,
    confusion_one_hot,
    topk_with_a_mask,
    lanes_with_a_mask,
    roc_with_float_labels,
    rprecision,
    fid_with_a_mask,
]


def resident(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main(name):
    (case,) = [each for each in CASES if each.__name__ == name]
    case(20)[0]()  # loads the kernels and BLAS
    job, allowed = case(1)
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = resident("VmRSS")
    job()
    print(json.dumps({"growth": resident("VmHWM") - before, "allowed": LIMIT + allowed}))


if __name__ == "__main__":
    main(sys.argv[1])
