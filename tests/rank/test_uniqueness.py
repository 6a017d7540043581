import dataclasses
import pickle

import numpy as np
import pytest
import tensorly as tl
from hypothesis import given, settings
from hypothesis import strategies as st

from polyad import uniqueness

every_dtype = pytest.mark.parametrize("dtype", "fdFD")


def generic(shape, rank, dtype="d"):
    rng = np.random.default_rng(0)
    parts = [rng.normal(size=(2, size, rank)) for size in shape]
    return [(real + 1j * imaginary if dtype in "FD" else real).astype(dtype) for real, imaginary in parts]


def check(factors, verdict, reason, weights=None):
    result = uniqueness((weights, factors))
    assert result.verdict == verdict
    assert reason in result.reason


@every_dtype
@pytest.mark.parametrize(
    ("shape", "rank", "verdict", "reason"),
    [
        ((3, 4, 5), 1, "unique", "rank-1"),
        ((3, 4), 1, "unique", "rank-1"),
        ((1, 1, 1), 1, "unique", "rank-1"),
        ((2, 2, 2), 2, "unique", "Kruskal"),
        ((4, 4, 4), 5, "unique", "at least 12, and 2R + N − 1 is 12"),
        ((4, 1, 4, 4), 5, "unique", "Kruskal"),
        ((2, 2, 2, 2, 2), 3, "unique", "Kruskal"),
        ((4, 4, 4), 6, "undetermined", "fails: the k-ranks sum to at most 12"),
        ((2, 2, 2), 3, "undetermined", "fails"),
        ((5, 4), 2, "not unique", "matrix"),
        ((5, 1, 4), 2, "not unique", "matrix"),
        ((5, 1, 1), 2, "not unique", "matrix"),
        ((10, 2, 2), 5, "not unique", "other than mode 0 multiply to 4"),
    ],
)
def test_generic_models(dtype, shape, rank, verdict, reason):
    check(generic(shape, rank, dtype), verdict, reason)


def test_zero_components():
    factors = generic((4, 4, 4), 3)
    check(factors, "not unique", "component 1 is zero", weights=[1, 0, 1])
    factors[2][:, 2] = 0
    check(factors, "not unique", "component 2 is zero")
    check(generic((4, 4, 4), 1), "not unique", "component 0 is zero", weights=[0])


@every_dtype
@pytest.mark.parametrize(("order", "shared", "verdict"), [(3, 1, "not unique"), (4, 1, "unique"), (4, 2, "not unique")])
def test_proportional_columns(dtype, order, shared, verdict):
    factors = generic((5,) * order, 3, dtype)
    for factor in factors[:shared]:
        factor[:, 2] = factor[:, 0] * (0.3j if dtype in "FD" else -0.3)
    check(factors, verdict, "Kruskal" if verdict == "unique" else "components 0 and 2")


def test_nearly_proportional_columns_are_judged_by_their_dtype():
    factors = [np.array([[1, 1], [0, 1e-10]]), np.eye(2), np.eye(2)]
    check(factors, "unique", "Kruskal")
    check([factor.astype("f") for factor in factors], "not unique", "matrix")


@every_dtype
@pytest.mark.parametrize("order", [3, 4])
def test_dependent_khatri_rao_product(dtype, order):
    # The k-th Kronecker powers of vectors in a plane span k + 1 dimensions.
    first, plane = generic((9, 2), order + 1, dtype)
    check([first] + [plane] * (order - 1), "not unique", f"other than mode 0 has rank {order}")


def test_a_nearly_dependent_khatri_rao_product_proves_nothing():
    first, plane, noise = generic((9, 2, 2), 4)
    check([first, plane, plane + 1e-9 * noise], "undetermined", "fails")


def test_khatri_rao_products_too_large_to_form():
    factors = generic((5000,) * 4, 70)
    for factor in factors[1:]:
        factor[:, :5] = factor[:, :2] @ factors[0][:2, :5]
    check(factors, "not unique", "other than mode 0 has rank 69")


def test_lower_bounds_stand_in_for_costly_k_ranks():
    check(generic((100, 100, 30), 60), "unique", "Kruskal")
    check(generic((100, 39, 20), 40), "unique", "Kruskal")


def test_costly_k_ranks_are_not_guessed():
    check(generic((60, 60, 60), 80), "undetermined", "too costly")


def test_units_do_not_matter():
    scales = np.logspace(-250, 250, 5)
    check([factor * scales for factor in generic((4, 4, 4), 5)], "unique", "Kruskal", weights=-scales)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(st.integers(2, 4), min_size=3, max_size=4), st.integers(1, 4), st.integers(0, 1000))
def test_verdicts_against_the_jacobian(shape, rank, seed):
    rng = np.random.default_rng(seed)
    factors = [rng.integers(-1, 3, (size, rank)).astype(float) for size in shape]
    verdict = uniqueness((None, factors)).verdict
    assert uniqueness((None, [np.ones((1, rank))] + [f[:, ::-1] for f in factors[::-1]])).verdict == verdict
    # Under Kruskal's condition only rescaling leaves the tensor still; each failed necessary one adds a direction.
    blocks = [
        tl.tenalg.kronecker([np.eye(len(f)) if m == n else f[:, [r]] for m, f in enumerate(factors)])
        for n in range(len(shape))
        for r in range(rank)
    ]
    isolated = np.linalg.matrix_rank(np.hstack(blocks)) == rank * (sum(shape) - len(shape) + 1)
    assert verdict in ("undetermined", "unique" if isolated else "not unique")


def test_takes_a_tensorly_model_and_returns_a_frozen_value():
    result = uniqueness(tl.random.random_cp((4, 5, 6), 3, random_state=0))
    assert result.verdict == "unique"
    assert pickle.loads(pickle.dumps(result)) == result
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.verdict = "not unique"


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (None, TypeError, "model is NoneType"),
        ([np.eye(2)] * 3, TypeError, r"\(weights, factors\) pair"),
        ((None, []), ValueError, "factors is empty"),
        ((None, [np.eye(2)]), ValueError, "at least 2"),
        ((None, [np.eye(2), np.eye(3)]), ValueError, r"factors\[1\] has shape \(3, 3\).*\(2, 2\)"),
        ((np.ones((2, 2, 2)), [np.eye(2)] * 3), ValueError, r"weights has shape \(2, 2, 2\)"),
        (([1, np.nan], [np.eye(2)] * 3), ValueError, "weights holds NaN"),
        ((None, [[[1]], [[np.inf]]]), ValueError, r"factors\[1\] holds infinity"),
    ],
)
def test_bad_input(model, error, message):
    with pytest.raises(error, match=message):
        uniqueness(model)
