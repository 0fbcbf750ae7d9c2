"""Turns pytest-benchmark's JSON into the tables and chart of docs/benchmarks.md, and the README's headline rows."""

import argparse
import json
import os
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

import threadpoolctl

from benchmarks.cases import CASES
from benchmarks.harness import Case
from benchmarks.tables import ROOT, duration, fill, table, times
from fastmetrics import plots
from fastmetrics.backends.cpu.runtime import instruction_sets
from fastmetrics.dispatch import default_threads

HEADLINES = (
    "reid-distances",
    "reid-large",
    "recsys-million",
    "recsys-gowalla",
    "confusion-uint8",
    "roc",
    "rprecision",
    "fid-statistics",
    "pixel-auc",
    "balls",
)
PACKAGES = (
    "numpy",
    "scipy",
    "numba",
    "torch",
    "torchmetrics",
    "implicit",
    "faiss-cpu",
    "scors",
    "scikit-learn",
    "fastreid",
    "pytorch-fid",
    "prdc",
    "torch-fidelity",
)
RUN_PACKAGES = ("numpy", "duckdb", "pandas", "pytrec-eval-terrier")


class Row:
    def __init__(self, case: Case, measured: dict[str, Any]) -> None:
        self.case, self.seconds, self.info = case, measured["stats"]["min"], measured["extra_info"]
        self.gains = {name: seconds / self.seconds for name, (seconds, _) in self.info["peers"].items()}
        self.peer = min(self.gains, key=self.gains.__getitem__, default=None)
        ((self.floor, (floor_seconds, _)),) = self.info["floor"].items()
        self.over_floor = self.seconds / floor_seconds

    def against(self, role: str, name: str | None = None) -> str:
        if not self.info[role]:
            return "-"
        seconds, share = self.info[role][name or next(iter(self.info[role]))]
        return " ".join(filter(None, [times(seconds / self.seconds), name, f"(on {share:.2%})" if share < 1 else ""]))

    def cells(self) -> list[str]:
        rivals = [self.against("reference"), self.against("peers", self.peer), f"{times(self.over_floor)} {self.floor}"]
        growth = times(self.seconds / self.info["tenth_seconds"])
        return [self.case.title, duration(self.seconds), *rivals, f"{self.info['megabytes']:,.0f} MB", growth]

    def targets(self) -> list[list[Any]]:
        case, megabytes, rows = self.case, self.info["megabytes"], []
        for name, least in case.faster_than:
            gain = self.gains[self.peer if name == "fastest peer" else name]
            rows.append([f"at least {least:g}x {name}", times(gain), gain >= least])
        if most := case.within_floor:
            rows.append([f"at most {most:.3g}x {self.floor}", times(self.over_floor), self.over_floor <= most])
        if most := case.most_seconds:
            rows.append([f"under {duration(most)}", duration(self.seconds), self.seconds < most])
        if most := case.most_megabytes:
            rows.append([f"under {most:g} MB", f"{megabytes:.0f} MB", megabytes < most])
        return [[case.title, *row] for row in rows]


def target_table(targets: list[list[Any]]) -> str:
    return table(["Job", "Target", "Measured", "Met"], [[*row[:3], "yes" if row[3] else "**no**"] for row in targets])


def processor(results: dict[str, Any]) -> str:
    brand = results["machine_info"]["cpu"]["brand_raw"]
    return f"{default_threads()} cores of {brand} ({instruction_sets.CPU_NAME}; {instruction_sets.describe()})"


def versions(packages: tuple[str, ...]) -> str:
    return ", ".join(f"{name} {metadata.version(name)}" for name in packages)


def machine(results: dict[str, Any]) -> str:
    blas = next(each for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas")
    labels = "Market-1501's own" if os.environ.get("FASTMETRICS_TEST_DATA") else "generated"
    host = results["machine_info"]
    return (
        f"{processor(results)}, "
        f"{blas['internal_api']} {blas['version']} with its {blas.get('architecture')} kernels, "
        f"Python {host['python_version']}, {versions(PACKAGES)}. Re-ID labels are {labels}."
    )


def chart(rows: list[Row]) -> Any:
    from matplotlib.figure import Figure

    rows = [row for row in rows if row.peer][::-1]
    figure = Figure(figsize=(9, 0.3 * len(rows) + 1), layout="constrained")
    axes, gains = figure.subplots(), [row.gains[row.peer] for row in rows if row.peer]
    bars = axes.barh([row.case.title for row in rows], gains, color="#3b7dbd")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.bar_label(
        bars, [f"{times(gain)} {row.peer}" for gain, row in zip(gains, rows, strict=True)], padding=3, fontsize=8
    )
    axes.set(
        xscale="log", xlim=(min(1, *gains) / 2, 5 * max(gains)), xlabel="Speed over the fastest peer", ymargin=0.01
    )
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params(labelsize=8)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="a case in a later file replaces that of an earlier one")
    parser.add_argument("--write", action="store_true", help="update the docs; without it, only print")
    arguments = parser.parse_args()
    runs = [json.loads(path.read_text()) for path in arguments.results]
    measured = {each["name"]: each for run in runs for each in run["benchmarks"]}
    rows = [Row(case, each) for case in CASES if (each := measured.get(f"test_case[{case.name}]"))]
    targets = [target for row in rows for target in row.targets()]
    targets += [row for each in measured.values() for row in each["extra_info"].get("rows", [])]
    header = [
        "Job",
        "Time",
        "Speed over the reference",
        "Speed over the fastest peer",
        "Time over the floor",
        "Peak memory",
        "Growth",
    ]
    tables = {
        "results": table(header, [row.cells() for row in rows]),
        "targets": target_table(targets),
    }
    run_rows = [row for each in measured.values() for row in each["extra_info"].get("run_rows", [])]
    print(*tables.values(), target_table(run_rows), sep="\n\n")
    if arguments.write and run_rows:
        fill(
            ROOT / "docs/benchmarks.md",
            runs=f"{processor(runs[-1])}, {versions(RUN_PACKAGES)}.\n\n{target_table(run_rows)}",
        )
    if arguments.write and (rows or not run_rows):
        if {row.case.name for row in rows} != {case.name for case in CASES}:
            sys.exit("The docs are left alone, since they need every CPU case.")
        headlines = [[row.cells()[at] for at in (0, 1, 3, 4)] for row in rows if row.case.name in HEADLINES]
        fill(ROOT / "docs/benchmarks.md", machine=machine(runs[-1]), **tables)
        fill(ROOT / "README.md", headlines=table([header[at] for at in (0, 1, 3, 4)], headlines))
        plots.save(chart(rows), ROOT / "docs/benchmarks.png")


if __name__ == "__main__":
    main()
