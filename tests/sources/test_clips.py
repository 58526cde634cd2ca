"""A frame's number counts decoded frames, in any container."""

from contextlib import contextmanager
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from fac.backbone.images import open_image, why_unreadable
from fac.core import clips
from fac.core.types import Item
from fac.sources.capture_time import read_capture_time
from fac.sources.dataset import read_class_folders
from fac.sources.listing import list_all_photos

STEADY = [40 * number for number in range(40)]
HALTING = [*STEADY[:10], *(400 + 200 * number for number in range(30))]  # milliseconds


def film(path, codec="libx264", times=STEADY, tags=None, form=None):
    """Each frame's brightness is six times its number. Every tenth is a keyframe."""
    options = {"movflags": "use_metadata_tags"} if tags else {}
    with av.open(str(path), "w", format=form, options=options) as file:
        file.metadata.update(tags or {})
        stream = file.add_stream(codec, rate=25, options={"g": "10", "sc_threshold": "1000000000", "qmax": "2"})
        stream.width, stream.height = 64, 48
        if codec == "libx264":
            stream.options = {"x264-params": "keyint=10:scenecut=0:bframes=2:b-adapt=0:open-gop=1:qp=10"}
        elif codec == "mjpeg":
            stream.pix_fmt = "yuvj420p"
        for number, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 6 * number, np.uint8))
            frame.pts, frame.time_base = time // 40, Fraction(1, 25)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return str(path)


def shown(path, number):
    return round(np.mean(open_image(Item("", path, frame=str(number)), 8)) / 6)


@pytest.mark.parametrize("times", [STEADY, HALTING], ids=["steady", "halting"])
@pytest.mark.parametrize(
    ("name", "codec", "form"),
    [
        ("a.mp4", "libx264", None),
        ("a.MTS", "libx264", "mpegts"),
        ("a.mkv", "libx264", None),
        ("a.avi", "libx264", None),
        ("a.AVI", "mjpeg", None),
        ("a.mpg", "mpeg2video", None),
        ("a.mpeg", "mpeg1video", None),
        ("a.flv", "flv", None),
        ("a.wmv", "wmv2", None),
        ("a.h264", "libx264", None),
    ],
)
def test_a_frame_is_found_by_its_count(tmp_path, name, codec, form, times):
    path = film(tmp_path / name, codec, times, form=form)
    items, skipped = list_all_photos(tmp_path)
    assert ([item.id for item in items], skipped) == ([f"{name}#{number}" for number in (0, 10, 20, 30)], [])
    numbers = [0, 1, 9, 10, 19, 25, 39]
    assert [shown(path, number) for number in numbers] == numbers
    assert why_unreadable(Item("", path, frame="40")) == "it has no frame 40"


def test_a_trimmed_clip_starts_where_it_is_played_from(tmp_path):
    path = film(tmp_path / "a.mp4", times=[time - 40 * 16 for time in STEADY])
    assert [shown(path, number) for number in clips.spaced_frames(path)] == [16, 22, 28, 34]


def test_clips_that_were_joined_end_to_end_count_on(tmp_path):
    film(path := tmp_path / "a.mts", form="mpegts")
    path.write_bytes(path.read_bytes() * 2)
    assert [shown(str(path), number) for number in clips.spaced_frames(str(path))] == [0, 20, 0, 20]


def test_a_late_frame_is_decoded_from_its_keyframe(tmp_path, monkeypatch):
    path, decoded, real_open = film(tmp_path / "a.mts", form="mpegts"), [], av.open

    def watch(packet):
        def decode():
            decoded.extend(frames := packet.decode())
            return frames

        return SimpleNamespace(size=packet.size, dts=packet.dts, pts=packet.pts, decode=decode)

    @contextmanager
    def open_watched(*arguments, **options):
        with real_open(*arguments, **options) as clip:
            yield SimpleNamespace(streams=clip.streams, demux=lambda video: map(watch, clip.demux(video=video)))

    clips.spaced_frames(path)
    monkeypatch.setattr(av, "open", open_watched)
    assert (shown(path, 32), len(decoded)) == (32, 3)


@pytest.mark.parametrize(
    ("tags", "time"),
    [
        ({}, "2025-06-11T02:30:00"),
        ({"com.apple.quicktime.creationdate": "2025-06-10T20:30:00-0600"}, "2025-06-10T20:30:00-06:00"),
        ({"com.android.version": "14", "com.samsung.android.utc_offset": "-0600"}, "2025-06-10T20:30:00-06:00"),
        ({"com.android.version": "14"}, "2025-06-11T02:30:00+00:00"),
    ],
)
def test_a_phone_gives_an_instant_and_a_camera_trap_its_clock(tmp_path, tags, time):
    path = film(tmp_path / "a.mov", times=STEADY[:2], tags={"creation_time": "2025-06-11T02:30:00Z"} | tags)
    assert read_capture_time(path) == time


def test_a_data_set_of_class_folders_has_its_clips(tmp_path):
    (tmp_path / "fox").mkdir()
    film(tmp_path / "fox/a.flv", "flv", STEADY[:2])
    assert [(item.id, item.truth) for item in read_class_folders(tmp_path).train] == [("fox/a.flv", "fox")]
