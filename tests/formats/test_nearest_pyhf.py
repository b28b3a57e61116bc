"""Models that pyhf cannot say exactly."""

import json
from dataclasses import replace

import numpy as np
import pytest
from reference_data import reference_file
from with_pyhf import pyhf_cls, pyhf_limit

import rooflow as rf
from rooflow.cli import main
from rooflow.spec import (
    BinFactors,
    BinnedSpec,
    ChannelSpec,
    Factor,
    FormulaFactor,
    LogNormal,
    Normal,
    NormShift,
    Parameter,
    Poisson,
    SampleSpec,
    ShapeShift,
)
from rooflow.spec.expression import parse_formula

PULL = Parameter("a", 0.0, constraint=Normal())
DOWN, UP = np.array([-3.0, -0.5]), np.array([4.0, 1.0])


def model_of(modifiers, *parameters, pooled=(), **options):
    signal = SampleSpec("s", np.array([6.0, 9]), (Factor("mu"),), errors=np.array([1.0, 2]))
    background = SampleSpec("b", np.array([40.0, 14]), tuple(modifiers), **options)
    channel = ChannelSpec("sr", np.array([45.0, 15]), (signal, background), pooled_errors=pooled)
    return rf.Model(BinnedSpec((channel,), (Parameter("mu", 1.0, 0.0), *parameters), ("mu",)))


def factor(name, constraint):
    return Parameter(name, constraint.centre, 0.0, constraint=constraint)


CHANGES = {
    "interpolation is used for 'a'": lambda: model_of([NormShift("a", 0.8, 1.2, 0.5)], PULL),
    "interpolation": lambda: model_of(
        [ShapeShift("a", DOWN / 30, UP / 30)], PULL, log_morphing=True, normalised=True
    ),
    "log-normal factors 'k'": lambda: model_of([Factor("k")], factor("k", LogNormal(1.1, 1.2))),
    "Gaussian factors 'k'": lambda: model_of([Factor("k")], factor("k", Normal(1.1, 0.2, 0.15))),
    "Gaussian factors": lambda: model_of(
        [Factor("k"), ShapeShift("a", DOWN, UP)], PULL, factor("k", Normal(1.1, 0.1))
    ),
    "'Lumi' is named": lambda: model_of(
        [Factor("Lumi"), ShapeShift("a", DOWN, UP)], PULL, factor("Lumi", Normal(1, 0.1))
    ),
    "shifts 'a'": lambda: model_of(
        [NormShift("a", 0.9, 1.1), ShapeShift("a", -UP, UP)], replace(PULL, constraint=Normal(0.5, 2))
    ),
    "samples 'b' are not clipped": lambda: model_of([ShapeShift("a", DOWN, UP)], PULL, floor=0.0),
    "factors 'g' on single bins": lambda: model_of(
        [BinFactors("g", ("g0", "g1"))], factor("g0", Poisson(90, 90)), factor("g1", Normal(1, 0.2))
    ),
    "formulas 'f'": lambda: model_of(
        [FormulaFactor("f", parse_formula("1.1 * pow(1.2, a) * sqrt(k)", ["a", "k"]))],
        PULL,
        factor("k", Poisson(400, 400)),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_nearest_model_is_near_and_pyhf_gives_its_limit(tmp_path, change):
    model, file = CHANGES[change](), tmp_path / "model.json"
    with pytest.raises(rf.ModelError, match="exact=False"):
        rf.export(model, file)
    with pytest.warns(rf.RooflowWarning, match=f"{change}.*observed limit moves.*expected limit moves"):
        result = rf.export(model, file, exact=False)
    assert not result.exact
    assert result.model_limit.observed == pytest.approx(rf.Asymptotic(model).upper_limit().observed)
    assert max(map(abs, result.shifts.values())) < 0.01
    found = pyhf_cls(json.loads(file.read_text()), result.file_limit.observed)[0]
    assert found == pytest.approx(0.05, rel=3e-3)


def test_pooled_errors_keep_the_profile_likelihood(tmp_path):
    model = model_of([], PULL, replace(PULL, name="c"), pooled=("a", "c"), errors=np.array([5.0, 3]))
    with pytest.warns(rf.RooflowWarning, match="pooled statistical errors"):
        limit = rf.export(model, file := tmp_path / "model.json", exact=False).file_limit
    ours, theirs = (
        np.diff([rf.fit(each, fixed={"mu": mu}).nll for mu in (0, 0.5, 2)]) for each in (model, rf.load(file))
    )
    assert theirs == pytest.approx(ours, abs=1e-6)
    assert pyhf_cls(json.loads(file.read_text()), limit.observed)[0] == pytest.approx(0.05, rel=3e-3)


def test_histfitters_example_is_built_with_inexact(tmp_path, capsys):
    source, file = reference_file("workspaces/histfitter_example.root"), tmp_path / "model.json"
    assert main(["build", str(source), "-o", str(file)]) == 2
    assert main(["build", str(source), "-o", str(file), "--inexact"]) == 0
    assert "the observed limit moves" in capsys.readouterr().err
    built = json.loads(file.read_text())
    with pytest.warns(rf.RooflowWarning, match="alpha_uncorrl_bkg"):
        limit = rf.export(rf.load(source), file, exact=False).file_limit
    assert pyhf_limit(built, limit.observed) == pytest.approx(limit.observed, rel=1e-3)
    assert pyhf_cls(built, limit.expected.median)[1] == pytest.approx(0.05, rel=3e-3)


def test_an_exact_model_stays_exact_and_silent(tmp_path):
    result = rf.export(model_of([NormShift("a", 0.8, 1.2)], PULL), tmp_path / "model.json", exact=False)
    assert (result.exact, result.shifts) == (True, {})


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: model_of([NormShift("a", 0.9, 1.1, 0.5)], Parameter("a", 0.0)), "unit Gaussian"),
        (lambda: model_of([FormulaFactor("f", parse_formula("1 + mu * mu", ["mu"]))]), "formula 'f'"),
        (lambda: model_of([NormShift("a", 0.9, 1.1, 0.5)], PULL).blinded(), "is blind"),
        (lambda: rf.parametric("Gaussian::g(x[0,9], m[5,0,9], 1)", data=[4]), "binned template"),
    ],
)
def test_what_has_no_near_form_is_refused(tmp_path, build, cause):
    with pytest.raises(rf.ModelError, match=cause):
        rf.export(build(), tmp_path / "model.json", exact=False)
    assert not list(tmp_path.iterdir())
