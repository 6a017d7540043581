import datetime

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import polyad
from polyad import plot


def pair(rng, shape, rank=2):
    return np.arange(rank, 0, -1.0), [rng.standard_normal((size, rank)) for size in shape]


def draw(model, **options):
    figure = plot.factors(model, **options)
    figure.draw_without_rendering()
    return figure


def curves(axes):
    return [line for line in axes.lines if line.get_transform() is axes.transData]  # not the guide lines


def ticks(axes):
    return [text.get_text() for text in axes.get_xticklabels()]


def legend(figure):
    return figure.legends[0].get_title().get_text(), [text.get_text() for text in figure.legends[0].get_texts()]


def test_labels_of_a_fit(rng):
    nm = np.linspace(300, 400, 25)
    x = xr.DataArray(
        polyad.CPModel(*pair(rng, (3, 25, 14))).to_tensor(),
        dims=("sample", "emission", "run"),
        coords={"sample": ["a", "b", "c"], "emission": ("emission", nm, {"units": "nm"})},
    )
    model = polyad.cp(x, 2)
    samples, emission, run = draw(model).axes
    assert [axes.get_xlabel() for axes in (samples, emission, run)] == ["sample", "emission (nm)", "run"]
    assert ticks(samples) == ["a", "b", "c"]
    assert_array_equal([bar.get_height() for bar in samples.patches], model.factors[0].T.ravel())
    assert_array_equal(curves(emission)[1].get_xydata(), np.c_[nm, model.factors[1][:, 1]])
    (only,) = draw(model, modes="emission", coords={"emission": 1e7 / nm}).axes
    assert only.get_xlabel() == "emission"
    assert only.xaxis_inverted()


@pytest.mark.parametrize("order", [2, 4, 7])
def test_a_panel_for_each_mode(rng, order):
    assert len(draw(pair(rng, range(1, order + 1), 1)).axes) == order


def test_numeric_coordinates(rng):
    model = pair(rng, (4, 4, 5))
    unsorted, repeated, doses = draw(model, coords=[[3, 1, 4, 2], [1, 1, 2, 2], 10.0 ** -np.arange(5)]).axes
    assert_array_equal(curves(unsorted)[0].get_xydata(), np.c_[1:5, model[1][0][[1, 3, 0, 2], 0]])
    assert curves(repeated)[0].get_linestyle() == "None"
    assert (unsorted.get_xscale(), doses.get_xscale(), doses.xaxis_inverted()) == ("linear", "log", False)


def test_dates_and_durations(rng):
    days = np.datetime64("2024-01-01") + np.arange(3)
    aware = [datetime.datetime(2024, 1, day, tzinfo=datetime.UTC) for day in (1, 2, 3)]
    figure = draw(pair(rng, (3, 3, 3)), coords=[days, aware, np.array([0, 90, 180], "m8[m]")])
    assert_array_equal(curves(figure.axes[0])[0].get_xdata(), days)
    assert_array_equal(curves(figure.axes[1])[0].get_xdata(), days)
    assert_array_equal(curves(figure.axes[2])[0].get_xdata(), [0, 1.5, 3])
    assert figure.axes[2].get_xlabel() == "Mode 2 (h)"


@pytest.mark.parametrize(
    ("coords", "names"),
    [
        ([1.5, np.nan], ["1.5", "nan"]),
        ([b"a", b"b"], ["a", "b"]),
        ([None, 2], ["None", "2"]),
        (np.array(["2024-01-01", "NaT"], "M8[ns]"), ["2024-01-01", "NaT"]),
    ],
)
def test_other_coordinates_are_names(rng, coords, names):
    assert ticks(draw(pair(rng, (2, 2)), coords={0: coords}, modes=0).axes[0]) == names


def test_many_names(rng):
    coords = [[f"g{i}" for i in range(size)] for size in (500, 30)] + [["a"] * 40 + ["b"] * 5 + ["c"] * 300]
    panels = draw(pair(rng, (500, 30, 345)), coords=coords).axes
    assert ticks(panels[0]) == [f"g{int(tick)}" for tick in panels[0].get_xticks()]
    assert len(curves(panels[0])[0].get_xdata()) == 500
    assert (ticks(panels[1]), ticks(panels[2])) == (coords[1], ["a", "b", "c"])
    for axes in panels:
        boxes = [text.get_window_extent() for text in axes.get_xticklabels()]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_cap_keeps_the_largest_components(rng):
    model = (np.arange(200.0), [np.ones((15, 200)), np.ones((15, 200))])
    assert legend(draw(model)) == ("Component\n(8 largest of 200)", [str(r) for r in range(192, 200)])
    model = pair(rng, (15, 15), 5)
    figure = draw(model, components=[4, 1], names=list("abcde"))
    assert legend(figure) == ("Component\n(2 of 5)", ["e", "b"])
    assert_array_equal(curves(figure.axes[0])[0].get_ydata(), model[1][0][:, 4])


def test_complex_factors(rng):
    factor = np.exp(1j * rng.random((15, 1)))
    real, imaginary = draw((None, [factor, factor]), modes=1).axes
    assert_array_equal(curves(real)[0].get_ydata() + 1j * curves(imaginary)[0].get_ydata(), factor[:, 0])
    (phase,) = draw((None, [factor, factor]), modes=1, parts="angle").axes
    assert_array_equal(curves(phase)[0].get_ydata(), np.angle(factor[:, 0]))


def test_identity_modes_are_skipped(rng):
    model = polyad.hosvd(rng.random((1_000_000, 3, 2), np.float32), (None, 2, 1))
    for given in (model, tuple(model)):
        assert [(axes.get_xlabel(), len(axes.patches)) for axes in draw(given).axes] == [("Mode 1", 6), ("Mode 2", 2)]
    with pytest.raises(ValueError, match="identity"):
        plot.factors(model, modes=0)


def test_a_long_mode_keeps_its_peaks(rng):
    model = pair(rng, (300_001, 2), 1)
    model[1][0][[777, 123_456], 0] = 50, -60
    x, y = curves(draw(model).axes[0])[0].get_data()
    assert len(x) < 10_000
    assert {0, 777, 123_456, 300_000} <= set(x)
    assert_array_equal(y, model[1][0][x, 0])
    with pytest.raises(ValueError, match="kind is 'bars' for mode 0"):
        plot.factors(model, kind="bars")


def test_a_missing_slice_is_a_gap(rng):
    x = polyad.CPModel(*pair(rng, (15, 4, 3), 1)).to_tensor()
    x[6] = np.nan
    with pytest.warns(polyad.MissingDataWarning):
        model = polyad.cp(x, 1)
    assert np.flatnonzero(np.isnan(curves(draw(model).axes[0])[0].get_ydata())).tolist() == [6]
    assert np.isfinite(model.factors[0]).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"modes": 2}, ValueError, "modes is 2"),
        ({"modes": []}, ValueError, "modes is"),
        ({"components": 0}, ValueError, "components is 0"),
        ({"components": [2]}, ValueError, "from 0 to 1"),
        ({"names": ["a"]}, ValueError, "names has length 1"),
        ({"dims": "ab"}, TypeError, "dims is 'ab'"),
        ({"coords": {1: [1, 2]}}, ValueError, r"coords for mode 1 has shape \(2,\)"),
        ({"units": {"time": "s"}}, ValueError, "a key of units is 'time'"),
        ({"kind": "pie"}, ValueError, "kind is 'pie'"),
        ({"parts": "phase"}, ValueError, "parts is 'phase'"),
        ({"figsize": 3}, ValueError, "figsize is 3"),
    ],
)
def test_bad_options(rng, options, error, message):
    import matplotlib.pyplot as plt

    with pytest.raises(error, match=message):
        plot.factors(pair(rng, (3, 4)), **options)
    assert not plt.get_fignums()


def test_bad_models():
    with pytest.raises(TypeError, match="model is int"):
        plot.factors(3)
    with pytest.raises(ValueError, match="core of shape"):
        plot.factors((np.ones((2, 2)), [np.ones((3, 2))]))
    with pytest.raises(ValueError, match="factor 0 holds NaN"):
        plot.factors((None, [[[np.nan]], [[1]]]))
