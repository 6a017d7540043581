"""Data of which only a band is observed, where a start on the whole tensor ends in a local minimum."""

import numpy as np
import pytest

import polyad
import reference as ref

SHAPE = (30, 30, 20)
I, J, K = np.indices(SHAPE)  # noqa: E741
GAPS = {
    "5 diagonals": abs(I - J) > 2,
    "stairs": abs(I // 5 - K // 3) > 1,
    "tube": (abs(I - J) > 4) | (abs(I * 2 / 3 - K) > 4),
}
every_pattern = pytest.mark.parametrize("pattern", GAPS)


def check(model, full, tolerance=1e-6):
    assert model.converged
    assert not model.degenerate
    assert ref.distance(model.to_tensor(), full) < tolerance


@every_pattern
@pytest.mark.parametrize("seed", range(6))
def test_tucker_recovers_the_whole_tensor(pattern, seed):
    ranks = [(3, 3, 3), (4, 2, 3)][seed % 2]
    full = ref.planted_tucker(seed, SHAPE, ranks)
    check(polyad.tucker(np.where(GAPS[pattern], np.nan, full), ranks), full)


@every_pattern
@pytest.mark.parametrize("seed", range(4))
def test_cp_recovers_the_whole_tensor(pattern, seed):
    full = ref.cp_tensor(np.ones(3), ref.random_factors(np.random.default_rng(seed), SHAPE, 3))
    check(polyad.cp(np.where(GAPS[pattern], np.nan, full), 3), full)


@pytest.mark.parametrize("fit", [polyad.cp, polyad.tucker])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize(("shape", "modes"), [((60, 60), (0, 1)), ((4, 28, 5, 28), (1, 3))])
def test_other_orders_and_dtypes(fit, dtype, shape, modes):
    full = ref.cp_tensor(np.ones(2), ref.random_factors(np.random.default_rng(0), shape, 2)).astype(dtype)
    index = np.indices(shape)
    x = np.asfortranarray(np.where(abs(index[modes[0]] - index[modes[1]]) > 14 // len(shape), np.nan, full))
    check(fit(x, 2), full, 1e-2 if dtype == np.float32 else 1e-6)


def test_a_kept_mode_and_nonnegativity():
    full = ref.cp_tensor(np.ones(2), [np.random.default_rng(size).random((size, 2)) for size in (30, 31, 6)])
    i, j, _ = np.indices(full.shape)
    x = np.where(abs(i - j) > 4, np.nan, full)
    check(polyad.cp(x, 2, nonneg=True), full)
    check(polyad.tucker(x, (2, 2, None)), full)


@pytest.mark.parametrize("fit", [polyad.cp, polyad.tucker])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning")
def test_separate_blocks_are_all_fitted(fit, seed):
    full = ref.cp_tensor(np.ones(2), ref.random_factors(np.random.default_rng(seed), SHAPE, 2))
    x = np.where(I // 10 == J // 10, full, np.nan)
    with pytest.warns(polyad.MissingDataWarning, match="3 disconnected groups"):
        assert ref.observed_error(x, fit(x, 2).to_tensor()) < 1e-6


@pytest.mark.parametrize("fit", [polyad.cp, polyad.tucker])
@pytest.mark.parametrize("gaps", [GAPS["tube"], (7 * I + 3 * J + K) % 53 == 0], ids=["chained", "listed"])
@pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning")  # of a start that is stopped early
def test_a_resumed_fit_has_the_same_bits(fit, gaps, tmp_path):
    full = ref.cp_tensor(np.ones(2), ref.random_factors(np.random.default_rng(0), SHAPE, 2))
    x = np.where(gaps, np.nan, ref.with_noise(np.random.default_rng(1), full, 0.05))
    expected = fit(x, 2)
    for _ in range(500):
        found = fit(x, 2, checkpoint=tmp_path / "fit", callback=lambda iteration, error: iteration % 3 == 0)
        if found.stop_reason != "callback":
            break
    np.testing.assert_array_equal(found.to_tensor(), expected.to_tensor())
