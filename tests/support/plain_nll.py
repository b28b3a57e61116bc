"""RooFit's own NLL at points that follow from the parameters' labels. It needs ROOT alone.

As a program, it runs the macros that it is given and prints the NLLs of the files that they write.
"""

import json
import sys
import zlib
from pathlib import Path


def label(node):
    return str(node.getStringAttribute("rooflow.label") or node.GetName())


def points(variables):
    """Values on both sides of each floating variable's own, within and beyond one unit of a shift."""
    floating = [node for node in variables if not node.isConstant()]
    for step in range(4):
        point = {}
        for node in floating:
            draw = zlib.crc32(f"{label(node)}{step}".encode()) % 2001 / 1000 - 1
            value = node.getVal() * (1 + draw / 20) if node.getVal() else 1.6 * draw
            point[label(node)] = min(max(value, node.getMin()), node.getMax())
        yield point


def nlls(pdf, data, chosen):
    variables = pdf.getParameters(data)
    start, nll, values = variables.snapshot(), pdf.createNLL(data), []
    for point in chosen:
        for node in variables:
            if label(node) in point:
                node.setVal(point[label(node)])
        values.append(nll.getVal())
    variables.assign(start)
    return values


if __name__ == "__main__":
    import ROOT

    found = {}
    for macro in sys.argv[1:]:
        ROOT.gROOT.Macro(macro)
        with ROOT.TFile(str(Path(macro).with_suffix(".root"))) as file:
            workspace = next(k.ReadObj() for k in file.GetListOfKeys() if k.GetClassName() == "RooWorkspace")
        pdf = workspace.obj("ModelConfig").GetPdf()
        for data in workspace.allData():
            chosen = list(points(pdf.getParameters(data)))
            found[macro] = chosen, nlls(pdf, data, chosen)
    assert "rooflow" not in sys.modules
    print(json.dumps(found))
