import numpy as np
import pytest
from tensorly.decomposition import tucker as tensorly_tucker

import polyad
import reference as ref

NOISY = ref.planted_tucker(0, (9, 10, 11), (3, 4, 3), noise=1.5)


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("shape", [(9, 10, 11), (6, 7, 5, 6), (4, 5, 4, 5, 4)], ids=str)
def test_sweeps_are_the_textbook_ones(shape, dtype):
    x = ref.planted_tucker(0, shape, [2] * len(shape), dtype, noise=1.0)
    factors = ref.hosvd(x, [2] * x.ndim, sequential=True)[1]
    for mode in list(range(x.ndim)) * 2:
        adjoints = [np.eye(len(f)) if n == mode else f.conj().T for n, f in enumerate(factors)]
        factors[mode] = ref.leading_vectors(ref.tucker_tensor(x, adjoints), mode, 2)
    expected = ref.tucker_tensor(x, [f @ f.conj().T for f in factors])
    assert ref.distance(polyad.tucker(x, 2, tol=0, max_iter=2).to_tensor(), expected) < 10 * ref.tolerance(dtype)


def test_it_improves_on_the_hosvd_and_agrees_with_tensorly():
    model = polyad.tucker(NOISY, (3, 4, 3))
    assert model.error < polyad.hosvd(NOISY, (3, 4, 3)).error - 1e-3
    assert model.error == pytest.approx(ref.tucker_error(NOISY, tensorly_tucker(NOISY, (3, 4, 3), tol=1e-12)), rel=1e-6)


def test_tucker1_is_the_truncated_svd_of_one_unfolding():
    model = polyad.tucker(NOISY, (None, 3, None))
    values = np.linalg.svd(ref.unfold(NOISY, 1), compute_uv=False)
    assert model.error == pytest.approx(np.linalg.norm(values[3:]) / np.linalg.norm(values))
    assert np.array_equal(model.factors[0], np.eye(9))


def test_tucker2_is_a_full_rank_in_one_mode():
    model = polyad.tucker(NOISY, (3, 4, None))
    assert np.array_equal(model.factors[2], np.eye(11))
    assert model.error == pytest.approx(polyad.tucker(NOISY, (3, 4, 11)).error)


def test_max_error_is_kept():
    model, start = polyad.tucker(NOISY, max_error=0.6), polyad.hosvd(NOISY, max_error=0.6, sequential=True)
    assert model.ranks == start.ranks
    assert ref.tucker_error(NOISY, model) < start.error <= 0.6


def test_stop_rules():
    seen = []
    assert polyad.tucker(NOISY, 3, tol=0, max_iter=5, callback=lambda i, error: seen.append(i)).n_iter == 5
    assert seen == [1, 2, 3, 4, 5]
    assert polyad.tucker(NOISY, 3, callback=lambda i, error: i == 2).stop_reason == "callback"
    assert polyad.tucker(NOISY, 3, tol=0, factor_tol=1e-4).stop_reason == "factor_tol"
    for limit in ({"max_iter": 1}, {"time_limit": 0}):
        with pytest.warns(polyad.ConvergenceWarning):
            assert not polyad.tucker(NOISY, 3, **limit).converged


@pytest.mark.parametrize("options", [{"ranks": 6}, {"max_error": 1e-10}], ids=str)
def test_threads_change_no_bit(options):
    x = ref.planted_tucker(0, (150, 60, 70), (6, 6, 6), noise=0.1 * ("ranks" in options))
    assert np.array_equal(polyad.tucker(x, threads=1, **options).core, polyad.tucker(x, threads=5, **options).core)


def test_max_error_at_the_edge_of_rounding():
    x = 1 + 1e-13 * np.random.default_rng(9).standard_normal((500, 400))
    assert polyad.tucker(x, max_error=1e-13).error <= 1e-13
    with pytest.raises(ValueError, match="scale x up"):
        polyad.tucker((NOISY * 1e-42).astype(np.float32), max_error=1e-6)
