"""A fit gives the same bits alone, in a batch, on other threads and when it is resumed."""

import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from drawn_fits import CALLS, LAYOUTS, Call, Tensor
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

ITERATIVE = CALLS["cp"] | CALLS["tucker"]
NEW_AXIS = Call("cp", Tensor((1, 5, 4, 3), "f8", "noisy", 0, None, "new axes", 0), 2, {"tol": 0, "max_iter": 3})


class Pickling(ThreadPoolExecutor):
    """Sends work and results as a process pool does, without the cost of processes."""

    def submit(self, *task):
        function, *arguments = pickle.loads(pickle.dumps(task))
        return super().submit(lambda: pickle.loads(pickle.dumps(function(*arguments))))


def assert_same(found, expected):
    assert (found.error, found.n_iter, found.stop_reason) == (expected.error, expected.n_iter, expected.stop_reason)
    assert (found.degenerate, found.empty_slices) == (expected.degenerate, expected.empty_slices)
    assert_array_equal(found.history, expected.history)
    for ours, theirs in zip([found[0], *found[1]], [expected[0], *expected[1]], strict=True):
        assert_array_equal(ours, theirs, strict=True)


def assert_batch_is_its_single_fits(call, xs, sent):
    with Pickling(1) as executor:
        batch = call.fit(xs, "_batch", executor=executor if sent else None)
    assert (len(batch), batch.failures) == (len(xs), {})
    for model, x in zip(batch, xs, strict=True):
        assert_same(model, call.fit(x))


@pytest.mark.parametrize("sent", [False, True])
@given(call=ITERATIVE, count=st.integers(1, 3))
@example(call=NEW_AXIS, count=2)
def test_a_stack_equals_its_single_fits(sent, call, count):
    assert_batch_is_its_single_fits(call, call.tensor.stack(count), sent)


@pytest.mark.parametrize("sent", [False, True])
@given(call=ITERATIVE, layout=st.sampled_from(list(LAYOUTS)), extra=st.integers(0, 3))
@example(call=NEW_AXIS, layout="c", extra=1)
def test_a_ragged_list_equals_its_single_fits(sent, call, layout, extra):
    first, *rest = call.tensor.shape
    other = call.tensor._replace(shape=(first + extra * (call.given is None), *rest), layout=layout, dtype="f8")
    assert_batch_is_its_single_fits(call, [call.tensor.build(), other.build()], sent)


@given(ITERATIVE)
def test_threads_and_a_callback_change_nothing(call):
    x = call.tensor.build()
    assert_same(call.fit(x, threads=3, callback=lambda iteration, error: None), call.fit(x, threads=1))


@settings(max_examples=40)  # each write waits for the disk
@given(ITERATIVE, st.lists(st.integers(1, 12), min_size=1, max_size=3))
def test_a_resumed_fit_equals_an_uninterrupted_one(call, stretches):
    x = call.tensor.build()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fit")
        for stretch in stretches:
            answers = iter([False] * (stretch - 1))
            call.fit(x, checkpoint=path, callback=lambda iteration, error, answers=answers: next(answers, True))
        for _ in range(2):  # the second finds it finished
            assert_same(call.fit(x, checkpoint=path), call.fit(x))


@given(ITERATIVE)
def test_a_batch_comes_back_from_its_checkpoint(call):
    xs = call.tensor.stack(2)
    with tempfile.TemporaryDirectory() as folder:
        call.fit(xs, "_batch", checkpoint=Path(folder, "batch"))
        for model, expected in zip(
            call.fit(xs, "_batch", checkpoint=Path(folder, "batch")), call.fit(xs, "_batch"), strict=True
        ):
            assert_same(model, expected)
