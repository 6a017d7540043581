"""Plain NumPy versions of what polyad computes, and tensors with known answers. Nothing here imports polyad."""

import functools

import numpy as np

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]


def is_single(dtype):
    return np.finfo(dtype).bits == 32


def tolerance(dtype):
    """For the relative error of a kernel."""
    return 2e-5 if is_single(dtype) else 1e-12


def zero(dtype):
    """What counts as an exact fit."""
    return 5e-6 if is_single(dtype) else 1e-10


def wide(array):
    return np.asarray(array, np.promote_types(np.asarray(array).dtype, np.float64))


def normal(rng, shape, dtype=np.float64):
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def distance(found, expected):
    found, expected = wide(found), wide(expected)
    assert found.shape == expected.shape
    scale = np.abs(expected).max() or 1.0
    return np.linalg.norm((found - expected) / scale) / (np.linalg.norm(expected / scale) or 1.0)


def unfold(x, mode):
    return np.moveaxis(x, mode, 0).reshape(x.shape[mode], -1)


def khatri_rao(matrices):
    return functools.reduce(lambda a, b: (a[:, None] * b[None]).reshape(-1, a.shape[1]), map(wide, matrices))


def others(items, mode):
    return [item for n, item in enumerate(items) if n != mode]


def mttkrp(x, factors, mode):
    return unfold(wide(x), mode) @ khatri_rao(others(factors, mode)).conj()


def mode_product(x, matrix, mode):
    return np.moveaxis(np.tensordot(wide(matrix), wide(x), (1, mode)), 0, mode)


def cp_tensor(weights, factors):
    return ((wide(factors[0]) * weights) @ khatri_rao(factors[1:]).T).reshape([len(f) for f in factors])


def tucker_tensor(core, factors):
    for mode, factor in enumerate(factors):
        core = mode_product(core, factor, mode)
    return core


def cp_error(x, model):
    return distance(cp_tensor(*model), x)


def tucker_error(x, model):
    return distance(tucker_tensor(*model), x)


def als(x, factors, sweeps, fixed=()):
    """The tensor after each sweep, every factor by a dense least-squares solve."""
    factors, tensors = [wide(factor) for factor in factors], []
    for _ in range(sweeps):
        for mode in sorted(set(range(x.ndim)) - set(fixed)):
            factors[mode] = np.linalg.lstsq(khatri_rao(others(factors, mode)), unfold(wide(x), mode).T)[0].T
        tensors.append(cp_tensor(1, factors))
    return tensors


def leading_vectors(x, mode, rank):
    return np.linalg.svd(unfold(x, mode), full_matrices=False)[0][:, :rank]


def hosvd(x, ranks, sequential=False):
    core, factors = wide(x), []
    for mode, rank in enumerate(ranks):
        factors.append(leading_vectors(core if sequential else wide(x), mode, rank))
        core = mode_product(core, factors[-1].conj().T, mode)
    return core, factors


def random_factors(rng, shape, rank, dtype=np.float64, cosine=None):
    """Standard normal, or with unit columns that all have this cosine with each other."""
    factors = [normal(rng, (size, rank), dtype) for size in shape]
    if cosine is None:
        return factors
    mixing = np.linalg.cholesky((1 - cosine) * np.eye(rank) + cosine).T
    return [(np.linalg.qr(factor)[0] @ mixing).astype(dtype) for factor in factors]


def with_noise(rng, x, noise):
    disturbance = normal(rng, x.shape, x.dtype)
    return x + noise * np.linalg.norm(x) / np.linalg.norm(disturbance) * disturbance


def planted_cp(seed, shape, rank, dtype=np.float64, noise=0.0, cosine=None):
    rng = np.random.default_rng([seed, 1])
    return with_noise(rng, cp_tensor(1, random_factors(rng, shape, rank, dtype, cosine)), noise).astype(dtype)


def planted_tucker(seed, shape, ranks, dtype=np.float64, noise=0.0):
    rng = np.random.default_rng([seed, 2])
    factors = [np.linalg.qr(wide(normal(rng, size, dtype)))[0] for size in zip(shape, ranks, strict=True)]
    return with_noise(rng, tucker_tensor(normal(rng, ranks, dtype), factors), noise).astype(dtype)


def w_tensor():
    """Of rank 3, and a limit of tensors of rank 2."""
    x = np.zeros((2, 2, 2))
    x[0, 0, 1] = x[0, 1, 0] = x[1, 0, 0] = 1
    return x


def layouts(x, folder):
    """The same numbers, stored in every way."""
    padded = np.zeros([2 * size for size in x.shape], x.dtype)
    padded[(slice(None, None, 2),) * x.ndim] = x
    read_only = x.copy()
    read_only.flags.writeable = False
    unaligned = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    unaligned[...] = x
    np.save(folder / "mapped.npy", x)
    return {
        "fortran": np.asfortranarray(x),
        "strided": padded[(slice(None, None, 2),) * x.ndim],
        "reversed": np.flip(np.flip(x).copy()),
        "permuted": np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
        "big-endian": x.astype(x.dtype.newbyteorder(">")),
        "read-only": read_only,
        "unaligned": unaligned,
        "mapped": np.load(folder / "mapped.npy", mmap_mode="r"),
        "list": x.tolist(),
    }


def with_gaps(seed, x, share):
    return np.where(np.random.default_rng([seed, 3]).random(x.shape) < share, np.nan, x).astype(x.dtype)


def observed_error(x, fitted):
    seen = ~np.isnan(x)
    return distance(fitted[seen], x[seen])
