"""Toys in seeded batches: the one layer between the toy methods and both engines."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple
from zlib import crc32

import numpy as np

from rooflow._arguments import whole_number
from rooflow._progress import progress_bar
from rooflow._types import Array, FilePath
from rooflow.engines.protocol import Engine, Test, Toys
from rooflow.engines.stops import Stop
from rooflow.errors import FitError, ModelError
from rooflow.results import ToyDistribution
from rooflow.runners.checkpoint import Batches, BatchKey, Checkpoint
from rooflow.runners.workers import Crashed, Workers

MAX_TOYS = 10**12
MAX_BATCHES = 10**6
FUNCTION_MARK = " by the function "  # what follows it can vary between runs, and so must not seed toys
_MAX_FAILED = 0.02
_MAX_CRASHED = 0.25


class Draw(NamedTuple):
    """Toys of one statistic at one point. Equal questions give equal toys, so they can be pooled."""

    question: str
    test: Test
    point: Array
    resolution: float


def derived_seed(seed: int, purpose: str, number: int) -> int:
    """An independent seed for an engine. It is never 0, which ROOT takes from the clock."""
    return int(np.random.SeedSequence([seed, crc32(purpose.encode()), number]).generate_state(1)[0]) or 1


def _run_batch(shared: tuple[Engine, bool], job: tuple[Draw, BatchKey]) -> Toys:
    (engine, hybrid), (draw, key) = shared, job
    seed = derived_seed(key.seed, key.question.partition(FUNCTION_MARK)[0], key.number)
    return engine.toys(draw.test, draw.point, key.size, seed, hybrid=hybrid)


class ToySource:
    """Makes each batch once. A batch depends on its key alone, not on who runs it or when."""

    def __init__(
        self, engine: Engine, *, seed: int, hybrid: bool, workers: Workers, checkpoint: FilePath | None
    ) -> None:
        self._engine, self._hybrid, self._workers = engine, hybrid, workers
        self._seed = whole_number("seed", seed, 0, 2**63)
        self._checkpoint = None if checkpoint is None else Checkpoint(checkpoint, engine)
        self._batches: Batches = self._checkpoint.batches if self._checkpoint else {}
        self._warmed_up = False
        self._crashed: set[BatchKey] = set()
        self._pooled: dict[str, dict[tuple[int, int], BatchKey]] = {}
        if any(key.seed != self._seed for key in self._batches):
            # A batch that was redone at a larger size repeats the smaller one's toys.
            for key in sorted(self._batches):
                self._pooled.setdefault(key.question, {})[key.seed, key.number] = key

    def _plan(self, draw: Draw, size: int) -> list[BatchKey]:
        pooled = self._pooled.get(draw.question, {}).values()
        others = [key for key in pooled if key.seed != self._seed]
        if others:
            if sum(key.size for key in pooled) >= size:
                return list(pooled)
            size -= sum(key.size for key in others)
        step = self._engine.batch_size(draw.point, hybrid=self._hybrid)
        if size > MAX_BATCHES * step:
            raise ModelError(
                f"{size:g} toys are more than the limit of {MAX_BATCHES * step:g} for this model; "
                "ask for fewer"
            )
        starts = enumerate(range(0, size, step))
        return others + [
            BatchKey(draw.question, self._seed, i, min(step, size - start)) for i, start in starts
        ]

    def distributions(self, requests: Sequence[tuple[Draw, int]]) -> list[tuple[ToyDistribution, set[Stop]]]:
        """For each draw, that many toys or all that a merged checkpoint holds, and what held their fits."""
        plans = [(draw, self._plan(draw, size)) for draw, size in requests]
        jobs = {
            key: draw
            for draw, keys in plans
            for key in keys
            if key not in self._batches and key not in self._crashed
        }
        if jobs:
            self._run([(draw, key) for key, draw in jobs.items()])
        return [self._distribution(draw, keys) for draw, keys in plans]

    def _run(self, jobs: list[tuple[Draw, BatchKey]]) -> None:
        threads = self._engine.thread_safe and all(draw.test.function is None for draw, _ in jobs)
        if not threads and len(jobs) > 1 and not self._warmed_up:
            # One toy here lets forked workers inherit the bindings that PyROOT compiles on first use.
            self._warmed_up = True
            self._engine.toys(jobs[0][0].test, jobs[0][0].point, 1, 1, hybrid=self._hybrid)
        running = self._workers.run(_run_batch, (self._engine, self._hybrid), jobs, threads=threads)
        try:
            with progress_bar("toys", sum(key.size for _, key in jobs), "toy") as bar, closing(running):
                for index, toys in running:
                    key = jobs[index][1]
                    if toys is Crashed:
                        self._crashed.add(key)
                    else:
                        self._batches[key] = toys
                    bar.update(key.size)
                    if self._checkpoint:
                        self._checkpoint.save(only_if_due=True)
        finally:
            if self._checkpoint:
                self._checkpoint.save()

    def _distribution(self, draw: Draw, keys: list[BatchKey]) -> tuple[ToyDistribution, set[Stop]]:
        size, lost = sum(key.size for key in keys), sum(key.size for key in keys if key in self._crashed)
        if lost > _MAX_CRASHED * size:
            raise FitError(f"workers crashed on {lost} of {size} toys; run with workers=1 to see why")
        batches = [self._batches.get(key) or Toys(np.array([np.nan]), np.array([key.size])) for key in keys]
        distribution = ToyDistribution.of([toys[:2] for toys in batches], draw.resolution)
        if distribution.failed - lost > _MAX_FAILED * size:
            raise FitError(
                f"{distribution.failed - lost} of {size} toys gave no statistic, too many to leave out; "
                "look for "
                "yields that can turn negative, and for parameters that a toy cannot determine"
            )
        return distribution, {stop for toys in batches for stop in toys.stops}
