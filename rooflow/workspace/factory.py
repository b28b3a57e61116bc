"""Runs factory strings, whose failures RooFit reports only in its log."""

import re

from rooflow._root import quiet
from rooflow._types import RootObject
from rooflow.errors import ModelError

_COMPLAINT = re.compile(r"(?:ERROR:\w+ -- |Error in <[^>]*>: |error: )(.+)")


def run_factory(workspace: RootObject, text: str) -> RootObject:
    """Run one factory string and return what it made, which the workspace owns.

    Raises
    ------
    ModelError
        With ROOT's reason, if nothing was made or a name was defined twice.
    """
    with quiet() as log:
        try:
            node, raised = workspace.factory(text), ""
        except Exception as error:  # PyROOT turns a C++ exception into any of several types
            node, raised = None, str(error).strip().rpartition("\n")[2]
        complaints = _COMPLAINT.findall(log.text())
    if node and not complaints:  # a redefinition logs an error, and returns the old object
        return node
    reason = "; ".join(dict.fromkeys(line.strip() for line in complaints[:3])) or raised
    raise ModelError(
        f"RooFit cannot build {text[:300]!r}: {reason[:600] or 'it gave no reason'}; "
        "check the class, its arguments and the brackets"
    )
