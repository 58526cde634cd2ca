"""MegaDetector's output: a row for each animal, and one for each frame that is kept apart."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from fac.core.clips import FRAMES_A_CLIP
from fac.core.errors import FacError
from fac.core.types import EMPTY, PERSON, VEHICLE
from fac.sources.formats.json_files import read_json_as
from fac.sources.tables import TableRow

WHAT = "a MegaDetector file or a Camtrap DP's datapackage.json"
_APART = {"person": PERSON, "human": PERSON, "vehicle": VEHICLE}
# The thresholds that its makers call typical, for a file that does not give its own.
_BEFORE_VERSION_5, _SINCE = 0.8, 0.2


class Detection(msgspec.Struct):
    category: str
    conf: float
    bbox: tuple[float, float, float, float]
    frame_number: int | None = None

    @property
    def box(self) -> str:
        """Cut to the frame, which it may overshoot. Empty if nothing is left."""
        left, top, width, height = self.bbox
        width, height = min(left + width, 1) - max(left, 0), min(top + height, 1) - max(top, 0)
        numbers = max(left, 0), max(top, 0), width, height
        return ",".join(f"{number:.6g}" for number in numbers) if min(width, height) > 0 else ""

    @property
    def frame(self) -> str:
        return "" if self.frame_number is None else str(self.frame_number)


class _Image(msgspec.Struct):
    file: str
    detections: list[Detection] | None = None
    failure: str | None = None
    datetime: str | None = None


class _Results(msgspec.Struct):
    images: list[_Image]
    detection_categories: dict[str, str]
    info: dict[str, Any] = {}


def read_megadetector(path: Path, threshold: float | None) -> Iterator[TableRow]:
    """Detections below the ``threshold`` are passed over. A row's line is its image's place in the file, from 1."""
    results = read_json_as(path, _Results, WHAT)
    least = _typical_threshold(results.info) if threshold is None else threshold
    for number, image in enumerate(results.images, 1):
        cells = {"path": image.file, "file": image.file} | ({"time": image.datetime} if image.datetime else {})
        if image.failure or image.detections is None:
            yield TableRow(number, cells, unread=f"the detector could not read it ({image.failure or 'no result'})")
            continue
        animals: dict[tuple[str, str], Detection] = {}
        others = set()
        for detection in sorted(image.detections, key=lambda detection: -detection.conf):
            _check(path, image, detection, results)
            if detection.conf < least or not detection.box:
                continue
            if kind := _APART.get(results.detection_categories[detection.category].lower()):
                others.add(kind)
            else:
                animals.setdefault((detection.frame, detection.box), detection)

        frames = list(dict.fromkeys(frame for frame, _ in animals))[:FRAMES_A_CLIP]
        for (frame, box), detection in animals.items():
            if frame in frames:
                yield TableRow(number, cells | {"box": box, "detector_confidence": str(detection.conf)}, frame=frame)
        if others or not animals:
            yield TableRow(number, cells, apart=min(others, default=EMPTY))


def _check(path: Path, image: _Image, detection: Detection, results: _Results) -> None:
    if detection.category not in results.detection_categories:
        raise FacError(f"{path} gives {image.file} the category {detection.category!r}, which it does not list; add it")
    if max(detection.bbox) > 2:
        raise FacError(f"{path} gives {image.file} a box in pixels; write fractions of the frame, as MegaDetector does")


def _typical_threshold(info: dict[str, Any]) -> float:
    metadata = info.get("detector_metadata")
    if isinstance(metadata, dict) and isinstance(given := metadata.get("typical_detection_threshold"), int | float):
        return given
    return _BEFORE_VERSION_5 if re.search(r"(md|megadetector)_?v[234]", str(info.get("detector")), re.I) else _SINCE
