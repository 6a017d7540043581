"""The rows that suites yield, and their Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean


@dataclass
class Race:
    """One case timed for us and the peers, in seconds."""

    case: str
    ours: float
    peers: dict[str, float] = field(default_factory=dict)
    agrees: bool | None = None  # None: nothing to compare with
    roofline: float | None = None
    error: float | None = None
    unfinished: list[str] = field(default_factory=list)  # peers whose time is only a lower bound

    def enter(self, outcomes: dict[str, tuple[float, bool]]) -> None:
        """Record each peer's seconds, and whether it arrived."""
        self.peers = {peer: seconds for peer, (seconds, _) in outcomes.items()}
        self.unfinished = [peer for peer, (_, arrived) in outcomes.items() if not arrived]


@dataclass
class Check:
    """One case held against a bound."""

    case: str
    cells: dict[str, str]
    passed: bool


@dataclass
class Skipped:
    case: str
    reason: str


Row = Race | Check | Skipped


@dataclass(frozen=True)
class Target:
    """The ratios wanted over the fastest of `peers`, on each case and in geometric mean."""

    peers: tuple[str, ...]
    each: float
    mean: float | None = None
    share: float | None = None  # this share of the roofline also does for a case, if no peer is faster
    cases: str = ""  # applies to the cases whose names contain this

    def ratio(self, race: Race) -> float | None:
        times = [race.peers[peer] for peer in self.peers if peer in race.peers]
        return min(times) / race.ours if times and self.cases in race.case else None

    def is_met(self, race: Race, ratio: float) -> bool:
        at_roofline = self.share is not None and (race.roofline or 0) >= self.share * race.ours
        return ratio >= (1 if at_roofline else self.each)


def is_wrong(row: Row) -> bool:
    return (isinstance(row, Race) and row.agrees is False) or (isinstance(row, Check) and not row.passed)


def show(title: str, rows: Iterable[Row], targets: Sequence[Target]) -> list[Row]:
    """Print the rows as they come, then how they stand against the targets, and return them."""
    print(f"\n## {title}", flush=True)
    seen: list[Row] = []
    header: list[str] = []
    for row in rows:
        seen.append(row)
        if isinstance(row, Skipped):
            continue
        cells = _race_cells(row, targets) if isinstance(row, Race) else {**row.cells, "passes": _yes(row.passed)}
        if header != list(cells):
            header = list(cells)
            print(f"\n| case | {' | '.join(header)} |\n|---|{'--:|' * len(header)}")
        print(f"| {row.case} | {' | '.join(cells.values())} |", flush=True)
    print()
    for target in targets:
        _summarise(target, [row for row in seen if isinstance(row, Race)])
    for row in seen:
        if isinstance(row, Skipped):
            print(f"- Skipped {row.case}: {row.reason}.")
        elif is_wrong(row):
            print(f"- FAILED: {row.case}.")
    return seen


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def _yes(value: bool | None) -> str:
    return {True: "yes", False: "NO", None: "-"}[value]


def _race_cells(race: Race, targets: Sequence[Target]) -> dict[str, str]:
    cells = {"polyad, ms": milliseconds(race.ours)}
    for target in targets:
        if (ratio := target.ratio(race)) is None or f"{target.peers[0]}, ms" in cells:
            continue
        times = {peer: race.peers[peer] for peer in target.peers if peer in race.peers}
        bound = {peer: ">" if peer in race.unfinished else "" for peer in times}
        cells |= {f"{peer}, ms": bound[peer] + milliseconds(times[peer]) for peer in times}
        column = f"ratio to {target.peers[0]}" if "ratio" in cells else "ratio"
        cells[column] = f"{bound[min(times, key=times.__getitem__)]}{ratio:.2f}×"
    if "ratio" not in cells:  # peers that no target counts
        cells |= {f"{peer}, ms": milliseconds(seconds) for peer, seconds in race.peers.items()}
    if race.roofline is not None:
        cells["roofline"] = f"{race.roofline / race.ours:.0%}"
    if race.error is not None:
        cells["error"] = f"{race.error:.7f}"
    return cells | {"agrees": _yes(race.agrees)}


def _summarise(target: Target, races: Sequence[Race]) -> None:
    ratios = [(ratio, race) for race in races if (ratio := target.ratio(race)) is not None]
    if not ratios:
        return
    worst, worst_race = min(ratios, key=lambda pair: pair[0])
    mean = geometric_mean(ratio for ratio, _ in ratios)
    misses = [race.case for ratio, race in ratios if not target.is_met(race, ratio)]
    goal = f"{target.each:g}× on each"
    if target.share:
        goal += f", or {target.share:.0%} of the roofline and no slower"
    if target.mean:
        goal += f" and {target.mean:g}× in geometric mean"
        misses += ["the geometric mean"] if mean < target.mean else []
    peers = ", ".join(peer for peer in target.peers if peer in worst_race.peers)
    print(f"- Against {peers}: worst {worst:.2f}× ({worst_race.case}), geometric mean {mean:.2f}×.")
    print(f"  Target {goal}: {'MISSED by ' + '; '.join(misses) if misses else 'met'}.")
