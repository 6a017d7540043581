"""Hypothesis strategies for tensors, the ways to store them, and valid combinations of options."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from hypothesis import strategies as st

import polyad
import reference

DTYPES = ["f8", "f4", "c16", "c8", "f2", "i8", "i2", "u1", "?", ">f8", ">i4"]
PATTERNS = ["noisy", "exact", "normal", "positive", "sparse", "graded", "constant", "zero"]


def _strided(x):
    view = np.zeros([2 * size for size in x.shape], x.dtype)[(slice(None, None, 2),) * x.ndim]
    view[...] = x
    return view


def _unaligned(x):
    view = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    view[...] = x
    return view


def _with_new_axes(x):
    """Modes of size 1 as indexing with None makes them, with a stride of 0."""
    return x.squeeze().copy()[(*(None if size == 1 else slice(None) for size in x.shape), ...)]


LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": _strided,
    "strided fortran": lambda x: _strided(x.T).T,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "permuted": lambda x: np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0),
    "unaligned": _unaligned,
    "new axes": _with_new_axes,
}


def working_dtype(dtype):
    dtype = np.dtype(dtype)
    return np.promote_types(dtype, np.float32) if dtype.kind in "fc" else np.dtype(np.float64)


class Tensor(NamedTuple):
    """A recipe, so that a failing example is short enough to read."""

    shape: tuple[int, ...]
    dtype: str
    pattern: str
    scale: int  # in thirds of the way to the ends of the dtype's range
    gaps: str | None
    layout: str
    seed: int

    def values(self):
        rng, shape, dtype = np.random.default_rng(self.seed), self.shape, np.dtype(self.dtype)
        wide = complex if dtype.kind == "c" else float
        x = {
            "noisy": lambda: reference.planted_cp(self.seed, shape, 2, wide, noise=0.1),
            "exact": lambda: reference.planted_cp(self.seed, shape, 2, wide),
            "normal": lambda: reference.normal(rng, shape, wide),
            "positive": lambda: rng.random(shape),
            "sparse": lambda: reference.normal(rng, shape, wide) * (rng.random(shape) < 0.2),
            "graded": lambda: reference.normal(rng, shape, wide) * np.logspace(0, -12, shape[-1]),
            "constant": lambda: np.ones(shape),
            "zero": lambda: np.zeros(shape),
        }[self.pattern]()
        x = x / (np.abs(x).max() or 1)
        if dtype.kind in "fc":
            return (x * 2.0 ** (self.scale * (np.finfo(dtype).maxexp * 2 // 7))).astype(dtype)
        return (x > 0 if dtype.kind == "b" else 100 * (np.abs(x) if dtype.kind == "u" else x)).astype(dtype)

    def mask(self):
        mask = np.random.default_rng([self.seed, 4]).random(self.shape) < (0.15 if self.gaps else 0)
        mask.flat[0] = False
        return mask

    def stored(self, x, mask):
        if self.gaps == "nan" and x.dtype.kind in "fc":
            return LAYOUTS[self.layout](np.where(mask, np.nan, x).astype(x.dtype))
        x = LAYOUTS[self.layout](x)
        return np.ma.array(x, mask=mask) if self.gaps else x

    def build(self):
        return self.stored(self.values(), self.mask())

    def stack(self, count):
        items = [self._replace(seed=self.seed + index) for index in range(count)]
        values = np.stack([item.values() for item in items], dtype=self.dtype)
        return self.stored(values, np.stack([item.mask() for item in items]))

    def observed(self):
        return np.where(self.mask(), np.nan, reference.wide(self.values()))


class Call(NamedTuple):
    name: str
    tensor: Tensor
    size: Any
    options: dict[str, Any]
    given: Any = None  # the rank or ranks of a random model to start from

    def keywords(self):
        if self.given is None:
            return dict(self.options)
        rng, shape = np.random.default_rng([self.tensor.seed, 5]), self.tensor.shape
        ranks = np.broadcast_to(self.given, len(shape))
        factors = [rng.random(size) for size in zip(shape, ranks, strict=True)]
        return self.options | {"init": (np.ones(self.given), factors)}

    def fit(self, x, suffix="", **more):
        with warnings.catch_warnings():
            for category in (polyad.ConvergenceWarning, polyad.DegeneracyWarning, polyad.MissingDataWarning):
                warnings.simplefilter("ignore", category)
            return getattr(polyad, self.name + suffix)(x, self.size, **self.keywords() | more)


@st.composite
def shapes(draw):
    order = draw(st.sampled_from([3, 2, 4, 5]))
    shape = draw(st.lists(st.integers(1, 7 if order < 5 else 4), min_size=order, max_size=order))
    if draw(st.integers(0, 4)) == 4:
        shape[draw(st.integers(0, order - 1))] = draw(st.integers(8, 70))
    return tuple(shape)


def tensors(gaps=True):
    return st.builds(
        Tensor,
        shapes(),
        st.sampled_from(DTYPES),
        st.sampled_from(PATTERNS),
        st.sampled_from([0, 0, -3, -1, 1, 3]),
        st.sampled_from([None, None, "nan", "mask"] if gaps else [None]),
        st.sampled_from(list(LAYOUTS)),
        st.integers(0, 999),
    )


def stop_options():
    optional = {"tol": st.sampled_from([0, 1e-3]), "factor_tol": st.just(1e-3)}
    return st.fixed_dictionaries({"max_iter": st.sampled_from([25, 1, 2, 6])}, optional=optional)


@st.composite
def cp_calls(draw):
    tensor, rank, options = draw(tensors()), draw(st.integers(1, 4)), draw(stop_options())
    order = len(tensor.shape)
    some_modes = st.lists(st.integers(0, order - 1), max_size=order - 1, unique=True)
    options["method"] = draw(st.sampled_from(["auto", "als", *["gauss_newton"] * (not tensor.gaps)]))
    options["l2"] = draw(st.sampled_from([0, 0, 1e-6, 0.1]))
    if options["method"] != "gauss_newton" and np.dtype(tensor.dtype).kind != "c":
        options["nonneg"] = draw(st.booleans() | some_modes)
    algebraic = order > 2 and sorted(tensor.shape)[-2] >= rank
    init = draw(st.sampled_from(["auto", "random", "svd", "given", *["gevd"] * algebraic]))
    if init == "given":
        return Call("cp", tensor, rank, options | {"fixed_modes": draw(some_modes)}, rank)
    starts = draw(st.sampled_from([1, 3, "auto"]))
    return Call("cp", tensor, rank, options | {"init": init, "starts": starts, "seed": draw(st.integers(0, 9))})


@st.composite
def tucker_calls(draw, name="tucker"):
    tensor = draw(tensors(gaps=name == "tucker"))
    options = draw(stop_options()) if name == "tucker" else {"sequential": draw(st.booleans())}
    choices = ["one rank", "ranks", *["given"] * (name == "tucker"), *["bound", "exact"] * (not tensor.gaps)]
    match draw(st.sampled_from(choices)):
        case "one rank":
            starts = {"starts": draw(st.sampled_from([1, 3, "auto"]))} if name == "tucker" else {}
            return Call(name, tensor, draw(st.integers(1, 4)), options | starts)
        case "ranks":
            return Call(name, tensor, [draw(st.integers(1, 5) | st.none()) for _ in tensor.shape], options)
        case "given":
            return Call(name, tensor, None, options, [draw(st.integers(1, min(size, 4))) for size in tensor.shape])
        case "bound":
            return Call(name, tensor, None, options | {"max_error": draw(st.sampled_from([0.5, 0.05, 1e-5]))})
    return Call(name, tensor, None, options)


CALLS = {"cp": cp_calls(), "tucker": tucker_calls(), "hosvd": tucker_calls("hosvd")}
