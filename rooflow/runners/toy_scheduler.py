"""How toys are batched, seeded, checkpointed and counted as failed, for the runners and the studies."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from rooflow._arguments import whole_number
from rooflow._progress import progress_bar
from rooflow._types import Array, FilePath
from rooflow.engines.protocol import Data, Engine, Toys
from rooflow.engines.stops import Stop, stop_notes, watching
from rooflow.errors import FitError, ModelError
from rooflow.results import ToyDistribution
from rooflow.runners.checkpoint import Batches, BatchKey, Checkpoint, likelihoods_digest
from rooflow.runners.workers import Crashed, Workers

MAX_TOYS = 10**12
DIGEST_MARK = " by the function "  # what follows it in a question can vary between runs, so it seeds no toys
IN_TOYS = " in some toys"
_MAX_BATCHES = 10**6
_STUDY_BATCH = 10  # toys; few, since each can take hundreds of fits
_MAX_FAILED = 0.02  # leaving toys out can shift any probability by their fraction
_MAX_CRASHED = 0.25  # more, since all but one toy of a lost batch are like any others


def check_seed(seed: int) -> int:
    """A user's seed."""
    return whole_number("seed", seed, 0, 2**63)


def check_toys(toys: int, most: int = _MAX_BATCHES * _STUDY_BATCH) -> int:
    """A user's number of toys. The default limit is that of a study."""
    return whole_number("toys", toys, 10, most)


def optional_toys(toys: int | None) -> int | None:
    """As `check_toys`, where None leaves the choice to the study and 0 asks for none."""
    return None if toys is None else whole_number("toys", toys, 0) and check_toys(toys)


def derived_seed(seed: int, purpose: str, number: int) -> int:
    """An independent seed for an engine. It is never 0, which ROOT takes from the clock."""
    entropy = [seed, crc32(purpose.partition(DIGEST_MARK)[0].encode()), number]
    return int(np.random.SeedSequence(entropy).generate_state(1)[0]) or 1


class Draw(NamedTuple):
    """A request for ``size`` toys. Equal questions give equal toys, so they can be pooled.

    ``make(shared, key)`` gives a batch, with ``columns`` values in a row for each toy. All of a failed
    toy's are NaN. ``threads`` says that threads, and not processes, are to share the batches.
    """

    question: str
    size: int
    batch_size: int
    make: Callable[[Any, BatchKey], Toys]
    threads: bool
    columns: int = 1
    may_fail: bool = False


class Thrown(NamedTuple):
    """The toys of one draw. Of their number, some may have ``failed`` or be ``borrowed`` from other seeds."""

    batches: list[Toys]
    columns: int
    toys: int
    failed: int
    borrowed: int

    def distribution(self, resolution: float, column: int = 0) -> ToyDistribution:
        chosen = slice(column, None, self.columns)
        return ToyDistribution.of([(b.values[chosen], b.counts[chosen]) for b in self.batches], resolution)

    def all_rows(self) -> Array:
        """A row for each toy of a study, all NaN if it failed."""
        shape, step = (-1, self.columns), self.columns
        return np.concatenate(
            [np.repeat(b.values.reshape(shape), b.counts[::step], axis=0) for b in self.batches]
        )

    def rows(self) -> Array:
        """Those of the toys that did not fail."""
        rows = self.all_rows()
        return rows[~np.isnan(rows[:, 0])]


def toy_counts(thrown: Collection[Thrown]) -> dict[str, Any]:
    """The fields ``toys`` and ``failed`` of a result."""
    return {"toys": sum(each.toys for each in thrown), "failed": sum(each.failed for each in thrown)}


def toy_notes(thrown: Collection[Thrown], known: Collection[Stop] = ()) -> tuple[str, ...]:
    """What any result from these toys must say. Many toys empty some free factor, which is no news."""
    stops = {stop for each in thrown for batch in each.batches for stop in batch.stops}
    notes = stop_notes((stop for stop in stops if stop.value and stop not in known), IN_TOYS)
    toys, failed = toy_counts(thrown).values()
    if failed:
        notes += (f"{failed} of {toys} toys failed, and are left out",)
    if borrowed := sum(each.borrowed for each in thrown):
        notes += (f"{borrowed} of {toys} toys are from other seeds in the checkpoint",)
    return notes


def _study_batch(shared: tuple[Engine, Array, Callable[[Data], Any], int, bool], key: BatchKey) -> Toys:
    engine, point, analyse, columns, resampling = shared
    draw = engine.resampled if resampling else engine.generate
    rows = np.full((key.size, columns), np.nan)
    with watching() as stops:
        for number, row in enumerate(rows, key.number * _STUDY_BATCH):
            toy = draw(point, derived_seed(key.seed, key.question, number))
            with suppress(FitError, ModelError):
                row[:] = analyse(toy)
    rows[np.isnan(rows).any(axis=1)] = np.nan
    return Toys(rows.ravel(), np.ones(rows.size, np.int64), frozenset(stops))


def _run_batch(shared: Any, job: tuple[Draw, BatchKey]) -> Toys:
    draw, key = job
    return draw.make(shared, key)


class ToyScheduler:
    """Makes each batch once. A batch depends on its key alone, not on who runs it or when."""

    def __init__(
        self, engine: Engine, *, seed: int, workers: int | None, executor: Any, checkpoint: FilePath | None
    ) -> None:
        self._engine, self._workers = engine, Workers(workers, executor)
        self.seed = check_seed(seed)
        self._checkpoint = None if checkpoint is None else Checkpoint(checkpoint, engine)
        self._batches: Batches = self._checkpoint.batches if self._checkpoint else {}
        self.stored = {key.question for key in self._batches}
        """The questions for which the checkpoint had toys."""
        self._warmed_up = False
        self._crashed: set[BatchKey] = set()
        self._pooled: dict[str, dict[tuple[int, int], BatchKey]] = {}
        if any(key.seed != self.seed for key in self._batches):
            # A batch that was redone at a larger size repeats the smaller one's toys.
            for key in sorted(self._batches):
                self._pooled.setdefault(key.question, {})[key.seed, key.number] = key

    def throw(self, shared: Any, draws: Sequence[Draw]) -> list[Thrown]:
        """For each draw, that many toys or all that a merged checkpoint holds.

        A cluster's workers unpack ``shared`` once, so what is large belongs there and not in the draws.
        """
        plans = [(draw, self._plan(draw)) for draw in draws]
        jobs = {
            key: draw
            for draw, keys in plans
            for key in keys
            if key not in self._batches and key not in self._crashed
        }
        if jobs:
            self._run(shared, [(draw, key) for key, draw in jobs.items()])
        return [self._gathered(draw, keys) for draw, keys in plans]

    def study(
        self,
        purpose: str,
        toys: int,
        point: Array,
        analyse: Callable[[Data], Any],
        *,
        columns: int,
        likelihoods: Sequence[tuple[Engine, Mapping[str, float]]],
        settings: object = None,
        resampling: bool = False,
        may_fail: bool = False,
    ) -> Thrown:
        """Draw toys at a point, and have ``analyse`` make ``columns`` numbers of each.

        ``purpose`` seeds the toys. Stored ones are used again only if it, ``settings`` and ``likelihoods``
        are the same. The latter are the engines that draw and fit the toys, with the values put into them.
        With ``resampling`` the toys are bootstrap copies of the data. If they ``may_fail``, any number can.
        """
        question, engine = purpose, self._engine
        if self._checkpoint:
            question += DIGEST_MARK + likelihoods_digest(likelihoods, settings)
        # Most of a small toy's time is spent in Python, which threads cannot share.
        threads = engine.thread_safe and len(engine.parameters) > 50
        draw = Draw(question, toys, _STUDY_BATCH, _study_batch, threads, columns, may_fail)
        return self.throw((engine, point, analyse, columns, resampling), [draw])[0]

    def _plan(self, draw: Draw) -> list[BatchKey]:
        size, step = draw.size, draw.batch_size
        pooled = self._pooled.get(draw.question, {}).values()
        others = [key for key in pooled if key.seed != self.seed]
        if others:
            if sum(key.size for key in pooled) >= size:
                return list(pooled)
            size -= sum(key.size for key in others)
        if size > _MAX_BATCHES * step:
            raise ModelError(
                f"{size:,} toys are more than the limit of {_MAX_BATCHES * step:,} for this model; "
                "ask for fewer"
            )
        starts = enumerate(range(0, size, step))
        return others + [
            BatchKey(draw.question, self.seed, i, min(step, size - start)) for i, start in starts
        ]

    def _run(self, shared: Any, jobs: list[tuple[Draw, BatchKey]]) -> None:
        threads = all(draw.threads for draw, _ in jobs)
        if not threads and len(jobs) > 1 and not self._warmed_up:
            # One toy here lets forked workers inherit what PyROOT and numba compile on first use.
            self._warmed_up = True
            draw, key = jobs[0]
            draw.make(shared, key._replace(size=1))
        running = self._workers.run(_run_batch, shared, jobs, threads=threads)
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

    def _gathered(self, draw: Draw, keys: list[BatchKey]) -> Thrown:
        size, lost = sum(key.size for key in keys), sum(key.size for key in keys if key in self._crashed)
        if lost > _MAX_CRASHED * size:
            raise FitError(f"workers crashed on {lost} of {size} toys; run with workers=1 to see why")
        batches = [self._batches[key] for key in keys if key not in self._crashed]
        failed = sum(int(batch.counts[np.isnan(batch.values)].sum()) for batch in batches) // draw.columns
        if failed > _MAX_FAILED * size and not draw.may_fail:
            raise FitError(
                f"{failed} of {size} toys failed, too many to leave out; look for yields that can turn "
                "negative, and fix or bound parameters that a toy cannot determine"
            )
        batches.append(Toys(np.full(draw.columns, np.nan), np.full(draw.columns, lost)))
        borrowed = sum(key.size for key in keys if key.seed != self.seed)
        return Thrown(batches, draw.columns, size, failed + lost, borrowed)
