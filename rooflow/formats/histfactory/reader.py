"""HistFactory XML, built by ROOT as ``hist2workspace`` builds it.

ROOT reads checked copies in a scratch folder, in which every path is absolute.
"""

import json
import math
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from rooflow._root import LABEL_ATTRIBUTE, owned, root
from rooflow._types import Array, RootObject
from rooflow.errors import ModelError, naming
from rooflow.formats._root_readers import SampleNames, explained
from rooflow.formats.histfactory.elements import check_unique, parsed
from rooflow.formats.histfactory.measurement import Measurement
from rooflow.formats.histfactory.paths import Finder, locate_histograms
from rooflow.formats.root_file.workspaces import model_of
from rooflow.model import Model
from rooflow.spec.histograms import lost_error_notes, read_histogram
from rooflow.workspace.attributes import ABSENT_POIS, ROLE
from rooflow.workspace.root_model import RootModel


def read_histfactory_xml(path: Path, *, measurement: str | None = None, data: str | None = None) -> Model:
    """The model of a top-level XML file, for its first measurement unless one is named."""
    top, finder = parsed(path, "Combination"), Finder(path.resolve().parent)
    channels = [_channel(entry.text or "", finder) for entry in top.findall("Input")]
    check_unique(channels)
    if len({channel.find("Data") is None for channel in channels}) > 1:
        without = next(channel.get("Name") for channel in channels if channel.find("Data") is None)
        raise ModelError(f"channel {without!r} has no <Data>, unlike others; give data to all or to none")
    settings = Measurement(top, measurement, channels)
    plain = SampleNames()
    sample_names = {channel.attrib["Name"]: _rename_samples(channel, plain) for channel in channels}
    with TemporaryDirectory() as scratch:
        for index, (entry, channel) in enumerate(zip(top.findall("Input"), channels, strict=True)):
            entry.text = _written(channel, Path(scratch, f"{index}.xml"))
        workspace = _built(_written(top, Path(scratch, "top.xml")), settings)
    for name, samples in sample_names.items():
        for term, sample in zip(workspace.pdf(f"{name}_model").funcList(), samples, strict=True):
            term.setStringAttribute(LABEL_ATTRIBUTE, sample)
            term.setStringAttribute(ROLE, "sample")
    if absent := {name: place for place, name in enumerate(settings.pois) if not workspace.var(name)}:
        RootModel(workspace).pdf.setStringAttribute(ABSENT_POIS, json.dumps(absent))
    return model_of(workspace, data=data)


def _channel(written: str, finder: Finder) -> Element:
    file = finder.find(written, finder.folder)
    with naming(file.name):
        channel = parsed(file, "Channel")
        locate_histograms(channel, finder, file.parent)
    return channel


def _rename_samples(channel: Element, plain: SampleNames) -> list[str]:
    """Keep the user's names for samples from ROOT, which could take them for code, and give them."""
    given = [sample.attrib["Name"] for sample in channel.findall("Sample")]
    for sample in channel.findall("Sample"):
        sample.set("Name", plain.new(channel.attrib["Name"], sample.attrib["Name"]))
    return given


def _written(tree: Element, path: Path) -> str:
    """Write a document with a schema of its own: ROOT insists on one, and checks the content itself."""
    attributes: dict[str, set[str]] = {}
    for element in tree.iter():
        attributes.setdefault(element.tag, set()).update(element.attrib)
    rules = "".join(
        f"<!ELEMENT {tag} ANY><!ATTLIST {tag} {' '.join(f'{key} CDATA #IMPLIED' for key in keys)}>"
        for tag, keys in attributes.items()
    )
    path.write_text(
        f"<!DOCTYPE {tree.tag} [{rules}]>\n{ElementTree.tostring(tree, 'unicode')}", encoding="utf-8"
    )
    return str(path)


def _built(top: str, settings: Measurement) -> RootObject:
    histfactory = root().RooStats.HistFactory
    if not hasattr(histfactory, "ConfigParser"):
        raise ModelError(
            "this build of ROOT has no XML reader, as with its PyPI wheel; use conda-forge's ROOT, or "
            "convert the model with hist2workspace or `pyhf xml2json`"
        )
    with explained("HistFactory"), root().TDirectory.TContext():
        measurements = histfactory.ConfigParser().GetMeasurementsFromXML(top)
        measurement = measurements[0]
        measurement.CollectHistograms()
        values = {str(pair.first): pair.second for pair in measurement.GetParamValues()}
        for channel in measurement.GetChannels():
            _check_histograms(channel, values, settings)
        workspace = owned(histfactory.HistoToWorkspaceFactoryFast.MakeCombinedModel(measurement))
        lost = {str(channel.GetName()): _lost_errors(channel) for channel in measurement.GetChannels()}
        settings.complete(RootModel(workspace), lost_error_notes(lost, "HistFactory"))
        return workspace


def _lost_errors(channel: RootObject) -> NDArray[np.bool_]:
    """The bins in which the samples with a StatError have an error, but no yield for a factor to scale."""
    total, has_error = np.zeros(1), np.zeros(1, bool)
    for sample in channel.GetSamples():
        stat = sample.GetStatError()
        if stat.GetActivate() and (histogram := read_histogram("a sample", sample.GetHisto())):
            total = total + histogram.values
            if histogram.errors is not None and not stat.GetUseHisto():  # which holds relative errors
                has_error = has_error | (histogram.errors > 0)
    return has_error & (total <= 0)


def _check_histograms(channel: RootObject, values: dict[str, float], settings: Measurement) -> None:
    """Refuse bins that disagree, and a negative total, on which HistFactory crashes."""
    where, samples = f"channel {str(channel.GetName())!r}", list(channel.GetSamples())
    if not samples:
        raise ModelError(f"{where} has no <Sample>; add one")
    first = samples[0].GetHisto()

    def contents(histogram: RootObject) -> Array:
        if (histogram.GetDimension(), histogram.GetNcells()) != (first.GetDimension(), first.GetNcells()):
            raise ModelError(
                f"{where}: the histograms {histogram.GetName()!r} and {first.GetName()!r} have different "
                "numbers of bins; make them agree"
            )
        if not np.isfinite(found := np.array(histogram.values(), float).ravel()).all():
            raise ModelError(f"{where}: the histogram {histogram.GetName()!r} is not finite; correct it")
        return found

    total = np.zeros_like(contents(first))
    settings.check_bins(str(channel.GetName()), total.size)
    for sample in samples:
        shapes, nominal = list(sample.GetHistoSysList()), contents(sample.GetHisto())
        for histogram in (side for shape in shapes for side in (shape.GetHistoLow(), shape.GetHistoHigh())):
            contents(histogram)
        scale = math.prod(values.get(str(f.GetName()), f.GetVal()) for f in sample.GetNormFactorList())
        total += scale * (np.maximum(nominal, 0) if shapes else nominal)
    observed = contents(data) if (data := channel.GetData().GetHisto()) else np.zeros(1)
    for what, counts in (("total yield", total), ("observed count", observed)):
        if counts.min() < 0:
            raise ModelError(
                f"{where}: bin {counts.argmin()} has a negative {what} of {counts.min():g}; "
                "merge the bin with a neighbour"
            )
