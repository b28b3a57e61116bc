"""Finding empty, negative, one-sided and duplicated templates."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rooflow._types import Array
from rooflow.results.inspection import Finding
from rooflow.spec.histograms import listed_bins

_ROUNDING = 1e-6  # relative to a template


class Template(NamedTuple):
    """A sample in a channel, with its yields at -1 and +1 sigma of each parameter that varies it."""

    channel: str
    sample: str
    is_signal: bool
    nominal: Array
    variations: Mapping[str, tuple[Array, Array]]


def findings_in(templates: list[Template]) -> Iterator[Finding]:
    backgrounds: dict[str, Array] = {}
    first: dict[bytes, Template] = {}
    for template in templates:
        channel, sample, is_signal, nominal, _ = template
        backgrounds[channel] = backgrounds.get(channel, 0) + nominal * (not is_signal)
        if not nominal.any():
            yield Finding("empty", channel, sample, None, "no events in any bin")
        if (nominal < 0).any():
            yield Finding("negative", channel, sample, None, f"below zero in {listed_bins(nominal < 0)}")
        # Single numbers and flat templates are often equal on purpose.
        if np.ptp(nominal) > 0 and (twin := first.setdefault(nominal.tobytes(), template)) is not template:
            yield Finding("duplicated", channel, sample, None, f"equals {twin.sample!r} in {twin.channel!r}")
        yield from _variation_findings(template)
    if not all(template.is_signal for template in templates):
        for channel, background in backgrounds.items():
            if (background <= 0).any():
                yield Finding(
                    "empty", channel, None, None, f"no background in {listed_bins(background <= 0)}"
                )


def _variation_findings(template: Template) -> Iterator[Finding]:
    nominal, first = template.nominal, dict[bytes, str]()
    noise = _ROUNDING * np.abs(nominal).max()
    for parameter, (down, up) in template.variations.items():
        where = template.channel, template.sample, parameter
        for side, varied in (("down", down), ("up", up)):
            if nominal.any() and not varied.any():
                yield Finding("empty", *where, f"{side} has no events")
            if (negative := (varied < -noise) & (nominal >= 0)).any():
                yield Finding("negative", *where, f"{side} is below zero in {listed_bins(negative)}")
        fall, rise = down - nominal, up - nominal
        moves_down, moves_up = (bool(np.abs(shift).max() > noise) for shift in (fall, rise))
        if moves_down != moves_up:
            yield Finding("one-sided", *where, f"{'up' if moves_down else 'down'} equals the nominal")
        elif moves_up and np.abs(up - down).max() <= noise:
            yield Finding("duplicated", *where, "up equals down")
        elif moves_up and fall @ rise > 0:
            yield Finding("one-sided", *where, "up and down move the yields the same way")
        changes_shape = (
            nominal.any() and np.abs(rise - nominal * (rise @ nominal) / (nominal @ nominal)).max() > noise
        )
        if (
            changes_shape
            and (twin := first.setdefault(down.tobytes() + up.tobytes(), parameter)) != parameter
        ):
            yield Finding("duplicated", *where, f"equals the variation {twin!r}")
