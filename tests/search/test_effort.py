"""How much the search does, and what it reports of that."""

import numpy as np
import pytest

import polyad
import reference as ref
from polyad._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::polyad.DegeneracyWarning")


def record_iterations(fit, x, rank, **options):
    iterations = []
    return fit(x, rank, callback=lambda *iteration: iterations.append(iteration), **options), iterations


@pytest.mark.parametrize("fit", [polyad.cp, polyad.tucker])
@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_low_rank_plus_noise_takes_one_run(fit, noise, missing):
    x = ref.with_gaps(0, ref.planted_cp(0, (50, 40, 30), 4, noise=noise), missing)
    model, iterations = record_iterations(fit, x, 4)
    assert (len(model.start_errors), len(iterations)) == (1, model.n_iter)


def test_starts_report_their_own_errors():
    x = np.random.default_rng(0).standard_normal((64, 64, 3, 3)).astype("f4")
    model, iterations = record_iterations(polyad.cp, x, 8, starts=8)
    assert "1 of 8 starts agree" in repr(model)
    assert len(set(model.start_errors)) == 8
    assert set(model.start_errors) - {error for _, error in iterations} <= {model.error}


def test_the_callback_sees_no_error_of_a_higher_rank():
    x = ref.planted_cp(0, (12, 11, 10), 6)
    model, iterations = record_iterations(polyad.cp, x, 3)
    assert min(error for _, error in iterations) == pytest.approx(model.error, rel=1e-5)


@pytest.mark.parametrize(("shape", "rank", "peer_error"), [((64, 3, 3, 3), 21, 0.29), ((48, 48, 3, 3), 48, 0.757)])
def test_a_degenerate_fit_to_noise_ends_after_few_iterations(shape, rank, peer_error):
    """`peer_error` is just below that of TensorLy's default call."""
    model, iterations = record_iterations(polyad.cp, np.random.default_rng(0).standard_normal(shape), rank)
    assert model.error < peer_error
    assert len(iterations) < 1000


def make_band():
    x = ref.planted_cp(0, (40, 40, 20), 3, noise=0.01)
    rows, columns = np.ogrid[:40, :40]
    x[abs(rows - columns) > 3] = np.nan
    return x


@pytest.mark.parametrize(
    ("fit", "x", "rank", "options"),
    [
        (polyad.tucker, make_band(), 3, {}),
        (polyad.cp, np.random.default_rng(0).random((40, 40, 40)), 10, {"nonneg": True}),
    ],
    ids=["grown start", "start from a core"],
)
@pytest.mark.filterwarnings("ignore::polyad.ConvergenceWarning")
def test_the_time_limit_interrupts_a_long_initialization(fit, x, rank, options, tmp_path):
    expected, iterations = record_iterations(fit, x, rank, starts=1, **options)
    options = options | {"starts": 1, "checkpoint": tmp_path / "fit"}
    model = fit(x, rank, time_limit=0, **options)
    assert (model.stop_reason, model.n_iter) == ("time_limit", 1)
    assert model.error > iterations[0][1]
    assert fit(x, rank, **options).history.tolist() == expected.history.tolist()


@pytest.mark.parametrize("missing", [0, 0.2])
def test_tucker_takes_starts_and_a_seed(missing, tmp_path):
    x = ref.with_gaps(0, np.random.default_rng(0).normal(size=(9, 8, 7)), missing)
    first, repeated, other = (polyad.tucker(x, 2, starts=5, seed=seed) for seed in (1, 1, 2))
    assert len(first.start_errors) == 5
    assert first.start_errors.tolist() == repeated.start_errors.tolist() != other.start_errors.tolist()
    assert first.start_errors.min() == first.error
    assert (first.options["starts"], first.options["seed"]) == (5, 1)
    assert polyad.tucker_batch([x], 2, starts=5, seed=1)[0].start_errors.tolist() == first.start_errors.tolist()
    np.save(tmp_path / "x.npy", x)
    assert main(f"tucker {tmp_path}/x.npy --rank 2 --starts 5 --seed 1 -o {tmp_path}/model.npz".split()) == 0
    assert polyad.load_model(tmp_path / "model.npz").start_errors.tolist() == first.start_errors.tolist()
    with pytest.raises(ValueError, match="starts is 2; with a model as init"):
        polyad.tucker(x, init=first, starts=2)
