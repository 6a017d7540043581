"""The warning for observed entries that cannot determine a model."""

import itertools
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import polyad
import reference as ref
from polyad._native import core

pytestmark = pytest.mark.filterwarnings("ignore::polyad.ConvergenceWarning", "ignore::polyad.DegeneracyWarning")
CALLS = [polyad.cp, polyad.tucker]
GROUPS = (
    "2 disconnected groups of indices ([0-5] of mode 0 with [0-3] of mode 1; [6-11] of mode 0 with [4-9] of mode 1)"
)


def make_complete():
    return ref.planted_cp(0, (12, 10, 8), 3)


def make_disconnected():
    x = make_complete()
    x[:6, 4:] = x[6:, :4] = np.nan
    return x


def make_sparse_slice(observed_count):
    x = make_complete()
    values = x[4].diagonal()[:observed_count].copy()
    x[4] = np.nan
    x[4, range(observed_count), range(observed_count)] = values
    return x


def collect_messages(call, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", polyad.MissingDataWarning)
        call(*arguments, **options)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "convert",
    [np.asarray, np.asfortranarray, np.ma.masked_invalid, np.float16, np.complex64, lambda x: x.repeat(2, 2)[..., ::2]],
)
def test_disconnected_groups_are_named(call, convert):
    with pytest.warns(polyad.MissingDataWarning, match=re.escape(GROUPS)) as caught:
        call(convert(make_disconnected()), 3, max_iter=3)
    assert caught.pop(polyad.MissingDataWarning).filename == __file__


@pytest.mark.parametrize("call", CALLS)
def test_one_shared_index_connects_the_groups(call):
    x = make_disconnected()
    x[:, 0] = make_complete()[:, 0]
    assert collect_messages(call, x, 3, max_iter=3) == []


@pytest.mark.parametrize("call", CALLS)
def test_a_slice_with_fewer_entries_than_the_rank_is_named(call):
    with pytest.warns(polyad.MissingDataWarning, match="fewer observed entries than the rank in slice 4 of mode 0,"):
        call(make_sparse_slice(2), 3, max_iter=3)
    assert collect_messages(call, make_sparse_slice(3), 3, max_iter=3) == []


@pytest.mark.parametrize(("ranks", "count"), [((2, 3, 3), 0), ((3, 2, 2), 1), ((None, 2, 2), 0), ((5, 1, 2), 0)])
def test_tucker_compares_a_slice_with_the_rank_of_its_mode(ranks, count):
    assert len(collect_messages(polyad.tucker, make_sparse_slice(2), ranks, max_iter=3)) == count


@pytest.mark.parametrize("x", [make_disconnected(), make_sparse_slice(2)], ids=["groups", "slice"])
def test_a_fixed_mode_has_no_unknowns(x):
    init = polyad.cp(make_complete(), 3)
    assert collect_messages(polyad.cp, x, 3, init=init, fixed_modes=0) == []
    assert len(collect_messages(polyad.cp, x, 3, init=init, fixed_modes=2)) == 1


def test_complete_slices_never_warn(rng):
    x = rng.random((30, 2, 2))
    assert collect_messages(polyad.cp, x, 5, max_iter=3) == []
    x[7, 0, 0] = np.nan
    (message,) = collect_messages(polyad.cp, x, 5, max_iter=3)
    assert "in slice 7 of mode 0, so" in message


def test_long_lists_of_groups_and_indices_are_abbreviated():
    x = np.where(np.subtract.outer(range(70), range(70)) % 7 == 0, 1.0, np.nan)
    (message,) = collect_messages(polyad.cp, x, 1, max_iter=3)
    assert "7 disconnected groups of indices ([0, 7, 14, 21, 28 and 5 more] of mode 0 with" in message
    assert "of mode 1 and 2 more)" in message


@pytest.mark.parametrize(("call", "options"), [(polyad.cp, {}), (polyad.cp, {"nonneg": True}), (polyad.tucker, {})])
def test_transform_names_samples_with_fewer_entries_than_the_rank(call, options):
    model = call(make_complete(), 3, **options)
    with pytest.warns(polyad.MissingDataWarning, match="than the rank in slice 4 of mode 0,"):
        model.transform(make_sparse_slice(2))
    with pytest.warns(polyad.MissingDataWarning, match="than the rank in slice 0 of mode 0,"):
        model.transform(make_sparse_slice(2)[4])
    assert collect_messages(model.transform, make_sparse_slice(3)) == []
    assert collect_messages(model.transform, make_disconnected()) == []


@pytest.mark.parametrize("call", [polyad.cp_batch, polyad.tucker_batch])
def test_a_batch_warns_once_with_a_count(call, tmp_path):
    xs = [make_complete(), make_disconnected(), make_sparse_slice(3), make_sparse_slice(2), make_complete() * np.inf]
    resumable = {"checkpoint": tmp_path / "batch.ckpt"}
    with ThreadPoolExecutor(1) as executor:
        for items, options in [
            (np.stack(xs), {}),
            (["invalid", np.float32(xs[1]), xs[2][1:], np.asfortranarray(xs[3]), xs[0]], {}),
            (xs, {"executor": executor}),
            (xs, resumable),
            (xs, resumable),
        ]:
            (message,) = collect_messages(call, items, 3, max_iter=3, **options)
            assert message.startswith("2 of 5 fits are undetermined")


def find_expected(observed, rank):
    """(slices, group_modes, group_labels) by NumPy and SciPy."""
    modes = range(observed.ndim)
    slices = [
        (mode, index)
        for mode in modes
        for index, part in enumerate(np.moveaxis(observed, mode, 0))
        if 0 < part.sum() < min(rank, part.size)
    ]
    for second, first in ((b, a) for b in modes for a in range(b)):
        edges = observed.any(axis=tuple(set(modes) - {first, second}))
        adjacency = np.block([[np.zeros((len(edges),) * 2), edges], [edges.T, np.zeros((edges.shape[1],) * 2)]])
        components, nonempty = connected_components(adjacency)[1], adjacency.any(axis=0)
        numbers = {component: number for number, component in enumerate(dict.fromkeys(components[nonempty]))}
        if len(numbers) > 1:
            labels = [numbers.get(component, -1) for component in components]
            return slices, [first, second], [labels[: len(edges)], labels[len(edges) :]]
    return slices, [0, 0], []


@pytest.mark.parametrize("order", "CF")
def test_detection_matches_a_reference_on_random_patterns(rng, order):
    shapes = [(9, 7), (90, 70), (5, 6, 4), (30, 1, 40), (25, 20, 30), (3, 4, 3, 5)]
    for shape, fraction, _ in itertools.product(shapes, [0.003, 0.03, 0.1, 0.3, 0.9], range(6)):
        observed = rng.random(shape) < fraction
        if rng.random() < 0.5:
            groups = [rng.integers(2, size=index.shape) for index in np.indices(shape, sparse=True)]
            observed &= np.equal(*(groups[mode] for mode in rng.permutation(len(shape))[:2]))
        x = np.asarray(np.where(observed, 1.0, np.nan), order=order)
        assert core.find_undetermined(x, x.dtype, [3] * x.ndim, None, 1 << 30, 2) == find_expected(observed, 3)


def test_a_batch_counts_the_items_that_a_checkpoint_saved_early(tmp_path, monkeypatch):
    monkeypatch.setattr("polyad._fit.checkpoint._SHORTEST_INTERVAL", 0)
    xs = np.random.default_rng(0).random((300, 8, 8, 8))
    xs[:, 0] = np.nan
    xs[:, 0, 0, 0] = 1
    with pytest.warns(polyad.MissingDataWarning, match="300 of 300 fits are undetermined"):
        polyad.cp_batch(xs, 2, method="als", tol=0, max_iter=300, threads=1, checkpoint=tmp_path / "batch")
