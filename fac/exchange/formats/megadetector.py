"""MegaDetector's own file again, with a classification for each detection that was sorted."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from fac.core.errors import FacError
from fac.core.files import replacing
from fac.core.text import counted
from fac.core.types import Item
from fac.exchange.table import Row
from fac.sources.formats.json_files import read_json_as
from fac.sources.formats.megadetector import WHAT, Detection

Json = dict[str, Any]


def write_megadetector(path: Path, items: Sequence[Item], rows: Sequence[Row]) -> list[str]:
    """Several files become one, whose paths start at the folder that holds them all."""
    verdicts = {
        (item.source, item.columns["file"], item.frame, item.box): row
        for item, row in zip(items, rows, strict=True)
        if "detector_confidence" in item.columns and item.source.lower().endswith(".json")
    }
    sources = list(dict.fromkeys(source for source, *_ in verdicts))
    if not sources:
        raise FacError("these images did not come from a MegaDetector file, so they have no detections to classify")
    files = {source: _source(Path(source)) for source in sources}
    first = files[sources[0]]
    if any(file["detection_categories"] != first["detection_categories"] for file in files.values()):
        raise FacError("these sessions' MegaDetector files number their categories differently; export each by itself")

    names = sorted({_name(row) for row in verdicts.values()})
    numbers = {name: str(number) for number, name in enumerate(names)}
    root = os.path.commonpath([Path(source).parent for source in sources])
    images, replaced, unmatched = [], 0, set(verdicts)
    for source, file in files.items():
        for image in file["images"]:
            for entry in image.get("detections") or []:
                detection = msgspec.convert(entry, Detection, strict=False)
                replaced += bool(entry.pop("classifications", None))
                entry["conf"] = detection.conf  # the format wants 1.0, where some programs write 1
                key = source, image["file"], detection.frame, detection.box
                if row := verdicts.get(key):
                    entry["classifications"] = [[numbers[_name(row)], round(float(row.confidence), 4)]]
                    unmatched.discard(key)
            if (folder := Path(source).parent.relative_to(root)).parts:
                image["file"] = (folder / image["file"]).as_posix()
            images.append(image)
    if unmatched:
        source, name, *_ = min(unmatched)
        raise FacError(f"{source} no longer has a detection of {name} that was sorted; run fac extract on it again")

    made = {"classifier": "fac", "classification_completion_time": f"{datetime.now():%Y-%m-%d %H:%M:%S}"}
    first.pop("classification_category_descriptions", None)
    first["info"] = {"format_version": "1.3"} | first.get("info", {}) | made
    first["info"].pop("classifier_metadata", None)
    first |= {"images": images, "classification_categories": {number: name for name, number in numbers.items()}}
    with replacing(path) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(first), indent=1))
    notes = [f"the classifications that {counted(replaced, 'detection')} had before are left out"] if replaced else []
    return notes + ([f"its paths start at {root}"] if len(sources) > 1 else [])


def _source(path: Path) -> Json:
    if not path.is_file():
        raise FacError(f"{path} is gone, and its detections with it; run fac extract on where it is now")
    return read_json_as(path, dict[str, Any], WHAT)


def _name(row: Row) -> str:
    return "junk" if row.status == "junk" else row.name
