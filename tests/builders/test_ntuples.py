"""Templates from events, against numpy and cabinetry."""

import numpy as np
import pandas as pd
import pytest
import uproot

import rooflow as rf
from rooflow.builders.ntuples import columns, filling

EDGES = [100.0, 200, 350, 600]
REGIONS = {
    "SR": {"cut": "met > 200 && n_b >= 2", "variable": "meff", "edges": EDGES},
    "CR": {"cut": "met <= 200", "variable": "meff", "edges": EDGES},
    "VR": {"cut": "met > 200 && n_b < 2", "variable": "meff", "edges": EDGES, "role": "validation"},
}


def events(size, seed, stretch=1.0):
    rng = np.random.default_rng(seed)
    return {
        "met": (stretch * rng.exponential(200, size)).astype("float32"),
        "meff": stretch * rng.gamma(4, 80, size),
        "n_b": rng.poisson(1.5, size).astype("int32"),
        "w": rng.normal(0.1, 0.08, size),
        "sf": rng.uniform(1.0, 1.2, size),
    }


def write(path, **trees):
    with uproot.recreate(path) as file:
        for name, own in trees.items():
            file.mktree(name, {key: values.dtype for key, values in own.items()}).extend(own)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ntuples")
    write(folder / "data.root", events=events(1100, 1))
    write(folder / "stop.root", events=events(500, 2, 1.5))
    for part in (1, 2):
        stretched = {"up": events(5000, 2 + part, 1.05), "down": events(5000, 2 + part, 0.96)}
        write(folder / f"top_{part}.root", events=events(5000, 2 + part), **stretched)
    return folder


def build(folder, **changes):
    given = {
        "tree": "events",
        "regions": REGIONS,
        "data": {"files": "data.root"},
        "signals": {"stop": {"files": "stop.root", "weight": "w"}},
        "backgrounds": {"top": {"files": ["top_*.root", "top_1.root"], "weight": "w", "free": "k_top"}},
        "systematics": {
            "lumi": {"norm": 0.02},
            "btag": {"weight": {"up": "w * sf", "down": "w / sf"}, "samples": "top"},
            "jes": {"tree": {"up": "up", "down": "down"}, "samples": "top"},
        },
    }
    return rf.from_ntuples(**given | changes, folder=folder)


def top_in_sr(stretch=1.0, weight=lambda own: own["w"]):
    frame = pd.concat(pd.DataFrame(events(5000, seed, stretch)) for seed in (3, 4)).query(
        "met > 200 and n_b >= 2"
    )
    return np.histogram(frame["meff"], EDGES, weights=weight(frame))[0]


def top_at(model, **values):
    held = model.with_values(values).fixed(*values) if values else model
    return rf.yields(held, fit=False).bins("SR", "top").value


def test_the_templates_are_numpys(folder, monkeypatch):
    monkeypatch.setattr(columns, "_EVENTS_AT_ONCE", 1500)
    model = build(folder)
    assert top_at(model) == pytest.approx(top_in_sr())
    assert top_at(model, jes=1) == pytest.approx(top_in_sr(1.05))
    assert top_at(model, jes=-1) == pytest.approx(top_in_sr(0.96))
    assert top_at(model, btag=1) == pytest.approx(top_in_sr(weight=lambda own: own["w"] * own["sf"]))
    errors = rf.yields(model.fixed("jes", "btag", "lumi"), fit=False).bins("SR", "top").error
    assert errors == pytest.approx(np.sqrt(top_in_sr(weight=lambda own: own["w"] ** 2)))


def test_each_tree_is_read_once(folder, monkeypatch):
    read = []
    monkeypatch.setattr(
        filling, "pieces", lambda source, names: read.append(source) or columns.pieces(source, names)
    )
    build(folder)
    assert len(read) == len(set(read)) == 8


def test_cabinetry_has_the_same_templates_and_predictions(folder, tmp_path):
    import cabinetry
    import pyhf

    cuts = {"SR": "(met > 200) & (n_b >= 2)", "CR": "met <= 200", "VR": "(met > 200) & (n_b < 2)"}

    def varied(name, key, up, down):
        return {"Name": name, "Up": {key: up}, "Down": {key: down}, "Samples": "top", "Type": "NormPlusShape"}

    config = {
        "General": {
            "Measurement": "m",
            "POI": "k_top",
            "HistogramFolder": f"{tmp_path}/",
            "InputPath": f"{folder}/{{SamplePath}}",
        },
        "Regions": [
            {"Name": n, "Variable": "meff", "Filter": cut, "Binning": EDGES} for n, cut in cuts.items()
        ],
        "Samples": [
            {"Name": "data", "Tree": "events", "SamplePath": "data.root", "Data": True},
            {"Name": "top", "Tree": "events", "SamplePath": ["top_1.root", "top_2.root"], "Weight": "w"},
        ],
        "Systematics": [varied("btag", "Weight", "w * sf", "w / sf"), varied("jes", "Tree", "up", "down")],
        "NormFactors": [{"Name": "k_top", "Samples": "top", "Nominal": 1, "Bounds": [0, 5]}],
    }
    cabinetry.templates.build(config)
    cabinetry.templates.postprocess(config)
    whole = pyhf.Workspace(cabinetry.workspace.build(config))
    fitted = cabinetry.fit.fit(
        *cabinetry.model_utils.model_and_data(whole.prune(channels=["VR"])), tolerance=1e-4
    )
    theirs = cabinetry.model_utils.prediction(
        whole.model(), fit_results=cabinetry.model_utils.match_fit_results(whole.model(), fitted)
    )
    model = build(folder, signals={}, poi=["k_top"]).pruned("lumi")
    ours, place = rf.yields(model), theirs.model.config.channels.index("VR")
    for channel in whole["channels"]:
        assert ours.bins(channel["name"], stage="prefit").value == pytest.approx(
            channel["samples"][0]["data"]
        )
    assert ours.bins("VR").value == pytest.approx(theirs.model_yields[place][0], rel=1e-3)
    assert ours.bins("VR").error == pytest.approx(theirs.total_stdev_model_bins[place][-1], rel=0.03)


def test_parquet_and_a_model_file_give_the_same(folder, tmp_path):
    pd.concat(pd.DataFrame(events(5000, seed)) for seed in (3, 4)).to_parquet(tmp_path / "top.parquet")
    (tmp_path / "model.yaml").write_text(f"""version: 1
ntuples:
  regions:
    SR: {{cut: met > 200 && n_b >= 2, variable: meff, edges: {EDGES}, title: "m [GeV]"}}
  signals:
    stop: {{files: {folder}/stop.root, weight: w}}
  backgrounds:
    top: {{files: [top.parquet], weight: w, free: k_top}}
  systematics:
    btag: {{weight: {{up: w * sf}}, samples: top}}
""")
    model = rf.load(tmp_path / "model.yaml")
    assert top_at(model, btag=-1) == pytest.approx(top_in_sr(weight=lambda own: own["w"] * (2 - own["sf"])))
    assert (model.blind_channels, model.spec.channels[0].title) == (("SR",), "m [GeV]")


def test_events_that_are_left_out_are_counted(tmp_path):
    own = {"x": np.array([-1, 0, 0.5, 2, 7, np.nan, 1.5, 1.5]), "w": np.array([1, 1, 1, 1, 1, 1, np.inf, 1])}
    write(tmp_path / "a.root", only=own | {"c": np.array([1, 1, 1, 1, 1, 1, 1, np.nan])})
    region = {"cut": "c > 0", "variable": "x", "edges": [0, 1, 2]}
    model = rf.from_ntuples(
        regions={"cut": region, "folded": region | {"overflow": True, "role": "validation"}},
        backgrounds={"b": {"files": tmp_path / "a.root", "weight": "w * ((x > -9) + (x < 9)) / 2"}},
    )
    assert [channel.samples[0].nominal.tolist() for channel in model.spec.channels] == [[2, 0], [3, 2]]
    assert "outside the edges are left out: 3 of b in cut" in model.notes[0]
    assert "not finite are left out: 3 of b in cut; 3 of b in folded" in model.notes[1]
    assert "share events with fitted ones: folded with cut" in model.notes[2]


def test_fitted_regions_share_no_event(folder):
    with pytest.raises(rf.ModelError, match="'SR' and 'tight' share events"):
        build(folder, regions=REGIONS | {"tight": {"cut": "met > 400"}})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": {"files": "none*.root"}}, "no file matches"),
        ({"tree": None}, "3 trees"),
        ({"systematics": {"jer": {"tree": {"up": "jer"}}}}, "unknown tree 'jer'"),
        ({"systematics": {"pdf": {"weight": {"up": "w * pdf"}}}}, "'pdf'"),
        ({"systematics": {"pdf": {"files": {"up": "data.root"}}}}, "different ones"),
        ({"regions": {"SR": {"cut": "(met > 1) & (n_b > 1)"}}}, "write &&"),
        ({"regions": {"SR": {"cut": "100 < met < 200"}}}, "compares a comparison"),
        ({"regions": {"SR": {"cut": "system(met)"}}}, "unknown function"),
        ({"regions": {"SR": {"variable": "met"}}}, "go together"),
        ({"data": {"files": "data.root", "weight": "w"}}, "unknown key 'weight'"),
    ],
)
def test_faults_are_found_before_any_reading(folder, monkeypatch, changes, cause):
    monkeypatch.setattr(filling, "pieces", None)
    with pytest.raises(rf.ModelError, match=cause):
        build(folder, **changes)


def test_a_branch_of_lists_is_refused(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        file.mktree("jets", {"pt": np.dtype("(2,)f8")}).extend({"pt": np.ones((3, 2))})
    with pytest.raises(rf.ModelError, match="not one number for each event"):
        rf.from_ntuples(tree="jets", regions={"r": {"cut": "pt > 0"}}, backgrounds={"b": tmp_path / "a.root"})


def test_a_model_file_names_histograms(tmp_path):
    import hist

    axis = hist.axis.Regular(2, 0, 2, label="mass [GeV]")
    with uproot.recreate(tmp_path / "h.root") as file:
        for name, weights in {"sr/data": [9, 5], "sr/top": [7.5, 4.5], "sr/up": [8.5, 4.0]}.items():
            file[name] = hist.Hist(axis, storage="weight").fill([0.5, 1.5], weight=weights)
    (tmp_path / "model.yaml").write_text("""version: 1
templates:
  file: h.root
  channels:
    SR:
      observed: sr/data
      signal: [1, 2]
      backgrounds:
        top: {yields: {histogram: sr/top}, shape: {jes: {up: sr/up}}}
""")
    model = rf.load(tmp_path / "model.yaml")
    assert top_at(model, jes=-1) == pytest.approx([6.5, 5.0])
    assert model.spec.channels[0].title == "mass [GeV]"
