"""Any model as HS3 JSON. ROOT writes the pdfs and the data; the likelihood and the analysis are added here.

Templates that the standard cannot say are written as the functions of ROOT that they are made of.
"""

import json
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rooflow._root import LABEL_ATTRIBUTE, label, quiet, root
from rooflow._threads import ignoring
from rooflow._types import RootObject
from rooflow.errors import ModelError
from rooflow.formats._json_fields import write_json
from rooflow.formats.hs3.portable import make_portable
from rooflow.formats.hs3.template_writer import (
    ANALYSIS,
    analysis_sections,
    axis_of,
    has_standard_form,
    templates_document,
)
from rooflow.model import Model
from rooflow.workspace.edits import selected
from rooflow.workspace.fit_ranges import RANGE_NAME
from rooflow.workspace.macros import macro_source
from rooflow.workspace.names import Names, safe_name
from rooflow.workspace.root_model import OBSERVED_DATA, RootModel

_INTERPOLATED = ("vars", "low", "high", "interpolationCodes")


def write_hs3(model: Model, path: Path) -> None:
    write_json(_parsed_json(model), path)


def _parsed_json(source: Model) -> dict[str, Any]:
    """The parsed JSON of a model."""
    if (spec := source.spec) and has_standard_form(spec):
        return templates_document(spec)
    model = source.root_model
    if macro_source(model.workspace) is not None:
        raise ModelError("it calls C++ macros")
    if model.data is None:
        raise ModelError("it has no data, and HS3 names the POI only beside data (see with_data)")
    with quiet():
        return _in_own_process(lambda: _document(model))


def _in_own_process(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """ROOT's writer crashes on some models, and its HistFactory part cannot be switched on again."""
    reading, writing = os.pipe()
    with ignoring(DeprecationWarning):  # the child needs no other thread
        child = os.fork()
    if not child:
        try:
            for crash in (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGINT):
                signal.signal(crash, signal.SIG_DFL)
            os.close(reading)
            try:
                result: Any = work()
            except Exception as error:  # PyROOT turns a C++ exception into any of several types
                result = " ".join(str(error).rpartition("_error:")[2].split())[:400]
            with os.fdopen(writing, "w", encoding="utf-8") as answer:
                json.dump(result, answer)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, encoding="utf-8") as answer:
        text = answer.read()
    if os.waitpid(child, 0)[1]:
        raise ModelError("ROOT's HS3 writer crashes on it")
    if isinstance(result := json.loads(text), str):
        raise ModelError(result)
    return result


def _document(model: RootModel) -> dict[str, Any]:
    roofit = root()
    if model.structure.category is not None and not isinstance(model.pdf, roofit.RooSimultaneous):
        model = selected(model, model.channel_names)  # which must be the outermost pdf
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
    names = Names(node.GetName() for node in workspace.components())
    if functions := document.get("functions"):
        document["functions"] = [each for item in functions for each in _spelt_out(item, written, names)]
    make_portable(document, workspace, names)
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
    pdfs, data = [model.pdf.GetName()], [OBSERVED_DATA]
    if parts := internal.get("combined_distributions", {}).get(model.pdf.GetName()):
        pdfs, data = parts["distributions"], [f"{OBSERVED_DATA}_{state}" for state in parts["labels"]]
    roles = {
        "parameters_of_interest": model.config.GetParametersOfInterest(),
        "nuisance_parameters": model.config.GetNuisanceParameters(),
        "global_observables": model.config.GetGlobalObservables(),
    }
    ranges = {f"{ANALYSIS}_{role}": list(map(axis_of, nodes or ())) for role, nodes in roles.items()}
    pois = [node.GetName() for node in roles["parameters_of_interest"] or ()]
    sections = analysis_sections(pdfs, data, [pdf.GetName() for pdf in external], pois, ranges)
    # A fit range is an attribute of its observable. The named range may be the leftover of a fit.
    domains = [domain for domain in document.get("domains") or () if domain["name"] != RANGE_NAME]
    document |= sections | {"domains": [*domains, *sections["domains"]]}
