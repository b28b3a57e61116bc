"""Statistical errors of empty and negative bins, and of histograms that store none."""

import hist
import numpy as np
import pytest
import uproot
from scipy.optimize import minimize

import rooflow as rf
from rooflow._root import root


def search(simulated, *, others=0.0, observed=2, modifiers=(), **options):
    backgrounds = {"mc": rf.Sample([simulated], stat=[0.7], modifiers=modifiers), "known": [others]}
    return rf.templates({"sr": rf.Channel([observed], signal=[1.5], backgrounds=backgrounds)}, **options)


def z(model, engine="newton"):
    return rf.Asymptotic(model, engine=engine).significance().z


def z_by_hand(background, count=2):
    """For a background that is a function of a positive pull and a free one, both with unit Gaussians."""

    def nll(pulls):
        return background(*pulls) - count * np.log(background(*pulls)) + pulls @ pulls / 2

    least = minimize(nll, [1.0, 0.0], bounds=[(1e-6, 9), (-9, 9)], tol=1e-12).fun
    return np.sqrt(2 * (least - count + count * np.log(count)))


@pytest.mark.parametrize("constraint", ["normal", "poisson"])
@pytest.mark.parametrize("simulated", [1e-3, 1e-9, 0, -0.2, -0.7])
def test_an_empty_bin_can_rise_by_its_error(simulated, constraint):
    model = search(simulated, stat_constraint=constraint)
    assert z(model) == pytest.approx(z_by_hand(lambda x, _: 0.7 * x), abs=2e-3)
    assert any("taken as 0" in note for note in model.notes) == (simulated < 0)
    assert rf.yields(model, fit=False).total("mc").error == pytest.approx(0.7)


def test_the_samples_factors_scale_what_is_added_on_both_engines():
    model = search(0, modifiers=[rf.Free("k", 0.5), rf.Norm("n", down=1 / 1.3, up=1.3)]).fixed("k")
    expected = z_by_hand(lambda x, n: 0.35 * x * 1.3**n)
    assert [z(model), z(model, "roostats")] == pytest.approx([expected] * 2, abs=1e-3)


def test_a_negative_yield_beside_others_stays_and_can_cross_zero():
    model = search(-0.4, others=1, observed=8)
    assert z(model) == pytest.approx(z_by_hand(lambda x, _: 0.6 + 0.7 * x, 8), abs=1e-3)
    assert not model.notes


@pytest.mark.filterwarnings("ignore::rooflow.RooflowWarning")  # the negative yield ends on its bound
def test_a_limit_on_a_deficit_is_continuous_through_zero():
    limits = [rf.Asymptotic(search(y, others=6)).upper_limit().observed for y in (1e-3, 0, -1e-4)]
    assert limits == pytest.approx([limits[1]] * 3, rel=2e-3)


def test_samples_share_an_empty_bin_and_the_signal_has_its_own():
    backgrounds = {"a": rf.Sample([4, 0.3], stat=[0, 0.3]), "b": rf.Sample([1, -0.3], stat=[0, 0.4])}
    signal = rf.Sample([2, 0], stat=[0, 0.25])
    table = rf.yields(rf.templates({"sr": rf.Channel([5, 0], signal, backgrounds)}), fit=False)
    assert tuple(table.total("a")) == pytest.approx((4.3, 0.09 / 0.5))
    assert table.total("signal").error == pytest.approx(0.25)
    assert tuple(table.total()) == pytest.approx((7, np.hypot(0.5, 0.25)))


@pytest.mark.parametrize("name", ["model.root", "model.json", "model.hs3.json"])
def test_files_keep_the_error_of_an_empty_bin(tmp_path, name):
    rf.export(search(0), tmp_path / name)
    assert z(rf.load(tmp_path / name), "auto") == pytest.approx(z_by_hand(lambda x, _: 0.7 * x), abs=1e-3)


def test_empty_bins_of_two_models_stay_independent():
    both = rf.combine({"a": search(0), "b": search(0)}, shared="*")
    assert [p.name for p in both.parameters] == ["mu", "a_stat_sr_empty[0]", "b_stat_sr_empty[0]"]


def without_variances(kind, contents, folder):
    made = hist.Hist.new.Reg(2, 0, 2).Double()
    made[...] = contents
    if kind == "uproot":
        with uproot.recreate(folder / "h.root") as file:
            file["h"] = made
        with uproot.open(folder / "h.root") as file:
            return file["h"]
    if kind == "TH1":
        made = root().TH1D(f"contents_{contents}", "", 2, 0, 2)
        for index, content in enumerate(contents, 1):
            made.SetBinContent(index, content)
    return made * 1.0 if kind == "scaled" else made


@pytest.mark.parametrize("kind", ["set", "scaled", "uproot", "TH1"])
@pytest.mark.parametrize(
    ("contents", "errors", "said"), [([4, 9], [2, 3], "sqrt(N)"), ([4.5, 9], [], "no statistical errors")]
)
def test_only_counts_get_errors_that_are_not_stored(tmp_path, kind, contents, errors, said):
    histogram = without_variances(kind, contents, tmp_path)
    counted = rf.counting([5, 8], [1, 1], {"top": histogram}, constraint="normal")
    assert [p.constraint.sigma for p in counted.parameters[1:]] == pytest.approx(errors)
    model = rf.templates({"sr": rf.Channel([5, 8], [1, 1], {"top": histogram})})
    assert rf.yields(model, fit=False).total("top").error == pytest.approx(np.linalg.norm(errors))
    for notes in (counted.notes, rf.Asymptotic(model).cls().notes):
        assert "'top'" in notes[0]
        assert said in notes[0]
    assert not rf.templates(
        {"sr": rf.Channel([5, 8], [1, 1], {"top": rf.Sample(histogram, stat=False)})}
    ).notes


def test_the_errors_of_a_weighted_observation_are_not_dropped_silently():
    weighted = hist.Hist.new.Reg(1, 0, 1).Weight().fill([0.5], weight=[3])
    for model in (rf.counting(weighted, 1, 2), rf.counting(3, 1, 2).with_data(weighted)):
        assert "not used" in model.notes[0]


@pytest.mark.parametrize("yields", [(-0.5, 2), (-0.5, -0.2)])
def test_what_balances_a_negative_yield_cannot_be_pruned(yields):
    backgrounds = {name: rf.Sample([4, y], stat=[0.5, 0.8]) for name, y in zip("ab", yields, strict=True)}
    model = rf.templates({"sr": rf.Channel([5, 2], [2, 2], backgrounds | {"c": [1, 0], "d": [0, 0.4]})})
    with pytest.raises(rf.ModelError, match=r"'sr', bin 1: .* 'b'"):
        model.pruned(samples="b")
    assert rf.yields(model.pruned(samples="c"), fit=False).channel("sr").samples == ("signal", "a", "b", "d")


def test_no_yield_is_raised_from_the_start_of_a_free_factor():
    def build(top, start):
        free = [rf.Free("k", start)]
        backgrounds = {"top": rf.Sample([top], modifiers=free), "mc": rf.Sample([-1.5], stat=[0.8])}
        control = rf.Channel([300], backgrounds={"top": rf.Sample([100 * top], modifiers=free)})
        return rf.templates({"sr": rf.Channel([6], [2], backgrounds), "cr": control})

    for top, start in ((1, 1), (3, 0.3)):
        with pytest.raises(rf.ModelError, match=r"'sr': bin 0 .* 'k' starts"):
            build(top, start)
    assert not build(1, 3).notes
    assert z(build(1, 3)) == pytest.approx(z(build(3, 1)))


@pytest.mark.parametrize("start", [0, 0.2, 5])
def test_a_factor_on_the_whole_bin_does_not_change_what_is_raised(start):
    model = search(-0.2, modifiers=[rf.Free("k", start)]).fixed(k=1)
    assert z(model) == pytest.approx(z_by_hand(lambda x, _: 0.7 * x), abs=2e-3)
