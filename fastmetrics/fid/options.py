"""The options of FID from images."""

from typing import Annotated, Literal

from fastmetrics.core.errors import InputError
from fastmetrics.core.options import BaseOptions, Option, PathLike
from fastmetrics.core.team import TeamKeyword
from fastmetrics.dispatch import Execution
from fastmetrics.pipeline.networks import Network
from fastmetrics.pipeline.options import NetworkKeywords

Preset = Literal["pytorch-fid", "tensorflow", "clean"]
DIMS = (64, 192, 768, 2048)


class PresetKeywords(NetworkKeywords, TeamKeyword, Execution, total=False):
    preset: Annotated[
        Preset | None,
        Option(None, "Which tool's resizing to follow for Inception. Default: that of a saved set, else pytorch-fid."),
    ]


class Keywords(PresetKeywords, total=False):
    dims: Annotated[int, Option(2048, "The layer to take the features from: 64, 192, 768 or 2048.")]
    weights: Annotated[
        PathLike | None, Option(None, "A file of Inception weights. Default: download the standard ones.")
    ]
    extractor: Annotated[
        Network | None,
        Option(
            None,
            "A function in place of the network. It takes a list of H x W x 3 uint8 arrays, and returns a row of "
            "features for each. The result is then not standard FID.",
        ),
    ]


class Options(BaseOptions):
    KEYWORDS = Keywords

    def check(self) -> None:
        if self.dims not in DIMS:
            raise InputError(f"`dims` must be one of {', '.join(map(str, DIMS))}, not {self.dims!r}")
        if self.extractor is not None and self.weights is not None:
            raise InputError("give weights for the Inception network or an extractor, not both")
