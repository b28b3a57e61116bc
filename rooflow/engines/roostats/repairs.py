"""Where stock RooFit would make another likelihood, other toys or other Asimov data of a model."""

import numpy as np

from rooflow._root import as_set, root
from rooflow._types import Array, RootObject
from rooflow._variables import is_interval, set_bin_edges
from rooflow.engines.densities.binned_channels import BinnedChannel
from rooflow.engines.densities.channels import Channel
from rooflow.engines.densities.engine import DensityEngine
from rooflow.engines.densities.event_channels import UnbinnedChannel
from rooflow.engines.protocol import Engine
from rooflow.workspace.root_model import RootModel

_ASIMOV_BINS = {1: (200, 20_000), 2: (60, 200)}  # the fewest and the most along each axis
_BINS_IN_A_WIDTH = 6
BINNED_TAG = "rooflow.drawn_in_bins"


def _channels(newton: Engine) -> list[Channel]:
    """None for a binned spec, whose workspace is plain."""
    return newton.likelihood.factors.channels if isinstance(newton, DensityEngine) else []


def _is_integrated(channel: Channel) -> bool:
    return isinstance(channel, BinnedChannel) and not channel.flat


def obstacle(source: RootModel, newton: Engine) -> str | None:
    """Why a calculator that builds its own NLL from the workspace would get another likelihood."""
    if not isinstance(newton, DensityEngine):
        return None
    if newton.likelihood.discrete:
        return "profiles no choice of functions"
    if source.structure.external:
        return "leaves out external constraints"
    factors = newton.likelihood.factors
    if (
        factors.category is not None
        and len({c.extended for c in factors.channels} | {False for _ in factors.readings}) > 1
    ):
        return "cannot mix categories with and without a yield"
    if newton.blind and source.built_from is None:
        return "would take blind channels for empty"
    for channel in _channels(newton):
        if channel.ranged:
            return "knows no fit range"
        if _is_integrated(channel) and not (
            len(channel.observables) == 1 and source.workspace.pdf(channel.pdf.GetName())
        ):
            return "does not integrate over these bins"
    return None


def has_stock_toys(newton: DensityEngine) -> bool:
    """Whether ToyMCSampler draws the model's toys, given that there is no `obstacle`."""
    factors, declared = newton.likelihood.factors, newton.likelihood.model.structure.global_observables
    is_counted = all(channel.extended for channel in factors.channels) and not factors.readings
    drawn = [(term.pdf, term.measured) for term in factors.constraints]
    drawn += [(term.pdf, [term.form.measured]) for term, _ in factors.readings]
    drawn += [
        (channel.pdf, channel.observables)
        for channel in factors.channels
        if not all(node.isCategory() or is_interval(node) for node in channel.observables)
    ]
    return (
        (is_counted or factors.category is None)
        and all(node.GetName() in declared for term in factors.constraints for node in term.measured)
        and all(_is_drawn_directly(*each) for each in drawn)
        and not any(channel.conditional or _is_integrated(channel) for channel in factors.channels)
    )


def _is_drawn_directly(pdf: RootObject, variables: list[RootObject]) -> bool:
    """RooFit's numeric generators crash on an endless range."""
    covered = as_set([])
    pdf.getGenerator(as_set(variables), covered)
    return len(covered) == len(variables) and all(map(pdf.isDirectGenSafe, variables))


def asimov_obstacle(newton: Engine, truth: Array) -> str | None:
    """Why AsymptoticCalculator would crash on making Asimov data at a point, or make wrong ones."""
    for channel in _channels(newton):
        if not channel.extended:
            return "makes no Asimov data for a pdf without a yield"
        if channel.conditional:
            return "makes no Asimov data with conditional observables"
        if isinstance(channel, UnbinnedChannel) and len(channel.observables) > 2:
            return "would fill a grid in over two dimensions"
    counts = (
        newton.likelihood.yields(truth)
        if isinstance(newton, DensityEngine)
        else newton.expected_counts(truth)
    )
    if counts is not None and counts.size and not (counts.min() >= 0 and counts.max() > 0):
        return "makes no Asimov data where a yield is negative, or all are zero"
    return None


def bin_for_asimov(workspace: RootObject, newton: Engine) -> None:
    """Asimov data lie at the centres of the observables' bins, which must resolve every peak."""
    for channel in _channels(newton):
        if isinstance(channel, UnbinnedChannel) and len(channel.observables) in _ASIMOV_BINS:
            for node, width in zip(channel.observables, channel.peak_widths, strict=True):
                if (x := workspace.var(node.GetName())) and x.hasMin() and x.hasMax():
                    wanted = _BINS_IN_A_WIDTH * (x.getMax() - x.getMin()) / width
                    x.setBins(int(np.clip(max(wanted, x.getBins()), *_ASIMOV_BINS[len(channel.observables)])))


def tag_binned(workspace: RootObject, newton: Engine) -> None:
    """Have toys of templates drawn in their bins. With a formula among them, RooFit would draw events."""
    for channel in _channels(newton):
        if isinstance(channel, BinnedChannel) and (own := workspace.pdf(channel.pdf.GetName())):
            for node, edges in zip(channel.observables, channel.edges, strict=True):
                set_bin_edges(workspace.var(node.GetName()), edges)
            for pdf in workspace.allPdfs():
                if pdf.dependsOn(own) and not isinstance(pdf, root().RooSimultaneous):
                    pdf.setAttribute(BINNED_TAG)


def integrate_bins(workspace: RootObject, top: RootObject, channel: BinnedChannel) -> RootObject:
    """Wrap a channel's pdf, which RooFit would take at the bins' centres. Returns the new top pdf."""
    pdf, x = workspace.pdf(channel.pdf.GetName()), workspace.var(channel.observables[0].GetName())
    clients = list(pdf.clients())
    set_bin_edges(x, channel.edges[0])
    name = f"rooflow_binned_{pdf.GetName()}"
    workspace.Import(root().RooBinSamplingPdf(name, "", x, pdf, 1e-7), RecycleConflictNodes=True)
    wrapped = workspace.pdf(name)
    wrapped.setAttribute(f"ORIGNAME:{pdf.GetName()}")
    for client in clients:
        client.redirectServers(as_set([wrapped]), False, True)
    return wrapped if top.GetName() == pdf.GetName() else top
