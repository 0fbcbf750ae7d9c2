"""Segmentation from two folders of masks."""

from collections.abc import Sequence
from typing import Annotated, Unpack

from fastmetrics import plots
from fastmetrics.confusion import files as of_confusion
from fastmetrics.core.docstrings import documented
from fastmetrics.core.options import Option, PathLike, declared
from fastmetrics.dispatch import check_execution
from fastmetrics.plots.outputs import check_outputs, writing_beside
from fastmetrics.results.frames import write_csv
from fastmetrics.segmentation.options import MeasureKeywords
from fastmetrics.segmentation.result import SegmentationResult


class OwnKeywords(of_confusion.FileKeywords, total=False):
    spacing: Annotated[
        float | Sequence[float] | None,
        Option(None, "The size of a voxel along each axis. Default: that in a NIfTI header, or else 1."),
    ]
    regions: Annotated[
        PathLike | None,
        Option(None, "A file with groups of labels to score as classes, such as nnU-Net's dataset.json."),
    ]
    per_case: Annotated[PathLike | None, Option(None, "Write each case's values to this CSV file.")]


class FileKeywords(MeasureKeywords, OwnKeywords, total=False): ...


class FileOptions(of_confusion.FileOptions):
    KEYWORDS = OwnKeywords


@documented()
def from_folders(*, target: PathLike, pred: PathLike, **keywords: Unpack[FileKeywords]) -> SegmentationResult:
    """`from_masks` for two folders. This is ``fastmetrics segmentation``.

    It reads all that `fm.confusion.from_folders` reads. NIfTI volumes bring their own spacing.

    Parameters
    ----------
    target : path
        The folder of the true masks, or one file.
    pred : path
        The folder of the predicted masks, or one file.
    ignore_index : int, optional
        The voxels with this target are outside every class, on both sides.
    exclude_classes : int or list of int, optional
        Do not score these classes.
    per_image : path or bool, default False
        A path is as `per_case`. Each case's values are always kept.
    plot : path, optional
        Draw the cases of each class to this file.
    plot_worst : path, optional
        Draw the worst cases, with both outlines, to this file.

    Returns
    -------
    SegmentationResult

    Examples
    --------
    >>> np.save("label.npy", [[0, 1, 1, 0, 0]])
    >>> np.save("output.npy", [[0, 1, 1, 1, 1]])
    >>> fm.segmentation.from_folders(target="label.npy", pred="output.npy", spacing=0.5).hd
    1.0
    """
    from fastmetrics.confusion.reading.folders import MaskFolders
    from fastmetrics.segmentation.reading import worst
    from fastmetrics.segmentation.reading.cases import Cases

    files, execution = FileOptions.from_keywords(keywords)
    if files.spacing is not None and len(files.spacing) == 1:
        (files.spacing,) = files.spacing
    measures = {name: execution.pop(name) for name in declared(MeasureKeywords) if name in execution}
    check_execution(execution)
    masks = MaskFolders(target, pred, files)
    cases = Cases(masks, files, measures | {"empty_target": files.empty_target})
    tables = [path for path in (files.per_case, files.per_image_file) if path]
    photos = masks.photos()
    inputs = [*files.descriptions, *masks.folders.files, *photos.values()]
    check_outputs(inputs=inputs, files=tables, pictures=[files.plot, files.plot_worst], team=files.team)

    result = cases.result(execution)
    if files.team.is_main:
        with writing_beside(result):
            for path in tables:
                write_csv(path, {"case": result.sample_names, **result._sample_rows().columns})
            if files.plot:
                plots.save(plots.cases(result), files.plot)
            if files.plot_worst:
                worst.plot_worst(files.plot_worst, files.worst, result, cases, photos)
    return result
