"""Changing what a whole process shares, without harm to its other threads."""

import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

PROCESS_LOCK = threading.RLock()
"""Held while ROOT works or a global setting is changed. One lock serves all, so no two wait in a circle."""

# A child would otherwise inherit another thread's half-done work, and a lock that nobody releases.
os.register_at_fork(
    before=PROCESS_LOCK.acquire, after_in_parent=PROCESS_LOCK.release, after_in_child=PROCESS_LOCK.release
)


_USUAL_STACK, _LARGEST_STACK = 2**20, 2**31 - 2**20  # bytes; the first is free in any thread


def with_stack[Answer](size: int, work: Callable[[], Answer]) -> Answer:
    """Run work that may need so many bytes of stack, and that never takes `PROCESS_LOCK`."""
    if size <= _USUAL_STACK:
        return work()
    with ThreadPoolExecutor(1) as pool:
        with PROCESS_LOCK:
            before = threading.stack_size(min(size + 8 * _USUAL_STACK, _LARGEST_STACK) // 2**20 * 2**20)
            try:
                future = pool.submit(work)
            finally:
                threading.stack_size(before)
        return future.result()


class _ThreadPattern(threading.local):
    """A pattern for a warnings filter. It matches nothing, but in a thread that sets its own ``match``."""

    match: Any = re.compile("(?!)").match


@contextmanager
def ignoring(category: type[Warning], message: str = "") -> Iterator[None]:
    """Ignore some warnings in this thread.

    `warnings.catch_warnings` would silence other threads too, and for good if two such blocks overlap.
    """
    pattern = _ThreadPattern()
    pattern.match = re.compile(message).match
    filters: Any = warnings.filters
    entry = ("ignore", pattern, category, None, 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        del pattern.match  # for copies that were made of the list meanwhile
        with suppress(ValueError):  # the filters have been reset
            filters.remove(entry)
