"""A long-running process can fit without end."""

import json
import sys

import pytest

SCRIPT = """
    import contextlib, gc, json, os, sys, warnings

    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    x, stack = rng.random((4, 3, 2)), rng.random((20, 4, 3, 2))
    gaps, infinite, counts = x.copy(), x.copy(), (9 * x).astype(np.int16)
    gaps[1, 1, 1], infinite[2, 0, 1], stack[3], stack[7] = np.nan, np.inf, gaps, infinite
    masked, single, start = np.ma.masked_invalid(gaps), x.astype(np.complex64), polyad.cp(x, 2)
    short = {"tol": 0, "max_iter": 2}

    def fifty_fits():
        polyad.cp(x, 1)
        polyad.cp(single, 2, method="gauss_newton", tol=0, max_iter=5)
        polyad.cp(gaps, 2, nonneg=True, init=start, **short)
        polyad.tucker(counts[::-1], 2, max_iter=1)
        polyad.tucker(masked, (2, None, 1), **short)
        polyad.hosvd(x, max_error=0.1)
        assert list(polyad.cp_batch(stack, 2, threads=2, **short).failures) == [7]
        assert list(polyad.tucker_batch(stack[:18], 2, **short).failures) == [7]
        assert list(polyad.cp_batch([x, "text", gaps[1:]], 1, **short).failures) == [1]
        with contextlib.suppress(ValueError):
            polyad.cp(infinite, 2)
        with contextlib.suppress(ValueError):
            polyad.hosvd(gaps, 2)
        with contextlib.suppress(ZeroDivisionError):
            polyad.cp(x, 2, callback=lambda iteration, error: 1 / 0)

    def usage_after(fits):
        for done in range(0, fits, 50):
            fifty_fits()
            if done % 2000 == 0:
                for _ in range(2):
                    polyad.cp(x, 2, checkpoint=os.environ["CHECKPOINT"], **short)
                os.remove(os.environ["CHECKPOINT"])
        gc.collect()
        with open("/proc/self/statm") as file:
            resident = int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return {
            "resident": resident,
            "objects": len(gc.get_objects()),
            "blocks": sys.getallocatedblocks(),  # arrays, numbers and strings, which the collector does not track
            "references": [sys.getrefcount(array) for array in (x, stack, gaps, infinite, counts, single)],
            "threads": len(os.listdir("/proc/self/task")),
            "files": len(os.listdir("/proc/self/fd")),
        }

    print(json.dumps([usage_after(10_000), usage_after(100_000)]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_hundred_thousand_fits_leak_nothing(run_python, tmp_path):
    before, after = json.loads(run_python(SCRIPT, CHECKPOINT=str(tmp_path / "fit")))
    for name in ("references", "threads", "files"):
        assert after[name] == before[name], name
    # Each kind of call is made 2,000 times, so one object lost by any of them would show.
    assert after["objects"] - before["objects"] < 200
    assert after["blocks"] - before["blocks"] < 1000
    assert after["resident"] - before["resident"] < 1 << 20
