import random
import warnings
from math import exp, hypot, log

import pytest

from rooflow.errors import ModelError, RooflowWarning
from rooflow.formats.datacard import read_datacard
from rooflow.spec import NormShift

CARD = """A title, which is skipped
imax 2 channels
jmax *
kmax 2
----
bin e+jets mu
observation 9 4   # events
bin     e+jets e+jets mu  mu
process sig    bkg    sig bkg
process 0      1      0   1
rate    2      7      1   3
----
lumi lnN 1.1 1.2 1.1 -        and prose after the last column
2jes lnN -   0.9 -   0.8/1.3
"""


def kappas(model):
    """Each log-normal as {name: {column number: (down, up)}}."""
    found = {}
    for index, sample in enumerate(s for channel in model.binned_spec().channels for s in channel.samples):
        for shift in sample.modifiers:
            if isinstance(shift, NormShift):
                found.setdefault(shift.parameter, {})[index] = (round(shift.down, 9), round(shift.up, 9))
    return found


def summary(model):
    channels = [
        (c.name, *c.observed, [(s.name, *s.nominal) for s in c.samples]) for c in model.binned_spec().channels
    ]
    return channels, kappas(model)


def both(kappa):
    return round(1 / kappa, 9), round(kappa, 9)


LUMI = {0: both(1.1), 1: both(1.2), 2: both(1.1)}
JES = {1: both(0.9), 3: (0.8, 1.3)}


def test_plain_card(read):
    channels = [("e+jets", 9, [("sig", 2), ("bkg", 7)]), ("mu", 4, [("sig", 1), ("bkg", 3)])]
    assert summary(read(CARD)) == (channels, {"lumi": LUMI, "theta2jes": JES})


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CARD.replace("\n", "\r\n"),
        CARD.replace("\n", "\r"),
        CARD.replace(" ", "\t").replace("\n", "\n\n  "),
        CARD.replace(" ", "\N{NO-BREAK SPACE}"),
        CARD.replace("observation", "Observation").replace("bin e+jets mu\n", ""),
        CARD.replace("process 0      1      0   1\n", "").replace("process", "process -1 1 0 2\nprocess"),
        CARD.replace("----", "shapes * * FAKE", 1).replace("lumi", "lumi[nofloat]") + "* autoMCStats 0",
    ],
)
def test_other_ways_to_write_it(read, text):
    assert summary(read(text)) == summary(read(CARD))


def test_a_card_without_observations_is_blind(read):
    assert all(
        channel.blind for channel in read(CARD.replace("observation", "# observation")).binned_spec().channels
    )


def test_one_poi_for_each_signal(read):
    text = CARD.replace("bkg    sig", "bkg    vbf")
    assert read(text).binned_spec().pois == ("r",)
    assert read(text, poi_per_signal=True).binned_spec().pois == ("r_sig", "r_vbf")


def test_gmn_keeps_a_column_without_events(read):
    model = read(CARD.replace("kmax 2", "").replace("1   3", "1   0") + "side gmN 0 - - - 0.5")
    assert model.binned_spec().channels[1].samples[1].nominal.tolist() == [0.5]


def test_formulas_can_use_the_mass(read):
    model = read(CARD + "k rateParam * sig @0/100 MH", mass=125)
    assert [(p.value, p.fixed) for p in model.parameters if p.name == "MH"] == [(125, True)]


def test_a_param_that_constrains_nothing_is_reported(read):
    with pytest.warns(RooflowWarning, match="line 15: .*'widht'"):
        read(CARD.replace("kmax 2", "kmax 3") + "widht param 0 1")


def quadrature(a, b):
    return exp(hypot(log(a), log(b)))


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ("add bkg * new lnN 1.5", {"new": {1: both(1.5), 3: both(1.5)}}),
        ("add sig mu lumi lnN 1.3 overwrite", {"lumi": LUMI | {2: both(1.3)}}),
        ("add s.* e+jets lumi lnN 1.3 addq", {"lumi": LUMI | {0: both(quadrature(1.1, 1.3))}}),
        ("drop sig|none * lu.*", {"lumi": {1: both(1.2)}}),
        ("drop sig mu absent ifexists", {}),
        ("rename lumi new", {"lumi": None, "new": LUMI}),
        ("rename * mu lumi new", {"lumi": {0: both(1.1), 1: both(1.2)}, "new": {2: both(1.1)}}),
        ("merge bkg mu lumi theta2jes", {"lumi": LUMI | {3: (0.8, 1.3)}, "theta2jes": {1: both(0.9)}}),
        (
            "split bkg * lumi a b 1.1 0.9/1.2",
            {"lumi": {0: both(1.1), 2: both(1.1)}, "a": {1: both(1.1)}, "b": {1: (0.9, 1.2)}},
        ),
        ("flip * * theta2jes n2p", {"theta2jes": JES | {1: both(1 / 0.9)}}),
        ("flip * * theta2jes p2n", {"theta2jes": JES | {3: (1.25, round(1 / 1.3, 9))}}),
    ],
)
def test_edits(read, edit, changed):
    expected = {name: row for name, row in ({"lumi": LUMI, "theta2jes": JES} | changed).items() if row}
    assert kappas(read(f"{CARD}nuisance edit {edit}")) == expected


def test_edits_of_parameters(read):
    model = read(CARD + "nuisance edit changepdf lumi lnU\nnuisance edit freeze .*jes")
    _, lumi, jes = model.parameters
    assert (lumi.lower, lumi.upper, lumi.constraint, lumi.fixed, jes.fixed) == (-1, 1, None, False, True)


def test_a_renamed_shape_keeps_its_templates(read, write_histograms):
    write_histograms({"data_obs": [9], "sig": [2], "bkg": [7], "bkg_oldUp": [14], "bkg_oldDown": [3.5]})
    model = read(
        "shapes * * shapes.root $PROCESS $PROCESS_$SYSTEMATIC\nbin a\nobservation 9\n"
        "bin a a\nprocess sig bkg\nprocess 0 1\nrate 2 7\nold shape - 1\n"
        "nuisance edit rename bkg a old mid\nnuisance edit rename mid new"
    )
    assert kappas(model) == {"new": {1: (0.5, 2)}}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("imax 2", "imax 3", "line 2: imax is 3 but the card has 2"),
        ("kmax 2", "kmax 3", "line 4: kmax is 3"),
        ("observation", "OBSERVATION", "line 7: .*write 'observation'"),
        ("rate ", "Rate ", "line 11: .*write 'rate'"),
        ("----", "Shapes * * f.root $PROCESS", "line 5: .*write 'shapes'"),
        ("----", "early lnN 1.1 - - -", "line 5: .*move it below"),
        ("9 4", "9 -4", "line 7: an observation is negative"),
        ("9 4", "9 -1", "line 7: .*no histogram"),
        ("9 4", "9", "line 7: 1 observations for 2 channels"),
        ("9 4", "9 nan", "line 7: .*'nan'"),
        ("e+jets mu\n", "e+jets tau\n", "line 7: .*two bin lines"),
        ("1   3", "1", "line 11: .*4, 4, 4 and 3"),
        ("1   3", "1   0", "line 11: channel 'mu' has no background"),
        ("2      7      1", "0      7      0", "line 11: the card has no signal"),
        ("0   1\n", "2   1\n", "line 10: 'sig' is a signal .* only some"),
        ("lumi", "lumi\0", "line 13: .*invisible character"),
        ("1.2", "1,2", "line 13: .*'1,2'"),
        ("1.2", "-1.2", "line 13: .*negative"),
        ("0.8/1.3", "0/1.3", "line 14: .*above 0"),
        ("0.8/1.3", "", "line 14: .*3 entries for 4 columns"),
        ("2jes lnN", "2jes lnn", "line 14: unknown nuisance type 'lnn'.*'lnN'"),
    ],
)
def test_faults_are_placed(read, old, new, words):
    with pytest.raises(ModelError, match=rf"card\.txt, {words}"):
        read(CARD.replace(old, new, 1))


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("index discrete", "RooMultiPdf"),
        ("x gmM - 0.1 - 0.2", "one relative error"),
        ("lumi shape - - - 1", r"shape\?"),
        ("lumi lnU - - - 2", "another kind"),
        ("lumi param 1 2", "another kind"),
        ("r lnN - - - 2", "another kind"),
        ("x shape - - - 1", "no shapes line"),
        ("x gmN 40 - - - 0.5", "40 x 0.5 is not the rate 3"),
        ("x gmN 6 - - - 0.5\ny gmN 6 - - - 0.5", "more than one gmN"),
        ("k rateParam muon bkg 1", "unknown channel 'muon'"),
        ("k rateParam mu bkg 7 [0,5]", "outside its range"),
        ("k rateParam mu bkg 1 0,5", r"\[low,high\]"),
        ("k rateParam mu bkg 1\nk rateParam * bkg 1", "squared"),
        ("k rateParam mu bkg @0*getpid() lumi", "unknown function 'getpid'"),
        ("k rateParam mu bkg 1/2*@0 lumi", "write 1/2.0"),
        ("k rateParam mu bkg @0 absent", "unknown argument of 'k': 'absent'"),
        ("a rateParam mu bkg @0 b\nb rateParam mu sig @0 a", "use each other"),
        ("f0 extArg 1\n" + "\n".join(f"f{i + 1} extArg @0*@0 f{i}" for i in range(80)), "beyond the limit"),
        ("x param 0 -1", "width"),
        ("g group = lumi absent", "unknown member"),
        ("g group += lumi", "does not exist"),
        ("nuisance edit add sig mu lumi lnN 1.3", "addq or overwrite"),
        ("nuisance edit add sig mu lumi lnN 0.9 addq", "one side of 1"),
        ("nuisance edit freeze absent", "matches nothing"),
        ("nuisance edit freeze *umi", "not a regular expression"),
        ("nuisance edit freeze (.*)*x", "for ever"),
        ("nuisance edit freeze (.*)(?#)*x", "for ever"),
        ("nuisance edit freeze " + ".*" * 30 + "x", "for ever"),
        ("nuisance edit freeze " + "(.|.)" * 30 + "x", "for ever"),
    ],
    ids=lambda value: value[:40],
)
def test_faulty_directives_are_placed(read, lines, words):
    with pytest.raises(ModelError, match=rf"card\.txt, line \d+: .*{words}"):
        read(CARD.replace("kmax 2", "kmax *") + lines)


EVERYTHING = """\
shapes * mu FAKE
shapes * el shapes.root $PROCESS $PROCESS_$SYSTEMATIC
bin el mu
observation -1 4
bin el el mu mu
process sig bkg sig bkg
process 0 1 0 1
rate -1 7 1 3
lumi lnN 1.1 1.2 1.1 0.8/1.3
jes shape? 1.1 0.5 - 1.2
side gmN 6 - - - 0.5
cut trG 0.1 - - -
k rateParam * bkg 1 [0,5]
f rateParam el sig @0/@1 k,c
c extArg 2 [const]
k param 1 -0.1/+0.2
all group = lumi k
el autoMCStats 5 0 1
nuisance edit add sig * lumi lnN 1.3 addq
nuisance edit split bkg mu lumi a b 1.1 1.2
nuisance edit merge * * a b
nuisance edit flip sig el lumi p2n
nuisance edit rename sig mu lumi other
nuisance edit changepdf other trG
nuisance edit freeze cut
"""


def mutated(rng):
    odd = [
        "0",
        "-0",
        "1e30",
        "-1e30",
        "1e-300",
        "1e999",
        "nan",
        "/",
        "[",
        "[,]",
        "(",
        "$",
        ":",
        "\0",
        "é",
        "\\",
        "",
    ]
    words, lines = EVERYTHING.split() + odd * 4, [line.split() for line in EVERYTHING.splitlines()]
    for _ in range(rng.randint(1, 3)):
        line = rng.choice(lines)
        place, action = rng.randrange(len(line) + 1), rng.randrange(8)
        if action < 5:
            line[place : place + (action < 4)] = [rng.choice(words)]
        elif action == 5:
            del line[place:]
        elif action == 6:
            line[place:] = [rng.choice(odd).join(line[place : place + 2]), *line[place + 2 :]]
        else:
            lines.insert(rng.randrange(len(lines)), list(line))
    return "\n".join(map(" ".join, lines))


def test_mutated_cards_are_read_or_refused(tmp_path, write_histograms):
    write_histograms(
        {"data_obs": [5, 4], "sig": [1, 1], "bkg": [6, 1], "bkg_jesUp": [7, 2], "bkg_jesDown": [5, 1]}
    )
    rng, path, messages, rounds = random.Random(0), tmp_path / "card.txt", [], 400
    for _ in range(rounds):
        path.write_text(mutated(rng))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            try:
                read_datacard(path)
            except (ModelError, RooflowWarning) as error:
                messages.append(str(error))
    assert rounds / 2 < len(messages) < rounds
    assert all(message.startswith(str(path)) for message in messages)
