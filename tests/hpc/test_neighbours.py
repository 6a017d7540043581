import importlib.util
import os

import joblib
import pytest

import polyad
from polyad._base import cgroup, launcher, threads


@pytest.fixture
def default_threads(monkeypatch):
    """On a node of 64 cores, of which the launcher has 32 and this process some."""

    def find(own=32, **environment):
        monkeypatch.setattr(os, "environ", environment)
        monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(32 if process else own))
        monkeypatch.setattr(threads, "core_limits", list)
        monkeypatch.setattr(threads, "ranks_on_node", launcher.ranks_on_node.__wrapped__)
        return threads._default_threads.__wrapped__()

    return find


def test_ranks_share_a_node(default_threads):
    assert default_threads() == 32
    assert default_threads(OMPI_COMM_WORLD_LOCAL_SIZE="4") == 8
    assert default_threads(own=8, MPI_LOCALNRANKS="4") == 8
    assert default_threads(own=16, MPI_LOCALNRANKS="4") == 8  # bound to a socket
    assert default_threads(MPI_LOCALNRANKS="48") == 1
    assert default_threads(SLURM_STEP_TASKS_PER_NODE="4(x2),3", SLURM_CPUS_ON_NODE="16") == 4
    assert default_threads(SLURM_STEP_TASKS_PER_NODE="4", SLURM_CPUS_PER_TASK="2") == 2
    assert default_threads(MPI_LOCALNRANKS="4", OMP_NUM_THREADS="20") == 20
    assert default_threads(MPI_LOCALNRANKS="many", OMP_NUM_THREADS="0") == 32


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": "4096\n"},
        ),
        (
            "3:cpu,cpuacct:/job\n2:memory:/not/mounted",
            {
                "cpu/job/cpu.cfs_quota_us": "300",
                "cpu/job/cpu.cfs_period_us": "100",
                "memory/memory.limit_in_bytes": "4096",
            },
        ),
    ],
)
def test_the_limits_of_enclosing_groups_count(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cgroup, "ROOT", tmp_path)
    monkeypatch.setattr(cgroup, "MEMBERSHIP", tmp_path / "membership")
    assert (cgroup.core_limits(), cgroup.memory_limits()) == ([3], [4096])


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_under_joblib(rng, backend):
    x = rng.random((60, 60, 60))
    expected = polyad.hosvd(x, 3, threads=2).error
    models = joblib.Parallel(2, backend=backend)(joblib.delayed(polyad.hosvd)(x, 3, threads=2) for _ in range(4))
    assert [model.error for model in models] == [expected] * 4


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_beside_pytorch(run_python):
    script = """
        x = np.random.default_rng(0).random((80, 80, 80))
        before = polyad.hosvd(x, 3).error
        import torch
        count, ones = torch.get_num_threads(), torch.ones(300, 300)
        print((ones @ ones)[0, 0].item(), polyad.hosvd(x, 3).error == before, torch.get_num_threads() == count)
    """
    assert run_python(script) == "300.0 True True"


def test_a_log_stays_empty(capfd, rng, monkeypatch):
    monkeypatch.setattr("polyad._fit.progress._QUIET_SECONDS", 0)
    polyad.cp(rng.random((30, 30, 30)), 3, tol=0, max_iter=20)
    polyad.cp_batch(rng.random((200, 5, 5, 5)), 1)
    assert capfd.readouterr() == ("", "")
