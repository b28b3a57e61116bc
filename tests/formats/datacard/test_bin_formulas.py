"""Cards with a formula for each bin: a transfer factor from fail to pass, and the ABCD method."""

import numpy as np
import pytest
from card_files import assert_same_compiled_likelihood, assert_same_likelihood, counts_nll, points
from scipy.optimize import minimize

import rooflow as rf
from rooflow.errors import ModelError

SIGNAL, CENTRES = np.array([1, 9, 2]), np.array([0.05, 0.25, 0.7])
COUNTS = {
    "f": np.array([120, 95, 60]),
    "c": np.array([35, 42, 30]),
    "d": np.array([170, 150, 110]),
    "pass": np.array([26, 35, 15]),
    "a": np.array([27, 39, 18]),
}
START = {"r": 1, "eff": 0.3, "p0": 0.2, "p1": 0.1, "f0": 120, "f1": 95, "f2": 60}


def region_card(folder, first, *others):
    n, names = len(others) + 1, " ".join([first, *others])
    (path := folder / f"{first}.txt").write_text(f"""
    shapes * * regions.root w:$PROCESS_$CHANNEL
    shapes signal * regions.root w:signal
    bin {names}
    observation{" -1" * n}
    bin {first} {names}
    process signal{" qcd" * n}
    process 0{" 1" * n}
    rate -1{" 1" * n}
    eff lnN 1.2{" -" * n}
    """)
    return rf.load(path)


@pytest.fixture(scope="module")
def model(combine_files):
    return region_card(combine_files, "pass", "f")


def pass_fail(r, eff, p0, p1, f0, f1, f2, kept=slice(None)):
    fail = np.array([f0, f1, f2])
    passed = r * 1.2**eff * SIGNAL + fail * p0 * np.exp(p1 * CENTRES)
    return counts_nll(COUNTS["f"], fail) + counts_nll(COUNTS["pass"][kept], passed[kept]) + eff**2 / 2


def fitted(nll, start, **fixed):
    free = {name: value for name, value in start.items() if name not in fixed}

    def values(scales):
        return dict(zip(free, scales * list(free.values()), strict=True)) | fixed

    with np.errstate(invalid="ignore"):
        found = minimize(lambda x: nll(**values(x)), np.ones(len(free)), jac="3-point")
    return values(found.x), found.fun


def test_pass_and_fail(model):
    assert_same_compiled_likelihood(model, pass_fail, points(**START))
    (best, least), (_, null) = fitted(pass_fail, START), fitted(pass_fail, START, r=0)
    for engine in ("newton", "roostats"):
        assert rf.fit(model, engine=engine).values == pytest.approx(best, rel=5e-3, abs=5e-3)
        z = rf.Asymptotic(model, engine=engine).significance().z
        assert z == pytest.approx(np.sqrt(2 * (null - least)), abs=2e-3)


def test_abcd(combine_files):
    def by_hand(r, eff, **bins):
        f, c, d = np.reshape(list(bins.values()), (3, 3))
        expected = {"a": r * 1.2**eff * SIGNAL + f * c / d, "f": f, "c": c, "d": d}
        return sum(counts_nll(COUNTS[name], each) for name, each in expected.items()) + eff**2 / 2

    start = {"r": 1, "eff": 0.3} | {f"{name}{i}": COUNTS[name][i] for name in "fcd" for i in range(3)}
    abcd = region_card(combine_files, "a", "f", "c", "d")
    assert_same_compiled_likelihood(abcd, by_hand, points(**start))
    assert rf.fit(abcd).values == pytest.approx(fitted(by_hand, start)[0], rel=1e-3, abs=1e-3)


def test_a_saved_model_stays_binned(model, tmp_path):
    model.save(tmp_path / "saved.root")
    saved = rf.load(tmp_path / "saved.root")
    assert_same_compiled_likelihood(saved, pass_fail, points(**START))
    assert_same_likelihood(saved, pass_fail, points(**START))


@pytest.mark.parametrize("format", ["hs3", pytest.param("macro", marks=pytest.mark.slow)])
def test_export(model, tmp_path, format):
    path = tmp_path / ("model.json" if format == "hs3" else "model.C")
    assert rf.export(model, path, format).exact
    if format == "hs3":
        assert_same_likelihood(rf.load(path), pass_fail, points(**START))


def test_what_formulas_rule_out(model, tmp_path):
    with pytest.raises(ModelError, match="formula"):
        rf.export(model, tmp_path / "model.json", "pyhf")
    with pytest.raises(ModelError, match="formula"):
        model.rebinned({"pass": [0, 4, 10]})


def test_masked_bins(model):
    masked = model.masked(bins={"pass": [1]})
    assert_same_compiled_likelihood(masked, lambda **p: pass_fail(**p, kept=[0, 2]), points(**START))


def test_renamed(model):
    start = {"tilt" if name == "p1" else name: value for name, value in START.items()}
    renamed = model.renamed({"p1": "tilt", "qcd": "jets", "f": "fail"})
    assert_same_compiled_likelihood(renamed, lambda tilt, **p: pass_fail(p1=tilt, **p), points(**start))


@pytest.mark.parametrize("name", ["eff", "p1"])
def test_pruned(model, name):
    start = {key: value for key, value in START.items() if key != name}
    assert_same_compiled_likelihood(
        model.pruned(name), lambda **p: pass_fail(**p, **{name: 0}), points(**start)
    )


def test_combined(model, combine_files):
    both = rf.combine(
        {"one": model, "two": region_card(combine_files, "pass", "f")}, shared="eff", separate=["p?", "f?"]
    )
    assert both.spec is not None
    (best, _), fit = fitted(lambda **p: 2 * pass_fail(**p) - p["eff"] ** 2 / 2, START), rf.fit(both)
    assert (len(fit.values), fit.values["r"]) == pytest.approx((12, best["r"]), abs=1e-3)


def test_yields(model):
    best, _ = fitted(pass_fail, START)
    expected = np.array([best[f"f{i}"] for i in range(3)]) * best["p0"] * np.exp(best["p1"] * CENTRES)
    assert rf.yields(model).bins("pass", "qcd").value == pytest.approx(expected, rel=1e-3)


def test_impacts(model):
    impacts = rf.impacts(model, workers=1)
    (tilt,) = (each for each in impacts.parameters if each.name == "p1")
    moved, _ = fitted(pass_fail, START, p1=tilt.value + tilt.error_up)
    assert tilt.postfit_up == pytest.approx(moved["r"] - impacts.best, abs=2e-3)


def test_toys(model):
    truth = {"r": 1, "p0": 0.2, "p1": 0.1, "f0": 120, "f1": 95, "f2": 60}
    summary = rf.toy_study(model, toys=200, truth=truth, workers=1).summary()
    assert summary["mean"][["f0", "f2", "p0"]].tolist() == pytest.approx([120, 60, 0.2], rel=0.06)
