"""Runs the benchmarks that are named, or all. It prints their medians, spreads and ratios, and writes
them to build/bench/results.json, with a chart beside it."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from matplotlib import pyplot

Row = dict[str, Any]

OUT = Path("build/bench")
BREAK_EVEN = "break-even"
COMMANDS = {
    file.stem.removesuffix("_bench"): ["parhive", "run", str(file)]
    for file in sorted(Path("bench").glob("*_bench.m"))
} | {"placement": [str(OUT / "placement")]}


def rows_of(command: list[str]) -> Iterator[Row]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or []:
            yield judged(json.loads(line))
    if process.returncode:
        sys.exit(f"{command[-1]} has failed.")


def judged(row: Row) -> Row:
    if "value" in row:
        return row | {
            "met": None if row["most"] is None else row["value"] <= row["most"]
        }
    ours, theirs, least = (
        median(row["seconds"]),
        median(row["peer_seconds"]),
        row["least_ratio"],
    )
    met = None if least is None else theirs / ours >= least
    return row | {
        "median": ours,
        "peer_median": theirs,
        "ratio": theirs / ours,
        "met": met,
    }


def with_spread(seconds: list[float]) -> str:
    spread = (max(seconds) - min(seconds)) / 2 / median(seconds)
    return f"{1e3 * median(seconds):10.3f} ms ±{spread:4.0%}"


def line_of(row: Row) -> str:
    if "value" in row:
        figures, target = (
            f"{row['value']:10.3f} {row['unit']}",
            ("at most", row["most"]),
        )
    else:
        ours, theirs = with_spread(row["seconds"]), with_spread(row["peer_seconds"])
        figures = f"{ours}  {row['peer']:20}{theirs}  {row['ratio']:8.3f} times as fast"
        target = ("at least", row["least_ratio"])
    verdict = "met" if row["met"] else "MISSED"
    aim = "" if row["met"] is None else f"  ({target[0]} {target[1]:.3g}: {verdict})"
    return f"{row['work']:62}{figures}{aim}"


def draw(rows: list[Row]) -> None:
    figure, axes = pyplot.subplots(figsize=(6, 3), layout="constrained")
    axes.axhline(1, color="gray", linestyle="--", linewidth=1)
    axes.semilogx(
        [1e3 * it["peer_median"] for it in rows], [it["ratio"] for it in rows], "o-"
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(
        xlabel="The loop's time with for, in ms",
        ylabel="parfor's speed-up",
        ylim=(0, None),
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(OUT / "break-even.png", dpi=120)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(COMMANDS):
        sys.exit(
            f"There is no benchmark {min(unknown)}. Choose from: {', '.join(COMMANDS)}."
        )
    rows = []
    for name in names or COMMANDS:
        print(f"\n{name}", flush=True)
        for row in rows_of(COMMANDS[name]):
            print(line_of(row), flush=True)
            rows.append(row)
            (OUT / "results.json").write_text(json.dumps(rows, indent=1))
    if curve := [row for row in rows if row["work"].startswith(BREAK_EVEN)]:
        draw(curve)


if __name__ == "__main__":
    main(sys.argv[1:])
