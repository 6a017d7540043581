"""Runs on every rank of an MPI job: each `case_` function in turn. Rank 0 prints what failed, as JSON."""

import itertools
import json
import shutil
import sys
import traceback
import warnings
from pathlib import Path

import checkpoint_cases
import h5py
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import polyad

WORLD = FOLDER = None


def planted(shape, rank, noise=0.05, dtype=float, gaps=0.0, positive=False):
    rng = np.random.default_rng(sum(shape))
    draw = rng.random if positive else rng.standard_normal
    factors = [draw((n, rank)) + (1j * draw((n, rank)) if np.dtype(dtype).kind == "c" else 0) for n in shape]
    x = polyad.CPModel(None, factors).to_tensor()
    x = (x + noise * x.std() * rng.standard_normal(shape)).astype(dtype)
    if gaps:
        x[rng.random(shape) < gaps] = np.nan
    return x


def slab(x, mode=0, comm=None, empty=None):
    """Uneven slabs. Of three or more ranks, or if asked of two, one has nothing."""
    comm = comm or WORLD
    shares = np.arange(1.0, comm.size + 1)
    if comm.size > 2 or (comm.size == 2 and empty is not None):
        shares[(mode if empty is None else empty) % comm.size] = 0
    bounds = np.round(np.r_[0, shares.cumsum()] / shares.sum() * x.shape[mode]).astype(int)
    return x[(slice(None),) * mode + (slice(bounds[comm.rank], bounds[comm.rank + 1]),)]


def check(name, x, size, mode=0, comm=None, empty=None, tolerance=1e-7, **options):
    """The model is that of one process, and has the same bits on every rank."""
    comm = comm or WORLD
    expected = getattr(polyad, name)(x, size, **options)
    found = getattr(polyad.mpi, name)(slab(x, mode, comm, empty), size, comm=comm, mode=mode, **options)
    assert_allclose(found.error, expected.error, rtol=tolerance, atol=tolerance * 1e-5)
    assert (found.converged, found.empty_slices) == (expected.converged, expected.empty_slices)
    assert found.missing == pytest.approx(expected.missing)
    for ours, theirs in zip([found[0], *found[1]], [expected[0], *expected[1]], strict=True):
        assert ours.dtype == theirs.dtype
        assert_allclose(ours, theirs, atol=100 * tolerance * np.abs(theirs).max())
    assert len(set(comm.allgather(b"".join(a.tobytes() for a in [found[0], *found[1], found.history])))) == 1


def case_als_sweeps_in_every_mode_and_order():
    for shape in [(9, 7), (7, 6, 5), (4, 5, 3, 6)]:
        for mode in range(len(shape)):
            for order in "CF":
                x = np.asarray(planted(shape, 2), order=order)
                check("cp", x, 2, mode, method="als", init="random", tol=0, max_iter=3, tolerance=1e-12)


def case_default_cp():
    check("cp", planted((9, 8, 7), 3), 3)
    check("cp", planted((9, 8, 7), 3), 3, 2, empty=0)


def case_listed_and_chained_gaps():
    band = planted((20, 20, 8), 2, noise=0.01)
    band[abs(np.subtract.outer(range(20), range(20))) > 3] = np.nan
    for mode in range(3):
        check("cp", planted((14, 12, 10), 2, gaps=0.02), 2, mode, tolerance=1e-6)
        check("cp", band, 2, mode, starts=2, tolerance=1e-4)
        check("tucker", band, 2, mode, tolerance=1e-4)


def case_cp_on_a_compressed_core():
    for mode in range(3):
        check("cp", planted((40, 36, 32), 3), 3, mode)


def case_cp_from_each_start():
    x = planted((30, 4, 5), 2)
    for mode, init in [(0, "svd"), (1, "svd"), (2, "gevd"), (0, "gevd")]:
        check("cp", x, 2, mode, init=init, tol=0, max_iter=2)
    check("cp", x, 2, 1, init=polyad.cp(x, 2), fixed_modes=[1], l2=1e-3)


def case_cp_in_every_dtype():
    check("cp", planted((8, 7, 6), 2, dtype=np.float32), 2, 1, tolerance=1e-4)
    check("cp", planted((8, 7, 6), 2, dtype=complex), 2, 2)
    check("cp", planted((8, 7, 6), 2, dtype=np.complex64), 2, tolerance=1e-4)
    check("cp", (50 * planted((8, 7, 6), 2)).astype(np.int16), 2)
    check("cp", 1e200 * planted((8, 7, 6), 2), 2)


def case_cp_with_gaps_and_bounds():
    x = planted((9, 8, 7), 2, gaps=0.2, positive=True)
    check("cp", x, 2, tolerance=1e-5)
    check("cp", x, 2, 1, nonneg=True, tolerance=1e-5)
    x = planted((9, 8, 7), 2)
    x[-1] = np.nan  # only one rank sees a gap
    with pytest.warns(polyad.MissingDataWarning):
        check("cp", x, 2, tolerance=1e-5)
    check("cp", planted((6, 5, 4), 3), 3, 1, nonneg=True, init="random", tol=0, max_iter=6)  # components revive


def case_exchanges():
    for mode in (0, 2):
        check("cp", planted((9, 8, 7), 6), 2, mode, tolerance=1e-3)
        check("cp", planted((9, 8, 7), 6, gaps=0.1), 1, mode, tolerance=1e-3)
        check("tucker", np.asfortranarray(planted((9, 8, 7), 6)), 2, mode, tolerance=1e-3)
    x = planted((12, 10, 8), 2, noise=0, positive=True)
    x[:6, :5] = np.nan
    check("tucker", x, (2, 2, None), 2, starts=2, tolerance=1e-3)
    check("tucker", x, 2, starts=2, time_limit=1e3, tolerance=1e-3)


def case_exact_and_zero_tensors():
    check("cp", planted((7, 6, 5), 2, noise=0), 2, 1)
    check("cp", np.zeros((4, 3, 2)), 2)
    check("tucker", np.zeros((4, 3, 2)), 2)


def case_hosvd():
    for shape in [(9, 8, 7), (40, 3, 4), (3, 4, 40)]:
        x = planted(shape, 3)
        for mode in range(3):
            check("hosvd", x, 2, mode)
            check("hosvd", np.asfortranarray(x), None, mode, max_error=0.1, sequential=True)
    check("hosvd", planted((9, 8, 7), 3, dtype=np.complex64), (2, None, 3), 1, tolerance=1e-4)


def case_hosvd_by_subspace_iteration():
    check("hosvd", planted((300, 20, 20), 3, noise=1e-3), 3)
    check("hosvd", planted((300, 20, 20), 3, noise=1e-3), 3, 1)


def case_exact_hosvd():
    for shape, mode in [((9, 8, 7), 0), ((9, 8, 7), 2), ((40, 3, 4), 0), ((40, 3, 4), 1)]:
        check("hosvd", planted(shape, 2, noise=0), None, mode)


def case_tucker():
    x = planted((20, 8, 7), 4)
    for mode in range(3):
        check("tucker", x, (3, 3, 2), mode, tol=0, max_iter=3)
        check("tucker", x, (3, None, 2), mode, tol=0, max_iter=2)
        check("tucker", x, (None, 3, None), mode)
    check("tucker", planted((5, 6, 4, 5), 2, dtype=complex), 2, 1, empty=1)


def case_tucker_with_gaps():
    x = planted((9, 8, 7), 2, gaps=0.1)
    for mode, ranks in [(0, 2), (2, 2), (1, (2, None, 2))]:
        check("tucker", x, ranks, mode, tol=0, max_iter=2)


def case_row_gram_blocks():
    for fraction in (0.01, 0.2):
        x = planted((9, 8, 2000), 24, gaps=fraction)
        for mode in (0, 2):
            check("cp", x, 24, mode, method="als", init="random", tol=0, max_iter=2, tolerance=1e-6)
            check("tucker", x, 24, mode, tol=0, max_iter=1, tolerance=1e-6)

    for mode in (0, 1):  # the right-hand side takes several blocks too
        check("cp", planted((150000, 3, 3), 2, gaps=0.02), 2, mode, method="als", init="random", tol=0, max_iter=2)


def case_undetermined_models():
    groups, band, sparse = (planted((12, 10, 8), 2) for _ in range(3))
    groups[:6, 4:] = groups[6:, :4] = np.nan
    band[abs(np.subtract.outer(range(12), range(10))) > 2] = np.nan  # connected only through several slabs
    sparse[4].flat[1:] = np.nan
    with warnings.catch_warnings(action="ignore", category=polyad.DegeneracyWarning):
        for call, mode in itertools.product((polyad.mpi.cp, polyad.mpi.tucker), range(3)):
            with pytest.warns(polyad.MissingDataWarning, match=r"\[6-11\] of mode 0 with \[4-9\] of mode 1"):
                call(slab(groups, mode), 2, mode=mode, tol=0, max_iter=1)
            with pytest.warns(polyad.MissingDataWarning, match="than the rank in slice 4 of mode 0,"):
                call(slab(np.asfortranarray(sparse), mode), 2, mode=mode, tol=0, max_iter=1)
            call(slab(band, mode), 2, mode=mode, tol=0, max_iter=1)
        with pytest.warns(polyad.MissingDataWarning, match="2 of 3 fits are undetermined"):
            polyad.mpi.cp_batch([groups, band, sparse], 2, tol=0, max_iter=1)


def case_sub_communicators():
    half = WORLD.Split(WORLD.rank % 2)
    check("cp", planted((8, 7, 5 + WORLD.rank % 2), 2), 2, comm=half)
    half.Free()


def case_labels():
    x = xr.DataArray(
        planted((6, 5, 4), 2),
        {"time": np.arange(5) * 10, "shift": ("time", list("aabbc"))},
        ["sample", "time", "place"],
    )
    model = polyad.mpi.cp(slab(x, 1), 2, mode="time")
    assert model.labels.dims == x.dims
    assert_array_equal(model.labels.coords[1], x.time)
    assert_array_equal(model.to_xarray()["shift"], x["shift"])


def case_a_drawn_seed_is_shared():
    assert len(set(WORLD.allgather(polyad.mpi.cp(slab(planted((6, 5, 4), 1)), 1, seed=None).options["seed"]))) == 1


def case_bad_input_on_one_rank():
    x, last = planted((6, 5, 4), 2), WORLD.rank == WORLD.size - 1
    mine = slab(x)
    with pytest.raises(TypeError, match="dtype <U"):
        polyad.mpi.cp(mine.astype(str) if last else mine, 2)
    with pytest.raises(ValueError, match="rank is 0"):
        polyad.mpi.cp(mine, 0 if last else 2)
    with pytest.raises(TypeError, match="tolerance is not an option"):
        polyad.mpi.tucker(mine, 2, **{"tolerance": 1} if last else {})
    with pytest.raises(ValueError, match="every slab is empty"):
        polyad.mpi.cp(x[:0], 2)
    with pytest.raises(TypeError, match="comm is"):
        polyad.mpi.cp(mine, 2, comm="world")
    x[5, 1, 2] = np.inf
    with pytest.raises(ValueError, match=r"x\[5, 1, 2\] is infinite"):
        polyad.mpi.cp(slab(x, 2), 2, mode=2)
    if WORLD.size > 1:
        with pytest.raises(ValueError, match="shape of a slice"):
            polyad.mpi.cp(mine[:, 1:] if last else mine, 2)
        with pytest.raises(ValueError, match="rank is 2 on rank 0 and 3"):
            polyad.mpi.cp(np.ones((2, 5, 4)), 3 if last else 2)
        with pytest.raises(ValueError, match="whether there is a checkpoint"):
            polyad.mpi.cp(mine, 2, checkpoint=FOLDER / "lonely" if last else None)
        with pytest.raises(ValueError, match="items of xs"):
            polyad.mpi.cp_batch(np.full((4, 2, 2), WORLD.rank), 1)
        with pytest.raises(ValueError, match="different coordinates along 'b'"):
            polyad.mpi.cp(xr.DataArray(np.eye(2), {"b": [1, 0] if last else [0, 1]}, ["a", "b"]), 1)
        with pytest.raises(TypeError, match="one dtype"):
            polyad.mpi.hosvd(np.ones((2, 5, 4), "f" if last else "d"), 2)


def case_callback_and_clock_on_one_rank():
    mine, last = slab(planted((6, 5, 4), 2)), WORLD.rank == WORLD.size - 1
    with pytest.raises(ZeroDivisionError):
        polyad.mpi.cp(mine, 2, tol=0, callback=(lambda i, error: 1 / (3 - i)) if last else None)
    model = polyad.mpi.cp(mine, 2, tol=0, callback=(lambda i, error: i == 3) if last else None)
    assert (model.n_iter, model.stop_reason) == (3, "callback")
    model = polyad.mpi.cp(mine, 2, tol=0, time_limit=0 if last else None)
    assert (model.n_iter, model.stop_reason) == (1, "time_limit")


def case_bytes_grow_with_the_factors():
    class Counting(type(WORLD)):
        sent = 0

        def Allreduce(self, place, data, *op):
            self.sent += data.nbytes
            super().Allreduce(place, data, *op)

    def bytes_for(sweeps, shape):
        comm = Counting(WORLD)
        polyad.mpi.cp(slab(planted(shape, 4)), 4, comm=comm, method="als", init="random", tol=0, max_iter=sweeps)
        return comm.sent

    for shape in [(10, 10, 10), (40, 40, 40)]:
        assert (bytes_for(5, shape) - bytes_for(2, shape)) / 3 <= sum(shape) * 4 * 8 + 300


def case_load_slab():
    x = planted((7, 5, 4), 2)
    if WORLD.rank == 0:
        np.save(FOLDER / "c.npy", x)
        np.save(FOLDER / "f.npy", np.asfortranarray(x))
        with h5py.File(FOLDER / "x.h5", "w") as file:
            file["x"] = x
    WORLD.Barrier()
    for name in ("c.npy", "f.npy", "x.h5"):
        for mode in (0, 1, -1):
            assert_array_equal(np.concatenate(WORLD.allgather(polyad.mpi.load_slab(FOLDER / name, mode=mode)), mode), x)
    assert not polyad.mpi.load_slab(FOLDER / "c.npy").flags.owndata
    with pytest.raises(FileNotFoundError):
        polyad.mpi.load_slab(FOLDER / ("c.npy" if WORLD.rank else "absent.npy"))


def case_batches():
    xs = np.random.default_rng(0).random((41, 4, 3, 5))
    xs[17, 0, 0, 0] = np.inf
    for name, items in [("cp_batch", xs), ("tucker_batch", xs), ("cp_batch", [xs[0], "text"])]:
        expected, found = getattr(polyad, name)(items, 1), getattr(polyad.mpi, name)(items, 1)
        assert found.failures == expected.failures
        assert_array_equal(found.factors[1], expected.factors[1])
    for _ in range(2):
        resumed = polyad.mpi.cp_batch(xs, 1, checkpoint=FOLDER / "batch")
        assert_array_equal(resumed.factors[0], polyad.cp_batch(xs, 1).factors[0])


def case_checkpoints():
    x = planted((12, 8, 7), 3)
    for name, options in [("cp", {"starts": 2}), ("tucker", {"tol": 0, "max_iter": 5})]:
        fit, path = getattr(polyad.mpi, name), FOLDER / name
        expected = fit(slab(x), 3, **options)
        assert fit(slab(x), 3, **options, checkpoint=path, callback=lambda i, error: i == 2).stop_reason == "callback"
        assert_array_equal(fit(slab(x), 3, **options, checkpoint=path).factors[0], expected.factors[0])
        with pytest.raises(ValueError, match="other data"):
            fit(slab(x) + (WORLD.rank == WORLD.size - 1), 3, **options, checkpoint=path)
        if WORLD.rank == 0:  # the number of processes may change
            assert getattr(polyad, name)(x, 3, **options, checkpoint=path).error == pytest.approx(expected.error)


def case_a_checkpoint_of_integers_survives_another_cut():
    x = np.random.default_rng(0).integers(9, size=(170, 160, 160), dtype=np.uint8)  # the slabs are not large
    options = {"tol": 0, "max_iter": 1, "init": "random", "checkpoint": FOLDER / "integers"}
    error = polyad.mpi.cp(slab(x), 1, **options).error
    if WORLD.rank == 0:
        assert polyad.cp(x, 1, **options).error == pytest.approx(error)


def case_version_1_checkpoints():
    expected = json.loads((checkpoint_cases.DIRECTORY / "expected.json").read_text())
    for stem in ("cp_core-second_start", "cp_complex128_missing-second_start", "tucker_missing-searching"):
        fit, path, steps = checkpoint_cases.FITS[stem.split("-")[0]], FOLDER / stem, []
        if WORLD.rank == 0:
            shutil.copy(checkpoint_cases.DIRECTORY / f"{stem}.ckpt", path)
        options = fit.options | {"checkpoint": path, "callback": lambda *step, steps=steps: steps.append(step)}
        model = getattr(polyad.mpi, fit.call.__name__)(slab(fit.x), fit.rank, **options)
        assert steps[0][0] == expected[stem]["iteration"] + 1
        assert model.error <= expected[stem]["final_error"] * (1 + 1e-5)


CASES = {name.removeprefix("case_"): case for name, case in list(globals().items()) if name.startswith("case_")}

if __name__ == "__main__":
    from mpi4py import MPI

    import polyad.mpi

    WORLD, FOLDER = MPI.COMM_WORLD, Path(sys.argv[1])
    warnings.simplefilter("error")
    for name in sys.argv[2:] or CASES:
        try:
            CASES[name]()
        except BaseException:  # the other ranks may be waiting for this one
            print(json.dumps({name: traceback.format_exc()}), flush=True)
            WORLD.Abort(1)
        WORLD.Barrier()
        if WORLD.rank == 0:
            print(json.dumps({name: None}), flush=True)
