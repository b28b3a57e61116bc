import subprocess
import sys

import pytest

from rooflow.builders.formula import formula
from rooflow.builders.parametric import parametric
from rooflow.errors import ModelError


def build(tmp_path, source):
    path = tmp_path / "my shape.cc"
    path.write_text(source)
    return parametric(formula("shape(x)", x=(0, 4)), macros=path).root_model


def test_an_edited_macro_takes_effect(tmp_path):
    sources = [
        f"#include <numeric>\ndouble shape(double x) {{ return {body}; }} // done"
        for body in ("x", "3*x", "x")
    ]
    models = [build(tmp_path, source) for source in sources]
    assert [model.pdf.getVal() for model in models] == [2, 6, 2]


def test_errors_name_the_line(tmp_path):
    with pytest.raises(ModelError, match=r"my_shape\.cc:2:\d+: error: use of undeclared identifier 'y'"):
        build(tmp_path, "\ndouble shape(double x) { return y; }")
    with pytest.raises(ModelError, match="unknown function 'shape'"):
        build(tmp_path, "// double shape(double x)\ndouble other(double x) { return x; }")
    with pytest.raises(ModelError, match="RooFit cannot build"):
        build(tmp_path, "double shape(double x, double y) { return x * y; }")


LOADER = """
import sys
from rooflow._root import root
from rooflow.errors import ModelError
from rooflow.workspace.datasets import adopt
from rooflow.workspace.macros import compile_macros

file = root().TFile(sys.argv[1])
try:
    adopt(file["w"])
except ModelError as error:
    print(error)
compile_macros(file["w"])
model = adopt(file["w"])
print(model.pdf.getVal())
"""


def test_a_saved_macro_compiles_only_when_asked(tmp_path):
    build(tmp_path, "double shape(double x) { return 21 * x; }").workspace.writeToFile(
        str(tmp_path / "w.root")
    )
    run = subprocess.run([sys.executable, "-c", LOADER, tmp_path / "w.root"], capture_output=True, text=True)
    refusal, value = run.stdout.splitlines()
    assert "compile_macros=True" in refusal
    assert float(value) == 42
