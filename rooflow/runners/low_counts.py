"""The rule that says when counts are too low for the asymptotic formulas and Wilks' theorem."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.engines.protocol import Engine
from rooflow.errors import FitError
from rooflow.results import CLs, Interval, Limit, Significance
from rooflow.results.rounding import figure
from rooflow.runners.base import Runner

Answer = CLs | Interval | Limit | Significance

_FEW_EVENTS = 3
_TOYS_NEEDED = "toys are needed here"
_MOST_FLOATING = 30  # beyond this, toys take too long to be started unasked
_TEST_TOYS, _MOST_SINGLE_TOYS, _MOST_COUNTED_TOYS = 10**4, 10**6, 10**12
_BEYOND = 400  # toys in the tail, for 5%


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
    return f"the deciding bins expect under {_FEW_EVENTS} {events}: {_TOYS_NEEDED}"


def with_toys_if_needed(
    result: Answer, runner: Runner, by_toys: Callable[..., tuple[Answer, Runner]]
) -> tuple[Answer, Runner]:
    """The formulas' result or, where they fail and the model is small, that of toys; with its runner.

    ``by_toys`` takes options of `Frequentist`, and asks it the same question.
    """
    engine = runner.engine
    reasons = [note.removesuffix(f": {_TOYS_NEEDED}") for note in result.notes if note.endswith(_TOYS_NEEDED)]
    if not reasons or sum(not parameter.fixed for parameter in engine.parameters) > _MOST_FLOATING:
        return result, runner
    try:
        thrown, runner = by_toys(**_enough_toys(result, engine))
    except FitError as error:
        raise FitError(
            f"{reasons[0]}, so toys were tried, but {error}; --method {result.method} takes the formulas"
        ) from None
    note = f"toys are used, since {reasons[0]}; the formulas give {_headline(result)}"
    return replace(thrown, notes=(note, *thrown.notes)), runner


def _enough_toys(result: Answer, engine: Engine) -> dict[str, Any]:
    """The usual number would turn a small p-value into a bound."""
    tail = result.p_value if isinstance(result, Significance) else getattr(result, "clsb", None)
    if tail is None or tail * _TEST_TOYS >= _BEYOND:
        return {}
    point = engine.point({})
    if engine.counts_outcomes(point, hybrid=False):
        most = _MOST_COUNTED_TOYS
    else:
        most = min(max(300 * engine.batch_size(point, hybrid=False), _TEST_TOYS), _MOST_SINGLE_TOYS)
    return {"toys": int(min(_BEYOND / max(tail, 1e-300), most))}


def _headline(result: Answer) -> str:
    if isinstance(result, Interval):
        return f"[{result.lower:.4g}, {result.upper:.4g}]"
    if isinstance(result, Significance):
        return f"an expected Z of {figure(result.expected_z)}" if result.z is None else f"Z = {result.z:.4g}"
    assert result.expected
    return (
        f"a median of {result.expected.median:.4g}" if result.observed is None else f"{result.observed:.4g}"
    )
