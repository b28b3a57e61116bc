"""Takes a workspace apart into channels and constraints, and joins them to a new one."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rooflow._root import LABEL_ATTRIBUTE, label, owned, quiet, root
from rooflow._types import RootObject
from rooflow.converters import to_datahist, to_dataset, to_pandas
from rooflow.converters.data import VARIANCE, WEIGHT, bin_edges, set_bin_edges, states
from rooflow.errors import ModelError
from rooflow.spec.edits import Groups
from rooflow.workspace.datasets.parts import is_template
from rooflow.workspace.edits.housing import housed, members
from rooflow.workspace.edits.parameters import node_names
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.measurements import terms, variables_of
from rooflow.workspace.names import Names
from rooflow.workspace.recipe import node_list
from rooflow.workspace.root_model import BLIND, CHANNEL_POSITION, RootModel


class Channel(NamedTuple):
    """A pdf without the constraints around it. ``rows`` has a column for each observable, then weights."""

    pdf: RootObject
    observables: list[RootObject]
    rows: Any
    is_histogram: bool


def _describes_data(pdf: RootObject, observables: RootObject) -> bool:
    return pdf.canBeExtended() or pdf.dependsOn(observables)


def _factors(pdf: RootObject, observables: RootObject) -> list[RootObject]:
    """The pdf without its constraints or, for counts that were built as channels, each count's pdf."""
    while isinstance(pdf, root().RooProdPdf):
        parts = [part for part in pdf.pdfList() if _describes_data(part, observables)]
        if len(parts) != 1:
            return parts if parts and all(p.getStringAttribute(CHANNEL_POSITION) for p in parts) else [pdf]
        pdf = parts[0]
    return [pdf]


def index_category(model: RootModel) -> RootObject:
    """The category that tells the channels apart, or None if the pdf is not simultaneous."""
    top = _factors(model.pdf, model.config.GetObservables())[0]
    return top.indexCat() if isinstance(top, root().RooSimultaneous) else None


def channel_pdfs(model: RootModel) -> dict[str, tuple[str | None, RootObject]]:
    """By the user's name for each channel, its state in a simultaneous pdf and its own pdf."""
    observables, index = model.config.GetObservables(), index_category(model)
    tops = _factors(model.pdf, observables)
    if index is None:
        return {label(pdf): (None, pdf) for pdf in tops}
    indices, found = states(index), {}
    for state in sorted(indices, key=indices.__getitem__):
        for pdf in _factors(part, observables) if (part := tops[0].getPdf(state)) else ():
            found[label(pdf) if pdf.getStringAttribute(CHANNEL_POSITION) else state] = (state, pdf)
    return dict(found)


def blind_channels(model: RootModel) -> tuple[str, ...]:
    if not any(pdf.getAttribute(BLIND) for pdf in model.workspace.allPdfs()):
        return ()
    return tuple(name for name, (_, pdf) in channel_pdfs(model).items() if pdf.getAttribute(BLIND))


def constraints_of(model: RootModel) -> list[RootObject]:
    factors = [*terms(model.pdf), *members([model], "ExternalConstraints")]
    return [pdf for pdf in factors if not _describes_data(pdf, model.config.GetObservables())]


def take_apart(model: RootModel) -> dict[str, Channel]:
    """The channels of a scratch copy, whose variables take the bins and measurements of its data."""
    index, data = index_category(model), model.data
    frame = None if data is None else to_pandas(data)
    is_histogram = isinstance(data, root().RooDataHist)
    if data is not None and frame is not None:
        for node in data.getGlobalObservables() or ():
            if variable := model.workspace.var(node.GetName()):
                variable.setVal(node.getVal())
        frame = frame.assign(**{WEIGHT: frame[WEIGHT] if data.isWeighted() else 1.0})
        counted = (0 * frame[WEIGHT], frame[WEIGHT], frame[WEIGHT] ** 2)
        if is_histogram and not any(np.allclose(frame[VARIANCE], each, atol=0) for each in counted):
            raise ModelError("the data are a weighted histogram, whose errors would be lost; give the events")
    channels = {}
    for name, (state, pdf) in channel_pdfs(model).items():
        own, rows = list(owned(pdf.getObservables(model.config.GetObservables()))), None
        if data is not None and frame is not None:
            rows = frame if state is None else frame[frame[label(index)] == state]
            if is_histogram:  # which has bins in the other channels' observables too
                rows = rows.groupby([label(n) for n in own], as_index=False, observed=True)[WEIGHT].sum()
                for node in (node for node in own if not node.isCategory()):
                    set_bin_edges(node, bin_edges(data.get()[node.GetName()]))
            rows = rows[[*map(label, own), WEIGHT]]
        channels[name] = Channel(pdf, own, rows, is_histogram)
    return channels


def joined(
    sources: Sequence[RootModel],
    channels: Mapping[str, Channel],
    constraints: Sequence[RootObject],
    pois: Sequence[str],
    groups: Groups,
    notes: Sequence[str],
) -> RootModel:
    """A simultaneous model. Constraints on parameters that none of its channels has are left out."""
    names = Names(name for source in sources for name in node_names(source))
    index = index_category(sources[0]) if len(sources) == 1 else None
    category = root().RooCategory(names.new("channel") if index is None else index.GetName(), "channel")
    category.setStringAttribute(LABEL_ATTRIBUTE, category.GetName() if index is None else label(index))
    reads = {pdf.GetName(): _leaves(pdf) for pdf in constraints}
    products, safe = {}, Names().new_for_all(channels)
    for position, (name, channel) in enumerate(channels.items()):
        state = name
        if channel.pdf.getStringAttribute(CHANNEL_POSITION):  # whose name is its label
            state = safe[name]
            channel.pdf.setStringAttribute(CHANNEL_POSITION, str(position))
            channel.pdf.setStringAttribute(LABEL_ATTRIBUTE, name)
        if category.defineType(state, position):
            raise ModelError(f"RooFit cannot name a category {name!r}; choose a name without semicolons")
        wanted = _reached(_leaves(channel.pdf), reads) - {term.GetName() for term in terms(channel.pdf)}
        factors = [
            *{pdf.GetName(): pdf for pdf in constraints if pdf.GetName() in wanted}.values(),
            channel.pdf,
        ]
        products[state] = root().RooProdPdf(names.new(f"model_{name}"), name, node_list(factors))
    pdf = root().RooSimultaneous(names.new("simultaneous"), "", category)
    for state, product in products.items():
        pdf.addPdf(product, state)
    model = housed(sources, pdf, _data(channels, category), pois, groups, notes)
    del pdf  # before its parts
    return model


def _leaves(pdf: RootObject) -> set[str]:
    return {node.GetName() for node in variables_of(pdf)}


def _reached(leaves: set[str], reads: Mapping[str, set[str]]) -> set[str]:
    """The constraints on some variables, and those on the other variables of these constraints."""
    found: set[str] = set()
    while new := {name for name, own in reads.items() if name not in found and not own.isdisjoint(leaves)}:
        found |= new
        leaves = leaves.union(*(reads[name] for name in new))
    return found


def _data(channels: Mapping[str, Channel], category: RootObject) -> RootObject:
    import pandas as pd

    missing = [name for name, channel in channels.items() if channel.rows is None]
    if len(missing) == len(channels):
        return None
    if missing:
        raise ModelError(f"channel {missing[0]!r} has no data, but others do; give it some with with_data")
    observables = {label(node): node for channel in channels.values() for node in channel.observables}
    fillers = {name: _any_value(node) for name, node in observables.items()}
    frames = []
    for position, channel in enumerate(channels.values()):
        rows = channel.rows.set_axis([*map(label, channel.observables), WEIGHT], axis=1)
        others = {column: value for column, value in fillers.items() if column not in rows}
        frames.append(rows.assign(**others, **{label(category): str(category.lookupName(position))}))
    frame, nodes = pd.concat([f for f in frames if len(f)] or frames[:1]), [*observables.values(), category]
    if all(c.is_histogram and len(c.observables) == len(observables) for c in channels.values()):
        return to_datahist(frame, nodes)
    is_binned = any(c.is_histogram or _is_template(c) for c in channels.values())
    return to_dataset(frame if is_binned or (frame[WEIGHT] != 1).any() else frame.drop(columns=WEIGHT), nodes)


def _is_template(channel: Channel) -> bool:
    return is_template(channel.pdf, root().RooArgSet(node_list(channel.observables)))


def _any_value(node: RootObject) -> Any:
    return str(node.getCurrentLabel()) if node.isCategory() else node.getVal()


def with_channels(model: RootModel, names: Mapping[str, str]) -> RootModel:
    """The model with these channels alone, under their new names."""
    source = checked_copy(model)
    with quiet():
        channels = {names[name]: channel for name, channel in take_apart(source).items() if name in names}
        return joined([source], channels, constraints_of(source), model.pois, model.groups, model.notes)


def blinded(model: RootModel, names: Collection[str]) -> RootModel:
    """The model without these channels' events, in a workspace that has no other data or snapshots."""
    source = checked_copy(model)
    with quiet():
        channels = take_apart(source)
        for name in names:
            pdf, observables, rows, is_histogram = channel = channels[name]
            is_count = bool(pdf.getStringAttribute(CHANNEL_POSITION)) and not pdf.canBeExtended()
            if not (pdf.canBeExtended() or is_count):
                raise ModelError(
                    f"channel {name!r} has no yield, so without its events nothing tells how many to expect; "
                    "give its pdf a yield, or mask the channel"
                )
            if sum(other.pdf is pdf for other in channels.values()) > 1:
                raise ModelError(f"channel {name!r} has the same pdf as another; give it a pdf of its own")
            pdf.setAttribute(BLIND)
            for node in observables:
                if not node.isCategory():  # whose value may be that of the last event
                    node.setVal(0.0 if is_count else node.getBinning().binCenter(0))
            if rows is None:
                continue
            if is_count:
                rows = rows.assign(**{label(observables[0]): 0.0})
            elif is_histogram or _is_template(channel):
                rows = to_pandas(to_datahist(rows[:0], observables))[rows.columns]
            else:
                rows = rows[:0]
            channels[name] = channel._replace(rows=rows)
        return joined([source], channels, constraints_of(source), model.pois, model.groups, model.notes)


def unblind(model: RootModel) -> RootModel:
    """Mark the channels of a new model, which has just been given data, as having them."""
    for pdf in model.workspace.allPdfs():
        pdf.setAttribute(BLIND, False)
    return model
