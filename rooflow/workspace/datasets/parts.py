"""A model category by category."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from rooflow._root import label, owned, root
from rooflow._types import RootObject
from rooflow.converters.data import WEIGHT, states
from rooflow.workspace.root_model import RootModel

if TYPE_CHECKING:
    import pandas as pd

Part: TypeAlias = tuple[str | None, RootObject, RootObject]


def parts_of(model: RootModel) -> list[Part]:
    """The state, pdf and observables of each category of a simultaneous pdf, or of the whole pdf."""
    pdfs: dict[str | None, RootObject] = {None: model.pdf}
    observables = root().RooArgSet(model.config.GetObservables())
    if isinstance(model.pdf, root().RooSimultaneous):
        pdfs = {state: model.pdf.getPdf(state) for state in states(model.pdf.indexCat())}
        observables.remove(model.pdf.indexCat())
    return [(state, pdf, owned(pdf.getObservables(observables))) for state, pdf in pdfs.items() if pdf]


def is_template(pdf: RootObject, observables: RootObject) -> bool:
    """Whether a pdf is constant within bins. RooFit says so of a flat one too."""
    histograms = (root().RooHistFunc, root().RooHistPdf, root().ParamHistFunc)
    has_histogram = any(isinstance(node, histograms) for node in owned(pdf.getComponents()))
    return has_histogram and pdf.isBinnedDistribution(observables)


def completed_rows(model: RootModel, frame: "pd.DataFrame", state: str | None) -> "pd.DataFrame":
    """A category's rows, with its state and a value for the observables of the other categories."""
    import pandas as pd

    columns = {}
    for node in model.config.GetObservables():
        if label(node) in frame:
            columns[label(node)] = frame[label(node)]
        elif node.isCategory():
            is_index = state is not None and node.GetName() == model.pdf.indexCat().GetName()
            shown = state if is_index else str(node.getCurrentLabel())
            columns[label(node)] = pd.Categorical([shown], list(states(node))).repeat(len(frame))
        else:
            columns[label(node)] = np.full(len(frame), node.getVal())
    return pd.DataFrame(columns | {WEIGHT: frame[WEIGHT]} if WEIGHT in frame else columns)
