"""Cards with pdfs: RooFit's likelihood on the built workspace against one written out here."""

from math import inf

import numpy as np
import pytest
from card_files import EVENTS, assert_same_likelihood, falling, peak, points, save
from scipy.optimize import minimize
from scipy.stats import poisson

import rooflow as rf
from rooflow.errors import ModelError

COUNTS = np.array([6.0, 7, 7, 0, 1])
PEAK = np.array([0.0, 1, 2, 1, 0])
SHIFTED = np.array([0.0, 1, 3, 3, 1])
UNEVEN = np.array([0, 0.3, 4.5, 5, 8, 10])
CENTRES = np.arange(1.0, 10, 2)
MASS_NORM = "shapeBkg_bkg_mass__norm"  # the signal has a shape_norm too


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("workspaces")
    signal = [
        "sum::centre(MH[4],shift[0,-1,1])",
        "Gaussian::shape(x,centre,width[1,0.1,5])",
        "prod::xs(MH,eff[0.5,0,1])",
    ]
    save(path / "sig.root", [*signal, "prod::br(MH,0.1)", "sum::shape_norm(MH,shift)"])
    background = [
        "prod::centre(slope[-0.2,-2,-0.01],1)",
        "Exponential::shape(x,centre)",
        "shape_norm[8,0,50]",
    ]
    histograms = {
        "counts": COUNTS,
        "peak": PEAK,
        "flat": [3] * 5,
        "peak_aUp": SHIFTED,
        "peak_aDown": PEAK / 2,
    }
    save(path / "bkg.root", background, histograms, EVENTS)
    save(path / "clash.root", ["Gaussian::shape(x,MH[6],2)"])
    save(path / "uneven.root", [], histograms, edges=UNEVEN)
    return path


MIXED = """
shapes sig      mass DIR/sig.root w:shape
shapes bkg      mass DIR/bkg.root w:shape
shapes data_obs mass DIR/bkg.root w:events
shapes *        2-cr FAKE
bin mass 2-cr
observation -1 20
bin     mass mass 2-cr
process sig  bkg  bkg
process 0    1    1
rate    0.5  1    18
lumi-2 lnN 1.1 - 1.2
shift  lnN 1.3 - -
k rateParam * bkg 1 [0,5]
width param 1.2 -0.1/+0.2
slope flatParam
shapes_ group = resolution slope
nuisance edit rename width resolution
"""


@pytest.mark.parametrize("data", ["events", "counts"])
def test_mixed_card(card, data):
    x, weights = (EVENTS, 1) if data == "events" else (CENTRES, COUNTS)

    def by_hand(r, shift, k, resolution, slope, **others):
        lumi, shape_norm = others["lumi-2"], others[MASS_NORM]
        s, b = 0.5 * r * 1.1**lumi * 1.3**shift * (5 + shift), k * shape_norm
        main = s + b - np.sum(weights * np.log(s * peak(x, 5 + shift, resolution) + b * falling(x, slope)))
        pull = (resolution - 1.2) / (0.1 if resolution < 1.2 else 0.2)
        return main - poisson.logpmf(20, 18 * k * 1.2**lumi) + (lumi**2 + shift**2 + pull**2) / 2

    model = card(MIXED.replace("w:events", f"w:{data}"), mass=5)
    centres = {"r": 1, "shift": 0.4, "k": 1, "resolution": 1.2, "slope": -0.2, MASS_NORM: 8, "lumi-2": -1}
    assert_same_likelihood(model, by_hand, points(**centres))


def test_roles_and_ranges(card):
    built = card(MIXED + "nuisance edit freeze slope", mass=5).root_model
    assert {p.name: (p.lower, p.upper) for p in built.parameters if not p.fixed} == {
        "r": (0, inf),
        "k": (0, 5),
        MASS_NORM: (0, 50),
        **dict.fromkeys(["lumi-2", "shift", "resolution"], (-inf, inf)),
    }
    assert (built.workspace.GetName(), built.pois, built.groups) == (
        "w",
        ("r",),
        {"shapes_": ("resolution", "slope")},
    )
    assert len(built.config.GetGlobalObservables()) == 3
    assert len(built.config.GetNuisanceParameters()) == 5


HISTOGRAMS = """
shapes * * DIR/bkg.root w:$PROCESS w:$PROCESS_$SYSTEMATIC
shapes data_obs * DIR/bkg.root w:counts
bin a
observation -1
bin a a
process peak flat
process 0 1
rate -1 -1
"""


def test_histograms_in_a_workspace_are_templates(card):
    (channel,) = card(HISTOGRAMS + "a shape 1 -").binned_spec().channels
    assert channel.observed.tolist() == COUNTS.tolist()
    assert channel.samples[0].nominal == pytest.approx(PEAK)
    assert channel.edges.tolist() == [0, 2, 4, 6, 8, 10]
    assert card(HISTOGRAMS.replace("counts", "events")).binned_spec().channels[0].observed.tolist() == [
        2,
        1,
        4,
        1,
        1,
    ]


BESIDE_A_PDF = HISTOGRAMS.replace("flat", "shape").replace("-1 -1", "-1 1")


def test_a_histogram_beside_a_pdf(card):
    def by_hand(r, slope, shape_norm, a=0):
        share = PEAK / 4 + a * (SHIFTED / 8 - PEAK / 4)  # for a >= 1
        s, share = 4 * r * 2**a, np.maximum(share, 1e-9)
        density = s * share / share.sum() / 2 + shape_norm * falling(CENTRES, slope)
        return s + shape_norm - COUNTS @ np.log(density) + a**2 / 2

    assert_same_likelihood(card(BESIDE_A_PDF), by_hand, points(r=1, slope=-0.2, shape_norm=8))
    morphed = card(BESIDE_A_PDF + "a shape 1 -")
    assert_same_likelihood(morphed, by_hand, points(r=1, slope=-0.2, shape_norm=8, a=2))


def test_fits_evaluate_pdfs_at_the_centres_of_bins(card):
    def by_hand(point):
        r, slope, size = point
        return 4 * r + size - COUNTS @ np.log(4 * r * peak(CENTRES, 4, 1.2) + size * falling(CENTRES, slope))

    text = BESIDE_A_PDF.replace("-1 1", "1 1").replace(
        "bin a\n", "shapes peak a DIR/sig.root w:shape\nbin a\n"
    )
    values = rf.fit(card(text), fixed={"width": 1.2, "shift": 0}).values
    best = minimize(by_hand, [1, -0.2, 8], method="Nelder-Mead", tol=1e-9).x
    assert [values[name] for name in ("r", "slope", "shapeBkg_shape_a__norm")] == pytest.approx(
        best, rel=2e-3, abs=1e-3
    )


def test_two_unbinned_channels_with_uneven_template_bins(card):
    text = """
    shapes peak a DIR/uneven.root w:peak w:peak_$SYSTEMATIC
    shapes peak b DIR/sig.root w:shape
    shapes data_obs * DIR/bkg.root w:events
    shapes bkg * DIR/bkg.root w:shape
    bin a b
    observation 9 9
    bin a a b b
    process peak bkg peak bkg
    process 0 1 0 1
    rate -1 1 1 2
    a shapeN 1 - - -
    """

    def by_hand(r, slope, a, width, **norms):
        in_a, in_b = norms.values()
        share = PEAK * np.array([0, 1, 1.5, 3, 0]) ** a
        template = (share / share.sum() / np.diff(UNEVEN))[np.digitize(EVENTS, UNEVEN) - 1]
        background = falling(EVENTS, slope)
        first = 4 * r * 2**a + in_a - np.log(4 * r * 2**a * template + in_a * background).sum()
        second = 4 * r + 2 * in_b - np.log(4 * r * peak(EVENTS, 4, width) + 2 * in_b * background).sum()
        return first + second + a**2 / 2

    norms = {"shapeBkg_bkg_a__norm": 8, "shapeBkg_bkg_b__norm": 8}
    assert_same_likelihood(card(text), by_hand, points(r=1, slope=-0.2, a=2, width=1, **norms))


def test_rate_params_from_a_workspace(card):
    text = (
        "bin a\nobservation 9\nbin a a\nprocess s b\nprocess 0 1\nrate 2 7\nbr rateParam a s DIR/sig.root:w\n"
    )
    plain = card(text + "eff rateParam a b DIR/sig.root:w", mass=5).binned_spec().parameters
    assert [(p.name, p.value, p.upper, p.fixed) for p in plain[1:]] == [
        ("MH", 5, inf, True),
        ("eff", 0.5, 1, False),
    ]

    def by_hand(r, eff):
        return -poisson.logpmf(9, 2 * r * 0.5 * 5 * eff + 7) + (eff - 0.6) ** 2 / 0.02

    model = card(text + "xs rateParam a s DIR/sig.root:w\neff param 0.6 0.1", mass=5)
    assert_same_likelihood(model, by_hand, points(r=1, eff=0.5))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            MIXED.replace("sig.root w:shape", "sig.root w:shape w:shape") + "a shape 1 - -",
            "VerticalInterpPdf",
        ),
        (MIXED.replace("w:events", "w:event"), "line 4: unknown data set or pdf .*'events'"),
        (MIXED.replace("w:events", "w:shape"), "name a data set"),
        (MIXED.replace("-1 20", "12 20"), "holds 9"),
        (MIXED.replace("bkg.root w:shape", "bkg.root w:events"), "not a shape"),
        (MIXED.replace("bkg.root w:shape", "clash.root w:shape"), "constant 'MH' is 4 .* 6"),
        (MIXED + "centre param 0 1", "'centre' is a parameter in the card"),
        (MIXED + "x param 0 1", "both an observable and a parameter"),
        (BESIDE_A_PDF.replace("bin a\n", "shapes peak a DIR/uneven.root w:peak\nbin a\n"), "range or bins"),
        (MIXED + "* autoMCStats 0", "autoMCStats needs histograms"),
    ],
    ids=range(10),
)
def test_refusals(card, text, words):
    with pytest.raises(ModelError, match=words):
        card(text)


def test_a_name_of_combines_with_other_members_is_refused(card, folder):
    whole = (folder / "sig.root").read_bytes()
    (folder / "private.root").write_bytes(whole.replace(b"RooGaussian", b"RooSpline1D"))
    with pytest.raises(ModelError, match=r"line 2: private\.root: it needs .* classes RooSpline1D,"):
        card(MIXED.replace("sig.root", "private.root"))
