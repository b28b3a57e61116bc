from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rooflow as rf
from rooflow.formats.tables.yield_table import from_table
from rooflow.spec import Poisson

CLEAN = """region,observed,signal,top,top error,VV,VV error
low,31,4.2,21.5,3.1,6.4,1.2
high,3,5.1,1.6,0.5,0.8,0.3
"""
SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and empty rows": CLEAN.replace(",", "\t").replace("\n", "\r\n\t\t\r\n"),
    "a title": "Table 3,,,,,,\n,,,,,,\n" + CLEAN,
    "other headings": "Channel,Data,Signal,top,±,VV,VV_unc\n" + CLEAN.partition("\n")[2],
    "errors in the cells": "SR,N_obs,sig,top,VV\nlow,31,4.2,21.5 ± 3.1,6.4+-1.2\n"
    "high,3,5.1,1.6 +/- 0.5,$0.8 \\pm 0.3$",
    "a total column": "region,observed,signal,top,VV,Total bkg\n"
    "low,31,4.2,21.5±3.1,6.4±1.2,27.9±3.3\nhigh,3,5.1,1.6±0.5,0.8±0.3,2.4±0.6",
    "a total row": CLEAN + "Total,34,9.3,23.1,3.1,7.2,1.2\n",
    "a row for each process": ",low,high\nObserved,31,3\nTotal SM,27.9,2.4\ntop,21.5±3.1,1.6±0.5\n"
    "VV,6.4±1.2,0.8±0.3\nSignal,4.2,5.1",
    "long form": "region,process,yield,uncertainty\nlow,data,31,\n,signal,4.2,\n,top,21.5,3.1\n,VV,6.4,1.2\n"
    "high,top,1.6,0.5\nhigh,VV,0.8,0.3\nhigh,Data,3,\nhigh,signal,5.1,",
    "pandas' index and comments": ",region,observed,signal,top,VV,notes\n"
    "0,low,31,4.2,21.5±3.1,6.4±1.2,new\n1,high,3,5.1,1.6±0.5,0.8±0.3,",
}


def contents(model):
    spec = model.binned_spec()
    return spec.parameters, [
        (c.name, c.observed.tolist(), [(s.name.lower()[:3], s.nominal.tolist()) for s in c.samples])
        for c in spec.channels
    ]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "yields.csv").write_text(text, encoding="utf-8")
        return from_table(tmp_path / "yields.csv", **options)

    return read


def test_one_region_is_the_counting_model(read):
    model = read("observed,signal,zz,zx\n25,17.3 +- 1.3,6.8 +- 0.3,2.6 +- 0.3")
    assert contents(model) == contents(rf.counting(25, (17.3, 1.3), {"zz": (6.8, 0.3), "zx": (2.6, 0.3)}))


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_tables_as_people_keep_them(read, text):
    assert contents(read(text)) == contents(read(CLEAN))


def test_frames_and_the_example_file():
    path = Path(__file__).parents[2] / "workspaces/yields.csv"
    model = from_table(path)
    assert model.channels == ("low mass", "medium mass", "high mass")
    assert model.parameters[1].constraint == Poisson((21.5 / 3.1) ** 2, 21.5 / 3.1**2)
    for frame in (pd.read_csv(path), pd.read_csv(path, index_col=0)):
        assert contents(from_table(frame)) == contents(model)


def test_bins_percentages_and_parts(read):
    text = "region,bin,data,signal,b,b stat,b syst (%)\nsr,1,9,2,10,3,40\n,2,4,3,5,0,20\ncr,1,50,-,50,0,0"
    model = read(text, constraint="normal")
    assert [c.observed.tolist() for c in model.binned_spec().channels] == [[9, 4], [50]]
    assert {p.name: p.constraint.sigma for p in model.parameters[1:]} == {"sr_b[0]": 5, "sr_b[1]": 1}


def test_thousands_follow_the_decimal_mark_of_the_table(read):
    for text in ('data,signal,bkg\n"1,234",2.5,1200', "data;signal;bkg\n1.234;2,5;1 200"):
        channel = read(text).binned_spec().channels[0]
        assert np.ravel([channel.observed, *(s.nominal for s in channel.samples)]).tolist() == [
            1234,
            2.5,
            1200,
        ]


def test_columns_can_be_chosen(read):
    model = read("data,m500,m600,top,S/B\n5,3,2,4,0.75", signal="m600", backgrounds=["top"])
    assert contents(model)[1] == [("sr", [5], [("m60", [2]), ("top", [4])])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("data,signal,a,b2,total\n9,1,4.0,3.0,9.5", "'total' is named as a total"),
        ("data,signal,top,VV,Gesamt\n9,1,4.1,3.2,7.3", "'Gesamt' is the sum"),
        ("data,signal,top,VV,total\n9,1,4.1,3.2,7.3±2.0", "uncertainty of 'total'"),
        ("data,signal,total\n9,1,7", "may include the signal"),
        ("data,signal,top,S/B\n9,1,4,0.25", "'S/B' does not look like"),
        ("mass low,data,signal,top\n100,9,1,4", "'mass low' does not look like"),
        ("data,signal,top,top up,top down\n9,1,4,5,3", "'top up' does not look like"),
        ("data,signal,top,ttbar error\n9,1,4,1", "'ttbar error' holds uncertainties"),
        ("data,signal,top,stat,error\n9,1,4,1,2", "may overlap"),
        ("data,signal 1,signal 2,top\n9,1,2,4", "several columns"),
        ("data,higgs,top\n9,1,4", "no column is named as the signal"),
        ("signal,top\n1,4", "'observed'"),
        ("data,signal,top,Top\n9,1,4,3", "two columns"),
        ("region,data,signal,top\na,9,1,4\na,9,1,4", "region 'a' has 2 rows"),
        ("region,data,signal,top\na,9,1,4\nb,2,1,4\ntotal,15,2,8", "named as a total"),
        ("region,data,signal,top\na,9,1,", "'top' in region 'a': the cell is empty"),
        ("region,data,signal,top\na,-,1,4", "not a number"),
        ("region,data,signal,top\na,9,1,<0.1", "'<0.1' is not a number"),
        ("data;signal;top\n9;1;1.234", "thousands"),
        ("data;signal;top\n9;1;1,234", "thousands"),
        ("data,signal,top\n9,1,0±0.5", "constraint='normal'"),
        ("sample,yield\ndata,3\nsignal,1\ntop,2\ntop,1", "listed twice"),
        ("data,signal,top", "no rows"),
    ],
)
def test_doubtful_tables_are_refused(read, text, cause):
    with pytest.raises(rf.ModelError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "region,HT,data,signal,top\na,300,9,1,4±1\nb,600,2,1,3±1",
        ",a,b\nHT,300,600\ndata,9,2\nsignal,1,1\ntop,4±1,3±1",
    ],
)
def test_other_numbers_are_no_background(read, tmp_path, text):
    with pytest.raises(rf.ModelError, match="nothing shows that 'HT' is a background"):
        read(text)
    model = rf.load(tmp_path / "yields.csv", backgrounds="top")
    assert [sample.name for sample in model.binned_spec().channels[0].samples] == ["signal", "top"]
    assert "'HT'" in model.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "data,signal,top,top error,VV\n9,1,4,0,3±0",
        "data,signal,top,VV,total\n9,1,4,3,7",
        "data,signal,bkg 1,bkg2\n9,1,4,3",
        "sample,yield\ndata,9\nsignal,1\ntop,4\nVV,3",
    ],
)
def test_what_shows_a_background(read, text):
    assert [s.nominal.item() for s in read(text).binned_spec().channels[0].samples] == [1, 4, 3]


def test_a_scale_factor_with_an_error_is_no_background(read):
    with pytest.raises(rf.ModelError, match="'top SF' does not look like"):
        read("data,signal,top,top SF\n9,1,4±1,1.02±0.03")


def test_a_table_of_three_thousand_columns():
    columns = {"observed": [3100], "signal": [40]}
    for number in range(1500):
        columns |= {f"process {number}": [2.0], f"process {number} error": [0.5]}
    result = rf.yields(rf.from_table(columns, constraint="normal"), fit=False)
    assert tuple(result.total(result.backgrounds)) == pytest.approx((3000, 0.5 * 1500**0.5))
