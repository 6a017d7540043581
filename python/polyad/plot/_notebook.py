"""A figure that a notebook shows once."""

from .._base.extras import require

_pyplot = require("matplotlib.pyplot", "plot")


class ShownOnce(_pyplot.Figure):  # type: ignore[misc, name-defined]
    """A notebook shows a cell's value, and then every figure that pyplot holds. This one leaves pyplot when shown."""

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> None:
        # IPython asks for this first, and on None goes on to its usual image formats.
        if "inline" in _pyplot.get_backend():
            _pyplot.close(self)
