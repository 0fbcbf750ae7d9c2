"""Each case: agreement first, then our time, the rivals' times, memory and growth, all in one run."""

import time
from typing import Any

import pytest

from benchmarks import harness, sweep
from benchmarks.cases import CASES
from benchmarks.harness import Case

OUR_SECONDS, RIVAL_SECONDS = 6.0, 2.0
LONG_SECONDS = 5.0
"""A rival that takes this long is timed once, when its answer is checked."""
OUR_LONG_SECONDS = 15.0
"""A job of ours that takes this long is timed once, on its second call."""


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(benchmark: Any, case: Case, scale: float) -> None:
    job = case.build(scale)
    first_seconds, ours = harness.timed(job.ours)
    rivals = {"reference": [job.reference] if job.reference else [], "peers": job.peers()}
    first_times = {}
    for rival in (*rivals["reference"], *rivals["peers"]):
        first_times[rival], theirs = harness.timed(rival.run)
        harness.assert_agreement(ours, rival, theirs)
    if scale == harness.TINY:
        for floor in job.floors:
            floor.run()
        return

    def time_rivals(role: str, members: Any) -> None:
        found = benchmark.extra_info.setdefault(role, {})
        for rival in members:
            seconds = first_times.get(rival, 0)
            if seconds < LONG_SECONDS:
                seconds = min(harness.best_time(rival.run, RIVAL_SECONDS), seconds or float("inf"))
            found[rival.name] = min(found.get(rival.name, [float("inf")]), [seconds / rival.share, rival.share])

    time_rivals("floor", job.floors)  # before and after us, since a machine's speed drifts
    time.sleep(harness.SETTLING_SECONDS)
    is_long = first_seconds > OUR_LONG_SECONDS
    benchmark.pedantic(
        job.ours, rounds=1 if is_long else max(2, harness.rounds_for(harness.timed(job.ours)[0], OUR_SECONDS))
    )
    for role, members in ({"floor": job.floors} | rivals).items():
        time_rivals(role, members)
    benchmark.extra_info["megabytes"] = harness.peak_megabytes(job.ours)
    first_times.clear()
    job = rivals = members = rival = None  # the tenth takes their memory
    tenth = case.build(scale / 10).ours
    tenth()
    benchmark.extra_info["tenth_seconds"] = harness.best_time(tenth, RIVAL_SECONDS)


@pytest.mark.parametrize("family", sweep.FAMILIES)
def test_the_sweep_agrees_with_the_plain_code(family: str, scale: float, monkeypatch: Any) -> None:
    if scale != harness.TINY:
        pytest.skip("make bench-sweep runs it in full")
    monkeypatch.setattr(harness, "best_time", lambda *_, **__: 1.0)
    for number in range(8):
        assert sweep.time_point(sweep.FAMILIES[family], 0, number, is_tiny=True).title
