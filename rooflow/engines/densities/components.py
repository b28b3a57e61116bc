"""The terms of a channel's sums, and the share of each in its events."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from rooflow._root import label, root
from rooflow._types import RootObject
from rooflow.engines.densities.channels import Channel
from rooflow.workspace.composites import Sum, without_yield


class Component(NamedTuple):
    """A pdf within a channel's. It is a ``leaf`` unless others in its list are its parts."""

    pdf: RootObject
    share: Callable[[], float] = lambda: 1.0
    leaf: bool = True


def distinct_labels(nodes: list[RootObject]) -> tuple[str, ...]:
    names = [label(node) for node in nodes]
    return tuple(name if names.count(name) == 1 else f"{name} ({i + 1})" for i, name in enumerate(names))


def terms_of(whole: Component, channel: Channel) -> list[Component]:
    """Those of a sum, if each describes all the observables."""
    shape = without_yield(whole.pdf)
    if not isinstance(shape, root().RooAddPdf):
        return []
    total = Sum(shape, channel.normalisation)
    if not all(term.dependsOn(node) for term in total.terms for node in channel.described):
        return []

    def share(place: int) -> float:
        return whole.share() * total.shares()[place]

    return [Component(term, partial(share, place)) for place, term in enumerate(total.terms)]


def _chosen(whole: Component) -> list[Component]:
    """The present function of a RooMultiPdf."""
    shape = without_yield(whole.pdf)
    return [Component(shape.getCurrentPdf(), whole.share)] if shape.ClassName() == "RooMultiPdf" else []


def outermost(channel: Channel) -> list[Component]:
    """The terms of the channel's sum, which may be the function that a RooMultiPdf has chosen."""
    whole = Component(channel.pdf)
    return terms_of((_chosen(whole) or [whole])[0], channel)


def nested(channel: Channel) -> list[Component]:
    """Terms and chosen functions at any depth. One that several sums share is listed for each."""

    def within(whole: Component) -> Iterator[Component]:
        for part in _chosen(whole) or terms_of(whole, channel):
            inner = list(within(part))
            yield part._replace(leaf=not inner)
            yield from inner

    return list(within(Component(channel.pdf)))
