"""The terms of a channel's sum at each of its events."""

import re
from itertools import zip_longest

import numpy as np

from rooflow._root import label
from rooflow.engines.densities.acceptance import chance_of_range
from rooflow.engines.densities.channels import Channel
from rooflow.engines.densities.event_channels import UnbinnedChannel
from rooflow.engines.densities.vectorised import Vectorised
from rooflow.engines.protocol import Mixture
from rooflow.errors import ModelError
from rooflow.workspace.composites import Sum, is_plain_sum, without_yield
from rooflow.workspace.rows import Rows

_AT_ONCE = 1 << 15  # events, whose arrays stay in the processor's cache
_UNNAMED = re.compile(r"unnamed_.*|.*_factor(_\d+)?")  # what the builder calls a product in a sum


def mixture(channel: Channel, rows: Rows) -> Mixture:
    """At the parameters' present values."""
    name, shape = channel.source.name, without_yield(channel.pdf)
    if not isinstance(channel, UnbinnedChannel):
        raise ModelError(f"the data of {name!r} are in bins, and sWeights need single events")
    if not is_plain_sum(shape, channel.described):
        raise ModelError(
            f"pdf {label(shape)!r} is no sum whose terms each describe all observables; fit the "
            "discriminating variables alone, with SUM(n_signal*signal, n_background*background)"
        )
    if channel.ranged and channel.conditional:
        raise ModelError(
            "sWeights take either a fit range or conditional observables; cut the events instead"
        )
    total, columns = Sum(shape, channel.normalisation), rows.events(channel.source).columns
    places = np.arange(len(rows.weights))[rows.chosen(channel.source.state)]
    if channel.ranged:
        is_inside = channel.inside(columns)
        places, columns = places[is_inside], np.ascontiguousarray(columns[:, is_inside])
    chances = np.array([chance_of_range(channel.keep, term, channel.described)() for term in total.terms])
    densities = np.empty((len(total.terms), len(places)))
    for row, term, chance in zip(densities, total.terms, chances, strict=True):
        density = Vectorised(channel.keep, term, channel.observables, channel.described)
        for first in range(0, len(places), _AT_ONCE):
            part = slice(first, first + _AT_ONCE)
            np.divide(density.view(columns[:, part]), chance, out=row[part])
    shares = np.array(total.shares()) * chances
    yields = shares * (channel.total() if channel.extended else len(places) / shares.sum())
    return Mixture(name, _names(total), yields, places, densities)


def _names(total: Sum) -> tuple[str, ...]:
    """Those of the yields, or of the terms where a yield has none of its own."""
    names = [label(factor) for factor in total.factors] if len(total.factors) == len(total.terms) else []
    own = {n for n in names if names.count(n) == 1 and n.isidentifier() and not _UNNAMED.fullmatch(n)}
    pairs = zip_longest(names, total.terms, fillvalue="")
    return tuple(name if name in own else label(term) for name, term in pairs)
