"""The regression check: each case's time over its floor, and its memory, against a stored baseline.

A ratio from one run cancels most of what a busy machine does to both sides. A case that looks slower is measured
again, and fails only if it stays so: noise passes, and a real slowdown does not.
"""

import argparse
import json
import statistics
import sys
from pathlib import Path

import pytest

from benchmarks import harness
from benchmarks.cases import CASES
from benchmarks.harness import Job
from fastmetrics import storage
from fastmetrics.backends.cpu import features
from fastmetrics.cli.output import print_table
from fastmetrics.dispatch import default_threads

BASELINE = Path(__file__).with_name("baseline.json")
MOST_SLOWER, MOST_LARGER, SLACK_MEGABYTES = 1.25, 1.2, 4
ATTEMPTS, TURNS, TURN_SECONDS = 4, 3, 0.4


def over_floor(job: Job) -> float:
    """Ours and the floor take turns, so that both see the same weather."""
    ours, floors = [], []
    for _ in range(TURNS):
        ours.append(harness.best_time(job.ours, TURN_SECONDS))
        floors += [harness.best_time(floor.run, TURN_SECONDS) / floor.share for floor in job.floors]
    return min(ours) / min(floors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help="store this machine's baseline instead of checking")
    saving, stored = parser.parse_args().save, json.loads(BASELINE.read_text())
    machine = f"{features.CPU_NAME}, {default_threads()} threads"
    if not saving and machine not in stored:
        sys.exit(f"There is no baseline for {machine}. Run 'make bench-baseline' on unchanged code first.")
    baseline, rows = stored.setdefault(machine, {}), []
    for case in (case for case in CASES if case.check_scale):
        try:
            job = case.build(case.check_scale or 1)
        except pytest.skip.Exception as reason:
            print(f"{case.name} is left out: {reason}", file=sys.stderr)
            continue
        job.ours()
        megabytes = harness.peak_megabytes(job.ours)
        if saving:
            ratio = statistics.median(over_floor(job) for _ in range(3))
            baseline[case.name] = {"over_floor": round(ratio, 4), "megabytes": round(megabytes, 1)}
            continue
        before, ratios = baseline[case.name], [over_floor(job)]
        while min(ratios) > MOST_SLOWER * before["over_floor"] and len(ratios) < ATTEMPTS:
            ratios.append(over_floor(job))
        slower = min(ratios) / before["over_floor"]
        verdicts = ["SLOWER"] * (slower > MOST_SLOWER) + ["LARGER"] * (
            megabytes > MOST_LARGER * before["megabytes"] + SLACK_MEGABYTES
        )
        rows.append((case.name, f"{slower:.2f}x", f"{before['megabytes']:.0f}", f"{megabytes:.0f}", " ".join(verdicts)))
    if saving:
        with storage.whole_file(BASELINE) as stream:
            stream.write(json.dumps(stored, indent=2).encode() + b"\n")
        return
    print_table(("case", "time over baseline", "MB before", "MB now", ""), rows)
    sys.exit(any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
