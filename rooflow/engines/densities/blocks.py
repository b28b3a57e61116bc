"""The terms of a workspace's likelihood."""

import numpy as np

from rooflow._root import label, root
from rooflow._types import Array, RootObject
from rooflow._variables import variables_of
from rooflow.engines.densities.binned_channels import BinnedChannel
from rooflow.engines.densities.channels import Channel
from rooflow.engines.densities.factors import Data
from rooflow.engines.densities.guards import session
from rooflow.engines.densities.likelihood import Likelihood
from rooflow.engines.densities.terms import CommonTerm
from rooflow.engines.residuals import Block, Kind, measured_block
from rooflow.errors import ModelError
from rooflow.workspace.rows import Events


def blocks(likelihood: Likelihood, data: Data, point: Array, floating: frozenset[str]) -> list[Block]:
    factors = likelihood.factors
    with session():
        likelihood.variables.set(point)
        likelihood.measured.set(data.measured)
        pairs = zip(factors.channels, data.events, strict=True)
        placed = [(channel.source, _bins(channel, events)) for channel, events in pairs]
        for term, source in factors.readings:
            is_named = source.position is not None or source.state
            name = source.name if is_named else label(term.form.measured)
            placed.append((source, _number(term, name, is_constraint=False)))
        placed.sort(key=lambda pair: pair[0].position or 0)
        found = [block for _, block in placed]
        for constraint in factors.constraints:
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
    return [label(leaf) for leaf in variables_of(node) if label(leaf) in floating]


def _bins(channel: Channel, events: Events) -> Block:
    if not isinstance(channel, BinnedChannel):
        raise ModelError(
            f"the events of {channel.source.name!r} are not in bins, and the likelihood of "
            "single events says nothing about the quality of a fit; use model.binned(bins), or --bins N"
        )
    edges = channel.fitted_edges(0) if len(channel.edges) == 1 and channel.source.position is None else None
    kind: Kind = "poisson" if channel.extended else "multinomial"
    names, observable = (channel.source.name,) * len(events.weights), label(channel.observables[0])
    return Block(names, kind, events.weights, channel.expected().weights, edges=edges, observable=observable)


def _number(term: CommonTerm, name: str, *, is_constraint: bool) -> Block:
    constraint, centre = term.present()
    measured = np.array([constraint.observed])
    return measured_block((name,), constraint, measured, centre, is_constraint=is_constraint)
