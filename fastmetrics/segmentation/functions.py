"""The public function on arrays."""

from collections.abc import Sequence
from typing import Unpack

from fastmetrics import dispatch
from fastmetrics.core.arrays import ArrayLike
from fastmetrics.core.docstrings import documented
from fastmetrics.core.errors import InputError, InputTypeError, located
from fastmetrics.dispatch import HostBackend
from fastmetrics.primitives.run import Run
from fastmetrics.segmentation import batches
from fastmetrics.segmentation.evaluation import Case, measure
from fastmetrics.segmentation.masks import Masks, spacing_of_each
from fastmetrics.segmentation.options import Keywords, Options
from fastmetrics.segmentation.result import SegmentationResult
from fastmetrics.segmentation.summary import summarise


@documented()
def from_masks(
    *,
    target: Sequence[ArrayLike],
    pred: Sequence[ArrayLike],
    spacing: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    one_hot: bool | None = None,
    **keywords: Unpack[Keywords],
) -> SegmentationResult:
    """Dice, IoU, HD, HD95, ASSD and NSD for each case and class, and the objects that were found.

    Parameters
    ----------
    target, pred : list of arrays
        One 2-D or 3-D array of labels for each case. The cases may differ in shape.
    spacing : tuple or list of tuples, optional
        The size of a voxel along each axis: one for all cases, or one for each. Distances are in its unit. Default: 1.
    names : list of str, optional
        A name for each case.
    one_hot : bool, optional
        Whether each array has a first axis for the classes.

    Returns
    -------
    SegmentationResult

    Examples
    --------
    >>> target = np.zeros((20, 20), int)
    >>> target[5:15, 5:15] = 1
    >>> result = fm.segmentation.from_masks(target=[target], pred=[np.roll(target, 2, axis=1)], spacing=(1, 0.5))
    >>> result.dice, result.hd95
    (0.8, 1.0)
    """
    options, execution = Options.from_keywords(keywords)
    for side, given in (("target", target), ("pred", pred)):
        if not isinstance(given, list | tuple):
            raise InputTypeError(
                f"{side} must be a list with an array for each case, since one array could be a volume or a stack of "
                f"images; pass [{side}] for one case, or list({side}) for several"
            )
    case_names = [None] * len(target) if names is None else list(map(str, names))
    if not len(target) == len(pred) == len(case_names):
        raise InputError(f"there are {len(target):,} targets, {len(pred):,} predictions and {len(case_names):,} names")
    spacings = spacing_of_each(spacing, len(target))

    def measure_all(backend: HostBackend, run: Run) -> list[Case]:
        cases = []
        for number, name in enumerate(case_names):
            with located(f"case {number if name is None else name}"):
                masks = Masks.of(*batches.as_labels(target[number], pred[number], False, one_hot), spacings[number])
                cases.append(measure(masks, name, options, backend, run.part(1 / len(target))))
        return cases

    return summarise(dispatch.call_on_host("Measuring", measure_all, execution), options)
