"""The builders, against likelihoods written out by hand."""

import hist
import numpy as np
import pytest
import uproot
from scipy import stats
from scipy.special import xlogy

import rooflow as rf
from rooflow._root import root
from rooflow.likelihood.binned_likelihood import BinnedLikelihood


def rise(model, **values):
    """The NLL at some values, less that at the stored ones."""
    point = [values.get(p.name, p.value) for p in model.parameters]
    nll = BinnedLikelihood(model.binned_spec()).nll(np.array([point, [p.value for p in model.parameters]]))
    return nll[0] - nll[1]


def poisson(count, mean):
    return np.sum(np.asarray(mean) - xlogy(count, mean))


@pytest.mark.parametrize(
    ("constraint", "penalty"),
    [
        ("poisson", lambda b: poisson(6.25, 1.25 * b)),
        ("normal", lambda b: -stats.norm.logpdf(5, b, 2)),
        ("lognormal", lambda b: -stats.norm.logpdf(np.log(5), np.log(b), np.log(1.4))),
    ],
)
def test_counting(constraint, penalty):
    model = rf.counting(12, 7, {"b": (5, 2), "known": 1}, constraint=constraint)
    expected = poisson(12, 0.3 * 7 + 6.5 + 1) + penalty(6.5) - poisson(12, 13) - penalty(5)
    assert rise(model, mu=0.3, b=6.5) == pytest.approx(expected)


def test_counting_bins_have_their_own_uncertainties():
    model = rf.counting([4, 9], [1, 2], ([3, 8], [1, 0]), constraint="normal")
    assert [p.name for p in model.parameters] == ["mu", "background[0]"]
    assert rise(model, **{"background[0]": 5}) == pytest.approx(poisson(4, 6) - poisson(4, 4) + 2)


def test_on_off():
    expected = poisson([57, 447], [3 + 50, 500]) - poisson([57, 447], [15 + 44.7, 447])
    assert rise(rf.on_off(57, 447, 10, signal=15), s=3, b=50) == pytest.approx(expected)


def test_templates_at_one_sigma():
    modifiers = [rf.Norm("lumi", 0.02), rf.Free("k"), rf.Shape("jes", down=[48, 51], up=[53, 54])]
    backgrounds = {
        "top": rf.Sample([50, 52], stat=[3, 7], modifiers=modifiers),
        "vv": rf.Sample([10, 0], stat=[4, 0]),
    }
    model = rf.templates({"sr": rf.Channel([51, 48], [12, 11], backgrounds)})
    means = 2 * np.array([12, 11]) + (np.array([48, 51]) * 1.02 * 0.9 + [10, 0]) * [1.1, 1]
    expected = poisson([51, 48], means) - poisson([51, 48], [72, 63]) + 1 + 0.5 * (0.1 / (5 / 60)) ** 2
    assert rise(model, mu=2, lumi=1, jes=-1, k=0.9, **{"stat_sr[0]": 1.1}) == pytest.approx(expected)


def one_channel(background, observed=(5, 5), **options):
    return rf.templates({"sr": rf.Channel(observed, backgrounds={"b": background}, **options)})


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: rf.counting([1, 2], (1, 2), [3, 4]), "two bins or one uncertainty"),
        (lambda: rf.counting([1, 2, 3], [1, 2], 3), "3 observed bins"),
        (lambda: rf.counting(1, 1, (0, 1)), "constraint='normal'"),
        (lambda: rf.counting(1, 1, (2, -1)), "negative uncertainty"),
        (lambda: rf.counting(-1, 1, 2), "observed count"),
        (lambda: rf.counting(1, "many", 2), "give a number"),
        (lambda: rf.counting(1, 1, {"mu": (2, 1)}), "named 'mu'"),
        (lambda: rf.on_off(1, 2, 0), "tau > 0"),
        (lambda: one_channel([1, 2, 3]), "3 bins"),
        (lambda: one_channel([1, 0]), "none predicted"),
        (lambda: one_channel(rf.Sample([1, 2], modifiers=[rf.Norm("a", 5)])), "0.05 for 5%"),
        (
            lambda: one_channel(rf.Sample([1, 2], modifiers=[rf.Norm("a", 0.1), rf.Free("a")])),
            "different kinds",
        ),
        (lambda: one_channel(rf.Sample([1, 2], modifiers=[rf.Norm("a", 0.1)] * 2)), "listed twice"),
        (lambda: one_channel(rf.Sample([1, 2], modifiers=rf.Norm("a", 0.1))), "in a list"),
        (lambda: one_channel(rf.Sample([1, 2], modifiers=[rf.Free("a", bounds=(1,))])), "bounds"),
        (lambda: one_channel(rf.Sample([1], stat=True), [1]), "is True"),
    ],
)
def test_bad_input(build, cause):
    with pytest.raises(rf.ModelError, match=cause):
        build()


EDGES, EVENTS, WEIGHTS = [0.0, 1, 3], [0.5, 0.5, 2, 2, -1, 7], [3.0, 4, 6, 8, 100, 100]


@pytest.fixture(params=["TH1D", "TH1F", "hist", "uproot"])
def weighted(request, tmp_path):
    made = hist.Hist.new.Var(EDGES).Weight().fill(EVENTS, weight=WEIGHTS)
    if request.param == "uproot":
        with uproot.recreate(tmp_path / "h.root") as file:
            file["h"] = made
        with uproot.open(tmp_path / "h.root") as file:
            return file["h"]
    if request.param != "hist":
        made = getattr(root(), request.param)(request.param, "", 2, np.array(EDGES))
        made.FillN(len(EVENTS), np.array(EVENTS), np.array(WEIGHTS))
    return made


def test_histograms_bring_edges_and_errors(weighted):
    model = one_channel(weighted)
    channel = model.binned_spec().channels[0]
    assert (channel.samples[0].nominal.tolist(), channel.edges.tolist()) == ([7, 14], EDGES)
    assert [p.constraint.sigma for p in model.parameters] == pytest.approx([5 / 7, 10 / 14])
    assert not one_channel(rf.Sample(weighted, stat=False)).parameters
    counted = rf.counting([5, 5], [1, 1], weighted, constraint="normal")
    assert [p.constraint.sigma for p in counted.parameters[1:]] == pytest.approx([5, 10])
    assert model.with_data(weighted).binned_spec().channels[0].observed.tolist() == [7, 14]


def test_histograms_with_other_edges_are_refused(weighted):
    other = hist.Hist.new.Reg(2, 0, 3).Double().fill([1, 2])
    for build in (
        one_channel,
        lambda b, n: rf.counting(n, [1, 1], b),
        lambda b, n: one_channel(b).with_data(n),
    ):
        with pytest.raises(rf.ModelError, match="other bin edges"):
            build(weighted, other)


def test_two_axes_are_unrolled_alike():
    x, y = np.repeat([0.5, 1.5], 3), np.tile([0.5, 1.5, 2.5], 2)
    weights, plane = np.arange(1.0, 7), root().TH2D("plane", "", 2, 0, 2, 3, 0, 3)
    plane.FillN(6, x, y, weights)
    counts = hist.Hist.new.Reg(2, 0, 2).Reg(3, 0, 3).Double().fill(x, y, weight=weights)
    model = one_channel(plane, counts)
    channel = model.binned_spec().channels[0]
    assert channel.observed.tolist() == channel.samples[0].nominal.tolist() == weights.tolist()
    assert [p.constraint.sigma for p in model.parameters] == pytest.approx(np.ones(6))
    with pytest.raises(rf.ModelError, match="other bin edges"):
        one_channel(plane, counts.project(1, 0))


def test_labels_must_agree_and_profiles_are_refused():
    first, second = (
        hist.Hist.new.StrCat(names).Double().fill(["e", "m"]) for names in (["e", "m"], ["m", "e"])
    )
    with pytest.raises(rf.ModelError, match="labels"):
        one_channel(first, second)
    with pytest.raises(rf.ModelError, match="profile"):
        one_channel(root().TProfile("means", "", 2, 0, 2))


def test_a_null_histogram_is_refused():
    with pytest.raises(rf.ModelError, match="null ROOT object"):
        one_channel(root().bind_object(0, "TH1D"))
