"""Public reference files, which are not part of the project."""

import os
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
FOLDER = Path(os.environ.get("ROOFLOW_REFERENCE_DATA", PROJECT.parent / "shared" / "data"))


def reference_file(name):
    """The path of a reference file. Skips the test where the files are absent."""
    if not FOLDER.is_dir():
        pytest.skip("needs the public reference files; set ROOFLOW_REFERENCE_DATA to their folder")
    return FOLDER / name
