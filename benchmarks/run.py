"""Time rooflow beside its peers on one thread, and print the tables as Markdown.

Usage: python benchmarks/run.py [GROUP...]. It needs Linux, and `pip install nextstat jax`.
For the rows of hepstats, set ZFIT_PYTHON to a Python that has it and zfit.
"""

import importlib
import logging
import os
import sys
import warnings

if __name__ == "__main__":
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
    os.chdir(sys.path[0])
    harness = importlib.import_module("harness")
    os.sched_setaffinity(0, harness.CORES[:1])
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for module in (
        "binned",
        "toys",
        "roofit",
        "parametric",
        "measurement",
        "ntuples",
        "datacards",
        "scale",
        "calculators",
        "commands",
    ):
        importlib.import_module(module)
    if unknown := set(sys.argv[1:]) - harness.GROUPS.keys():
        sys.exit(f"unknown groups {sorted(unknown)}; choose from {list(harness.GROUPS)}")
    for name in sys.argv[1:] or harness.GROUPS:
        harness.GROUPS[name]()
