"""Signal points for a grid, from arrays, tables and patches."""

import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rooflow._files import read_json
from rooflow._types import FilePath
from rooflow.builders.arrays import as_binned
from rooflow.errors import ModelError
from rooflow.formats.event_csv import read_events
from rooflow.formats.pyhf.patches import read_patchset
from rooflow.model import Model
from rooflow.spec import BinnedSpec, Factor, Parameter, SampleSpec
from rooflow.spec.modifiers import parameters_of

_BIN_COLUMN = re.compile(r"bin[ _]?(\d+)", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:[.p]\d+)?")


class SignalPoint(NamedTuple):
    """``source`` is yields, a patch's operations, or the path of a patch."""

    name: str
    coordinates: dict[str, Any]
    source: Any


def with_signal(model: Model, yields: Any) -> Model:
    """The model with these yields, one for each bin in order, in place of all that its POI scales."""
    spec = model.binned_spec()
    if isinstance(spec, str):
        raise ModelError(f"signal yields can be put only into a binned model, and {spec}")
    return Model(_with_signal(spec, yields))


def _with_signal(spec: BinnedSpec, yields: Any) -> BinnedSpec:
    poi, sizes = spec.pois[0] if spec.pois else "mu", [len(channel.observed) for channel in spec.channels]
    values = as_binned("the signal", yields).values
    if len(values) != sum(sizes):
        raise ModelError(f"the signal has {len(values)} yields for {sum(sizes)} bins; give one for each")
    scaled, channels = Factor(poi), []
    for channel, part in zip(spec.channels, np.split(values, np.cumsum(sizes)[:-1]), strict=True):
        kept = [s for s in channel.samples if not any(type(m) is Factor and m == scaled for m in s.modifiers)]
        name = "signal" if all(sample.name != "signal" for sample in kept) else f"signal of {poi}"
        channels.append(replace(channel, samples=(SampleSpec(name, part, (scaled,)), *kept)))
    used = {name for c in channels for s in c.samples for m in s.modifiers for name in parameters_of(m)}
    used |= {name for channel in channels for name in channel.pooled_errors if name}
    others = tuple(p for p in spec.parameters if p.name != poi and p.name in used)
    return BinnedSpec(tuple(channels), (Parameter(poi, 1.0, lower=0.0), *others), (poi,))


def yield_points(signals: Any) -> list[SignalPoint]:
    """From rows of yields, a mapping of names to yields, or a table with columns bin_0, bin_1, ..."""
    if isinstance(signals, str | PathLike):
        signals = read_events(signals)
    if hasattr(signals, "columns"):
        return _table_points(signals)
    if isinstance(signals, Mapping):
        return [SignalPoint(str(name), {}, yields) for name, yields in signals.items()]
    if not np.iterable(signals):
        raise ModelError(f"the signals are {str(signals)[:60]}; give rows of yields, a mapping or a table")
    return [SignalPoint(str(row), {}, yields) for row, yields in enumerate(signals)]


def _table_points(frame: Any) -> list[SignalPoint]:
    bins = sorted(
        (int(found[1]), column)
        for column in frame.columns
        if (found := _BIN_COLUMN.fullmatch(str(column).strip()))
    )
    numbers = [number for number, _ in bins]
    if not bins or numbers != list(range(numbers[0], numbers[0] + len(bins))):
        raise ModelError("the table of signals needs one column for each bin, named bin_0, bin_1, ...")
    if not frame.columns.is_unique:
        raise ModelError("the table of signals has two columns of one name; rename one")
    named = [column for column in frame.columns if str(column).strip().lower() == "name"]
    others = frame.drop(columns=[*named, *(column for _, column in bins)])
    names = frame[named[0]] if named else frame.index
    columns = {str(column): _numbers_if_all(others[column].tolist()) for column in others}
    coordinates = [{name: cells[i] for name, cells in columns.items()} for i in range(len(frame))]
    rows = frame[[column for _, column in bins]].to_numpy()
    return [SignalPoint(str(name), *rest) for name, *rest in zip(names, coordinates, rows, strict=True)]


def _numbers_if_all(cells: list[Any]) -> list[Any]:
    try:
        return [float(cell) if isinstance(cell, str) else cell for cell in cells]
    except ValueError:
        return cells


def patch_points(patches: FilePath, background: Any) -> list[SignalPoint]:
    """From a patchset, or a folder of patches. Numbers in the files' names become coordinates x0, x1, ..."""
    if not Path(patches).is_dir():
        return [
            SignalPoint(name, p.coordinates, p.operations)
            for name, p in read_patchset(read_json(patches), background).items()
        ]
    files = sorted(file for file in Path(patches).iterdir() if file.suffix.lower() == ".json")
    points = []
    for file in filter(_may_be_patch, files):
        name = file.stem.removeprefix("patch.")
        numbers = [float(part.replace("p", ".")) for part in name.split("_") if _NUMBER.fullmatch(part)]
        points.append(
            SignalPoint(name, {f"x{i}": number for i, number in enumerate(numbers)}, file.resolve())
        )
    return points


def _may_be_patch(file: Path) -> bool:
    """Backgrounds and patchsets, which often share the folder, are JSON objects; a patch is a list."""
    try:
        with file.open("rb") as opened:
            return not opened.read(256).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")
    except OSError:
        return True  # so that its row reports the fault
