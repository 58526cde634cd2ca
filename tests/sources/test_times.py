"""Times as cameras, spreadsheets and people write them."""

import struct
from datetime import datetime

import pytest
from PIL import ExifTags, Image

import fac
from fac.core.times import AmbiguousTime, NoTime, as_instants, elapsed, read_time
from fac.core.types import Item
from fac.extraction.input_warnings import warn_of_times
from fac.sources.bursts import group_bursts
from fac.sources.capture_time import read_capture_time
from fac.sources.manifest import list_manifest_items

TWO_PM = [
    "2025-04-02T14:00:00.250",
    "2025:04:02 14:00:00",
    "2025-04-02 02:00:00 PM",
    "2025-04-02 2:00 p. m.",
    "2025/4/2 14:00",
    "2025. 04. 02. 14:00",
    "2025.04.02 14.00.00",
    "20250402_140000",
    "2 Apr 2025 14:00",
    "02-Apr-2025 14:00",
    "April 2, 2025, 2:00 PM",
    "Wed Apr  2 14:00:00 2025",
]


@pytest.mark.parametrize(
    ("text", "time"),
    [
        *((text, "2025-04-02T14:00:00") for text in TWO_PM),
        ("2025-04-02 12:05 AM", "2025-04-02T00:05:00"),
        ("2025-04-02", "2025-04-02T00:00:00"),
        ("2025-04-02 14:00:00 UTC", "2025-04-02T14:00:00+00:00"),
        ("2025-04-02 14:00 UTC+2", "2025-04-02T14:00:00+02:00"),
        ("2025-04-02 14:00:00 -0330", "2025-04-02T14:00:00-03:30"),
        ("2025-04-02 14:00:00+02", "2025-04-02T14:00:00+02:00"),
    ],
)
def test_a_time_that_has_one_meaning_is_read(text, time):
    assert read_time(text).isoformat() == time


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        ("02/04/2025 14:00", AmbiguousTime, "day or the month first"),
        ("4/2/25 14:00", AmbiguousTime, "two digits"),
        ("02-Apr-25 14:00", AmbiguousTime, "two digits"),
        ("2025-04-02 14:00 IST", AmbiguousTime, "names its zone IST"),
        ("45749.5833", AmbiguousTime, "count of days"),
        ("14:00", NoTime, "has no date"),
        ("April 2025", NoTime, "has no day"),
        ("1712031012345", NoTime, "is a number"),
        ("2025-02-30 14:00", NoTime, "of the calendar"),
        ("2025-13-02 14:00", NoTime, "of the calendar"),
        ("0000:00:00 00:00:00", NoTime, "of the calendar"),
        ("2025-04-02 14:00+25:00", NoTime, "of the calendar"),
    ],
)
def test_any_other_is_refused_with_the_cause(text, kind, cause):
    with pytest.raises(NoTime, match=cause) as raised:
        read_time(text)
    assert raised.type is kind


def test_a_column_settles_whether_the_day_comes_first(tmp_path):
    def times(header, *cells):
        (tmp_path / "list.csv").write_text("\n".join([header, *(f"{n}.jpg,{cell}" for n, cell in enumerate(cells))]))
        return [str(item.time) for item in list_manifest_items(tmp_path / "list.csv", None, None)[0]]

    right = ["2025-04-02 14:00:00", "2025-04-13 09:00:00"]
    assert times("path,time", "02.04.2025 14:00", "13.04.2025 09:00") == right
    assert times("path,time", "4/2/2025 2:00 PM", "4/13/2025 9:00 AM") == right
    assert times("path,Date,Time", "02/04/2025,14:00", "13/04/2025,9:00") == right
    assert times("path,date,time", "2025-04-02T00:00:00,14:00:00", "2025-04-13,09:00") == right
    for cells in [("02/04/2025 14:00", "03/04/2025 09:00"), ("13/04/2025 14:00", "04/13/2025 09:00")]:
        with pytest.raises(fac.FacError, match=r"line 2 has the time .* the day or the month first"):
            times("path,time", *cells)


def at(time, taken="", name="a", site="weir"):
    return Item(name, name, taken=taken, columns={"site": site, "time": time})


def test_a_date_alone_takes_the_hour_from_the_file_and_makes_no_burst():
    assert str(at("2025-04-02", "2025-04-02T14:00:00").time) == "2025-04-02 14:00:00"
    assert str(at("2025-04-02", "2001-01-01T14:00:00").time) == "2025-04-02 00:00:00"
    assert [item.group for item in group_bursts([at("2025-04-02"), at("2025-04-02")], fixed_camera=False)] == ["", ""]


def test_two_cameras_of_one_site_have_bursts_of_their_own():
    frames = [
        Item(name, name, columns={"site": "weir", "deployment": name[0], "time": TWO_PM[0]})
        for name in ("a1", "a2", "b1")
    ]
    assert [item.group for item in group_bursts(frames, fixed_camera=False)] == ["a1", "a1", ""]


def test_times_with_offsets_are_instants_and_others_are_the_clock():
    texts = ["2025-10-26T02:59:58+02:00", "2025-10-26T02:00:01+01:00", "2025-10-26T02:59:59+01:00"]
    frames = [at(text, name=str(number)) for number, text in enumerate(texts)]
    assert [item.group for item in group_bursts(frames, fixed_camera=False)] == ["0", "0", ""]
    summer, winter, _ = map(datetime.fromisoformat, texts)
    assert elapsed(summer, winter).total_seconds() == 3
    assert elapsed(summer, datetime(2025, 10, 26, 3)).total_seconds() == 2
    assert as_instants([summer, datetime(2025, 10, 26, 3)])[1].isoformat() == "2025-10-26T03:00:00+02:00"


HYPERFIRE = (0xF101, 3, 3, 0, 0x2011, 0x0110, ord("M"), 1, 1, 0, 1)


@pytest.mark.parametrize(
    "tags",
    [
        {"MakerNote": struct.pack("<17H", *HYPERFIRE, 30, 15, 8, 4, 2, 2025)},
        {"MakerNote": struct.pack("<11H", *HYPERFIRE) + struct.pack(">6H", 30, 15, 8, 4, 2, 2025)},
        {"MakerNote": b"RECONYXUF".ljust(0x3B, b"\0") + struct.pack("<5BH", 30, 15, 8, 2, 4, 2025)},
        {"DateTimeOriginal": "0000:00:00 00:00:00", "DateTimeDigitized": "2025:04:02 08:15:30"},
        {"DateTimeOriginal": "2025:04:02 08:15:30", "OffsetTimeOriginal": "   :  "},
    ],
)
def test_a_cameras_time_is_found_wherever_it_keeps_it(tmp_path, tags):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    Image.new("RGB", (8, 8)).save(tmp_path / "photo.jpg", exif=exif)
    assert read_capture_time(str(tmp_path / "photo.jpg")) == "2025-04-02T08:15:30"


@pytest.mark.parametrize("wrong", ["2020-01-01 00:03", "2150-04-02 14:00"])
def test_a_clock_that_was_never_set_is_named(wrong):
    (note,) = warn_of_times([at(wrong, site="ford"), at("2025-04-02 14:00", name="b")])
    assert "ford" in note
    assert "weir" not in note


def test_a_surveys_photos_without_a_time_are_counted_and_named():
    (note,) = warn_of_times([at("2025-04-02 14:00"), at("", name="b", site="ford"), at("NA", name="c", site="ford")])
    assert "2 at ford" in note
    assert warn_of_times([at("", site=""), at("", name="b", site="")]) == []
