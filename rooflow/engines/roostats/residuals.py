"""The terms of a workspace's likelihood."""

import numpy as np

from rooflow._root import label, root
from rooflow._types import Array, RootObject
from rooflow.engines.residuals import Block, Kind
from rooflow.engines.roostats.binned import BinnedChannel
from rooflow.engines.roostats.channels import Channel, Events
from rooflow.engines.roostats.engine import RooStatsEngine
from rooflow.engines.roostats.guards import session
from rooflow.engines.roostats.reading import Data
from rooflow.engines.roostats.terms import CommonTerm, leaves
from rooflow.errors import ModelError
from rooflow.workspace.root_model import CHANNEL_POSITION


def blocks(engine: RooStatsEngine, data: Data, point: Array, floating: frozenset[str]) -> list[Block]:
    likelihood = engine.likelihood
    structure = likelihood.structure
    with session():
        likelihood.variables.set(point)
        likelihood.measured.set(data.measured)
        pairs = zip(structure.channels, data.events, strict=True)
        placed = [(channel.pdf, _bins(channel, events)) for channel, events in pairs]
        for term, state in structure.readings:
            is_channel = term.pdf.getStringAttribute(CHANNEL_POSITION)
            name = label(term.pdf) if is_channel else state or label(term.form.measured)
            placed.append((term.pdf, _number(term, name, is_constraint=False)))
        placed.sort(key=lambda pair: int(pair[0].getStringAttribute(CHANNEL_POSITION) or 0))
        found = [block for _, block in placed]
        for constraint in structure.constraints:
            names = _floating_in(constraint.pdf, floating)
            if not names or isinstance(constraint.pdf, root().RooUniform):
                continue
            if not isinstance(constraint, CommonTerm) or any(
                _floating_in(width, floating) for width in constraint.form.widths
            ):
                raise ModelError(
                    f"the constraint {label(constraint.pdf)!r} has no saturated model here; use a Poisson, "
                    "or a Gaussian or log-normal of fixed width, or fix its parameters"
                )
            found.append(_number(constraint, ", ".join(names), is_constraint=True))
    return found


def _floating_in(node: RootObject, floating: frozenset[str]) -> list[str]:
    return [label(leaf) for leaf in leaves(node) if label(leaf) in floating]


def _bins(channel: Channel, events: Events) -> Block:
    if not isinstance(channel, BinnedChannel):
        raise ModelError(
            f"the events of {channel.state or label(channel.pdf)!r} are not in bins, and the likelihood of "
            "single events says nothing about the quality of a fit; use model.binned(bins), or --bins N"
        )
    from_spec = channel.pdf.getStringAttribute(CHANNEL_POSITION)
    name = label(channel.pdf) if from_spec or channel.state is None else channel.state
    edges = None
    if len(channel.edges) == 1 and not from_spec:
        first = np.searchsorted(channel.edges[0], channel.centres[0, 0]) - 1
        edges = channel.edges[0][first : first + len(events.weights) + 1]
    kind: Kind = "poisson" if channel.extended else "multinomial"
    names, observable = (name,) * len(events.weights), label(channel.observables[0])
    return Block(names, kind, events.weights, channel.expected().weights, edges=edges, observable=observable)


def _number(term: CommonTerm, name: str, *, is_constraint: bool) -> Block:
    observed, expected = np.array([term.measured[0].getVal()]), term.expected()
    widths = np.abs([width.getVal() for width in term.form.widths])
    if term.kind == "poisson":
        return Block((name,), "poisson", observed, expected, None, is_constraint)
    if term.kind == "lognormal":
        observed, expected, widths = np.log(observed), np.log(expected), np.abs(np.log(widths))
    width = widths[:1] if expected[0] < observed[0] else widths[-1:]
    return Block((name,), "normal", observed, expected, width, is_constraint)
