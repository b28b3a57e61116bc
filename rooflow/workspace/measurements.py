"""Finds the auxiliary measurements in a pdf, and keeps counts and measurements from being truncated."""

from collections import Counter
from collections.abc import Iterable

from rooflow._root import label, root
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.workspace.names import Names
from rooflow.workspace.root_model import set_label


def terms(pdf: RootObject) -> list[RootObject]:
    """The factors of a pdf, through products and the states of simultaneous pdfs, each once."""
    if isinstance(pdf, root().RooProdPdf):
        parts = list(pdf.pdfList())
    elif isinstance(pdf, root().RooSimultaneous):
        parts = [server for server in pdf.servers() if isinstance(server, root().RooAbsPdf)]
    else:
        return [pdf]
    return list({term.GetName(): term for part in parts for term in terms(part)}.values())


def variables_of(node: RootObject) -> list[RootObject]:
    """The variables and categories on which a node depends."""
    found = root().RooArgSet()
    node.getParameters(root().nullptr, found, False)
    return list(found)


def declare_global_observables(
    workspace: RootObject, pdf: RootObject, observables: Iterable[RootObject], declared: Iterable[RootObject]
) -> list[RootObject]:
    """Complete the global observables of a pdf, fix them, and lift the ranges that would truncate.

    Toys vary only the global observables that are declared, and a p-value is wrong without them.
    """
    observed = {node.GetName() for node in observables}
    measured = {node.GetName(): node for node in declared}
    factors = [(term, variables_of(term)) for term in terms(pdf)]
    uses = Counter(node.GetName() for _, nodes in factors for node in nodes)
    for term, nodes in factors:
        names = {node.GetName() for node in nodes}
        is_open = names.isdisjoint(observed) and names.isdisjoint(measured)
        if is_open and not isinstance(term, root().RooUniform) and not all(n.isConstant() for n in nodes):
            measurement = _measurement(workspace, term, uses)
            measured[measurement.GetName()] = measurement
    for node in measured.values():
        node.setConstant(True)
    for term in terms(pdf):
        if isinstance(term, root().RooPoisson):
            if term.getX().GetName() in observed or term.getX().GetName() in measured:
                term.getX().removeMax()
                term.getX().setMin(0)
        elif isinstance(term, (root().RooGaussian, root().RooLognormal)):
            _lift_range(term, measured)
    for node in workspace.allPdfs():
        if isinstance(node, root().RooPoisson):
            node.setNoRounding(True)
    return list(measured.values())


def require_finite_ranges(pdf: RootObject, observables: Iterable[RootObject]) -> None:
    """Refuse an endless range, except for the pdfs that RooFit can sample on one. Others crash it."""
    roofit = root()
    direct = (roofit.RooGaussian, roofit.RooPoisson, roofit.RooLognormal, roofit.RooGamma, roofit.RooProdPdf)
    for node in observables:
        if not node.isCategory() and not (node.hasMin() and node.hasMax()):
            for client in node.clients():
                if not isinstance(client, direct) and pdf.dependsOn(client):
                    raise ModelError(
                        f"{label(client)!r} needs a finite range of {label(node)!r}; give it one"
                    )


def _sides(term: RootObject) -> list[RootObject]:
    """The arguments of a constraint that can be the measurement, if its class is one that says so."""
    if isinstance(term, root().RooGaussian):
        return [term.getX(), term.getMean()]
    return [term.getX()] if isinstance(term, (root().RooPoisson, root().RooLognormal)) else []


def _lift_range(term: RootObject, measured: dict[str, RootObject]) -> None:
    for side in _sides(term):
        if side.GetName() in measured:
            side.removeMax()
            if isinstance(term, root().RooLognormal):
                side.setMin(0)
            else:
                side.removeMin()


def _measurement(workspace: RootObject, term: RootObject, uses: Counter[str]) -> RootObject:
    """The one fixed side of a constraint, as a variable."""
    fixed = [
        side
        for side in _sides(term)
        if isinstance(side, root().RooConstVar) or (isinstance(side, root().RooRealVar) and side.isConstant())
    ]
    floating = [node for node in variables_of(term) if not node.isConstant()]
    if len(fixed) != 1 or uses[fixed[0].GetName()] > 1 or all(uses[n.GetName()] == 1 for n in floating):
        raise ModelError(
            f"pdf {label(term)!r} depends on no observable, and it is not clear which of its variables "
            f"({', '.join(map(label, variables_of(term)))}) was measured; if one is an observable, "
            "add its column to the data, and if the pdf is a constraint, declare the measured one as a "
            "global observable"
        )
    return fixed[0] if isinstance(fixed[0], root().RooRealVar) else _named(workspace, term, fixed[0])


def _named(workspace: RootObject, term: RootObject, constant: RootObject) -> RootObject:
    """Replace a constraint by one in which a variable stands for the measured number."""
    names = Names(node.GetName() for node in workspace.components())
    measurement = root().RooRealVar(names.new(f"{term.GetName()}_observed"), "", constant.getVal())
    arguments = [measurement if side.GetName() == constant.GetName() else side for side in _sides(term)]
    if isinstance(term, root().RooGaussian):
        arguments.append(term.getSigma())
    elif isinstance(term, root().RooPoisson):
        arguments.append(term.getMean())
    else:
        arguments += [term.getMedian(), term.getShapeK(), term.useStandardParametrization()]
    name = names.new(f"{term.GetName()}_measured")
    workspace.Import(type(term)(name, term.GetTitle(), *arguments), RecycleConflictNodes=True)
    replacement, marker = workspace.pdf(name), f"ORIGNAME:{term.GetName()}"
    set_label(replacement, label(term))
    replacement.setAttribute(marker)
    for client in list(term.clients()):
        client.redirectServers(root().RooArgSet(replacement), False, True)
    replacement.setAttribute(marker, False)
    return workspace.var(measurement.GetName())
