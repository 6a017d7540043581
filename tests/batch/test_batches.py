import concurrent.futures
import multiprocessing
import pickle

import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

import polyad
import reference as ref

STACK = np.stack([ref.planted_cp(seed, (5, 6, 7), 2, noise=0.05) for seed in range(30)])
both_kinds = pytest.mark.parametrize(
    ("many", "single"), [(polyad.cp_batch, polyad.cp), (polyad.tucker_batch, polyad.tucker)], ids=["cp", "tucker"]
)


def assert_same(a, b):
    assert repr(a) == repr(b)
    assert a[0].dtype == b[0].dtype
    assert all(map(np.array_equal, [a[0], a.history, *a.factors], [b[0], b.history, *b.factors], strict=True))


def assert_single_calls(batch, xs, single, *arguments, **options):
    assert len(batch) == len(xs)
    for model, x in zip(batch, xs, strict=True):
        assert_same(model, single(x, *arguments, **options))
    assert batch.errors.tolist() == [model.error for model in batch]
    assert batch.converged.tolist() == [model.converged for model in batch]
    assert batch.n_iter.tolist() == [model.n_iter for model in batch]


@both_kinds
def test_every_way_to_store_a_stack(many, single, tmp_path):
    stacks = ref.layouts(STACK, tmp_path) | {
        "c": STACK,
        "integers": (100 * STACK).astype(np.int16),
        "single": STACK.astype(np.complex64),
        "gaps": np.ma.masked_invalid(ref.with_gaps(0, STACK, 0.1)),
    }
    for xs in stacks.values():
        assert_single_calls(many(xs, 2), xs, single, 2)


@both_kinds
def test_a_sequence_of_differing_shapes_and_dtypes(many, single):
    shapes = [(5, 6, 7), (9, 3), (70, 60, 50), (3, 4, 3, 5), (5, 6, 7)]
    xs = [np.asarray(ref.planted_cp(i, s, 2, ref.DTYPES[i % 4], 0.05), order="CF"[i % 2]) for i, s in enumerate(shapes)]
    batch = many(iter(xs), 2, threads=3)
    assert_single_calls(batch, xs, single, 2)
    with pytest.raises(ValueError, match="do not stack"):
        _ = batch.factors


@pytest.mark.filterwarnings("ignore::polyad.ConvergenceWarning", "ignore::polyad.DegeneracyWarning")
@given(
    options=st.fixed_dictionaries(
        {},
        optional={
            "method": st.sampled_from(["auto", "als"]),
            "nonneg": st.sampled_from([True, (1,)]),
            "l2": st.just(0.01),
            "starts": st.integers(1, 3),
            "max_iter": st.integers(1, 30),
            "seed": st.integers(0, 9),
        },
    ),
    rank=st.integers(1, 3),
)
def test_the_options_are_those_of_the_single_call(options, rank):
    assert_single_calls(polyad.cp_batch(STACK[:3], rank, **options), STACK[:3], polyad.cp, rank, **options)


def test_stacked_cp_arrays(rng):
    start = (None, ref.random_factors(rng, (5, 6, 7), 2))
    for options in ({}, {"init": start, "fixed_modes": [1, 2]}):
        batch = polyad.cp_batch(STACK, 2, **options)
        assert np.array_equal(batch.weights, [model.weights for model in batch])
        assert all(np.array_equal(batch.factors[n], [model.factors[n] for model in batch]) for n in range(3))
        assert_same(batch[-1], polyad.cp(STACK[-1], 2, **options))
    assert [model.error for model in batch[1:3]] == batch.errors[1:3].tolist()
    assert polyad.cp_batch([STACK[0], STACK[1].astype(">f8"), STACK[2].astype(int)], 1).weights.shape == (3, 1)
    with pytest.raises(IndexError):
        batch[30]


def test_stacked_tucker_arrays():
    batch = polyad.tucker_batch(np.asfortranarray(STACK), (2, None, 3))
    assert np.array_equal(batch.cores, [model.core for model in batch])
    assert all(np.array_equal(batch.factors[n], [model.factors[n] for model in batch]) for n in range(3))
    chosen = polyad.tucker_batch(STACK, max_error=0.04)
    assert_single_calls(chosen, STACK, polyad.tucker, max_error=0.04)
    with pytest.raises(ValueError, match="do not stack"):
        _ = chosen.cores


@both_kinds
def test_a_bad_item_costs_no_other(many, single):
    xs = [STACK[0], STACK[1] * np.inf, "text", np.ones(4), STACK[4] * np.nan, np.ones((0, 2)), STACK[6]]
    batch = pickle.loads(pickle.dumps(many(xs, 2)))
    assert list(batch.failures) == [1, 2, 3, 4, 5]
    assert "infinite" in batch.failures[1]
    assert np.isnan(batch.errors).tolist() == (~batch.converged).tolist() == [False] + [True] * 5 + [False]
    assert_same(batch[6], single(STACK[6], 2))
    assert np.isnan(batch.factors[0][1:6]).all()
    assert np.array_equal(batch.factors[0][6], batch[6].factors[0])
    assert "5 failed" in repr(batch)
    with pytest.raises(ValueError, match=r"item 1: x\[0, 0, 0\] is infinite"):
        batch[1]
    with pytest.raises(TypeError, match="dtype"):
        batch[2]


def test_failures_keep_their_places_across_chunks():
    xs = np.ones((20_000, 2, 2, 2)) * np.arange(1, 20_001)[:, None, None, None]
    xs[[5, 8192, 19_999]] = np.inf
    batch = polyad.cp_batch(xs, 1)
    assert list(batch.failures) == [5, 8192, 19_999]
    np.testing.assert_allclose(batch.weights[:, 0], np.where(np.isinf(xs[:, 0, 0, 0]), np.nan, xs[:, 0, 0, 0] * 8**0.5))


def test_each_warning_comes_once_with_a_count():
    with pytest.warns(polyad.ConvergenceWarning, match="30 of 30") as caught:
        polyad.cp_batch(STACK, 2, init="random", max_iter=2)
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(polyad.DegeneracyWarning, match="2 of 3"):
        assert polyad.cp_batch([ref.w_tensor(), STACK[0], ref.w_tensor()], 2).degenerate.tolist() == [True, False, True]


def test_progress(capfd):
    polyad.cp_batch(STACK, 2)
    assert capfd.readouterr() == ("", "")
    polyad.cp_batch(STACK, 2, progress=True)
    assert "30/30" in capfd.readouterr().err


def check_executor(executor):
    xs = [*STACK[:8], "text", STACK[9].astype(np.float32)]
    batch = polyad.cp_batch(xs, 2, l2=1e-3, executor=executor)
    assert list(batch.failures) == [8]
    assert_same(batch[9], polyad.cp(xs[9], 2, l2=1e-3))
    fortran = np.asfortranarray(STACK[:4])
    assert_single_calls(polyad.cp_batch(fortran, 2, executor=executor), fortran, polyad.cp, 2)
    assert_single_calls(polyad.tucker_batch(STACK, 2, executor=executor), STACK, polyad.tucker, 2)


def test_a_process_pool():
    with concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        check_executor(pool)


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        check_executor(client.get_executor())


@pytest.mark.parametrize(
    ("xs", "rank", "options", "error", "message"),
    [
        (STACK, 0, {}, ValueError, "rank is 0"),
        (list(STACK), 2, {"method": "fast"}, ValueError, "method is 'fast'"),
        (STACK, 2, {"n_iter_max": 3}, TypeError, "n_iter_max"),
        (STACK, 2, {"callback": print}, TypeError, "callback"),
        (STACK, 2, {"executor": 4}, TypeError, "executor is int"),
        (STACK[0, 0], 2, {}, ValueError, "at least 3 modes"),
        ([], 2, {}, ValueError, "empty"),
        (5, 2, {}, TypeError, "xs is int"),
    ],
)
def test_nonsense(xs, rank, options, error, message):
    with pytest.raises(error, match=message):
        polyad.cp_batch(xs, rank, **options)
