"""HS3 JSON. ROOT builds the pdfs and data; the ModelConfigs are made here, from one analysis."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from rooflow._root import root
from rooflow._types import RootObject
from rooflow.errors import ModelError, unknown
from rooflow.formats.pyhf.fields import member
from rooflow.formats.root_file import model_of
from rooflow.formats.root_readers import check_name, explained
from rooflow.model import Model
from rooflow.spec import parse_formula
from rooflow.workspace.measurements import variables_of
from rooflow.workspace.model_configs import add_model_configs
from rooflow.workspace.names import Names
from rooflow.workspace.root_model import BACKGROUND_CONFIG, OBSERVED_DATA, SIGNAL_CONFIG, lift_default_range

MAX_NESTING = 30

_LISTS = ("distributions", "functions", "data", "domains", "parameter_points", "likelihoods", "analyses")
_PROSE = ("description", "title", "label", "labels")
_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def read_hs3(document: dict[str, Any], *, config: str | None = None, data: str | None = None) -> Model:
    """The model of a parsed file. ``config`` names an analysis or, in a file without likelihoods, a pdf."""
    items = {key: _by_name(document, key) for key in _LISTS}
    misc = member(document, "misc", dict) if "misc" in document else {}
    internal = dict(member(misc, "ROOT_internal", dict)) if "ROOT_internal" in misc else {}
    for key, value in _texts([[*map(document.get, _LISTS)], internal.get("combined_distributions")]):
        if key == "expression":
            parse_formula(value, _WORD.findall(value))
        elif key not in _PROSE:
            check_name(value, f"the {key}")
    _check_references(items, internal)
    kept = {key: value for key, value in document.items() if key not in ("analyses", "likelihoods")}
    kept["misc"] = {"ROOT_internal": internal}
    if not items["likelihoods"]:
        return _without_likelihood(_imported(kept), items, config, data)
    if data is not None:
        raise ModelError("each of its analyses names its own data; choose one with config= instead of data=")
    analysis, likelihood = _analysis(items, config)
    pdf_name, kept["data"] = _joined(likelihood, items, internal)
    workspace = _imported(kept)
    observables = [node.GetName() for node in _found(workspace.data, "data set", OBSERVED_DATA).get()]
    domains = [items["domains"].get(name, {}) for name in _names(analysis, "domains")]
    measured = [
        member(axis, "name", str)
        for domain in domains
        if domain.get("name", "").endswith("global_observables")
        for axis in domain.get("axes") or ()
    ]
    pois = _names(analysis, "parameters_of_interest")
    _configure(workspace, _found(workspace.pdf, "distribution", pdf_name), observables, measured, pois)
    if auxiliary := [
        _found(workspace.pdf, "distribution", n) for n in _names(likelihood, "aux_distributions")
    ]:
        for name in (SIGNAL_CONFIG, BACKGROUND_CONFIG):
            workspace.obj(name).SetExternalConstraints(root().RooArgSet(auxiliary))
    return model_of(workspace)


def _by_name(document: dict[str, Any], key: str) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for item in member(document, key, list) if document.get(key) is not None else ():
        if named.setdefault(member(item, "name", str), item) is not item:
            raise ModelError(f"{item['name']!r} is listed twice under {key!r}; rename or remove one")
    return named


def _names(item: dict[str, Any], key: str) -> list[str]:
    names = member(item, key, list) if item.get(key) is not None else []
    if not all(isinstance(name, str) for name in names):
        raise ModelError(f"{key!r} is {str(names)[:80]}; give a list of names")
    return names


def _texts(value: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Every text in a document, with the key that it stands under."""
    if depth > MAX_NESTING:
        raise ModelError(f"it is nested more than {MAX_NESTING} deep; is it the right file?")
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield "key", name
            yield from _texts(inner, name, depth + 1)
    elif isinstance(value, list):
        for inner in value:
            if not isinstance(inner, int | float):
                yield from _texts(inner, key, depth + 1)


def _check_references(items: dict[str, Any], internal: dict[str, Any]) -> None:
    """Refuse what crashes ROOT's reader: circles, clashing names and lists that do not pair up."""
    nodes = items["distributions"] | items["functions"]
    reads = {}
    for name, node in nodes.items():
        texts = [(key, text) for key, text in _texts(node) if key not in ("key", "name", "type", *_PROSE)]
        words = {w for key, text in texts for w in (_WORD.findall(text) if key == "expression" else [text])}
        reads[name] = words & nodes.keys()
    try:
        TopologicalSorter(reads).prepare()
    except CycleError as error:
        raise ModelError(f"{error.args[1][0]!r} is defined through itself; break the circle") from None
    for domain in items["domains"].values():
        for key, text in _texts(domain.get("axes")):
            if key == "name" and text in nodes:
                raise ModelError(f"{text!r} has a range but is no variable; remove it from the domain")
    for name, entry in _combined(internal).items():
        parts = _names(entry, "distributions")
        if not len(parts) == len(member(entry, "labels", list)) == len(member(entry, "indices", list)):
            raise ModelError(f"the combined distribution {name!r} needs a label and an index for each part")
        for part in parts:
            if part not in items["distributions"]:
                raise unknown("distribution", part, items["distributions"])


def _combined(internal: dict[str, Any]) -> dict[str, Any]:
    """ROOT's notes on simultaneous pdfs."""
    found = member(internal, "combined_distributions", dict) if "combined_distributions" in internal else {}
    return {name: member(found, name, dict) for name in found}


def _analysis(items: dict[str, Any], wanted: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    analyses = items["analyses"] or {name: {"likelihood": name} for name in items["likelihoods"]}
    if wanted is not None and wanted not in analyses:
        raise unknown("analysis", wanted, analyses)
    choices = (
        [wanted] if wanted else [name for name in analyses if "asimov" not in name.lower()] or [*analyses]
    )
    if len(choices) > 1:
        raise ModelError(f"it has several analyses; choose config= from {', '.join(map(repr, analyses))}")
    name = member(analyses[choices[0]], "likelihood", str)
    if name not in items["likelihoods"]:
        raise unknown("likelihood", name, items["likelihoods"])
    return analyses[choices[0]], items["likelihoods"][name]


def _joined(
    likelihood: dict[str, Any], items: dict[str, Any], internal: dict[str, Any]
) -> tuple[str, list[Any]]:
    """Tell ROOT to make one pdf and one data set of a likelihood. Gives the pdf's name and the data."""
    pdfs, data = _names(likelihood, "distributions"), _names(likelihood, "data")
    if len(pdfs) != len(data) or not pdfs:
        raise ModelError(
            f"likelihood {likelihood['name']!r} needs one data set for each distribution; pair them"
        )
    for kind, key, names in (("distribution", "distributions", pdfs), ("data set", "data", data)):
        for name in names:
            if name not in items[key]:
                raise unknown(kind, name, items[key])
    stored = _combined(internal)
    fitting = [
        name for name, entry in stored.items() if sorted(_names(entry, "distributions")) == sorted(pdfs)
    ]
    internal["combined_datasets"] = {}
    if len(pdfs) == 1 and not fitting:
        return pdfs[0], [items["data"][data[0]] | {"name": OBSERVED_DATA}]
    if fitting:
        name, entry = fitting[0], stored[fitting[0]]
        by_pdf = dict(zip(pdfs, data, strict=True))
        data = data if entry["distributions"] == pdfs else [by_pdf[pdf] for pdf in entry["distributions"]]
    else:
        fresh, states = Names(text for _, text in _texts(items)), Names()
        labels = [states.new(pdf.removeprefix("model_")) for pdf in pdfs]
        name, entry = fresh.new("simPdf"), {"index_cat": fresh.new("channelCat"), "labels": labels}
        entry |= {"indices": list(range(len(pdfs))), "distributions": pdfs}
    internal["combined_distributions"] = {name: entry}
    internal["combined_datasets"] = {OBSERVED_DATA: entry}
    pairs = zip(_names(entry, "labels"), data, strict=True)
    return name, [items["data"][old] | {"name": f"{OBSERVED_DATA}_{label}"} for label, old in pairs]


def _imported(document: dict[str, Any]) -> RootObject:
    workspace = root().RooWorkspace("w", "w")
    with explained("ROOT's HS3 reader"):
        if not root().RooJSONFactoryWSTool(workspace).importJSONfromString(json.dumps(document)):
            raise RuntimeError("it is not valid HS3")
    ranged = {text for key, text in _texts(document.get("domains")) if key == "name"}
    for variable in workspace.allVars():
        is_observable = any(data.get().find(variable.GetName()) for data in workspace.allData())
        if variable.GetName() not in ranged and variable.hasMax() and not is_observable:
            lift_default_range(variable, "ROOT")
    return workspace


def _found(look_up: Any, kind: str, name: str) -> RootObject:
    if not (node := look_up(name)):
        raise ModelError(f"the {kind} {name!r} is named but not defined; define it")
    return node


def _configure(
    workspace: RootObject, pdf: RootObject, observables: list[str], measured: list[str], pois: list[str]
) -> None:
    with explained("RooStats"):
        nodes = {node.GetName(): node for node in variables_of(pdf)}
        add_model_configs(
            workspace,
            pdf,
            [nodes[name] for name in observables if name in nodes],
            [nodes[name] for name in measured if name in nodes],
            [_found(workspace.var, "parameter of interest", name) for name in pois],
        )


def _without_likelihood(
    workspace: RootObject, items: dict[str, Any], config: str | None, data: str | None
) -> Model:
    if items["data"]:
        return Model.from_workspace(workspace, config=config, data=data)
    names = [pdf.GetName() for pdf in workspace.allPdfs() if pdf.GetName() == config or not pdf.hasClients()]
    if config is not None and config not in names:
        raise unknown("distribution", config, names)
    if config is None and len(names) != 1:
        raise ModelError(f"it has {len(names)} models; choose config= from {', '.join(map(repr, names))}")
    pdf = workspace.pdf(config or names[0])
    # Without data, an observable is a variable that distributions describe and nothing else reads.
    uses = Counter(_texts([*items["distributions"].values(), *items["functions"].values()]))
    read = {word for key, text in uses if key not in ("x", "key") for word in _WORD.findall(text)}
    axes = {text for each in items["distributions"].values() for _, text in _texts(each.get("axes"))}
    described = axes | {text for key, text in uses if key == "x"} - read
    variables = [node for node in variables_of(pdf) if node.isCategory() or not node.isConstant()]
    observables = [node.GetName() for node in variables if node.isCategory() or node.GetName() in described]
    _configure(
        workspace, pdf, observables, [], [node.GetName() for node in variables if node.GetName() == "mu"]
    )
    return Model.from_workspace(workspace, data=data)
