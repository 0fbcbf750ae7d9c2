"""The result of lane accuracy."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.core.arrays import Ints
from fastmetrics.results.frames import Rows
from fastmetrics.results.result import Headline, Result, at, ratio
from fastmetrics.results.samples import NoSamplesError, SampleSums, Statistic


@dataclass(frozen=True, repr=False, eq=False)
class LanesResult(Result, family="lanes"):
    """How often the best cell is fewer than k cells from the right one."""

    SAMPLE = "image"
    FREE_SETTINGS = ("k",)

    accuracy: dict[int, float]
    """By k: hits over the positions that have a lane; NaN if none has."""
    accuracy_all: dict[int, float]
    """By k: hits over all positions, as UFLDv2 reports."""
    _images: Ints | None
    """For each image, along the last axis: a key for its target, its positions, those on lanes, and its hits by k."""

    def _declare(self) -> Iterator[Headline]:
        for metric, where in (("accuracy", "on lanes"), ("accuracy_all", "over all")):
            for k in self.settings["k"]:
                yield Headline(metric, f"top-{k} {where}", at(getattr(self, metric), k), k)

    def samples(self) -> SampleSums:
        if self.pairing.get("images") is None:
            raise NoSamplesError("each image's hits were not kept by the first release; evaluate again")
        positions, on_lanes, *hits = np.asarray(self.pairing["images"], np.int64)
        terms = {"positions": positions, "on lanes": on_lanes}
        statistics = []
        for k, own in zip(self.accuracy, hits, strict=True):
            terms[f"hits@{k}"] = own
            statistics.append(Statistic.ratio(f"accuracy@{k}", f"hits@{k}", "on lanes"))
            statistics.append(Statistic.ratio(f"accuracy_all@{k}", f"hits@{k}", "positions"))
        return SampleSums("images", positions > 0, terms, statistics)

    def _sample_rows(self) -> Rows:
        samples = self.samples()
        ratios = {names[0]: ratio(*map(samples.terms.get, terms)) for names, terms, _ in samples.statistics}
        return self._named_samples({name: ratios[name] for name in self.flat()})

    def _labels(self) -> list[Any] | None:
        return None if self._images is None else [self._images[:3]]

    def _labels_in_any_order(self) -> list[Any] | None:
        return None if self._images is None else [np.sort(self._images[:3])]

    def _pairing(self) -> dict[str, Any]:
        return {"images": None if self._images is None else self._images[1:]}
