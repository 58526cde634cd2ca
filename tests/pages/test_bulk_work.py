"""Selecting and sorting many images on the review page: the grid, the close-up, sub-groups and questions."""

import re
from collections import Counter
from pathlib import Path

from browsing import button, entries, names, press, said
from playwright.sync_api import expect


def selected(page, images):
    expect(page.get_by_role("group", name="Selection")).to_contain_text(f"{images} images selected")


def sorted_as(cli):
    return Counter((row["truth"], row["name"], row["status"] == "reviewed") for row in cli.rows("export"))


def test_tiles_are_selected_by_click_range_drag_and_keys(page, cli, lumped, server):
    page.goto(f"{server.start()}#category=2&order=likeness")
    tiles = page.locator(".sheet .tile")
    expect(tiles.first).to_have_attribute("aria-setsize", "300")
    assert tiles.count() < 100
    tiles.nth(1).click()
    page.get_by_label("Move to").fill("half a na")
    tiles.nth(4).click(modifiers=["Shift"])
    selected(page, 8)
    expect(page.get_by_label("Move to")).to_have_value("half a na")
    press(page, "Shift+ArrowRight")
    selected(page, 10)
    press(page, " ")
    selected(page, 8)
    press(page, "Control+a")
    selected(page, 600)
    press(page, "Escape")

    corner = tiles.first.bounding_box()
    page.mouse.move(corner["x"] + 20, corner["y"] + 20)
    page.mouse.down()
    page.mouse.move(corner["x"] + 2.5 * corner["width"], corner["y"] + 1.5 * corner["height"], steps=4)
    page.mouse.up()
    selected(page, 12)
    press(page, "2")
    said(page, "Moved 12 images to heron")

    press(page, "Home", "ArrowRight", " ", "ArrowRight", "ArrowRight", "r")
    said(page, "Confirmed 6 images as new-2")
    press(page, "j")
    said(page, "Marked 2 images as junk")
    tiles.nth(1).click()
    button(page, "Not junk").click()
    said(page, "Restored 2 images")
    assert sorted_as(cli) == {
        ("2", "heron", True): 12,
        ("2", "new-2", True): 6,
        ("2", "new-2", False): 432,
        ("3", "new-2", False): 150,
    }

    press(page, "End", "Enter", "ArrowDown", "ArrowUp")
    expect(page.get_by_role("group", name="Its burst").get_by_role("button")).to_have_count(2)
    press(page, " ", "ArrowLeft", " ")
    selected(page, 4)
    press(page, "Escape", "n")
    said(page, "Split 4 images off new-2")
    assert sorted_as(cli)["3", "new-3", True] == 4


def test_keys_act_on_the_image_that_is_seen(page, cli, lumped, server):
    page.goto(f"{server.start()}#category=2&bursts=no")
    tiles = page.locator(".sheet .tile")
    expect(tiles.first).to_be_visible()
    ids = [tiles.nth(place).get_attribute("title") for place in range(8)]
    held = []
    page.route("**/change", lambda route: held.append(route), times=1)
    with page.expect_request("**/change"):
        press(page, "ArrowRight", "1", "2", "ArrowRight")  # all before the first is saved
    page.wait_for_timeout(50)
    held.pop().continue_()
    said(page, f"Moved {ids[1]} to heron")
    expect(page.locator(".cursor")).to_have_attribute("title", ids[3])

    press(page, " ", "ArrowRight", "Enter", "ArrowRight", "ArrowRight")
    page.get_by_label("Whole burst").uncheck()
    press(page, "j")
    said(page, f"Marked {ids[6]} as junk")
    shown = page.get_by_role("dialog", name="Close-up").get_by_role("heading").text_content()
    press(page, "Escape")
    expect(page.locator(".cursor")).to_have_attribute("title", shown)
    assert len(entries(cli)) == 3


def test_lookalikes_are_shown_before_they_move_and_are_only_the_like(page, cli, lumped, server):
    page.goto(f"{server.start()}#category=2&order=likeness")
    expect(page.locator(".sheet .tile").first).to_be_visible()
    page.get_by_label("with lookalikes").check()
    press(page, "End", *["Shift+ArrowLeft"] * 4, "m")
    page.keyboard.type("stork\n")
    preview = page.get_by_role("dialog", name=re.compile("This moves"))
    expect(preview).to_contain_text("140 from new-2 to stork")
    assert entries(cli) == []
    preview.get_by_role("button", name=re.compile("Leave")).first.click()
    button(page, "Go ahead").click()
    said(page, "stork")
    assert sorted_as(cli) == {
        ("3", "stork", True): 10,
        ("3", "stork", False): 139,
        ("3", "new-2", False): 1,
        ("2", "new-2", False): 450,
    }

    press(page, "Home", *["Shift+ArrowRight"] * 4, "m")
    page.keyboard.type("ibis\n")
    expect(preview).to_contain_text("from new-2 to ibis")
    button(page, "Only what I chose").click()
    said(page, "Split 10 images off new-2, as ibis")
    assert sorted_as(cli)["2", "new-2", False] == 440


def test_the_lookalikes_of_a_few_photos_are_not_their_whole_category(page, cli, photos, server):
    page.goto(f"{server.start()}#category={photos['yellow']}")
    page.get_by_role("option", name="yellow/0.png").click()
    page.get_by_role("option", name="yellow/1.png").click()
    page.get_by_label("with lookalikes").check()
    page.get_by_label("Move to").fill("wagtail")
    press(page, "Enter")
    # These photos differ by noise alone, so the backbone's rounding decides whether any would follow.
    go_ahead = button(page, "Go ahead")
    expect(go_ahead.or_(page.get_by_text("Split 2 images off")).first).to_be_visible()
    if go_ahead.is_visible():
        go_ahead.click()
    said(page, "Split 2 images off")
    assert sorted_as(cli)["yellow", f"new-{photos['yellow']}", False] >= 3


def test_a_mixed_category_opens_as_its_sub_groups(page, cli, lumped, server):
    page.goto(f"{server.start()}#tab=questions&kind=name")
    button(page, "This is mixed").click()
    for count in range(8, 2, -1):
        expect(page.get_by_role("article", name="Sub-group")).to_have_count(count)
        button(page, "Fewer").click()
    expect(page.get_by_role("article", name="Sub-group")).to_have_count(2)
    page.get_by_label("Name of sub-group 2").fill("stork")
    press(page, "Enter")
    expect(page.get_by_role("article", name="Sub-group")).to_have_count(1)
    assert sorted_as(cli) == {("3", "stork", True): 24, ("3", "stork", False): 126, ("2", "new-2", False): 450}


def test_questions_are_answered_from_the_keyboard(page, cli, photos, server):
    cli.decide((photos["yellow"], "merge", photos["blue"]))  # opposites, which any random backbone tells apart
    page.goto(f"{server.start()}#tab=questions&kind=split")
    expect(page.get_by_role("tabpanel")).to_contain_text(re.compile(r"should put right about \d+ images"))
    expect(page.get_by_role("heading", name="Are these two the same?")).to_be_visible()
    press(page, "n")
    expect(button(page, "Go ahead")).to_be_focused()
    press(page, "Enter")
    said(page, "Split")
    assert names(cli, "blue").isdisjoint(names(cli, "yellow"))

    page.get_by_label("Ask about").select_option("name")
    page.get_by_label("Ask about").blur()
    for left, name in [(3, "first"), (2, "second"), (1, "third")]:
        expect(page.get_by_label("Ask about")).to_contain_text(f"Names ({left})")
        if name == "first":
            press(page, "m")
        expect(page.get_by_label("Your answer")).to_be_focused()
        page.keyboard.type(f"{name}\n")
        said(page, f"to {name}")
    assert {row["name"] for row in cli.rows("export")} == {"first", "second", "third"}


def test_the_close_up_is_the_photo_itself_or_says_why_not(page, cli, photos, server):
    page.goto(f"{server.start()}#photo=0")
    stage = page.locator(".stage img")
    expect(stage).to_have_js_property("naturalWidth", 48)
    width = stage.bounding_box()["width"]
    press(page, "+")
    expect(stage.last).to_have_attribute("src", re.compile("^whole/"))
    assert stage.last.bounding_box()["width"] == 2 * width
    Path("spring").rename("archive")
    page.goto(f"{server.address}#photo=40")
    expect(page.get_by_role("dialog")).to_contain_text("The photo is missing")
