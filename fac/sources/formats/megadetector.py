"""MegaDetector's output: a row for each animal, and one for each frame that is excluded from sorting."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import msgspec

from fac.core.clips import FRAMES_A_CLIP
from fac.core.errors import FacError
from fac.core.files import IMAGE_SUFFIXES
from fac.core.people import is_person_name
from fac.core.types import EMPTY, PERSON, VEHICLE, Item, is_empty_name
from fac.sources.boxes import clip_box, format_box
from fac.sources.tables import TableRow
from fac.sources.text_files import read_json_as

WHAT = "a MegaDetector file, SpeciesNet's predictions or a Camtrap DP's datapackage.json"
ANIMAL = "animal"
# The thresholds that its makers call typical, for a file that does not give its own.
_BEFORE_VERSION_5, TYPICAL_THRESHOLD = 0.8, 0.2
DETECTOR_BOX = "detector_box"  # the column with the box as the detector gave it, where that differs
DETECTOR_MISSED = "detector_missed"  # the column that marks an animal which only an earlier run of it found
_ROTATIONS = (3, 6, 8)  # among EXIF's orientations


class Detection(msgspec.Struct, omit_defaults=True):
    category: str | int
    conf: float
    bbox: tuple[float, float, float, float]
    frame_number: int | None = None
    classifications: list[tuple[str | int, float]] | None = None

    @property
    def box(self) -> str:
        """The box as an `Item` has it, or empty if none of it is within the frame."""
        numbers = clip_box(*self.bbox)
        return format_box(numbers) if min(numbers[2:]) > 0 else ""

    def frame(self, file: str) -> str:
        """A photo that was cut from a clip may still bear its number."""
        is_numbered = self.frame_number is not None and PurePath(file).suffix.lower() not in IMAGE_SUFFIXES
        return str(self.frame_number) if is_numbered else ""


class DetectedImage(msgspec.Struct, omit_defaults=True):
    file: str
    detections: list[Detection] | None = None
    failure: str | None = None
    datetime: str | None = None


class DetectorResults(msgspec.Struct, omit_defaults=True):
    images: list[DetectedImage]
    detection_categories: dict[str, str]
    classification_categories: dict[str, str] | None = None
    info: dict[str, Any] = {}


def read_megadetector(path: Path, threshold: float | None) -> Iterator[TableRow]:
    """Detections below the ``threshold`` are passed over. A row's line is its image's place in the file, from 1."""
    results = read_json_as(path, DetectorResults, WHAT)
    least = _read_typical_threshold(results.info) if threshold is None else threshold
    for number, image in enumerate(results.images, 1):
        for row in image_rows(path, number, image, results, least):
            yield replace(row, is_from_megadetector=True)


def image_rows(
    path: Path, number: int, image: DetectedImage, results: DetectorResults, threshold: float
) -> Iterator[TableRow]:
    cells = {"path": image.file, "file": image.file} | ({"time": image.datetime} if image.datetime else {})
    if image.failure or image.detections is None:
        yield TableRow(number, cells, unread=f"the detector could not read it ({image.failure or 'no result'})")
        return
    animals: dict[tuple[str, str], Detection] = {}
    others = set()
    for detection in sorted(image.detections, key=lambda detection: -detection.conf):
        kind = _classify_detection(detection, results)
        if kind != EMPTY and max(detection.bbox) > 2:
            raise FacError(
                f"{path} gives {image.file} a box in pixels; write fractions of the frame, as MegaDetector does"
            )
        # A threshold that was raised to get fewer false animals must not let people into what is shared.
        least = min(threshold, _read_typical_threshold(results.info)) if kind == PERSON else threshold
        if kind == EMPTY or detection.conf < least or not detection.box:
            continue
        if kind == ANIMAL:
            animals.setdefault((detection.frame(image.file), detection.box), detection)
        else:
            others.add(kind)

    frames = list(dict.fromkeys(frame for frame, _ in animals))[:FRAMES_A_CLIP]
    for (frame, box), detection in animals.items():
        if frame in frames:
            yield TableRow(number, cells | {"box": box, "detector_confidence": str(detection.conf)}, frame=frame)
    if others or not animals:
        yield TableRow(number, cells, excluded=min(others, default=EMPTY))


def _classify_detection(detection: Detection, results: DetectorResults) -> str:
    """A category that is not listed is no detection. An animal that a classifier takes for a person is one."""
    kind = classify_category(results.detection_categories.get(str(detection.category), EMPTY))
    if kind == EMPTY:
        return EMPTY
    best, score = max(detection.classifications or [("", 0)], key=lambda classification: classification[1])
    classified_as = (results.classification_categories or {}).get(str(best), "") if score >= 0.5 else ""
    return PERSON if is_person_name(classified_as) else kind


def classify_category(name: str) -> str:
    """Say what a detector's category stands for. Any name that is not of another kind is an animal's."""
    if is_empty_name(name):
        return EMPTY
    if is_person_name(name):
        return PERSON
    return VEHICLE if name.casefold() in (VEHICLE, "vehicles") else ANIMAL


def _read_typical_threshold(info: dict[str, Any]) -> float:
    metadata = info.get("detector_metadata")
    if isinstance(metadata, dict) and isinstance(given := metadata.get("typical_detection_threshold"), int | float):
        return given
    is_old = re.search(r"(md|megadetector)_?v[234]", str(info.get("detector")), re.I)
    return _BEFORE_VERSION_5 if is_old else TYPICAL_THRESHOLD


def turn_box_upright(item: Item) -> Item:
    """Put the detector's box into the upright frame, which is not always the frame that it saw.

    Its ``open_image`` follows an EXIF orientation only if that is a plain rotation, and the photo is in RGB.
    """
    orientation = _read_ignored_orientation(item.path) if item.box and not item.frame else 1
    if orientation not in range(2, 9):
        return item
    left, top, width, height = map(float, item.box.split(","))
    if orientation >= 5:
        left, top, width, height = top, left, height, width
    if orientation in (2, 3, 6, 7):
        left = 1 - left - width
    if orientation in (3, 4, 7, 8):
        top = 1 - top - height
    box = format_box(max(0, round(number, 9)) for number in (left, top, width, height))
    return replace(item, box=box, columns={**item.columns, DETECTOR_BOX: item.box})


def _read_ignored_orientation(path: str) -> int:
    """Return the EXIF orientation that MegaDetector did not follow, or 1. Pillow turns other formats by itself."""
    from PIL import ExifTags, Image

    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP")) as file:
            # A PNG's own method would decode the whole picture.
            orientation = int(Image.Image.getexif(file).get(ExifTags.Base.Orientation, 1))
            return 1 if orientation in _ROTATIONS and file.mode not in ("L", "RGBA") else orientation
    except Exception:  # reading its pixels will say why
        return 1
