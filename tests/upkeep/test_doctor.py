"""`fac doctor`."""

from pathlib import Path

import pytest

from fac.backbone.encoder import Encoder


@pytest.fixture(autouse=True)
def _briefly(monkeypatch):
    monkeypatch.setattr("fac.upkeep.doctor.TIMED_SECONDS", 0.05)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_sound_machine_passes_and_nothing_is_written(cli, tiny, precision):
    found = cli.json("doctor", *tiny, "--device", "cpu", "--precision", precision)
    assert [check["passed"] for check in found["checks"]] == [True] * 4
    assert (found["device"], found["precision"]) == ("cpu", precision)
    assert found["images_a_second"] > 0
    assert not list(Path().iterdir())


def test_wrong_features_fail_their_check_and_get_no_speed(cli, tiny, monkeypatch):
    tail = Encoder.tail
    monkeypatch.setattr(Encoder, "tail", lambda self, tokens: tail(self, tokens).flip(1))
    outcome = cli.attempt("doctor", *tiny, "--device", "cpu")
    assert outcome.status == 1
    assert [line.split()[0] for line in outcome.out.splitlines() if "FAILED" in line] == ["Features"]
    assert "a second" not in outcome.out


def test_missing_weights_are_a_finding_and_the_other_checks_still_run(cli):
    outcome = cli.attempt("doctor", "--weights", "lost.safetensors", "--device", "cpu")
    assert outcome.status == 1
    assert "lost.safetensors are not there" in outcome.out
    assert outcome.out.count("passed") == 3
