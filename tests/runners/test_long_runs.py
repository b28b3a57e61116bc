"""Clusters, crashes, interrupts and checkpoints, with real processes."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster
from examples import on_off, two_bins
from reference_data import PROJECT

import rooflow as rf
from rooflow.cli import main

MODEL = str(PROJECT / "workspaces" / "two_regions.yaml")


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("the run did not get that far")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_grids_scans_and_commands_run_on_dask(client, capsys):
    signals = np.outer(np.arange(1, 20), [1, 2])
    assert (
        rf.grid(two_bins(), signals, executor=client).points == rf.grid(two_bins(), signals, workers=1).points
    )
    remote, local = (
        rf.ProfileLikelihood(two_bins(), executor=e).scan(["mu", "jes"], points=5) for e in (client, None)
    )
    assert np.array_equal(remote.statistic, local.statistic)
    command = ["cls", MODEL, "--method", "frequentist", "--toys", "3000", "--json"]
    assert main([*command, "--scheduler", client.scheduler.address]) == main(command) == 0
    remote, local = capsys.readouterr().out.splitlines()
    assert remote == local


@pytest.mark.slow
def test_roostats_toys_run_on_dask(client):
    remote, local = (
        rf.Frequentist(on_off(), toys=300, engine="roostats", executor=e).significance()
        for e in (client, None)
    )
    assert remote == local


def test_a_model_with_a_macro_runs_on_dask(client):
    pdf = rf.formula("dbexp(x,a,3,9)", x=(0, 20), a=(0.4, 0, 1))
    model = rf.parametric(pdf, data={"x": [0.5, 1, 2, 4, 9]}, macros=[PROJECT / "macros" / "models.cc"])
    remote, local = (rf.ProfileLikelihood(model, executor=e).scan([0.2, 0.7]) for e in (client, None))
    assert np.array_equal(remote.statistic, local.statistic)


@pytest.mark.slow
def test_a_dask_worker_is_killed_mid_run(client):
    def executed(dask_worker):
        return dask_worker.state.executed_count

    before, victim, survivors = client.run(executed), min(client.run(os.getpid).items()), []

    def kill():
        wait_until(lambda: client.run(executed, workers=[victim[0]])[victim[0]] >= before[victim[0]] + 2)
        survivors.append(client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        os.kill(victim[1], signal.SIGKILL)

    killer = threading.Thread(target=kill)
    killer.start()
    remote = rf.Frequentist(two_bins(), toys=80_000, executor=client).cls()
    killer.join()
    local = rf.Frequentist(two_bins(), toys=80_000).cls()
    assert survivors[0] > 0
    assert remote == local
    assert np.array_equal(remote.null_toys.values, local.null_toys.values)


def test_a_crashed_process_costs_one_batch():
    parent = os.getpid()

    def statistic(frame):
        if frame["n"][0] >= 11 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return frame["n"][0]

    model = rf.parametric("Poisson::model(n[0,99], sum(mu[1,0,9], 3))", data=[5])
    runner = rf.Frequentist(model, toys=2500, workers=2, seed=1)
    result = runner.test({"mu": 0}, {"mu": 0.01}, statistic=statistic)
    assert result.failed in (250, 500, 750)
    assert result.p_value == pytest.approx(0.1847, abs=0.03)


def stored_batches(path):
    with np.load(path) as archive:
        return json.loads(archive["header"].tobytes())["batches"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_result(tmp_path, capsys, how):
    checkpoint = tmp_path / "toys.npz"
    command = ["cls", MODEL, "--method", "frequentist", "--toys", "40000", "--json"]
    resumable = [*command, "--checkpoint", str(checkpoint)]
    launcher = "import signal, sys; from rooflow.cli import main; "
    launcher += "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"
    with subprocess.Popen(
        [sys.executable, "-c", launcher, *resumable, "--workers", "1"], stderr=subprocess.PIPE
    ) as run:
        wait_until(lambda: checkpoint.exists() and stored_batches(checkpoint))
        run.send_signal(how)
        assert b"Traceback" not in run.stderr.read()
    assert run.returncode == (130 if how == signal.SIGINT else -how)
    partial = len(stored_batches(checkpoint))
    assert main(resumable) == main(command) == 0
    resumed, uninterrupted = capsys.readouterr().out.splitlines()
    assert resumed == uninterrupted
    assert 0 < partial < len(stored_batches(checkpoint))


def run_into(path, seed, model=None):
    return rf.Frequentist(model or two_bins(), toys=2000, seed=seed, checkpoint=path).significance()


def test_runs_with_different_seeds_merge(tmp_path):
    files = [tmp_path / f"{seed}.npz" for seed in (1, 2, 3)]
    parts = [run_into(file, seed) for seed, file in enumerate(files, 1)]
    assert main(["merge", *map(str, files), "--output", str(tmp_path / "all.npz")]) == 0
    merged = run_into(tmp_path / "all.npz", 0)
    assert merged.null_toys.size == 6000
    assert merged.null_toys.beyond(1.0) == sum(part.null_toys.beyond(1.0) for part in parts)


def test_limits_of_different_seeds_share_their_points(tmp_path):
    def limit(name, seed, toys):
        return rf.Frequentist(two_bins(), toys=toys, seed=seed, checkpoint=tmp_path / name).upper_limit(
            band=False
        )

    for seed in range(1, 5):
        limit(f"{seed}.npz", seed, 2000)
    rf.merge_checkpoints([tmp_path / f"{seed}.npz" for seed in range(1, 5)], tmp_path / "all.npz")
    pooled = limit("all.npz", 0, 8000)
    fresh = sum(size for _, seed, _, size, _ in stored_batches(tmp_path / "all.npz") if seed == 0)
    assert fresh < 0.6 * pooled.toys


def test_wrong_merges_and_files_are_refused(tmp_path):
    first, repeat, other, text = (tmp_path / name for name in ("a.npz", "b.npz", "c.npz", "notes.txt"))
    run_into(first, 1), run_into(repeat, 1), run_into(other, 2, two_bins().with_data([51, 49]))
    with pytest.raises(rf.ModelError, match="both used seed 1"):
        rf.merge_checkpoints([first, repeat], tmp_path / "out.npz")
    with pytest.raises(rf.ModelError, match="another model"):
        rf.merge_checkpoints([first, other], tmp_path / "out.npz")
    with pytest.raises(rf.ModelError, match="another model"):
        run_into(other, 2)
    text.write_text("keep me")
    repeat.write_bytes(repeat.read_bytes()[:-200])
    for damaged in (text, repeat):
        with pytest.raises(rf.ModelError, match="damaged"):
            run_into(damaged, 1)
    assert Path(text).read_text() == "keep me"
