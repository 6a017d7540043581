import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

import polyad
from polyad._cli import commands


def test_a_labelled_plotted_saved_model_in_one_command(command):
    x = np.abs(np.load("x.npy"))
    scipy.io.savemat("run.mat", {"X": x.reshape(6, -1, order="F"), "EmAx": np.arange(7.0), "ExAx": np.arange(8.0)})
    status, out, _ = command(
        "cp run.mat --variable X --shape 6,7,8 --axes '$\\bad$,em=EmAx,ExAx' --rank 2 --nonneg em,2 "
        "-o m.npz --plot m.svg --json"
    )
    model = polyad.load_model("m.npz")
    assert (status, model.labels.dims, model.nonneg) == (0, ("$\\bad$", "em", "ExAx"), (1, 2))
    assert_array_equal(model.labels.coords[2], np.arange(8))
    assert json.loads(out)["error"] == model.error == pytest.approx(polyad.cp(x, 2, nonneg=[1, 2]).error)
    assert "ExAx" in Path("m.svg").read_text()


@pytest.mark.parametrize(
    ("line", "output"), [("cp --rank 2", "m.tns"), ("tucker --rank 2", "m.mat"), ("sweep --rank 3", "m.npz")]
)
def test_each_command_saves_and_plots(command, line, output):
    assert command(f"{line} -o {output} --plot m.png x.npy")[0] == 0
    assert polyad.load_model(output).factors[0].shape == (6, 2)
    assert Path("m.png").read_bytes().startswith(b"\x89PNG")
    assert set(os.listdir()) == {"x.npy", "m.png", output}


def test_a_saved_model_as_the_start(command):
    command("cp x.npy --rank 2 -o a.npz")
    assert command("cp x.npy --init a.npz --axes i,j,k --fixed-modes j,k --factor-tol 1e-6 -o b.npz")[0] == 0
    assert_array_equal(polyad.load_model("b.npz").factors[1], polyad.load_model("a.npz").factors[1])
    command("tucker x.npy --axes i,j,k --rank i=2,k=3 --hosvd -o t.npz")
    assert polyad.load_model("t.npz").error == polyad.hosvd(np.load("x.npy"), (2, None, 3)).error
    assert json.loads(command("tucker x.npy --init t.npz --json")[1])["ranks"] == [2, 7, 3]
    assert "must be a CPModel" in command("cp x.npy --init t.npz")[2]


@pytest.mark.parametrize("line", ["cp x.npy", "tucker x.npy", "batch x.npy x.npy", "batch x.npy --stacked"])
def test_checkpoints(command, line):
    assert [command(f"{line} --rank 2 --checkpoint c")[0] for _ in range(2)] == [0, 0]
    assert "checkpoint c is from a fit with" in command(f"{line} --rank 1 --checkpoint c")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cp x.npy -o absent/m.npz", "no folder"),
        ("cp x.npy -o folder.npz", "not a regular file"),
        ("cp x.npy -o m.csv", "must end in"),
        ("cp x.npy --plot m.npz", "must end in"),
        ("tucker x.npy -o m.tns", "must end in"),
        ("cp complex.npy -o m.tns", "complex"),
        ("cp x.npy -o soft.npz", "same file as the input"),
        ("sweep x.npy --plot hard.png", "same file as the input"),
        ("cp x.npy --checkpoint x.npy", "same file as the input"),
        ("cp x.npy --checkpoint m.npz -o ./m.npz", "same file as --checkpoint"),
        ("cp x.npy --init start.npz -o start.npz", "same file as --init"),
        ("cp x.npy --init radnom", "random"),
        ("cp x.npy --fixed-modes 0", "needs a saved model"),
        ("cp x.npy --mpi-mode 1", "needs --mpi"),
        ("tucker x.npy --hosvd --tol 0.1", "no iterations"),
        ("tucker x.npy --sequential", "needs --hosvd"),
    ],
)
def test_refusals_come_before_the_fit(command, monkeypatch, line, message):
    for name in ("fit_cp", "fit_tucker", "fit_hosvd", "rank_sweep"):
        monkeypatch.setattr(commands, name, lambda *_, **__: pytest.fail("it fitted"))
    os.mkdir("folder.npz")
    os.symlink("x.npy", "soft.npz")
    os.link("x.npy", "hard.png")
    np.save("complex.npy", 1j * np.load("x.npy"))
    polyad.cp(np.load("x.npy"), 2).save("start.npz")
    status, out, err = command(f"{line} --rank 2")
    assert (status > 0, out, err.count("\n")) == (True, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("module", "option", "extra"),
    [("matplotlib", "--plot m.png", "plot"), ("xarray", "--axes i,j,k", "labels"), ("mpi4py.MPI", "--mpi", "mpi")],
)
def test_a_missing_extra(command, monkeypatch, module, option, extra):
    monkeypatch.setitem(sys.modules, module, None)
    status, out, err = command(f"cp x.npy --rank 2 {option}")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert f"'{extra}' extra" in err


@pytest.mark.parametrize("option", ["", "--axes i,j,k"])
def test_a_mapped_file_is_not_copied(command, monkeypatch, option):
    def fit(source, *_):
        array = source.array
        while not isinstance(array, np.memmap):
            array = array.base
        return polyad.cp(source.array, 1)

    monkeypatch.setattr(commands, "fit_cp", fit)
    assert command(f"cp x.npy --rank 1 {option}")[0] == 0


@pytest.mark.parametrize("name", ["", "cp", "tucker", "sweep", "batch", "demo", "info"])
def test_help(command, name):
    status, out, _ = command(f"{name} --help")
    assert (status, out[:13]) == (0, "usage: polyad")


def test_an_error_keeps_its_notes_on_its_line(command, monkeypatch):
    def fit(*_):
        error = ValueError("two\nlines")
        error.add_note("raised on rank 3")
        raise error

    monkeypatch.setattr(commands, "fit_cp", fit)
    assert command("cp x.npy --rank 1") == (1, "", "polyad: error: two lines (raised on rank 3)\n")
