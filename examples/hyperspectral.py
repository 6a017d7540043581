"""Compress a hyperspectral image to a guaranteed error, and read one pixel's spectrum back.

The image is Indian Pines (Baumgardner, Biehl and Landgrebe 2015, CC BY 3.0), which comes with TensorLy.
It writes hyperspectral.npz in the current folder.
"""

import numpy as np
from tensorly.datasets import load_indian_pines

import polyad


def main() -> None:
    cube = np.asarray(load_indian_pines().tensor)  # rows × columns × bands
    model = polyad.hosvd(cube, max_error=0.02, sequential=True)
    for each in (model, model.truncate(0.05), model.truncate(0.1)):  # truncating needs no data
        print(f"ranks {each.ranks}: error {each.error:.4f}, {each.compression_ratio:.0f} times smaller")

    model.save("hyperspectral.npz")
    saved = polyad.load_model("hyperspectral.npz")
    assert isinstance(saved, polyad.TuckerModel)
    spectrum = saved.to_tensor(np.s_[70, 70])  # only this pixel is built
    print(f"error of one pixel: {np.linalg.norm(spectrum - cube[70, 70]) / np.linalg.norm(cube[70, 70]):.4f}")


if __name__ == "__main__":
    main()
