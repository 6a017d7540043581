"""Lay a mode's coordinates along the horizontal axis of a panel."""

import datetime
import itertools
import math
import numbers
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.extras import require
from ._names import as_text
from ._scales import whole_ticks
from ._style import GUIDE, LITERAL, PALETTE, shorten
from ._types import Axes

SHORT = 20  # a mode up to this size shows its individual points
_NAMES_ACROSS, _MOST_NAMES = 13, 30  # that fit a panel, and for which it is widened
_MOST_BARS = 48
_LETTERS_ACROSS = 26  # of a panel
_DURATIONS = (("D", "days"), ("h", "h"), ("m", "min"), ("s", "s"), ("ms", "ms"), ("us", "µs"), ("ns", "ns"))


class ModeAxis:
    """Where each index of a mode goes (`x`), how its values are drawn (`kind`), and the ticks that name it."""

    def __init__(self, size: int, name: str, coords: Array | None, unit: str, kind: str | None, series: int) -> None:
        values = None if coords is None else _narrowed(coords)
        if values is not None and values.dtype.kind == "m":
            values, unit = _durations(values)
        measured = values is not None and values.dtype.kind in "iufM" and bool(np.isfinite(values).all())
        self.title = shorten(name) + (f" ({shorten(unit)})" if unit else "")
        self.kind = kind or _suitable_kind(size, values, measured, series)
        self.x: Array = np.arange(size)
        self._ticks: list[float] = []
        self._names: list[str] = []
        self._borders: list[float] = []
        if values is not None and measured and self.kind != "bars":
            self.x = values
        elif values is not None:
            self._name_indices(values)
        elif self.kind == "bars" and size <= 10:
            self._name_indices(self.x)
        self._slots = size / np.diff(self._ticks).min(initial=size)  # names across the panel, at their closest
        self._upright = self._slots * (1 + max(map(len, self._names), default=0)) <= _LETTERS_ACROSS * self.width

    @property
    def width(self) -> float:
        """As a multiple of an ordinary panel's."""
        return max(1, len(self._names) / _NAMES_ACROSS)

    @property
    def depth(self) -> float:
        """The extra height that slanted names take, in font sizes."""
        return 0 if self._upright else 0.42 * max(map(len, self._names))

    def apply(self, axes: Axes) -> None:
        x = self.x
        axes.set_xlabel(self.title, **LITERAL)
        if self._names:
            slanted = {"rotation": 45, "ha": "right", "va": "center", "rotation_mode": "anchor"}
            slant: dict[str, Any] = {"rotation": 90} if self._slots > 8 else slanted
            axes.set_xticks(self._ticks, self._names, **LITERAL, **({} if self._upright else slant))
            axes.tick_params(axis="x", which="minor", bottom=False, top=False)
            for border in self._borders:
                axes.axvline(border, linestyle=":", **GUIDE)
        elif x.dtype.kind == "M":
            dates = require("matplotlib.dates", "plot")
            locator = dates.AutoDateLocator(minticks=2, maxticks=6)
            axes.xaxis.set_major_locator(locator)
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif _is_geometric(x):
            axes.set_xscale("log")
        elif x.dtype.kind in "iu":
            whole_ticks(axes.xaxis, 3 if x.max() >= 10_000 else "auto")  # long numbers would touch
        if len(x) > SHORT and self.kind == "line":
            axes.margins(x=0)
        # A spectrum in ppm or wavenumbers is read in its stored direction; a short dilution series is not.
        if len(x) > SHORT and (x[1:] < x[:-1]).all():
            axes.invert_xaxis()

    def _name_indices(self, values: Array) -> None:
        size = len(values)
        if size > _NAMES_ACROSS:
            keys = np.array([as_text(value) for value in values]) if values.dtype.kind == "O" else values
            edges = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True]).tolist()
            if len(edges) - 1 <= min(_NAMES_ACROSS, size / 2):
                self._name_groups(values, edges)
                return
        shown = range(0, size, 1 if size <= _MOST_NAMES else math.ceil(size / _NAMES_ACROSS))
        self._ticks, self._names = list(shown), [shorten(as_text(values[index])) for index in shown]

    def _name_groups(self, values: Array, edges: list[int]) -> None:
        """One name for each run of equal ones, as near its middle as the next name allows."""
        self._borders = [edge - 0.5 for edge in edges[1:-1]]
        limit = math.inf
        for first, end in reversed(list(itertools.pairwise(edges))):
            tick = min((first + end - 1) / 2, limit)
            if tick >= first:
                self._ticks.insert(0, tick)
                self._names.insert(0, shorten(as_text(values[first])))
                limit = tick - len(values) / _NAMES_ACROSS


def _suitable_kind(size: int, values: Array | None, measured: bool, series: int) -> str:
    if values is None and size > 12:
        return "line"
    if values is not None and measured and size > 1:
        return "line" if len(np.unique(values)) == size else "markers"
    return "bars" if size * series <= _MOST_BARS and series <= len(PALETTE) else "markers"


def _narrowed(coords: Array) -> Array:
    """Python objects as an array of numbers, dates or durations, if they are all of one such sort."""
    if coords.dtype.kind != "O":
        return coords
    if all(isinstance(item, numbers.Real) for item in coords):
        return coords.astype(np.float64)
    if all(isinstance(item, datetime.timedelta) for item in coords):
        return coords.astype("timedelta64[us]")
    if all(isinstance(item, datetime.date) and item == item for item in coords):  # NaT is unequal to itself
        local = [item.replace(tzinfo=None) if isinstance(item, datetime.datetime) else item for item in coords]
        return np.array(local, "datetime64[us]")
    return coords


def _durations(values: Array) -> tuple[Array, str]:
    """As numbers, in the largest unit of which the longest has two."""
    code, step = np.datetime_data(values.dtype)
    if code in ("Y", "M", "generic"):  # no fixed number of days
        return values.astype(np.int64) * step, {"Y": "years", "M": "months"}.get(code, "")
    scaled = [(values / np.array(1, f"timedelta64[{code}]"), unit) for code, unit in _DURATIONS]
    return next((pair for pair in scaled if (np.abs(pair[0]) >= 2).any()), scaled[-1])


def _is_geometric(x: Array) -> bool:
    """Whether it spans two decades in steps that are even on a logarithmic axis, as doses do."""
    if len(x) < 3 or x.min() <= 0 or x.max() / 100 < x.min():
        return False
    steps = np.diff(np.log(np.unique(x).astype(np.float64)))
    return len(steps) > 1 and bool(steps.max() <= 3 * np.median(steps))
