"""Holds a spec's likelihood to RooFit's own values.

The two differ by a constant if they expect the same count in every bin and their constraints differ by a
constant. Comparing those parts is stricter than comparing the sums, and needs no NLL to be compiled.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import product

import numpy as np

from rooflow._root import owned, root
from rooflow._types import Array, RootObject
from rooflow.likelihood.binned_likelihood import BinnedLikelihood
from rooflow.recognition.auxiliary_terms import Measurement
from rooflow.recognition.channels import Source
from rooflow.recognition.scalars import Unrecognised
from rooflow.spec import (
    BinnedSpec,
    ChannelSpec,
    NormShift,
    Poisson,
    SampleSpec,
    ShapeShift,
)
from rooflow.spec.comparison import departure, probes

_PRECISION = 1e-9


def compare(
    spec: BinnedSpec,
    variables: Sequence[RootObject],
    sources: Sequence[Source],
    measurements: Mapping[str, Measurement],
) -> None:
    """Raise `Unrecognised` unless the likelihoods agree. ``variables`` are the spec's parameters."""
    # The ranges that RooFit needs hold here too, since it would clip a value.
    parameters = [
        replace(
            p, lower=node.getMin(), upper=node.getMax(), value=min(max(p.value, node.getMin()), node.getMax())
        )
        for p, node in zip(spec.parameters, variables, strict=True)
    ]
    overridden = [each for each in measurements.values() if each.value != each.measured.getVal()]
    observables = [node for source in sources for node in source.observables]
    with _restoring([*variables, *observables, *(each.measured for each in overridden)]):
        for each in overridden:
            each.measured.setVal(each.value)
        _compare_yields(spec, variables, sources, probes(parameters, _reaches(spec)))
        _compare_constraints(spec, variables, measurements, probes(parameters)[1:])


@contextmanager
def _restoring(nodes: Sequence[RootObject]) -> Iterator[None]:
    live = root().RooArgSet()
    live.useHashMapForFind(True)
    for node in nodes:
        live.add(node, True)
    saved = owned(live.snapshot(False))
    try:
        yield
    finally:
        live.assign(saved)  # unlike setVal, this restores a value that is outside its range


def _move(variables: Sequence[RootObject], point: Array) -> None:
    for node, value in zip(variables, point.tolist(), strict=True):
        node.setVal(value)


def _reaches(spec: BinnedSpec) -> dict[str, float]:
    """For the parameter of each shift, where its last joint is."""
    reaches: dict[str, float] = {}
    for modifier in spec.modifiers:
        if isinstance(modifier, NormShift | ShapeShift):
            reaches[modifier.parameter] = max(reaches.get(modifier.parameter, 1.0), modifier.width or 1.0)
    return reaches


def _compare_yields(
    spec: BinnedSpec, variables: Sequence[RootObject], sources: Sequence[Source], points: Array
) -> None:
    ours = BinnedLikelihood(spec).expected(points).bins
    sizes = [np.sum([abs(s.nominal) for s in channel.samples], axis=0) for channel in spec.channels]
    # Looking close to both edges of a bin finds a histogram whose edges are not the observable's.
    for point, expected, place in zip(points, ours, np.linspace(1e-5, 1 - 1e-5, len(points)), strict=True):
        _move(variables, point)
        for source, part, size in zip(sources, spec.by_channel(expected).values(), sizes, strict=True):
            theirs = np.maximum(_densities(source, place) * source.volumes, 0)
            agree = abs(theirs - part) <= _PRECISION * (size + part) + 1e-200
            if not (
                agree | ~(np.isfinite(part) | np.isfinite(theirs)) | (np.isnan(part) & (theirs == 0))
            ).all():
                raise Unrecognised(
                    f"RooFit's yield in bin {np.argmin(agree)} of channel {source.name!r} is not that of the "
                    "templates and modifiers found in it"
                )


def _densities(source: Source, place: float) -> Array:
    density, values = source.density, []
    for coordinates in product(*((edges[:-1] + place * np.diff(edges)).tolist() for edges in source.edges)):
        for node, coordinate in zip(source.observables, coordinates, strict=False):
            node.setVal(coordinate)
        values.append(density.getVal())
    return np.array(values)


def _compare_constraints(
    spec: BinnedSpec, variables: Sequence[RootObject], measurements: Mapping[str, Measurement], points: Array
) -> None:
    constant = ChannelSpec("constant", np.ones(1), (SampleSpec("constant", np.ones(1)),))
    ours, theirs = BinnedLikelihood(replace(spec, channels=(constant,))).nll(points), []
    for point in points:
        _move(variables, point)
        theirs.append(-np.log([each.pdf.getVal() for each in measurements.values()]).sum())
    # RooFit takes a Poisson probability from the difference of numbers as large as n ln n.
    counts = [each.value for each in measurements.values() if isinstance(each.constraint, Poisson)]
    if departure(ours, np.array(theirs), sum(counts)):
        raise Unrecognised(
            "RooFit's constraints are not the normal, Poisson or log-normal ones that they seem"
        )
