import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def run_python():
    """Runs a script in a new interpreter, with `np` and `polyad` imported, and returns what it printed."""

    def run(script, **environment):
        source = "import numpy as np, polyad\n" + textwrap.dedent(script)
        done = subprocess.run(
            [sys.executable, "-c", source], env=os.environ | environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
