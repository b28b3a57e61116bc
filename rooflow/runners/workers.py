"""Sharing jobs among threads, processes, or an executor that the user brings."""

import logging
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any

from rooflow._arguments import refused, whole_number
from rooflow._progress import progress_bar
from rooflow._threads import PROCESS_LOCK, ignoring
from rooflow.errors import FitError

_MAX_IN_FLIGHT = 2000  # on an executor, whose size is not known

_inherited: Any = None  # what forked workers share


class Crashed:
    """Stands for the result of a job that killed its process, also when it was run alone."""


class Workers:
    """Runs ``function(shared, job)`` for many jobs. The results do not depend on where that happens."""

    def __init__(self, count: int | None = None, executor: Any = None) -> None:
        self._asked = None if count is None else whole_number("workers", count, 1)
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
            raise refused("executor", executor, "a running concurrent.futures executor or a Dask client")
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._count = self._asked or cores or 1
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
            yield from self._run_on_executor(function, shared, jobs, threads)
        elif self._count == 1 or len(jobs) <= 1 or not (threads or self._may_fork()):
            yield from ((index, function(shared, job)) for index, job in enumerate(jobs))
        elif threads:
            with _SERIAL_BLAS.held(), futures.ThreadPoolExecutor(self._count) as pool:
                yield from _completed(pool, partial(function, shared), jobs, 2 * self._count)
        else:
            yield from self._run_forked(function, shared, jobs)

    def _may_fork(self) -> bool:
        """Not by default in a worker of the user's own pool or cluster, which shares out the cores itself."""
        from multiprocessing import current_process, parent_process

        if self._asked is None:
            return parent_process() is None and threading.current_thread() is threading.main_thread()
        if current_process().daemon:
            logging.getLogger("rooflow").warning(
                "workers=%d has no effect in a daemonic process, which may start no others", self._asked
            )
            self._count = 1
        return self._count > 1

    def _run_on_executor(
        self, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any], threads: bool
    ) -> Iterator[tuple[int, Any]]:
        import cloudpickle

        with PROCESS_LOCK:
            task = partial(_run_pickled, cloudpickle.dumps((function, shared)), threads)
        pickled = [cloudpickle.dumps(job) for job in jobs]
        try:
            yield from _completed(self._executor, task, pickled, _MAX_IN_FLIGHT)
        except _executor_failures() as error:
            raise FitError(
                f"a worker of the executor died, or its jobs were cancelled ({type(error).__name__}); check "
                "the workers' memory and start a new executor, or run without one to see why"
            ) from error

    def _run_forked(
        self, function: Callable[[Any, Any], Any], shared: Any, jobs: Sequence[Any]
    ) -> Iterator[tuple[int, Any]]:
        # Forking hands ROOT, the model and its macros to the workers, and needs no __main__ guard.
        from concurrent.futures.process import BrokenProcessPool

        waiting, suspects = deque(range(len(jobs))), deque[int]()
        while waiting or suspects:
            alone = bool(suspects)
            indices = [suspects.popleft()] if alone else list(waiting)
            count, finished = min(self._count, len(indices)), set()
            context: Any = _ForkContext()
            pool = futures.ProcessPoolExecutor(count, context, _inherit, (function, shared, jobs))
            try:
                with _SERIAL_BLAS.held():
                    _start(pool)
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
                for process in context.processes:
                    if process.pid is not None:
                        process.kill()
                pool.shutdown(cancel_futures=True)
            waiting = deque(index for index in waiting if index not in finished and index not in suspects)


class _ForkContext:
    """multiprocessing's context for forking, with a list of the processes that it has made."""

    def __init__(self) -> None:
        from multiprocessing import get_context

        self._context = get_context("fork")
        self.processes: list[Any] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def Process(self, **options: Any) -> Any:
        self.processes.append(self._context.Process(**options))
        return self.processes[-1]


def _start(pool: futures.Executor) -> None:
    """Have a pool fork its workers now, while no other thread is inside ROOT or numba's compiler."""
    from numba.core.compiler_lock import global_compiler_lock

    with (
        PROCESS_LOCK,
        global_compiler_lock,
        ignoring(DeprecationWarning, r".*fork\(\) may lead to deadlocks"),
    ):
        pool.submit(int)


def _executor_failures() -> tuple[type[Exception], ...]:
    dask = sys.modules.get("distributed")
    return (futures.BrokenExecutor, futures.CancelledError, *([dask.KilledWorker] if dask else []))


class _SerialBlas:
    """Workers fill the cores already, so their linear algebra should not start threads too.

    The limit is the whole process's. Of runs that overlap, the first sets it and the last lifts it.
    """

    def __init__(self) -> None:
        self._runs, self._limit = 0, ExitStack()

    @cached_property
    def _controller(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    @contextmanager
    def held(self) -> Iterator[None]:
        with PROCESS_LOCK:
            if not self._runs:
                self._limit.enter_context(self._controller.limit(limits=1))
            self._runs += 1
        try:
            yield
        finally:
            with PROCESS_LOCK:
                self._runs -= 1
                if not self._runs:
                    self._limit.close()


_SERIAL_BLAS = _SerialBlas()


def _completed(
    executor: Any, task: Callable[[Any], Any], jobs: Sequence[Any], in_flight: int
) -> Iterator[tuple[int, Any]]:
    pending: dict[futures.Future[Any], int] = {}
    waiting = enumerate(jobs)
    try:
        while True:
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

    with PROCESS_LOCK:  # ROOT is not thread-safe, and executors may run threads
        function, shared = _unpickled(work)
    with nullcontext() if threads else PROCESS_LOCK:
        return function(shared, cloudpickle.loads(job))
