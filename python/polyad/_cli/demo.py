"""``polyad demo``: unmix simulated fluorescence measurements."""

import argparse
import time

import numpy as np

from .._base.arrays import Array
from .._fit.cp import cp
from .._fit.group import Group
from .._models.cp import CPModel
from .._native import ISA
from .output import print_record

_EMISSION, _EXCITATION = np.arange(280.0, 481.0), np.arange(230.0, 331.0)  # nanometres
_PEAKS = {"A": (330, 268), "B": (352, 281), "C": (395, 295)}  # emission, excitation
_SAMPLES, _NOISE = 24, 0.05


def _spectrum(wavelengths: Array, peak: float, width: float) -> Array:
    """A band with a longer tail towards the red."""
    offsets = wavelengths - peak
    band: Array = np.exp(-0.5 * (offsets / np.where(offsets < 0, width, 1.5 * width)) ** 2)
    return band


def _simulate() -> tuple[Array, list[Array]]:
    """Noisy measurements, and the true concentrations, emission spectra and excitation spectra."""
    rng = np.random.default_rng(0)
    truth = [
        rng.uniform(0.1, 1, (_SAMPLES, len(_PEAKS))),
        np.column_stack([_spectrum(_EMISSION, peak, 18) for peak, _ in _PEAKS.values()]),
        np.column_stack([_spectrum(_EXCITATION, peak, 10) for _, peak in _PEAKS.values()]),
    ]
    clean = CPModel(None, truth).to_tensor()
    return clean + _NOISE * np.sqrt(np.mean(clean**2)) * rng.standard_normal(clean.shape), truth


def run(arguments: argparse.Namespace, _: Group) -> None:
    x, truth = _simulate()
    start = time.perf_counter()
    model = cp(x, len(_PEAKS))
    seconds = time.perf_counter() - start

    # cosines[mode, dye, component]
    cosines = np.abs(
        [(true / np.linalg.norm(true, axis=0)).T @ found for true, found in zip(truth, model.factors, strict=True)]
    )
    matches = cosines.prod(axis=0).argmax(axis=1)
    recovered = {dye: cosines[:, row, matches[row]].tolist() for row, dye in enumerate(_PEAKS)}
    if arguments.json:
        print_record({"error": model.error, "seconds": seconds, "cosines": recovered}, as_json=True)
        return
    print(f"Simulated {_SAMPLES} mixtures of {len(_PEAKS)} fluorescent dyes, with {_NOISE:.0%} noise.")
    print(f"Fitted in {1e3 * seconds:.1f} ms ({ISA}): {model}\n")
    print("Cosine between the true and the recovered profile (1 is perfect):")
    print("dye  concentration  emission  excitation  emission peak, true / found")
    for row, (dye, (concentration, emission, excitation)) in enumerate(recovered.items()):
        found = _EMISSION[model.factors[1][:, matches[row]].argmax()]
        cosine_columns = f"{concentration:>13.5f}  {emission:>8.5f}  {excitation:>10.5f}"
        print(f"{dye:<3}  {cosine_columns}  {_PEAKS[dye][0]} / {found:.0f} nm")
