"""A binned model with other signal yields."""

from typing import Any

from rooflow._types import Array
from rooflow.builders.signal_yields import with_signal_yields
from rooflow.engines.selection import select_engine
from rooflow.model import Model
from rooflow.spec import BinnedSpec


def with_signal(model: Model, yields: Any) -> Model:
    """The model whose signal has these yields, for all bins in order or by channel, where the POI is 1."""
    spec = model.require_spec("signal yields can be put only into a binned model, and {}")
    return Model(with_signal_yields(spec, yields, _predicted))


def _predicted(spec: BinnedSpec) -> Array:
    engine = select_engine(Model(spec), "auto")[0]
    counts = engine.expected_counts(engine.point({}))
    assert counts is not None
    return counts
