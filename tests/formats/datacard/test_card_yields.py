"""The yields of a card's spec against Combine's formulas, written out here on their own."""

import subprocess
import sys
from math import inf

import numpy as np
import pytest

from rooflow.errors import ModelError
from rooflow.likelihood.binned_likelihood import BinnedLikelihood
from rooflow.spec import Normal, Parameter, Poisson


def blend(x, up, down, q):
    u = x / q
    step = (3 * u**5 - 10 * u**3 + 15 * u) / 8 if abs(u) < 1 else np.sign(u)
    return x / 2 * ((up - down) + (up + down) * step)


def log_normal(theta, down, up):
    return np.exp(blend(theta, np.log(up), np.log(down), 0.5))


def random_points(spec):
    """Points on both sides of every change of regime, with the yields that rooflow gives there."""
    likelihood, rng = BinnedLikelihood(spec), np.random.default_rng(5)
    for width in [0, *[0.3, 1, 2.5] * 8]:
        point = {
            p.name: np.clip(p.value + width * rng.normal(), p.lower + 0.01, p.upper - 0.01)
            for p in spec.parameters
        }
        yield point, likelihood.expected(np.array(list(point.values()))).bins


COUNTING = """
bin a b
observation 9 4
bin     a   a   a     b   b   b
process sig bkg side  sig bkg none
process 0   1   2     0   1   3
rate    2   50  0.6   1   30  0
sym   lnN 1.1 -        - 1.1  0.8 1.5
asym  lnN -   0.7/1.1  - -    1.2/1.3 -
asym  lnN -   1.05     - -    - -
flat  lnU -   -        - -    0.5/1.5 -
either shape? 1.3 -    - 0.9/1.2 - -
few   gmN 4 - - 0.16   - - -
cut   trG -0.1 - -     0.2 - -
box   unif -1 3 - - -  - 0.1 -
idle  lnN 1 1.0 0 --- - 2
both rateParam b bkg sqrt(@0)*@1 square,fixed
square rateParam a sig @0^2+1 k
k rateParam * bk? 2
k param 1.5 -0.1/+0.2 [1, 4]
fixed extArg 3 [const]
theory group = sym idle
theory group += k
"""


def test_counting_terms(read):
    spec = read(COUNTING).binned_spec()
    for p, yields in random_points(spec):
        square = p["k"] ** 2 + 1
        a = (
            2 * p["r"] * 1.1 ** p["sym"] * 1.3 ** p["either"] * (1 - 0.1 * p["cut"]) * square
            + 50 * log_normal(p["asym"], 0.7, 1.1) * 1.05 ** p["asym"] * p["k"]
            + 0.16 * p["few"]
        )
        signal = p["r"] * 1.1 ** p["sym"] * log_normal(p["either"], 0.9, 1.2) * (1 + 0.2 * p["cut"])
        background = 30 * 0.8 ** p["sym"] * log_normal(p["asym"], 1.2, 1.3) * log_normal(p["flat"], 0.5, 1.5)
        background *= (1 + 0.1 * p["box"]) * p["k"] * np.sqrt(square) * p["fixed"]
        np.testing.assert_allclose(yields, [a, max(0, signal + background)], rtol=1e-12)


def test_only_stated_ranges_are_bounds(read):
    spec = read(COUNTING).binned_spec()
    assert set(spec.parameters) == {
        Parameter("r", 1, 0, inf),
        *(Parameter(name, 0, constraint=Normal()) for name in ("sym", "asym", "either")),
        Parameter("flat", 0, -1, 1),
        Parameter("few", 5, 0, inf, constraint=Poisson(4, 1)),
        Parameter("cut", 0, -5, 10, constraint=Normal()),
        Parameter("box", 1, -1, 3),
        Parameter("k", 1.5, 1, 4, constraint=Normal(1.5, 0.2, 0.1)),
        Parameter("fixed", 3, fixed=True),
    }
    assert spec.groups == {"theory": ("sym", "k")}


TEMPLATES = """
shapes * * shapes.root $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC
shapes sig * shapes.root $CHANNEL/sig$MASS_$ERA
bin ch
observation -1
bin     ch  ch
process sig bkg
process 0   1
rate    -1  100.5
a {0} - 1
b {0} - 0.5
c {0} - 2
d {0}? 1.2 1
k rateParam ch bkg 2 [0.5,3]
"""
SIGNAL = np.array([1.0, 4, 2, 0])
NOMINAL = np.array([60.0, 30, 10, 0])
VARIED = {
    "a": (1, np.array([55.0, 30, 1, 0]), np.array([70.0, 31, 22, 1])),
    "b": (0.5, np.array([62.0, 35, 0, 0]), np.array([65.0, 33, 11, 0])),
    "c": (2, np.array([58.0, 32, 10.05, 0]), np.array([61.0, 29, 9.92, 0])),  # its integrals hardly change
    "d": (1, np.array([50.0, 28, 9, 0]), np.array([66.0, 36, 12, 0])),
}


@pytest.fixture
def templates(read, write_histograms):
    histograms = {"ch/data_obs": [130, 61, 20, 1], "ch/sig125_run2": SIGNAL, "ch/bkg": NOMINAL}
    for name, (_, down, up) in VARIED.items():
        histograms |= {f"ch/bkg_{name}Down": down, f"ch/bkg_{name}Up": up}
    write_histograms(histograms)
    return lambda text: read(text, mass=125.0, keywords={"ERA": "run2"})


def morphed(p, logarithmic, raw=False):
    """The background's shape before any floor, as a fraction, and its normalisation K."""
    f, shift, norm = NOMINAL / 100, 0, 1
    for name, (scale, down, up) in VARIED.items():
        varied = [h / (100 if raw else h.sum()) for h in (up, down)]
        if logarithmic:
            changes = [
                np.log([v / n if v > 0 and n > 0 else 1 for v, n in zip(h, f, strict=True)]) for h in varied
            ]
        else:
            changes = [h - f for h in varied]
        shift += blend(scale * p[name], *changes, 0.5)
        if name != "c" and not raw:
            norm *= log_normal(p[name], *(round((h.sum() / 100) ** scale, 6) for h in (down, up)))
    return f * np.exp(shift) if logarithmic else f + shift, norm


@pytest.mark.parametrize("kind", ["shape", "shapeN"])
def test_shapes_are_floored_and_normalised_to_the_stated_rate(templates, kind):
    for p, yields in random_points(templates(TEMPLATES.format(kind)).binned_spec()):
        shape, norm = morphed(p, kind == "shapeN")
        shape = shape if kind == "shapeN" else np.maximum(shape, 1e-9)
        expected = 100.5 * p["k"] * norm * shape / shape.sum() + p["r"] * 1.2 ** p["d"] * SIGNAL
        np.testing.assert_allclose(yields, expected, rtol=1e-8, atol=1e-6)


@pytest.mark.parametrize(("kind", "mode"), [("shape", 1), ("shape", 2), ("shapeN", 1)])
def test_with_mc_stats_the_histogram_is_the_normalisation(templates, kind, mode):
    for p, yields in random_points(
        templates(TEMPLATES.format(kind) + f"* autoMCStats -1 0 {mode}").binned_spec()
    ):
        shape, norm = morphed(p, kind == "shapeN", raw=mode == 2)
        events = 100 * shape / shape.sum() if kind == "shapeN" else np.maximum(100 * shape, 1e-9)
        expected = p["k"] * norm * events + p["r"] * 1.2 ** p["d"] * SIGNAL
        np.testing.assert_allclose(yields, expected, rtol=1e-8, atol=2e-8)


MC_STATS = """
shapes * * shapes.root $PROCESS
bin ch
observation 70
bin     ch  ch  ch
process sig top qcd
process 0   1   2
rate    -1  -1  -1
lumi lnN 1.1 1.2 -
k rateParam ch top @0/2 twice
twice extArg 4 [1,9]
ch autoMCStats 10 {}
"""


@pytest.fixture
def sparse_templates(write_histograms):
    signal = np.array([[3, 20, 1, 2.0], [0.5, 0.1, 0, 1]])
    top = np.array([[20, 3, 0.5, 0.0], [1, 2, 1, 0]])
    qcd = np.array([[9, 2, -0.2, 1.0], [3, 0.9, 0.3, 0]])
    write_histograms({"data_obs": [50, 17, 1, 2], "sig": (*signal,), "top": (*top,), "qcd": (*qcd,)})


@pytest.mark.usefixtures("sparse_templates")
def test_mc_stats_are_pooled_or_per_process(read):
    spec = read(MC_STATS.format("")).binned_spec()
    constraints = {p.name.removeprefix("prop_binch_"): p.constraint for p in spec.parameters[3:]}
    assert constraints == {
        "bin0": Normal(),
        "bin1_sig": Normal(),
        "bin1_top": Poisson(2, 2),
        "bin1_qcd": Poisson(5, 5),
        "bin2_top": Normal(),
        "bin2_qcd": Normal(),
    }
    assert len(spec.groups["autoMCStats"]) == 6
    for point, yields in random_points(spec):
        p = {name.removeprefix("prop_binch_"): value for name, value in point.items()}
        s, t = p["r"] * 1.1 ** p["lumi"], p["twice"] / 2 * 1.2 ** p["lumi"]
        expected = [
            3 * s + 20 * t + 9 + p["bin0"] * np.sqrt((0.5 * s) ** 2 + t**2 + 9),
            s * (20 + 0.1 * p["bin1_sig"]) + 3 * t * p["bin1_top"] + 2 * p["bin1_qcd"],
            s + t * (0.5 + p["bin2_top"]) + 0.3 * p["bin2_qcd"],
            2 * s + 1,
        ]
        np.testing.assert_allclose(yields, np.maximum(expected, 1e-9), rtol=1e-12, atol=2e-8)


@pytest.mark.usefixtures("sparse_templates")
def test_signal_can_count_towards_the_threshold(read):
    channel = read(MC_STATS.format(1)).binned_spec().channels[0]
    assert channel.pooled_errors == ("prop_binch_bin0", "prop_binch_bin1", None, None)
    assert "prop_binch_bin3_sig" in read(MC_STATS.format(1)).binned_spec().groups["autoMCStats"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("100.5", "102", "line 9: .*'bkg'.* rate 102, but 'ch/bkg' holds 100"),
        ("observation -1", "observation 200", "line 5: .* holds 212"),
        ("b shape", "e shape", "line 11: unknown object .*'ch/bkg_eUp'"),
        ("b shape", "b shapeN", "line 11: .*both shape and shapeN"),
        ("a shape -", "a shape 1", "line 10: no shapes line says where 'aUp' of 'sig'"),
        ("1.2 1", "1.2 0.9/1.1", "line 13: .*not down/up"),
        ("$ERA", "$YEAR", r"line 3: \$YEAR has no value"),
        ("* * shapes.root", "* * other.root", "line 2: other.root is neither"),
        ("* * shapes.root", "* * card.txt", "line 2: cannot read card.txt"),
        ("* * shapes.root", "* * table.csv", "line 2: shapes in a table"),
        ("shapes * *", "shapes bkg *", "no shapes line covers 'data_obs'"),
        ("sig * shapes.root", "sig * FAKE", "rate -1, but no histogram"),
        ("$CHANNEL/sig$MASS_$ERA", "ch", "line 3: .* is a TDirectory"),
        ("$CHANNEL/sig$MASS_$ERA", "ch/bkg:x", "only a RooWorkspace"),
    ],
)
def test_faulty_templates_are_refused(templates, old, new, words):
    with pytest.raises(ModelError, match=words):
        templates(TEMPLATES.format("shape").replace(old, new))


def test_damaged_shape_files_are_refused(templates, tmp_path):
    whole = (tmp_path / "shapes.root").read_bytes()
    for size in (0, 50, 300, 2000, len(whole) // 3):
        (tmp_path / "shapes.root").write_bytes(whole[:size])
        with pytest.raises(ModelError, match=r"cannot read shapes\.root"):
            templates(TEMPLATES.format("shape"))


@pytest.mark.usefixtures("sparse_templates")
def test_binned_cards_need_no_root(tmp_path):
    (tmp_path / "counting.txt").write_text(COUNTING)
    (tmp_path / "templates.txt").write_text(MC_STATS.format(""))
    code = (
        "import sys; from rooflow.formats.datacard import read_datacard\n"
        "read_datacard('counting.txt'), read_datacard('templates.txt')\n"
        "sys.exit(' '.join({'ROOT', 'pandas', 'scipy.stats', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
