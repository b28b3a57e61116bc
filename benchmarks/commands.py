"""Whole processes, start-up included, and growth with size."""

import json
import sys
from functools import partial

import jsonpatch
import numpy as np
import pandas as pd
import peers
from harness import Timing, duration, group, heading, in_new_process, line, or_failure, output_of, row, timed
from inputs import SBOTTOM, SCRATCH, pyhf_file

_NEXTSTAT = """import sys, nextstat
nextstat.set_threads(1)
print(nextstat.hypotest(1.0, nextstat.from_pyhf(open(sys.argv[1]).read())))
"""
_WARM = "rf.fit(generated(3, 2))\n"
_ROUNDS = """def model(i): return rf.counting(20 + i % 7, (7, 1 + i / 1e4), (15, 2))
for i in range({}): rf.Asymptotic(model(i), engine={!r}).cls()"""
_GROWING = {
    "A limit: 200 and 2,000 bins with their own parameters": (
        200,
        "model = generated({}, 20)\nrf.Asymptotic(model).upper_limit()",
    ),
    "A fit with all errors, on the same": (200, "model = generated({}, 20)\nrf.fit(model)"),
    "A limit: 250 and 2,500 nuisances on 30 bins": (
        250,
        "model = generated(30, {})\nrf.Asymptotic(model).upper_limit()",
    ),
    "Opening their pyhf file": (
        250,
        "rf.export(generated(30, {}), SCRATCH / 'm.json')\nrf.load(SCRATCH / 'm.json')",
    ),
    "Opening their ROOT file": (
        250,
        "generated(30, {}).save(path := SCRATCH / 'm.root')\nrf.load(path)\nrf.load(path).binned_spec()",
    ),
    "A grid of 200 and 2,000 signals": (
        200,
        "rf.grid(generated(30, 50), np.random.default_rng(1).uniform(0, 30, ({}, 30)))",
    ),
    "An unbinned fit of 1 and 10 million events": (
        10**6,
        "rf.fit(double_exponential(400))\nmodel = double_exponential({})\nrf.fit(model)",
    ),
    "10^8 and 10^9 on/off toys": (10**8, "rf.Frequentist(rf.on_off(86, 447, 10), toys={}).significance()"),
}


@group
def commands():
    heading("Commands, as whole processes")
    row(
        "`rooflow --help`",
        timed(lambda: output_of("rooflow", "--help") and None),
        {"pyhf": timed(lambda: output_of("pyhf", "--help") and None)},
    )
    for name in ("one bin", "sbottom A", "four-top"):
        path = pyhf_file(name)
        ours = timed(lambda path=path: json.loads(output_of("rooflow", "cls", path, "--json"))["observed"])
        if name != "four-top":  # where pyhf's default backend takes minutes
            row(
                f"`rooflow cls`, {name}",
                ours,
                {"pyhf": timed(lambda path=path: json.loads(output_of("pyhf", "cls", path))["CLs_obs"])},
            )
        script = timed(lambda path=path: float(output_of(sys.executable, "-c", _NEXTSTAT, path)))
        row(f"`rooflow cls`, {name}, against a script", ours, {"NextStat": script})


@group
def grid():
    heading("The grid of 217 sbottom signals")
    folder, table = SBOTTOM / "RegionA", SCRATCH / "grid.csv"
    ours = timed(
        partial(output_of, "rooflow", "grid", folder / "BkgOnly.json", "--patches", folder, "--output", table)
    )
    background, seconds, answers = json.loads((folder / "BkgOnly.json").read_text()), 0.0, []
    for patch in sorted(folder.glob("patch*.json")):
        model = peers.nextstat().from_pyhf(
            json.dumps(jsonpatch.apply_patch(background, json.loads(patch.read_text())))
        )
        one = or_failure(partial(timed, partial(peers.nextstat().hypotest, 1.0, model), once=True))
        one = one or Timing(0.0, np.nan)
        seconds, answers = seconds + one.seconds, [*answers, one.answer]
    differ = ((pd.read_csv(table).cls_observed / answers - 1).abs() > 0.01).sum()
    row(
        f"The command; {differ} points differ by over 1%, and NextStat fails on {np.isnan(answers).sum()}",
        Timing(ours.seconds),
        {"NextStat's tests alone": Timing(seconds)},
    )


@group
def sizes():
    heading(
        "Growth with size, each in a new process", "Job", "Usual size", "Ten times that", "Peak memory there"
    )
    for job, (size, code) in _GROWING.items():
        (small, _), (large, memory) = (in_new_process(_WARM + code.format(n)) for n in (size, 10 * size))
        line(job, duration(small), duration(large), f"{memory:.0f} MB")


@group
def memory():
    heading("Memory", "Job", "Peak")
    for name in ("sbottom A", "four-top"):
        line(
            f"One CLs, {name}",
            f"{in_new_process(f'rf.Asymptotic(rf.load(pyhf_file({name!r}))).cls()')[1]:.0f} MB",
        )
    for engine, few, many in (("newton", 1000, 10_000), ("roostats", 1000, 3000)):
        less, more = (in_new_process(_ROUNDS.format(count, engine))[1] for count in (few, many))
        growth = f"{1000 * (more - less) / (many - few):.1f} kB more for each round from {few:,} on"
        line(f"{many:,} rounds of building and testing, {engine} engine", f"{more:.0f} MB; {growth}")
