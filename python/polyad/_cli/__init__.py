"""The ``polyad`` command."""

import argparse
import contextlib
import io
import os
import sys
import warnings
from collections.abc import Sequence

from .._fit.group import ALONE
from .output import one_line
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command. Errors and warnings are a line each on standard error."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = build_parser()
    with contextlib.ExitStack() as silence:
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                status = _run(parser, words, silence)
                sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as `head`, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            return 141
        except argparse.ArgumentError as error:
            parser.error(one_line(error))
        except (ValueError, TypeError, OSError, MemoryError, ImportError, RuntimeError) as error:
            print(f"polyad: error: {one_line(error)}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print("polyad: interrupted", file=sys.stderr)
            return 130
        for warning in caught:
            print(f"polyad: warning: {warning.message}", file=sys.stderr)
    return status


def _run(parser: argparse.ArgumentParser, words: list[str], silence: contextlib.ExitStack) -> int:
    # MPI starts before parsing, so that a mistake in the options is reported once too.
    if "--mpi" not in words and "mpi" not in (arguments := parser.parse_args(words)):
        return arguments.run(arguments, ALONE) or 0
    from ..mpi.group import Ranks

    ranks = Ranks(None)
    if ranks.rank > 0:
        silence.enter_context(contextlib.redirect_stdout(io.StringIO()))
        silence.enter_context(contextlib.redirect_stderr(io.StringIO()))
    with ranks.together():
        arguments = parser.parse_args(words)
        return arguments.run(arguments, ranks) or 0
