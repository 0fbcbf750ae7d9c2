"""Every way in which GPU input reaches the library. Each job takes a function that puts an array on a GPU."""

import os
import pickle
from unittest import mock

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.dropin import fastreid, pytorch_fid, torchreid, ufld

_rng = np.random.default_rng(0)
ROWS = _rng.standard_normal((60, 6))
IDS = np.arange(60) % 6
CAMS = np.arange(60) % 5
FLAGS = IDS % 2
KEPT = np.arange(60) % 7 > 0
LANES = ROWS.reshape(20, 6, 3), IDS.reshape(20, 3)
STATISTICS = [each for rows in (ROWS[:30], ROWS[30:]) for each in (rows.mean(axis=0), np.cov(rows.T))]
MANY_FEATURES = _rng.standard_normal((1500, 3))
"""Two batches of them fill more than one of FID's blocks."""


def two_sides(put):
    return [put(side) for values in (ROWS, IDS, CAMS) for side in (values[:9], values[9:])]


def fed(accumulator, put, *batch, **named):
    """Two batches, through all that an accumulator can do before ``compute``."""
    for mask in (None, np.resize(KEPT, len([*batch, *named.values()][0]))):
        placed = {name: put(value) if isinstance(value, np.ndarray) else value for name, value in named.items()}
        accumulator.update(*map(put, batch), **placed, mask=None if mask is None else put(mask))
    pickle.dumps(accumulator)
    return accumulator.blank().merge(accumulator) if named else accumulator


def reid_accumulator(put):
    accumulator = fm.reid.Accumulator()
    for rows, is_query in ((slice(9), True), (slice(9, None), False)):
        accumulator.update(put(ROWS[rows]), put(IDS[rows]), is_query=is_query)
    accumulator.reorder(np.arange(60)[::-1])
    return accumulator.compute()


def generative_accumulator(put):
    accumulator = fm.generative.Accumulator(kid_subsets=2)
    accumulator.update(put(ROWS[:30]), real=False)
    accumulator.reorder(np.arange(30)[::-1])
    return accumulator.compute(fm.generative.Features(put(ROWS[30:])))


def roc_groups(put):
    result = fm.roc.from_scores(put(ROWS), put(IDS), softmax=False)
    return [*result.interval("auc"), *(group["auc"] for group in result.by(CAMS % 2).values()), *result.curve(1)[0]]


def lane_meter(put):
    meter = ufld.AccTopk(-1, 2)
    meter.update(*map(put, LANES))
    return meter.get()


JOBS = {
    "Re-ID": lambda put: fm.reid.from_embeddings(*two_sides(put)),
    "distances": lambda put: fm.reid.from_distances(put(ROWS[:9] @ ROWS[9:].T), *two_sides(put)[2:]),
    "re-ranking": lambda put: fm.reid.leave_one_out(put(ROWS), put(IDS), rerank=fm.reid.KReciprocal(5, 2)),
    "nearest": lambda put: fm.reid.nearest(*two_sides(put)),
    "expansion": lambda put: np.vstack(fm.reid.expand_queries(*two_sides(put)[:2])),
    "Re-ID accumulator": reid_accumulator,
    "verification": lambda put: fm.verification.from_embeddings(*two_sides(put), far=0.1),
    "all pairs": lambda put: fm.verification.all_pairs(put(ROWS), put(IDS), far=0.1),
    "listed pairs": lambda put: fm.verification.from_pairs(put(ROWS), put(np.c_[IDS, CAMS + 6]), put(FLAGS), far=0.1),
    "open set": lambda put: fm.verification.open_set(put(ROWS[4:]), put(ROWS[:4]), put(IDS[4:]), put(IDS[:4])),
    "candidates": lambda put: fm.recsys.from_embeddings(
        put(ROWS), put(ROWS), put(IDS), candidates=put(CAMS[:, None] + 6)
    ),
    "recommender": lambda put: fm.recsys.from_embeddings(put(ROWS), put(ROWS[:20]), put(IDS), item_bias=put(CAMS[:20])),
    "recommender's scores": lambda put: fm.recsys.from_scores(put(ROWS), put(IDS), k=2),
    "recommender's top k": lambda put: fm.recsys.top_k(put(ROWS[:9]), put(ROWS), 3),
    "recommender's accumulator": lambda put: fed(fm.recsys.Accumulator(k=2), put, ROWS, IDS).compute(),
    "R-precision": lambda put: fm.rprecision.from_embeddings(put(ROWS), put(ROWS + 1), groups=put(IDS), candidates=9),
    "expected R-precision": lambda put: fm.rprecision.expected(put(ROWS), put(ROWS + 1), candidates=9),
    "listed candidates": lambda put: fm.rprecision.from_candidates(put(ROWS), put(ROWS), put(np.c_[IDS, CAMS + 6])),
    "top-k": lambda put: fed(fm.topk.Accumulator(), put, ROWS, IDS).compute(),
    "labels": lambda put: fed(fm.confusion.Accumulator(6), put, target=IDS, pred=CAMS).compute(),
    "many classes": lambda put: fed(fm.confusion.Accumulator(200), put, target=IDS, pred=CAMS).compute(),
    "one-hot": lambda put: fm.confusion.from_scores(put(ROWS), put(np.eye(6)[IDS]), one_hot=True),
    "several labels": lambda put: fm.confusion.from_scores(put(ROWS), put(ROWS > 1), multilabel=True, threshold=0),
    "lanes": lambda put: fed(fm.lanes.Accumulator(), put, *LANES).compute(),
    "ROC": roc_groups,
    "ROC accumulator": lambda put: fed(fm.roc.Accumulator(), put, ROWS[:, 0], FLAGS).compute(),
    "FID": lambda put: fm.fid.from_features(put(ROWS[:30]), put(ROWS[30:])),
    "FID accumulator": lambda put: fed(fm.fid.Accumulator(), put, MANY_FEATURES).compute().covariance,
    "generative": lambda put: fm.generative.from_features(put(ROWS[:30]), put(ROWS[30:]), kid_subsets=2),
    "generative accumulator": generative_accumulator,
    "torchreid": lambda put: torchreid.evaluate_rank(put(ROWS[:9] @ ROWS[9:].T), *two_sides(put)[2:])[1],
    "fast-reid": lambda put: fastreid.evaluate_rank(put(ROWS[:9] @ ROWS[9:].T), *two_sides(put)[2:])[1],
    "pytorch-fid": lambda put: pytorch_fid.calculate_frechet_distance(*map(put, STATISTICS)),
    "UFLD": lane_meter,
}

HOST_JOBS = {
    "hash codes": lambda put: fm.reid.leave_one_out(put(ROWS > 0), put(ROWS > 1), metric="hamming"),
    "segmentation": lambda put: fm.segmentation.from_masks(target=[put(ROWS > 0)], pred=[put(ROWS > 1)]),
    "calibration": lambda put: fm.calibration.from_scores(put(ROWS), put(IDS), softmax=True, sample_weight=put(CAMS)),
    "weighted report": lambda put: fm.classification.from_scores(
        put(ROWS), put(IDS), softmax=True, sample_weight=put(CAMS)
    ),
}
"""These copy some or all of their input to the host."""


def assert_as_on_the_host(name, found):
    with mock.patch.dict(os.environ, FASTMETRICS_BACKEND="reference"):
        wanted = (JOBS | HOST_JOBS)[name](np.asarray)
    if hasattr(wanted, "flat") and not isinstance(wanted, np.ndarray):
        assert found.flat() == pytest.approx(wanted.flat(), rel=1e-9, nan_ok=True)
    else:
        np.testing.assert_allclose(found, wanted, rtol=1e-9)
