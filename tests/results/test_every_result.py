"""Every result prints, shows as HTML, converts to pandas, saves and loads."""

import json
import pickle
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics.results.same_data import NamedResult
from fastmetrics.results.summary import summary_text
from tests.test_released import FOLDER

rng = np.random.default_rng(0)
SCORES, TARGET = rng.standard_normal((40, 3)), np.arange(40) % 3
PROBABILITIES = np.exp(SCORES) / np.exp(SCORES).sum(axis=1, keepdims=True)
NAMES = ["<script>alert(1)</script>", "a & b", "\x1b[31m$x$"]
LABELS = np.array(NAMES)[TARGET]
MASKS = rng.integers(0, 3, (2, 40, 4, 4))
RUN = {f"q{user}": {f"d{item}": float(score) for item, score in enumerate(row)} for user, row in enumerate(SCORES)}
QRELS = {f"q{user}": {f"d{item}": 1} for user, item in enumerate(TARGET)}
# Each has the index of its frame, and the name of the first of its 40 samples.
CASES = {
    "reid": (lambda: fm.reid.leave_one_out(SCORES, LABELS), [0], NAMES[0]),
    "reid with ties": (lambda: fm.reid.leave_one_out(SCORES > 0, TARGET, metric="dot"), [0], 0),
    "verification": (lambda: fm.verification.all_pairs(SCORES, TARGET, far=[1e-6, 0.1]), [1e-6, 0.1], None),
    "pairs": (lambda: fm.verification.from_scores(SCORES[:, 0], TARGET == 0, far=0.1, folds=2), [0.1], 0),
    "open set": (lambda: fm.verification.open_set(SCORES, np.eye(3), TARGET, [0, 1, 5], fpir=0.1), [0.1], None),
    "hash codes": (lambda: fm.reid.leave_one_out(SCORES > 0, SCORES < 0, metric="hamming", map_at=5), [0], 0),
    "negatives": (lambda: fm.recsys.from_scores(SCORES, TARGET, k=1, negatives=1), [1], 0),
    "measures": (lambda: fm.recsys.from_run(RUN, QRELS, k=2, measures=["bpref", "judged"]), [2], "q0"),
    "recsys": (lambda: fm.recsys.from_scores(SCORES, TARGET, k=[1, 2], auc=True), [1, 2], 0),
    "factors": (lambda: fm.recsys.from_embeddings(SCORES, np.eye(3), TARGET, k=2, beyond_accuracy=True), [2], 0),
    "run": (lambda: fm.recsys.from_run(RUN, QRELS, k=2), [2], "q0"),
    "confusion": (lambda: fm.confusion.from_scores(SCORES, LABELS, classes=NAMES), NAMES, 0),
    "masks": (lambda: fm.confusion.from_labels(target=MASKS[0], pred=MASKS[1], per_image=True), list("012"), 0),
    "segmentation": (
        lambda: fm.segmentation.from_masks(
            target=list(MASKS[0]),
            pred=list(MASKS[1]),
            classes={NAMES[0]: 1, NAMES[2]: 2},
            metrics=["surface", "objects"],
        ),
        NAMES[::2],
        0,
    ),
    "multilabel": (
        lambda: fm.confusion.from_scores(SCORES > 0, SCORES > 1, multilabel=True, per_image=True),
        list("012"),
        0,
    ),
    "topk": (lambda: fm.topk.from_scores(SCORES, LABELS, classes=NAMES, k=[1, 2]), [1, 2], 0),
    "roc": (lambda: fm.roc.from_scores(PROBABILITIES, LABELS, classes=NAMES), NAMES, 0),
    "binary roc": (lambda: fm.roc.from_scores(SCORES[:, 0], TARGET == 0), [0], 0),
    "classification": (lambda: fm.classification.from_scores(PROBABILITIES, LABELS, classes=NAMES, k=2), NAMES, 0),
    "calibration": (lambda: fm.calibration.from_scores(PROBABILITIES, TARGET, bins=3), [0, 1, 2], 0),
    "weighted": (
        lambda: fm.classification.from_scores(
            PROBABILITIES, TARGET.astype(str), classes=[*"012"], k=2, sample_weight=TARGET / 3
        ),
        list("012"),
        0,
    ),
    "slices": (
        lambda: fm.classification.from_table({"label": TARGET, "pred": TARGET % 2, "g": LABELS}, by="g"),
        list("012"),
        0,
    ),
    "labels alone": (lambda: fm.classification.from_labels(target=LABELS, pred=LABELS[::-1]), sorted(NAMES), 0),
    "lanes": (lambda: fm.lanes.from_scores(SCORES, TARGET, k=[1, 2]), [1, 2], 0),
    "rprecision": (lambda: fm.rprecision.from_embeddings(SCORES, SCORES + 1, candidates=9), [0], 0),
    "fid": (lambda: fm.fid.from_features(SCORES, SCORES + 1), [0], None),
    "generative": (lambda: fm.generative.from_features(SCORES, SCORES + 1), [0], None),
}
every_result = pytest.mark.parametrize("name", CASES)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@every_result
def test_html_shows_the_printed_cells_as_text(name):
    result = CASES[name][0]()
    text, page = str(result), Page(result._repr_html_())
    assert page.tags <= {"div", "table", "thead", "tbody", "tr", "th", "td", "p", "b"}
    assert " ".join(page.texts).split() == [word for word in text.split() if set(word) != {"-"} or len(word) == 1]
    assert text.isascii() and "\x1b" not in text and " values>" not in text


@every_result
def test_frames(name):
    make, rows, first_sample = CASES[name]
    result = make()
    assert result.to_frame().index.tolist() == rows
    if first_sample is None:
        with pytest.raises(fm.InputError, match="no interval, groups or paired test"):
            result.to_frame(per="sample")
        return
    samples = result.to_frame(per="sample")
    assert (len(samples), samples.index[0]) == (40, first_sample)
    for metric, values in result.per_sample().items():
        np.testing.assert_array_equal(samples[metric], values)


@every_result
def test_a_loaded_result_is_as_the_saved_one(name, tmp_path):
    result = CASES[name][0]()
    result.save(tmp_path / "result.json")
    for loaded in (fm.load_result(tmp_path / "result.json"), fm.load_result(result.to_dict())):
        assert (type(loaded), str(loaded), loaded.to_dict()) == (type(result), str(result), result.to_dict())
        np.testing.assert_equal(loaded.flat(per_class=True), result.flat(per_class=True))
        pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame())
        assert str(pickle.loads(pickle.dumps(loaded))) == str(result)
    if CASES[name][2] is not None:
        metric = next(iter(result.flat()))
        assert loaded.interval(metric, resamples=99) == pytest.approx(result.interval(metric, resamples=99))
    if CASES[name][2] is not None and "roc" not in name and name != "pairs":
        pd.testing.assert_frame_equal(loaded.to_frame(per="sample"), result.to_frame(per="sample"))


@every_result
def test_a_short_baseline_checks_as_the_result_does(name, tmp_path):
    result, path = CASES[name][0](), tmp_path / "baseline.json"
    path.write_text(summary_text(result, (), with_samples=False))
    assert path.stat().st_size < 4000
    assert fm.compare(path, result) == fm.compare(result, result)
    directions = [
        {each.name: each.higher_is_better for each in side.headlines(per_class=True)}
        for side in (NamedResult.read(path, "").result, result)
    ]
    assert directions[0] == directions[1]


@pytest.mark.parametrize("path", sorted(FOLDER.rglob("*.json")), ids=lambda path: path.relative_to(FOLDER).as_posix())
def test_the_results_of_every_release_load_whole(path):
    saved, loaded = json.loads(path.read_text()), fm.load_result(path)
    found = loaded.to_dict()
    found.get("pairing", {}).pop("unordered_digest", None)
    assert {name: found[name] for name in saved} == saved
    assert len(loaded.to_frame()) and "<table>" in loaded._repr_html_()


def test_a_saved_roc_result_says_that_it_has_no_curve():
    loaded = fm.load_result(CASES["binary roc"][0]().to_dict())
    for ask in (loaded.curve, loaded.best_f1, lambda: loaded.by(TARGET), lambda: loaded.to_frame(per="sample")):
        with pytest.raises(fm.InputError, match="does not have its scores"):
            ask()


def test_samples_keep_their_pandas_index():
    target = pd.Series(LABELS, pd.Index(range(100, 140), name="case"))
    frame = fm.classification.from_scores(pd.DataFrame(PROBABILITIES, target.index, NAMES), target).to_frame("sample")
    assert frame.index.equals(target.index) and frame["target"].tolist() == target.tolist()
    assert frame["pred"].tolist() == np.array(NAMES)[SCORES.argmax(axis=1)].tolist()


def test_comparisons_print_and_convert():
    models = {
        name: fm.topk.from_scores(SCORES + np.eye(3)[TARGET] * gain, TARGET, k=1) for gain, name in enumerate(NAMES)
    }
    comparison = fm.compare_models(models)
    assert "script" not in Page(comparison._repr_html_()).tags and NAMES[1] in str(comparison)
    row = comparison.to_frame().loc[NAMES[2], "accuracy@1"]
    assert (row["low"], row["high"]) == comparison.interval[NAMES[2]]["accuracy@1"]
    changes = fm.compare(models[NAMES[2]], models[NAMES[0]])
    assert "WORSE" in str(changes) and changes.to_frame()["worse"].tolist() == [True]


@pytest.mark.parametrize(
    "accumulator",
    [
        fm.reid.Accumulator(max_rank=9),
        fm.recsys.Accumulator(k=[1, 2], auc=True),
        fm.topk.Accumulator(),
        fm.lanes.Accumulator(),
        fm.roc.Accumulator(classes=[0, 1, 2]),
        fm.confusion.Accumulator(3),
        fm.calibration.Accumulator(),
    ],
    ids=lambda accumulator: accumulator.settings["family"],
)
def test_an_accumulator_knows_its_names_before_any_batch(accumulator):
    names = accumulator.headline_names(per_class=True)
    more = {"is_query": None} if accumulator.SIDE else {}
    accumulator.update(**accumulator.by_name(PROBABILITIES, TARGET, **more))
    assert list(accumulator.compute().flat(per_class=True)) == names


def test_a_file_of_several_results_is_not_called_damaged(tmp_path):
    good, bad = (fm.topk.from_scores(scores, TARGET, k=1) for scores in (np.eye(3)[TARGET], SCORES))
    for comparison in fm.compare_models({"good": good, "bad": bad}), fm.compare(good, bad):
        comparison.save(tmp_path / "comparison.json")
        with pytest.raises(fm.InputError, match="holds a comparison"):
            fm.load_result(tmp_path / "comparison.json")
    with pytest.raises(fm.InputError, match="a result for each of 2 sets"):
        fm.load_result({"first": good.to_dict(), "second": bad.to_dict()})
