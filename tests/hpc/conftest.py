import os
import shutil
import subprocess
import sys
import sysconfig

import pytest


@pytest.fixture(scope="session")
def mpiexec():
    """Starts Python with these arguments on some ranks. The mpich wheel puts its launcher beside the interpreter."""
    launcher = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    # With more ranks than cores, one that waits must let the others run.
    environment = os.environ | {"MPIR_CVAR_POLLS_BEFORE_YIELD": "1", "POLYAD_NUM_THREADS": "", "OMP_NUM_THREADS": ""}

    def start(ranks, *arguments, options=()):
        command = [launcher, *options, "-n", str(ranks), sys.executable, *map(str, arguments)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    return start
