"""The short cuts that only a large tensor takes."""

import numpy as np
import pytest

import polyad
import reference as ref


@pytest.mark.parametrize("noise", [0, 0.1])
def test_strong_directions_that_a_sample_of_columns_misses(noise):
    rng = np.random.default_rng(0)
    x = noise / 100 * rng.standard_normal((400, 66_000))
    x[:4] += rng.standard_normal((4, 66_000))
    x[10:22, -12:] += np.diag(np.linspace(400, 500, 12))
    found = polyad.hosvd(x, (6, None)).factors[0]
    best = np.linalg.eigh(x @ x.T)[1][:, -6:]
    assert np.linalg.norm(best - found @ (found.T @ best)) < 1e-6


@pytest.mark.parametrize(("noise", "mean"), [(0.5, 0), (0.15, 0), (0.01, 0), (0.1, 30), (3, 3)])
@pytest.mark.parametrize("fit", [polyad.hosvd, polyad.tucker])
def test_single_precision_reports_five_digits_of_the_true_error(fit, noise, mean):
    x = ref.planted_tucker(0, (170, 160, 160), (12, 12, 12), noise=noise)
    x = (x + mean * x.std()).astype(np.float32)
    model = fit(x, 13) if fit is polyad.hosvd else fit(x, 13, tol=0, max_iter=2)
    assert model.error == pytest.approx(ref.tucker_error(x, model), rel=5e-6)
