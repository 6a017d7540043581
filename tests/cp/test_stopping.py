"""Stop rules, callbacks, progress and reproducibility."""

import numpy as np
import pytest

import polyad
import reference as ref

SLOW = ref.planted_cp(0, (12, 11, 10), 3, noise=0.01, cosine=0.9)
ONE_ALS = {"method": "als", "init": "random", "starts": 1}


def test_tol_stops_at_the_first_small_gain():
    model = polyad.cp(SLOW, 3, tol=1e-3, **ONE_ALS)
    gains = -np.diff(model.history) / model.history[1:]
    assert (model.stop_reason, model.converged) == ("tol", True)
    assert gains[-1] < 1e-3 <= gains[:-1].min()


@pytest.mark.parametrize("method", ["als", "auto"])
def test_factor_tol(method):
    x = ref.planted_cp(0, (12, 11, 10), 3, noise=0.1)
    loose, tight = (polyad.cp(x, 3, method=method, tol=0, factor_tol=tol) for tol in (1e-2, 1e-7))
    assert (tight.stop_reason, tight.converged) == ("factor_tol", True)
    assert loose.n_iter < tight.n_iter
    before = polyad.cp(x, 3, method=method, tol=0, max_iter=tight.n_iter - 1)
    assert all(np.linalg.norm(a - b, axis=0).max() <= 1e-7 for a, b in zip(tight.factors, before.factors, strict=True))


@pytest.mark.parametrize(("limit", "value"), [("max_iter", 3), ("time_limit", 0.0)])
def test_a_limit_warns(limit, value):
    with pytest.warns(polyad.ConvergenceWarning, match=limit) as caught:
        model = polyad.cp(SLOW, 3, init="random", **{limit: value})
    assert caught[0].filename == __file__
    assert (model.stop_reason, model.converged, model.n_iter) == (limit, False, value or 1)
    assert model.error == pytest.approx(ref.cp_error(SLOW, model), rel=1e-9)


def test_time_limit_ends_an_endless_fit():
    model = polyad.cp(SLOW, 3, method="als", tol=0, max_iter=10**30, time_limit=0.2)
    assert model.stop_reason == "time_limit"
    assert model.n_iter > 1


@pytest.mark.parametrize("method", ["als", "gauss_newton", "auto"])
@pytest.mark.parametrize("x", [SLOW, ref.planted_cp(0, (6, 5, 4), 3)], ids=["noisy", "exact"])
def test_zero_tolerance_runs_exactly_max_iter(x, method):
    seen = []
    model = polyad.cp(x, 3, method=method, tol=0, max_iter=70, callback=lambda *call: seen.append(call))
    assert [iteration for iteration, _ in seen] == list(range(1, 71))
    np.testing.assert_allclose([error for _, error in seen], model.history, atol=1e-12)
    assert (model.n_iter, model.history[-1]) == (70, model.error)


@pytest.mark.parametrize("x", [SLOW, ref.planted_cp(0, (60, 50, 40), 3, noise=0.1)], ids=["small", "compressed"])
def test_a_callback_stops_the_fit(x):
    model = polyad.cp(x, 3, callback=lambda iteration, error: iteration == 2)
    assert (model.stop_reason, model.converged, model.n_iter) == ("callback", False, 2)
    assert model.error == pytest.approx(ref.cp_error(x, model), rel=1e-9)


def test_an_exception_in_a_callback_comes_through():
    with pytest.raises(ZeroDivisionError):
        polyad.cp(SLOW, 3, callback=lambda iteration, error: 1 / 0)


def same_bits(a, b):
    return all(map(np.array_equal, [a.weights, a.history, *a.factors], [b.weights, b.history, *b.factors], strict=True))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("method", ["als", "auto"])
def test_threads_and_slicing_change_no_bit(method, dtype):
    x = ref.planted_cp(0, (90, 70, 80), 6, dtype, noise=0.1)
    first = polyad.cp(x, 6, method=method, threads=1)
    assert same_bits(first, polyad.cp(x, 6, method=method, threads=2))
    assert same_bits(first, polyad.cp(x, 6, method=method, threads=7, callback=lambda iteration, error: 12))


def test_the_seed_decides_the_start():
    def fit(seed):
        return polyad.cp(SLOW, 3, seed=seed, tol=0, max_iter=2, **ONE_ALS)

    assert same_bits(fit(5), fit(5))
    assert not same_bits(fit(5), fit(6))
    assert not same_bits(fit(None), fit(None))


def test_progress(capfd):
    polyad.cp(SLOW, 3)
    assert capfd.readouterr() == ("", "")
    polyad.cp(SLOW, 3, progress=True)
    out, err = capfd.readouterr()
    assert out == ""
    assert "error 0.009" in err
