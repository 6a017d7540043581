"""Inputs on which starts often agree on a minimum that is not the lowest."""

import numpy as np
import pytest

import polyad
import reference as ref

SEEDS = range(3)


def make_tensor(factors):
    return ref.cp_tensor(np.ones(factors[0].shape[1]), factors)


def draw_sparse_factors(rng, shape, rank):
    return [rng.gamma(1, size=(size, rank)) * (rng.random((size, rank)) < 0.2) + 1e-9 for size in shape]


@pytest.mark.parametrize("options", [{"seed": 0}, {"seed": 1}, {"starts": 2}], ids=str)
def test_a_rank_far_below_the_true_one(options):
    rng = np.random.default_rng(12)
    x = make_tensor([rng.normal(size=(100, 20)) for _ in range(3)])
    assert ref.cp_error(x, polyad.cp(x, 3, **options)) < 0.8807375


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("seed", range(2))
def test_the_strongest_components_are_chosen(seed, dtype):
    rng = np.random.default_rng(seed)
    factors = ref.random_factors(rng, (60, 60, 60), 16, dtype)
    x = ref.with_noise(rng, make_tensor(factors), 0.1).astype(dtype)
    strongest = np.argsort(-np.prod([np.linalg.norm(factor, axis=0) for factor in factors], axis=0))[:7]
    expected = polyad.cp(x, 7, init=(None, [factor[:, strongest] for factor in factors]))
    assert ref.cp_error(x, polyad.cp(x, 7)) < expected.error * (1 + 1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_sparse_nonnegative_factors_below_the_true_rank(seed):
    x = make_tensor(draw_sparse_factors(np.random.default_rng(7), (80, 70, 60), 15))
    assert ref.cp_error(x, polyad.cp(x, 5, nonneg=True, seed=seed)) < 0.5336375


@pytest.mark.parametrize("seed", SEEDS)
def test_sparse_counts_at_the_true_rank(seed):
    rng = np.random.default_rng(46)
    x = rng.poisson(make_tensor(draw_sparse_factors(rng, (60, 50, 40), 15)))
    assert ref.cp_error(x, polyad.cp(x, 15, nonneg=True, seed=seed)) < 0.3208405


@pytest.mark.parametrize("sign", [1, -1])
def test_a_tensor_with_few_nonzeros(sign):
    rng, x = np.random.default_rng(0), np.zeros((15, 12, 18, 19, 12))
    x[tuple(rng.integers(size, size=20) for size in x.shape)] = (1 + np.arange(20) / 4) * sign ** np.arange(20)
    assert ref.cp_error(x, polyad.cp(x, 20)) < 1e-14


@pytest.mark.parametrize("seed", range(15))
def test_a_very_weak_component_with_missing_entries(seed):
    truth = ref.cp_tensor(np.array([1, 1e-3, 1e-6]), ref.random_factors(np.random.default_rng(seed), (20, 18, 16), 3))
    assert ref.distance(polyad.cp(ref.with_gaps(seed, truth, 0.2), 3).to_tensor(), truth) < 1e-10


def test_the_rank_counts_a_weak_part_of_lower_border_rank():
    x = np.zeros((3, 3, 3))
    x[2, 2, 2] = 1
    x[0, 0, 1] = x[0, 1, 0] = x[1, 0, 0] = 1e-6
    assert polyad.estimate_rank(x).rank == 4


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("seed", SEEDS)
def test_tucker_ranks_below_the_true_ones(seed, dtype):
    rng = np.random.default_rng(14)
    x = ref.with_noise(rng, make_tensor([rng.normal(size=(size, 10)) for size in (30, 25, 20)]), 0.1)
    lowest = min(polyad.tucker(x, init=(None, ref.random_factors(rng, x.shape, 3))).error for _ in range(30))
    assert polyad.tucker(x, 3, starts=1).error > 1.005 * lowest
    x = x.astype(dtype)
    assert ref.tucker_error(x, polyad.tucker(x, 3, seed=seed)) < lowest * (1 + 1e-5)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("seed", range(2, 6))
def test_tucker_completes_a_missing_block(seed, order):
    rng = np.random.default_rng(seed)
    truth = ref.tucker_tensor(rng.random((3, 3, 3)), [rng.random((size, 3)) for size in (30, 25, 20)])
    x = truth.copy(order)
    x[:15, :12] = np.nan
    assert ref.distance(polyad.tucker(x, 3).to_tensor(), truth) < 1e-10


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(2, 3, 900, 900), (900, 900, 3, 2)], ids=str)
def test_a_residual_larger_than_the_workspace(shape, order, monkeypatch):
    """The one start ends at a strong component that is not the strongest, which lies in the last part."""
    monkeypatch.setattr("polyad._fit.problem.spare_bytes", lambda: 1 << 20)
    x = np.zeros(shape, "f", order)
    x[0, 0, 0, 0], x[-1, -1, -1, -1] = 1, 1.5
    x[(1, 1, slice(1, -1), slice(1, -1))[:: 1 if shape[0] == 2 else -1]] = 1.4 / 898
    model = polyad.cp(x, 1, init="random", starts=2)
    assert model.weights[0] == pytest.approx(1.5, rel=1e-5)
