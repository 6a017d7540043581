"""Plot methods, lazy modules, and other libraries' objects in every fitting call."""

import numpy as np
import pytest
import pyttb
import xarray as xr
from numpy.testing import assert_allclose

import polyad
import reference as ref

X = ref.planted_cp(0, (5, 5, 5), 2, noise=0.1)
STACK = np.stack([X, 2 * X.T])
PAIRS = [(polyad.cp, polyad.cp_batch), (polyad.tucker, polyad.tucker_batch)]


def test_plot_methods():
    x = xr.DataArray(X, dims=["i", "j", "k"])
    for fit in (polyad.cp, polyad.tucker):
        assert [axes.get_xlabel() for axes in fit(x, 2).plot(pyplot=False, modes=["j", "k"]).axes] == ["j", "k"]
    assert polyad.rank_sweep(x, [1, 2]).plot(pyplot=False, figsize=(9, 3)).get_figwidth() == 9


def test_plot_and_mpi_are_imported_on_use(run_python):
    script = """
        import sys
        print({"polyad.plot", "polyad.mpi"} & set(sys.modules), hasattr(polyad, "plots"))
        print(polyad.plot.factors.__name__, polyad.mpi.cp.__name__, {"matplotlib", "mpi4py"} & set(sys.modules))
    """
    assert run_python(script).splitlines() == ["set() False", "factors cp set()"]


@pytest.mark.parametrize("library", ["torch", "pyttb"])
@pytest.mark.parametrize(("single", "many"), PAIRS)
def test_foreign_tensors_and_stacks(library, single, many):
    def convert(x):
        return pyttb.tensor(x) if library == "pyttb" else pytest.importorskip("torch").tensor(x, requires_grad=True)

    expected = many(STACK, 2).errors
    assert_allclose(single(convert(X), 2).error, expected[0])
    assert_allclose(many(convert(STACK), 2).errors, expected)
    assert_allclose(many([convert(x) for x in STACK], 2).errors, expected)


@pytest.mark.parametrize(("single", "many"), PAIRS)
def test_a_labelled_start_in_another_order_is_refused(single, many):
    stack = xr.DataArray(STACK, dims=["item", "i", "j", "k"])
    init = single(stack[0].T, 2)
    for fit, x in ((single, stack[0]), (many, stack), (many, list(stack))):
        with pytest.raises(ValueError, match=r"init.*order"):
            fit(x, 2, init=init)
    assert single(stack[0].T, 2, init=init).converged
