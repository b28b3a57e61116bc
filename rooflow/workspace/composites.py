"""The terms of a sum of pdfs, and the factors of a product."""

from collections.abc import Iterator, Sequence

from rooflow._root import root
from rooflow._types import RootObject


def without_yield(pdf: RootObject) -> RootObject:
    """The shape within a RooExtendPdf, or else the pdf itself."""
    if not isinstance(pdf, root().RooExtendPdf):
        return pdf
    return without_yield(next(server for server in pdf.servers() if isinstance(server, root().RooAbsPdf)))


class Sum:
    """A RooAddPdf, whose terms have yields or fractions. ``observables`` is a set that outlives it."""

    def __init__(self, pdf: RootObject, observables: RootObject) -> None:
        self.terms: Sequence[RootObject] = list(pdf.pdfList())
        self.factors: Sequence[RootObject] = list(pdf.coefList())
        self._observables = observables

    def shares(self) -> list[float]:
        """Of each term in the whole."""
        sizes = [node.getVal() for node in self.factors] or [
            t.expectedEvents(self._observables) for t in self.terms
        ]
        if len(sizes) < len(self.terms):
            sizes.append(1 - sum(sizes))
        total = sum(sizes) or 1.0
        return [size / total for size in sizes]


def is_plain_sum(pdf: RootObject, observables: Sequence[RootObject]) -> bool:
    """Whether its coefficients are the terms' shares of the whole range."""
    if pdf.ClassName() != "RooAddPdf" or pdf.getCoefRange():
        return False
    return (
        {node.GetName() for node in pdf.getCoefNormalization()}
        in (set(), {node.GetName() for node in observables})
        and all(term.dependsOn(node) for term in pdf.pdfList() for node in observables)
        and not any(factor.dependsOn(node) for factor in pdf.coefList() for node in observables)
    )


def independent_factors(
    pdf: RootObject, observables: Sequence[RootObject]
) -> list[tuple[RootObject, list[RootObject]]]:
    """Each with its observables, if the pdf is a product in which no two share one."""
    if pdf.ClassName() != "RooProdPdf":
        return []
    parts = [(factor, [node for node in observables if factor.dependsOn(node)]) for factor in pdf.pdfList()]
    return parts if sum(len(own) for _, own in parts) == len(observables) else []


def summed_shapes(pdf: RootObject, x: RootObject, *, is_summed: bool = False) -> Iterator[RootObject]:
    """The pdfs of an observable within the terms of sums."""
    pdf = without_yield(pdf)
    if (is_sum := isinstance(pdf, root().RooAddPdf)) or isinstance(pdf, root().RooProdPdf):
        for part in pdf.pdfList():
            yield from summed_shapes(part, x, is_summed=is_summed or is_sum)
    elif is_summed and pdf.dependsOn(x):
        yield pdf
