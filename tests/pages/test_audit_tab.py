"""Labelling an audit's sample on the page, and its figures in the report."""

from dataclasses import replace

import numpy as np
from browsing import button, open_report, press
from conftest import blobs, paint
from playwright.sync_api import expect

import fac
from fac.core.fingerprints import content_hash
from fac.core.types import Item
from fac.pages.thumbnails import picture


def test_a_sample_is_labelled_blind_and_the_report_has_the_commands_figures(cli, server, page):
    """Every image of the sample was taken for a heron, which is on the key 1."""
    features, classes = blobs([0, 1])
    fac.import_features({"features": features, "labels": np.array(["heron", "egret"])[classes]}, 0)
    fac.import_features({"features": blobs([0], seed=1)[0]}, 1)
    fac.discover()
    fac.audit(draw=12)
    page.goto(f"{server.start()}#tab=audit")
    card = page.locator("article.question")
    expect(card).to_contain_text("0 of 12 images answered")
    assert card.inner_text().count("heron") == card.inner_text().count("egret") == 1

    press(page, *"1111111112js")
    button(page, "Label the other 1 image").click()
    page.get_by_label("Your answer").fill("bittern")
    press(page, "Enter")
    expect(page.get_by_role("tabpanel")).to_contain_text("75.0% of the names were right")
    assert "heron" not in page.get_by_role("status").inner_text()
    assert fac.audit().names[0].instead == {"egret": 1, "": 1, "bittern": 1}

    summary = fac.audit().summary
    press(page, "u")
    expect(card).to_contain_text("11 of 12")
    cli("review", "redo")
    open_report(page, cli, view="tab=audit")
    expect(page.get_by_role("tabpanel")).to_contain_text(summary)
    expect(page.get_by_role("row", name="heron")).to_contain_text("75.0%42.8% to 94.5%")


def test_an_audits_picture_does_not_show_whether_an_animal_was_seen(tmp_path):
    paint(tmp_path / "frame.png", "black")
    empty = Item("frame", str(tmp_path / "frame.png"), subject="0.2,0.2,0.5,0.5", p_animal=0)
    empty = replace(empty, hash=content_hash(empty))
    animal = replace(empty, p_animal=1)
    assert picture(animal, "whole") != picture(empty, "whole")
    assert picture(animal, "unmarked") == picture(empty, "unmarked")
