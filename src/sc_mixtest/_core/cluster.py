"""A `Runner` on a Dask cluster.

Nothing is scattered: every value on a worker comes from a task, so the scheduler can make it again if the worker dies.
"""

import itertools
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from sc_mixtest._core.coordinates import as_coordinates, is_lazy, take_rows
from sc_mixtest._core.native_threads import serial_blas
from sc_mixtest._core.runner import Handle, Runner
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._messages import WrongTypeError

try:
    import distributed
except ImportError as error:
    raise ImportError("`client` needs Dask. Install the extra: sc-mixtest[dask].") from error

T = TypeVar("T")

_VALUES_PER_BLOCK = 2**23
_VALUES_PER_SENT_BLOCK = 2**20  # Blocks that travel inside tasks stay under Dask's limit for a large graph.
_FEWEST_STATES_AT_ONCE, _MOST_STATES_AT_ONCE = 4, 128


@dataclass(frozen=True)
class _Blocks:
    """A matrix whose blocks of rows lie on the workers."""

    shape: tuple[int, int]
    edges: Ints
    blocks: list[Handle[Any]]


def _on_one_thread(function: Callable[..., T], *args: Any) -> T:
    with serial_blas:
        return function(*args)


def _apply(function: Callable[[Floats], Ints], block: Any) -> Ints:
    return function(as_coordinates(block))


def _join(*pieces: Floats) -> Floats:
    return np.concatenate(pieces)


class _ClusterRunner(Runner):
    def __init__(self, client: Any) -> None:
        self._client = client
        self._futures: list[weakref.ref[Any]] = []
        self._cancelled = False
        # A queueing system may not have started any workers yet, so keep several states in hand regardless.
        self.n_workers = min(max(sum(client.nthreads().values()), _FEWEST_STATES_AT_ONCE), _MOST_STATES_AT_ONCE)

    def submit(self, function: Callable[..., T], *args: Any, **placement: Any) -> Handle[T]:
        if self._cancelled:
            raise CancelledError
        key = f"{function.__name__.strip('_')}-{uuid.uuid4().hex}"
        future: Handle[T] = self._client.submit(_on_one_thread, function, *args, key=key, **placement)
        self._futures.append(weakref.ref(future))
        return future

    def spread(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[Handle[T]]:
        # Left to itself, the scheduler keeps tasks on the worker that holds their input.
        slots = [[worker] for worker, count in self._client.nthreads().items() for _ in range(count)]
        np.random.default_rng().shuffle(slots)
        return [
            self.submit(function, *args, workers=slot or None, allow_other_workers=bool(slot))
            for args, slot in zip(calls, itertools.cycle(slots or [[]]))
        ]

    def wait(self, handle: Any) -> Any:
        distributed.wait(handle)
        if handle.status == "error":
            handle.result()
        return handle

    def load(self, x: Any) -> _Blocks:
        if is_lazy(x):
            rows = x.rechunk({0: max(_VALUES_PER_BLOCK // x.shape[1], 1), 1: -1})
            return _Blocks(
                x.shape, np.cumsum([0, *rows.chunks[0]]), self._client.compute(list(rows.to_delayed().ravel()))
            )
        edges = np.append(np.arange(0, x.shape[0], max(_VALUES_PER_SENT_BLOCK // x.shape[1], 1)), x.shape[0])
        return _Blocks(x.shape, edges, [self.submit(as_coordinates, x[a:b]) for a, b in itertools.pairwise(edges)])

    def by_rows(self, function: Callable[[Floats], Ints], x: _Blocks) -> Ints:
        parts = [self.submit(_apply, function, block) for block in x.blocks]
        return np.concatenate([part.result() for part in parts])

    def take(self, x: _Blocks, rows: Ints) -> Handle[Floats]:
        """Gather ascending rows on one worker."""
        pieces = [
            self.submit(take_rows, block, (own - start).astype(np.int32))
            for block, start, own in zip(
                x.blocks, x.edges, np.split(rows, np.searchsorted(rows, x.edges[1:-1])), strict=False
            )
            if len(own)
        ]
        return self.submit(_join, *pieces)

    def part_size(self, n_cells: int) -> int:
        return min(max(n_cells // (4 * self.n_workers), 8192), 65536)

    def cancel(self) -> None:
        self._cancelled = True
        self._client.cancel([future for reference in self._futures if (future := reference()) is not None])


@contextmanager
def cluster(client: Any) -> Iterator[Runner]:
    """Yield a runner on the client's workers, which withdraws its tasks on an error or Ctrl-C."""
    if not isinstance(client, distributed.Client):
        raise WrongTypeError(f"client must be a dask.distributed.Client, not {type(client).__name__}.")
    runner = _ClusterRunner(client)
    try:
        yield runner
    except BaseException:
        runner.cancel()
        raise
