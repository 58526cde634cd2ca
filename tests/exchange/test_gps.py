"""A copy loses its coordinates, in every kind of file, and nothing else."""

import shutil
import struct
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

from fac.exchange.privacy.gate import Gate

PIXELS = np.random.default_rng(0).integers(256, size=(32, 48, 3), dtype=np.uint8)
TAKEN = "2025:04:01 06:00:00"
SECONDS = 4321  # of the latitude, in hundredths
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/" exif:GPSLatitude="51,10.4321N" xmp:Rating="4"
 drone-dji:GpsLongtitude='+5.4321'><exif:GPSLongitude>5,39.4321E</exif:GPSLongitude></rdf:Description>
</rdf:RDF></x:xmpmeta>"""


def located(order="<"):
    exif = Image.Exif()
    exif.endian = order
    exif[ExifTags.Base.Make] = "Trap"
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: TAKEN}
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (51.0, 10.0, Fraction(SECONDS, 100)), 3: "E", 4: (5.0, 39.0, 0.0)}
    return exif


def copied(path, **options):
    copy = path.with_stem("copy")
    Gate(**options).copy(path, copy)
    return copy


def has_coordinates(path):
    traces = [b"4321", *(struct.pack(f"{order}II", SECONDS, 100) for order in "<>")]
    return any(trace in path.read_bytes() for trace in traces)


@pytest.mark.parametrize(
    ("name", "order", "options"),
    [
        ("a.jpg", "<", {"xmp": XMP}),
        ("a.jpg", ">", {}),
        ("a.webp", ">", {"xmp": XMP}),
        ("a.avif", "<", {"xmp": XMP}),
        ("a.png", "<", {}),
        ("a.tif", "<", {}),
        ("a.tif", "<", {"big_tiff": True}),
        ("a.jpg", "<", {"format": "MPO", "save_all": True, "append_images": [Image.fromarray(PIXELS)]}),
    ],
)
def test_a_photo_keeps_its_pixels_and_its_time(tmp_path, name, order, options):
    photo = tmp_path / name
    Image.fromarray(PIXELS).save(photo, exif=located(order).tobytes(), **options)
    before = photo.read_bytes()
    assert has_coordinates(photo)
    copy = copied(photo)
    assert not has_coordinates(copy)
    assert (photo.read_bytes(), copy.stat().st_mtime_ns) == (before, photo.stat().st_mtime_ns)
    with Image.open(photo) as original, Image.open(copy) as image:
        exif = image.getexif()
        assert ExifTags.IFD.GPSInfo not in exif
        assert exif[ExifTags.Base.Make] == "Trap"
        assert exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] == TAKEN
        assert (b'xmp:Rating="4"' in copy.read_bytes()) == ("xmp" in options)
        np.testing.assert_array_equal(image, original)
    assert copied(photo, with_gps=True).read_bytes() == before


def test_a_png_loses_coordinates_that_are_compressed_or_spelt_out(tmp_path):
    texts, exif = PngImagePlugin.PngInfo(), located().tobytes()
    texts.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
    texts.add_text("Raw profile type exif", f"\nexif\n{len(exif)}\n{exif.hex()}\n", zip=True)
    texts.add_text("exif:GPSLatitude", "51/1, 10/1, 4321/100")
    texts.add_text("Title", "A heron", zip=True)
    Image.fromarray(PIXELS).save(tmp_path / "a.png", pnginfo=texts)
    with Image.open(copied(tmp_path / "a.png")) as image:
        assert image.text == {"Title": "A heron"}
        np.testing.assert_array_equal(image, PIXELS)


def record(path, log=b"", **options):
    with av.open(str(path), "w", options=options) as clip:
        clip.metadata.update(location="+51.4321+005.4321/", creation_time="2025-04-01T06:00:00Z")
        video = clip.add_stream("mpeg4", 10)
        video.width, video.height = 48, 32
        if log:
            packet = av.Packet(log)
            packet.stream = clip.add_mux_stream("mov_text")
            packet.stream.time_base = packet.time_base = Fraction(1, 10)
            packet.pts, packet.dts, packet.duration = 0, 0, 1
            clip.mux(packet)
        clip.mux([*video.encode(av.VideoFrame.from_ndarray(PIXELS)), *video.encode()])
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mov", {}), ("a.mov", {"movflags": "use_metadata_tags"}), ("a.mkv", {})],
)
def test_a_clip_keeps_its_frames_and_its_time(tmp_path, name, options):
    path = record(tmp_path / name, **options)
    with av.open(path) as original, av.open(copied(path)) as clip:
        assert "51.432" in str(original.metadata)
        assert "51.432" not in str(clip.metadata)
        assert clip.metadata["creation_time"].startswith("2025-04-01T06:00")
        np.testing.assert_array_equal(*(next(each.decode(video=0)).to_ndarray() for each in (original, clip)))


def test_a_logged_course_and_a_motion_photos_clip_lose_theirs(tmp_path):
    assert not has_coordinates(copied(record(tmp_path / "a.mov", log=b"GPS5 51.4321 5.4321")))
    Image.fromarray(PIXELS).save(photo := tmp_path / "a.jpg")
    photo.write_bytes(photo.read_bytes() + record(tmp_path / "b.mov").read_bytes())
    assert has_coordinates(photo)
    assert not has_coordinates(copied(photo))


@pytest.mark.parametrize("tail", [b"", b"II*\0\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\0\0\0\0\0\x08", b"moov <rdf:RDF"])
def test_a_photo_without_coordinates_is_copied_as_it_is(tmp_path, tail):
    Image.fromarray(PIXELS).save(photo := tmp_path / "a.jpg")
    photo.write_bytes(photo.read_bytes() + tail)
    assert copied(photo).read_bytes() == photo.read_bytes()


def test_a_broken_clip_is_copied_as_it_is(tmp_path):
    (clip := tmp_path / "a.mp4").write_bytes(b"half a moov")
    assert copied(clip).read_bytes() == b"half a moov"


@pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
def test_exiftool_finds_none_of_the_coordinates_that_it_wrote(tmp_path):
    files = [shutil.copy(Path(__file__).parents[1] / "fixtures/scene.heic", tmp_path), record(tmp_path / "b.mp4")]
    for name in ("c.jpg", "d.png", "e.tif", "f.jp2"):
        Image.fromarray(PIXELS).save(tmp_path / name)
        files.append(tmp_path / name)
    tags = ["-EXIF:GPSLatitude=51.5", "-XMP:GPSLongitude=5.5", "-Keys:GPSCoordinates=51.5, 5.5"]
    subprocess.run(
        ["exiftool", "-q", "-overwrite_original", *tags, "-UserData:GPSCoordinates=51.5, 5.5", *files], check=True
    )
    copies = [copied(Path(file)) for file in files]
    asked = [
        "exiftool",
        "-q",
        "-if",
        "defined $GPSLatitude or defined $GPSLongitude or defined $GPSCoordinates",
        "-p",
        "$FileName",
    ]
    found = subprocess.run([*asked, *files, *copies], capture_output=True, text=True).stdout.split()
    assert found == [Path(file).name for file in files]
