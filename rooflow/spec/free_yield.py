"""The model that a spec becomes where the factor of one norm shift is all but zero."""

from dataclasses import replace

from rooflow.spec import BinnedSpec, Factor, FormulaFactor, NormShift, Parameter, SampleSpec


def with_free_yield(spec: BinnedSpec, shift: NormShift) -> BinnedSpec:
    """One more parameter stands for all that scales the samples with this shift alike, the shift included."""
    carriers = [s for channel in spec.channels for s in channel.samples if shift in s.modifiers]
    common = [
        modifier
        for modifier in carriers[0].modifiers
        if isinstance(modifier, Factor | FormulaFactor | NormShift)
        and all(modifier in sample.modifiers for sample in carriers)
    ]
    added = Parameter(f" yield {len(spec.parameters)}", 1.0)

    def freed(sample: SampleSpec) -> SampleSpec:
        if shift not in sample.modifiers:
            return sample
        return replace(
            sample, modifiers=(*(m for m in sample.modifiers if m not in common), Factor(added.name))
        )

    channels = tuple(replace(c, samples=tuple(map(freed, c.samples))) for c in spec.channels)
    return replace(spec, channels=channels, parameters=(*spec.parameters, added))
