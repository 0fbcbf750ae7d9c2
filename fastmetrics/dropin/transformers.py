"""``compute_metrics`` for transformers' ``Trainer``."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmetrics.core import arrays
from fastmetrics.core.errors import InputError, InputTypeError
from fastmetrics.core.extras import require
from fastmetrics.results.accumulators import BaseAccumulator
from fastmetrics.results.result import Result

__all__ = ["ComputeMetrics"]

IGNORED = -100
OF_LABELS = "confusion", "multilabel", "topk", "roc", "calibration", "classification", "segmentation"
OF_IMAGES = "confusion", "segmentation"


class ComputeMetrics:
    """An accumulator as ``Trainer(compute_metrics=...)``, with or without ``batch_eval_metrics``.

    It takes the logits of sequences, of tokens or of pixels, or labels from ``preprocess_logits_for_metrics``. The
    label -100 is ignored. Logits of pixels are first resized to their labels, bilinearly, as SegFormer's users do.

    Parameters
    ----------
    accumulator : Accumulator
        Of confusion, top-k, ROC, calibration, a classifier's report or segmentation. A blank copy of it is used.
    per_class : bool, default False
        Also give each class's values, under names such as ``"iou/road"``.
    threshold : float, optional
        For confusion, where a label has one score: it is predicted from this value on. For logits, pass 0.

    Attributes
    ----------
    result : Result
        Of the latest evaluation, for intervals and plots.

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> from fastmetrics.dropin.transformers import ComputeMetrics
    >>> tokens = SimpleNamespace(predictions=np.array([[[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]]]), label_ids=[[0, 1, -100]])
    >>> ComputeMetrics(fm.confusion.Accumulator(2))(tokens)["accuracy"]
    0.5
    """

    def __init__(self, accumulator: BaseAccumulator, per_class: bool = False, threshold: float | None = None) -> None:
        if not isinstance(accumulator, BaseAccumulator) or accumulator.settings["family"] not in OF_LABELS:
            raise InputTypeError(f"ComputeMetrics takes an accumulator of {', '.join(OF_LABELS)}, not {accumulator!r}")
        takes_void = accumulator.settings["family"] in OF_IMAGES and accumulator.settings.get("ignore_index") is None
        self._accumulator: Any = accumulator.blank_with(ignore_index=IGNORED) if takes_void else accumulator.blank()
        self._keywords: dict[str, Any] = {} if threshold is None else {"threshold": threshold}
        if accumulator.settings["family"] == "segmentation":
            self._keywords["batched"] = True
        self._per_class = per_class
        self.result: Result | None = None

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        """Add an ``EvalPrediction``. With `compute_result`, give the values of all so far, and start again."""
        accumulator, self._accumulator = self._accumulator, self._accumulator.blank()  # an error leaves no batches
        for output, labels in _batches(prediction.predictions, prediction.label_ids):
            for batch in _as_samples(output, labels, accumulator.settings):
                accumulator.update(**accumulator.by_name(*batch, **self._keywords))
        if not compute_result:
            self._accumulator = accumulator
            return {}
        self.result = result = accumulator.compute()
        return result.flat(self._per_class)


def _batches(outputs: Any, labels: Any) -> Iterator[tuple[Any, Any]]:
    """A model's further outputs follow its logits. Without ``eval_do_concat_batches``, there is a list of batches."""
    if isinstance(labels, tuple):
        raise InputError("several kinds of labels are not supported; name one in the Trainer's label_names")
    if isinstance(outputs, list) and isinstance(labels, list):
        for batch in zip(outputs, labels, strict=True):
            yield from _batches(*batch)
        return
    output = outputs[0] if isinstance(outputs, tuple) else outputs
    yield _on_host(output, "predictions"), _on_host(labels, "labels")


def _on_host(values: Any, name: str) -> Any:
    return arrays.to_host(arrays.numbers(values, name, host=True))


def _as_samples(output: Any, labels: Any, settings: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    has_classes = output.ndim == labels.ndim + 1
    if labels.ndim < 3:
        is_multilabel = labels.ndim == 2 and not has_classes and output.dtype.kind == "f"
        yield (output, labels) if is_multilabel else _without_ignored(output, labels)
        return
    for image in range(len(labels)):  # resized logits are large
        own, target = output[image : image + 1], labels[image : image + 1]
        own = _resized(own, target.shape[1:]) if has_classes else own
        if settings["family"] not in OF_IMAGES:
            yield _without_ignored(np.moveaxis(own, 1, -1) if has_classes else own, target)
        elif "classes" in settings:  # its ignored label is then a class's number, and no label
            yield own, target
        else:
            yield own, np.where(target == np.int64(IGNORED), np.int64(settings["ignore_index"]), target)


def _without_ignored(output: Any, labels: Any) -> tuple[Any, Any]:
    if output.shape[: labels.ndim] != labels.shape:
        raise InputError(f"predictions of shape {output.shape} do not go with labels of shape {labels.shape}")
    is_counted = labels != np.int64(IGNORED)
    return output[is_counted], labels[is_counted]


def _resized(logits: Any, size: tuple[int, ...]) -> Any:
    if logits.shape[2:] == size:
        return logits
    if len(size) != 2:
        raise InputError(f"only the logits of images are resized, and not {logits.shape} to {size}")
    torch = require("torch", "torch", "Resizing logits")
    values = torch.from_numpy(logits.astype(np.result_type(logits, np.float32)))
    return torch.nn.functional.interpolate(values, size, mode="bilinear", align_corners=False).numpy()
