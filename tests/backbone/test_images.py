"""Photos as they really come: each embeds as its clean twin does, or is skipped and listed."""

import os
import shutil
import struct
import warnings
import zlib
from pathlib import Path

import numpy as np
import pytest
from conftest import paint, paint_classes
from PIL import Image, ImageOps

import fac
from fac.backbone.images import load_pixels
from fac.compute.vectors import l2_normalise
from fac.core.types import Item
from fac.store.root import Store

FIXTURES = Path(__file__).parents[1] / "fixtures"  # its HEIC files are SCENE, upright and turned
DOWN, ACROSS = np.mgrid[:96, :128]
SCENE = Image.fromarray(np.dstack([2 * ACROSS, DOWN * 255 // 96, 255 * ((ACROSS < 64) & (DOWN < 32))]).astype(np.uint8))
GREY = SCENE.convert("L")
HOLE = (ACROSS > 60) & (DOWN > 50)
ON_WHITE = Image.fromarray(np.where(HOLE[..., None], 255, SCENE).astype(np.uint8))


def turned(orientation):
    """Stored such that this EXIF orientation shows the scene upright."""

    def save(path):
        undoing, exif = SCENE.copy(), Image.Exif()
        undoing.getexif()[274], exif[274] = {6: 8, 8: 6}.get(orientation, orientation), orientation
        ImageOps.exif_transpose(undoing).save(path, exif=exif, **{"quality": 95} if path.suffix != ".tif" else {})

    return save


def with_hole(path):
    Image.fromarray(np.dstack([SCENE, np.uint8(255) * ~HOLE])).save(path, lossless=True)


def palette_with_hole(path):
    image = SCENE.quantize(255)
    image.putpalette([*image.getpalette(), 0, 0, 0])
    image.paste(255, mask=Image.fromarray(HOLE))
    image.save(path, transparency=255)


def deep(dtype, white):
    return lambda path: Image.fromarray((np.asarray(GREY) * (white / 255)).astype(dtype)).save(path)


ODD = {
    **{f"turned-{number}.jpg": (turned(number), SCENE) for number in range(2, 9)},
    **{f"turned{suffix}": (turned(6), SCENE) for suffix in (".png", ".webp", ".tif")},
    "turned.heic": (lambda path: shutil.copy(FIXTURES / "scene-turned.heic", path), SCENE),
    "phone.HEIC": (lambda path: shutil.copy(FIXTURES / "scene.heic", path), SCENE),
    "bad-exif.jpg": (lambda path: SCENE.save(path, quality=95, exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk"), SCENE),
    "cmyk.jpg": (lambda path: SCENE.convert("CMYK").save(path, quality=95), SCENE),
    "cmyk.tiff": (SCENE.convert("CMYK").save, SCENE),
    "progressive.jpeg": (lambda path: SCENE.save(path, quality=95, progressive=True), SCENE),
    "stereo.jpg": (lambda path: SCENE.save(path, "MPO", quality=95, save_all=True, append_images=[ON_WHITE]), SCENE),
    "grey.jpg": (lambda path: GREY.save(path, quality=95), GREY),
    "grey-alpha.png": (GREY.convert("LA").save, GREY),
    "16-bit.png": (deep(np.uint16, 65535), GREY),
    "16-bit.tif": (deep(np.uint16, 65535), GREY),
    "16-bit-big-endian.tif": (deep(">u2", 65535), GREY),
    "16-bit.pgm": (deep(np.uint16, 65535), GREY),
    "32-bit.tif": (deep(np.int32, 65535), GREY),
    "float.tif": (deep(np.float32, 1), GREY),
    "palette.png": (SCENE.quantize().save, SCENE),
    "transparent.png": (with_hole, ON_WHITE),
    "transparent.webp": (with_hole, ON_WHITE),
    "transparent-palette.png": (palette_with_hole, ON_WHITE),
    "transparent.gif": (palette_with_hole, ON_WHITE),
    "animated.gif": (lambda path: SCENE.save(path, save_all=True, append_images=[ON_WHITE]), SCENE),
    "pages.tif": (lambda path: SCENE.save(path, save_all=True, append_images=[ON_WHITE.copy()]), SCENE),
    "plain.bmp": (SCENE.save, SCENE),
    "UPPER.JPG": (lambda path: SCENE.save(path, quality=95), SCENE),
    "really-png.jpg": (lambda path: SCENE.save(path, "PNG"), SCENE),
    "really-heic.jpg": (lambda path: shutil.copy(FIXTURES / "scene.heic", path), SCENE),
    **{
        f"{width}x{height}.png": (Image.new("RGB", (width, height), "teal").save, Image.new("RGB", (50, 50), "teal"))
        for width, height in [(1, 1), (1, 3000), (3000, 2)]
    },
}


def features_by_id(session=0, **where):
    table = Store("features").existing_space(where.get("space")).session(session)
    return dict(zip([item.id for item in table.items()], l2_normalise(table.features(table.items())), strict=True))


@pytest.mark.parametrize("fit", ["crop", "pad"])
@pytest.mark.parametrize("name", ODD)
def test_an_odd_file_has_the_pixels_of_its_twin(tmp_path, name, fit):
    (save, twin), paths = ODD[name], [tmp_path / name, tmp_path / "twin.png"]
    save(paths[0])
    twin.save(paths[1])
    odd, clean = (load_pixels(Item("", str(path)), 32, 0.875, fit=fit).astype(int) for path in paths)
    assert np.abs(odd - clean).mean() < 3


@pytest.mark.parametrize("name", [name for name in ODD if name.startswith("turned")])
def test_a_box_is_in_the_upright_frame(tmp_path, name):
    ODD[name][0](tmp_path / name)
    SCENE.crop((40, 10, 120, 60)).save(tmp_path / "crop.png")
    box, crop = Item("", str(tmp_path / name), box="40,10,80,50"), Item("", str(tmp_path / "crop.png"))
    assert np.abs(load_pixels(box, 32, 1).astype(int) - load_pixels(crop, 32, 1)).mean() < 3


def test_each_embeds_as_its_twin(cli, tiny):
    Path("photos").mkdir()
    for name, (save, twin) in ODD.items():
        save(Path("photos", name))
        twin.save(f"photos/{name} twin.png")
    cli("extract", "photos", "--session", 0, "--unlabelled", "--precision", "float32", *tiny)
    rows = features_by_id()
    apart = min(np.linalg.norm(rows["plain.bmp"] - rows[name]) for name in ("grey.jpg", "transparent.png"))
    assert all(np.linalg.norm(rows[name] - rows[f"{name} twin.png"]) < apart / 4 for name in ODD)


def claiming_to_be(side):
    """A PNG whose header gives that side."""
    SCENE.save("small.png")
    content = bytearray(Path("small.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


def test_what_cannot_be_read_is_listed_and_never_stored(cli, tiny):
    paint_classes("photos", ["red", "green"], each=2)
    reasons = {"empty.jpg": "empty", "text.png": "not an image", "huge.png": "limit", "script.jpg": "not an image"}
    contents = [b"", b"hello", claiming_to_be(50_000), b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n"]
    for name, content in zip(reasons, contents, strict=True):
        Path("photos/red", name).write_bytes(content)
    for suffix in ("jpg", "png", "webp", "tif", "gif", "heic"):
        path = Path(f"photos/red/cut.{suffix}")
        shutil.copy(FIXTURES / "scene.heic", path) if suffix == "heic" else SCENE.save(path)
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
        reasons[path.name] = ""
    os.mkfifo("photos/red/pipe.jpg")
    Path("photos/red/dangling.jpg").symlink_to("nowhere")
    reasons |= {"pipe.jpg": "not a regular file", "dangling.jpg": "No such file"}
    (change,) = cli.json("extract", "photos", "--session", 0, *tiny)["sessions"]
    found = {Path(entry["path"]).name: entry["reason"] for entry in change["skipped"]}
    assert found.keys() == reasons.keys()
    assert all(found[name] and cause in found[name] for name, cause in reasons.items())
    assert len(features_by_id()) == change["images"] == 4


def test_a_hundred_megapixels_are_read_without_a_warning(tmp_path):
    Image.new("L", (11_000, 9000), 90).save(tmp_path / "large.jpg")
    with warnings.catch_warnings(record=True) as said:
        assert (load_pixels(Item("", str(tmp_path / "large.jpg")), 32, 1) == 90).all()
    assert not said


def test_clutter_is_passed_over_and_any_name_is_kept(cli, tiny):
    names = [
        "grey heron/IMG 1.png",
        "grey heron/deep/er/IMG 1.png",
        "鷺/IMG 1.png",
        "بلشون/ü's #1, 50%.png",
        "鷺/a\nb.png",
    ]
    names.append(os.fsdecode(b"caf\xe9/latin-1.png"))
    clutter = [".hidden/a.png", "鷺/.a.png", "鷺/._IMG 1.png", "__MACOSX/鷺/a.png", "鷺/@eaDir/IMG 1.png/THUMB.png"]
    for number, name in enumerate(names + clutter):
        paint(Path("photos", name), "red", number)
    for name in ("Thumbs.db", "鷺/Thumbs.db", "鷺/desktop.ini", "notes.txt", "鷺/IMG 1.xmp"):
        Path("photos", name).write_text("x")
    Path("photos/鷺/up").symlink_to("..")
    Path("photos/self").symlink_to("self")
    assert cli.json("extract", "photos", "--session", 0, *tiny)["sessions"][0]["skipped"] == []
    cli("discover")
    assert {row.id: row.name for row in fac.export().rows} == {
        name: name.partition("/")[0].replace("\udce9", "\\xe9") for name in names
    }
    for words in (
        ["report"],
        ["export", "--out", "out.csv", "--folders", "sorted", "--model", "m.fac"],
        ["review", "questions"],
    ):
        cli(*words)
    assert len(list(Path("sorted").glob("*/*"))) == len(names)


def test_a_subject_at_the_end_of_a_long_frame_is_kept_unless_a_crop_is_asked_for(cli, tiny):
    Path("frames").mkdir()
    for colour in ("red", "blue"):
        frame = Image.new("RGB", (400, 100), "grey")
        frame.paste(colour, (0, 0, 100, 100))
        frame.save(f"frames/{colour}.png")
    words = "extract", "frames", "--session", 0, "--unlabelled", *tiny
    cli(*words, "--fit", "crop")
    np.testing.assert_allclose(*features_by_id().values(), atol=1e-6)
    assert "--fit pad does not match" in cli.refuses(*words, "--fit", "pad")
    cli(*words, "--space", "whole")
    red, blue = features_by_id(space="whole").values()
    assert np.linalg.norm(red - blue) > 0.05
    frame.save("query.bmp")
    assert fac.similar("query.bmp", space="whole", top=1)[0].similarity > 0.9999
