"""Small models with independently known answers."""

import pytest

import rooflow as rf

both_engines = pytest.mark.parametrize("engine", ["newton", "roostats"])


def four_leptons(**options):
    return rf.counting(25, (17.3, 1.3), {"zz": (6.8, 0.3), "zx": (2.6, 0.3)}, **options)


def on_off(on=57):
    return rf.on_off(on=on, off=447, tau=10, signal=15)


def one_bin_search():
    return rf.counting(observed=5, signal=7, backgrounds=(5, 2))


def two_bins():
    modifiers = [rf.Norm("lumi", 0.05), rf.Shape("jes", down=[48, 51], up=[53, 54])]
    top = rf.Sample([50, 52], stat=[3, 7], modifiers=modifiers)
    return rf.templates({"sr": rf.Channel(observed=[51, 48], signal=[12, 11], backgrounds={"top": top})})
