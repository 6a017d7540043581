import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polyad
from reference import DTYPES, normal, random_factors


@given(
    st.integers(0, 999), st.lists(st.integers(3, 6), min_size=2, max_size=4), st.integers(1, 5), st.sampled_from(DTYPES)
)
def test_order_scale_and_phase_do_not_matter(seed, shape, rank, dtype):
    rng = np.random.default_rng(seed)
    factors, order = random_factors(rng, shape, rank, dtype), rng.permutation(rank)
    other = [factor[:, order] * normal(rng, rank, dtype) for factor in factors]
    score, permutation = polyad.factor_match((None, factors), (rng.normal(size=rank), other))
    assert 1 - 1e-9 < score <= 1
    assert (order[permutation] == np.arange(rank)).all()


@given(st.integers(0, 999), st.sampled_from([np.float64, np.complex128]))
def test_it_is_the_best_of_all_pairings(seed, dtype):
    rng = np.random.default_rng(seed)
    a, b = ([f / np.linalg.norm(f, axis=0) for f in random_factors(rng, (3, 4, 2), 4, dtype)] for _ in range(2))
    table = np.prod([abs(p.conj().T @ q) for p, q in zip(a, b, strict=True)], axis=0)
    best = max(table[range(4), order].mean() for order in itertools.permutations(range(4)))
    score, permutation = polyad.factor_match((None, a), (None, b))
    assert score == pytest.approx(best) == table[range(4), permutation].mean()


def test_unequal_ranks_and_skipped_modes(rng):
    factors = random_factors(rng, (5, 6, 7), 3)
    a, b = (None, factors), (None, [np.ones((2, 2)), *(f[:, [2, 0]] for f in factors[1:])])
    score, permutation = polyad.factor_match(a, b, skip_modes=0)
    assert (score, permutation.tolist()) == (pytest.approx(1), [1, -1, 0])
    assert polyad.factor_match(b, a, skip_modes=[-3])[1].tolist() == [2, 0]


def test_units(rng):
    factors = random_factors(rng, (5, 6, 7, 3), 3)
    scaled = [f * unit for f, unit in zip(factors, [1e200, 1e200, 1e-200, 1e-200], strict=True)]
    assert polyad.factor_match((None, factors), (None, scaled))[0] == pytest.approx(1)


def test_bad_arguments():
    a = (None, [np.eye(2)] * 3)
    with pytest.raises(ValueError, match=r"b has shape \(2, 2\)"):
        polyad.factor_match(a, (None, [np.eye(2)] * 2))
    with pytest.raises(ValueError, match="skip_modes is"):
        polyad.factor_match(a, a, skip_modes=[0, 1, 2])
    with pytest.raises(ValueError, match="b holds NaN"):
        polyad.factor_match(a, ([1, np.nan], a[1]))
    with pytest.raises(TypeError, match="a is int"):
        polyad.factor_match(3, a)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize(("rank", "other_rank"), [(1, 1), (1, 4), (19, 23)])
def test_long_factors_are_compared_in_double_precision(rng, dtype, rank, other_rank):
    factors = random_factors(rng, (9001, 3), other_rank, dtype)
    other = [np.asfortranarray(f + 0.1 * normal(rng, f.shape, dtype)) for f in factors]
    a, b = ([f / np.linalg.norm(f.astype(complex), axis=0) for f in fs] for fs in (factors, other))
    cosines = np.prod([abs((p.conj() * q).sum(axis=0)) for p, q in zip(a, b, strict=True)], axis=0)
    score, _ = polyad.factor_match((None, [f[:, :rank] for f in factors]), (None, other))
    assert score == pytest.approx(cosines[:rank].mean(), rel=1e-12)


@pytest.mark.parametrize("skipped", [(), 0])
def test_a_factor_that_is_not_finite_is_named(skipped):
    good = [np.eye(2)] * 3
    with pytest.raises(ValueError, match="b holds NaN"):
        polyad.factor_match((None, good), (None, [np.diag([1, np.nan]), *good[1:]]), skip_modes=skipped)
