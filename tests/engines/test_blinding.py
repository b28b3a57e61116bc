import pickle

import numpy as np
import pytest

import rooflow as rf
from rooflow.engines.selection import select_engine

SECRET = 7919.0


def binned(count=SECRET):
    def top(events, size):
        return {"top": rf.Sample([events], modifiers=[rf.Free("k"), rf.Norm("jes", size)])}

    return rf.templates(
        {"sr": rf.Channel([count], [10], top(20, 0.2)), "cr": rf.Channel([300], None, top(200, 0.05))}
    )


def parametric(events):
    return rf.parametric(
        "Gaussian::g(x[0,10], 5, 1)",
        "Uniform::flat(x)",
        "SUM::in_sr(mu[1,0,20]*15*g, b[20,0,100]*flat)",
        "SUM::in_cr(b*2*flat)",
        "SIMUL::model(c[sr,cr], sr=in_sr, cr=in_cr)",
        data={"x": [*events, *np.linspace(1, 9, 36)], "c": ["sr"] * len(events) + ["cr"] * 36},
    )


@pytest.mark.parametrize("engine", ["newton", "roostats"])
@pytest.mark.parametrize(("channels", "stand_in"), [(["sr"], [30, 300]), ([], [20, 200])])
def test_blind_channels_hold_the_expected_background(engine, channels, stand_in):
    chosen, notes = select_engine(binned().blinded(*channels), engine)
    assert chosen.blind
    assert "blind: sr" in notes[-1]
    assert chosen.frame(chosen.observed)["observed"].tolist() == pytest.approx(stand_in, rel=1e-4)


@pytest.mark.parametrize("engine", ["newton", "roostats"])
def test_only_expected_results_remain(engine):
    result = rf.Asymptotic(binned().blinded("sr"), engine=engine).cls(1.0)
    assert result.observed is None
    assert list(result.expected) == pytest.approx(list(rf.Asymptotic(binned(30)).cls(1.0).expected), rel=3e-3)


def test_nothing_of_the_counts_is_kept(tmp_path):
    model = binned()
    assert model.workspace
    blind = model.blinded("sr")
    assert np.float64(SECRET).tobytes() in pickle.dumps(binned())
    assert np.float64(SECRET).tobytes() not in pickle.dumps(blind)
    rf.export(blind, tmp_path / "blind.root")
    for each in (blind, rf.load(tmp_path / "blind.root"), pickle.loads(pickle.dumps(blind))):
        assert each.blind_channels == ("sr",)
        assert [channel.observed[0] for channel in each.binned_spec().channels] == [0, 300]
        assert "7919" not in str([*each.factory_strings, rf.to_pandas(each.data)])
    assert blind.renamed({"sr": "signal"}).fixed("jes").blind_channels == ("signal",)
    assert blind.with_data({"sr": [31]}).blind_channels == ()


@pytest.mark.parametrize("name", ["blind.json", "blind.hs3.json"])
def test_zeros_are_not_exported_as_data(tmp_path, name):
    with pytest.raises(rf.ModelError, match="'sr' is blind"):
        rf.export(binned().blinded("sr"), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("bins", [None, 5])
def test_parametric_models(tmp_path, bins):
    model = parametric([4.7919, 5.1, 5.2])
    model = model.binned(bins) if bins else model
    model.workspace.Import(model.data.Clone("spare"))
    rf.export(model.blinded("sr"), tmp_path / "blind.root")
    blind = rf.load(tmp_path / "blind.root")
    assert [data.sumEntries() for data in blind.workspace.allData()] == [36]
    chosen = select_engine(blind, "auto")[0]
    best = dict(zip(chosen.positions, chosen.fit(chosen.observed).values, strict=True))
    assert chosen.blind
    assert best == pytest.approx({"mu": 0, "b": 18}, abs=5e-3)
    assert rf.Asymptotic(blind).cls(1.0).observed is None
    assert blind.with_data(model.data).blind_channels == ()


def test_a_count_in_a_combination_with_a_parametric_model():
    both = rf.combine([parametric([5.0]).masked("sr"), rf.counting(SECRET, 3, 4)]).blinded("sr")
    assert "7919" not in str([rf.to_pandas(both.data).values, [v.getVal() for v in both.workspace.allVars()]])
    chosen = select_engine(both, "auto")[0]
    assert chosen.frame(chosen.observed)["n_sr"].dropna().tolist() == [4]


def test_a_channel_without_a_yield_cannot_be_blind():
    with pytest.raises(rf.ModelError, match="no yield"):
        rf.parametric("Gaussian::g(x[0,10], m[5,0,10], 1)", data=[4.0, 5.0]).blinded()
