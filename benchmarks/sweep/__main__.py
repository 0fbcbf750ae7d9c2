"""Time random jobs of every family beside the plain code, and show the worst."""

import argparse
import math
import statistics

from benchmarks import report
from benchmarks.sweep import FAMILIES, time_point
from benchmarks.sweep.points import Timing
from fastmetrics.cli.output import print_report
from fastmetrics.results.report import Grid

LEAST_SECONDS = 1e-3
"""Points at which the plain code takes less are left out: there a call's checks decide, which the small cases time."""
SUMMARY = ["Family", "Points", "We are slower at", "Worst", "Median", "Slower than float64 at", "Worst against float64"]
WORST = ["The worst points", "Time", "Speed over the plain code", "Over float64"]


def summary_of(title: str, timings: list[Timing]) -> list[str]:
    gains, in_float64 = [each.gain for each in timings], [each.gain_in_float64 for each in timings]
    slower, slower_than_float64 = (f"{sum(gain < 1 for gain in each) / len(each):.0%}" for each in (gains, in_float64))
    worst, median, worst_in_float64 = map(report.times, (min(gains), statistics.median(gains), min(in_float64)))
    return [title, str(len(timings)), slower, worst, median, slower_than_float64, worst_in_float64]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=200, help="for Re-ID and top k; other families get fewer")
    parser.add_argument("--seed", type=int, default=10, help="the costs were tuned on 0 to 3")
    parser.add_argument("--family", action="append", choices=FAMILIES, help="default: all")
    parser.add_argument("--shown", type=int, default=10, help="how many of the worst points")
    parser.add_argument("--write", action="store_true", help="update the docs; without it, only print")
    arguments = parser.parse_args()
    summaries, every = [], []
    for family in map(FAMILIES.__getitem__, arguments.family or FAMILIES):
        numbers = range(math.ceil(family.share * arguments.points))
        timings = [time_point(family, arguments.seed, number) for number in numbers]
        if timings := [each for each in timings if each.gain * each.seconds >= LEAST_SECONDS]:
            summaries.append(summary_of(family.title, timings))
        every += timings
    summaries.append(summary_of("All", every))
    worst = [
        [each.title, report.duration(each.seconds), report.times(each.gain), report.times(each.gain_in_float64)]
        for each in sorted(every)[: arguments.shown]
    ]
    print_report([Grid(SUMMARY, summaries), Grid(WORST, worst)])
    if arguments.write:
        tables = f"{report.table(SUMMARY, summaries)}\n\n{report.table(WORST, worst)}"
        report.fill(report.ROOT / "docs/benchmarks.md", sweep=tables)


if __name__ == "__main__":
    main()
