"""Large datacards. Combine is not installed, so its times are those that it took on these cards elsewhere."""

from functools import partial

import uproot
from harness import Timing, group, heading, row, timed
from inputs import DATA

import rooflow as rf

FOLDER = DATA / "datacards"
VHBB = FOLDER / "vhbb" / "vhbb_Zee_SR_150_250_noj_13TeV.txt"
# The card, and Combine 10.6.0's seconds and limit. On the diphoton card it chooses other functions.
CARDS = {
    "VHbb": (VHBB, Timing(20.0, 7.7832)),
    "diphoton": (FOLDER / "diphoton" / "diphoton.txt", Timing(14.0)),
    "rhalphabet": (FOLDER / "rhalphabet" / "model_combined.txt", Timing(60.0, 1.3138)),
}


def _read_each_histogram():
    with uproot.open(next(VHBB.parent.glob("*.root"))) as file:
        for folder in file.values(recursive=False):
            for histogram in folder.itervalues():
                histogram.values()


def _limit(card):
    return rf.Asymptotic(rf.load(card, mass=125)).upper_limit().observed


@group
def datacards():
    heading("Large datacards")
    opening = timed(lambda: rf.load(VHBB, mass=125) and None)
    row("Opening VHbb", opening, {"uproot's reading of each histogram": timed(_read_each_histogram)})
    for name, (card, combine) in CARDS.items():
        _limit(card)  # starts ROOT and loads the solver
        row(
            f"From card to limit with its band, {name}",
            timed(partial(_limit, card)),
            {"Combine, recorded,": combine},
        )
