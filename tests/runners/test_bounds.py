"""A user's bound is named wherever it holds a fit, and a format's default range holds none."""

import warnings

import pytest
from examples import both_engines
from scipy import optimize, special

import rooflow as rf


def bounded(observed, control, bounds=(0.8, 1.3)):
    def top(events):
        return {"top": rf.Sample([events], modifiers=[rf.Free("k_top", bounds=bounds)])}

    return rf.templates(
        {"sr": rf.Channel([observed], [90], top(100)), "cr": rf.Channel([control], None, top(10))}
    )


QUESTIONS = {
    "significance": lambda model, **options: rf.Asymptotic(model, **options).significance(),
    "cls": lambda model, **options: rf.Asymptotic(model, **options).cls(2),
    "limit": lambda model, **options: rf.Asymptotic(model, **options).upper_limit(),
    "CLs scan": lambda model, **options: rf.Asymptotic(model, **options).scan([1.5, 2]),
    "interval": lambda model, **options: rf.ProfileLikelihood(model, **options).interval(0.95),
    "profile limit": lambda model, **options: rf.ProfileLikelihood(model, **options).upper_limit(),
    "scan": lambda model, **options: rf.ProfileLikelihood(model, workers=1, **options).scan([0.2, 1.0]),
    "posterior": lambda model, **options: rf.Bayesian(model, **options).interval(),
    "toy Z": lambda model, **options: rf.Frequentist(model, toys=20, workers=1, **options).significance(),
}


@both_engines
@pytest.mark.parametrize("question", QUESTIONS)
def test_a_bound_that_holds_a_conditional_fit_is_named(question, engine):
    model = bounded(200, 11)
    assert rf.fit(model).notes == ()
    with pytest.warns(rf.RooflowWarning, match="k_top"):
        result = QUESTIONS[question](model, engine=engine)
    assert "'k_top' is fitted at its bound" in " ".join(result.notes)


@pytest.mark.parametrize(
    "study",
    [
        lambda model: rf.Frequentist(model, toys=200, workers=1).interval(0.9),
        lambda model: rf.breakdown(model, workers=1),
        lambda model: rf.pulls(model, asymmetric=True, workers=1),
        lambda model: rf.coverage(model, 1, toys=50, workers=1),
    ],
)
def test_toy_intervals_and_studies_name_it_too(study):
    with warnings.catch_warnings(action="ignore"):
        assert "'k_top' is fitted at its bound" in " ".join(study(bounded(200, 11)).notes)


def test_a_bound_that_holds_only_an_asimov_fit_is_named():
    runner = rf.Asymptotic(bounded(100, 10))
    with pytest.warns(rf.RooflowWarning, match="k_top"):
        assert runner.significance().z == pytest.approx(0, abs=1e-4)


def test_a_bound_that_holds_only_toys_is_named_also_from_a_checkpoint(tmp_path):
    def notes():
        runner = rf.Frequentist(bounded(100, 10), toys=500, checkpoint=tmp_path / "toys.npz", workers=1)
        return runner.significance(0.1).notes

    first = notes()
    assert "'k_top' is fitted at its bound 1.3 in some toys" in " ".join(first)
    assert notes() == first


def test_bounds_that_hold_nothing_are_not_mentioned():
    model = bounded(200, 11, bounds=(0.01, 50))
    assert all(ask(model).notes == () for name, ask in QUESTIONS.items() if name != "toy Z")


@both_engines
def test_a_pull_beyond_pyhfs_range(engine):
    signal = {"name": "s", "data": [1000], "modifiers": [{"name": "mu", "type": "normfactor", "data": None}]}
    shift = {"name": "scale", "type": "normsys", "data": {"hi": 1.1, "lo": 0.9}}
    model = rf.load(
        {
            "channels": [
                {"name": "c", "samples": [signal, {"name": "b", "data": [1000], "modifiers": [shift]}]}
            ],
            "observations": [{"name": "c", "data": [2000]}],
            "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        }
    )
    q0 = optimize.minimize_scalar(lambda a: 2 * special.kl_div(2000, 1000 * 1.1**a) + a * a, (1, 9)).fun
    result = rf.Asymptotic(model, engine=engine).significance()
    assert result.z**2 == pytest.approx(q0, rel=1e-3)
    assert "'scale' is fitted beyond 5, where pyhf would stop it" in " ".join(result.notes)
