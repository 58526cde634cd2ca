"""What a source package's table of media may give away: this machine's paths, and the photos' GPS tags."""

import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

import msgspec

_GPS_KEY = re.compile(r"gps|latitude|longitude|^34853$", re.IGNORECASE)  # the last is the number of EXIF's tag


def redact_cells(cells: Mapping[str, str], *, with_gps: bool) -> dict[str, str]:
    """A cell with nothing to lose stays as it was typed."""
    kept = dict(cells)
    if "fileName" in kept:
        kept["fileName"] = _without_folders(kept["fileName"])
    if text := kept.get("exifData"):
        try:
            tags = msgspec.json.decode(text)
        except msgspec.DecodeError:
            kept["exifData"] = text if with_gps or not _GPS_KEY.search(text) else ""
        else:
            cleaned = _redact_tags(tags, with_gps)
            kept["exifData"] = text if cleaned == tags else msgspec.json.encode(cleaned).decode()
    return kept


def _redact_tags(tags: Any, with_gps: bool) -> Any:
    """ExifTool's JSON also has each file's path, and its folder."""
    if isinstance(tags, dict):
        keys = (key for key in tags if (with_gps or not _GPS_KEY.search(key)) and not key.endswith("Directory"))
        return {key: _redact_tags(tags[key], with_gps) for key in keys}
    if isinstance(tags, list):
        return [_redact_tags(each, with_gps) for each in tags]
    return _without_folders(tags) if isinstance(tags, str) else tags


def _without_folders(text: str) -> str:
    path = PureWindowsPath(text)
    return path.name if path.root or text.lower().startswith("file:") else text
