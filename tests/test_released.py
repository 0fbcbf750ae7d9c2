"""What each release saved from ``inputs.npz`` still opens, with the same values."""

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


LATER = FOLDER / "f41fbf0"
DEFAULTS = {
    "confusion": lambda: fm.confusion.Accumulator(5),
    "lanes": fm.lanes.Accumulator,
    "recsys": lambda: fm.recsys.Accumulator(k=2),
    "reid": fm.reid.Accumulator,
    "roc": fm.roc.Accumulator,
    "topk": fm.topk.Accumulator,
    "generative": lambda: fm.generative.Accumulator(k=2, kid_subsets=None),
    "fid": fm.fid.Accumulator,
}


def holds(found, saved):
    """Later releases add fields."""
    if isinstance(saved, dict):
        return all(holds(found[name], value) for name, value in saved.items())
    return found == saved or found == pytest.approx(saved, rel=1e-9)


@pytest.mark.parametrize("family", DEFAULTS)
def test_states_and_their_pickles_load_and_merge_under_the_defaults(family):
    loaded = DEFAULTS[family]()
    loaded.load_state_dict(pickle.loads((LATER / f"{family}_state.pickle").read_bytes()))
    unpickled = pickle.loads((LATER / f"{family}_accumulator.pickle").read_bytes())
    for each in (loaded, unpickled, DEFAULTS[family]().merge(unpickled), pickle.loads(pickle.dumps(loaded))):
        if family == "fid":
            np.testing.assert_allclose(each.compute().covariance, np.cov(FEATURES.T))
        else:
            assert holds(each.compute().to_dict(), json.loads((LATER / f"{family}.json").read_text()))


def test_results_with_a_pairing_check_and_test_new_ones():
    queries = pickle.loads((LATER / "reid_state.pickle").read_bytes())["is_query"]
    for family, result in {
        "recsys": MADE_TODAY["recsys"](),
        "topk": MADE_TODAY["topk"](),
        "lanes": MADE_TODAY["lanes"](),
        "confusion": MADE_TODAY["confusion"](),
        "reid": fm.reid.from_embeddings(FEATURES[queries], FEATURES[~queries], TARGET[queries], TARGET[~queries]),
    }.items():
        fm.assert_no_regression(LATER / f"{family}.json", result)
        assert fm.compare_models({"old": LATER / f"{family}.json", "new": result}, resamples=99).tested_metrics
    fm.assert_no_regression(LATER / "verification.json", fm.verification.all_pairs(FEATURES, TARGET, far=0.1))


def test_the_features_file():
    stored = np.load(LATER / "features.npz")["features"]
    np.testing.assert_array_equal(fm.generative.Features.load(LATER / "features.npz").rows, stored)


def test_an_old_state_keeps_its_own_rule():
    state = pickle.loads((LATER / "recsys_state.pickle").read_bytes())
    resumed = DEFAULTS["recsys"]()
    resumed.load_state_dict(state)
    resumed.update(np.zeros((1, 5)), [[0]])
    assert resumed.compute().per_user["mrr"][2][-1] == 1
    tied = DEFAULTS["recsys"]()
    tied.update(np.zeros((1, 5)), [[0]])
    for mix in (lambda: tied.merge(resumed), lambda: fm.recsys.Accumulator(k=2, ties="average").load_state_dict(state)):
        with pytest.raises(ValueError, match="ties is"):
            mix()
