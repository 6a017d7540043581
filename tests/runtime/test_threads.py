import concurrent.futures
import os

import numpy as np
import pytest
import threadpoolctl

import polyad
import reference as ref
from polyad._base.threads import thread_count

X = ref.planted_cp(0, (80, 70, 60), 4, noise=0.1)


def test_threadpoolctl_sees_and_limits_the_threads():
    default = thread_count(None)
    with threadpoolctl.threadpool_limits(default + 3):
        assert [p["num_threads"] for p in threadpoolctl.threadpool_info() if p["user_api"] == "polyad"] == [default + 3]
        assert (thread_count(None), thread_count(2)) == (default + 3, 2)
    assert thread_count(None) == default


@pytest.mark.parametrize(
    ("ours", "openmp", "slurm", "expected"), [("5", "3", "1", 5), ("", "3,2", "1", 3), ("x", "0", "1", 1)]
)
def test_the_environment_sets_the_default(run_python, ours, openmp, slurm, expected):
    shown = run_python(
        "polyad.show_config()", POLYAD_NUM_THREADS=ours, OMP_NUM_THREADS=openmp, SLURM_CPUS_PER_TASK=slurm
    )
    assert f"threads: {expected}\n" in shown


def test_several_python_threads_at_once():
    expected = polyad.cp(X, 4, threads=1).weights
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert all(
            np.array_equal(m.weights, expected) for m in pool.map(lambda _: polyad.cp(X, 4, threads=3), range(30))
        )


def test_a_forked_child_fits_while_its_parent_is_fitting(run_python):
    script = """
        import os, threading
        x = np.random.default_rng(0).random((80, 80, 80))
        fit = lambda sweeps: polyad.cp(x, 4, method="als", tol=0, max_iter=sweeps, threads=3).error
        expected = fit(3)
        threading.Thread(target=fit, args=(10**9,), daemon=True).start()
        for _ in range(20):
            if os.fork() == 0:
                os._exit(fit(3) != expected)
            print(os.wait()[1], end="")
    """
    assert run_python(script) == "0" * 20


@pytest.mark.parametrize(
    "call",
    [
        "polyad.cp(rng.random((30, 30, 30)), 5, tol=0, max_iter=10**9)",
        "polyad.cp(rng.random((300, 300, 300)), 2500, method='als', init='random')",
        "polyad.cp(rng.random((5, 5, 5)), 3000)",
        "polyad.cp_batch(rng.random((10000, 6, 6, 6)), 3, tol=0, max_iter=10**4)",
        "polyad.tucker_batch(rng.random((3, 30, 30, 30)), 3, tol=0, max_iter=10**9)",
        "polyad.hosvd(rng.random((4000, 4000)))",
        "polyad.mttkrp(rng.random((300, 300, 300)), [rng.random((300, 30000))] * 3, 1)",
    ],
)
def test_an_interrupt_does_not_wait_for_the_work(run_python, call):
    # Each call takes many seconds. The limit is loose enough for a busy machine.
    script = f"""
        import signal, time
        rng = np.random.default_rng(0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 1.0)
        start = time.monotonic()
        try:
            {call}
        except KeyboardInterrupt:
            print(time.monotonic() - start < 3, polyad.cp(np.ones((50, 50, 50)), 1).error < 1e-10)
    """
    assert run_python(script) == "True True"


@pytest.mark.skipif(len(getattr(os, "sched_getaffinity", lambda _: ())(0)) < 2, reason="needs Linux and two cores")
def test_workers_keep_off_the_callers_core_and_within_its_cores(run_python):
    script = """
        import os
        x, granted = np.ones(10**7), set(sorted(os.sched_getaffinity(0))[:2])
        os.sched_setaffinity(0, granted)
        others = set(os.listdir("/proc/self/task"))
        for threads in (2, 3):  # three are more than the cores, and share them all
            polyad.norm(x, threads=threads)
            cores = [os.sched_getaffinity(int(task)) for task in set(os.listdir("/proc/self/task")) - others]
            print(max(map(len, cores)), all(some <= granted for some in cores), os.sched_getaffinity(0) == granted)
    """
    assert run_python(script) == "1 True True\n2 True True"


@pytest.mark.skipif(len(getattr(os, "sched_getaffinity", lambda _: ())(0)) < 2, reason="needs Linux and two cores")
def test_a_process_that_is_confined_later_stays_so(run_python):
    script = """
        import os, time
        x = np.ones(10**7)
        for core in sorted(os.sched_getaffinity(0))[:2]:
            polyad.norm(x, threads=2)
            time.sleep(0.05)
            for task in os.listdir("/proc/self/task"):
                os.sched_setaffinity(int(task), {core})
            polyad.norm(x, threads=2)
            print(all(os.sched_getaffinity(int(task)) == {core} for task in os.listdir("/proc/self/task")))
    """
    assert run_python(script) == "True\nTrue"
