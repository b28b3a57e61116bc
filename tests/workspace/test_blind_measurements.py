"""A blind window and a hidden offset."""

import pickle
import re

import numpy as np
import pytest
from scipy import optimize, stats

import rooflow as rf

BACKGROUND = "ExtendPdf::model(Exponential(m[100,160], slope[-0.03,-0.2,0.1]), n[1000,0,9000])"
WINDOW = 120, 130


@pytest.fixture(scope="module")
def masses():
    return 100 + stats.truncexpon(2, scale=30).rvs(1500, random_state=1)


@pytest.fixture(scope="module")
def blind(masses):
    return rf.parametric(BACKGROUND, data=masses).blinded(window={"m": WINDOW})


def sideband_fit(masses):
    """The window's yield and its error, with that yield as a parameter."""
    kept = masses[(masses < WINDOW[0]) | (masses > WINDOW[1])] - 100

    def nll(expected, slope):
        def area(low, high):
            return (np.exp(slope * high) - np.exp(slope * low)) / slope

        scale = expected / area(20, 30)
        return scale * (area(0, 20) + area(30, 60)) - (np.log(scale) + slope * kept).sum()

    def profile(expected):
        return optimize.minimize_scalar(lambda s: nll(expected, s), bounds=(-0.1, -0.001), options=TIGHT).fun

    best = optimize.minimize_scalar(profile, bounds=(50, 900), options=TIGHT)
    return best.x, (profile(best.x + 1) + profile(best.x - 1) - 2 * best.fun) ** -0.5


TIGHT = {"xatol": 1e-10}


def test_the_background_in_the_window_is_scipys(blind, masses):
    assert rf.yields(blind, window=True).total() == pytest.approx(sideband_fit(masses), rel=1e-3)


def test_nothing_of_the_window_is_left(blind, masses, tmp_path):
    other = rf.parametric(BACKGROUND, data=[*masses, *[125.0] * 50, 121.0]).blinded(window={"m": WINDOW})
    other.save(tmp_path / "blind.root")
    given_again = blind.with_data([*masses, 124.0])
    for model in (other, rf.load(tmp_path / "blind.root"), given_again, other.with_fit_range(None)):
        for data in model.workspace.allData():
            assert not rf.to_pandas(data)["m"].between(*WINDOW).any()
        assert not WINDOW[0] < model.workspace["m"].getVal() < WINDOW[1]
        assert rf.fit(model).values == pytest.approx(rf.fit(blind).values, rel=1e-6)


def test_a_window_in_bins(blind, masses):
    before = rf.parametric(BACKGROUND, data=masses).binned(30).blinded(window=WINDOW)
    assert rf.fit(before).values == pytest.approx(rf.fit(blind.binned(30)).values, rel=1e-6)
    assert rf.fit(before).values == pytest.approx(rf.fit(blind).values, rel=0.01)
    with pytest.raises(rf.ModelError, match="edge"):
        blind.binned(7)


def test_sidebands_test_no_signal(blind):
    with pytest.raises(rf.ModelError, match="sidebands test no signal"):
        rf.Asymptotic(blind.with_poi("n")).significance()


def test_a_fit_range_is_replaced(masses):
    model = rf.parametric(BACKGROUND, data=masses)
    sidebands = [(100, 120), (130, 160)]
    built = rf.parametric(BACKGROUND, data=masses, fit_range=sidebands)
    assert rf.fit(model.with_fit_range((110, 150)).with_fit_range(sidebands)).values == rf.fit(built).values
    assert rf.fit(built.with_fit_range(None)).values["n"] == pytest.approx(1500)


RATIO = (
    "Gaussian::peak(x[0,10], 5, 0.5)",
    "SUM::a(n[400,0,5000]*peak, b_a[300,0,5000]*Uniform(x))",
    "SUM::b(prod::n_b(ratio[0.7,0,3], n)*peak, b_b[300,0,5000]*Uniform(x))",
    "SIMUL::model(mode[a,b], a=a, b=b)",
)


@pytest.fixture(scope="module")
def shown():
    empty = rf.parametric(*RATIO, poi="ratio")
    return empty.with_data(empty.generate(seed=2))


@pytest.fixture(scope="module")
def hidden(shown):
    return shown.hidden("ratio", key="a phrase")


@pytest.mark.parametrize("engine", ["newton", "roostats"])
def test_an_offset_moves_the_value_and_nothing_else(shown, hidden, engine):
    true, seen = (rf.fit(model, engine=engine) for model in (shown, hidden))
    offset = seen.values["ratio"] - true.values["ratio"]
    assert abs(offset) > 0.1
    assert seen.errors == pytest.approx(true.errors, rel=5e-3)
    open_, shifted = (rf.ProfileLikelihood(model, engine=engine).interval() for model in (shown, hidden))
    assert (shifted.lower - offset, shifted.upper - offset) == pytest.approx(
        (open_.lower, open_.upper), abs=1e-3
    )


def numbers_in(text):
    return np.array([float(each) for each in re.findall(r"\d+\.\d{2,}", text)])


def test_neither_the_value_nor_the_offset_is_printed(shown, hidden, tmp_path):
    true, fit = rf.fit(shown).values["ratio"], rf.fit(hidden, minos=True)
    runner = rf.ProfileLikelihood(hidden)
    results = [
        fit,
        fit.derived("ratio"),
        runner.interval(),
        rf.toy_study(hidden, toys=20, truth=fit, workers=1),
    ]
    rf.write_report(hidden, tmp_path / "report.html")
    page = re.sub(r"(?s)<svg.*?</svg>|<style.*?</style>", "", (tmp_path / "report.html").read_text())
    offset = fit.values["ratio"] - true
    for text in (*map(repr, results), *(str(each.to_dict()) for each in results), repr(hidden), page):
        for secret in (true, abs(offset), abs(0.7 + offset)):
            assert not (np.abs(numbers_in(text) - secret) < 6e-4).any(), text


def test_what_would_give_it_away_is_refused(hidden, tmp_path):
    for question in (
        lambda: rf.Asymptotic(hidden).significance(),
        lambda: rf.Asymptotic(hidden).upper_limit(),
        lambda: rf.yields(hidden),
        lambda: rf.export(hidden, tmp_path / "model.C"),
        lambda: rf.fit(hidden.blinded("b")),
        lambda: rf.coverage(hidden, [0.5]),
        lambda: rf.fit(hidden).derived("n_b"),
    ):
        with pytest.raises(rf.ModelError, match="hidden"):
            question()


def test_the_offset_outlives_files_and_edits(shown, hidden, tmp_path):
    hidden.save(tmp_path / "hidden.root")
    seen = rf.fit(hidden).values["ratio"]
    for model in (
        rf.load(tmp_path / "hidden.root"),
        pickle.loads(pickle.dumps(hidden)),
        hidden.with_values(rf.fit(hidden)),
        hidden.with_data(rf.to_pandas(hidden.data)),
        hidden.with_range("ratio", 0, 9),
        rf.combine({"first": shown, "second": hidden}, shared="*"),
    ):
        assert rf.fit(model).values["ratio"] == pytest.approx(seen, abs=1e-4)


def test_only_the_phrase_reveals(shown, hidden):
    assert rf.fit(hidden.revealed("ratio", key="a phrase")).values == rf.fit(shown).values
    with pytest.raises(rf.ModelError, match="not the phrase"):
        hidden.revealed("ratio", key="another")


def test_a_model_file_blinds_and_hides(blind, masses, tmp_path):
    lines = [f"factory: ['{BACKGROUND}']", f"data: {masses.tolist()}", "blind_window: {m: [120, 130]}"]
    text = "\n  ".join(["version: 1\nparametric:", *lines, "hidden: {n: a phrase}"])
    (tmp_path / "model.yaml").write_text(text)
    expected = rf.fit(blind.hidden("n", key="a phrase")).values
    assert rf.fit(rf.load(tmp_path / "model.yaml")).values == pytest.approx(expected)


def test_each_model_of_a_combination_keeps_its_window(blind, masses):
    both = rf.combine({"a": blind, "b": blind.with_data(masses)}, separate="*")
    assert rf.yields(both, window=True).total()[0] == pytest.approx(
        2 * rf.yields(blind, window=True).total()[0]
    )


def test_a_fit_serves_only_a_model_with_the_same_offset(shown, hidden):
    fit, other = rf.fit(hidden), shown.hidden("ratio", key="another")
    for question in (
        lambda: rf.yields(shown, fit=fit),
        lambda: rf.projection(hidden, fit=rf.fit(shown)),
        lambda: rf.toy_study(other, truth=fit),
    ):
        with pytest.raises(rf.ModelError, match="not hidden in the same way"):
            question()
    assert "peak" not in rf.projection(hidden, fit=fit).to_pandas()
