"""Data on which the error at random single entries does not identify the rank."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from tensorly.datasets import load_covid19_serology

import polyad
from reference import cp_tensor, with_noise


def make_peaks(size, count, width):
    centers = np.linspace(0, 1, count + 2)[1:-1]
    return np.exp(-0.5 * ((np.linspace(0, 1, size)[:, None] - centers) / width) ** 2)


def make_sparse_counts(seed):
    rng = np.random.default_rng(seed)
    factors = [rng.gamma(1, size=(size, 4)) * (rng.random((size, 4)) < 0.3) + 1e-9 for size in (20, 18, 16)]
    return rng.poisson(3 * cp_tensor(1, factors))


@pytest.mark.parametrize("seed", range(3))
def test_smoothed_counts(seed):
    rng = np.random.default_rng(seed)
    rates = cp_tensor(1, [rng.gamma(1, size=(20, 3)), make_peaks(50, 3, 0.1), rng.gamma(2, 0.5, size=(15, 3))])
    x = gaussian_filter1d(rng.poisson(rates).astype(float), 2, axis=1)
    sweep = polyad.rank_sweep(x, range(1, 9), nonneg=True, seed=seed)
    assert (sweep.suggested, sweep.holdout) == (3, 1)


@pytest.mark.parametrize("seeds", [[(4, seed) for seed in range(8)], [(seed, 0) for seed in range(8)]])
def test_sparse_counts(seeds):
    sweeps = [polyad.rank_sweep(make_sparse_counts(data), range(1, 7), nonneg=True, seed=seed) for data, seed in seeds]
    assert sum(sweep.suggested == 4 for sweep in sweeps) > len(seeds) / 2
    assert (
        max(row["held_out_error"] for sweep in sweeps for row in sweep.rows()) < 2
    )  # a refit that diverges gives over 20


@pytest.mark.parametrize("seed", range(3))
def test_nothing_predicts_noise(seed):
    sweep = polyad.rank_sweep(np.random.default_rng(1).normal(size=(6, 6, 6)), range(1, 7), nonneg=True, seed=seed)
    assert sweep.suggested == 1
    assert "nothing predicts" in repr(sweep)
    assert "nothing predicts" in sweep._repr_html_()
    assert max(row["held_out_error"] for row in sweep.rows()) < 2  # a refit that diverges gives over 20


@pytest.mark.parametrize("seed", [0, 1, 10])  # with seed 10, the first split matches at rank 4
def test_serology(seed):
    assert polyad.rank_sweep(load_covid19_serology().tensor, range(1, 8), seed=seed).suggested in (1, 2)


def test_a_component_that_predicts_but_does_not_replicate():
    """Like a fluorescence survey: six components, and two samples with shifted spectra."""
    seventh_predicts = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = cp_tensor(1, [rng.gamma(2, size=(80, 6)), make_peaks(30, 6, 0.08), make_peaks(20, 6, 0.1)])
        for sample in (3, 40):
            x[sample] = 1.5 * np.roll(x[sample], 1, rng.integers(2))
        sweep = polyad.rank_sweep(with_noise(rng, x, 0.01), range(4, 8), nonneg=True, seed=seed)
        assert sweep.suggested == 6
        sixth, seventh = sweep.rows()[2:]
        seventh_predicts.append(seventh["held_out_error"] < 0.99 * sixth["held_out_error"])
    assert sum(seventh_predicts) >= 2


@pytest.mark.parametrize("seed", range(3))
def test_five_samples_are_split_but_too_few_to_count(seed):
    """Like the amino acids: three pure samples and two mixtures."""
    rng = np.random.default_rng(seed)
    scores = np.vstack([np.eye(3), rng.uniform(0.2, 0.6, (2, 3))])
    x = with_noise(rng, cp_tensor(1, [scores, make_peaks(60, 3, 0.1), make_peaks(25, 3, 0.12)]), 0.02)
    sweep = polyad.rank_sweep(x, range(1, 5), nonneg=True, seed=seed)
    assert sweep.suggested == 3
    assert sweep.rows()[3]["split_half"] < 0.9
    assert "split-half (mode 0)" in repr(sweep)
