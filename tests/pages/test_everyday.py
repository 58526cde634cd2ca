"""Everyday jobs from start to end. Each test does several on one store, since a store and a page take long to make."""

import re
from collections import Counter
from importlib import import_module
from pathlib import Path

from browsing import button, entries, open_report, press, said
from playwright.sync_api import expect
from scenes import card


def close_up(page):
    return page.get_by_role("dialog", name="Close-up")


def enlarged(page, image):
    expect(close_up(page).get_by_role("heading")).to_have_text(image)


def titles(page):
    tiles = page.locator(".layer:not([inert]) .sheet .tile")
    expect(tiles.first).to_be_visible()
    return tiles.evaluate_all("tiles => tiles.map((tile) => tile.title)")


def most_like(cli, image, count):
    return [found["id"] for found in cli.json("similar", image, "--top", count)]


def test_a_photo_is_found_in_a_report_and_the_keys_work_all_the_way(new_page, survey, monkeypatch):
    monkeypatch.setattr(import_module("fac.pages.image_map"), "MOST_POINTS", 9)
    page = new_page(viewport={"width": 375, "height": 500})
    open_report(page, survey, view="tab=species")
    by_hour = page.get_by_role("group", name="By hour of the day")
    by_hour.scroll_into_view_if_needed()
    by_hour.evaluate("table => table.scrollLeft = table.scrollWidth")
    expect(page.get_by_role("tab", name="Species")).to_be_in_viewport(ratio=1)
    expect(button(by_hour, "new-2")).to_be_in_viewport(ratio=1)
    recorded = Counter(record["name"] for record in survey.json("records")["records"])
    assert by_hour.locator("tbody strong").all_text_contents() == [str(count) for _, count in recorded.most_common()]

    button(by_hour, "new-2").click()
    first, second, third, *others = titles(page)
    assert sorted([first, second, third, *others]) == [f"weir/0{number}.jpg" for number in range(8)]
    page.get_by_role("dialog").evaluate("layer => layer.scrollTop = layer.scrollHeight")
    expect(page.locator("#category-name")).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 1280, "height": 900})
    press(page, "Enter")
    page.reload()
    enlarged(page, first)
    press(page, "ArrowRight")
    enlarged(page, second)
    press(page, "Escape")
    expect(page.get_by_role("listbox")).to_be_focused()
    press(page, "ArrowRight")
    expect(page.locator(".cursor")).to_have_attribute("title", third)
    press(page, "l")
    assert titles(page)[:6] == [third, *most_like(survey, third, 5)]
    press(page, "Escape", "Escape")
    expect(page.get_by_role("tabpanel")).to_be_focused()

    press(page, "1")
    page.reload()
    press(page, "ArrowRight")
    expect(page.locator(".cover").first).to_be_focused()
    for path in (str(Path("later/weir/01.jpg").resolve()), "later/weir/01.jpg", r'"D:\card\weir\01.JPG"'):
        page.get_by_role("searchbox").fill(path)
        expect(page.locator(".found .tile")).to_have_attribute("title", "weir/01.jpg")
    page.get_by_label("Enlarge weir/01.jpg").click()
    expect(close_up(page)).to_contain_text("weir · 2025-04-10 18:00:00")
    page.reload()
    press(page, "Escape")
    expect(page.get_by_label("Enlarge weir/01.jpg")).to_be_focused()

    page.goto(f"{page.url.partition('#')[0]}#tab=map&map=60,0,0")
    for number in range(8):  # of which the map has three
        page.get_by_role("searchbox").fill(f"later/weir/0{number}.jpg")
        expect(page.locator(".tip")).to_contain_text(f"weir/0{number}.jpg")
        expect(page.locator(".ring")).to_be_in_viewport(ratio=1)


def test_an_animal_is_got_back_from_the_empty_frames(page, cli, tiny, server):
    card("april/weir", 0, ["red red red", "green green green", "empty empty empty"] * 2, labelled=True)
    card("may/weir", 0, ["red red empty", "empty empty empty", "green green green"], day=9)
    cli("add", "april", "--layout", "site/label", "--fixed-camera", "--no-adapt", *tiny)
    cli("add", "may", "--layout", "site")
    rows = cli.rows("export")
    frames = [row for row in rows if row["name"] == "empty"]
    boxed = next(row["id"] for row in rows if row["name"] == "red")
    open_report(page, cli, view=f"search={boxed}")
    address = server.start()
    for place in (page.url, f"{address}#search={boxed}"):
        page.goto(place)
        page.get_by_label(f"Enlarge {boxed}").click()
        expect(page.locator(".stage img")).to_have_js_property("complete", True)
        assert page.locator(".stage img").evaluate("image => image.naturalWidth / image.naturalHeight") < 1.1
        press(page, "f")
        expect(page.locator(".stage img")).to_have_js_property("naturalWidth", 320)

    page.goto(address)
    button(page, "Look for missed animals").click()
    animal, *others = titles(page)
    confidence = {row["id"]: float(row["confidence"]) for row in frames}
    in_order = [confidence[image] for image in [animal, *others] if image in confidence]
    assert in_order == sorted(confidence.values())
    picture = page.locator(".sheet img").first
    expect(picture).to_have_attribute("src", re.compile("^medium/"))
    expect(picture).to_have_css("object-fit", "contain")
    assert picture.bounding_box()["width"] > 350
    picture.click()
    page.get_by_role("group", name="Selection").get_by_title("green").click()
    said(page, f"Moved {animal} to green")

    press(page, "Home", "Enter")
    expect(close_up(page)).to_contain_text(re.compile(r"weir · 2025-04-10 0\d:00:0\d"))
    button(close_up(page), "More like this").click()
    alike = titles(page)
    assert alike[:6] == [others[0], *most_like(cli, others[0], 5)]
    press(page, "ArrowRight", "ArrowRight", "j")
    said(page, f"Marked {alike[1]} as junk")

    assert entries(cli) == ["holds"] * 2


def test_a_name_is_saved_on_leaving_and_can_be_cleared(page, cli, lumped, server):
    page.goto(server.start())
    page.get_by_label("Open new-2").click()
    name = page.get_by_label("Name", exact=True)
    name.fill("otter")
    page.get_by_role("button", name="Next").click()
    said(page, "Renamed new-2 to otter")
    page.go_back()
    expect(name).to_have_value("otter")
    name.fill("")
    press(page, "Enter")
    said(page, "Cleared the name otter")
    expect(page.locator("#category-name")).to_have_text("new-2")
    name.fill("mink")
    page.go_back()
    said(page, "Renamed new-2 to mink")
    assert entries(cli) == ["holds"] * 3


def test_only_what_is_seen_moves_and_a_number_is_asked_about(page, cli, lumped, server):
    page.goto(f"{server.start()}#category=2&bursts=no")
    first, second, *_ = titles(page)
    selection = page.get_by_role("group", name="Selection")
    press(page, "ArrowRight", " ", "ArrowRight", " ")
    cli.decide(("", "move", "egret", 1, first))
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(selection).to_contain_text("1 image selected")
    press(page, "m", "1", "Enter")
    expect(page.get_by_role("dialog", name="Did you mean category 1, heron?")).to_be_visible()
    press(page, "Enter")
    said(page, f"Moved {second} to heron")

    press(page, "Control+a", "g")
    page.locator(".parts .tile").first.click()
    expect(selection).to_contain_text("at the cursor")
    press(page, "m", "9", "Enter")
    expect(page.get_by_role("dialog", name="There is no category 9")).to_be_visible()
    button(page, "Use 9 as a name").click()
    said(page, "as 9")
    assert Counter(row["name"] for row in cli.rows("export"))["new-2"] >= 596


def test_every_key_counts_however_slow_the_saving_is(page, imported, server):
    imported("discover")
    page.goto(f"{server.start()}#tab=questions&kind=name")
    expect(page.get_by_role("heading", name="What is this?")).to_be_visible()
    held = []
    page.route("**/change", lambda route: held.append(route), times=1)
    with page.expect_request("**/change"):
        page.keyboard.type("jjumstork\nibiz")
        press(page, "Backspace", "s", "Enter")
    expect(page.locator("footer")).to_contain_text("16 keys to follow")
    held.pop().continue_()
    said(page, "to ibis")
    assert entries(imported) == ["holds", "undone", "holds", "holds"]
    assert {"stork", "ibis"} < {row["name"] for row in imported.rows("export", "--all")}
