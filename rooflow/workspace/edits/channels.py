"""Takes a workspace apart into channels and constraints, and joins them to a new one."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from rooflow._matching import Groups
from rooflow._root import LABEL_ATTRIBUTE, label, node_list, quiet, root
from rooflow._types import RootObject
from rooflow._variables import bin_edges, set_bin_edges, variables_of
from rooflow.converters import to_datahist, to_dataset, to_pandas
from rooflow.converters.data import WEIGHT
from rooflow.errors import ModelError
from rooflow.workspace.attributes import BLIND, CHANNEL_POSITION
from rooflow.workspace.edits.new_workspace import in_new_workspace
from rooflow.workspace.edits.parameters import node_names
from rooflow.workspace.fit_ranges import forget_window
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.names import Names
from rooflow.workspace.root_model import RootModel
from rooflow.workspace.rows import Rows, stacked_rows
from rooflow.workspace.structure import ChannelPdf, Structure


class Piece(NamedTuple):
    """A channel with its data. ``rows`` has a column for each observable, then weights."""

    channel: ChannelPdf
    rows: Any
    is_histogram: bool


def take_apart(model: RootModel) -> dict[str, Piece]:
    """The channels of a scratch copy, whose variables take the bins and measurements of its data."""
    channels, data = model.structure.channels, model.data
    if data is None:
        return {name: Piece(channel, None, False) for name, channel in channels.items()}
    model.take_measured_values()
    rows = Rows(data, model.structure.category)
    if rows.variances is not None:
        raise ModelError("the data are a weighted histogram, whose errors would be lost; give the events")
    for node in model.structure.observables:
        if rows.is_histogram and not node.isCategory():
            set_bin_edges(node, bin_edges(data.get()[node.GetName()]))
    return {name: Piece(c, rows.frame(c), rows.is_histogram) for name, c in channels.items()}


def joined(
    sources: Sequence[RootModel],
    pieces: Mapping[str, Piece],
    constraints: Sequence[RootObject],
    pois: Sequence[str],
    groups: Groups,
    notes: Sequence[str],
) -> RootModel:
    """A simultaneous model. Constraints on parameters that none of its channels has are left out."""
    names = Names(name for source in sources for name in node_names(source))
    index = sources[0].structure.category if len(sources) == 1 else None
    category = root().RooCategory(names.new("channel") if index is None else index.GetName(), "channel")
    category.setStringAttribute(LABEL_ATTRIBUTE, category.GetName() if index is None else label(index))
    reads = {pdf.GetName(): _leaves(pdf) for pdf in constraints}
    products, safe = {}, Names().new_for_all(pieces)
    for position, (name, (channel, _, _)) in enumerate(pieces.items()):
        state = (
            name.strip("{}").replace(";", "_") if name.startswith("{") else name
        )  # as nested pdfs name them
        if channel.position is not None:  # whose name is its label
            state = safe[name]
            channel.pdf.setStringAttribute(CHANNEL_POSITION, str(position))
            channel.pdf.setStringAttribute(LABEL_ATTRIBUTE, name)
        if category.defineType(state, position):
            raise ModelError(f"RooFit cannot name a category {name!r}; choose a name without semicolons")
        own = Structure(channel.pdf, channel.observables).factors
        wanted = _reached(_leaves(channel.pdf), reads) - {term.GetName() for term in own}
        factors = [
            *{pdf.GetName(): pdf for pdf in constraints if pdf.GetName() in wanted}.values(),
            channel.pdf,
        ]
        products[state] = root().RooProdPdf(names.new(f"model_{name}"), name, node_list(factors))
    pdf = root().RooSimultaneous(names.new("simultaneous"), "", category)
    for state, product in products.items():
        pdf.addPdf(product, state)
    model = in_new_workspace(sources, pdf, _data(pieces, category), pois, groups, notes)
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


def _data(pieces: Mapping[str, Piece], category: RootObject) -> RootObject:
    missing = [name for name, piece in pieces.items() if piece.rows is None]
    if len(missing) == len(pieces):
        return None
    if missing:
        raise ModelError(f"channel {missing[0]!r} has no data, but others do; give it some with with_data")
    observables = {label(node): node for piece in pieces.values() for node in piece.channel.observables}
    frames = {
        str(category.lookupName(position)): rows.set_axis([*map(label, channel.observables), WEIGHT], axis=1)
        for position, (channel, rows, _) in enumerate(pieces.values())
    }
    nodes = [*observables.values(), category]
    frame = stacked_rows(frames, nodes, category, in_order=True)  # which sWeights go by
    if all(p.is_histogram and len(p.channel.observables) == len(observables) for p in pieces.values()):
        return to_datahist(frame, nodes)
    is_binned = any(piece.is_histogram or piece.channel.is_template for piece in pieces.values())
    return to_dataset(frame if is_binned or (frame[WEIGHT] != 1).any() else frame.drop(columns=WEIGHT), nodes)


def with_channels(model: RootModel, names: Mapping[str, str]) -> RootModel:
    """The model with these channels alone, under their new names."""
    source = checked_copy(model)
    with quiet():
        return _rejoined(source, {names[n]: piece for n, piece in take_apart(source).items() if n in names})


def selected(model: RootModel, names: Collection[str]) -> RootModel:
    """The model with these channels alone."""
    return with_channels(model, {name: name for name in names})


def _rejoined(source: RootModel, pieces: Mapping[str, Piece]) -> RootModel:
    constraints = source.structure.outer_constraints
    return joined([source], pieces, constraints, source.pois, source.groups, source.notes)


def blinded(model: RootModel, names: Collection[str]) -> RootModel:
    """The model without these channels' events, in a workspace that has no other data or snapshots."""
    source = checked_copy(model)
    with quiet():
        pieces = take_apart(source)
        for name in names:
            channel, rows, is_histogram = pieces[name]
            pdf, observables = channel.pdf, channel.observables
            is_count = channel.position is not None and not pdf.canBeExtended()
            if not (pdf.canBeExtended() or is_count):
                raise ModelError(
                    f"channel {name!r} has no yield, so without its events nothing tells how many to expect; "
                    "give its pdf a yield, or mask the channel"
                )
            if sum(other.channel.pdf is pdf for other in pieces.values()) > 1:
                raise ModelError(f"channel {name!r} has the same pdf as another; give it a pdf of its own")
            pdf.setAttribute(BLIND)
            for node in observables:
                if not node.isCategory():  # whose value may be that of the last event
                    node.setVal(0.0 if is_count else node.getBinning().binCenter(0))
            if rows is None:
                continue
            if is_count:
                rows = rows.assign(**{label(observables[0]): 0.0})
            elif is_histogram or channel.is_template:
                rows = to_pandas(to_datahist(rows[:0], observables))[rows.columns]
            else:
                rows = rows[:0]
            pieces[name] = Piece(channel, rows, is_histogram)
        if all(channel.pdf.getAttribute(BLIND) for channel, _, _ in pieces.values()):
            for node in source.structure.observables:
                forget_window(node)
        return _rejoined(source, pieces)
