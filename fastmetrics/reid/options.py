"""The options of Re-ID."""

from dataclasses import dataclass
from typing import Any, Literal

from fastmetrics.core import checks
from fastmetrics.core.identifiers import CompareIds
from fastmetrics.core.ranking import NoMatch
from fastmetrics.primitives.ranking import Metric, Ties

AveragePrecision = Literal["step", "trapezoid"]
MAX_RANK = 10**8


@dataclass
class Options:
    metric: Metric | None
    max_rank: int
    ap: AveragePrecision
    junk_id: int | str | None
    no_match: NoMatch
    ties: Ties
    single_gallery_shot: bool
    compare_ids: CompareIds

    def __post_init__(self) -> None:
        self.max_rank = checks.integer(self.max_rank, "max_rank", least=1, most=MAX_RANK)
        checks.choice(self.ap, "ap", AveragePrecision)
        checks.choice(self.no_match, "no_match", NoMatch)
        checks.choice(self.ties, "ties", Ties)
        checks.choice(self.compare_ids, "compare_ids", CompareIds)
        if not isinstance(self.junk_id, str | None):
            self.junk_id = checks.integer(self.junk_id, "junk_id")
        self.single_gallery_shot = bool(self.single_gallery_shot)

    def settings(self) -> dict[str, Any]:
        """How ids are spelled is a matter of the input, and no setting."""
        return {"family": "reid"} | {name: value for name, value in vars(self).items() if name != "compare_ids"}
