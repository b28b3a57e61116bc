"""HistFactory inputs with every element of its XML."""

import numpy as np
from reference_data import require_xml_reader

from rooflow._root import quiet, root

HISTOGRAMS = {
    "data": [61, 48, 33, 0],
    "signal": [3, 6, 9, 1],
    "top": [40, 30, 12, 1],
    "top_up": [44, 31, 12, 2],
    "top_down": [37, 28, 13, -1.5],
    "fakes": [15, 9, 8, 1],
    "fakes_error": [0.2, 0.3, 0.1, 0.5],
    "control": [210, 160, 120, 90],
    "many": [200, 150, 110, 100],
}

TOP = """<!DOCTYPE Combination SYSTEM 'HistFactorySchema.dtd'>
<Combination OutputFilePrefix="results/search">
  <Function Name="rate" Expression="mu*(1+0.5*k*k)" Dependents="mu[1,0,20],k[0.3,-2,2]"/>
  <Input>./config/sr.xml</Input>
  <Input>./config/cr.xml</Input>
  {measurements}
</Combination>"""

MEASUREMENT = """<Measurement Name="{name}" Lumi="1.25" LumiRelErr="0.03" ExportOnly="True">
    <POI>mu</POI>
    <ParamSetting Const="True">k alpha_fixed</ParamSetting>
    {term}
  </Measurement>"""
CONSTRAINTS = ("Gaussian", "LogNormal", "Gamma", "Uniform")

SIGNAL_REGION = """<!DOCTYPE Channel SYSTEM 'HistFactorySchema.dtd'>
<Channel Name="sr" InputFile="./data/shapes.root">
  <Data HistoName="data"/>
  <StatErrorConfig RelErrorThreshold="0.0" ConstraintType="{stat}"/>
  <Sample Name="signal" HistoName="signal">
    <NormFactor Name="rate" Val="1" Low="0" High="20"/>
    <OverallSys Name="fixed" Low="0.9" High="1.2"/>
  </Sample>
  <Sample Name="top" HistoName="top">
    <StatError Activate="True"/>
    <HistoSys Name="jes" HistoNameHigh="top_up" HistoNameLow="top_down"/>
    <OverallSys Name="jes" Low="0.97" High="1.04"/>
    <OverallSys Name="theory" Low="0.8" High="1.15"/>
  </Sample>
  <Sample Name="fakes" HistoName="fakes" NormalizeByTheory="False">
    <ShapeSys Name="fake_rate" HistoName="fakes_error" ConstraintType="{stat}"/>
    <ShapeFactor Name="transfer"/>
  </Sample>
</Channel>"""

CONTROL_REGION = """<!DOCTYPE Channel SYSTEM 'HistFactorySchema.dtd'>
<Channel Name="cr" InputFile="./data/shapes.root">
  <Data HistoName="control"/>
  <Sample Name="fakes" HistoName="many" NormalizeByTheory="False"><ShapeFactor Name="transfer"/></Sample>
</Channel>"""


def write_inputs(folder, *, stat="Poisson", two_axes=False):
    """Write the XML and its histograms, on uneven bins. Returns the top file."""
    require_xml_reader()
    for name in ("config", "data"):
        (folder / name).mkdir(parents=True)
    with quiet(), root().TFile(str(folder / "data/shapes.root"), "RECREATE") as file:
        for name, contents in HISTOGRAMS.items():
            axes = (2, 0.0, 1.0, 2, 0.0, 6.0) if two_axes else (4, np.array([0, 1, 3, 3.5, 10.0]))
            histogram = (root().TH2D if two_axes else root().TH1D)(name, "", *axes)
            histogram.SetDirectory(root().nullptr)
            for i, content in enumerate(contents):
                place = histogram.GetBin(1 + i % 2, 1 + i // 2) if two_axes else i + 1
                histogram.SetBinContent(place, content)
                histogram.SetBinError(place, 0.1 * abs(content))
            file.WriteTObject(histogram)
    term = '<ConstraintTerm Type="{}" RelativeUncertainty="0.3">theory</ConstraintTerm>'
    measurements = "".join(MEASUREMENT.format(name=kind, term=term.format(kind)) for kind in CONSTRAINTS)
    (folder / "config/sr.xml").write_text(SIGNAL_REGION.format(stat=stat))
    (folder / "config/cr.xml").write_text(CONTROL_REGION)
    (folder / "config/top.xml").write_text(TOP.format(measurements=measurements))
    return folder / "config/top.xml"
