"""Colours, marks and legends."""

from collections.abc import Sequence
from typing import Any

from .._base.extras import require
from ._figure import setting
from ._types import Artist, Axes, Figure

# Okabe and Ito's colours, with Tol's wine for their yellow, which is too faint for a line.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#555555")
_MARKERS = "os^DPhp<>*"
_DASHES = ("-", "--", ":", "-.")

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # for any text that may come from the user
GUIDE: dict[str, Any] = {"color": "0.6", "linewidth": 0.7, "zorder": 0.5}
_LONGEST_NAME = 40


def series(index: int) -> dict[str, Any]:
    """The colour, dashes and marker of a series. A colour cycle that the user has set comes before ours."""
    cycle = setting("axes.prop_cycle")
    if cycle == require("matplotlib", "plot").rcParamsDefault["axes.prop_cycle"]:
        styles = [{"color": color} for color in PALETTE]
    else:
        styles = list(cycle)
    lap, place = divmod(index, len(styles))
    ours = {"color": ink(), "linestyle": _DASHES[lap % len(_DASHES)], "marker": _MARKERS[index % len(_MARKERS)]}
    return {key: styles[place].get(key, value) for key, value in ours.items()}


def ink() -> Any:
    return setting("text.color")


def marker_size(share: float = 0.7) -> float:
    return float(share * setting("lines.markersize"))


def flag(axes: Axes, x: Sequence[float], y: Sequence[float], label: str) -> None:
    """Marks points as "Degenerate" or "Unconverged"."""
    if len(x):
        marker = "x" if label == "Degenerate" else "o"
        axes.plot(x, y, marker, color=ink(), fillstyle="none", markersize=marker_size(1.5), label=label, zorder=4)


def shorten(name: str) -> str:
    """Without its middle, if it would crowd out the panel. Names tend to differ at their ends."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def labelled(*panels: Axes) -> list[tuple[Artist, str]]:
    """One legend entry for each label that we gave to something in these panels."""
    entries = {
        label: handle for axes in panels for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    return [(handle, label) for label, handle in entries.items()]


def legend(owner: Axes | Figure, entries: Sequence[tuple[Artist, str]], title: str | None = None, **place: Any) -> None:
    """A legend whose texts are shown as they are."""
    # The names go in afterwards, since matplotlib may drop one that begins with an underscore.
    made = owner.legend([handle for handle, _ in entries], ["-"] * len(entries), title=title, frameon=False, **place)
    made.get_title().set(multialignment="center", **LITERAL)
    for text, (_, name) in zip(made.get_texts(), entries, strict=True):
        text.set(text=shorten(name), **LITERAL)


def legend_width(names: Sequence[str]) -> float:
    """Of one column, in font sizes."""
    return 4.5 + 0.6 * max(len(shorten(name)) for name in names)
