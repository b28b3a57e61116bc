"""RooFit's own event generator, kept from hanging and from changing the user's random numbers."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from rooflow._root import label, owned, root
from rooflow._types import RootObject
from rooflow.errors import ModelError


def drawn_events(
    pdf: RootObject, observables: RootObject, count: int, conditions: RootObject = None
) -> RootObject:
    """A RooDataSet of so many events, or None if RooFit draws none. ``conditions`` has a row for each."""
    if conditions is None:
        require_reachable(pdf, observables)
    for node in owned(pdf.getComponents()):
        if isinstance(node, root().RooGenericPdf):  # the default survey underrates a narrow peak
            _register_samplers()
            survey = node.specialGeneratorConfig(True).getConfigSection("RooFoamGenerator")
            survey.setRealValue("nSample", 5000)
            survey.setRealValue("nCell1D", 100)
    try:
        given = {} if conditions is None else {"ProtoData": conditions}
        dataset = owned(pdf.generate(observables, NumEvents=count, AutoBinned=False, **given))
    except Exception:  # PyROOT turns a C++ exception into any of several types
        return None
    return dataset if dataset and dataset.numEntries() == count else None


@cache
def _register_samplers() -> None:
    """RooFit's samplers have no settings to change until one of them has been used."""
    x = root().RooRealVar("x", "", 0, 1)
    slope = root().RooPolynomial("slope", "", x, root().RooArgList(x))
    with seeded(1):
        owned(slope.generate(root().RooArgSet(x), 1))


def require_reachable(pdf: RootObject, observables: RootObject) -> None:
    """RooFit draws from a whole Gaussian until a value is in range, which may be for ever."""
    for node in owned(pdf.getComponents()):
        if isinstance(node, root().RooGaussian) and observables.find(node.getX().GetName()):
            x, mean, width = node.getX(), node.getMean().getVal(), abs(node.getSigma().getVal())
            low, high = ((end - mean) / (width or 1e-300) / math.sqrt(2) for end in (x.getMin(), x.getMax()))
            if not (math.erf(high) - math.erf(low)) / 2 > 1e-5:
                raise ModelError(
                    f"cannot generate from {label(node)!r}: with mean {mean:g} and width {width:g} it lies "
                    f"almost wholly outside the range of {label(x)!r}; change these or widen the range"
                )


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    generator = root().RooRandom.randomGenerator()
    state = type(generator)(generator)
    generator.SetSeed(seed)
    try:
        yield
    finally:
        generator.__assign__(state)
