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
from rooflow.likelihood.binned import BinnedLikelihood
from rooflow.spec import (
    BinnedSpec,
    ChannelSpec,
    LogNormal,
    Normal,
    NormShift,
    Poisson,
    SampleSpec,
    ShapeShift,
)
from rooflow.workspace.recognition.channels import Source
from rooflow.workspace.recognition.constraints import Measurement
from rooflow.workspace.recognition.scalars import Unrecognised

# On each side of zero: within the narrowest usual joint, within the widest, and extrapolated.
_STEPS = np.array([-2.3, -0.8, -0.3, 0.3, 0.8, 2.3])
_PRECISION = 1e-9


def compare(
    spec: BinnedSpec,
    variables: Sequence[RootObject],
    sources: Sequence[Source],
    measurements: Mapping[str, Measurement],
) -> None:
    """Raise `Unrecognised` unless the likelihoods agree. ``variables`` are the spec's parameters."""
    steps = np.random.default_rng(0).permuted(np.tile(_STEPS[:, None], len(variables)), axis=0)
    lower, upper = np.array([(node.getMin(), node.getMax()) for node in variables]).reshape(-1, 2).T
    overridden = [each for each in measurements.values() if each.value != each.measured.getVal()]
    observables = [node for source in sources for node in source.observables]
    with _restoring([*variables, *observables, *(each.measured for each in overridden)]):
        for each in overridden:
            each.measured.setVal(each.value)
        _compare_yields(spec, variables, sources, np.clip(_yield_points(spec, steps), lower, upper))
        _compare_constraints(spec, variables, measurements, np.clip(_pulled(spec, steps), lower, upper))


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


def _yield_points(spec: BinnedSpec, steps: Array) -> Array:
    """Every shift takes every step. Two more points stay near the start, where little is clipped."""
    reaches: dict[str, float] = {}
    for modifier in (m for channel in spec.channels for sample in channel.samples for m in sample.modifiers):
        if isinstance(modifier, NormShift | ShapeShift):
            reaches[modifier.parameter] = max(reaches.get(modifier.parameter, 1.0), modifier.width or 1.0)
    values = np.array([parameter.value for parameter in spec.parameters])
    reach = np.array([reaches.get(p.name, float(p.value == 0)) for p in spec.parameters])
    steps = np.vstack([steps, steps[:2] / 30])
    return np.where(reach > 0, reach * steps, values * np.exp(steps / 4))


def _compare_yields(
    spec: BinnedSpec, variables: Sequence[RootObject], sources: Sequence[Source], points: Array
) -> None:
    ours = BinnedLikelihood(spec).expected(points).bins
    ends = np.cumsum([len(channel.observed) for channel in spec.channels])[:-1]
    sizes = [np.sum([abs(s.nominal) for s in channel.samples], axis=0) for channel in spec.channels]
    # Looking close to both edges of a bin finds a histogram whose edges are not the observable's.
    for point, expected, place in zip(points, ours, np.linspace(1e-5, 1 - 1e-5, len(points)), strict=True):
        _move(variables, point)
        for source, part, size in zip(sources, np.split(expected, ends), sizes, strict=True):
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


def _pulled(spec: BinnedSpec, steps: Array) -> Array:
    """Points at some standard deviations from each measurement, so that no probability underflows."""
    points = np.tile([parameter.value for parameter in spec.parameters], (len(steps), 1))
    for index, parameter in enumerate(spec.parameters):
        step = steps[:, index]
        match parameter.constraint:
            case Normal(observed, sigma, below):
                points[:, index] = observed + step * np.where(step < 0, below or sigma, sigma)
            case Poisson(observed, scale):
                points[:, index] = (observed + 1) * np.exp(step / np.sqrt(observed + 1)) / scale
            case LogNormal(observed, kappa):
                points[:, index] = observed * kappa**step
    return points


def _compare_constraints(
    spec: BinnedSpec, variables: Sequence[RootObject], measurements: Mapping[str, Measurement], points: Array
) -> None:
    constant = ChannelSpec("constant", np.ones(1), (SampleSpec("constant", np.ones(1)),))
    differences = BinnedLikelihood(replace(spec, channels=(constant,))).nll(points)
    for index, point in enumerate(points):
        _move(variables, point)
        differences[index] += np.log([each.pdf.getVal() for each in measurements.values()]).sum()
    # RooFit takes a Poisson probability from the difference of numbers as large as n ln n.
    counts = [each.value for each in measurements.values() if isinstance(each.constraint, Poisson)]
    if not np.ptp(differences) <= 1e-7 + 1e-13 * sum(counts):
        raise Unrecognised(
            "RooFit's constraints are not the normal, Poisson or log-normal ones that they seem"
        )
