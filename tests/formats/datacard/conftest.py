import numpy as np
import pytest
import uproot
from hist import Hist

from rooflow.formats.datacard import read_datacard


@pytest.fixture
def read(tmp_path):
    """Write a card beside the shape files, and read it."""

    def read(text, **options):
        (tmp_path / "card.txt").write_text(text)
        return read_datacard(tmp_path / "card.txt", **options)

    return read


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
