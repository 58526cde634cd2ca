"""What the tests of the pages share: a real browser, a running `fac review`, and two small stores."""

import os
import re
import shutil
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from conftest import blobs, paint_classes
from playwright.sync_api import expect, sync_playwright
from serving import Server

BROWSER = os.environ.get("FAC_TEST_BROWSER") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Each page has a window of its own, whose toolbar and spare process would take longer than the page.
UNSEEN = "InitialWebUI,WebUIReloadButton,WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI"
SPARE = "SpareRendererForSitePerProcess"
# Chromium heeds only the last list of features, so these repeat what Playwright turns off.
ONLINE = "MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,PreconnectToSearch,AimEnabled,LensOverlay,Translate"
UNSTEADY = "PaintHolding,DestroyProfileOnBrowserClose,AvoidUnnecessaryBeforeUnloadCheckSync,HttpsUpgrades"
FLAGS = [*OFFLINE, f"--disable-features={UNSEEN},{SPARE},{ONLINE},{UNSTEADY}"]
TABS = ["Questions", "Map", "Class count", "Accuracy", "Files", "Decisions", "Categories"]
expect.set_options(timeout=30_000)


_open = ExitStack()


@cache
def _launched():
    return _open.enter_context(sync_playwright()).chromium.launch(executable_path=BROWSER, args=FLAGS)


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    """The browser stays from file to file. It is closed before any other test, which its event loop could upset."""
    if "browser" not in getattr(nextitem, "fixturenames", ()):
        _open.close()
        _launched.cache_clear()


@pytest.fixture
def browser():
    if not BROWSER:
        pytest.skip("there is no chromium on the PATH; install it, or name one in FAC_TEST_BROWSER")
    return _launched()


@pytest.fixture
def new_page(browser):
    """Opens pages. A test fails if one of them throws, breaks its own policy, or opens an alert."""
    pages, faults = [], []

    def opened(**options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
        return page

    yield opened
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def photos(cli, tiny):
    """Red and green are labelled. Returns the category that each of three other colours was found as."""
    paint_classes("spring", ["blue", "yellow", "cyan"], each=8, seed=1)
    shutil.copy("spring/blue/0.png", "spring/blue/copy.png")
    Path("spring/broken.jpg").write_text("not a photo")
    cli("extract", paint_classes("known", ["red", "green"], each=8), "--session", 0, "--no-adapt", *tiny)
    cli("extract", "spring", "--session", 1, "--truth")
    cli("discover", "--novel-only", "--k", 3)
    return {row["truth"]: int(row["category"]) for row in cli.rows("export")}


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Fills the test's folder by a function, or with a copy of what that has made before. No photo may be in it."""
    kept = {}

    def fill(make, cli):
        if make in kept:
            shutil.copytree(kept[make], ".", dirs_exist_ok=True)
        else:
            make(cli)
            kept[make] = shutil.copytree(".", tmp_path_factory.mktemp("made") / "folder")

    return fill


@pytest.fixture
def lumped(cli, made_once):
    """Heron and egret are labelled. Category 2 holds 300 bursts of two rows, every fourth burst of another class."""
    made_once(_lump, cli)


def _lump(cli):
    features, classes = blobs([0, 1])
    np.savez("0.npz", features=features, labels=np.array(["heron", "egret"])[classes])
    features, classes = blobs([2, 2, 2, 3], each=75, seed=1)
    frames = features.repeat(2, 0) + np.random.default_rng(0).normal(0, 0.05, (600, 32))
    np.savez("1.npz", features=frames, truth=classes.repeat(2), groups=np.arange(300).repeat(2))
    cli("import", "0.npz", "--session", 0)
    cli("import", "1.npz", "--session", 1)
    cli("discover", "--novel-only", "--k", 1)


@pytest.fixture
def server(cli):
    server = Server()
    yield server
    try:
        server.stop()
    finally:
        server.process.kill()


def open_report(page, cli, *options, view=""):
    cli("report", "--out", "report.html", *options)
    page.goto("about:blank")
    page.goto(f"{Path('report.html').resolve().as_uri()}#{view}")


def visit_every_tab(page, check=lambda: None):
    for name in TABS:
        page.get_by_role("tab", name=name).click()
        expect(page.get_by_role("tabpanel", name=name)).not_to_contain_text(
            re.compile("Working it out|Drawing the map")
        )
        check()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def said(page, text):
    """This looks again sooner than `expect` does, which adds up over a test's many saves."""
    page.get_by_role("status").filter(has_text=re.compile(re.escape(text))).wait_for()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def entries(cli):
    """The state of each entry of the review log."""
    return list({line["entry"]: line["state"] for line in cli.json("review", "log")}.values())


def names(cli, colour):
    found = {row["name"] for row in cli.rows("export") if row["truth"] == colour}
    assert found
    return found
