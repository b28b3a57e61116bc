"""What readers say about input that has no effect, and forms at the edge of a format."""

import hist
import pytest
import uproot

import rooflow as rf
from rooflow._root import root

LOST = "bins without a positive yield lose their statistical error: 'sr[1]'"


def test_pyhf_names_the_bins_that_keep_no_error():
    def sample(name, kind, yields, errors):
        return {"name": name, "data": yields, "modifiers": [{"name": name, "type": kind, "data": errors}]}

    samples = [
        sample("a", "staterror", [4, 0, 0], [1, 1, 1]),
        sample("b", "shapesys", [1, 1, 1], [0, 0, 0.3]),
    ]
    document = {
        "channels": [{"name": "sr", "samples": samples}],
        "observations": [{"name": "sr", "data": [5, 4, 1]}],
        "measurements": [{"name": "m", "config": {"poi": "", "parameters": []}}],
        "version": "1.0.0",
    }
    assert rf.load(document).notes == (f"as in pyhf, {LOST}",)


def test_xml_names_the_bins_that_keep_no_error(tmp_path):
    if not hasattr(root().RooStats.HistFactory, "ConfigParser"):
        pytest.skip("this ROOT has no XML reader")
    with uproot.recreate(tmp_path / "h.root") as file:
        for name, bins in {"d": [(5, 5), (4, 4)], "s": [(2, 0), (2, 0)], "b": [(4, 1), (0, 2)]}.items():
            histogram = hist.Hist.new.Reg(2, 0, 2).Weight()
            histogram[...] = bins
            file[name] = histogram
    (tmp_path / "sr.xml").write_text(
        '<Channel Name="sr" InputFile="h.root"><Data HistoName="d"/>'
        '<Sample Name="s" HistoName="s"><NormFactor Name="mu" Val="1" Low="0" High="9"/></Sample>'
        '<Sample Name="b" HistoName="b"><StatError Activate="True"/></Sample></Channel>'
    )
    (tmp_path / "top.xml").write_text(
        '<Combination OutputFilePrefix="o"><Input>sr.xml</Input>'
        '<Measurement Name="m" Lumi="1" LumiRelErr="0.05"><POI>mu</POI></Measurement></Combination>'
    )
    assert rf.load(tmp_path / "top.xml").notes == (f"as in HistFactory, {LOST}",)


def test_a_datacard_names_the_keywords_that_it_does_not_use(tmp_path):
    card = tmp_path / "card.txt"
    card.write_text(
        "imax 1\njmax 1\nkmax 0\nbin a\nobservation 5\nbin a a\nprocess s b\nprocess 0 1\nrate 2 3\n"
    )
    assert not rf.load(card).notes
    assert rf.load(card, keywords={"ERA": "2018"}).notes[0].endswith("no effect: 'ERA'")


def test_hs3_reads_a_poisson_with_the_standards_keys_alone():
    document = {
        "metadata": {"hs3_version": "0.2"},
        "distributions": [{"name": "count", "type": "poisson_dist", "x": "n", "mean": "rate"}],
        "data": [{"name": "seen", "type": "point", "value": 11}],
        "likelihoods": [{"name": "all", "distributions": ["count"], "data": ["seen"]}],
        "domains": [{"name": "d", "type": "product_domain", "axes": [{"name": "rate", "min": 0, "max": 50}]}],
        "parameter_points": [{"name": "default_values", "parameters": [{"name": "rate", "value": 5}]}],
    }
    assert rf.fit(rf.load(document)).values["rate"] == pytest.approx(11, rel=1e-3)


def test_pyhf_refuses_shared_poisson_factors_around_an_empty_bin(tmp_path):
    backgrounds = {name: rf.Sample([4, 0], stat=[0.5, 0.8]) for name in "ab"}
    model = rf.templates({"sr": rf.Channel([5, 2], [2, 2], backgrounds)}, stat_constraint="poisson")
    with pytest.raises(rf.ModelError, match=r"absent from bin 1.*stat_constraint='normal'"):
        rf.export(model, tmp_path / "model.json")
