"""The values of options, from their text."""

import argparse
import re
from pathlib import Path

from .._files.axes import Axis
from .._fit.tucker import Ranks


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


def number_or_name(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?\d+", text) else text


def modes(text: str) -> list[int | str]:
    items = [item.strip() for item in text.split(",")]
    if not all(items):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of modes such as 0,2 or sample,time")
    return [number_or_name(item) for item in items]


def shape(text: str) -> list[int]:
    try:
        return [int(item) for item in re.split("[,x]", text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a shape such as 5,201,61") from None


def axes(text: str) -> list[Axis]:
    entries = []
    for item in text.split(","):
        name, _, vector = (part.strip() for part in item.rpartition("="))
        entries.append(Axis(name or None, None if vector.lower() in ("", "none") else vector))
    return entries


def tucker_ranks(text: str) -> Ranks:
    def rank(item: str) -> int | None:
        return None if item.strip().lower() == "none" else int(item)

    try:
        if "=" in text:
            pairs = [item.split("=") for item in text.split(",") if item]
            by_mode = {number_or_name(mode.strip()): rank(item) for mode, item in pairs}
            if len(by_mode) < len(pairs):
                raise argparse.ArgumentError(None, f"the ranks {text!r} name a mode twice")
            return by_mode
        ranks = [rank(item) for item in text.replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentError(None, f"{text!r} is not a list of ranks such as 3,none,2 or band=10") from None
    return ranks[0] if len(ranks) == 1 and ranks[0] is not None else ranks


def rank_ranges(text: str) -> list[int | range]:
    items: list[int | range] = []
    for item in text.split(","):
        found = re.fullmatch(r"(\d{1,4})(?:(?:-|:|\.\.)(\d{1,4}))?", item.strip())
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise argparse.ArgumentTypeError(f"{text!r} is not a list of ranks such as 1-6 or 2,4,8")
        items.append(range(int(found[1]), int(found[2]) + 1) if found[2] else int(found[1]))
    return items
