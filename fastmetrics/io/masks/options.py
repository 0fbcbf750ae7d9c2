"""The keywords that say which masks of two folders belong together, and how to read the targets."""

from typing import Annotated, Literal

from fastmetrics.core.options import Option, PathLike
from fastmetrics.core.team import TeamKeyword
from fastmetrics.io.last_check import AsGivenKeyword

DatasetName = Literal["cityscapes", "voc", "ade20k", "camvid", "mvtec"]
PaletteRule = Literal["auto", "index", "colour"]


class FolderKeywords(AsGivenKeyword, TeamKeyword, total=False):
    target_suffix: Annotated[
        str | None, Option(None, "Text at the end of each target's name that the other file lacks, such as _mask.")
    ]
    split: Annotated[PathLike | None, Option(None, "A file with the names of the images to score, one a line.")]
    valid: Annotated[
        PathLike | None, Option(None, "A folder with masks of the pixels that count, such as a field of view.")
    ]
    valid_suffix: Annotated[str, Option("", "Text at the end of each name in `valid`.")]
    missing_masks: Annotated[
        Literal["error", "normal"] | None,
        Option(None, "What an image without a target is. normal makes it all background. Default: error."),
    ]
    target_threshold: Annotated[
        float | None, Option(None, "A target is foreground above this value. Between 0 and 1, it is a share of white.")
    ]
    as_stored: Annotated[bool, Option(False, "Pair the voxels of NIfTI volumes as stored, whatever their headers say.")]
    palettes: Annotated[
        PaletteRule,
        Option("auto", "How to read images with a palette. auto reads the indices, but refuses swapped colours."),
    ]
