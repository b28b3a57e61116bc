"""The factors of a pdf that describe data, as channels."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from rooflow._root import label
from rooflow._types import Array, RootObject
from rooflow._variables import bin_edges
from rooflow.recognition.samples import Samples
from rooflow.recognition.scalars import Scalars, Unrecognised, arguments
from rooflow.spec import ChannelSpec, Expression, SampleSpec
from rooflow.spec.binned import Simulation
from rooflow.spec.validation import MAX_BINS, check_size
from rooflow.workspace import attributes
from rooflow.workspace.constraint_forms import factors, summands
from rooflow.workspace.fit_ranges import has_fit_range
from rooflow.workspace.structure import ChannelPdf


@dataclass(frozen=True, eq=False)
class Source(ChannelPdf):
    """A channel in the workspace: a RooRealSumPdf, or a RooPoisson, which has no ``edges``."""

    edges: Sequence[Array]

    @property
    def density(self) -> RootObject:
        """The node that gives the expected count over a bin's volume."""
        return self.pdf if self.edges else self.pdf.getMean()

    @property
    def volumes(self) -> Array:
        """The size of each bin. The last observable runs fastest, as in a RooDataHist."""
        return reduce(np.multiply.outer, map(np.diff, self.edges), np.ones(1)).ravel()


def template_source(channel: ChannelPdf) -> Source:
    """A sum of templates, on the bins of its observables."""
    pdf, observables = channel.pdf, channel.observables
    if not observables or any(map(has_fit_range, observables)):
        raise Unrecognised(f"{label(pdf)!r} has no observable, or is fitted in a part of its range")
    if not pdf.canBeExtended() or len(pdf.funcList()) != len(pdf.coefList()):
        raise Unrecognised(f"{label(pdf)!r} predicts no number of events")
    for node in observables:
        if node.ClassName() != "RooRealVar" or not (node.hasMin() and node.hasMax()):
            raise Unrecognised(f"the observable {label(node)!r} has no bins")
    check_size(int(np.prod([float(node.numBins()) for node in observables])), MAX_BINS, "bins")
    return Source(channel.state, pdf, observables, [bin_edges(node) for node in observables])


def read_channel(
    source: Source, counts: Array | None, scalars: Scalars, formulas: dict[str, Expression]
) -> ChannelSpec:
    """A channel with its counts. Without any it is blind."""
    terms, floor = _sum_terms(source, scalars) if source.edges else _count_terms(source, scalars)
    reader, samples = Samples(scalars, source.volumes, formulas), dict[str, SampleSpec]()
    pooled = [term for term in terms if term[0].getStringAttribute(attributes.ROLE) == "pooled_errors"][:1]
    names: set[str] = set()
    for term in terms:
        if not (pooled and term is pooled[0]):
            name, key = _sample_name(term[0], source), term[0].GetName()
            while name in names or key in samples:
                name, key = f"{name}'", f"{key}'"
            names.add(name)
            samples[key] = reader.read(name, _flattened(term))
            if text := term[0].getStringAttribute(attributes.SIMULATION):
                samples[key] = replace(
                    samples[key], simulation=Simulation(*np.array(json.loads(text), float))
                )
    pulls = reader.pool_errors(_flattened(pooled[0]), samples) if pooled else ()
    observed = np.zeros(len(source.volumes)) if counts is None else counts
    blind = counts is None or (source.is_blind and not observed.any())
    return ChannelSpec(
        source.name,
        observed,
        tuple(samples.values()),
        _edges(source),
        pulls,
        floor,
        blind,
        validation=bool(source.pdf.getAttribute(attributes.VALIDATION)),
        title=str(source.pdf.getStringAttribute(attributes.AXIS_TITLE) or ""),
    )


def _flattened(term: Sequence[RootObject]) -> list[RootObject]:
    return [factor for node in term for factor in factors(node)]


def _count_terms(source: Source, scalars: Scalars) -> tuple[list[tuple[RootObject, ...]], float]:
    mean, floor = source.density, 0.0
    if parts := arguments(mean, "max(@0,@1)"):
        mean, floor = parts[0], max(scalars.number(parts[1]), 0.0)
    return [(term,) for term in summands(mean)], floor


def _sum_terms(source: Source, scalars: Scalars) -> tuple[list[tuple[RootObject, ...]], float]:
    terms: list[tuple[RootObject, ...]] = list(zip(source.pdf.funcList(), source.pdf.coefList(), strict=True))
    if terms[-1][0].getStringAttribute(attributes.ROLE) != "floor":
        return terms, 0.0

    def names(term: Sequence[RootObject]) -> list[str]:
        return sorted(node.GetName() for node in _flattened(term))

    shortfall, coefficient = terms.pop()
    parts = arguments(shortfall, "max(@0,@1)-@1")
    is_whole = parts and [names([part]) for part in summands(parts[1])] == list(map(names, terms))
    if not is_whole or scalars.number(coefficient) != 1 or (source.volumes != 1).any():
        raise Unrecognised(f"the floor of channel {source.name!r} is not that of its whole yield")
    return terms, max(scalars.number(parts[0]), 0.0)


def _sample_name(term: RootObject, source: Source) -> str:
    if source.position is not None or term.getStringAttribute(attributes.ROLE) == "sample":
        return label(term)
    # HistFactory has called the term L_x_<sample>_<channel>_... and <sample>_<channel>_shapes.
    name = label(term).removeprefix("L_x_").removesuffix("_shapes")
    for prefix in (source.pdf.GetName(), f"model_{source.name}"):  # as read from HS3
        name = name.removeprefix(f"{prefix}_")
    return f"{name}_".rpartition(f"_{source.name}_")[0] or name or label(term)


def _edges(source: Source) -> Array | None:
    if text := source.pdf.getStringAttribute(attributes.EDGES):
        return np.array(json.loads(text), float)
    return source.edges[0] if source.position is None and len(source.edges) == 1 else None
