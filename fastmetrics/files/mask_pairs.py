"""What the values of a pair of masks mean."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fastmetrics.core import one_hot
from fastmetrics.files.masks import Mask, MaskPair, read_mask
from fastmetrics.files.palettes import Palette, PaletteRule

WHITE = 255
DEEP_WHITE = 65535


def void_label(classes: int, ignore_index: int | None) -> int:
    """Under ``--reduce-zero-label``: the stored label, besides 0, that is void. It must be none of the classes'."""
    usual = WHITE if classes < WHITE else DEEP_WHITE
    if ignore_index is not None and ignore_index <= classes:
        raise ValueError(
            f"with --reduce-zero-label, the stored labels 1 to {classes:,} are classes, and 0 and {usual} are void; "
            "leave --ignore-index out"
        )
    return usual if ignore_index is None else ignore_index


@dataclass
class MaskReader:
    """Reads a pair as the keywords of a confusion ``update``, with an axis for the one image."""

    first: MaskPair
    """The pair whose palette the others must agree with."""
    classes: int
    ignore_index: int | None
    reduce_zero_label: bool
    threshold: float | None
    palettes: PaletteRule
    is_one_hot: bool | None
    class_axis: int | None
    spellings: dict[str, Path] = field(default_factory=dict)
    """Of two classes: a target that has the label 1, under "one", and one that has white, under "white"."""

    def __call__(self, pair: MaskPair) -> dict[str, Any]:
        target = self._labels(pair.target)
        pred = self._labels(pair.pred, lossy=self.threshold is not None)
        try:
            return self._batch(pair, target, pred) | {"one_hot": False}
        except ValueError as error:
            raise ValueError(f"in {pair.target} and {pair.pred}: {error}") from error

    def require_one_meaning_of_white(self, spellings: Iterable[dict[str, Path]]) -> None:
        """After all the pairs, with the `spellings` of every process."""
        seen = {name: path for each in spellings for name, path in each.items()}
        if self.ignore_index == WHITE and seen.keys() == {"white"}:
            raise ValueError(
                f"with --ignore-index 255, white is void, and no target has any other foreground ({seen['white']} has "
                "0 and 255); if white is the foreground, leave --ignore-index out, "
                "and if it is void, add --exclude-class 1"
            )
        if self.ignore_index != WHITE and seen.keys() == {"one", "white"}:
            raise ValueError(
                f"{seen['one']} has the label 1 and {seen['white']} has 255; pass --ignore-index 255 if that is void, "
                "and otherwise save every target's foreground as one value"
            )

    def _labels(self, path: Path, *, lossy: bool = False) -> Mask:
        values, palette = read_mask(path, lossy=lossy, by_index=self.palettes == "index")
        if palette is None or self.palettes == "index":
            return values
        if self.palettes == "colour":
            return palette.translated(values, self._first_palette or palette)
        palette.require_like(self._first_palette or palette)
        return values

    @functools.cached_property
    def _first_palette(self) -> Palette | None:
        return read_mask(self.first.target)[1] or read_mask(self.first.pred, lossy=True)[1]

    def _batch(self, pair: MaskPair, target: Mask, pred: Mask) -> dict[str, Any]:
        axis = self.class_axis
        if self.is_one_hot:
            axis = self._class_axis(target.shape, None)
            target = one_hot.class_numbers(target, axis, "the target")
        elif self.is_one_hot is None and target.ndim > 2 and self.threshold is None:
            one_hot.refuse_unsaid(target, pred, self.classes, pred.dtype.kind == "f")
        if self.reduce_zero_label:
            target = self._reduced(target)
        elif self.classes == 2:
            target = self._binary_target(target, pair.target)
        if self.threshold is not None:
            is_share = 0 < self.threshold < 1 and pred.dtype.kind == "u" and pair.pred.suffix.lower() != ".npy"
            scores = pred / np.iinfo(pred.dtype).max if is_share else pred
            return {"target": target[None], "scores": scores[None], "threshold": self.threshold}
        if pred.ndim == target.ndim + 1 and (pred.dtype.kind == "f" or self.is_one_hot):
            axis = self._class_axis(pred.shape, target.shape) if axis is None else axis
            return {"target": target[None], "scores": np.moveaxis(pred, axis, 0)[None]}
        if pred.dtype.kind == "f" and self.classes == 2 and (pred != pred.round()).any():
            return {"target": target[None], "scores": pred[None]}
        if self.classes == 2 and not (pred == 1).any():
            pred = np.where(_is_white(pred), 1, pred)
        return {"target": target[None], "pred": pred[None]}

    def _class_axis(self, shape: tuple[int, ...], rest: tuple[int, ...] | None) -> int:
        """The first or the last, whichever leaves the `rest`, or else has the length of the classes."""
        if self.class_axis is not None:
            return self.class_axis
        ends = {0: shape[1:], len(shape) - 1: shape[:-1]}
        axes = [
            axis for axis, others in ends.items() if (shape[axis] == self.classes if rest is None else others == rest)
        ]
        if len(axes) > 1:
            raise ValueError(f"either end of the shape {shape} could hold the classes; pass --class-axis 0 or -1")
        return axes[0] if axes else 0

    def _reduced(self, target: Mask) -> Mask:
        void = self.ignore_index
        assert void is not None
        target = target if np.can_cast(np.min_scalar_type(void), target.dtype) else target.astype(np.int64)
        if (target == void + 1).any():  # it would drop to the void label, and vanish
            raise ValueError(f"target has the label {void + 1}, but the stored labels must be 0 to {self.classes}")
        return np.where((target == 0) | (target == void), void, target - 1)

    def _binary_target(self, target: Mask, path: Path) -> Mask:
        if target.dtype == bool and self.ignore_index != WHITE:
            return target
        has_one = bool((target == 1).any())
        if has_one:
            self.spellings.setdefault("one", path)
        white = _is_white(target) & (target != self.ignore_index)
        if self.ignore_index == WHITE and (target == WHITE).any():
            self.spellings.setdefault("white", path)
        if has_one or not white.any():
            return target
        self.spellings.setdefault("one" if self.ignore_index == WHITE else "white", path)
        return np.where(white, 1, target)


def _is_white(mask: Mask) -> Mask:
    return (mask == WHITE) | (mask == DEEP_WHITE) if mask.dtype.kind == "u" else mask == WHITE
