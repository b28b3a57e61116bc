"""What rooflow does to the process around it, and what it leaves in files."""

import gc
import multiprocessing
import os
import subprocess
import sys
import threading
import warnings
import weakref
import zipfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from textwrap import dedent

import numpy as np
import pytest
import uproot
from examples import on_off, two_bins
from reference_data import PROJECT
from threadpoolctl import threadpool_info, threadpool_limits

import rooflow as rf
from rooflow._root import quiet, root
from rooflow._threads import ignoring

FORK = multiprocessing.get_context("fork")
forking = pytest.mark.filterwarnings("ignore:.*may lead to deadlocks:DeprecationWarning")


def python(folder, code):
    script = folder / "script.py"
    script.write_text(dedent(code))
    places = {"XDG_CACHE_HOME": str(folder / "cache"), "NUMBA_CACHE_DIR": "", "PYTHONPATH": str(PROJECT)}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=os.environ | places)
    assert done.returncode == 0, done.stderr
    return done


def gaussian(seed):
    events = np.random.default_rng(seed).normal(seed, 1, 50)
    return rf.parametric("Gaussian::g(x[-30,30], m[0,-20,20], 1)", data=events), events.mean()


def test_threads_get_the_numbers_of_single_runs():
    shared = gaussian(0)[0]

    def work(seed):
        own, mean = gaussian(seed)
        assert rf.fit(own).values["m"] == pytest.approx(mean, abs=2e-3)
        toys = rf.Frequentist(on_off(), toys=20, seed=seed, engine="roostats").significance()
        quick = rf.Frequentist(two_bins(), toys=4000, seed=seed, workers=2).significance()
        return toys.null_toys.values.tolist(), quick.p_value, shared.generate(5, seed=seed)["x"].tolist()

    def settings():
        blas = [library["num_threads"] for library in threadpool_info()]
        return list(warnings.filters), blas, root().RooAbsReal.evalErrorLoggingMode()

    alone = [work(seed) for seed in range(3)]
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        before = settings()
        assert list(pool.map(work, range(3))) == alone
        assert settings() == before


def test_only_roots_output_is_captured(capfd):
    with quiet() as log:
        root().Warning("here", "from ROOT")
        subprocess.run(["echo", "from a child"], check=True)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(os.write, 1, b"from a thread\n").result()
        assert log.text() == "Warning in <here>: from ROOT\n"
    assert capfd.readouterr() == ("from a child\nfrom a thread\n", "")
    root().Error("there", "afterwards")
    assert "afterwards" in capfd.readouterr().err


def test_roots_errors_are_seen_where_the_user_has_silenced_them():
    messages, workspace = root().RooMsgService.instance(), on_off().workspace
    before = messages.globalKillBelow()
    messages.setGlobalKillBelow(root().RooFit.FATAL)
    try:
        with quiet() as log:
            workspace.factory("Absent::a(s)")
            assert "ERROR" in log.text()
        assert messages.globalKillBelow() == root().RooFit.FATAL
    finally:
        messages.setGlobalKillBelow(before)


def test_a_calculator_switches_no_messages_off():
    messages = root().RooMsgService.instance()
    before = messages.getStream(1).topic
    rf.Asymptotic(on_off(), engine="roostats").cls()
    assert messages.getStream(1).topic == before


def test_warnings_are_ignored_in_one_thread_alone():
    with ignoring(rf.RooflowWarning), ThreadPoolExecutor(1) as pool:
        warnings.warn("ignored", rf.RooflowWarning, stacklevel=1)
        raised = pool.submit(warnings.warn, "an error in these tests", rf.RooflowWarning).exception()
    assert isinstance(raised, rf.RooflowWarning)


def studies(seed, workers=None):
    toys = rf.Frequentist(on_off(), toys=30, seed=seed, engine="roostats", workers=workers).cls()
    grid = rf.grid(on_off(), [[5], [10], [20]], engine="roostats", workers=workers)
    coverage = rf.coverage(on_off(), 15, toys=20, seed=seed, workers=workers)
    return toys.observed, grid.to_pandas()["cls_observed"].tolist(), coverage.estimates[0].tolist()


def in_child(function, *arguments):
    """Its result in a daemonic process, which is what the workers of a multiprocessing pool are."""
    receiver, sender = FORK.Pipe(duplex=False)
    FORK.Process(target=lambda: sender.send(function(*arguments)), daemon=True).start()
    sender.close()
    assert receiver.poll(300), "the child hangs"
    return receiver.recv()


@forking
def test_studies_run_in_a_daemonic_process():
    assert studies(1, 1) == in_child(studies, 1) == in_child(studies, 1, 2)


@forking
def test_a_fork_does_not_inherit_another_threads_hold_on_root():
    model, mean = gaussian(3)
    inside = threading.Event()

    def busy():
        with quiet():
            inside.set()
            rf.fit(model)

    thread = threading.Thread(target=busy)
    thread.start()
    inside.wait()
    assert in_child(lambda: rf.fit(model).values["m"]) == pytest.approx(mean, abs=2e-3)
    thread.join()


@forking
def test_a_dead_worker_of_an_executor_gives_one_error():
    parent = os.getpid()

    def statistic(frame):
        return 1.0 if os.getpid() == parent else os._exit(1)

    with ProcessPoolExecutor(1, FORK) as pool, pytest.raises(rf.FitError, match="executor died"):
        rf.Frequentist(on_off(), toys=50, executor=pool).test({"s": 0}, {"s": 1}, statistic=statistic)


def test_a_part_keeps_its_own_workspace_alive_and_no_class_changes():
    methods = dict(vars(root().RooWorkspace))
    workspace = on_off().workspace
    assert all(vars(root().RooWorkspace)[name] is method for name, method in methods.items())
    parts, watched = [workspace.var("s"), workspace["ModelConfig"].GetPdf()], weakref.ref(workspace)
    del workspace
    while parts:
        gc.collect()
        assert watched() is not None
        assert parts.pop().getVal() > 0
    gc.collect()
    assert watched() is None


def test_sharing_work_leaves_no_thread_and_no_start_method(tmp_path):
    code = """
        import multiprocessing, threading
        from rooflow.runners.workers import Workers

        print(Workers(2).map(pow, 2, [3, 4, 5], "powers", threads=False))
        print(multiprocessing.get_start_method(allow_none=True), threading.active_count())
    """
    assert python(tmp_path, code).stdout == "[8, 16, 32]\nNone 1\n"


def test_numba_still_has_the_private_parts_that_the_cache_overrides():
    from numba.core import caching

    assert caching.CompileResultCacheImpl._locator_classes
    assert {"load_overload", "_load_overload", "save_overload", "_impl_class"} <= set(
        dir(caching.FunctionCache)
    )


def test_a_damaged_cache_heals_and_other_numba_code_is_left_alone(tmp_path):
    code = """
        import numba
        from rooflow.likelihood.jit import entry

        def triple(x): return 3 * x
        def halve(x): return x / 2
        def square(x): return x * x

        print([entry(function)(4) for function in (triple, halve, square)], repr(numba.config.CACHE_DIR))
        print(numba.njit(eval("lambda x: x + 1", {}))(1))
    """
    first = python(tmp_path, code)
    assert first.stdout == "[12, 2.0, 16] ''\n2\n"
    index, code_file, machine_code = (
        next(tmp_path.rglob(pattern)) for pattern in ("*triple*.nbi", "*halve*.nbc", "*square*.nbc")
    )
    os.truncate(index, 40)
    code_file.write_bytes(b"garbage")
    content = bytearray(machine_code.read_bytes())
    start = content.index(b"ELF") + 20  # this still unpickles
    content[start : start + 200] = bytes(200)
    machine_code.write_bytes(content)
    healing, healed = python(tmp_path, code), python(tmp_path, code)
    assert healing.stdout == healed.stdout == first.stdout
    assert (healing.stderr.count("compiling"), healed.stderr) == (1, "")


def test_files_hold_no_path_of_the_writers(tmp_path):
    folder = tmp_path / "private_folder"
    folder.mkdir()
    (folder / "shape.cc").write_text("double rising(double x, double a) { return 1 + a * x; }")
    pdf = rf.formula("rising(x, a)", x=(0, 1), a=(1, 0, 5))
    rf.parametric(pdf, data=[0.3, 0.8], macros=[folder / "shape.cc"]).save(folder / "saved.root")
    rf.export(two_bins(), folder / "exported.root")
    rf.Frequentist(on_off(), toys=50, checkpoint=folder / "toys.npz").significance()
    contents = [file.read_bytes() for file in folder.iterdir()]
    for path in folder.glob("*.root"):
        with uproot.open(path) as file:
            contents += [file.key(key).get_uncompressed_chunk_cursor()[0].raw_data.tobytes() for key in file]
    with zipfile.ZipFile(folder / "toys.npz") as archive:
        contents += map(archive.read, archive.namelist())
    assert any(b"1 + a * x" in content for content in contents[4:])
    assert not any(b"private_folder" in content or b".rooflow-" in content for content in contents)


def test_a_file_of_many_megabytes_is_whole(tmp_path):
    events = np.random.default_rng(1).normal(0, 1, 600_000)
    gaussian(0)[0].with_data(events).save(tmp_path / "large.root")
    assert np.array_equal(rf.to_pandas(rf.load(tmp_path / "large.root").data)["x"], events)


@forking
def test_a_disk_without_room_gives_one_message(tmp_path):
    import resource

    def save():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        with pytest.raises(rf.RooflowError) as caught:
            on_off().save(tmp_path / "model.root")
        return str(caught.value)

    (tmp_path / "model.root").write_text("before")
    assert in_child(save).startswith(f"cannot write {tmp_path / 'model.root'}: File too large")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]
