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
    "surfaces-organs",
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
    "mikan-rs",
    "medpy",
    "surface-distance",
    "connected-components-3d",
    "adeval",
)
RUN_PACKAGES = ("numpy", "duckdb", "pandas", "pytrec-eval-terrier")
HEADER = [
    "Job",
    "Time",
    "Speed over the reference",
    "Speed over the fastest peer",
    "Time relative to a basic step",
    "Peak memory",
    "Growth",
]
PLAIN_NAMES = {"bare product": "matrix product", "its products": "its matrix products"}


def beside_target(figure: str, target: str, is_met: bool) -> str:
    return f"{figure} (target {target}{'' if is_met else ', **missed**'})"


class Row:
    def __init__(self, case: Case, measured: dict[str, Any]) -> None:
        self.case, self.seconds, self.info = case, measured["stats"]["min"], measured["extra_info"]
        self.gains = {name: seconds / self.seconds for name, (seconds, _) in self.info["peers"].items()}
        self.peer = min(self.gains, key=self.gains.__getitem__, default=None)

    def against(self, role: str, name: str | None = None) -> str:
        if not self.info[role]:
            return "-"
        seconds, share = self.info[role][name or next(iter(self.info[role]))]
        return " ".join(filter(None, [times(seconds / self.seconds), name, f"on {share:.2%}" if share < 1 else ""]))

    def time_cell(self) -> str:
        figure, most = duration(self.seconds), self.case.most_seconds
        return beside_target(figure, f"< {duration(most)}", self.seconds < most) if most else figure

    def peers_cell(self) -> str:
        """The fastest peer, and then each other peer that has a target."""
        figures = {self.peer: self.against("peers", self.peer)}
        for name, least in self.case.faster_than:
            peer = self.peer if name == "fastest peer" else name
            figure = figures.get(peer, f"{times(self.gains[peer])} {peer}")
            figures[peer] = beside_target(figure, f"≥ {least:g}x", self.gains[peer] >= least)
        return "; ".join(figures.values())

    def floor_cell(self) -> str:
        ((name, (seconds, _)),) = self.info["floor"].items()
        ratio, most = self.seconds / seconds, self.case.within_floor
        figure = f"{times(ratio)} {PLAIN_NAMES.get(name, name)}"
        return beside_target(figure, f"≤ {most:.3g}x", ratio <= most) if most else figure

    def memory_cell(self) -> str:
        megabytes, most = self.info["megabytes"], self.case.most_megabytes
        figure = f"{megabytes:,.0f} MB"
        return beside_target(figure, f"< {most:g} MB", megabytes < most) if most else figure

    def cells(self) -> list[str]:
        speeds = [self.against("reference"), self.peers_cell(), self.floor_cell()]
        growth = times(self.seconds / self.info["tenth_seconds"])
        return [self.case.title, self.time_cell(), *speeds, self.memory_cell(), growth]

    def headline(self) -> list[str]:
        return [self.case.title, duration(self.seconds), self.against("peers", self.peer)]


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
    process_rows = [row for each in measured.values() for row in each["extra_info"].get("rows", [])]
    tables = {"results": table(HEADER, [row.cells() for row in rows]), "processes": target_table(process_rows)}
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
        headlines = [row.headline() for row in rows if row.case.name in HEADLINES]
        fill(ROOT / "docs/benchmarks.md", machine=machine(runs[-1]), **tables)
        fill(ROOT / "README.md", headlines=table([HEADER[at] for at in (0, 1, 3)], headlines))
        plots.save(chart(rows), ROOT / "docs/benchmarks.png")


if __name__ == "__main__":
    main()
