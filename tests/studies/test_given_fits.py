"""Which fits may predict a model's yields."""

import numpy as np
import pytest

import rooflow as rf


def regions(**counts):
    """Each region expects 10 k in each bin."""
    top = {name: rf.Sample([10] * len(n), modifiers=[rf.Free("k")]) for name, n in counts.items()}
    channels = {name: rf.Channel(n, backgrounds={"top": top[name]}) for name, n in counts.items()}
    return rf.templates(channels).with_poi("k")


MODEL = regions(sr=[25], cr=[10, 40])


@pytest.mark.parametrize("other", [regions(dimuon=[70, 30]), regions(sr=[70, 30])])
def test_a_shared_name_does_not_make_a_fit_the_models(other):
    with pytest.raises(rf.ModelError, match="not a fit of this model"):
        rf.yields(MODEL, fit=rf.fit(other))


@pytest.mark.parametrize("engine", ["newton", "roostats"])
@pytest.mark.parametrize(
    ("model", "said"),
    [
        (MODEL, None),
        (MODEL.selected("sr"), "the model lacks: 'cr'"),
        (MODEL.with_data({"cr": [40, 10]}), "other data than the model has in: 'cr'"),
        (MODEL.blinded("sr"), "blind in the model: 'sr'"),
        (MODEL.renamed({"cr": "control"}), "'cr as control'"),
    ],
)
def test_a_fit_of_related_channels_is_used_with_a_note(model, said, engine):
    fit = rf.fit(MODEL, engine=engine)
    result = rf.yields(model, fit=fit)
    assert result.total("top", "sr").value == pytest.approx(25, rel=1e-3)
    assert [said in note for note in result.notes] == ([True] if said else [])
    assert not {"channels", "has_stand_ins"} & fit.to_dict().keys()


def test_the_events_of_each_category_are_known_again():
    def spectra(last):
        data = {"x": np.array([0.1, 0.3, 0.4, last]), "c": ["a", "a", "b", "b"]}
        pdfs = "Uniform::flat(x[0,1])", "SUM::one(n[2,0,50]*flat)", "SUM::two(n*flat)"
        return rf.parametric(*pdfs, "SIMUL::model(c[a,b], a=one, b=two)", data=data)

    model = spectra(0.9)
    assert not [n for n in rf.projection(model, fit=rf.fit(model.selected("b"))).notes if "fit saw" in n]
    notes = rf.projection(model, fit=rf.fit(spectra(0.8))).notes
    assert "the fit saw other data than the model has in: 'b'" in notes
