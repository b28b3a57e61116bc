"""Reading pyhf's JSON, and the published likelihoods."""

import copy
import gzip
import json

import jsonpatch
import numpy as np
import pyhf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import as_model, random_workspace
from reference_data import CASES, reference_file

import rooflow as rf

SBOTTOM = "sbottom/RegionA/BkgOnly.json + patch.sbottom_1300_205_60.json"


def reference_model(key):
    name, _, patch = key.partition(" + ")
    path = reference_file(f"pyhf/{name}")
    expected = json.loads(reference_file("pyhf/expected.json").read_text())[key]
    return rf.load(path, patch=path.with_name(patch) if patch else None), expected


@pytest.mark.parametrize("key", ["one_bin.json", "wide_200_bins.json", SBOTTOM, "four_top.json"])
def test_reference_values_on_newton(key):
    model, expected = reference_model(key)
    runner = rf.Asymptotic(model)
    cls, limit = runner.cls(1.0), runner.upper_limit()
    assert limit.engine == "newton"
    assert rf.fit(model).values[model.poi] == pytest.approx(expected["mu_hat"], abs=1e-3)
    assert runner.significance().z == pytest.approx(expected["z"], abs=1e-3)
    assert (cls.observed, *cls.expected) == pytest.approx(
        (expected["cls_obs"], *expected["cls_exp"]), rel=1e-4
    )
    assert (limit.observed, *limit.expected) == pytest.approx(
        (expected["limit_obs"], *expected["limit_exp"]), rel=1e-4
    )


@pytest.mark.parametrize("key", ["one_bin.json", "wide_200_bins.json", SBOTTOM, "four_top.json"])
@pytest.mark.slow
def test_reference_cls_on_roostats(key):
    model, expected = reference_model(key)
    cls = rf.Asymptotic(model, engine="roostats").cls(1.0)
    assert (cls.observed, *cls.expected) == pytest.approx(
        (expected["cls_obs"], *expected["cls_exp"]), rel=3e-3
    )


def test_background_only_model_fits_but_has_no_limit():
    model = rf.load(reference_file("pyhf/stau_bkgonly.json"))
    assert rf.fit(model).converged
    with pytest.raises(rf.ModelError, match=r"mu_SIG.*add a signal"):
        rf.Asymptotic(model).upper_limit()


def test_patchset():
    background, patchset = (
        reference_file(f"pyhf/sbottom/{n}") for n in ("RegionA/BkgOnly.json", "patchset_A.json")
    )
    model = rf.load(background, patch=patchset, patch_name="sbottom_1300_205_60")
    assert rf.Asymptotic(model).cls().observed == pytest.approx(0.244437, rel=1e-4)
    with pytest.raises(rf.ModelError, match="3 patches"):
        rf.load(background, patch=patchset)
    with pytest.raises(rf.ModelError, match="another background"):
        rf.load(
            reference_file("pyhf/sbottom/RegionB/BkgOnly.json"),
            patch=patchset,
            patch_name="sbottom_1300_205_60",
        )


def written(folder, name, document):
    (folder / name).write_text(json.dumps(document))
    return folder / name


def test_patches_apply_in_order(tmp_path):
    base = json.loads((CASES / "fixed_nuisance.json").read_text())
    first = [{"op": "replace", "path": "/channels/0/samples/0/data/1", "value": 14.0}]
    second = [
        {
            "op": "move",
            "from": "/channels/0/samples/1/modifiers/1",
            "path": "/channels/0/samples/0/modifiers/-",
        }
    ]
    files = [written(tmp_path, f"{i}.json", patch) for i, patch in enumerate((first, second))]
    whole = as_model(jsonpatch.apply_patch(base, first + second))
    assert (
        rf.Asymptotic(rf.load(CASES / "fixed_nuisance.json", patch=files)).cls() == rf.Asymptotic(whole).cls()
    )
    with pytest.raises(rf.ModelError, match="does not fit"):
        rf.load(CASES / "fixed_poi.json", patch=files[0])


def test_measurement_settings_are_pyhfs():
    workspace = json.loads((CASES / "staterror_two_channels.json").read_text())
    workspace["channels"][0]["samples"].pop()  # pyhf needs the same samples in both channels
    workspace["channels"].reverse()
    settings_ = {"name": "mcstat", "auxdata": [1.1, 0.9, 1.0, 1.2], "bounds": [[0.1, 3]] * 4}
    workspace["measurements"][0]["config"]["parameters"].append(settings_)
    pdf = pyhf.Workspace(workspace).model()
    theirs = pyhf.infer.mle.fit(pyhf.Workspace(workspace).data(pdf), pdf, tolerance=1e-12)
    ours = rf.fit(as_model(workspace)).values
    assert [ours[name] for name in pdf.config.par_names] == pytest.approx(theirs, abs=1e-3)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("/channels/0/samples/1/data", [1.0], "'top'.* entries|bins"),
        ("/channels/0/samples/1/data/0", "40", "'top'.*plain numbers"),
        ("/channels/0/samples/1/modifiers/0/type", "NormSys", "'jes'.*'normsys'"),
        ("/channels/0/samples/1/modifiers/0/data/lo", -0.2, "'jes'.*positive"),
        ("/observations/0/data", [1, 2, 3], "'sr'.*bins"),
        ("/observations/0/data/0", -1, "'sr'.*observed count"),
        ("/observations/0/name", "SR", "'sr' has no observation"),
        ("/measurements/0/config/parameters/0", {"name": "jes", "fix": True}, "'jes'.*'fix'"),
        ("/version", "2.0.0", "version"),
        ("/channels/0/samples/1/modifiers/0/data", {"lo": 0.9, "hi": 1.1, "code": 1}, "'jes'.*'code'"),
        ("/channels/0/samples/0/modifiers/0/data", [2.0], "normfactor takes no 'data'"),
        ("/channels/0/samples/0/modifiers/0", {"name": "mu", "type": "normfactor", "fixed": True}, "'fixed'"),
        ("/measurements/0/config", {"poi": "mu", "parameters": [], "fixed": ["jes"]}, "key 'fixed'"),
    ],
)
def test_faults_are_named(tmp_path, path, value, words):
    base = json.loads((CASES / "fixed_nuisance.json").read_text())
    bad = jsonpatch.apply_patch(base, [{"op": "replace", "path": path, "value": value}])
    with pytest.raises(rf.ModelError, match=words):
        rf.load(written(tmp_path, "bad.json", bad))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"channels": [', "not valid JSON"),
        ("", "not valid JSON"),
        ("[" * 10**6, "nested"),
        ('{"a": 1, "a": 2}', "twice"),
    ],
    ids=["truncated", "empty", "nested", "repeated key"],
)
def test_damaged_files(tmp_path, text, words):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(rf.ModelError, match=words):
        rf.load(tmp_path / "model.json")


@pytest.mark.parametrize(("kind", "key"), [("shapesys", "sigmas"), ("staterror", "factors")])
def test_a_setting_of_another_constraint_is_refused_as_by_pyhf(kind, key):
    workspace = json.loads((CASES / "fixed_nuisance.json").read_text())
    sample = workspace["channels"][0]["samples"][1]
    ones = [1.0] * len(sample["data"])
    sample["modifiers"].append({"name": "stat", "type": kind, "data": ones})
    workspace["measurements"][0]["config"]["parameters"].append({"name": "stat", key: ones})
    with pytest.raises(pyhf.exceptions.InvalidModel):
        pyhf.Workspace(workspace).model()
    with pytest.raises(rf.ModelError, match=f"'stat': a {kind} takes no '{key}'"):
        rf.load(workspace)


def test_settings_that_name_nothing_are_noted():
    workspace = json.loads((CASES / "fixed_nuisance.json").read_text())
    workspace["measurements"][0]["config"]["parameters"].append({"name": "JES", "fixed": True})
    assert "no modifier have no effect: 'JES'" in rf.fit(rf.load(workspace)).notes[0]


def test_models_and_patches_may_be_given_as_content_or_packed(tmp_path):
    base = json.loads((CASES / "fixed_nuisance.json").read_text())
    operations = [{"op": "replace", "path": "/channels/0/samples/0/data/1", "value": np.float32(14)}]
    patchset = {
        "metadata": {"digests": {"sha256": pyhf.utils.digest(base)}, "labels": ["m"]},
        "patches": [{"metadata": {"name": "a", "values": [1]}, "patch": operations}],
        "version": "1.0.0",
    }
    (tmp_path / "base.json.gz").write_bytes(gzip.compress(json.dumps(base).encode()))
    for source in (base, pyhf.Workspace(base), tmp_path / "base.json.gz"):
        for patch in (operations, [operations], jsonpatch.JsonPatch(operations), patchset):
            assert rf.load(source, patch=patch).binned_spec().channels[0].samples[0].nominal[1] == 14
    assert base == json.loads((CASES / "fixed_nuisance.json").read_text())
    with pytest.raises(rf.ModelError, match="version '2"):
        rf.load(base, patch=patchset | {"version": "2.0.0"})
    with pytest.raises(rf.ModelError, match="needs a patchset"):
        rf.load(base, patch=operations, patch_name="a")


def test_too_many_bins_are_refused():
    with pytest.raises(rf.ModelError, match="limit of 100000"):
        rf.counting(np.ones(100_001), np.ones(100_001), np.ones(100_001))


def _places(node):
    for key in range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ():
        yield node, key
        yield from _places(node[key])


@pytest.mark.filterwarnings("ignore::rooflow.errors.RooflowWarning")
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.integers(0, 20),
    st.integers(0, 10**6),
    st.sampled_from([None, "", "mu", [], {}, [[]], -1, 0, 1e300, 10**400, np.nan, True]),
)
def test_mangled_workspaces_give_a_number_or_our_error(seed, place, value):
    workspace = random_workspace(seed, hard=False)
    places = list(_places(workspace))
    node, key = places[place % len(places)]
    node[key] = copy.deepcopy(value)
    try:
        cls = rf.Asymptotic(as_model(workspace)).cls()
    except rf.RooflowError:
        return
    assert 0 <= cls.observed <= 1
