"""HS3 JSON as a model. ROOT builds the pdfs and data; the ModelConfigs are made here, from one analysis."""

import json
from collections.abc import Sequence
from typing import Any

from rooflow._root import root
from rooflow._types import RootObject
from rooflow._variables import variables_of
from rooflow.errors import ModelError, unknown
from rooflow.formats._json_fields import Json, member
from rooflow.formats._root_readers import explained
from rooflow.formats.hs3 import histfactory, standard_types
from rooflow.formats.hs3.document import Document, check_keys, named_items, names, reads, scalar, texts
from rooflow.formats.hs3.pairing import checked_data, join
from rooflow.formats.hs3.template_writer import ANALYSIS
from rooflow.formats.hs3.variables import Variables
from rooflow.formats.root_file.workspaces import model_of, note_unused_prior
from rooflow.model import Model
from rooflow.workspace.fit_ranges import RANGE_NAME, has_fit_range, set_fit_intervals
from rooflow.workspace.model_configs import add_model_configs
from rooflow.workspace.root_model import OBSERVED_DATA, RootModel

_POI_KEYS = ("parameters_of_interest", "parameter_of_interest")  # the standard spells it both ways
_ANALYSIS_KEYS = ("likelihood", *_POI_KEYS, "domain", "domains", "init", "prior", "aux_likelihood_terms")


def read_hs3(source: Json, *, config: str | None = None, data: str | None = None) -> Model:
    """The model of a parsed file. ``config`` names an analysis or, in a file without likelihoods, a pdf."""
    document = Document(source)
    standard_types.translate(document)
    nominal = histfactory.translate(document)
    if not document.items["likelihoods"] and not document.items["analyses"]:
        return _without_likelihood(document, Variables(document, {}, nominal), config, data)
    if data is not None:
        raise ModelError("each of its analyses names its own data; choose one with config= instead of data=")
    analysis = _analysis(document, config)
    variables = Variables(document, analysis, nominal)
    likelihood = document.item("likelihoods", "likelihood", member(analysis, "likelihood", str))
    joined = join(document, likelihood, variables)
    fitted = named_items(document.items["domains"].get(RANGE_NAME, {}), "axes")
    workspace = _imported(document, variables)
    if analysis.get("name") == ANALYSIS:  # rooflow's own file, in which that domain is no leftover of a fit
        for name, axis in fitted.items():
            if (node := workspace.var(name)) and not has_fit_range(node):
                set_fit_intervals(node, [(scalar(axis, "min"), scalar(axis, "max"))])
    pdf, *auxiliary = (
        _found(workspace.pdf, "distribution", name)
        for name in (joined.pdf, *joined.auxiliary, *names(analysis, "aux_likelihood_terms"))
    )
    observables = [node.GetName() for node in _found(workspace.data, "data set", OBSERVED_DATA).get()]
    _configure(workspace, pdf, observables, names(analysis, *_POI_KEYS), variables.measured, auxiliary)
    for prior in names(analysis, "prior"):
        note_unused_prior(RootModel(workspace), prior)
    return model_of(workspace)


def _analysis(document: Document, wanted: str | None) -> Json:
    analyses = document.items["analyses"] or {n: {"likelihood": n} for n in document.items["likelihoods"]}
    if wanted is not None and wanted not in analyses:
        raise unknown("analysis", wanted, analyses)
    choices = (
        [wanted] if wanted else [name for name in analyses if "asimov" not in name.lower()] or [*analyses]
    )
    if len(choices) > 1:
        raise ModelError(f"it has several analyses; choose config= from {', '.join(map(repr, analyses))}")
    check_keys("analysis", analyses[choices[0]], _ANALYSIS_KEYS)
    return analyses[choices[0]]


def _imported(document: Document, variables: Variables) -> RootObject:
    variables.write()
    text, workspace = json.dumps(document.for_root()), root().RooWorkspace("w", "w")
    with explained("ROOT's HS3 reader"):
        if not root().RooJSONFactoryWSTool(workspace).importJSONfromString(text):
            raise RuntimeError("it is not valid HS3")
        variables.apply(workspace)
        histfactory.unclip(workspace, document)
    return workspace


def _found(look_up: Any, kind: str, name: str) -> RootObject:
    if not (node := look_up(name)):
        raise ModelError(f"the {kind} {name!r} is named but not defined; define it")
    return node


def _configure(
    workspace: RootObject,
    pdf: RootObject,
    observables: Sequence[str],
    pois: Sequence[str],
    measured: Sequence[str] = (),
    auxiliary: Sequence[RootObject] = (),
) -> None:
    with explained("RooStats"):
        nodes = {node.GetName(): node for each in (pdf, *auxiliary) for node in variables_of(each)}
        add_model_configs(
            workspace,
            pdf,
            [nodes[name] for name in observables if name in nodes],
            [nodes[name] for name in dict.fromkeys(measured) if name in nodes],
            [_found(workspace.var, "parameter of interest", name) for name in pois],
            external=auxiliary,
        )


def _without_likelihood(
    document: Document, variables: Variables, config: str | None, data: str | None
) -> Model:
    datasets = document.items["data"]
    datasets |= {name: checked_data(dataset) for name, dataset in datasets.items()}
    owners = [
        *document.items["distributions"].values(),
        *([datasets[data]] if data in datasets else datasets.values()),
    ]
    variables.observe(axis for owner in owners for axis in named_items(owner, "axes").values())
    workspace = _imported(document, variables)
    if datasets:
        return Model.from_workspace(workspace, config=config, data=data)
    tops = [pdf.GetName() for pdf in workspace.allPdfs() if pdf.GetName() == config or not pdf.hasClients()]
    if config is not None and config not in tops:
        raise unknown("distribution", config, tops)
    if config is None and len(tops) != 1:
        raise ModelError(f"it has {len(tops)} models; choose config= from {', '.join(map(repr, tops))}")
    pdf = workspace.pdf(config or tops[0])
    # Without data, an observable is a variable that distributions describe and nothing else reads.
    read = {name for node in document.nodes.values() for name in reads(node, without=["x"])}
    described = {text for key, text in texts(document.nodes) if key == "x"} - read
    described |= {
        name for each in document.items["distributions"].values() for name in named_items(each, "axes")
    }
    free = [node for node in variables_of(pdf) if node.isCategory() or not node.isConstant()]
    observables = [node.GetName() for node in free if node.isCategory() or node.GetName() in described]
    _configure(workspace, pdf, observables, [node.GetName() for node in free if node.GetName() == "mu"])
    return Model.from_workspace(workspace, data=data)
