"""A model as HS3 JSON. ROOT writes the pdfs and the data; the likelihood and the analysis are added here.

Templates are written as the functions that they are made of, not as a ``histfactory_dist``, which ROOT
reads back with other constraints, other ranges, and samples that are clipped at zero.
"""

import json
import os
import signal
import warnings
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import Any

from rooflow._root import LABEL_ATTRIBUTE, label, quiet, root
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.workspace.edits.channels import with_channels
from rooflow.workspace.macros import macro_source
from rooflow.workspace.names import Names, safe_name
from rooflow.workspace.root_model import OBSERVED_DATA, RootModel

_ANALYSIS = "analysis"
_INTERPOLATED = ("vars", "low", "high", "interpolationCodes")


def hs3_document(model: RootModel, channels: tuple[str, ...]) -> dict[str, Any]:
    """The parsed JSON of a model."""
    if macro_source(model.workspace) is not None:
        raise ModelError("it calls C++ macros")
    if model.data is None:
        raise ModelError("it has no data, and HS3 names the POI only beside data (see with_data)")
    with quiet():
        return _in_own_process(lambda: _document(model, channels))


def _in_own_process(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """ROOT's writer crashes on some models, and its HistFactory part cannot be switched on again."""
    with TemporaryFile("w+", encoding="utf-8") as answer:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # the child needs no other thread
            child = os.fork()
        if not child:
            try:
                for crash in (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGINT):
                    signal.signal(crash, signal.SIG_DFL)
                try:
                    result: Any = work()
                except Exception as error:  # PyROOT turns a C++ exception into any of several types
                    result = " ".join(str(error).rpartition("_error:")[2].split())[:400]
                json.dump(result, answer)
                answer.flush()
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(child, 0)[1]:
            raise ModelError("ROOT's HS3 writer crashes on it")
        answer.seek(0)
        if isinstance(result := json.load(answer), str):
            raise ModelError(result)
        return result


def _document(model: RootModel, channels: tuple[str, ...]) -> dict[str, Any]:
    roofit = root()
    if isinstance(model.pdf, roofit.RooProdPdf) and any(
        isinstance(factor, roofit.RooSimultaneous) for factor in model.pdf.pdfList()
    ):
        model = with_channels(model, {name: name for name in channels})  # which must be the outermost pdf
    config, workspace = model.config, roofit.RooWorkspace("w")
    external = list(config.GetExternalConstraints() or ())
    _name_plainly(model.workspace)
    for pdf in (model.pdf, *external):
        workspace.Import(pdf, RecycleConflictNodes=True)
    workspace.Import(model.data, Rename=OBSERVED_DATA)
    tool = roofit.RooJSONFactoryWSTool(workspace)
    roofit.RooFit.JSONIO.removeExporters("HistFactory")
    document = json.loads(str(tool.exportJSONtoString()))
    items = [item for key in ("distributions", "functions") for item in document.get(key) or ()]
    written = {item["name"] for item in items if item.get("type")}
    for node in workspace.components():
        is_implied = node.isFundamental() or isinstance(node, roofit.RooConstVar | roofit.RooSimultaneous)
        if node.GetName() not in written and not is_implied:
            raise ModelError(f"{label(node)!r} is a {node.ClassName()}, for which HS3 has no type")
    if functions := document.get("functions"):
        names = Names(node.GetName() for node in workspace.components())
        document["functions"] = [each for item in functions for each in _spelt_out(item, written, names)]
    _add_analysis(document, model, external)
    return document


def _name_plainly(workspace: RootObject) -> None:
    """HS3 takes identifiers only, and writes a constant that is named as a number with six digits."""
    nodes = list(workspace.components())
    names = Names(node.GetName() for node in nodes)
    for node in nodes:
        name = node.GetName()
        if (
            isinstance(node, root().RooConstVar)
            and name == f"{node.getVal():g}"
            and float(name) == node.getVal()
        ):
            continue
        if name != safe_name(name) and not any(data.get().find(name) for data in workspace.allData()):
            node.setStringAttribute(LABEL_ATTRIBUTE, label(node))
            node.SetName(names.new(name))


def _spelt_out(item: dict[str, Any], functions: set[str], names: Names) -> list[dict[str, Any]]:
    """An interpolation in functions, as asymmetric lnN has, as formulas: ROOT reads one in variables only."""
    if item["type"] != "interpolation" or functions.isdisjoint(item["vars"]) or item.get("positiveDefinite"):
        return [item]
    terms = []
    for x, low, high, code in zip(*map(item.__getitem__, _INTERPOLATED), strict=True):
        size = (
            f"(abs({x})<1?{x}*{x}*(15-10*pow({x},2)+3*pow({x},4))/8:abs({x}))" if code == 4 else f"abs({x})"
        )
        expression = f"{x}*(({high})-({low}))/2+{size}*(({high})+({low})-2*({item['nom']}))/2"
        terms.append(
            {"name": names.new(f"{item['name']}_{x}"), "type": "generic_function", "expression": expression}
        )
    summands = [item["nom"], *(term["name"] for term in terms)]
    return [*terms, {"name": item["name"], "type": "sum", "summands": summands}]


def _add_analysis(document: dict[str, Any], model: RootModel, external: list[RootObject]) -> None:
    internal = document.get("misc", {}).get("ROOT_internal", {})
    likelihood = {"name": _ANALYSIS, "distributions": [model.pdf.GetName()], "data": [OBSERVED_DATA]}
    if parts := internal.get("combined_distributions", {}).get(model.pdf.GetName()):
        likelihood["distributions"] = parts["distributions"]
        likelihood["data"] = [f"{OBSERVED_DATA}_{state}" for state in parts["labels"]]
    if external:
        likelihood["aux_distributions"] = [pdf.GetName() for pdf in external]
    roles = {
        "parameters_of_interest": model.config.GetParametersOfInterest(),
        "nuisance_parameters": model.config.GetNuisanceParameters(),
        "global_observables": model.config.GetGlobalObservables(),
    }
    domains = [
        {"name": f"{_ANALYSIS}_{role}", "type": "product_domain", "axes": [_axis(node) for node in nodes]}
        for role, nodes in roles.items()
        if nodes
    ]
    analysis = {
        "name": _ANALYSIS,
        "likelihood": _ANALYSIS,
        "parameters_of_interest": [node.GetName() for node in roles["parameters_of_interest"] or ()],
        "domains": [domain["name"] for domain in domains],
    }
    document |= {
        "likelihoods": [likelihood],
        "analyses": [analysis],
        "domains": [*(document.get("domains") or ()), *domains],
    }


def _axis(variable: RootObject) -> dict[str, Any]:
    axis = {"name": variable.GetName()}
    if variable.hasMin():
        axis["min"] = variable.getMin()
    if variable.hasMax():
        axis["max"] = variable.getMax()
    return axis
