import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fastmetrics as fm
from tests import generators as gen

LABEL_TYPES = ["uint8", "int16", "int32", "int64", "uint64", "float32", "float16"]


def labels(target, pred, classes, backend, **options):
    return fm.confusion.from_labels(target=target, pred=pred, num_classes=classes, backend=backend, **options)


def test_overlapping_squares(backend):
    target, pred = np.zeros((2, 100, 100), np.float32)
    target[:50, :50] = pred[40:90, 40:90] = 1
    for result in (labels(target, pred, 2, backend), fm.confusion.from_scores(pred, target, backend=backend)):
        assert (result.matrix.tolist(), result.matrix.dtype, result.accuracy) == (
            [[5100, 2400], [2400, 100]],
            np.int64,
            0.52,
        )
        found = [getattr(result, name)[1] for name in ("precision", "recall", "dice", "specificity", "iou")]
        assert found == [0.04, 0.04, 0.04, 0.68, 1 / 49]


def test_precision_and_recall_are_not_swapped(backend):
    result = labels(np.repeat([True, False], [1400, 600]), np.repeat([1, 0, 1, 0], [700, 700, 300, 300]), 2, backend)
    assert (result.precision[1], result.recall[1]) == (0.7, 0.5)


def test_ignoring_pixels_is_not_excluding_classes(backend):
    pair = ([0, 0, 1, 1, 2, 2], [1, 2, 1, 0, 2, 2])
    result = labels(*pair, 3, backend, ignore_index=0)
    assert [result.mean_recall, result.mean_precision, result.mean_dice, result.mean_iou] == pytest.approx(
        [3 / 4, 1, 5 / 6, 3 / 4]
    )
    assert labels(*pair, 3, backend, exclude_classes=[0]).mean_iou == 1 / 2


@pytest.mark.parametrize("classes", [2, 3])
def test_pooled_and_per_image_means(backend, classes):
    result = labels([[1, 1, 1, 1], [0, 0, 0, 1]], [[1, 1, 1, 1], [0, 0, 0, 0]], classes, backend, per_image=True)
    assert (result.mean_iou, result.per_image["mean_iou"].mean()) == (0.775, 0.6875)


def test_dice_of_empty_and_missed_classes(backend):
    result = labels([[1, 1], [0, 0], [0, 0]], [[1, 0], [0, 0], [1, 0]], 2, backend, per_image=True)
    np.testing.assert_array_equal(result.per_image["dice"][:, 1], [2 / 3, np.nan, 0])
    assert result.dice[1] == 1 / 2


def test_counts_pass_float32s_last_integer(backend):
    ones = np.ones(2**24 + 1, np.uint8)
    assert labels(ones, ones, 2, backend).matrix[1, 1] == 16_777_217


@pytest.mark.parametrize(
    ("target", "pred", "message"),
    [
        ([0, 1, 1], [3, 1, 1], r"pred has the label 3 at \[0\], outside 0..2"),
        ([[0, 1], [255, 1]], [[0, 1], [1, 1]], r"target has the label 255 at \[1, 0\]"),
        ([0, -2], [0, 0], "target has the label -2"),
        (np.array([2**64 - 1], np.uint64), [0], "target has the label 18446744073709551615"),
        ([0, 1], [0, 2**32], "pred has the label 4294967296"),
        ([0, 1], [0, 1e30], "pred has the label 1e"),
        ([0, 1.5], [0, 1], "target has 1.5"),
        ([0, 1], [0, np.nan], "pred has nan"),
        ([0, 1], [[0, 1]], r"\(2,\) and pred has \(1, 2\)"),
        ([], [], "nothing to score"),
        ([-1], [0], "nothing to score"),
    ],
)
def test_bad_labels(backend, target, pred, message):
    with pytest.raises(ValueError, match=message):
        labels(target, pred, 3, backend, ignore_index=-1)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ([0.2, 1.5], {}, "outside 0..1.*threshold=0 for logits"),
        ([0.2, np.nan], {"threshold": 0}, r"NaN at \[1\]"),
        ([[0, 1], [np.nan, 0]], {}, r"NaN at \[1\]"),
        ([[0] * 40, [0] * 39 + [np.nan]], {}, r"NaN at \[1\]"),
        ([[0, 1], [1, 0]], {"threshold": 0.5}, "a threshold is for binary scores"),
        ([[0, 1], [1, 0]], {"num_classes": 3}, "mean 2 classes, but num_classes is 3"),
        ([[0, 1]] * 3, {}, r"\(3, 2\) and target has \(2,\)"),
    ],
)
def test_bad_scores(backend, scores, options, message):
    with pytest.raises(ValueError, match=message):
        fm.confusion.from_scores(scores, [0, 1], **options, backend=backend)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_a_score_equal_to_the_threshold_is_negative(backend, dtype):
    scores = gen.typed([0.3 + 2**-10 * (dtype == "bfloat16"), 0.31, -4], dtype)
    assert fm.confusion.from_scores(scores, [0, 1, 0], threshold=0.3, backend=backend).accuracy == 1


def test_a_class_axis_of_one_is_binary(backend):
    scores, target = np.reshape([0.1, 0.9, 0.8, 0.2], (1, 1, 2, 2)), [[[0, 1], [1, 0]]]
    assert fm.confusion.from_scores(scores, target, backend=backend).matrix.tolist() == [[2, 0], [0, 2]]


def test_true_is_one_whatever_its_byte():
    assert labels(np.array([0, 255], np.uint8).view(bool), [0, 1], 2, "cpu").accuracy == 1


def test_many_classes_need_no_scratch_of_their_square():
    with pytest.raises(ValueError, match="num_classes must be at most 32,768"):
        fm.confusion.Accumulator(10**6)
    accumulator, some = fm.confusion.Accumulator(21_841, threads=8), np.arange(0, 21_841, 100)
    accumulator.update(target=some, pred=some)
    tracemalloc.start()
    accumulator.update(target=some, pred=some[::-1].copy())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


def runs_of_labels(rng, shape, classes):
    count = int(np.prod(shape))
    return np.repeat(rng.integers(0, classes, count), rng.integers(1, rng.choice([2, 5, 200]), count))[:count].reshape(
        shape
    )


@given(gen.rngs, st.sampled_from([2, 19, 40, 120]), st.sampled_from(LABEL_TYPES), gen.layouts, gen.executions)
def test_labels_equal_the_reference(fast, rng, classes, dtype, layout, execution):
    shape = (rng.integers(1, 4), rng.choice([1, 7, 64]), rng.choice([1, 33, 65]))
    target, pred = runs_of_labels(rng, shape, classes + 1), runs_of_labels(rng, shape, classes)
    target.flat[0] = 0
    target[target == classes] = pred[target == classes] = 255
    options = {"ignore_index": 255, "per_image": rng.random() < 0.5}
    sides = gen.laid_out(target.astype(dtype), layout), pred.astype(rng.choice([dtype, "int64"]))
    ours = labels(*map(fast.put, sides), classes, fast.backend, **options, **execution)
    assert ours.to_dict() == labels(target, pred, classes, "reference", **options).to_dict()


@given(gen.rngs, st.sampled_from([1, 2, 19, 33, 120]), st.integers(0, 3), gen.number_types, gen.layouts, gen.executions)
def test_scores_equal_numpys_argmax_or_comparison(fast, rng, classes, axis, dtype, layout, execution):
    target = runs_of_labels(rng, (rng.integers(1, 3), rng.choice([1, 5, 40]), rng.choice([1, 3, 53])), max(classes, 2))
    scores = gen.typed(rng.integers(-3, 4, np.insert(target.shape, axis, classes)), dtype)
    pred = np.asarray(scores).argmax(axis) if classes > 1 else np.asarray(scores).squeeze(axis) > 0
    options = {"class_axis": axis, "threshold": None if classes > 1 else 0, "per_image": True, **execution}
    ours = fm.confusion.from_scores(
        fast.put(gen.laid_out(scores, layout)), fast.put(target), **options, backend=fast.backend
    )
    theirs = labels(target, pred, max(classes, 2), "reference", per_image=True)
    np.testing.assert_array_equal(ours.matrix, theirs.matrix)
    np.testing.assert_array_equal(ours.per_image["tp"], theirs.per_image["tp"])


@pytest.mark.kernels
@pytest.mark.parametrize("classes", [19, 150, 700])
def test_threads_that_share_an_image(rng, classes):
    target, pred = (runs_of_labels(rng, (3, 40, 1001), classes).repeat(20, axis=1) for _ in range(2))
    ours, theirs = (
        labels(target, pred, classes, backend, per_image=True, threads=3) for backend in ("cpu", "reference")
    )
    np.testing.assert_array_equal(ours.matrix, theirs.matrix)
    np.testing.assert_array_equal(ours.per_image["iou"], theirs.per_image["iou"])


@given(gen.rngs, st.integers(1, 6))
def test_any_batching_equals_scikit_learn(rng, batches):
    target, pred, accumulator = rng.integers(0, 5, 200), rng.integers(0, 5, 200), fm.confusion.Accumulator(5)
    for part in np.split(np.arange(200), np.sort(rng.integers(0, 200, batches))):
        accumulator.update(target=target[part], pred=pred[part])
    result = accumulator.compute()
    np.testing.assert_array_equal(result.matrix, metrics.confusion_matrix(target, pred))
    means = [result.mean_precision, result.mean_recall, result.mean_dice]
    assert means == pytest.approx(metrics.precision_recall_fscore_support(target, pred, average="macro")[:3])
    assert result.iou == pytest.approx(metrics.jaccard_score(target, pred, average=None))
    assert result.weighted_iou == pytest.approx(metrics.jaccard_score(target, pred, average="weighted"))
    assert result.tn.tolist() == metrics.multilabel_confusion_matrix(target, pred)[:, 0, 0].tolist()


@pytest.mark.parametrize("classes", [3, 600])
@pytest.mark.parametrize("count", [900, 9000])
def test_refusals_results_and_copies_leave_an_accumulator_alone(place, classes, count):
    accumulator, good = (
        fm.confusion.Accumulator(classes, backend=place.backend, memory_limit=2**12),
        place.put(np.arange(count) % 3),
    )
    accumulator.update(target=good, pred=good)
    earlier, copy = accumulator.compute(), pickle.loads(pickle.dumps(accumulator))
    with pytest.raises(ValueError, match="label 999"):
        accumulator.update(target=good, pred=place.put(np.append(np.zeros(count - 1), 999)))
    accumulator.update(target=good, pred=good, mask=np.arange(count) < 3)
    assert [
        result.matrix.sum()
        for result in (earlier, accumulator.compute(), accumulator.merge(copy).compute(), copy.compute())
    ] == [count, count + 3, 2 * count + 3, count]
    accumulator.reset()
    with pytest.raises(ValueError, match="nothing to score"):
        accumulator.compute()


def test_unlike_accumulators_do_not_merge():
    with pytest.raises(ValueError, match="num_classes is 2 in one and 3 in the other"):
        fm.confusion.Accumulator(2).merge(fm.confusion.Accumulator(3))
    with pytest.raises(TypeError, match="cannot merge"):
        fm.confusion.Accumulator(2).merge(fm.roc.Accumulator())


@pytest.mark.parametrize("axis", [1, 0])
def test_a_one_hot_target_is_no_binary_mask(place, axis):
    target, pred = (place.put(np.moveaxis(np.eye(3)[side], 1, axis)) for side in ([0, 0, 0, 0, 1, 2], [0] * 6))
    how = {"backend": place.backend}
    for evaluate in (
        lambda **said: fm.confusion.from_labels(target=target, pred=pred, num_classes=3, **said, **how),
        lambda **said: fm.confusion.from_scores(pred, target, **said, **how),
    ):
        with pytest.raises(ValueError, match=f"one_hot=True, class_axis={axis}.*one_hot=False"):
            evaluate()
        assert evaluate(one_hot=True, class_axis=axis).mean_iou == pytest.approx(2 / 9)
        assert evaluate(one_hot=False).mean_iou == pytest.approx(0.6071, abs=1e-4)
    assert fm.confusion.from_scores(pred, target, threshold=0.5, **how).mean_iou == pytest.approx(0.6071, abs=1e-4)


def test_one_hot_volumes_with_logits(rng):
    target, logits = rng.integers(0, 4, (2, 5, 6)), rng.standard_normal((2, 5, 6, 4))
    with pytest.raises(ValueError, match="one_hot=True, class_axis=3"):
        fm.confusion.from_scores(logits, np.eye(4)[target])
    with pytest.raises(ValueError, match="class_axis=-1"):
        fm.confusion.from_scores(logits, target)
    wanted = fm.confusion.from_labels(target=target, pred=logits.argmax(-1), num_classes=4).to_dict()
    assert fm.confusion.from_scores(logits, np.eye(4)[target], one_hot=True, class_axis=3).to_dict() == wanted
    assert fm.confusion.from_scores(logits, target, class_axis=-1).to_dict() == wanted


def test_a_class_that_is_never_predicted_has_no_precision_but_counts_as_zero(backend):
    result = labels(np.repeat([0, 1, 2], [90, 5, 5]), np.zeros(100), 4, backend)
    np.testing.assert_array_equal(result.precision, [0.9, np.nan, np.nan, np.nan])
    assert result.mean_precision == pytest.approx(0.3)


@pytest.mark.parametrize("ignore_index", [None, 1, -100])
def test_small_batches_count_as_one_large_one(rng, ignore_index):
    """Some wait to be counted together. The caller reuses its arrays, and looks at the accumulator in between."""
    target, pred = rng.integers(0, 5, (2, 300, 256))
    target[::7, 0] = 0 if ignore_index is None else ignore_index
    accumulators = [fm.confusion.Accumulator(5, ignore_index) for _ in range(2)]
    reused = np.empty((2, 256), np.int64)
    for step in range(300):
        accumulator = accumulators[step >= 250]
        reused[:] = target[step], pred[step]
        accumulator.update(target=reused[0], pred=reused[1].astype(np.int32) if step % 150 == 149 else reused[1])
        if step == 3:
            assert accumulator.matrix.sum() == (target[:4] != ignore_index).sum()
        if step == 9:
            accumulators[0] = pickle.loads(pickle.dumps(accumulator))
    whole = fm.confusion.from_labels(target=target.ravel(), pred=pred.ravel(), num_classes=5, ignore_index=ignore_index)
    assert accumulators[0].merge(accumulators[1]).compute().to_dict() == whole.to_dict()


@pytest.mark.parametrize(("target", "pred"), [([0, 5], [0, 1]), ([0, 1], [-1, 1]), ([0, 1], [1])])
def test_a_bad_small_batch_is_refused_by_its_own_update(target, pred):
    accumulator = fm.confusion.Accumulator(5)
    for _ in range(2):
        accumulator.update(target=np.array([1, 2]), pred=np.array([1, 3]))
    with pytest.raises(ValueError, match=r"target|pred"):
        accumulator.update(target=np.array(target), pred=np.array(pred))
    assert accumulator.compute().matrix.sum() == 4
