"""The last check: it stops two sides with different codes, and never a model that is only bad."""

import numpy as np
import pytest
from scipy import ndimage

import fastmetrics as fm
from fastmetrics.io import codes, last_check
from tests.commands.conftest import save, write

MASKS = "confusion --target target --pred pred"


def write_columns(**columns):
    write("t.csv", " / ".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]))


def test_predictions_that_were_saved_without_reducing_their_labels(command):
    save("target/a.png", [[0, 1, 1, 2, 2, 3]])
    save("pred/a.png", [[1, 1, 1, 2, 2, 3]])
    line = f"{MASKS} --num-classes 7 --reduce-zero-label"
    assert command.fixed(line, "--pred-label-ids")["mean_iou"] == 1
    assert command.fixed(line, "--as-given")["mean_iou"] == 0


def test_masks_with_their_classes_in_another_order(command, rng):
    target = rng.integers(0, 3, (20, 20), np.uint8)
    save("target/a.png", target)
    save("pred/a.png", (target + 1) % 3)
    assert "'0 2', '1 0', '2 1'" in command.error(MASKS)
    write("map.txt", "0 2 / 1 0 / 2 1")
    assert command.json(f"{MASKS} --pred-label-map map.txt")["accuracy"] == 1


@pytest.mark.parametrize(
    ("target", "pred", "fix", "accuracy"),
    [
        ([0, 0, 0, 1, 1, 1], [1, 1, 1, -1, -1, 1], "--pred-labels=-1=1,1=0", 5 / 6),
        ([-1, -1, 1, 1], [0, 0, 1, 1], "--pred-labels 0=-1,1=1", 1),
        ([0, 0, 1, 1, 2, 2], [1, 1, 2, 2, 3, 3], "--pred-labels 1=0,2=1,3=2", 1),
        (["a", "b", "c"] * 20, ["b", "c", "a"] * 20, "--pred-labels a=c,b=a,c=b", 1),
    ],
)
def test_predicted_labels_in_another_code(command, target, pred, fix, accuracy):
    write_columns(y_true=target, y_pred=pred)
    assert command.fixed("classify t.csv", fix)["accuracy"] == pytest.approx(accuracy)
    assert command.fixed("classify t.csv", "--as-given")["accuracy"] <= 0.5


def test_scores_that_run_backwards(command, rng):
    target = np.arange(200) % 2
    scores = np.clip(0.8 - 0.6 * target + 0.1 * rng.standard_normal(200), 0, 1)
    write_columns(label=target, score=scores)
    assert command.fixed("roc t.csv", "--negate")["auc"] > 0.99
    assert command.fixed("roc t.csv", "--as-given")["auc"] == fm.roc.from_scores(scores, target).auc
    assert "--as-given" in command.error("classify t.csv")
    assert command.json("classify t.csv --negate")["accuracy"] > 0.99
    save("target/a.png", target[None].astype(np.uint8))
    save("maps/a.png", (scores[None] * 255).astype(np.uint8))
    assert command.fixed("roc --scores maps --target target", "--negate")["auc"] > 0.99


def test_columns_of_scores_in_another_order_or_backwards(command):
    target = np.arange(90) % 3
    np.savez(
        "losses.npz", scores=1 - np.eye(3)[target] + np.eye(3)[(target + 1 + np.arange(90) // 45) % 3], target=target
    )
    assert command.fixed("topk losses.npz", "--negate")["accuracy"]["1"] == 1
    np.savez("moved.npz", scores=np.eye(3)[(target + 1) % 3], target=target)
    assert all("in another order" in command.error(f"{name} moved.npz") for name in ("topk", "roc"))


def test_similarities_as_distances(command, rng):
    np.savez("d.npz", distances=np.eye(60) + rng.random((60, 60)) / 2, query_ids=range(60), gallery_ids=range(60))
    assert command.fixed("reid --distances d.npz", "--negate")["map"] == 1
    np.savez("d.npz", distances=rng.random((60, 60)), query_ids=range(60), gallery_ids=range(60))
    assert command.json("reid --distances d.npz")["map"] < 0.2


def bad_predictions(rng, target, classes):
    """Of a model that is untrained, stuck on few classes, weak, or somewhat worse than chance."""
    guesses = rng.choice(classes, len(target), p=rng.dirichlet(np.full(classes, rng.choice([0.1, 1, 10]))))
    follows = rng.random(len(target)) < rng.choice([0, 0, 0.2])
    return np.where(follows, (target + rng.integers(2)) % classes, guesses)


@pytest.mark.parametrize("samples", [12, 30, 200, 5000])
def test_bad_classifiers_pass(rng, samples):
    for _ in range(300):
        classes = rng.choice([2, 3, 5, 20])
        target = rng.choice(classes, samples, p=rng.dirichlet(np.full(classes, 2)))
        pred = bad_predictions(rng, target, classes)
        matrix = fm.confusion.from_labels(target=target, pred=pred, num_classes=classes).matrix
        assert last_check.of_labels(matrix, list(map(str, range(classes)))) is None
        assert last_check.of_class_scores(np.eye(classes)[pred] + rng.random((samples, classes)) / 2, target) is None
        is_positive = np.append([False, True], target[2:] == 0)
        scores = rng.standard_normal(samples) - rng.choice([0, 0.5]) * is_positive
        result = fm.roc.from_scores(scores, is_positive)
        assert last_check.of_binary_scores(result.auc, result.positives, result.negatives) is None


@pytest.mark.parametrize("images", [1, 3, 10])
def test_untrained_segmenters_pass_though_their_pixels_go_together(rng, images):
    for _ in range(100):
        classes = rng.choice([2, 3, 6])
        smooth = ndimage.gaussian_filter(rng.standard_normal((2, classes, images, 32, 32)), (0, 0, 0, 6, 6))
        target, pred = smooth.argmax(axis=1)
        matrix = fm.confusion.from_labels(target=target, pred=pred, num_classes=classes, one_hot=False).matrix
        assert codes.best_pairing(matrix, images) is None
        auc = fm.roc.from_scores(smooth[1, 0].ravel(), smooth[0, 0].ravel() > np.median(smooth[0, 0])).auc
        assert not codes.runs_backwards(auc, images * 512, images * 512, images)
