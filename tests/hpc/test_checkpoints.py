import concurrent.futures
import errno
import os
import pickle
import signal
import struct
import subprocess
import sys
import textwrap
import time
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import polyad
from reference import normal, w_tensor

pytestmark = pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning", "ignore::polyad.ConvergenceWarning")

RNG = np.random.default_rng(1)
NOISE = RNG.random((7, 6, 5))
LARGE = polyad.CPModel(None, [RNG.random((n, 3)) for n in (40, 36, 32)]).to_tensor() + RNG.random((40, 36, 32)) / 5
GAPPY = np.where(RNG.random(NOISE.shape) < 0.4, np.nan, NOISE)
FITS = {
    "als": (polyad.cp, RNG.random((5, 4, 6, 3)), 2, {"method": "als", "starts": 2, "max_iter": 15}),
    "gauss_newton": (polyad.cp, NOISE, 4, {"starts": 3}),
    "complex ridge": (polyad.cp, normal(RNG, (4, 5, 3), np.complex64), 2, {"l2": 0.01}),
    "on a core": (polyad.cp, np.asfortranarray(LARGE), 3, {}),
    "leaving the core": (polyad.cp, LARGE, 5, {"starts": 2, "max_iter": 30}),
    "nonneg": (polyad.cp, LARGE - LARGE.mean(), 3, {"nonneg": True, "starts": 2, "max_iter": 30}),
    "gaps": (polyad.cp, GAPPY, 2, {"starts": 4, "max_iter": 30}),
    "automatic ridge": (polyad.cp, GAPPY, 4, {"nonneg": True, "starts": 2, "max_iter": 40}),
    "degenerate": (polyad.cp, w_tensor(), 2, {"starts": 1}),
    "zero": (polyad.cp, np.zeros((2, 3, 4)), 2, {}),
    "hooi": (polyad.tucker, RNG.random((60, 9, 50)).astype("f"), (3, 3, 4), {"max_iter": 40}),
    "tucker exchanges": (polyad.tucker, NOISE, 2, {"tol": 1e-4}),
    "tucker by error": (polyad.tucker, NOISE, None, {"max_error": 0.3}),
    "tucker with gaps": (polyad.tucker, GAPPY, 3, {"starts": 2, "max_iter": 40}),
}


def contents(model):
    return pickle.dumps([[a.tolist() for a in (model[0], *model[1], model.history)], model.error, model.stop_reason])


def interrupted(path, **options):
    return polyad.cp(NOISE, 2, checkpoint=path, callback=lambda iteration, error: iteration == 3, **options)


@pytest.mark.parametrize("name", FITS)
def test_resuming_after_every_iteration_changes_no_bit(name, tmp_path, monkeypatch):
    fit, x, size, options = FITS[name]
    monkeypatch.setattr(os, "fsync", lambda file: None)
    steps = []
    expected = fit(x, size, **options, callback=lambda *step: steps.append(step))
    seen = []
    for _ in range(max(1, len(steps))):
        model = fit(x, size, **options, checkpoint=tmp_path / "fit", callback=lambda *step: seen.append(step) or True)
    assert seen == steps
    assert contents(model) == contents(expected)
    assert contents(fit(x, size, **options, checkpoint=tmp_path / "fit")) == contents(expected)
    assert os.listdir(tmp_path) == ["fit"]


def test_a_fit_goes_on_after_its_time_limit_or_an_exception(tmp_path):
    path = tmp_path / "fit"
    assert polyad.cp(NOISE, 2, checkpoint=path, time_limit=0).stop_reason == "time_limit"
    with pytest.raises(ZeroDivisionError):
        polyad.cp(NOISE, 2, checkpoint=path, callback=lambda iteration, error: 1 / (4 - iteration))
    seen = []
    model = polyad.cp(NOISE, 2, checkpoint=path, threads=1, callback=lambda iteration, error: seen.append(iteration))
    assert seen[0] == 5
    assert contents(model) == contents(polyad.cp(NOISE, 2))


def test_a_drawn_seed_is_kept(tmp_path):
    seed = interrupted(tmp_path / "fit", seed=None).options["seed"]
    assert contents(polyad.cp(NOISE, 2, seed=None, checkpoint=tmp_path / "fit")) == contents(
        polyad.cp(NOISE, 2, seed=seed)
    )


def one_bit_changed(x):
    x = x.copy()
    x.flat[-1] = np.nextafter(x.flat[-1], 2)
    return x


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda **kept: polyad.cp(one_bit_changed(NOISE), 2, **kept), "other data"),
        (lambda **kept: polyad.cp(NOISE[::-1], 2, **kept), "other data"),
        (lambda **kept: polyad.cp(NOISE[1:], 2, **kept), "shape"),
        (lambda **kept: polyad.cp(NOISE.astype("f"), 2, **kept), "dtype 'float64', not 'float32'"),
        (lambda **kept: polyad.cp(NOISE, 3, **kept), "rank 2, not 3"),
        (lambda **kept: polyad.cp(NOISE, 2, nonneg=True, **kept), "nonneg"),
        (lambda **kept: polyad.cp(NOISE, 2, seed=1, **kept), "seed 0, not 1"),
        (lambda **kept: polyad.tucker(NOISE, 2, **kept), "call 'cp', not 'tucker'"),
        (lambda **kept: polyad.cp_batch([NOISE], 2, **kept), "call 'cp', not 'cp_batch'"),
    ],
)
def test_another_calls_checkpoint_is_refused_and_left(tmp_path, call, cause):
    interrupted(path := tmp_path / "mine.ckpt")
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"mine.ckpt is from a fit with {cause}"):
        call(checkpoint=path)
    assert path.read_bytes() == before


def test_another_start_or_batch_is_refused(tmp_path):
    interrupted(tmp_path / "fit", init=polyad.cp(NOISE, 2, max_iter=1))
    with pytest.raises(ValueError, match="other start"):
        interrupted(tmp_path / "fit", init=polyad.cp(NOISE, 2, max_iter=2))
    polyad.cp_batch([NOISE, NOISE], 1, checkpoint=tmp_path / "batch")
    with pytest.raises(ValueError, match="other data"):
        polyad.cp_batch([NOISE, one_bit_changed(NOISE)], 1, checkpoint=tmp_path / "batch")


def test_damage_anywhere_is_refused_and_left(tmp_path):
    interrupted(path := tmp_path / "mine.ckpt")
    sound = path.read_bytes()
    for place in [*range(30), *range(30, len(sound), 97), len(sound) - 1]:
        for damaged in (sound[:place], sound[:place] + bytes([sound[place] ^ 4]) + sound[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"mine.ckpt is damaged"):
                polyad.cp(NOISE, 2, checkpoint=path)
            assert path.read_bytes() == damaged
    newer = sound[:18] + struct.pack("<I", 3) + sound[22:-4]
    path.write_bytes(newer + struct.pack("<I", zlib.crc32(newer)))
    with pytest.raises(ValueError, match="version 3; upgrade"):
        polyad.cp(NOISE, 2, checkpoint=path)


def test_a_path_that_cannot_be_written_is_refused_at_once(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"checkpoint .*absent.* cannot be written"):
        polyad.cp(NOISE, 2, checkpoint=tmp_path / "absent" / "fit")
    with pytest.raises(IsADirectoryError):
        polyad.cp(NOISE, 2, checkpoint=tmp_path)
    with pytest.raises(TypeError, match="checkpoint is bool"):
        polyad.cp(NOISE, 2, checkpoint=True)


def test_a_write_that_fails_loses_nothing(tmp_path, monkeypatch):
    interrupted(path := tmp_path / "fit")
    before = path.read_bytes()

    def full_disk(file):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.warns(RuntimeWarning, match="out of date.*No space left"):
        model = polyad.cp(NOISE, 2, checkpoint=path)
    assert contents(model) == contents(polyad.cp(NOISE, 2))
    assert (os.listdir(tmp_path), path.read_bytes()) == (["fit"], before)


def test_the_usual_handler_runs_after_the_write(tmp_path):
    path, written = tmp_path / "fit", []

    def handler(*_):
        written.append(path.exists())

    before = signal.signal(signal.SIGTERM, handler)
    try:
        polyad.cp(NOISE, 2, starts=1, checkpoint=path, callback=lambda i, _: i < 3 and signal.raise_signal(15))
        assert (written, signal.getsignal(signal.SIGTERM)) == ([True, True], handler)
    finally:
        signal.signal(signal.SIGTERM, before)


def test_a_checkpoint_works_off_the_main_thread(tmp_path):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(interrupted, tmp_path / "fit").result()
    assert contents(polyad.cp(NOISE, 2, checkpoint=tmp_path / "fit")) == contents(polyad.cp(NOISE, 2))


def test_a_finished_batch_comes_back_with_its_failures(tmp_path):
    xs = [NOISE, "text", np.full((2, 2, 2), np.inf), NOISE[1:].astype("f")]
    first, second = (polyad.tucker_batch(xs, 2, checkpoint=tmp_path / "batch") for _ in range(2))
    assert first.failures == second.failures
    assert list(second.failures) == [1, 2]
    assert [contents(first[i]) for i in (0, 3)] == [contents(second[i]) for i in (0, 3)]


BATCH = "polyad.cp_batch(rng.random((400, 8, 8, 8)), 3, tol=0, max_iter=700, method='als', threads=1, **kept"
JOBS = {
    "single": "polyad.cp(rng.random((60, 60, 60)), 8, tol=0, max_iter=8000, method='als', threads=1, **kept).history",
    "batch": BATCH + ").errors",
    "executor": BATCH + ", executor=pool).errors",
}


@pytest.mark.parametrize("job", JOBS)
def test_kills_at_random_moments(tmp_path, job):
    script = f"""
        import concurrent.futures, sys, numpy as np, polyad, polyad._fit.checkpoint as checkpoints
        checkpoints._SHORTEST_INTERVAL, checkpoints._SHARE_FOR_WRITING = 0, 1  # so that kills hit writes too
        rng, kept = np.random.default_rng(0), dict(checkpoint=sys.argv[2] or None)
        pool = concurrent.futures.ThreadPoolExecutor(1)
        print(flush=True)
        np.save(sys.argv[1], {JOBS[job]})
    """
    path, rng = tmp_path / "fit", np.random.default_rng(5)

    def start(result, checkpoint=path):
        process = subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(script), tmp_path / result, checkpoint], stdout=subprocess.PIPE
        )
        with process.stdout:
            process.stdout.readline()
        return process, time.monotonic()

    reference, began = start("expected.npy", "")
    reference.wait()
    seconds = time.monotonic() - began
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM):
        process, _ = start("found.npy")
        time.sleep(seconds * rng.uniform(0.05, 0.2))
        process.send_signal(number)
        assert process.wait() in (-number, 0)
    assert start("found.npy")[0].wait() == 0
    assert_array_equal(np.load(tmp_path / "found.npy"), np.load(tmp_path / "expected.npy"))
    assert sorted(os.listdir(tmp_path)) == ["expected.npy", "fit", "found.npy"]


@pytest.mark.parametrize("call", ["cp(xs[0], 2, max_iter=10**9", "cp_batch(xs, 2, max_iter=2000"])
def test_sigterm_writes_and_then_ends_the_process(tmp_path, call):
    script = f"""
        import os, sys, threading, time, numpy as np, polyad, polyad._fit.checkpoint as checkpoints, signal
        checkpoints._SHORTEST_INTERVAL = 1e9
        def terminate():
            while signal.getsignal(15) == signal.SIG_DFL:
                time.sleep(0.01)
            time.sleep(1)  # for some items to finish, even under a sanitizer
            os.kill(os.getpid(), 15)
        threading.Thread(target=terminate).start()
        xs = np.random.default_rng(0).random((8000, 5, 5, 5))
        polyad.{call}, threads=2, tol=0, method="als", checkpoint=sys.argv[1])
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script), tmp_path / "fit"], timeout=100)
    assert done.returncode == -signal.SIGTERM
    assert (tmp_path / "fit").stat().st_size > 10_000
