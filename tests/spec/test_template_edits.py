"""Rebinning, smoothing and the other edits of templates, against models that are built that way."""

import numpy as np
import pytest
from reference_data import reference_file

import rooflow as rf

NOMINAL, UP, DOWN = np.array([[50.0, 30, 20, 5], [55, 31, 19, 7], [47, 30, 22, 4]])
STAT = np.array([3.0, 2, 2, 1])


def model_of(merge=lambda values: values, edges=(0, 1, 2, 4, 8), **options):
    shape = rf.Shape("jes", down=merge(DOWN), up=merge(UP))
    top = rf.Sample(
        merge(NOMINAL), stat=merge(STAT**2) ** 0.5, modifiers=[shape, rf.Norm("jes", down=0.97, up=1.07)]
    )
    other = rf.Sample(merge(NOMINAL[::-1]), stat=merge(STAT**2) ** 0.5, modifiers=[rf.Norm("jes", 0.002)])
    sr = rf.Channel(
        merge(np.array([60.0, 48, 55, 62])), merge(STAT), {"top": top, "other": other}, edges=edges
    )
    cr = rf.Channel([110], backgrounds={"top": rf.Sample([100], modifiers=[rf.Norm("jes", 0.05)])})
    return rf.templates({"SR": sr, "CR": cr}, **options)


def limit(model):
    result = rf.Asymptotic(model).upper_limit()
    return [result.observed, *result.expected]


def top_at(model, **values):
    return rf.yields(model.fixed(values), fit=False).bins("SR", "top").value


@pytest.mark.parametrize("constraint", ["normal", "poisson"])
def test_rebinning_is_building_with_wider_bins(constraint):
    built = model_of(lambda v: np.add.reduceat(v, [0, 1]), (0, 1, 8), stat_constraint=constraint)
    merged = model_of(stat_constraint=constraint).rebinned({"SR": [0, 1, 8]})
    assert limit(merged) == pytest.approx(limit(built), rel=1e-6)
    assert {p.name for p in merged.parameters} == {p.name for p in built.parameters}


def test_rebinning_a_counting_model():
    merged = rf.counting([12, 5], signal=[4, 3], backgrounds=([8.1, 2.2], [1.2, 0.5])).rebinned({"*": 1})
    assert limit(merged) == pytest.approx(limit(rf.counting(17, 7, (10.3, 1.3))), rel=1e-6)


@pytest.mark.parametrize("name", ["workspaces/histfitter_example.root", "datacards/expected.json"])
def test_rebinning_keeps_totals_and_their_errors(name):
    path = reference_file(name)
    model = rf.load(
        path if path.suffix == ".root" else next(path.parent.rglob("datacard-2-template-analysis.txt"))
    )
    before, after = (rf.yields(each, fit=False).total() for each in (model, model.rebinned({"*": 1})))
    assert after == pytest.approx(before, rel=2e-3)


@pytest.mark.parametrize("edges", [[0, 3, 8], [1, 2, 8], [0, 4, 2, 8], 2])
def test_edges_must_be_the_channels(edges):
    with pytest.raises(rf.ModelError, match="its edges are"):
        model_of().rebinned({"SR": edges})


def test_single_bins_are_masked_or_blind(tmp_path):
    kept = model_of(lambda v: v[[0, 1, 3]], None)
    assert limit(model_of().masked(bins={"SR": [2]})) == pytest.approx(limit(kept), rel=1e-6)
    blind = model_of().blinded(bins={"SR": [-1, 2]})
    assert (blind.channels, blind.blind_channels) == (("SR[0:2]", "SR[2:4]", "CR"), ("SR[2:4]",))
    blind.save(tmp_path / "blind.root")
    opened = rf.load(tmp_path / "blind.root").with_data({"SR[2:4]": [55, 62]})
    assert limit(opened) == pytest.approx(limit(model_of()), rel=1e-6)


def noisy(ratios):
    nominal = np.linspace(200, 20, len(ratios))
    top = rf.Sample(nominal, modifiers=[rf.Shape("jes", up=nominal * ratios)])
    return nominal, rf.templates({"SR": rf.Channel(nominal.round(), nominal / 10, {"top": top})})


def test_smoothing_is_a_weighted_local_line():
    x, ratios = np.arange(12), 1 + np.random.default_rng(1).normal(0.05, 0.03, 12)
    nominal, model = noisy(ratios)
    weights = [np.sqrt(nominal * np.maximum(1 - np.abs((x - at) / 4) ** 3, 0) ** 3) for at in x]
    lines = nominal * [
        np.polyval(np.polyfit(x, ratios, 1, w=w), at) for at, w in zip(x, weights, strict=True)
    ]
    assert top_at(model.smoothed("jes", span=4), jes=1) == pytest.approx(
        lines * (nominal @ ratios) / lines.sum()
    )


def test_smoothing_removes_noise_and_keeps_structure():
    x = np.linspace(-1, 1, 30)
    for truth, noise, most in ((1 + 0.1 * x, 0.03, 0.015), (1 + 0.3 * np.sin(6 * x), 0.0, 0.02)):
        nominal, model = noisy(truth + np.random.default_rng(2).normal(0, noise, 30))
        assert (top_at(model.smoothed("j*"), jes=1) / nominal - truth).std() < most


def test_symmetrising():
    mean, larger = (model_of().symmetrised("jes", by=by) for by in ("mean", "larger"))
    down, up = 0.97 * DOWN - NOMINAL, 1.07 * UP - NOMINAL
    assert top_at(mean, jes=-1) == pytest.approx(NOMINAL - (up - down) / 2)
    assert top_at(larger, jes=1) == pytest.approx(NOMINAL + np.where(abs(up) > abs(down), up, -down))


def test_decorrelating():
    split = model_of().decorrelated("jes", by=["channel", "kind"])
    assert split.groups["jes"] == ("jes_SR_shape", "jes_SR_norm", "jes_CR_norm")
    assert top_at(split, jes_SR_shape=1, jes_CR_norm=1) == pytest.approx(UP)
    assert rf.fit(split).nll < rf.fit(model_of()).nll
    with pytest.raises(rf.ModelError, match="cannot be split"):
        model_of().decorrelated("stat_SR")


def test_pruning_by_size_and_by_sample():
    def shifts(model):
        samples = ((c.name, s) for c in model.spec.channels for s in c.samples)
        return [
            f"{c} {s.name}" for c, s in samples for m in s.modifiers if getattr(m, "parameter", "") == "jes"
        ]

    assert shifts(model_of().pruned(below=0.005)) == ["SR top", "SR top", "CR top"]
    assert shifts(model_of().pruned(below=0.1)) == ["SR top"]  # the shape, for its last bin
    assert shifts(model_of().pruned("jes", only_in="top")) == ["SR other"]
    assert "jes" not in [p.name for p in model_of().pruned(below=0.5).parameters]


@pytest.mark.parametrize("ending", ["root", "json"])
def test_pruning_a_sample_leaves_the_others_their_own_errors(tmp_path, ending):
    def built(**others):
        return rf.templates({"SR": rf.Channel([110], [20], {"top": rf.Sample([100], stat=[2]), **others})})

    both = built(qcd=rf.Sample([20], stat=[20]))
    assert limit(both.pruned(samples="qcd")) == pytest.approx(limit(built()), rel=1e-6)
    assert limit(both.pruned("stat_SR", only_in="qcd")) == pytest.approx(limit(built(qcd=[20])), rel=1e-6)
    rf.export(both, path := tmp_path / f"model.{ending}")
    assert limit(rf.load(path).pruned(samples="qcd")) == pytest.approx(limit(built()), rel=1e-6)


def test_merging_restores_negative_bins():
    def built(seen, yields, errors):
        return rf.templates(
            {"SR": rf.Channel(seen, np.divide(seen, 5), {"top": rf.Sample(yields, stat=errors)})}
        )

    merged = built([9, 1, 4, 1], [10, -2, 4, -2], [1, 1, 1, 1]).rebinned({"SR": 1})
    assert rf.yields(merged, fit=False).total("top") == pytest.approx((10, 2))
    assert limit(merged) == pytest.approx(limit(built([15], [10], [2])), rel=1e-6)


def test_bins_keep_their_numbers_after_a_cut():
    edited = model_of().masked(bins={"SR": 0}).blinded(bins={"SR": [3]})
    assert (edited.channels, edited.blind_channels) == (("SR[1:3]", "SR[3:4]", "CR"), ("SR[3:4]",))
