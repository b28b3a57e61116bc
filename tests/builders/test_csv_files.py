"""Yields, events and signals in CSV files as spreadsheets save them."""

import pytest

import rooflow as rf
from rooflow.formats.tables.event_csv import read_events
from rooflow.formats.tables.signals import yield_points


def read_yields(path):
    return [(c.name, [s.nominal.item() for s in c.samples]) for c in rf.load(path).binned_spec().channels]


def read_masses(path):
    frame = read_events(path, ["Gaussian::g(mass[0,2000], mean[5,0,10], 1)"], [])
    return {name: frame[name].astype(float).tolist() for name in ("mass", "weight") if name in frame}


def read_signals(path):
    return [(p.name, list(p.coordinates.values()), p.source) for p in yield_points(path)]


KINDS = {
    "yields": (
        read_yields,
        "region,data,signal,background\na,4,1.5,1200.25\nb,3,2,0.5\n",
        "Total,7,3.5,1200.75\n",
        [("a", [1.5, 1200.25]), ("b", [2, 0.5])],
    ),
    "events": (
        read_masses,
        "run,mass,weight\na,1200.25,1.5\nb,0.5,2\n",
        "Total,,3.5\n",
        {"mass": [1200.25, 0.5], "weight": [1.5, 2]},
    ),
    "signals": (
        read_signals,
        "name,m,bin_0,bin_1\na,0.5,1.5,1200.25\nb,7,2,0.5\n",
        "Total,,3.5,1200.75\n",
        [("a", [0.5], [1.5, 1200.25]), ("b", [7], [2, 0.5])],
    ),
}


def continental(text):
    return text.replace(",", ";").replace(".", ",")


SAVED = {
    "clean": lambda text, _: text,
    "decimal commas": lambda text, _: continental(text),
    "thousands": lambda text, _: continental(text).replace("1200", "1.200"),
    "a title with a comma": lambda text, _: "Run 2, final\n\n" + continental(text),
    "a declared separator": lambda text, _: "sep=|\n" + text.replace(",", "|"),
    "Windows": lambda text, _: "\ufeff" + text.replace("\n", ",\r\n,,\r\n"),
    "capitals": lambda text, _: text.partition("\n")[0].upper() + "\n" + text.partition("\n")[2],
    "a total": lambda text, total: continental(text + total),
}


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8", newline="")
        return tmp_path / "table.csv"

    return saved


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_read_alike(saved, kind, way):
    read, text, total, expected = KINDS[kind]
    assert read(saved(SAVED[way](text, total))) == expected


@pytest.mark.parametrize("text", ["mass\n1,5\n3\n", "Masses, in GeV\nMass\n1,5\n3,0", 'mass\n"1,5"\n3'])
def test_one_column_of_decimal_commas(saved, text):
    assert read_masses(saved(text)) == {"mass": [1.5, 3]}


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_masses, "mass,weight\n1,5,2\n", "line 2 has a cell without a heading"),
        (read_masses, "mass;weight\n1,234;2\n", "'1,234' may have a decimal mark"),
        (read_masses, "4,1\nmass,weight\n1,2\n", "line 1 holds numbers"),
        (read_signals, "name;bin_0\na;1.234\n", "thousands separator"),
        (read_signals, "name,bin_0\na,1\nb,2\nTotal,7\n", "not the sum"),
        (read_signals, "name,bin_0,bin_0 error\na,5,1\n", "'bin_0 error' is neither"),
        (read_signals, "name,bin_0,syst\na,5,1\n", "'syst' is neither"),
    ],
)
def test_doubtful_files_are_refused(saved, read, text, cause):
    with pytest.raises(rf.ModelError, match=cause):
        read(saved(text))


def test_far_too_many_cells_are_refused_before_the_rest_is_parsed(tmp_path):
    path = tmp_path / "yields.csv"
    path.write_text(
        "region,observed,signal,background\n" + "sr,5,1,4\n" * 510_000 + "a,row,that,is,too,long\n"
    )
    with pytest.raises(rf.ModelError, match=r"yields.csv: has more cells than the limit of 1000000; merge"):
        rf.from_table(path)
