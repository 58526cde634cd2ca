"""Video clips, through PyAV. A clip stands for a few of its frames."""

from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from fac.core.extras import require
from fac.core.times import on_the_clock, parse_time

if TYPE_CHECKING:
    from av.container import InputContainer

CLIP_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".mts"})
FRAMES_A_CLIP = 4  # a round number
# A file is known by its content, and FFmpeg would follow a playlist to other files and hosts.
_OPTIONS = {"format_whitelist": "mov,avi,matroska,mpegts", "protocol_whitelist": "file"}


def is_clip(path: str) -> bool:
    return path[path.rfind(".") :].lower() in CLIP_SUFFIXES


def opened_clip(path: str) -> AbstractContextManager["InputContainer"]:
    require("av", "video", "reading a clip")
    import av

    return av.open(f"file:{Path(path).absolute()}", "r", options=_OPTIONS, metadata_errors="replace")


def spaced_frames(path: str) -> list[int]:
    """The numbers of its first frame, and of the others at even steps."""
    with opened_clip(path) as clip:
        if not clip.streams.video:
            raise ValueError("it has no video")
        stream = clip.streams.video[0]
        count = stream.frames or int((clip.duration or 0) / 1e6 * (stream.average_rate or 0))
    return sorted({count * step // FRAMES_A_CLIP for step in range(FRAMES_A_CLIP)})


def clip_time(path: str) -> datetime | None:
    """Camera traps write their clock's time as if it were UTC. A device that means UTC adds its offset."""
    with opened_clip(path) as clip:
        tags = clip.metadata
    time = parse_time(tags.get("creation_time", ""))
    if time is None:
        return None
    offset = next((value for name, value in tags.items() if name.endswith("utc_offset")), None)
    return time.astimezone(datetime.strptime(offset, "%z").tzinfo) if offset else on_the_clock(time)
