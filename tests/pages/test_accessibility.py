"""Every part of the review page passes axe-core, in both themes, and fits a phone."""

import os

import pytest
from browsing import button, press, visit_every_tab
from manual import ROOT
from playwright.sync_api import expect

AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
# The rule "region" is slow, and what it finds is never serious.
FAULTS = """async () => (await axe.run({resultTypes: ["violations"], rules: {region: {enabled: false}}})).violations
    .filter((fault) => ["serious", "critical"].includes(fault.impact))
    .map((fault) => `${fault.id}: ${fault.nodes[0].html} ${fault.nodes[0].failureSummary}`)"""
OVERFLOW = """[document.documentElement, ...document.querySelectorAll(".layer")]
    .some((node) => node.scrollWidth > node.clientWidth)"""


def test_nothing_serious_is_found_and_nothing_overflows(new_page, survey, server):
    survey.decide(("red", "name", "a name that is far too long for any card or button " * 3))
    address = server.start()
    if not AXE.exists() and "FAC_TEST_BROWSER" not in os.environ:
        pytest.skip("axe-core is not installed; run npm ci")
    for theme, width in [("light", 390), ("dark", 1280)]:
        page = new_page(color_scheme=theme, viewport={"width": width, "height": 800})
        page.goto(address)
        check_every_part(page)


def check_every_part(page):
    page.evaluate(AXE.read_text("utf-8"))

    def check():
        assert page.evaluate(FAULTS) == []
        assert not page.evaluate(OVERFLOW)

    page.get_by_role("tab", name="Species").click()
    expect(page.get_by_role("table").first).to_be_visible()
    check()
    visit_every_tab(page, check)
    page.get_by_label("Open new-2").click()
    page.get_by_role("listbox").get_by_role("option").first.click()
    check()
    for keys, shown in [(["Enter"], "Zoom in"), (["Escape", "g"], "More"), (["?"], "Close")]:
        press(page, *keys)
        expect(button(page, shown).last).to_be_visible()
        check()
    press(page, "Escape")
    button(page, "Split in two").click()
    expect(button(page, "Go ahead")).to_be_visible()
    check()
    press(page, "Escape")
