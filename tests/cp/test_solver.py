"""Gauss-Newton steps, the ridge, several starts and degeneracy."""

import numpy as np
import pytest
import tensorly.datasets

import polyad
import reference as ref


@pytest.mark.parametrize(("rank", "cosine"), [(5, None), (8, None), (3, 0.9), (5, 0.95)])
@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_no_local_minimum_or_slow_stretch_is_taken_for_the_answer(rank, cosine, dtype):
    for seed in range(20):
        x = ref.planted_cp(seed, (8, 8, 8), rank, dtype, cosine=cosine)
        assert ref.cp_error(x, polyad.cp(x, rank, seed=seed)) < 1e-10


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("shape", [(9, 8, 7), (6, 5, 7, 4), (4, 5, 4, 5, 4)], ids=str)
def test_gauss_newton_leaves_a_swamp_in_which_als_crawls(shape, dtype):
    x = ref.planted_cp(1, shape, 3, dtype, noise=1e-3, cosine=0.9)
    start = {"init": "svd", "tol": 0, "max_iter": 60}
    model = polyad.cp(x, 3, method="gauss_newton", **start)
    assert model.error < 1e-3
    assert polyad.cp(x, 3, method="als", **start).error > 1.5 * model.error
    assert np.all(np.diff(model.history) <= 1e-3 * model.history[1:])


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(7, 6, 2), (3, 8, 9), (5, 3, 6, 4), (6, 1, 5, 3)], ids=str)
def test_the_algebraic_start_solves_an_exact_tensor(shape, order, dtype):
    x = np.asarray(ref.planted_cp(0, shape, 5, dtype), order=order)
    assert polyad.cp(x, 5, method="als", init="gevd", tol=0, max_iter=1).error < 1e-9


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("method", ["als", "gauss_newton", "auto"])
@pytest.mark.parametrize(("l2", "fixed"), [(0.01, ()), (0.01, (1,)), (0.0, (0,))])
def test_the_result_is_a_stationary_point(rng, l2, fixed, method, dtype):
    truth = [f / np.linalg.norm(f, axis=0) for f in ref.random_factors(rng, (7, 6, 5, 4), 3, dtype)]
    x = 1e3 * ref.with_noise(rng, ref.cp_tensor(1, truth), 0.2)
    model = polyad.cp(x, 3, method=method, l2=l2, fixed_modes=fixed, init=(None, truth) if fixed else "auto", tol=1e-14)
    free = [mode for mode in range(4) if mode not in fixed]
    shares = (model.weights / np.linalg.norm(x)) ** (1 / len(free))
    factors = [f * shares if mode in free else f for mode, f in enumerate(model.factors)]
    residual = ref.cp_tensor(1, factors) - x / np.linalg.norm(x)
    assert model.error == pytest.approx(np.linalg.norm(residual), rel=1e-9)
    assert model.error < 0.3
    for mode in free:
        assert np.linalg.norm(ref.mttkrp(residual, factors, mode) + l2 * factors[mode]) < 1e-6


@pytest.mark.parametrize("init", ["auto", "random"])
def test_a_ridge_does_not_wipe_out_a_random_start(init):
    x = ref.planted_cp(0, (80, 80, 80), 3, noise=0.1)
    assert polyad.cp(x, 3, l2=0.02, init=init, method="als", starts=1).error < 0.12
    assert polyad.cp(x, 3, l2=1e3, init=init).error == pytest.approx(1)


@pytest.mark.parametrize("dtype", ref.DTYPES)
@pytest.mark.parametrize("shape", [(70, 60, 50), (400, 9, 8), (20, 25, 6, 30)], ids=str)
def test_a_compressed_fit_is_finished_on_the_tensor(shape, dtype):
    x = ref.planted_cp(0, shape, 5, dtype, noise=0.2, cosine=0.5)
    model = polyad.cp(x, 5)
    assert model.error < 0.2
    assert ref.distance(ref.als(x, model.factors, 2)[-1], x) == pytest.approx(
        model.error, rel=ref.tolerance(dtype) + 1e-7
    )


def test_starts_are_reported():
    x = ref.planted_cp(0, (9, 8, 7), 3, noise=0.1)
    model = polyad.cp(x, 3, starts=7)
    assert len(model.start_errors) == 7
    assert model.start_errors.min() == model.error
    assert f"{np.isclose(model.start_errors, model.error, rtol=1e-5).sum()} of 7 starts agree" in repr(model)
    assert polyad.cp(x, 3).start_errors.tolist() == [pytest.approx(model.error)]  # its residual is negligible
    assert len(polyad.cp(x, 3, init=model).start_errors) == 1


def matrix_multiplication():
    return np.einsum("ja,kb,ic->ijakbc", *[np.eye(2)] * 3).reshape(4, 4, 4)


@pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning", "ignore::polyad.ConvergenceWarning")
@pytest.mark.parametrize(("shape", "rank"), [((5, 5, 5), 8), ((4, 5, 4, 3), 12), ("strassen", 7)], ids=str)
def test_ranks_far_above_every_size(shape, rank):
    tensors = [matrix_multiplication() if shape == "strassen" else ref.planted_cp(s, shape, rank) for s in range(10)]
    assert sum(ref.cp_error(x, polyad.cp(x, rank, seed=s)) < 1e-10 for s, x in enumerate(tensors)) >= 9


@pytest.mark.parametrize("dtype", ref.DTYPES)
def test_a_tensor_with_no_best_fit(dtype):
    x = ref.w_tensor().astype(dtype)
    for seed in range(10):
        with pytest.warns(
            polyad.DegeneracyWarning, match=f"lower rank{', nonneg=True' * (x.dtype.kind == 'f')} or a small l2"
        ):
            model = polyad.cp(x, 2, seed=seed)
        assert model.degenerate
        assert "degenerate" in repr(model)
        assert model.error == pytest.approx(ref.cp_error(x, model), rel=1e-5, abs=1e-15 * float(model.weights[0]))
        assert model.error < 0.02
    assert not polyad.cp(x, 2, l2=1e-3).degenerate


def test_serology_is_degenerate_at_rank_3():
    x = tensorly.datasets.load_covid19_serology().tensor
    for seed in range(5):
        with pytest.warns(polyad.DegeneracyWarning):
            assert polyad.cp(x, 3, seed=seed).error == pytest.approx(0.4697, abs=2e-4)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_components_that_cancel_at_a_true_minimum_are_not_degenerate(rng, noise):
    for _ in range(10):
        x = ref.with_noise(
            rng, ref.cp_tensor(np.array([1, -1]), ref.random_factors(rng, (9, 8, 7), 2, cosine=0.99)), noise
        )
        model = polyad.cp(x, 2)
        assert not model.degenerate
        assert model.error < max(noise, 1e-10)


def test_a_component_that_a_rough_compression_misses_in_heavy_noise():
    signal = ref.cp_tensor(40, ref.random_factors(np.random.default_rng(100), (100, 100, 100), 1, cosine=0))
    x = signal + np.random.default_rng(0).standard_normal(signal.shape)
    assert polyad.cp(x, 1).weights[0] > 40
    assert polyad.cp(x, 1, starts=1).weights[0] > 40


@pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning")
def test_finishing_in_single_precision_keeps_a_nearly_singular_model():
    core = np.zeros((4, 4, 4))
    core[:2, :2, :2], core[2, 2, 2], core[3, 3, 3] = ref.w_tensor(), 1, 1
    for seed in range(10):
        bases = ref.random_factors(np.random.default_rng(seed), (30, 30, 30), 4, cosine=0)
        assert polyad.cp(ref.tucker_tensor(core, bases).astype(np.float32), 4).error < 1e-2


@pytest.mark.parametrize(("shape", "rank"), [((12, 12, 2), 12), ((100, 6, 6), 6), ((30, 30, 1), 4)], ids=str)
def test_a_rank_that_is_overestimated(shape, rank):
    for seed in range(3):
        x = ref.cp_tensor(np.geomspace(1, 1e-2, rank), ref.random_factors(np.random.default_rng(seed), shape, rank))
        assert polyad.cp(x, rank + 1).error < 1e-10


def test_weights_that_differ_by_a_factor_of_a_million():
    for seed in range(5):
        x = ref.cp_tensor(np.geomspace(1, 1e-6, 8), ref.random_factors(np.random.default_rng(seed), (8, 8, 2, 2), 8))
        assert polyad.cp(x, 8).error < 1e-10


def test_a_start_whose_components_are_identical():
    x = ref.planted_cp(0, (6, 7, 8), 3)
    assert polyad.cp(x, 3, init=(None, [np.ones((size, 3)) for size in x.shape])).error < 1e-10


@pytest.mark.parametrize("method", ["auto", "als"])
def test_a_ridge_never_leaves_a_model_worse_than_none(method):
    x = ref.planted_cp(0, (8, 9, 10), 3, cosine=0)
    for l2 in (0.15, 0.18, 0.2, 0.22):
        model = polyad.cp(x, 3, l2=l2, method=method)
        assert model.error**2 + 3 * l2 * np.sum((model.weights / np.linalg.norm(x)) ** (2 / 3)) <= 1 + 1e-9


def test_the_algebraic_start_does_not_jump_under_rounding(rng):
    for _ in range(30):
        x = rng.standard_normal((9, 8, 7))
        errors = [
            polyad.cp(y, 3, init="gevd", tol=0, max_iter=1).error for y in (x, x * (1 + 2e-16 * np.sign(x[::-1])))
        ]
        assert errors[0] == pytest.approx(errors[1], rel=1e-7)
