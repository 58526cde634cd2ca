"""Each fitted model in the package still gets the predictors that it was fitted to."""

from importlib import import_module

import pytest
from manual import ROOT

from fac.methods.mixture.network import Networks, fitted

# By model, the script that fits it and records its predictors.
SCRIPTS = dict.fromkeys(Networks._fields, "fit_networks.py") | {
    "evidence": "fit_evidence.py",
    "animal": "fit_animal_detector.py",
    "questions": "fit_questions.py",
    "labels": "bench_labels.py --fit",
}


@pytest.fixture
def probes(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return import_module("fitting.probes")


def find_changed(probes, model):
    """The predictors that are new, gone, or different by more than rounding."""
    measured, recorded = probes.measure(model), probes.read_recorded()[model]
    same = {name for name in measured if name in recorded and measured[name] == pytest.approx(recorded[name], abs=3e-3)}
    return {*measured, *recorded} - same


@pytest.mark.parametrize("model", SCRIPTS)
def test_a_models_predictors_are_as_they_were_when_it_was_fitted(probes, model):
    assert not find_changed(probes, model), f"fit it again with tools/{SCRIPTS[model]}"


def test_a_change_in_what_the_predictors_rest_on_is_noticed(probes, monkeypatch):
    monkeypatch.setattr("fac.methods.mixture.search.Search.shrinkage", 0.4)
    assert "cosine" in find_changed(probes, "merge")


def test_every_fitting_script_and_every_input_of_a_network_has_a_probe(probes):
    assert {path.name for path in ROOT.glob("tools/fit_*.py")} <= set(SCRIPTS.values())
    for name, network in fitted()._asdict().items():
        assert set(network.names) == set(probes.read_recorded()[name])
