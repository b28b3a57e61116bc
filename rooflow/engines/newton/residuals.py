"""The terms of a binned spec's likelihood."""

import numpy as np

from rooflow._types import Array
from rooflow.engines.newton.engine import NewtonEngine
from rooflow.engines.residuals import Block
from rooflow.likelihood.binned import Counts
from rooflow.likelihood.layout import LOG_NORMAL, NORMAL, POISSON


def blocks(engine: NewtonEngine, data: Counts, point: Array, floating: frozenset[str]) -> list[Block]:
    mean, layout = engine.expected(point), engine.likelihood.layout
    found, start = [], 0
    for channel in engine.spec.channels:
        size = len(channel.observed)
        bins, start = slice(start, start + size), start + size
        found.append(Block((channel.name,) * size, "poisson", data.bins[bins], mean.bins[bins]))

    floats = np.array([name in floating for name in engine.positions], bool)
    for kind in (POISSON, NORMAL, LOG_NORMAL):
        chosen = np.flatnonzero(floats & (layout.constraint_kind == kind))
        if not chosen.size:
            continue
        names = tuple(engine.parameters[index].name for index in chosen)
        observed, expected = data.auxiliary[chosen], mean.auxiliary[chosen]
        above, below = layout.constraint_scale[chosen], layout.constraint_scale_below[chosen]
        if kind == POISSON:
            found.append(Block(names, "poisson", observed, expected, None, True))
        elif kind == NORMAL:
            widths = np.where(expected < observed, below, above)
            found.append(Block(names, "normal", observed, expected, widths, True))
        else:
            found.append(Block(names, "normal", np.log(observed), np.log(expected), above, True))
    return found
