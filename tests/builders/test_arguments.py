"""Arguments that a builder could only misread."""

import hist
import numpy as np
import pandas as pd
import pytest

import rooflow as rf

PEAK = "Gaussian::g(x[0,10], m[5,0,10], s[1])"


def two_bins(background, signal=None, **options):
    return rf.templates({"sr": rf.Channel([5, 5], signal, {"b": background})}, **options)


def modified(*modifiers):
    return rf.Sample([1, 2], modifiers=modifiers)


def two_channels():
    return rf.templates({name: rf.Channel([1], [1], {"b": [2]}) for name in ("sr", "cr")})


def filled(high):
    return hist.Hist.new.Reg(2, 0, high).Double().fill([1, 2, 2])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: rf.counting("12", 1, 2), "observed is '12'"),
        (lambda: rf.counting(3, True, 2), "'signal' is True"),
        (lambda: rf.counting([3, 4], [1, 1], [2, False]), "give a number"),
        (lambda: rf.counting(np.ma.array([3, 4], mask=[0, 1]), [1, 1], [2, 2]), "give a number"),
        (lambda: rf.counting([3, 4], [1, 1], ((5, 1), (3, 1))), "a pair for each bin"),
        (lambda: rf.counting([3, 4], filled(3), filled(4)), "other bin edges"),
        (lambda: rf.on_off(5, 4, True), "tau is True"),
        (lambda: two_bins((10, 2)), "a yield and its error"),
        (lambda: two_bins(rf.Sample([1, 2], stat=[1, -1])), "negative in bin 1"),
        (lambda: two_bins(rf.Sample([1, 2], modifiers=iter([rf.Free("k")]))), "in a list"),
        (lambda: two_bins(modified(rf.Norm("n", True))), "'n' is True"),
        (lambda: two_bins(modified(rf.Norm(0.1))), "name of a Norm"),
        (lambda: two_bins(modified(rf.Free("k", bounds="05"))), "bounds"),
        (lambda: two_bins(modified(rf.Free("k", per_bin="no"))), "True or False"),
        (lambda: two_bins([1, 2], modified(rf.Free("mu"))), "scales every signal already"),
        (lambda: two_bins([1, 2], poi=1), "poi is"),
        (lambda: rf.combine([two_channels(), two_channels()], share_poi="no"), "True or False"),
        (lambda: rf.combine([two_channels(), two_channels()], shared={"mu": "r"}), "one or a list"),
        (lambda: two_channels().with_data([True, False]), "one number for each bin"),
        (lambda: two_channels().with_data({}), "no counts"),
        (lambda: rf.formula("exp(-x/a)", x=(0, 9), a=True), "'a' is True"),
        (lambda: rf.formula("exp(-x/a)", x=(0, 9), a=2, b=(1, 0, 2)), "does not use the variable 'b'"),
        (lambda: rf.parametric(PEAK, constraints={"s": (1.2, 0.1)}), "'s' is a constant"),
        (lambda: rf.parametric(PEAK, constraints={"m": {5, 1}}), "estimate, uncertainty"),
        (lambda: rf.parametric(PEAK, poi={"m": 4}), "give names"),
        (lambda: rf.parametric(PEAK, data=filled(10), weights=[1, 2]), "replace the contents"),
    ],
)
def test_refusals(build, cause):
    with pytest.raises(rf.ModelError, match=cause):
        build()


def test_a_series_of_counts_goes_by_its_labels():
    spec = two_channels().with_data(pd.Series({"cr": 40, "sr": 3})).binned_spec()
    assert {channel.name: channel.observed.item() for channel in spec.channels} == {"sr": 3, "cr": 40}
