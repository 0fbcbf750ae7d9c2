"""``fastmetrics confusion``."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from fastmetrics import confusion, plots
from fastmetrics.cli import launch, options, output
from fastmetrics.cli.options import file_option
from fastmetrics.core.dispatch import default_threads
from fastmetrics.core.progress import progress_bar
from fastmetrics.core.roles import report
from fastmetrics.files.palettes import PaletteRule

RATES = ("iou", "dice", "precision", "recall", "specificity")
MAX_WORST = 50


def command(
    target: Annotated[Path, file_option("The folder of true masks.", metavar="DIR")],
    pred: Annotated[Path, file_option("The folder of predicted masks.", metavar="DIR")],
    num_classes: Annotated[int, typer.Option(help="Labels run from 0 to one less.")],
    ignore_index: Annotated[int | None, file_option("Drop the pixels with this target.", metavar="LABEL")] = None,
    exclude_class: Annotated[
        list[int] | None, file_option("Leave it out of the means; repeatable.", metavar="LABEL")
    ] = None,
    target_suffix: Annotated[
        str, file_option("Ends each target's stem, as _gtFine_labelIds does.", metavar="TEXT")
    ] = "",
    pred_suffix: Annotated[str, file_option("Ends each prediction's stem.", metavar="TEXT")] = "",
    reduce_zero_label: Annotated[
        bool, typer.Option("--reduce-zero-label", help="Ignore target 0; lower the rest by 1.")
    ] = False,
    threshold: Annotated[
        float | None, file_option("Predictions are scores; under 1, a share of white.", metavar="X")
    ] = None,
    palettes: Annotated[PaletteRule, typer.Option(help="auto reads indices, but refuses swapped colours.")] = "auto",
    one_hot: Annotated[bool | None, typer.Option(help="Whether targets have an axis of classes.")] = None,
    class_axis: Annotated[int | None, file_option("That axis, and that of scores, in a file.", metavar="N")] = None,
    class_names: Annotated[str | None, file_option("a,b,c, or a file with one name a line.", metavar="NAMES")] = None,
    per_image: Annotated[Path | None, file_option("Write each image's values as CSV.")] = None,
    plot: Annotated[Path | None, file_option("Draw the matrix as a heat map.")] = None,
    plot_worst: Annotated[Path | None, file_option("Draw target, prediction and errors of the worst images.")] = None,
    worst: Annotated[int, typer.Option(min=1, max=MAX_WORST, help="How many images that is.")] = 4,
    as_json: options.Json = False,
    backend: options.BackendFlag = "auto",
    threads: options.Threads = None,
    memory_limit: options.MemoryLimit = None,
    progress: options.Progress = True,
) -> None:
    """IoU, Dice, precision and recall from two folders of masks.

    Masks pair by relative path and stem. They may be PNG, TIFF, GIF, BMP or .npy, grey or with a palette.

    \b
    Examples:
      fastmetrics confusion --target labels --pred output --num-classes 19 --ignore-index 255
      fastmetrics confusion --target gt --pred probabilities --num-classes 2 --threshold 0.5
    """
    from fastmetrics.files import mask_pairs, masks
    from fastmetrics.files.images import in_parallel

    execution = options.execution(backend, threads, memory_limit, progress)
    shown = execution["progress"]
    execution["progress"] = False
    if reduce_zero_label:
        ignore_index = mask_pairs.void_label(num_classes, ignore_index)
    each_image = bool(per_image or plot_worst)
    accumulator = confusion.Accumulator(num_classes, ignore_index, exclude_class or (), each_image, **execution)
    names = _class_names(class_names, num_classes)
    pairs = masks.pair_masks(target, pred, target_suffix, pred_suffix)
    options.check_outputs(
        [Path(class_names or "."), *(path for pair in pairs for path in pair[1:])], [per_image], [plot, plot_worst]
    )

    team = launch.team()
    reader = mask_pairs.MaskReader(
        pairs[0], num_classes, ignore_index, reduce_zero_label, threshold, palettes, one_hot, class_axis
    )
    own = pairs[team.share(len(pairs))]
    with progress_bar("Counting", shown) as advance:
        for pair, batch in zip(own, in_parallel(reader, own, threads or default_threads()), strict=True):
            try:
                accumulator.update(**batch)
            except (TypeError, ValueError) as error:
                raise ValueError(f"in {pair.target} and {pair.pred}: {error}") from error
            advance(1 / len(own))
    if 1 not in (exclude_class or ()) or ignore_index != mask_pairs.WHITE:
        reader.require_one_meaning_of_white(team.exchange(reader.spellings))
    result = team.merged(accumulator).compute()
    launch.leave_to_main()

    if per_image and result.per_image:
        overall = {name: result.per_image[name] for name in ("accuracy", "mean_iou", "mean_dice")}
        labels = [f"{number} {name}" for number, name in enumerate(names)] if names else range(num_classes)
        by_class = {
            f"{rate} {label}": result.per_image[rate][:, number]
            for rate in RATES[:2]
            for number, label in enumerate(labels)
        }
        output.write_csv(per_image, {"image": [pair.name for pair in pairs], **overall, **by_class})
    if plot:
        plots.save(plots.confusion_heat_map(result, names), plot)
    if plot_worst and result.per_image:
        ious = result.per_image["mean_iou"]
        chosen = [
            (f"{pairs[at].name}: mIoU {ious[at]:.3f}", *_labels(reader(pairs[at]))) for at in np.argsort(ious)[:worst]
        ]
        plots.save(plots.mask_errors(chosen, ignore_index), plot_worst)
    if as_json:
        output.print_json(result)
    else:
        _print_tables(result, names, len(pairs))


def _class_names(given: str | None, classes: int) -> list[str] | None:
    from fastmetrics.files.text import read_lines

    if given is None:
        return None
    names = [name.strip() for name in given.split(",")]
    if len(names) == 1 and classes > 1:
        names = [line for _, line in read_lines(Path(given))]
        report(given, f"{len(names):,} class names")
    if len(names) != classes:
        raise ValueError(f"--class-names has {len(names):,} names, starting with {names[:3]}, for {classes:,} classes")
    return names


def _labels(batch: dict[str, Any]) -> tuple[Any, Any]:
    """A pair's two pictures; of a volume, those of the slice with the most errors."""
    target = batch["target"]
    pred = batch["pred" if "pred" in batch else "scores"]
    if "scores" in batch:
        pred = (
            pred.argmax(axis=1) if pred.size > target.size else pred.reshape(target.shape) > batch.get("threshold", 0.5)
        )
    target, pred = (side.reshape(-1, *target.shape[-2:]) for side in (target, pred))
    page = (target != pred).sum(axis=(1, 2)).argmax()
    return target[page], pred[page]


def _print_tables(result: confusion.ConfusionResult, names: list[str] | None, images: int) -> None:
    rates = np.column_stack([getattr(result, rate) for rate in RATES]).tolist()
    pixels = result.tp + result.fn
    rows = [(names[number] if names else str(number), *row, pixels[number]) for number, row in enumerate(rates)]
    means = ("mean", *(getattr(result, f"mean_{rate}") for rate in RATES), "")
    output.print_table(("class", "IoU", "Dice", "precision", "recall", "specificity", "pixels"), [*rows, means])
    print()
    others = output.titled(result, *(f"mean_{rate}" for rate in RATES))
    output.print_values(others | {"pixels": pixels.sum(), "images": images})
