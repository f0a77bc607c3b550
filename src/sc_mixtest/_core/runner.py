"""Where tasks run. Algorithms are written once against `Runner`, and run inline, on threads or on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from sc_mixtest._core.coordinates import as_coordinates, is_lazy, take_rows
from sc_mixtest._core.native_threads import serial_blas
from sc_mixtest._core.types import Floats, Ints
from sc_mixtest._progress import Advance

T = TypeVar("T")
Item = TypeVar("Item")
T_co = TypeVar("T_co", covariant=True)

_VALUES_PER_BLOCK = 2**20


class Handle(Protocol[T_co]):
    """A task's result, which stays where it was computed until it is asked for."""

    def result(self) -> T_co:
        """Wait for the value, and fetch it."""


def _ignore(_: float) -> None:
    pass


class _Done(Generic[T]):
    """A result that needs no waiting for, and so none of a future's locks."""

    def __init__(self, value: T) -> None:
        self._value = value

    def result(self) -> T:
        return self._value


def _resolve(argument: Any) -> Any:
    return argument.result() if isinstance(argument, _Done | Future) else argument


class Runner:
    """Runs each task at once, in the calling thread."""

    n_workers = 1

    def submit(self, function: Callable[..., T], *args: Any) -> Handle[T]:
        """Start a task. Arguments that are handles reach the function as their values."""
        return _Done(function(*map(_resolve, args)))

    def spread(self, function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> list[Handle[T]]:
        """Start tasks that share a large input, on as many workers as there are."""
        return [self.submit(function, *args) for args in calls]

    def wait(self, handle: Handle[T]) -> Handle[T]:
        """Wait for a task, and raise its error, without fetching its value."""
        handle.result()
        return handle

    def load(self, x: Any) -> Any:
        """Put a numpy, sparse or Dask matrix where tasks run."""
        x = x.compute(scheduler="threads", num_workers=self.n_workers) if is_lazy(x) else x
        return x.tocsr() if hasattr(x, "tocsr") else x

    def by_rows(self, function: Callable[[Floats], Ints], x: Any) -> Ints:
        """Return a function's one value for each row of a loaded matrix, applying it to dense blocks."""
        step = max(_VALUES_PER_BLOCK // x.shape[1], 1)
        return np.concatenate([function(as_coordinates(x[at : at + step])) for at in range(0, x.shape[0], step)])

    def take(self, x: Any, rows: Ints) -> Handle[Floats]:
        """Gather some rows of a loaded matrix."""
        return _Done(take_rows(x, rows))

    def part_size(self, n_cells: int) -> int:
        """Return the cells a task should take: enough to be worth a task, and few enough to interrupt."""
        return min(max(n_cells // (4 * self.n_workers), 1024), 8192)

    def run(self, job: Callable[..., T], n_cells: int, advance: Advance, *args: Any) -> T:
        """Return ``job(runner, advance, *args)``: as one task if it is small, else letting it submit its own."""
        if n_cells > 2 * self.part_size(n_cells):
            return job(self, advance, *args)
        result = self.submit(job, Runner(), _ignore, *args).result()
        advance(n_cells)
        return result

    def each(self, steer: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
        """Call a function that submits tasks and waits for them, on several items at a time."""
        if self.n_workers == 1:
            return [steer(item) for item in items]
        steerers = ThreadPoolExecutor(self.n_workers + 1, "sc_mixtest-steer")
        try:
            futures = [steerers.submit(steer, item) for item in items]
            for future in as_completed(futures):
                future.result()  # The first failure stops the rest.
            return [future.result() for future in futures]
        finally:
            steerers.shutdown(wait=False, cancel_futures=True)


class _ThreadRunner(Runner):
    def __init__(self, pool: ThreadPoolExecutor, n_workers: int) -> None:
        self._pool = pool
        self.n_workers = n_workers

    def submit(self, function: Callable[..., T], *args: Any) -> Handle[T]:
        # Waiting inside the pool cannot deadlock: inputs were submitted earlier, so they have started.
        return self._pool.submit(lambda: function(*map(_resolve, args)))


@contextmanager
def threads(n_jobs: int) -> Iterator[Runner]:
    """Yield a runner with ``n_jobs`` threads, which drops its queue on an error or Ctrl-C."""
    pool = ThreadPoolExecutor(n_jobs, "sc_mixtest")
    with serial_blas:
        try:
            yield _ThreadRunner(pool, n_jobs)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
