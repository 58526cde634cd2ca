"""The one test that downloads weights: DINOv2 ViT-S/14, 88 MB."""

import os
from pathlib import Path

import pytest
from sklearn.datasets import load_digits


@pytest.mark.skipif(os.environ.get("HF_HUB_OFFLINE") == "1", reason="the hub is switched off")
def test_the_demo_finds_the_unlabelled_digits(cli, monkeypatch):
    digits = load_digits()
    digits.update(images=digits.images[:600], target=digits.target[:600])  # a third, for speed
    monkeypatch.setattr("fac.experiments.demo.load_digits", lambda: digits)
    result = cli.json("demo")
    assert result["intake"]["embedded"] == 600
    assert result["evaluation"]["old"] > 90
    assert result["evaluation"]["new"] > 50
    assert Path(result["report"]).stat().st_size > 100_000
    again = cli("demo")
    assert "Nothing has changed" in again
    assert result["report"] in again.splitlines()[-2]
