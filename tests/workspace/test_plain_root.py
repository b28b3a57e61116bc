"""Saved workspaces give their limits in plain ROOT."""

import shutil
import subprocess

import pytest
from reference_data import PROJECT

import rooflow as rf

pytestmark = pytest.mark.skipif(not shutil.which("root"), reason="needs the root program")


def run_macro(model, folder):
    model.root_model.workspace.writeToFile(str(folder / "model.root"))
    command = ["root", "-l", "-b", "-q", f'{PROJECT / "macros" / "limit.C"}("model.root")']
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def limits(finished):
    assert finished.returncode == 0, finished.stderr
    lines = finished.stdout.splitlines()
    return [float(line.split()[-1]) for line in lines if line.startswith(("observed", "expected"))]


def test_counting_limits_match_the_closed_form(tmp_path):
    model = rf.counting(observed=5, signal=7, backgrounds=(5, 2))
    known = [0.93802, 0.47172, 0.64850, 0.93802, 1.39151, 2.02437]
    assert limits(run_macro(model, tmp_path)) == pytest.approx(known, rel=2e-3)


def test_template_limits_in_the_thousands_match_rooflow(tmp_path):
    shape = rf.Shape("jes", down=[47, 22], up=[52, 21])
    top = rf.Sample([48, 21], stat=[4, 2.5], modifiers=[rf.Norm("lumi", 0.05), shape])
    model = rf.templates(
        {"sr": rf.Channel(observed=[50, 25], signal=[0.0011, 0.0023], backgrounds={"top": top})}
    )
    limit = rf.Asymptotic(model, engine="roostats").upper_limit()
    assert limits(run_macro(model, tmp_path)) == pytest.approx([limit.observed, *limit.expected], rel=2e-3)


def test_limit_beyond_the_range_is_refused(tmp_path):
    finished = run_macro(
        rf.counting(observed=47, signal=2.4, backgrounds=45).with_range("mu", 0, 2), tmp_path
    )
    assert finished.returncode == 2
    assert "beyond the range" in finished.stderr
