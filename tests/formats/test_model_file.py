import random
import re
import shutil

import numpy as np
import pytest
from reference_data import PROJECT

from rooflow.builders.counting import counting, on_off
from rooflow.builders.templates import Channel, Free, Norm, Sample, Shape, templates
from rooflow.converters import to_pandas
from rooflow.errors import ModelError
from rooflow.formats.model_file.reader import read_model_file

EXAMPLES = PROJECT / "workspaces"
PEAK = "version: 1\nparametric:\n  factory: Gaussian::g(x[0,9], m[1,0,9], 1)\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "model.yaml").write_text(text, encoding="utf-8")
        return read_model_file(tmp_path / "model.yaml", **options)

    return read_text


def assert_same(model, expected):
    assert repr(model.binned_spec()) == repr(expected.binned_spec())
    assert "array" in repr(model.binned_spec())


def test_examples():
    four_leptons = counting(25, (17.3, 1.3), {"zz": (6.8, 0.3), "zx": (2.6, 0.3)})
    assert_same(read_model_file(EXAMPLES / "four_leptons.yaml"), four_leptons)
    assert_same(read_model_file(EXAMPLES / "on_off.yaml"), on_off(57, 447, 10, 15))
    assert len(read_model_file(EXAMPLES / "two_regions.yaml").binned_spec().channels) == 2
    peak = read_model_file(EXAMPLES / "mass_peak.yaml").root_model
    assert list(to_pandas(peak.data)["mass"]) == list(np.loadtxt(EXAMPLES / "mass_peak.csv", skiprows=1))


def test_the_manuals_files_load(read, tmp_path):
    shutil.copy(EXAMPLES / "mass_peak.csv", tmp_path)
    texts = re.findall(r"```yaml\n(.*?)```", (PROJECT / "docs/model-file.md").read_text(), re.DOTALL)
    assert ["mu" in [each.name for each in read(text).parameters] for text in texts] == [
        True,
        False,
        True,
        True,
        True,
    ]


def test_yamls_own_types_do_not_interfere(read):
    text = """
    version: 1
    counting:
      observed: [010, 1e1]
      signal: [1e-3 ± 1e-4, 2]
      constraint: normal
      backgrounds: {no: [1, 2], 1.10: {estimate: [3, 4], uncertainty: 1}}
    """
    backgrounds = {"no": [1, 2], "1.10": ([3, 4], 1)}
    assert_same(read(text), counting([10, 10], ([1e-3, 2], [1e-4, 0]), backgrounds, constraint="normal"))


def test_templates_with_every_option(read):
    text = """
    version: 1
    templates:
      poi: r
      stat_constraint: poisson
      channels:
        sr:
          observed: [5, 6]
          edges: [0, 1, 3]
          signals: {a: [1, 2], b: &common {yields: [2, 1], norm: {lumi: 0.02, th: {down: 0.9, up: 1.2}}}}
          backgrounds:
            top:
              <<: *common
              yields: [4, 4]
              stat: [1, 1]
              free: {k: {value: 2, bounds: [0, .inf], per_bin: true}}
              shape: {jes: {down: [3, 4], up: [5, 4]}}
    """
    norms = [Norm("lumi", 0.02), Norm("th", down=0.9, up=1.2)]
    others = [Free("k", 2, per_bin=True), Shape("jes", down=[3, 4], up=[5, 4])]
    signals = {"a": [1, 2], "b": Sample([2, 1], modifiers=norms)}
    channel = Channel(
        [5, 6], signals, {"top": Sample([4, 4], stat=[1, 1], modifiers=norms + others)}, edges=[0, 1, 3]
    )
    assert_same(read(text), templates({"sr": channel}, poi="r", stat_constraint="poisson"))


def test_macros_compile_only_when_asked(read, tmp_path):
    (tmp_path / "line.cc").write_text("double line(double x, double a) { return 1 + a * x; }")
    text = """
    version: 1
    parametric:
      factory: {formula: "line(x, name)", variables: {x: [0, 4], name: [3, 0, 9]}}
      macros: line.cc
      data: {x: [1, 2e0], w: [0.5, 2]}
      weights: w
    """
    with pytest.raises(ModelError, match=r"line 5: .*compile_macros=True"):
        read(text)
    model = read(text, compile_macros=True).root_model
    assert (model.pdf.getVal(), model.data.sumEntries(), model.pois) == (7, 2.5, ("name",))


@pytest.mark.parametrize(
    "table",
    [
        "x,weight\n1.5,2\n3,1\n",
        '\ufeff"x"; weight ;note\r\n1.5 ;2;a\r\n;;\r\n\r\n3;1;b',
        "weight\tx\n2\t1.5\n1\t3",
    ],
)
def test_csv_as_people_save_it(read, tmp_path, table):
    (tmp_path / "e.csv").write_text(table, encoding="utf-8", newline="")
    model = read(PEAK + "  data: e.csv").root_model
    assert to_pandas(model.data).to_dict("list") == {"x": [1.5, 3], "weight": [2, 1]}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("1.5\n2.5\n", "no column for 'x'"),
        ("x,x\n1,2\n", "several columns named 'x'"),
        ("x,y\n1,2\n,3\n", "first row 2"),
        ("", "not a table"),
    ],
)
def test_bad_csv(read, tmp_path, table, message):
    (tmp_path / "e.csv").write_text(table)
    with pytest.raises(ModelError, match=message):
        read(PEAK + "  data: e.csv")


BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(15))
COUNTING = "version: 1\ncounting:\n  observed: 5\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "0 YAML documents"),
        ("[1]", "found a list"),
        ("on_off: {on: 1, off: 1, tau: 1}", "version is missing"),
        ("version: 2\nnovelty: 1", "version is 2"),
        ("version: 1", "exactly one of"),
        (COUNTING, "line 2: the key 'signal' is missing"),
        (COUNTING + "  singal: 1", r"model\.yaml: line 4: unknown key 'singal'.*Did you mean 'signal'"),
        (COUNTING + "  observed: 6", "line 4: the key 'observed' appears twice"),
        (COUNTING + "  signal: 1,5", "line 4: found '1,5'; write a number"),
        (COUNTING + "  signal:", "found nothing"),
        (COUNTING + "  signal: .nan", "write a number"),
        (COUNTING + "  signal: [17.3, 1.3]", "2 estimates"),
        (COUNTING + "\tsignal: 1", "line 4: not valid YAML"),
        (COUNTING + "  signal: &a [*a]", "no anchor"),
        (COUNTING + "  signal: !!python/name:os.getpid", "tag"),
        (COUNTING + "---\n" + COUNTING, "2 YAML documents"),
        (PEAK + "  data: absent.csv", "line 4: there is no file"),
        (PEAK + "  constraints: {m: 1}", "needs an uncertainty"),
        (
            "version: 1\nparametric:\n  factory: {formula: x+getpid(), variables: {x: [0, 1]}}",
            "unknown function",
        ),
        pytest.param(BOMB, "aliases written out", id="bomb"),
        pytest.param("[" * 100_000, "nested more than|nesting depth", id="deep"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(ModelError, match=message):
        read(text)


PIECES = [*"[]{}:,-&*!|>'\"#%?\n\t\0 ", "<<", "inf", "-1", "1e999", "0", "+-", "[]", "{}", "μ", "\n---\n"]


def mangled(text, rng):
    tokens = re.findall(r"[\w.]+| +|.", text, re.DOTALL)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(tokens))
        inserted = rng.choices(rng.choice([PIECES, tokens]), k=rng.randint(0, 1))
        tokens[at : at + rng.randint(0, 2)] = inserted
    return "".join(tokens)


@pytest.mark.parametrize(("name", "count"), [("four_leptons", 300), ("two_regions", 600), ("mass_peak", 80)])
def test_mangled_files_load_or_are_refused(read, tmp_path, name, count):
    shutil.copy(EXAMPLES / "mass_peak.csv", tmp_path)
    rng, text, refusals = random.Random(1), (EXAMPLES / f"{name}.yaml").read_text(), []
    for _ in range(count):
        try:
            read(mangled(text, rng))
        except ModelError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < count
    assert all(message.startswith(str(tmp_path)) for message in refusals)
