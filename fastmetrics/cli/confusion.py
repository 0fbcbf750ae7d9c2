"""``fastmetrics confusion``."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from fastmetrics import plots
from fastmetrics.cli import confusion_report, launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.confusion.rates import EmptyTarget
from fastmetrics.core.errors import InputError
from fastmetrics.io.masks import volumes
from fastmetrics.io.masks.datasets import DatasetName
from fastmetrics.io.masks.palettes import PaletteRule

MAX_WORST = 50


def command(
    target: Annotated[Path, file_option("The folder of true masks, or one file.", metavar="DIR")],
    pred: Annotated[Path, file_option("The folder of predicted masks, or one file.", metavar="DIR")],
    num_classes: Annotated[
        int | None, file_option("Labels run from 0 to one less. Default: the labels that occur.", metavar="N")
    ] = None,
    dataset: Annotated[
        DatasetName | None, typer.Option(help="Sets the classes, their names, void, suffixes and the label map.")
    ] = None,
    ignore_index: Annotated[int | None, file_option("Drop the pixels with this target.", metavar="LABEL")] = None,
    exclude_class: Annotated[
        list[int] | None, file_option("Leave it out of the means; repeatable.", metavar="LABEL")
    ] = None,
    target_suffix: options.TargetSuffix = None,
    pred_suffix: Annotated[str, file_option("Ends each prediction's stem.", metavar="TEXT")] = "",
    split: options.Split = None,
    valid: options.Valid = None,
    valid_suffix: options.ValidSuffix = "",
    label_map: Annotated[Path | None, file_option("The class of each label id in the targets.")] = None,
    pred_label_map: Annotated[Path | None, file_option("Likewise, in the predictions.")] = None,
    pred_label_ids: Annotated[
        bool | None, typer.Option(help="Whether predictions hold label ids as the targets do, and not classes.")
    ] = None,
    palette: Annotated[Path | None, file_option("The class of each colour, for masks in colour.")] = None,
    pred_palette: Annotated[Path | None, file_option("The predictions' own, if it differs.")] = None,
    regions: Annotated[Path | None, file_option("Groups of classes to score, which may overlap.")] = None,
    reduce_zero_label: Annotated[
        bool, typer.Option("--reduce-zero-label", help="Ignore target 0; lower the rest by 1.")
    ] = False,
    threshold: Annotated[
        float | None, file_option("Predictions are scores; under 1, a share of white.", metavar="X")
    ] = None,
    target_threshold: options.TargetThreshold = None,
    missing_masks: options.MissingMasks = None,
    as_stored: options.AsStored = False,
    as_given: options.AsGiven = False,
    empty_target: Annotated[
        EmptyTarget, typer.Option(help="The case Dice of a class that is only in the prediction.")
    ] = "zero",
    palettes: Annotated[PaletteRule, typer.Option(help="auto reads indices, but refuses swapped colours.")] = "auto",
    one_hot: Annotated[bool | None, typer.Option(help="Whether targets have an axis of classes.")] = None,
    class_axis: Annotated[int | None, file_option("That axis, and that of scores, in a file.", metavar="N")] = None,
    class_names: Annotated[str | None, file_option("a,b,c, or a file with one name a line.", metavar="NAMES")] = None,
    per_image: Annotated[Path | None, file_option("Write each image's values as CSV.")] = None,
    plot: Annotated[Path | None, file_option("Draw the matrix as a heat map.")] = None,
    plot_worst: Annotated[Path | None, file_option("Draw target, prediction and errors of the worst images.")] = None,
    worst: Annotated[int, typer.Option(min=1, max=MAX_WORST, help="How many images that is.")] = 4,
    photos: Annotated[Path | None, file_option("The images to draw those over.", metavar="DIR")] = None,
    photo_suffix: Annotated[str, file_option("Ends each photo's stem.", metavar="TEXT")] = "",
    as_json: options.Json = False,
    backend: options.BackendFlag = None,
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """IoU, Dice, precision and recall from two folders of masks.

    Masks pair by relative path and stem. They may be PNG, TIFF, GIF, BMP, .npy or NIfTI; grey, with a palette or in
    colour.

    \b
    Examples:
      fastmetrics confusion --target labels --pred output --num-classes 19 --ignore-index 255
      fastmetrics confusion --target gtFine/val --pred output --dataset cityscapes
      fastmetrics confusion --target labelsTs --pred output --num-classes 4 --regions dataset.json
      fastmetrics confusion --target gt --pred probabilities --num-classes 2 --threshold 0.5
    """
    from fastmetrics.cli.mask_classes import MaskClasses, MaskFlags
    from fastmetrics.cli.mask_counting import MaskCounting
    from fastmetrics.io.masks.folders import normal_names, pair_masks
    from fastmetrics.io.masks.pairs import MaskReader

    execution = options.execution(backend, threads, memory_limit, progress)
    flags = MaskFlags(
        dataset=dataset,
        num_classes=num_classes,
        ignore_index=ignore_index,
        class_names=class_names,
        target_suffix=target_suffix,
        label_map=label_map,
        pred_label_map=pred_label_map,
        pred_label_ids=pred_label_ids,
        palette=palette,
        pred_palette=pred_palette,
        regions=regions,
        reduce_zero_label=reduce_zero_label,
        is_binary=threshold is not None or target_threshold is not None,
    )
    classes = MaskClasses(flags)
    pairs = pair_masks(
        classes.dataset.folder(target, classes.target_suffix),
        classes.dataset.folder(pred, pred_suffix),
        classes.dataset.folder(valid, valid_suffix) if valid else None,
        split,
        normal_names(missing_masks, classes.dataset.normal),
    )
    pictures = _photos(classes.dataset.folder(photos, photo_suffix) if photos else None, pairs, plot_worst)
    described = [Path(class_names or "."), label_map, pred_label_map, palette, pred_palette, regions, split]
    masks = [path for _, *paths in pairs for path in paths]
    options.check_outputs([*described, *masks, *pictures.values()], [per_image], [plot, plot_worst])

    reader = MaskReader(
        pairs[0],
        classes.count,
        classes.void,
        threshold=threshold,
        target_threshold=target_threshold,
        as_stored=as_stored,
        palettes=palettes,
        is_one_hot=one_hot,
        class_axis=class_axis,
        target_coding=classes.target,
        pred_coding=classes.pred,
    )
    each_image = bool(per_image or plot_worst) or volumes.is_volume(pairs[0].target)
    counting = MaskCounting(classes, reader, exclude_class or [], each_image, empty_target, as_given, execution)
    result, of_regions = counting.results(pairs)
    launch.leave_to_main()

    names = classes.names or list(map(str, result.settings.get("classes", []))) or None

    def print_result() -> None:
        if as_json:
            output.print_json(of_regions or result)
        else:
            confusion_report.print_all(result, names, of_regions, len(pairs))

    with output.before_printing(print_result):
        if per_image:
            confusion_report.write_images(per_image, of_regions or result, classes.names, [pair.name for pair in pairs])
        if plot:
            plots.save(plots.confusion_heat_map(result, names), plot)
        if plot_worst and result.per_image:
            ious = result.per_image["mean_iou"]
            rows = [_row(reader, pairs[at], ious[at], pictures.get(pairs[at].name)) for at in np.argsort(ious)[:worst]]
            plots.save(plots.mask_errors(rows, class_names=classes.names), plot_worst)


def _photos(folder: Any, pairs: list[Any], plot_worst: Path | None) -> dict[str, Path]:
    from fastmetrics.io.images import IMAGE_SUFFIXES
    from fastmetrics.io.masks.folders import require_partners

    if folder is None:
        return {}
    if plot_worst is None:
        raise InputError("--photos are for --plot-worst")
    found = folder.by_name("photos", {*IMAGE_SUFFIXES, *volumes.SUFFIXES})
    require_partners({pair.name: pair.target for pair in pairs}, found, folder.path)
    return found


def _row(reader: Any, pair: Any, iou: float, photo: Path | None) -> plots.MaskRow:
    from fastmetrics.io.images import read_rgb

    pixels = None
    if photo is not None:
        if volumes.is_volume(photo) != volumes.is_volume(pair.target):
            raise InputError(f"only one of {photo} and {pair.target} is a NIfTI volume")
        pixels = (
            volumes.read_volume(photo, pair.target, as_stored=reader.as_stored, has_labels=False)
            if volumes.is_volume(photo)
            else read_rgb(photo)
        )
        pixels = pixels[0] if pixels.ndim == 4 or len(pixels) == 1 else pixels  # the first of several modalities
    return confusion_report.mask_row(f"{pair.name}: mIoU {iou:.3f}", reader.read(pair), reader.ignore_index, pixels)
