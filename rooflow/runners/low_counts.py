"""The rule that says when counts are too low for the asymptotic formulas and Wilks' theorem."""

import numpy as np

from rooflow._types import Array
from rooflow.engines.protocol import Engine

_FEW_EVENTS = 3
TOYS_NEEDED = "toys are needed here"


def low_count_note(engine: Engine, null: Array, other: Array, events: str) -> str | None:
    """A note if the bins that tell two points apart expect few ``events`` at the first."""
    expected = engine.expected_counts(null)
    if expected is None or expected.min() >= _FEW_EVENTS:
        return None
    otherwise = engine.expected_counts(other)
    assert otherwise is not None
    weight = (np.sqrt(np.abs(otherwise)) - np.sqrt(np.abs(expected))) ** 2
    if expected @ weight >= _FEW_EVENTS * weight.max():
        return None
    return f"the deciding bins expect under {_FEW_EVENTS} {events}: {TOYS_NEEDED}"
