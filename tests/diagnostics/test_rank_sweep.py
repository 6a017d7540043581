import json
import pickle
import tracemalloc

import numpy as np
import pytest

import polyad
from polyad._diagnostics.table import Row, suggest
from reference import DTYPES, cp_tensor, planted_cp, w_tensor, with_noise


@pytest.mark.parametrize(
    ("shape", "rank", "noise", "cosine"),
    [((12, 11, 10), 2, 0.3, None), ((15, 15, 15), 5, 0.3, 0.5), ((12, 11, 10), 4, 0, 0.9), ((7, 6, 7, 6), 3, 0.1, 0.8)],
)
def test_planted_rank(shape, rank, noise, cosine):
    assert (
        polyad.rank_sweep(planted_cp(0, shape, rank, noise=noise, cosine=cosine), range(1, rank + 2)).suggested == rank
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("noise", [0, 0.1])
def test_dtypes_with_gaps(rng, dtype, noise):
    x = planted_cp(1, (10, 9, 8), 2, dtype, noise)
    x[rng.random(x.shape) < 0.15] = np.nan
    before = x.copy()
    sweep = polyad.rank_sweep(x, [1, 2, 3])
    assert sweep.suggested == 2
    assert sweep[2].factors[0].dtype == dtype
    assert sweep.rows()[1]["held_out_error"] == pytest.approx(noise, rel=0.2, abs=1e-4)
    np.testing.assert_array_equal(x, before)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_nonneg_at_any_units(rng, unit):
    x = with_noise(rng, cp_tensor(1, [rng.random((size, 2)) ** 2 for size in (10, 9, 8)]), 0.05)
    plain, scaled = (polyad.rank_sweep(y, [1, 2, 3], nonneg=True) for y in (x, unit * x))
    assert plain.suggested == scaled.suggested == 2
    assert scaled.rows()[1] == pytest.approx(plain.rows()[1], rel=1e-3)
    assert min(factor.min() for factor in scaled[3].factors) >= 0


@pytest.mark.parametrize("seed", range(6))
def test_a_weak_component_counts(seed):
    rng = np.random.default_rng(seed)
    factors = [np.linalg.qr(rng.normal(size=(12, 3))).Q for _ in range(3)]
    x = with_noise(rng, cp_tensor([1, 0.5, 0.01], factors), 0.001)
    assert polyad.rank_sweep(x, range(1, 5)).suggested == 3


def test_the_rule():
    def row(rank, held_out, explained, core=0.0, degenerate=False):
        return Row(rank, 0.0, explained, held_out, core, None, 1, 1, degenerate, True)

    first = row(1, 0.5, 75)
    assert suggest([first, row(2, 0.49, 76)]) == 2
    assert suggest([first, row(2, 0.499, 76, core=100)]) == 1
    assert suggest([first, row(2, 0.49, 75.05)]) == 1
    assert suggest([first, row(2, 0.49, 75.05, core=95)]) == 2
    assert suggest([first, row(2, 0.1, 99, degenerate=True), row(3, 0.2, 96)]) == 3
    assert suggest([row(1, 1e-12, 100), row(2, 1e-15, 100, core=100)]) == 1
    assert suggest([row(2, 0.5, 75, degenerate=True), row(3, 0.1, 99, degenerate=True)]) == 2
    assert suggest([row(1, 0.07, 100), row(2, 1e-15, 100, core=100)]) == 1
    assert suggest([row(1, 1.2, 9), row(2, 0.995, 16, core=100)]) == 1


@pytest.mark.parametrize(
    ("half_sample_count", "split_half", "explained", "core", "expected"),
    [
        (20, 0.94, 99.95, 0, 3),
        (20, 0.94, 99.95, 90, 4),
        (20, 0.96, 99.95, 0, 4),
        (19, 0.94, 99.95, 0, 4),
        (20, 0.96, 99.87, 0, 4),
        (19, 0.96, 99.87, 0, 3),
        (20, 0.96, 99.85, 0, 3),
    ],
)
def test_split_half_counts_only_with_enough_samples(half_sample_count, split_half, explained, core, expected):
    first = Row(3, 0.04, 99.8, 0.05, 100, 1.0, 1, 1, False, True, half_sample_count)
    second = first._replace(rank=4, explained_variance=explained, held_out_error=0.04)
    assert suggest([first, second._replace(core_consistency=core, split_half=split_half)]) == expected


def test_the_result():
    x = planted_cp(2, (10, 9, 8), 2, noise=0.1)
    sweep = polyad.rank_sweep(x, np.array([3, 1, 2, 2]), seed=4)
    assert list(sweep) == [1, 2, 3]
    np.testing.assert_array_equal(sweep[2].factors[1], polyad.cp(x, 2, seed=4).factors[1])
    rows = json.loads(json.dumps(sweep.rows(), allow_nan=False))
    assert (
        rows == polyad.rank_sweep(x, range(1, 4), seed=4, threads=2).rows() == pickle.loads(pickle.dumps(sweep)).rows()
    )
    assert list(rows[0]) == list(Row._fields[:10])
    assert rows[1]["core_consistency"] == polyad.core_consistency(x, sweep[2])
    assert rows[1]["split_half"] == pytest.approx(polyad.split_half(x, 2, seed=4), abs=1e-4)
    assert rows[2]["error"] < rows[1]["error"] < rows[1]["held_out_error"] < rows[2]["held_out_error"]
    assert repr(sweep).splitlines()[4:] == ["suggested rank: 2"]
    assert sweep._repr_html_().count("<tr") == 4
    with pytest.raises(KeyError, match=r"ranks \[1, 2, 3\]"):
        sweep[0]


def test_degeneracy_is_a_note_and_a_limit_warns_once():
    sweep = polyad.rank_sweep(np.tile(w_tensor(), (3, 3, 3)), [1, 2, 3])
    assert repr(sweep).splitlines()[2].endswith("degenerate")
    assert sweep.suggested == 3
    with pytest.warns(polyad.ConvergenceWarning) as caught:
        polyad.rank_sweep(planted_cp(0, (8, 8, 8), 3, noise=0.3), [2, 3], max_iter=1)
    assert len(caught) == 1


@pytest.mark.parametrize("x", [np.zeros((3, 4, 2)), np.ones((3, 4, 2)), np.ones((1, 1, 1)), np.ones((1, 5)), np.eye(2)])
def test_trivial_tensors(x):
    sweep = polyad.rank_sweep(x, [1, 2])
    assert json.dumps(sweep.rows(), allow_nan=False)
    assert repr(sweep).endswith("rank: 1") or x.shape == (2, 2)


def test_memory():
    x = np.asfortranarray(planted_cp(0, (100, 100, 100), 1, noise=0.1))
    tracemalloc.start()
    polyad.rank_sweep(x, [1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.2 * x.nbytes


@pytest.mark.parametrize(
    ("ranks", "options", "error", "message"),
    [
        (3, {}, TypeError, "ranks is int"),
        ([], {}, ValueError, "ranks is empty"),
        (range(3), {}, ValueError, r"ranks\[0\] is 0"),
        ([1], {"mode": 3}, ValueError, "mode is 3"),
        ([1], {"seed": -1}, ValueError, "seed is -1"),
        ([1], {"fixed_modes": 0}, TypeError, "fixed_modes is not an option"),
        ([1], {"init": (None, [])}, TypeError, "init is tuple"),
    ],
)
def test_bad_arguments(ranks, options, error, message):
    with pytest.raises(error, match=message):
        polyad.rank_sweep(np.ones((2, 2, 2)), ranks, **options)


def test_a_missing_slice_warns_once():
    x = planted_cp(0, (10, 8, 8), 2, noise=0.1)
    x[4] = np.nan
    with pytest.warns(polyad.MissingDataWarning, match="slice 4 of mode 0") as caught:
        assert polyad.rank_sweep(x, [1, 2, 3]).suggested == 2
    assert len(caught) == 1
