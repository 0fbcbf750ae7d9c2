"""Segmentation case by case, against worked cases, SciPy, MONAI, medpy and DeepMind's tool."""

import io
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import fastmetrics as fm

SEEDS = st.integers(0, 2**32 - 1)
ALL = "overlap", "surface", "objects"


def scored(target, pred, **keywords):
    return fm.segmentation.from_masks(target=[target], pred=[pred], **keywords)


def random_mask(rng, shape):
    """Noise, blobs, one voxel, a thin sheet, a corner, or everything."""
    kind = rng.integers(6)
    mask = rng.random(shape) < rng.choice([0.03, 0.5, 0.97]) if kind == 0 else np.full(shape, kind == 5)
    voxel = tuple(rng.integers(shape))
    if kind == 1:
        mask = ndimage.gaussian_filter(rng.normal(size=shape), 2) > 0
    elif kind == 3:
        mask[(slice(None),) * rng.integers(len(shape)) + (0,)] = True
    elif kind == 4:
        mask[tuple(slice(at, None) for at in voxel)] = True
    mask[voxel] = True
    return mask


def random_case(seed):
    rng = np.random.default_rng(seed)
    shape = [*rng.integers(2, 12, rng.integers(1, 3)), rng.choice([2, 9, 55, 64, 65, 130])]
    return random_mask(rng, shape), random_mask(rng, shape), tuple(rng.choice([0.3, 0.8, 1, 2.5], len(shape)))


def blobs(rng, shape=(12, 20, 22), classes=3):
    fields = ndimage.gaussian_filter(rng.normal(size=(2, classes + 1, *shape)), (0, 0, *[2] * len(shape)))
    return fields[0].argmax(axis=0), (fields[0] + 0.4 * fields[1]).argmax(axis=0)


@given(SEEDS, st.sampled_from("CF"))
def test_distances_are_those_of_scipys_transform(backend, seed, order):
    target, pred, spacing = random_case(seed)
    first, second = (mask & ~ndimage.binary_erosion(mask) for mask in (target, pred))
    there = ndimage.distance_transform_edt(~second, spacing)[first]
    back = ndimage.distance_transform_edt(~first, spacing)[second]
    both = np.append(there, back)
    how = {"spacing": spacing, "backend": backend, "tolerance": 1.7, "one_hot": False}
    result = scored(np.asarray(target, order=order), pred, **how)
    assert result.flat() == pytest.approx(
        {
            "dice": 2 * (target & pred).sum() / (target.sum() + pred.sum()),
            "iou": (target & pred).sum() / (target | pred).sum(),
            "hd": both.max(),
            "hd95": max(np.percentile(there, 95), np.percentile(back, 95)),
            "assd": both.mean(),
            "nsd": (both <= 1.7).mean(),
        },
        rel=1e-12,
    )
    assert scored(target, pred, pooling="pooled", percentile=70, **how).hd70 == pytest.approx(np.percentile(both, 70))


@pytest.mark.kernels
@given(SEEDS, st.sampled_from(["voxels", "elements"]), st.sampled_from(["u1", ">i2", "i8", "f4", "f8"]))
def test_the_kernels_equal_the_reference_to_the_bit(seed, surface, dtype):
    target, pred, spacing = random_case(seed)
    labels = np.random.default_rng(seed).integers(1, 4, target.shape[:-1])[..., None]
    sides = np.asarray(target * labels, dtype, "CF"[seed % 2]), (pred * labels).astype(np.uint8)
    how = {"spacing": spacing, "surface": surface, "metrics": ALL, "classes": {"a": 1, "b": [1, 2], "c": [0, 3]}}
    wanted = scored(*sides, backend="reference", **how).to_dict()
    assert scored(*sides, backend="cpu", threads=3, memory_limit=2**13, **how).to_dict() == wanted


@pytest.mark.kernels
@pytest.mark.parametrize("surface", ["voxels", "elements"])
def test_a_large_case_on_several_threads(rng, surface):
    sides = blobs(rng, (40, 90, 100), 1)
    how = {"spacing": (2, 0.7, 0.7), "surface": surface}
    assert scored(*sides, backend="cpu", threads=3, **how).flat() == scored(*sides, backend="reference", **how).flat()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@given(SEEDS)
def test_elements_equal_deepminds(seed):
    deepmind = pytest.importorskip("surface_distance")
    target, pred, spacing = random_case(seed)
    theirs = deepmind.compute_surface_distances(target, pred, spacing)
    result = scored(target, pred, spacing=spacing, surface="elements", percentile=94.37, tolerance=1.7, backend="cpu")
    assert result.hd == pytest.approx(deepmind.compute_robust_hausdorff(theirs, 100))
    assert result.flat()["hd94.37"] == pytest.approx(deepmind.compute_robust_hausdorff(theirs, 94.37))
    assert result.nsd == pytest.approx(deepmind.compute_surface_dice_at_tolerance(theirs, 1.7), rel=1e-12)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", [(12, 20, 22), (40, 50)])
def test_the_defaults_equal_monai_and_pooling_equals_medpy(rng, shape):
    monai, medpy, torch = map(pytest.importorskip, ("monai.metrics", "medpy.metric", "torch"))
    target, pred = blobs(rng, shape)
    spacing = (2.5, 0.8, 0.7)[: len(shape)]
    hot = [torch.from_numpy(np.moveaxis(np.eye(4)[side], -1, 0)[None]) for side in (pred, target)]
    ours = scored(target, pred, spacing=spacing, tolerance=[1, 2, 3], classes=[1, 2, 3]).per_case
    assert ours["hd95"] == pytest.approx(monai.compute_hausdorff_distance(*hot, percentile=95, spacing=spacing).numpy())
    assert ours["assd"] == pytest.approx(
        monai.compute_average_surface_distance(*hot, symmetric=True, spacing=spacing).numpy()
    )
    assert ours["nsd"] == pytest.approx(monai.compute_surface_dice(*hot, [1, 2, 3], spacing=spacing).numpy())
    pooled = scored(target, pred, spacing=spacing, pooling="pooled").per_class
    for name in ("hd", "hd95", "assd"):
        assert pooled[name] == pytest.approx(
            [getattr(medpy, name)(pred == at, target == at, spacing) for at in (1, 2, 3)]
        )


@given(SEEDS, st.sampled_from([0, 3]))
def test_objects_equal_a_loop_over_scipys_components(backend, seed, least):
    rng = np.random.default_rng(seed)
    target = rng.random(rng.integers(2, 14, rng.integers(2, 4))) < rng.choice([0.08, 0.3])
    target.flat[0] = True
    pred = target ^ (rng.random(target.shape) < 0.04)
    ids = [ndimage.label(side, np.ones((3,) * target.ndim))[0] for side in (target, pred)]
    ours, theirs = ([own for at in range(1, side.max() + 1) if (own := side == at).sum() >= least] for side in ids)
    ious = [iou for a in ours for b in theirs if (iou := (a & b).sum() / (a | b).sum()) > 0.5]
    wanted = {"matched": len(ious), "targets": len(ours), "predictions": len(theirs), "iou_sum": sum(ious)}
    how = {"metrics": "objects", "min_object_size": least, "backend": backend}
    for result in scored(target, pred, **how), scored(70_000 * ids[0], -ids[1], objects="ids", **how):
        assert {name: own.item() for name, own in result.objects.items()} == pytest.approx(wanted)
        if ious:
            assert result.pq == pytest.approx(result.sq * result.object_f1)


def test_objects_are_added_over_the_cases():
    target = [[[1, 0, 1, 0, 1, 1, 0]], [[1, 1, 1, 0, 0, 0, 0]]]
    pred = [[[0, 0, 0, 0, 1, 0, 0]], [[1, 1, 0, 0, 0, 0, 1]]]  # an IoU of exactly a half is no match
    result = fm.segmentation.from_masks(target=target, pred=pred, metrics="objects")
    wanted = {"object_precision": 1 / 3, "object_recall": 1 / 4, "object_f1": 2 / 7, "sq": 2 / 3, "pq": 4 / 21}
    assert result.flat() == pytest.approx(wanted)


def test_a_class_on_one_side_or_on_neither():
    some, none = np.pad([[1]], ((0, 2), (0, 1))), np.zeros((3, 2), int)
    cases = {"target": [some, some, none, none], "pred": [some, none, some, none], "spacing": (1, 2)}
    result = fm.segmentation.from_masks(**cases)
    np.testing.assert_equal(result.per_case["hd95"][:, 0], [0, 5, 5, np.nan])
    assert (result.dice, result.nsd, result.assd) == (1 / 3, 1 / 3, 10 / 3)
    assert (result.present, result.missed, result.spurious) == (2, 1, 1)
    assert fm.segmentation.from_masks(**cases, missing=373.13).hd == 2 * 373.13 / 3
    assert fm.segmentation.from_masks(**cases, missing="skip").flat() == result.flat() | {"hd": 0, "hd95": 0, "assd": 0}
    assert fm.segmentation.from_masks(**cases, empty_target="skip").flat()["hd"] == 2.5


def test_a_dead_model_is_the_worst(rng):
    target, _ = blobs(rng)
    result = scored(target, np.zeros_like(target), metrics=ALL)
    assert (result.dice, result.nsd, result.pq, result.object_precision) == (0, 0, 0, 0)
    assert result.hd95 == pytest.approx(math.hypot(*target.shape)) and result.missed.tolist() == [1, 1, 1]


def test_overlap_is_that_of_confusion(rng):
    target, pred = map(np.array, zip(*(blobs(rng, (20, 20), 5) for _ in range(6)), strict=True))
    target[:, :3] = pred[:, 5] = 255
    result = fm.segmentation.from_masks(target=list(target), pred=list(pred), ignore_index=255, metrics="overlap")
    wanted = fm.confusion.from_labels(target=target, pred=pred, ignore_index=255, num_classes=6, per_image=True)
    np.testing.assert_array_equal(result.per_class["dice"], wanted.case_dice[1:])
    assert result.confusion.flat() == wanted.flat() and result.classes == [1, 2, 3, 4, 5]


def test_an_ignored_voxel_is_outside_on_both_sides_and_a_region_is_a_union(rng):
    target, pred = blobs(rng)
    is_void = rng.random(target.shape) < 0.1
    result = scored(np.where(is_void, -1, target), pred, ignore_index=-1, classes={"both": [1, 3]}, metrics=ALL)
    assert result.flat() == scored(*(np.isin(side, [1, 3]) & ~is_void for side in (target, pred)), metrics=ALL).flat()


def test_an_axis_of_length_one_is_no_axis(rng):
    target, pred = blobs(rng, (20, 30))
    wanted = scored(target, pred, spacing=(2, 3)).flat()
    assert scored(target[..., None], pred[..., None], spacing=(2, 3, 9)).flat() == wanted
    assert scored(target[None], pred, spacing=(2, 3)).flat() == wanted


def test_input_on_a_gpu(place, rng):
    target, pred = blobs(rng)
    assert scored(place.put(target), place.put(pred), backend=place.backend).flat() == scored(target, pred).flat()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"target": np.ones((3, 3, 3))}, "must be a list"),
        ({"target": [np.ones((3, 3))] * 2}, "2 targets, 1 predictions"),
        ({"pred": [np.ones((3, 4))]}, "must be the same"),
        ({"pred": [np.full((3, 3), 0.7)]}, "whole numbers"),
        ({"pred": [np.full((3, 3), np.nan)]}, "whole numbers"),
        ({"target": [[1, 1]], "pred": [[1, 1]]}, "2-D or 3-D"),
        ({"target": [np.ones((0, 3))], "pred": [np.ones((0, 3))]}, "2-D or 3-D"),
        ({"target": [np.ones((1, 2**18))], "pred": [np.ones((1, 2**18))]}, "a side over"),
        ({"target": [np.eye(2)[np.eye(3, dtype=int)].T], "pred": [np.ones((2, 3, 3))]}, "one-hot"),
        ({"target": [np.zeros((3, 3))], "pred": [np.zeros((3, 3))]}, "nothing to score"),
        ({"target": [np.arange(4900).reshape(70, 70)], "pred": [np.zeros((70, 70))]}, "objects='ids'"),
        ({"target": [], "pred": []}, "no cases"),
        ({"spacing": (1, 0)}, "above 0"),
        ({"spacing": (1, np.nan)}, "above 0"),
        ({"spacing": (1, 1, 1)}, "each axis"),
        ({"spacing": [(1, 1), (1, 1)]}, "2 entries for 1 cases"),
        ({"tolerance": [1, 2]}, "order of the classes"),
        ({"tolerance": [1, 2], "classes": [1]}, "2 distances for 1 classes"),
        ({"tolerance": {2: 1}}, "no distance for the class '1'"),
        ({"tolerance": -1}, "0 or more"),
        ({"percentile": 0.95}, "from 1 to 100"),
        ({"missing": "zero"}, "'diagonal', 'skip'"),
        ({"metrics": "hd95"}, "must be one of"),
        ({"classes": [1, 1]}, "each once"),
        ({"classes": [1], "ignore_index": 1}, "is also the"),
        ({"classes": [1], "objects": "ids"}, "one class"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(fm.InputError, match=message):
        fm.segmentation.from_masks(**{"target": [np.ones((3, 3))], "pred": [np.ones((3, 3))]} | keywords)


def lesions(rng, cases=20):
    """A large lesion and four small ones. One model is loose on all; the other is exact on the large one alone."""
    target = np.zeros((cases, 60, 60), np.uint8)
    target[:, 2:40, 2:58] = 1
    large = target.copy()
    for case in target:
        for left in 5, 20, 35, 50:
            case[rng.integers(51, 53) : 56, left : left + 5] = 1
    return list(target), list(np.roll(target, 1, axis=2) & np.roll(target, 1, axis=1)), list(large)


def test_the_model_that_misses_lesions_loses(rng):
    target, loose, blind = lesions(rng)
    models = {"loose": loose, "blind": blind}
    results = {name: fm.segmentation.from_masks(target=target, pred=own, metrics=ALL) for name, own in models.items()}
    assert results["blind"].confusion.accuracy > results["loose"].confusion.accuracy
    comparison = fm.compare_models(results, metrics=["hd95", "hd95/1", "object_recall/1"], significant=True)
    assert comparison.drops == ["blind in hd95", "blind in hd95/1", "blind in object_recall/1"]
    assert "20 cases" in comparison.note
    low, high = results["blind"].interval("hd95/1")
    assert low <= results["blind"].hd95 <= high


def test_models_with_different_stray_labels_can_be_compared_and_other_data_cannot(rng):
    target, loose, blind = lesions(rng)
    blind[3][0, 0] = 7
    first, second = (fm.segmentation.from_masks(target=target, pred=own) for own in (loose, blind))
    assert fm.compare_models({"a": first, "b": second.to_dict()}).is_significant("b", "hd95")
    for other in {"target": target, "spacing": (1, 2)}, {"target": loose}:
        with pytest.raises(fm.InputError, match="different data"):
            fm.compare(first, fm.segmentation.from_masks(pred=loose, **other))


def test_an_accumulator_through_batches_merges_and_checkpoints(rng):
    torch = pytest.importorskip("torch")
    target, pred = map(np.array, zip(*(blobs(rng, (20, 20)) for _ in range(5)), strict=True))
    how = {"metrics": ALL, "classes": {"a": 1, "b": (2, 3)}, "tolerance": [1, 2]}
    first, second = fm.segmentation.Accumulator(**how), fm.segmentation.Accumulator(**how)
    names = first.headline_names(per_class=True)
    first.update(target=target[0], scores=np.moveaxis(np.eye(4)[pred[0]], -1, 0), spacing=(1, 2), name="v")
    with pytest.raises(fm.InputError):
        first.update(target=target[:2], pred=[pred[0], pred[1] + 0.5], batched=True)
    second.update(target=target, pred=pred, spacing=(1, 2), name=list("vwxyz"), batched=True, mask=np.arange(5) > 0)
    torch.save(first.merge(pickle.loads(pickle.dumps(second))).state_dict(), stream := io.BytesIO())
    second.load_state_dict(torch.load(io.BytesIO(stream.getvalue()), weights_only=True))
    wanted = fm.segmentation.from_masks(target=list(target), pred=list(pred), spacing=(1, 2), names="vwxyz", **how)
    assert second.compute().to_dict() == wanted.to_dict() and list(wanted.flat(per_class=True)) == names


def test_the_torchmetrics_wrapper_never_guesses_what_three_axes_are(rng):
    torch = pytest.importorskip("torch")
    from fastmetrics.dropin.torchmetrics import Metric

    target, pred = map(torch.from_numpy, blobs(rng))
    logits = torch.nn.functional.one_hot(pred).movedim(-1, 1).float()
    as_images, as_a_volume = fm.segmentation.from_masks(target=list(target), pred=list(pred)), scored(target, pred)
    for batch, keywords, wanted in [
        ((logits, target), {"batched": True}, as_images),
        ((logits, target[:, None]), {"indices": range(12)}, as_images),
        ((pred, target), {"spacing": (1, 1)}, as_images),
        ((pred, target), {"spacing": (1, 1, 1)}, as_a_volume),
        ((pred[None], target[None]), {}, as_a_volume),
    ]:
        metric = Metric(fm.segmentation.Accumulator(), value="assd")
        metric.update(*batch, **keywords)
        assert metric.compute() == wanted.assd
    with pytest.raises(fm.InputError, match="batched=True for images"):
        metric.update(pred, target)
