"""Fit 2,000 small simulated tensors in one call, and find the ones that a rank-2 model does not suit.

It writes batch.npz in the current folder.
"""

import numpy as np

import polyad


def main() -> None:
    rng = np.random.default_rng(0)
    xs = np.einsum("bir,bjr,bkr->bijk", *rng.standard_normal((3, 2000, 10, 2)))
    xs += 0.01 * rng.standard_normal(xs.shape)
    xs[123] += 0.5 * rng.standard_normal(xs.shape[1:])  # a noisy measurement
    xs[456, 0, 0, 0] = np.inf  # and a broken one, which costs no other item

    batch = polyad.cp_batch(xs, 2)
    print(batch)
    for index, message in batch.failures.items():
        print(f"item {index} failed: {message}")
    worst = int(np.nanargmax(batch.errors))
    print(f"the worst fit is item {worst}: {batch[worst]}")
    print(f"all the factors of mode 0: {batch.factors[0].shape}")
    batch.save("batch.npz")


if __name__ == "__main__":
    main()
