"""The report and the review page, in a real browser."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from conftest import AWKWARD_NAMES, paint_classes
from playwright.sync_api import expect, sync_playwright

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
TABS = ["Questions", "Map", "Class count", "Accuracy", "Files", "Decisions", "Categories"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not BROWSER:
        pytest.skip("there is no chromium on the PATH; install it, or name one in FAC_TEST_BROWSER")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=BROWSER, args=OFFLINE)


@pytest.fixture
def page(browser):
    """A test fails if its page throws, breaks its own policy, or opens an alert."""
    page = browser.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: "Failed to load resource" in message.text or faults.append(message.text))
    yield page
    page.close()
    assert not faults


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


@pytest.fixture
def served(photos):
    """The address of a running `fac review`."""
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell has its background jobs ignore it
    command = [sys.executable, "-m", "fac", "review"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as server:
        try:
            yield server.stdout.readline().split()[-1]
            server.send_signal(signal.SIGINT)
            assert server.wait(30) == 0
        finally:
            server.kill()


def open_report(page, cli, *options):
    cli("report", "--out", "report.html", *options)
    page.goto(Path("report.html").resolve().as_uri())


def visit_every_tab(page):
    for name in TABS:
        page.get_by_role("tab", name=name).click()
        expect(page.get_by_role("tabpanel")).not_to_contain_text(re.compile("Working it out|Drawing the map"))
        expect(page.locator("#toast")).to_be_empty()


def names(cli, colour):
    found = {row["name"] for row in cli.rows("export") if row["truth"] == colour}
    assert found
    return found


def test_a_name_given_on_the_page_is_recognised_in_the_next_session(page, cli, photos, served):
    page.goto(served)
    expect(page.get_by_role("heading", level=1)).to_have_text("Session 1 brought 3 new categories")
    page.get_by_label(f"Name of category {photos['blue']}").fill("Blue jay")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("to Blue jay")

    page.get_by_label(f"Open new-{photos['cyan']}").click()
    page.get_by_label("Merge into").fill("Blue jay")
    page.get_by_role("button", name="Merge", exact=True).click()
    expect(page.get_by_role("heading", name="Blue jay")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".card")).to_have_count(4)
    assert names(cli, "cyan") == {"Blue jay"}

    page.get_by_role("button", name="Undo", exact=True).click()
    expect(page.locator(".card")).to_have_count(5)
    assert names(cli, "cyan") == {f"new-{photos['cyan']}"}

    cli("extract", paint_classes("summer", ["blue", "cyan"], each=8, seed=2), "--session", 2, "--truth")
    cli("discover", "--may-return", "--k", "3,0")
    assert names(cli, "blue") == {"Blue jay"} != names(cli, "cyan")
    page.reload()
    expect(page.locator("header")).to_contain_text(
        re.compile(r"Session 2 brought nothing new.*Blue jay \(8\)", re.DOTALL)
    )
    visit_every_tab(page)


def test_images_are_moved_junked_and_split_off_on_the_page(page, cli, photos, served):
    page.goto(served)
    page.get_by_label(f"Open new-{photos['yellow']}").click()
    every = page.locator("#every-image")
    status = page.get_by_role("status")
    for images, button, said in [
        ([0], "Move", "to red"),
        ([1], "Junk", "as junk"),
        ([2], "Confirm", "Confirmed"),
        ([3, 4], "New category", "Split 2"),
    ]:
        for number in images:
            every.get_by_label(f"Select yellow/{number}.png").check()
        page.get_by_label("Move to").fill("red")
        page.locator(".selection").get_by_role("button", name=button, exact=True).click()
        expect(status).to_contain_text(said)
        expect(page.locator(".selection")).to_be_hidden()
    rows = [(row["name"], row["status"]) for row in cli.rows("export") if row["truth"] == "yellow"]
    yellow = f"new-{photos['yellow']}"
    assert rows[:5] == [("red", "reviewed"), (yellow, "junk"), (yellow, "reviewed"), *[("new-5", "reviewed")] * 2]
    page.get_by_role("button", name="Mark as junk").click()
    page.get_by_role("button", name="Not junk").click()
    page.get_by_role("button", name="Split in two").click()
    expect(status).to_contain_text("as new-6")


def test_questions_are_answered_from_the_keyboard(page, cli, photos, served):
    cli.decide((photos["yellow"], "merge", photos["blue"]))  # opposites, which any random backbone tells apart
    page.goto(served)
    expect(page.locator(".card")).to_have_count(4)
    page.keyboard.press("2")
    page.get_by_label("Ask about").select_option("split")
    expect(page.get_by_role("heading", name="Are these two the same?")).to_be_visible()
    page.keyboard.press("n")
    expect(page.get_by_role("status")).to_contain_text("Split")
    assert names(cli, "blue").isdisjoint(names(cli, "yellow"))
    page.get_by_label("Ask about").select_option("name")
    page.get_by_label("Your answer").focus()
    for name in ("first", "second", "third"):
        page.keyboard.type(f"{name}\n")
        expect(page.get_by_role("status")).to_contain_text(f"to {name}")
    assert {row["name"] for row in cli.rows("export")} == {"first", "second", "third"}


def test_a_page_that_is_out_of_date_changes_nothing(page, cli, photos, served):
    page.goto(served)
    page.get_by_label(f"Open new-{photos['blue']}").click()
    expect(page.locator("#every-image .tile")).to_have_count(9)
    cli.decide((photos["blue"], "merge", "red"))
    page.get_by_role("button", name="Mark as junk").click()
    expect(page.get_by_role("status")).to_contain_text("nothing was done")
    expect(page.locator(".card")).to_have_count(4)
    assert len(cli.json("review", "log")) == 1


def test_only_the_page_makes_changes_and_only_the_stores_images_are_served(cli, photos, served):
    address = urlsplit(served)
    assert address.hostname == "127.0.0.1"

    def fetch(path, body=None, **headers):
        connection = HTTPConnection(address.netloc)
        connection.request(
            "POST" if body else "GET",
            path,
            body and json.dumps(body),
            {k.replace("_", "-"): v for k, v in headers.items()},
        )
        with connection.getresponse() as response:
            return response.status, response.read()

    overview = json.loads(fetch(f"{address.path}overview")[1])
    change = f"{address.path}change"
    body = {"version": overview["version"], "order": {"action": "junk", "category": 0}}
    as_the_page = {"Origin": f"http://{address.netloc}", "Content_Type": "application/json"}
    assert fetch(change, body, Content_Type="application/json")[0] == 403
    assert fetch(change, body, **as_the_page | {"Origin": "http://example.test"})[0] == 403
    assert fetch(change, body, **as_the_page | {"Content_Type": "text/plain"})[0] == 403
    assert fetch("/change", body, **as_the_page)[0] == fetch("/")[0] == 404
    assert fetch(f"{address.path}overview", Host="example.test")[0] == 400
    assert fetch(change, body | {"order": {"action": "junk", "images": [-1]}}, **as_the_page)[0] == 400
    assert cli.json("review", "log") == []
    assert fetch(change, body, **as_the_page)[0] == 200
    assert len(cli.json("review", "log")) == 1

    pictures = f"{address.path}enlargement/{overview['rows']}"
    assert fetch(f"{pictures}/0")[1].startswith(b"RIFF")
    shutil.copy("spring/cyan/0.png", "known/green/0.png")  # no longer the image that the store has
    for path in ("0", "41", "-1", "../../out.csv", "%2e%2e%2fout.csv"):
        assert fetch(f"{pictures}/{path}")[0] == 404
    assert "cannot be used" in cli.refuses("review", "--port", address.port)


def test_the_report_shows_what_was_found_and_asks_for_nothing_else(page, cli, photos):
    requests = []
    page.on("request", lambda request: requests.append(urlsplit(request.url).scheme))
    open_report(page, cli)
    expect(page.locator("header")).to_contain_text(re.compile(r"25 are in 3 new categories.*1 file could not be read"))
    page.get_by_label(f"Open new-{photos['blue']}").click()
    detail = page.locator("#detail")
    expect(detail).to_contain_text(re.compile("9 in session 1.*Typical.*Nearest categories"))
    expect(detail.locator("input")).to_have_count(0)
    expect(detail.locator("img").first).to_have_js_property("naturalWidth", 48)
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="Files").click()
    expect(page.get_by_role("tabpanel")).to_contain_text(
        re.compile(r"broken\.jpg.*Duplicates.*blue/0\.png.*blue/copy\.png")
    )
    page.get_by_role("tab", name="Map").click()
    expect(page.get_by_text("41 of 41 images")).to_be_visible()
    page.locator("canvas").press("+")
    page.locator("canvas").press("Enter")
    expect(detail).to_be_visible()
    page.keyboard.press("Escape")
    visit_every_tab(page)
    assert [scheme for scheme in requests if scheme != "data"] == ["file"]


def test_the_report_is_searched_sorted_and_filtered_in_light_and_dark(page, cli, photos):
    open_report(page, cli)
    titles = page.locator(".card h3")
    page.get_by_label("Sort").select_option("name")
    expect(titles).to_have_text(["green", "new-2", "new-3", "new-4", "red"])
    page.get_by_label("Show").select_option("unnamed")
    expect(titles).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("copy.png")
    expect(titles).to_have_text([f"new-{photos['blue']}"])
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#detail-name")).to_have_text(f"new-{photos['blue']}")
    for scheme, colour in [("dark", "rgb(19, 22, 21)"), ("light", "rgb(246, 245, 241)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)


def test_names_stay_text_on_the_page(page, imported):
    imported("discover")
    imported.decide(*((category, "name", name) for category, name in enumerate(AWKWARD_NAMES, 7)))
    open_report(page, imported)
    assert set(AWKWARD_NAMES) <= set(page.locator(".card h3").all_text_contents())
    visit_every_tab(page)
    page.get_by_label(f"Open {AWKWARD_NAMES[3]}").click()
    expect(page.locator("#detail-name")).to_have_text(AWKWARD_NAMES[3])
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize(("method", "evidence"), [("graph", "How the count settled"), ("ncm", "Where merging stopped")])
def test_imported_features_get_a_report_with_plots(page, imported, method, evidence):
    imported("discover", "--method", method)
    open_report(page, imported, "--session", 1)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Session 1 brought")
    expect(page.locator(".card").first).to_contain_text("s1/")
    page.keyboard.press("4")
    expect(page.get_by_role("img", name=evidence)).to_be_visible()
    page.keyboard.press("5")
    expect(page.get_by_role("img", name="Forgetting").locator("circle")).to_have_count(3)
    expect(page.locator(".figures strong").first).to_have_text(
        f"{imported.json('evaluate', '--session', 1)['last']:.1f}%"
    )


def test_the_report_outlasts_the_photos_moving(page, cli, photos):
    shown = cli.json("report")["thumbnails"]
    Path("spring").rename("archive")
    assert cli.json("report")["thumbnails"] == shown == 41
    shutil.rmtree("features/thumbnails")
    open_report(page, cli)
    expect(page.locator("#notes")).to_contain_text("25 photos could not be shown")
    expect(page.locator(".card").first).to_contain_text("blue/")
    visit_every_tab(page)
    assert cli.json("extract", "archive", "--session", 1, "--truth")["embedded"] == 0
    assert cli.json("report")["thumbnails"] == shown


def test_a_survey_has_its_species_by_site_date_and_hour(survey, page):
    survey.decide(("new-2", "name", AWKWARD_NAMES[3]))
    survey("report")
    page.goto(Path("report.html").resolve().as_uri())
    page.get_by_role("tab", name="Species").click()
    by_site, by_date, by_hour = (page.locator("table.tally").nth(number) for number in range(3))
    expect(by_site.locator("thead th")).to_have_text(["Name", "All", "ford", "weir"])
    expect(by_site.locator("tbody tr").first.locator("th, td")).to_have_text([AWKWARD_NAMES[3], "8", "", "8"])
    expect(by_date.locator("tbody tr").first.locator("td")).to_have_text(["8", "", "", *["2"] * 4, "", ""])
    expect(by_hour.locator("tbody tr").first.locator("td").nth(1 + 18)).to_have_text("4")
    expect(page.locator(".first")).to_contain_text("2025-04-10 06:00weir")
    expect(page.locator(".first img")).to_have_attribute("alt", "weir/00.jpg")
