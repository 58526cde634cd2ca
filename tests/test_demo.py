"""The one test that downloads weights: DINOv2 ViT-S/14, 88 MB."""

import os

import pytest


@pytest.mark.skipif(os.environ.get("HF_HUB_OFFLINE") == "1", reason="the hub is switched off")
def test_the_demo_finds_the_unlabelled_digits(cli):
    result = cli.json("demo")
    assert result["intake"]["embedded"] == 1797
    assert result["evaluation"]["old"] > 90
    assert result["evaluation"]["new"] > 50
    assert "Nothing has changed" in cli("demo")
