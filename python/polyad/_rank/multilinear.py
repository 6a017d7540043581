"""The ranks of a tensor's unfoldings."""

from numpy.typing import ArrayLike

from .._base.arrays import as_tensor
from .._base.threads import thread_count
from .._native import core


def multilinear_rank(x: ArrayLike, *, threads: int | None = None) -> tuple[int, ...]:
    """The rank of each mode's unfolding, not counting singular values that are rounding in the dtype of `x`.

    Parameters
    ----------
    x : array_like
        A finite tensor of order 2 or more.
    threads : int, optional
        The most threads to use.

    Returns
    -------
    tuple of int
        One rank for each mode; all 0 for the zero tensor.

    Examples
    --------
    >>> polyad.multilinear_rank(np.arange(24).reshape(2, 3, 4))
    (2, 2, 2)
    """
    return tuple(core.multilinear_rank(as_tensor(x, "x", 2), 0.0, thread_count(threads)))
