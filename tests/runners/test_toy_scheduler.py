"""Studies resume, merge, survive lost workers and count failed toys as `Frequentist` does."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from examples import two_bins
from reference_data import PROJECT

import rooflow as rf
from rooflow.cli import main

SIGNALS = {"low": [5, 0], "high": [0, 5]}
TOY_BY_TOY = {
    "goodness": lambda **options: rf.goodness_of_fit(two_bins(), **options),
    "coverage": lambda **options: rf.coverage(two_bins(), 1, **options),
    "global": lambda **options: rf.global_significance(two_bins(), SIGNALS, **options),
}
STUDIES = TOY_BY_TOY | {
    "check": partial(rf.check_asymptotics, rf.counting(3, 1, 3)),
    "compare": partial(rf.compare_methods, rf.counting(3, 1, 3)),
}


@pytest.fixture
def closed_executor():
    """It raises on any job, so a run that ends on it has drawn no batch."""
    with ThreadPoolExecutor(1) as executor:
        return executor


@pytest.fixture
def before_each_toy(monkeypatch):
    """Have a function see the seed of each toy. Where it returns true, the toy's fits do not converge."""
    engine = type(rf.Asymptotic(two_bins()).engine)
    generate, fit, doomed = engine.generate, engine.fit, []

    def install(function):
        def watched_generate(self, point, seed):
            toy = generate(self, point, seed)
            doomed[:] = [toy] if function(seed) else []
            return toy

        def failing_fit(self, data, **options):
            minimum = fit(self, data, **options)
            return minimum._replace(converged=False) if doomed and data is doomed[0] else minimum

        monkeypatch.setattr(engine, "generate", watched_generate)
        monkeypatch.setattr(engine, "fit", failing_fit)

    return install


def failed(result):
    return result.points[0].failed if hasattr(result, "points") else result.failed


@pytest.mark.parametrize("name", STUDIES)
def test_a_finished_checkpoint_gives_the_result_without_new_toys(name, tmp_path, closed_executor):
    study, checkpoint = partial(STUDIES[name], toys=105, seed=3, workers=1), tmp_path / "toys.npz"
    plain = study().to_dict()
    assert study(checkpoint=checkpoint).to_dict() == plain
    assert study(checkpoint=checkpoint, executor=closed_executor).to_dict() == plain


@pytest.mark.parametrize("name", TOY_BY_TOY)
def test_an_interrupted_study_draws_only_the_rest(name, tmp_path, before_each_toy):
    study, seeds = partial(TOY_BY_TOY[name], toys=105, workers=1), []
    plain = study().to_dict()

    def interrupt(seed):
        seeds.append(seed)
        if len(seeds) == 66:
            raise KeyboardInterrupt

    before_each_toy(interrupt)
    with pytest.raises(KeyboardInterrupt):
        study(checkpoint=tmp_path / "toys.npz")
    assert study(checkpoint=tmp_path / "toys.npz").to_dict() == plain
    assert 105 < len(seeds) < 120


def with_spurious(template):
    spurious = rf.Sample(template, modifiers=[rf.Free("spurious")])
    channel = rf.Channel([50, 52], signal=[10, 5], backgrounds={"b": [50, 50], "extra": spurious})
    return rf.templates({"sr": channel}).fixed(spurious=0)


OTHER_QUESTIONS = {
    "held value": (partial(rf.goodness_of_fit, two_bins()), {"fixed": {"mu": 1}}),
    "prefit": (partial(rf.coverage, two_bins(), 1), {"prefit": True}),
    "poi": (partial(rf.coverage, two_bins(), 1), {"poi": "jes"}),
    "truth": (partial(rf.coverage, two_bins(), 1), {"truth": {"jes": 1}}),
    "later signal": (
        partial(rf.global_significance, two_bins(), signals=SIGNALS),
        {"signals": SIGNALS | {"high": [3, 5]}},
    ),
    "template that only the truth shows": (
        partial(rf.coverage, model=with_spurious([9, 1]), injected=1, truth={"spurious": 1}),
        {"model": with_spurious([1, 9])},
    ),
}


@pytest.mark.parametrize("change", OTHER_QUESTIONS)
def test_toys_of_another_question_are_not_used(change, tmp_path, closed_executor):
    study, other = OTHER_QUESTIONS[change]
    study(toys=20, workers=1, checkpoint=tmp_path / "toys.npz")
    with pytest.raises(RuntimeError, match="after shutdown"):
        study(toys=20, executor=closed_executor, checkpoint=tmp_path / "toys.npz", **other)


def test_a_checkpoint_of_other_data_is_refused(tmp_path):
    rf.goodness_of_fit(two_bins(), toys=10, checkpoint=tmp_path / "toys.npz")
    with pytest.raises(rf.ModelError, match="another model"):
        rf.goodness_of_fit(two_bins().with_data([51, 49]), toys=10, checkpoint=tmp_path / "toys.npz")


def test_studies_of_different_seeds_merge_and_say_so(tmp_path):
    study, files = partial(TOY_BY_TOY["coverage"], toys=30, workers=1), [tmp_path / "1", tmp_path / "2"]
    parts = [study(seed=seed, checkpoint=file).estimates[0] for seed, file in enumerate(files, 1)]
    rf.merge_checkpoints(files, tmp_path / "all.npz")
    merged = study(seed=1, checkpoint=tmp_path / "all.npz")
    assert np.array_equal(merged.estimates[0], np.concatenate(parts))
    assert merged.toys == 60
    assert "30 of 60 toys are from other seeds in the checkpoint" in merged.notes


@pytest.mark.parametrize("command", [["gof"], ["coverage", "--inject", "1"]])
def test_commands_keep_their_toys(command, tmp_path, capsys):
    model, checkpoint = str(PROJECT / "workspaces" / "two_regions.yaml"), str(tmp_path / "toys.npz")
    for toys, seed in (("30", "1"), ("10", "2")):
        options = ["--toys", toys, "--seed", seed, "--checkpoint", checkpoint, "--workers", "1", "--json"]
        assert main([command[0], model, *command[1:], *options]) == 0
        assert json.loads(capsys.readouterr().out)["toys"] == 30


def test_a_checkpoint_without_toys_is_named(tmp_path):
    model = rf.counting(observed=[30, 10], signal=[1, 1])
    assert "no effect" in rf.goodness_of_fit(model, checkpoint=tmp_path / "toys.npz").notes[-1]


@pytest.mark.parametrize("name", TOY_BY_TOY)
def test_a_killed_worker_costs_nothing_and_a_deadly_toy_its_batch(name, tmp_path, before_each_toy):
    study, seeds, parent, mark = partial(TOY_BY_TOY[name], toys=60), [], os.getpid(), tmp_path / "killed"
    before_each_toy(seeds.append)
    plain, deadly = study(workers=1).to_dict(), seeds[-25]

    def kill(seed):
        if seed == deadly and os.getpid() != parent and (is_persistent or not mark.exists()):
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    before_each_toy(kill)
    is_persistent = False
    assert study(workers=2).to_dict() == plain
    assert mark.exists()
    is_persistent = True
    result = study(workers=2)
    assert failed(result) == 10
    assert "10 of 60 toys failed, and are left out" in result.notes


@pytest.mark.parametrize("name", TOY_BY_TOY)
def test_failed_toys_are_named_and_over_two_percent_refused(name, before_each_toy):
    study, seeds, doomed = partial(TOY_BY_TOY[name], toys=100, workers=1), [], set()
    before_each_toy(lambda seed: seeds.append(seed) or seed in doomed)
    assert failed(study()) == 0
    doomed |= {seeds[-1], seeds[-50]}
    result = study()
    assert failed(result) == 2
    assert "2 of 100 toys failed, and are left out" in result.notes
    doomed.add(seeds[-2])
    with pytest.raises(rf.FitError, match="3 of 100 toys failed"):
        study()
