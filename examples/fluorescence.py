"""Unmix simulated fluorescence measurements whose light scatter has been cut out.

It needs the plot and io extras, and writes fluorescence.png and fluorescence.npz in the current folder.
"""

import numpy as np
import xarray as xr

import polyad


def simulate() -> tuple[xr.DataArray, polyad.CPModel]:
    """Twelve noisy mixtures of three dyes, and the truth."""
    rng = np.random.default_rng(0)
    emission, excitation = np.arange(280.0, 451.0, 2), np.arange(240.0, 321.0, 2)
    truth = polyad.CPModel(
        None,
        [
            rng.random((12, 3)),
            np.exp(-(((emission[:, None] - [320, 350, 390]) / 25) ** 2)),
            np.exp(-(((excitation[:, None] - [260, 278, 295]) / 15) ** 2)),
        ],
    )
    x = xr.DataArray(
        truth.to_tensor() + 0.01 * rng.standard_normal(truth.shape),
        dims=["sample", "emission", "excitation"],
        coords={
            "emission": ("emission", emission, {"units": "nm"}),
            "excitation": ("excitation", excitation, {"units": "nm"}),
        },
    )
    return x.where(x.emission > x.excitation + 10), truth  # NaN marks the gaps


def main() -> None:
    x, truth = simulate()
    sweep = polyad.rank_sweep(x, range(1, 5), nonneg=True)
    model = sweep[sweep.suggested]
    print(sweep, model, sep="\n")
    print(f"match with the true components: {polyad.factor_match(truth, model)[0]:.3f}")
    model.plot(pyplot=False).savefig("fluorescence.png")
    model.save("fluorescence.npz")


if __name__ == "__main__":
    main()
