import shlex

import numpy as np
import pytest

import reference as ref
from polyad._cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder that holds x.npy, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", ref.planted_cp(0, (6, 7, 8), 2, noise=0.1))

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
