"""The scripts in examples/ run, and find what they planted."""

import runpy
from pathlib import Path

import pytest

import polyad

EXPECTED = {"fluorescence": "suggested rank: 3", "batch": "worst fit is item 123", "hyperspectral": "error 0.0"}


@pytest.mark.parametrize("script", sorted(Path(__file__).parents[1].glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert EXPECTED[script.stem] in capsys.readouterr().out
    polyad.load_model(f"{script.stem}.npz")
