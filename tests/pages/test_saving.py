"""The review page says truly what has been saved, saves each decision once, and asks before a surprise."""

import re

from browsing import button, entries, names, press, said, visit_every_tab
from conftest import paint_classes
from playwright.sync_api import expect

from fac.store.root import Store


def test_a_name_given_on_the_page_is_recognised_in_the_next_session(page, cli, photos, server):
    page.goto(server.start())
    expect(page.get_by_role("heading", level=1)).to_contain_text("3 new categories")
    page.get_by_label(f"Name of category {photos['blue']}").fill("Blue jay")
    press(page, "Enter")
    said(page, "to Blue jay")

    page.get_by_label(f"Open new-{photos['cyan']}").click()
    page.get_by_label("Name", exact=True).fill("Blue jay")
    button(page, "Name").click()
    expect(page.get_by_role("heading", name="Blue jay")).to_be_visible()
    press(page, "Escape")
    expect(page.get_by_role("article")).to_have_count(4)
    assert names(cli, "cyan") == {"Blue jay"}

    button(page, "Undo").click()
    expect(page.get_by_role("article")).to_have_count(5)
    assert names(cli, "cyan") == {f"new-{photos['cyan']}"}

    cli("extract", paint_classes("summer", ["blue", "cyan"], each=8, seed=2), "--session", 2, "--truth")
    cli("discover", "--may-return", "--k", "3,0")
    assert names(cli, "blue") == {"Blue jay"} != names(cli, "cyan")
    page.reload()
    expect(page.locator("header")).to_contain_text(
        re.compile(r"Session 2 brought nothing new.*Blue jay \(8\)", re.DOTALL)
    )
    visit_every_tab(page)


def test_a_name_that_cannot_be_saved_is_marked_and_enter_tries_again(page, cli, lumped, server):
    page.goto(first_address := server.start())
    field, mark = page.get_by_label("Name of category 2"), page.get_by_role("alert")
    with Store("features").writing():
        field.fill("stork")
        press(page, "Enter")
        expect(mark).to_contain_text("Not saved")
        said(page, "Another fac command is writing")
    press(page, "Enter")
    said(page, "Renamed new-2 to stork")
    expect(mark).to_have_count(0)

    server.stop()
    field.fill("crane")
    press(page, "Enter")
    expect(mark).to_contain_text("Perhaps not saved")
    said(page, "start it again")
    assert server.start() == first_address
    press(page, "Enter")
    said(page, "Renamed stork to crane")

    field.fill("half a na")
    press(page, "Escape")
    expect(field).to_have_value("crane")
    field.fill("ibis")
    press(page, "Tab")
    said(page, "Renamed crane to ibis")

    field.fill("tern")
    press(page, "Enter")
    said(page, "to tern")
    expect(field).not_to_be_focused()  # or the key for undo would be typed into the name
    press(page, "u")
    expect(field).to_have_value("ibis")
    assert entries(cli) == [*["holds"] * 3, "undone"]


def test_a_decision_that_was_saved_without_an_answer_is_the_one_that_is_undone(page, cli, lumped, server):
    page.goto(server.start())
    page.get_by_label("Name of category 1").fill("grey heron")
    press(page, "Enter")
    said(page, "to grey heron")
    server.stop()
    server.start(dies_on_saving=True)
    field = page.get_by_label("Name of category 2")
    field.fill("stork")
    press(page, "Enter")
    said(page, "not known yet whether that was saved")
    assert server.wait() == 1
    server.start()
    field.blur()
    press(page, "u")
    said(page, "Undone: Renamed new-2 to stork")
    expect(field).to_have_value("")
    assert entries(cli) == ["holds", "undone"]

    # The answer to an undoing is lost, and the page is reloaded. That one must not be undone twice, nor another.
    press(page, "Shift+U")
    said(page, "Redone")
    server.stop()
    server.start(dies_on_saving=True)
    press(page, "u")
    said(page, "not known yet")
    assert server.wait() == 1
    server.start()
    page.reload()
    expect(button(page, "Redo")).to_have_attribute("title", "Renamed new-2 to stork")
    assert entries(cli) == ["holds", "undone"]


def test_a_double_click_is_one_decision(page, cli, lumped, server):
    page.goto(f"{server.start()}#category=2")
    for delay in (0, 200):  # the second click comes before the first is saved, or after
        button(page, "Mark as junk").dblclick(delay=delay)
        said(page, "Marked new-2 as junk")
        button(page, "Not junk").dblclick(delay=delay)
        said(page, "Restored new-2")
    button(page, "Split in two").dblclick(delay=200)
    button(page, "Go ahead").dblclick(delay=200)
    said(page, "Split 150 images")
    button(page, "Undo").dblclick(delay=200)
    said(page, "Undone: Split")
    assert entries(cli) == [*["holds"] * 4, "undone"]
    press(page, "Shift+U")
    said(page, "Redone: Split")

    button(page, "Close").click()
    page.get_by_role("tab", name="Decisions").click()
    page.get_by_label("Undo entry 4").click()
    said(page, "Undone: Restored")
    assert entries(cli) == ["holds", "holds", "holds", "undone", "holds"]
    page.get_by_label("Redo entry 4").click()
    said(page, "Redone: Restored")


def test_each_tab_undoes_its_own_and_a_stale_one_changes_nothing(new_page, cli, lumped, server):
    first, second = new_page(), new_page()
    server.start()
    for page, category, name in [(first, 2, "stork"), (second, 1, "grey heron")]:
        page.goto(server.address)
        page.get_by_label(f"Name of category {category}").fill(name)
        press(page, "Enter")
        said(page, f"to {name}")
    button(first, "Undo that").click()
    said(first, "Undone: Renamed new-2")
    expect(button(first, "Undo")).to_be_disabled()
    assert entries(cli) == ["undone", "holds"]
    second.reload()
    expect(button(second, "Undo")).to_have_attribute("title", "Renamed heron to grey heron")

    first.get_by_label("Open new-2").click()
    expect(first.locator(".sheet .tile").first).to_be_visible()
    cli.decide((2, "merge", "egret"))
    button(first, "Mark as junk").click()
    said(first, "nothing was done")
    expect(first.get_by_role("dialog", name="egret")).to_be_visible()
    assert len(entries(cli)) == 3


def test_a_lost_class_and_a_near_name_are_asked_about_first(page, cli, lumped, server):
    cli.decide((2, "junk"))
    page.goto(f"{server.start()}#category=0")
    page.get_by_label("Merge into new-2").click()
    expect(page.get_by_role("dialog", name="Are you sure?")).to_contain_text("egret, with its 20 images, would be junk")
    press(page, "Enter")  # which cancels
    page.locator(".sheet .tile").first.click()
    page.get_by_label("Move to").fill("new-2")
    press(page, "Enter")
    expect(page.get_by_role("dialog", name="Are you sure?")).to_contain_text("new-2 is marked as junk")
    press(page, "Escape")
    button(page, "Close").click()
    assert len(entries(cli)) == 1

    field = page.get_by_label("Name of category 2")
    for choice, outcome in [("Yes, egret", "Merged new-2 into egret"), ("No, egert", "Renamed new-2 to egert")]:
        field.fill("egert")
        press(page, "Enter")
        button(page, choice).click()
        said(page, outcome)
        button(page, "Undo that").click()
        said(page, "Undone")
