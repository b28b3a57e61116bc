"""One sample of a pyhf workspace."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rooflow._types import Array
from rooflow.errors import ModelError, unknown
from rooflow.formats._json_fields import as_numbers, member, numbers, only_keys
from rooflow.spec import BinFactors, Factor, Modifier, NormShift, SampleSpec, ShapeShift
from rooflow.spec.binned import Simulation

TYPES = ("histosys", "lumi", "normfactor", "normsys", "shapefactor", "shapesys", "staterror")
SHIFT = "normsys or histosys"  # one name may serve both


@dataclass(eq=False)
class ParsedSample:
    """All that does not depend on the other samples, so that patched models can share it."""

    source: dict[str, Any]
    name: str
    nominal: Array
    modifiers: list[Modifier] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)  # by the name of each set of parameters
    per_bin: dict[str, Array | None] = field(default_factory=dict)  # with their errors
    _specs: dict[tuple[int, ...], SampleSpec] = field(default_factory=dict)

    def spec(self, first_indices: tuple[int, ...]) -> SampleSpec:
        """The sample, given the index at which each of its `per_bin` sets starts in this channel."""
        if first_indices not in self._specs:
            factors = [
                BinFactors(name, tuple(f"{name}[{first + i}]" for i in range(len(self.nominal))))
                for name, first in zip(self.per_bin, first_indices, strict=True)
            ]
            shared = [
                own
                for name, own in self.per_bin.items()
                if self.kinds[name] == "staterror" and own is not None
            ]
            simulation = (
                Simulation(np.abs(shared[0]), np.zeros(len(self.nominal))) if len(shared) == 1 else None
            )
            self._specs[first_indices] = SampleSpec(
                self.name, self.nominal, (*self.modifiers, *factors), simulation=simulation
            )
        return self._specs[first_indices]


def clash(name: str, kind: str, other: str) -> ModelError:
    return ModelError(
        f"{name!r} names both a {kind} and a {other}, which cannot be one parameter; rename one"
    )


def parse_sample(source: Any) -> ParsedSample:
    name = member(source, "name", str)
    where = f"sample {name!r}"
    try:
        only_keys(source, ("name", "data", "modifiers"))
        sample, seen = ParsedSample(source, name, numbers(source, "data")), set()
        for modifier in member(source, "modifiers", list):
            where = f"sample {name!r}"
            key = member(modifier, "name", str), member(modifier, "type", str)
            where = f"{where}, modifier {key[0]!r}"
            if key in seen:
                raise ModelError(f"this {key[1]} is listed twice; merge the two or rename one")
            seen.add(key)
            _add_modifier(sample, *key, modifier)
    except ModelError as error:
        raise ModelError(f"{where}: {error}") from None
    return sample


def _add_modifier(sample: ParsedSample, name: str, type_: str, modifier: dict[str, Any]) -> None:
    bins = len(sample.nominal)
    only_keys(modifier, ("name", "type", "data"))
    if type_ in ("normfactor", "lumi", "shapefactor") and modifier.get("data") is not None:
        raise ModelError(f"a {type_} takes no 'data'; write null, and put its settings in the measurement")
    if type_ == "histosys":
        data = member(modifier, "data", dict)
        only_keys(data, ("lo_data", "hi_data"))
        if not data.get("lo_data") == data.get("hi_data") == sample.source["data"]:
            down, up = numbers(data, "lo_data", bins), numbers(data, "hi_data", bins)
            sample.modifiers.append(ShapeShift(name, down - sample.nominal, up - sample.nominal))
    elif type_ == "normsys":
        data = member(modifier, "data", dict)
        only_keys(data, ("lo", "hi"))
        sample.modifiers.append(
            NormShift(name, *as_numbers([data.get("lo"), data.get("hi")], "'lo' or 'hi'").tolist())
        )
    elif type_ in ("normfactor", "lumi"):
        sample.modifiers.append(Factor(name))
    elif type_ in ("staterror", "shapesys"):
        errors = sample.per_bin[name] = numbers(modifier, "data", bins)
        if not (abs(errors) < 1e150).all():
            raise ModelError("its uncertainties are not all finite; correct them")
    elif type_ == "shapefactor":
        sample.per_bin[name] = None
    else:
        raise unknown("modifier type", type_, TYPES)
    kind = SHIFT if type_ in ("histosys", "normsys") else type_
    if sample.kinds.setdefault(name, kind) != kind:
        raise clash(name, sample.kinds[name], kind)
