"""Timing one job beside its peers, and printing the row."""

import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

CORES = sorted(os.sched_getaffinity(0))
_LONG = 8.0  # seconds, beyond which warming up does not matter
GROUPS: dict[str, Callable[[], None]] = {}


class Timing(NamedTuple):
    seconds: float
    answer: Any = None
    unfinished: bool = False


def group(function: Callable[[], None]) -> Callable[[], None]:
    GROUPS[function.__name__] = function
    return function


def timed(
    job: Callable[..., Any], setup: Callable[[], Any] | None = None, *, per: int = 1, once: bool = False
) -> Timing:
    """The median over about a second of runs. Each gets a fresh ``setup()``, which is not timed.

    The first run only warms up, unless it is the only one.
    """
    times: list[float] = []
    started = time.perf_counter()
    while len(times) < 2 or (time.perf_counter() - started < 1 and len(times) < 200):
        arguments = () if setup is None else (setup(),)
        before = time.perf_counter()
        answer = job(*arguments)
        times.append(time.perf_counter() - before)
        if once or times[0] > _LONG:
            break
    return Timing(statistics.median(times[1:] or times) / per, answer)


def or_failure(timing: Callable[[], Timing]) -> Timing | None:
    """None where a peer has no answer."""
    try:
        return timing()
    except ValueError, RuntimeError:
        return None


def timed_up_to(seconds: int, code: str) -> Timing:
    """The last line of some code in a new process, which is stopped when its time is up."""
    *setup, last = code.strip().splitlines()
    try:
        return Timing(in_new_process("\n".join([*setup, f"import signal; signal.alarm({seconds})", last]))[0])
    except subprocess.CalledProcessError as error:
        if error.returncode != -signal.SIGALRM:
            raise
        return Timing(seconds, unfinished=True)


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True).stdout


def in_new_process(code: str) -> tuple[float, float]:
    """The seconds that the last line of some code takes, and the process's peak memory in MB."""
    *setup, last = code.strip().splitlines()
    script = [
        "import time, numpy as np, rooflow as rf",
        "from inputs import *",
        *setup,
        "start = time.perf_counter()",
        last,
    ]
    script += [
        "print(time.perf_counter() - start, open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    ]
    seconds, kilobytes = map(float, output_of(sys.executable, "-c", "\n".join(script)).split()[-2:])
    return seconds, kilobytes / 1000


@contextmanager
def all_cores() -> Iterator[None]:
    os.sched_setaffinity(0, CORES)
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES[:1])


def duration(seconds: float) -> str:
    unit, size = next(
        (pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9)
    )
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def heading(title: str, *columns: str) -> None:
    columns = columns or ("Job", "rooflow", "Fastest peer", "Ratio", "Answers differ by", "Other peers")
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def row(job: str, ours: Timing, peers: dict[str, Timing | None]) -> None:
    """The ratio is the fastest peer's time over rooflow's. Answers are compared where both give one."""
    finished = [(name, timing) for name, timing in peers.items() if timing]
    if not finished:
        line(job, duration(ours.seconds), f"{' and '.join(peers)} fails", "", "", "")
        return
    (name, fastest), *others = sorted(finished, key=lambda item: item[1].seconds)

    def describe(name: str, timing: Timing) -> str:
        return f"{name} {'> ' * timing.unfinished}{duration(timing.seconds)}"

    difference = ""
    if ours.answer is not None and fastest.answer is not None:
        own, theirs = np.asarray(ours.answer, float), np.asarray(fastest.answer, float)
        relative = 100 * np.max(np.abs(own - theirs) / np.maximum(np.abs(own), 1e-300))
        difference = "< 0.01%" if relative < 0.01 else f"{float(f'{relative:.2g}'):g}%"
    ratio = f"{'> ' * fastest.unfinished}{float(f'{fastest.seconds / ours.seconds:.3g}'):g}"
    line(
        job,
        duration(ours.seconds),
        describe(name, fastest),
        ratio,
        difference,
        ", ".join(describe(*o) for o in others),
    )
