"""Labels in a saved file: a JSON description, which names the members that hold the coordinates."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.arrays import Array
from ..._base.labels import Coordinate, Labels
from .members import Reader, Writer
from .objects import decode, encode

_PLAIN = "biufcmMSU"
_RESTORED = {"object": "O", "json": "O", "json_string": "T"}  # the dtype of each other form


class LabelWriter:
    """Writes each distinct array once, since the items of a batch mostly share theirs."""

    def __init__(self, archive: Writer) -> None:
        self._archive = archive
        self._written: dict[tuple[str, bytes], str] = {}

    def describe(self, labels: Labels | None, shape: Sequence[int] | None = None) -> dict[str, Any] | None:
        if labels is None:
            return None
        if shape is not None:
            _check(labels, shape)
        return {
            "dims": labels.dims,
            "units": labels.units,
            "coords": [
                None if values is None else self._put(values, dim)
                for dim, values in zip(labels.dims, labels.coords, strict=True)
            ],
            "auxiliary": [
                {"name": name, "mode": mode, "unit": unit, **self._put(values, name)}
                for name, mode, values, unit in labels.auxiliary
            ],
        }

    def _put(self, values: Array, name: str) -> dict[str, str]:
        stored, form = _plain_form(np.asarray(values), name)
        key = stored.dtype.str, stored.tobytes()
        if key not in self._written:
            self._written[key] = f"coords_{len(self._written)}"
            self._archive.put(self._written[key], stored)
        return {"member": self._written[key], "form": form}


class LabelReader:
    def __init__(self, archive: Reader) -> None:
        self._archive = archive
        self._read: dict[tuple[str, str], Array] = {}

    def labels(self, description: dict[str, Any] | None, shape: Sequence[int] | None) -> Labels | None:
        if description is None:
            return None
        labels = Labels(
            tuple(map(str, description["dims"])),
            tuple(None if entry is None else self._get(entry) for entry in description["coords"]),
            tuple(map(str, description["units"])),
            tuple(Coordinate(e["name"], e["mode"], self._get(e), e["unit"]) for e in description["auxiliary"]),
        )
        if shape is not None:
            _check(labels, shape)
        return labels

    def _get(self, entry: dict[str, str]) -> Array:
        key = member, form = entry["member"], entry["form"]
        if key not in self._read:
            stored = self._archive.array(member, _PLAIN, [None])
            if form in ("json", "json_string"):
                stored = np.fromiter((decode(json.loads(text)) for text in stored.tolist()), object, len(stored))
            self._read[key] = stored if form == "plain" else stored.astype(_RESTORED[form], copy=False)
        return self._read[key]


def _plain_form(values: Array, name: str) -> tuple[Array, str]:
    """An array that needs no pickling, and the name of the way back from it."""
    if values.dtype.kind in _PLAIN:
        return values, "plain"
    items = values.tolist()
    # NumPy's fixed-width text drops trailing NULs.
    if values.dtype.kind == "O" and all(isinstance(item, str) and not item.endswith("\0") for item in items):
        return np.array(items, str), "object"
    try:
        texts = np.array([json.dumps(encode(item)) for item in items], bytes)
    except TypeError as error:
        raise TypeError(
            f"the coordinates {name!r} hold {error}, which cannot be saved without pickling; "
            "use numbers, text or dates, or set the model's labels to None"
        ) from None
    return texts, "json_string" if values.dtype.kind == "T" and not hasattr(values.dtype, "na_object") else "json"


def _check(labels: Labels, shape: Sequence[int]) -> None:
    axes = [*enumerate(labels.coords), *((other.mode, other.values) for other in labels.auxiliary)]
    if not len(labels.dims) == len(labels.coords) == len(labels.units) == len(shape) or any(
        mode not in range(len(shape)) or (values is not None and np.shape(values) != (shape[mode],))
        for mode, values in axes
    ):
        raise ValueError(f"the labels of {labels.dims} do not fit the shape {tuple(shape)}")
