"""What a suite is told about the run."""

from dataclasses import dataclass
from pathlib import Path

from bench.machine import Machine


@dataclass(frozen=True)
class Settings:
    """The measured machine, and the command line's options under their own names."""

    machine: Machine
    threads: int
    seed: int
    rounds: int
    only: str
    peers: bool
    data: Path | None
    tensorfox: str | None
    cap: float

    def wants(self, case: str) -> bool:
        return self.only in case
