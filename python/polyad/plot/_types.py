"""Matplotlib's types for annotations. An alias is evaluated lazily, so `inspect.signature` needs no Matplotlib."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib import artist, axes, axis, figure

type Artist = artist.Artist
type Axes = axes.Axes
type Axis = axis.Axis
type Figure = figure.Figure
