"""A backbone is not scored on what it was adapted on, and a project that has merely changed still is."""

import shutil
from pathlib import Path

import pytest
from conftest import paint, paint_classes
from reuse import built_once

import fac
from fac.store.root import Store

RECORD = Path("features/spaces/default/adapted-on.json")
SWEEP = {"grid": {"method": "ncm", "k": "true"}}


@pytest.fixture
@built_once
def adapted(cli, tiny):
    """On red, green and blue. Yellow is new."""
    cli("extract", paint_classes("known", ["red", "green", "blue"]), "--session", 0, *tiny, "--set", "adapt.epochs=1")
    cli("extract", paint_classes("later", ["yellow"]), "--session", 1, "--truth")
    cli("extract", paint_classes("test", ["red", "green", "blue", "yellow"], seed=1), "--test")


def extract_again(cli):
    cli("extract", "known", "--session", 0, "--replace")
    cli("extract", "later", "--session", 1, "--truth", "--replace")
    cli("discover", "--method", "ncm", "--k", "true")


@pytest.mark.parametrize("change", ["renamed", "other photos", "erased", "of format 2"])
def test_a_class_that_was_adapted_on_is_not_scored_as_new(adapted, change):
    name = "navy" if change == "renamed" else "blue"
    if change == "of format 2":
        RECORD.unlink()
    if change == "erased":
        hashes = RECORD.read_text().count("\n")
        adapted("remove", "known/blue", "--yes")
        assert RECORD.read_text().count("\n") < hashes - 3
    shutil.move("known/blue", f"later/{name}")
    if change in ("other photos", "erased"):
        paint_classes("later", ["blue"], seed=2)
    extract_again(adapted)

    for words in (["evaluate"], ["reproduce", "fac-2", "--only", "ncm"]):
        assert f"1 class that would be scored as new ('{name}')" in adapted.refuses(*words)
    with pytest.raises(fac.FacError, match="fac reembed"):
        fac.sweep(SWEEP)
    if change == "renamed":
        adapted("reembed")
        assert fac.evaluate().old == fac.sweep(SWEEP).rows[0].figures["old"].mean == 100


def test_more_labels_corrections_and_new_names_are_no_fault(adapted):
    paint_classes("known", ["cyan"])
    shutil.move("known/red/0.png", "later/yellow/corrected.png")
    for folder in ("known", "test"):
        Path(folder, "green").rename(f"{folder}/olive")
    paint("later/green/0.png", "black")  # another class takes the name
    adapted("extract", "test", "--test", "--replace")
    extract_again(adapted)
    assert not [note for note in fac.evaluate().notes + fac.sweep(SWEEP).notes if "adapted" in note]

    RECORD.write_text(RECORD.read_text().replace("green", "greed"))
    assert [fault.path for fault in fac.verify().faults] == [str(RECORD)]
    RECORD.unlink()  # as if an earlier release had made these changes
    assert "did not record" in fac.evaluate().notes[0]
    assert "did not record" in fac.sweep(SWEEP).notes[0]


@pytest.mark.parametrize("version", [1, 2])
def test_what_a_released_store_was_adapted_on_is_worked_out(version):
    space = Store(Path(__file__).parents[1] / f"fixtures/format-{version}/store").space("photos")
    recovered = {(label, content) for label, hashes in space.adapted_on().items() for content in hashes}
    assert recovered == {(item.label, item.hash) for item in space.session(0).items()}


def test_test_images_that_were_adapted_on_are_refused_but_for_a_stray_copy(adapted):
    shutil.copy("known/red/0.png", "test/red/copy.png")
    adapted("extract", "test", "--test")
    adapted("discover", "--method", "ncm", "--k", "true")
    assert "1 of the 17 images to be scored, such as red/copy.png" in adapted.refuses("evaluate")
    adapted("extract", paint_classes("more", ["yellow"], each=90, seed=3), "--test")
    assert "1 of the 107 images" in fac.evaluate().notes[0]
