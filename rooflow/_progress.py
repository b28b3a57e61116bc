"""Progress bars for long work."""

import sys
from functools import cache
from typing import Any

from rooflow._threads import PROCESS_LOCK


@cache
def _bar_class() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg,unused-ignore]
        monitor_interval = 0  # tqdm's monitor is a thread that never ends

    Bar.set_lock(PROCESS_LOCK)  # making tqdm's own lock would settle multiprocessing's start method for good
    return Bar


def progress_bar(description: str, total: int | None, unit: str) -> Any:
    """Open a bar that appears after one second, and only in a terminal or a notebook."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return _bar_class()(
        desc=description, total=total, unit=unit, delay=1, miniters=1, leave=False, disable=not watched
    )
