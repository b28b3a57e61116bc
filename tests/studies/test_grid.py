"""Many signals on one background."""

import json

import jsonpatch
import numpy as np
import pandas as pd
import pyhf
import pytest
from examples import one_bin_search
from reference_data import PROJECT, reference_file

import rooflow as rf
from rooflow.cli import main
from rooflow.engines.selection import select_engine
from rooflow.runners.exclusion import Exclusion


def test_yields_agree_with_the_closed_form():
    signals = np.linspace(1, 12, 40)
    frame = rf.grid(one_bin_search(), signals[:, None], limits=True, workers=2).to_pandas()
    assert frame.cls_expected.to_numpy() == pytest.approx(rf.stats.expected_cls(signals, 5, 2), rel=1e-5)
    assert (frame.limit_expected * signals).to_numpy() == pytest.approx(7 * 0.93802, rel=1e-4)


def test_a_failed_point_stays_in_its_row_and_names_stay_text(tmp_path):
    (tmp_path / "signals.csv").write_text(
        "Name;mass;Bin_0\r\n=cmd();100;7\r\n\r\nempty;200;0\r\ntypo;300;x\r\n"
    )
    result = rf.grid(one_bin_search(), tmp_path / "signals.csv")
    good, empty, typo = result.points
    assert (good["mass"], good["cls_observed"], good["error"]) == (
        100,
        pytest.approx(0.038364, rel=1e-4),
        None,
    )
    assert (empty["cls_observed"], "nothing about 'mu'" in empty["error"], "the signal" in typo["error"]) == (
        None,
        True,
        True,
    )
    assert result.to_csv().splitlines()[1].startswith("'=cmd()")


def test_patches_do_not_leak_into_each_other(tmp_path):
    background = PROJECT / "tests" / "cases" / "shared_normsys_histosys.json"
    patches = {
        "a_1": [{"op": "replace", "path": "/channels/0/samples/1/data/0", "value": 70.0}],
        "b_2": [{"op": "remove", "path": "/channels/0/samples/7"}],
        "c_3": [{"op": "replace", "path": "/channels/0/samples/0/data/2", "value": 20.0}],
    }
    for name, patch in patches.items():
        (tmp_path / f"patch.{name}.json").write_text(json.dumps(patch))
    first, broken, last = rf.grid(background, patches=tmp_path).points
    assert "does not fit" in broken["error"]
    for point in (first, last):
        alone = rf.load(background, patch=tmp_path / f"patch.{point['name']}.json")
        assert point["cls_observed"] == rf.Asymptotic(alone).cls().observed


def test_patchset_gives_coordinates():
    background, patchset = (
        reference_file(f"pyhf/sbottom/{n}") for n in ("RegionA/BkgOnly.json", "patchset_A.json")
    )
    result = rf.grid(background, patches=patchset)
    assert result.coordinates == ("msb", "mn2", "mn1")
    assert (result.points[0]["msb"], result.points[0]["cls_observed"]) == (
        1300,
        pytest.approx(0.244437, rel=1e-4),
    )


def _statistics_by_pyhfs_likelihood(background, patch):
    """q-tilde on the data and on Asimov data, with pyhf's likelihood evaluated at rooflow's minima."""
    engine = select_engine(rf.load(background, patch=patch), "newton")[0]
    exclusion = Exclusion(engine, engine.parameters[engine.position("mu_SIG")])
    workspace = pyhf.Workspace(
        jsonpatch.apply_patch(*(json.loads(f.read_text()) for f in (background, patch)))
    )
    pdf = workspace.model()
    order = [engine.position(name) for name in pdf.config.par_names]
    statistics = []
    asimov = pdf.expected_data(exclusion.background.best.values[order])
    for profile, data in ((exclusion.observed, workspace.data(pdf)), (exclusion.background, asimov)):
        held, free = (fit.values[order] for fit in (profile.at(1.0), profile.best))
        ranges = pdf.config.suggested_bounds()
        beyond = {
            n
            for n, x, (a, b) in zip(pdf.config.par_names, held, ranges, strict=True)
            if x and not a <= x <= b
        }
        assert beyond <= {stop.name for stop in exclusion.stops([1.0]) if stop.tool == "pyhf"}
        statistics.append(2 * (pdf.logpdf(free, data) - pdf.logpdf(held, data))[0])
    return statistics, exclusion.statistics(1.0)[:2]


def test_sbottom_grid(tmp_path):
    folder = reference_file("pyhf/sbottom/RegionA")
    assert (
        main(
            [
                "grid",
                str(folder / "BkgOnly.json"),
                "--patches",
                str(folder),
                "--output",
                str(tmp_path / "grid.csv"),
            ]
        )
        == 0
    )
    ours = pd.read_csv(tmp_path / "grid.csv", index_col="name")
    expected = pd.DataFrame(
        json.loads((folder.parent / "expected_A.json").read_text()), ["cls_observed", "cls_expected"]
    ).T
    assert (len(ours), ours.error.count()) == (217, 0)
    ratio = ours.loc[expected.index, expected.columns] / expected
    differing = ratio.index[((ratio - 1).abs() > 3e-3).any(axis=1)]
    # Beyond 9 sigma the reference's fits can stop in a shallower minimum, which makes CLs too small.
    assert len(differing) <= 7
    assert (expected.loc[differing] < 1e-18).all(axis=None)
    assert (ratio.loc[differing] > 1).all(axis=None)
    for name in differing:
        theirs, own = _statistics_by_pyhfs_likelihood(folder / "BkgOnly.json", folder / f"patch.{name}.json")
        assert theirs == pytest.approx(own, abs=1e-6)
