import os
import subprocess
import sys
from pathlib import Path

import pytest

from polyad import _native

TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize("isa", _native.available_isas())
def test_the_variable_chooses_the_module(run_python, isa):
    bits = {"baseline": 128, "avx2": 256, "avx512": 512}[isa]
    assert f"instruction set: {isa}\nvector bits: {bits}" in run_python("polyad.show_config()", POLYAD_ISA=isa)


def test_the_best_module_is_the_default(run_python):
    assert _native.available_isas()[-1] in run_python("polyad.show_config()", POLYAD_ISA="")


def test_an_unknown_instruction_set_is_refused(run_python):
    with pytest.raises(AssertionError, match="ImportError: POLYAD_ISA is 'mmx'"):
        run_python("", POLYAD_ISA="mmx")


@pytest.mark.parametrize("isa", [isa for isa in _native.available_isas() if isa != _native.ISA])
def test_the_numerical_tests_pass_on_the_other_modules(isa):
    paths = [TESTS / "algebra" / "test_kernels.py", TESTS / "cp", TESTS / "tucker"]
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *paths]
    done = subprocess.run(command, env=os.environ | {"POLYAD_ISA": isa}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
