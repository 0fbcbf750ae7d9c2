"""Weights, calibration and a classifier's whole report."""

from typing import Any

import numpy as np
from scipy.special import softmax

import fastmetrics as fm
from benchmarks.cases.classification import class_scores
from benchmarks.harness import Case, Job, Rival, one_read, scaled

COMPARED = "accuracy", "mean_f1", "accuracy@5", "auc"


def weighted_auc(scale: float) -> Job:
    rng = np.random.default_rng(0)
    target = rng.random(scaled(10**7, scale, 2000)) < 0.5
    scores, weights = rng.standard_normal(len(target), np.float32) + target, rng.random(len(target), np.float32)

    def ours(**how: Any) -> float:
        return fm.roc.from_scores(scores, target, sample_weight=weights, **how).auc

    def peers() -> list[Rival]:
        import scors

        return [Rival("scors", lambda: scors.roc_auc(target, scores, weights=weights), tolerance=1e-7)]

    return Job(
        ours, Rival("reference", lambda: ours(backend="reference"), tolerance=1e-11), one_read(scores, weights), peers
    )


def probabilities(scale: float) -> tuple[Any, Any]:
    scores, _ = class_scores(scaled(50_000, scale, 1000))
    scores = scores if scale else scores[:, :10]
    target = np.arange(len(scores)) % scores.shape[1]
    scores[np.arange(len(scores)), target] += 4
    return softmax(scores, axis=1), target


def whole_report(scale: float) -> Job:
    scores, target = probabilities(scale)
    classes = scores.shape[1]

    def ours() -> list[float]:
        flat = fm.classification.from_scores(scores, target).flat()
        return [flat[name] for name in COMPARED]

    def peers() -> list[Rival]:
        import torch
        from sklearn import metrics
        from torchmetrics import MetricCollection
        from torchmetrics import classification as theirs

        def by_scikit_learn() -> list[float]:
            pred = scores.argmax(axis=1)
            for of_labels in (metrics.confusion_matrix, metrics.matthews_corrcoef, metrics.cohen_kappa_score):
                of_labels(target, pred)
            for of_scores in (metrics.average_precision_score, metrics.brier_score_loss, metrics.log_loss):
                of_scores(target, scores)
            f1 = metrics.precision_recall_fscore_support(target, pred, zero_division=0)[2].mean()
            top = metrics.top_k_accuracy_score(target, scores, k=5)
            return [
                metrics.accuracy_score(target, pred),
                f1,
                top,
                metrics.roc_auc_score(target, scores, multi_class="ovr"),
            ]

        def by_torchmetrics() -> list[float]:
            kinds = {"mean_f1": "F1Score", "auc": "AUROC", "ap": "AveragePrecision", "ece": "CalibrationError"}
            kinds |= {"mcc": "MatthewsCorrCoef", "kappa": "CohenKappa", "matrix": "ConfusionMatrix"}
            each = {
                name: getattr(theirs, f"Multiclass{kind}")(classes, validate_args=False) for name, kind in kinds.items()
            }
            for name, k in (("accuracy", 1), ("accuracy@5", 5)):
                each[name] = theirs.MulticlassAccuracy(classes, k, "micro", validate_args=False)
            collection = MetricCollection(each, compute_groups=False)
            collection.update(torch.from_numpy(scores), torch.from_numpy(target))
            values = collection.compute()
            return [float(values[name]) for name in COMPARED]

        return [
            Rival("scikit-learn", by_scikit_learn, tolerance=1e-9),
            Rival("torchmetrics", by_torchmetrics, tolerance=1e-5),
        ]

    return Job(ours, None, one_read(scores), peers)


def calibration(scale: float) -> Job:
    scores, target = probabilities(scale)

    def ours(**how: Any) -> list[float]:
        return list(fm.calibration.from_scores(scores, target, **how).flat().values())

    return Job(ours, Rival("reference", lambda: ours(backend="reference"), tolerance=1e-12), one_read(scores))


def labels_alone(scale: float) -> Job:
    """The plain code is told the number of classes."""
    target, pred = np.random.default_rng(0).integers(0, 10, (2, scaled(10**7, scale, 1000)))
    peer = Rival("np.bincount", lambda: np.bincount(10 * target + pred, minlength=100))

    def ours() -> Any:
        return fm.classification.from_labels(target=target, pred=pred).confusion.matrix.ravel()

    return Job(ours, None, one_read(target, pred), lambda: [peer])


CASES = [
    Case("report-of-labels", "A report of 10,000,000 labels, without their number of classes", labels_alone),
    Case("roc-weighted", "Weighted AUC of 10,000,000 scores", weighted_auc, (("scors", 4),)),
    Case(
        "report",
        "A whole report with calibration, 50,000 x 1,000",
        whole_report,
        (("scikit-learn", 20), ("torchmetrics", 5)),
    ),
    Case("calibration", "Its calibration alone", calibration, within_floor=2),
]
