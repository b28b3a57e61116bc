"""Submissions, as HEPData's validator and pyhf see them."""

import json
import tarfile

import pandas as pd
import pyhf
import pytest
import yaml
from matplotlib.figure import Figure
from with_pyhf import pyhf_cls

import rooflow as rf
from rooflow.publishing.records import library

INSPIRE = 1234567


def search(scale=1.0, top=50):
    def background(*yields):
        shape = rf.Shape("jes", up=[1.1 * each for each in yields])
        return {"top": rf.Sample(yields, stat=[1] * len(yields), modifiers=[shape])}

    signal = rf.Sample([4 * scale, 9 * scale], stat=[0.4, 0.5], modifiers=[rf.Norm("th", down=0.9, up=1.1)])
    return rf.templates(
        {
            "SR": rf.Channel([55, 11], signal, background(top, 9), edges=[500, 800, 2000], title="m [GeV]"),
            "CR": rf.Channel([210], None, background(200)),
            "VR": rf.Channel([31], None, background(30), role="validation"),
        }
    )


def is_valid(**where):
    library()
    from hepdata_validator.full_submission_validator import FullSubmissionValidator

    validator = FullSubmissionValidator(autoload_remote_schemas=False)
    return validator.validate(**{kind: str(path) for kind, path in where.items()})


def columns(file):
    table = yaml.safe_load(file.read_text())
    variables = table["independent_variables"] + table["dependent_variables"]
    return {each["header"]["name"]: each["values"] for each in reversed(variables)}


def patched(folder, point):
    background = pyhf.Workspace(json.loads((folder / "background_limits.json").read_text()))
    return pyhf.PatchSet(json.loads((folder / "patchset_limits.json").read_text())).apply(background, point)


def test_a_whole_submission(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, folder, figure = search(), tmp_path / "record", Figure(figsize=(3, 2))
    grid = rf.grid({(300, 100): model, (400, 0.5): search(0.5, 53)}, limits=True, workers=1)
    yields, fit, limit = rf.yields(model), rf.fit(model, minos=True), rf.Asymptotic(model).upper_limit()
    discovery = rf.discovery_table(model, "SR", luminosity=139, method="asymptotic")
    results = {"Limits": grid, "Yields": yields, "Fit": fit, "Limit": limit, "Regions": yields.regions()}
    results |= {"Sources": yields.uncertainties(), "Discovery": discovery, "Pulls": rf.pulls(model)}
    results["Contour"] = pd.DataFrame({"x": [1.5, 2], "y": [3, None]})
    options = {"figures": {"Limits": figure.subplots()}, "units": {"x": "GeV"}, "energy": 13.6}
    with pytest.warns(rf.RooflowWarning, match="lacks the validation channels 'VR'"):
        made = rf.hepdata("record", results, model=model, inspire=INSPIRE, archive="a.tar.gz", **options)

    assert is_valid(directory=folder)
    assert is_valid(archive=tmp_path / "a.tar.gz")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tar.gz", "record"]
    assert {"thumb_figure_limits.png", "fit_correlations.yaml"} < set(made.files)
    assert not any(b"/tmp" in file.read_bytes() for file in folder.iterdir())
    assert "13600" in (folder / "submission.yaml").read_text()

    table = columns(folder / "limits.yaml")
    for index, point in enumerate([(300, 100), (400, 0.5)]):
        workspace, ours = patched(folder, point), table["Upper limit, observed"][index]["value"]
        assert ours == pytest.approx(grid.points[index]["limit_observed"])
        assert pyhf_cls(workspace, ours)[0] == pytest.approx(0.05, rel=3e-3)
        expected = table["Upper limit, expected"][index]["value"]
        assert pyhf_cls(workspace, expected)[1] == pytest.approx(0.05, rel=3e-3)
    likelihood = json.loads((folder / "likelihood.json").read_text())
    assert [channel["name"] for channel in likelihood["channels"]] == ["SR", "CR"]
    assert pyhf_cls(likelihood, limit.observed)[0] == pytest.approx(0.05, rel=3e-3)
    background = pyhf.Workspace(json.loads((folder / "background_limits.json").read_text()))
    assert background.model(poi_name=None).config.samples == ["top"]

    bins, top = columns(folder / "yields_sr.yaml"), yields.bins("SR", "top")
    assert bins["m [GeV]"] == [{"low": 500, "high": 800}, {"low": 800, "high": 2000}]
    assert bins["Observed"] == [{"value": 55}, {"value": 11}]
    found = bins["Total background"][1]
    assert [found["value"], found["errors"][0]["symerror"]] == pytest.approx([top.value[1], top.error[1]])
    errors = columns(folder / "fit.yaml")["Best fit"][list(fit.errors).index("mu")]["errors"][0]["asymerror"]
    assert errors == pytest.approx({"minus": fit.errors_down["mu"], "plus": fit.errors_up["mu"]})
    found = columns(folder / "discovery.yaml")["Upper limit, expected +1 sigma"][0]["value"]
    assert found == pytest.approx(discovery.regions[0].expected.plus_1)
    assert columns(folder / "contour.yaml")["y"] == [{"value": 3}, {"value": "-"}]


def test_grids_of_yields_and_of_patches_become_patchsets(tmp_path):
    model = search().masked("VR")
    of_yields = rf.grid(model, {"a b": [9, 2, 0], "new bin": [3, 5, 4]})
    with pytest.warns(rf.RooflowWarning, match="ins0000000"):
        rf.hepdata(tmp_path / "first", {"Limits": of_yields}, model=model)
    of_patches = rf.grid(
        tmp_path / "first/background_limits.json", patches=tmp_path / "first/patchset_limits.json"
    )
    rf.hepdata(tmp_path / "second", {"Limits": of_patches}, patchsets=True, inspire=INSPIRE)
    for folder in tmp_path.iterdir():
        assert is_valid(directory=folder)
        for name, row in zip(["a_b", "new_bin"], of_yields.points, strict=True):
            ours = [row["cls_observed"], row["cls_expected"]]
            assert pyhf_cls(patched(folder, name)) == pytest.approx(ours, rel=3e-3)


def test_inexact_likelihoods_say_so_in_the_record(tmp_path):
    model = rf.counting(14, 6, (12, 3), constraint="lognormal")
    results = {"Limits": rf.grid({1: model})}
    with pytest.raises(rf.ModelError, match="exact=False"):
        rf.hepdata(tmp_path, results, model=model)
    with pytest.warns(rf.RooflowWarning, match="1 of 1 patches .* limit moves"):
        made = rf.hepdata(tmp_path, results, model=model, exact=False)
    assert "approximation" in (tmp_path / "submission.yaml").read_text()
    limit = made.patches["Limits"]["1"].file_limit.observed
    assert pyhf_cls(patched(tmp_path, "1"), limit)[0] == pytest.approx(0.05, rel=3e-3)


def test_a_grid_whose_file_has_changed_is_refused(tmp_path):
    rf.export(rf.counting(14, 6, (12, 3)), file := tmp_path / "point.json")
    grid = rf.grid({1: file})
    rf.export(rf.counting(14, 7, (12, 3)), file)
    with pytest.raises(rf.ModelError, match="run the grid again"):
        rf.hepdata(tmp_path / "record", {"Limits": grid}, patchsets=True)


def test_only_its_own_unchanged_files_are_replaced(tmp_path):
    frame, folder = pd.DataFrame({"x": [1], "y": [2]}), tmp_path / "record"
    rf.hepdata(folder, {"Old": frame, "Edited": frame, "Kept": frame})
    for name in ("edited.yaml", "mine.yaml"):
        (folder / name).write_text("mine")
    with pytest.warns(rf.RooflowWarning, match="no other files"):
        rf.hepdata(folder, {"Kept": 2 * frame})
    rf.hepdata(folder, {"Kept": 3 * frame}, archive=tmp_path / "a.tar.gz")
    with tarfile.open(tmp_path / "a.tar.gz") as archive:
        assert archive.getnames() == ["kept.yaml", "submission.yaml"]
    with pytest.raises(rf.ModelError, match=r"'mine\.yaml'"):
        rf.hepdata(folder, {"Kept": frame, "Mine": frame})
    with (folder / "submission.yaml").open("a") as index:
        index.write("# mine\n")
    with pytest.raises(rf.ModelError, match=r"'submission\.yaml'"):
        rf.hepdata(folder, {"Kept": frame})
    assert [f.read_text() for f in sorted(folder.iterdir())][::2] == ["mine", "mine"]
    assert columns(folder / "kept.yaml")["y"] == [{"value": 6}]


FRAME = pd.DataFrame({"x": [1], "y": [2]})
REFUSED = {
    "is blind": lambda: ({"A": FRAME}, {"model": search().blinded("SR")}),
    "can name a file": lambda: ({"../A": FRAME}, {}),
    "the file of the index": lambda: ({"Submission": FRAME}, {}),
    "the file of the table 'A b'": lambda: ({"A b": FRAME, "a_b": FRAME}, {}),
    "a pandas DataFrame": lambda: ({"A": [1, 2]}, {}),
    "unknown table 'B'": lambda: ({"A": FRAME}, {"descriptions": {"B": "text"}}),
    "as an image": lambda: ({"A": FRAME}, {"figures": {"A": "absent.png"}}),
    "a matplotlib figure": lambda: ({"A": FRAME}, {"figures": {"A": 3}}),
    "in TeV": lambda: ({"A": FRAME}, {"energy": 13000}),
    "HEPData would reject": lambda: ({"A": FRAME.assign(x="1-2")}, {}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_cause_and_writes_nothing(tmp_path, cause):
    results, options = REFUSED[cause]()
    with pytest.raises(rf.ModelError, match=cause):
        rf.hepdata(tmp_path / "record", results, **options)
    assert not list(tmp_path.iterdir())


def test_a_grid_of_patches_keeps_its_own_background(tmp_path):
    def sample(name, events, error, *more):
        modifiers = [{"name": "stat", "type": "staterror", "data": [error]}, *more]
        return {"name": name, "data": [events], "modifiers": modifiers}

    background = {
        "channels": [{"name": "sr", "samples": [sample("b", 20, 2)]}],
        "observations": [{"name": "sr", "data": [21]}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    signal = sample("s", 10, 4, {"name": "mu", "type": "normfactor", "data": None})
    patch = [{"op": "add", "path": "/channels/0/samples/0", "value": signal}]
    (tmp_path / "background.json").write_text(json.dumps(background))
    (tmp_path / "patch.s_300.json").write_text(json.dumps(patch))
    grid = rf.grid(tmp_path / "background.json", patches=tmp_path)
    rf.hepdata(folder := tmp_path / "record", {"Limits": grid}, patchsets=True, inspire=INSPIRE)
    written = json.loads((folder / "background_limits.json").read_text())
    assert written["channels"][0]["samples"][0]["modifiers"][0]["data"] == pytest.approx([2])
    assert pyhf_cls(patched(folder, (300,)))[0] == pytest.approx(grid.points[0]["cls_observed"], rel=3e-3)
