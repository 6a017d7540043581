"""What is installed, and how it will run."""

from ._base.threads import thread_count
from ._native import ISA, core

__version__ = "0.2.0"


def configuration() -> dict[str, str | int]:
    return {
        "version": __version__,
        "instruction set": ISA,
        "vector bits": core.vector_bits,
        "threads": thread_count(None),
        "Eigen": ".".join(map(str, core.eigen_version)),
    }


def show_config() -> None:
    """Print the version, the instruction set in use, the default number of threads and Eigen's version."""
    for name, value in configuration().items():
        print(f"{name}: {value}")
