"""Two folders of segmentation masks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ImageSequence

from fastmetrics import storage
from fastmetrics.files.images import IMAGE_SUFFIXES, in_parallel, list_files, opened

Mask = NDArray[Any]
VOID = 255


class MaskPair(NamedTuple):
    name: str
    target: Path
    pred: Path


def pair_masks(targets: Path, preds: Path, target_suffix: str, pred_suffix: str) -> list[MaskPair]:
    """Pair files by relative path and stem. A suffix picks the files that end in it, and is no part of the name."""
    sides = _by_name(targets, target_suffix), _by_name(preds, pred_suffix)
    for ours, theirs, folder in ((*sides, preds), (*sides[::-1], targets)):
        if alone := [path for name, path in ours.items() if name not in theirs]:
            more = f" (nor have {len(alone) - 1:,} more)" if len(alone) > 1 else ""
            raise ValueError(
                f"{alone[0]} has no partner in {folder}{more}; files pair by relative path and stem, "
                "after --target-suffix and --pred-suffix are taken off"
            )
    return [MaskPair(name, path, sides[1][name]) for name, path in sides[0].items()]


def _by_name(folder: Path, suffix: str) -> dict[str, Path]:
    if Path("name" + suffix).suffix.lower() in {*IMAGE_SUFFIXES, ".npy"}:
        suffix = suffix.rpartition(".")[0]
    found: dict[str, Path] = {}
    for path in list_files(folder, {*IMAGE_SUFFIXES, ".npy"}, "masks"):
        stem = path.relative_to(folder).with_suffix("").as_posix()
        if stem.endswith(suffix) and (other := found.setdefault(stem.removesuffix(suffix), path)) != path:
            raise ValueError(f"{other} and {path} have the same stem, so neither can be paired; keep one")
    if not found:
        raise ValueError(f"no mask in {folder} has a name that ends in {suffix!r}")
    return found


def read_mask(path: Path, *, lossy: bool = False) -> Mask:
    """The values of a grey image, the indices of a palette image, or an array. Pages of an image become axis 0."""
    if path.suffix.lower() == ".npy":
        return np.array(storage.read_array(path))
    with opened(path) as image:
        if image.format in {"JPEG", "MPO"} and not lossy:
            raise ValueError("JPEG changes pixel values, so it cannot hold labels; save masks as PNG")
        pages = [_page(page) for page in ImageSequence.Iterator(image)]
        return pages[0] if len(pages) == 1 else np.stack(pages)


def _page(image: Any) -> Mask:
    values = np.asarray(image.convert("L") if image.mode == "1" else image)
    if image.mode == "1":
        return values > 0
    if image.format == "GIF" and image.mode == "P":
        # GIF has no grey mode. Writers store grey as a palette of the levels in use, whose indices mean nothing.
        palette = np.reshape(image.getpalette(), (-1, 3))
        if (palette == palette[:, :1]).all():
            return np.asarray(image.convert("L"))
    if values.ndim == 2:
        return values
    colours = values[..., :3] if image.mode.startswith("RGB") else values[..., :1]
    alpha = values[..., colours.shape[2] :]
    if (
        image.mode not in {"RGB", "RGBA", "LA", "PA"}
        or (colours != colours[..., :1]).any()
        or (alpha != alpha[:1, :1]).any()
    ):
        raise ValueError(
            f"it is a colour image ({image.mode}), but labels are expected; save it as grey or with a palette"
        )
    return values[..., 0]


@dataclass(frozen=True)
class MaskReader:
    """Reads a pair as the keywords of a confusion ``update``, with an axis for the one image."""

    classes: int
    reduce_zero_label: bool
    threshold: float | None
    white_is_void: bool
    """Whether 255 in a two-class target is the ignored label, and not the foreground."""

    def __call__(self, pair: MaskPair) -> dict[str, Any]:
        target, pred = read_mask(pair.target), read_mask(pair.pred, lossy=self.threshold is not None)
        if self.reduce_zero_label:
            target = np.where((target == 0) | (target == VOID), np.uint8(VOID), target - np.uint8(1))
        elif not self.white_is_void:
            target = self._white_as_one(target)
        if self.threshold is not None:
            is_share = 0 < self.threshold < 1 and pred.dtype.kind == "u" and pair.pred.suffix.lower() != ".npy"
            scores = pred / np.iinfo(pred.dtype).max if is_share else pred
            return {"target": target[None], "scores": scores[None], "threshold": self.threshold}
        if pred.dtype.kind == "f" and (
            pred.ndim == target.ndim + 1 or (self.classes == 2 and (pred != pred.round()).any())
        ):
            return {"target": target[None], "scores": pred[None]}
        return {"target": target[None], "pred": self._white_as_one(pred)[None]}

    def _white_as_one(self, mask: Mask) -> Mask:
        if self.classes != 2 or mask.dtype.kind not in "uif" or (mask == 1).any():
            return mask
        white = (mask == VOID) | (mask == 65535 if mask.dtype.kind == "u" else False)
        return np.where(white, 1, mask)


def has_label_one(pairs: list[MaskPair], threads: int) -> bool:
    """Whether any target has a 1. One mask of 0 and 255 may be background and void; a whole set is a binary one."""
    return any(in_parallel(lambda pair: bool((read_mask(pair.target) == 1).any()), pairs, threads))
