import functools
import json
import os
import signal
import textwrap

import mpi_cases
import pytest


def finished(job):
    try:
        return job.communicate(timeout=240)
    finally:
        job.terminate()


@pytest.fixture(scope="module")
def outcomes(mpiexec, tmp_path_factory):
    @functools.cache
    def on(ranks):
        printed, errors = finished(mpiexec(ranks, mpi_cases.__file__, tmp_path_factory.mktemp("ranks")))
        lines = [json.loads(line) for line in printed.splitlines()]
        return {name: failure for line in lines for name, failure in line.items()}, errors

    return on


@pytest.mark.parametrize("case", mpi_cases.CASES)
@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_on_real_ranks(outcomes, ranks, case):
    failures, errors = outcomes(ranks)
    assert case in failures, f"the job ended before this case: {errors}"
    assert failures[case] is None, failures[case]


@pytest.mark.parametrize("options", [(), ("-bind-to", "hwthread")], ids=["unbound", "bound"])
def test_ranks_share_the_cores(mpiexec, options):
    script = "import os, polyad._base.threads as t; os.write(1, b'%d ' % t.thread_count(None))"
    alone = finished(mpiexec(1, "-c", script))[0].split()
    pair = finished(mpiexec(2, "-c", script, options=options))[0].split()
    assert pair == [str(1 if options else max(1, int(alone[0]) // 2))] * 2


def test_an_interrupt_on_one_rank_raises_on_all(mpiexec):
    script = """
        import os, signal, numpy as np, polyad.mpi
        from mpi4py import MPI
        def callback(iteration, error):
            if iteration == 3 and MPI.COMM_WORLD.rank == 1:
                signal.raise_signal(signal.SIGINT)
        try:
            polyad.mpi.cp(np.random.rand(4, 5, 6), 2, tol=0, max_iter=10**9, callback=callback)
        except KeyboardInterrupt:
            os.write(1, b"interrupted ")
    """
    assert finished(mpiexec(2, "-c", textwrap.dedent(script)))[0].split() == ["interrupted"] * 2


@pytest.mark.parametrize("victim", ["launcher", "rank 1"])
def test_a_terminated_job_resumes(mpiexec, tmp_path, victim):
    script = """
        import os, sys, time, numpy as np, polyad.mpi
        from mpi4py import MPI
        comm, folder, role = MPI.COMM_WORLD, sys.argv[1], sys.argv[2]
        x, seen = np.random.default_rng(comm.rank).random((5, 6, 7)), []
        def callback(iteration, error):
            seen.append(iteration)
            if role == "slow" and iteration == 5 and comm.rank == 1:
                print(os.getpid(), flush=True)
            time.sleep(0.02 * (role == "slow"))
        fit = lambda **options: polyad.mpi.cp(x, 3, tol=0, max_iter=300, method="als", **options)
        model = fit(checkpoint=folder + "/fit", callback=callback)
        assert seen[0] > 5 and np.array_equal(model.history, fit().history)
    """
    job = mpiexec(2, "-c", textwrap.dedent(script), tmp_path, "slow")
    second_rank = int(job.stdout.readline())
    os.kill(job.pid if victim == "launcher" else second_rank, signal.SIGTERM)
    finished(job)
    assert job.returncode != 0
    job = mpiexec(2, "-c", textwrap.dedent(script), tmp_path, "quick")
    assert (finished(job)[1], job.returncode) == ("", 0)
