"""Following photos to another place, and a project to another backbone."""

import shutil
from pathlib import Path

import pytest
from conftest import paint, paint_classes

import fac


@pytest.fixture
def project(cli, tiny):
    cli("add", paint_classes("disk/known", ["red", "green"]), "--set", "adapt.epochs=1", *tiny)
    cli("add", paint_classes("disk/wrong", ["black"]))
    cli("add", paint_classes("disk/spring", ["red", "blue"], each=6, seed=1))
    cli("remove", "--session", 1)
    blue = fac.export().rows[0].category
    cli.decide((blue, "name", "jay"), ("red", "name", "robin"), ("", "junk", "", 2, "red/0.png"))
    return cli


def verdicts():
    return [(row.id, row.category, row.name, row.status == "junk") for row in fac.export("all").rows]


def test_relink_follows_the_same_photos_and_no_others(project):
    before = verdicts()
    shutil.move("disk", "new disk")
    paint("new disk/spring/blue/0.png", "cyan")
    assert "none of the photos" in project.refuses("relink", "disk/known", "new disk/spring/blue")
    assert "no photo under" in project.refuses("relink", "dis", "features")
    result = fac.relink("disk", "new disk")
    assert (result.photos, [Path(entry.path).name for entry in result.left]) == (19, ["0.png"])
    assert [row.id for row in fac.export("all").rows if not Path(row.path).exists()] == ["blue/0.png"]

    paint("new disk/spring/blue/0.png", "blue", 100)
    assert "Followed 1 photo" in project("relink", "disk/", "new disk")
    assert "Followed 0 photos" in project("relink", "disk", "new disk")
    assert verdicts() == before
    assert "Nothing needed computing" in project("discover")
    assert "already" in project("add", "new disk/spring")


def test_reembed_moves_the_whole_project_and_the_next_batch_follows(project):
    before = verdicts()
    assert "has these features already" in project("reembed")
    assert "in the space test_vit-48: test_vit" in project("reembed", "--image-size", 48)
    assert verdicts() == before
    assert "has these features already" in project("reembed", "--image-size", 48)

    project("extract", paint_classes("summer", ["blue"], seed=2), "--session", 3)
    found = fac.discover()
    assert (found.space, [each.session for each in found.sessions if each.computed]) == ("test_vit-48", [3])
    assert {row.name for row in fac.export().rows} == {row.name for row in fac.predict("summer").rows} == {"jay"}
    assert "space in use" in project.refuses("clean", "--space", "test_vit-48")
    project("clean", "--space", "default")
    assert (len(fac.status().spaces), len(fac.status().runs), fac.verify().faults) == (1, 1, [])


def test_reembed_can_change_to_fixed_cameras_and_back(project):
    before = [(image, name) for image, _, name, _ in verdicts() if name == "jay"]
    for flag, words in [("--fixed-camera", "for fixed cameras"), ("--no-fixed-camera", "adapted on 2 classes")]:
        assert words in project("reembed", flag)
        assert set(before) <= {(image, name) for image, _, name, _ in verdicts()}


def test_reembed_needs_every_photo_and_a_backbone_that_loads(project):
    assert "no_such" in project.refuses("reembed", "--backbone", "no_such")
    Path("disk/spring/blue/1.png").unlink()
    assert "fac relink" in project.refuses("reembed", "--image-size", 48)
