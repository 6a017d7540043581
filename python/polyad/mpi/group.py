"""The ranks of a communicator, and the rule that keeps them from hanging.

Every collective operation begins with the same small one, a roll call. A rank that has failed answers the next roll
call and no more, so the others learn of it wherever they are, and all raise.
"""

import contextlib
import itertools
import pickle
import signal
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Array
from .._base.extras import require
from .._base.signals import HeldSignal
from .._fit.group import Group

_MOST_SUMMED = 1 << 22  # entries at a time, since MPI allocates as many again


class _OtherRankFailed(BaseException):
    pass


class Ranks(Group):
    def __init__(self, comm: Any) -> None:
        self._mpi = require("mpi4py.MPI", "mpi")
        self._comm = self._mpi.COMM_WORLD if comm is None else comm
        if not isinstance(self._comm, self._mpi.Intracomm) or not self._comm:
            raise TypeError(f"comm is {comm!r}; it must be an mpi4py intracommunicator that this process belongs to")
        self.size, self.rank = self._comm.Get_size(), self._comm.Get_rank()
        self._answers = np.zeros(4, np.int64)
        self._interrupt = HeldSignal(signal.SIGINT)  # it must not part a roll call from its operation

    def gather[V](self, value: V) -> list[V]:
        sent = pickle.dumps(value)
        self._roll_call(-1)
        return [pickle.loads(received) for received in self._comm.allgather(sent)]

    def from_first[V](self, value: V) -> V:
        sent = pickle.dumps(value) if self.rank == 0 else None
        self._roll_call(-2)
        first: V = pickle.loads(self._comm.bcast(sent))
        return first

    def anyone(self, flag: bool) -> bool:
        return self._roll_call(-3, flag)

    def sum(self, numbers: Array) -> None:
        """In place. MPI gives every rank the same bits."""
        self._roll_call(len(numbers))
        for first in range(0, len(numbers), _MOST_SUMMED):
            self._comm.Allreduce(self._mpi.IN_PLACE, numbers[first : first + _MOST_SUMMED])

    def exchange(self, sent: Array, sent_bytes: Sequence[int], received: Array, received_bytes: Sequence[int]) -> None:
        def parts(data: Array, sizes: Sequence[int]) -> list[Any]:
            words = [size // 4 for size in sizes]  # counts have 32 bits
            return [data, (words, [0, *itertools.accumulate(words[:-1])]), self._mpi.UINT32_T]

        self._roll_call(-4)
        self._comm.Alltoallv(parts(sent, sent_bytes), parts(received, received_bytes))

    def _roll_call(self, operation: int, flag: bool = False, failed: bool = False) -> bool:
        """Whether any rank raised its flag."""
        if not failed:
            self._interrupt.deliver()
        self._answers[:] = failed, flag, operation, -operation
        self._comm.Allreduce(self._mpi.IN_PLACE, self._answers, self._mpi.MAX)
        any_failed, any_flag, largest, negated_smallest = self._answers.tolist()
        if any_failed and not failed:
            raise _OtherRankFailed
        if not any_failed and largest != -negated_smallest:
            raise RuntimeError("the ranks are out of step; all must make the same polyad call on this communicator")
        return bool(any_flag)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """An exception on any rank is raised on all."""
        error: BaseException | None = None
        with self._interrupt:
            try:
                yield
                self._roll_call(-5)
                return
            except _OtherRankFailed:
                pass
            except BaseException as own:
                error = own
                self._roll_call(0, failed=True)
            errors = self._comm.allgather(error and _portable(error))
        if error is None:
            rank, error = next((rank, other) for rank, other in enumerate(errors) if other is not None)
            error.add_note(f"raised on rank {rank}")
        raise error


def _portable(error: BaseException) -> BaseException:
    try:
        copy: BaseException = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return copy


@contextlib.contextmanager
def ranks_of(comm: Any) -> Iterator[Ranks]:
    ranks = Ranks(comm)
    with ranks.together():
        yield ranks
