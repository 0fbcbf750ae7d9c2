"""What the first release saved from ``inputs.npz`` still opens, with the same values."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm

FOLDER = Path(__file__).with_name("fixtures") / "released"
INPUTS = dict(np.load(FOLDER / "inputs.npz"))
SCORES, TARGET, FEATURES = INPUTS["scores"], INPUTS["target"], INPUTS["features"]
MADE_TODAY = {
    "confusion": lambda: fm.confusion.from_scores(SCORES, TARGET),
    "lanes": lambda: fm.lanes.from_scores(SCORES, TARGET),
    "recsys": lambda: fm.recsys.from_scores(SCORES, TARGET, k=2),
    "fid": lambda: fm.fid.from_features(FEATURES, FEATURES + 0.5),
    "reid": lambda: fm.reid.leave_one_out(FEATURES, TARGET, max_rank=5),
    "roc": lambda: fm.roc.from_scores(SCORES, TARGET, softmax=False),
    "topk": lambda: fm.topk.from_scores(SCORES, TARGET),
}


def accumulator(family):
    return pickle.loads((FOLDER / f"{family}_accumulator.pickle").read_bytes())


@pytest.mark.parametrize("family", MADE_TODAY)
def test_results_compare_with_new_ones(family):
    changes = fm.compare(FOLDER / f"{family}.json", MADE_TODAY[family]())
    assert changes and all(change.new == pytest.approx(change.baseline, abs=1e-12) for change in changes)


@pytest.mark.parametrize("family", ["confusion", "lanes", "recsys", "roc", "topk"])
def test_accumulators_compute_merge_and_take_more_batches(family):
    stored, saved = accumulator(family), json.loads((FOLDER / f"{family}.json").read_text())
    found = stored.compute().to_dict()
    if family == "confusion":
        found["per_image"] = {name: found["per_image"][name] for name in saved["per_image"]}
    assert {name: found[name] for name in saved} == saved
    fresh = type(stored)(**{"confusion": {"num_classes": 5, "per_image": True}, "recsys": {"k": 2}}.get(family, {}))
    for each in (stored, fresh):
        each.update(scores=np.eye(5), **{"test" if family == "recsys" else "target": np.arange(5)})
    assert stored.merge(fresh).compute().settings == stored.compute().settings


def test_ties_that_were_never_recorded_are_unknown():
    assert accumulator("recsys").compute().tied is None


def test_an_accumulator_that_had_summed_a_block():
    stored = accumulator("fid_summed")
    stored.update(FEATURES)
    stats = stored.compute()
    assert (stats.count, stats.preset) == (44 * len(FEATURES), "mine")
    np.testing.assert_allclose(stats.covariance, np.cov(np.tile(FEATURES, (44, 1)).T))


def test_statistics_and_embeddings():
    for stats in (fm.fid.Stats.load(FOLDER / "fid_stats.npz"), accumulator("fid").compute()):
        np.testing.assert_allclose(stats.covariance, np.cov(FEATURES.T))
        assert fm.fid.from_stats(stats, stats).value == pytest.approx(0, abs=1e-9)
    path = FOLDER / "rprecision_embeddings.npz"
    embedded = fm.rprecision.Embedded.load(path)
    for name, array in np.load(path).items():
        np.testing.assert_array_equal(getattr(embedded, name), array)
