"""Video clips, through PyAV. A clip stands for a few of its frames.

A frame's number counts the frames that are decoded before it, as MegaDetector's does. It cannot be had from the frame
rate, since cameras drop frames and vary their rate.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from functools import lru_cache
from itertools import dropwhile, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fac.core.extras import require
from fac.core.times import parse_time

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer
    from PIL.Image import Image

CLIP_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".avi", ".tlv", ".mkv", ".webm", ".flv", ".wmv", ".asf", ".ogv", ".mxf"}
    | {".mts", ".m2ts", ".m2t", ".ts", ".tod", ".mpg", ".mpeg", ".mod", ".vob", ".dv", ".h264", ".h265"}
)
FRAMES_A_CLIP = 4  # a round number
_FRAMES_COMPARED = 8  # with their packets, at a clip's start; a round number
# A file is known by its content, and FFmpeg would follow a playlist to other files and hosts.
_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,flv,asf,ogg,mxf,mpegts,mpeg,mpegvideo,dv,h264,hevc",
    "protocol_whitelist": "file",
}


class _Index(NamedTuple):
    """The timestamps of a clip's frames, in rising order."""

    frames: list[int]
    keyframes: list[int]


def is_clip(path: str) -> bool:
    return path[path.rfind(".") :].lower() in CLIP_SUFFIXES


def spaced_frames(path: str) -> list[int]:
    """Choose the frames that stand for a clip: the first, and others at even steps."""
    count = _frame_count(path)
    return sorted({count * step // FRAMES_A_CLIP for step in range(FRAMES_A_CLIP)})


def read_frame(path: str, number: int) -> "Image":
    """Decode a frame, upright and in RGB."""
    frame = _frame_by_index(path, number) if number else None
    if frame is None:
        with opened_clip(path) as clip:
            frame = next(islice(_decode(_packets(clip)), number, None), None)
    if frame is None:
        raise ValueError(f"it has no frame {number}")
    return frame.to_image().rotate(frame.rotation, expand=True)


def clip_time(path: str) -> datetime | None:
    """Read when a clip was taken. Camera traps label their clock's time as UTC, whereas phones do mean UTC."""
    with opened_clip(path) as clip:
        tags = {name.lower(): value for name, value in clip.metadata.items()}
    if local := parse_time(tags.get("com.apple.quicktime.creationdate", "")):
        return local
    time = parse_time(tags.get("creation_time", ""))
    if time is None:
        return None
    if offset := next((value for name, value in tags.items() if name.endswith("utc_offset")), None):
        return time.astimezone(datetime.strptime(offset, "%z").tzinfo)
    return time if "com.android.version" in tags else time.replace(tzinfo=None)


def opened_clip(path: str) -> AbstractContextManager["InputContainer"]:
    require("av", "video", "reading a clip")
    import av

    return av.open(f"file:{Path(path).absolute()}", "r", options=_OPTIONS, metadata_errors="replace")


def _packets(clip: "InputContainer") -> Iterator["Packet"]:
    """Yield the video's packets. The last is empty, and draws the remaining frames from the decoder."""
    if not clip.streams.video:
        raise ValueError("it has no video")
    # Any other empty packet stands for a dropped frame, and would end the decoding early.
    return (packet for packet in clip.demux(video=0) if packet.size or packet.dts is None)


def _decode(packets: Iterable["Packet"]) -> Iterator["VideoFrame"]:
    from av import InvalidDataError, VideoFrame

    for packet in packets:
        with suppress(InvalidDataError):  # a clip that was cut from a longer one may start between keyframes
            yield from (frame for frame in packet.decode() if isinstance(frame, VideoFrame))


def _frame_count(path: str) -> int:
    with opened_clip(path) as clip:
        packets = _packets(clip)
        stream = clip.streams.video[0]
        # An MP4's own count spares reading it, unless it was trimmed. An AVI's includes the dropped frames.
        played = float((stream.duration or 0) * (stream.time_base or 0) * (stream.average_rate or 0))
        if "mp4" in clip.format.name and stream.frames and abs(played - stream.frames) <= 1:
            return stream.frames
        index = _index(path, Path(path).stat().st_ctime_ns)
        return len(index.frames) if index else sum(1 for _ in _decode(packets))


def _frame_by_index(path: str, number: int) -> "VideoFrame | None":
    """Decode only from the keyframe before it. Packets are skipped, since a seek in MPEG can land too late."""
    index = _index(path, Path(path).stat().st_ctime_ns)
    if index is None or number >= len(index.frames):
        return None
    wanted = index.frames[number]
    start = index.keyframes[bisect_right(index.keyframes, wanted) - 1]
    with opened_clip(path) as clip:
        frames = _decode(dropwhile(lambda packet: packet.pts != start, _packets(clip)))
        return next((frame for frame in frames if frame.pts == wanted), None)


@lru_cache(maxsize=16)
def _index(path: str, version: int) -> _Index | None:
    """Index a clip, if each packet is one frame with a time of its own. The ``version`` keeps the cache fresh."""
    frames, keyframes = [], []
    with opened_clip(path) as clip:
        for packet in filter(lambda packet: packet.size, _packets(clip)):
            if packet.pts is None or packet.is_corrupt:
                return None
            if not packet.is_discard:  # as the frames are that an editor has trimmed off
                frames.append(packet.pts)
            if packet.is_keyframe:
                keyframes.append(packet.pts)
    frames.sort()
    if not keyframes or keyframes != sorted(keyframes) or len(set(frames)) < len(frames):
        return None
    # Interlaced video may have two packets a frame, and a clip's first packets may give none.
    with opened_clip(path) as clip:
        first = [frame.pts for frame in islice(_decode(_packets(clip)), _FRAMES_COMPARED)]
    return _Index(frames, keyframes) if first == frames[:_FRAMES_COMPARED] else None
