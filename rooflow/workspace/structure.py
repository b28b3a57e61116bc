"""What a workspace's likelihood is made of. Nothing else walks its products and simultaneous pdfs."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from rooflow._root import as_set, label, owned, root
from rooflow._types import RootObject
from rooflow._variables import range_variables, states, variables_of
from rooflow.spec import Constraint
from rooflow.workspace.attributes import BLIND, CHANNEL_POSITION
from rooflow.workspace.constraint_forms import form_of


@dataclass(frozen=True, eq=False)
class ChannelPdf:
    """A pdf of data without the constraints around it, and its state if the model is simultaneous."""

    state: str | None
    pdf: RootObject
    observables: list[RootObject]

    @property
    def position(self) -> int | None:
        """The channel's place in the spec from which it was built, if it was."""
        text = self.pdf.getStringAttribute(CHANNEL_POSITION)
        return int(text) if text else None

    @property
    def name(self) -> str:
        if self.position is not None:
            return label(self.pdf)
        is_histfactory = isinstance(self.pdf, root().RooRealSumPdf)
        return self.state or label(self.pdf).removesuffix("_model" if is_histfactory else "")

    @property
    def is_blind(self) -> bool:
        return bool(self.pdf.getAttribute(BLIND))

    @property
    def is_template(self) -> bool:
        """Whether the pdf is constant within bins. RooFit says so of a flat one too."""
        histograms = (root().RooHistFunc, root().RooHistPdf, root().ParamHistFunc)
        has_histogram = any(isinstance(node, histograms) for node in owned(self.pdf.getComponents()))
        return has_histogram and self.pdf.isBinnedDistribution(as_set(self.observables))


def conditional_observables(channel: ChannelPdf, declared: Collection[str]) -> list[RootObject]:
    """Those that a channel does not describe: the ``declared`` ones, and those that bound another."""
    given = {*declared, *(node.GetName() for each in channel.observables for node in range_variables(each))}
    return [node for node in channel.observables if node.GetName() in given]


class Structure:
    """The channels and constraints of a pdf. It is outdated by any change to the pdf's graph."""

    def __init__(
        self,
        pdf: RootObject,
        observables: Iterable[RootObject],
        global_observables: Iterable[RootObject] = (),
        external: Iterable[RootObject] = (),
    ) -> None:
        self.pdf, self.observables, self.external = pdf, list(observables), list(external)
        self.global_observables = {node.GetName(): node for node in global_observables}
        self._observed = as_set(self.observables)
        self._describes_data: dict[str, bool] = {}
        self._parts: dict[str, list[RootObject]] = {}
        self.joints: list[RootObject] = []
        """The products and simultaneous pdfs that join the `factors`."""
        self.factors = list({factor.GetName(): factor for factor in self._walk(pdf)}.values())
        """The factors of the likelihood, each once."""
        self._external_factors = [
            factor for whole in self.external for factor in self._walk(whole, is_own=False)
        ]
        top = self._unconstrained(pdf)
        self.category = top.indexCat() if isinstance(top, root().RooSimultaneous) else None
        """The category that tells the channels apart, or None."""
        pdfs: dict[str | None, RootObject] = {None: top}
        if self.category is not None:
            indices = states(self.category)
            pdfs = {state: top.getPdf(state) for state in sorted(indices, key=indices.__getitem__)}
        self.by_state = [
            self._channel(state, self._unconstrained(part))
            for state, part in pdfs.items()
            if part and self.describes_data(part)
        ]
        """The pdf of each state in the order of their indices, or the whole pdf."""

    def _walk(self, pdf: RootObject, *, is_own: bool = True) -> Iterator[RootObject]:
        if isinstance(pdf, root().RooProdPdf):
            parts = self._parts[pdf.GetName()] = list(pdf.pdfList())
        elif isinstance(pdf, root().RooSimultaneous):
            parts = [server for server in pdf.servers() if isinstance(server, root().RooAbsPdf)]
        else:
            yield pdf
            return
        if is_own:
            self.joints.append(pdf)
        for part in parts:
            yield from self._walk(part, is_own=is_own)

    def describes_data(self, pdf: RootObject) -> bool:
        """Whether a pdf is more than a constraint."""
        if (name := pdf.GetName()) not in self._describes_data:
            self._describes_data[name] = pdf.canBeExtended() or pdf.dependsOn(self._observed)
        return self._describes_data[name]

    def _data_parts(self, pdf: RootObject) -> list[RootObject]:
        return list(filter(self.describes_data, self._parts.get(pdf.GetName(), ())))

    def _unconstrained(self, pdf: RootObject) -> RootObject:
        parts = self._data_parts(pdf)
        return self._unconstrained(parts[0]) if len(parts) == 1 else pdf

    def _channel(self, state: str | None, pdf: RootObject) -> ChannelPdf:
        read = owned(pdf.getObservables(self._observed))
        own = {each.GetName() for node in read for each in (node, *range_variables(node))}
        return ChannelPdf(state, pdf, [node for node in self.observables if node.GetName() in own])

    def split(self, channel: ChannelPdf) -> list[ChannelPdf]:
        """The factors of a product that describe data, or else the channel itself."""
        parts = [self._channel(channel.state, pdf) for pdf in self._data_parts(channel.pdf)]
        return [factor for part in parts for factor in self.split(part)] or [channel]

    @cached_property
    def in_order(self) -> list[ChannelPdf]:
        """The channels. They are those `by_state`, except that each count of a spec is one."""
        found = []
        for whole in self.by_state:
            factors = self.split(whole)
            found += factors if any(factor.position is not None for factor in factors) else [whole]
        is_built = all(channel.position is not None for channel in found)
        return sorted(found, key=lambda channel: channel.position or 0) if is_built else found

    @cached_property
    def channels(self) -> dict[str, ChannelPdf]:
        """By the user's names."""
        return {channel.name: channel for channel in self.in_order}

    @cached_property
    def outer_constraints(self) -> list[RootObject]:
        """The `factors` and external pdfs that describe no data."""
        pdfs = {pdf.GetName(): pdf for pdf in (*self.factors, *self._external_factors)}
        return [pdf for pdf in pdfs.values() if not self.describes_data(pdf)]

    @cached_property
    def constraints(self) -> list[RootObject]:
        """The `outer_constraints`, and those that the terms of a sum of pdfs carry."""
        inner = [
            pdf
            for total in self.factors
            if isinstance(total, root().RooAddPdf)
            for pdf in owned(
                total.getAllConstraints(self._observed, owned(total.getParameters(self._observed)), False)
            )
            if not self.describes_data(pdf)
        ]
        return list({pdf.GetName(): pdf for pdf in (*self.outer_constraints, *inner)}.values())

    @cached_property
    def constraint_on(self) -> dict[str, Constraint]:
        """By a variable's name, the constraint that a spec would have for it, where that says it all."""
        uses = Counter(node.GetName() for pdf in self.constraints for node in variables_of(pdf))
        forms = filter(None, (form_of(pdf, self.global_observables) for pdf in self.constraints))
        found = filter(None, (form.on_variable() for form in forms))
        return {name: constraint for name, constraint in found if uses[name] == 1}
