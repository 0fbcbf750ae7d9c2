"""The confusion metrics of two folders of masks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypedDict, Unpack, overload

import numpy as np

from fastmetrics import plots
from fastmetrics.confusion.multilabel import MultilabelResult
from fastmetrics.confusion.options import CaseKeywords
from fastmetrics.confusion.result import ConfusionResult
from fastmetrics.core import checks
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError
from fastmetrics.core.options import BaseOptions, Option, PathLike
from fastmetrics.dispatch import check_execution
from fastmetrics.io.masks.options import DatasetName, FolderKeywords
from fastmetrics.plots.outputs import check_outputs, writing_beside

MAX_WORST = 50


class MaskKeywords(TypedDict, total=False):
    dataset: Annotated[
        DatasetName | None,
        Option(None, "A known data set. It sets the classes, their names, the void label, suffixes and the label map."),
    ]
    num_classes: Annotated[
        int | None, Option(None, "The labels run from 0 to one less than this. Default: the labels that occur.")
    ]
    class_names: Annotated[
        PathLike | Sequence[str] | None, Option(None, "The names of the classes: a,b,c or a file with one name a line.")
    ]
    ignore_index: Annotated[int | None, Option(None, "Leave out the pixels with this target.")]
    exclude_classes: Annotated[int | Sequence[int] | None, Option(None, "Leave these classes out of the means.")]
    label_map: Annotated[PathLike | None, Option(None, "A file with the class of each label id in the targets.")]
    pred_label_map: Annotated[PathLike | None, Option(None, "The same for the predictions.")]
    pred_label_ids: Annotated[
        bool | None, Option(None, "Whether the predictions hold label ids, as the targets do, and not classes.")
    ]
    reduce_zero_label: Annotated[bool, Option(False, "Ignore the target 0, and lower the other targets by 1.")]
    palette: Annotated[PathLike | None, Option(None, "A file with the class of each colour, for masks in colour.")]
    pred_palette: Annotated[PathLike | None, Option(None, "The same for the predictions, if theirs is different.")]
    threshold: Annotated[
        float | None, Option(None, "The predictions are scores, and positive above this. Under 1, a share of white.")
    ]
    one_hot: Annotated[bool | None, Option(None, "Whether the targets have an axis for the classes.")]
    class_axis: Annotated[int | None, Option(None, "The axis of the classes in a file of one-hot labels or scores.")]
    pred_suffix: Annotated[str, Option("", "Text at the end of each prediction's name that the target lacks.")]


class FileKeywords(MaskKeywords, FolderKeywords, CaseKeywords, total=False):
    per_image: Annotated[
        PathLike | bool, Option(False, "Keep each image's values in the result. A path also writes them as CSV.")
    ]
    plot: Annotated[PathLike | None, Option(None, "Draw the matrix as a heat map to this file.")]
    plot_worst: Annotated[PathLike | None, Option(None, "Draw the worst images and their errors to this file.")]
    worst: Annotated[int, Option(4, "Number of images in `plot_worst`.", least=1, most=MAX_WORST)]
    photos: Annotated[
        PathLike | None, Option(None, "A folder with the photos to show under the masks in `plot_worst`.")
    ]
    photo_suffix: Annotated[str, Option("", "Text at the end of each photo's name.")]


class FileOptions(BaseOptions):
    KEYWORDS = FileKeywords

    def check(self) -> None:
        self.per_image_file = None if isinstance(self.per_image, bool) else Path(self.per_image)
        if self.photos and not self.plot_worst:
            raise InputError("`photos` are for `plot_worst`")

    @property
    def descriptions(self) -> list[object]:
        """The input files that describe the masks."""
        maps = self.label_map, self.pred_label_map, self.palette, self.pred_palette
        return [*maps, self.class_names, self.regions, self.split]


@overload
def from_folders(*, target: PathLike, pred: PathLike, **keywords: Unpack[FileKeywords]) -> ConfusionResult: ...
@overload
def from_folders(
    *, target: PathLike, pred: PathLike, regions: PathLike, **keywords: Unpack[FileKeywords]
) -> MultilabelResult: ...
@documented()
def from_folders(
    *, target: PathLike, pred: PathLike, regions: PathLike | None = None, **keywords: Unpack[FileKeywords]
) -> ConfusionResult | MultilabelResult:
    """IoU, Dice, precision and recall from two folders of masks. This is ``fastmetrics confusion``.

    Masks pair by their relative path, without the extension. They may be PNG, TIFF, GIF, BMP, .npy or NIfTI files, and
    may be grey, in colour or with a palette.

    Parameters
    ----------
    target : path
        The folder of the true masks, or one file.
    pred : path
        The folder of the predicted masks, or one file.
    regions : path, optional
        A file with groups of classes to score, such as nnU-Net's dataset.json. The groups may overlap.

    Returns
    -------
    ConfusionResult or MultilabelResult
        The second with `regions`. Its ``of_classes`` is then the first.

    Examples
    --------
    >>> os.mkdir("labels")
    >>> os.mkdir("output")
    >>> np.save("labels/street.npy", [[0, 0], [1, 1]])
    >>> np.save("output/street.npy", [[0, 1], [1, 1]])
    >>> result = fm.confusion.from_folders(target="labels", pred="output", class_names=["sky", "road"])
    >>> result.flat(per_class=True)["iou/sky"]
    0.5
    """
    from fastmetrics.confusion.reading import each_image
    from fastmetrics.confusion.reading.counting import MaskCounting

    options, execution = FileOptions.from_keywords(
        keywords, regions=None if regions is None else checks.path(regions, "`regions`")
    )
    check_execution(execution)
    counting = MaskCounting(target, pred, options, execution)
    pairs = counting.folders.pairs
    photos = counting.photos()
    check_outputs(
        inputs=[*options.descriptions, *counting.folders.files, *photos.values()],
        files=[options.per_image_file],
        pictures=[options.plot, options.plot_worst],
        team=options.team,
    )

    of_classes, of_regions = counting.results()
    images = np.array([pair.name for pair in pairs])
    of_classes = replace(of_classes, class_names=counting.classes.names, sample_names=images)
    if not counting.wants_each_image:
        of_classes = replace(of_classes, per_image=None, case_dice=None, _unsaved_per_image=of_classes.per_image)
    result = replace(of_regions, sample_names=images, _of_classes=of_classes) if of_regions else of_classes

    if options.team.is_main:
        with writing_beside(result):
            if options.per_image_file:
                each_image.write_values(options.per_image_file, result)
            if options.plot:
                plots.save(plots.confusion_heat_map(of_classes), options.plot)
            if options.plot_worst:
                each_image.plot_worst(options.plot_worst, options.worst, of_classes, counting.reader, pairs, photos)
    return result
