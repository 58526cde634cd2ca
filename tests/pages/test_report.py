"""The report, in a real browser."""

import re
import shutil
from importlib import import_module
from pathlib import Path
from statistics import median, median_low
from urllib.parse import urlsplit

import numpy as np
import pytest
from browsing import button, open_report, press, visit_every_tab
from conftest import AWKWARD_NAMES, blobs
from PIL import Image
from playwright.sync_api import expect


def close_up(page):
    return page.get_by_role("dialog", name="Close-up")


def test_the_report_shows_what_was_found_and_asks_for_nothing_else(page, cli, photos):
    requests = []
    page.on("request", lambda request: requests.append(urlsplit(request.url).scheme))
    open_report(page, cli)
    expect(page.locator("header")).to_contain_text(re.compile(r"25 are in 3 new categories.*1 file could not be read"))
    page.get_by_label(f"Open new-{photos['blue']}").click()
    window = page.get_by_role("dialog")
    expect(window).to_contain_text(re.compile(r"9\simages.*Nearest categories"))
    expect(window.get_by_role("combobox", name=re.compile("Name|Move"))).to_have_count(0)
    expect(window.locator("img").first).to_have_js_property("naturalWidth", 48)
    press(page, "Enter")
    expect(close_up(page)).to_be_visible()
    press(page, "Tab")
    expect(button(page, "Zoom in")).to_be_focused()
    press(page, "Escape", "Escape")
    expect(page.get_by_label(f"Open new-{photos['blue']}")).to_be_focused()
    page.get_by_role("tab", name="Files").click()
    expect(page.get_by_role("tabpanel")).to_contain_text(
        re.compile(r"broken\.jpg.*Duplicates.*blue/0\.png.*blue/copy\.png")
    )
    visit_every_tab(page)
    assert [scheme for scheme in requests if scheme != "data"] == ["file"]


def test_a_search_finds_the_photo_and_the_view_outlasts_back_and_reload(page, cli, photos):
    cli.decide((photos["cyan"], "name", "Granny-Smith"))
    open_report(page, cli)
    titles, search = page.locator(".card h2"), page.get_by_role("searchbox")
    page.get_by_label("Show").select_option("named")
    page.get_by_label("Sort").select_option("name")
    expect(titles).to_have_text(["Granny-Smith", "green", "red"])
    press(page, "/")
    page.keyboard.type("granny smith")
    expect(titles).to_have_text(["Granny-Smith"])
    search.fill("py")
    page.get_by_label("Enlarge blue/copy.png").click()
    page.reload()
    expect(close_up(page).get_by_role("heading")).to_have_text("blue/copy.png")
    page.go_back()
    expect(search).to_have_value("py")
    expect(page.get_by_label("Sort")).to_have_value("name")
    for scheme, colour in [("dark", "rgb(19, 22, 21)"), ("light", "rgb(246, 245, 241)")]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", colour)


def test_the_map_opens_the_very_photo_by_keys_or_by_a_tap(new_page, cli, photos):
    cli.decide((photos["cyan"], "name", "Granny-Smith"))
    page = new_page(has_touch=True)
    open_report(page, cli, view="tab=map&pictures=no&search=Granny+Smith")
    expect(page.get_by_role("tabpanel")).to_contain_text(re.compile("41 of 41 images.*finds 8 of them"))
    page.get_by_role("searchbox").fill("yellow/3")
    page.locator("canvas").focus()
    press(page, "ArrowLeft", "ArrowRight")
    expect(page.locator(".tip")).to_contain_text("yellow/3.png")
    press(page, "Enter")
    expect(close_up(page).get_by_role("heading")).to_have_text("yellow/3.png")
    press(page, "Escape")
    page.locator(".ring").scroll_into_view_if_needed()
    ring = page.locator(".ring").bounding_box()
    page.touchscreen.tap(ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2)
    expect(close_up(page).get_by_role("heading")).to_have_text("yellow/3.png")

    button(page, f"new-{photos['yellow']}").tap()
    page.get_by_role("option", name="yellow/5.png").tap()
    expect(close_up(page).get_by_role("heading")).to_have_text("yellow/5.png")


def test_the_counts_are_those_of_the_command_line(page, cli):
    sessions = [
        blobs(range(6), noise=1),
        blobs([6, 6, 7, 8, 8, 8, 9], noise=1, seed=1),
        blobs([*range(10), 20, 30, 40], noise=np.linspace(0.3, 2, 260)[:, None], seed=2),
    ]
    for session, (features, classes) in enumerate(sessions):
        np.savez("rows.npz", features=features, **{"truth" if session else "labels": classes})
        cli("import", "rows.npz", "--session", session)
    cli("discover", "--k", "4,0", "--session", 1)
    cli.decide((6, "junk"))
    cli("discover", "--k", "4,0")
    _, second, third = cli.json("discover")["sessions"]
    cli.decide((7, "name", "heron"))

    open_report(page, cli, view="tab=count")
    sizes = [category["images"] for category in second["new_categories"]]
    assert median(sizes) not in sizes
    cells = page.get_by_role("row").nth(2).get_by_role("cell")
    expect(cells).to_contain_text(["4", str(min(sizes)), str(median_low(sizes)), str(max(sizes))])
    assert f"{min(sizes)}/{median_low(sizes)}/{max(sizes)}" in cli("discover")
    merges = sum(question["kind"] == "merge" for question in cli.json("review", "questions", "--top", 999))
    expect(page.get_by_role("tabpanel")).to_contain_text(f"asks of {merges} pair" if merges else "No two are close")
    press(page, "1")
    assert third["doubtful"] > 1 < third["unfamiliar"]
    expect(page.locator("header")).to_contain_text(
        f"{third['doubtful']} are doubtful and {third['unfamiliar']} are unfamiliar"
    )
    exported = [row["status"] for row in cli.rows("export", "--all")]
    for status in ("doubtful", "unfamiliar"):
        on_cards = re.findall(rf"(\d+)\s{status}", page.locator(".cards").text_content())
        assert sum(map(int, on_cards)) == exported.count(status)
    press(page, "2")
    expect(page.get_by_role("tabpanel")).to_contain_text(
        f"first 20 of {len(cli.json('review', 'questions', '--top', 999))}."
    )

    open_report(page, cli, "--session", 1)
    expect(page.locator("header")).to_contain_text(re.compile("brought 4 new categories.*leaves out 1 review decision"))


def test_the_report_has_close_ups_and_gives_the_reason_where_it_has_no_picture(page, cli, photos, monkeypatch):
    Image.effect_noise((900, 600), 60).save("spring/large.png")
    cli("extract", "spring", "--session", 1)
    cli("discover")
    open_report(page, cli, view="search=large")
    page.get_by_label("Enlarge large.png").click()
    expect(close_up(page).locator(".stage img")).to_have_js_property("naturalWidth", 640)

    monkeypatch.setattr(import_module("fac.pages.report"), "MOST_THUMBNAILS", 10)
    monkeypatch.setattr(import_module("fac.pages.report"), "BYTES_OF_ENLARGEMENTS", 0)
    open_report(page, cli)
    page.get_by_label("Open red").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"no picture of \d more images, to keep it small"))
    expect(page.get_by_role("listbox").locator(".wordy")).to_have_count(0)
    press(page, "Enter")
    expect(close_up(page)).to_contain_text("only a small picture")


def test_names_stay_text_on_the_page(page, imported):
    imported("discover")
    imported.decide(*((category, "name", name) for category, name in enumerate(AWKWARD_NAMES, 7)))
    open_report(page, imported)
    expect(page.locator(".card").first).to_be_visible()
    assert set(AWKWARD_NAMES) <= set(page.locator(".card h2").all_text_contents())
    visit_every_tab(page)
    page.get_by_label(f"Open {AWKWARD_NAMES[3]}").click()
    expect(page.locator("#category-name")).to_have_text(AWKWARD_NAMES[3])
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
    made = cli.json("report")
    assert made["thumbnails"] == shown == 41
    assert any("25 photos are missing" in note for note in made["notes"])
    shutil.rmtree("features/thumbnails")
    open_report(page, cli)
    expect(page.locator("#notes")).to_contain_text("25 photos are missing")
    expect(page.locator(".card").first).to_contain_text("blue/")
    visit_every_tab(page)
    page.locator(".cover").first.click()
    expect(page.locator(".reason")).to_have_text(re.compile("of 9 images, because their photos are missing.*relink"))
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
