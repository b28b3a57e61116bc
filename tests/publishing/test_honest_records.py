"""What must not enter a record, or a figure of limits, as something that it is not."""

import pytest
import yaml
from examples import on_off, two_bins

import rooflow as rf

pytestmark = pytest.mark.filterwarnings("ignore::rooflow.errors.RooflowWarning")


def coupled():
    top = rf.Sample([100], modifiers=[rf.Factor("1 + 0.2*c + c*c", c=(1, -5, 5))])
    return rf.templates({"sr": rf.Channel([140], backgrounds={"top": top})}, poi="c")


def test_limits_in_events_are_drawn_as_multiples_of_the_signal():
    grid = rf.grid({size: rf.on_off(22, 200, 10, signal=size) for size in (10, 40)}, limits=True, workers=1)
    observed = rf.plots.limits(grid, cross_section=lambda size: size / 139).lines[0].get_ydata()
    assert observed == pytest.approx(grid.to_pandas().limit_observed / 139)
    with pytest.raises(rf.ModelError, match="not in proportion"):
        rf.plots.limits(rf.grid({1: coupled(), 2: coupled()}, limits=True, workers=1), cross_section=1)


def test_a_record_has_all_pieces_and_says_what_is_expected(tmp_path):
    interval, expected = rf.ProfileLikelihood(coupled()).interval(), rf.fit(on_off().asimov())
    tables = {"Coupling": interval, "Fit": expected, "Yields": rf.yields(coupled())}
    rf.hepdata(tmp_path, tables, descriptions={"Fit": "Mine."})
    lower = yaml.safe_load((tmp_path / "coupling.yaml").read_text())["dependent_variables"][0]["values"]
    assert [each["value"] for each in lower] == pytest.approx(
        [piece[0] for piece in interval.pieces], rel=1e-4
    )
    assert len(lower) == 2
    assert "Mine. These are expected results" in " ".join((tmp_path / "submission.yaml").read_text().split())
    assert (tmp_path / "yields.yaml").read_text().count("name: top") == 1


def test_stand_ins_and_offsets_are_refused(tmp_path):
    with pytest.raises(rf.ModelError, match="would pass for observed"):
        rf.hepdata(tmp_path, {"Fit": rf.fit(two_bins())}, model=two_bins().asimov())
    with pytest.raises(rf.ModelError, match="hidden"):
        rf.hepdata(tmp_path, {"s": rf.ProfileLikelihood(on_off().hidden("s", key="k")).interval()})


def test_an_empty_signal_bin_has_a_patch_and_only_an_own_archive_is_replaced(tmp_path):
    model = rf.templates({"SR": rf.Channel([20, 9], rf.Sample([4, 5], stat=[0.4, 0.5]), {"b": [19, 8]})})
    tables, archive = {"Limits": rf.grid(model, {"a": [0, 6]}, workers=1)}, tmp_path / "record.tar.gz"
    for _ in range(2):
        assert (
            "patchset_limits.json"
            in rf.hepdata(tmp_path / "r", tables, patchsets=True, archive=archive).files
        )
    archive.write_text("mine")
    with pytest.raises(rf.ModelError, match="no archive that rooflow wrote"):
        rf.hepdata(tmp_path / "r", tables, archive=archive)
    assert archive.read_text() == "mine"
