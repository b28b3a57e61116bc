"""Runs a macro that rooflow has just written, and no other."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from rooflow.errors import ModelError

_RUN = "import sys, ROOT; ROOT.gROOT.SetBatch(); ROOT.gROOT.Macro(sys.argv[1])"
_COMPLAINT = re.compile(r"^.*(?:ERROR|[Ee]rror|\*\*\* Break).*$", re.MULTILINE)


def refuse_to_read(path: Path) -> None:
    raise ModelError(
        "a macro is a program, which rooflow does not run; if you trust it, run "
        f"`root -l -b -q {shlex.quote(str(path))}` and load the ROOT file that it writes"
    )


def run_macro(draft: Path) -> Path:
    """The ROOT file that a macro writes. It runs in a process that knows nothing of the model."""
    command = [sys.executable, "-P", "-c", _RUN, f"./{draft.name}"]
    finished = subprocess.run(command, cwd=draft.parent, capture_output=True, check=False)
    made = draft.with_suffix(".root")
    if finished.returncode or not made.is_file():
        complaints = _COMPLAINT.findall((finished.stdout + finished.stderr).decode(errors="replace"))
        raise ModelError(f"ROOT cannot run it ({'; '.join(complaints[:2])[:600] or 'it gave no reason'})")
    return made
