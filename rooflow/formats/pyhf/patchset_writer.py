"""A background-only spec, and the patchset that makes other workspaces from its file."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rooflow.errors import ModelError
from rooflow.formats._json_fields import Json, as_json
from rooflow.formats.pyhf.patches import digest_of
from rooflow.spec import BinnedSpec
from rooflow.spec.edits import with_channels
from rooflow.spec.modifiers import parameters_of


def without_signal(spec: BinnedSpec) -> BinnedSpec:
    """The spec without the samples that its first POI scales, and without channels that have no others."""
    if not spec.pois:
        return spec
    channels = []
    for channel in spec.channels:
        kept = [s for s in channel.samples if all(spec.pois[0] not in parameters_of(m) for m in s.modifiers)]
        if kept:
            channels.append(replace(channel, samples=tuple(kept)))
    if not channels:
        raise ModelError(f"all samples depend on {spec.pois[0]!r}, so there is no background to patch")
    return with_channels(spec, channels)


def difference(old: Any, new: Any, path: str = "") -> list[Json]:
    """The operations of a JSON patch between two workspaces.

    Channels, samples and modifiers are paired by name, so that a new signal is one plain ``add``.
    """
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return [step for key in old for step in difference(old[key], new[key], f"{path}/{key}")]
    before, after = _by_identity(old), _by_identity(new)
    if not (before and after and list(before) == [key for key in after if key in before]):
        return [{"op": "replace", "path": path, "value": new}]
    steps = []
    for index, (key, item) in enumerate(after.items()):
        if key in before:
            steps += difference(before[key], item, f"{path}/{index}")
        else:
            steps.append({"op": "add", "path": f"{path}/{index}", "value": item})
    return steps


def _by_identity(items: Any) -> dict[Any, Json]:
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        return {}
    named = {(item["name"], item.get("type")): item for item in items}
    return named if len(named) == len(items) else {}


def plain_names(names: Sequence[str]) -> list[str]:
    """Distinct names in the letters that a patchset allows.

    >>> plain_names(["300_0.5", "-1", "a b", "a_b"])
    ['300_0p5', 'm1', 'a_b', 'a_b_']
    """
    found = dict.fromkeys(["name", "values"])  # pyhf takes these two for patches that it has already
    for name in names:
        name = re.sub(r"(?<![^\W_])-(?=\d)", "m", re.sub(r"(?<=\d)\.(?=\d)", "p", name))
        name = re.sub(r"\W", "_", name, flags=re.ASCII) or "_"
        while name in found:
            name += "_"
        found[name] = None
    return list(found)[2:]


def patchset(
    background: Json,
    patches: Mapping[str, list[Json]],
    coordinates: Mapping[str, Sequence[Any]],
    *,
    description: str,
    inspire: int,
) -> Json:
    """The patchset of named patches. ``coordinates`` has a value for each patch under each label."""
    columns = {label: list(map(_value, as_json(list(own)))) for label, own in coordinates.items()}
    labels, values = plain_names(list(columns)), list(zip(*columns.values(), strict=True))
    if len(set(values)) < len(patches):  # pyhf tells patches apart by their values
        labels, values = plain_names([*columns, "signal"]), list(zip(*columns.values(), patches, strict=True))
    return {
        "metadata": {
            "description": description,
            "digests": {"sha256": digest_of(background, "sha256")},
            "labels": labels,
            "references": {"hepdata": f"ins{inspire:07d}"},
        },
        "patches": [
            {"metadata": {"name": name, "values": list(own)}, "patch": steps}
            for (name, steps), own in zip(patches.items(), values, strict=True)
        ],
        "version": "1.0.0",
    }


def _value(coordinate: Any) -> float | str:
    is_number = type(coordinate) in (int, float) and math.isfinite(coordinate)
    return coordinate if is_number else str(coordinate)
