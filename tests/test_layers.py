"""Includes point one way."""

import re
from pathlib import Path

import pytest

CPP = Path(__file__).parents[1] / "cpp"
LAYERS = {"base": 0, "kernels": 1, "linalg": 2, "cp": 3, "tucker": 3, "fit": 4, "bindings": 5}


@pytest.mark.parametrize("folder", LAYERS)
def test_a_folder_includes_only_those_below_it(folder):
    text = "".join(path.read_text("utf-8") for path in (CPP / folder).iterdir())
    included = set(re.findall(r'#include "(\w+)/', text)) - {folder}
    assert [other for other in included if LAYERS[other] >= LAYERS[folder]] == []
    assert ("pybind11" in text) == (folder == "bindings")
