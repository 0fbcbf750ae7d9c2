"""Listed pairs, the equal error rate and open sets."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import interp1d
from scipy.optimize import brentq
from sklearn.metrics import roc_curve
from sklearn.model_selection import KFold

import fastmetrics as fm
from fastmetrics.verification import sides, thresholds
from tests import generators as gen

few = settings(max_examples=max(settings.default.max_examples // 6, 3))


def made_up(rng, count, levels=None, gap=1.5):
    same = rng.random(count) < 0.3
    same[:2] = True, False
    scores = rng.normal(size=count) + gap * same
    return (scores if levels is None else np.round(scores * levels)), same


def eer_of_voxceleb(scores, same):
    false, true, _ = roc_curve(same, scores, drop_intermediate=False)
    along = interp1d(false + true, false)  # this rises strictly, also where the curve is upright
    return float(along(brentq(lambda sums: sums - 1, 0, 2)))


def test_a_worked_list(backend):
    scores, same = [0.9, 0.8, 0.4, 0.5, 0.2, 0.1, 0.0], [1, 1, 1, 0, 0, 0, 0]
    result = fm.verification.from_scores(scores, same, far=[0.1, 0.25], backend=backend)
    assert (result.eer, result.tar[0.25], result.threshold[0.25]) == (0.25, 1, 0.2) and np.isnan(result.tar[0.1])
    assert (result.min_dcf(), result.min_dcf(0.5), result.min_dcf(0.5, c_fa=2)) == pytest.approx((1 / 3, 0.25, 1 / 3))


def test_a_dead_model_is_at_chance():
    result = fm.verification.from_scores(np.zeros(400), np.arange(400) % 2, folds=2, far=0.1)
    assert result.flat() == {"tar@0.1": 0, "eer": 0.5, "min_dcf@0.01": 1, "accuracy": 0.5}


@pytest.mark.kernels
@given(gen.rngs, st.integers(2, 3000), st.sampled_from([None, 1, 5]), st.sampled_from([-2, 0, 2, 9]))
def test_rates_equal_those_of_scikit_learns_curve(rng, count, levels, gap):
    scores, same = made_up(rng, count, levels, gap)
    scores = scores.astype(rng.choice(["float32", "float64"] if levels is None else ["int8", "int64", "float16"]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sides, "BLOCK", 16)
        result = fm.verification.from_scores(scores, same, far=0.125, p_target=[0.01, 0.6], backend="cpu")
    false, true, _ = roc_curve(same, scores, drop_intermediate=False)
    assert result.eer == pytest.approx(eer_of_voxceleb(scores, same)) == fm.roc.from_scores(scores, same).eer
    for prior, found in result.min_dcfs.items():
        assert found == pytest.approx((prior * (1 - true) + (1 - prior) * false).min() / min(prior, 1 - prior))
    assert result.impostors < 8 or result.tar[0.125] == pytest.approx(true[false <= 0.125].max())
    for false_rate, missed, level in zip(*result.det_curve(20), strict=True):
        assert (false_rate, missed) == pytest.approx(((scores[~same] > level).mean(), (scores[same] <= level).mean()))


def test_each_fold_has_the_best_threshold_of_the_others(rng):
    scores, same = made_up(rng, 603)
    result = fm.verification.from_scores(scores, same, folds=10)
    for fold, (others, own) in enumerate(KFold(10).split(scores)):
        rising = np.sort(scores[others])
        between = (rising[1:] + rising[:-1]) / 2
        best = between[((scores[others] > between[:, None]) == same[others]).sum(axis=1).argmax()]
        assert result.fold_accuracy[fold] == np.mean((scores[own] > best) == same[own])
    assert (result.accuracy, result.accuracy_std) == (result.fold_accuracy.mean(), result.fold_accuracy.std())


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "hamming"])
def test_a_list_of_all_pairs_gives_what_all_pairs_does(place, rng, metric):
    ids = np.arange(40) % 8
    rows = rng.normal(size=(8, 12))[ids] + rng.normal(size=(40, 12))
    rows = rows > 0 if metric == "hamming" else rows
    pairs = rng.permutation(list(itertools.combinations(range(40), 2)))
    same, names = np.equal(*ids[pairs].T), np.array([f"n{row}" for row in range(40)])
    options = {"metric": metric, "far": 0.1, "backend": place.backend}
    wanted = fm.verification.all_pairs(place.put(rows), ids, eer=True, **options)
    for result in (
        fm.verification.from_pairs(place.put(rows), pairs, same, memory_limit=20_000, **options),
        fm.verification.from_pairs(place.put(rows), names[pairs], same, ids=names, **options),
        fm.verification.from_pairs([place.put(rows[end]) for end in pairs.T], None, same, **options),
    ):
        assert (result.tar, result.eer) == (wanted.tar, wanted.eer)
        assert result.eer_threshold == pytest.approx(wanted.eer_threshold)


@pytest.mark.kernels
@few
@given(gen.rngs, st.sampled_from([0, 0.6, 5]), st.booleans(), st.sampled_from([3, 100]), st.sampled_from([0, 4.5]))
def test_eer_over_all_pairs_whatever_the_bands_catch(rng, gap, is_coarse, people, deviations):
    ids, cams = rng.integers(-1, people, 500), rng.integers(0, 3, 500)
    rows = gap * rng.normal(size=(people, 16))[ids] + rng.normal(size=(500, 16))
    rows = np.round(rows) if is_coarse else rows
    first, second = np.triu_indices(500, 1)
    same = ids[first] == ids[second]
    kept = (ids[first] >= 0) & (ids[second] >= 0) & ~(same & (cams[first] == cams[second]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thresholds, "DEVIATIONS", deviations)
        patch.setattr(thresholds, "LEAST_CELLS", 64)
        result = fm.verification.all_pairs(rows, ids, cams, metric="dot", eer=True, memory_limit=50_000, far=0.1)
    assert result.eer == pytest.approx(eer_of_voxceleb((rows @ rows.T)[first, second][kept], same[kept]))


def of_people(rng, noise=1.0):
    """Some people are harder than others, so their pairs fail together."""
    people = np.arange(1200) % 150
    rows = rng.normal(size=(150, 8))[people] + noise * rng.uniform(0.3, 1.2, (150, 1))[people] * rng.normal(
        size=(1200, 8)
    )
    first = rng.integers(0, 1200, 4000)
    pairs = np.c_[
        first,
        (first + np.where(np.arange(4000) % 2, 150 * rng.integers(1, 8, 4000), rng.integers(1, 150, 4000))) % 1200,
    ]
    return rows, pairs, np.equal(*people[pairs].T), people


def test_intervals_cover_the_value_of_all_people(rng):
    options = {"far": 0.05, "p_target": 0.2, "folds": 4}
    results = [
        fm.verification.from_pairs(rows, pairs, same, identities=people, **options)
        for rows, pairs, same, people in (of_people(rng) for _ in range(150))
    ]
    for name in results[0].flat():
        truth = np.mean([each.flat()[name] for each in results])
        low, high = np.transpose([each.interval(name) for each in results])
        assert np.mean((low <= truth) & (truth <= high)) >= 0.92
        assert np.mean(high - low) < 1.5 * 3.92 * np.std([each.flat()[name] for each in results])


def test_models_are_tested_over_identities_in_any_order_of_the_rows(rng):
    rows, pairs, same, people = of_people(rng)
    order = rng.permutation(len(rows))
    good = fm.verification.from_pairs(rows, pairs, same, identities=people)
    noisy = (rows + rng.normal(size=rows.shape))[order]
    bad = fm.verification.from_pairs(noisy, order.argsort()[pairs], same, identities=people[order])
    comparison = fm.compare_models({"good": good.to_dict(), "bad": bad})
    assert comparison.is_significant("bad", "eer") and "150 identities" in comparison.note
    assert good.by(np.arange(4000) // 2000)[1]["eer"] == fm.verification.from_pairs(rows, pairs[2000:], same[2000:]).eer
    with pytest.raises(fm.InputError, match="cannot compare"):
        fm.compare(good, fm.verification.all_pairs(rows, people))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fm.verification.from_pairs(np.eye(3), [[0, 1], [1, 3]], [1, 0]), "pair 1 names the row 3"),
        (lambda: fm.verification.from_pairs(np.eye(3), [[0, 1], [-1, 2]], [1, 0]), "names the row -1"),
        (lambda: fm.verification.from_pairs(np.eye(2), [[*"ab"], [*"ac"]], [1, 0], ids=[*"ab"]), "the name 'c'"),
        (lambda: fm.verification.from_pairs(np.eye(2), [[*"aa"], [*"aa"]], [1, 0], ids=[*"aa"]), "several embeddings"),
        (lambda: fm.verification.from_scores([1, 2, 3, 4], [1, 1, 0, 0], folds=2), "fold 1 has no impostor"),
        (lambda: fm.verification.from_scores([1, 2, 3], [1, 2, 0]), "must be booleans"),
        (lambda: fm.verification.from_scores([1, np.nan], [1, 0]), "NaN for pair 1"),
        (lambda: fm.verification.from_scores([1, 2], [1, 1]), "no impostor"),
        (lambda: fm.verification.from_embeddings(np.eye(3), np.eye(3) + 1, [1, 0, 1], [1, 0, 1]), "from_pairs"),
        (lambda: fm.verification.open_set(np.eye(2) + 1, np.eye(2), [1, 2], [1, 2]), "needs both kinds"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(fm.InputError, match=cause):
        call()


@few
@given(gen.rngs)
def test_an_open_set_equals_plain_code(place, rng):
    probes, gallery = rng.integers(-2, 3, (30, 3)), rng.integers(-2, 3, (20, 3))
    probe_ids, gallery_ids = np.arange(30) % 10 - 1, np.arange(20) % 6 - 1
    result = fm.verification.open_set(
        place.put(probes), place.put(gallery), probe_ids, gallery_ids, metric="dot", fpir=0.4, backend=place.backend
    )
    scores = (probes @ gallery.T)[:, gallery_ids >= 0]
    is_match = probe_ids[:, None] == gallery_ids[gallery_ids >= 0]
    best, is_known = scores.max(axis=1), is_match.any(axis=1)
    threshold = np.sort(best[~is_known])[-7]
    right = np.mean(is_match, axis=1, where=scores == best[:, None])[is_known]
    assert (result.threshold[0.4], result.known, result.unknown) == (threshold, 15, 15)
    assert (result.tpir[0.4], result.rank_1) == pytest.approx(
        (np.mean(right * (best[is_known] > threshold)), right.mean())
    )


@pytest.mark.kernels
def test_a_long_list_of_wide_rows_keeps_its_order(rng):
    rows, pairs = rng.normal(size=(2200, 512)), rng.integers(2200, size=(20_000, 2))
    result = fm.verification.from_pairs(rows, pairs, pairs[:, 0] % 2, metric="dot", backend="cpu")
    np.testing.assert_allclose(result.to_frame(per="sample")["score"], (rows @ rows.T)[tuple(pairs.T)], atol=1e-10)
