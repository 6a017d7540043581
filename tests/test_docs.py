"""Every example in the manual and in the docstrings runs, and prints what it says."""

import doctest
import importlib
import pkgutil
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import polyad
from polyad._cli import main

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The examples of api.md run as docstrings.
PAGES = [page for page in MANUAL if ">>>" in page.read_text("utf-8") and page.name != "api.md"]
MODULES = [m.name for m in pkgutil.walk_packages(polyad.__path__, "polyad.") if "._native." not in m.name]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        doctest.testfile(str(page), module_relative=False, encoding="utf-8", optionflags=doctest.ELLIPSIS).failed == 0
    )


def test_docstrings():
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"np": np, "polyad": polyad}) for name in MODULES
    ]
    assert sum(result.attempted for result in results) > 30
    assert sum(result.failed for result in results) == 0


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert script["PAGE"].read_text("utf-8") == script["render"](), "run python docs/make_api.py"


def test_the_readme_lists_every_page():
    assert [page.name for page in MANUAL[1:] if f"(docs/{page.name})" not in MANUAL[0].read_text("utf-8")] == []


@pytest.mark.parametrize("form", ["command", "script"])
def test_the_readme_s_matlab_example(form, tmp_path, monkeypatch, rng):
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    x = np.einsum("ir,jr,kr->ijk", *(rng.random((size, 3)) for size in (5, 20, 10)))
    scipy.io.savemat("claus.mat", {"X": x, "EmAx": np.arange(20), "ExAx": np.arange(10)})
    readme = MANUAL[0].read_text("utf-8")
    if form == "command":
        assert main(shlex.split(re.search(r"^polyad (cp claus.*)", readme, re.MULTILINE)[1])) == 0
    else:
        plt.switch_backend("Agg")
        exec(re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1], {})
        plt.close("all")
    assert polyad.load_model("model.npz").labels.dims == ("sample", "EmAx", "ExAx")
    assert Path("model.png").stat().st_size
