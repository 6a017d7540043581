import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import polyad
from polyad import plot
from polyad._diagnostics.table import Row


def drawn(figure):
    figure.draw_without_rendering()
    return figure.axes


def line(axes, label):
    (found,) = (line for line in axes.lines if line.get_label() == label)
    return found


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def fit(history, stop_reason="tol", degenerate=False):
    model = polyad.CPModel([1], [[[1]], [[1]]])
    model.history, model.error = np.array(history, float), history[-1]
    model.stop_reason, model.degenerate = stop_reason, degenerate
    return model


def test_convergence(rng):
    direct = polyad.hosvd(rng.random((4, 4, 4)), 2)
    figure = plot.convergence([fit([0.5, 0.2], "max_iter"), fit([0.4, 0.3, 0.1], degenerate=True), direct])
    (axes,) = drawn(figure)
    assert axes.get_yscale() == "log"
    assert_array_equal(axes.lines[1].get_xydata(), [[1, 0.4], [2, 0.3], [3, 0.1]])
    assert_array_equal(axes.lines[2].get_xydata(), [[0, direct.error]])
    assert_array_equal(line(axes, "Unconverged").get_xydata(), [[2, 0.2]])
    assert_array_equal(line(axes, "Degenerate").get_xydata(), [[3, 0.1]])
    assert legend(figure) == ["Fit 0", "Fit 1", "Fit 2", "Unconverged", "Degenerate"]


def test_excess():
    (axes,) = drawn(plot.convergence(fit([0.5, 0.2, 0.1, 0.1]), excess=True))
    assert_allclose(axes.lines[0].get_ydata(), [0.4, 0.1])


def test_zero_errors_stay_in_view():
    (axes,) = drawn(plot.convergence(fit([0.5, 1e-3, 0])))
    ((iteration, height),) = line(axes, "Zero").get_xydata()
    assert iteration == 3
    assert 0 < axes.get_ylim()[0] < height < 1e-3
    for history in ([0], [0.3], [0.3, 0.3]):
        (axes,) = drawn(plot.convergence(fit(history)))
        assert axes.get_ylim()[0] < history[0] < axes.get_ylim()[1]


@pytest.mark.filterwarnings("ignore:.*fail")
def test_a_batch_is_drawn_without_its_failures(rng):
    xs = rng.random((20, 3, 3, 3))
    xs[4, 0, 0, 0] = np.inf
    figure = plot.convergence(polyad.cp_batch(xs, 1))
    assert (len(drawn(figure)[0].lines), legend(figure)) == (19, ["19 fits"])


def test_rank_sweep():
    rows = [
        Row(1, 0.5, 75, 0.6, 100, 1.0, 2, 2, False, True),
        Row(2, 0.1, 99, 0.2, 95, None, 2, 2, False, False),
        Row(4, 0.0, 100, None, -1e12, 0.4, 1, 9, True, False),
    ]
    figure = plot.rank_sweep(polyad.RankSweep([], rows))
    errors, consistency, halves = drawn(figure)
    assert_array_equal(line(errors, "Fitted").get_xydata()[:2], [[1, 0.5], [2, 0.1]])
    assert_array_equal(line(errors, "Held out").get_ydata(), [0.6, 0.2, np.nan])
    assert [line(errors, label).get_xdata()[0] for label in ("Zero", "Unconverged", "Degenerate")] == [4, 2, 4]
    assert_array_equal(consistency.lines[0].get_ydata(), [100, 95, consistency.get_yticks()[0]])
    assert consistency.get_yticklabels()[0].get_text() == "< 0"
    assert_array_equal(halves.lines[0].get_ydata(), [1, np.nan, 0.4])
    assert line(halves, "Suggested rank: 2").get_xdata() == [2, 2]


def test_a_sweep_too_small_for_resampling():
    figure = plot.rank_sweep(polyad.RankSweep([], [Row(1, 0.0, 100, None, 100, None, 1, 1, False, True)]))
    assert (len(drawn(figure)), legend(figure)) == (2, ["Fitted", "Suggested rank: 1"])


def test_singular_values_are_those_of_the_unfoldings(rng):
    model = polyad.TuckerModel(1j * rng.random((2, 3, 4)), [rng.random((5, 2)), np.eye(3), rng.random((6, 4))])
    figure = plot.singular_values(model, dims=["a", "b", "c"])
    assert legend(figure) == ["a", "c"]
    for mode, curve in zip((0, 2), drawn(figure)[0].lines, strict=True):
        expected = np.linalg.svd(polyad.unfold(model.to_tensor(), mode), compute_uv=False)
        assert_allclose(curve.get_ydata(), expected[: model.ranks[mode]])


def test_outliers(rng):
    x = polyad.outer([1 + rng.random(size) for size in (4, 30, 5)])
    x[:, 17] += rng.standard_normal((4, 5))
    x = xr.DataArray(x, dims=("a", "patient", "b"), coords={"patient": [f"p{i}" for i in range(30)]})
    model = polyad.cp(x, 1)
    found = polyad.outliers(x, model, 1)
    for figure in (plot.outliers(x, model, "patient"), plot.outliers(found, model, 1)):
        (axes,) = drawn(figure)
        assert_allclose(axes.lines[0].get_xdata(), np.delete(found.leverage, 17))
        assert_allclose(axes.lines[1].get_xydata(), [[found.leverage[17], 100 * found.residual[17]]])
        assert (len(axes.texts), axes.texts[0].get_text()) == (6, "p17")
        assert_array_equal(axes.texts[0].xy, axes.lines[1].get_xydata()[0])


def test_outliers_of_an_exact_fit():
    (axes,) = drawn(plot.outliers(polyad.Outliers(np.ones(1), np.zeros(1))))
    assert_array_equal(axes.lines[0].get_xydata(), [[1, 0]])


def test_bad_input():
    model = polyad.CPModel([1], [[[1], [2]], [[1]]])
    for call, error, message in [
        (lambda: plot.convergence(model), ValueError, "no error or history"),
        (lambda: plot.convergence([]), ValueError, "models holds no fit"),
        (lambda: plot.convergence(tuple(model)), TypeError, "models holds ndarray"),
        (lambda: plot.convergence(None), TypeError, "models is NoneType"),
        (lambda: plot.rank_sweep(model), TypeError, "sweep is CPModel"),
        (lambda: plot.singular_values(model), TypeError, "must be a Tucker model"),
        (lambda: plot.outliers([[1], [2]]), TypeError, "model is None"),
        (lambda: plot.outliers([[1], [2]], model, names=["a"]), ValueError, "names has shape"),
    ]:
        with pytest.raises(error, match=message):
            call()
