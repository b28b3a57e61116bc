"""From a description of ntuples to a model of templates."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rooflow import _arguments as check
from rooflow._types import Array, FilePath
from rooflow.builders.ntuples import description
from rooflow.builders.ntuples.description import Process, Region, Systematic
from rooflow.builders.ntuples.filling import Filled, Request, Rivals, fill
from rooflow.builders.templates import Channel, Norm, Sample, Shape, templates
from rooflow.errors import ModelError, naming
from rooflow.model import Model
from rooflow.spec import ShapeShift, edits, variations

_DATA = "data"
_LISTED = 40  # histograms in a note


def from_ntuples(
    *,
    regions: Mapping[str, Any],
    backgrounds: Mapping[str, Any],
    signals: Mapping[str, Any] | None = None,
    data: Any = None,
    systematics: Mapping[str, Any] | None = None,
    tree: str | None = None,
    poi: str | Sequence[str] = "mu",
    stat_constraint: Literal["normal", "poisson"] = "normal",
    folder: FilePath = ".",
) -> Model:
    """Fill templates from events, reading each file once, and make the model of `templates` from them.

    Parameters
    ----------
    regions
        By name, a mapping with ``cut``, ``variable`` and ``edges``. Without the last two it is one count.
        ``overflow=True`` folds the events beyond the edges in, ``role="validation"`` keeps the region out of
        all fits, and ``title`` names the axis.
    backgrounds, signals
        By name, a mapping with ``files``, which may be globs, and if needed ``tree``, ``cut``, ``weight`` and
        ``free``, the name of a free factor.
    data
        Its ``files``, and if needed ``tree`` and ``cut``. Without data, all regions are blind.
    systematics
        By name, a mapping with ``norm``, or with ``{"up": ..., "down": ...}`` for some of ``weight``,
        ``tree``, ``files`` and ``variable``. ``samples`` and ``regions`` narrow where it applies, and
        ``smooth=True`` smooths its shapes. A list of such mappings is one parameter.
    tree
        The tree of ROOT files that have several.
    poi, stat_constraint
        As in `templates`.
    folder
        Where relative paths start.

    Returns
    -------
    Model
        Its ``notes`` count the events that lie outside the edges, or are not finite.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> import pandas as pd
    >>> events = pd.DataFrame({"met": [120.0, 180.0, 250.0], "w": [4.0, 3.0, 2.0]})
    >>> with TemporaryDirectory() as folder:  # doctest: +SKIP
    ...     events.to_parquet(f"{folder}/top.parquet")
    ...     model = from_ntuples(
    ...         regions={"sr": {"cut": "met > 100", "variable": "met", "edges": [100, 200, 300]}},
    ...         backgrounds={"top": {"files": "top.parquet", "weight": "w"}},
    ...         systematics={"lumi": {"norm": 0.02}},
    ...         folder=folder,
    ...     )
    >>> [parameter.name for parameter in model.parameters]  # doctest: +SKIP
    ['stat_sr[0]', 'stat_sr[1]', 'lumi']
    """
    base, tree = Path(check.file_path("folder", folder)), None if tree is None else check.name("tree", tree)
    check.choice("stat_constraint", stat_constraint, ("normal", "poisson"))

    def simulated(given: Any) -> Process:
        return description.process_of(given, description.SAMPLE_KEYS, tree, base)

    known = _by_name("region", regions, description.region_of)
    signal, background = (
        _by_name("signal", signals or {}, simulated),
        _by_name("background", backgrounds, simulated),
    )
    if not (known and background):
        raise ModelError("a model needs a region and a background; give at least one of each")
    for name in signal.keys() & background.keys():
        raise ModelError(f"{name!r} is both a signal and a background; rename one")
    with naming(_DATA):
        observed = None if data is None else description.process_of(data, description.DATA_KEYS, tree, base)
    plan = _Plan(known, signal | background, observed)
    for name, parts in _by_name("systematic", systematics or {}, lambda given: given).items():
        with naming(f"systematic {name!r}"):
            for part in parts if isinstance(parts, list | tuple) else [parts]:
                plan.add(name, description.systematic_of(name, part, plan.samples, known, base))
    filled = fill(plan.requests(), plan.rivals)
    overlaps = plan.overlaps()
    channels = {name: plan.channel(name, filled, signal.keys()) for name in known}
    spec = templates(channels, poi=poi, stat_constraint=stat_constraint).require_spec()
    shaped = {m.parameter for m in spec.modifiers if isinstance(m, ShapeShift)}
    if smooth := {
        (n, *key)
        for key, own in plan.systematics.items()
        for n, each in own.items()
        if each.smooth and n in shaped
    }:
        spec = variations.smoothed(spec, {name for name, _, _ in smooth}, None, lambda *key: key in smooth)
    spec = edits.blinded(spec, () if observed else known)
    return Model(replace(spec, notes=(*plan.notes(filled), *overlaps, *spec.notes)))


def _by_name[Read](kind: str, given: Any, read: Callable[[Any], Read]) -> dict[str, Read]:
    if not isinstance(given, Mapping):
        raise check.refused(f"{kind}s", given, "a mapping by name")
    found = {}
    for name, each in given.items():
        with naming(f"{kind} {check.name(f'the name of a {kind}', name)!r}"):
            found[name] = read(each)
    return found


class _Plan:
    """Every histogram of a model: which to fill, and what becomes of it."""

    def __init__(self, regions: dict[str, Region], samples: dict[str, Process], data: Process | None) -> None:
        self._regions, self.samples, self._data = regions, samples, data
        self.systematics: dict[tuple[str, str], dict[str, Systematic]] = {
            (r, s): {} for r in regions for s in samples
        }
        """By region and sample."""
        self._order = sorted(regions, key=lambda name: regions[name].role != "fit")
        fitted = sum(region.role == "fit" for region in regions.values())
        self.rivals = [
            Rivals([process.request(regions[name]) for name in self._order], fitted, Counter())
            for process in filter(None, [data, *samples.values()])
        ]

    def overlaps(self) -> list[str]:
        """Refuse fitted regions that share events, and note validation regions that share some with those."""
        pairs = sorted({pair for own in self.rivals for pair in own.shared}, key=lambda pair: pair[::-1])
        names = [(self._order[first], self._order[second]) for first, second in pairs]
        for first, second in names:
            if self._regions[second].role == "fit":
                raise ModelError(
                    f"the regions {first!r} and {second!r} share events, which a fit would count twice; make "
                    "their cuts exclusive, or give one the role validation"
                )
        listed = "; ".join(f"{second} with {first}" for first, second in names[:_LISTED])
        return [f"validation regions share events with fitted ones: {listed}"] * bool(names)

    def add(self, name: str, systematic: Systematic) -> None:
        for key in ((region, sample) for region in systematic.regions for sample in systematic.samples):
            if self.systematics[key].setdefault(name, systematic) is not systematic:
                raise ModelError(f"two of its parts apply to {key[1]!r} in {key[0]!r}; narrow their samples")

    def _histograms(self) -> Iterator[tuple[str, Request, Request | None]]:
        """What each is called, and for a variation its nominal too."""
        for name, region in self._regions.items():
            if self._data:
                yield f"{_DATA} in {name}", self._data.request(region), None
            for sample, process in self.samples.items():
                yield f"{sample} in {name}", (nominal := process.request(region)), None
                for source, systematic in self.systematics[name, sample].items():
                    for side, varied in systematic.varied(process).items():
                        yield f"{sample} in {name}, {source} {side}", varied.request(region), nominal

    def requests(self) -> list[Request]:
        return [request for _, request, _ in self._histograms()]

    def notes(self, filled: Mapping[Request, Filled]) -> list[str]:
        outside, lost, idle = [], [], []
        for name, request, nominal in self._histograms():
            own = filled[request]
            outside += [f"{own.outside} of {name}"] * bool(own.outside and not nominal)
            lost += [f"{own.not_finite} of {name}"] * (
                own.not_finite > (filled[nominal].not_finite if nominal else 0)
            )
            idle += [name] * (request == nominal)
        simulated = [
            (name, filled[p.request(r)]) for name, p in self.samples.items() for r in self._regions.values()
        ]
        empty = [
            name for name in self.samples if not any(own.squares.any() for n, own in simulated if n == name)
        ]
        remarks = {
            "events outside the edges are left out": outside,
            "events with a number that is not finite are left out": lost,
            "variations that are the nominal itself": idle,
            "samples without an event in any region": empty,
        }
        return [
            f"{remark}: {'; '.join(items[:_LISTED])}{'; ...' * (len(items) > _LISTED)}"
            for remark, items in remarks.items()
            if items
        ]

    def channel(self, name: str, filled: Mapping[Request, Filled], signals: Any) -> Channel:
        region, samples = self._regions[name], {}
        for sample, process in self.samples.items():
            nominal, modifiers = filled[process.request(region)], list[Any](process.factors)
            for source, systematic in self.systematics[name, sample].items():
                sides = {
                    side: filled[p.request(region)].sums for side, p in systematic.varied(process).items()
                }
                modifiers += [systematic.norm] if systematic.norm else _modifiers(source, nominal.sums, sides)
            samples[sample] = Sample(nominal.sums, stat=np.sqrt(nominal.squares), modifiers=modifiers)
        edges = region.selection.edges
        return Channel(
            filled[self._data.request(region)].sums if self._data else np.zeros(len(edges) - 1),
            {sample: own for sample, own in samples.items() if sample in signals},
            {sample: own for sample, own in samples.items() if sample not in signals},
            edges=edges if region.has_axis else None,
            role=region.role,
            title=region.title,
        )


def _modifiers(name: str, nominal: Array, sides: Mapping[str, Array]) -> list[Norm | Shape]:
    """A change of the total and one of the shape, as in HistFactory. Only positive totals have a factor."""
    mirrored = 2 * nominal - next(iter(sides.values()))
    down, up = sides.get("down", mirrored), sides.get("up", mirrored)
    if not min(down.sum(), nominal.sum(), up.sum()) > 0:
        return [Shape(name, down=down, up=up)]
    lower, upper = down.sum() / nominal.sum(), up.sum() / nominal.sum()
    shapes = [Shape(name, down=down / lower, up=up / upper)] * (len(nominal) > 1)
    return [Norm(name, down=lower, up=upper), *shapes]
