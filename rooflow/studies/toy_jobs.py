"""Running a function on many toys, each with its own seed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array
from rooflow.engines.protocol import Engine
from rooflow.engines.stops import stop_notes
from rooflow.errors import FitError
from rooflow.runners.toys import derived_seed
from rooflow.runners.workers import Workers
from rooflow.studies.refits import refits

_MOST_TOYS = 10**7
_JOBS = 100


def check_toys(toys: int) -> int:
    """A study's number of toys."""
    return check.whole_number("toys", toys, 10, _MOST_TOYS)


def optional_toys(toys: int | None) -> int | None:
    """As `check_toys`, where None leaves the choice to the study and 0 asks for none."""
    return None if toys is None else check.whole_number("toys", toys, 0) and check_toys(toys)


def check_seed(seed: int) -> int:
    """A seed for toys."""
    return check.whole_number("seed", seed, 0, 2**63)


def toy_rows(
    function: Callable[[Any, int], Any],
    shared: Any,
    engine: Engine,
    *,
    toys: int,
    seed: int,
    purpose: str,
    pool: Workers,
) -> tuple[Array, int, tuple[str, ...]]:
    """The rows ``function(shared, seed)`` that hold no NaN, the number of the others, and notes on bounds."""
    size = -(-toys // _JOBS)
    jobs = [range(first, min(first + size, toys)) for first in range(0, toys, size)]
    # Most of a small toy's time is spent in Python, which threads cannot share.
    threads = engine.thread_safe and len(engine.parameters) > 50
    parts, stops = refits(pool, _run, (function, shared, seed, purpose), jobs, "toys", threads=threads)
    rows = np.concatenate(parts)
    good = ~np.isnan(rows).any(axis=1)
    if good.sum() < toys / 2:
        raise FitError(
            f"the fits of {toys - good.sum()} of {toys} toys failed; look for yields that can turn negative"
        )
    return rows[good], int(toys - good.sum()), stop_notes(stops, " in some toys")


def _run(work: tuple[Callable[[Any, int], Any], Any, int, str], numbers: range) -> Array:
    function, shared, seed, purpose = work
    return np.array([function(shared, derived_seed(seed, purpose, number)) for number in numbers], float)


def fraction(passed: Any) -> tuple[float, float]:
    """The fraction that is true, and its binomial error, which is never zero."""
    smoothed = (passed.sum() + 0.5) / (len(passed) + 1)
    return float(passed.mean()), float(np.sqrt(smoothed * (1 - smoothed) / len(passed)))
