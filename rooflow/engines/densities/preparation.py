"""What the pdfs of a copied workspace need before they are evaluated."""

import ctypes
from math import inf

from rooflow._root import as_set, data_member, owned, root
from rooflow._types import RootObject
from rooflow._variables import is_interval
from rooflow.workspace.attributes import OPEN_END
from rooflow.workspace.hiding import shift_hidden
from rooflow.workspace.integrators import normalise_accurately
from rooflow.workspace.macros import checked_copy
from rooflow.workspace.measurements import complete_measurements
from rooflow.workspace.root_model import RootModel

_FAR = 10  # widths of its range between a variable and zero, from which a falling exponential can underflow
_GAUSSIAN_REACH = 6  # widths, beyond which lies 1e-9 of it
_HALVINGS = 8  # of a segment's step; at a kink, Romberg's rule would go on to a million points
_USUAL_ORDER = {"RooPolynomial": 1, "RooPolyVar": 0}
# These see an exponential only normalised, so a factor on it changes nothing.
_NORMALISING = ("RooAddPdf", "RooExtendPdf", "RooProdPdf", "RooSimultaneous", "RooMultiPdf", "RooEffProd")


def prepared_copy(source: RootModel) -> tuple[RootModel, list[RootObject]]:
    """A copy whose constraints all have their measurements and whose pdfs are ready; and its RooMultiPdfs."""
    model = checked_copy(source)
    complete_measurements(model.workspace, model.structure, model.pois)
    model.take_measured_values()
    shift_hidden(model)
    model.config.SetGlobalObservables(as_set(model.structure.global_observables.values()))
    return model, _prepare_pdfs(model)


def _prepare_pdfs(model: RootModel) -> list[RootObject]:
    """Lift what would truncate or underflow. Returns the RooMultiPdfs of the model."""
    observed, choices = {node.GetName() for node in model.structure.observables}, []
    axes = as_set(model.structure.observables)
    for node in list(model.workspace.components()):
        if (usual := _USUAL_ORDER.get(node.ClassName())) is not None and node.lowestOrder() > usual:
            _pad_with_zeros(model.workspace, node, usual)
    for pdf in model.workspace.allPdfs():
        if pdf.normRange():  # as a fit in a range can leave it
            pdf.setNormRange(root().nullptr)
        match pdf.ClassName():
            case "RooPoisson" if pdf.getX().GetName() in observed:  # within a sum too
                shapes = [node for node in pdf.getX().clients() if isinstance(node, root().RooAbsPdf)]
                if all(node.ClassName() == "RooPoisson" or not model.pdf.dependsOn(node) for node in shapes):
                    pdf.getX().setRange(0, inf)
            case "RooExponential" if pdf.variable().GetName() in observed:
                _recentre(model.workspace, pdf)
            case "RooMultiVarGaussian" if _is_cut_off(pdf, observed):  # which its closed integral ignores
                pdf.forceNumInt()
            case "RooBernstein":  # whose batch evaluator divides by zero at the end of the range
                for x in owned(pdf.getObservables(axes)):
                    x.setAttribute(OPEN_END)
            case "RooMultiPdf" if model.pdf.dependsOn(pdf):
                choices.append(pdf)
            case name if name not in _NORMALISING and _has_stock_quadrature(pdf, axes):
                _normalise_steadily(pdf)
    return choices


def _is_cut_off(pdf: RootObject, observed: set[str]) -> bool:
    """Whether the range of an observable can end within the reach of a multivariate Gaussian."""
    for place, pair in enumerate(zip(pdf.xVec(), pdf.muVec(), strict=True)):
        reach = _GAUSSIAN_REACH * pdf.covarianceMatrix()[place][place] ** 0.5
        for x, mean in (pair, pair[::-1]):
            if x.GetName() in observed:
                moves = mean.isFundamental() and not mean.isConstant()
                centres = (mean.getMin(), mean.getMax()) if moves else (mean.getVal(),)
                if min(centres) - reach < x.getMin() or x.getMax() < max(centres) + reach:
                    return True
    return False


def _has_stock_quadrature(pdf: RootObject, observables: RootObject) -> bool:
    """Whether Romberg's rule normalises it. That stops early here and there, and a fit falls into the pit."""
    if pdf.specialIntegratorConfig() or pdf.selfNormalized():
        return False
    own = owned(pdf.getObservables(observables))
    if len(own) != 1 or not is_interval(own.first()) or pdf.isBinnedDistribution(own):
        return False
    return len(owned(pdf.createIntegral(own)).numIntRealVars()) > 0


def _normalise_steadily(pdf: RootObject) -> None:
    """Across the kinks of a histogram, any rule that chooses its own step makes the NLL jump."""
    normalise_accurately(pdf)
    has_kinks = any(node.ClassName() in ("RooHistPdf", "RooHistFunc") for node in owned(pdf.getComponents()))
    rule = pdf.specialIntegratorConfig().getConfigSection("RooIntegrator1D")
    rule.setRealValue("fixSteps" if has_kinks else "maxSteps", _HALVINGS)


def _pad_with_zeros(workspace: RootObject, polynomial: RootObject, usual: int) -> None:
    """RooFit's batch evaluator, and so fitTo, gets a polynomial wrong that starts at a higher order."""
    coefficients, own = polynomial.coefList(), list(polynomial.coefList())
    if not workspace.arg("rooflow_zero"):
        workspace.Import(root().RooConstVar("rooflow_zero", "", 0.0))
    coefficients.removeAll()
    for node in [workspace.arg("rooflow_zero")] * (polynomial.lowestOrder() - usual) + own:
        coefficients.add(node)
    data_member(polynomial, "_lowestOrder", ctypes.c_int).value = usual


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
