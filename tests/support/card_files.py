"""Workspaces for datacards to name, and the comparison of a card's likelihood with one written out."""

from contextlib import contextmanager

import numpy as np
from scipy.stats import norm

from rooflow._root import owned, quiet, root

EVENTS = np.array([0.5, 1.2, 2.0, 4.4, 4.9, 5.1, 5.3, 7.5, 9.0])


@contextmanager
def writing(path, strings, histograms=(), events=None, edges=(0, 2, 4, 6, 8, 10)):
    """A workspace w, whose observable is x. It is written at the end of the block."""
    with quiet():
        workspace = root().RooWorkspace("w")
        x = workspace.factory("x[0,10]")
        x.setBinning(root().RooBinning(len(edges) - 1, np.array(edges, float)))
        for text in strings:
            workspace.factory(text)
        for name, contents in dict(histograms).items():
            histogram = root().RooDataHist(name, "", {x})
            for index, content in enumerate(contents):
                histogram.set(index, float(content), float(content) ** 0.5)
            workspace.Import(histogram)
        if events is not None:
            workspace.Import(root().RooDataSet.from_numpy({"x": events}, [x], name="events"))
        yield workspace
        with root().TFile(str(path), "RECREATE", "", 0) as file:
            file.WriteObject(workspace, "w")


def save(*arguments, **options):
    with writing(*arguments, **options):
        pass


def assert_same_likelihood(model, by_hand, points):
    built = model.root_model
    with quiet():
        nll = owned(built.pdf.createNLL(built.data, GlobalObservables=built.config.GetGlobalObservables()))
        differences = []
        for point in points:
            for name, value in point.items():
                built.variable(name).setVal(value)
            differences.append(nll.getVal() - by_hand(**point))
    np.testing.assert_allclose(differences, differences[0], atol=1e-7, equal_nan=False)


def assert_same_compiled_likelihood(model, by_hand, points):
    from rooflow.likelihood.binned_likelihood import BinnedLikelihood

    spec = model.require_spec()
    likelihood = BinnedLikelihood(spec)
    assert {p.name for p in spec.parameters if not p.fixed} == set(points[0])
    differences = [
        likelihood.nll(np.array([point.get(p.name, p.value) for p in spec.parameters]))[0] - by_hand(**point)
        for point in points
    ]
    np.testing.assert_allclose(differences, differences[0], atol=1e-7, equal_nan=False)


def points(**centres):
    rng = np.random.default_rng(2)
    return [{name: value * rng.uniform(0.7, 1.3) for name, value in centres.items()} for _ in range(5)]


def peak(x, mean, width):
    return norm.pdf(x, mean, width) / np.diff(norm.cdf([0, 10], mean, width))[0]


def falling(x, slope):
    return slope * np.exp(slope * x) / np.expm1(10 * slope)


def counts_nll(observed, expected):
    return np.sum(expected - observed * np.log(expected))
