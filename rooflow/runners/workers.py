"""Sharing jobs among threads, processes, or an executor that the user brings."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import closing, nullcontext
from functools import lru_cache, partial
from itertools import islice
from numbers import Integral
from typing import Any

from rooflow._progress import progress_bar
from rooflow.errors import FitError, ModelError

_MAX_IN_FLIGHT = 2000  # on an executor, whose size is not known

_inherited: Any = None  # what forked workers share
_one_at_a_time = threading.RLock()  # ROOT is not thread-safe, and executors may run threads


class Crashed:
    """Stands for the result of a job that killed its process, also when it was run alone."""


class Workers:
    """Runs ``function(shared, job)`` for many jobs. The results do not depend on where that happens."""

    def __init__(self, count: int | None = None, executor: Any = None) -> None:
        if count is not None and not (isinstance(count, Integral) and count >= 1):
            raise ModelError(f"workers is {count!r}; give a whole number from 1, or None for all cores")
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        if executor is not None and not hasattr(executor, "submit"):
            raise ModelError(f"executor is {executor!r}; give a concurrent.futures executor or a Dask client")
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._count = int(count or cores or 1)
        self._executor = executor

    def map(
        self,
        function: Callable[[Any, Any], Any],
        shared: Any,
        jobs: Sequence[Any],
        what: str,
        *,
        threads: bool,
    ) -> list[Any]:
        """The results in order, with a progress bar. ``threads`` says that the function is thread-safe."""
        results: list[Any] = [None] * len(jobs)
        with (
            progress_bar(what, len(jobs), "job") as bar,
            closing(self.run(function, shared, jobs, threads=threads)) as done,
        ):
            for index, result in done:
                if result is Crashed:
                    raise FitError(
                        f"a worker of the {what} crashed twice on one job; run with workers=1 to see why"
                    )
                results[index] = result
                bar.update()
        return results

    def run(
        self, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any], *, threads: bool
    ) -> Any:
        """A generator of (index, result) in the order of completion. Closing it cancels the rest."""
        if self._executor is not None:
            import cloudpickle

            task = partial(_run_pickled, cloudpickle.dumps((function, shared)), threads)
            yield from _completed(
                self._executor, task, [cloudpickle.dumps(job) for job in jobs], _MAX_IN_FLIGHT
            )
        elif self._count == 1 or len(jobs) <= 1:
            yield from ((index, function(shared, job)) for index, job in enumerate(jobs))
        elif threads:
            with _blas().limit(limits=1), futures.ThreadPoolExecutor(self._count) as pool:
                yield from _completed(pool, partial(function, shared), jobs, 2 * self._count)
        else:
            yield from self._run_forked(function, shared, jobs)

    def _run_forked(
        self, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        # Forking hands ROOT, the model and its macros to the workers, and needs no __main__ guard.
        from concurrent.futures.process import BrokenProcessPool
        from multiprocessing import get_context

        waiting, suspects = deque(range(len(jobs))), deque[int]()
        while waiting or suspects:
            alone = bool(suspects)
            indices = [suspects.popleft()] if alone else list(waiting)
            count, finished = min(self._count, len(indices)), set()
            pool = futures.ProcessPoolExecutor(count, get_context("fork"), _inherit, (function, shared, jobs))
            try:
                with _blas().limit(limits=1):
                    for position, result in _completed(pool, _run_inherited, indices, count + 1):
                        finished.add(indices[position])
                        yield indices[position], result
            except BrokenProcessPool:
                if alone:
                    yield indices[0], Crashed
                else:
                    suspects.extend(islice((index for index in indices if index not in finished), count + 1))
            finally:
                # An executor would wait for running jobs, and Ctrl-C should not.
                for process in list(pool._processes.values()):
                    process.kill()
                pool.shutdown(cancel_futures=True)
            waiting = deque(index for index in waiting if index not in finished and index not in suspects)


@lru_cache(maxsize=1)
def _blas() -> Any:
    """Workers fill the cores already, so their linear algebra should not start threads too."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _completed(
    executor: Any, task: Callable[[Any], Any], jobs: Sequence[Any], in_flight: int
) -> Iterator[tuple[int, Any]]:
    pending: dict[futures.Future[Any], int] = {}
    waiting = enumerate(jobs)
    try:
        while True:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", r".*fork\(\) may lead to deadlocks", DeprecationWarning)
                for index, job in islice(waiting, in_flight - len(pending)):
                    pending[executor.submit(task, job)] = index
            if not pending:
                return
            for future in futures.wait(pending, return_when=futures.FIRST_COMPLETED).done:
                yield pending.pop(future), future.result()
    finally:
        for future in pending:
            future.cancel()


def _inherit(*work: Any) -> None:
    global _inherited
    _inherited = work


def _run_inherited(index: int) -> Any:
    function, shared, jobs = _inherited
    return function(shared, jobs[index])


@lru_cache(maxsize=2)
def _unpickled(work: bytes) -> Any:
    import cloudpickle

    return cloudpickle.loads(work)


def _run_pickled(work: bytes, threads: bool, job: bytes) -> Any:
    import cloudpickle

    with _one_at_a_time:
        function, shared = _unpickled(work)
    with nullcontext() if threads else _one_at_a_time:
        return function(shared, cloudpickle.loads(job))
