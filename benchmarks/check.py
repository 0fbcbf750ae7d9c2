"""The regression check: each case's time over its floor, and its memory, against a stored baseline.

A ratio from one run cancels most of what a busy machine does to both sides. A case that looks slower is measured
again, and fails if the median of all its turns stays so.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path

import pytest

from benchmarks import harness
from benchmarks.cases import CASES
from benchmarks.harness import Job
from fastmetrics.backends.cpu.runtime import instruction_sets
from fastmetrics.cli.output import print_report
from fastmetrics.dispatch import default_threads
from fastmetrics.io import storage
from fastmetrics.results.report import Grid

BASELINE = Path(__file__).with_name("baseline.json")
MOST_SLOWER, MOST_LARGER, SLACK_MEGABYTES = 1.25, 1.2, 4
ATTEMPTS, LEAST_TURNS, ATTEMPT_SECONDS = 3, 5, 2.0


def turns(job: Job) -> list[float]:
    """Our time over the floor's, for calls made back to back so that both meet the same load."""
    floor, ratios, began = job.floors[-1], [], time.perf_counter()
    while len(ratios) < LEAST_TURNS or time.perf_counter() - began < ATTEMPT_SECONDS:
        ratios.append(harness.timed(job.ours)[0] / harness.timed(floor.run)[0] * floor.share)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help="store this machine's baseline instead of checking")
    saving, stored = parser.parse_args().save, json.loads(BASELINE.read_text())
    machine = f"{instruction_sets.CPU_NAME}, {default_threads()} threads"
    if not saving and machine not in stored:
        sys.exit(f"There is no baseline for {machine}. Run 'make bench-baseline' on unchanged code first.")
    baseline, rows = stored.setdefault(machine, {}), []
    for case in (case for case in CASES if case.check_scale):
        if not saving and case.name not in baseline:
            print(f"{case.name} is left out: it has no baseline on this machine", file=sys.stderr)
            continue
        try:
            job = case.build(case.check_scale or 1)
        except pytest.skip.Exception as reason:
            print(f"{case.name} is left out: {reason}", file=sys.stderr)
            continue
        job.ours()
        megabytes = harness.peak_megabytes(job.ours)
        if saving:
            ratio = statistics.median(ratio for _ in range(ATTEMPTS) for ratio in turns(job))
            baseline[case.name] = {"over_floor": round(ratio, 4), "megabytes": round(megabytes, 1)}
            continue
        before, ratios = baseline[case.name], []
        for _ in range(ATTEMPTS):
            ratios += turns(job)
            if (slower := statistics.median(ratios) / before["over_floor"]) <= MOST_SLOWER:
                break
        failures = {
            "SLOWER": slower > MOST_SLOWER,
            "LARGER": megabytes > MOST_LARGER * before["megabytes"] + SLACK_MEGABYTES,
        }
        verdicts = [verdict for verdict, applies in failures.items() if applies]
        rows.append((case.name, f"{slower:.2f}x", f"{before['megabytes']:.0f}", f"{megabytes:.0f}", " ".join(verdicts)))
    if saving:
        with storage.whole_file(BASELINE) as stream:
            stream.write(json.dumps(stored, indent=2).encode() + b"\n")
        return
    print_report([Grid(("case", "time over baseline", "MB before", "MB now", ""), rows)])
    sys.exit(any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
