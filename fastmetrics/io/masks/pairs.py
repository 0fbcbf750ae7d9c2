"""What the values of a pair of masks mean."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastmetrics.core import one_hot
from fastmetrics.core.errors import Fix, InputError, located
from fastmetrics.io.masks import colours, volumes
from fastmetrics.io.masks.decoding import Mask, palette_of, read_mask, rounded_within
from fastmetrics.io.masks.folders import MaskPair, NormalImage
from fastmetrics.io.masks.lookups import Coding, Lookup
from fastmetrics.io.masks.options import PaletteRule
from fastmetrics.io.masks.palettes import Palette

WHITE = 255
DEEP_WHITE = 65535
TARGET_THRESHOLD_FIXES = (
    Fix("for black and white with noise", target_threshold=0.5),
    Fix("if every label except 0 is foreground", target_threshold=0),
)


class MaskSide(NamedTuple):
    values: Mask
    waiting: Lookup | None = None
    """The label map that is still to be applied."""
    is_plain: bool = True
    """Whether neither a map nor a list of colours says what its values mean."""


class Brightest(NamedTuple):
    """The largest value of an image whose threshold is a share of white."""

    keyword: str
    """That of the threshold."""
    white: int
    value: int


class ReadPair(NamedTuple):
    batch: dict[str, Any]
    """The keywords of a confusion ``update``, with an axis for the one image."""
    maps: tuple[Lookup | None, Lookup | None]
    """Those that are left for the counts."""
    valid: Mask | None

    def within_view(self) -> "ReadPair":
        """With only the valid pixels, in one row."""
        if self.valid is None:
            return self
        shape = self.valid.shape
        fits = {name: each for name, each in self.batch.items() if getattr(each, "shape", ())[-len(shape) :] == shape}
        return ReadPair(self.batch | {name: each[..., self.valid] for name, each in fits.items()}, self.maps, None)


@dataclass
class MaskReader:
    first: MaskPair
    """The pair whose palette the others must agree with."""
    classes: int
    """0 if they are the labels that occur."""
    ignore_index: int | None
    threshold: float | None = None
    target_threshold: float | None = None
    as_stored: bool = False
    """Whether the affines of volumes are ignored."""
    palettes: PaletteRule = "auto"
    is_one_hot: bool | None = None
    class_axis: int | None = None
    target_coding: Coding = field(default_factory=Coding)
    pred_coding: Coding = field(default_factory=Coding)
    spellings: dict[str, Path] = field(default_factory=dict)
    """Of two classes: a target that has the label 1, under "one", and one that has white, under "white"."""
    brightest: set[Brightest] = field(default_factory=set)

    def __call__(self, pair: MaskPair) -> ReadPair:
        return self.read(pair, may_defer_maps=True).within_view()

    def read(self, pair: MaskPair, *, may_defer_maps: bool = False) -> ReadPair:
        if len({volumes.is_volume(path) for path in pair[1:] if isinstance(path, Path)}) > 1:
            raise InputError(
                f"only some of the files for {pair.target} are NIfTI volumes, so their orientations cannot be matched; "
                "save all as NIfTI"
            )
        pred = self._side(pair.pred, pair, self.pred_coding, "threshold")
        target = self._target(pair, pred.values)
        pred = pred._replace(values=_without_spare_axes(pred.values, target.values.shape))
        are_bytes = target.values.dtype == pred.values.dtype == np.uint8 and target.values.shape == pred.values.shape
        if not (may_defer_maps and are_bytes and self.threshold is None and not self.is_one_hot):
            target = self._mapped(target, pair.target)
            pred = (
                pred._replace(waiting=None) if pred.values.ndim > target.values.ndim else self._mapped(pred, pair.pred)
            )
        with located(f"{pair.target} and {pair.pred}"):
            batch = self._batch(pair, target, pred) | {"one_hot": False}
        return ReadPair(batch, (target.waiting, pred.waiting), self._valid(pair, batch))

    def require_one_meaning_of_white(self, spellings: Iterable[dict[str, Path]]) -> None:
        """After all the pairs, with the `spellings` of every process."""
        seen = {name: path for each in spellings for name, path in each.items()}
        if self.ignore_index == WHITE and seen.keys() == {"white"}:
            raise InputError(
                f"`ignore_index` is 255, so white is void, and no target has any other foreground ({seen['white']} has "
                "0 and 255). If white is the foreground, leave `ignore_index` out",
                Fix("if white is void", exclude_classes=[1]),
            )
        if self.ignore_index != WHITE and seen.keys() == {"one", "white"}:
            raise InputError(
                f"{seen['one']} has the label 1 and {seen['white']} has 255. If both are foreground, save every "
                "target's foreground as one value",
                Fix("if 255 is void", ignore_index=WHITE),
            )

    def _target(self, pair: MaskPair, pred: Mask) -> MaskSide:
        if isinstance(pair, NormalImage):
            if pred.squeeze().ndim > 2 and self.threshold is None and pred.dtype.kind == "f":
                raise InputError(f"{pair.pred} has no mask to show which of its axes holds the classes; save labels")
            return MaskSide(np.zeros(pred.shape, np.uint8), None, False)
        side = self._side(pair.target, pair, self.target_coding, "target_threshold")
        if self.target_threshold is None:
            return side._replace(values=rounded_within(side.values, 0))
        levels = self._levels(side.values, pair.target, self.target_threshold, "target_threshold")
        if levels.dtype.kind == "f" and np.isnan(levels).any():
            raise InputError(f"{pair.target} has NaN")
        labels = (levels > self.target_threshold).view(np.uint8)
        if self.ignore_index is not None:
            labels = np.where(side.values == self.ignore_index, side.values, labels)
        return MaskSide(labels, None, False)

    def _levels(self, values: Mask, path: Path, threshold: float, keyword: str) -> Mask:
        """For an image, a threshold between 0 and 1 is a share of white."""
        if (
            not 0 < threshold < 1
            or values.dtype.kind != "u"
            or path.suffix.lower() == ".npy"
            or volumes.is_volume(path)
        ):
            return values
        white = np.iinfo(values.dtype).max
        self.brightest.add(Brightest(keyword, white, int(values.max(initial=0))))
        return values / white

    def _side(self, path: Path, pair: MaskPair, coding: Coding, keyword: str) -> MaskSide:
        """`keyword` is that of this side's threshold."""
        as_levels = getattr(self, keyword) is not None
        coding = Coding() if as_levels else coding
        if volumes.is_volume(path):
            values = volumes.read_volume(path, pair.target, as_stored=self.as_stored, has_labels=not as_levels)
            return MaskSide(values, coding.labels, coding.labels is None)
        by_index = self.palettes == "index" or coding.colours is not None
        mask = read_mask(
            path,
            as_levels=as_levels,
            by_index=by_index,
            takes_colours=coding.colours is not None,
            jpeg_fixes=[Fix("if they are black and white", **{keyword: 0.5})],
        )
        if (classes := colours.classes_by_colour(path, mask, coding, self.palettes, self.ignore_index)) is not None:
            return MaskSide(classes, None, False)
        values = mask.values.astype(np.uint8) if mask.has_colours else mask.values  # the red of a grey picture
        if mask.palette is not None and not by_index:
            if self.palettes == "colour":
                values = mask.palette.translated(values, self._first_palette or mask.palette)
            else:
                mask.palette.require_like(self._first_palette or mask.palette)
        return MaskSide(values, coding.labels, coding.labels is None)

    def _mapped(self, side: MaskSide, path: Path) -> MaskSide:
        if side.waiting is None:
            return side
        return MaskSide(side.waiting.applied(side.values, self.ignore_index, str(path)), None, False)

    def _valid(self, pair: MaskPair, batch: dict[str, Any]) -> Mask | None:
        if pair.valid is None:
            return None
        if volumes.is_volume(pair.valid):
            values = volumes.read_volume(pair.valid, pair.target, as_stored=self.as_stored)
        else:
            values, palette, _ = read_mask(pair.valid)
            values = values if palette is None else np.take(palette.colours, values)  # black is outside
        shape = batch["target"].shape[1:]
        other = batch["pred" if "pred" in batch else "scores"].shape[1:]
        if values.shape != shape or other[-len(shape) :] != shape:
            raise InputError(
                f"{pair.target} has the shape {shape}, {pair.pred} {other} and {pair.valid} {values.shape}"
            )
        is_valid = values != 0
        if np.count_nonzero(values == values.max(initial=0)) < np.count_nonzero(is_valid):
            raise InputError(f"{pair.valid} has several values besides 0, but must only say which pixels count")
        return is_valid

    @functools.cached_property
    def _first_palette(self) -> Palette | None:
        paths = (path for path in (self.first.target, self.first.pred) if not volumes.is_volume(path))
        return next(filter(None, map(palette_of, paths)), None)

    def _batch(self, pair: MaskPair, of_target: MaskSide, of_pred: MaskSide) -> dict[str, Any]:
        target, pred = of_target.values, of_pred.values
        axis = self.class_axis
        if self.is_one_hot:
            axis = self._class_axis(target.shape, None)
            target = one_hot.class_numbers(target, axis, "the target")
        elif (
            self.is_one_hot is None
            and target.ndim > 2
            and self.threshold is None
            and not volumes.is_volume(pair.target)
        ):
            one_hot.refuse_unsaid(target, pred, self.classes, pred.dtype.kind == "f")
        if self.classes == 2 and of_target.is_plain:
            target = self._binary_target(target, pair.target)
        if self.threshold is not None:
            scores = self._levels(pred, pair.pred, self.threshold, "threshold")
            return {"target": target[None], "scores": scores[None], "threshold": self.threshold}
        if pred.ndim == target.ndim + 1 and (pred.dtype.kind == "f" or self.is_one_hot):
            axis = self._class_axis(pred.shape, target.shape) if axis is None else axis
            return {"target": target[None], "scores": np.moveaxis(pred, axis, 0)[None]}
        pred = rounded_within(pred, 0)
        if pred.dtype.kind == "f" and self.classes == 2 and (pred != pred.round()).any():
            return {"target": target[None], "scores": pred[None]}
        if self.classes == 2 and of_pred.is_plain and not (pred == 1).any():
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
            raise InputError(
                f"either end of the shape {shape} could hold the classes",
                Fix("for the first axis", class_axis=0),
                Fix("for the last", class_axis=-1),
            )
        return axes[0] if axes else 0

    def _binary_target(self, target: Mask, path: Path) -> Mask:
        if target.dtype == bool and self.ignore_index != WHITE:
            return target
        has_one = bool((target == 1).any())
        if has_one:
            self.spellings.setdefault("one", path)
        white = _is_white(target)
        if self.ignore_index is not None:
            white &= target != self.ignore_index
        if self.ignore_index == WHITE and (target == WHITE).any():
            self.spellings.setdefault("white", path)
        if has_one or not white.any():
            return target
        self.spellings.setdefault("one" if self.ignore_index == WHITE else "white", path)
        return np.where(white, 1, target)


def require_full_range(brightest: set[Brightest]) -> None:
    """After all the pairs: images that hold labels, or fewer bits than their type, would be all background."""
    for keyword, white in {(each.keyword, each.white) for each in brightest}:
        largest = max(each.value for each in brightest if (each.keyword, each.white) == (keyword, white))
        if 0 < largest <= max(white >> 8, 1):
            raise InputError(
                f"a `{keyword}` under 1 is a share of white, which is {white:,}, but no such image has a value above "
                f"{largest}. If the images hold labels, leave `{keyword}` out",
                Fix("to give it as a stored value", **{keyword: largest // 2}),
                Fix("to score them as they are", as_given=True),
            )


def _without_spare_axes(pred: Mask, shape: tuple[int, ...]) -> Mask:
    """A model's output keeps an axis of length 1 for its batch, and perhaps one for its channel."""
    has_same_lengths = [length for length in pred.shape if length != 1] == [length for length in shape if length != 1]
    if has_same_lengths and pred.ndim != len(shape):
        return pred.reshape(shape)
    return pred[0] if pred.ndim == len(shape) + 2 and len(pred) == 1 else pred


def _is_white(mask: Mask) -> Mask:
    return (mask == WHITE) | (mask == DEEP_WHITE) if mask.dtype.kind == "u" else mask == WHITE
