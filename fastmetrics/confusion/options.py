"""The options of the confusion metrics."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Annotated, Literal, TypedDict

from fastmetrics.core.options import BaseOptions, Option
from fastmetrics.dispatch import Execution

EmptyTarget = Literal["zero", "skip"]


class CaseKeywords(Execution, total=False):
    empty_target: Annotated[
        EmptyTarget,
        Option(
            "zero",
            "The case Dice of a class that is only in an image's prediction: 0 as in nnU-Net, or left out as in MONAI.",
        ),
    ]


class CaseOptions(BaseOptions):
    KEYWORDS = CaseKeywords


class ClassKeywords(TypedDict, total=False):
    num_classes: Annotated[
        int | None, Option(None, "The labels run from 0 to one less than this. Default: taken from the input.")
    ]
    classes: Annotated[
        Iterable[Hashable] | None,
        Option(None, "The labels, of any type, in the order of the matrix and of the columns of scores."),
    ]
    class_names: Annotated[
        Sequence[str] | None, Option(None, 'A name for each class, for tables and for values such as "iou/road".')
    ]
    ignore_index: Annotated[
        Hashable | None, Option(None, "Leave out the pixels with this target, and leave that class out of the means.")
    ]
    exclude_classes: Annotated[
        Iterable[Hashable], Option((), "Leave these classes out of the means. Their pixels still count.")
    ]
    per_image: Annotated[bool, Option(False, "Keep the values of each image. Axis 0 counts the images.")]


class Keywords(ClassKeywords, CaseKeywords, total=False): ...
