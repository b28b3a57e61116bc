"""Brings pdfs and functions from a card's workspaces into one, where variables of one name are shared."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rooflow._root import owned, root
from rooflow._types import RootObject
from rooflow._variables import bin_edges, set_bin_edges
from rooflow.errors import ModelError
from rooflow.formats.datacard.stored import Stored, check_same_constant, is_histogram, nodes_below
from rooflow.formats.datacard.to_spec import ParametricChannel
from rooflow.spec import ChannelSpec, SampleSpec, ShapeShift
from rooflow.workspace.recipe import Recipe
from rooflow.workspace.yield_nodes import Yields


def observables_of(channel: ParametricChannel) -> list[RootObject]:
    """The variables of the channel's data that its pdfs describe."""
    described = [{node.GetName() for node in nodes_below(shape.node)} for _, shape in channel.processes]
    observables = [node for node in channel.data.node.get() if any(node.GetName() in d for d in described)]
    for (sample, shape), names in zip(channel.processes, described, strict=True):
        if not observables or any(node.GetName() not in names for node in observables):
            wanted = ", ".join(node.GetName() for node in observables or channel.data.node.get())
            raise ModelError(
                f"{shape.name!r} of {sample.name!r} in channel {channel.name!r} does not depend on "
                f"all of {wanted}; use the variables of the data"
            )
    return observables


def shared_observables(channels: Iterable[ParametricChannel]) -> dict[str, RootObject]:
    """The observables of all channels, by name, with the bins of their data where those are binned."""
    found: dict[str, RootObject] = {}
    for channel in sorted(channels, key=lambda channel: not channel.data.node.isWeighted()):
        is_binned = channel.data.node.isWeighted()
        templates = [shape.node.get()[0] for _, shape in channel.processes if is_histogram(shape.node)]
        for node in observables_of(channel):
            first: RootObject = found.setdefault(node.GetName(), node)
            for other in () if node.isCategory() else (node, *templates):
                if not _agree(first, other, in_bins=is_binned):
                    raise ModelError(
                        f"data and histograms up to channel {channel.name!r} differ in the range or bins "
                        f"of {node.GetName()!r}; make them agree, or give each channel a variable of its own"
                    )
    return found


def _agree(first: RootObject, other: RootObject, *, in_bins: bool) -> bool:
    a, b = (bin_edges(v) if in_bins else np.array([v.getMin(), v.getMax()]) for v in (first, other))
    return a.size == b.size and np.allclose(a, b, rtol=1e-9, atol=1e-12)


def check_shared_names(sources: Sequence[Stored], settled: set[str]) -> None:
    """Refuse names that cannot be shared. The card defines ``settled``."""
    constants: dict[str, float] = {}
    for source in sources:
        for node in nodes_below(source.node):
            name = node.GetName()
            if name in settled:
                if not node.isFundamental():
                    raise ModelError(
                        f"{name!r} is a parameter in the card but not in {source.name!r}; rename one"
                    )
            elif isinstance(node, (root().RooRealVar, root().RooConstVar)) and node.isConstant():
                check_same_constant(name, constants.setdefault(name, node.getVal()), node.getVal())


def import_node(recipe: Recipe, source: Stored, renamed: Mapping[str, str]) -> RootObject:
    """Import a pdf, function or variable. Functions of one name stay apart."""
    node, options = source.node, root().RooFit
    if source.is_data:
        raise ModelError(f"{source.name!r} is a data set, not a shape; give a pdf or a 1D RooDataHist")
    if node.isFundamental() or isinstance(node, root().RooConstVar):
        name = renamed.get(source.name, source.name)
        return recipe.finish(owned(node.clone(name)))
    node = owned(node.clone(recipe.names.new(source.name)))
    renaming = [options.RenameVariable(",".join(renamed), ",".join(renamed.values()))] if renamed else []
    if recipe.workspace.Import(
        node, options.RenameConflictNodes(node.GetName()), options.Silence(), *renaming
    ):
        raise ModelError(
            f"RooFit cannot import {source.name!r}; check that no other object has one of its names"
        )
    return recipe.workspace.arg(node.GetName())


def template_pdf(
    recipe: Recipe, yields: Yields, sample: SampleSpec, source: Stored, axis: RootObject, prefix: str
) -> RootObject:
    """The pdf of a morphed RooDataHist, for a channel in which other processes have pdfs."""
    edges, own_edges = bin_edges(source.node.get()[0]), bin_edges(axis)
    morphs = tuple(modifier for modifier in sample.modifiers if isinstance(modifier, ShapeShift))
    shape = replace(sample, modifiers=morphs, normalised=False)  # RooFit normalises the pdf
    set_bin_edges(axis, edges)  # new histograms take their bins from the variable
    (term,) = yields.terms(ChannelSpec(prefix, sample.nominal, (shape,)), prefix, axis)
    per_width = recipe.histogram(f"{term.name}_per_width", axis, 1 / np.diff(edges))
    set_bin_edges(axis, own_edges)
    return recipe.step_pdf(f"{term.name}_pdf", [*term.shapes, per_width])
