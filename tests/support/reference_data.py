"""Public reference files, which are not part of the project."""

import os
from pathlib import Path

import pytest

from rooflow._root import root

PROJECT = Path(__file__).parents[2]
WORKSPACES, CASES, STORED = PROJECT / "workspaces", PROJECT / "tests/cases", PROJECT / "tests/stored"
FOLDER = Path(os.environ.get("ROOFLOW_REFERENCE_DATA", PROJECT.parent / "shared" / "data"))


def require_xml_reader():
    if not hasattr(root().RooStats.HistFactory, "ConfigParser"):
        pytest.skip("this build of ROOT has no XML reader")


def reference_file(name):
    """The path of a reference file. Skips the test where the files are absent."""
    if not FOLDER.is_dir():
        pytest.skip("needs the public reference files; set ROOFLOW_REFERENCE_DATA to their folder")
    if name.startswith("histfactory_xml"):
        require_xml_reader()
    return FOLDER / name
