import json
from dataclasses import replace

import numpy as np
import pyhf
import pytest
from reference_data import WORKSPACES

import rooflow as rf
from rooflow.cli import main
from rooflow.engines.same_model import require_same
from rooflow.spec import BinnedSpec, ChannelSpec, Factor, Normal, NormShift, Parameter, Poisson, SampleSpec


def two_backgrounds(stat_constraint):
    top = rf.Sample([50, 9], stat=[4, 0], modifiers=[rf.Shape("jes", down=[48, 8], up=[53, 10.5])])
    other = rf.Sample([11, 4], stat=[2, 1], modifiers=[rf.Norm("xsec", down=0.8, up=1.1)])
    channel = rf.Channel([66, 15], [4, 9], {"top": top, "other": other})
    return rf.templates({"signal region": channel}, stat_constraint=stat_constraint)


def with_modifier(modifier, *parameters, **options):
    samples = (
        SampleSpec("s", np.array([3.0, 6]), (Factor("mu"),)),
        SampleSpec("b", np.array([10.0, 4]), (modifier,), **options),
    )
    channel = ChannelSpec("sr", np.array([22.0, 7]), samples)
    return rf.Model(BinnedSpec((channel,), (Parameter("mu", 1.0, 0.0), *parameters), ("mu",)))


def asymmetric_log_normal():
    return with_modifier(NormShift("theory", 0.8, 1.1, 0.5), Parameter("theory", 0.0, constraint=Normal()))


def peak():
    events = np.random.default_rng(1).normal(5, 1, 30)
    return rf.parametric(
        "Gaussian::g(x[0,10], m[5,0,10], 1.23456789012)", data=events, constraints={"m": (5.1, 0.3)}
    )


BINNED = {
    "counting": lambda: rf.counting(25, (17.3, 1.3), {"zz": (6.8, 0.3), "zx": 2.6}),
    "counting with a zero": lambda: rf.counting([1, 9], [2, 3], ([0, 8], [1, 2]), constraint="normal"),
    "on_off": lambda: rf.on_off(5, 44, 10, signal=6),
    "on_off with no events off": lambda: rf.on_off(2, 0, 3, signal=4),
    "templates": lambda: two_backgrounds("normal").fixed(xsec=0.5),
    "shared Poisson errors": lambda: two_backgrounds("poisson"),
    "a Gaussian factor": lambda: with_modifier(
        Factor("k"), Parameter("k", 2.0, 0.0, constraint=Normal(2, 0.3))
    ),
    "a Poisson factor": lambda: with_modifier(
        Factor("k"), Parameter("k", 2.0, 0.0, constraint=Poisson(8, 4))
    ),
}


@pytest.mark.parametrize("build", BINNED.values(), ids=BINNED)
def test_pyhf_itself_gives_the_same_cls(tmp_path, build):
    model = build()
    rf.export(model, tmp_path / "model.json")
    workspace = pyhf.Workspace(json.loads((tmp_path / "model.json").read_text()))
    pdf, signal = workspace.model(), model.parameters[0].value
    observed, band = pyhf.infer.hypotest(signal, workspace.data(pdf), pdf, return_expected_set=True)
    ours = rf.Asymptotic(model).cls(signal)
    assert [float(observed), float(band[2])] == pytest.approx([ours.observed, ours.median], rel=3e-3)


@pytest.mark.parametrize("name", ["model.root", "model.hs3.json"])
@pytest.mark.parametrize("build", [BINNED["counting"], BINNED["templates"], asymmetric_log_normal, peak])
def test_root_and_hs3_give_the_same_fit(tmp_path, build, name):
    model = build()
    rf.export(model, tmp_path / name)
    copy = rf.load(tmp_path / name)
    before, after = rf.fit(model), rf.fit(copy)
    assert {name: after.values[name] for name in before.values} == pytest.approx(
        dict(before.values), abs=2e-3
    )
    held = [rf.fit(each, fixed={model.poi: 4.0}).nll for each in (model, copy)]
    assert held[1] - after.nll == pytest.approx(held[0] - before.nll, abs=1e-4)


@pytest.mark.parametrize(
    ("build", "name", "cause"),
    [
        (peak, "old.json", "binned template models only"),
        (asymmetric_log_normal, "old.json", "'theory' is interpolated"),
        (
            lambda: rf.counting(4, 1, (3, 1), constraint="lognormal"),
            "old.json",
            "'background' has the constr",
        ),
        (lambda: with_modifier(NormShift("a", 0.9, 1.1), Parameter("a", 0.0)), "old.json", "unit Gaussian"),
        (lambda: rf.parametric("Voigtian::v(x[0,9], m[5,0,9], 1, 1)", data=[4]), "old.hs3", "RooVoigtian"),
        (BINNED["counting"], "old.txt", "unknown file ending"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_the_old_file(tmp_path, build, name, cause):
    (tmp_path / name).write_text("old")
    with pytest.raises(rf.ModelError, match=cause):
        rf.export(build(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda m: m.with_data([66, 16]), "likelihood comes back changed"),
        (lambda m: m.fixed("jes"), "'jes' does not come back"),
        (lambda m: m.with_range("mu", 0, 10), "bound inf of 'mu'"),
        (lambda m: m.with_poi("jes"), "POIs"),
        (lambda m: two_backgrounds("poisson"), "likelihood comes back changed"),
        (lambda m: rf.Model(replace(m.binned_spec(), pois=())), "POIs"),
    ],
)
def test_the_comparison_notices(edit, cause):
    model = two_backgrounds("normal")
    with pytest.raises(rf.ModelError, match=cause):
        require_same(model, edit(model))


def test_build_goes_on_past_a_bad_model(tmp_path, capsys):
    names = ["on_off.yaml", "missing.yaml", "mass_peak.yaml", "two_regions.yaml"]
    assert (
        main(["build", *(str(WORKSPACES / n) for n in names), "-o", str(tmp_path), "--format", "pyhf"]) == 2
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["on_off.json", "two_regions.json"]
    missing, unfit = capsys.readouterr().err.splitlines()
    assert "missing.yaml" in missing
    assert "mass_peak.yaml" in unfit


def test_build_never_overwrites_its_input(tmp_path, capsys):
    assert main(["build", str(WORKSPACES / "on_off.yaml"), "-o", str(tmp_path / "a.json")]) == 0
    assert main(["build", str(tmp_path / "a.json"), "--format", "pyhf"]) == 2
    assert "would overwrite" in capsys.readouterr().err
