import subprocess
import sys

import numpy as np
import pytest
import uproot
from hist import Hist
from reference_data import PROJECT

from rooflow.formats.datacard import read_datacard

ALL_CLASSES = """
shapes * a pdfs.root w:$PROCESS
shapes summed a histograms.root w:summed
shapes data_obs a pdfs.root w:events
bin a
observation -1
bin a a a a
process fast cubic rising summed
process 0 1 2 3
rate 3 6 1 2
"""


@pytest.fixture(scope="session")
def combine_files(tmp_path_factory):
    """A folder of workspaces that hold Combine's classes."""
    path = tmp_path_factory.mktemp("combine")
    (path / "all.txt").write_text(ALL_CLASSES)
    subprocess.run(
        [sys.executable, PROJECT / "tests/support/combine_files.py", "all.txt"], cwd=path, check=True
    )
    return path


@pytest.fixture
def read(tmp_path):
    """Write a card beside the shape files, and read it."""

    def read(text, **options):
        (tmp_path / "card.txt").write_text(text)
        return read_datacard(tmp_path / "card.txt", **options)

    return read


@pytest.fixture
def card(read, folder):
    """Read a card in which DIR is the module's folder of shape files."""
    return lambda text, **options: read(text.replace("DIR", str(folder)), **options)


@pytest.fixture
def write_histograms(tmp_path):
    """Write TH1 from their contents, or from (contents, errors)."""

    def write(histograms, name="shapes.root"):
        with uproot.recreate(tmp_path / name) as file:
            for key, value in histograms.items():
                contents, errors = value if isinstance(value, tuple) else (value, np.sqrt(np.abs(value)))
                histogram = Hist.new.Reg(len(contents), 100, 200).Weight()
                histogram[...] = np.column_stack([contents, np.square(errors)])
                file[key] = histogram

    return write
