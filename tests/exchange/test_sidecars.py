"""XMP sidecars: where they go, which keywords they get, and that nothing in an earlier one is lost."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import AWKWARD_NAMES, paint, paint_classes, snapshot

import fac
from fac.core.types import Item
from fac.exchange.formats.xmp import set_keywords, write_sidecars
from fac.exchange.table import Result

EARLIER = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
 <!-- a remark -->
 <rdf:Description rdf:about="" xmlns:xap="http://ns.adobe.com/xap/1.0/" xap:Rating="4" xap:Label="a&#10;b"/>
 <rdf:Description rdf:about="" xmlns:d="http://purl.org/dc/elements/1.1/">
  <d:subject><rdf:Bag><rdf:li>été</rdf:li><rdf:li>heron</rdf:li></rdf:Bag></d:subject>
 </rdf:Description>
</rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>""".encode()


def entries(sidecar, field="subject"):
    content = sidecar if isinstance(sidecar, bytes) else Path(sidecar).read_bytes()
    return [entry.text for entry in ElementTree.fromstring(content).findall(f".//{{*}}{field}/*/*")]


def test_only_the_keywords_that_fac_added_are_ever_taken_away():
    first = set_keywords(EARLIER, {"heron": "Species", "fox": "Species"})
    assert entries(first) == ["été", "heron", "fox"]
    assert set_keywords(first, {"heron": "Species", "fox": "Species"}) == first
    second = set_keywords(first, {"egret": "Species"})
    assert entries(second) == ["été", "heron", "egret"]
    assert entries(second, "TagsList") + entries(second, "hierarchicalSubject") == ["Species/egret", "Species|egret"]
    kept = [b'xap:Rating="4"', b'xap:Label="a&#10;b"', b"<!-- a remark -->", b"<?xpacket begin", b"<?xpacket end"]
    assert all(part in second for part in kept)
    assert set_keywords(EARLIER, {}) == EARLIER


@pytest.mark.parametrize("form", [' d:subject="own">', "><d:subject>own</d:subject>"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_single_keyword_without_a_list_is_kept(form, encoding):
    spaces = 'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:d="http://purl.org/dc/elements/1.1/"'
    sidecar = f"<r:RDF {spaces}><r:Description{form}</r:Description></r:RDF>".encode(encoding)
    assert entries(set_keywords(sidecar, {"fox": "Species"})) == ["own", "fox"]


def test_a_name_stays_text_and_one_level():
    for name in AWKWARD_NAMES:
        assert entries(set_keywords(b"", {name: "Species"})) == [name]
    sidecar = set_keywords(b"", {"a/b|c\x07": "Species"})
    assert entries(sidecar, "TagsList") == ["Species/a\N{DIVISION SLASH}b|c\ufffd"]
    assert entries(sidecar, "hierarchicalSubject") == ["Species|a/b\N{DIVIDES}c\ufffd"]


@pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
def test_exiftool_reads_new_and_merged_sidecars(tmp_path):
    for name, earlier in [("a.xmp", b""), ("b.xmp", EARLIER)]:
        (tmp_path / name).write_bytes(set_keywords(earlier, {"鷺 & <co>": "Species"}))
    asked = ["exiftool", "-j", "-XMP:all", "-validate", "-warning", "a.xmp", "b.xmp"]
    new, merged = json.loads(subprocess.run(asked, cwd=tmp_path, capture_output=True, check=True).stdout)
    assert (new["Subject"], new["Validate"]) == ("鷺 & <co>", "OK")
    assert (merged["Subject"], merged["Rating"]) == (["été", "heron", "鷺 & <co>"], 4)
    for tags in (new, merged):
        assert (tags["TagsList"], tags["HierarchicalSubject"]) == ("Species/鷺 & <co>", "Species|鷺 & <co>")


def test_a_photo_has_one_sidecar_for_all_its_boxes_and_doubt_is_told_apart(tmp_path):
    verdicts = [("fox", "doubtful"), ("fox", "confident"), ("hare", "doubtful"), ("new-3", "confident"), ("x", "junk")]
    photo = str(tmp_path / "card/a#1.jpg")
    items = [Item(f"a#1.jpg#{box},0,9,9", photo, box=f"{box},0,9,9") for box in range(5)]
    results = [Result(item, name, status=status) for item, (name, status) in zip(items, verdicts, strict=True)]
    write_sidecars(tmp_path / "out", results, [])
    assert entries(tmp_path / "out/a#1.jpg.xmp", "TagsList") == ["Species/fox", "Species (doubtful)/hare"]


def sidecars(folder):
    return {path.relative_to(folder).as_posix(): entries(path) for path in Path(folder).rglob("*.xmp")}


def test_sidecars_follow_the_review_and_never_spoil_an_earlier_one(cli, tiny):
    cli("extract", paint_classes("known", ["red", "green"]), "--session", 0, "--no-adapt", *tiny)
    cli("discover")
    Path("known/red/0.xmp").write_bytes(EARLIER)
    photos = snapshot(Path("known"))
    cli("export", "--format", "xmp", "--out", "side")
    expected = {f"{name}/{number}.png.xmp": [name] for name in ("red", "green") for number in range(4)}
    assert sidecars("side") == expected | {"red/0.png.xmp": ["été", "heron", "red"]}
    assert snapshot(Path("known")) == photos

    Path("known/red/0.xmp").unlink()
    fac.export(format="xmp", out="known")
    assert sidecars("known") == expected
    cli.decide(("red", "name", "fox"), ("green", "junk"))
    paint("known/red/3.png", "blue")
    summary = cli.json("export", "--format", "xmp", "--out", "known")
    assert (summary["names"], Path(summary["skipped"][0]["path"]).name) == ({"fox": 3}, "3.png")
    found = sidecars("known")
    assert [found[f"{name}.png.xmp"] for name in ("red/0", "red/3", "green/0")] == [["fox"], ["red"], []]

    for content, cause in [("<a", "not XML"), ("<a/>", "not XMP"), ("<!DOCTYPE a><a/>", "DOCTYPE")]:
        Path("side/red/2.png.xmp").write_text(content)
        assert cause in cli.refuses("export", "--format", "xmp", "--out", "side")
    assert "give --out a folder" in cli.refuses("export", "--format", "xmp", "--out", "known/red/0.png")
    assert "files of the store" in cli.refuses("export", "--format", "xmp", "--out", "features/reviews")

    # A second card has the same file names.
    cli("extract", paint_classes("later", ["red"], seed=1), "--session", 1)
    cli("discover")
    cli("export", "--format", "xmp", "--out", "both")
    cli("predict", "later", "--format", "xmp", "--out", "later")
    assert sidecars("both/later") == sidecars("later") == {f"red/{number}.png.xmp": ["fox"] for number in range(4)}


def test_photos_that_a_manifest_lists_from_elsewhere_get_sidecars_within_the_folder(tmp_path):
    photos = [str(tmp_path / card / "1.jpg") for card in ("a", "b")]
    write_sidecars(tmp_path / "out", [Result(Item(photo, photo), "fox", status="confident") for photo in photos], [])
    assert sidecars(tmp_path / "out") == {"a/1.jpg.xmp": ["fox"], "b/1.jpg.xmp": ["fox"]}
