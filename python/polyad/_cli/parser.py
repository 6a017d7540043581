"""The commands and their options. An option that is not given keeps the default of the Python call."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from .._config import __version__
from .._fit.cp import METHODS
from .._fit.stopping import MAX_ITER
from . import batch_command, commands, demo, values
from .inputs import STARTS

_EXAMPLES = {
    "cp": """
  polyad cp claus.mat --rank 3 --nonneg --axes sample,EmAx,ExAx -o model.npz --plot model.png
  polyad cp new.npy --init model.npz --fixed-modes 1,2
  mpiexec -n 4 polyad cp big.npy --rank 16 --mpi --checkpoint big.ckpt -o model.npz""",
    "tucker": """
  polyad tucker cube.h5 --rank 30,30,10 -o model.mat
  polyad tucker cube.npy --max-error 0.01 --hosvd --sequential -o model.npz""",
    "sweep": """
  polyad sweep data.csv --rank 1-6 --plot ranks.png -o suggested.npz""",
    "batch": """
  polyad batch runs/*.mat --rank 3 -o models
  polyad batch stack.npy --tucker 3,3,2 -o models.npz""",
}
_FORMATS = "a NumPy, MATLAB, HDF5, NetCDF-4, Tensor Toolbox, FROSTT or long-format CSV file; NaN marks a gap"
_MODEL_FILE = "as .npz (everything), .mat (MATLAB) or .tns (Tensor Toolbox text, for real CP models)"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _add_input(parser: argparse.ArgumentParser, files: str | None = None) -> None:
    add = parser.add_argument_group("input").add_argument
    add("file", metavar="FILE", nargs=files, help=_FORMATS)
    add("--variable", metavar="NAME", help="the array to read, if the file holds several tensors")
    add("--shape", type=values.shape, help="fold a matrix to this shape, or size a sparse tensor, as in 5,201,61")
    add(
        "--axes",
        type=values.axes,
        help="label each mode with a name, a vector in the file or NAME=VECTOR, as in sample,EmAx,excitation=ExAx",
    )


def _add_output(parser: argparse.ArgumentParser, saved: str, drawn: str | None = None) -> None:
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=values.path, metavar="FILE" if drawn else "PATH", help=f"save {saved}")
    if drawn:
        add("--plot", type=values.path, metavar="FILE", help=f"draw {drawn} in a .png, .pdf, .svg or other image")


def _add_cp_options(parser: argparse.ArgumentParser, from_model: bool = True) -> None:
    add = parser.add_argument_group("CP options (MODES are numbers from 0, or names, as in 0,emission)").add_argument
    add("--method", choices=METHODS, help="the kind of step (default: auto)")
    if from_model:
        kinds = f"a saved model to start from, or a kind of start: {', '.join(STARTS)} (default: auto)"
        add("--init", metavar="FILE|KIND", help=kinds)
        add("--fixed-modes", type=values.modes, metavar="MODES", help="keep these factors as --init gives them")
    else:
        add("--init", choices=STARTS, help="the kind of start (default: auto)")
    add("--nonneg", type=values.modes, nargs="?", const=True, metavar="MODES", help="keep all or some factors >= 0")
    add("--l2", type=float, help="a ridge on the factors, as if the tensor had unit norm (default: 0)")


def _add_running(parser: argparse.ArgumentParser, shared: str | None = None, cut: bool = False) -> None:
    add = parser.add_argument_group("starting and stopping").add_argument
    add("--starts", type=values.number_or_name, metavar="N", help="how many starts to try (default: auto)")
    add("--seed", type=int, help="for the random starts (default: 0)")
    add("--tol", type=float, help="stop when an iteration lowers the error by less than this share")
    add("--factor-tol", type=float, metavar="TOL", help="also stop when no unit column moves further than this")
    add("--max-iter", type=int, metavar="N", help=f"the most iterations from one start (default: {MAX_ITER})")
    add("--time-limit", type=float, metavar="SECONDS", help="stop a fit after this long")
    add = parser.add_argument_group("running").add_argument
    add("--threads", type=int, metavar="N", help="the most threads to use (default: all available)")
    if shared:
        add("--checkpoint", type=values.path, metavar="FILE", help="keep the work here; the same command resumes it")
        add("--mpi", action="store_true", help=f"share {shared} among the ranks that mpiexec or srun started")
    if cut:
        add("--mpi-mode", type=values.number_or_name, metavar="MODE", help="the mode that --mpi cuts (default: 0)")


def _add_cp(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rank", type=int, metavar="R", help="the number of components; needed without --init FILE")
    _add_input(parser)
    _add_output(parser, f"the model {_MODEL_FILE}", "the factors")
    _add_cp_options(parser)
    _add_running(parser, "the tensor", cut=True)


def _add_tucker(parser: argparse.ArgumentParser) -> None:
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        "--rank",
        "--ranks",
        dest="ranks",
        nargs="+",
        metavar="R",
        help="one rank, one for each mode as in 30,30,none, or some by name as in band=10; "
        "'none' or no mention keeps a mode whole (default: an exact model)",
    )
    size.add_argument("--max-error", type=float, metavar="E", help="choose the ranks to meet this relative error")
    _add_input(parser)
    _add_output(parser, "the model as .npz (everything) or .mat (MATLAB)", "the factors")
    add = parser.add_argument_group("Tucker options").add_argument
    add("--init", metavar="FILE", help="a saved model to start from, which also gives the ranks")
    add("--hosvd", action="store_true", help="compute the plain HOSVD, with no iterations")
    add("--sequential", action="store_true", help="with --hosvd, project on each factor in turn, which is faster")
    _add_running(parser, "the tensor", cut=True)


def _add_sweep(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--rank",
        "--ranks",
        dest="ranks",
        type=values.rank_ranges,
        nargs="+",
        required=True,
        metavar="R",
        help="the ranks to try, as in 1-6 or 2,4,8; a single R means 1-R",
    )
    add("--mode", type=values.number_or_name, help="the mode that split-half divides (default: 0)")
    add(
        "--holdout",
        type=values.number_or_name,
        metavar="KIND|MODE|FILE",
        help="what the refits must predict: auto (the default), entries, whole fibers along a mode, "
        "or the entries that are True in a boolean .npy file",
    )
    _add_input(parser)
    _add_output(parser, f"the model of the suggested rank {_MODEL_FILE}", "the table's columns")
    _add_cp_options(parser, from_model=False)
    _add_running(parser)


def _add_batch(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--rank", type=int, metavar="R", help="fit CP models of this rank")
    add("--tucker", dest="ranks", metavar="RANKS", help="fit Tucker models, as in 3 or 3,none,2 or band=10")
    add("--max-error", type=float, metavar="E", help="fit Tucker models whose ranks meet this relative error")
    parser.add_argument(
        "--stacked",
        action=argparse.BooleanOptionalAction,
        help="the one FILE holds tensors along its first axis (default: if it has four modes or more)",
    )
    _add_input(parser, files="+")
    _add_output(
        parser, "a model for each FILE in this folder, or a stack's batch in this .npz; a rerun skips finished ones"
    )
    _add_cp_options(parser)
    _add_running(parser, "the items")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="polyad", description="Dense tensor decompositions.", epilog="polyad COMMAND --help lists its options."
    )
    parser.add_argument("--version", action="version", version=f"polyad {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: Callable[[Any, Any], int | None], summary: str) -> argparse.ArgumentParser:
        child = subparsers.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"examples:{_EXAMPLES[name]}" if name in _EXAMPLES else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
        )
        child.add_argument("--json", action="store_true", default=False, help="print one JSON object")
        child.set_defaults(run=run)
        return child

    _add_cp(command("cp", commands.run_cp, "fit a CP model to a tensor"))
    _add_tucker(command("tucker", commands.run_tucker, "fit a Tucker model to a tensor"))
    _add_sweep(command("sweep", commands.run_sweep, "fit CP models at several ranks, judge them and suggest one"))
    _add_batch(command("batch", batch_command.run, "fit a model to each of many tensors, going on past bad ones"))
    command("demo", demo.run, "recover the spectra of simulated fluorescent dyes from their mixtures")
    command("info", commands.run_info, "show the version, instruction set and threads")
    return parser
