"""What the pdfs of a copied workspace need before they are evaluated."""

from math import inf

from rooflow._root import root
from rooflow._types import RootObject
from rooflow.workspace.root_model import RootModel

_FAR = 10  # widths of its range between a variable and zero, from which a falling exponential can underflow
# These see an exponential only normalised, so a factor on it changes nothing.
_NORMALISING = ("RooAddPdf", "RooExtendPdf", "RooProdPdf", "RooSimultaneous", "RooMultiPdf", "RooEffProd")


def prepare_pdfs(model: RootModel) -> list[RootObject]:
    """Lift what would truncate or underflow. Returns the RooMultiPdfs of the model."""
    observed, choices = {node.GetName() for node in model.structure.observables}, []
    for pdf in model.workspace.allPdfs():
        if pdf.normRange():  # as a fit in a range can leave it
            pdf.setNormRange(root().nullptr)
        match pdf.ClassName():
            case "RooPoisson" if pdf.getX().GetName() in observed:  # within a sum too
                pdf.getX().setRange(0, inf)
            case "RooExponential" if pdf.variable().GetName() in observed:
                _recentre(model.workspace, pdf)
            case "RooMultiPdf" if model.pdf.dependsOn(pdf):
                choices.append(pdf)
    return choices


def _recentre(workspace: RootObject, pdf: RootObject) -> None:
    """Measure the variable of an exponential from the middle of its range, if that is far from zero."""
    x, roofit = pdf.variable(), root()
    low, high = x.getMin(), x.getMax()
    if not abs(low + high) / 2 > _FAR * (high - low) or x.getBinning().isParameterized():
        return
    if all(client.ClassName() in _NORMALISING for client in pdf.clients()):
        name = f"rooflow_centred_{pdf.GetName()}"
        one, offset = (
            roofit.RooConstVar(f"{name}_{i}", "", v) for i, v in enumerate((1.0, -(low + high) / 2))
        )
        workspace.Import(roofit.RooLinearVar(name, "", x, one, offset), RecycleConflictNodes=True)
        centred = workspace.function(name)
        centred.setAttribute(f"ORIGNAME:{x.GetName()}")
        pdf.redirectServers(roofit.RooArgSet(centred), False, True)
