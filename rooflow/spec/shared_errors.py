"""The statistical errors that samples share, once some of the samples are gone."""

from collections import defaultdict
from dataclasses import replace
from math import isclose, isnan, nan

import numpy as np

from rooflow._matching import family
from rooflow.errors import first_few
from rooflow.spec.binned import BinnedSpec, SampleSpec
from rooflow.spec.constraints import Normal, Poisson
from rooflow.spec.modifiers import BinFactors, Factor, ShapeShift, parameters_of

type _Bearers = list[tuple[SampleSpec, int]]


def _bearers(spec: BinnedSpec) -> dict[str, _Bearers]:
    """By each factor on one bin, the samples that have it, and the bin."""
    found = defaultdict(list)
    for sample in (sample for channel in spec.channels for sample in channel.samples):
        for m in sample.modifiers:
            # A workspace does not tell a factor on a lone bin from one on the sample.
            is_lone = isinstance(m, Factor) and len(sample.nominal) == 1 and sample.simulation
            for place, name in enumerate(
                m.parameters if isinstance(m, BinFactors) else parameters_of(m) if is_lone else ()
            ):
                if name:
                    found[name].append((sample, place))
    return found


def idle_factors(spec: BinnedSpec) -> set[str]:
    """The constrained factors on bins that no parameter can fill, as an empty bin of a grid's signal."""

    def is_empty(sample: SampleSpec, place: int) -> bool:
        shapes = (m for m in sample.modifiers if isinstance(m, ShapeShift))
        return not (
            sample.nominal[place] or sample.floor or any(m.down[place] or m.up[place] for m in shapes)
        )

    per_bin, bearers = (
        {n for m in spec.modifiers if isinstance(m, BinFactors) for n in m.parameters},
        _bearers(spec),
    )
    candidates = (
        p.name for p in spec.parameters if p.name in per_bin and p.constraint and not p.constraint.spans
    )
    return {name for name in candidates if all(is_empty(*each) for each in bearers[name])}


def _relative_error(bearers: _Bearers) -> float:
    """NaN if a sample's own error is not known, or if there is no yield to scale."""
    errors = [sample.simulation.errors[i] if sample.simulation else nan for sample, i in bearers]
    error, total = float(np.hypot.reduce(errors)), abs(float(sum(sample.nominal[i] for sample, i in bearers)))
    return error and (error / total if total else nan)


def with_remaining_errors(before: BinnedSpec, after: BinnedSpec) -> BinnedSpec:
    """The edited spec, in which each shared factor has the width of the samples that still have it."""
    old, new, parameters, unknown = _bearers(before), _bearers(after), [], []
    per_bin = {name for m in before.modifiers if isinstance(m, BinFactors) for name in m.parameters}
    for p in after.parameters:
        if isinstance(own := p.constraint, Normal | Poisson) and 0 < len(new[p.name]) < len(old[p.name]):
            was, error = _relative_error(old[p.name]), _relative_error(new[p.name])
            width = own.sigma if isinstance(own, Normal) else own.scale**-0.5
            if not isclose(was, width, rel_tol=1e-6) or isnan(error):
                unknown += [family(p.name)] * (p.name in per_bin)
            elif error == 0:
                p = replace(p, value=own.centre, fixed=True)
            elif isinstance(own, Normal):
                p = replace(p, constraint=Normal(own.observed, error))
            else:
                p = replace(p, constraint=Poisson(own.centre / error**2, error**-2))
        parameters.append(p)
    note = (
        f"after pruning, {first_few(list(dict.fromkeys(unknown)))} keep the relative errors that all samples "
        "had together, since the others' own are not known or have no yield to scale"
    )
    return replace(after, parameters=tuple(parameters), notes=(*after.notes, *[note] * bool(unknown)))
