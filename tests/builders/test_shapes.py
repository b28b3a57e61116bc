"""Templates and kernel estimates."""

import hist
import numpy as np
import pandas as pd
import pytest
import uproot
from scipy import optimize, stats

import rooflow as rf
from rooflow._root import quiet
from rooflow.errors import ModelError

MIXTURE = "SUM(ns[50,0,999]*sig, nb[50,0,999]*bkg)"


def histogram(edges, counts, name=""):
    made = hist.Hist.new.Var(edges, name=name).Double()
    made[...] = counts
    return made


SIGNAL, BACKGROUND = histogram([0, 1, 3, 4], [1, 8, 1], "x"), histogram([0, 2, 4], [6, 2], "x")


def density(model, x):
    built = model.root_model
    observables = built.config.GetObservables()
    with quiet():
        return np.array([(observables[0].setVal(each), built.pdf.getVal(observables))[1] for each in x])


def test_a_template_is_cut_to_the_range():
    model = rf.parametric("x[0.5,3]", shapes={"sig": SIGNAL})
    assert density(model, [0.7, 1.5, 2.9]) == pytest.approx(np.array([1, 4, 4]) / 8.5)


def test_a_smooth_template_keeps_the_content_of_each_bin():
    edges = np.array([0, 1, 2, 4, 7, 10])
    counts = np.diff(stats.expon(scale=3).cdf(edges))
    x = np.arange(0.005, 10, 0.01)
    heights = density(rf.parametric(shapes={"bkg(x, smooth)": histogram(edges, counts)}), x)
    assert np.histogram(x, edges, weights=heights / 100)[0] == pytest.approx(counts / counts.sum(), 1e-6)
    assert np.abs(np.diff(heights)).max() < 0.002


def test_a_template_of_two_axes():
    table = hist.Hist.new.Reg(2, 0, 2, name="y").Var([0, 1, 3, 4], name="x").Double()
    table[...] = [[1, 2, 3], [4, 6, 4]]
    built = rf.parametric("x[0,4]", shapes={"both": table}).root_model
    built.workspace["x"].setVal(2)
    built.workspace["y"].setVal(1.5)
    assert built.pdf.getVal(built.config.GetObservables()) == pytest.approx(6 / 20 / 2)


@pytest.mark.parametrize(
    ("data", "signal", "background", "counts"),
    [
        (np.repeat([0.5, 1.5, 2.5, 3.5], [30, 60, 45, 12]), [1, 4, 4, 1], [3, 3, 1, 1], [30, 60, 45, 12]),
        (histogram([0, 1, 2, 4], [30, 60, 57]), [1, 4, 5], [3, 3, 2], [30, 60, 57]),
    ],
    ids=["events", "coarser bins"],
)
def test_templates_of_different_bins_are_fitted(data, signal, background, counts):
    fit = rf.fit(rf.parametric(MIXTURE, shapes={"sig": SIGNAL, "bkg": BACKGROUND}, data=data))
    shares = np.array([np.divide(signal, 10), np.divide(background, 8)])
    best = optimize.minimize(lambda n: -stats.poisson.logpmf(counts, n @ shares).sum(), [70, 70], tol=1e-7)
    assert [fit.values["ns"], fit.values["nb"]] == pytest.approx(best.x, abs=0.02)


def test_later_data_must_fit_into_the_bins_of_templates():
    model = rf.parametric(MIXTURE, shapes={"sig": SIGNAL, "bkg": BACKGROUND})
    with pytest.raises(ModelError, match="spans several bins"):
        model.with_data(histogram([0, 1, 2, 4], [30, 60, 57]))


@pytest.mark.parametrize(
    ("truth", "x", "within"),
    [
        (stats.truncexpon(4, scale=2.5), [0, 0.2, 1, 5, 9.5, 10], 0.02),
        (stats.norm(5, 0.3), [4.4, 4.7, 5, 5.5], 0.02),
    ],
)
def test_a_kernel_estimate_has_little_bias_even_at_the_ends(truth, x, within):
    events = truth.ppf((np.arange(100_000) + 0.5) / 100_000)
    assert density(rf.parametric("x[0,10]", shapes={"s": events}), x) == pytest.approx(truth.pdf(x), within)


def test_kernels_resolve_a_narrow_peak_unless_they_are_widened():
    rng = np.random.default_rng(1)
    events = np.append(rng.uniform(0, 10, 20_000), rng.normal(5, 0.05, 20_000))
    height = 0.05 + 0.5 * stats.norm.pdf(0, 0, 0.05)
    assert density(rf.parametric(shapes={"s(x[0,10])": events}), [5]) == pytest.approx(height, 0.03)
    assert density(rf.parametric(shapes={"s(x[0,10], 10)": events}), [5]) < 0.8 * height


def test_weighted_events_in_a_frame_find_their_observable():
    x = np.linspace(0, 4, 5000)
    frame = pd.DataFrame({"other": x[::-1], "x": x, "weight": 1 + x})
    model = rf.parametric("SUM(0*Gaussian(x[0,4],2,1), bkg)", shapes={"bkg": frame})
    assert density(model, [0, 2, 4]) == pytest.approx(np.array([1, 3, 5]) / 12, rel=0.03)


def test_shapes_are_drawn_saved_and_loaded(tmp_path):
    events = np.random.default_rng(1).normal(2, 0.3, 500)
    model = rf.parametric(MIXTURE, shapes={"sig": events, "bkg": BACKGROUND}, poi="ns")
    model = model.with_data(model.generate(seed=1))
    model.save(tmp_path / "model.root")
    fit = rf.fit(model)
    assert fit.values["ns"] == pytest.approx(50, abs=3 * fit.errors["ns"])
    assert rf.fit(rf.load(tmp_path / "model.root")).values == pytest.approx(fit.values)


@pytest.mark.parametrize(
    ("text", "shapes", "message"),
    [
        ("x[0,5]", {"s": SIGNAL}, r"spans \[0, 4\]"),
        ("x[0,4]", {"s": histogram([0, 2, 4], [3, -1])}, "negative bins"),
        ("x[0,2]", {"s": histogram([0, 2, 4], [0, 1])}, "empty"),
        ("x[0,4]", {"s": [1, 2, 7]}, "range"),
        ("x[0,4]", {"s": [1, 1]}, "different events"),
        ("x[0,4]", {"s": []}, "events"),
        ("x[0,4]", {"s": "events.csv"}, "read the file"),
        ("x[0,4]", {"s": {"mass": [1, 2]}}, "which observable"),
        ("x[0,4]", {"s(2)": SIGNAL}, "no kernels"),
        ("x[0,4]", {"s(y)": [1, 2]}, "needs a finite range"),
        ("x[0,4]", {"a b": SIGNAL}, "a key of shapes"),
        ("x[0,4]", [SIGNAL], "a mapping"),
        ("x[0,4]", {"s": {"x": [1] * 50 + [3] * 50, "weight": [2] * 50 + [-1] * 50}}, "negative weights"),
        ("Uniform(x[0,4])", {"s": SIGNAL}, "not part of the model"),
        ("PROD(Uniform(x[0,4]),Uniform(y[0,4]),s)", {"s": [1, 2]}, "which observable"),
    ],
)
def test_refusals(text, shapes, message):
    with pytest.raises(ModelError, match=message):
        rf.parametric(text, shapes=shapes)


def test_a_model_file_has_shapes_a_correlated_constraint_and_intervals(tmp_path):
    rng = np.random.default_rng(1)
    events, simulated = rng.uniform(0, 4, 200).round(4), rng.normal(3, 0.2, 300).round(4)
    pd.DataFrame({"x": simulated}).to_csv(tmp_path / "simulated.csv", index=False)
    with uproot.recreate(tmp_path / "shapes.root") as file:
        file["folder/bkg"] = histogram([0, 2, 4], [6, 2])
    text = "SUM(0.2*Gaussian(x[0,4],m[1,0,3],w[1,0.1,2]), 0.1*kernel, 0.1*sig, bkg)"
    lines = f"""
        version: 1
        parametric:
          factory: {text}
          shapes:
            kernel: simulated.csv
            sig: {{edges: [0, 1, 3, 4], contents: [1, 8, 1]}}
            bkg(x, smooth): {{file: shapes.root, histogram: folder/bkg}}
          constraints:
            - values: {{m: 2, w: 0.5}}
              covariance: [[0.01, 0.002], [0.002, 0.004]]
            - m: 2.1 +- 0.3
          data: {events.tolist()}
          fit_range: [[0, 2.5], [3, 4]]
    """
    (path := tmp_path / "model.yaml").write_text(lines)
    direct = rf.parametric(
        text,
        shapes={"kernel": simulated, "sig": SIGNAL, "bkg(smooth)": BACKGROUND},
        constraints=["MultiVarGaussian({m,w},{2,0.5},{{0.01,0.002},{0.002,0.004}})", {"m": (2.1, 0.3)}],
        data=events,
        fit_range=[(0, 2.5), (3, 4)],
    )
    loaded, expected = rf.fit(rf.load(path)), rf.fit(direct)
    assert [loaded.values[n] for n in "mw"] == pytest.approx([expected.values[n] for n in "mw"], abs=1e-4)
    for old, new, message in [
        ("folder/bkg", "bkg", "line 8.*folder/bkg"),
        ("shapes.root", "simulated.csv", "cannot read"),
        ("[1, 8, 1]", "[1, 8]", "one edge more"),
        (", [0.002, 0.004]]", "]", "2 rows of 2"),
    ]:
        path.write_text(lines.replace(old, new))
        with pytest.raises(ModelError, match=message):
            rf.load(path)
