"""What holds for every plot: literal text, the user's settings, and who owns the figure."""

import gc
import io
import weakref

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

import polyad
from polyad import plot

AWKWARD = [r"$\nope{$", "_hidden", r"a\$b $"]
X = np.random.default_rng(0).random((3, 3, 3))
MODEL = polyad.hosvd(X)
PLOTS = {
    "factors": lambda **options: plot.factors(MODEL, dims=AWKWARD, coords={0: AWKWARD}, names=AWKWARD, **options),
    "convergence": lambda **options: plot.convergence([MODEL] * 3, names=AWKWARD, **options),
    "singular_values": lambda **options: plot.singular_values(MODEL, dims=AWKWARD, **options),
    "outliers": lambda **options: plot.outliers(X, polyad.cp(X, 1), names=AWKWARD, **options),
}


@pytest.mark.parametrize("name", PLOTS)
def test_text_is_literal_and_settings_are_untouched(name):
    before = dict(matplotlib.rcParams)
    figure = PLOTS[name]()
    figure.savefig(io.BytesIO(), format="png", dpi=30)
    shown = [text for text in figure.findobj(Text) if text.get_text() in AWKWARD]
    assert {text.get_text() for text in shown} == set(AWKWARD)
    assert not any(text.get_parse_math() for text in shown)
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("name", PLOTS)
def test_a_figure_outside_pyplot_is_freed(name):
    figure = weakref.ref(PLOTS[name](pyplot=False))
    gc.collect()
    assert figure() is None
    assert not plt.get_fignums()


def test_the_users_settings_come_first():
    cycle = matplotlib.cycler(color=["red", "blue"])
    with matplotlib.rc_context({"axes.prop_cycle": cycle, "lines.linewidth": 4, "figure.figsize": (9, 2)}):
        figure = PLOTS["singular_values"]()
    styles = [(line.get_color(), line.get_linestyle(), line.get_linewidth()) for line in figure.axes[0].lines]
    assert styles == [("red", "-", 4), ("blue", "-", 4), ("red", "--", 4)]
    assert figure.get_size_inches().tolist() == [9, 2]


def test_a_notebook_that_showed_the_figure_does_not_find_it_again(monkeypatch):
    figure = PLOTS["singular_values"]()
    assert figure._repr_mimebundle_() is None
    assert plt.get_fignums() == [figure.number]
    monkeypatch.setattr(plt, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure._repr_mimebundle_()
    assert not plt.get_fignums()


def test_without_matplotlib(run_python):
    script = """
        import sys
        sys.modules["matplotlib"] = None
        import polyad.plot
        try:
            polyad.plot.factors((None, [[[1]], [[1]]]))
        except ModuleNotFoundError as error:
            print(error)
    """
    assert "'plot' extra" in run_python(script)
