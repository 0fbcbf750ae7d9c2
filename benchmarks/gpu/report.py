"""Turns pytest-benchmark's JSON into the table of docs/gpu.md."""

import argparse
import json
from pathlib import Path

from benchmarks.gpu.cases import CASES
from benchmarks.tables import ROOT, duration, fill, table, times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--write", action="store_true", help="update the docs; without it, only print")
    arguments = parser.parse_args()
    run = json.loads(arguments.results.read_text())
    measured = {each["name"]: each for each in run["benchmarks"]}
    rows = []
    for case in CASES:
        if found := measured.get(f"test_on_gpu[{case.name}]"):
            ours, plain = found["stats"]["min"], found["extra_info"]["plain_seconds"]
            is_met = "yes" if plain / ours >= case.least_gain else "**no**"
            rows.append(
                [case.title, duration(ours), duration(plain), times(plain / ours), f"{case.least_gain:g}x", is_met]
            )
    figures = table(["Job", "Time", "Plain torch", "Speed over it", "Target", "Met"], rows)
    card = run["benchmarks"][0]["extra_info"]["card"]
    text = f"{card}, beside {run['machine_info']['cpu']['brand_raw']}.\n\n{figures}"
    print(text)
    if arguments.write:
        fill(ROOT / "docs/gpu.md", figures=text)


if __name__ == "__main__":
    main()
