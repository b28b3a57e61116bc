"""A likelihood's pairs of distribution and data, as the one pdf and one data set that RooFit fits."""

from typing import Any, NamedTuple

from rooflow.errors import ModelError, unknown
from rooflow.formats._json_fields import Json, member
from rooflow.formats.hs3.document import Document, check_keys, named_items, names, reads, scalar
from rooflow.formats.hs3.variables import Variables
from rooflow.workspace.names import Names
from rooflow.workspace.root_model import OBSERVED_DATA

_KEYS = {
    "point": ("value", "axes"),
    "unbinned": ("axes", "entries", "weights"),
    "binned": ("axes", "contents", "errors"),
}
_UNCERTAINTIES = ("uncertainty", "entries_uncertainties")


class Joined(NamedTuple):
    """The names of the pdf, and of the constraints that are no part of it."""

    pdf: str
    auxiliary: list[str]


def join(document: Document, likelihood: Json, variables: Variables) -> Joined:
    """Leave the likelihood's data alone in the document, and tell ROOT how to combine them."""
    check_keys("likelihood", likelihood, ("distributions", "data", "aux_distributions"))
    pdfs, data = names(likelihood, "distributions"), member(likelihood, "data", list)
    if len(pdfs) != len(data) or not pdfs:
        raise ModelError(
            f"likelihood {likelihood['name']!r} needs one data set for each distribution; pair them"
        )
    pairs, points = [], []
    for name, given in zip(pdfs, data, strict=True):
        pdf, dataset = document.item("distributions", "distribution", name), _dataset(document, given)
        if dataset["type"] == "point":
            points.append((*_own_variable(document, pdf, pdfs, variables), scalar(dataset, "value")))
        else:
            pairs.append((name, dataset))
    auxiliary = names(likelihood, "aux_distributions")
    if pairs:
        for name, variable, value in points:
            variables.measure(variable, value)
            auxiliary.append(name)
    else:
        terms, observables, values = zip(*points, strict=True)
        product = document.add("distributions", "model", {"type": "product_dist", "factors": list(terms)})
        event = {
            "name": "data",
            "type": "unbinned",
            "axes": [{"name": name} for name in observables],
            "entries": [list(values)],
        }
        pairs = [(product, in_roots_order(event))]
    own_axes = [document.items["distributions"][name] for name, _ in pairs]
    owners = [*own_axes, *(dataset for _, dataset in pairs)]
    variables.observe(axis for owner in owners for axis in named_items(owner, "axes").values())
    return Joined(_combine(document, pairs), auxiliary)


def _dataset(document: Document, given: Any) -> Json:
    if not isinstance(given, str):
        return {"name": "data", "type": "point", "value": given}
    return checked_data(document.item("data", "data set", given))


def checked_data(dataset: Json) -> Json:
    """A data set as ROOT needs it, unless it holds something that would be ignored."""
    kind = member(dataset, "type", str)
    if kind not in _KEYS:
        raise unknown("type of data", kind, _KEYS)
    for key in _UNCERTAINTIES:
        if dataset.get(key):
            raise ModelError(
                f"data set {dataset['name']!r} has {key!r}, which a likelihood cannot use; "
                "remove it, and describe the scatter by the distribution"
            )
    check_keys("data set", dataset, (*_KEYS[kind], *_UNCERTAINTIES))
    return in_roots_order(dataset) if kind == "unbinned" else dataset


def in_roots_order(events: Json) -> Json:
    """ROOT takes the coordinates of an event in the alphabetical order of the axes, not in the file's."""
    axes, entries = list(named_items(events, "axes").values()), member(events, "entries", list)
    if not all(isinstance(entry, list) and len(entry) == len(axes) for entry in entries):
        raise ModelError(f"each entry of data set {events['name']!r} needs a list of {len(axes)} numbers")
    order = sorted(range(len(axes)), key=lambda index: axes[index]["name"])
    return events | {
        "axes": [axes[i] for i in order],
        "entries": [[entry[i] for i in order] for entry in entries],
    }


def _own_variable(document: Document, pdf: Json, paired: list[str], variables: Variables) -> tuple[str, str]:
    """The distribution of a single number, and its variable. Where that is shared, both are copies."""
    name, variable = pdf["name"], pdf.get("x")
    others = [node for node in document.nodes.values() if node is not pdf]
    is_parameter = any(variable in reads(node, without=["x"]) for node in document.nodes.values())
    if not isinstance(variable, str) or variable in document.nodes or is_parameter:
        raise ModelError(f"{name!r} is paired with a single number, so its 'x' must be a variable of its own")
    if paired.count(name) == 1 and not any(variable in reads(node) for node in others):
        return name, variable
    copy = variables.duplicate(variable)
    return document.add("distributions", name, pdf | {"x": copy}), copy


def _combine(document: Document, pairs: list[tuple[str, Json]]) -> str:
    pdfs, data = [name for name, _ in pairs], [dataset for _, dataset in pairs]
    stored = document.combined()
    fitting = [
        name for name, entry in stored.items() if sorted(names(entry, "distributions")) == sorted(pdfs)
    ]
    if len(pdfs) == 1 and not fitting:
        document.internal["combined_datasets"] = {}
        document.items["data"] = {OBSERVED_DATA: data[0] | {"name": OBSERVED_DATA}}
        return pdfs[0]
    if fitting:
        name, entry = fitting[0], stored[fitting[0]]
        data = (
            data if entry["distributions"] == pdfs else [dict(pairs)[pdf] for pdf in entry["distributions"]]
        )
    else:
        states = Names()
        labels = [states.new(pdf.removeprefix("model_")) for pdf in pdfs]
        name, entry = document.fresh.new("simPdf"), {"index_cat": document.fresh.new("channelCat")}
        entry |= {"labels": labels, "indices": list(range(len(pdfs))), "distributions": pdfs}
    document.internal |= {
        "combined_distributions": {name: entry},
        "combined_datasets": {OBSERVED_DATA: entry},
    }
    parts = [f"{OBSERVED_DATA}_{label}" for label in names(entry, "labels")]
    document.items["data"] = {part: each | {"name": part} for part, each in zip(parts, data, strict=False)}
    return name
