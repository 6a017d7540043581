"""The command line under mpiexec."""

import json
import os

import numpy as np
import pytest

import polyad
import reference as ref

X = ref.planted_cp(0, (3, 7, 8), 2, noise=0.1)


@pytest.fixture
def command(mpiexec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("x.npz", x=X, nm=np.arange(7))
    np.save("x.npy", X)

    def run(ranks, line):
        with mpiexec(ranks, "-m", "polyad", *line.split(), "--mpi") as job:
            try:
                out, err = job.communicate(timeout=120)
            finally:
                job.terminate()
        return job.returncode, out, err

    return run


def test_cp_with_an_empty_slab(command):
    status, out, err = command(4, "cp x.npy --rank 2 --json --checkpoint c -o m.npz")
    assert (status, err, json.loads(out)["processes"]) == (0, "", 4)
    assert polyad.load_model("m.npz").error == pytest.approx(polyad.cp(X, 2).error)


def test_tucker_with_labels(command):
    assert command(2, "tucker x.npz --axes i,nm,k --mpi-mode nm --rank nm=2 -o m.npz --plot m.png")[0] == 0
    model = polyad.load_model("m.npz")
    assert (model.ranks, model.labels.coords[1].tolist()) == ((3, 2, 8), list(range(7)))
    assert os.path.getsize("m.png")


def test_a_batch_of_files(command):
    for skipped in (False, True):
        status, out, _ = command(2, "batch x.npy x.npz absent.npy --rank 2 -o out --json")
        record = json.loads(out)
        assert (status, record["skipped"]) == (1, [skipped, skipped, False])
        assert record["errors"] == [polyad.cp(X, 2).error] * 2 + [None]


def test_a_stack(command):
    assert command(2, "batch x.npy --stacked --rank 1 -o m.npz")[0] == 0
    assert polyad.load_model("m.npz").errors.tolist() == polyad.cp_batch(X, 1).errors.tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cp x.npy --rank 2 -o absent/m.npz", "no folder"),
        ("cp x.npy --rank two", "--rank"),
        ("cp infinite.npy --rank 2", "infinite"),
        ("batch x.npy x.npz --rank 0", "rank is 0"),
    ],
)
def test_an_error_is_one_line(command, line, message):
    np.save("infinite.npy", np.concatenate([X, np.inf * X[:1]]))
    status, out, err = command(2, line)
    assert (status > 0, out, err.count("\n")) == (True, "", 1)
    assert message in err
