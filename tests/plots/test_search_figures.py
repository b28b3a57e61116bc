"""The style, and the figures of a binned search, read back from their artists."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import matplotlib as mpl
import numpy as np
import pytest
import yaml
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import rooflow as rf
from rooflow import plots
from rooflow.cli import main as command

TOP = np.array([100.0, 40, 0.01])
STYLE = plots.Style(
    experiment="Demo",
    status="Internal",
    energy=13.6,
    luminosity=140,
    labels={"top": r"$t\bar{t}$", "w": "V", "z": "V", "jes": "Jet scale", "mass": "$m$", "absent": "?"},
    units={"mass": "MeV"},
    colours={"top": "#008080", "absent": "red"},
)


def texts(drawn):
    return [text.get_text() for text in drawn.findobj(Text)]


def steps(ax):
    return {patch.get_label(): patch for patch in ax.patches}


def heights(ax, label):
    values, _, baseline = steps(ax)[label].get_data()
    return values if baseline is None else values - baseline


@pytest.fixture(scope="module")
def model():
    jes = [rf.Norm("jes", up=1.1, down=0.8), rf.Shape("jes", up=TOP * [1, 1.5, 1], down=TOP * [1, 0.9, 1])]
    backgrounds = {"top": rf.Sample(TOP, stat=TOP / 10, modifiers=jes), "w": [6, 2, 0], "z": [4, 8, 0]}
    channel = rf.Channel(
        [120, 45, 3], {"stop": [1, 2, 4]}, backgrounds, edges=[0, 10, 30, 70], title="p_{T} [GeV]"
    )
    return rf.templates({"SR": channel})


@pytest.fixture(scope="module")
def prefit(model):
    return rf.yields(model, fit=False)


@pytest.fixture(scope="module")
def many():
    def region(i):
        top = rf.Sample([10.0 * (i + 1)], modifiers=[rf.Norm("size", 0.1)])
        role = "validation" if 5 <= i < 12 else "fit"
        return rf.Channel([12 * (i + 1)], {"stop": [2]}, {"top": top}, role=role)

    return rf.templates({f"region_{i}": region(i) for i in range(23)}).blinded("region_22")


def test_the_heading_covers_nothing(model, prefit):
    with STYLE:
        figures = [plots.yields(prefit), plots.impacts(rf.impacts(model, workers=1)).figure]
        figures.append(plots.signals([3], {"a": [1]}, ax=Figure().add_subplot()).figure)
    figures[-1].axes[0].set_title("A title that comes later")
    for figure in figures:
        figure.draw_without_rendering()
        (heading,) = figure.axes[0].artists
        assert texts(heading) == ["Demo", "Internal", r"$\sqrt{s}$ = 13.6 TeV, 140 fb$^{-1}$"]
        box, own = heading.get_window_extent(), heading.findobj(Text)
        others = [t for t in figure.findobj(Text) if t not in own and t.get_text() and t.get_visible()]
        assert not any(box.overlaps(one.get_window_extent()) for one in [*others, *figure.axes])
    assert all(f.bbox.contains(*f.axes[0].artists[0].get_window_extent().max) for f in figures[:2])


def test_a_style_stays_in_its_thread_and_its_block():
    before, both = dict(mpl.rcParams), Barrier(2, timeout=60)

    def draw(name):
        with STYLE, plots.Style(experiment=name):
            both.wait()
            ax = plots.signals([3], {"top": [1]})
            both.wait()
        return texts(ax.artists[0])

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(draw, "AB")) == [["A"], ["B"]]
    with pytest.raises(rf.ModelError), STYLE:
        plots.yields(None)
    assert not plots.signals([3], {"top": [1]}).artists
    assert dict(mpl.rcParams) == before


def test_a_style_names_and_colours(model, prefit):
    with STYLE:
        main, _ = plots.yields(prefit, per="bin").axes
        assert "Jet scale" in texts(plots.pulls(rf.pulls(model)))
    assert to_hex(steps(main)[r"$t\bar{t}$"].get_facecolor()) == "#008080"
    assert heights(main, "V") == pytest.approx([10, 10, 0])


@pytest.mark.parametrize(
    "options",
    [{"energy": -1}, {"experiment": 3}, {"labels": {"a": r"$\nosuch$"}}, {"colours": {"a": "bleu"}}],
)
def test_a_wrong_style_is_refused(options):
    with pytest.raises(rf.ModelError, match=next(iter(options))):
        plots.Style(**options)


def test_uneven_bins_show_events_per_unit(prefit):
    main, low = plots.yields(prefit).axes
    assert (main.get_ylabel(), low.get_xlabel()) == ("Events / GeV", r"$\mathrm{p_{T}}$ [GeV]")
    assert heights(main, "top") == pytest.approx(TOP / [10, 20, 40])
    assert list(main.containers[0][0].get_ydata()) == pytest.approx([12, 2.25, 0.075])
    main, _ = plots.yields(prefit, per=10).axes
    assert main.get_ylabel() == "Events / 10 GeV"
    assert heights(main, "stop") == pytest.approx([1, 1, 1])


def test_a_title_whose_tex_fails_is_shown_as_typed():
    model = rf.templates(
        {"a": rf.Channel([1, 2], [1, 1], {"b": [1, 1]}, edges=[0, 1, 2], title=r"$\nosuch$")}
    )
    figure = plots.yields(rf.yields(model, fit=False))
    figure.draw_without_rendering()
    assert figure.axes[1].get_xlabel() == r"\$\nosuch\$"


def test_an_overlaid_signal_is_no_part_of_the_ratio_which_clips_nothing(prefit):
    main, low = plots.yields(prefit, signal="overlaid", per="bin").axes
    assert heights(main, "stop") == pytest.approx([1, 2, 4])
    assert list(low.containers[0][0].get_ydata()) == pytest.approx([120 / 110, 45 / 50, 300])
    assert low.get_ylim()[0] < 0.7
    assert low.get_ylim()[1] > stats.chi2.isf(stats.norm.sf(1), 8) / 2 / 0.01


def test_a_background_that_the_poi_changes_is_stacked_once():
    top = rf.Sample([10, 20], modifiers=[rf.Factor("1 + c*c", c=(1, 0, 5))])
    model = rf.templates({"a": rf.Channel([20, 40], backgrounds={"top": top, "w": [1, 2]})}, poi="c")
    main, _ = plots.yields(rf.yields(model, fit=False)).axes
    assert [patch.get_label() for patch in main.patches].count("top") == 1
    assert list(steps(main)["top"].get_data().values) == pytest.approx([21, 42])


def test_many_regions_make_one_figure(many):
    figure = plots.yields(rf.yields(many, fit=False))
    main, low = figure.axes
    b = 10.0 * np.arange(1, 23)
    n, variance = 1.2 * b, (0.1 * b) ** 2
    first = n * np.log(n * (b + variance) / (b * b + n * variance))
    second = b * b / variance * np.log1p(variance * (n - b) / (b * (b + variance)))
    assert [bar.get_height() for bar in low.patches] == pytest.approx(np.sqrt(2 * (first - second)), rel=1e-4)
    assert list(main.containers[0][0].get_ydata()) == pytest.approx([*n, np.nan], nan_ok=True)
    assert heights(main, "stop") == pytest.approx([2] * 23)
    assert [(text.get_text(), text.get_position()[0]) for text in main.texts] == [("Validation", 8)]
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in low.get_xticklabels()]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 23


def test_groups_order_the_regions(many):
    result = rf.yields(many, fit=False)
    main, low = plots.regions(result, "region_2*", groups={"Signal": ["region_22", "region_21"]}).axes
    assert [one.get_text()[7:] for one in low.get_xticklabels()] == ["22", "21", "2", "20"]
    assert heights(main, "top") == pytest.approx([230, 220, 30, 210])
    with pytest.raises(rf.ModelError, match="keep it in one"):
        plots.regions(result, groups={"A": "region_1", "B": "region_1*"})


def test_the_command_draws_the_summary(tmp_path):
    regions = {f"r{i}": {"observed": [9], "signal": [1], "backgrounds": {"b": [8]}} for i in range(4)}
    (tmp_path / "many.yaml").write_text(yaml.safe_dump({"version": 1, "templates": {"channels": regions}}))
    with mpl.rc_context({"svg.fonttype": "none"}):
        assert command(["yields", str(tmp_path / "many.yaml"), "--plot", str(tmp_path / "many.svg")]) == 0
    assert (tmp_path / "many.svg").read_text(encoding="utf-8").count(">Significance<") == 1


def test_pulls_by_name(model):
    result, statistics = rf.pulls(model), [f"stat_SR[{i}]" for i in range(3)]

    def rows(*names, **options):
        return [
            label.get_text() for label in plots.pulls(result, *names, **options).axes[0].get_yticklabels()
        ]

    assert rows(["stat*", "j*"]) == ["jes", *statistics]
    assert rows(mc_stats="hidden") == rows(without="stat_SR") == ["jes"]
    assert rows(mc_stats="only") == statistics
    with pytest.raises(rf.ModelError, match="unknown constrained parameter 'jer"):
        rows("jer*")


def test_a_systematic_before_and_after(model):
    models = {"before": model, "after": model.rebinned({"SR": [0, 30, 70]}), "pruned": model.pruned("jes")}
    (ax,) = plots.systematic(models, "jes", channel="SR", sample="top").axes
    expected = [[10, 65, 10], [-20, -28, -20], [100 * (176 / 140 - 1), 10], [100 * (108.8 / 140 - 1), -20]]
    for patch, change in zip(ax.patches, [*expected, [0] * 3, [0] * 3], strict=True):
        assert patch.get_data().values == pytest.approx(change)
    assert ax.patches[0].get_label() == "before, up (+25.7%)"
    (ax,) = plots.systematic(model, "jes", sample=["top", "w", "z"]).axes
    assert ax.patches[0].get_data().values == pytest.approx([1000 / 110, 52, 10])
    with pytest.raises(rf.ModelError, match="unknown constrained parameter"):
        plots.systematic(model, "mu")
