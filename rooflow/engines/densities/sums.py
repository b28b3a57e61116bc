"""The terms of a sum of pdfs."""

from collections.abc import Sequence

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
