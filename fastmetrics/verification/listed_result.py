"""The result of verification on a list of pairs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics.core import checks
from fastmetrics.core.arrays import Floats, Ints
from fastmetrics.results.frames import Rows
from fastmetrics.results.report import Grid, Report
from fastmetrics.results.result import Headline
from fastmetrics.results.samples import Influences, NoSamplesError, packed, unpacked
from fastmetrics.verification import influences
from fastmetrics.verification.options import ListOptions
from fastmetrics.verification.result import VerificationResult
from fastmetrics.verification.sides import Costs, Sides
from fastmetrics.verification.trials import Trials

NOT_SAVED = "a saved result does not have its scores; evaluate them again"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PairsResult(VerificationResult, family="listed pairs"):
    """TAR at each FAR, EER, minDCF and the accuracy over folds, for a fixed list of pairs."""

    HAS_SAMPLES = True
    SAMPLE = "pair"

    min_dcfs: dict[float, float]
    """By each ``p_target`` that was asked for: `min_dcf`."""
    accuracy: float | None = None
    """With folds: the mean of `fold_accuracy`."""
    accuracy_std: float | None = None
    """Their standard deviation, as ``np.std`` gives it."""
    fold_accuracy: Floats | None = None
    """Of each fold, at the threshold that is best on the others."""
    fold_threshold: Floats | None = None
    """Those thresholds."""
    _trials: Trials
    _sides: Sides

    @classmethod
    def of(cls, trials: Trials, sides: Sides, settings: dict[str, Any], far: Any, p_target: Any) -> "PairsResult":
        """Without the folds."""
        tar, threshold = dict.fromkeys(far, math.nan), dict.fromkeys(far, math.nan)
        for rate in far:
            if (level := sides.level_at(rate)) is not None:
                tar[rate] = sides.accepted(level).positives / len(sides.genuine)
                threshold[rate] = float(level)
        eer, level = sides.equal_error()
        costs = {prior: sides.least_cost(_costs(settings, prior))[0] for prior in p_target}
        found = tar, threshold, *sides.counts, eer, float(level)
        return cls(settings, *found, min_dcfs=costs, _trials=trials, _sides=sides)

    def min_dcf(self, p_target: float = 0.01, c_miss: float = 1, c_fa: float = 1) -> float:
        """The least detection cost of any threshold, divided by the cost of accepting all pairs or none."""
        asked = ListOptions(p_target=[p_target], c_miss=c_miss, c_fa=c_fa)
        (prior,) = asked.p_target
        costs = Costs.of(prior, asked.c_miss, asked.c_fa)
        if prior in self.min_dcfs and costs == _costs(self.settings, prior):
            return self.min_dcfs[prior]
        return self._scored[1].least_cost(costs)[0]

    def det_curve(self, points: int = 2000) -> tuple[Floats, Floats, Floats]:
        """False accept rates, miss rates and their thresholds. A long list gives about that many `points`."""
        return self._scored[1].det_curve(checks.integer(points, "points", least=4))

    def report(self) -> Report:
        values: dict[str, Any] = self.titled("tar")
        if self.accuracy_std is not None:
            values[f"its sd over {self.settings['folds']} folds"] = self.accuracy_std
        counts = f"{self.genuine:,} genuine and {self.impostors:,} impostor pairs"
        return [self._rate_table(), Grid.of_values(values), counts]

    def samples(self) -> Influences:
        pairing = self.pairing
        if pairing["units"] < 2:
            raise NoSamplesError("an interval or a test needs at least 2 identities, but the pairs link all samples")
        values = {name: unpacked(text) for name, text in pairing["influences"].items()}
        return Influences(
            self.genuine + self.impostors,
            list(values),
            values.__getitem__,
            None if self._trials is None else self._take,
            independent_pairs=min(pairing["units"], self.genuine, self.impostors),
            method=f"normal test over {pairing['units']:,} {pairing['noun']}",
        )

    @property
    def _scored(self) -> tuple[Trials, Sides]:
        if self._trials is None:
            raise NoSamplesError(NOT_SAVED)
        return self._trials, self._sides

    def _declare(self) -> Iterator[Headline]:
        yield from super()._declare()
        for prior, value in self.min_dcfs.items():
            yield Headline("min_dcf", f"minDCF at p {prior:g}", value, prior, higher_is_better=False)
        yield Headline("accuracy", "accuracy", self.accuracy)

    def _take(self, chosen: Ints) -> tuple[dict[str, float], Influences]:
        """Without the accuracy, whose folds a group may not fill."""
        own = self._trials.take(chosen)
        names = [name for name in self.flat() if name != "accuracy"]
        if own.same.all() or not own.same.any():
            return dict.fromkeys(names, math.nan), Influences(len(chosen), [], lambda _: np.zeros(0))
        sides = Sides(np.sort(own.scores[own.same]), np.sort(own.scores[~own.same]))
        part = self.of(own, sides, self.settings, self.tar, self.min_dcfs)
        return part.flat(), Influences(len(chosen), names, lambda name: part.samples().of(name))

    def _influences_on(self, headline: Headline) -> Floats:
        trials, sides = self._scored
        if headline.k is None:
            if headline.metric == "eer" or trials.folds is None or self.fold_threshold is None:
                return influences.on_eer(trials, sides)
            return influences.on_accuracy(trials, trials.folds, self.fold_threshold)
        if headline.metric == "tar":
            return influences.on_tar(trials, sides, headline.k)
        return influences.on_min_dcf(trials, sides, _costs(self.settings, headline.k))

    def _sample_rows(self) -> Rows:
        trials = self._scored[0]
        return self._named_samples({"score": trials.scores, "same": trials.same})

    def _labels(self) -> list[Any]:
        trials = self._trials
        folds = [] if trials.folds is None else [trials.folds]
        return [len(trials.same), np.packbits(trials.same), *folds, *trials.units.groups]

    def _labels_in_any_order(self) -> list[Any]:
        return super()._labels()

    def _pairing(self) -> dict[str, Any]:
        units = self._trials.units
        defined = (each for each in self.headlines() if not math.isnan(each.value))
        of_units = {each.name: packed(units.sums(self._influences_on(each))) for each in defined}
        return {"noun": units.noun, "units": units.size, "influences": of_units}


def _costs(settings: dict[str, Any], p_target: float) -> Costs:
    return Costs.of(p_target, settings.get("c_miss", 1), settings.get("c_fa", 1))
