"""SpeciesNet's ``predictions.json``, which holds MegaDetector's boxes. Its names are a machine's, and so no labels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from fac.core.errors import FacError
from fac.core.people import is_person_name
from fac.core.types import PERSON
from fac.sources.formats.megadetector import (
    TYPICAL_THRESHOLD,
    DetectedImage,
    Detection,
    DetectorResults,
    image_rows,
)
from fac.sources.tables import TableRow
from fac.sources.text_files import read_json_as

_CATEGORIES = {"1": "animal", "2": "person", "3": "vehicle"}
_REMOTE = re.compile(r"(https?|gs|s3|az)://", re.IGNORECASE)


class _Prediction(msgspec.Struct):
    filepath: str
    failures: list[str] | None = None
    detections: list[Detection] | None = None
    prediction: str | None = None  # "id;class;order;family;genus;species;common name"
    prediction_score: float | None = None

    @property
    def name(self) -> str:
        """The common name, or else the lowest rank that has one."""
        return (self.prediction or "").rstrip(";").rpartition(";")[2]

    @property
    def has_failed(self) -> bool:
        return "DETECTOR" in (self.failures or ())


class _Predictions(msgspec.Struct):
    predictions: list[_Prediction]


def read_speciesnet(path: Path, threshold: float | None) -> Iterator[TableRow]:
    """Yield the rows that MegaDetector's file would give, with SpeciesNet's prediction for each photo."""
    predictions = _read(path)
    results = _as_results(predictions)
    least = TYPICAL_THRESHOLD if threshold is None else threshold
    for number, (prediction, image) in enumerate(zip(predictions, results.images, strict=True), 1):
        if _REMOTE.match(image.file):
            yield TableRow(number, {"path": image.file}, unread="a remote file, which is not downloaded")
            continue
        rows = list(image_rows(path, number, image, results, least))
        if is_person_name(prediction.name) and not any(row.excluded == PERSON for row in rows):
            # The detector has missed the person, or taken them for an animal.
            rows = [TableRow(number, {"path": image.file, "file": image.file}, excluded=PERSON)]
        verdict = {"speciesnet_name": prediction.name, "speciesnet_score": prediction.prediction_score}
        columns = {column: str(cell) for column, cell in verdict.items() if cell}
        yield from (replace(row, cells=row.cells | columns) for row in rows)


def read_speciesnet_detections(path: Path) -> DetectorResults:
    """Return its detections as MegaDetector would have written them."""
    return _as_results(_read(path))


def _read(path: Path) -> list[_Prediction]:
    predictions = read_json_as(path, _Predictions, "SpeciesNet's predictions").predictions
    if predictions and all(one.detections is None and not one.has_failed for one in predictions):
        raise FacError(
            f"{path} has no detections; run SpeciesNet without --classifier_only, or give the photos' folder"
        )
    return predictions


def _as_results(predictions: list[_Prediction]) -> DetectorResults:
    images = [
        DetectedImage(one.filepath, failure="it failed in SpeciesNet")
        if one.has_failed or one.detections is None
        else DetectedImage(one.filepath, one.detections)
        for one in predictions
    ]
    return DetectorResults(images, _CATEGORIES)
