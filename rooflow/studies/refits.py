"""Running a study's fits on workers, and naming the bounds that held any of them."""

from collections.abc import Callable, Sequence
from typing import Any

from rooflow.engines.stops import Stop, watching
from rooflow.runners.workers import Workers


def refits(
    pool: Workers,
    function: Callable[[Any, Any], Any],
    shared: Any,
    jobs: Sequence[Any],
    what: str,
    *,
    threads: bool,
) -> tuple[list[Any], set[Stop]]:
    """`Workers.map`, and the stops of all fits that the jobs made. Many a refit empties a free factor."""
    found = pool.map(_watched, (function, shared), jobs, what, threads=threads)
    return [result for result, _ in found], {stop for _, stops in found for stop in stops if stop.value}


def _watched(work: tuple[Callable[[Any, Any], Any], Any], job: Any) -> tuple[Any, set[Stop]]:
    function, shared = work
    with watching() as stops:
        return function(shared, job), stops
