"""Draws every ratio in some result files: ``python -m bench.chart docs/speed.svg RESULTS.json ...``."""

import json
import sys
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

SUITES = {
    "sweep": "an ALS sweep",
    "solve": "default CP, to the answer",
    "gaps": "with gaps or nonneg",
    "hosvd": "HOSVD",
    "hooi": "HOOI",
    "batch": "batches",
    "kernels": "kernels",
    "wide": "drawn cases of every call",
}


def ratios(rows: list[dict[str, Any]]) -> list[float]:
    races = [row for row in rows if row.get("peers") and "NumPy wrapper" not in row["peers"]]
    return [min(row["peers"].values()) / row["ours"] for row in races]


def draw(results: dict[str, list[dict[str, Any]]]) -> Figure:
    figure = Figure((7, 3.6), layout="constrained")
    axes, rng = figure.subplots(), np.random.default_rng(0)
    names = [name for name in SUITES if name in results]
    for place, name in enumerate(names):
        found = ratios(results[name])
        axes.plot(found, place + rng.uniform(-0.18, 0.18, len(found)), ".", color="#0072b2", alpha=0.6)
        for value, offset, side in ((min(found), -6, "right"), (max(found), 6, "left")):
            axes.annotate(
                f"{value:.2g}×" if value < 10 else f"{value:.0f}×",
                (value, place),
                (offset, 0),
                textcoords="offset points",
                ha=side,
                va="center",
            )
    axes.axvline(1, color="0.5", linewidth=0.8, zorder=0)
    axes.set(xscale="log", xlabel="times faster than the fastest peer; a dot is a case")
    axes.set_yticks(range(len(names)), [SUITES[name] for name in names])
    axes.xaxis.set(major_formatter="{x:g}×", minor_formatter=NullFormatter())
    axes.margins(x=0.17)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    suites = {
        name: rows for path in sys.argv[2:] for name, rows in json.loads(Path(path).read_text())["suites"].items()
    }
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "polyad"}):
        draw(suites).savefig(sys.argv[1], metadata={"Date": None} if sys.argv[1].endswith(".svg") else None)
