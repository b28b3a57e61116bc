"""Progress bars for long work."""

import sys
from typing import Any


def progress_bar(description: str, total: int | None, unit: str) -> Any:
    """Open a bar that appears after one second, and only in a terminal or a notebook."""
    from tqdm import tqdm

    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(desc=description, total=total, unit=unit, delay=1, leave=False, disable=not watched)
